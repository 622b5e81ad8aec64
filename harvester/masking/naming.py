"""Which literals name things, judged by what stands around them. Every other literal is masked."""

import re
from functools import lru_cache
from itertools import pairwise, takewhile

from harvester.dialects.base import words
from harvester.dialects.lexicon import Lexicon
from harvester.masking.literals import (
    KEYS,
    MAP_GETTERS,
    NUMBER_ARGUMENTS,
    STRING_ARGUMENTS,
    Use,
)
from harvester.masking.stream import (
    LOCATION,
    NUMBER,
    PADDING,
    QUOTE_CLOSE,
    QUOTE_OPEN,
    STRING,
    Frame,
    Statement,
    Stream,
    is_literal,
    is_name,
)
from harvester.scripts.lexer import ROUTINES, TYPES
from harvester.scripts.verbs import COMMON_VERBS, LOCATION_VERBS

_ONLY_TYPES = words("DECIMAL NUMERIC NUMBER BIGNUMERIC VARCHAR NVARCHAR VARCHAR2 VARYING VARBINARY")
_BEFORE_TYPE = words("AS :: <")
_ENDS_KEY = words(
    """, ) ; |> ASC DESC NULLS COLLATE USING HAVING QUALIFY WINDOW ORDER SORT CLUSTER DISTRIBUTE LIMIT OFFSET
    FETCH UNION EXCEPT INTERSECT MINUS INTO ON RETURNING OPTION"""
)
_AFTER_ORDINAL = _ENDS_KEY | COMMON_VERBS | {""}
_BEFORE_ITEM = words("SELECT DISTINCT ALL PERCENT TIES , )")
_MATCHES_NAMES = re.compile(r"\* (?:NOT )?(?:LIKE|ILIKE|GLOB|SIMILAR TO)$")
_LONGEST_NAME = 16  # tokens, in IDENTIFIER('a' || 'b')
_SETTINGS = words("SEARCH_PATH SCHEMA CATALOG DATABASE @@DATASET_ID @@DATASET_PROJECT_ID")
_LOCATION_OPTIONS = words(
    "LOCATION URL URI URIS PATH INPATH INFILE OUTFILE DIRECTORY EXTERNAL_LOCATION BULK STORAGE_LOCATION"
)
_RUNS = words("IMMEDIATE EXEC EXECUTE DO SP_EXECUTESQL SYS.SP_EXECUTESQL")
_MAY_RUN = _RUNS | words("PREPARE OPEN")
_ASSIGNS = words("SET DECLARE LET BEGIN")
_AFTER_VALUE = words("; EXEC EXECUTE") | {""}
_LONGEST_DECLARATION = 10  # tokens
_LONGEST_OPTIONS = 100  # tokens, after a body
_ARROWS = words("-> ->> #> #>>")
STRING_PREFIXES = words("N B X R U BR RB _UTF8 _UTF8MB4 _BINARY _LATIN1")


def use_of(stream: Stream, index: int, frame: Frame, statement: Statement, lexicon: Lexicon) -> Use | None:
    keys = stream.keys
    kind = keys[index][0]
    if kind == LOCATION:
        return Use.BARE_LOCATION
    if kind == NUMBER and _in_name(stream, index):
        return Use.VERBATIM
    if frame.use:
        return frame.use
    start = index - (kind == STRING and not stream.spaces[index] and keys[index - 1] in STRING_PREFIXES)
    before, after = keys[start - 1], keys[index + 1]
    if frame.subscript and before == "[" and after == "]":
        return Use.PATH if kind == STRING else Use.ORDINAL
    if before in _ARROWS and lexicon.json_arrows:
        return Use.PATH if kind == STRING else Use.ORDINAL
    if before == "INTERVAL":
        return Use.EXPIRY if statement.expires and not frame.querying else Use.INTERVAL
    if kind == NUMBER:
        return _number_use(stream, index, frame, statement)
    if before == "-" and start - 2 == statement.object_end:
        return Use.PATH
    if frame.clause == "select" and frame.is_query and _is_alias(keys, start, index, lexicon):
        return Use.ALIAS
    return _argument_use(stream, start, index, frame) or _string_use(stream, start, index, frame, statement)


