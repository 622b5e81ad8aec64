"""What each verb does. Masking, the splitting of scripts, the resolver and the replay all ask this table."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from harvester.dialects.base import words

Action = Literal[
    "reads",
    "changes",  # rows, in a table
    "transfers",  # rows, between a table and files
    "defines",  # DDL
    "runs",  # other statements
    "transaction",
    "session",  # a variable, a setting or a prepared statement
    "branches",  # heads a branch or a loop of a script
    "steers",  # a step of a script that moves no data, such as RETURN
    "chatter",  # changes no data, and no schema that we keep
]
# What the lake stores of a shape before it is parsed. A `write` is always resolved, so it is the safe guess.
Role = Literal["read", "write", "session", "transaction", "chatter"]


@dataclass(frozen=True, slots=True)
class Verb:
    action: Action
    role: Role = "write"  # of a statement that starts with it, if nothing further on says more
    # A common verb is never taken for a label, a variable or a row of COPY's data, and a string that starts
    # with it may be SQL. Changing this changes templates.
    common: bool = True
    writes_anywhere: bool = False  # also in the middle, as in T-SQL's `SET NOCOUNT ON DELETE t`
    follows_with: bool = False  # it may be the main verb after the CTEs
    takes_location: bool = False  # among its options, as in `LOCATION = 's3://drop/'`
    adds_rows: bool = False  # or may, as MERGE does
    may_name_no_table: bool = False  # so if it is not understood and mentions none, nothing is lost


_TABLE = {
    "SELECT WITH FROM VALUES TABLE": Verb("reads", "read"),
    "PIVOT UNPIVOT": Verb("reads", common=False),
    "SEL INS UPD DEL LOCKING": Verb("runs", common=False),  # Teradata's short forms, and its lock before any
    "INSERT": Verb("changes", adds_rows=True, writes_anywhere=True, follows_with=True, takes_location=True),
    "MERGE": Verb("changes", adds_rows=True, writes_anywhere=True, follows_with=True),
    "UPDATE DELETE": Verb("changes", writes_anywhere=True, follows_with=True),
    "UPSERT REPLACE": Verb("changes", adds_rows=True, writes_anywhere=True),
    "TRUNCATE": Verb("changes", writes_anywhere=True),
    "APPLY AUTO FLASHBACK RESTORE": Verb("changes", adds_rows=True, common=False),
    "COPY": Verb("transfers", adds_rows=True, writes_anywhere=True, takes_location=True),
    "LOAD": Verb("transfers", adds_rows=True, takes_location=True),
    "UNLOAD EXPORT": Verb("transfers", takes_location=True),
    "BULK IMPORT": Verb("transfers", adds_rows=True, common=False, takes_location=True),
    "CREATE ALTER": Verb("defines", writes_anywhere=True, takes_location=True),
    "DROP": Verb("defines", writes_anywhere=True),
    "UNDROP RENAME": Verb("defines"),
    "EXCHANGE": Verb("defines", common=False),
    "CALL DO EXEC EXECUTE PERFORM": Verb("runs"),
    "BEGIN START COMMIT END ROLLBACK ABORT SAVE SAVEPOINT RELEASE": Verb("transaction", "transaction"),
    "USE SET RESET DECLARE": Verb("session", "session", may_name_no_table=True),
    "PREPARE": Verb("session", "session"),
    "DATABASE DISCARD": Verb("session", "session", common=False),
    "CACHE LET": Verb("session"),
    "FETCH": Verb("session", common=False, may_name_no_table=True),
    "CASE FOR IF LOOP REPEAT WHILE": Verb("branches"),
    "RAISE RETURN": Verb("steers"),
    "ASSERT AWAIT BREAK CLOSE CONTINUE EXIT GOTO ITERATE LEAVE": Verb("steers", common=False),
    "NULL OPEN PRINT RAISERROR SIGNAL THROW": Verb("steers", common=False),
    "ANALYZE COMMENT DESC DESCRIBE GRANT LIST REVOKE SHOW VACUUM": Verb("chatter", "chatter"),
    "CHECKPOINT LISTEN LS UNLISTEN": Verb("chatter", "chatter", common=False),
    "DEALLOCATE UNSET": Verb("chatter", "session"),
    "EXPLAIN GET LOCK OPTIMIZE PUT REFRESH": Verb("chatter"),
    """ANALYSE ATTACH CANCEL CHECK CLEAR CLUSTER DBCC DENY DETACH FLUSH FSCK GO HELP INSTALL KILL MOVE MSCK
    NOTIFY PRAGMA REASSIGN REINDEX REMOVE REORG REPAIR RM SECURITY SUMMARIZE UNCACHE UNLOCK WAITFOR
    BACKUP BT COLLECT COMPUTE DISABLE ENABLE ET INVALIDATE PURGE RECONFIGURE REVERT""": Verb(
        "chatter", common=False
    ),
}
VERBS = {word: verb for listed, verb in _TABLE.items() for word in words(listed)}


def verbs_that(*actions: Action) -> frozenset[str]:
    return frozenset(word for word, verb in VERBS.items() if verb.action in actions)


QUERY_VERBS = verbs_that("reads")
DDL_VERBS = verbs_that("defines")
IDLE_VERBS = verbs_that("transaction", "steers", "chatter")  # their statements have no effects
COMMON_VERBS = frozenset(word for word, verb in VERBS.items() if verb.common)
WRITE_VERBS = frozenset(word for word, verb in VERBS.items() if verb.writes_anywhere)
DML_VERBS = frozenset(word for word, verb in VERBS.items() if verb.follows_with)
ADDING_VERBS = frozenset(word for word, verb in VERBS.items() if verb.adds_rows)
EDITING_VERBS = verbs_that("changes") - ADDING_VERBS  # they only alter or remove rows
LOCATION_VERBS = frozenset(word for word, verb in VERBS.items() if verb.takes_location)
TABLELESS_VERBS = frozenset(word for word, verb in VERBS.items() if verb.may_name_no_table)

# After any other word, BEGIN opens a block.
AFTER_BEGIN_TRANSACTION = words(
    "; TRANSACTION TRAN WORK ISOLATION READ NAME DEFERRABLE DEFERRED IMMEDIATE EXCLUSIVE DISTRIBUTED"
) | {""}

# Two patterns for RE2, on templates. They choose what to look at, so too many matches only cost time.
LEAVES_SESSION_STATE = (
    r"(?i)\b(temp|temporary|volatile|use|search_path|prepare|declare|_session|pg_temp)\b|#|@@"
    r"|\b(call|exec|execute|current_schema)\b|\bcreate\s+(\w+\s+){0,3}(schema|database)\b"
    r"|(^|;)\s*(set|let|do|database)\b|\binto\s+@"
)
ALTERS_COLUMNS = r"(?i)\balter\s+table\s[^;]*\b(add|drop|rename\s+(column\s+)?\S+\s+to)\b"

# What `verb_of` gives for the statements that control a transaction, however they are spelled.
CONTROL_VERBS = words("begin commit rollback savepoint rollback_to")
_CONTROL = re.compile(
    r"""\s*(?:
        (?P<rollback_to>rollback(?:\s+(?:work|transaction))?\s+to(?:\s+savepoint)?\s+(?P<back>\S+))
      | (?P<savepoint>(?:savepoint|save\s+tran(?:saction)?)\s+(?P<name>\S+))
      | (?P<rollback>(?:rollback|abort)\b(?!\s+prepared))
      | (?P<commit>(?:commit|end)\b(?!\s+prepared))
      | (?P<begin>begin\b|start\s+transaction\b)
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_CHAINED = re.compile(r"\band\s+chain\b", re.IGNORECASE)
_JOINED = re.compile(r"\s(insert|update|delete|merge|create|alter|drop|truncate|select)\s+\S", re.IGNORECASE)
_FIRST_WORD = re.compile(r"[\s(]*(\w*)")
_AFTER_WITH = re.compile(rf"\b(?:{'|'.join(sorted(DML_VERBS))}|COPY|LOAD)\b", re.IGNORECASE)


@lru_cache(maxsize=16384)
def verb_of(sql: str) -> str:
    """In lower case. For WITH it is the verb that writes, if there is one."""
    if control := _CONTROL.match(sql):
        # What a missed separator joined on must not be passed over with it.
        joined = _JOINED.search(sql.partition(";")[0])
        return joined[1].lower() if joined else control.lastgroup or ""
    first = _FIRST_WORD.match(sql)
    verb = first[1].lower() if first else ""
    if verb == "with" and (write := _AFTER_WITH.search(sql)):
        return write[0].lower()
    return verb


def is_ddl(verb: str) -> bool:
    return verb.upper() in DDL_VERBS


def savepoint_name(sql: str) -> str:
    """The savepoint that a statement sets, or rolls back to."""
    control = _CONTROL.match(sql)
    return (control["back"] or control["name"] or "").strip('";').lower() if control else ""


def is_chained(sql: str) -> bool:
    """Whether a COMMIT or ROLLBACK opens the next transaction at once."""
    return _CHAINED.search(sql) is not None
