"""What DDL does to names and schemas, and the actions that the graph gets of it."""

from msgspec.structs import replace

from harvester.lineage import model
from harvester.lineage.model import Edge, Gap, TableSchema
from harvester.names import (
    is_shard_family,
    is_temporary,
    without_session,
)
from harvester.replay import columns
from harvester.replay.actions import (
    Action,
    BoundAlter,
    BoundDrop,
    BoundRename,
    BoundUndrop,
    BoundWrite,
    Life,
    Move,
)
from harvester.replay.events import Statement
from harvester.replay.sessions import NameResolver


def is_whole(table: str, statement: Statement) -> bool:
    """Whether replacing or dropping it ends what was there: not for one shard, nor in a branch."""
    return not is_shard_family(table) and not statement.run.shape.parts[statement.index].conditional


def create(
    effect: model.Create, bound: BoundWrite | None, statement: Statement, names: NameResolver
) -> list[Action]:
    """`bound` is the same statement's write to the table."""
    table = _name_for(effect, statement, names)
    is_new_temporary = effect.temporary and table != names.stored(effect.table)
    old = None if is_new_temporary else names.find(effect.table)
    exists = bool(effect.if_absent and old)
    if exists and (effect.temporary or names.catalog.is_logged(table)) and not is_shard_family(table):
        return []
    if effect.temporary:
        names.catalog.excuse(without_session(table))
    if effect.until_commit:
        names.session.until_commit.append(table)
    bound = bound or BoundWrite(table)
    bound.table, bound.create, bound.replaces = table, effect, is_whole(table, statement)
    bound.life = Life(hidden=effect.temporary or effect.expires)
    bound.respelling = names.catalog.first_catalog.respelling(table)
    if bound.respelling:
        effect = replace(effect, columns=columns.respelled(effect.columns, bound.respelling))
    if exists:
        bound.old = bound.new = old
    else:
        bound.new = columns.created(names.bound(effect.table), effect, None if effect.temporary else old)
        bound.old = names.put(table, bound.new, statement.at)
    return [bound]


def _name_for(effect: model.Create, statement: Statement, names: NameResolver) -> str:
    name = names.bound(effect.table)
    if effect.temporary:
        return names.temporary(name)
    table = names.stored(name)
    if is_temporary(table):
        names.put(table, None, statement.at)
        table = names.stored(name)
    if is_shard_family(table) and (
        effect.expires or (effect.kind == "clone" and not names.catalog.find(table))
    ):
        return name  # dated, but scratch or a backup, and so no shard
    return table


def drop(effect: model.Drop, statement: Statement, names: NameResolver) -> list[Action]:
    catalog = names.catalog
    tables = catalog.inside(names.bound(effect.name)) if effect.container else [names.stored(effect.name)]
    if effect.container:
        catalog.state.schemas.discard(names.bound(effect.name).lower())
    actions: list[Action] = []
    for table in tables:
        if effect.container or is_whole(table, statement):
            is_mentioned = table in catalog.state.mentioned
            old = names.put(table, None, statement.at)
            # Generated names would pile up for months, and nobody undrops one.
            if (old or is_mentioned) and not is_temporary(table) and not statement.run.names:
                catalog.state.dropped[table] = (statement.at, old)
            actions.append(BoundDrop(table, old, effect.cascade, is_mentioned))
    return actions


def end_transaction(statement: Statement, names: NameResolver) -> list[Action]:
    tables, names.session.until_commit = names.session.until_commit, []
    return [BoundDrop(table, names.put(table, None, statement.at)) for table in tables]


