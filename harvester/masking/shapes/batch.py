"""Moving a batch between Arrow and DuckDB. A row is known by its `place` in the batch."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from harvester.sql_files import load_queries

QUERIES = load_queries(__file__, "shaping.sql")


def query(
    db: DuckDBPyConnection, sql: str, values: Mapping[str, object] | None = None, **tables: pa.Table
) -> pa.Table:
    """Run `sql` with `tables` visible by their names. What is not a query gives an empty table."""
    for name, table in tables.items():
        db.register(name, table)
    try:
        result = db.sql(sql, params=values)
        return pa.table({}) if result is None else result.to_arrow_table()
    finally:
        for name in tables:
            db.unregister(name)


def by_row(groups: pa.Table, column: str, row_count: int) -> pa.ChunkedArray:
    """Give each row the value of the group whose `places` hold it, or null."""
    places = groups["places"].combine_chunks()
    group_of_row = pc.scatter(pc.list_parent_indices(places), places.flatten(), max_index=row_count - 1)
    return groups[column].take(group_of_row)


def replaced(table: pa.Table, name: str, column: pa.Array | pa.ChunkedArray) -> pa.Table:
    return table.set_column(table.schema.get_field_index(name), name, column)
