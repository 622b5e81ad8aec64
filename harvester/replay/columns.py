"""How statements change a table's columns."""

from functools import lru_cache

from harvester.lineage.data_types import UNKNOWN, listed_fields
from harvester.lineage.model import AlterColumn, Column, Create, Edge, TableSchema

Respelling = tuple[tuple[str, str], ...]  # each column's name as a statement gives it, and as it is stored


def respelled(columns: tuple[Column, ...], respelling: Respelling) -> tuple[Column, ...]:
    names = dict(respelling)
    return (
        tuple(Column(names.get(name, name), data_type) for name, data_type in columns) if names else columns
    )


def created(name: str, create: Create, old: TableSchema | None) -> TableSchema:
    """CREATE TABLE AS gives few types, so a column keeps the one that it had."""
    return TableSchema(name, _typed(create.columns, old.columns) if old else create.columns, create.complete)


@lru_cache(maxsize=4096)
def _typed(columns: tuple[Column, ...], old: tuple[Column, ...]) -> tuple[Column, ...]:
    types = dict(old)
    typed = tuple(Column(name, _better(data_type, types.get(name))) for name, data_type in columns)
    return old if typed == old else typed  # the same object compares faster


def _better(new: str | None, old: str | None) -> str | None:
    """A type that only names the fields of an earlier query does not outlast it, nor push out a full one."""
    if not old or UNKNOWN in old:
        return new
    return old if not new or (UNKNOWN in new and listed_fields(new) == listed_fields(old)) else new


def spelling(schema: TableSchema | None, column: str) -> str:
    names = [known.name for known in schema.columns] if schema else []
    if column in names:
        return column
    return next((name for name in names if name.lower() == column.lower()), column)


def altered(schema: TableSchema, change: AlterColumn) -> TableSchema:
    """A later catalog may show the change already, so applying it twice does no harm."""
    columns = list(schema.columns)
    index = next((i for i, column in enumerate(columns) if column.name == change.column), None)
    if index is None:
        if change.action == "add":
            columns.append(Column(change.column, change.to))
    elif change.action == "drop":
        del columns[index]
    elif change.action == "rename":
        columns[index] = columns[index]._replace(name=change.to or change.column)
    elif change.action == "retype":
        columns[index] = columns[index]._replace(data_type=change.to)
    if change.after is not None:
        _place_after(columns, change.to if change.action == "rename" else change.column, change.after)
    return schema._replace(columns=tuple(columns))


def _place_after(columns: list[Column], name: str | None, after: str) -> None:
    others = [column.name.lower() for column in columns if column.name != name]
    if len(others) < len(columns) and after.lower() in ("", *others):
        place = others.index(after.lower()) + 1 if after else 0
        columns.insert(place, columns.pop([column.name for column in columns].index(name or "")))


def with_written(schema: TableSchema, edges: frozenset[Edge]) -> TableSchema:
    known = {column.name.lower() for column in schema.columns}
    new = sorted({edge.column for edge in edges if edge.column and edge.column.lower() not in known})
    return schema._replace(columns=schema.columns + tuple(map(Column, new)))
