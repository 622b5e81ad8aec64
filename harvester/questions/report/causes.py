"""Breaks, failures and anomalies: which explains which, and what lies downstream of each."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial
from itertools import chain, starmap
from typing import NamedTuple

from msgspec.structs import astuple, replace

from harvester.dialects import rules
from harvester.lake.reader import Reader
from harvester.names import last_part, plain
from harvester.questions.constants import ConstantChange, constant_changes, view_constants
from harvester.questions.dashboards import dashboards_reached
from harvester.questions.environments import development_tables
from harvester.questions.gaps import gaps_downstream
from harvester.questions.places import log_periods, owners_of, views_among
from harvester.questions.records import Place, TableKey, query_rows
from harvester.questions.report.answer import Anomaly, Break, Dependant, Downstream, Failure, NotMeasured
from harvester.questions.report.jobs import FailedJob, Jobs
from harvester.questions.rhythm import HISTORY, DueTime, Volume, WriteLog
from harvester.questions.routines import routines_needing
from harvester.questions.statements import verb_of
from harvester.questions.walk import Hop, Walk, walk_downstream

_rows = partial(query_rows, __file__, "report.sql")
_MOST_PATHS = 3
_MOST_SHARED = 4  # tables; a path that repeats more of the others says little
_SAME_NIGHT = timedelta(hours=20)
_LONGEST_RUN = timedelta(hours=6)
_INHERITED_WITHIN = timedelta(hours=48)
_LONGEST_STATEMENT = 200


class Causes(NamedTuple):
    breaks: list[Break]
    failures: list[Failure]
    anomalies: list[Anomaly]
    not_measured: list[NotMeasured]


def causes(reader: Reader, period: timedelta) -> Causes:
    """Of production. Anomalies are of the last `period` of each system's log."""
    jobs = Jobs(reader)
    broken = list(_breaks(reader, jobs))
    failed = _failures(reader, jobs.failed, broken)
    return Causes(broken, failed, *_anomalies(reader, period, broken, failed, jobs.development))


def _breaks(reader: Reader, jobs: Jobs) -> Iterator[Break]:
    changes = [row for row in _rows(reader, "changes") if row[:2] not in jobs.development]
    if not changes:
        return
    following = [name for name, dialect in _rows(reader, "dialects") if rules(dialect).views_follow_renames]
    built = {(Place(*row[:3]), row[3]): row[4] for row in _rows(reader, "dependants", following=following)}
    routines = routines_needing(reader, {Place(*row[:3]) for row in changes})
    for *row, is_fresh, statement, dialect in changes:
        cause, place = Break(*row), Place(*row[:3])
        ends = (end for end in built.get((place, cause.change), ()) if end[:2] not in jobs.development)
        cause = replace(
            cause,
            dependants=tuple(starmap(Dependant, ends)),
            readers=tuple(jobs.readers[place, cause.change]),
            routines=() if cause.change == "type_changed" else tuple(sorted(routines[place])),
            cascade=_cascade(cause, statement or ""),
        )
        # No rebuild follows an ALTER, and a job that has failed on it waits for none.
        may_return = (
            is_fresh
            and cause.change.endswith("dropped")
            and not (
                (cause.column_name and verb_of(statement or "", dialect) == "alter")
                or any(place.holds(read) for job in jobs.failed for read in job.reads)
            )
        )
        if (cause.dependants or cause.readers or cause.routines) and not may_return:
            yield cause


def _cascade(cause: Break, statement: str) -> str | None:
    words = re.findall(r"[\w$]+", statement.lower())
    swept = cause.change == "table_dropped" and "cascade" in words
    if not swept or plain(last_part(cause.table_name)) in words:
        return None
    return " ".join(statement.split())[:_LONGEST_STATEMENT]


def _parents(reader: Reader, tables: Iterable[str]) -> dict[TableKey, list[TableKey]]:
    parents: dict[TableKey, list[TableKey]] = defaultdict(list)
    if names := sorted(set(tables)):
        for system, table, parent_system, parent in _rows(reader, "parents", tables=names):
            parents[system, table].append((parent_system, parent))
    return parents


