"""A table as the fold holds it: what each writer last put in."""

from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct, field

from harvester.lineage.compose import merge_edges
from harvester.lineage.model import Edge
from harvester.names import is_dbt_model
from harvester.replay.events import DAY, HOUR, SECOND
from harvester.replay.table_lineage import (
    TableLineage,
    is_copy,
    is_unresolved,
    pass_through,
    renamed_column,
    tables_read,
    through,
    without_constants,
)

_SAME_RUN_FOR_SURE = 30 * SECOND
PIPE = "pipe"  # the verb of a contribution that goes on feeding a table, however often that is emptied
GENERATED = "generated"  # that of generated columns, which last until the table is made anew


class LastRun(NamedTuple):
    """The latest query that repeated an edge or a gap."""

    at: int
    query_id: str
    user_name: str | None
    writer: str | None


class Contribution(NamedTuple):
    """What one statement of one writer last put in a table."""

    lineage: TableLineage
    last_run: LastRun
    verb: str
    session: str
    run_id: str | None
    lasting: bool
    origin: str
    overwrites: tuple[str, ...] = ()
    started_at: int | None = None
    caller: str | None = None  # where the writer is a routine: the writer of the query that called it
    # Of a logged statement with no writer: its first run, and its last on each of its latest three days.
    first_at: int = 0
    days: tuple[int, ...] = ()


Contributions = dict[str, Contribution]  # by writer and shape, the latest last


class Table(Struct):
    contributions: Contributions = field(default_factory=dict)
    kind: str = "table"
    hidden: bool = False
    becomes: str | None = None
    # While it is hidden: the last name that it was shown under, and the tables that follow it from there.
    shown_as: str | None = None
    followers: list[str] = field(default_factory=list)
    location: str | None = None

    @property
    def is_view(self) -> bool:
        return self.kind in ("view", "materialized_view")

    def reads(self, name: str) -> bool:
        return any(name in tables_read(*contribution.lineage) for contribution in self.contributions.values())

    def lineage(self, name: str) -> TableLineage:
        contributions = sorted(
            self.contributions.values(), key=lambda contribution: contribution.verb == GENERATED
        )
        return _flattened(
            name, tuple((contribution.lineage, contribution.overwrites) for contribution in contributions)
        )

    def with_verb(self, verb: str) -> Contributions:
        return {
            key: contribution for key, contribution in self.contributions.items() if contribution.verb == verb
        }


@lru_cache(maxsize=4096)
def _flattened(name: str, writes: tuple[tuple[TableLineage, tuple[str, ...]], ...]) -> TableLineage:
    """All writes as one, with what the table read from itself traced to the earlier ones."""
    total = TableLineage()
    for lineage, overwrites in writes:
        if name in tables_read(*lineage):
            lineage = through(lineage, ((name, total),))
        for column in overwrites:
            total = renamed_column(total, column, None)
        total = total.joined(lineage) if total.edges or total.gaps else lineage
    return total


