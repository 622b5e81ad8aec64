from harvester.dialects.base import UNIT_FIRST, Rules, keyword_at, words
from harvester.dialects.lexicon import Lexicon

SNOWFLAKE = Rules(
    "snowflake",
    lexicon=Lexicon(
        name_quotes='"',
        backslash=True,
        line_comments=("--", "//"),
        nested_comments=False,
        dollar_quotes="plain",
        stages=True,
        colon_variables=True,
        scripting="sections",
    ),
    case="upper",
    quoted_tables_differ=True,
    entry_schema="PUBLIC",
    fallback_schema="PUBLIC",
    bare_use="database",
    views_use_own_schema=True,
    enters_new_schema=True,
    names_in_variables=True,
    overloads=True,
    chains_statements=True,
    row_references="none",
    bare_variables=False,  # inside a SQL statement they need a colon
    positional_columns=True,
    pseudo_columns=words(
        """metadata$action metadata$isupdate metadata$row_id metadata$filename metadata$file_row_number
        metadata$file_content_key metadata$file_last_modified metadata$start_scan_time
        metadata$row_last_commit_time"""
    ),
    niladic=words("localtime localtimestamp"),
    unnamed_column="{text}",
    keyword_arguments=UNIT_FIRST | keyword_at(1, "LAST_DAY TRUNC", 2),
    to_json_gives_text=True,
    dotted_json_keys=True,
    implicit_recursion=True,
    pivot_names="quoted_value",
    select_into_creates=False,
    set_assigns_variables=True,
    rename_stays_in_schema=False,
)
