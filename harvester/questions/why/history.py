"""All that the lake knows of the recent past of the tables upstream of a value."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import NamedTuple

from msgspec.structs import replace

from harvester.lake.reader import Reader
from harvester.questions.constants import ConstantChange, constant_changes
from harvester.questions.dashboards import bi_systems
from harvester.questions.edges import EdgeLifetime, Levels, lifetimes_into
from harvester.questions.places import log_periods, views_among
from harvester.questions.records import Place, TableKey, query_rows
from harvester.questions.rhythm import HISTORY, DueTime, LoggedWrite, Volume, WriteLog
from harvester.questions.routines import RoutineChange, routine_changes
from harvester.questions.statements import WriteShape, write_shapes
from harvester.questions.walk import Frontier

LOOKBACK = timedelta(days=7)
_SLOW_LOOKBACK = timedelta(days=35)  # for what monthly tables have only just taken in

_rows = partial(query_rows, __file__, "history.sql")
_ON_TIME = 0.8  # of the pause between a statement's runs


class SchemaChange(NamedTuple):
    column_name: str | None
    change: str
    before: str | None
    after: str | None
    at: datetime
    undone_at: datetime | None
    query_id: str | None
    user_name: str | None


@dataclass
class TableHistory:
    """One table's past, up to `until`. Each list is oldest first."""

    until: datetime
    log_to: datetime | None = None
    is_view: bool = False
    lifetimes: list[EdgeLifetime] = field(default_factory=list)
    attempts: list[LoggedWrite] = field(default_factory=list)
    due_times: list[DueTime] = field(default_factory=list)
    volumes: list[Volume] = field(default_factory=list)
    changes: list[SchemaChange] = field(default_factory=list)
    constants: list[ConstantChange] = field(default_factory=list)
    routines: list[RoutineChange] = field(default_factory=list)  # of those that write it
    statements: dict[str, WriteShape] = field(default_factory=dict)  # by shape
    tables_read: dict[str | None, set[str]] = field(default_factory=dict)  # by reading
    newest_input: datetime | None = None  # the last write to a table that it reads
    used_since: datetime | None = None  # when the log first shows a table being built from it
    regulars: frozenset[str | None] = frozenset()  # the accounts that write upstream on more than one day

    @cached_property
    def runs(self) -> list[LoggedWrite]:
        return [attempt for attempt in self.attempts if attempt.succeeded]

    @cached_property
    def failures(self) -> list[LoggedWrite]:
        """A stranger's failed statement takes nothing away, and is left out."""
        users = {run.user_name for run in self.runs}
        return [one for one in self.attempts if not one.succeeded and (one.user_name in users or not users)]

    @cached_property
    def by_query(self) -> dict[str | None, LoggedWrite]:
        return {attempt.query_id: attempt for attempt in self.attempts}

    @property
    def cadence(self) -> timedelta | None:
        return self.due_times[-1].cadence if self.due_times else None

    def statement(self, attempt: LoggedWrite) -> WriteShape:
        return self.statements[attempt.shape_id]

    def runs_between(self, after: datetime, until: datetime) -> list[LoggedWrite]:
        return self.runs[_count_by(self.runs, after) : _count_by(self.runs, until)]

    def last_run(self, until: datetime) -> LoggedWrite | None:
        return _last(self.runs, until)

    def last_failure(self, until: datetime) -> LoggedWrite | None:
        return _last(self.failures, until)

    def last_read(self, source: str, until: datetime) -> LoggedWrite | None:
        return _last(self._reading(source), until)

    def next_read(self, source: str, since: datetime) -> LoggedWrite | None:
        runs = self._reading(source)
        position = bisect_left(runs, since, key=lambda run: run.started_at)
        return runs[position] if position < len(runs) else None

    def replaced_after(self, time: datetime) -> datetime | None:
        """When the rows that the table had at a time were thrown away."""
        later = self.runs_between(time, self.until)
        return next((run.ended_at for run in later if self.statement(run).replaces(run.table_name)), None)

    def overdue(self, by: datetime) -> DueTime | None:
        """The write after which another should have come by some time, and did not."""
        due = next((due for due in reversed(self.due_times) if due.written_at <= by), None)
        if due is None or self.is_view or due.due_at > by:
            return None
        # Past the end of the log, silence means something only if the table's inputs went on without it.
        behind = self.newest_input is not None and self.newest_input > due.written_at
        known_to = self.until if behind or self.log_to is None else min(self.until, self.log_to)
        return due if (due.next_at or known_to) > due.due_at + due.grace else None

    def edges_at(self, place: Place, time: datetime) -> list[EdgeLifetime]:
        first = min(self.lifetimes, key=lambda edge: edge.valid_from, default=None)
        # What a file or a catalog describes was there before it was harvested.
        if first and first.lasting and first.opened_by not in self.by_query and first.valid_from > self.until:
            time = first.valid_from
        return [edge for edge in self.edges_of(place) if edge.alive_at(time)]

    def edges_of(self, place: Place) -> list[EdgeLifetime]:
        """The lifetimes that bear on a column. An UPDATE's filter bears only on the columns that it sets."""
        frontier = Frontier([place])
        return [edge for edge in self.lifetimes if frontier.targets(edge) and self._bears_on(edge, place)]

    def _bears_on(self, edge: EdgeLifetime, place: Place) -> bool:
        opener = self.by_query.get(edge.opened_by)
        if edge.target_column is not None or opener is None or edge.first_seen != edge.valid_from:
            return True
        return self.statement(opener).touches(place.table_name, place.column_name)

    def _reading(self, source: str) -> list[LoggedWrite]:
        """The runs that took a source in, as a manual UPDATE does not. All runs, if that is not known."""
        return self._readers.get(source, self.runs)

    @cached_property
    def _readers(self) -> dict[str, list[LoggedWrite]]:
        readers = defaultdict(list)
        for run in self.runs:
            for table in self.tables_read.get(run.reading_id, ()):
                readers[table].append(run)
        return readers


