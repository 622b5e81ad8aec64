"""Values that are no literals: `SET app.key = abc`, `EXEC p @name = abc`, `WHERE name = "abc"`.

Where a value can stand, a word stays only if it is one of SQL's, or if the same text has it as a name.
"""

import re
from collections.abc import Collection, Iterator
from itertools import compress

from harvester.dialects.base import words
from harvester.dialects.lexicon import Lexicon
from harvester.masking.literals import MASKED_NAME, MASKED_STRING
from harvester.masking.prose import SQL_WORDS
from harvester.masking.secrets import SECRET_NAME
from harvester.masking.skeleton import GENERATED
from harvester.masking.stream import (
    LOCATION,
    NAME_PART,
    QUOTE_CLOSE,
    QUOTE_OPEN,
    STRING,
    Statement,
    Stream,
    is_literal,
    is_name,
)
from harvester.scripts.lexer import DATE_PARTS, KEYWORDS, MODIFIERS, TYPES
from harvester.scripts.script import BATCH_STARTS
from harvester.scripts.verbs import AFTER_BEGIN_TRANSACTION, IDLE_VERBS, verbs_that

_HANDLES_ROWS = verbs_that("reads", "changes") - {"RESTORE"}
_DEFINES = words("CREATE ALTER")
_TRANSFERS = verbs_that("transfers") | {"RESTORE"}
_RUNS = words("EXEC EXECUTE")
_RUNNABLE = words("TASK ALERT NOTEBOOK DBT JOB FUNCTION PROCEDURE")
_SAYS = words("PRINT RAISERROR THROW RAISE SIGNAL")
_TAKES_VALUES = words("NOTIFY PRAGMA DBCC ATTACH")  # after a name, perhaps
_HOLDS_QUERY = words("EXPLAIN RETURN ASSERT AWAIT")
_MAY_BE_INNER = _DEFINES | _RUNS | _SAYS | words("SET SETTINGS CALL COPY")
_BEFORE_STATEMENT = words("BEGIN THEN ELSE DO LOOP REPEAT TRY CATCH ATOMIC AS { ->>")
_COMPUTES = words("SELECT PERFORM DECLARE")
_BEFORE_DEFAULT = words("= := DEFAULT + ||")
_BEFORE_ARGUMENT = _BEFORE_DEFAULT | words("( , => [")
_BEFORE_COLUMN = words("SELECT DISTINCT , ( FROM JOIN UPDATE INTO TABLE BY WITH GRANT REVOKE DENY")

