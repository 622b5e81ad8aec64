"""Stage 2: analyse each step against the schemas of its time, and turn its effects into actions."""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Struct, field

from harvester.lineage import model
from harvester.lineage.model import Doubt, Effect, TableSchema
from harvester.replay import columns, ddl
from harvester.replay.actions import (
    NOWHERE,
    PRIVATE,
    Action,
    Deed,
    Fill,
    Look,
    Relist,
    Remove,
)
from harvester.replay.analyses import Analyses, Task, digest
from harvester.replay.catalog import Baseline, Registry, RegistryState
from harvester.replay.events import DAY, Checkpoint, Listing, Marker, Retirement, Step
from harvester.replay.evidence import is_location, with_record
from harvester.replay.sessions import Scope, Session
from harvester.replay.table_lineage import tables_looked_at, tables_read
from harvester.replay.transactions import CONTROL_VERBS

SESSION_IDLE = 3 * DAY
_UNKNOWN_STATEMENT = model.Write(
    None, doubts=frozenset({Doubt("dynamic_sql", "its PREPARE is not in the log")})
)


class _State(Struct):
    registry: RegistryState = field(default_factory=RegistryState)
    sessions: dict[str, Session] = field(default_factory=dict)


class Binder:
    def __init__(
        self, baseline: Baseline, analyses: Analyses, shards: bool, states: dict[str, bytes]
    ) -> None:
        saved = states.get("binding")
        self._state = msgspec.msgpack.decode(saved, type=_State) if saved else _State()
        self._analyses = analyses
        self.registry = Registry(baseline, self._state.registry, shards)

    @property
    def sessions(self) -> list[str]:
        return list(self._state.sessions)

    def deeds(self, items: Iterable[Step | Marker]) -> Iterator[Deed | Retirement | Checkpoint]:
        today = None
        for item in items:
            if item.at // DAY != today:
                today = item.at // DAY
                yield self._expire(today * DAY)
            self.registry.now = item.at
            if isinstance(item, Step):
                yield self._deed(item)
            elif isinstance(item, Listing):
                yield self._relist(item)
            else:
                if isinstance(item, Checkpoint):
                    item.states["binding"] = msgspec.msgpack.encode(self._state)
                yield item

    def _expire(self, midnight: int) -> Deed:
        state, actions = self._state, list[Action]()
        for key, session in list(state.sessions.items()):
            if session.last_at < midnight - SESSION_IDLE:
                scope = Scope(self.registry, key, state.sessions.pop(key), None)
                actions += [Remove(scope.private(name), None) for name in session.temporary]
        self.registry.forget(midnight)
        return Deed(midnight, None, actions)

    def _relist(self, listing: Listing) -> Deed:
        is_baseline = listing.previous is None and self.registry.is_as_first_listed(listing.table)
        if is_baseline or (
            listing.lag and self.registry.changed_since(listing.table, listing.at - listing.lag)
        ):
            return Deed(listing.at, None, [])
        old = self.registry.put(listing.table, listing.schema, listing.at, logged=False)
        if listing.schema is None:
            return Deed(listing.at, None, [Remove(listing.table, old)] if old else [])
        return Deed(listing.at, None, [Relist(listing, old)])

    def _deed(self, step: Step) -> Deed:
        run = step.run
        deed = Deed(run.at, step, [], took_effect=run.status == "success" and not step.undone)
        if (known := self._state.sessions.get(run.session)) and _ends_local_settings(step):
            known.local_path = None
        if known and step.verb in ("commit", "rollback"):
            deed.actions += ddl.end_transaction(step, Scope(self.registry, run.session, known, None))
        if step.verb in CONTROL_VERBS:
            return deed
        session = self._state.sessions.get(run.session) or Session()
        scope = Scope(self.registry, run.session, session, run.names)
        effects = self._effects(step, scope)
        deed.actions += (_actions if deed.took_effect else _attempts)(effects, step, scope)
        if session.is_empty():
            self._state.sessions.pop(run.session, None)
        elif run.status != "failed":
            session.last_at = run.at
            self._state.sessions[run.session] = session
        return deed

    def _effects(self, step: Step, scope: Scope) -> tuple[Effect, ...]:
        run, shape = step.run, step.run.shape
        context = self.registry.settled(scope.session.context(shape.context))
        task = Task(str(step.index), shape.parts[step.index].sql, context, scope)
        effects = self._analyses.effects(shape.shape_id, task)
        if effects and isinstance(effects[0], model.Execute):
            sql = scope.session.prepared.get(effects[0].name)
            if sql is None:
                return (_UNKNOWN_STATEMENT,)
            effects = self._analyses.effects(shape.shape_id, Task(digest(sql).hex(), sql, context, scope))
        if run.record and len(shape.parts) == 1:
            effects = with_record(effects, run.record, scope.stored)
        return effects


