"""Owners, tags and origins for any place, whether or not a catalog lists it."""

from collections.abc import Collection
from typing import Any

from harvester.lake.reader import Reader
from harvester.questions.edges import Place, TableKey
from harvester.questions.spans import Span, ask_about
from harvester.sql_files import load_queries


def owners(reader: Reader, tables: Collection[TableKey]) -> dict[TableKey, str]:
    rows = _rows(reader, "owners", [Place(*table) for table in tables])
    return {(system, table): owner for system, table, owner in rows}


def tags(reader: Reader, places: Collection[Place]) -> dict[Place, list[str]]:
    """The tags of those that have any. A column has its table's too."""
    return {Place(*row[:3]): row[3] for row in _rows(reader, "tags", places)}


def declared_origins(reader: Reader, places: Collection[Place]) -> set[Place]:
    return {Place(*row) for row in _rows(reader, "origins", places)}


def _rows(reader: Reader, query: str, places: Collection[Place]) -> list[tuple[Any, ...]]:
    if not places:
        return []
    ask_about(reader, map(Span, places))
    return reader.db.execute(load_queries(__file__, "labels.sql")[query]).fetchall()