# Most of SQL's words are English too, and could be the value itself: `SET app.mode = fast`.
_IN_VALUE = (
    KEYWORDS
    | TYPES
    | DATE_PARTS
    | words("OFF NONE LOCAL SESSION GLOBAL OUT OUTPUT NEXT VALUE RECOMPILE RESULT SETS")
)
_AFTER_SET = words("SELECT INSERT MERGE VALUES UNION COLLATE")
_AFTER_SETTINGS = _AFTER_SET | words("AS FORMAT COMMENT")  # ClickHouse's, inside a statement
_NAMING_SETTINGS = words(
    """SEARCH_PATH SCHEMA CURRENT_SCHEMA CATALOG DATABASE ROLE AUTHORIZATION IDENTITY_INSERT CONSTRAINTS
    TABLESPACE DEFAULT_TABLESPACE CONTAINER @@DATASET_ID @@DATASET_PROJECT_ID"""
)
_NAMING_OPTION = re.compile(
    r"""(?:^|_)(?:WAREHOUSE|FORMAT|FORMAT_NAME|INTEGRATIONS?|ENGINE|CHARSET|SET|COLLATE|SCHEMA|DATABASE
    |CATALOG|TABLE|TABLESPACE|TEMPLATE|(?<!_)ROLE|DEFAULT_ROLE|NAMESPACE|POLICY|POOL|VOLUME|MONITOR|DATA_SOURCE
    |LOCATION|SEARCH_PATH|DEFINER|COLUMN|\w*FUNC|STYPE|(?:PARTITION|ORDER|CLUSTER|SORT|BUCKET)\w*BY)$""",
    re.X,
)
# These take one of a few words, which differ from vendor to vendor.
_CHOICE = re.compile(r"(?:^|_)(?:TYPE|MODE|COMPRESSION|DURABILITY|DISTRIBUTION|ON_ERROR|CONTEXT_HEADERS)$")
# Objects whose statements hold who somebody is, or how to get in.
_GUARDED = words(
    """USER ROLE LOGIN GROUP ACCOUNT SECRET CREDENTIAL KEY CERTIFICATE INTEGRATION SERVER CONNECTION LINK
    SUBSCRIPTION COLLECTION RECIPIENT SESSION SYSTEM"""
)
_HAS_LINEAGE = words("TABLE VIEW SCHEMA STREAM PIPE INDEX FUNCTION PROCEDURE PROC TRIGGER TASK TYPE")
_NAMES_NEXT = _GUARDED - words("SECRET KEY CONNECTION USER LOGIN") | words(
    "EXISTS FOR WRAPPER MEMBER PUBLICATION POLICY DATABASE SCHEMA"
)
_IDLE_NAMES_NEXT = (_GUARDED | _HAS_LINEAGE | _NAMES_NEXT) | words(
    """, ( . ON IN FROM TO BY COLUMN COLUMNS TABLES WAREHOUSE STAGE SEQUENCE SHARE CATALOG DATASHARE EXTENSION
    CONSTRAINT FORMAT TAG TRAN TRANSACTION SAVEPOINT RELEASE NAME DESC DESCRIBE ANALYZE ANALYSE VACUUM FULL
    VERBOSE FREEZE ONLY EXTENDED FORMATTED DETAIL HISTORY PARTITIONS TBLPROPERTIES SHOW GRANT REVOKE LOCK
    OPTIMIZE REFRESH CONCURRENTLY CLUSTER LISTEN UNLISTEN DEALLOCATE PREPARE UNSET OPEN CLOSE GOTO INSTALL
    DETACH SUMMARIZE :: APPLICATION AS PACKAGE CLASS CHANNEL ENGINE INTO INPUT OUTPUT"""
)
_KINDS = SQL_WORDS - KEYWORDS  # of objects and settings, among others
_BEFORE_OBJECT = MODIFIERS | _HAS_LINEAGE | {"EXISTS"}
_OPTION_LISTS = words(
    """OPTIONS TBLPROPERTIES DBPROPERTIES SERDEPROPERTIES PROPERTIES CREDENTIAL CREDENTIALS ENCRYPTION SOURCE
    SETTINGS"""
)
_TAKES_TEXT = words(
    """COMMENT NULL DELIMITER QUOTE ESCAPE REGION CONNECTION URI PARAMETERS VERSION PROGRAM INFILE
    ALLOWED_VALUES"""
)
_STARTS_EXPRESSION = words("AS CHECK WHEN WHERE SELECT BEGIN RETURN UPDATE DELETE USING ON")
_BEFORE_DEFINITION = words("( , COLUMN ADD CHANGE RENAME MODIFY ALTER")
_ASSIGNS = ("=", "=>", ":=")
_BEFORE_VALUE = words("= => := AS TO :")
_NO_VALUE = SQL_WORDS | {",", "="}
_ENDS_VALUE = words("( ) [ ] { } , ; = => := < > || ::") | {""}
_HIDDEN_NAME = QUOTE_OPEN + MASKED_NAME + QUOTE_CLOSE
_HIDDEN = ("", "_", MASKED_STRING)
_SCHEMES = words("S3 S3A S3N GS GCS AZURE ABFS ABFSS WASB WASBS HDFS FILE HTTP HTTPS DBFS")
_LONGEST_VALUE = 200  # tokens
_LONGEST_CALL = 1000  # tokens
_LONGEST_HEAD = 6  # tokens, as in CREATE OR REPLACE DATABASE SCOPED CREDENTIAL