def _failures(reader: Reader, jobs: list[FailedJob], broken: Sequence[Break]) -> list[Failure]:
    """One for each table and user. First causes come first."""
    parents = _parents(reader, (place.table_name for job in jobs for place in job.reads))
    live = views_among(reader, {table for _, table in parents}) if parents else set()
    found: dict[str, Failure] = {}
    for failure, reads in jobs:
        tables = {place.table for place in reads}
        tables |= {parent for table in tables & live for parent in parents[table]}
        if failure.kind == "test":  # bad rows are passed on
            tables.update(parents[failure.system, failure.table_name])
        # A table whose writer is broken can still be read.
        needed = tables & live | (
            {(failure.system, failure.table_name)} if failure.kind == "write" else set()
        )
        by_break = (
            cause.table_name
            for cause in broken
            if cause.changed_at <= failure.last_failed or cause.query_id is None  # a catalog shows it late
            if any(map(Place(cause.system, cause.table_name, cause.column_name).holds, reads))
            or any((end.system, end.table_name) in needed for end in cause.dependants)
        )
        by_failure = (
            other.table_name
            for other in found.values()
            if (other.system, other.table_name) in tables and failure.at - other.at < _SAME_NIGHT
            if other.kind == "write" or other.error == failure.error or other.kind == failure.kind == "test"
        )
        follows = next(by_break, None) or next(by_failure, None)
        found.setdefault(failure.key, replace(failure, follows=follows))
    return sorted(found.values(), key=lambda failure: (not failure.follows, failure.at), reverse=True)


def _anomalies(
    reader: Reader,
    period: timedelta,
    broken: Sequence[Break],
    failed: Sequence[Failure],
    development: set[TableKey],
) -> tuple[list[Anomaly], list[NotMeasured]]:
    """First causes come first, the newest on top."""
    found: list[Anomaly] = []
    unmeasured: list[NotMeasured] = []
    for system, _, end in map(astuple, log_periods(reader)):
        if end is not None:
            of_system, unmeasured_of_system = _judge(reader, system, end - period, end, development)
            changes = [
                *constant_changes(reader, end - period, end),
                *view_constants(reader, end - period, end),
            ]
            own = [c for c in changes if c.system == system and (system, c.table_name) not in development]
            found += _with_constants(of_system, own)
            unmeasured += unmeasured_of_system
    found = _with_causes(reader, found, broken, failed)
    found.sort(key=lambda anomaly: (anomaly.at, anomaly.key))
    first_causes = [anomaly for anomaly in reversed(found) if not anomaly.follows]
    return first_causes + [anomaly for anomaly in found if anomaly.follows], unmeasured


def _judge(
    reader: Reader, system: str, since: datetime, until: datetime, development: set[TableKey]
) -> tuple[list[Anomaly], list[NotMeasured]]:
    written = _rows(reader, "written_tables", system=system, since=until - HISTORY, until=until)
    names = {name for (name,) in written if (system, name) not in development}
    if not names:
        return [], []
    writes = WriteLog(reader, since - HISTORY, until, names)
    volumes = writes.volumes(since)
    slow = [
        Anomaly(
            system,
            run.table_name,
            "slow",
            run.at,
            query_id=run.query_id,
            seconds=run.seconds,
            usual_seconds=run.usual_seconds,
        )
        for run in writes.slow_runs(since)
        if run.system == system
    ]
    emptied = [
        Anomaly(system, one.table_name, "emptied", one.at, query_id=one.query_id)
        for one in writes.emptied()
        if one.system == system
    ]
    due_times = WriteLog(reader, until - HISTORY, until, names).due_times(until)
    loads = [load for load in volumes if load.system == system and load.measured]
    waits = [due for due in due_times if due.system == system and due.measured]
    weighed, timed = {load.table_name for load in loads}, {due.table_name for due in waits}
    unmeasured = [
        NotMeasured(system, name, name not in weighed, name not in timed)
        for name in sorted(names - (weighed & timed))
    ]
    return [*_unusual(loads, emptied), *_late(reader, waits, until), *slow], unmeasured


