"""What a connector hands to a harvest. docs/connectors.md shows how to write one.

A table's name is its parts as the catalog spells them, joined by dots: see `table_name`.
A stage is `@DB.SCHEMA.STAGE`, and a location is its URL without credentials or query string.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal, Protocol

import pyarrow as pa
from msgspec import Struct

from harvester.names import join

TIME = pa.timestamp("us", tz="UTC")
_TEXT = pa.string()
_TEXTS = pa.list_(_TEXT)

# A batch may leave out any column. Rows with one `query_id` are parts of one query and are merged,
# also across harvests: a value fills a null, and `failed` overrides `success`.
# A `rolled_back` row with only a `transaction_id`, and perhaps a start, undoes that transaction's queries.
STATEMENTS = pa.schema(
    [
        ("query_id", _TEXT),  # null: made from the time, user, session and template
        ("text", _TEXT),  # as logged; the harvest masks it
        ("started_at", TIME),
        ("ended_at", TIME),
        ("user_name", _TEXT),
        ("role_name", _TEXT),
        # Who called, behind the account. These are also read for you, from `tag` and from comments.
        *((name, _TEXT) for name in ("application", "workbook", "dashboard", "chart", "person")),
        ("tag", _TEXT),  # the query's tag or labels as logged: JSON, or key=value pairs. It is not stored.
        ("session_id", _TEXT),  # temporary tables, USE and BEGIN hold within it
        ("transaction_id", _TEXT),
        ("parent_id", _TEXT),  # a script or CALL with logged children is left to them
        ("database", _TEXT),
        # The default schema, or a search path joined by commas. `etl?` counts only if a table is known in it.
        ("schema", _TEXT),
        ("status", _TEXT),  # success (or null), failed, rolled_back
        ("error", _TEXT),  # as logged; the harvest masks it
        ("rows_written", pa.int64()),
        # What it cost. Of two figures for one query the higher counts, since a late one is more complete.
        ("bytes_scanned", pa.int64()),
        ("bytes_billed", pa.int64()),
        ("credits", pa.float64()),
        ("writer", _TEXT),  # a scheduled query, file or dbt node; dbt's query comment is read for you
        ("run_id", _TEXT),  # shared by the queries of one run of `writer`
        ("destination", _TEXT),  # the table that a plain SELECT, or a job with no text, writes
        ("disposition", _TEXT),  # replace, or add (or null)
        ("hints", _TEXTS),  # tables that it is said to read: for bare names, and where it cannot be parsed
        # Why the text is absent or not to be trusted: text_cut_off, text_hidden, legacy_sql,
        # unreadable_row or sources_unknown. It becomes a gap, unless `record` covers it.
        ("problem", _TEXT),
        # The warehouse's own record, as JSON with no ids or times, so that equal records are equal texts:
        #   {"writes": [{"table": T, "replaces": false, "edges": [[source_table, source_column, column]]}],
        #    "reads": [[table, column]]}
        # Every key is optional and any column may be null. A write with "partial": true settles no gap,
        # and its table may be empty, for one whose name is not known.
        ("record", _TEXT),
    ]
)

SHARED = "shared"  # the tag of a table that is read from outside, in no log of ours

# A row a column. What describes the table is repeated on each of its rows. A batch may leave out all but
# `table` and `column`; `column` is null for a pipe, or a table whose columns are not known.
CATALOG = pa.schema(
    [
        ("database", _TEXT),
        ("schema", _TEXT),
        ("table", _TEXT),
        ("column", _TEXT),
        ("position", pa.int32()),
        ("data_type", _TEXT),
        ("column_tags", _TEXTS),
        # Tags that are on a field and not on its whole column: `address.zip` has the field `zip`.
        ("field_tags", pa.list_(pa.struct([("field", _TEXT), ("tag", _TEXT)]))),
        # table (or null), view, materialized_view, dynamic_table, external, clone, pipe, routine.
        # A routine has one row. Its `table` is its name, then its argument types in brackets: `FX(NUMBER)`.
        ("kind", _TEXT),
        ("owner", _TEXT),
        ("table_tags", _TEXTS),
        ("definition", _TEXT),  # a whole CREATE or COPY statement; needed on one row only
        ("defined_at", TIME),
        ("problem", _TEXT),  # with `hints`, as in STATEMENTS: `definition` tells only what it defines
        ("hints", _TEXTS),
        ("row_count", pa.int64()),
        ("last_altered", TIME),
        ("size_bytes", pa.int64()),
        ("description", _TEXT),
        ("table_description", _TEXT),
    ]
)

# Credits that a warehouse works out apart from its log. A row may come twice, and before or after its query.
COSTS = pa.schema(
    [
        ("query_id", _TEXT),
        ("started_at", TIME),  # of the query, or of its hour
        ("hour", TIME),  # where a query has a row for each hour that it ran
        ("credits", pa.float64()),
    ]
)

# What the warehouse says happened to a table in a period, apart from its log. Best a row an hour or a day.
# A row may come twice. Hand it over after the log of its period, and never for a time before that log.
TALLIES = pa.schema(
    [
        ("table", _TEXT),
        ("started_at", TIME),
        ("ended_at", TIME),
        # changed (or null): rows were added, changed or removed. With no write to explain it, it is a gap.
        # loaded: a load that ran no statement, which makes the table an origin.
        # unseen: a write whose sources cannot be seen, such as an outside engine's. It is a gap.
        # read: it was read in a way that the log leaves out, as by an excluded user.
        # excused: the log leaves out writes of this period, such as an excluded user's, so a change proves
        #   nothing. A null `table` excuses all tables, and a null time leaves that end open.
        ("kind", _TEXT),
        ("rows", pa.int64()),  # 0 is no change, and null an unknown number
        ("writer", _TEXT),  # of a load or an unseen write: a pipe's name, or "Storage Write API"
        ("source", _TEXT),  # of a load: the stage or the folder, if there is one
    ]
)

# Where a table or a stage keeps its files. A row may come twice, and a later one of its table replaces it.
LOCATIONS = pa.schema(
    [
        ("table", _TEXT),
        ("location", _TEXT),  # a URL as the warehouse gives it; the harvest removes credentials
        ("at", TIME),  # when it was made, or was seen there; null if not known
    ]
)

# A row for each run of a data test and each table that it tests. A row may come twice.
TEST_RESULTS = pa.schema(
    [
        ("test", _TEXT),
        ("table_name", _TEXT),
        ("column_name", _TEXT),  # null for a test of the whole table
        ("status", _TEXT),  # pass, warn, fail, or error if it could not run
        ("failures", pa.int64()),  # the rows that it found
        ("ran_at", TIME),
    ]
)

# An end's system is a system's name, an OpenLineage namespace, or null to find it by the table's name.
# A row with one end is a run's input or output (inputs feed outputs), or in a named document a node.
# A null column is the whole table. The kind `location` is no edge: the target keeps its files at the source.
DECLARED_EDGES = pa.schema(
    [
        ("writer", _TEXT),
        ("run_id", _TEXT),
        ("at", TIME),
        ("status", _TEXT),  # running, success (or null), failed
        ("replaces", pa.bool_()),
        ("source_system", _TEXT),
        ("source_table", _TEXT),
        ("source_column", _TEXT),
        ("target_system", _TEXT),
        ("target_table", _TEXT),
        ("target_column", _TEXT),
        ("kind", _TEXT),
        ("transform", _TEXT),
        ("expression", _TEXT),
        ("line", pa.int32()),
        ("target_line", pa.int32()),
    ]
)


def table_name(*parts: str | None) -> str:
    """Join the parts that are known. One that holds a dot is double-quoted."""
    return join(filter(None, parts))


def with_all_columns(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """The rows in exactly the schema's columns and types, with nulls for those that they lack."""
    given = set(rows.column_names)
    columns = [rows[f.name] if f.name in given else pa.nulls(len(rows), f.type) for f in schema]
    return pa.table(columns, names=schema.names).cast(schema)


