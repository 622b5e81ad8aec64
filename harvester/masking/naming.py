"""Which literals name things, judged by what stands around them. Every other literal is masked."""

from collections.abc import Container
from functools import lru_cache

from harvester.dialects.base import words
from harvester.dialects.lexicon import Lexicon
from harvester.masking.frames import Frame, Statement
from harvester.masking.holes import Use
from harvester.masking.stream import LOCATION, NUMBER, STRING, Stream, is_literal, is_name
from harvester.scripts.verbs import COMMON_VERBS, LOCATION_VERBS
from harvester.scripts.words import ROUTINES, TYPES

_FIRST, _SECOND, _LATER, _EVEN = (0,), (1,), range(1, 5000), range(0, 5000, 2)


def _arguments(use: Use, places: Container[int], functions: str) -> dict[str, tuple[Use, Container[int]]]:
    return dict.fromkeys(words(functions), (use, places))


_STRING_ARGUMENTS = {
    **_arguments(
        Use.NAME,
        _FIRST,
        """IDENTIFIER TABLE NEXTVAL CURRVAL SETVAL OBJECT_ID TO_REGCLASS TABLE_CHANGES QUERY_TABLE
        EXTERNAL_QUERY GETVARIABLE""",
    ),
    **_arguments(Use.PATTERN, _FIRST, "COLUMNS"),
    **_arguments(
        Use.LOCATION,
        _FIRST,
        """READ_CSV READ_CSV_AUTO READ_PARQUET PARQUET_SCAN READ_JSON READ_JSON_AUTO READ_NDJSON READ_FILES
        CLOUD_FILES DELTA_SCAN ICEBERG_SCAN READ_TEXT READ_XLSX S3 URL FILE""",
    ),
    **_arguments(
        Use.PATH,
        _EVEN,
        """NAMED_STRUCT OBJECT_CONSTRUCT OBJECT_CONSTRUCT_KEEP_NULL JSON_BUILD_OBJECT JSONB_BUILD_OBJECT
        JSON_OBJECT""",
    ),
    **_arguments(
        Use.PATH,
        _SECOND,
        """GET GET_PATH GET_IGNORE_CASE GET_JSON_OBJECT JSON_VALUE JSON_QUERY JSON_VALUE_ARRAY
        JSON_QUERY_ARRAY JSON_EXTRACT_SCALAR JSON_EXTRACT_ARRAY JSON_EXTRACT_STRING
        JSON_EXTRACT_STRING_ARRAY JSON_EXISTS JSON_TABLE OPENJSON JSONB_PATH_QUERY JSONB_PATH_QUERY_FIRST
        JSONB_PATH_QUERY_ARRAY VARIANT_GET TRY_VARIANT_GET XMLGET STRUCT_EXTRACT OBJECT_INSERT JSONB_SET
        JSON_SET JSON_MODIFY""",
    ),
    **_arguments(
        Use.PATH,
        _LATER,
        """JSON_EXTRACT JSON_EXTRACT_PATH JSON_EXTRACT_PATH_TEXT JSONB_EXTRACT_PATH JSONB_EXTRACT_PATH_TEXT
        JSON_TUPLE OBJECT_PICK OBJECT_DELETE""",
    ),
    **_arguments(
        Use.DATE_PART,
        _FIRST,
        """DATE_TRUNC DATETRUNC DATE_PART DATEPART DATENAME DATEADD DATE_ADD DATEDIFF DATE_DIFF DATE_SUB
        TIMEADD TIMEDIFF TIMESTAMPADD TIMESTAMPDIFF TIMESTAMP_TRUNC""",
    ),
    **_arguments(Use.DATE_PART, _SECOND, "TRUNC LAST_DAY"),
    **_arguments(Use.DATE_PART, (2,), "TIME_SLICE"),
    **_arguments(Use.STEP, (2,), "GENERATE_SERIES"),
    **_arguments(Use.SQL, _FIRST, "UNLOAD TO_QUERY QUERY CROSSTAB EXEC EXECUTE"),
}
_NUMBER_ARGUMENTS = {"STACK": 0, "OFFSET": 0, "ORDINAL": 0, "SAFE_OFFSET": 0, "SAFE_ORDINAL": 0, "GET": 1}
_ONLY_TYPES = words("DECIMAL NUMERIC NUMBER BIGNUMERIC VARCHAR NVARCHAR VARCHAR2 VARYING VARBINARY")
_BEFORE_TYPE = words("AS :: <")
_AFTER_ORDINAL = words(
    ", ) ; |> ASC DESC NULLS HAVING QUALIFY ORDER LIMIT UNION WINDOW OFFSET FETCH WITH"
) | {""}
_SETTINGS = words("SEARCH_PATH SCHEMA CATALOG DATABASE @@DATASET_ID @@DATASET_PROJECT_ID")
_LOCATION_OPTIONS = words(
    "LOCATION URL URI URIS PATH INPATH INFILE OUTFILE DIRECTORY EXTERNAL_LOCATION BULK STORAGE_LOCATION"
)
_RUNS = words("IMMEDIATE EXEC EXECUTE DO SP_EXECUTESQL SYS.SP_EXECUTESQL")
_ASSIGNS = words("SET DECLARE LET BEGIN")
_AFTER_VALUE = words("; EXEC EXECUTE") | {""}
_LONGEST_DECLARATION = 10  # tokens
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
    start = index - (kind == STRING and not stream.gaps[index] and keys[index - 1] in STRING_PREFIXES)
    before, after = keys[start - 1], keys[index + 1]
    if frame.subscript and before == "[" and after == "]":
        return Use.PATH if kind == STRING else Use.ORDINAL
    if before in _ARROWS and lexicon.json_arrows:
        return Use.PATH if kind == STRING else Use.ORDINAL
    if before == "INTERVAL":
        return Use.EXPIRY if statement.expires and not frame.querying else Use.INTERVAL
    if kind == NUMBER:
        return _number_use(stream, index, frame, statement)
    return _argument_use(frame, before, after) or _string_use(stream, start, index, frame, statement)


