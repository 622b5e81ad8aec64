"""Each change to the lineage, the schemas and the routines, at its own time. `diff` gives their sum."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial

from msgspec.structs import replace

from harvester.lake.reader import Reader
from harvester.questions.constants import constant_changes
from harvester.questions.diff import compare, edge_change
from harvester.questions.edges import EdgeLifetime, lifetimes_into
from harvester.questions.long_edits import told_apart
from harvester.questions.records import END, Place, Record, query_rows

_rows = partial(query_rows, __file__, "timeline.sql")


class Happening(Record, frozen=True):
    place: Place  # for `routine_redefined`, the routine
    change: str  # added, removed, changed, first_seen, constant_changed, or as in `store.changes`
    at: datetime
    query_id: str | None
    user_name: str | None = None
    before: str | None = None
    after: str | None = None
    role: str | None = None  # such as filter, where no value flows
    gained: tuple[str, ...] = ()  # sources
    lost: tuple[str, ...] = ()


def timeline(reader: Reader, since: datetime) -> list[Happening]:
    """Newest first."""
    found = [Happening(Place(*row[:3]), *row[3:]) for row in _rows(reader, "schemas", since=since)]
    found += (
        Happening(Place(one.system, one.table_name), "constant_changed", one.at, one.query_id)
        for one in constant_changes(reader, since, reader.as_of or END)
    )
    edited = {}
    for system, table, first, query_id, is_new, is_edited in _rows(reader, "tables", since=since):
        if is_new:
            found.append(Happening(Place(system, table), "first_seen", first, query_id))
        if is_edited:
            edited[system, table] = max(first, since)
    by_column = defaultdict(list)
    for edge in lifetimes_into(reader, [Place(*table) for table in edited], since) if edited else ():
        if edge.target.table in edited:
            by_column[edge.target.column, None if edge.kind == "direct" else edge.transform].append(edge)
    # That a table or a column went says that its edges did.
    gone = {(one.place, one.at) for one in found if one.change.endswith("dropped")}
    for (column, role), edges in by_column.items():
        moments = {at for edge in edges for at in (edge.valid_from, edge.valid_to) if at}
        for at in moments:
            if at > edited[column.table] and gone.isdisjoint({(column, at), (Place(*column.table), at)}):
                found += _edits(edges, at, role)
    found = told_apart(reader, found, lambda one: one.place.table)
    ids = sorted({one.query_id for one in found if one.query_id})
    users = dict(_rows(reader, "users", ids=ids)) if ids else {}
    found = [replace(one, user_name=one.user_name or users.get(one.query_id)) for one in found]
    return sorted(found, key=lambda one: (END - one.at, one.place.name, one.change, one.role or ""))


def _edits(edges: list[EdgeLifetime], at: datetime, role: str | None) -> Iterator[Happening]:
    before = [edge for edge in edges if edge.valid_from < at <= (edge.valid_to or END)]
    added, removed, changed = compare(before, [edge for edge in edges if edge.alive_at(at)])
    olds, news = [*removed, *(old for old, _ in changed)], [*added, *(new for _, new in changed)]
    for target in dict.fromkeys(edge.target for edge in (*olds, *news)):
        old, new = ([edge for edge in side if edge.target == target] for side in (olds, news))
        had, has = ({edge.source.name for edge in side} for side in (old, new))
        yield Happening(
            target,
            "changed" if old and new else "added" if new else "removed",
            at,
            new[0].opened_by if new else old[0].closed_by,
            before=_wording(old),
            after=_wording(new),
            role=role,
            gained=tuple(sorted(has - had)),
            lost=tuple(sorted(had - has)),
        )


def _wording(edges: Iterable[EdgeLifetime]) -> str | None:
    texts = {edge_change(edge, None, edge).expression_after or edge.source.name for edge in edges}
    return "; ".join(sorted(texts)) or None
