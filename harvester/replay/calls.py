"""Runs the bodies of the routines that one statement calls or fires, each in its place."""

import re
from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache

from msgspec.structs import replace

from harvester.dialects import rules
from harvester.lineage import model
from harvester.lineage.fields import path
from harvester.lineage.model import Column, Context, Create, Edge, Effect, FieldEdge, Gap, TableSchema, Write
from harvester.lineage.statements.variables import guarded
from harvester.names import (
    is_temporary,
    is_variable,
    join,
    routines_named,
    split,
    temporary_table,
    variable_table,
)
from harvester.replay import ddl
from harvester.replay.acting import actions_of, bound_write
from harvester.replay.actions import Action, BoundDrop, BoundRename, BoundStatement, BoundWrite
from harvester.replay.analyses import Analyses
from harvester.replay.effects import effects_of
from harvester.replay.events import Caller, Shape, Statement
from harvester.replay.repeats import Repeats
from harvester.replay.routines import Routine, defined_by, made_by, writes_itself
from harvester.replay.sessions import Frame, NameResolver, Rows, Session
from harvester.scripts.bodies import session_variables
from harvester.scripts.routines import RESULT
from harvester.scripts.script import Part
from harvester.scripts.verbs import CONTROL_VERBS, verb_of

MOST_STATEMENTS = 20_000  # that one logged statement may run, in all its calls
DEEPEST = 32
_ROUNDS = 3  # of a recursion: enough for a value to pass from one parameter to another
_RESULT = variable_table(RESULT)
_GUARD = "if__called"
_NEW, _OLD = ("$new", "inserted"), ("$old", "deleted")
_UNSEEN = ("procedure_call", "dynamic_sql")
_EVENT = re.compile(r"(?<!for )(?<!key )\b(insert|update|delete|truncate)\b", re.IGNORECASE)


