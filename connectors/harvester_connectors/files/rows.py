"""The one form that rows and the names of their columns take, whichever kind of file held them."""

import hashlib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

Wanted = Mapping[str, Sequence[str]]
LINE = "_line"  # the row's number in its file, from 1
UNREADABLE = "_unreadable"  # null, or an id for a row that could not be read

_NULL_SPELLINGS = [
    "",
    "NULL",
    "null",
    "Null",
    "\\N",
    "(null)",
    "[NULL]",
    "<null>",
    "None",
    "NaN",
    "nan",
    "NaT",
]
_NULL_SPELLINGS += ["N/A", "n/a", "#N/A", "<NA>"]


@lru_cache(maxsize=4096)
def normalise(header: str) -> str:
    """`Query Text`, `QUERY_TEXT`, `queryText` and `query.text` are all `query_text`."""
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", header)
    return "_".join(re.findall(r"[^\W_]+", words)).lower()


def spelling_key(header: str) -> str:
    """Equal for names that differ only in where their words break."""
    return normalise(header).replace("_", "")


def match_headers(headers: Sequence[str], wanted: Wanted) -> dict[str, list[int]]:
    """For each wanted column, the places of the headers that spell the first of its names to occur."""
    places: dict[str, list[int]] = {}
    for place, header in enumerate(headers):
        places.setdefault(spelling_key(header), []).append(place)
    return {
        column: next((places[key] for key in map(spelling_key, names) if key in places), [])
        for column, names in wanted.items()
    }


@dataclass(frozen=True, slots=True)
class RawRows:
    """What a reader found in one piece of a file."""

    columns: Mapping[str, pa.Array | pa.ChunkedArray]  # text; a column that the file lacks is left out
    lines: pa.Array
    broken: Mapping[int, str] = field(default_factory=dict)  # the text of each line that is not a row
    cut: bool = False  # the file ends inside the last of those


def numbered(first: int, count: int) -> pa.Array:
    return pa.arange(first, first + count)


def unreadable_id(file_name: str, line: int, text: str) -> str:
    """The same on every reading, and different for tomorrow's export under the same name."""
    digest = hashlib.blake2b(text.strip().encode(errors="replace"), digest_size=3).hexdigest()
    return f"{file_name}:{line}:{digest}"


def tidy(raw: RawRows, wanted: Collection[str], verbatim: Collection[str], file_name: str) -> pa.Table:
    """All wanted columns, with nulls for what stands for null, and broken lines in their places."""
    absent = pa.nulls(len(raw.lines), pa.string())
    columns = {
        name: _with_nulls(raw.columns[name], [""] if name in verbatim else _NULL_SPELLINGS)
        if name in raw.columns
        else absent
        for name in wanted
    }
    rows = pa.table({**columns, LINE: raw.lines, UNREADABLE: absent})
    if not raw.broken:
        return rows
    ids = [unreadable_id(file_name, line, text) for line, text in raw.broken.items()]
    broken = pa.table({LINE: pa.array(list(raw.broken), pa.int64()), UNREADABLE: ids})
    return pa.concat_tables([rows, broken], promote_options="default").sort_by(LINE)


def _with_nulls(values: pa.Array, spellings: list[str]) -> pa.Array:
    blank = pc.is_in(values, value_set=pa.array(spellings), skip_nulls=True)
    return pc.if_else(blank, pa.scalar(None, pa.string()), values) if pc.any(blank).as_py() else values
