"""Stage 2: analyse each statement against the schemas of its time, and turn its effects into actions."""

import dataclasses
from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Struct, field

from harvester.dialects import rules
from harvester.lineage import model
from harvester.lineage.model import TableSchema
from harvester.names import routines_named
from harvester.replay import ddl
from harvester.replay.acting import actions_of, attempts
from harvester.replay.actions import Action, BoundCovered, BoundDrop, BoundListing, BoundStatement
from harvester.replay.analyses import Analyses
from harvester.replay.calls import Calls
from harvester.replay.catalog import Catalog, FirstCatalog
from harvester.replay.children import Parent
from harvester.replay.declaring import Declaring, ViewOfFunctions
from harvester.replay.earlier import Earlier
from harvester.replay.effects import effects_of
from harvester.replay.events import (
    DAY,
    Caller,
    Checkpoint,
    Listing,
    LoggedQuery,
    Marker,
    ScriptReplaced,
    Statement,
    Tally,
)
from harvester.replay.evidence import View, changed_views
from harvester.replay.failures import QueryError
from harvester.replay.routines import Routines, RoutinesState, defined_by, made_by
from harvester.replay.saved import Saved, restored
from harvester.replay.sessions import NameResolver, Session
from harvester.scripts.verbs import CONTROL_VERBS, verb_of

SESSION_IDLE = 3 * DAY


class _State(Struct):
    sessions: dict[str, Session] = field(default_factory=dict)
    views_of_functions: dict[str, ViewOfFunctions] = field(default_factory=dict)


