"""Breaks, loads of an unusual size and late tables, and what lies downstream of each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial
from itertools import starmap

from msgspec.structs import replace

from harvester.dialects import rules
from harvester.lake.reader import Reader
from harvester.questions.gaps import gaps_downstream
from harvester.questions.places import log_periods, owners
from harvester.questions.records import Place, TableKey, query_rows
from harvester.questions.report.answer import Anomaly, Break, Dependant, Downstream, NotMeasured
from harvester.questions.rhythm import HISTORY, DueTime, Volume, WriteLog
from harvester.questions.statements import verb_of
from harvester.questions.walk import Hop, Walk, walk_downstream

_rows = partial(query_rows, __file__, "report.sql")
_MOST_PATHS = 3
_MOST_SHARED = 4  # tables; a path that repeats more of the others says little


def breaks(reader: Reader) -> list[Break]:
    following = [name for name, dialect in _rows(reader, "dialects") if rules(dialect).views_follow_renames]
    drops = _rows(reader, "column_drops")
    alters = [shape for shape, template, dialect in drops if verb_of(template, dialect) == "alter"]
    found = _rows(reader, "breaks", following=following, alters=alters)
    return [replace(Break(*row), dependants=tuple(starmap(Dependant, ends))) for *row, ends in found]


def anomalies(
    reader: Reader, period: timedelta, broken: Sequence[Break]
) -> tuple[list[Anomaly], list[NotMeasured]]:
    """Over the last `period` of each system's log. First causes come first, the newest on top."""
    found: list[Anomaly] = []
    unmeasured: list[NotMeasured] = []
    for log in log_periods(reader):
        if log.log_to is not None:
            of_system, unmeasured_of_system = _judge(reader, log.system, log.log_to - period, log.log_to)
            found += of_system
            unmeasured += unmeasured_of_system
    found = _with_causes(reader, found, broken)
    found.sort(key=lambda anomaly: (anomaly.at, anomaly.key))
    first_causes = [anomaly for anomaly in reversed(found) if not anomaly.follows]
    return first_causes + [anomaly for anomaly in found if anomaly.follows], unmeasured


def _judge(
    reader: Reader, system: str, since: datetime, until: datetime
) -> tuple[list[Anomaly], list[NotMeasured]]:
    written = _rows(reader, "written_tables", system=system, since=until - HISTORY, until=until)
    names = {name for (name,) in written}
    if not names:
        return [], []
    volumes = WriteLog(reader, since - HISTORY, until, names).volumes(since)
    due_times = WriteLog(reader, until - HISTORY, until, names).due_times(until)
    loads = [load for load in volumes if load.system == system and load.measured]
    waits = [due for due in due_times if due.system == system and due.measured]
    weighed, timed = {load.table_name for load in loads}, {due.table_name for due in waits}
    unmeasured = [
        NotMeasured(system, name, name not in weighed, name not in timed)
        for name in sorted(names - (weighed & timed))
    ]
    return [*_unusual(loads), *_late(waits, until)], unmeasured


def _unusual(loads: list[Volume]) -> list[Anomaly]:
    """One for each table: its latest."""
    latest = {load.table_name: load for load in sorted(loads, key=lambda load: load.at) if load.is_unusual()}
    return [
        Anomaly(load.system, load.table_name, "rows", load.at, load.rows, load.usual_rows, load.query_id)
        for load in latest.values()
    ]


def _late(waits: list[DueTime], now: datetime) -> Iterator[Anomaly]:
    for due in waits:
        if due.is_late(now):
            yield Anomaly(due.system, due.table_name, "late", due.due_at, last_written=due.written_at)


def _with_causes(reader: Reader, found: list[Anomaly], broken: Sequence[Break]) -> list[Anomaly]:
    if not found:
        return found
    parents: dict[TableKey, list[TableKey]] = defaultdict(list)
    names = [anomaly.table_name for anomaly in found]
    for system, table, parent_system, parent in _rows(reader, "parents", tables=names):
        parents[system, table].append((parent_system, parent))
    began = {(anomaly.kind, anomaly.system, anomaly.table_name): anomaly.at for anomaly in found}
    broken_by = {(end.system, end.table_name): cause for cause in broken for end in cause.dependants}

    def cause_of(anomaly: Anomaly) -> str | None:
        table = anomaly.system, anomaly.table_name
        if anomaly.kind == "late" and table in broken_by:
            return broken_by[table].table_name
        # Only what came strictly earlier, so that a cycle keeps a first cause.
        earlier = (p for p in parents[table] if began.get((anomaly.kind, *p), anomaly.at) < anomaly.at)
        return next((name for _, name in earlier), None)

    return [replace(anomaly, follows=cause_of(anomaly)) for anomaly in found]


def downstream(reader: Reader, cause: Break | Anomaly) -> Downstream:
    if isinstance(cause, Break):
        start = Place(cause.system, cause.table_name, cause.column_name)
        first = [Place(end.system, end.table_name, end.column_name) for end in cause.dependants]
        # From the dependants on, since other readers may have been mended.
        walk, lead = walk_downstream(reader, first), [start.name]
    else:
        start, first = Place(cause.system, cause.table_name), []
        walk, lead = walk_downstream(reader, [start]), []
    tables = dict.fromkeys(place.table for place in (*first, *(hop.place for hop in walk.hops)))
    tables.pop(start.table, None)
    chains = [_chain(walk, hop) for hop in _last_hops(walk)] + [[place] for place in first]
    paths: dict[str, tuple[str, ...]] = {}
    passed: set[str] = set()
    for chain in chains:
        shared = sum(place.table_name in passed for place in chain)
        if chain[-1].table_name not in passed and shared <= _MOST_SHARED and len(paths) < _MOST_PATHS:
            names = (place.name if start.column_name else place.table_name for place in chain)
            paths[chain[-1].table_name] = tuple(dict.fromkeys([*lead, *names]))
            passed.update(place.table_name for place in chain)
    owned = owners(reader, [start.table, *tables])
    return Downstream(
        tuple(paths.values()),
        tuple(name for _, name in tables),
        tuple(sorted(set(owned.values()))),
        tuple(gaps_downstream(reader, [start, *walk.places])),
    )


def _last_hops(walk: Walk) -> list[Hop]:
    """The farthest hop into each table; those that values reach, and then the farthest, come first."""
    ordered = sorted(walk.hops, key=lambda hop: (hop.indirect, -hop.depth))
    best: dict[TableKey, Hop] = {}
    for hop in ordered:
        best.setdefault(hop.place.table, hop)
    return list(best.values())[: 10 * _MOST_PATHS]


def _chain(walk: Walk, hop: Hop) -> list[Place]:
    edges = walk.path(hop)
    return [edges[0].source, *(edge.target for edge in edges)]
