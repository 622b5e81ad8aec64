"""Tells SQL from other text that reaches a log, such as a note pasted into a worksheet."""

import re
from collections.abc import Iterator
from importlib.resources import files
from itertools import repeat

from harvester.dialects.base import words
from harvester.dialects.lexicon import Lexicon
from harvester.masking.naming import STRING_PREFIXES, follows_top
from harvester.masking.stream import NUMBER, STRING, Statement, Stream, is_literal, is_name
from harvester.scripts.lexer import DATE_PARTS, KEYWORDS, MODIFIERS, ROUTINES, TYPES
from harvester.scripts.verbs import DDL_VERBS, VERBS, verbs_that

# The words of SQL itself, in any dialect. Every other word is a name or a value.
SQL_WORDS = words(files(__package__).joinpath("sql_words.txt").read_text(encoding="utf-8").upper()).union(
    KEYWORDS, TYPES, DATE_PARTS, MODIFIERS, ROUTINES, VERBS
)
_ENGLISH = words("THE PLEASE YOUR THEIR THESE THOSE BECAUSE SHOULD WOULD THIS")

# A letter for each token, so that one search finds the few places worth a look. Any other token is an `n`.
_LETTERS = {
    **dict.fromkeys(SQL_WORDS | words(":: := => -> ->> #> #>> || |>"), "k"),
    **dict.fromkeys("!#$%&()*+,-./:;<=>?@[\\]^_{|}~", "k"),
    **dict.fromkeys(_ENGLISH, "e"),
    "IS": "i",
    "=": "q",
}
_SUSPECT = re.compile("e|n(?=n[nie])|(?<=q)n(?=n)")

_CONTINUES_SCRIPT = words("ELSE ELSEIF ELSIF WHEN UNTIL EXCEPTION FOREACH DELIMITER")
# We read no statement of theirs, but the verb tells a person what the gap is about.
_OTHER_VERBS = words("ADD ADMINISTER BACKUP CHANGE COLLECT CONNECT DISABLE ENABLE PURGE RECONFIGURE REVERT")
_SURE_STARTS = frozenset({("INSERT", "INTO"), ("MERGE", "INTO"), ("CREATE", "OR"), ("CREATE", "TABLE")})
_LEADS_IN = (["{", "{"], ["{", "%"], ["{", "#"], ["$", "{"], ["{", "CALL"], ["{", "?"], ["<", "<"])
_SIGNS = words("( = < > := * [")  # that a sentence seldom holds
_HEADS_CODE = verbs_that("branches")
_HANDLES_ROWS = verbs_that("reads", "changes")
_TRANSACTS = verbs_that("transaction")
_CHATTER = verbs_that("chatter") - {"EXPLAIN"}
_INSERTS = words("INSERT REPLACE UPSERT")
_FILLS = words("SELECT VALUES TABLE FROM EXEC EXECUTE FORMAT")
_TAKE_KEYWORD = DDL_VERBS | words("LOAD UNLOAD EXPORT BULK APPLY AUTO RESTORE CACHE PIVOT")
_PLAIN = re.compile(r"[-,.:!?()]")
_KINDS = ROUTINES | words(
    """TABLE TABLES VIEW SCHEMA DATABASE CATALOG INDEX SEQUENCE STAGE STREAM PIPE WAREHOUSE ROLE USER LOGIN
    TYPE SYNONYM EXTENSION STATISTICS FORMAT SESSION TRAN TRANSACTION SAVEPOINT TRY CATCH SECONDARY
    VARIABLE"""
)
_BEFORE_KIND = MODIFIERS | words("NONCLUSTERED CLUSTERED FILE APPLICATION VERSIONED LAZY REPAIR")
_PLAIN_SQL = re.compile(
    rf"""\w+ (?:\ (?:{"|".join(_BEFORE_KIND)}))* \ (?:{"|".join(_KINDS)})\b (?!\ FOR\b)
    | .+\ SELECT\b | (?:SELECT|SHOW|GRANT|REVOKE|DENY) \ .*\b(?:FROM|ON|IN)\b
    | (?:SELECT|VALUES|EXEC|EXECUTE|PIVOT) \ .*[,(] | (?:SELECT|SHOW|VACUUM|ANALYZE) (?:\ \S+){{1,3}}$
    | (?:CREATE|DROP|EXEC|EXECUTE) \ \S+\ \S+$ | (?:GRANT|REVOKE|RENAME) \ \S+\ (?:TO|FROM)\ \S+$
    | CALL\ \S+\ \(.*\)$ | DELETE\ (?:\S+\ )?FROM\b | ROLLBACK\ TO\b
    | (?:DELETE|TRUNCATE|TABLE|FROM) \ \S+\ (?:WHERE|CASCADE|RESTRICT|ORDER|LIMIT)\b
    | (?:INSERT|REPLACE|UPSERT|MERGE|COPY) \ (?:INTO|OVERWRITE|.*VALUES\ \(|.*STD(?:IN|OUT))
    | (?:SET|DECLARE|LET) \ .*\b(?:ON|OFF|{"|".join(TYPES)})\b""",
    re.X,
)
# A statement with one of these verbs holds one of these words.
_NEEDS = {
    "UPDATE": words("SET STATISTICS JOIN"),
    "MERGE": words("INTO USING"),
    "COPY": words("FROM TO INTO"),
    "WITH": words("AS"),
    "PREPARE": words("AS FROM TRANSACTION"),
    "EXCHANGE": words("TABLES"),
    **dict.fromkeys(("BACKUP", "FLASHBACK", "IMPORT"), words("DATABASE LOG SCHEMA TABLE")),
    "INS": words("INTO SEL SELECT VALUES"),
    "UPD": words("SET"),
    "DEL": words("ALL FROM WHERE"),
    "LOCKING": words("ACCESS EXCLUSIVE READ SHARE WRITE"),
    "FETCH": words("INTO FROM IN NEXT ALL"),
    **dict.fromkeys(("DECLARE", "LET"), TYPES | words("CURSOR DEFAULT INT64 FLOAT64 VARIABLE")),
    **dict.fromkeys(_HEADS_CODE, words("SELECT BEGIN")),
}


