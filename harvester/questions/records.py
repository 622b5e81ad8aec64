"""What every question is written in: records, places, and named queries."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec

from harvester.lake.reader import Reader
from harvester.lineage.fields import below
from harvester.sql_files import load_queries

TableKey = tuple[str, str]  # system and name
BEGINNING = datetime(1, 1, 2, tzinfo=UTC)
END = datetime(9999, 1, 1, tzinfo=UTC)


class Record(msgspec.Struct, frozen=True):
    """A frozen record whose attributes are the keys that `--format json` prints."""

    def to_dict(self) -> dict[str, Any]:
        """Plain lists and dictionaries, with times as ISO 8601 text."""
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return plain


class Place(NamedTuple):
    """A column or a field of one, or with no column a whole table, file or topic."""

    system: str
    table_name: str
    column_name: str | None = None
    field: str | None = None

    @property
    def column(self) -> "Place":
        return self._replace(field=None) if self.field else self

    def holds(self, other: "Place") -> bool:
        """Whether another is this place, or a part of it."""
        same_column = self.column_name == other.column_name and below(self.field, other.field) is not None
        return self.table == other.table and (self.column_name is None or same_column)

    @property
    def table(self) -> TableKey:
        return self.system, self.table_name

    @property
    def name(self) -> str:
        return ".".join(part for part in self[1:] if part is not None)


def query_rows(beside: str, file: str, reader: Reader, query: str, /, **values: Any) -> list[tuple[Any, ...]]:
    """Run a named query of a module's SQL file. Each module binds the first two arguments, as `_rows`."""
    return reader.db.execute(load_queries(beside, file)[query], values).fetchall()
