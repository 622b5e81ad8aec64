"""Matches the values of a row with the columns of the table that takes it."""

from collections.abc import Collection

from harvester.lineage.query.columns import Columns, Unnamed
from harvester.lineage.query.values import DIRECT, Value, only_gap, tables_of
from harvester.lineage.statements.definitions import GENERATED
from harvester.lineage.statements.effects import Target


def place_columns(
    target: Target, listed: list[str] | None, row: Columns, fixed: Collection[str] = ()
) -> None:
    """By position: into the listed columns, or else into all but those that a PARTITION clause fixes."""
    schema = target.schema
    if listed is None and not (schema.complete and schema.columns):
        _into_unknown(target, row)
        return
    names = listed or [
        column.name
        for column in schema.columns
        if column.name.lower() not in fixed and not (column.data_type or "").endswith(GENERATED)
    ]
    if listed is None and not row.rests and len(row.names) > len(names):
        _into_outdated(target, names, row)
        return
    for place, name in enumerate(names if row.rests else names[: len(row.names)]):
        target.set(name, row.at(place, len(names)))


def _into_unknown(target: Target, row: Columns) -> None:
    """With no columns to go by, the query's names stand for the table's."""
    target.borrows_names = True
    for name, value in row:
        if isinstance(name, Unnamed):
            _unplaced(target, value, "schema_unknown", target.schema.name)
        else:
            target.set(name, value)
    for rest in row.rests:
        target.set(None, rest.whole)


def _into_outdated(target: Target, names: list[str], row: Columns) -> None:
    """The counts differ, so a position counts only where the names agree too."""
    for place, (name, value) in enumerate(row):
        if place < len(names) and names[place].lower() == name.lower():
            target.set(name, value)
        else:
            _unplaced(
                target,
                value,
                "unknown_column",
                f"the values do not match the known columns of {target.schema.name}",
            )


def is_short(target: Target, row: Columns) -> bool:
    takers = sum(not (column.data_type or "").endswith(GENERATED) for column in target.schema.columns)
    return not row.rests and len(row.names) < takers


def place_agreeing(target: Target, row: Columns) -> None:
    """The catalog does not say which columns are passed over. The usual one is a leading identity."""
    names = [column.name for column in target.schema.columns][-len(row.names) :]
    _into_outdated(target, names, row)


def _unplaced(target: Target, value: Value, reason: str, detail: str) -> None:
    if any(source.column and source.role in DIRECT for source in value.sources):
        gap = only_gap(reason, detail, tables_of(value.sources))
        value = Value(value.text, value.sources | gap, value.computed)
    target.set(None, value)


def place_by_name(target: Target, row: Columns, extras: bool = True) -> None:
    """`extras` says whether a column that the table is not known to have is written too."""
    schema, row = target.schema, row.by_name()
    if not (schema.complete and schema.columns):
        target.set_by_name(row)
        return
    for column in schema.columns:
        if (row.place(column.name) is not None or not extras) and (found := row.get(column.name)):
            target.set(column.name, found[1])
    if extras:
        target.set_by_name(row.without({column.name.lower() for column in schema.columns}))
