"""Rows of CSV and its kin: finding the header below any titles, and reading what follows with Arrow."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from harvester.errors import HarvesterError
from harvester_connectors.files.decoding import LONGEST_ROW, check_row_size
from harvester_connectors.files.rows import LINE, RawRows, Wanted, match_headers, normalise, numbered

_ROWS_SEARCHED = 40
_NO_DELIMITER = "\x1f"  # for a file of one column, whose commas need no quotes
_NAME = re.compile(r"""["'`#\[]?\s*[^\W\d][\w .()/#%:*-]{0,70}["'`\]]?""")
_STATEMENT = re.compile(r'(?i)(?:^|[,;\t|"]) *(?:select|insert|merge|create|with|update|delete)(?:\s|$)')
# A header names the statements or a catalog's columns. A title seldom does, but may say `Database,prod`.
_MAIN_WORDS = "attname col column field query querytext querytxt sql sqltext statement stmt text"
_OTHER_WORDS = (
    "catalog creation data database date db end error event execution full fulltext id job name object "
    "ordinal position raw relation relname rows schema session source start state status string table target "
    "time timestamp transaction type user username"
)
_KNOWN_NAME = re.compile(f"(?:(?:{f'{_MAIN_WORDS} {_OTHER_WORDS}'.replace(' ', '|')})(?:_|$))+")
_FILLER = r"[\s\x1a\x00-]*|\(\d+ rows?(?: affected)?\)|\d+ rows? selected\.?"  # as psql and sqlcmd print
_TOTAL = r"(?:grand |sub-? ?)?totals?(?:\W+\d.{0,20}|:)?|sum|summe|gesamt(?:ergebnis)?|total général"
_NUMBER = r"[\d\s.,:%/'+-]+"
_COPY_ESCAPES = {"\\\\": "\0", "\\r\\n": "\n", "\\n": "\n", "\\t": "\t", "\\'": "'", "\0": "\\"}

csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_ROW))


@dataclass(frozen=True, slots=True)
class Layout:
    delimiter: str
    header: tuple[str, ...] = ()
    header_row: int = 0  # counted from 1, in rows; a row may span lines
    header_end: int = 0  # the number of lines up to and with the header
    escape: str | None = None  # Snowflake writes \, for a comma, and Spark \" for a quote
    from_copy: bool = False  # COPY, mysql and ClickHouse quote nothing, and write \n for a line break


def find_layout(head: str) -> Layout | None:
    """The first row above the statements that names known columns, and the delimiter that shows them."""
    declared = re.match(r'"?sep=([ -!#-~\t])"?[,;\t]*\n', head, re.IGNORECASE)
    found = [row for delimiter in (declared[1] if declared else ",\t;|") for row in _names(head, delimiter)]
    # Cut at its commas, a statement can hold more known names than the header above it.
    top = min((row.header_end for row in found if _rank(row)[1]), default=_ROWS_SEARCHED)
    lines = head.split("\n", 10 * _ROWS_SEARCHED)
    above = (row for row in found if not any(map(_STATEMENT.search, lines[top : row.header_end])))
    layout = max(above, key=_rank, default=None)
    if layout is None:
        return None
    layout = _with_escapes(layout, head)
    return layout if len(layout.header) > 1 else replace(layout, delimiter=_NO_DELIMITER)


def _names(head: str, delimiter: str) -> Iterator[Layout]:
    """The rows that could be a header."""
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter)
    for number, row in enumerate(islice(reader, _ROWS_SEARCHED), 1):
        cells = [cell.strip() for cell in row if cell.strip()]
        if cells and sum(map(bool, map(_NAME.fullmatch, cells))) >= 0.7 * len(cells):
            yield Layout(delimiter, tuple(row), number, reader.line_num)


def _rank(row: Layout) -> tuple[int, bool, int, int]:
    known = list(filter(_KNOWN_NAME.fullmatch, map(normalise, row.header)))
    has_main = not set(_MAIN_WORDS.split()).isdisjoint("_".join(known).split("_"))
    is_plain = has_main or len(known) > max(2, len(row.header) / 2)
    return min(len(known), 2), is_plain, -row.header_row, len(row.header)


def _with_escapes(layout: Layout, head: str) -> Layout:
    """Unless it is told of them, Arrow takes backslashes for text, and finds nothing wrong."""
    is_unquoted = layout.delimiter == "\t" and not re.search(r'(?m)(^|\t)"', head)
    if is_unquoted and "\\n" in re.sub(r"'[^'\t\n]*'", "", head):
        return replace(layout, from_copy=True)
    if not re.search(rf'\\["N\n{re.escape(layout.delimiter)}]', head):
        return layout
    return max(layout, replace(layout, escape="\\"), key=lambda tried: _regularity(tried, head))


def _regularity(layout: Layout, head: str) -> int:
    score = 0
    with suppress(csv.Error):
        for row in filter(None, _cells(layout, head, strict=True)):
            is_escaped = row[-1].endswith("\\") or r"\\N" in row  # Snowflake's null, with its own escape
            score += 1 if len(row) == len(layout.header) and not is_escaped else -1
    return score


def _cells(layout: Layout, text: str, strict: bool = False) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=layout.delimiter, escapechar=layout.escape, strict=strict)


