"""Stage 4: apply each statement to the graph, and say what came of each run."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from harvester.dialects import Rules
from harvester.lineage.model import Gap, Joins, Read, Write
from harvester.names import called_function, is_dbt_model, is_variable, without_session
from harvester.replay import renames, tallies, writes
from harvester.replay.actions import (
    NOWHERE,
    Action,
    BoundAlter,
    BoundCovered,
    BoundDeclared,
    BoundDrop,
    BoundListing,
    BoundLocate,
    BoundRead,
    BoundRedefined,
    BoundRename,
    BoundStatement,
    BoundTally,
    BoundUndrop,
    BoundWrite,
)
from harvester.replay.analyses import digest
from harvester.replay.events import LOGGED_LATELY, Checkpoint, LoggedQuery, ScriptReplaced, Statement
from harvester.replay.failures import QueryError
from harvester.replay.graph import Graph, GraphState
from harvester.replay.history import Moment
from harvester.replay.recorded_names import has_bound_names
from harvester.replay.rows import Rows
from harvester.replay.saved import Saved
from harvester.replay.table_lineage import (
    Columns,
    Sources,
    TableLineage,
    as_declared,
    as_filled,
    as_values,
    columns_through,
    is_unresolved,
    joins_through,
    tables_read,
    through,
    with_spellings,
    without_bare_tables,
    without_self,
)
from harvester.replay.tables import GENERATED, PIPE, Contribution, LastRun

AT_SITE = "|called at "  # in the key of a routine's write that depends on its caller


class Reading(NamedTuple):
    columns: Columns = frozenset()
    gaps: frozenset[Gap] = frozenset()
    joins: Joins = frozenset()

    @classmethod
    def of(cls, read: Read, sources: Sources) -> "Reading":
        """In stored tables, given what the read's own names stand for."""
        if not sources:
            return cls(read.columns, read.gaps, read.joins)
        return cls(columns_through(read.columns, sources), read.gaps, joins_through(read.joins, sources))

    @property
    def outcome(self) -> str:
        if self.columns:
            return "read"
        return "not_understood" if self.gaps else "none"


@dataclass(slots=True)
class Outcome:
    run: LoggedQuery
    has_lineage: bool = False
    has_gap: bool = False
    undone: bool = False
    targets: list[str] = field(default_factory=list)
    reading: Reading = field(default_factory=Reading)

    @property
    def outcome(self) -> str:
        if self.run.status != "success":
            return self.run.status
        if self.has_lineage:
            return "lineage"
        if self.undone:
            return "rolled_back"
        return "not_understood" if self.has_gap else self.reading.outcome


