"""Holding what the warehouse says happened to its tables against the log. docs/holes.md has the rules."""

from collections.abc import Iterable, Iterator

from msgspec import Struct, field

from harvester.lineage.model import Edge, Gap
from harvester.names import is_location, is_temporary, without_session
from harvester.replay.actions import (
    NOWHERE,
    BoundDrop,
    BoundRename,
    BoundStatement,
    BoundTally,
    BoundUndrop,
    BoundWrite,
)
from harvester.replay.catalog import Catalog
from harvester.replay.events import DAY, HOUR, Checkpoint, ScriptReplaced, Statement, Tally
from harvester.replay.evidence import Views
from harvester.replay.graph import Graph
from harvester.replay.history import UNLOGGED, Moment
from harvester.replay.saved import Saved, restored
from harvester.replay.table_lineage import TableLineage
from harvester.replay.tables import PIPE, Contribution, LastRun, Table

SLACK = HOUR  # a write this near to a period may be what the warehouse counted in it


class _State(Struct):
    written: dict[str, int] = field(default_factory=dict)  # when the log last changed each table
    # The same for temporary and dropped tables, which are remembered for a day. Each run may name new ones.
    brief: dict[str, int] = field(default_factory=dict)
    uncommitted: dict[str, set[str]] = field(default_factory=dict)  # by session
    holes: dict[str, int] = field(default_factory=dict)  # when each table's first unexplained change began


class Tallies:
    """Follows binding step by step, so that its catalog is of each tally's time."""

    def __init__(self, catalog: Catalog, views: Views, saved: Saved) -> None:
        self._state = restored(saved, "tallies", _State)
        self._catalog, self._views = catalog, views

    def unexplained(
        self, items: Iterable[BoundStatement | Tally | ScriptReplaced | Checkpoint]
    ) -> Iterator[BoundStatement | ScriptReplaced | Checkpoint]:
        for item in items:
            if isinstance(item, Tally):
                if action := self._judge(item):
                    yield BoundStatement(item.at, None, [action])
                continue
            if isinstance(item, Checkpoint):
                self._state.brief = {key: at for key, at in self._state.brief.items() if item.at - at <= DAY}
                item.save("tallies", self._state)
            elif isinstance(item, BoundStatement) and item.statement and item.statement.run.origin == "log":
                if misnamed := list(self._misnamed(item)):
                    yield BoundStatement(item.at, None, [*misnamed])
                self._note(item, item.statement)
            yield item

    def _misnamed(self, bound: BoundStatement) -> Iterator[BoundTally]:
        """A tally has the name of the time when it was read, so a swap puts a write under the other name."""
        holes, key = self._state.holes, self._catalog.first_catalog.key
        for action in bound.actions if holes and bound.took_effect else ():
            if isinstance(action, BoundDrop) or (isinstance(action, BoundWrite) and action.create):
                holes.pop(key(action.table), None)
            elif isinstance(action, BoundRename):
                for move in action.moves:
                    since = holes.get(key(move.to))
                    if since and bound.at - DAY <= since <= self._state.written.get(key(move.table), 0):
                        del holes[key(move.to)]
                        yield BoundTally(move.to, Tally(bound.at, move.to, "misnamed", since))
                moved = {key(move.to): holes.pop(key(move.table), 0) for move in action.moves}
                holes.update((name, since) for name, since in moved.items() if since)

    def _note(self, bound: BoundStatement, statement: Statement) -> None:
        state, key = self._state, self._catalog.first_catalog.key
        names = list(_changed(bound, self._views))
        if statement.verb in ("commit", "rollback"):  # the warehouse counts a write when it is committed
            held = state.uncommitted.pop(statement.run.session, ())
            names += held if statement.verb == "commit" else ()
        elif names and statement.in_transaction:
            state.uncommitted.setdefault(statement.run.session, set()).update(names)
        for name in names:
            if is_temporary(name):  # the warehouse counts their rows too, under their plain names
                state.brief[key(without_session(name))] = bound.at
            elif statement.verb == "drop":
                state.written.pop(key(name), None)
                state.brief[key(name)] = bound.at
            else:
                state.written[key(name)] = bound.at

    def _judge(self, tally: Tally) -> BoundTally | None:
        catalog, written = self._catalog, self._state.written
        name, since = catalog.name(tally.table), tally.since - SLACK
        exists = bool(catalog.find(name)) or name in catalog.state.mentioned
        key = catalog.first_catalog.key(name)
        lately = max(since, tally.at - DAY)
        is_explained = written.get(key, since - 1) >= since or self._state.brief.get(key, since - 1) >= lately
        if tally.kind == "changed":
            # A table that is not known is outside what is harvested.
            is_hole = exists and not is_explained and written.get(NOWHERE, since - 1) < since
            if not is_hole:
                return None
            self._state.holes.setdefault(key, since)
            return BoundTally(name, tally)
        if is_explained and not exists:  # it was dropped or renamed since
            return None
        catalog.state.mentioned.add(name)
        written[key] = tally.at
        return BoundTally(name, tally)


def _changed(bound: BoundStatement, views: Views) -> Iterator[str]:
    for action in bound.actions:
        if isinstance(action, BoundRename):
            yield from (name for move in action.moves for name in (move.table, move.to))
        elif not isinstance(action, BoundWrite | BoundDrop | BoundUndrop):
            continue
        elif bound.took_effect or action.table == NOWHERE:  # a failed call may have committed a part
            names = [action.table]
            # A write to a view goes to a table under it.
            for name in names if isinstance(action, BoundWrite) and not action.create else ():
                names += set(views[name].sources).difference(names) if name in views else ()
            yield from names


def apply(graph: Graph, action: BoundTally, moment: Moment) -> None:
    """A tally is a contribution like a statement's: it follows a rename, and ends with its table's rows."""
    name, tally = action.table, action.tally
    table = graph.tables.setdefault(name, Table())
    if table.hidden or (tally.kind != "unseen" and table.with_verb(PIPE)):
        return
    if tally.kind == "misnamed":
        kept = {key: old for key, old in table.contributions.items() if old.verb != "changed"}
        graph.set_contributions(name, kept, moment)
        return
    key = "|".join(("tally", tally.kind, tally.writer or "", tally.source or ""))
    if tally.kind == "loaded":
        edges = {Edge(None, None, None, "input", evidence="warehouse")}
        if tally.source:
            edges.add(Edge(tally.source, None, None, "direct", evidence="warehouse"))
        lineage = TableLineage(frozenset(edges))
    elif tally.kind == "unseen":
        detail = f"{tally.writer or 'something'} wrote it, and left no statement in the log"
        lineage = TableLineage(gaps=frozenset({Gap("sources_unknown", detail)}))
    elif table.kind not in ("table", "clone") or _is_origin(table):
        return
    elif key in table.contributions:  # one gap, however often it happens
        lineage = table.contributions[key].lineage
    else:
        lineage = TableLineage(gaps=frozenset({Gap(UNLOGGED, f"it changed between {tally.period} UTC")}))
    new = Contribution(lineage, LastRun(tally.at, "", None, tally.writer), tally.kind, "", None, False, "log")
    graph.set_contributions(name, table.contributions | {key: new}, moment)


def _is_origin(table: Table) -> bool:
    edges = [edge for old in table.contributions.values() for edge in old.lineage.edges]
    is_derived = any(edge.source_table and not is_location(edge.source_table) for edge in edges)
    return not is_derived and any(edge.kind == "input" for edge in edges)
