"""What a replay takes, in time order. Times are microseconds since the epoch, in UTC."""

from dataclasses import dataclass, field
from typing import NamedTuple

from harvester.lineage.model import Context, TableSchema
from harvester.replay.saved import Differences, entry_of
from harvester.scripts.script import Part

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

LOOKAHEAD = DAY // 2  # of the two stages that judge a statement by what comes after it
# A catalog rewrites a view's SQL. Where the log gave the definition lately, the log's text is the better one.
LOGGED_LATELY = 2 * DAY
UNDROP_WITHIN = 90 * DAY  # Snowflake's longest Time Travel


@dataclass(frozen=True, slots=True)
class Shape:
    """What the queries that differ only in their literals share."""

    shape_id: str
    context: Context
    parts: tuple[Part, ...]


class LoggedQuery(NamedTuple):
    """One row of a log: one run of a shape. The fields are those of `runs` in lake/tables.sql."""

    at: int
    query_id: str
    shape: Shape
    started_at: int | None = None
    origin: str = "log"
    user_name: str | None = None
    session: str = ""
    transaction_id: str | None = None
    status: str = "success"
    writer: str | None = None
    run_id: str | None = None
    names: list[str] | None = None
    record: str | None = None
    parent: Shape | None = None  # of the script or call that ran it
    has_children: bool = False


class Listing(NamedTuple):
    """A catalog lists a table differently from before, or, with no schema, no longer."""

    at: int
    table: str
    schema: TableSchema | None
    previous: TableSchema | None
    dated: bool
    lag: int = 0  # it may describe any time this long before `at`
    # The columns that it lacks and a later catalog lists again. This one was then cut short, or half blind.
    missed: frozenset[str] = frozenset()


class Tally(NamedTuple):
    """What the warehouse says happened to a table in a period, once the log has passed that."""

    at: int
    table: str
    kind: str  # changed, loaded or unseen, as in records.TALLIES; or misnamed, which takes a change back
    since: int
    period: str = ""  # in words
    writer: str | None = None
    source: str | None = None


class ScriptReplaced(NamedTuple):
    """An input with no times has a new version: what its writers did before it ends."""

    at: int
    writers: frozenset[str]


@dataclass(slots=True)
class Checkpoint:
    """Passes through the stages like any event, and each adds its state as of `at`."""

    at: int
    differences: Differences = field(default_factory=dict)  # from the checkpoint before

    def save(self, part: str, state: object) -> None:
        """For `saved.restored`."""
        self.differences[part] = {"": entry_of(state)}


class Caller(NamedTuple):
    """How a statement of a routine's body came to run."""

    run: LoggedQuery  # the logged query that it all began with
    site: str  # the calls that led here
    is_unsure: bool = False  # one of them is in a branch
    version: str = ""  # of the routine


@dataclass(slots=True)
class Statement:
    """One plain statement of a run."""

    run: LoggedQuery
    index: int
    verb: str
    undone: bool = False  # by a ROLLBACK
    awaits_commit: bool = False  # it is undone unless a COMMIT follows
    in_transaction: bool = False  # one that a BEGIN opened
    caller: Caller | None = None  # then `run` has the routine as its shape and writer

    @property
    def at(self) -> int:
        return self.run.at

    @property
    def part(self) -> Part:
        return self.run.shape.parts[self.index]

    @property
    def logged(self) -> LoggedQuery:
        return self.caller.run if self.caller else self.run

    @property
    def is_unsure(self) -> bool:
        """Whether it may not have run."""
        return self.part.conditional or bool(self.caller and self.caller.is_unsure)


Marker = Listing | Tally | ScriptReplaced | Checkpoint