@dataclass(frozen=True, slots=True)
class Statements:
    """Log rows in `STATEMENTS`' columns, in the log's order. Keep a batch under about 64 MB."""

    rows: pa.Table
    dialect: str | None = None  # what the file looks like; `--dialect` wins
    dialect_is_guess: bool = False  # any log could have these column names, so a lake's only system wins too


@dataclass(frozen=True, slots=True)
class Script:
    """SQL with no time of its own: a file, or a dbt model wrapped in its CREATE."""

    writer: str
    text: str
    database: str | None = None
    schema: str | None = None
    problem: str | None = None  # as in STATEMENTS, or not_compiled
    destination: str | None = None  # with `problem`: the table that the gap lands on
    hints: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Scripts:
    """An input with no times. It takes effect when harvested, and replaces the last one of its name."""

    name: str
    scripts: Sequence[Script]
    dialect: str | None = None
    declared: bool = False  # the evidence of its edges is `declared`
    written_at: datetime | None = None  # if it says so itself, it takes effect then
    not_run: frozenset[str] = frozenset()  # dbt models that a failed build skipped: they stay as they were


@dataclass(frozen=True, slots=True)
class Catalog:
    """Columns in `CATALOG`'s form, or CREATE TABLE statements. One batch holds whole tables."""

    rows: pa.Table | None = None
    ddl: str | None = None
    observed_at: datetime | None = None  # null for a file, which takes effect when harvested
    # True if it lists all that the source can see, so that a table it lists no more was dropped.
    complete: bool = False
    lag: timedelta = timedelta(0)  # it may describe any time up to this long after `observed_at`
    dialect: str | None = None
    # `row_count` is no estimate, and the log has every write: a count that moves with no write is a gap.
    exact_counts: bool = False
    # Schemas, by full name, in which a table can be deleted with no statement. One that the log wrote
    # before `observed_at`, and that `rows` lack, is gone, though no catalog ever listed it.
    whole_schemas: Sequence[str] = ()
    lacks_routines: bool = False  # some or all could not be read, so one that it does not list is not dropped
    # When a tool such as dbt described some tables. It drops none, and yields to a live or a later catalog.
    written_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class Tallies:
    """Rows in `TALLIES`' columns, of which a batch may leave out any."""

    rows: pa.Table
    dialect: str | None = None