class Calls:
    """`finish` gives what the statements that were `run` came to, bodies included."""

    def __init__(self, analyses: Analyses, defined: Callable[[Routine], None] | None = None) -> None:
        self._analyses = analyses
        self._defined = defined  # None where definitions do not count
        self.bound: list[BoundStatement] = []
        self.entered: list[Routine] = []
        self.frames: list[NameResolver] = []
        self.has_children = False  # so what a call hides is in the log
        self.hidden: set[Gap] = set()  # the gaps that its children make up for
        self._stack: list[Routine] = []
        self._repeats = Repeats()
        self._made: dict[Hashable, tuple[NameResolver, bool]] = {}  # each call's frame, and if it was whole
        self._packages: dict[str, Frame | None] = {}
        self._left = MOST_STATEMENTS
        self.is_definition = False  # of a view, whose functions give it values but do not run

    def keeps(self, effect: Effect, names: NameResolver) -> bool:
        if isinstance(effect, Write) and effect.table == "$NEW" and names.is_row(effect.table):
            # What a trigger does to a row that is already written is lost.
            return not next(r.definition.after for r in reversed(self._stack) if r.table)
        if not (self.is_definition and self._stack):
            return True
        if isinstance(effect, Create):
            return effect.temporary
        if isinstance(effect, Write):
            return bool(
                effect.table and (is_variable(effect.table) or is_temporary(names.stored(effect.table)))
            )
        return isinstance(effect, model.Call)

    def step(self, statement: Statement, key: str, names: NameResolver) -> None:
        self.run(effects_of(statement, key, names, self._analyses), statement, names)

    def run(self, effects: tuple[Effect, ...], statement: Statement, names: NameResolver) -> None:
        if not self._stack:
            self.is_definition = any(isinstance(e, Write) and (e.lasting or e.derives) for e in effects)
        elif names.has_variable(variable_table(_GUARD)):
            effects = tuple(
                guarded((e,), _GUARD)[0] if isinstance(e, Write) and not is_variable(e.table or "") else e
                for e in effects
            )
        own, actions, results = list[Effect](), list[Action](), list[str]()
        for number, effect in enumerate(effects):
            effect = self._accounted(effect, statement)
            # `SELECT … INTO NEW` sets the row that is being written, and makes no variable.
            if not self.keeps(effect, names) or (isinstance(effect, Create) and names.is_row(effect.table)):
                continue
            if isinstance(effect, model.Call):
                results += self._call(effect, number, statement, names)
            elif isinstance(effect, model.Define):
                actions += self._define(effect, statement, names)
            elif not isinstance(effect, model.AlterRoutine):
                own.append(effect)
            elif self._defined and not statement.is_unsure:
                names.session.routines.pop(routines_named(effect.name or ""), None)
                names.routines.alter(effect)
        actions += actions_of(tuple(own), statement, names)
        fired = list(self._fired(actions, statement, names)) if names.routines.triggers else []
        self._repeats.note(actions)
        dropped = [BoundDrop(table, names.put(table, None, statement.at)) for table in results]
        made = (
            defined_by(statement.part, statement.run.shape)
            if effects and isinstance(effects[0], model.Define)
            else ()
        )
        self.bound.append(
            BoundStatement(statement.at, statement, [*actions, *dropped], True, any(map(writes_itself, made)))
        )
        for trigger, frame in fired:
            site = _site(statement) if trigger.definition.instead else trigger.key
            self.enter(trigger, frame, statement, site, names)
        if self._defined:
            _follow_tables(own, actions, names)

    def finish(self, statement: Statement) -> list[BoundStatement]:
        frames = (names.frame for names in self.frames if names.frame)
        ended: list[Action] = [
            BoundDrop(temporary_table(f.key, key), None) for f in frames for key in f.variables
        ]
        return [*self.bound, BoundStatement(statement.at, statement, ended)] if ended else self.bound

    def _accounted(self, effect: Effect, statement: Statement) -> Effect:
        """A gap in a body names its routine, unless the logged children show what it hides."""
        if isinstance(effect, model.Read) and self.has_children:
            return replace(effect, gaps=frozenset(gap for gap in effect.gaps if gap.reason not in _UNSEEN))
        if not isinstance(effect, Write) or not (unseen := {g for g in effect.gaps if g.reason in _UNSEEN}):
            return effect
        if self.has_children and not effect.edges:
            self.hidden |= unseen
            return replace(effect, gaps=effect.gaps - unseen)
        if not (routine := statement.run.shape.context.routine):
            return effect
        named = {
            gap._replace(detail=f"{routine}: {gap.detail or 'it builds SQL from strings'}")
            for gap in unseen
            if gap.reason == "dynamic_sql"
        }
        return replace(effect, gaps=frozenset(g for g in effect.gaps if g.reason != "dynamic_sql") | named)

    def _define(self, effect: model.Define, statement: Statement, names: NameResolver) -> list[Action]:
        context = names.catalog.settled(names.session.context(statement.run.shape.context))
        table = effect.table and names.stored(effect.table)
        routine = made_by(replace(effect, name=names.bound(effect.name), table=table), statement, context)
        change = None
        if routine.definition.temporary:
            names.session.routines[routines_named(routine.name)] = routine
        elif self._defined and not is_temporary(table or ""):
            change = names.routines.define(routine)
        if self._defined:
            self._defined(routine)
        return [change] if change else []

    def frame(self, names: NameResolver, rows: Rows | None = None) -> NameResolver:
        """For a new call. Its settings are its own, and the session's temporary tables are shared."""
        frame, session = (
            Frame(
                f"{names.frame.key if names.frame else names.session_key} call {len(self.frames)}",
                {},
                rows or {},
            ),
            names.session,
        )
        temporary = dict(session.temporary) if self.is_definition else session.temporary
        own = Session(0, temporary, session.until_commit, session.prepared, session.routines)
        self.frames.append(names.within(frame, own, None))
        return self.frames[-1]

    def _call(self, call: model.Call, number: int, statement: Statement, names: NameResolver) -> list[str]:
        """Gives the stored name of its result."""
        routine = next(r for r in names.named(routines_named(call.name)) if r.key == call.key)
        # A trigger's function sees the trigger's rows.
        rows = names.frame.rows if names.frame and self._stack[-1:] and self._stack[-1].table else {}
        writes = {effect.table: effect for effect in call.inputs if isinstance(effect, Write)}
        creates = [effect for effect in call.inputs if isinstance(effect, Create)]
        inputs = [*((create, writes[create.table]) for create in creates), *_guards(statement, names)]
        key = self._repeats.key(
            ((create.table, bound_write(write, statement, names)) for create, write in inputs),
            *(routine.key, routine.version, statement.is_unsure, *rows.items()),
            *(create.columns for create in creates),
            names.session.context(statement.run.shape.context).search_path,
        )
        if (made := self._made.get(key)) is None:
            callee = self.frame(names, rows)
            for create, write in inputs:
                self.fill(create, write, statement, names, callee)
            made = callee, self.enter(routine, callee, statement, f"{_site(statement)}:{number}", names)
        callee, is_whole = made
        if all(other is not routine for other in self._stack):  # else its recursion may have been cut short
            self._made[key] = made
        for parameter, variable in call.outputs:
            found = callee.find(parameter) or TableSchema(parameter, ())
            create = Create(variable, found.columns, found.complete, temporary=True)
            self.fill(create, _copy(found, create), statement, callee, names)
        if not call.result:
            return []
        result = _copy(callee.find(_RESULT) or TableSchema(_RESULT, ()), call.result)
        if not is_whole:
            edges = (Edge(c.table, None, "value", "direct") for c in creates if not c.complete)
            passed = (
                Edge(c.table, name, "value", "direct", "transformation")
                for c in creates
                for name, _ in c.columns
            )
            result = Write(result.table, frozenset({*edges, *passed}), frozenset({self._gap(routine)}))
        return [self.fill(call.result, result, statement, callee, names, call.is_scalar)]

    def fill(
        self,
        create: Create,
        write: Write,
        statement: Statement,
        source: NameResolver,
        target: NameResolver,
        is_scalar: bool = False,
    ) -> str:
        """Set a variable of one frame from what another sees."""
        bound = bound_write(write, statement, source)
        bound.is_scalar = is_scalar
        own = _as_called(statement)
        self.bound.append(BoundStatement(statement.at, own, ddl.create(create, bound, own, target)))
        self._repeats.note(self.bound[-1].actions)
        return bound.table

    def _gap(self, routine: Routine) -> Gap:
        if routine.definition.body is None:
            return Gap("procedure_call", f"{routine.name}: its body cannot be read")
        return Gap("too_complex", f"{routine.name}: the calls nest too deep, or run too many statements")

    def enter(
        self, routine: Routine, callee: NameResolver, statement: Statement, site: str, names: NameResolver
    ) -> bool:
        """Run a body, in a frame whose parameters are set. False if that could not be done."""
        self.entered.append(routine)
        if sum(other is routine for other in self._stack) >= (1 if routine.table else _ROUNDS):
            return True
        body = routine.definition.body
        self._left -= len(body or ()) + 1
        is_whole = body is not None and self._left > 0 and len(self._stack) < DEEPEST
        calling = names.catalog.settled(names.session.context(statement.run.shape.context))
        shape = Shape(routine.shape_id, _context(routine, calling), (is_whole and body) or (Part(""),))
        run = statement.run._replace(
            shape=shape, writer=routine.name, run_id=self.run_id(routine), names=routine.names, record=None
        )
        caller = Caller(statement.logged, site, statement.is_unsure, routine.version)
        if routine.definition.package and callee.frame:
            callee.frame.outer = self._package(routine, statement, names)
        if body and callee.frame and rules(routine.context.dialect).assigns_in_rows:
            callee.frame.of_session = session_variables(body)
            self._repeats.shared.add(temporary_table(names.session_key, ""))
        callee = callee.within(callee.frame, callee.session, routine.names)
        self._stack.append(routine)
        if not is_whole and (body is not None or routine.definition.runs_sql):
            unseen = Write(None, gaps=frozenset({self._gap(routine)}))
            self.run((unseen,), Statement(run, 0, "call", caller=caller), callee)
        for index, part in enumerate(body if body and is_whole else ()):
            if (verb := verb_of(part.sql)) not in CONTROL_VERBS:
                self.step(Statement(run, index, verb, caller=caller), f"{routine.version} {index}", callee)
        self._stack.pop()
        return is_whole

    def _package(self, member: Routine, statement: Statement, names: NameResolver) -> Frame | None:
        """The variables that its members share."""
        name = join(split(member.name)[:-1])
        if name not in self._packages:
            shared = self.frame(names)
            self._packages[name] = shared.frame
            self._repeats.shared.update([temporary_table(shared.frame.key, "")] if shared.frame else [])
            parts = [r for r in names.named(routines_named(name)) if r.name == name and r.is_package]
            for part in sorted(parts, key=lambda part: part.definition.kind):
                self.enter(part, shared, statement, name, names)
        return self._packages[name]

    def run_id(self, routine: Routine) -> str:
        """All runs of a version count as one, so that a new version ends what the old one wrote."""
        return routine.version + " logged" * self.has_children

    def triggers_of(
        self, table: str, statement: Statement, names: NameResolver
    ) -> Iterator[tuple[Routine, NameResolver]]:
        """Those that a write fires, each with its frame. An INSTEAD OF trigger comes last."""
        events, triggers = _events(statement.verb, statement.part.sql), names.routines.triggers
        for trigger in sorted(triggers.get(table.lower(), ()), key=lambda t: (t.definition.instead, t.name)):
            is_running = any(trigger is routine for routine in self._stack)
            watched, sql = trigger.signature.columns, statement.part.sql.lower()
            is_spared = watched and not any(column.lower() in sql for column in watched)  # UPDATE OF
            if (
                trigger.enabled
                and (events - {"update"} if is_spared else events) & trigger.definition.events
                and not is_running
            ):
                yield trigger, self.frame(names, rows_of(trigger, names))

    def _fired(
        self, actions: list[Action], statement: Statement, names: NameResolver
    ) -> Iterator[tuple[Routine, NameResolver]]:
        for action in actions:
            if not isinstance(action, BoundWrite) or not (write := action.write) or action.create:
                continue
            if not (write.lasting or write.derives or is_variable(write.table or "")):
                for trigger, callee in self.triggers_of(action.table, statement, names):
                    if trigger.definition.instead and not is_temporary(action.table):
                        self._divert(action, write, statement, callee)
                    yield trigger, callee

    def _divert(self, action: BoundWrite, write: Write, statement: Statement, callee: NameResolver) -> None:
        """The new rows go to an INSTEAD OF trigger, and not into its table."""
        assert callee.frame
        rows = callee.frame.rows
        table, schema = rows[_NEW[0]]
        new = Create(variable_table("new"), schema.columns, schema.complete, temporary=True)
        is_update = statement.verb == "update"
        kept = _copy(schema._replace(name=table), new) if is_update else Write(new.table)
        action.table, action.replaces = self.fill(new, kept, statement, callee, callee), False
        action.write = replace(
            write, overwrites=tuple(sorted({edge.column for edge in write.edges if edge.column}))
        )
        rows.update((name, (action.table, schema)) for name in list(rows) if name not in _OLD)


