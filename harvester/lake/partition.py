"""A part of a table, by system and time, and the files that it concerns."""

from dataclasses import dataclass
from datetime import datetime

from harvester.lake.manifest import DataFile
from harvester.lake.tables import Table
from harvester.sql_files import in_utc, literal


@dataclass(frozen=True, slots=True)
class Partition:
    """In a table with no `system` column, a system's rows are those that were written in its name."""

    table: Table
    system: str | None = None
    since: datetime | None = None
    until: datetime | None = None

    @property
    def condition(self) -> str:
        terms = ["true"]
        if self.system is not None and "system" in self.table.columns:
            terms.append(f"old.system = {literal(self.system)}")
        if self.since:
            terms.append(f"old.effective_at >= {literal(self.since)}")
        if self.until:
            terms.append(f"old.effective_at < {literal(self.until)}")
        return " AND ".join(terms)

    def touches(self, file: DataFile) -> bool:
        """Whether some of the file's rows may be in it."""
        return (
            file.table == self.table.name
            and (self.system is None or file.system in (None, self.system))
            and not (self.since and file.latest and file.latest < in_utc(self.since))
            and not (self.until and file.earliest and file.earliest >= in_utc(self.until))
        )

    def covers(self, file: DataFile) -> bool:
        """Whether all of the file's rows are sure to be in it."""
        return (
            self.system in (None, file.system)
            and (not self.since or bool(file.earliest and file.earliest >= in_utc(self.since)))
            and (not self.until or bool(file.latest and file.latest < in_utc(self.until)))
        )
