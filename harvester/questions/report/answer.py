"""What the report says. These are the keys of report.json."""

from datetime import datetime

from harvester.lineage.fields import extended
from harvester.questions.coverage import Coverage
from harvester.questions.gaps import Gap
from harvester.questions.records import Record


class Downstream(Record, frozen=True):
    paths: tuple[tuple[str, ...], ...]  # a few, each from the cause to where it ends
    tables: tuple[str, ...]  # nearest first
    owners: tuple[str, ...]  # of the cause's table, and of those
    gaps: tuple[Gap, ...]  # writes that may have read any of this unseen


class Dependant(Record, frozen=True):
    system: str
    table_name: str
    column_name: str | None  # None if it filters or joins on what changed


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
    downstream: Downstream | None = None

    @property
    def key(self) -> str:
        # No time: a late row, or the DDL behind what a catalog showed, may move it.
        return repr(("break", self.system, self.table_name, self.column_name, self.change))


class Anomaly(Record, frozen=True):
    system: str
    table_name: str
    kind: str  # rows or late
    at: datetime  # of the load; for a late table, when it was due
    rows: int | None = None
    usual_rows: int | None = None
    query_id: str | None = None
    last_written: datetime | None = None
    follows: str | None = None  # the table upstream whose trouble it probably inherited
    downstream: Downstream | None = None

    @property
    def key(self) -> str:
        return repr((self.kind, self.system, self.table_name))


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
    """How one column's logic changed, or one table's filters and joins, or a view's definition."""

    system: str
    table_name: str
    column_name: str | None
    field: str | None
    change: str  # added, removed, changed or view_redefined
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

    @property
    def key(self) -> str:
        return repr(("copy", self.system, self.table_name, extended(self.column_name, self.field), self.tag))


ReportFinding = SourceStatus | Break | Anomaly | UntaggedCopy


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
    anomalies: tuple[Anomaly, ...] = ()
    personal_data: tuple[UntaggedCopy, ...] = ()

    @property
    def keys(self) -> set[str]:
        """A finding's key stays the same from night to night."""
        findings: list[ReportFinding] = [*self.sources, *self.breaks, *self.anomalies, *self.personal_data]
        return {finding.key for finding in findings}


class Report(Record, frozen=True):
    generated_at: datetime
    snapshot_id: int
    systems: tuple[str, ...]
    period_from: datetime  # of drift and anomalies
    period_to: datetime
    target: float
    coverage: Coverage | None  # None with no catalog
    trend: tuple[TrendPoint, ...]
    worse: Worse
    sources: tuple[SourceStatus, ...]
    breaks: tuple[Break, ...]
    drift: tuple[Drift, ...]
    drift_tables_left_out: int
    anomalies: tuple[Anomaly, ...]
    not_measured: tuple[NotMeasured, ...]
    orphans: Orphans
    personal_tags: tuple[str, ...]
    personal_data: tuple[UntaggedCopy, ...]
