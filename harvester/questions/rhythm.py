"""How much a table usually gets, and how often: the baselines of `why` and of the report's anomalies."""

import math
from collections.abc import Collection
from datetime import datetime, timedelta
from functools import partial

import msgspec

from harvester.lake.reader import Reader
from harvester.questions.records import Record, query_rows
from harvester.questions.statements import verb_of
from harvester.sql_files import load_queries

HISTORY = timedelta(days=29)  # four weeks and a margin
_LEAST_PATIENCE = timedelta(minutes=30)
_SPREADS = 6  # median deviations: about four standard ones
_CHANCE = 3  # standard deviations of a count, which matter for small loads

_rows = partial(query_rows, __file__, "rhythm.sql")


class LoggedWrite(Record, frozen=True):
    """A logged query that wrote a table, or failed to."""

    system: str
    table_name: str
    query_id: str
    ended_at: datetime
    started_at: datetime
    succeeded: bool
    user_name: str | None
    writer: str | None  # a dbt node or a scheduled query
    verb: str  # such as insert, in lower case
    rows_written: int | None
    error: str | None
    shape_id: str
    reading_id: str | None
    only_defines: bool  # DDL that puts no rows in


class DueTime(Record, frozen=True):
    """A write, and when the one after it was due."""

    system: str
    table_name: str
    written_at: datetime
    next_at: datetime | None  # None if none has come
    due_at: datetime
    cadence: timedelta
    grace: timedelta  # how far runs stray from their time
    regular: bool  # if not, `due_at` is three times the longest silence away
    measured: bool  # there is a week of history, so a weekend is not taken for a missed run

    def is_late(self, now: datetime) -> bool:
        """Late enough to wake someone: by an eighth of the cadence, and by half an hour at least."""
        patience = max(self.grace, self.cadence / 8, _LEAST_PATIENCE)
        return self.measured and (self.next_at or now) > self.due_at + patience


class Volume(Record, frozen=True):
    """The rows of one load, beside those that its table usually gets."""

    system: str
    table_name: str
    query_id: str | None  # None where the count is a catalog's
    at: datetime
    rows: int
    usual_rows: int  # the last seven days' median, for this time of day; weekends are held apart
    weekly_rows: int | None  # the same for this weekday in earlier weeks
    spread: float
    earlier_loads: int
    days_seen: bool  # false on the table's first weekend, or its first working day

    @property
    def measured(self) -> bool:
        """Whether there is a week of history, without which a quiet day cannot be told from a fault."""
        return self.weekly_rows is not None

    def is_unusual(self, factor: float = 3) -> bool:
        """Whether it is `factor` times above or below each baseline, and beyond the table's own noise."""
        baselines = [rows for rows in (self.usual_rows, self.weekly_rows) if rows is not None]
        nearest = min(max(self.rows, min(baselines)), max(baselines))
        distance = abs(math.log((self.rows + 1) / (nearest + 1)))
        chance = _CHANCE * math.sqrt(nearest + 1)
        return distance > max(math.log(factor), _SPREADS * self.spread) and abs(self.rows - nearest) > chance


class SlowRun(Record, frozen=True):
    system: str
    table_name: str
    query_id: str
    at: datetime
    seconds: float
    usual_seconds: float


class Emptied(Record, frozen=True):
    system: str
    table_name: str
    query_id: str
    at: datetime


class WriteLog:
    """The logged writes in (since, until] of some tables, or of all. A reader holds one such set at a time.

    To judge a period, start `HISTORY` before it.
    """

    def __init__(
        self, reader: Reader, since: datetime, until: datetime, tables: Collection[str] | None = None
    ) -> None:
        self._reader = reader
        self._chosen = {"since": since, "until": until, "tables": None if tables is None else list(tables)}
        _rows(reader, "choose", **self._chosen)
        # Templates can be long, so they are not all held at once.
        shapes = reader.db.execute(load_queries(__file__, "rhythm.sql")["shapes"])
        verbs = [(shape, verb_of(sql, dialect)) for shape, sql, dialect in iter(shapes.fetchone, None)]
        _rows(reader, "add_verbs", verbs=msgspec.json.encode(verbs).decode())
        _rows(reader, "mark_partitions")

    def attempts(self) -> list[LoggedWrite]:
        """Oldest first."""
        return [LoggedWrite(*row) for row in _rows(self._reader, "attempts")]

    def due_times(self, since: datetime) -> list[DueTime]:
        """For each write that was its table's latest at some time after `since`, where there is a rhythm."""
        return [DueTime(*row) for row in _rows(self._reader, "due_times", judge_from=since)]

    def slow_runs(self, since: datetime) -> list[SlowRun]:
        """Each table's latest run after `since` that took several times its statement's usual time."""
        return [SlowRun(*row) for row in _rows(self._reader, "slow_runs", judge_from=since)]

    def emptied(self) -> list[Emptied]:
        """The regularly loaded tables that were truncated, and have been left so."""
        return [Emptied(*row) for row in _rows(self._reader, "emptied", until=self._chosen["until"])]

    def volumes(self, since: datetime) -> list[Volume]:
        """Each load after `since` that has a row count and two earlier ones, by table and query id."""
        return [Volume(*row) for row in _rows(self._reader, "volumes", judge_from=since, **self._chosen)]
