"""A table's Parquet files: writing rows as sorted files of bounded size, and choosing small ones to merge.

Arrow writes them, not DuckDB, because it gives the same rows the same bytes: that is how a file is reused.
"""

import os
import sys
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from harvester.lake.manifest import DataFile
from harvester.lake.store import digest_of
from harvester.lake.tables import Layout, Table, tables
from harvester.sql_files import identifier

_FILE_BYTES = 32 << 20
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Values that seldom repeat, for which a dictionary only costs.
_ENCODINGS = {
    "effective_at": "DELTA_BINARY_PACKED",
    "started_at": "DELTA_BINARY_PACKED",
    "position": "DELTA_BINARY_PACKED",
    "query_id": "DELTA_BYTE_ARRAY",
    "template": "PLAIN",
    "body": "PLAIN",
}
_FAN_IN = 8  # files of one tier that a commit merges
_SMALLEST = 16 << 10  # bytes: the lowest tier; each next one is eight times as large
_OPEN_DAYS = 3

Batches = Iterator[pa.RecordBatch]


def write_files(
    db: duckdb.DuckDBPyConnection, table: Table, rows: str, folder: Path, snapshot: int
) -> list[DataFile]:
    """Write the rows of a query, which has the table's columns, under `folder`. No rows give no file."""
    (folder / "data").mkdir(exist_ok=True)
    files = []
    for batches in _cut_into_files(db, table, rows):
        path = f"data/{snapshot}-{table.name}_{os.urandom(8).hex()}.parquet"
        files.append(_describe(folder, path, table, _fill(folder / path, table, batches)))
    return files


def _fill(path: Path, table: Table, batches: Batches) -> pq.FileMetaData:
    """Take batches until the file is full. An anchored table's have been measured out already."""
    first = next(batches)
    encodings = {name: _ENCODINGS[name] for name in table.columns if name in _ENCODINGS}
    collected: list[pq.FileMetaData] = []
    rows = 0
    with (
        pa.OSFile(os.fsencode(path), "wb") as sink,
        pq.ParquetWriter(
            sink,
            first.schema,
            compression="zstd",
            compression_level=3,
            use_dictionary=[name for name in table.columns if name not in encodings],
            column_encoding=encodings,
            write_statistics=[name for name in table.columns if name not in ("template", "body", "record")],
            store_schema=False,
            metadata_collector=collected,
        ) as writer,
    ):
        for batch in chain([first], batches):
            writer.write_batch(batch)
            rows += batch.num_rows
            if not table.layout.anchored and (rows >= table.layout.file_rows or sink.tell() >= _FILE_BYTES):
                break
    return collected[0]


def _describe(folder: Path, path: str, table: Table, metadata: pq.FileMetaData) -> DataFile:
    systems, times = _bounds(metadata, "system"), _bounds(metadata, "effective_at")
    key = next(iter(table.layout.order), "")
    keys = _bounds(metadata, key) if table.columns.get(key) == "VARCHAR" else None
    return DataFile(
        path=path,
        table=table.name,
        rows=metadata.num_rows,
        bytes=(folder / path).stat().st_size,
        digest=digest_of(folder / path),
        system=systems[0].decode() if systems and systems[0] == systems[1] else None,
        earliest=_EPOCH + timedelta(microseconds=times[0]) if times else None,
        latest=_EPOCH + timedelta(microseconds=times[1]) if times else None,
        keys=(keys[0].decode(), keys[1].decode()) if keys else None,
        columns=table.fingerprint,
    )


def _bounds(metadata: pq.FileMetaData, column: str) -> tuple[Any, Any] | None:
    """A column's least and greatest stored values. None if it has nulls, or there is no such column."""
    paths = [metadata.schema.column(index).path for index in range(metadata.num_columns)]
    if column not in paths:
        return None
    groups = [
        metadata.row_group(group).column(paths.index(column)).statistics
        for group in range(metadata.num_row_groups)
    ]
    if not all(group is not None and group.has_min_max and not group.null_count for group in groups):
        return None
    return min(group.min_raw for group in groups), max(group.max_raw for group in groups)


def _cut_into_files(db: duckdb.DuckDBPyConnection, table: Table, rows: str) -> Iterator[Batches]:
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


def around_keys(files: list[DataFile], keys: list[str]) -> Iterator[tuple[list[DataFile], list[str]]]:
    """Each row of neighbouring files that may hold some of the keys, with those that belong in it.

    Both lists are sorted.
    """
    ranges = [file.keys or ("", chr(sys.maxunicode)) for file in files]
    homes = [max(0, bisect_right(ranges, key, key=itemgetter(0)) - 1) for key in keys]
    holding = (n for n, ends in enumerate(ranges) if bisect_left(keys, ends[0]) < bisect_right(keys, ends[1]))
    for _, run in groupby(enumerate(sorted({*homes, *holding})), lambda pair: pair[1] - pair[0]):
        places = [place for _, place in run]
        own = keys[bisect_left(homes, places[0]) : bisect_right(homes, places[-1])]
        yield files[places[0] : places[-1] + 1], own


def open_days(latest: datetime) -> list[datetime]:
    """The starts of the UTC days that an ordinary harvest may still replace, oldest first."""
    today = latest.replace(hour=0, minute=0, second=0, microsecond=0)
    return [today - timedelta(days=back) for back in reversed(range(_OPEN_DAYS))]


def crowded_tiers(files: Iterable[DataFile]) -> Iterator[list[DataFile]]:
    """Files of like size, once there are eight. A row is so rewritten a few times in its life at most."""
    for group in small_files(files):
        tiers = defaultdict(list)
        for file in group:
            tiers[((file.bytes // _SMALLEST).bit_length() + 1) // 3].append(file)
        yield from (tier for tier in tiers.values() if len(tier) >= _FAN_IN)


def small_files(files: Iterable[DataFile]) -> Iterator[list[DataFile]]:
    """For each table and system that has several, the files that are under half full and have settled."""
    groups = defaultdict(list)
    for file in files:
        groups[file.table, file.system].append(file)
    for (table, _), group in groups.items():
        layout = tables()[table].layout
        small = [
            file
            for file in (_settled(group) if layout.daily else group)
            if file.bytes < _FILE_BYTES // 2 and file.rows < layout.small_rows
        ]
        if len(small) > 1:
            yield small


def _settled(files: list[DataFile]) -> list[DataFile]:
    ends = [file.latest for file in files if file.latest]
    return [file for file in files if not file.latest or file.latest < open_days(max(ends))[0]]