@dataclass(frozen=True, slots=True)
class Costs:
    """Rows in `COSTS`' columns."""

    rows: pa.Table
    dialect: str | None = None


@dataclass(frozen=True, slots=True)
class Locations:
    """Rows in `LOCATIONS`' columns."""

    rows: pa.Table
    dialect: str | None = None


@dataclass(frozen=True, slots=True)
class TestResults:
    """Rows in `TEST_RESULTS`' columns."""

    rows: pa.Table
    dialect: str | None = None


@dataclass(frozen=True, slots=True)
class Label:
    """An owner, a tag or an origin for the tables or columns that match a pattern."""

    # A description's pattern is a whole name. A price's is a key of `prices`.
    # A path's value is a dbt node's package and file, as in shop:models/orders.sql.
    kind: Literal["description", "path", "price", "origin", "loader", "owner", "tag", "production"]
    pattern: str  # any letter case; `*` is a wildcard; a name, or a suffix of one from a dot on
    value: str | None = None
    system: str | None = None


@dataclass(frozen=True, slots=True)
class Declarations:
    """Lineage that a person or a tool states. With a `name` it replaces the last one of that name."""

    edges: pa.Table
    labels: Sequence[Label] = ()
    name: str | None = None
    dialect: str | None = None


# A BI project. Every tool is one chain: warehouse column → field → calculated field → chart → dashboard.
# In the lake a node is the table `project.node` of the system `tool`, and its fields are its columns.
# A reader hands over SQL and formulas as they are written. The harvest masks and resolves them.
# Give no host, login or row of data in any name, title or detail: those are stored as they come.