def _count_by(attempts: list[LoggedWrite], time: datetime) -> int:
    return bisect_right(attempts, time, key=lambda attempt: attempt.ended_at)


def _last(attempts: list[LoggedWrite], until: datetime) -> LoggedWrite | None:
    count = _count_by(attempts, until)
    return attempts[count - 1] if count else None


def load_histories(reader: Reader, start: Place, at: datetime) -> dict[TableKey, TableHistory]:
    since = at - _SLOW_LOOKBACK
    histories = {start.table: TableHistory(at)}
    for edge in _upstream_lifetimes(reader, start, since):
        histories.setdefault(edge.source.table, TableHistory(at))
        histories[edge.target.table].lifetimes.append(edge)
    names = sorted({name for _, name in histories})

    def fill(attribute: str, records: Iterable[LoggedWrite | DueTime | Volume]) -> None:
        for record in records:
            if history := histories.get((record.system, record.table_name)):
                getattr(history, attribute).append(record)

    writes = WriteLog(reader, since - HISTORY, at, names)
    fill("attempts", writes.attempts())
    fill("due_times", writes.due_times(since))
    fill("volumes", sorted(writes.volumes(since), key=lambda volume: volume.at))
    _describe_tables(reader, histories, names, since, at)
    _describe_statements(reader, histories)
    _describe_neighbours(histories, at)
    return histories


def _describe_neighbours(histories: dict[TableKey, TableHistory], at: datetime) -> None:
    runs = (run for history in histories.values() for run in history.runs)
    days = Counter(user for user, _ in {(run.user_name, run.ended_at.date()) for run in runs})
    regulars = frozenset(user for user, count in days.items() if count > 1)
    for history in histories.values():
        history.regulars = regulars
        sources = {edge.source.table for edge in history.lifetimes if edge.alive_at(at)}
        inputs = [histories[table] for table in sources if histories[table] is not history]
        history.newest_input = max((other.runs[-1].ended_at for other in inputs if other.runs), default=None)
    for history in histories.values():
        for edge in history.lifetimes:
            source, time = histories[edge.source.table], max(edge.valid_from, at - _SLOW_LOOKBACK - HISTORY)
            if source is not history:
                source.used_since = min(time, source.used_since or time)


