"""PostgreSQL, and the dialects that grew from it."""

from dataclasses import replace

from harvester.dialects.base import UNIT_FIRST, Rules, keyword_at, words
from harvester.dialects.lexicon import GENERIC_LEXICON

POSTGRES = Rules(
    "postgres",
    lexicon=replace(GENERIC_LEXICON, name_quotes='"', scripting="bodies"),
    default_schema="public",
    temp_schema="pg_temp",
    functions_run_sql=True,
    shared_schemas=words("pg_temp"),
    numbered_temp_schemas=True,
    system_prefix="pg_",
    lateral_aliases=False,
    pseudo_columns=words("ctid xmin xmax cmin cmax tableoid"),
    niladic=words("user session_user current_role current_schema current_catalog localtime localtimestamp"),
    unnamed_column="{function}",
    casts_keep_names=True,
    keyword_arguments=keyword_at(1, "NORMALIZE", 2),
    lambdas=False,
    overloads=True,
    bodies_use_callers_path=True,
    triggers_belong_to_tables=True,
    logs_part_of_calls=True,
    transactional_ddl=True,
    error_aborts_transaction=True,
    views_follow_renames=True,
    cascade_drops_views=True,
    quoted_tables_differ=True,
    partitions_are_tables=True,
    own_syntax=True,
    functional_notation=True,
)

REDSHIFT = replace(
    POSTGRES,
    name="redshift",
    lexicon=replace(POSTGRES.lexicon, backslash=True),
    functions_run_sql=False,
    quoting_keeps_case=False,
    quoted_tables_differ=False,
    functional_notation=False,
    lateral_aliases=True,
    row_references="none",
    pseudo_columns=words("$path $size $spectrum_oid insertxid deletexid oid"),
    niladic=POSTGRES.niladic | words("current_user_id current_aws_account current_namespace"),
    keyword_arguments=UNIT_FIRST,
    paths_in_from=True,
    exclude_ends_list=True,
)

DUCKDB = Rules(
    "duckdb",
    lexicon=POSTGRES.lexicon,
    case="kept",
    default_schema="main",
    temp_schema="temp.main",
    quoted_files=True,
    alias_first=words("order"),
    bare_variables=False,
    pseudo_columns=words("rowid"),
    niladic=POSTGRES.niladic,
    unnamed_column="{text}",
    values_column=("col{}", 0),
    keyword_arguments={},
    method_calls=True,
    columns_expressions=True,
    using_keys_first=False,
    implicit_lateral=True,
    unnest_alias_names_column=False,
    skips_computed_columns=True,
    transactional_ddl=True,
    error_aborts_transaction=True,
)