def _site(statement: Statement) -> str:
    run, caller = statement.run, statement.caller
    start = f"{caller.site}>{run.writer}" if caller else f"{run.writer or ''}:{run.shape.shape_id}"
    return f"{start}:{statement.index}"


def _guards(statement: Statement, names: NameResolver) -> Iterator[tuple[Create, Write]]:
    """What decides whether a call is made decides whether its writes are."""
    guards = [variable_table(name) for name in (statement.part.guard, _GUARD) if name]
    if edges := {Edge(g, "value", "value", "direct", "identity") for g in guards if names.has_variable(g)}:
        own = Create(variable_table(_GUARD), (Column("value"),), temporary=True)
        yield own, Write(own.table, frozenset(edges))


def _as_called(statement: Statement) -> Statement:
    """The same statement, as one whose writes to variables are no outcome of the query."""
    return Statement(
        statement.run, statement.index, statement.verb, caller=statement.caller or Caller(statement.run, "")
    )


def rows_of(trigger: Routine, names: NameResolver) -> Rows:
    table, own = trigger.table or "", [name.lower() for name in trigger.definition.rows]
    schema = names.catalog.find(table) or TableSchema(table, (), complete=False)
    return dict.fromkeys([*_NEW, *_OLD, *own, *(f"${name}" for name in own)], (table, schema))


