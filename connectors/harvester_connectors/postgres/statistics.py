"""pg_stat_statements, for a server with no log.

It has no order, sessions or outcomes. So only statements that add lineage or read are taken from it: a DROP
or a TRUNCATE of unknown age would end edges that are still there.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from hashlib import blake2b
from typing import Any

import pyarrow as pa

from harvester.errors import SourceError
from harvester.records import STATEMENTS, Batch, Cursor, Finding, Notice, Pull, Statements
from harvester_connectors.postgres.server import MARK, Server

_START = r"(?:[\s(]|--[^\n]*+|/\*.*?\*/)*+"
_FLAGS = re.IGNORECASE | re.DOTALL
_TAKEN = re.compile(
    rf"{_START}(?:select|with|table|insert|update|merge|copy|call|do|delete\b.*\bwhere"
    r"|create\s+(?:unlogged\s+)?table\b.*?\bas[\s(]+(?:select|with|table))\b",
    _FLAGS,
)
_TEMPORARY = re.compile(
    r"\b(?:create(?:\s+\w+){0,3}?|into)\s+temp(?:orary)?\s+(?:table\s+|view\s+)?(?:if\s+not\s+exists\s+)?\"?(\w+)",
    _FLAGS,
)
_TARGET = re.compile(
    rf"{_START}(?:(?:insert|merge)\s+into|update|copy|delete\s+from)\s+\"?(\w+)(?![\w.])", _FLAGS
)
_BARE_NAME = re.compile(r"(?<![\w.])\w+")


def pull(server: Server, request: Pull) -> Iterator[Batch]:
    rows, hidden = _read(server)
    seen: dict[str, list[str]] = request.cursor.get("seen", {})
    if request.until is None or request.now < request.until:
        statements = _as_statements(rows)
        seen = _date(statements, seen, request.now)
        yield Statements(pa.Table.from_pylist(statements, STATEMENTS), "postgres")
    yield from hidden
    yield Cursor({"seen": seen})


def _date(
    statements: list[dict[str, Any]], seen: dict[str, list[str]], now: datetime
) -> dict[str, list[str]]:
    """Give each the time of its first pull, since the same id at another time would be another query.

    `seen` and the result have the digests of the ids by that time.
    """
    times = {digest: time for time, digests in seen.items() for digest in digests}
    dated: dict[str, list[str]] = {}
    for statement in statements:
        digest = blake2b(statement["query_id"].encode(), digest_size=5).hexdigest()
        time = times.get(digest, now.isoformat())
        statement["started_at"] = datetime.fromisoformat(time)
        dated.setdefault(time, []).append(digest)
    return {time: sorted(digests) for time, digests in sorted(dated.items())}


def diagnose(server: Server) -> Finding:
    try:
        rows, hidden = _read(server)
    except SourceError as error:
        return Finding("pg_stat_statements", False, error.cause, error.remedy)
    if hidden:
        return Finding("pg_stat_statements", False, hidden[0].message, hidden[0].remedy)
    return Finding("pg_stat_statements", True, f"readable, {len(rows)} statements")


def _read(server: Server) -> tuple[list[dict[str, Any]], list[Notice]]:
    with server.session() as session:
        if not session.ask("statistics_schema"):
            raise SourceError(
                "The source has no `paths`, and the database of its `dsn` has no pg_stat_statements.",
                "Give the server's log as `paths`, or run CREATE EXTENSION pg_stat_statements; there.",
            )
        rows = session.ask("statistics")
    if hidden := sum(row["query"] == "<insufficient privilege>" for row in rows):
        message = f"pg_stat_statements hides the text of {hidden} statements of other users."
        remedy = f"GRANT pg_read_all_stats TO {session.role};"
        return rows, [Notice(message, remedy, reason="history_unreadable", failed=True)]
    return rows, []


def _as_statements(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A row is a new statement whenever its count of calls has moved."""
    rows = [row for row in rows if row["queryid"] is not None and row["query"]]
    temporary = {name.lower() for row in rows for name in _TEMPORARY.findall(row["query"])}
    statements = []
    for row in rows:
        text = row["query"]
        target = _TARGET.match(text)
        if not _TAKEN.match(text) or (row["is_ours"] and text.startswith(MARK)):
            continue
        if _TEMPORARY.search(text) or (target and target[1].lower() in temporary):
            continue
        # With no sessions, nothing says what a temporary table held.
        unsure = temporary and not temporary.isdisjoint(_BARE_NAME.findall(text.lower()))
        statements.append(
            {
                "query_id": f"{row['database']}:{row['role']}:{row['queryid']}:{row['calls']}",
                "text": text,
                "user_name": row["role"],
                "database": row["database"],
                "problem": "sources_unknown" if unsure else None,
            }
        )
    return statements
