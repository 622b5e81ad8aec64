"""The periods that the harvested logs cover."""

from datetime import datetime

from harvester.lake.reader import Reader
from harvester.questions.records import Record


class LogPeriod(Record, frozen=True):
    """Both times are None for a system that is known only from files, catalogs or declarations."""

    system: str
    log_from: datetime | None
    log_to: datetime | None


def log_periods(reader: Reader) -> list[LogPeriod]:
    rows = reader.db.execute(
        "SELECT system, log_from, if(log_to > as_of(), as_of(), log_to) FROM store.systems ORDER BY system"
    ).fetchall()
    return [LogPeriod(*row) for row in rows]


def log_end(reader: Reader) -> datetime:
    """The newest moment that any log reaches; with no log, that of the snapshot."""
    ends = [period.log_to for period in log_periods(reader) if period.log_to]
    return max(ends, default=reader.as_of or reader.manifest.committed_at)
