"""Stage 2: analyse each statement against the schemas of its time, and turn its effects into actions."""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Struct, field

from harvester.lineage import model
from harvester.lineage.model import Effect, Gap, TableSchema
from harvester.names import is_location, is_temporary, is_variable
from harvester.replay import columns, ddl
from harvester.replay.actions import (
    NOWHERE,
    Action,
    BoundDrop,
    BoundListing,
    BoundRead,
    BoundStatement,
    BoundWrite,
)
from harvester.replay.analyses import Analyses, Task, digest
from harvester.replay.catalog import Catalog, CatalogState, FirstCatalog
from harvester.replay.events import DAY, Checkpoint, Listing, Marker, ScriptReplaced, Statement
from harvester.replay.evidence import with_record
from harvester.replay.failures import QueryError
from harvester.replay.sessions import NameResolver, Session
from harvester.replay.table_lineage import tables_looked_at, tables_read
from harvester.scripts.verbs import CONTROL_VERBS

SESSION_IDLE = 3 * DAY
_UNKNOWN_STATEMENT = model.Write(None, gaps=frozenset({Gap("dynamic_sql", "its PREPARE is not in the log")}))


class _State(Struct):
    catalog: CatalogState = field(default_factory=CatalogState)
    sessions: dict[str, Session] = field(default_factory=dict)


class Binder:
    def __init__(
        self, first_catalog: FirstCatalog, analyses: Analyses, shards: bool, states: dict[str, bytes]
    ) -> None:
        saved = states.get("binding")
        self._state = msgspec.msgpack.decode(saved, type=_State) if saved else _State()
        self._analyses = analyses
        self.catalog = Catalog(first_catalog, self._state.catalog, shards)

    @property
    def sessions(self) -> list[str]:
        return list(self._state.sessions)

    def bind(
        self, items: Iterable[Statement | Marker]
    ) -> Iterator[BoundStatement | ScriptReplaced | Checkpoint]:
        today = None
        for item in items:
            if item.at // DAY != today:
                today = item.at // DAY
                yield self._expire(today * DAY)
            self.catalog.now = item.at
            if isinstance(item, Statement):
                try:
                    bound = self._bind(item)
                except Exception as error:
                    raise QueryError(item.run) from error
                yield bound
            elif isinstance(item, Listing):
                yield self._relist(item)
            else:
                if isinstance(item, Checkpoint):
                    item.states["binding"] = msgspec.msgpack.encode(self._state)
                yield item

    def _expire(self, midnight: int) -> BoundStatement:
        state, actions = self._state, list[Action]()
        for key, session in list(state.sessions.items()):
            if session.last_at < midnight - SESSION_IDLE:
                names = NameResolver(self.catalog, key, state.sessions.pop(key), None)
                actions += [BoundDrop(names.temporary(name), None) for name in session.temporary]
        self.catalog.forget(midnight)
        return BoundStatement(midnight, None, actions)

    def _relist(self, listing: Listing) -> BoundStatement:
        is_first = listing.previous is None and self.catalog.is_as_first_listed(listing.table)
        if is_first or (listing.lag and self.catalog.changed_since(listing.table, listing.at - listing.lag)):
            return BoundStatement(listing.at, None, [])
        if listing.missed:
            listing = _with_missed(listing, self.catalog.find(listing.table))
        old = self.catalog.put(listing.table, listing.schema, listing.at, logged=False)
        if listing.schema is None:
            return BoundStatement(listing.at, None, [BoundDrop(listing.table, old)] if old else [])
        return BoundStatement(listing.at, None, [BoundListing(listing, old)])

    def _bind(self, statement: Statement) -> BoundStatement:
        run = statement.run
        bound = BoundStatement(
            run.at, statement, [], took_effect=run.status == "success" and not statement.undone
        )
        if (known := self._state.sessions.get(run.session)) and _ends_local_settings(statement):
            known.local_path = None
        if known and statement.verb in ("commit", "rollback"):
            bound.actions += ddl.end_transaction(
                statement, NameResolver(self.catalog, run.session, known, None)
            )
        if statement.verb in CONTROL_VERBS:
            return bound
        session = self._state.sessions.get(run.session) or Session()
        names = NameResolver(self.catalog, run.session, session, run.names)
        effects = self._effects(statement, names)
        bound.actions += (_actions if bound.took_effect else _attempts)(effects, statement, names)
        if session.is_empty():
            self._state.sessions.pop(run.session, None)
        elif run.status != "failed":
            session.last_at = run.at
            self._state.sessions[run.session] = session
        return bound

    def _effects(self, statement: Statement, names: NameResolver) -> tuple[Effect, ...]:
        run, shape = statement.run, statement.run.shape
        context = self.catalog.settled(names.session.context(shape.context))
        task = Task(str(statement.index), shape.parts[statement.index].sql, context, names)
        effects = self._analyses.effects(shape.shape_id, task)
        if effects and isinstance(effects[0], model.Execute):
            sql = names.session.prepared.get(effects[0].name)
            if sql is None:
                return (_UNKNOWN_STATEMENT,)
            effects = self._analyses.effects(shape.shape_id, Task(digest(sql).hex(), sql, context, names))
        if run.record and len(shape.parts) == 1:
            effects = with_record(effects, run.record, names.stored)
        return effects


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


