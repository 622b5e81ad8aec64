"""A DuckDB for text that is not masked yet. It has nowhere to spill."""

from functools import cache

import duckdb


def connect(threads: int = 1) -> duckdb.DuckDBPyConnection:
    """What it makes must be temporary, for all connections share a database: starting one takes 20 ms."""
    return _database(threads).cursor()


@cache
def _database(threads: int) -> duckdb.DuckDBPyConnection:
    settings = ("autoinstall_known_extensions", "autoload_known_extensions", "python_enable_replacements")
    db = duckdb.connect(config={**dict.fromkeys(settings, False), "temp_directory": "", "threads": threads})
    db.execute("SET GLOBAL TimeZone = 'UTC'")
    return db