def procedural_part(stream: Stream, statements: list[Statement], lexicon: Lexicon) -> range:
    """The tokens of blocks and routines, in which a statement needs no verb: `n := 1`, `total int`."""
    keys = stream.keys
    if len(statements) == 1 and (statements[0].verb in _HANDLES_ROWS or "END" not in keys):
        return range(0)
    ends = [statement.end for statement in statements if "END" in keys[statement.start : statement.end]]
    for statement in statements:
        verb, second = statement.verb, keys[statement.start + 1]
        opens = verb == "BEGIN" and second not in (";", "TRANSACTION", "TRAN", "WORK")
        opens |= verb == "DELIMITER" or (verb == "DECLARE" and lexicon.scripting == "sections")
        opens |= verb in DDL_VERBS and "BEGIN" in keys[statement.start : statement.end]
        may_open = (
            verb in _HEADS_CODE or verb in ("DECLARE", "<") or statement.kind in ROUTINES or second == ":"
        )
        closed = bool(ends) and ends[-1] >= statement.end
        if closed and (opens or may_open):
            return range(statement.start, ends[-1])
        if opens and statement is not statements[-1]:  # the log has cut it short
            return range(statement.start, len(keys))
    return range(0)


def prose_in(stream: Stream, statements: list[Statement], code: range, astray: int | None) -> Iterator[range]:
    """Each statement that is no SQL, or the tail of it that is none."""
    keys = stream.keys
    for statement in statements:
        if statement.start in code:
            continue
        if not _starts_as_sql(stream, statement):
            if tokens := range(statement.start + (statement.verb in _OTHER_VERBS), statement.end):
                yield tokens
        elif statement.verb in _CHATTER and not statement.writes:
            continue  # it needs no gap, and loses the words that are out of place
        elif (found := _first_sentence(stream, statement, astray)) is not None:
            # Where the sentence starts is not known, so all goes back to a sign, a literal or a table.
            tables = {table.end - 1 for table in statement.tables if statement.start + 2 < table.end <= found}
            while found > statement.start and keys[found - 1].isalpha() and found - 1 not in tables:
                found -= 1
            found = statement.start if found <= statement.start + 3 and keys[found - 1] == "(" else found
            # COMMIT and its like are never resolved, so `COMMIT ? ?` would be no gap.
            yield range(statement.start if statement.verb in _TRANSACTS else found, statement.end)


def _starts_as_sql(stream: Stream, statement: Statement) -> bool:
    keys, at = stream.keys, statement.start
    if stream.texts[at] in ("select", "SELECT") or (keys[at], keys[at + 1]) in _SURE_STARTS:
        return True
    while keys[at] in ("(", "/"):
        at += 1
    if keys[at + 1] == ":" and keys[at + 2] in VERBS and keys[at] not in VERBS:  # a label
        at += 2
    verb, second = keys[at : at + 2]
    if stream.texts[min(at, statement.end - 1)].istitle() and _is_sentence(keys[at : statement.end]):
        return False
    if verb not in VERBS:
        has_parameters = verb[:1] == "@" and at > statement.start  # (@a int) select …
        return (
            at >= statement.end or verb in _CONTINUES_SCRIPT or [verb, second] in _LEADS_IN or has_parameters
        )
    if verb == "SELECT" or second in ("INTO", "TABLE") or at + 1 == statement.end:
        return True
    rest = keys[at + 1 : statement.end]
    if second == ":" or not (second.isalpha() and _SIGNS.isdisjoint(rest)):
        return second != ":" or verb in ("CALL", "EXEC", "EXECUTE", "RETURN", "PRINT", "IF", "WHILE")
    return _may_follow(stream.texts[at], rest)


