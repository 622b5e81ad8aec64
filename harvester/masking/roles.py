"""What a skeleton can do: write, read, end a transaction, change its session, or nothing (chatter)."""

import re
from itertools import pairwise

from harvester.dialects.base import words
from harvester.masking.scan import Scan
from harvester.masking.stream import (
    is_name,
)
from harvester.scripts.verbs import AFTER_BEGIN_TRANSACTION, VERBS, WRITE_VERBS, Role

_IN_WRITES = {("AS", "SELECT"), ("AS", "WITH"), ("DELETE", "FROM")}
_IDLE_SETTINGS = words(
    """APPLICATION_NAME CLIENT_ENCODING CLIENT_MIN_MESSAGES DATESTYLE EXTRA_FLOAT_DIGITS INTERVALSTYLE
    LOCK_TIMEOUT NAMES NOCOUNT QUERY_GROUP QUERY_TAG STATEMENT_TIMEOUT TIMEZONE WORK_MEM @@QUERY_LABEL"""
)
_LIVE_SETTINGS = words("SEARCH_PATH AUTOCOMMIT QUOTED_IDENTIFIERS_IGNORE_CASE CURRENT_SCHEMA")
_IDLE_CALLS = words("VERSION PG_CATALOG.VERSION NOW PG_BACKEND_PID LAST_QUERY_ID")
_SETS_SEARCH_PATH = re.compile(r"set_config ?\( ?'search_path' ?,", re.I)


def role_of(scan: Scan) -> Role:
    """What a statement can do. When that is not clear, it is a write."""
    if len(scan.statements) != 1 or scan.stream.cut:
        return "write"
    statement = scan.statements[0]
    verb, keys = statement.verb, scan.stream.keys[statement.start : statement.end]
    role = VERBS[verb].role if verb in VERBS else "write"
    if role == "read" or verb == "(":
        if statement.writes or "EXEC" in keys or "EXECUTE" in keys or "CALL" in keys:
            return "write"
        return "chatter" if _reads_nothing(keys) else "read"
    # T-SQL needs no semicolon before the next statement, and Snowflake chains them with an arrow.
    if "->>" in keys or (verb not in ("GRANT", "REVOKE", "PREPARE") and not WRITE_VERBS.isdisjoint(keys[1:])):
        return "write"
    if role == "chatter" and _holds_write(keys):
        return "write"
    if role == "transaction":
        begins_block = verb == "BEGIN" and [*keys, ""][1] not in AFTER_BEGIN_TRANSACTION
        return "write" if begins_block or "SELECT" in keys else "transaction"
    if keys[:2] == ["ALTER", "SESSION"]:
        return "chatter" if _LIVE_SETTINGS.isdisjoint(keys) else "session"
    if role == "session":
        return "session" if _IDLE_SETTINGS.isdisjoint(keys[1:2]) or "SELECT" in keys else "chatter"
    return role


def _holds_write(keys: list[str]) -> bool:
    """A missed separator may have joined a statement to a GRANT, whose privileges are verbs too."""
    pairs = set(pairwise(keys))
    return "INTO" in keys or ("UPDATE" in keys and "SET" in keys) or not pairs.isdisjoint(_IN_WRITES)


def role_with_literals(role: str, template: str) -> str:
    """`SELECT set_config('search_path', …)` is a SET, which its skeleton does not show."""
    return (
        "session"
        if role == "read" and "'search_path'" in template and _SETS_SEARCH_PATH.search(template)
        else role
    )


def _reads_nothing(keys: list[str]) -> bool:
    if "FROM" in keys or "TABLE" in keys:
        return False
    names = (key for before, key in pairwise(keys) if is_name(key) and before != "AS")
    return all(name in _IDLE_CALLS or name.startswith("CURRENT_") for name in names)
