"""What every question is written in: records, places, and named queries."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec

from harvester.lake.reader import Reader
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
    """A column, or with no column a whole table, file or topic."""

    system: str
    table_name: str
    column_name: str | None = None

    @property
    def table(self) -> TableKey:
        return self.system, self.table_name

    @property
    def name(self) -> str:
        return self.table_name if self.column_name is None else f"{self.table_name}.{self.column_name}"


def query_rows(beside: str, file: str, reader: Reader, query: str, /, **values: Any) -> list[tuple[Any, ...]]:
    """Run a named query of a module's SQL file. Each module binds the first two arguments, as `_rows`."""
    return reader.db.execute(load_queries(beside, file)[query], values).fetchall()
