"""What changed in the lineage between two times or snapshots."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

from harvester.lake.reader import Reader
from harvester.questions.constants import constant_changes
from harvester.questions.edges import Edge, EdgeLifetime, lifetimes_into
from harvester.questions.gaps import Gap, gaps_between
from harvester.questions.records import BEGINNING, END, Place, Record, TableKey, query_rows
from harvester.questions.routines import RoutineChange, routine_changes
from harvester.replay.expressions import normal_form

E = TypeVar("E", bound=Edge)

_rows = partial(query_rows, __file__, "diff.sql")


class EdgeChange(Edge, frozen=True):
    """An edge as it is afterwards, or as it was if it was removed."""

    expression_before: str | None = None
    expression_after: str | None = None
    transform_before: str | None = None
    changed_at: datetime | None = None
    changed_by: str | None = None  # a user
    changed_in: str | None = None  # a query id
    constant_changed: bool = False  # in this filter or join, or in another of its statement


class Diff(Record, frozen=True):
    added: tuple[EdgeChange, ...]
    removed: tuple[EdgeChange, ...]
    changed: tuple[EdgeChange, ...]
    routines: tuple[RoutineChange, ...]
    tables_left_out: int
    gaps: tuple[Gap, ...]


@dataclass(frozen=True, slots=True)
class _Side:
    """The lineage that a snapshot holds for a time, which may be another for each system."""

    reader: Reader
    at: datetime
    systems_at: Mapping[str, datetime] = field(default_factory=dict)

    def holds(self, edge: EdgeLifetime) -> bool:
        return edge.alive_at(self.systems_at.get(edge.system, self.at))


def diff_times(
    reader: Reader,
    since: datetime,
    until: datetime = END,
    most_tables: int | None = None,
    systems_since: Mapping[str, datetime] | None = None,
) -> Diff:
    """By all that one snapshot knows. With `most_tables`, only so many of those that changed are listed."""
    before = _Side(reader, since, systems_since or {})
    return _diff(before, _Side(reader, min(until, reader.as_of or END)), since, most_tables)


def diff_snapshots(older: Reader, newer: Reader, most_tables: int | None = None) -> Diff:
    """Each reader's own `as_of` applies."""
    reach = dict(_rows(older, "reach"))
    before = _Side(older, older.as_of or END)
    # After an upgrade, a system is first replayed when it next has news.
    is_replayed_anew = not set(_rows(older, "engines")) <= set(_rows(newer, "engines"))
    if is_replayed_anew or older.manifest.engine_version != newer.manifest.engine_version:
        # What a newer engine reads better is no change, so it speaks for both sides.
        before = _Side(newer, BEGINNING, reach)
    since = min(reach.values(), default=BEGINNING)
    return _diff(before, _Side(newer, newer.as_of or END), since, most_tables)


def _diff(before: _Side, after: _Side, since: datetime, most_tables: int | None) -> Diff:
    old_digests, new_digests = _digests(before), _digests(after)
    every = sorted({table for table, _ in old_digests.items() ^ new_digests.items()})
    places = [Place(*table) for table in every[:most_tables]]
    wanted = {place.table for place in places}

    def history(side: _Side) -> list[EdgeLifetime]:
        return [edge for edge in lifetimes_into(side.reader, places) if edge.target.table in wanted]

    later = history(after)
    earlier = later if before.reader is after.reader else history(before)
    added, removed, changed = compare(filter(before.holds, earlier), filter(after.holds, later))
    blame = _Blame(after, later)
    refiltered = _with_new_constants(after, since, {*added, *(new for _, new in changed)})
    return Diff(
        tuple(blame.opened(edge, None) for edge in added),
        tuple(blame.closed(edge) for edge in removed),
        (*(blame.opened(new, old) for old, new in changed), *refiltered),
        routine_changes(after.reader, since, after.at),
        len(every) - len(places),
        tuple(gaps_between(after.reader, since, after.at)),
    )


def _with_new_constants(side: _Side, since: datetime, listed: set[EdgeLifetime]) -> list[EdgeChange]:
    latest = {(one.system, one.table_name): one for one in constant_changes(side.reader, since, side.at)}
    edges = lifetimes_into(side.reader, [Place(*table) for table in latest]) if latest else []
    return [
        edge_change(
            edge,
            edge,
            edge,
            changed_at=one.at,
            changed_by=one.user_name,
            changed_in=one.query_id,
            constant_changed=True,
        )
        for edge in edges
        if (one := latest.get(edge.target.table)) and one.may_be_in(edge)
        if side.holds(edge) and edge not in listed
    ]


