"""What we know of functions by their names. Any other is a transformation of all its arguments.

Those with a string among their arguments that names something are in masking/literals.py.
"""

from sqlglot import exp

from harvester.dialects.base import words
from harvester.lineage.query.expressions import node_name

# They give the value of one row, so nothing is aggregated.
NAVIGATION = words("LAG LEAD FIRST_VALUE LAST_VALUE NTH_VALUE")
_RANKING = words("""RANK DENSE_RANK PERCENT_RANK CUME_DIST NTILE GROUPING GROUPING_ID REGR_VALX REGR_VALY""")

AGGREGATE_NODES = [kind for kind in exp.ALL_FUNCTIONS if issubclass(kind, exp.AggFunc)]
AGGREGATES = (
    frozenset(name for kind in AGGREGATE_NODES for name in (*kind.sql_names(), node_name(kind)))
    | words(
        """APPROX_COUNT_DISTINCT APPROX_MEDIAN APPROX_PERCENTILE APPROX_SET APPROX_TOP_COUNT ARBITRARY
    ARRAYAGG BITAND_AGG BITOR_AGG BITXOR_AGG BIT_AND BIT_OR BIT_XOR BOOLAND_AGG BOOLOR_AGG
    BOOL_AND BOOL_OR CHECKSUM_AGG COLLECT_LIST COLLECT_SET COUNTIF COUNT_BIG EVERY FAVG FSUM
    GEOMEAN GEOMETRIC_MEAN HISTOGRAM HLL_ACCUMULATE HLL_COMBINE HLL_COUNT.INIT HLL_COUNT.MERGE
    HLL_COUNT.MERGE_PARTIAL HLL_SKETCH_AGG HLL_UNION_AGG JSONB_AGG JSONB_OBJECT_AGG JSON_AGG
    JSON_ARRAY_AGG JSON_ARRAYAGG JSON_GROUP_ARRAY JSON_GROUP_OBJECT JSON_OBJECTAGG
    JSON_OBJECT_AGG LIST LISTAGG MAD MAP_AGG MAP_UNION MEAN MULTIMAP_AGG OBJECTAGG PERCENTILE
    PERCENTILE_APPROX PRODUCT QUANTILE_CONT QUANTILE_DISC RANGE_AGG RATIO_TO_REPORT SET_AGG SKEW
    STD STDEV STDEVP STRING_AGG ST_CENTROID_AGG ST_EXTENT ST_UNION_AGG TRY_AVG TRY_SUM VAR VARP
    XMLAGG"""
    )
) - (NAVIGATION | _RANKING)

ROW_COUNTERS = words("COUNT COUNT_BIG SUM")  # of a star or a constant, they count rows
COLLECTORS = words(
    """ARRAY_AGG ARRAYAGG ARRAY_UNIQUE_AGG COLLECT_LIST COLLECT_SET JSON_AGG JSONB_AGG
    JSON_ARRAY_AGG LIST"""
)
CHOSEN_BY = words("ARG_MAX ARG_MIN ARGMAX ARGMIN MAX_BY MIN_BY")  # the second argument only ranks the rows
ORDERED_SETS = words("PERCENTILE_CONT PERCENTILE_DISC MODE")  # their values come from WITHIN GROUP

# The result has the fields or elements of the first argument.
SHAPE_KEEPERS = (
    NAVIGATION
    | CHOSEN_BY
    | words(
        """ANY_VALUE ARBITRARY ARRAY_COMPACT ARRAY_CONCAT_AGG ARRAY_DISTINCT ARRAY_REVERSE ARRAY_SLICE
    ARRAY_SORT FIRST LAST MAX MIN REVERSE SLICE SORT_ARRAY TO_JSON TO_JSONB TO_OBJECT TO_VARIANT
    ROW_TO_JSON"""
    )
)
FIRST_NOT_NULL = words("COALESCE IFNULL NVL")
ARRAY_JOINERS = words("ARRAY_CAT ARRAY_CONCAT ARRAY_UNION LIST_CONCAT")
ARRAY_BUILDERS = words(
    """ARRAY ARRAY_CONSTRUCT ARRAY_CONSTRUCT_COMPACT JSON_BUILD_ARRAY JSONB_BUILD_ARRAY LIST_VALUE"""
)
STRUCT_BUILDERS = words("ROW STRUCT STRUCT_PACK")
ARRAY_FILTERS = words("ARRAY_FILTER FILTER LIST_FILTER")
ARRAY_MAPPERS = words("ARRAY_TRANSFORM LIST_TRANSFORM TRANSFORM")

_PAIRS = ("key", "value")
_VALUE = ("value",)
# Built-in table functions, and the columns that they make. An empty name stands for the function's own.
GENERATORS: dict[str, tuple[str, ...]] = {
    "FLATTEN": ("seq", "key", "path", "index", "value", "this"),
    "SPLIT_TO_TABLE": ("seq", "index", "value"),
    "STRTOK_SPLIT_TO_TABLE": ("seq", "index", "value"),
    "STRING_SPLIT": ("value", "ordinal"),
    "OPENJSON": ("key", "value", "type"),
    "VARIANT_EXPLODE": ("pos", "key", "value"),
    "VARIANT_EXPLODE_OUTER": ("pos", "key", "value"),
    "GENERATOR": (),
    "RANGE": ("id",),
    **dict.fromkeys(words("EXPLODE EXPLODE_OUTER"), ("col",)),
    **dict.fromkeys(words("POSEXPLODE POSEXPLODE_OUTER"), ("pos", "col")),
    **dict.fromkeys(words("EACH JSON_EACH JSON_EACH_TEXT JSONB_EACH JSONB_EACH_TEXT"), _PAIRS),
    **dict.fromkeys(words("JSON_ARRAY_ELEMENTS JSON_ARRAY_ELEMENTS_TEXT"), _VALUE),
    **dict.fromkeys(words("JSONB_ARRAY_ELEMENTS JSONB_ARRAY_ELEMENTS_TEXT"), _VALUE),
    **dict.fromkeys(
        words(
            """GENERATE_SERIES GENERATE_SUBSCRIPTS JSON_OBJECT_KEYS JSONB_OBJECT_KEYS JSONB_PATH_QUERY
    REGEXP_MATCHES REGEXP_SPLIT_TO_TABLE STRING_TO_TABLE UNNEST"""
        ),
        ("",),
    ),
}
# Built-in table functions whose columns the query names, or that follow from their arguments.
SPREADERS = words(
    """INLINE INLINE_OUTER JSON_POPULATE_RECORD JSON_POPULATE_RECORDSET JSON_TABLE JSON_TO_RECORD
    JSON_TO_RECORDSET JSON_TUPLE JSONB_POPULATE_RECORD JSONB_POPULATE_RECORDSET JSONB_TO_RECORD
    JSONB_TO_RECORDSET PARSE_URL_TUPLE STACK XMLTABLE"""
)
# They give the rows of the table that they are handed, perhaps with more columns.
PASSERS = words("APPENDS CHANGES GAP_FILL RANGE_SESSIONIZE STREAM TABLE_CHANGES")
PREDICTORS = words(
    """PREDICT ML.PREDICT GENERATE_TEXT GENERATE_EMBEDDING GENERATE_TEXT_EMBEDDING GENERATE_TABLE"""
)
MODEL_READERS = words("FORECAST TRANSLATE ML_FORECAST ML_TRANSLATE")  # the first argument is a model
