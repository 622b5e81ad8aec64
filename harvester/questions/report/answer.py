"""What the report says. These are the keys of report.json."""

from datetime import date, datetime

from harvester.lineage.fields import extended
from harvester.questions.coverage import Coverage, OtherGap
from harvester.questions.gaps import Gap
from harvester.questions.records import Record
from harvester.questions.unused import Saving


class Downstream(Record, frozen=True):
    paths: tuple[tuple[str, ...], ...]  # a few, each from the cause to where it ends
    tables: tuple[str, ...]  # nearest first
    owners: tuple[str, ...]  # of the cause's table, and of those
    gaps: tuple[Gap, ...]  # writes that may have read any of this unseen
    dashboards: tuple[str, ...] = ()  # their titles


class Dependant(Record, frozen=True):
    system: str
    table_name: str
    column_name: str | None  # None if it filters or joins on what changed


class LostReader(Record, frozen=True):
    """A user whose queries read what is gone."""

    user_name: str | None
    last_read: datetime
    failing: bool


class Break(Record, frozen=True):
    system: str
    table_name: str
    column_name: str | None
    change: str  # table_dropped, table_renamed, column_dropped, column_renamed or type_changed
    before: str | None
    after: str | None
    changed_at: datetime
    query_id: str | None  # None if only a catalog showed it
    user_name: str | None
    dependants: tuple[Dependant, ...] = ()
    readers: tuple[LostReader, ...] = ()
    routines: tuple[str, ...] = ()  # whose bodies read it
    cascade: str | None = None  # the statement that swept it away without naming it
    downstream: Downstream | None = None

    @property
    def key(self) -> str:
        # No time: a late row, or the DDL behind what a catalog showed, may move it.
        return repr(("break", self.system, self.table_name, self.column_name, self.change))


class Failure(Record, frozen=True):
    """A regular job whose last attempt failed."""

    system: str
    table_name: str
    kind: str  # write, read, or test for one of dbt's
    user_name: str | None
    writer: str | None  # a dbt node or a scheduled query
    at: datetime  # of the first failure since it last worked
    last_failed: datetime
    times: int
    query_id: str | None  # of the last failure, as is the error
    error: str | None  # masked
    last_worked: datetime | None
    also_stopped: tuple[str, ...] = ()  # the other tables that its job used to write
    follows: str | None = None  # the table whose break or failure explains it
    downstream: Downstream | None = None

    @property
    def key(self) -> str:
        return repr(("failure", self.kind, self.system, self.table_name, self.user_name))


class Anomaly(Record, frozen=True):
    system: str
    table_name: str
    kind: str  # rows, emptied, late, slow or constant
    at: datetime  # of the load; for a late table, when it was due
    rows: int | None = None
    usual_rows: int | None = None
    query_id: str | None = None
    last_written: datetime | None = None
    follows: str | None = None  # the table upstream whose trouble it probably inherited
    downstream: Downstream | None = None
    seconds: float | None = None  # of a slow run
    usual_seconds: float | None = None
    constant_changed: bool = False  # in its table's filters or joins, before that load
    also_stopped: tuple[str, ...] = ()  # the other tables of a run that did not come

    @property
    def is_empty(self) -> bool:
        return self.kind == "emptied" or self.rows == 0

    @property
    def is_large(self) -> bool:
        return (self.rows or 0) > (self.usual_rows or 0)

    @property
    def incident(self) -> str:
        """The same for as long as a table's loads are wrong in one way."""
        kind = "empty" if self.is_empty else "large" if self.is_large else self.kind
        return repr((kind, self.system, self.table_name))

    @property
    def key(self) -> str:
        """Each load is news to the report."""
        return f"{self.incident} {(self.last_written or self.at).timestamp()}"


class NotMeasured(Record, frozen=True):
    """A table with under a week of history, or with no row counts in the log."""

    system: str
    table_name: str
    rows: bool
    timing: bool


class SourceStatus(Record, frozen=True):
    name: str
    system: str | None
    status: str  # ok, quiet, failed, or manual where no configured source pulls it
    last_success: datetime | None
    newest: datetime | None  # its newest statement
    lag_seconds: int | None
    error: str | None

    @property
    def key(self) -> str:
        return repr((self.status, self.name))

    @property
    def in_trouble(self) -> bool:
        return self.status in ("quiet", "failed")