def _digests(side: _Side) -> dict[TableKey, int]:
    times = {"systems": list(side.systems_at), "times": list(side.systems_at.values()), "at": side.at}
    return {(system, table): digest for system, table, digest in _rows(side.reader, "digests", **times)}


def compare(before: Iterable[E], after: Iterable[E]) -> tuple[list[E], list[E], list[tuple[E, E]]]:
    """The edges added, those removed, and the pairs of old and new that differ in how the value is made."""
    old, new = _distinct(before), _distinct(after)
    removed = [edge for key, edge in old.items() if key not in new]
    added = [edge for key, edge in new.items() if key not in old]
    changed = []
    for pairing in (_identity, _ends):
        unpaired = defaultdict(list)
        for edge in removed:
            unpaired[pairing(edge)].append(edge)
        alone = []
        for edge in added:
            if olds := unpaired.get(pairing(edge)):
                changed.append((olds.pop(0), edge))
            else:
                alone.append(edge)
        added, removed = alone, [edge for edges in unpaired.values() for edge in edges]
    # Learning the expression of an edge that was only declared, or only in an audit record, is no change.
    return added, removed, [pair for pair in changed if all(map(_is_spelled_out, pair))]


def _identity(edge: Edge) -> object:
    return edge.source, edge.target, edge.kind, edge.transform


def _ends(edge: Edge) -> object:
    """`amount` becoming `amount * 100` has another transform, and is still one edge that changed."""
    return (edge.source, edge.target) if edge.kind == "direct" else _identity(edge)


def _is_spelled_out(edge: Edge) -> bool:
    return edge.expression is not None or edge.transform == "identity"


def _distinct(edges: Iterable[E]) -> dict[object, E]:
    """An edge that is both parsed and declared is one, and the parsed one says more."""
    ordered = sorted(
        edges, key=lambda edge: (*edge.target.table, edge.target_column or "", edge.target_field or "")
    )
    spelled = {_ends(edge) for edge in ordered if _is_spelled_out(edge)}
    return {
        (_identity(edge), normal_form(edge.expression), edge.except_fields): edge
        for edge in ordered
        if _is_spelled_out(edge) or _ends(edge) not in spelled
    }


def edge_change(edge: Edge, old: Edge | None, new: Edge | None, **blame: Any) -> EdgeChange:
    return EdgeChange(
        **{name: getattr(edge, name) for name in Edge.__struct_fields__},
        expression_before=_wording(old) if old else None,
        expression_after=_wording(new) if new else None,
        transform_before=old.transform if old else None,
        **blame,
    )


def _wording(edge: Edge) -> str | None:
    if edge.expression is None and edge.keeps_fields and edge.except_fields:
        return f"* EXCEPT ({', '.join(edge.except_fields)})"
    return edge.expression


class _Blame:
    """Who opened or closed an edge, by the newer side's history."""

    def __init__(self, side: _Side, history: list[EdgeLifetime]) -> None:
        ended = [edge for edge in history if edge.valid_to and edge.valid_to <= side.at]
        self._last = {
            (_identity(edge), edge.expression): edge
            for edge in sorted(ended, key=lambda edge: edge.valid_from)
        }
        # A change to one field starts a new lifetime for the others from the same column, too.
        self._before = {(_identity(edge), edge.expression, edge.valid_to): edge for edge in ended}
        ids = {query_id for edge in history for query_id in (edge.opened_by, edge.closed_by) if query_id}
        self._users = dict(_rows(side.reader, "users", ids=sorted(ids))) if ids else {}

    def opened(self, edge: EdgeLifetime, old: EdgeLifetime | None) -> EdgeChange:
        first = edge
        while earlier := self._before.get((_identity(edge), edge.expression, first.valid_from)):
            if earlier.valid_from >= first.valid_from or earlier.except_fields != edge.except_fields:
                break
            first = earlier
        return edge_change(edge, old, edge, **self._by(first.valid_from, first.opened_by))

    def closed(self, edge: EdgeLifetime) -> EdgeChange:
        last = self._last.get((_identity(edge), edge.expression))
        return edge_change(edge, edge, None, **(self._by(last.valid_to, last.closed_by) if last else {}))

    def _by(self, time: datetime | None, query_id: str | None) -> dict[str, Any]:
        return {"changed_at": time, "changed_by": self._users.get(query_id), "changed_in": query_id}
