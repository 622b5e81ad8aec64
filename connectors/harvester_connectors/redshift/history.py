"""SYS_QUERY_HISTORY, SYS_QUERY_TEXT and SYS_TRANSACTION_HISTORY: as separate files, or joined in one."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from harvester.records import Batch, Notice, Statements
from harvester.sql_files import load_sql
from harvester_connectors.files.formats import Reading
from harvester_connectors.files.input_file import InputFile
from harvester_connectors.files.rows import query

_COLUMNS = {
    "query_id": ("query_id",),
    "user_id": ("user_id",),
    "user_name": ("username", "user_name", "usename"),
    "session_id": ("session_id",),
    "transaction_id": ("transaction_id",),
    "database": ("database_name",),
    "status": ("status",),
    "transaction_status": ("transaction_status", "txn_status"),
    "started_at": ("start_time",),
    "ended_at": ("end_time",),
    "error": ("error_message",),
    "query_text": ("query_text",),
    "sequence": ("sequence",),
    "chunk": ("text", "query_text"),
}
_TIMES = ("started_at", "ended_at")
_STATUSES = ("status", "transaction_status")
_BATCH_ROWS = 10_000


def recognises(file: InputFile) -> bool:
    return _has_chunks(file) or _has_history(file) or _has_transactions(file)


def read(file: InputFile, reading: Reading) -> Iterator[Batch]:
    return read_together([file], reading)


def read_together(files: Sequence[InputFile], reading: Reading) -> Iterator[Batch]:
    batches = [batch for file in files for batch in _rows(file)]
    if not batches:
        return
    sql = load_sql(__file__, "history.sql")
    rows = query(sql, pa.concat_tables(batches))
    if not any(map(_has_history, files)):
        yield Notice(
            f"{files[0].name} came without SYS_QUERY_HISTORY, which has the databases and outcomes.",
            "Harvest the exports of one period in one command.",
        )
    elif strays := pc.sum(rows["stray"]).as_py():
        rows = rows.filter(pc.invert(rows["stray"]))
        yield Notice(
            f"The text of {strays} Redshift statements was left out: SYS_QUERY_HISTORY has no row for them.",
            "Export both views for the same period.",
        )
    for start in range(0, len(rows), _BATCH_ROWS):
        yield Statements(rows.slice(start, _BATCH_ROWS).drop_columns("stray"), "redshift")


def _rows(file: InputFile) -> Iterator[pa.Table]:
    columns = _COLUMNS
    if _has_transactions(file):
        columns = {"transaction_id": (), **_COLUMNS, "status": (), "transaction_status": ("status",)}
    # A chunk may start with the space between two words.
    for rows in file.rows(columns, _TIMES, verbatim=["chunk"], untrimmed=["chunk"], statuses=_STATUSES):
        rows = rows.select(sorted(rows.column_names))
        yield rows.append_column("in_history", pa.repeat(_has_history(file), len(rows)))


def _has_chunks(file: InputFile) -> bool:
    return file.has("query_id", "sequence") and (file.has("text") or file.has("query_text"))


def _has_history(file: InputFile) -> bool:
    if _has_chunks(file):
        return file.has("status") or file.has("database_name")
    marked = any(file.has(name) for name in ("user_id", "query_type", "transaction_id"))
    # Snowflake's history has many of the same names, and a plain log may.
    foreign = any(file.has(name) for name in ("execution_status", "schema_name", "schema", "query", "sql"))
    return file.has("query_id", "status", "database_name") and marked and not foreign


def _has_transactions(file: InputFile) -> bool:
    texts = ("query_id", "query_text", "query", "sql", "statement", "text")
    return file.has("transaction_id", "status") and not any(file.has(name) for name in texts)