INPUT_WORD = "_input_"  # in SQL, the alias of a node's own rows: `_input_.amount`
USE_WORD = "_use_{}"  # in SQL, the use at this place in `uses`: a value, or with no `field` a table
UNKNOWN_WORD = "_unknown_"  # in SQL, a name or a part of one that is only known at run time. It makes a gap.
CHART = "chart"
OTHERS = "*"  # a step's field of this name is each column that its own rows lack, as after a pivot


class _Part(Struct, frozen=True, array_like=True, omit_defaults=True):
    """Stored by position, so a new attribute goes last."""


class Connection(_Part, frozen=True):
    """What the files say of a warehouse. The source's settings and the command line fill in the rest."""

    name: str = ""  # the key in a source's `connections`. It is never stored, so it may be a host.
    dialect: str | None = None  # one of ours; or another product's name, which then matches no other's tables
    database: str | None = None
    schema: str | None = None
    system: str | None = None
    dialect_is_guess: bool = False  # from the look of its SQL, so the user's word and the lake's win


class Use(_Part, frozen=True):
    """A field of a node, in any letter case. One that does not exist becomes a gap."""

    node: str
    field: str | None = None  # None for its rows: with `aggregation` a count of them, else unknown columns
    # The first three say how the value flows. With the others it only decides. SQL shows this for itself.
    transform: Literal[
        "identity",
        "transformation",
        "aggregation",
        "filter",
        "join",
        "group_by",
        "sort",
        "window",
        "conditional",
    ] = "identity"
    project: str | None = None  # another one of the same tool, such as a published source. It may come later.


class Problem(_Part, frozen=True):
    """What could not be followed. It becomes a gap, and what else is given of its field or node stays."""

    detail: str  # names only: "the step Pivoted uses Table.Pivot"
    reason: str = "not_understood"  # or another of lineage/reasons.py


class Field(_Part, frozen=True):
    """A field, a calculated field or a chart.

    With no `uses`, `sql`, `formula`, `problem` or `column`, it is a constant.
    """

    name: str  # what people type, unique in its node: Tableau's caption, and not `Calculation_1`
    # `chart`; `join` or `condition`, which decide rows and give no value; or the tool's own word: measure…
    kind: str = "field"
    title: str | None = None  # if it is shown under another name
    column: str | None = None  # it is this column of its node's own rows, unchanged
    uses: tuple[Use, ...] = ()
    formula: str | None = None  # shown, once masked, as the expression of the edges of `uses`
    language: Literal["tableau", "dax", "m"] | None = None  # of the formula
    sql: tuple[str, ...] = ()  # in place of a formula: an expression, in each form that it may take
    problem: Problem | None = None
    key: str | None = None  # the name by which other projects ask for it, if that is not `name`


