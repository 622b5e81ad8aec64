"""Rows of Redshift's history, its text and its transactions, as queries. Pulls and exports both come here."""

from collections import Counter

import pyarrow as pa

from harvester.sql_files import load_sql
from harvester_connectors.files.rows import UNREADABLE, query
from harvester_connectors.polling.rows import with_columns

OWN_WORK = "Redshift's own work"  # of the entries that are skipped
TIMES = ("started_at", "ended_at")
_TEXTS = (
    *("query_id", "user_id", "user_name", "session_id", "transaction_id", "database", "status", "aborted"),
    *("transaction_status", "error", "query_text", "sequence", "chunk", "bytes_scanned", "tag", UNREADABLE),
)
# Every string and quoted name in it ends.
_CLOSED = r"""(?s)(?:'(?:[^'\\]|\\.)*'|"[^"]*"|--[^\n]*(?:\n|$)|/\*.*?\*/|[^'"])*"""
# STL_QUERY also lists the steps that Redshift takes by itself, under the user's id.
_OWN_STEPS = (
    r"(?i)^\s*(padb_fetch_sample|count rows in target|small table validation|undoing \d+ trans"
    r"|analyze compression phase|copy analyze |load global dict|vacuum )"
)


def history_rows(rows: pa.Table, in_history: bool, is_stl: bool = False, longest: int = 4000) -> pa.Table:
    """One view's rows, ready to be joined. `longest` is where the view cuts its `query_text`."""
    rows = with_columns(rows, _TEXTS, TIMES)
    for name, value in {"in_history": in_history, "is_stl": is_stl, "longest": longest}.items():
        rows = rows.append_column(name, pa.repeat(value, len(rows)))
    return rows


def read_history(rows: pa.Table, skipped: Counter[str] | None = None) -> pa.Table:
    """A row for each query and for each rollback. `stray` marks a text that the history has no row for."""
    sql = load_sql(__file__, "sql/statements.sql")
    found = query(sql, rows, closed=_CLOSED, own_steps=_OWN_STEPS, own_work=OWN_WORK)
    if skipped is not None:
        skipped.update(found["skipped"].drop_null().to_pylist())
    return found.filter(found["skipped"].is_null()).drop_columns(["place", "skipped"])