class Drift(Record, frozen=True):
    """How one column's logic changed, or one table's filters and joins, or a view's or routine's text."""

    system: str
    table_name: str
    column_name: str | None
    field: str | None
    change: str  # added, removed, changed, constant_changed, view_redefined or routine_redefined
    at: datetime | None
    query_id: str | None
    user_name: str | None
    before: str | None = None
    after: str | None = None
    added: tuple[str, ...] = ()  # the sources of edges
    removed: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()


class Orphan(Record, frozen=True):
    system: str
    table_name: str
    owner: str | None
    columns: int
    column_names: tuple[str, ...] = ()  # where only some of its columns are meant
    bytes_billed: int | None = None  # these four are of a table that nothing needs, as in `unused`
    credits: float | None = None
    cost: float | None = None
    size_bytes: int | None = None


class Orphans(Record, frozen=True):
    unwritten_tables: tuple[Orphan, ...] = ()
    unread_tables: tuple[Orphan, ...] = ()
    unread_columns: tuple[Orphan, ...] = ()


class UntaggedCopy(Record, frozen=True):
    system: str
    table_name: str
    column_name: str | None  # None for a file, or where the column is not known
    field: str | None
    tag: str
    owner: str | None
    source: str  # the tagged column
    unload: bool  # these four are as in `audit`
    any_column: bool
    transform: str
    copy_of: str | None
    source_system: str

    @property
    def key(self) -> str:
        return repr(("copy", self.system, self.table_name, extended(self.column_name, self.field), self.tag))


class Accepted(Record, frozen=True):
    """What a waiver keeps out of the other sections, and out of the alerts."""

    kind: str  # break, failure, gap or orphan
    system: str | None
    table_name: str
    column_name: str | None
    reason: str
    expires: date


ReportFinding = SourceStatus | Break | Failure | Anomaly | UntaggedCopy


class TrendPoint(Record, frozen=True):
    snapshot_id: int
    at: datetime
    completeness: float


class Shortfall(Record, frozen=True):
    """A table with more partial or missing columns than it had."""

    system: str
    table_name: str
    columns: int  # how many more
    reason: str


class Worse(Record, frozen=True):
    """What the last report did not have. The first report lists all that is wrong."""

    since: datetime | None = None
    completeness_before: float | None = None
    tables: tuple[Shortfall, ...] = ()
    sources: tuple[SourceStatus, ...] = ()
    breaks: tuple[Break, ...] = ()
    failures: tuple[Failure, ...] = ()
    anomalies: tuple[Anomaly, ...] = ()
    personal_data: tuple[UntaggedCopy, ...] = ()
    gaps: tuple[OtherGap, ...] = ()  # of the report's `gaps`

    @property
    def keys(self) -> set[str]:
        """A finding's key stays the same from night to night."""
        findings: list[ReportFinding] = [
            *self.sources,
            *self.breaks,
            *self.failures,
            *self.anomalies,
            *self.personal_data,
        ]
        return {*(finding.key for finding in findings), *map(gap_key, self.gaps)}


def gap_key(gap: OtherGap) -> str:
    return repr(("gap", gap.system, gap.table_name, gap.affects, gap.reason))


class Report(Record, frozen=True):
    generated_at: datetime
    snapshot_id: int
    systems: tuple[str, ...]
    has_lineage: bool
    period_from: datetime  # of drift and anomalies
    period_to: datetime
    target: float
    coverage: Coverage | None  # None with no catalog
    trend: tuple[TrendPoint, ...]
    worse: Worse
    sources: tuple[SourceStatus, ...]
    breaks: tuple[Break, ...]
    failures: tuple[Failure, ...]
    drift: tuple[Drift, ...]
    drift_tables_left_out: int
    anomalies: tuple[Anomaly, ...]
    not_measured: tuple[NotMeasured, ...]
    orphans: Orphans
    saving: Saving | None  # of its unread tables. None if the log cannot tell which those are.
    personal_tags: tuple[str, ...]
    personal_data: tuple[UntaggedCopy, ...]
    personal_gaps: tuple[Gap, ...]  # that could hide more copies
    gaps: tuple[OtherGap, ...]  # those that `coverage` lists apart; with no catalog, all
    gaps_not_listed: int  # rows of the view `gaps` that neither they nor the remedies stand for
    accepted: tuple[Accepted, ...]
