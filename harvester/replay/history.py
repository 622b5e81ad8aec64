"""The lifetimes of edges and gaps."""

from collections.abc import Iterable
from typing import Generic, NamedTuple, TypeVar
from zlib import crc32

from msgspec import Struct, field

from harvester.lineage.compose import merge_edges
from harvester.lineage.model import Edge, EdgeKey, Evidence, FieldEdge, Gap
from harvester.replay.events import DAY
from harvester.replay.tables import Contribution, Contributions, LastRun

# What comes back within this time, without another rebuild between, never ended.
GRACE = DAY
UNLOGGED = "unlogged_write"

_STRENGTH = {"declared": 0, "warehouse": 1, "parsed": 2, "both": 3}
Item = TypeVar("Item", bound=Edge | Gap)


class Moment(NamedTuple):
    at: int
    query_id: str | None
    user_name: str | None


class Lifetime(Struct, array_like=True, gc=False):
    """The period in which an edge or a gap held. `opened_by` and `closed_by` are query ids."""

    first_seen: int
    valid_from: int
    opened_by: str | None
    evidence: Evidence = "parsed"
    lasting: bool = False
    valid_to: int | None = None
    closed_by: str | None = None
    last_run: LastRun | None = None  # once it has ended
    later_fields: dict[str, int] | None = None  # when each was first seen that came after the edge


class Lifetimes(Struct, Generic[Item]):
    """Of one table. An edge's evidence is not part of its identity, and is `parsed` in these keys."""

    open: dict[Item, Lifetime] = field(default_factory=dict)
    resting: dict[Item, Lifetime] = field(default_factory=dict)  # ended, but may yet be repeated
    closed: list[tuple[Item, Lifetime]] = field(default_factory=list)

    def settle(self, before: int | None = None) -> None:
        for item, lifetime in list(self.resting.items()):
            if before is None or (lifetime.valid_to or 0) <= before:
                self.closed.append((item, self.resting.pop(item)))

    def update(
        self, was: dict[Item, list[Contribution]], now: dict[Item, list[Contribution]], moment: Moment
    ) -> list[Item]:
        """Returns the items whose lifetime starts here."""
        self.settle(moment.at - GRACE)
        for item in [item for item in was if item not in now and item in self.open]:
            lifetime = self.resting[item] = self.open.pop(item)
            lifetime.valid_to, lifetime.closed_by, lifetime.last_run = (
                moment.at,
                moment.query_id,
                latest(was[item]),
            )
        started = []
        for item, contributions in now.items():
            if item not in self.open:
                rested = self.resting.pop(item, None)
                if rested:
                    rested.valid_to = rested.closed_by = rested.last_run = None
                else:
                    started.append(item)
                first_seen = min(contribution.last_run.at for contribution in contributions)
                self.open[item] = rested or Lifetime(first_seen, moment.at, moment.query_id, "declared")
            self.open[item].lasting = any(contribution.lasting for contribution in contributions)
        return started

    def ended(self) -> list[tuple[Item, Lifetime]]:
        """A lifetime of no length, within one script or one instant, is no history."""
        return [
            entry
            for entry in [*self.closed, *self.resting.items()]
            if entry[1].valid_to != entry[1].valid_from
        ]


