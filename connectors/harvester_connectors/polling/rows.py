"""A client's Arrow batches as the rows that a harvest takes.

A log's rows get the form that files are read in, so that the same code reads a pull and an export.
The lists of tables and of columns are joined into `CATALOG` rows.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

from harvester.records import CATALOG, SHARED, TIME, with_all_columns
from harvester_connectors.files.rows import as_text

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


@dataclass(frozen=True, slots=True)
class Listing:
    """What a catalog says of a table as a whole."""

    database: str
    schema: str
    table: str
    kind: str
    owner: str | None = None
    table_tags: tuple[str, ...] = ()
    definition: str | None = None
    defined_at: datetime | None = None
    problem: str | None = None
    hints: tuple[str, ...] | None = None
    row_count: int | None = None
    last_altered: datetime | None = None
    size_bytes: int | None = None
    table_description: str | None = None


def catalog_rows(
    tables: Mapping[str, Listing], columns: pa.Table, column_tags: Mapping[tuple[str, str], Iterable[str]]
) -> pa.Table:
    """`columns` holds, as text, `key` (into `tables`), and the columns of `CATALOG` that are a column's."""
    keys = pa.array(list(tables), pa.string())
    columns = columns.filter(pc.is_in(columns["key"], keys))
    bare = pa.table({"key": keys.filter(pc.invert(pc.is_in(keys, pc.unique(columns["key"]))))})
    rows = pa.concat_tables([columns, bare], promote_options="default")
    rows = rows.append_column("place", pc.index_in(rows["key"], keys))
    rows = rows.append_column("order", rows["position"].cast(pa.float64()).cast(pa.int32()))
    rows = rows.sort_by([("place", "ascending"), ("order", "ascending")])
    place = rows["place"].combine_chunks()
    # A definition can be long, so it goes on its table's first row alone.
    first = pc.if_else(pc.equal(pc.pairwise_diff(place), 0).fill_null(False), None, place)
    found = {
        name: pa.array([getattr(table, name) for table in tables.values()], CATALOG.field(name).type).take(
            first if name in ("definition", "hints") else place
        )
        for name in Listing.__slots__
    }
    tagged = pa.array([f"{key}\n{column}" for key, column in column_tags], pa.string())
    tags = pa.array([sorted(set(tags)) for tags in column_tags.values()], pa.list_(pa.string()))
    names = pc.binary_join_element_wise(rows["key"], rows["column"], "\n")
    found |= {"column": rows["column"], "position": rows["order"], "data_type": rows["data_type"]}
    found |= {"description": rows["description"]} if "description" in rows.column_names else {}
    return with_all_columns(pa.table(found | {"column_tags": tags.take(pc.index_in(names, tagged))}), CATALOG)


def as_shared(table: Listing) -> Listing:
    return replace(table, table_tags=tuple(sorted({*table.table_tags, SHARED})))


def tags_of(name: str, value: str | None) -> list[str]:
    """Both `pii` and `pii=email`, so that either can be asked for."""
    return [name, f"{name}={value}"] if value else [name]


def whole(number: str | None) -> int | None:
    return int(number.partition(".")[0]) if number else None


def from_milliseconds(number: str | None) -> datetime | None:
    return datetime.fromtimestamp(float(number) / 1000, UTC) if number else None
