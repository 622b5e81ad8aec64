"""A warehouse's lists of tables and of columns, joined into `CATALOG` rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

from harvester.records import CATALOG


@dataclass(frozen=True, slots=True)
class Listed:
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


def catalog_rows(
    tables: Mapping[str, Listed], columns: pa.Table, column_tags: Mapping[tuple[str, str], Iterable[str]]
) -> pa.Table:
    """`columns` holds, as text, `key` (into `tables`), `column`, `position` and `data_type`."""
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
        for name in Listed.__slots__
    }
    tagged = pa.array([f"{key}\n{column}" for key, column in column_tags], pa.string())
    tags = pa.array([sorted(set(tags)) for tags in column_tags.values()], pa.list_(pa.string()))
    names = pc.binary_join_element_wise(rows["key"], rows["column"], "\n")
    found |= {"column": rows["column"], "position": rows["order"], "data_type": rows["data_type"]}
    return pa.table(found | {"column_tags": tags.take(pc.index_in(names, tagged))}, schema=CATALOG)


def tags_of(name: str, value: str | None) -> list[str]:
    """Both `pii` and `pii=email`, so that either can be asked for."""
    return [name, f"{name}={value}"] if value else [name]


def whole(number: str | None) -> int | None:
    return int(number.partition(".")[0]) if number else None


def from_milliseconds(number: str | None) -> datetime | None:
    return datetime.fromtimestamp(float(number) / 1000, UTC) if number else None