def _in_name(stream: Stream, index: int) -> bool:
    """Digits in a name: `dataset.2024_sales`, `1st_place`, `é1`. A short ending is a type, as in `1BD`."""
    keys, spaces = stream.keys, stream.spaces
    before, after = keys[index - 1], keys[index + 1]
    if not spaces[index] and (
        is_name(keys[index - 2]) if before == "." else is_name(before) and before != "$"
    ):
        return True
    return not spaces[index + 1] and is_name(after) and (len(after) > 2 or after[0] == "_")


def _number_use(stream: Stream, index: int, frame: Frame, statement: Statement) -> Use | None:
    keys = stream.keys
    before, after = keys[index - 1], keys[index + 1]
    if frame.clause == "by" and before in ("BY", ",", "(") and after in _AFTER_ORDINAL:
        return Use.ORDINAL
    follows_operand = is_name(keys[index - 2]) or is_literal(keys[index - 2])
    if not stream.spaces[index] and (before in (")", "]") or (before in (":", "#") and not follows_operand)):
        return Use.ORDINAL  # a tuple's field, or a parameter
    if statement.writes and (before == "LIMIT" or follows_top(keys, index)):
        return Use.ZERO
    if before in ("(", ",") and after in (")", ",", "CHAR", "BYTE"):
        if _is_type(keys, frame, statement):
            return Use.SIZE
        return Use.ORDINAL if NUMBER_ARGUMENTS.get(frame.opener) == frame.argument else None
    compared = keys[index + 2] if after == "=" else keys[index - 2] if before == "=" else ""
    return Use.TRUTH if compared[:1] == NUMBER else None


def joined_to(keys: list[str], index: int) -> int:
    """The place of the string that this one is added to, or else -1."""
    sign = index - 1 - (keys[index - 1] == "N")
    is_joined = keys[index][0] == STRING and keys[sign] in ("||", "+") and keys[sign - 1][:1] == STRING
    return sign - 1 if is_joined else -1


def follows_top(keys: list[str], index: int) -> bool:
    return keys[index - 1 - (keys[index - 1] == "(")] == "TOP"


def _is_type(keys: list[str], frame: Frame, statement: Statement) -> bool:
    """`CHAR(10)` and `TIME(3)` may be calls too."""
    before = keys[frame.start - 2]
    if frame.opener not in TYPES:
        defines_column = statement.kind == "TABLE" and not frame.querying and is_name(before)
        return is_name(frame.opener) and (defines_column or before == "::")
    converted = before == "(" and keys[frame.start - 3].endswith("CONVERT")
    return frame.opener in _ONLY_TYPES or before in _BEFORE_TYPE or is_name(before) or converted


def _argument_use(stream: Stream, start: int, index: int, frame: Frame) -> Use | None:
    keys = stream.keys
    before, after, function = keys[start - 1], keys[index + 1], frame.opener.removeprefix("SAFE.")
    if function == "IDENTIFIER" and "||" in (before, after):
        return Use.NAME if _joins_strings(keys, frame.start) else None
    if before not in ("(", ",", "{", "KEY", "=>"):
        return None
    if after in (":", "VALUE") and frame.opener in ("{", "JSON_OBJECT"):
        return None if frame.in_values else Use.PATH
    if function not in STRING_ARGUMENTS:
        return None
    use, places, keywords = STRING_ARGUMENTS[function]
    if use is Use.SETTING and index == frame.start + 3 and keys[index - 2][0] == STRING:
        return Use.SETTING_VALUE if after == "," else None
    place = keywords.get(keys[start - 2], -1) if before == "=>" else frame.argument
    if place not in places or (
        use is Use.PATH and (frame.in_values or _may_be_data(stream, index, function))
    ):
        return None
    ends = (",",) if places is KEYS else (",", ")", "::", "RETURNING", "COLUMNS")
    return use if after in ends or use is Use.SQL else None


def _joins_strings(keys: list[str], opening: int) -> bool:
    """Whether a bracket holds nothing but `'a' || 'b'`."""
    inside = takewhile(lambda key: key != ")", keys[opening + 1 : opening + _LONGEST_NAME])
    return (
        all(key == "||" or key[:1] == STRING for key in inside)
        and ")" in keys[opening : opening + _LONGEST_NAME]
    )


def _may_be_data(stream: Stream, index: int, function: str) -> bool:
    """A map's keys are often values. They are names where they label columns, as in `map('net', amount)`."""
    if function == "MAP":
        return not _is_column(stream.keys, index + 2)
    return function in MAP_GETTERS and not _builds_map(stream)


