"""The behaviours in which dialects differ. The defaults are those of generic SQL."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from harvester.dialects.lexicon import GENERIC_LEXICON, Lexicon

# (function, number of arguments) -> the position at which a bare word such as `day` is not a column
KeywordArguments = Mapping[tuple[str, int], int]


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def keyword_at(position: int, functions: str, *arities: int) -> dict[tuple[str, int], int]:
    return {(function, arity): position for function in functions.split() for arity in arities}


UNIT_FIRST = keyword_at(
    0, "DATEADD DATEDIFF DATE_ADD DATE_DIFF TIMEADD TIMEDIFF TIMESTAMPADD TIMESTAMPDIFF TIMESTAMP_DIFF", 3
) | keyword_at(0, "DATE_PART DATEPART DATENAME DATE_TRUNC DATETRUNC", 2)


@dataclass(frozen=True, slots=True, eq=False)
class Rules:
    name: str  # empty for generic SQL
    grammar: str | None = None  # the sqlglot dialect that parses it, if it has another name
    lexicon: Lexicon = GENERIC_LEXICON

    # Names
    case: Literal["lower", "upper", "kept"] = "lower"  # of an unquoted name, as the catalog stores it
    quoting_keeps_case: bool = True
    case_sensitive_tables: bool = False  # `Orders` and `orders` are two tables, even unquoted
    quoted_tables_differ: bool = False  # `"Orders"` and `orders` are two tables
    also_quotes_names: str = ""  # beside the quotes that sqlglot knows
    quotes_span_dots: bool = False  # `a.b` in one pair of quotes is two names
    decorators: bool = False  # `t$20260101` and `t@-3600000` name a part or a past state of `t`
    has_schemas: bool = True
    database_means_schema: bool = False
    default_schema: str | None = None  # where a bare name is, if only the database is known
    entry_schema: str | None = None  # the schema after `USE database`, and in `database..table`
    fallback_schema: str | None = None  # where a query finds a bare name that the current schema lacks
    bare_use: Literal["database", "schema"] = "schema"  # what `USE name` sets
    views_use_own_schema: bool = False  # for bare names in their queries, rather than the session's
    enters_new_schema: bool = False  # CREATE SCHEMA and CREATE DATABASE also USE it
    temp_schema: str | None = None  # where temporary tables live, if apart from the others
    numbered_temp_schemas: bool = False  # `pg_temp_7` is the session's `pg_temp`
    own_schema_alias: str | None = None  # stands for the default schema
    shared_schemas: frozenset[str] = frozenset()  # in no database
    system_prefix: str | None = None  # bare names that start so are the system's own tables
    file_formats: frozenset[str] = frozenset()  # `format.path` reads files
    quoted_files: bool = False  # FROM 'a.csv' reads a file
    names_in_variables: bool = False  # IDENTIFIER($table)

    # Columns
    lateral_aliases: bool = True  # the select list and WHERE see earlier aliases, where no column wins
    alias_first: frozenset[str] = frozenset()  # clauses in which an alias hides a column
    row_references: Literal["none", "after_columns", "before_columns"] = "after_columns"
    bare_variables: bool = True  # a script's variable is read by its bare name
    positional_columns: bool = False  # `$1` is the first column
    pseudo_columns: frozenset[str] = frozenset()  # of every table, though no catalog lists them
    niladic: frozenset[str] = frozenset()  # functions that are called without parentheses
    unnamed_column: str = "_col{position}"  # also {count} of unnamed ones so far, {text} and {function}
    exclude_ends_list: bool = False  # in `* EXCLUDE a, b` both are left out
    casts_keep_names: bool = False
    values_column: tuple[str, int] = ("column{}", 1)  # the pattern, and the first number
    keyword_arguments: KeywordArguments = field(default_factory=lambda: UNIT_FIRST)
    constructors: frozenset[str] = frozenset()  # types whose name before a bracket is always a call
    method_calls: bool = False  # `x.lower()` is `lower(x)`
    methods: frozenset[str] = frozenset()  # the functions that are only ever called so
    columns_expressions: bool = False  # min(COLUMNS('a.*'))
    generators_name_columns: bool = False  # a bare explode(x) in a select list gives `col`
    map_takes_pairs: bool = False  # map(key, value, key, value)
    own_syntax: bool = False  # PostgreSQL's, which is restated before sqlglot can misread it
    functional_notation: bool = False  # `name(t)` is `t.name`, and `t.f` is `f(t)`
    to_json_gives_text: bool = False  # else a JSON value, which has the fields of its argument
    dotted_json_keys: bool = False  # json_extract_path_text(doc, 'a.b') descends twice
    lambdas: bool = True  # else `->` is always the JSON operator

    # Queries
    implicit_recursion: bool = False  # a CTE can read itself without RECURSIVE
    using_keys_first: bool = True  # in a star; else they keep their place in the left table
    intersect_binds_tighter: bool = True  # than UNION and EXCEPT
    implicit_lateral: bool = False  # a subquery in FROM sees the tables before it
    unnest_gives_values: bool = False  # its alias names the element, and a struct's fields are columns
    unnest_alias_names_column: bool = True  # `unnest(x) AS u` gives the column `u`; else `unnest`
    unnest_spreads_rows: bool = False  # an array of rows gives a column for each field
    paths_in_from: bool = False  # FROM t, t.items
    by_name_fills_nulls: bool = True  # UNION BY NAME keeps a column that one side lacks
    pipe_sets_in_turn: bool = False  # in `|> SET a = b, b = a` the second sees the first
    pivot_names: Literal["value_first", "aggregate_first", "quoted_value"] = "value_first"
    pivot_drops_lone_label: bool = False  # the alias of a PIVOT's only aggregate is in no column's name
    groups_by_time_window: bool = False  # GROUP BY window(time, …) makes a column named `window`
    unpivot_values_first: bool = False

    # Statements
    select_into_creates: bool = True  # else it sets variables
    chains_statements: bool = False  # a ->> b, where b reads the result of a as $1
    skips_generated_columns: bool = False  # identities, in an INSERT by position
    skips_computed_columns: bool = False  # and those that have a formula
    select_assigns: bool = False  # SELECT @a = x
    assigns_in_rows: bool = False  # SELECT @a := x
    output_into_table: bool = False  # OUTPUT … INTO fills a table; else RETURNING … INTO sets variables
    functions_run_sql: bool = False  # as a rule, so one that is not known is a gap
    execute_calls: bool = False  # EXECUTE names a procedure rather than a prepared statement
    copy_by_name: bool = False  # COPY INTO t FROM (SELECT …); else by position
    declared_columns_by_name: bool = False  # in CREATE TABLE t (a int) AS SELECT; else by position
    update_names_alias: bool = False  # the target of UPDATE or DELETE may be listed again in FROM
    delete_using_lists_target: bool = False  # DELETE FROM a USING a JOIN b
    set_assigns_variables: bool = False  # `SET x = 1` sets a variable rather than a setting
    partitions_are_tables: bool = False  # so ATTACH PARTITION names a table
    exchange_swaps: bool = True  # EXCHANGE PARTITION gives the other table the old rows
    short_verbs: Mapping[str, str] = field(default_factory=dict)  # SEL is SELECT
    rename_stays_in_schema: bool = True  # a bare new name; else it is in the session's schema

    # Routines
    overloads: bool = False  # routines may share a name, if their parameters differ
    bodies_use_callers_path: bool = False  # for bare names; else the routine's own schema comes first
    triggers_belong_to_tables: bool = False  # so two tables may each have one of the same name
    logs_part_of_calls: bool = False  # a statement's logged children add to it, and do not replace it

    # What spans statements
    transactional_ddl: bool = False
    error_aborts_transaction: bool = False
    logs_every_commit: bool = False  # so a transaction with no COMMIT in the log did not take effect
    views_follow_renames: bool = False
    cascade_drops_views: bool = False  # DROP TABLE … CASCADE
    shards_by_date: bool = False
    splits_records: bool = False  # its record of one query is many rows, one for each edge

    def fold(self, unquoted: str) -> str:
        if self.case == "kept":
            return unquoted
        return unquoted.upper() if self.case == "upper" else unquoted.lower()

    def spell(self, name: str, quoted: bool) -> str:
        return name if quoted and self.quoting_keeps_case else self.fold(name)
