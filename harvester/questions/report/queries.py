"""The report's short queries."""

from typing import Any

from harvester.lake.reader import Reader
from harvester.sql_files import load_queries


def rows(reader: Reader, name: str, **values: object) -> list[tuple[Any, ...]]:
    return reader.db.execute(load_queries(__file__, "queries.sql")[name], values).fetchall()
