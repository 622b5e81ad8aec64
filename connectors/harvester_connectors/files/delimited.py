"""Rows of CSV and its kin: finding the header below any titles, and reading what follows with Arrow."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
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
_STATEMENT = re.compile(
    r'(?i)(?:^|[,;\t|"]) *(?:select|(?:insert|merge) +into|create +(?:or|table|view|temp\w*|transient)'
    r"|with +\w+ +as|update +\S+ +set|delete +from)\b"
)
_KNOWN = 3  # what a name of known words alone counts for; one that only has such a word counts for 1
_KNOWN_WORDS = frozenset(
    "catalog column columns creation data database date db end error event execution id job name objects "  # noqa: SIM905
    "ordinal position query querytext querytxt rows schema session source sql sqltext start state statement "
    "status stmt table target text time timestamp type user username".split()
)
# Nothing, or what psql, sqlcmd and the like print around a result.
_DECORATION = r"[\s\x1a\x00+=|-]*|```\w*|\(\d+ rows?(?: affected)?\)|\d+ rows? selected\.?"
_ESCAPES = {"\\\\": "\0", "\\r\\n": "\n", "\\n": "\n", "\\t": "\t", "\\'": "'", "\0": "\\"}

csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_ROW))


@dataclass(frozen=True, slots=True)
class Layout:
    delimiter: str
    header: tuple[str, ...] = ()
    header_row: int = 0  # counted from 1, in rows; a row may span lines
    header_end: int = 0  # the number of lines up to and with the header
    padded: bool = False  # a space follows the header's delimiters
    escape: str | None = None  # Spark and MySQL write \" for a quote
    backslashes: bool = False  # COPY, mysql and ClickHouse quote nothing, and write \n for a line break


def find_layout(head: str) -> Layout | None:
    """The row above the first statement that names most known columns, and the delimiter that shows it.

    The first such row would not do: `Database,prod` is a title.
    """
    declared = re.match(r'"?sep=([ -!#-~\t])"?[,;\t]*\n', head, re.IGNORECASE)
    delimiters = declared[1] if declared else ",\t;|"
    found = [candidate for delimiter in delimiters for candidate in _possible_headers(head, delimiter)]
    layout, best, seen = None, (0, False, 0), 0
    lines = head.split("\n", max((candidate.header_end for candidate, _ in found), default=0))
    for candidate, rank in sorted(found, key=lambda pair: pair[0].header_end):
        # Cut at its commas, a statement can hold more known names than the header above it.
        if best[0] >= _KNOWN and any(map(_STATEMENT.search, lines[seen : candidate.header_end])):
            break
        if rank > best:
            layout, best, seen = candidate, rank, candidate.header_end
    if layout is None:
        return None
    if len(layout.header) == 1:
        layout = replace(layout, delimiter=_NO_DELIMITER)
    return _with_escapes(replace(layout, padded=f"{layout.delimiter} " in lines[seen - 1]), head)


def _possible_headers(head: str, delimiter: str) -> Iterator[tuple[Layout, tuple[int, bool, int]]]:
    """Each with its rank: by known names, then by whether another row is as wide, then by all names."""
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter)
    rows = [(tuple(map(str.strip, row)), reader.line_num) for row in islice(reader, _ROWS_SEARCHED)]
    widths = [len(cells) for cells, _ in rows]
    for number, (cells, end) in enumerate(rows, 1):
        names = list(filter(_NAME.fullmatch, cells))
        if names and len(names) >= 0.7 * sum(map(bool, cells)):
            rank = (sum(map(_weight, names)), widths.count(len(cells)) > 1, len(names))
            yield Layout(delimiter, cells, number, end), rank


def _weight(name: str) -> int:
    known = [word in _KNOWN_WORDS for word in normalise(name).split("_")]
    return _KNOWN if all(known) else int(any(known) and len(known) <= 3)


def _with_escapes(layout: Layout, head: str) -> Layout:
    """Unless it is told of them, Arrow takes backslashes for text, and finds nothing wrong."""
    is_unquoted = layout.delimiter == "\t" and not re.search(r'(?m)(^|\t)"', head)
    if is_unquoted and "\\n" in re.sub(r"'[^'\t\n]*'", "", head):
        return replace(layout, backslashes=True)
    escaped = replace(layout, escape="\\")
    return max(layout, escaped, key=lambda tried: _regular_rows(tried, head)) if '\\"' in head else layout


def _regular_rows(layout: Layout, head: str) -> int:
    count = 0
    with suppress(csv.Error):
        for row in _cells(layout, head, strict=True):
            count += len(row) == len(layout.header)
    return count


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
        self._layout = layout
        self._untrimmed = untrimmed
        self._name = name
        self._width = len(layout.header)
        self._places = {
            column: places[0] for column, places in match_headers(layout.header, wanted).items() if places
        }
        # The first wanted column is the one that matters: a short row that goes past it is whole enough.
        self._least_width = min(self._width, self._places.get(next(iter(wanted)), self._width) + 2)
        self._end_mark = '\x01"' + layout.delimiter * (self._width + 1)
        self._next_row = layout.header_row + 1

    def read(self, blocks: Iterable[bytes]) -> Iterator[RawRows]:
        carried = ""
        for block in _without_lines(blocks, self._layout.header_end):
            self._refuse_padded_quotes(block)
            whole = block.endswith(b"\n")
            piece = b"".join([carried.encode(), block, b"" if whole else b"\n", self._end_mark.encode()])
            table, misfits = self._parse(piece)
            carried = misfits.popitem()[1].removesuffix(self._end_mark)
            check_row_size(len(carried), self._name)
            yield self._without_headings(self._numbered(table, misfits, ends_open=not (whole or carried)))
        if carried.count("\n") > 1 and self._holds_rows(carried):
            raise HarvesterError(
                f"{self._name}, row {self._next_row}: a quote opens and is never closed.",
                "Close it, or export the file again.",
            )
        if carried:
            yield RawRows({}, numbered(0, 0), {self._next_row: carried}, cut=True)

    def _refuse_padded_quotes(self, block: bytes) -> None:
        """To Arrow a quote after a space is text, so it would cut `a, "b, c"` in three."""
        if self._layout.padded and re.search(
            re.escape(self._layout.delimiter.encode()) + b' +"[^"\\n]', block
        ):
            raise HarvesterError(
                f"{self._name} has spaces between its separators and its quoted cells.",
                "Export it as plain CSV.",
            )

    def _holds_rows(self, text: str) -> bool:
        """Whether an open quote swallowed later rows, as against the file being cut inside it."""
        lines = text.splitlines()[1:]
        regular = sum(line.count(self._layout.delimiter) >= self._width - 1 for line in lines)
        return self._width > 2 and regular > 0.9 * len(lines)

    def _parse(self, piece: bytes) -> tuple[pa.Table, dict[int, str]]:
        """The rows that are as wide as the header, and the texts of the others by their numbers."""
        misfits = {}

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            misfits[self._next_row + row.number - 1] = row.text
            return "skip"

        names = [str(place) for place in range(self._width)]
        kept = {str(place): pa.string() for place in self._places.values() or [0]}
        table = pyarrow.csv.read_csv(
            pa.BufferReader(piece),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(piece) + 1, column_names=names),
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

    def _numbered(self, table: pa.Table, misfits: dict[int, str], ends_open: bool) -> RawRows:
        """A misfit is a row after all if it only lacks its last cells, or has empty ones to spare."""
        lines = numbered(self._next_row, len(table) + len(misfits))
        self._next_row += len(lines)
        last = self._next_row - 1
        fitted, broken = [], {}
        for number, text in misfits.items():
            cells = next(_cells(self._layout, text), [])
            is_suspect = (ends_open and number == last) or number - 1 in broken
            if re.fullmatch(_DECORATION, "".join(cells).strip(), re.IGNORECASE):
                continue
            if len(cells) < (self._width if is_suspect else self._least_width) or any(
                map(str.strip, cells[self._width :])
            ):
                broken[number] = text
            else:
                cells += [""] * self._width
                fitted.append({LINE: number, **{name: cells[int(name)] for name in table.column_names}})
        if misfits:
            lines = lines.filter(pc.invert(pc.is_in(lines, pa.array(list(misfits)))))
        table = table.append_column(LINE, lines)
        if fitted:
            table = pa.concat_tables([table, pa.Table.from_pylist(fitted, table.schema)]).sort_by(LINE)
        columns = {column: self._plain(column, table[str(place)]) for column, place in self._places.items()}
        return RawRows(columns, table[LINE], broken, cut=ends_open and last in broken)

    def _plain(self, column: str, values: pa.ChunkedArray) -> pa.ChunkedArray:
        if column not in self._untrimmed:
            values = pc.utf8_trim_whitespace(values)
        for escape, character in _ESCAPES.items() if self._layout.backslashes else ():
            values = pc.replace_substring(values, escape, character)
        return values

    def _without_headings(self, rows: RawRows) -> RawRows:
        """Without blank rows, rules of dashes, and the headers of exports that were joined to this one."""
        header = self._layout.header
        pattern = f"(?i)^(?:{'|'.join([_DECORATION, *map(re.escape, header)])})$"
        headings = None
        for values in rows.columns.values():
            matches = pc.match_substring_regex(values, pattern)
            headings = matches if headings is None else pc.and_(headings, matches)
            if not pc.any(headings).as_py():
                return rows
        if headings is None:
            return rows
        for column, values in rows.columns.items():
            own = f"(?i)^(?:{_DECORATION}|{re.escape(header[self._places[column]])})$"
            moved = pc.and_not(headings, pc.match_substring_regex(values, own))
            if pc.any(moved).as_py():
                raise HarvesterError(
                    f"{self._name}, row {rows.lines.filter(moved)[0]}: a header with other columns starts.",
                    "Give each export as a file of its own.",
                )
        kept = pc.invert(headings)
        columns = {column: values.filter(kept) for column, values in rows.columns.items()}
        return replace(rows, columns=columns, lines=rows.lines.filter(kept))


def _without_lines(blocks: Iterable[bytes], count: int) -> Iterator[bytes]:
    for block in blocks:
        if count:
            skipped = list(islice(io.BytesIO(block), count))
            count -= len(skipped)
            block = block[sum(map(len, skipped)) :]
        if block:
            yield block
