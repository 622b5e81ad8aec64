"""The base of every answer."""

from typing import Any

import msgspec

from harvester.lake.reader import Reader
from harvester.sql_files import load_queries


class Record(msgspec.Struct, frozen=True):
    """A frozen record whose attributes are the keys that `--format json` prints."""

    def to_dict(self) -> dict[str, Any]:
        """Plain lists and dictionaries, with times as ISO 8601 text."""
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return plain


def query_rows(beside: str, file: str, reader: Reader, query: str, /, **values: Any) -> list[tuple[Any, ...]]:
    """Run a named query of a module's SQL file. Each module binds the first two arguments, as `_rows`."""
    return reader.db.execute(load_queries(beside, file)[query], values).fetchall()