class Binder:
    def __init__(self, first_catalog: FirstCatalog, analyses: Analyses, shards: bool, saved: Saved) -> None:
        self._state = restored(saved, "binding", _State)
        self._analyses = analyses
        self.catalog = Catalog(first_catalog, saved, shards)
        self.views = restored(saved, "views", dict[str, View])
        self.earlier_views = Earlier[View | None]()
        self.routines = Routines(restored(saved, "routines", RoutinesState), self.catalog.missed)
        self.declaring = Declaring(self.catalog, self.routines, self._state.views_of_functions, analyses)

    @property
    def sessions(self) -> list[str]:
        return list(self._state.sessions)

    @property
    def shape_ids(self) -> set[str]:
        """Those that the analyses of bodies and views are kept under."""
        temporary = (r for session in self._state.sessions.values() for r in session.routines.values())
        return {
            found.shape_id for found in (*self.routines, *temporary, *self._state.views_of_functions.values())
        }

    def foresee(self, runs: Iterable[LoggedQuery]) -> None:
        """Take the definitions in catalogs and files ahead of their time: see `Routines.foresee`."""
        sessions, foreseen = dict[str, Session](), []
        for run in runs:
            names = self._names(run, sessions.setdefault(run.session, Session()))
            for index, part in enumerate(run.shape.parts):
                statement = Statement(run, index, verb_of(part.sql))
                if statement.verb in ("use", "set") or defined_by(part, run.shape):
                    for effect in effects_of(statement, str(index), names, self._analyses):
                        if isinstance(effect, model.Use):
                            actions_of((effect,), statement, names)
                        elif isinstance(effect, model.Define):
                            context = self.catalog.settled(names.session.context(run.shape.context))
                            routine = made_by(effect, statement, context)
                            foreseen += [routine] * self.routines.foresee(routine)
        for routine in foreseen:
            self.declaring.defined(routine)
        self.routines.changed.clear()

    def bind(
        self, items: Iterable[Statement | Marker]
    ) -> Iterator[BoundStatement | Tally | ScriptReplaced | Checkpoint]:
        today = None
        for item in items:
            if item.at != self.catalog.now or isinstance(item, Checkpoint):
                yield from self._settle()
            if item.at // DAY != today:
                today = item.at // DAY
                yield self._expire(today * DAY)
            self.catalog.now = self.routines.now = item.at
            if isinstance(item, Statement):
                try:
                    bound = self._bind(item)
                except Exception as error:
                    raise QueryError(item.run) from error
                yield from bound
            elif isinstance(item, Listing):
                yield self._relist(item)
            else:
                if isinstance(item, Checkpoint):
                    self.catalog.save(item)
                    item.save("binding", self._state)
                    item.save("views", self.views)
                    item.save("routines", self.routines.state)
                elif isinstance(item, ScriptReplaced):
                    self.declaring.replace_script(item)
                yield item
        yield from self._settle()

    def _settle(self) -> Iterable[BoundStatement]:
        if self.routines.changed or (self.catalog.changed and self.routines.state.by_name):
            return self.declaring.settle()
        self.catalog.changed.clear()
        return ()

    def _names(self, run: LoggedQuery, session: Session) -> NameResolver:
        return NameResolver(self.catalog, self.routines, run.session, session, run.names)

    def _expire(self, midnight: int) -> BoundStatement:
        state, actions = self._state, list[Action]()
        for key, session in list(state.sessions.items()):
            if session.last_at < midnight - SESSION_IDLE:
                names = NameResolver(self.catalog, self.routines, key, state.sessions.pop(key))
                actions += [BoundDrop(names.temporary(name), None) for name in session.temporary]
        self.catalog.forget(midnight)
        return self._note_views(BoundStatement(midnight, None, actions))

    def _note_views(self, bound: BoundStatement) -> BoundStatement:
        for action in bound.actions:
            for name, view in changed_views(self.views, action).items():
                if (old := self.views.pop(name, None)) != view:
                    self.earlier_views.note(name, bound.at, old)
                if view:
                    self.views[name] = view
        return bound

    def _relist(self, listing: Listing) -> BoundStatement:
        is_first = listing.previous is None and self.catalog.is_as_first_listed(listing.table)
        if is_first or (listing.lag and self.catalog.changed_since(listing.table, listing.at - listing.lag)):
            return BoundStatement(listing.at, None, [])
        if listing.missed:
            listing = _with_missed(listing, self.catalog.find(listing.table))
        is_mentioned = listing.table in self.catalog.state.mentioned
        old = self.catalog.put(listing.table, listing.schema, listing.at, logged=False)
        if listing.schema is None:
            gone = BoundDrop(listing.table, old, is_mentioned=is_mentioned)
            return BoundStatement(listing.at, None, [gone] if old or is_mentioned else [])
        return BoundStatement(listing.at, None, [BoundListing(listing, old)])

    def _bind(self, statement: Statement) -> list[BoundStatement]:
        run = statement.run
        took_effect = run.status == "success" and not statement.undone
        if (known := self._state.sessions.get(run.session)) and _ends_local_settings(statement):
            known.local_path = None
        if statement.verb in CONTROL_VERBS:
            ends = known and statement.verb in ("commit", "rollback")
            actions = ddl.end_transaction(statement, self._names(run, known)) if known and ends else []
            return [BoundStatement(run.at, statement, actions, took_effect)]
        session = known or Session()
        names = self._names(run, session)
        if run.has_children and not rules(run.shape.context.dialect).logs_part_of_calls:
            return [self._left_to_children(statement, names)]
        if run.parent:
            bound = self._as_child(statement, names, took_effect)
        else:
            bound = self._ran(statement, names, took_effect)
        if session.is_empty():
            self._state.sessions.pop(run.session, None)
        elif run.status != "failed":
            session.last_at = run.at
            self._state.sessions[run.session] = session
        return bound

    def _ran(self, statement: Statement, names: NameResolver, took_effect: bool) -> list[BoundStatement]:
        effects = effects_of(statement, str(statement.index), names, self._analyses, self.views)
        if not took_effect:
            return [BoundStatement(statement.at, statement, list(attempts(effects, statement, names)), False)]
        calls = Calls(self._analyses, self.declaring.defined)
        calls.has_children = statement.run.has_children
        calls.run(effects, statement, names)
        bound = list(map(self._note_views, calls.finish(statement)))
        for each in bound if calls.entered or self._state.views_of_functions else ():
            context = names.session.context(statement.run.shape.context)
            self.declaring.follow(each, calls.entered if each.statement is statement else [], context)
        if writer := statement.run.writer:  # a task's statements are logged under its name
            named = self.routines.state.by_name.get(routines_named(writer), ())
            calls.entered += [task for task in named if task.name == writer and task.signature.kind == "task"]
        if calls.entered or calls.hidden:
            bound.append(self._after(calls, statement))
        return bound

    def _after(self, calls: Calls, statement: Statement) -> BoundStatement:
        actions = [] if calls.is_definition else self.declaring.ran(calls.entered, statement)
        if calls.has_children:
            actions.append(BoundCovered(frozenset(calls.hidden), frozenset(r.name for r in calls.entered)))
        return BoundStatement(statement.at, statement, actions)

    def _left_to_children(self, statement: Statement, names: NameResolver) -> BoundStatement:
        parts = statement.run.shape.parts
        if any(verb_of(part.sql) not in CONTROL_VERBS for part in parts[: statement.index]):
            return BoundStatement(statement.at, statement, [])
        parent = Parent(self._analyses)
        parent.walk(statement.run.shape, statement, names)
        return self._after(parent, statement)

    def _as_child(self, statement: Statement, names: NameResolver, took_effect: bool) -> list[BoundStatement]:
        run, parent = statement.run, Parent(self._analyses, statement.part.sql)
        assert run.parent
        place = parent.walk(run.parent, statement, names)
        if place and rules(run.shape.context.dialect).logs_part_of_calls:
            return [BoundStatement(run.at, statement, [])]  # the parent runs it, with what the log leaves out
        place = place or parent.everywhere()
        own = msgspec.structs.replace(names.session, routines=place.session.routines)
        if place.session.chosen and not parent.running:
            own.chosen, own.logged = (
                place.session.chosen,
                (run.shape.context.database, run.shape.context.search_path),
            )
        if (routine := parent.running) and not run.writer:
            written = run._replace(writer=routine.name, run_id=parent.run_id(routine))
            statement = dataclasses.replace(statement, run=written, caller=Caller(run, run.parent.shape_id))
        before, after = parent.variables(statement)
        bound = self._ran(statement, place.within(place.frame, own, run.names), took_effect)
        if not place.session.chosen:
            names.session.chosen, names.session.logged = own.chosen, own.logged
        return [*before, *bound, *after]


def _with_missed(listing: Listing, known: TableSchema | None) -> Listing:
    """What it missed stays as the replay knows it, which is gone if the log dropped it."""
    if not known or not listing.schema:
        return listing._replace(schema=known)
    listed = {column.name: column for column in listing.schema.columns}
    kept = [listed.pop(c.name, c) for c in known.columns if c.name in listed or c.name in listing.missed]
    return listing._replace(schema=listing.schema._replace(columns=(*kept, *listed.values())))


def _ends_local_settings(statement: Statement) -> bool:
    """With no BEGIN, each logged message is a transaction of its own."""
    is_alone = statement.run.origin == "log" and not (statement.index or statement.in_transaction)
    return is_alone or statement.verb in ("commit", "rollback")
