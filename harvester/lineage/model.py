"""What analysis takes and gives. These records are cached in the lake, so they hold plain values only."""

from typing import Literal, NamedTuple, Protocol

from msgspec import Struct

from harvester.scripts.routines import Parameter

# `constant` and `input` have no source: they say that a column is written from literals in a SELECT or
# SET, or enters from outside (a load, VALUES, bind parameters). Completeness needs them; no view shows them.
Kind = Literal["direct", "indirect", "constant", "input"]
Evidence = Literal["parsed", "warehouse", "both", "declared"]


class Column(NamedTuple):
    name: str
    data_type: str | None = None


class Parent(NamedTuple):
    """A partition or a synonym is another name for it. A child inherits its columns, and adds to its rows."""

    name: str
    role: Literal["partition", "synonym", "child"]


class Signature(NamedTuple):
    """What a caller must know of a routine."""

    key: str  # its name and the types of its parameters, which tell overloads apart
    name: str
    kind: str
    parameters: tuple[Parameter, ...]
    columns: tuple[str, ...]  # of the rows that it returns, if they are known
    is_plain: bool  # it names no table, so it is at most a transformation of its arguments
    is_readable: bool


class TableSchema(NamedTuple):
    name: str
    columns: tuple[Column, ...]
    complete: bool = True  # false if it may have other columns too
    parents: tuple[Parent, ...] = ()
    routines: tuple[Signature, ...] = ()  # what is found under `names.routines_named`


class Schemas(Protocol):
    def find(self, name: str) -> TableSchema | None:
        """Look up a name as the dialect folds it. The answer has the spelling to use."""


class Context(NamedTuple):
    """What a statement's text does not say."""

    dialect: str  # empty for generic SQL
    database: str | None = None
    search_path: tuple[str, ...] = ()
    destination: str | None = None  # the table that a plain SELECT writes, by name
    replaces_destination: bool = False
    hints: tuple[str, ...] = ()  # tables that the warehouse says it read
    problem: str | None = None  # the text is not to be trusted: find its target, and give this gap
    routine: str | None = None  # the one whose body this is


class FieldEdge(NamedTuple):
    """The part of an edge that concerns one field at each end. A field is as in lineage/fields.py."""

    source_field: str | None
    target_field: str | None
    transform: str | None
    expression: str | None
    keeps_fields: bool = False  # the fields within the source arrive under their names, each apart
    except_fields: tuple[str, ...] = ()  # those within the source that do not arrive


class Edge(NamedTuple):
    """An edge into the table of the `Write` that holds it. A `Write` has one for each `key`."""

    source_table: str | None
    source_column: str | None
    column: str | None
    kind: Kind
    transform: str | None = None
    expression: str | None = None  # canonical: CTEs inlined, no aliases; None for identity
    evidence: Evidence = "parsed"
    keeps_fields: bool = False  # though it is no identity, as with COALESCE or UNNEST
    fields: tuple[FieldEdge, ...] = ()  # none if it is simply from the whole column to the whole column

    @property
    def parts(self) -> tuple[FieldEdge, ...]:
        keeps = bool(
            (self.keeps_fields or self.transform == "identity") and self.source_column and self.column
        )
        return self.fields or (FieldEdge(None, None, self.transform, self.expression, keeps),)

    @property
    def key(self) -> "EdgeKey":
        """What makes it this edge. Its expression and evidence may change while it lasts."""
        return self.source_table, self.source_column, self.column, self.kind, self.transform


EdgeKey = tuple[str | None, str | None, str | None, Kind, str | None]


class Gap(NamedTuple):
    """A gap in the `Write` or `Read` that holds it."""

    reason: str
    detail: str = ""  # names only, never a literal
    column: str | None = None  # the written column that it concerns; None for all
    sources: tuple[str, ...] | None = None  # the tables that the missing edges could come from; None for any


class _Effect(Struct, frozen=True, tag=True, array_like=True, gc=False):
    pass


class Create(_Effect, frozen=True):
    """The table is made anew and empty. A `Write` follows if the statement also fills it."""

    table: str
    columns: tuple[Column, ...]
    complete: bool = True
    kind: str = "table"  # or view, materialized_view, dynamic_table, external, clone
    temporary: bool = False  # seen by its session alone; a script's variable is such a table
    expires: bool = False  # within a day
    if_absent: bool = False  # IF NOT EXISTS
    until_commit: bool = False  # ON COMMIT DROP


