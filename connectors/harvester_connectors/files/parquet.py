"""Rows of a Parquet file, as text."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from harvester_connectors.files.decoding import CHUNK_BYTES
from harvester_connectors.files.engine import query
from harvester_connectors.files.rows import RawRows, Wanted, match_headers, numbered
from harvester_connectors.files.unpacking import Opener, reporting_damage

_MOST_ROWS = 20_000


def parquet_header(opener: Opener, name: str) -> list[str]:
    with _opened(opener, name) as file:
        return list(file.schema_arrow.names)


def parquet_rows(opener: Opener, wanted: Wanted, name: str) -> Iterator[RawRows]:
    with _opened(opener, name) as file:
        header = file.schema_arrow.names
        sources = {
            column: header[found[0]] for column, found in match_headers(header, wanted).items() if found
        }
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


@contextmanager
def _opened(opener: Opener, name: str) -> Iterator[Any]:
    import pyarrow.parquet as pq  # slow to import, and most harvests read no Parquet file

    with reporting_damage(name), opener() as stream:
        # Parquet is read from its end, which a compressed stream or a member of a tar cannot reach.
        source = stream if type(stream) is io.BufferedReader else pa.BufferReader(stream.read())
        try:
            yield pq.ParquetFile(source, pre_buffer=False, buffer_size=CHUNK_BYTES)
        except pa.ArrowException as error:
            raise EOFError from error
