"""Stage 4: apply each deed to the graph, and say what came of each run."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from harvester.dialects import Rules
from harvester.lineage.model import Doubt
from harvester.replay import renames, writes
from harvester.replay.actions import NOWHERE, Action, Alter, Deed, Fill, Look, Moves, Relist, Remove, Restore
from harvester.replay.analyses import digest
from harvester.replay.events import DAY, Checkpoint, Retirement, Run, Step
from harvester.replay.graph import Graph, GraphState
from harvester.replay.history import Moment
from harvester.replay.rows import Rows
from harvester.replay.table_lineage import (
    Columns,
    Content,
    as_declared,
    columns_through,
    is_unresolved,
    through,
    with_spellings,
    without_self,
)
from harvester.replay.tables import DBT_MODELS, GENERATED, PIPE, Share, Sighting

# A catalog rewrites a view's SQL. Where the log gave the definition lately, the log's text is the better one.
_LOGGED_LATELY = 2 * DAY


class Reading(NamedTuple):
    columns: Columns = frozenset()
    doubts: frozenset[Doubt] = frozenset()

    @property
    def outcome(self) -> str:
        if self.columns:
            return "read"
        return "not_understood" if self.doubts else "none"


@dataclass(slots=True)
class Outcome:
    run: Run
    has_lineage: bool = False
    in_doubt: bool = False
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
        return "not_understood" if self.in_doubt else self.reading.outcome


class Fold:
    def __init__(self, rules: Rules, states: dict[str, bytes]) -> None:
        saved = states.get("fold")
        self.graph = Graph(rules, msgspec.msgpack.decode(saved, type=GraphState) if saved else GraphState())
        self.rows = Rows()

    def outcomes(self, items: Iterable[Deed | Retirement | Checkpoint]) -> Iterator[Outcome]:
        current: Outcome | None = None
        for item in items:
            if isinstance(item, Retirement):
                writes.retire(self.graph, item)
            elif isinstance(item, Checkpoint):
                self.rows.take_settled(self.graph.state, item.at)
                self.graph.forget(item.at)
                item.states["fold"] = msgspec.msgpack.encode(self.graph.state)
            elif item.step is None:
                for action in item.actions:
                    self._change(action, Moment(item.at, None, None))
            else:
                if current is None or current.run is not item.step.run:
                    if current:
                        yield current
                    current = Outcome(item.step.run)
                self._apply(item, item.step, current)
        if current:
            yield current

    def _apply(self, deed: Deed, step: Step, outcome: Outcome) -> None:
        run = step.run
        moment = Moment(run.at, None if run.origin == "catalog" else run.query_id, run.user_name)
        for number, action in enumerate(deed.actions):
            if isinstance(action, Look):
                self._look(action, outcome)
            elif isinstance(action, Fill):
                if deed.took_effect:
                    self._fill(action, step, number, moment, outcome)
                target = self.graph.shown_name(action.table)
                if target and target not in outcome.targets:
                    outcome.targets.append(target)
            else:
                self._change(action, moment)
        outcome.undone |= step.undone and not (
            deed.actions and all(isinstance(a, Look) for a in deed.actions)
        )

    def _look(self, look: Look, outcome: Outcome) -> None:
        sources = self.graph.sources(look.sources)
        columns = columns_through(look.read.columns, sources) if sources else look.read.columns
        before = outcome.reading
        outcome.reading = Reading(
            before.columns | columns if before.columns else columns, before.doubts | look.read.doubts
        )

    def _fill(self, fill: Fill, step: Step, number: int, moment: Moment, outcome: Outcome) -> None:
        run = step.run
        if run.origin == "catalog" and self._is_logged_lately(fill.table, run.at):
            return
        if fill.write is None:
            writes.fill(self.graph, fill, "", None, moment)
            return
        sources = self.graph.sources(fill.sources, own=None if fill.replaces else fill.table)
        content = Content(fill.write.flows, fill.write.doubts)
        if sources:
            content = through(content, sources)
        if fill.respelling:
            content = with_spellings(content, fill.respelling)
        derives = fill.write.derives
        if run.writer and run.writer.startswith(DBT_MODELS) and not (fill.replaces or derives):
            content = without_self(content, fill.table)
        if run.origin == "declared":
            content = content._replace(flows=as_declared(content.flows))
        seen_at = run.started_at or run.at if run.origin == "catalog" else run.at
        share = Share(
            content,
            Sighting(seen_at, run.query_id, run.user_name, run.writer),
            GENERATED if derives else PIPE if fill.write.lasting and not fill.create else step.verb,
            run.session,
            run.run_id,
            fill.write.lasting or derives or run.origin != "log",
            run.origin,
            fill.write.overwrites,
            run.started_at,
        )
        # Runs of one shape that read differently named tables are different statements.
        generated = [source for _, source in sources if isinstance(source, str)] if run.names else ()
        key = "|".join((run.writer or "", _statement_id(run), str(step.index), str(number), *generated))
        writes.fill(self.graph, fill, key, share, moment)
        if is_unresolved(content):
            outcome.in_doubt = True
        elif content.flows:
            outcome.has_lineage = True
            if run.writer and fill.table != NOWHERE:
                writes.writer_resolved(self.graph, share, moment)

    def _is_logged_lately(self, name: str, now: int) -> bool:
        table = self.graph.state.tables.get(name)
        shares = table.shares.values() if table else ()
        return any(
            s.origin == "log" and not s.content.doubts and now - s.seen.at < _LOGGED_LATELY for s in shares
        )

    def _change(self, action: Action, moment: Moment) -> None:
        match action:
            case Remove():
                writes.remove(self.graph, action, moment)
            case Restore():
                writes.restore(self.graph, action, moment)
            case Moves():
                renames.move(self.graph, action.moves, moment)
            case Alter():
                renames.alter(self.graph, action, moment)
            case Relist():
                renames.relist(self.graph, action, moment)


def _statement_id(run: Run) -> str:
    """Statements whose text is hidden all have one shape, and only their records tell them apart."""
    shape = run.shape
    if run.record and (shape.context.problem or not shape.parts[0].sql):
        return digest(run.record).hex()
    return shape.shape_id