def _unusual(loads: list[Volume], emptied: list[Anomaly]) -> list[Anomaly]:
    """Of each table, the latest empty load, the latest short one and the latest large one."""
    found = [
        Anomaly(load.system, load.table_name, "rows", load.at, load.rows, load.usual_rows, load.query_id)
        for load in sorted(loads, key=lambda load: load.at)
        if load.is_unusual()
    ]
    return list({anomaly.incident: anomaly for anomaly in (*found, *emptied)}.values())


def _with_constants(found: list[Anomaly], changes: list[ConstantChange]) -> Iterator[Anomaly]:
    """A changed constant is a finding of its own, unless an unusual load of its table tells of it."""
    latest = {change.table_name: change for change in changes}
    untold = {change.table_name: change for change in changes if change.was_settled}
    for one in found:
        change = latest.get(one.table_name)
        if change and one.kind == "rows" and one.at > change.at - _SAME_NIGHT:
            untold.pop(one.table_name, None)
            yield replace(one, constant_changed=True)
        else:
            yield one
    for change in untold.values():
        yield Anomaly(change.system, change.table_name, "constant", change.at, query_id=change.query_id)


def _late(reader: Reader, waits: list[DueTime], now: datetime) -> Iterator[Anomaly]:
    """Each with all the overdue tables that the same job wrote in its last run."""
    overdue = sorted((due for due in waits if due.due_at <= now), key=lambda due: due.due_at)
    if not any(due.is_late(now) for due in overdue):
        return
    names = [due.table_name for due in overdue]
    jobs = dict(_rows(reader, "last_jobs", system=overdue[0].system, tables=names, since=now - HISTORY))
    runs: dict[object, list[list[DueTime]]] = defaultdict(list)
    for due in overdue:
        own = runs[jobs.get(due.table_name) or due.table_name]
        if not own or due.due_at - own[-1][0].due_at > _LONGEST_RUN:
            own.append([])
        own[-1].append(due)
    for run in chain.from_iterable(runs.values()):
        tables = tuple(due.table_name for due in run)
        for due in run:
            if due.is_late(now):
                late = Anomaly(due.system, due.table_name, "late", due.due_at, last_written=due.written_at)
                yield replace(late, also_stopped=tables)


def _with_causes(
    reader: Reader, found: list[Anomaly], broken: Sequence[Break], failed: Sequence[Failure]
) -> list[Anomaly]:
    parents = _parents(reader, (anomaly.table_name for anomaly in found))
    by_table = defaultdict(list)
    for anomaly in found:
        by_table[anomaly.system, anomaly.table_name].append(anomaly)
    stopped_by = {
        (failure.system, table): failure.table_name
        for failure in failed
        if failure.kind == "write"
        for table in (failure.table_name, *failure.also_stopped)
    }
    stopped_by |= {(end.system, end.table_name): b.table_name for b in broken for end in b.dependants}
    tested = {(failure.system, failure.table_name) for failure in failed if failure.kind == "test"}

    def cause_of(anomaly: Anomaly) -> str | None:
        table = anomaly.system, anomaly.table_name
        for stopped in (table, *parents[table]):
            if (
                anomaly.kind not in ("slow", "constant")
                and stopped in stopped_by
                and (anomaly.kind != "rows" or stopped != table)
            ):
                return stopped_by[stopped]
        if anomaly.kind == "late" and (skipped_for := tested.intersection(parents[table])):
            return min(skipped_for)[1]
        others = (other for near in (table, *parents[table]) for other in by_table.get(near, ()))
        return next((other.table_name for other in others if _explains(other, anomaly)), None)

    leads: dict[TableKey, str] = {}  # a run that did not come is told of by its first table
    explained = []
    for one in sorted(found, key=lambda anomaly: (anomaly.at, anomaly.table_name)):
        follows = cause_of(one) or (leads.get((one.system, one.table_name)) if one.kind == "late" else None)
        others = () if follows else tuple(name for name in one.also_stopped if name != one.table_name)
        leads |= {(one.system, name): one.table_name for name in others}
        explained.append(replace(one, follows=follows, also_stopped=others))
    return explained


