"""What binding makes of a statement's effects: actions on tables, under their stored names."""

from dataclasses import dataclass, field

from harvester.lineage.model import AlterColumn, Create, Gap, Read, TableSchema, Write
from harvester.replay.columns import Respelling
from harvester.replay.events import Listing, Statement, Tally
from harvester.replay.tables import Contributions

# Holds the gaps of statements whose target is not known.
NOWHERE = ""


@dataclass(slots=True)
class Life:
    """A table's time under one name, as judged by what comes next."""

    hidden: bool = False
    becomes: str | None = None  # it is being built under a working name


@dataclass(slots=True)
class BoundWrite:
    """A `Create`, a `Write`, or both, as in CREATE TABLE AS."""

    table: str
    create: Create | None = None
    write: Write | None = None
    sources: dict[str, str] = field(default_factory=dict)  # each name in `write` to the stored one
    replaces: bool = False
    old: TableSchema | None = None  # the columns before and after a `Create`
    new: TableSchema | None = None
    life: Life = field(default_factory=Life)
    respelling: Respelling = ()
    is_scalar: bool = False  # a function's result: its filters decide a value, and no rows


@dataclass(slots=True)
class BoundRead:
    read: Read
    sources: dict[str, str]


@dataclass(slots=True)
class BoundDrop:
    table: str
    old: TableSchema | None
    cascade: bool = False
    is_mentioned: bool = False  # a write has named it, so it did exist


@dataclass(slots=True)
class BoundUndrop:
    table: str
    new: TableSchema | None


@dataclass(slots=True)
class Move:
    """One table takes another name."""

    table: str
    to: str
    schema: TableSchema | None
    name_is_retaken: bool = False
    life: Life = field(default_factory=Life)
    respelling: Respelling = ()


@dataclass(slots=True)
class BoundRename:
    """One for a rename; two, at once, for a swap."""

    moves: tuple[Move, ...]


@dataclass(slots=True)
class BoundAlter:
    table: str
    change: AlterColumn
    old: TableSchema | None
    name_is_retaken: bool = False  # another column gets the name that this one gives up


@dataclass(slots=True)
class BoundListing:
    """A catalog lists a table with other columns than the replay knew."""

    listing: Listing
    old: TableSchema | None


@dataclass(slots=True)
class BoundDeclared:
    """What some routines would write, by routine and table. It replaces what each declared before."""

    writes: dict[str, dict[str, Contributions]]


@dataclass(slots=True)
class BoundRedefined:
    """A routine has a new body. These are the first statements that differ."""

    routine: str
    before: str | None
    after: str | None


@dataclass(slots=True)
class BoundCovered:
    """A call's children are in the log, so these gaps of its earlier runs are over."""

    gaps: frozenset[Gap]
    routines: frozenset[str]


@dataclass(slots=True)
class BoundLocate:
    table: str
    location: str | None


@dataclass(slots=True)
class BoundTally:
    """One that the log does not account for."""

    table: str
    tally: Tally


Action = (
    BoundLocate
    | BoundTally
    | BoundWrite
    | BoundRead
    | BoundDrop
    | BoundUndrop
    | BoundRename
    | BoundAlter
    | BoundListing
    | BoundDeclared
    | BoundRedefined
    | BoundCovered
)


@dataclass(slots=True)
class BoundStatement:
    """A statement with its actions. There is no statement where a catalog or the clock is the cause."""

    at: int
    statement: Statement | None
    actions: list[Action]
    took_effect: bool = True
    declares: bool = False  # it defines a routine that writes
