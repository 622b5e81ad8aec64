"""What a statement can do, judged so that a doubt makes it a write."""

from itertools import pairwise

from harvester.masking.clauses import Scan
from harvester.masking.stream import is_name
from harvester.scripts.script import AFTER_BEGIN_TRANSACTION
from harvester.scripts.words import QUERY_VERBS, TRANSACTION_VERBS, WRITE_VERBS, words

_CHATTER = words("show desc describe grant revoke list ls comment analyze vacuum listen unlisten checkpoint")
_SESSION = words("use set reset unset prepare deallocate declare discard")
_IDLE_SETTINGS = words(
    """application_name client_encoding client_min_messages datestyle extra_float_digits intervalstyle
    lock_timeout names nocount query_group query_tag statement_timeout timezone work_mem @@query_label"""
)
_LIVE_SETTINGS = words("search_path autocommit quoted_identifiers_ignore_case current_schema")
_IDLE_CALLS = words("version pg_catalog.version now pg_backend_pid last_query_id")


def role_of(scan: Scan) -> str:
    """read, write, session, transaction or chatter."""
    if len(scan.statements) != 1 or scan.stream.cut:
        return "write"
    statement = scan.statements[0]
    verb, keys = statement.verb, scan.stream.keys[statement.start : statement.end]
    if verb in QUERY_VERBS or verb == "(":
        if statement.writes or "EXEC" in keys or "EXECUTE" in keys or "CALL" in keys:
            return "write"
        return "chatter" if _reads_nothing(keys) else "read"
    # T-SQL needs no semicolon before the next statement, and Snowflake chains them with an arrow.
    if "->>" in keys or (verb not in ("GRANT", "REVOKE", "PREPARE") and not WRITE_VERBS.isdisjoint(keys[1:])):
        return "write"
    if verb in TRANSACTION_VERBS:
        begins_block = verb == "BEGIN" and [*keys, ""][1] not in AFTER_BEGIN_TRANSACTION
        return "write" if begins_block or "SELECT" in keys else "transaction"
    if keys[:2] == ["ALTER", "SESSION"]:
        return "chatter" if _LIVE_SETTINGS.isdisjoint(keys) else "session"
    if verb in _SESSION:
        return "session" if _IDLE_SETTINGS.isdisjoint(keys[1:2]) or "SELECT" in keys else "chatter"
    return "chatter" if verb in _CHATTER else "write"


def _reads_nothing(keys: list[str]) -> bool:
    if "FROM" in keys or "TABLE" in keys:
        return False
    names = (key for before, key in pairwise(keys) if is_name(key) and before != "AS")
    return all(name in _IDLE_CALLS or name.startswith("CURRENT_") for name in names)