class Write(_Effect, frozen=True):
    table: str | None  # None if a statement may write, but its target cannot be found
    edges: frozenset[Edge] = frozenset()
    gaps: frozenset[Gap] = frozenset()
    replaces: bool = False  # TRUNCATE, OVERWRITE, an unconditional DELETE; not set after a `Create`
    lasting: bool = False  # a view's, dynamic table's or pipe's definition: never stale, and reads nothing
    overwrites: tuple[str, ...] = ()  # columns that an unconditional UPDATE sets
    borrows_names: bool = False  # the table's columns are not known, and the query's names stand for them
    derives: bool = False  # it defines generated columns, which follow every other write to the table


# Pairs of columns that a statement holds equal, each as a table and a column. The lesser is first.
Joins = frozenset[tuple[tuple[str, str], tuple[str, str]]]


class Read(_Effect, frozen=True):
    """The columns that a statement read, also where it writes. A column is None where unknown.

    Where only a field was read, it stands in its column's place: see `fields.as_read`.
    """

    columns: frozenset[tuple[str, str | None]]
    gaps: frozenset[Gap] = frozenset()
    joins: Joins = frozenset()


class Drop(_Effect, frozen=True):
    name: str
    container: bool = False  # a schema or database
    cascade: bool = False  # views that depend on it go too


class Undrop(_Effect, frozen=True):
    name: str
    container: bool = False


class Rename(_Effect, frozen=True):
    name: str
    to: str
    container: bool = False
    swap: bool = False


class Locate(_Effect, frozen=True):
    """A table or a stage keeps its files here from now on, or with None at no known place."""

    name: str
    location: str | None


class CreateContainer(_Effect, frozen=True):
    """An empty schema is made, which a search path may then find."""

    name: str


class CloneContainer(_Effect, frozen=True):
    """A schema or database is made as a copy of another."""

    name: str
    source: str


class AlterColumn(_Effect, frozen=True):
    table: str
    action: Literal["add", "drop", "rename", "retype"]
    column: str
    to: str | None = None  # the new name, or the type
    after: str | None = None  # the column that it now follows; empty for the first place
    cascade: bool = False  # views that read a dropped column go too


class SetParents(_Effect, frozen=True):
    """A table gets these parents in place of those that it had."""

    table: str
    parents: tuple[Parent, ...]
    columns: tuple[Column, ...] | None = None  # of a name that is made just now; None for a table that exists


class Use(_Effect, frozen=True):
    """New defaults for the session. None leaves one as it is."""

    database: str | None = None
    search_path: tuple[str, ...] | None = None
    local: bool = False  # only until the transaction ends
    resets: bool = False  # back to what the session began with


class Prepare(_Effect, frozen=True):
    name: str
    sql: str


class Execute(_Effect, frozen=True):
    name: str


class Define(_Effect, frozen=True):
    """A routine is made. Its body stays in the statement's text."""

    name: str
    member: int  # its place among the statement's definitions
    table: str | None = None  # of a trigger or a rule


class AlterRoutine(_Effect, frozen=True):
    action: Literal["drop", "rename", "disable", "enable"]
    name: str | None  # of a routine or a package; None for all the triggers of `table`
    kinds: tuple[str, ...]
    table: str | None = None
    types: tuple[str, ...] | None = None  # of one overload's parameters
    to: str | None = None


class Call(_Effect, frozen=True):
    """A routine's body runs here, before the statement's other effects."""

    name: str
    key: str  # as in its signature
    inputs: tuple[Create | Write, ...] = ()  # they set its parameters
    outputs: tuple[tuple[str, str], ...] = ()  # an OUT parameter, and the caller's variable that takes it
    result: Create | None = None  # the caller's variable that takes what it returns, if that is used
    is_scalar: bool = False  # so its filters decide one value, and not the caller's rows


Effect = (
    Create
    | Write
    | Read
    | Drop
    | Undrop
    | Rename
    | Locate
    | CreateContainer
    | CloneContainer
    | AlterColumn
    | SetParents
    | Use
    | Prepare
    | Execute
    | Define
    | AlterRoutine
    | Call
)


class Analysis(NamedTuple):
    """A statement's effects, which hold for as long as its lookups find the same schemas."""

    part: str  # which statement of the shape
    context: Context
    lookups: tuple[tuple[str, bytes], ...]  # each name, and the fingerprint of what was found
    effects: tuple[Effect, ...]
