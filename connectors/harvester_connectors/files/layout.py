"""Finding the delimiter and the header of a CSV file, below whatever titles stand above it."""

import _csv
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from harvester_connectors.files.decoding import LONGEST_ROW
from harvester_connectors.files.names import normalise

_ROWS_SEARCHED = 40
_NO_DELIMITER = "\x1f"  # for a file of one column, whose commas need no quotes
_NAME = re.compile(r"""["'`#\[]?\s*[^\W\d][\w .()/#%:*-]{0,70}["'`\]]?""")
_STATEMENT = re.compile(
    r'(?im)(?:^|[,;\t|"]) *(?:select|(?:insert|merge) +into|create +(?:or|table|view|temp\w*|transient)'
    r"|with +\w+ +as|update +\S+ +set|delete +from)\b"
)
_FAMILIAR = 3
_HEADER_WORDS = frozenset(
    "catalog column columns creation data database date db end error event execution id job name objects "  # noqa: SIM905
    "ordinal position query querytext rows schema session source sql sqltext start state statement status "
    "stmt table target text time timestamp type user username".split()
)

csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_ROW))


@dataclass(frozen=True, slots=True)
class Layout:
    delimiter: str
    header: tuple[str, ...] = ()
    header_row: int = 0  # counted from 1, in rows; a row may span lines
    header_end: int = 0  # the number of lines up to and with the header
    padded: bool = False  # a space follows each delimiter, even before a quote
    escape: str | None = None  # Spark and MySQL write \" for a quote
    backslashes: bool = False  # COPY, mysql and ClickHouse quote nothing, and write \n for a line break

    def reader(self, text: str, strict: bool = False) -> "_csv.Reader":
        return csv.reader(
            io.StringIO(text, newline=""),
            delimiter=self.delimiter,
            skipinitialspace=self.padded,
            escapechar=self.escape,
            strict=strict,
        )


def find_layout(head: str) -> Layout | None:
    """The reading of the file's start under which some row looks most like a header."""
    declared = re.match(r'"?sep=(.)"?[,;\t]*\n', head, re.IGNORECASE)
    delimiters = declared[1] if declared and declared[1] != '"' else ",\t;|"
    candidates = [found for delimiter in delimiters for found in _candidates(head, Layout(delimiter))]
    if not candidates:
        return None
    # Cut at its commas, a statement can hold more familiar names than the header above it.
    statement = _STATEMENT.search(head, 0, 20_000)
    above = head.count("\n", 0, statement.end()) if statement else 0
    likely = [found for found in candidates if found[1].header_end <= above and found[0][0] >= _FAMILIAR]
    layout = max(likely or candidates, key=lambda candidate: candidate[0])[1]
    if len(layout.header) == 1:
        layout = replace(layout, delimiter=_NO_DELIMITER)
    return _with_quoting(layout, head)


def _candidates(head: str, layout: Layout) -> Iterator[tuple[tuple[int, bool, int, int], Layout]]:
    reader = layout.reader(head)
    rows = [(row, reader.line_num) for row in islice(reader, _ROWS_SEARCHED)]
    widths = Counter(len(row) for row, _ in rows if row)
    for number, (row, end) in enumerate(rows, 1):
        cells = [cell.strip() for cell in row]
        names = [cell for cell in cells if _NAME.fullmatch(cell)]
        if names and len(names) >= 0.7 * sum(map(bool, cells)):
            rank = (sum(map(_familiarity, names)), widths[len(row)] > 1, len(names), -number)
            yield rank, replace(layout, header=tuple(cells), header_row=number, header_end=end)


def _familiarity(name: str) -> int:
    known = [word in _HEADER_WORDS for word in normalise(name).split("_")]
    return _FAMILIAR if all(known) else int(any(known) and len(known) <= 3)


def _with_quoting(layout: Layout, head: str) -> Layout:
    header = head.split("\n", layout.header_end)[layout.header_end - 1]
    layout = replace(layout, padded=f"{layout.delimiter} " in header)
    is_unquoted = layout.delimiter == "\t" and not re.search(r'(?m)(^|\t)"', head)
    if is_unquoted and "\\n" in re.sub(r"'[^'\t\n]*'", "", head):
        return replace(layout, backslashes=True)
    escaped = replace(layout, escape="\\")
    if '\\"' in head and _rows_before_fault(escaped, head) > _rows_before_fault(layout, head):
        return escaped
    return layout


def _rows_before_fault(layout: Layout, head: str) -> int:
    count = 0
    try:
        for row in layout.reader(head, strict=True):
            count += len(row) == len(layout.header)
    except csv.Error:
        pass
    return count