def _actions(effects: tuple[Effect, ...], statement: Statement, names: NameResolver) -> list[Action]:
    writes = [effect for effect in effects if isinstance(effect, model.Write)]
    # Sources first: they are named as things stood before the statement.
    bound_writes = [_bound_write(write, statement, names) for write in writes if not write.derives]
    reads = [effect for effect in effects if isinstance(effect, model.Read)]
    actions: list[Action] = [
        _bound_read(_without_gaps(read) if bound_writes else read, names) for read in reads
    ]
    for effect in effects:
        if isinstance(effect, model.Create):
            bound = next(
                (bound for bound in bound_writes if bound.write and bound.write.table == effect.table), None
            )
            bound_writes = [other for other in bound_writes if other is not bound]
            actions += ddl.create(_as_far_as_sure(effect, statement), bound, statement, names)
        elif not isinstance(effect, model.Write | model.Read):
            actions += _other(effect, statement, names)
    for bound in bound_writes:
        _learn_columns(bound, statement, names)
    if actions or not any(isinstance(effect, model.Create) for effect in effects):  # or it was there already
        bound_writes += [_bound_write(write, statement, names) for write in writes if write.derives]
    return [*actions, *bound_writes]


def _as_far_as_sure(create: model.Create, statement: Statement) -> model.Create:
    """A variable's type may be the constant that it holds, which is not known after a branch."""
    if not (is_variable(create.table) and statement.run.shape.parts[statement.index].conditional):
        return create
    return msgspec.structs.replace(create, columns=tuple(model.Column(c.name) for c in create.columns))


def _attempts(effects: tuple[Effect, ...], statement: Statement, names: NameResolver) -> Iterator[Action]:
    """A statement that failed or was rolled back changes nothing, but it had a target, and may have read."""
    for effect in effects:
        if isinstance(effect, model.Write):
            yield BoundWrite(names.stored(effect.table) if effect.table else NOWHERE, write=effect)
        elif isinstance(effect, model.Read) and statement.run.status != "failed":
            yield _bound_read(effect, names)
        elif isinstance(effect, model.Prepare) and statement.run.status != "failed":
            yield from _other(effect, statement, names)
        elif isinstance(effect, model.Use) and statement.run.status != "failed":
            yield from _other(msgspec.structs.replace(effect, local=True), statement, names)


def _bound_write(write: model.Write, statement: Statement, names: NameResolver) -> BoundWrite:
    table = names.stored(write.table) if write.table else NOWHERE
    sources = {name: names.stored(name) for name in tables_read(write.edges, write.gaps)}
    names.catalog.state.mentioned.update(
        name for name in (table, *sources.values()) if name and not is_temporary(name)
    )
    return BoundWrite(table, None, write, sources, replaces=write.replaces and ddl.is_whole(table, statement))


def _learn_columns(bound: BoundWrite, statement: Statement, names: NameResolver) -> None:
    """A column that a statement wrote by name exists, though no DDL or catalog has shown its table."""
    write = bound.write
    if not write or not write.table or write.borrows_names or is_location(bound.table):
        return
    known = names.find(write.table)
    if not (known and known.complete):
        learned = columns.with_written(known or TableSchema(bound.table, (), complete=False), write.edges)
        if learned.columns != (known.columns if known else ()):
            names.put(bound.table, learned._replace(name=names.bound(learned.name)), statement.at)


def _without_gaps(read: model.Read) -> model.Read:
    """The write has the same gaps, and there they end when it is mended."""
    if not read.gaps:
        return read
    return model.Read(read.columns | {(table, None) for gap in read.gaps for table in gap.sources or ()})


def _bound_read(read: model.Read, names: NameResolver) -> BoundRead:
    return BoundRead(read, {name: names.stored(name) for name in tables_looked_at(read.columns)})


def _other(effect: Effect, statement: Statement, names: NameResolver) -> list[Action]:
    match effect:
        case model.Drop():
            return ddl.drop(effect, statement, names)
        case model.Undrop():
            return ddl.undrop(effect, statement, names)
        case model.Rename():
            return ddl.rename(effect, statement, names)
        case model.CreateContainer():
            names.catalog.state.schemas.add(names.bound(effect.name).lower())
        case model.CloneContainer():
            return ddl.clone(effect, statement, names)
        case model.AlterColumn():
            return ddl.alter(effect, statement, names)
        case model.Use():
            names.session.use(effect, statement.run.shape.context, statement.run.user_name)
        case model.Prepare():
            names.session.prepared[effect.name] = names.bound(effect.sql)
    return []
