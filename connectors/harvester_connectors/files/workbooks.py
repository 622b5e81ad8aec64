"""The sheets of an .xlsx workbook, each as a CSV file.

openpyxl is slower than calamine, but it streams: calamine copies a text into every cell that repeats it,
so that a small file can exhaust the memory before we see a row.
"""

import csv
import io
import warnings
import zipfile
from functools import lru_cache, partial
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from harvester.errors import HarvesterError
from harvester.records import STATEMENTS, with_all_columns
from harvester_connectors.files.decoding import MEGABYTE, Opener, rewindable

LARGEST_WORKBOOK = 512 * MEGABYTE
_MOST_ROWS = 1_048_576
_MOST_COLUMNS = 1_000
_FULL_CELL = 32_767  # in UTF-16 units
_CUT_MARK = "\ufdd0"  # no character; it follows a full cell through any format's reader


class _TooLargeError(Exception):
    pass


def open_sheets(name: str, opener: Opener) -> dict[str, Opener]:
    """By their names in messages: an only sheet goes by the workbook's. Another kind of zip has none."""
    titles = list(_sheets(name, opener))
    return {
        f"{name}/{title}" if len(titles) > 1 else name: partial(_open_sheet, name, opener, title)
        for title in titles
    }


def with_cut_texts(statements: pa.Table) -> pa.Table:
    """A query whose text filled its cell has the problem `text_cut_off`."""
    statements = with_all_columns(statements, STATEMENTS)
    is_cut = pc.ends_with(statements["text"], _CUT_MARK).fill_null(False)
    problems = pc.coalesce(statements["problem"], pc.if_else(is_cut, "text_cut_off", None))
    texts = pc.replace_substring(statements["text"], _CUT_MARK, "")
    others = statements.drop_columns(["text", "problem"])
    return others.append_column("text", texts).append_column("problem", problems)


def _open_sheet(name: str, opener: Opener, title: str) -> io.BufferedReader:
    return io.BufferedReader(io.BytesIO(_sheets(name, opener)[title]))


@lru_cache(maxsize=1)  # a folder may hold many workbooks
def _sheets(name: str, opener: Opener) -> dict[str, bytes]:
    with opener() as stream, warnings.catch_warnings(action="ignore"):  # openpyxl warns of styles
        source = rewindable(stream)
        archive = zipfile.ZipFile(source)
        if "xl/workbook.xml" not in archive.namelist():
            return {}
        try:
            return _converted(source, sum(entry.file_size for entry in archive.infolist()))
        except _TooLargeError:
            raise HarvesterError(
                f"{name} is a workbook of more than {LARGEST_WORKBOOK // MEGABYTE} MB once unpacked.",
                "Export the rows as CSV, which may be of any size.",
            ) from None
        except Exception as error:  # openpyxl lets through whatever its parsers raise
            raise EOFError from error


def _converted(source: IO[bytes], unpacked_size: int) -> dict[str, bytes]:
    import openpyxl  # type: ignore[import-untyped]

    if unpacked_size > LARGEST_WORKBOOK:
        raise _TooLargeError
    sheets, size = {}, 0
    for sheet in openpyxl.load_workbook(source, read_only=True, data_only=True, keep_links=False).worksheets:
        sheet.reset_dimensions()  # some tools state too few rows, which would drop the others
        rows, width = [], 0
        for row in sheet.values:
            rows.append(list(map(_text, row[:_MOST_COLUMNS])))
            width, size = max(width, len(rows[-1])), size + sum(map(len, rows[-1]))
            if size + 8 * width * len(rows) > LARGEST_WORKBOOK or len(rows) > _MOST_ROWS:
                raise _TooLargeError
        text = io.StringIO()
        csv.writer(text, quoting=csv.QUOTE_ALL).writerows(row + [""] * (width - len(row)) for row in rows)
        sheets[sheet.title] = text.getvalue().encode("utf-8-sig")  # the mark outranks --encoding
    return sheets


def _text(value: object) -> str:
    if not isinstance(value, str):
        return "" if value is None else str(value).removesuffix(".0")
    value = value.replace("_x000D_", "\r")
    is_full = len(value) > _FULL_CELL // 2 and len(value.encode("utf-16-le")) >= 2 * _FULL_CELL
    return value + _CUT_MARK if is_full else value
