"""Spark SQL, with Databricks and Hive."""

from dataclasses import replace

from harvester.dialects.base import Rules, keyword_at, words

SPARK = Rules(
    "spark",
    quoting_keeps_case=False,
    temp_schema="session",
    copy_by_name=True,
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
    pipe_sets_in_turn=True,
    values_column=("col{}", 1),
    keyword_arguments=keyword_at(
        0, "DATEADD DATEDIFF DATE_ADD DATE_DIFF TIMEDIFF TIMESTAMPADD TIMESTAMPDIFF", 3
    ),
)
DATABRICKS = replace(SPARK, name="databricks", own_schema_alias="live")
HIVE = replace(SPARK, name="hive", lateral_aliases=False, unnamed_column="_c{position}")
