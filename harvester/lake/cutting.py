"""Sorting a table's rows, and choosing where one file ends and the next starts."""

from collections.abc import Iterator
from itertools import chain

import duckdb
import pyarrow as pa

from harvester.lake.tables import Layout, Table
from harvester.sql_files import identifier

Batches = Iterator[pa.RecordBatch]


def cut_into_files(db: duckdb.DuckDBPyConnection, table: Table, rows: str) -> Iterator[Batches]:
    """Row groups for each file. Unless the table is anchored, a file starts where the last one stopped."""
    layout = table.layout
    fingerprint = f"hash({', '.join(map(identifier, table.columns))})"
    order = ", ".join([*map(identifier, layout.order), fingerprint])
    anchor = f", hash({fingerprint}) % {2 * layout.small_rows} = 0" if layout.anchored else ""
    query = f"SELECT *{anchor} FROM ({rows}) ORDER BY {order}"
    batches = iter(db.sql(query).to_arrow_reader(layout.group_rows))
    if layout.anchored:
        return _between_anchors(batches, layout)
    return (chain([first], batches) for first in batches)


def _between_anchors(batches: Batches, layout: Layout) -> Iterator[Batches]:
    """The batches' last column marks the rows at which a file may start."""
    held: list[pa.RecordBatch] = []
    anchors: list[int] = []
    count = 0
    for batch in batches:
        if (marks := batch.columns[-1]).true_count:
            anchors += [count + place for place, mark in enumerate(marks.to_pylist()) if mark]
        held.append(batch.remove_column(batch.num_columns - 1))
        count += batch.num_rows
        while (end := min([layout.file_rows, *(at for at in anchors if at >= layout.small_rows)])) < count:
            rows = pa.Table.from_batches(held)
            yield _row_groups(rows[:end], layout)
            held, count = rows[end:].to_batches(), count - end
            anchors = [at - end for at in anchors if at > end]
    if count:
        yield _row_groups(pa.Table.from_batches(held), layout)


def _row_groups(rows: pa.Table, layout: Layout) -> Batches:
    for start in range(0, rows.num_rows, layout.group_rows):
        yield from rows.slice(start, layout.group_rows).combine_chunks().to_batches()