def undrop(effect: model.Undrop, statement: Statement, names: NameResolver) -> list[Action]:
    dropped = names.catalog.state.dropped
    if effect.container:
        prefix = names.bound(effect.name).lower() + "."
        inside = {table: at for table, (at, _) in dropped.items() if table.lower().startswith(prefix)}
        latest = max(inside.values(), default=None)
        tables = sorted(table for table, at in inside.items() if at == latest)
    else:
        tables = [names.catalog.name(names.bound(effect.name))]  # never a temporary table of that name
    actions: list[Action] = []
    for table in tables:
        _, schema = dropped.pop(table, (0, None))
        if schema:
            names.put(table, schema, statement.at)
        actions.append(BoundUndrop(table, schema))
    return actions


def rename(effect: model.Rename, statement: Statement, names: NameResolver) -> list[Action]:
    name, to, catalog = names.bound(effect.name), names.bound(effect.to), names.catalog
    if effect.swap and names.stored(name) == names.stored(to):
        return []
    if not effect.container:
        table = names.stored(name)
        target = names.temporary(to) if is_temporary(table) and not effect.swap else names.stored(to)
        if is_temporary(table) != is_temporary(target):  # no warehouse allows it, so that one is gone by now
            table, target = catalog.name(name), catalog.name(to)
        return [_move(table, to if is_shard_family(target) else target, effect.swap, statement, names)]
    suffixes = {table[len(name) :] for table in catalog.inside(name)}
    others = {table[len(to) :] for table in catalog.inside(to)} if effect.swap else set()
    moves = [(name + suffix, to + suffix, suffix in others) for suffix in sorted(suffixes)]
    moves += [(to + suffix, name + suffix, False) for suffix in sorted(others - suffixes)]
    return [_move(catalog.name(old), catalog.name(new), swap, statement, names) for old, new, swap in moves]


def _move(table: str, to: str, swap: bool, statement: Statement, names: NameResolver) -> BoundRename:
    pairs = [(table, to), (to, table)] if swap else [(table, to)]
    moves = [
        Move(old, new, names.put(old, None, statement.at), swap, Life(is_temporary(new)))
        for old, new in pairs
    ]
    for move in moves:
        move.respelling = names.catalog.first_catalog.respelling(move.to)
        if move.schema:
            move.schema = move.schema._replace(
                columns=columns.respelled(move.schema.columns, move.respelling)
            )
        names.put(move.to, move.schema and move.schema._replace(name=without_session(move.to)), statement.at)
        if not is_temporary(move.to):
            names.catalog.state.mentioned.add(move.to)
    return BoundRename(tuple(moves))


def clone(effect: model.CloneContainer, statement: Statement, names: NameResolver) -> list[Action]:
    name, source, catalog = names.bound(effect.name), names.bound(effect.source), names.catalog
    actions: list[Action] = []
    for table in catalog.inside(source):
        schema = catalog.find(table) or TableSchema(table, (), complete=False)
        copy = catalog.name(name + table[len(source) :])
        edges = {Edge(table, column.name, column.name, "direct", "identity") for column in schema.columns}
        gaps = set()
        if not schema.complete:
            edges.add(Edge(table, None, None, "direct"))
            gaps.add(Gap("schema_unknown", f"the columns of {table} are not known", sources=(table,)))
        made = model.Create(copy, schema.columns, schema.complete, "clone")
        write = model.Write(copy, frozenset(edges), frozenset(gaps))
        actions.append(
            BoundWrite(copy, made, write, {table: table}, True, names.put(copy, schema, statement.at), schema)
        )
    return actions


def alter(effect: model.AlterColumn, statement: Statement, names: NameResolver) -> list[Action]:
    table, old = names.stored(effect.table), names.find(effect.table)
    listed = dict(names.catalog.first_catalog.respelling(table))
    to = listed.get(effect.to or "", effect.to) if effect.action == "rename" else effect.to
    change = replace(effect, column=columns.spelling(old, listed.get(effect.column, effect.column)), to=to)
    if old:
        new = columns.altered(old._replace(name=names.bound(old.name)), change)
        names.put(table, names.catalog.first_catalog.caught_up(new), statement.at)
    return [BoundAlter(table, change, old)]
