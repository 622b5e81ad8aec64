"""The logged writes of tables, which their rhythms are learned from."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from harvester.lake.reader import Reader
from harvester.questions.record import Record
from harvester.sql_files import load_sql

HISTORY = timedelta(days=29)  # four weeks and a margin


class Attempt(Record, frozen=True):
    system: str
    table_name: str
    query_id: str
    ended_at: datetime
    started_at: datetime
    succeeded: bool
    user_name: str | None
    writer: str | None  # a dbt node or a scheduled query
    verb: str
    rows_written: int | None
    error: str | None
    shape_id: str
    reading_id: str | None
    only_defines: bool  # DDL that puts no rows in


def attempts(reader: Reader, since: datetime, until: datetime, tables: Collection[str]) -> list[Attempt]:
    """The statements that wrote some tables or failed to, oldest first."""
    sql = f"{load_sql(__file__, 'writes.sql')} ORDER BY effective_at, started_at, query_id"
    rows = reader.db.execute(sql, {"since": since, "until": until, "tables": list(tables)}).fetchall()
    return [Attempt(*row) for row in rows]


def judge_writes(
    reader: Reader, name: str, since: datetime, until: datetime, tables: Collection[str] | None
) -> list[tuple[Any, ...]]:
    """Run a query that goes on from the CTE `writes`, which holds the period and the history before it."""
    sql = f"WITH writes AS ({load_sql(__file__, 'writes.sql')}),\n{load_sql(__file__, name)}"
    values = {
        "since": since - HISTORY,
        "judge_from": since,
        "until": until,
        "tables": None if tables is None else list(tables),
    }
    return reader.db.execute(sql, values).fetchall()
