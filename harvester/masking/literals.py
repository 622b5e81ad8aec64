"""Which literals name things, and how to tell one that was masked. Masking and the resolver both ask here."""

import re
from collections.abc import Container, Mapping
from enum import IntEnum, auto
from typing import NamedTuple

from harvester.dialects.base import words

MASKED_STRING = "'?'"
MASKED_NAME = '"?"'  # it may have been a column, so it makes a gap
MASKED_PROSE = "?"
MASKED_NUMBER = "00"  # a number to every parser, and not mistaken for a real 0
MASKED_STEP = "'00 day'"
MASKED_BITS = "'00'"  # after x or b
_MASKED = re.compile(r"\?|#[0-9a-f]{4}")


def is_masked(value: str) -> bool:
    """Whether what a string says is a template's placeholder or digest, and so names nothing."""
    return _MASKED.fullmatch(value) is not None


def is_masked_key(key: str) -> bool:
    """Whether a key was masked, or a part of it. Two such keys may look alike and have differed."""
    return "*" in key or is_masked(key)


class Use(IntEnum):
    """What a literal is for. A value that does not fit its use is treated as any other constant."""

    VERBATIM = auto()  # a pivot value, or digits in a name
    NAME = auto()
    ALIAS = auto()
    PATTERN = auto()  # of column names
    PATH = auto()
    DATE_PART = auto()
    LOCATION = auto()
    BARE_LOCATION = auto()
    ORDINAL = auto()
    SIZE = auto()  # of a type
    ZERO = auto()  # LIMIT 0
    TRUTH = auto()  # 1 = 1
    EXPIRY = auto()
    INTERVAL = auto()
    STEP = auto()  # an interval that a parser reads even without the keyword
    SQL = auto()
    CONTINUED = auto()  # a string that is joined to one of SQL
    YAML = auto()  # a metric view
    BODY = auto()  # of a routine in SQL
    CODE = auto()  # a body whose language is named in a string: it stays if that says SQL
    GENERATED = auto()  # not a literal, but the generated part of a name
    HELD = auto()  # a variable's value, which may be SQL
    TYPE = auto()  # the fields of a struct: 'a INT, b STRING'
    SETTING = auto()  # its name, which stays if it is the search path
    SETTING_VALUE = auto()  # stays only after a SETTING that stayed


class Arguments(NamedTuple):
    """The string arguments of a function that are no data."""

    use: Use
    places: Container[int]  # counted from 0
    keywords: Mapping[str, int] = {}  # the place that `keyword => 'x'` stands for


_FIRST, _SECOND, _THIRD, _LATER, KEYS = (0,), (1,), (2,), range(1, 5000), range(0, 5000, 2)

# The resolver takes these groups for its own, so what it reads as a name is what masking keeps.
TABLE_READERS = words("QUERY_TABLE TABLE_CHANGES")
FILE_READERS = words(
    """CLOUD_FILES DELTA_SCAN ICEBERG_SCAN PARQUET_SCAN READ_BLOB READ_CSV READ_CSV_AUTO READ_FILES
    READ_JSON READ_JSON_AUTO READ_NDJSON READ_PARQUET READ_TEXT READ_XLSX"""
)
OBJECT_BUILDERS = words(
    "JSON_BUILD_OBJECT JSONB_BUILD_OBJECT NAMED_STRUCT OBJECT OBJECT_CONSTRUCT OBJECT_CONSTRUCT_KEEP_NULL"
)
FIELD_GETTERS = words("GET GET_PATH STRUCT_EXTRACT")
MAP_GETTERS = words("ELEMENT_AT TRY_ELEMENT_AT")
JSON_GETTERS = words("GET_JSON_OBJECT JSON_EXTRACT JSON_EXTRACT_SCALAR JSON_QUERY JSON_VALUE")

_TABLE = (
    (TABLE_READERS | words("IDENTIFIER TABLE GETVARIABLE"), Arguments(Use.NAME, _FIRST)),
    (words("NEXTVAL CURRVAL SETVAL OBJECT_ID TO_REGCLASS EXTERNAL_QUERY"), Arguments(Use.NAME, _FIRST)),
    (
        words("VECTOR_SEARCH"),
        Arguments(Use.NAME, (1, 3), {"COLUMN_TO_SEARCH": 1, "QUERY_COLUMN_TO_SEARCH": 3}),
    ),
    (words("COLUMNS"), Arguments(Use.PATTERN, _FIRST)),
    (FILE_READERS | words("S3 URL FILE"), Arguments(Use.LOCATION, _FIRST, {"PATH": 0})),
    (OBJECT_BUILDERS | words("JSON_OBJECT MAP"), Arguments(Use.PATH, KEYS)),
    (FIELD_GETTERS | MAP_GETTERS | JSON_GETTERS - {"JSON_EXTRACT"}, Arguments(Use.PATH, _SECOND)),
    (
        words(
            """GET_IGNORE_CASE JSON_VALUE_ARRAY JSON_QUERY_ARRAY JSON_EXTRACT_ARRAY JSON_EXTRACT_STRING
            JSON_EXTRACT_STRING_ARRAY JSON_EXISTS JSON_TABLE OPENJSON JSONB_PATH_QUERY JSONB_PATH_QUERY_FIRST
            JSONB_PATH_QUERY_ARRAY VARIANT_GET TRY_VARIANT_GET XMLGET OBJECT_INSERT JSONB_SET JSON_SET
            JSON_MODIFY"""
        ),
        Arguments(Use.PATH, _SECOND),
    ),
    (
        words(
            """JSON_EXTRACT JSON_EXTRACT_PATH JSON_EXTRACT_PATH_TEXT JSONB_EXTRACT_PATH JSON_TUPLE
            JSONB_EXTRACT_PATH_TEXT OBJECT_PICK OBJECT_DELETE"""
        ),
        Arguments(Use.PATH, _LATER),
    ),
    (words("FROM_JSON"), Arguments(Use.TYPE, _SECOND)),
    (words("SET_CONFIG PG_CATALOG.SET_CONFIG"), Arguments(Use.SETTING, _FIRST)),
    (
        words(
            """DATE_TRUNC DATETRUNC DATE_PART DATEPART DATENAME DATEADD DATE_ADD DATEDIFF DATE_DIFF DATE_SUB
            TIMEADD TIMEDIFF TIMESTAMPADD TIMESTAMPDIFF TIMESTAMP_TRUNC"""
        ),
        Arguments(Use.DATE_PART, _FIRST),
    ),
    (words("TRUNC LAST_DAY"), Arguments(Use.DATE_PART, _SECOND)),
    (words("TIME_SLICE"), Arguments(Use.DATE_PART, _THIRD)),
    (words("GENERATE_SERIES"), Arguments(Use.STEP, _THIRD)),
    (words("UNLOAD TO_QUERY QUERY CROSSTAB EXEC EXECUTE"), Arguments(Use.SQL, _FIRST)),
)
STRING_ARGUMENTS = {function: arguments for functions, arguments in _TABLE for function in functions}
# The place of a number that is a position or a count of columns.
NUMBER_ARGUMENTS = {"STACK": 0, "OFFSET": 0, "ORDINAL": 0, "SAFE_OFFSET": 0, "SAFE_ORDINAL": 0, "GET": 1}
