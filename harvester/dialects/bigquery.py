from harvester.dialects.base import Rules, keyword_at, words
from harvester.dialects.lexicon import Lexicon

BIGQUERY = Rules(
    "bigquery",
    lexicon=Lexicon(
        string_quotes="'\"",
        name_quotes="`",
        backslash=True,
        line_comments=("--", "#"),
        nested_comments=False,
        triple_quotes=True,
        dashed_names=True,
        set_reads_variables="always",
    ),
    case="kept",
    case_sensitive_tables=True,
    quotes_span_dots=True,
    decorators=True,
    temp_schema="_SESSION",
    shared_schemas=words("_session"),
    lateral_aliases=False,
    alias_first=words("group having qualify order"),
    row_references="before_columns",
    pseudo_columns=words(
        "_partitiontime _partitiondate _table_suffix _file_name _change_type _change_timestamp"
    ),
    unnamed_column="f{count}_",
    keyword_arguments=keyword_at(1, "DATE_TRUNC DATETIME_TRUNC TIME_TRUNC TIMESTAMP_TRUNC LAST_DAY", 2, 3)
    | keyword_at(2, "DATE_DIFF DATETIME_DIFF TIME_DIFF TIMESTAMP_DIFF", 3)
    | keyword_at(1, "NORMALIZE NORMALIZE_AND_CASEFOLD", 2),
    constructors=words("ARRAY STRUCT"),
    unnest_gives_values=True,
    paths_in_from=True,
    by_name_fills_nulls=False,
    pivot_names="aggregate_first",
    unpivot_values_first=True,
    set_assigns_variables=True,
    shards_by_date=True,
    logs_every_commit=True,
)
