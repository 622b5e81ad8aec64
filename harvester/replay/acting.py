"""Turns a statement's effects into actions, and changes the schemas as they say."""

from collections.abc import Iterator

import msgspec

from harvester.lineage import model
from harvester.lineage.model import Effect, TableSchema
from harvester.names import called_function, is_location, is_temporary, is_variable
from harvester.replay import columns, ddl
from harvester.replay.actions import NOWHERE, Action, BoundLocate, BoundRead, BoundWrite
from harvester.replay.events import Statement
from harvester.replay.sessions import NameResolver
from harvester.replay.table_lineage import tables_looked_at, tables_read


def actions_of(effects: tuple[Effect, ...], statement: Statement, names: NameResolver) -> list[Action]:
    writes = [effect for effect in effects if isinstance(effect, model.Write)]
    # Sources first: they are named as things stood before the statement.
    bound_writes = [bound_write(write, statement, names) for write in writes if not write.derives]
    reads = [effect for effect in effects if isinstance(effect, model.Read)]
    temporary = {effect.table for effect in effects if isinstance(effect, model.Create) and effect.temporary}
    is_kept = any(
        b.write and b.write.table not in temporary and not is_temporary(b.table) for b in bound_writes
    )
    actions: list[Action] = [
        _bound_read(_without_gaps(read, is_kept) if bound_writes else read, names) for read in reads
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
        bound_writes += [bound_write(write, statement, names) for write in writes if write.derives]
    return [*actions, *bound_writes]


def _as_far_as_sure(create: model.Create, statement: Statement) -> model.Create:
    """A variable's type may be the constant that it holds, which is not known after a branch."""
    if not (is_variable(create.table) and statement.part.conditional):
        return create
    return msgspec.structs.replace(create, columns=tuple(model.Column(c.name) for c in create.columns))


def attempts(effects: tuple[Effect, ...], statement: Statement, names: NameResolver) -> Iterator[Action]:
    """A statement that failed or was rolled back changes nothing, but it had a target, and may have read."""
    for effect in effects:
        if isinstance(effect, model.Write):
            yield BoundWrite(names.stored(effect.table) if effect.table else NOWHERE, write=effect)
        elif isinstance(effect, model.Read) and statement.run.status != "failed":
            yield _bound_read(without_results(effect), names)
        elif isinstance(effect, model.Prepare) and statement.run.status != "failed":
            yield from _other(effect, statement, names)
        elif isinstance(effect, model.Use) and statement.run.status != "failed":
            yield from _other(msgspec.structs.replace(effect, local=True), statement, names)


def without_results(read: model.Read) -> model.Read:
    """For a statement whose calls were not run."""
    kept = frozenset(column for column in read.columns if not called_function(column[0]))
    return msgspec.structs.replace(read, columns=kept)


def bound_write(write: model.Write, statement: Statement, names: NameResolver) -> BoundWrite:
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


def _without_gaps(read: model.Read, is_kept: bool) -> model.Read:
    """The write has the same gaps, and there they end when it is mended.

    Those of a temporary table or a variable go with it, so the read keeps any that could hide any table.
    """
    if not read.gaps:
        return read
    unknown = {(table, None) for gap in read.gaps for table in gap.sources or ()}
    gaps = frozenset(gap for gap in read.gaps if gap.sources is None and not is_kept)
    return model.Read(read.columns | unknown, gaps, read.joins)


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
        case model.Locate():
            return [BoundLocate(names.stored(effect.name), effect.location)]
        case model.CreateContainer():
            names.catalog.put_schema(names.bound(effect.name), True, statement.at)
        case model.CloneContainer():
            return ddl.clone(effect, statement, names)
        case model.AlterColumn():
            return ddl.alter(effect, statement, names)
        case model.SetParents():
            return ddl.set_parents(effect, statement, names)
        case model.Use():
            names.session.use(effect, statement.run.shape.context, statement.run.user_name)
        case model.Prepare():
            names.session.prepared[effect.name] = names.bound(effect.sql)
    return []
