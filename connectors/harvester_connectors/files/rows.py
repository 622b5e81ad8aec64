"""The one form that rows and the names of their columns take, whichever kind of file held them."""

import hashlib
import re
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from harvester import diskless
from harvester.sql_files import load_sql
from harvester_connectors.files.decoding import CHUNK_BYTES, Opener, rewindable

Wanted = Mapping[str, Sequence[str]]
LINE = "_line"  # the row's number in its file, from 1
UNREADABLE = "_unreadable"  # null, or an id for a row that could not be read

_NULL_SPELLINGS = r",NULL,null,Null,\N,(null),[NULL],<null>,None,NaN,nan,NaT,N/A,n/a,#N/A,<NA>".split(",")  # noqa: SIM905
_MOST_ROWS = 20_000
_thread = threading.local()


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


def query(sql: str, rows: pa.Table, **parameters: object) -> pa.Table:
    """Run `sql` over `rows`, which it calls `batch`. Row order is kept, and macros.sql is loaded."""
    if not hasattr(_thread, "db"):
        _thread.db = diskless.connect()
        _thread.db.execute(load_sql(__file__, "macros.sql"))
    _thread.db.register("batch", _Stream(rows))
    try:
        return _thread.db.sql(sql, params=parameters or None).to_arrow_table()
    finally:
        _thread.db.unregister("batch")


class _Stream:
    """Given a table itself, DuckDB imports pyarrow.dataset, and through it pandas."""

    def __init__(self, rows: pa.Table) -> None:
        self.__arrow_c_stream__ = rows.__arrow_c_stream__


def parquet_header(opener: Opener) -> list[str]:
    import pyarrow.parquet as pq  # slow to import, and most harvests read no Parquet file

    with opener() as stream:
        return list(pq.read_schema(rewindable(stream)).names)


def parquet_rows(opener: Opener, wanted: Wanted) -> Iterator[RawRows]:
    import pyarrow.parquet as pq

    with opener() as stream:
        file = pq.ParquetFile(rewindable(stream), pre_buffer=False, buffer_size=CHUNK_BYTES)
        header = file.schema_arrow.names
        sources = {column: header[at[0]] for column, at in match_headers(header, wanted).items() if at}
        size = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
        batch_size = min(_MOST_ROWS, 1 + CHUNK_BYTES * file.metadata.num_rows // max(size, 1))
        first = 1
        for batch in file.iter_batches(batch_size, columns=sorted(set(sources.values())), use_threads=False):
            columns = {column: as_text(batch[source]) for column, source in sources.items()}
            yield RawRows(columns, numbered(first, len(batch)))
            first += len(batch)


def as_text(values: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Nested values become JSON."""
    kind = values.type
    if pa.types.is_dictionary(kind):
        return as_text(values.cast(kind.value_type))
    if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_integer(kind):
        return values.cast(pa.string())
    if pa.types.is_nested(kind):
        text = "to_json(value)::VARCHAR"
    elif pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        text = "try(decode(value))"
    elif pa.types.is_floating(kind):  # pandas stores whole numbers so, once one is null
        text = r"regexp_replace(value::VARCHAR, '\.0$', '')"
    else:
        text = "value::VARCHAR"
    return query(f"SELECT {text} AS text FROM batch", pa.table({"value": values}))["text"]