def _in_name(stream: Stream, index: int) -> bool:
    """Digits in a name: `dataset.2024_sales`, `1st_place`, `é1`. A short ending is a type, as in `1BD`."""
    keys, gaps = stream.keys, stream.gaps
    before, after = keys[index - 1], keys[index + 1]
    if not gaps[index] and (is_name(keys[index - 2]) if before == "." else is_name(before) and before != "$"):
        return True
    return not gaps[index + 1] and is_name(after) and (len(after) > 2 or after[0] == "_")


def _number_use(stream: Stream, index: int, frame: Frame, statement: Statement) -> Use | None:
    keys = stream.keys
    before, after = keys[index - 1], keys[index + 1]
    if frame.clause == "by" and before in ("BY", ",", "(") and after in _AFTER_ORDINAL:
        return Use.ORDINAL
    follows_operand = is_name(keys[index - 2]) or is_literal(keys[index - 2])
    if not stream.gaps[index] and (before in (")", "]") or (before in (":", "#") and not follows_operand)):
        return Use.ORDINAL  # a tuple's field, or a parameter
    if before in ("(", ",") and after in (")", ",", "CHAR", "BYTE"):
        if _is_type(keys, frame, statement):
            return Use.SIZE
        return Use.ORDINAL if _NUMBER_ARGUMENTS.get(frame.opener) == frame.argument else None
    if statement.writes and (before == "LIMIT" or before == "TOP"):
        return Use.ZERO
    compared = keys[index + 2] if after == "=" else keys[index - 2] if before == "=" else ""
    return Use.TRUTH if compared[:1] == NUMBER else None


def _is_type(keys: list[str], frame: Frame, statement: Statement) -> bool:
    """`CHAR(10)` and `TIME(3)` may be calls too."""
    before = keys[frame.start - 2]
    if frame.opener not in TYPES:
        defines_column = statement.kind == "TABLE" and not frame.querying and is_name(before)
        return is_name(frame.opener) and (defines_column or before == "::")
    converted = before == "(" and keys[frame.start - 3].endswith("CONVERT")
    return frame.opener in _ONLY_TYPES or before in _BEFORE_TYPE or is_name(before) or converted


def _argument_use(frame: Frame, before: str, after: str) -> Use | None:
    if before not in ("(", ",", "{", "KEY"):
        return None
    if after in (":", "VALUE") and frame.opener in ("{", "JSON_OBJECT"):
        return None if frame.in_values else Use.PATH
    use, places = _STRING_ARGUMENTS.get(frame.opener.removeprefix("SAFE."), (None, ()))
    if frame.argument not in places or (use is Use.PATH and frame.in_values):
        return None
    ends = (",",) if places is _EVEN else (",", ")", "::", "RETURNING", "COLUMNS")
    return use if after in ends or use is Use.SQL else None


def _string_use(stream: Stream, start: int, index: int, frame: Frame, statement: Statement) -> Use | None:
    keys = stream.keys
    before, earlier = keys[start - 1], keys[start - 2]
    option = earlier if before in ("=", "=>") else before
    if _holds_sql(keys, start, frame, statement):
        return Use.SQL
    if before in ("LIKE", "ILIKE") and earlier == "*":
        return Use.PATTERN
    if before == "AS" and frame.clause == "select" and frame.is_query:
        return Use.ALIAS
    if keys[index + 1 : index + 3] == ["::", "REGCLASS"] or (option, before) == ("STREAM", "=>"):
        return Use.NAME
    if option == "PATH" and frame.querying and before != "=":
        return Use.PATH
    if frame.querying:
        return None
    if before == "LANGUAGE" or _names_objects(keys, statement):
        return Use.NAME
    if before == "TO" and statement.verb in ("COPY", "UNLOAD"):
        return Use.LOCATION
    if variable := _assigned(keys, start, index, statement):
        return Use.NAME if variable in _identifier_variables(stream) else Use.HELD
    return Use.LOCATION if is_location_option(option, frame, statement) else None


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
    """Those of IDENTIFIER($name) and IDENTIFIER(:name)."""
    calls = (stream.keys[at + 1 : at + 4] for at, key in enumerate(stream.keys) if key == "IDENTIFIER")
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
    if before == "FROM":
        return statement.verb == "PREPARE"
    is_body = before == "AS" and statement.kind in ROUTINES and not frame.querying
    if is_body or (statement.verb == "DO" and before in ("DO", "PLPGSQL")):
        return statement.language in ("SQL", "PLPGSQL")
    return before in _RUNS


def _names_objects(keys: list[str], statement: Statement) -> bool:
    head = keys[statement.start + 1 : statement.start + 3]
    if statement.verb == "SET":
        return head[0] in _SETTINGS or (head[0] in ("SESSION", "LOCAL") and head[1] in _SETTINGS)
    return statement.verb == "USE" or any(key.endswith("SP_RENAME") for key in (statement.verb, head[0]))