class DelimitedReader:
    """Gives Arrow one piece at a time. Its own streaming reader stops at a row longer than a piece, and
    takes a file that is cut inside its last quotes for whole.

    So each piece is given a last line that cannot be a row: alone it is dropped, and joined to an open row
    it shows how much to carry over.
    """

    def __init__(self, layout: Layout, wanted: Wanted, name: str, untrimmed: Collection[str]) -> None:
        self._layout, self._name, self._untrimmed = layout, name, untrimmed
        self._width = len(layout.header)
        self._places = {name: at[0] for name, at in match_headers(layout.header, wanted).items() if at}
        # The first wanted column is the one that matters: a short row that goes past it is whole enough.
        self._least_width = min(self._width, self._places.get(next(iter(wanted)), self._width) + 2)
        self._header = [name.strip().lower() for name in layout.header]
        self._next_row = layout.header_row + 1

    def read(self, blocks: Iterable[str]) -> Iterator[RawRows]:
        delimiter, carried, skipped = self._layout.delimiter, "", self._layout.header_end
        end_mark = '\x01"' + delimiter * (self._width + 1)
        is_padded = any(name.startswith(" ") for name in self._layout.header[1:])
        for block in blocks:
            *titles, block = block.split("\n", skipped)
            if (skipped := skipped - len(titles)) or not block:
                continue
            if is_padded and re.search(re.escape(delimiter) + ' +"[^"\n]', block):  # Arrow takes it for text
                raise HarvesterError(
                    f"{self._name} has spaces between its separators and its quoted cells.",
                    "Export it as plain CSV.",
                )
            if self._layout.escape:  # or the null \N would become N
                block = re.sub(r"\\N(?<!\\\\N)", r"\\\\N", block)
            whole = block.endswith("\n")
            table, misfits = self._parse("".join([carried, block, "" if whole else "\n", end_mark]))
            carried = misfits.popitem()[1].removesuffix(end_mark)
            check_row_size(len(carried), self._name)
            yield self._rows(table, misfits, ends_open=not (whole or carried))
        swallowed = [line.count(delimiter) >= self._width - 1 for line in carried.splitlines()[1:]]
        if self._width > 2 and sum(swallowed) > 0.9 * len(swallowed):
            raise self._refusal(self._next_row, "a quote opens and is never closed", "Close it.")
        if carried:
            yield RawRows({}, numbered(0, 0), {self._next_row: carried}, cut=True)

    def _parse(self, piece: str) -> tuple[pa.Table, dict[int, str]]:
        """The rows that are as wide as the header, and the texts of the others by their numbers."""
        misfits = {}

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            misfits[self._next_row + row.number - 1] = row.text
            return "skip"

        data, names = piece.encode(), list(map(str, range(self._width)))
        kept = {str(place): pa.string() for place in (*self._places.values(), 0)}
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=self._layout.delimiter,
                escape_char=self._layout.escape or False,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=kept, include_columns=list(kept), check_utf8=False),
        )
        return table, misfits

    def _rows(self, table: pa.Table, misfits: dict[int, str], ends_open: bool) -> RawRows:
        """A misfit is a row after all if it only lacks its last cells, or has empty ones to spare."""
        lines = numbered(self._next_row, len(table) + len(misfits))
        self._next_row += len(lines)
        last, fitted, broken = self._next_row - 1, [], {}
        for number, text in misfits.items():
            cells = next(_cells(self._layout, text), [])
            is_suspect = (ends_open and number == last) or number - 1 in broken
            if self._is_filler(dict(enumerate(cells)), number):
                continue
            if len(cells) < (self._width if is_suspect else self._least_width) or any(
                map(str.strip, cells[self._width :])
            ):
                broken[number] = text
            else:
                fitted.append({LINE: number, **{str(place): cell for place, cell in enumerate(cells)}})
        table = table.append_column(LINE, lines.filter(_not_in(lines, misfits)))
        table = self._without_filler(table)
        if fitted:
            table = pa.concat_tables([table, pa.Table.from_pylist(fitted, table.schema)]).sort_by(LINE)
        columns = {column: self._plain(column, table[str(place)]) for column, place in self._places.items()}
        return RawRows(columns, table[LINE], broken, cut=ends_open and last in broken)

    def _without_filler(self, table: pa.Table) -> pa.Table:
        """Arrow narrows down the rows that Python need look at."""
        suspects, pattern = table, "|".join([_FILLER, _TOTAL, _NUMBER, *map(re.escape, self._header)])
        for place in table.column_names[:-1]:
            suspects = suspects.filter(pc.match_substring_regex(suspects[place], f"(?i)^ *(?:{pattern}) *$"))
        rows = ((row.pop(LINE), row) for row in suspects.to_pylist())
        filler = [line for line, row in rows if self._is_filler({int(at): row[at] for at in row}, line)]
        return table.filter(_not_in(table[LINE], filler)) if filler else table

    def _is_filler(self, cells: Mapping[int, str], number: int) -> bool:
        """A blank row, a count of rows, a total, or the header of an export that was joined on."""
        said = {
            at: c.strip().lower() for at, c in cells.items() if not re.fullmatch(_FILLER, c.strip(), re.I)
        }
        words = [cell for cell in said.values() if not re.fullmatch(_NUMBER, cell)]
        if words and all(re.fullmatch(_TOTAL, word) for word in words):
            return True
        is_own = said.items() <= dict(enumerate(self._header)).items()
        if not is_own and len(said) > 1 and set(said.values()) <= set(self._header):
            raise self._refusal(number, "a header with other columns starts", "Give each export as a file.")
        return is_own

    def _plain(self, column: str, values: pa.ChunkedArray) -> pa.ChunkedArray:
        if column not in self._untrimmed:
            values = pc.utf8_trim_whitespace(values)
        for escape, character in _COPY_ESCAPES.items() if self._layout.from_copy else ():
            values = pc.replace_substring(values, escape, character)
        return values

    def _refusal(self, row: int, fault: str, remedy: str) -> HarvesterError:
        return HarvesterError(f"{self._name}, row {row}: {fault}.", remedy)


def _not_in(lines: pa.Array, numbers: Iterable[int]) -> pa.Array:
    return pc.invert(pc.is_in(lines, pa.array(list(numbers), pa.int64())))
