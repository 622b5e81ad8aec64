"""Dialects that are supported in their everyday forms."""

from dataclasses import replace

from harvester.dialects.base import UNIT_FIRST, Rules, keyword_at, words
from harvester.dialects.lexicon import Lexicon
from harvester.dialects.postgres import POSTGRES
from harvester.dialects.spark import HIVE

TRINO = Rules(
    "trino",
    lexicon=Lexicon(nested_comments=False),
    quoting_keeps_case=False,
    lateral_aliases=False,
    alias_first=words("order"),
    row_references="none",
    bare_variables=False,
    pseudo_columns=words("$path $file_size $file_modified_time $partition $bucket"),
    niladic=words("current_catalog current_schema localtime localtimestamp"),
    values_column=("_col{}", 0),
    keyword_arguments=keyword_at(1, "NORMALIZE", 2),
    unnest_spreads_rows=True,
    overloads=True,
)
PRESTO = replace(TRINO, name="presto")
ATHENA = replace(TRINO, name="athena", grammar="trino")

MYSQL = Rules(
    "mysql",
    lexicon=Lexicon(
        string_quotes="'\"",
        name_quotes="`",
        backslash=True,
        line_comments=("--", "#"),
        nested_comments=False,
        versioned_comments=True,
        json_arrows=True,
    ),
    case="kept",
    has_schemas=False,
    database_means_schema=True,
    declared_columns_by_name=True,
    lateral_aliases=False,
    row_references="none",
    niladic=words("utc_date utc_time utc_timestamp localtime localtimestamp"),
    unnamed_column="{text}",
    values_column=("column_{}", 0),
    keyword_arguments=keyword_at(0, "TIMESTAMPADD TIMESTAMPDIFF", 3) | keyword_at(0, "GET_FORMAT", 2),
    lambdas=False,
    select_into_creates=False,
    assigns_in_rows=True,
    functions_run_sql=True,
    delete_using_lists_target=True,
    rename_stays_in_schema=False,
)

TSQL = Rules(
    "tsql",
    lexicon=Lexicon(
        name_quotes='"[',
        money_literals=True,
        assigned_aliases=True,
        scripting="batches",
        batch_end=r"^[ \t]*go[ \t0-9;]*(?:--.*)?\r?$",
    ),
    case="kept",
    default_schema="dbo",
    entry_schema="dbo",
    bare_use="database",
    lateral_aliases=False,
    row_references="none",
    bare_variables=False,
    niladic=words("user system_user session_user $action"),
    keyword_arguments=UNIT_FIRST | keyword_at(0, "DATEDIFF_BIG DATE_BUCKET", 3, 4),
    lambdas=False,
    implicit_recursion=True,
    unpivot_values_first=True,
    methods=words("EXIST NODES QUERY VALUE"),  # of XML
    update_names_alias=True,
    select_assigns=True,
    output_into_table=True,
    skips_generated_columns=True,
    skips_computed_columns=True,
    execute_calls=True,
    functions_run_sql=True,
    transactional_ddl=True,
)

ORACLE = Rules(
    "oracle",
    lexicon=Lexicon(
        name_quotes='"', nested_comments=False, q_strings=True, scripting="sections", batch_end=r"^/\s*$"
    ),
    intersect_binds_tighter=False,
    case="upper",
    quoted_tables_differ=True,
    lateral_aliases=False,
    row_references="none",
    niladic=words("rownum sysdate systimestamp user"),
    pseudo_columns=words("rowid"),
    implicit_recursion=True,
    select_into_creates=False,
    functions_run_sql=True,
)

TERADATA = Rules(
    "teradata",
    short_verbs={"SEL": "SELECT", "INS": "INSERT", "UPD": "UPDATE", "DEL": "DELETE"},
    update_names_alias=True,
)

# Of these we know only how they quote and comment, which masking must not get wrong.
LEXICON_ONLY = (
    Rules(
        "clickhouse", lexicon=Lexicon(backslash=True, line_comments=("--", "#", "//"), dollar_quotes="tagged")
    ),
    Rules("dremio", lexicon=Lexicon(line_comments=("--", "//"))),
    Rules("exasol", lexicon=Lexicon(name_quotes='"[')),
    Rules("sqlite", lexicon=Lexicon(name_quotes='"`[', nested_comments=False, json_arrows=True)),
    *(Rules(name, lexicon=POSTGRES.lexicon) for name in ("materialize", "risingwave")),
    *(Rules(name, lexicon=MYSQL.lexicon) for name in ("doris", "singlestore", "starrocks")),
    Rules("spark2", lexicon=HIVE.lexicon),
    Rules("dune", lexicon=TRINO.lexicon),
    Rules("fabric", lexicon=TSQL.lexicon),
)