def _is_column(keys: list[str], index: int) -> bool:
    return is_name(keys[index]) and not is_literal(keys[index + 1])  # as `date '2026-01-01'` is not


@lru_cache(maxsize=1)
def _builds_map(stream: Stream) -> bool:
    """Whether the text labels a column with a key, which a lookup could then pick."""
    keys = stream.keys
    calls = (at for at, key in enumerate(keys[:-5]) if key == "MAP" and keys[at + 1] == "(")
    return any(keys[at + 2][:1] == STRING and _is_column(keys, at + 4) for at in calls)


def holds_column(stream: Stream, frame: Frame) -> bool:
    """`to_jsonb(tags) - 'x'` removes a value from a column, where `to_jsonb(t) - 'x'` removes a row's key."""
    argument, after = stream.keys[frame.start + 1 : frame.start + 3]
    return is_name(argument) and after == ")" and argument not in _row_names(stream)


@lru_cache(maxsize=1)
def _row_names(stream: Stream) -> set[str]:
    """The words that stand where a table or its alias can."""
    pairs = pairwise(stream.keys)
    named = (
        key for before, key in pairs if before in ("FROM", "JOIN", "UPDATE", "AS", ")") or is_name(before)
    )
    return {"NEW", "OLD", *(key.rpartition(".")[2] for key in named)}


def _is_alias(keys: list[str], start: int, index: int, lexicon: Lexicon) -> bool:
    """`amount AS 'Total'` and `'Total' = amount`. Without AS or `=`, it cannot be told from a value."""
    before = keys[start - 1]
    if lexicon.assigned_aliases and keys[index + 1] == "=":
        return before in _BEFORE_ITEM or before[:1] == NUMBER  # as after TOP 5
    return before == "AS"


def _string_use(stream: Stream, start: int, index: int, frame: Frame, statement: Statement) -> Use | None:
    keys = stream.keys
    before, earlier = keys[start - 1], keys[start - 2]
    option = earlier if before in ("=", "=>") else before
    if _holds_sql(keys, start, frame, statement) or _starts_executed(stream, start, statement):
        return Use.SQL
    if before == "AS" and statement.language == "YAML":
        return Use.YAML
    is_body = before == "AS" and statement.kind in ROUTINES and not frame.querying
    if is_body or (statement.verb == "DO" and before in ("DO", "PLPGSQL")):
        return _code_use(keys, index, statement)
    if before in ("LIKE", "ILIKE", "GLOB", "TO") and _MATCHES_NAMES.search(
        " ".join(keys[max(start - 4, 0) : start])
    ):
        return Use.PATTERN
    if earlier == "INTO" and before in ("OUTFILE", "DUMPFILE"):
        return Use.LOCATION
    if earlier in ("OVERWRITE", "LOCAL") and before == "DIRECTORY":
        return Use.LOCATION
    if keys[index + 1 : index + 3] == ["::", "REGCLASS"] or (option, before) == ("STREAM", "=>"):
        return Use.NAME
    if option == "PATH" and frame.querying and before != "=":
        return Use.PATH
    if frame.querying:
        return None
    if before == "LANGUAGE" or _names_objects(keys, statement) or _in_search_path(keys, start, statement):
        return Use.NAME
    if before == "TO" and statement.verb in ("COPY", "UNLOAD"):
        return Use.LOCATION
    if variable := _assigned(keys, start, index, statement):
        return Use.NAME if variable in _identifier_variables(stream) else Use.HELD
    return Use.LOCATION if is_location_option(option, frame, statement) else None


def _starts_executed(stream: Stream, start: int, statement: Statement) -> bool:
    """Whether a string starts the value of a variable that the same text runs as SQL."""
    keys = stream.keys
    sign = start - 1 - 2 * (keys[start - 1] == "(" and keys[start - 2] in ("CONCAT", "FORMAT"))
    if keys[sign] not in ("=", ":=", "DEFAULT") or not (executed := _executed_variables(stream)):
        return False
    head = keys[max(statement.start, sign - _LONGEST_DECLARATION) : sign]
    is_typed = keys[sign] != "=" or keys[sign - 1] == ")" or keys[sign - 1] in TYPES
    return not executed.isdisjoint(head if is_typed else head[-1:])