def value_words(
    stream: Stream, statements: list[Statement], lexicon: Lexicon, code: range, is_body: bool
) -> dict[int, str]:
    """The place of each word that stands where a value does, and what is shown if it has to go."""
    is_plain = len(statements) == 1 and statements[0].verb in _HANDLES_ROWS
    is_plain = is_plain and (statements[0].verb != "SELECT" or "FROM" in stream.keys)
    if is_plain and _MAY_BE_INNER.isdisjoint(stream.keys):
        return {}
    finder = _Finder(stream, lexicon, code, is_body)
    return {
        # With no dialect, a word that SET reads may be a variable.
        at: MASKED_NAME if lexicon.is_guess and statement.verb == "SET" else MASKED_STRING
        for statement in statements
        for at in finder.of(statement)
    }


class _Finder:
    def __init__(self, stream: Stream, lexicon: Lexicon, code: range, is_body: bool) -> None:
        self._is_body = is_body  # whose parameters are declared outside the text
        self._stream, self._keys, self._lexicon, self._code = stream, stream.keys, lexicon, code

    def of(self, statement: Statement) -> Iterator[int]:
        keys, start, end = self._keys, statement.start, statement.end
        verb = statement.verb
        if verb in IDLE_VERBS and verb not in _HOLDS_QUERY and verb not in _SAYS and start not in self._code:
            yield from self._idle(start, end)
        elif verb == "PREPARE" and keys[start + 1] == "TRANSACTION":
            yield from self._arguments(start + 2, end)
        elif verb in _TRANSFERS and verb != "COPY":
            yield from self._options(start, end)
        if QUOTE_OPEN in "".join(keys[start:end]):
            yield from self._without_table(start, end)
        if _MAY_BE_INNER.isdisjoint(keys[start:end]):
            return
        verbs = compress(range(start, end), map(_MAY_BE_INNER.__contains__, keys[start:end]))
        heads = [at for at in verbs if self._is_head(at, start)]
        for at, following in zip(heads, [*heads[1:], end], strict=False):
            verb = keys[at]
            may_be_batch = self._lexicon.scripting == "batches" or (verb == "SET" and self._lexicon.is_guess)
            last = self._end(at, following, may_be_batch)
            if verb in ("SET", "SETTINGS"):
                yield from self._setting(at, last)
            elif verb == "CALL":
                found = self._arguments(at + 2, self._past_group(at + 2, last), _IN_VALUE)
                yield from filter(self._is_quoted, found) if self._is_body else found
            elif verb in _RUNS:
                yield from self._executed(at, self._end(at, last, True))
            elif verb in _SAYS:
                said = self._arguments(at + 1, last)  # in a block, a bare word is a variable or an exception
                yield from said if verb == "PRINT" else filter(self._is_quoted, said)
            elif verb in _DEFINES and (kind := self._guarded_kind(at)):
                yield from self._guarded(kind, last)
            else:
                yield from self._options(at, last)

    def _without_table(self, start: int, end: int) -> Iterator[int]:
        """With no table there is no column: `SELECT f("a")`, `PERFORM f("a")`, `DECLARE @a text = "a"`."""
        keys, is_batch = self._keys, self._lexicon.scripting == "batches"
        for verb in compress(range(start, end), map(_COMPUTES.__contains__, keys[start:end])):
            is_own = verb == start or keys[verb - 1] in _BEFORE_STATEMENT
            if not (is_own or (is_batch and keys[verb] == "DECLARE")):
                continue
            last = self._end(verb, min(end, verb + _LONGEST_CALL), is_batch or keys[verb] == "DECLARE")
            if last < verb + _LONGEST_CALL and "FROM" not in keys[verb:last]:
                signs = _BEFORE_DEFAULT if keys[verb] == "DECLARE" else _BEFORE_ARGUMENT
                found = self._arguments(verb + 1, last)
                yield from (at for at in found if keys[at][:2] == QUOTE_OPEN + '"' and keys[at - 1] in signs)

    def _is_head(self, at: int, start: int) -> bool:
        """Whether a statement starts here. Inside another, the word may be an alias or a column."""
        before, verb, second, third = self._keys[at - 1], *self._keys[at : at + 3]
        if at == start or verb == "SETTINGS":
            return verb != "SETTINGS" or (is_name(second) and third == "=")
        if verb in _RUNS:
            return before not in _BEFORE_COLUMN and is_name(second)
        if verb == "CALL":
            return is_name(second) and third == "("
        if verb == "SET":
            if self._lexicon.scripting == "batches" and second in _KINDS and is_name(third):
                return True
            return before in _BEFORE_STATEMENT and second not in KEYWORDS and third != "("
        if before not in _BEFORE_STATEMENT and (self._lexicon.scripting != "batches" or before == "OR"):
            return False
        if verb in _SAYS:
            return before != "AS" and (second == "(" or is_name(second))
        return second == "INTO" if verb == "COPY" else second in _KINDS or second == "OR"

    def _end(self, start: int, end: int, at_verb: bool) -> int:
        """T-SQL needs no semicolon before the next statement, and Snowflake chains them with an arrow."""
        keys, depth = self._keys, 0
        if not at_verb and keys[start] != "SETTINGS" and "->>" not in keys[start:end]:
            return end
        for at in range(start + 1, end):
            key = keys[at]
            depth += (key == "(") - (key == ")")
            if depth < 0 or (key == "->>" and self._lexicon.stages):
                return at
            if at_verb and not depth and key in BATCH_STARTS and keys[at - 1] != "OR":
                is_own = keys[start] in _DEFINES and key in ("SET", "IF") and keys[at + 1][:1] != "@"
                if not is_own:
                    return at
        return end

    def _past_group(self, opening: int, end: int) -> int:
        depth = 0
        for at in range(opening, end):
            depth += (self._keys[at] == "(") - (self._keys[at] == ")")
            if depth <= 0:
                return at + 1
        return end

    def _is_quoted(self, at: int) -> bool:
        return self._keys[at][:1] == QUOTE_OPEN

    def _is_unknown(self, at: int, known: frozenset[str] = SQL_WORDS) -> bool:
        """Neither a word of SQL, nor a variable, a function, a type or a literal's prefix."""
        keys, spaces = self._keys, self._stream.spaces
        key, after = keys[at], keys[at + 1]
        if key in known or not is_name(key) or after == "(" or keys[at - 1] == "::":
            return False
        is_attached = not spaces[at] and is_name(keys[at - 1])
        is_parameter = key[0] == "$" and (
            key[1:].isdigit() or not self._lexicon.dollar_parameters or self._lexicon.is_guess
        )
        is_variable = key[0] == "@" or is_parameter or (keys[at - 1] == ":" and not is_name(keys[at - 2]))
        is_prefix = after[:1] == STRING and not spaces[at + 1] and len(key) < 9
        return is_attached or not (is_variable or is_prefix or key.startswith(("NEW.", "OLD.")))

    def _arguments(self, start: int, end: int, known: frozenset[str] = SQL_WORDS) -> Iterator[int]:
        keys, at = self._keys, start
        while at < end:
            if keys[at] in ("SELECT", "WITH") and keys[at - 1] == "(":
                at = self._past_group(at - 1, end) - 1
            elif keys[at] in ("TABLE", "IDENTIFIER"):
                at = self._past_group(at + 1, end) - 1
            elif keys[at + 1] not in _ASSIGNS:
                yield from [at] * self._is_unknown(at, _IN_VALUE if keys[at - 1] in _ASSIGNS else known)
            at += 1

    def _setting(self, verb: int, end: int) -> Iterator[int]:
        keys, lexicon = self._keys, self._lexicon
        stops = _AFTER_SETTINGS if keys[verb] == "SETTINGS" else _AFTER_SET
        ends = (at for at in range(verb, end) if keys[at] in stops or _starts_write(keys, at))
        end = next((at for at in ends if keys[at - 1] != "("), end)
        name = verb + 1 + (keys[verb + 1] in ("SESSION", "LOCAL", "GLOBAL", "VAR", "VARIABLE"))
        sign = next((at for at in range(name, end) if keys[at] in ("=", ":=", "TO")), name)
        if keys[name] in _NAMING_SETTINGS or keys[sign + 1] in ("WITH", "FROM"):
            return
        # In these, a bare word can only be a variable, which an earlier query may have declared.
        assigns = lexicon.set_reads_variables == "always" and keys[name][:2] != "@@" and sign > name
        assigns |= lexicon.set_reads_variables == "declared" and keys[verb + 1] in ("VAR", "VARIABLE")
        if not assigns:
            first = sign + 1
            found = self._arguments(first, end, _IN_VALUE if sign > name else SQL_WORDS)
            # A function takes no bare value, but it takes words of its own: CONVERT(sysname, @a).
            calls = any(keys[at] == "(" and keys[at - 1][:1].isalpha() for at in range(first + 1, end))
            yield from filter(self._is_quoted, found) if calls else found
            if keys[first + 1] == "=" and self._is_unknown(first):  # as base64 ends
                yield first

    def _executed(self, verb: int, end: int) -> Iterator[int]:
        keys = self._keys
        name = verb + 1 + 2 * (keys[verb + 2] == "=")  # EXEC @status = p
        name += keys[name] in _RUNNABLE
        # What is built at run time takes variables, whose lineage is followed.
        is_dynamic = keys[verb + 1] in ("IMMEDIATE", "FORMAT") or not is_name(keys[name])
        is_dynamic |= verb in self._code and self._lexicon.scripting != "batches" and keys[verb] == "EXECUTE"
        found = self._arguments(name + 1, end, SQL_WORDS if keys[name] == "AS" else _IN_VALUE)
        return filter(self._is_quoted, found) if is_dynamic and keys[name] != "AS" else found

    def _idle(self, verb: int, end: int) -> Iterator[int]:
        """A statement that moves no data. One word out of a name's place puts all its names in doubt."""
        keys = self._keys
        if keys[verb] == "BEGIN" and keys[verb + 1] not in AFTER_BEGIN_TRANSACTION:  # a block, cut short
            return iter(())
        grants = keys[verb] in ("GRANT", "REVOKE", "DENY")  # whose privileges are verbs
        last = next((at for at in range(verb, end) if keys[at] in ("TO", "FROM")), end) if grants else verb
        end = self._end(last, end, at_verb=True)
        if keys[verb] in _TAKES_VALUES:
            found = self._arguments(verb + 1 + (keys[verb] != "ATTACH"), end)
            return (at for at in found if keys[at - 1] not in ("AS", "DATABASE", "TABLE"))
        unknown = [at for at in self._arguments(verb + 1, end) if keys[at + 1][:1] != LOCATION]
        stray = [at for at in unknown if keys[at - 1] not in _IDLE_NAMES_NEXT and self._stream.spaces[at]]
        stray += [at for at in unknown if keys[at - 1] == "=" or (self._is_quoted(at) and ":" in keys[at])]
        return iter(unknown if any(keys[at].isalpha() for at in stray) else stray)

    def _guarded_kind(self, verb: int) -> int | None:
        """The place of USER, SECRET or the like among a statement's first words."""
        keys = self._keys
        for at in range(verb + 1, verb + _LONGEST_HEAD):
            if keys[at] in _GUARDED:
                return at
            is_container = keys[at] in ("DATABASE", "CATALOG") and keys[at + 1] not in ("SCOPED", "LINK")
            if keys[at] not in SQL_WORDS or keys[at] in _HAS_LINEAGE or is_container:
                break
        return None

    def _guarded(self, kind: int, end: int) -> Iterator[int]:
        keys = self._keys
        for at in self._arguments(kind + 1, end):
            before, earlier = keys[at - 1], keys[at - 2]
            is_name_place = (
                at == kind + 1
                or before in _NAMES_NEXT
                or (before == "USER" and earlier in ("ADD", "DROP") and keys[at - 3] not in ("(", ","))
            )
            if before == "TO":
                is_name_place = earlier in ("RENAME", "OWNER", "SEARCH_PATH")
            if not (is_name_place or self._is_option_name(at) or self._names_object(at)):
                yield at

    def _is_option_name(self, at: int) -> bool:
        keys = self._keys
        starts_option = keys[at - 1] in ("(", ",", "SET", "UNSET", "RESET") and not self._is_quoted(at)
        return starts_option and (keys[at + 1] not in (",", ")") or keys[at - 1] == "UNSET")

    def _names_object(self, at: int) -> bool:
        """Whether it is the value, or one of the values, of an option such as WAREHOUSE."""
        keys, first = self._keys, at
        while keys[first - 1] == "," and first > at - 40:
            first -= 2
        first -= keys[first - 1] == "("
        option = keys[first - 2] if keys[first - 1] in (*_ASSIGNS, "TO") else ""
        is_choice = _CHOICE.search(option) and not self._is_quoted(at)
        return bool(is_choice or _NAMING_OPTION.search(option)) and not SECRET_NAME.search(option)

    def _options(self, verb: int, end: int) -> Iterator[int]:
        """The values of the options of CREATE, ALTER, COPY and their like, up to the query."""
        keys, transfers = self._keys, self._keys[verb] in _TRANSFERS
        lists: list[bool] = []  # for each open bracket, whether it holds values
        at = verb + 1
        while at < end:
            key, before = keys[at], keys[at - 1]
            if key == "(":
                is_engine = keys[at - 3 : at - 1] == ["ENGINE", "="]
                is_copy = transfers and (before == "WITH" or before[:1] == STRING)
                is_list = before in _OPTION_LISTS and keys[at - 2] not in _BEFORE_OBJECT
                lists.append(is_list or is_engine or is_copy or before in _ASSIGNS or lists[-1:] == [True])
            elif key == ")":
                del lists[-1:]
            elif key in _STARTS_EXPRESSION and before not in _ASSIGNS and self._is_expression(at, transfers):
                if not lists and keys[at + 1] != "(":
                    return
                at = self._past_group(at + 1, end) if keys[at + 1] == "(" else self._item_end(at, end)
                continue
            elif key not in _NO_VALUE and (
                before in _BEFORE_VALUE or key[0] == QUOTE_OPEN or transfers or True in lists
            ):
                yield from [at] * self._is_option_value(at, lists[-1:] == [True], transfers)
            at += 1

    def _is_expression(self, at: int, transfers: bool) -> bool:
        key, before, after = self._keys[at], self._keys[at - 1], self._keys[at + 1]
        if key in ("USING", "ON"):
            return after == "("
        return before not in ("STORED", "ON", "EXECUTE") and not (
            key == "AS" and transfers and after != "SELECT"
        )

    def _item_end(self, at: int, end: int) -> int:
        keys, stops = self._keys, (")",) if self._keys[at] == "SELECT" else (")", ",")
        while at < end and keys[at] not in stops:
            at = self._past_group(at, end)
        return at

    def _is_option_value(self, at: int, in_list: bool, transfers: bool) -> bool:
        keys = self._keys
        before = keys[at - 1 - (keys[at - 1] in ("AS", "TO", ":") and keys[at - 2] != "RENAME")]
        if before in _ASSIGNS or in_list:
            is_value = before in _ASSIGNS or not (keys[at + 1] in _ASSIGNS or self._is_option_name(at))
        elif keys[at - 1] == "TO":
            is_value = keys[at - 3] == "SET" and before not in _NAMING_SETTINGS
        elif before == "," and self._is_quoted(at):
            is_value = "ALLOWED_VALUES" in keys[max(at - 200, 0) : at]
        else:  # COMMENT "…", but not a column that is named so
            is_value = (
                (transfers or self._is_quoted(at)) and QUOTE_OPEN not in before and before != "AUTHORIZATION"
            )
            is_value = is_value and (before in _TAKES_TEXT or SECRET_NAME.search(before) is not None)
            is_value = is_value and (transfers or keys[at - 2] not in _BEFORE_DEFINITION)
        return is_value and self._is_unknown(at) and not self._names_object(at)


