"""What is known to move no data. Any other statement that gives no edge gives a gap."""

import re
from collections.abc import Sequence

from harvester.dialects.base import words
from harvester.lineage.model import Read
from harvester.lineage.parsing.tokens import Tokens
from harvester.lineage.reasons import Unresolved
from harvester.lineage.statements.effects import EffectBuilder
from harvester.masking.outline import outline
from harvester.scripts.lexer import MODIFIERS
from harvester.scripts.verbs import IDLE_VERBS, verbs_that

# The kinds of object that hold or name rows, and have a reader.
_WITH_LINEAGE = words("TABLE VIEW SCHEMA DATABASE CATALOG NAMESPACE STREAM PIPE MODEL SYNONYM")
ROUTINES = words("FUNCTION PACKAGE PROC PROCEDURE ROUTINE RULE TASK TRIGGER")
# One word of each kind that holds no rows: INDEX stands for UNIQUE CLUSTERED INDEX too.
_WITHOUT_ROWS = ROUTINES | words(
    """ACCOUNT AGENT AGGREGATE ALERT APPLICATION ASSEMBLY ASSIGNMENT AUDIT AUTHORIZATION BUDGET CAPACITY CAST
    CERTIFICATE CLASSIFIER CLUSTER COLLATION CONFIGURATION CONNECTION CONTACT CONTEXT CONTRACT CONVERSION
    CREDENTIAL DATASHARE DEFAULT DIMENSION DIRECTORY DOMAIN EDITION ENDPOINT EVENT EXTENSION FORMAT GROUP
    INDEX INSTANCE INTEGRATION KEY LANGUAGE LIBRARY LINK LISTING LOCATION LOGIN MACRO MAPPING METHOD MONITOR
    NOTEBOOK OPERATOR ORGANIZATION POLICIES POLICY POOL PRIVILEGES PROFILE PROJECT PROVIDER PUBLICATION QUEUE
    QUOTA RECIPIENT REPOSITORY RESERVATION RESOURCE ROLE ROUTE SCHEME SECRET SEQUENCE SERVER SERVICE SESSION
    SHARE STAGE STATISTICS STATS STOPLIST STREAMLIT SYSTEM TABLESPACE TAG TRANSFORM TYPE USER VARIABLE VOLUME
    WAREHOUSE WRAPPER"""
)
# Kinds whose words, taken one by one, would mislead.
_PHRASES = {
    **dict.fromkeys(
        (
            *("CATALOG INTEGRATION", "DATA SOURCE", "DATABASE AUDIT", "DATABASE ENCRYPTION", "DATABASE LINK"),
            *("DATABASE ROLE", "DATABASE SCOPED", "FULLTEXT CATALOG", "LARGE OBJECT", "TABLE FUNCTION"),
            *("TEXT SEARCH", "VIEW LOG", "XML SCHEMA"),
        ),
        "SERVER",
    ),
    "CORTEX SEARCH": "SEARCH",
    "ROUTINE LOAD": "SOURCE",
    "EVENT TABLE": "",
    "EVENT TRIGGER": "",
}
# The kind comes before these. The last are kinds that move rows, whose options may sound like other kinds.
_BEFORE_KIND_ENDS = words("( ON AS FOR FROM WITH DICTIONARY GRAPH SINK SOURCE SUBSCRIPTION")
_AFTER_NAME = words("( AS . RENAME ADD DROP ALTER CLONE LIKE CASCADE SET") | {""}

# What ALTER TABLE and ALTER VIEW may do that changes neither a column nor where the rows come from.
IDLE_ACTIONS = words(
    """ALGORITHM ALLOCATE ANALYZE ARCHIVE AUTO AUTO_INCREMENT AVG_ROW_LENGTH CACHE CHARACTER CHARSET CHECK
    CHECKSUM CLEAR CLUSTER CLUSTERED COALESCE COLLATE COMMENT COMPACT COMPILE COMPRESS COMPRESSION COMPUTE
    CONCATENATE CONVERT CREATE DEALLOCATE DEFAULT DEPENDS DETACH DISABLE DISCARD ENABLE ENCRYPTION ENGINE
    EXECUTE FLASHBACK FORCE FREEZE INITRANS INMEMORY KEY_BLOCK_SIZE LOCK LOGGING MATERIALIZE MAX_ROWS MERGE
    MIN_ROWS MONITORING MOVE NO NOCACHE NOCHECK NOCOMPRESS NOLOGGING NOMONITORING NOPARALLEL NOT OF OPTIMIZE
    OPTIONS OWNER PACK_KEYS PARALLEL PARTITION PCTFREE READ REBUILD RECLUSTER RECOVER REFRESH REMOVE
    REORGANIZE REPAIR REPLICA RESET RESUME ROW ROW_FORMAT SET SHRINK SKEWED SPLIT STATS_AUTO_RECALC
    STATS_PERSISTENT STATS_SAMPLE_PAGES STORAGE SUSPEND TABLESPACE TOUCH TRUNCATE UNARCHIVE UNFREEZE UNSET
    UPGRADE VALIDATE WITH WITHOUT WRITE"""
) | {"CHARACTER SET", "CLUSTER BY", "ORDER BY", "PARTITION BY"}