@lru_cache(maxsize=1)
def _executed_variables(stream: Stream) -> frozenset[str]:
    keys, found = stream.keys, set()
    if _MAY_RUN.isdisjoint(keys) and ".SP_EXECUTESQL" not in " ".join(keys):
        return frozenset()
    for at, key in enumerate(keys[:-PADDING]):
        follows_name = (keys[at - 2], key) in (("PREPARE", "FROM"), ("OPEN", "FOR"))
        if (key in _RUNS and key != "DO") or key.endswith(".SP_EXECUTESQL") or follows_name:
            found.add(next((key for key in keys[at + 1 : at + 4] if key not in ("(", ":")), ""))
    return frozenset(filter(is_name, found - _RUNS))


def _assigned(keys: list[str], start: int, index: int, statement: Statement) -> str:
    """The variable whose whole value a string is."""
    before = keys[start - 1]
    if keys[index + 1] not in _AFTER_VALUE:
        return ""
    declares = (
        statement.verb in _ASSIGNS or statement.verb not in COMMON_VERBS
    )  # in a list, its name comes first
    if before != ":=" and not (before in ("=", "DEFAULT") and declares):
        return ""
    head = keys[max(statement.start, start - _LONGEST_DECLARATION) : start - 1]
    return next((key for key in head if key not in _ASSIGNS), "")


@lru_cache(maxsize=1)
def _identifier_variables(stream: Stream) -> frozenset[str]:
    """Those of IDENTIFIER($name), IDENTIFIER(:name) and TABLE($name)."""
    keys = stream.keys
    calls = (
        keys[at + 1 : at + 4]
        for at, key in enumerate(keys)
        if key in ("IDENTIFIER", "TABLE") and keys[at + 1] == "("
    )
    return frozenset(
        third if second == ":" else second[1:] for _, second, third in calls if second[:1] in (":", "$")
    )


def is_location_option(option: str, frame: Frame, statement: Statement) -> bool:
    among_options = frame.opener in ("", "OPTIONS", "WITH", "FILES") and not frame.querying
    return option in _LOCATION_OPTIONS and statement.verb in LOCATION_VERBS and among_options


def _holds_sql(keys: list[str], start: int, frame: Frame, statement: Statement) -> bool:
    before = keys[start - 1]
    if before == "(" and frame.opener in ("FORMAT", "CONCAT", "IMMEDIATE"):
        return keys[start - 2] in _RUNS or keys[start - 3] in _RUNS
    if before == "FOR":
        return keys[start - 3] == "OPEN"
    if before == "FROM":
        return statement.verb == "PREPARE"
    return before in _RUNS and (before != "DO" or statement.verb != "DO")


def _code_use(keys: list[str], index: int, statement: Statement) -> Use | None:
    """Code stays only if it is SQL. Its language may be named after it."""
    options = list(takewhile(lambda key: key not in (";", ""), keys[index + 1 : index + _LONGEST_OPTIONS]))
    language = options[options.index("LANGUAGE") + 1] if "LANGUAGE" in options[:-1] else statement.language
    if language.strip(QUOTE_OPEN + QUOTE_CLOSE + '"') not in ("SQL", "PLPGSQL"):
        return Use.CODE if language[:1] == STRING else None
    is_typed = "RETURNS" in keys[statement.start : index]  # Hive's string names a class
    return (
        Use.BODY
        if statement.verb != "DO"
        and (
            is_typed
            or "LANGUAGE" in options
            or statement.kind != "FUNCTION"
            or "LANGUAGE" in keys[statement.start : index]
        )
        else Use.SQL
    )


def _names_objects(keys: list[str], statement: Statement) -> bool:
    head = keys[statement.start + 1 : statement.start + 3]
    if statement.verb == "SET":
        return head[0] in _SETTINGS or (head[0] in ("SESSION", "LOCAL") and head[1] in _SETTINGS)
    return statement.verb == "USE" or any(key.endswith("SP_RENAME") for key in (statement.verb, head[0]))


def _in_search_path(keys: list[str], at: int, statement: Statement) -> bool:
    """That of a routine, or of Snowflake's ALTER SESSION."""
    first = max(at - _LONGEST_OPTIONS, statement.start)
    while keys[at - 1] == "," and at > first:
        at -= 2
    return (
        keys[at - 2] == "SEARCH_PATH"
        and keys[at - 1] in ("=", "TO")
        and statement.verb in ("CREATE", "ALTER")
    )
