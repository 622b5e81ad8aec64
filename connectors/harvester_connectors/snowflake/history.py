"""Rows of QUERY_HISTORY, ACCESS_HISTORY or their join, as queries. Pulls and exports both come here."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from harvester.sql_files import load_sql
from harvester_connectors.files.rows import UNREADABLE, query
from harvester_connectors.polling.rows import with_columns
from harvester_connectors.snowflake.access import Access, read_access

QUERY_TAG = "lineage-harvester"
ACCESS = ("direct_objects_accessed", "base_objects_accessed", "objects_modified", "object_modified_by_ddl")
CREDITS = ("credits_attributed_compute", "credits_used_query_acceleration")
TEXTS = (
    *("query_text", "query_id", "user_name", "session_id", "transaction_id", "database_name", "schema_name"),
    *("query_tag", "execution_status", "error_code", "error_message", "total_elapsed_time", "query_type"),
    *("rows_inserted", "rows_updated", "rows_deleted", "rows_unloaded", "parent_query_id", *ACCESS),
    *("event_source", "additional_properties", "role_name", "application", "bytes_scanned", *CREDITS),
)
TIMES = ("start_time", "end_time")

_LONGEST_NOTE = 40  # of those that stand for a hidden text
_HARMLESS = (
    "SHOW|DESCRIBE.*|EXPLAIN|USE|GRANT|REVOKE|.*_FILES|BEGIN_TRANSACTION|COMMIT|ROLLBACK|RECLUSTER"
    "|(CREATE|ALTER|DROP)_(SESSION|USER|ROLE|WAREHOUSE|ACCOUNT).*|REFRESH.DYNAMIC.TABLE.*"
)
_RUNS_OTHERS = r"^(\s|/\*[^*]*\*/|--.*\n)*((call|execute\s+immediate|declare)\b|begin\s[^;]*;\s*\S)"


def read_history(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """One row for each query. The batches hold any of `TEXTS` as text, and any of `TIMES`."""
    for rows in _whole_statements(with_columns(rows, [*TEXTS, UNREADABLE], TIMES) for rows in batches):
        yield _find_parents(_statements(_with_records(rows))).drop_columns("is_script")


def _whole_statements(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Keep a query's access rows together, by holding back the last one's until the next batch."""
    held = None
    for rows in filter(len, batches):
        rows, held = pa.concat_tables([held, rows]) if held else rows, None
        if _has_access(rows) and rows["query_id"][-1].is_valid:
            is_last = pc.equal(rows["query_id"], rows["query_id"][-1]).fill_null(False)
            rows, held = rows.filter(pc.invert(is_last)), rows.filter(is_last)
        if len(rows):
            yield rows
    if held:
        yield held


def _has_access(rows: pa.Table) -> bool:
    return any(rows[name].null_count < len(rows) for name in ACCESS)


def _with_records(rows: pa.Table) -> pa.Table:
    """Add the fields of `Access`. Most queries repeat, so Python sees each distinct record once."""
    if not _has_access(rows):
        nothing = pa.nulls(len(rows), pa.string())
        rows = rows.drop_columns(ACCESS).append_column("has_access", pa.repeat(False, len(rows)))
        for name in Access.__slots__:
            rows = rows.append_column(name, nothing)
        return rows
    rows = query(
        load_sql(__file__, "sql/group_access.sql"), rows.append_column("place", pa.arange(0, len(rows)))
    )
    distinct = pc.unique(rows["access"])
    readings = [_access(access) for access in distinct.to_pylist()]
    places = pc.index_in(rows["access"], distinct)
    for name in Access.__slots__:
        rows = rows.append_column(
            name, pa.array([getattr(a, name) for a in readings], pa.string()).take(places)
        )
    return rows.drop_columns("access")


def _access(access: str) -> Access:
    return read_access([{key: _decoded(cell) for key, cell in row.items()} for row in json.loads(access)])


def _decoded(cell: str | None) -> Any:
    """JSON that cannot be read says nothing, which leaves the query to its text."""
    try:
        value = json.loads(cell or "null", strict=False)
        return json.loads(value, strict=False) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return None


def _statements(rows: pa.Table) -> pa.Table:
    """The text goes round DuckDB wherever it can: it is most of the bytes."""
    text = rows["query_text"]
    short = pc.if_else(pc.less(pc.binary_length(text), _LONGEST_NOTE), text, "")
    facts = rows.drop_columns("query_text").append_column("short_text", short)
    facts = facts.append_column("characters", pc.utf8_length(text))
    found = query(load_sql(__file__, "sql/statements.sql"), facts, own_tag=QUERY_TAG, harmless=_HARMLESS)
    if not pc.all(found["has_text"]).as_py():
        text = pc.if_else(found["has_text"], text, found["stand_in"])
    statements = found.drop_columns(["has_text", "stand_in", "kept"]).append_column("text", text)
    return statements if pc.all(found["kept"]).as_py() else statements.filter(found["kept"])


def _find_parents(statements: pa.Table) -> pa.Table:
    """Or a multi-statement request would take effect twice, and a CALL be a gap despite its children."""
    if statements["ended_at"].null_count == len(statements):
        return statements
    calls = pc.match_substring_regex(statements["text"], _RUNS_OTHERS, ignore_case=True)
    runs_others = pc.or_kleene(calls, statements["is_script"])
    if not pc.any(runs_others).as_py():
        return statements
    rows = statements.select(["query_id", "session_id", "started_at", "ended_at", "parent_id"])
    rows = rows.append_column("runs_others", runs_others).append_column("place", pa.arange(0, len(rows)))
    parents = query(load_sql(__file__, "sql/parents.sql"), rows)["parent_id"]
    return statements.drop_columns("parent_id").append_column("parent_id", parents)