def _may_follow(written: str, rest: list[str]) -> bool:
    """Whether words with no signs among them can be the rest of a statement with this verb."""
    verb, second = written.upper(), rest[0]
    if verb in _NEEDS:
        return not _NEEDS[verb].isdisjoint(rest)
    if verb == "DELETE":
        return len(rest) == 1 or any(key in rest for key in ("FROM", "WHERE", "OUTPUT", "RETURNING"))
    if verb == "DO":
        return second == "LANGUAGE"
    if verb == "EXPLAIN":
        return len(rest) == 1 or not VERBS.keys().isdisjoint(rest)
    if verb in _INSERTS:
        return not _FILLS.isdisjoint(rest)
    if verb in _TAKE_KEYWORD:
        # It may be a kind of object that we have not heard of, and its name.
        is_short = len(rest) > 1 and sum(map(_is_own_word, rest)) < 3 and second not in ("A", "AN")
        return second in SQL_WORDS or is_short or (verb == "PIVOT" and "ON" in rest)
    if verb == "CALL":  # MySQL needs no brackets
        return len(rest) == 1 and written != "Call"
    if verb in ("USE", "DATABASE", "TRUNCATE", "TABLE", "VALUES"):
        return second in SQL_WORDS or len(rest) == 1 or rest[1] in SQL_WORDS or not rest[1].isalpha()
    return True


def _is_sentence(keys: list[str]) -> bool:
    """`Cancel order 12 for Ada`. What starts with a capital and has only plain words must be plain SQL."""
    if not all(key.isalpha() or key[0] == NUMBER or _PLAIN.fullmatch(key) for key in keys):
        return False
    return len(keys) > 2 and any(map(_is_own_word, keys)) and not _PLAIN_SQL.match(" ".join(keys))


def _first_sentence(stream: Stream, statement: Statement, astray: int | None) -> int | None:
    """A place where words follow each other as they never do in SQL, however it is laid out."""
    keys, spaces, start, end = stream.keys, stream.spaces, statement.start, statement.end
    quote = len(stream.texts) if astray is None and stream.cut else astray
    if quote is not None and quote <= end:
        end = max(quote, start)
    letters = "".join(map(_LETTERS.get, keys[start:end], repeat("n")))
    # Nearly all SQL has none of these, which is far quicker to see than that the pattern does not match.
    may_match = "e" in letters or "nnn" in letters or "nni" in letters or "qnn" in letters
    for found in _SUSPECT.finditer(letters) if may_match else ():
        at = start + found.start()
        if (place := _sentence_at(stream, statement, at)) is not None:
            return None if stream.is_templated else place
    if end != quote or end == start:
        return None
    word = keys[end - 1]  # Ada's
    touches_quote = keys[end][0] == STRING and not spaces[end] if keys[end] else stream.cut_touches
    return end - 1 if touches_quote and _is_own_word(word) and word not in STRING_PREFIXES else None


def _sentence_at(stream: Stream, statement: Statement, at: int) -> int | None:
    keys, spaces = stream.keys, stream.spaces
    first, second, third = keys[at : at + 3]
    if first in _ENGLISH:
        is_followed = second.isalpha() and second not in KEYWORDS and second not in TYPES
        return at if is_followed and keys[at - 1] not in ("AS", ".") else None
    if not (_is_own_word(second) and spaces[at + 1]) or follows_top(keys, at) or third == ":":
        return None
    in_row = (_is_own_word(third) and spaces[at + 2] != "") or third == "IS"
    if keys[at - 1] == "=" and _is_own_word(first):  # WHERE name = Ada Lovelace
        earlier = reversed(keys[max(statement.start, at - 50) : at])
        in_row |= next((key for key in earlier if key in ("WHERE", "SELECT", ",", ")")), "") == "WHERE"
    if not in_row or keys[at - 1] == "INTERVAL":
        return None
    # Outside a query, each vendor has words of its own.
    if statement.verb not in _HANDLES_ROWS and "SELECT" not in keys[max(statement.start, at - 2000) : at]:
        return None
    return at + 1 if is_literal(first) or "\n" in spaces[at + 1] else at if is_name(first) else None


def _is_own_word(key: str) -> bool:
    return key.isalpha() and key not in SQL_WORDS
