"""Exports of the SYS views, or of the older STL and SVL views: as separate files, or joined in one."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from harvester.records import Batch, Notice, Statements
from harvester_connectors.files.formats import Reading
from harvester_connectors.files.input_file import InputFile
from harvester_connectors.redshift.history import TIMES, history_rows, read_history

_SYS = {
    "query_id": ("query_id",),
    "user_id": ("user_id",),
    "user_name": ("username", "user_name", "usename"),
    "tag": ("query_label", "label"),
    "session_id": ("session_id", "pid"),
    "transaction_id": ("transaction_id", "xid"),
    "database": ("database_name", "database"),
    "status": ("status",),
    "transaction_status": ("transaction_status", "txn_status"),
    "started_at": ("start_time",),
    "ended_at": ("end_time",),
    "error": ("error_message",),
    "query_text": ("query_text",),
    "bytes_scanned": ("bytes_scanned", "scanned_bytes", "input_bytes"),  # if it was joined in
    "sequence": ("sequence",),
    "chunk": ("text", "query_text"),
}
_STL_TEXTS = ("querytxt", "query_text", "text", "sql", "sql_text", "query_statement", "substring")
_STL = {"query_text": (), **_SYS} | {
    "query_text": _STL_TEXTS,
    "query_id": ("query",),
    "aborted": ("aborted",),
}
_TRANSACTIONS = {
    "transaction_id": ("transaction_id", "xact_id_undone"),
    "status": (),
    "transaction_status": ("status",),
    "started_at": ("transaction_start_time", "undo_start_ts"),
    "ended_at": (),
}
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
    rows = read_history(pa.concat_tables(batches), next(filter(_has_history, files), files[0]).skipped)
    history = "STL_QUERY" if any(map(_is_stl, files)) else "SYS_QUERY_HISTORY"
    if not any(map(_has_history, files)):
        yield Notice(
            f"{files[0].name} came without {history}, which has the databases and outcomes.",
            "Harvest the exports of one period in one command.",
        )
    elif strays := pc.sum(rows["stray"]).as_py():
        rows = rows.filter(pc.invert(rows["stray"]))
        yield Notice(
            f"The text of {strays} Redshift statements was left out: {history} has no row for them.",
            "Export both views for the same period.",
        )
    for start in range(0, len(rows), _BATCH_ROWS):
        yield Statements(rows.slice(start, _BATCH_ROWS).drop_columns("stray"), "redshift")


def _rows(file: InputFile) -> Iterator[pa.Table]:
    is_stl = _is_stl(file)
    columns = _TRANSACTIONS if _has_transactions(file) else _STL if is_stl else _SYS
    longest = 60 if next(filter(file.has, _STL_TEXTS), None) == "substring" else 4000  # SVL_QLOG
    # A chunk may start with the space between two words.
    for rows in file.rows(columns, TIMES, verbatim=["chunk"], untrimmed=["chunk"], statuses=_STATUSES):
        if file.has("xact_id_undone"):
            undone = pa.repeat("rolledback", len(rows))
            rows = rows.drop_columns("transaction_status").append_column("transaction_status", undone)
        yield history_rows(rows, _has_history(file), is_stl, longest)


def _is_stl(file: InputFile) -> bool:
    """There `query` is a number, and not the text."""
    if file.has("sequence", "text"):
        return not file.has("query_id") and (file.has("query") or file.has("xid"))
    if file.has("querytxt"):
        return any(map(file.has, ("query", "xid", "aborted")))
    return any(map(file.has, _STL_TEXTS)) and (file.has("query", "aborted") or file.has("query", "xid"))


def _has_chunks(file: InputFile) -> bool:
    is_sys = file.has("query_id") and (file.has("text") or file.has("query_text"))
    return file.has("sequence") and (is_sys or _is_stl(file))


def _has_history(file: InputFile) -> bool:
    if _is_stl(file):  # all but STL_QUERYTEXT
        return not file.has("sequence", "query") or file.has("start_time")
    if _has_chunks(file):
        return file.has("status") or file.has("database_name")
    marked = any(file.has(name) for name in ("user_id", "query_type", "transaction_id"))
    # Snowflake's history has many of the same names, and a plain log may.
    foreign = any(file.has(name) for name in ("execution_status", "schema_name", "schema", "query", "sql"))
    return file.has("query_id", "status", "database_name") and marked and not foreign


def _has_transactions(file: InputFile) -> bool:
    is_marked = file.has("transaction_id", "status") or file.has("xact_id_undone")
    return is_marked and not any(map(file.has, ("query_id", "query", "statement", *_STL_TEXTS)))
