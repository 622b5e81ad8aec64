"""What depends on a column or a table."""

from collections import defaultdict

from harvester.lake.reader import Reader
from harvester.questions.dashboards import Dashboard, dashboards_reached
from harvester.questions.edges import Edge
from harvester.questions.gaps import Gap, gaps_downstream, gaps_in_recent_reads
from harvester.questions.places import Reads, owners_of, reads_of, recent_periods
from harvester.questions.records import Place, Record, TableKey
from harvester.questions.routines import RoutineUse, routines_using
from harvester.questions.walk import Hop, Walk, walk_downstream


class AffectedTable(Record, frozen=True):
    system: str
    table_name: str
    depth: int
    indirect: bool  # no value flows into it
    owner: str | None
    other_owners: tuple[str, ...]  # of the columns and fields that are reached


class Impact(Record, frozen=True):
    system: str
    table_name: str
    column_name: str | None
    field: str | None
    columns: tuple[Hop, ...]
    edges: tuple[Edge, ...]
    tables: tuple[AffectedTable, ...]
    readers: tuple[Reads, ...]  # in the log's last 30 days, apart from the writes that the edges stand for
    routines: tuple[RoutineUse, ...]
    dashboards: tuple[Dashboard, ...]
    left_out: int
    cut_short: bool
    gaps: tuple[Gap, ...]


def impact(reader: Reader, place: Place, *, indirect: bool = True, depth: int | None = None) -> Impact:
    walk = walk_downstream(reader, [place], indirect=indirect, depth=depth)
    readers = tuple(reads_of(reader, recent_periods(reader, walk.places), by_writes=False))
    gaps = (*gaps_downstream(reader, walk.places), *gaps_in_recent_reads(reader, walk.places))
    tables, routines = affected_tables(reader, walk), routines_using(reader, walk.places)
    users = (readers, routines, dashboards_reached(reader, walk))
    return Impact(*place, walk.hops, walk.edges, tables, *users, walk.left_out, walk.cut_short, gaps)


def affected_tables(reader: Reader, walk: Walk) -> tuple[AffectedTable, ...]:
    """The tables that a walk reached, nearest first, with their owners."""
    hops: dict[TableKey, list[Hop]] = defaultdict(list)
    for hop in walk.hops:
        hops[hop.system, hop.table_name].append(hop)
    owner = owners_of(reader, {*(Place(*table) for table in hops), *(hop.place for hop in walk.hops)})
    tables = []
    for table, reached in hops.items():
        own = owner.get(Place(*table))
        others = tuple(sorted({name for hop in reached if (name := owner.get(hop.place)) and name != own}))
        tables.append(AffectedTable(*table, reached[0].depth, all(h.indirect for h in reached), own, others))
    return tuple(tables)