# They hold other statements, or are parsed whole.
_PARSED = verbs_that("reads") | words("( EXPLAIN PREPARE")
_WITHOUT_QUERY = (IDLE_VERBS - verbs_that("steers") - words("DESC DESCRIBE SUMMARIZE")) | words(
    "CALL DROP RENAME TRUNCATE UNDROP USE"
)
_GRANTS = words("GRANT REVOKE DENY")
_STARTS = words("ALTER CALL COPY CREATE DELETE DROP INSERT MERGE SELECT TRUNCATE UPDATE WITH")
MAY_HOLD_STATEMENT = re.compile(rf"(?<=[\s)'\"])(?:{'|'.join(sorted(_STARTS))})\b", re.IGNORECASE)
_LEADS_TO_STATEMENT = words("AS FOR IS BULK KEY DO THEN SHOW GRANT REVOKE DENY , = := OR ->>")
# In these, words such as DROP TABLE start no statement of their own.
_HOLD_STATEMENTS = ROUTINES | words("ALERT EVENT EXTENSION MACRO PUBLICATION")


def object_kind(head: Sequence[str]) -> tuple[str, int]:
    """What CREATE, ALTER or DROP is about, by the words after it, and how many of them come before that.

    It is empty for a kind that holds no rows, and `?` for one that we do not know.
    """
    for at, word in enumerate(head):
        second, third = (*head[at + 1 : at + 3], "", "")[:2]
        phrase = _PHRASES.get(f"{word} {second}")
        if phrase is not None and not (word in _WITH_LINEAGE and third in _AFTER_NAME):
            if not phrase:
                continue
            word = phrase
        word = word.removeprefix("SEMANTIC ")  # one token
        if word in _WITH_LINEAGE or word == "SEARCH" == phrase:
            return word, at
        if word in _WITHOUT_ROWS:
            return "", at
        if word in _BEFORE_KIND_ENDS:
            break
    return "" if head and head[0] in ("BACKUP", "SNAPSHOT") else "?", 0


def take_kind(tokens: Tokens, builder: EffectBuilder) -> tuple[str, frozenset[str]]:
    """Consume up to the name, and give the kind with the words before it. Empty if there is no more to do."""
    # A quoted name has no word, and must not be taken for the end.
    head = [tokens.word(ahead) or '"' for ahead in range(min(tokens.end - tokens.at, 24))]
    what, at = object_kind(head)
    if what == "?":
        raise Unresolved(detail="this kind of object is not known")
    if not what and head[at] not in ROUTINES and "FUNCTION" not in head[at : at + 2]:
        _only_reads(head[at], tokens, builder)
    tokens.at += at + 1
    return what, frozenset(" ".join(head[: at + 1]).split()[:-1])


def _only_reads(kind: str, tokens: Tokens, builder: EffectBuilder) -> None:
    """A policy or an alert may look at tables. One that runs a write does move data."""
    if kind in ("ALERT", "EVENT", "MACRO") and outline(tokens.text(), builder.rules.name).targets:
        raise Unresolved(detail=f"the statements of this {kind.lower()} are not followed")
    if holds_query(tokens):
        start = tokens.statement.words.index("SELECT", tokens.at)
        mentions = outline(Tokens(tokens.statement, start, tokens.end).text(), builder.rules.name).mentions
        tables = {builder.names.existing(list(name)).name for name in mentions}
        builder.effects.append(Read(frozenset((table, None) for table in tables)))


def holds_query(tokens: Tokens) -> bool:
    own = tokens.statement.words[tokens.at : tokens.end]
    return "SELECT" in own and "FROM" in own[own.index("SELECT") :]


def skip_options(options: Tokens) -> None:
    """They are not read, so they must not say where rows come from."""
    if holds_query(options):
        raise Unresolved(detail="an option that is not known holds a query")


def cut_joined(tokens: Tokens) -> Tokens | None:
    """Take off the end what a missed separator joined on: a second statement, which options would hide."""
    verb, head = tokens.word(), tokens.statement.words[tokens.at + 1 : tokens.at + 13]
    starts = _STARTS if verb in _WITHOUT_QUERY else _STARTS - {"SELECT", "WITH"}
    if verb in _PARSED or starts.isdisjoint(tokens.statement.words[1:]):
        return None
    if verb in ("CREATE", "ALTER") and head and head[object_kind(head)[1]] in _HOLD_STATEMENTS:
        return None
    rest = tokens.copy()
    rest.skip()
    if verb in _GRANTS:  # its privileges are verbs
        rest.until(("TO", "FROM"))
    while rest.until(_STARTS) is not None and rest:
        if rest.word(-1) in _LEADS_TO_STATEMENT:
            if rest.word(-1) in ("AS", "->>") and not rest.sees("SELECT"):
                return None  # the rest is read as a statement
        elif _starts_statement(rest, verb in _WITHOUT_QUERY):
            tokens.end = rest.at
            return rest
        rest.skip()
    return None


def _starts_statement(tokens: Tokens, query_counts: bool) -> bool:
    word, second, third = tokens.word(), tokens.word(1), tokens.word(2)
    if word in ("CREATE", "ALTER", "DROP", "TRUNCATE"):
        ahead = 1
        while tokens.word(ahead) in MODIFIERS:
            ahead += 1
        return tokens.word(ahead) in ("TABLE", "VIEW") and tokens.word(ahead + 1) not in ("ON", ",", "TO")
    if word == "UPDATE":
        return (
            second not in ("SET", "CASCADE", "NO", "RESTRICT")
            and tokens.word(-1) != "ON"
            and "SET" in map(tokens.word, range(2, 9))
        )
    if word == "SELECT":
        return query_counts
    if word == "WITH":
        return query_counts and third == "AS"
    if word == "CALL":
        return second != "(" and "(" in (third, tokens.word(4), tokens.word(6)) and query_counts
    return second in (("FROM",) if word == "DELETE" else ("INTO", "OVERWRITE"))
