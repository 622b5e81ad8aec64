"""Keeps up to date what depends on definitions alone: routines that never ran, and views over functions."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from harvester.lineage.model import Context, Create, Effect, Write
from harvester.names import is_temporary, routines_named
from harvester.replay.actions import Action, BoundDeclared, BoundDrop, BoundRename, BoundStatement, BoundWrite
from harvester.replay.analyses import Analyses
from harvester.replay.calls import Calls
from harvester.replay.catalog import Catalog, short_name
from harvester.replay.effects import effects_of
from harvester.replay.events import Caller, LoggedQuery, ScriptReplaced, Shape, Statement
from harvester.replay.routines import Routine, Routines
from harvester.replay.sessions import NameResolver, Session
from harvester.replay.tables import Contributions
from harvester.replay.trials import Trial, state_of, tried
from harvester.scripts.script import Part

_ROUNDS = 8  # a table function learns its columns from the one that it reads


class ViewOfFunctions(Struct):
    """The definition of a view that calls functions, and the versions that it met."""

    shape_id: str
    context: Context
    sql: str
    index: int
    names: list[str] | None
    at: int
    query_id: str
    writer: str | None
    functions: dict[str, bytes]


class Declaring:
    def __init__(
        self, catalog: Catalog, routines: Routines, views: dict[str, ViewOfFunctions], analyses: Analyses
    ) -> None:
        self._catalog, self._routines, self._views, self._analyses = catalog, routines, views, analyses
        self._retracted = len(routines.ended)
        self._watchers: dict[str, set[str]] = {}  # by short name: the routines whose trials looked for it
        for routine in routines:
            self._watch(routine)

    def _watch(self, routine: Routine) -> None:
        for name in routine.lookups or ():
            self._watchers.setdefault(short_name(name), set()).add(routines_named(routine.name))

    def trial(self, routine: Routine) -> Trial:
        trial = tried(routine, self._catalog, self._routines, self._analyses)
        routine.read, routine.writes = trial.read, tuple(sorted(filter(None, trial.writes)))
        self._routines.learn_columns(routine, trial.columns)
        return trial

    def defined(self, routine: Routine) -> None:
        """The very next statement may select from it."""
        returns_rows = any(part.sql.startswith("SET ROWS") for part in routine.definition.body or ())
        if not routine.signature.columns and (returns_rows or routine.definition.kind == "table_function"):
            self.trial(routine)

    def ran(self, routines: list[Routine], statement: Statement) -> list[Action]:
        """A logged run says more than the definition."""
        if statement.run.origin != "log":
            return []
        first: dict[str, dict[str, Contributions]] = {r.key: {} for r in routines if r.last_run is None}
        for routine in routines:
            routine.last_run = statement.at
        return [BoundDeclared(first)] if first else []

    def follow(self, bound: BoundStatement, called: list[Routine], context: Context) -> None:
        """Note what a statement did to tables."""
        for action in bound.actions:
            if isinstance(action, BoundWrite) and action.create and not is_temporary(action.table):
                self._views.pop(action.table, None)
                if called and action.write and action.write.lasting and (statement := bound.statement):
                    run = statement.run
                    self._views[action.table] = ViewOfFunctions(
                        *(run.shape.shape_id, context, statement.part.sql, statement.index, run.names),
                        *(run.at, run.query_id, run.writer, self._versions(called)),
                    )
            elif isinstance(action, BoundDrop):
                self._views.pop(action.table, None)
            elif isinstance(action, BoundRename):
                moved = [(move.to, self._views.pop(move.table, None)) for move in action.moves]
                self._views.update((name, view) for name, view in moved if view)

    def replace_script(self, replaced: ScriptReplaced) -> None:
        self._routines.replace_script(replaced)
        for name, view in list(self._views.items()):
            if view.writer in replaced.writers and view.at < replaced.at:
                del self._views[name]

    def callers(self, routine: str) -> list[str]:
        """The routines and views whose definitions look for one of this name, and find none."""
        name = routines_named(routine)
        found = {r.name for r in self._routines if name in (r.lookups or ())}
        found.update(view for view, made in self._views.items() if name in made.functions)
        return [] if self._routines.named(name) else sorted(found)

    def _state(self, name: str) -> bytes:
        return state_of(name, self._catalog, self._routines)

    def _versions(self, routines: list[Routine]) -> dict[str, bytes]:
        return {name: self._state(name) for name in sorted({routines_named(r.name) for r in routines})}

    def settle(self) -> Iterator[BoundStatement]:
        """At the end of an instant, when all the definitions of a catalog or a folder are in."""
        routines, changed = self._routines, self._catalog.changed
        writes: dict[str, dict[str, Contributions]] = {
            r.key: {} for r, _ in routines.ended[self._retracted :]
        }
        self._retracted, redefined = len(routines.ended), set[str]()
        for _ in range(_ROUNDS):
            names = routines.changed.union(
                *(self._watchers.get(name, ()) for name in changed | routines.changed)
            )
            redefined |= routines.changed
            recent = changed | routines.changed
            changed.clear()
            routines.changed = set()
            due = [
                r
                for name in sorted(names)
                for r in routines.state.by_name.get(name, ())
                if self._is_due(r, recent)
            ]
            for routine in sorted(due, key=lambda routine: not routine.table):
                self._declare(routine, writes)
        if writes:
            yield BoundStatement(routines.now, None, [BoundDeclared(writes)])
        for name, view in self._views.items() if redefined else ():
            if any(
                self._state(f) not in (state, b"") for f, state in view.functions.items() if f in redefined
            ):
                yield from self._redefine(name, view)

    def _is_due(self, routine: Routine, changed: set[str]) -> bool:
        """A table that is gone for now, as in a rebuild, changes nothing."""
        if routine.is_package:
            return False
        return routine.lookups is None or any(
            short_name(name) in changed and self._state(name) not in (state, b"")
            for name, state in routine.lookups.items()
        )

    def _declare(self, routine: Routine, writes: dict[str, dict[str, Contributions]]) -> None:
        self._routines.remember(routines_named(routine.name))
        trial = self.trial(routine)
        routine.lookups = dict(trial.lookups)
        self._watch(routine)
        for function in trial.called[:1] if routine.table else ():
            if function.definition.kind == "function" and not function.definition.parameters:
                function.serves_trigger, writes[function.key] = True, {}
        if routine.last_run is None and not routine.serves_trigger:
            writes[routine.key] = {table: found for table, found in trial.writes.items() if found}

    def _redefine(self, name: str, view: ViewOfFunctions) -> list[BoundStatement]:
        shape = Shape(view.shape_id, view.context, (Part(view.sql),))
        run = LoggedQuery(
            self._routines.now, view.query_id, shape, None, "catalog", writer=view.writer, names=view.names
        )
        statement = Statement(run, 0, "create", caller=Caller(run, ""))
        names, calls = (
            NameResolver(self._catalog, self._routines, name, Session(), view.names),
            Calls(self._analyses),
        )
        effects = effects_of(statement, str(view.index), names, self._analyses)
        calls.run(tuple(_into(name, effect) for effect in effects), statement, names)
        view.functions = self._versions(calls.entered)
        return calls.finish(statement)


def _into(view: str, effect: Effect) -> Effect:
    """It may have been made under another name, as dbt does."""
    if isinstance(effect, Create):
        return replace(effect, table=view, if_absent=False)
    return replace(effect, table=view) if isinstance(effect, Write) else effect
