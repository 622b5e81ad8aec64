"""Spark SQL, with Databricks and Hive."""

from dataclasses import replace

from harvester.dialects.base import Rules, keyword_at, words
from harvester.dialects.lexicon import Lexicon

_HIVE_LEXICON = Lexicon(string_quotes="'\"", name_quotes="`", backslash=True)

SPARK = Rules(
    "spark",
    lexicon=replace(_HIVE_LEXICON, raw_strings=True, dollar_quotes="plain", set_reads_variables="declared"),
    quoting_keeps_case=False,
    temp_schema="session",
    copy_by_name=True,
    exchange_swaps=False,
    database_means_schema=True,
    shared_schemas=words("session global_temp"),
    file_formats=words("avro binaryfile csv delta json orc parquet text xml"),
    alias_first=words("order"),
    row_references="none",
    pseudo_columns=words("_metadata _rescued_data _change_type _commit_version _commit_timestamp"),
    unnamed_column="{text}",
    casts_keep_names=True,
    constructors=words("ARRAY MAP STRUCT"),
    generators_name_columns=True,
    map_takes_pairs=True,
    to_json_gives_text=True,
    pivot_drops_lone_label=True,
    groups_by_time_window=True,
    pipe_sets_in_turn=True,
    values_column=("col{}", 1),
    keyword_arguments=keyword_at(
        0, "DATEADD DATEDIFF DATE_ADD DATE_DIFF TIMEDIFF TIMESTAMPADD TIMESTAMPDIFF", 3
    ),
)
DATABRICKS = replace(SPARK, name="databricks", own_schema_alias="live", splits_records=True)
HIVE = replace(
    SPARK, name="hive", lexicon=_HIVE_LEXICON, lateral_aliases=False, unnamed_column="_c{position}"
)
