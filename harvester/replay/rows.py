"""The fold's state as rows of the lake's tables (see lake/tables.sql)."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import zip_longest
from operator import attrgetter
from typing import Any

from harvester.lineage.model import Edge, Gap
from harvester.replay.analyses import digest
from harvester.replay.changes import Change, TableLife
from harvester.replay.graph import GraphState
from harvester.replay.history import GRACE, Lifetime, Moment, edge_holders, gap_holders, latest, pair
from harvester.replay.tables import Contributions, LastRun

Row = tuple[Any, ...]


def _columns(fields: Iterable[str], **renamed: str) -> tuple[str, ...]:
    """A record's field goes to the column of its own name, unless it is renamed here."""
    return tuple(renamed.get(field, field) for field in fields)


_LAST_RUN = _columns(LastRun._fields, at="last_seen")
_EDGE_LIFETIME = ("lasting", "first_seen", "valid_from", "valid_to", "opened_by", "closed_by")
_GAP_LIFETIME = ("lasting", "valid_from", "valid_to")
_CHANGE = ("table", "column", "change", "before", "after", "undone_at")
_LIFE = ("table", "kind", "scratch", "valid_from", "valid_to", "location")
COLUMNS = {
    "edges": (
        "target_table",
        *_columns(Edge._fields, column="target_column"),
        *_EDGE_LIFETIME,
        "activity_id",
        *_LAST_RUN,
    ),
    "activity": ("table_name", "activity_id", *_LAST_RUN),
    "doubts": ("table_name", *_columns(Gap._fields, column="column_name"), *_GAP_LIFETIME, *_LAST_RUN),
    "changes": (
        *_columns(_CHANGE, table="table_name", column="column_name"),
        *_columns(Moment._fields, at="changed_at"),
    ),
    "lives": (*_columns(_LIFE, table="table_name"), "columns"),
}
_edge_lifetime, _gap_lifetime = attrgetter(*_EDGE_LIFETIME), attrgetter(*_GAP_LIFETIME)
_change, _life = attrgetter(*_CHANGE), attrgetter(*_LIFE)
_NO_RUN = (None,) * len(_LAST_RUN)


def settled_before(checkpoint: int) -> int:
    """Rows that ended by this time are final, and the checkpoint no longer holds them."""
    return checkpoint - GRACE


class Rows:
    def __init__(self) -> None:
        self.by_table: dict[str, list[Row]] = {table: [] for table in COLUMNS}

    def take_settled(self, state: GraphState, now: int) -> None:
        before = settled_before(now)
        for name, (first_end, _) in state.histories.notes():
            if first_end is not None and first_end <= before:
                self._add_ended(name, *state.histories[name].take_settled(before))
                if state.histories[name].is_empty():
                    del state.histories[name]
        self._add_changes(*state.changes.take_settled(before))

    @classmethod
    def of(cls, state: GraphState, name: str, with_edges: bool = True) -> "Rows":
        """All that the state holds of a table. Its last runs change far more often than its edges."""
        rows = cls()
        rows._add_table(state, name, with_edges)
        return rows

    def _add_table(self, state: GraphState, name: str, with_edges: bool) -> None:
        if history := state.histories.get(name):
            self._add_ended(name, history.edges.ended() if with_edges else [], history.gaps.ended())
            contributions = state.shown(name)
            self._add_current_edges(name, history.edges.open, contributions, with_edges)
            holders = gap_holders(contributions)
            for gap, lifetime in history.gaps.open.items():
                self._add_gap(name, gap, lifetime, latest(holders[gap]))
        if with_edges:
            changes, living = state.changes, state.changes.living.get(name)
            self._add_changes(
                changes.by_table.get(name, []), [*changes.lived.get(name, ()), *filter(None, [living])]
            )

    def _add_ended(
        self, name: str, edges: list[tuple[Edge, Lifetime]], gaps: list[tuple[Gap, Lifetime]]
    ) -> None:
        for edge, lifetime in edges:
            self._add_edge(name, edge, lifetime, None)
        for gap, lifetime in gaps:
            self._add_gap(name, gap, lifetime, lifetime.last_run)

    def _add_current_edges(
        self, name: str, lifetimes: dict[Edge, Lifetime], contributions: Contributions, with_edges: bool
    ) -> None:
        """Edges held by the same contributions have one row of activity, whose id lasts from run to run."""
        by_part: dict[object, list[str]] = {}  # two statements may each write a field of their own
        if len(contributions) == 1:
            groups = {tuple(contributions): list(lifetimes)}
        else:
            keys = {id(contribution): key for key, contribution in contributions.items()}
            groups = {}
            for edge, holders in edge_holders(contributions).items():
                groups.setdefault(tuple(keys[id(holder)] for holder in holders), []).append(edge)
            if any(edge.fields for edge in lifetimes):
                for key, contribution in contributions.items():
                    for edge in contribution.lineage.edges:
                        for part in edge.parts:
                            by_part.setdefault((edge.key, pair(part)), []).append(key)

        @cache
        def activity(holding: tuple[str, ...]) -> str:
            activity_id = digest((name, sorted(holding))).hex()
            last_run = latest([contributions[key] for key in holding])
            self.by_table["activity"].append((name, activity_id, *last_run))
            return activity_id

        for holding, edges in groups.items():
            for edge in edges:
                own = activity(holding)
                of_parts = [activity(tuple(by_part.get((edge.key, pair(p)), holding))) for p in edge.fields]
                if with_edges:
                    self._add_edge(name, edge, lifetimes[edge], own, of_parts)

    def _add_edge(
        self,
        table: str,
        edge: Edge,
        lifetime: Lifetime,
        activity_id: str | None,
        of_parts: Sequence[str] = (),
    ) -> None:
        if edge.evidence != lifetime.evidence:
            edge = edge._replace(evidence=lifetime.evidence)
        fields = None
        if edge.fields:
            later = lifetime.later_fields or {}
            fields = [(*part, own, later.get(pair(part))) for part, own in zip_longest(edge.fields, of_parts)]
        last_run = lifetime.last_run or _NO_RUN
        self.by_table["edges"].append(
            (table, *edge[:-1], fields, *_edge_lifetime(lifetime), activity_id, *last_run)
        )

    def _add_gap(self, table: str, gap: Gap, lifetime: Lifetime, last_run: LastRun | None) -> None:
        self.by_table["doubts"].append(
            (table or None, *gap, *_gap_lifetime(lifetime), *(last_run or _NO_RUN))
        )

    def _add_changes(self, changes: list[Change], lives: list[TableLife]) -> None:
        self.by_table["changes"] += [(*_change(change), *change.moment) for change in changes]
        self.by_table["lives"] += [(*_life(life), [column.name for column in life.columns]) for life in lives]