@lru_cache(maxsize=4096)
def _events(verb: str, sql: str) -> frozenset[str]:
    found = frozenset(word.lower() for word in _EVENT.findall(sql))
    return found | {"insert"} if verb in ("copy", "load", "bulk", "replace", "upsert") else found


def _context(routine: Routine, calling: Context) -> Context:
    defined, dialect = routine.context, rules(routine.context.dialect)
    home = split(routine.table or routine.name)[: -2 if routine.definition.package else -1]
    database, path = defined.database, defined.search_path
    if dialect.has_schemas or path:
        database, own = home[-2] if len(home) > 1 else database, tuple(home[-1:])
    else:
        database, own = home[-1] if home else database, ()
    usual = [dialect.default_schema] if dialect.default_schema and database else []
    if routine.definition.search_path:
        path = routine.definition.search_path
    elif dialect.bodies_use_callers_path:
        path = (*calling.search_path, *usual, *own)
    else:
        path = (*own, *usual)
    return Context(defined.dialect, database, tuple(dict.fromkeys(path)), routine=routine.name)


def _copy(source: TableSchema, target: Create) -> Write:
    """From one variable into another: by name, else by position, else all into one."""
    held = [name for name, _ in source.columns if not name.startswith(".")]
    if source.complete and held not in ([], ["value"]) and [c.name for c in target.columns] == ["value"]:
        return Write(target.table, frozenset(_into_field(source.name, name) for name in held))
    names = {name.lower(): name for name, _ in source.columns}
    edges = set() if source.complete or target.complete else {Edge(source.name, None, None, "direct")}
    for place, (column, _) in enumerate(target.columns or source.columns):
        if column.lower() in names or not source.complete:
            taken = [names.get(column.lower(), column)]
        else:
            taken = held[place : place + 1] if len(held) == len(target.columns) else held
        edges.update(Edge(source.name, name, column, "direct", "identity") for name in taken)
        edges.update([] if taken else [Edge(None, None, column, "constant")])
    return Write(target.table, frozenset(edges))


def _into_field(record: str, name: str) -> Edge:
    """A record that is taken as one value is a struct, with a field for each of its columns."""
    part = FieldEdge(None, path([name]), "identity", None, keeps_fields=True)
    return Edge(record, name, "value", "direct", "identity", fields=(part,))


def _follow_tables(effects: list[Effect], actions: list[Action], names: NameResolver) -> None:
    """A trigger goes where its table goes, and a routine with its schema."""
    routines = names.routines
    for effect in effects if routines.state.by_name else ():
        if isinstance(effect, model.Drop) and effect.container:
            routines.drop_all(routines.inside(names.bound(effect.name)))
    for action in actions if routines.triggers else ():
        if isinstance(action, BoundDrop):
            routines.drop_all(routines.triggers.get(action.table.lower(), ()))
        elif isinstance(action, BoundRename):
            routines.move_triggers([(move.table, move.to) for move in action.moves])