def _explains(first: Anomaly, then: Anomaly) -> bool:
    """`first` is of the same table, or of one that it is built from."""
    if first.table_name == then.table_name and first.system == then.system:
        return (first.kind, then.kind) == ("emptied", "late")
    # Only what came strictly earlier, so that a cycle keeps a first cause.
    if first.at >= then.at or then.kind == "constant":
        return False
    if then.kind == "late":
        return first.kind == "late"
    if first.kind == "constant":
        return then.kind == "rows"
    if first.kind == "emptied":
        return then.kind == "rows" and not then.is_large
    return (first.kind, first.is_large) == (
        then.kind,
        then.is_large,
    ) and then.at - first.at < _INHERITED_WITHIN


def downstream(reader: Reader, cause: Break | Failure | Anomaly) -> Downstream:
    if isinstance(cause, Failure) and cause.kind == "read":
        owned = owners_of(reader, [Place(cause.system, cause.table_name)])
        return Downstream((), (), tuple(owned.values()), ())
    if isinstance(cause, Break):
        start = Place(cause.system, cause.table_name, cause.column_name)
        first = [Place(end.system, end.table_name, end.column_name) for end in cause.dependants]
        # From the dependants on, since other readers may have been mended.
        walk, lead = walk_downstream(reader, first), [start.name]
    else:
        start, lead = Place(cause.system, cause.table_name), []
        walk = walk_downstream(reader, [start])
        fed = {hop.place.table for hop in walk.hops}
        stopped = (Place(cause.system, name) for name in cause.also_stopped)
        if first := [place for place in stopped if place.table not in fed]:
            walk = walk_downstream(reader, [start, *first])
    development = development_tables(reader)
    hops = [hop for hop in walk.hops if hop.place.table not in development]
    fed_first = first if isinstance(cause, Break) else []
    tables = dict.fromkeys(place.table for place in (*fed_first, *(hop.place for hop in hops)))
    tables.pop(start.table, None)
    routes = [_chain(walk, hop) for hop in _last_hops(hops)] + [[place] for place in first]
    paths: dict[str, tuple[str, ...]] = {}
    passed: set[str] = set()
    for route in routes:
        shared = sum(place.table_name in passed for place in route)
        if route[-1].table_name not in passed and shared <= _MOST_SHARED and len(paths) < _MOST_PATHS:
            names = (place.name if start.column_name else place.table_name for place in route)
            paths[route[-1].table_name] = tuple(dict.fromkeys([*lead, *names]))
            passed.update(place.table_name for place in route)
    # As in `impact`, a column's own owner counts too.
    reached = {start, *first, *(hop.place for hop in hops)}
    owned = owners_of(reader, {*reached, *(Place(*place.table) for place in reached)})
    dashboards = dashboards_reached(reader, walk)
    return Downstream(
        tuple(path for path in paths.values() if len(path) > 1),
        tuple(name for _, name in tables),
        tuple(sorted({*owned.values(), *(one.owner for one in dashboards if one.owner)})),
        tuple(gaps_downstream(reader, [start, *walk.places])),
        tuple(one.title for one in dashboards),
    )


def _last_hops(hops: list[Hop]) -> list[Hop]:
    """The farthest hop into each table; those that values reach, and then the farthest, come first."""
    ordered = sorted(hops, key=lambda hop: (hop.indirect, -hop.depth))
    best: dict[TableKey, Hop] = {}
    for hop in ordered:
        best.setdefault(hop.place.table, hop)
    return list(best.values())[: 10 * _MOST_PATHS]


def _chain(walk: Walk, hop: Hop) -> list[Place]:
    edges = walk.path(hop)
    return [edges[0].source, *(edge.target for edge in edges)]