def _starts_write(keys: list[str], at: int) -> bool:
    """A missed separator may have joined it to a setting."""
    verb, second, third = keys[at : at + 3]
    is_ddl = verb in ("CREATE", "ALTER", "DROP", "TRUNCATE") and second in _BEFORE_OBJECT
    return is_ddl or (verb, second) == ("DELETE", "FROM") or (verb, third) == ("UPDATE", "SET")


def raw_settings(
    stream: Stream, statements: list[Statement], lexicon: Lexicon, code: range
) -> Iterator[range]:
    """The values of settings such as Spark's, which are any text: `SET spark.pw = $a(b)`."""
    keys = stream.keys
    if (
        lexicon.set_reads_variables == "always"
        or lexicon.versioned_comments
        or lexicon.scripting == "batches"
    ):
        return  # `SET a.b = c` may assign to a field
    for statement in statements:
        start, end = statement.start, statement.end
        if statement.verb != "SET" or start in code or statement.tables or "=" not in keys[start:end]:
            continue
        name, first = keys[start + 1], keys.index("=", start) + 1
        is_raw = ("." in name or keys[start + 2] == ":") and name[0] != "@"
        is_raw |= lexicon.set_reads_variables == "declared" and first == start + 3 and keys[first] != "("
        is_plain = first + 1 == end and (is_literal(keys[first]) or keys[first] in _IN_VALUE | {_HIDDEN_NAME})
        if is_raw and first < end and not is_plain and name not in _NAMING_SETTINGS:
            yield range(first, end)


