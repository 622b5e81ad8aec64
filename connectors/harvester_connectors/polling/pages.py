"""A client's Arrow batches in the form that files are read in, so that one code normalises both."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from harvester.records import TIME, with_all_columns
from harvester_connectors.files.parquet import as_text

BATCH_BYTES = 32 << 20


def as_rows(table: pa.Table) -> pa.Table:
    """Lower-case names, and text for all but times: clients vary a column's type with its values."""
    columns = [
        values.cast(TIME, safe=False) if pa.types.is_timestamp(values.type) else as_text(values)
        for values in table.columns
    ]
    return pa.table(columns, names=[name.lower() for name in table.column_names])


def with_columns(rows: pa.Table, texts: Iterable[str], times: Iterable[str] = ()) -> pa.Table:
    """Just these columns, null where `rows` lacks one."""
    types = dict.fromkeys(texts, pa.string()) | dict.fromkeys(times, TIME)
    return with_all_columns(rows, pa.schema(types))


def gathered(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Few large tables for many small ones, and none that is empty."""
    held: list[pa.Table] = []
    size = 0
    for table in filter(len, tables):
        held.append(table)
        size += table.nbytes
        if size >= BATCH_BYTES:
            yield pa.concat_tables(held)
            held, size = [], 0
    if held:
        yield pa.concat_tables(held)
