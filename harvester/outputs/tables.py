"""Rows on standard output, as a table, JSON or CSV. All three stream."""

import csv
import dataclasses
import json
import math
import shutil
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum, StrEnum
from itertools import chain, islice
from typing import Any

from harvester.outputs.terminal import safe_cell, safe_line

Rows = Iterable[Sequence[Any]]
_MEASURED_ROWS = 1_000
_WIDEST_PADDING = 100
_LEAST_LAST_WIDTH = 30


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"


def write_rows(columns: Sequence[str], rows: Rows, form: Format) -> None:
    """JSON is an array of row objects."""
    {Format.table: write_table, Format.json: _write_objects, Format.csv: write_csv}[form](columns, rows)


def write_json(answer: Any) -> None:
    print(json.dumps(plain(answer), indent=2))


def write_csv(columns: Sequence[str], rows: Rows) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    for row in chain([columns], rows):
        writer.writerow([safe_cell(as_text(value)) if not _is_number(value) else value for value in row])


def write_table(columns: Sequence[str], rows: Rows) -> None:
    """Nothing is cut off: a terminal that is too narrow for the table gets a block for each row."""
    rest = iter(rows)
    first = list(islice(rest, _MEASURED_ROWS))
    numeric = [any(_is_number(row[index]) for row in first) for index in range(len(columns))]
    head, body = _cells(columns), [_cells(row) for row in first]
    widths = [min(max(map(_width, cells)), _WIDEST_PADDING) for cells in zip(head, *body, strict=True)]
    lines = chain(body, map(_cells, rest))
    # The last column may run on to the next line, and the table can still be read.
    needed = sum(width + 2 for width in widths[:-1]) + min(widths[-1], _LEAST_LAST_WIDTH)
    if body and sys.stdout.isatty() and needed > shutil.get_terminal_size().columns:
        _write_blocks(head, lines)
        return
    for cells in chain([head, ["-" * _width(name) for name in head]], lines):
        print("  ".join(_padded(cells, widths, numeric)).rstrip())


def _write_objects(columns: Sequence[str], rows: Rows) -> None:
    opening = "["
    for row in rows:
        sys.stdout.write(f"{opening}\n  {json.dumps(dict(zip(columns, map(plain, row), strict=True)))}")
        opening = ","
    print("[]" if opening == "[" else "\n]")


def _write_blocks(head: list[str], lines: Iterable[list[str]]) -> None:
    width = max(map(_width, head))
    for number, cells in enumerate(lines):
        if number:
            print()
        for name, cell in zip(head, cells, strict=True):
            print(f"{name}{' ' * (width - _width(name))}  {cell}".rstrip())


def _cells(row: Sequence[Any]) -> list[str]:
    return [as_time(value) if isinstance(value, datetime) else safe_line(as_text(value)) for value in row]


def _padded(cells: list[str], widths: list[int], numeric: list[bool]) -> Iterator[str]:
    for cell, width, right in zip(cells, widths, numeric, strict=True):
        padding = " " * (width - _width(cell))
        yield padding + cell if right else cell + padding


def _width(cell: str) -> int:
    return len(cell) if cell.isascii() else sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in cell)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def plain(value: Any) -> Any:
    """What `json.dumps` takes. Records become objects, and times ISO 8601."""
    match value:
        case Enum():
            return plain(value.value)
        case None | str() | int():
            return value
        case float():
            return value if math.isfinite(value) else None
        case Decimal():
            return int(value) if value == value.to_integral_value() else float(value)
        case date() | time():
            return value.isoformat()
        case bytes():
            return value.hex()
        case Mapping():
            return {str(plain(key)): plain(item) for key, item in value.items()}
        case tuple() if hasattr(value, "_asdict"):
            return plain(value._asdict())
        case list() | tuple():
            return [plain(item) for item in value]
        case set() | frozenset():
            return sorted(map(plain, value), key=str)
    names = _field_names(value)
    return str(value) if names is None else {name: plain(getattr(value, name)) for name in names}


def _field_names(record: Any) -> Sequence[str] | None:
    if dataclasses.is_dataclass(record):
        return [field.name for field in dataclasses.fields(record)]
    return getattr(record, "__struct_fields__", None)  # msgspec's


def as_text(value: Any) -> str:
    """For a cell. Null is empty, and a list or an object is JSON."""
    if value is None:
        return ""
    if isinstance(value, float | Decimal):
        return str(value)
    value = plain(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def as_time(value: datetime) -> str:
    """For people: to the second. The lake's times are all UTC."""
    return value.replace(tzinfo=None).isoformat(" ", "seconds")