def _upstream_lifetimes(reader: Reader, start: Place, since: datetime) -> list[EdgeLifetime]:
    """Every edge that could have been upstream since some time. `paths` finds those that were."""
    found: dict[EdgeLifetime, None] = {}
    seen, level = {start}, {start}
    levels = Levels(reader, partial(lifetimes_into, reader, since=since), downstream=False)
    while level:
        edges = levels.at(level)
        found.update(dict.fromkeys(edges))
        level = {edge.source.column for edge in edges} - seen
        seen |= level
    return list(found)


def _describe_tables(
    reader: Reader, histories: dict[TableKey, TableHistory], names: list[str], since: datetime, at: datetime
) -> None:
    for system, table, *change in _rows(reader, "changes", tables=names, since=since, until=at):
        if history := histories.get((system, table)):
            history.changes.append(SchemaChange(*change))
    views, tools = views_among(reader, names, at), bi_systems(reader)
    log_ends = {period.system: period.log_to for period in log_periods(reader)}
    for one in constant_changes(reader, since, at):
        if history := histories.get((one.system, one.table_name)):
            history.constants.append(one)
    redefined = routine_changes(reader, since, at)
    for (system, table), history in histories.items():
        writers = {(system, edge.writer) for edge in history.lifetimes}
        history.routines = [one for one in redefined if (one.system, one.routine_name) in writers]
        history.is_view = (system, table) in views or system in tools
        history.log_to = log_ends.get(system)


def _describe_statements(reader: Reader, histories: dict[TableKey, TableHistory]) -> None:
    every = [attempt for history in histories.values() for attempt in history.attempts]
    readings = sorted({attempt.reading_id for attempt in every if attempt.reading_id})
    statements = write_shapes(reader, (attempt.shape_id for attempt in every))
    tables_read = {reading: set(tables) for reading, tables in _rows(reader, "readings", readings=readings)}
    for history in histories.values():
        history.statements, history.tables_read = statements, tables_read


def end_abandoned_edges(history: TableHistory) -> None:
    """End the edges that an edited statement does not repeat, so that a filter that went shows.

    Where no dbt node or scheduled query names its writer, the lake takes an edited INSERT or MERGE for a
    second writer, and ends nothing. Here its edges end where the new text took the old one's turn.
    """
    successors = _successors(history)

    def ended(edge: EdgeLifetime) -> EdgeLifetime:
        new = successors.get(edge.query_id)
        if new is None or not edge.alive_at(new.ended_at):
            return edge
        return replace(edge, valid_to=new.ended_at, closed_by=new.query_id)

    history.lifetimes = [ended(edge) for edge in history.lifetimes]


def _successors(history: TableHistory) -> dict[str | None, LoggedWrite]:
    """For the last run of a routine statement, the first run of the text that came in its place."""
    by_shape = defaultdict(list)
    for run in history.runs:
        if run.writer is None:
            by_shape[run.user_name, run.verb, run.shape_id].append(run)
    debuts = defaultdict(list)
    for (user, verb, _), runs in by_shape.items():
        debuts[user, verb].append(runs[0])
    successors: dict[str | None, LoggedWrite] = {}
    for (user, verb, _), runs in by_shape.items():
        if len(runs) > 1 and (new := _in_turn(debuts[user, verb], runs[-2].ended_at, runs[-1].ended_at)):
            successors[runs[-1].query_id] = new
    return successors


def _in_turn(debuts: list[LoggedWrite], before: datetime, last: datetime) -> LoggedWrite | None:
    pause = last - before
    due = (run for run in debuts if last + pause * _ON_TIME < run.ended_at < last + pause / _ON_TIME)
    return min(due, key=lambda run: abs(run.ended_at - last - pause), default=None)