def _ends_local_settings(step: Step) -> bool:
    """With no BEGIN, each logged message is a transaction of its own."""
    is_alone = step.run.origin == "log" and not (step.index or step.in_transaction)
    return is_alone or step.verb in ("commit", "rollback")


def _actions(effects: tuple[Effect, ...], step: Step, scope: Scope) -> list[Action]:
    writes = [effect for effect in effects if isinstance(effect, model.Write)]
    # Sources first: they are named as things stood before the statement.
    fills = [_fill(write, step, scope) for write in writes if not write.derives]
    reads = [effect for effect in effects if isinstance(effect, model.Read)]
    actions: list[Action] = [_look(_without_doubts(read) if fills else read, scope) for read in reads]
    for effect in effects:
        if isinstance(effect, model.Create):
            fill = next((fill for fill in fills if fill.write and fill.write.table == effect.table), None)
            fills = [other for other in fills if other is not fill]
            actions += ddl.create(_as_far_as_sure(effect, step), fill, step, scope)
        elif not isinstance(effect, model.Write | model.Read):
            actions += _other(effect, step, scope)
    for fill in fills:
        _learn_columns(fill, step, scope)
    if actions:  # none if the table was there already
        fills += [_fill(write, step, scope) for write in writes if write.derives]
    return [*actions, *fills]


def _as_far_as_sure(create: model.Create, step: Step) -> model.Create:
    """A variable's type may be the constant that it holds, which is not known after a branch."""
    if not (create.table.startswith("$") and step.run.shape.parts[step.index].conditional):
        return create
    return msgspec.structs.replace(create, columns=tuple(model.Column(c.name) for c in create.columns))


def _attempts(effects: tuple[Effect, ...], step: Step, scope: Scope) -> Iterator[Action]:
    """A step that failed or was rolled back changes nothing, but it had a target, and may have read."""
    for effect in effects:
        if isinstance(effect, model.Write):
            yield Fill(scope.stored(effect.table) if effect.table else NOWHERE, write=effect)
        elif isinstance(effect, model.Read) and step.run.status != "failed":
            yield _look(effect, scope)
        elif isinstance(effect, model.Prepare) and step.run.status != "failed":
            yield from _other(effect, step, scope)
        elif isinstance(effect, model.Use) and step.run.status != "failed":
            yield from _other(msgspec.structs.replace(effect, local=True), step, scope)


def _fill(write: model.Write, step: Step, scope: Scope) -> Fill:
    table = scope.stored(write.table) if write.table else NOWHERE
    sources = {name: scope.stored(name) for name in tables_read(write.flows, write.doubts)}
    scope.registry.state.mentioned.update(
        name for name in (table, *sources.values()) if name and name[0] != PRIVATE
    )
    return Fill(table, None, write, sources, replaces=write.replaces and ddl.is_whole(table, step))


def _learn_columns(fill: Fill, step: Step, scope: Scope) -> None:
    """A column that a statement wrote by name exists, though no DDL or catalog has shown its table."""
    write = fill.write
    if not write or not write.table or write.borrows_names or is_location(fill.table):
        return
    known = scope.find(write.table)
    if not (known and known.complete):
        learned = columns.with_written(known or TableSchema(fill.table, (), complete=False), write.flows)
        if learned.columns != (known.columns if known else ()):
            scope.put(fill.table, learned._replace(name=scope.bound(learned.name)), step.at)


def _without_doubts(read: model.Read) -> model.Read:
    """The write has the same gaps, and there they end when it is mended."""
    if not read.doubts:
        return read
    return model.Read(
        read.columns | {(table, None) for doubt in read.doubts for table in doubt.sources or ()}
    )


def _look(read: model.Read, scope: Scope) -> Look:
    return Look(read, {name: scope.stored(name) for name in tables_looked_at(read.columns)})


def _other(effect: Effect, step: Step, scope: Scope) -> list[Action]:
    match effect:
        case model.Drop():
            return ddl.drop(effect, step, scope)
        case model.Undrop():
            return ddl.undrop(effect, step, scope)
        case model.Rename():
            return ddl.rename(effect, step, scope)
        case model.CloneContainer():
            return ddl.clone(effect, step, scope)
        case model.AlterColumn():
            return ddl.alter(effect, step, scope)
        case model.Use():
            scope.session.use(effect, step.run.shape.context, step.run.user_name)
        case model.Prepare():
            scope.session.prepared[effect.name] = scope.bound(effect.sql)
    return []