class Node(_Part, frozen=True):
    """Rows with fields: a table, a query, a step, a view of a model, or a dashboard.

    Its own rows are those of `table`, `sql` or `inputs`. With none of these and no `problem`, they enter
    from outside, as a spreadsheet's do.

    A node of the kind `step` is not in the lake: edges pass through it, as through a CTE. It has its
    `fields`, and all the columns of its own rows but those in `without`, be they listed or not.
    Any other node has only its `fields`. A dashboard's are its charts; a chart that is on two is given twice.

        Node("o", "step", connection=c, table=("SALES", "ORDERS"))
        Node("renamed", "step", inputs=("o",), fields=(Field("Net", column="NET"),), without=("NET",),
             conditions=(Field("", uses=(Use("o", "PAID", "filter"),), formula="[PAID] = 1", language="m"),))
        Node("Orders", "table", inputs=("renamed",), fields=(
            Field("Net", column="Net"),
            Field("Sales", "measure", uses=(Use("Orders", "Net", "aggregation"),), formula="SUM([Net])",
                  language="dax")))
        Node("Overview", "dashboard", fields=(Field("Sales by day", CHART, uses=(Use("Orders", "Sales"),)),))
    """

    name: str  # unique in its project
    kind: str  # `step`, `dashboard`, or the tool's own word: view, explore, data_source, table
    title: str | None = None
    owner: str | None = None
    url: str | None = None  # a path such as /dashboards/7, which follows the source's `url`
    fields: tuple[Field, ...] = ()
    connection: Connection = Connection()  # of `table` and of all SQL in it
    table: tuple[str, ...] = ()  # the parts of a warehouse table's name, without quotes
    sql: tuple[str, ...] = ()  # a query or what may follow FROM, in each form that it may take
    uses: tuple[Use, ...] = ()  # of `sql`. A node that is used as a table there gives what it has, as above.
    inputs: tuple[str, ...] = ()  # other nodes, whose rows are put one under another by their columns' names
    without: tuple[str, ...] = ()  # `*` is all
    # What decides its rows. Each is a filter, unless its `kind` or its uses say otherwise.
    conditions: tuple[Field, ...] = ()
    # Its own rows' columns are not known: each comes, with a gap, from the tables behind `table` or `inputs`.
    problem: Problem | None = None
    setup: tuple[str, ...] = ()  # SQL that runs first, and may make temporary tables
    path: tuple[str, ...] = ()  # the parts of its name in the lake, after the project's, if not just `name`
    needs: tuple[str, ...] = ()  # columns of its own rows that a step fails without. SQL shows its own.


class Project(_Part, frozen=True):
    """It takes effect when harvested, and replaces the last one of its tool and name."""

    tool: str  # looker, tableau or powerbi
    name: str  # the same in any folder: a workbook's, say, without `.twb`
    nodes: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Projects:
    """All that one path holds. If it is `complete`, a project that it held before and now lacks has ended."""

    name: str
    projects: Sequence[Project]
    complete: bool = True


@dataclass(frozen=True, slots=True)
class Cursor:
    """All that came before may be committed, and the next pull starts from `value`, which is JSON."""

    value: Mapping[str, Any]
    more: bool = False  # a window of a backfill: commit now


@dataclass(frozen=True, slots=True)
class Notice:
    """Something to tell the operator. With a `reason` it is a gap until a pull no longer gives it."""

    message: str
    remedy: str = ""
    reason: str | None = None
    table: str | None = None
    failed: bool = False  # a part of the source failed: exit status 3


BesideLog = Scripts | Catalog | Declarations | Projects | Tallies | Costs | Locations | TestResults
Batch = Statements | BesideLog | Cursor | Notice


@dataclass(frozen=True, slots=True)
class Pull:
    """What a harvest asks of a source."""

    now: datetime
    cursor: Mapping[str, Any] = field(default_factory=dict)
    since: datetime | None = None
    until: datetime | None = None


@dataclass(frozen=True, slots=True)
class Finding:
    """A line of `harvester doctor`."""

    subject: str
    ok: bool
    detail: str
    remedy: str = ""


class Connector(Protocol):
    """A class registered under the entry point group `harvester.connectors`, by its `type`."""

    dialect: str | None

    def __init__(self, settings: Mapping[str, Any]) -> None:
        """Check the source's settings, without I/O. Raise `HarvesterError` on an unknown key."""

    def pull(self, request: Pull) -> Iterator[Batch]:
        """Raise `SourceError` if the source fails; what came before the last `Cursor` is kept."""

    def plan(self, request: Pull) -> Iterator[str]:
        """What `pull` would send or read, for `--dry-run`."""

    def diagnose(self) -> Iterator[Finding]:
        """A finding for each view or file."""
