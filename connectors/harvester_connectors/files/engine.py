"""DuckDB, as a function from an Arrow table to an Arrow table."""

import threading

import duckdb
import pyarrow as pa

from harvester.sql_files import load_sql

_thread = threading.local()


def query(sql: str, rows: pa.Table, **parameters: object) -> pa.Table:
    """Run `sql` over `rows`, which it calls `batch`. Row order is kept, and macros.sql is loaded."""
    db = _connection()
    db.register("batch", _Stream(rows))
    try:
        return db.sql(sql, params=parameters or None).to_arrow_table()
    finally:
        db.unregister("batch")


class _Stream:
    """Given a table itself, DuckDB imports pyarrow.dataset, and through it pandas."""

    def __init__(self, rows: pa.Table) -> None:
        self._rows = rows

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows.__arrow_c_stream__(requested_schema)


def _connection() -> duckdb.DuckDBPyConnection:
    db: duckdb.DuckDBPyConnection | None = getattr(_thread, "db", None)
    if db is None:
        db = _thread.db = duckdb.connect(
            config={"autoinstall_known_extensions": False, "autoload_known_extensions": False, "threads": 1}
        )
        db.execute("SET TimeZone = 'UTC'")
        db.execute(load_sql(__file__, "macros.sql"))
    return db
