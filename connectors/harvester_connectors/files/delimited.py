"""Rows of CSV and its kin. Arrow reads what is regular, and Python's csv the pieces that are not."""

import io
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import reduce
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from harvester.errors import HarvesterError
from harvester_connectors.files.decoding import check_row_size
from harvester_connectors.files.layout import Layout
from harvester_connectors.files.names import Wanted, match_headers
from harvester_connectors.files.rows import RawRows, numbered

# Blank rows, and what psql, sqlcmd and the like print around a result.
_DECORATION = re.compile(
    r"[\s\x1a\x00+=|-]*|```\w*|\(\d+ rows?( affected)?\)|\d+ rows? selected\.?", re.IGNORECASE
)
_BLANKS = pa.array(["", "-", "--", "---"])
_ESCAPES = {"\\\\": "\0", "\\r\\n": "\n", "\\n": "\n", "\\t": "\t", "\\'": "'", "\0": "\\"}


class DelimitedReader:
    """Neither parser says that a piece ended inside quotes. So each piece is given a last line that cannot
    be a row: alone it is dropped, and joined to an open row it shows how much to carry over."""

    def __init__(self, layout: Layout, wanted: Wanted, name: str, untrimmed: Collection[str]) -> None:
        self._layout = layout
        self._untrimmed = untrimmed
        self._name = name
        self._width = len(layout.header)
        self._places = {}
        for column, places in match_headers(layout.header, wanted).items():
            if places:
                self._places[column] = places[0]
        # The first wanted column is the one that matters: a short row that goes past it is whole enough.
        self._least_width = self._places.get(next(iter(wanted)), self._width) + 2
        self._end_mark = '\x01"' + layout.delimiter * (self._width + 1)
        self._next_row = layout.header_row + 1

    def read(self, blocks: Iterable[bytes]) -> Iterator[RawRows]:
        carried = b""
        for block in _without_lines(blocks, self._layout.header_end):
            whole = block.endswith(b"\n")
            piece = b"".join([carried, block, b"" if whole else b"\n", self._end_mark.encode()])
            rows, open_row = self._regular(piece) or self._irregular(piece.decode(), whole)
            carried = open_row.removesuffix(self._end_mark).encode()
            check_row_size(len(carried), self._name)
            yield rows
        if carried.count(b"\n") > 1 and self._holds_rows(carried.decode()):
            raise HarvesterError(
                f"{self._name}, row {self._next_row}: a quote opens and is never closed.",
                "Close it, or export the file again.",
            )
        if carried:
            yield RawRows({}, numbered(0, 0), {self._next_row: carried.decode()}, cut=True)

    def _holds_rows(self, text: str) -> bool:
        """Whether an open quote swallowed later rows, as against the file being cut inside it."""
        lines = text.splitlines()[1:]
        regular = sum(line.count(self._layout.delimiter) >= self._width - 1 for line in lines)
        return self._width > 2 and regular > 0.9 * len(lines)

    def _regular(self, piece: bytes) -> tuple[RawRows, str] | None:
        layout = self._layout
        if layout.padded or not self._places:
            return None
        faults: list[str] = []

        def note(row: pyarrow.csv.InvalidRow) -> str:
            faults.append(row.text)
            return "skip" if len(faults) == 1 else "error"

        names = [str(place) for place in range(self._width)]
        kept = {str(place): pa.string() for place in self._places.values()}
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(piece),
                pyarrow.csv.ReadOptions(use_threads=False, block_size=len(piece) + 1, column_names=names),
                pyarrow.csv.ParseOptions(
                    delimiter=layout.delimiter,
                    escape_char=layout.escape or False,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=note,
                ),
                pyarrow.csv.ConvertOptions(column_types=kept, include_columns=list(kept), check_utf8=False),
            )
        except (pa.ArrowInvalid, ValueError):
            return None
        if len(faults) != 1 or not faults[0].endswith(self._end_mark):
            return None
        columns = {column: table[str(place)] for column, place in self._places.items()}
        lines = numbered(self._next_row, len(table))
        self._next_row += len(table)
        return self._trimmed(columns, lines, {}), faults[0]

    def _irregular(self, piece: str, whole: bool) -> tuple[RawRows, str]:
        source = io.StringIO(piece, newline="").readlines()
        reader = self._layout.reader(piece)
        records = [(cells, reader.line_num) for cells in reader][:-1]
        rows: dict[int, list[str]] = {}
        broken: dict[int, str] = {}
        start = 0
        for number, (cells, end) in enumerate(records, self._next_row):
            is_cut = not whole and end == records[-1][1]
            least = self._width if is_cut or number - 1 in broken else min(self._least_width, self._width)
            if _DECORATION.fullmatch("".join(cells).strip()):
                pass
            elif len(cells) >= least and not "".join(cells[self._width :]).strip():
                rows[number] = cells + [""] * (self._width - len(cells))
            else:
                broken[number] = "".join(source[start:end])
            start = end
        self._next_row += len(records)
        columns = {
            column: pa.array([cells[place] for cells in rows.values()], pa.string())
            for column, place in self._places.items()
        }
        found = self._trimmed(columns, pa.array(list(rows), pa.int64()), broken)
        open_row = "".join(source[start:])
        cut = not whole and open_row == self._end_mark and self._next_row - 1 in broken
        return replace(found, cut=cut), open_row

    def _trimmed(self, columns: dict[str, pa.Array], lines: pa.Array, broken: dict[int, str]) -> RawRows:
        """Without padding, rows of empty cells, and the headers of files that were joined to this one."""
        if not columns:
            return RawRows(columns, lines, broken)
        columns = {
            column: values if column in self._untrimmed else pc.utf8_trim_whitespace(values)
            for column, values in columns.items()
        }
        if self._layout.backslashes:
            columns = {column: _unescaped(values) for column, values in columns.items()}
        header = {column: self._layout.header[place] for column, place in self._places.items()}
        blank = reduce(pc.and_, (pc.is_in(values, _BLANKS) for values in columns.values()))
        repeated = reduce(pc.and_, (pc.equal(values, header[column]) for column, values in columns.items()))
        kept = pc.invert(pc.or_(blank, repeated))
        if len(kept) == 0 or pc.all(kept).as_py():
            return RawRows(columns, lines, broken)
        return RawRows(
            {name: values.filter(kept) for name, values in columns.items()}, pc.filter(lines, kept), broken
        )


def _unescaped(values: pa.Array) -> pa.Array:
    for escape, character in _ESCAPES.items():
        values = pc.replace_substring(values, escape, character)
    return values


def _without_lines(blocks: Iterable[bytes], count: int) -> Iterator[bytes]:
    for block in blocks:
        if count:
            skipped = list(islice(io.BytesIO(block), count))
            count -= len(skipped)
            block = block[sum(map(len, skipped)) :]
        if block:
            yield block