def bare_addresses(stream: Stream, statements: list[Statement]) -> Iterator[int]:
    """`email = ada@example.com`, which is not Oracle's `FROM t@far.world` or `f@far.world(1)`."""
    keys, spaces = stream.keys, stream.spaces
    tables = {table.start for statement in statements for table in statement.tables}
    for at, key in enumerate(keys):
        is_domain = key[:1] == LOCATION or (key[:1] == "@" and "." in key)
        if is_domain and not spaces[at] and is_name(keys[at - 1]) and keys[at + 1] != "(":
            start = extent(stream, at - 1).start
            if (
                start not in tables
                and keys[start - 1] in ("=", ">", "(", ",", "LIKE")
                and keys[at - 1] not in _SCHEMES
            ):
                yield at - 1


def unknown_among(stream: Stream, doubtful: Collection[int]) -> list[int]:
    """Those that the rest of the text does not have as a name: a column, an alias or a declared variable."""
    keys = stream.keys
    others = {
        key
        for at, key in enumerate(keys[: len(stream.texts)])
        if at not in doubtful and stream.texts[at] not in _HIDDEN
    }
    known = {part for key in others - KEYWORDS if is_name(key) for part in _parts(key)}
    # Texts that differ in a generated part share a plan, so such a word is never known to be the same.
    firsts = ((at, _parts(keys[at])[0]) for at in sorted(doubtful))
    return [
        at
        for at, word in firsts
        if word != "?" and (word not in known or GENERATED in word or _is_glued(stream, at))
    ]


def _parts(key: str) -> list[str]:
    return [quoted[1:-1] or bare for quoted, bare in NAME_PART.findall(key)] or [key]


def _is_glued(stream: Stream, at: int) -> bool:
    return not stream.spaces[at + 1] and stream.keys[at + 1][:1] in ("@", LOCATION)


def extent(stream: Stream, at: int) -> range:
    """A bare value with all that touches it, as in `1a2b/c+d`."""
    keys, spaces = stream.keys, stream.spaces
    start, end = at, at + 1
    if keys[at][0] == QUOTE_OPEN:
        return range(start, end)
    while not spaces[start] and keys[start - 1] not in _ENDS_VALUE and start > at - _LONGEST_VALUE:
        start -= 1
    while (
        not spaces[end] and (keys[end] == "=" or keys[end] not in _ENDS_VALUE) and end < at + _LONGEST_VALUE
    ):
        end += 1
    return range(start, end)