class Fold:
    def __init__(self, rules: Rules, saved: Saved) -> None:
        self.graph = Graph(rules, GraphState(saved))
        self.settled = Rows()

    def outcomes(self, items: Iterable[BoundStatement | ScriptReplaced | Checkpoint]) -> Iterator[Outcome]:
        current: Outcome | None = None
        for item in items:
            if isinstance(item, ScriptReplaced):
                writes.replace_script(self.graph, item)
            elif isinstance(item, Checkpoint):
                self.settled.take_settled(self.graph.state, item.at)
                self.graph.state.save(item)
            elif item.statement is None:
                for action in item.actions:
                    self._change(action, Moment(item.at, None, None))
            else:
                if current is None or current.run is not item.statement.logged:
                    if current:
                        yield current
                    current = Outcome(item.statement.logged)
                try:
                    self._apply(item, item.statement, current)
                except Exception as error:
                    raise QueryError(current.run) from error
        if current:
            yield current

    def _apply(self, bound: BoundStatement, statement: Statement, outcome: Outcome) -> None:
        run = statement.run
        moment = Moment(run.at, None if run.origin == "catalog" else run.query_id, run.user_name)
        for number, action in enumerate(bound.actions):
            if isinstance(action, BoundRead):
                self._read(action, bound, outcome)
            elif isinstance(action, BoundWrite):
                if bound.took_effect:
                    self._write(action, statement, number, moment, outcome)
                target = self.graph.shown_name(action.table)
                if target and target not in outcome.targets:
                    outcome.targets.append(target)
            else:
                self._change(action, moment)
        outcome.has_lineage |= bound.declares
        outcome.undone |= statement.undone and not (
            bound.actions and all(isinstance(a, BoundRead) for a in bound.actions)
        )

    def _read(self, action: BoundRead, bound: BoundStatement, outcome: Outcome) -> None:
        sources = self.graph.sources(action.sources)
        old, new = outcome.reading, Reading.of(action.read, sources)
        for name, result in sources:
            # A write has the gaps of the functions that it calls. With no write, they are the read's.
            if isinstance(result, str) or not (result.gaps and called_function(name)):
                continue
            if not any(isinstance(other, BoundWrite) for other in bound.actions):
                new = new._replace(gaps=new.gaps | result.gaps)
        if any(old):
            new = Reading(old.columns | new.columns, old.gaps | new.gaps, old.joins | new.joins)
        outcome.reading = new

    def _write(
        self, action: BoundWrite, statement: Statement, number: int, moment: Moment, outcome: Outcome
    ) -> None:
        run = statement.run
        if run.origin == "catalog" and not statement.caller and self._is_logged_lately(action.table, run.at):
            return
        if action.write is None:
            writes.write(self.graph, action, "", None, moment)
            return
        sources = self.graph.sources(action.sources, own=None if action.replaces else action.table)
        lineage, derives = _lineage(action, action.write, sources, run), action.write.derives
        seen_at = run.started_at or run.at if run.origin == "catalog" else run.at
        contribution = Contribution(
            lineage,
            LastRun(seen_at, run.query_id, run.user_name, run.writer),
            GENERATED if derives else PIPE if action.write.lasting and not action.create else statement.verb,
            run.session,
            run.run_id,
            action.write.lasting or derives or run.origin != "log",
            run.origin,
            action.write.overwrites,
            run.started_at,
            statement.caller.run.writer if statement.caller else None,
        )
        # Runs of one shape that read differently named tables are different statements.
        generated = [source for _, source in sources if isinstance(source, str)] if run.names else []
        if run.record and has_bound_names(statement.part.sql):
            generated = list(tables_read(*lineage))
        text = (statement.caller and statement.caller.version) or _statement_id(run)
        key = "|".join((run.writer or "", text, str(statement.index), str(number), *generated))
        if statement.caller and any(isinstance(s, str) or tables_read(*s) for _, s in sources):
            key += AT_SITE + statement.caller.site  # another caller may hand it other columns
        writes.write(self.graph, action, key, contribution, moment)
        if statement.caller and is_variable(without_session(action.table)):
            return
        if is_unresolved(lineage):
            outcome.has_gap = True
        elif lineage.edges:
            outcome.has_lineage = True
            if run.writer and action.table != NOWHERE:
                writes.writer_resolved(self.graph, contribution, moment)

    def _is_logged_lately(self, name: str, now: int) -> bool:
        table = self.graph.state.tables.get(name)
        contributions = table.contributions.values() if table else ()
        return any(
            old.origin == "log" and not old.lineage.gaps and now - old.last_run.at < LOGGED_LATELY
            for old in contributions
        )

    def _change(self, action: Action, moment: Moment) -> None:
        match action:
            case BoundDrop():
                writes.drop(self.graph, action, moment)
            case BoundUndrop():
                writes.undrop(self.graph, action, moment)
            case BoundRename():
                renames.move(self.graph, action.moves, moment)
            case BoundAlter():
                renames.alter(self.graph, action, moment)
            case BoundLocate():
                self.graph.locate(action.table, action.location, moment.at)
            case BoundTally():
                tallies.apply(self.graph, action, moment)
            case BoundListing():
                renames.relist(self.graph, action, moment)
            case BoundDeclared():
                self.graph.declare(action.writes, moment)
            case BoundRedefined():
                self.graph.changes.redefine(action.routine, action.before, action.after, moment)
            case BoundCovered():
                writes.covered(self.graph, action, moment)


def _lineage(action: BoundWrite, write: Write, sources: Sources, run: LoggedQuery) -> TableLineage:
    lineage = TableLineage(write.edges, write.gaps)
    if sources:
        lineage = through(lineage, sources)
        if any(called_function(name) for name, _ in sources):
            lineage = without_bare_tables(lineage)
    if action.respelling:
        lineage = with_spellings(lineage, action.respelling)
    if action.is_scalar:
        lineage = as_values(lineage)
    if is_dbt_model(run.writer):
        lineage = as_filled(lineage)
        if not (action.replaces or write.derives):
            lineage = without_self(lineage, action.table)
    if run.origin == "declared":
        lineage = lineage._replace(edges=as_declared(lineage.edges))
    return lineage


def _statement_id(run: LoggedQuery) -> str:
    """Statements whose text is hidden all have one shape, and only their records tell them apart."""
    shape = run.shape
    if run.record and (shape.context.problem or not shape.parts[0].sql):
        return digest(run.record).hex()
    return shape.shape_id