class TableHistory(Struct):
    edges: Lifetimes[Edge] = field(default_factory=Lifetimes)
    gaps: Lifetimes[Gap] = field(default_factory=Lifetimes)
    # Changes whenever other contributions hold its edges, even if the lifetimes stay as they are.
    version: int = 0

    def note(self) -> tuple[int | None, bool] | None:
        """When the first of its lifetimes ended, and whether it has a hole."""
        parts = (self.edges, self.gaps)
        ends = [life.valid_to or 0 for part in parts for _, life in (*part.closed, *part.resting.items())]
        has_hole = any(gap.reason == UNLOGGED for gap in self.gaps.open)
        return (min(ends, default=None), has_hole) if ends or has_hole else None

    def begin_rebuild(self) -> None:
        """What the last rebuild did not repeat has ended for good."""
        if self.edges.resting or self.gaps.resting:
            self.edges.settle()
            self.gaps.settle()

    def update(self, was: Contributions, now: Contributions, moment: Moment) -> list[tuple[Edge, Edge]]:
        """Gives the edges whose expression changed, before and after. What stays may be left out of both."""
        self.version = crc32(f"{moment.at} {moment.query_id}".encode(), self.version)
        self.gaps.update(gap_holders(was), gap_holders(now), moment)
        holders = edge_holders(now)
        started = self.edges.update(edge_holders(was), holders, moment)
        lifetimes = {edge.key: self.edges.open[edge] for edge in holders}
        for contribution in now.values():
            for edge in contribution.lineage.edges:
                lifetime = lifetimes[edge.key]
                lifetime.evidence = strongest((lifetime.evidence, edge.evidence))
        changed = {edge.key: edge for edge in started}
        pairs = []
        for edge, rested in reversed(list(self.edges.resting.items())):
            successor = lifetimes.get(edge.key)
            if successor and edge.key in changed:
                new = changed.pop(
                    edge.key
                )  # the old expression lasts until the new one, also over a TRUNCATE
                pairs.append((edge, new))
                successor.first_seen = min(successor.first_seen, rested.first_seen)
                rested.valid_to, rested.closed_by = moment.at, moment.query_id
                successor.later_fields = _later_fields(new, edge, rested, moment.at)
            elif successor and successor.valid_from < rested.valid_from:
                del self.edges.resting[edge]  # only the first statements of a rebuild had this expression
        return pairs

    def take_settled(self, before: int) -> tuple[list[tuple[Edge, Lifetime]], list[tuple[Gap, Lifetime]]]:
        return _take_settled(self.edges, before), _take_settled(self.gaps, before)

    def is_empty(self) -> bool:
        return not any(part.open or part.resting or part.closed for part in (self.edges, self.gaps))


def strongest(evidence: Iterable[Evidence]) -> Evidence:
    return max(evidence, key=_STRENGTH.__getitem__)


def are_alike(was: Contributions, now: Contributions) -> bool:
    """Whether they differ in no more than their last runs."""
    return len(was) == len(now) and all(
        (old := was.get(key)) and old.lasting == new.lasting and old.lineage == new.lineage
        for key, new in now.items()
    )


def pair(part: FieldEdge) -> str:
    return f"{part.source_field or ''}\n{part.target_field or ''}"


def _later_fields(new: Edge, old: Edge, lifetime: Lifetime, now: int) -> dict[str, int] | None:
    known = dict.fromkeys(map(pair, old.parts), 0) | (lifetime.later_fields or {})
    return {key: at for key in map(pair, new.fields) if (at := known.get(key, now))} or None


def _take_settled(lifetimes: Lifetimes[Item], before: int) -> list[tuple[Item, Lifetime]]:
    lifetimes.settle(before)
    settled = [(item, lifetime) for item, lifetime in lifetimes.closed if (lifetime.valid_to or 0) <= before]
    lifetimes.closed = [
        (item, lifetime) for item, lifetime in lifetimes.closed if (lifetime.valid_to or 0) > before
    ]
    return [(item, lifetime) for item, lifetime in settled if lifetime.valid_to != lifetime.valid_from]


def identity(edge: Edge) -> Edge:
    return edge if edge.evidence == "parsed" else edge._replace(evidence="parsed")


def edge_holders(contributions: Contributions) -> dict[Edge, list[Contribution]]:
    """Each edge, once however many statements make it, with the contributions that hold it."""
    if len(contributions) == 1:
        only = list(contributions.values())
        return dict.fromkeys(map(identity, only[0].lineage.edges), only)
    holders: dict[EdgeKey, list[Contribution]] = {}
    for contribution in contributions.values():
        for edge in contribution.lineage.edges:
            holders.setdefault(edge.key, []).append(contribution)
    edges = merge_edges(
        edge for contribution in contributions.values() for edge in contribution.lineage.edges
    )
    return {identity(edge): holders[edge.key] for edge in edges}


def gap_holders(contributions: Contributions) -> dict[Gap, list[Contribution]]:
    holders: dict[Gap, list[Contribution]] = {}
    for contribution in contributions.values():
        for gap in contribution.lineage.gaps:
            holders.setdefault(gap, []).append(contribution)
    return holders


def latest(contributions: list[Contribution]) -> LastRun:
    return max(reversed(contributions), key=lambda contribution: contribution.last_run.at).last_run