def with_past(new: Contribution, old: Contribution | None) -> Contribution:
    """`old` is of the same statement's last run."""
    if new.last_run.writer or new.lasting:
        return new
    at = new.last_run.at
    earlier = [day for day in old.days if day // DAY < at // DAY] if old else []
    return new._replace(first_at=old.first_at if old else at, days=(*earlier[-2:], at))


def earlier_runs(contributions: Contributions, new: Contribution) -> list[str]:
    """The contributions of a writer that its new statement supersedes."""
    if not new.last_run.writer:
        return [*_with_other_constants(contributions, new), *_edited(contributions, new)]
    own = {
        key: contribution
        for key, contribution in contributions.items()
        if contribution.last_run.writer == new.last_run.writer
    }
    if not own:
        return []
    if is_unresolved(new.lineage):
        own = {key: contribution for key, contribution in own.items() if is_unresolved(contribution.lineage)}
    if new.run_id:
        return [key for key, contribution in own.items() if contribution.run_id != new.run_id]
    ended = [contribution for contribution in own.values() if not _is_same_run(contribution, new)]
    if not ended:
        return []
    # The new run may show itself only at its second statement, as in dbt's DELETE and INSERT.
    is_new_session = all(contribution.session != new.session for contribution in ended)
    return [
        key
        for key, contribution in own.items()
        if not (is_new_session and contribution.session == new.session)
    ]


def _with_other_constants(contributions: Contributions, new: Contribution) -> list[str]:
    """A statement whose constants were edited is the same writer. Within an hour, both may be one job's."""
    edges, before = new.lineage.edges, new.last_run.at - HOUR
    return [
        key
        for key, old in contributions.items()
        if (old.last_run.writer, old.verb, len(old.lineage.edges)) == (None, new.verb, len(edges))
        and old.last_run.at <= before
        and old.lineage.edges != edges
        and without_constants(old.lineage.edges) == without_constants(edges)
    ]


def _edited(contributions: Contributions, new: Contribution) -> list[str]:
    """Routine statements that have missed two runs, in which a new one of their user did their work."""
    if len(new.days) < 2 or is_unresolved(new.lineage):
        return []

    def has_given_way(old: Contribution) -> bool:
        first, second, last = (at // DAY for at in old.days)
        return (
            new.days[-2] > old.last_run.at
            and new.days[-1] // DAY - last >= 2 * min(second - first, last - second)
            # The new text may have been tried once. Two that ran side by side are two writers.
            and new.first_at // DAY > second
            and new.last_run.user_name == old.last_run.user_name
            and (new.verb == old.verb or {new.verb, old.verb} == {"insert", "merge"})
            and _columns(old) <= _columns(new)
        )

    return [key for key, old in contributions.items() if len(old.days) == 3 and has_given_way(old)]


def _columns(contribution: Contribution) -> set[str]:
    return {found.column.lower() for some in contribution.lineage for found in some if found.column}


def _is_same_run(old: Contribution, new: Contribution) -> bool:
    """The log does not say where a run starts. One seldom repeats a verb on a table, or changes session."""
    elapsed = (new.started_at or new.last_run.at) - old.last_run.at
    if old.run_id or elapsed > HOUR:
        return False
    is_repeat = old.verb == new.verb
    if is_dbt_model(new.last_run.writer) and {old.verb, new.verb} <= {"create", "insert", "merge"}:
        # A dbt run has one such statement. A hook may insert rows of its own, but hardly merges any.
        is_repeat = _reads_tables(old) == _reads_tables(new)
        if is_repeat and new.verb == "merge" and old.verb != "insert":
            return False
    if is_repeat:
        return old.session == new.session and elapsed < _SAME_RUN_FOR_SURE
    return old.session == new.session or elapsed < 10 * _SAME_RUN_FOR_SURE


def _reads_tables(contribution: Contribution) -> bool:
    return bool(contribution.lineage.gaps or tables_read(*contribution.lineage))


def inherit(name: str, old: Contributions, new: Contributions) -> Contributions:
    """The contributions of a table that was rebuilt from the old holder of its name."""
    reading = [
        edge
        for contribution in new.values()
        if name in tables_read(*contribution.lineage)
        for edge in contribution.lineage.edges
        if edge.source_table == name and edge.kind == "direct"
    ]
    if not reading:
        return new
    if new.keys() <= old.keys():
        # The same rebuild again has been applied already: its expressions must not nest deeper each run.
        reading = [_as_copy(edge) if edge.source_column == edge.column else edge for edge in reading]
    contributions: Contributions = {}
    for key, contribution in old.items():
        lineage = _inherited(reading, contribution.lineage)
        if lineage.edges or lineage.gaps:
            contributions[key] = contribution._replace(lineage=lineage, overwrites=())
    traced = {edge.column for contribution in contributions.values() for edge in contribution.lineage.edges}
    for key, contribution in new.items():
        rest = frozenset(edge for edge in contribution.lineage.edges if not _is_replaced(edge, name, traced))
        lineage = TableLineage(rest, contribution.lineage.gaps)
        contributions[key] = contribution._replace(
            lineage=lineage.joined(contributions.pop(key).lineage) if key in contributions else lineage
        )
    return contributions


def _as_copy(edge: Edge) -> Edge:
    return edge._replace(transform="identity", expression=None, keeps_fields=False, fields=())


def _is_replaced(edge: Edge, name: str, traced: set[str | None]) -> bool:
    """An edge from the old table stays only where it says something that nothing else does."""
    if edge.source_table != name or edge.kind != "direct":
        return False
    return is_copy(edge) or (edge.column in traced and edge.source_column is not None)


def _inherited(reading: list[Edge], old: TableLineage) -> TableLineage:
    if any(edge.source_column is None and edge.column is None for edge in reading):
        return old  # a star over columns that we do not know
    written = {edge.column.lower() for edge in old.edges if edge.column}
    whole = {edge for edge in old.edges if edge.column is None and edge.kind != "indirect"}
    reading = [edge for edge in reading if edge.source_column]
    known = [
        edge._replace(evidence="both") for edge in reading if (edge.source_column or "").lower() in written
    ]
    if not known and not whole and not old.gaps:
        return TableLineage()
    edges = pass_through(known, old).edges | whole
    return TableLineage(merge_edges(edges), pass_through(reading, old).gaps)
