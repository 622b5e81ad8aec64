"""What DDL does to names and schemas, and the actions that the graph gets of it."""

from msgspec.structs import replace

from harvester.lineage import model
from harvester.lineage.model import Edge, Gap, TableSchema
from harvester.lineage.names import is_other_name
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
    is_unsure = statement.part.conditional if is_temporary(table) else statement.is_unsure
    return not is_shard_family(table) and not is_unsure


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
    may_copy_namesake = effect.table in bound.sources if bound else not effect.complete
    if effect.temporary and not may_copy_namesake:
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
        catalog.put_schema(names.bound(effect.name), False, statement.at)
    actions: list[Action] = []
    for table in tables:
        if effect.container or is_whole(table, statement):
            is_mentioned = table in catalog.state.mentioned
            actions += _drop_children(table, effect.cascade, statement, names)
            is_unseen = _is_only_a_name(table, names)
            old = names.put(table, None, statement.at)
            if is_unseen:
                continue
            # Generated names would pile up for months, and nobody undrops one.
            if (old or is_mentioned) and not is_temporary(table) and not statement.run.names:
                catalog.dropped[table] = (statement.at, old)
            actions.append(BoundDrop(table, old, effect.cascade, is_mentioned))
    return actions


def _drop_children(table: str, cascade: bool, statement: Statement, names: NameResolver) -> list[Action]:
    children = [child for child in names.catalog.children(table) if cascade or is_other_name(child)]
    names.catalog.state.with_children.discard(table)
    return [
        action for c in children for action in drop(model.Drop(c.name, cascade=cascade), statement, names)
    ]


def _is_shown(table: str, names: NameResolver) -> bool:
    """Whether answers know a table by its own name: from a write, or a listing."""
    return table in names.catalog.state.mentioned or names.catalog.first_catalog.spelling(table) is not None


def _is_only_a_name(table: str, names: NameResolver) -> bool:
    """A partition or a synonym that the graph has never seen."""
    return is_other_name(names.catalog.logged(table)) and not _is_shown(table, names)


def set_parents(effect: model.SetParents, statement: Statement, names: NameResolver) -> list[Action]:
    """From now on, statements that name a partition or a synonym are taken to name its table."""
    catalog, table, old = names.catalog, names.stored(effect.table), names.find(effect.table)
    parents = tuple(parent._replace(name=names.stored(parent.name)) for parent in effect.parents)
    new = (old or TableSchema(table, (), complete=False))._replace(parents=parents)
    if effect.columns:
        new = new._replace(columns=effect.columns, complete=True)
    is_mentioned = table in catalog.state.mentioned
    is_shown = _is_shown(table, names)
    if _descends_from(parents, table, names):  # no server allows it
        return []
    catalog.state.with_children.update(parent.name for parent in parents)
    if old and is_other_name(old) and not parents:  # it is detached, and takes its rows along
        whole = _whole(old, names)
        new = new if new.columns else whole._replace(name=table, parents=())
        names.put(table, new, statement.at)
        return [_copy(whole, table, names, model.Create(table, new.columns, new.complete))]
    names.put(table, new, statement.at)
    if not is_other_name(new) or is_other_name(old):
        return []
    whole, is_attached = _whole(new, names), effect.columns is None
    if not is_shown:  # as in a dump, which makes each partition and then attaches it
        return [BoundDrop(table, old)] if old else []
    own = new if new.columns else whole._replace(name=table)
    # A catalog may be the first to say that a table which the log wrote is a partition.
    has_rows = is_attached or (is_mentioned and statement.run.origin == "catalog")
    return [_copy(own, whole.name, names) if has_rows else _copy(whole, table, names)]


def _descends_from(parents: tuple[model.Parent, ...], table: str, names: NameResolver) -> bool:
    above = [parent.name for parent in parents]
    for name in above:
        found = names.catalog.logged(name)
        above += [parent.name for parent in found.parents if parent.name not in above] if found else []
    return table in above


def _whole(part: TableSchema, names: NameResolver) -> TableSchema:
    seen = {part.name}
    while is_other_name(part) and (name := part.parents[0].name) not in seen:
        seen.add(name)
        part = names.find(name) or TableSchema(name, (), complete=False)
    return part


def _copy(
    source: TableSchema, table: str, names: NameResolver, made: model.Create | None = None
) -> BoundWrite:
    """All columns as they are."""
    name = source.name
    edges = {Edge(name, column.name, column.name, "direct", "identity") for column in source.columns}
    gaps = set()
    if not source.complete:
        edges.add(Edge(name, None, None, "direct"))
        gaps.add(Gap("schema_unknown", f"the columns of {name} are not known", sources=(name,)))
    names.catalog.state.mentioned.add(table)
    write = model.Write(table, frozenset(edges), frozenset(gaps))
    return BoundWrite(table, made, write, {name: name}, new=source._replace(name=table) if made else None)


def end_transaction(statement: Statement, names: NameResolver) -> list[Action]:
    tables, names.session.until_commit = names.session.until_commit, []
    return [BoundDrop(table, names.put(table, None, statement.at)) for table in tables]


def undrop(effect: model.Undrop, statement: Statement, names: NameResolver) -> list[Action]:
    dropped = names.catalog.dropped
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
        is_unseen = _is_only_a_name(table, names)
        moved = _move(table, to if is_shard_family(target) else target, effect.swap, statement, names)
        if is_unseen:
            catalog.state.mentioned.discard(target)
        return [] if is_unseen else [moved]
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
        for child in names.catalog.children(move.table) if not swap else ():
            parents = tuple(p._replace(name=move.to) if p.name == move.table else p for p in child.parents)
            names.put(child.name, child._replace(parents=parents), statement.at)
            names.catalog.state.with_children.add(move.to)
    return BoundRename(tuple(moves))


def clone(effect: model.CloneContainer, statement: Statement, names: NameResolver) -> list[Action]:
    name, source, catalog = names.bound(effect.name), names.bound(effect.source), names.catalog
    actions: list[Action] = []
    tables = dict.fromkeys(catalog.inside(source))
    for table in tables:
        schema = catalog.find(table) or TableSchema(table, (), complete=False)
        copy = catalog.name(name + table[len(source) :])
        if is_other_name(schema):
            inner = schema.parents[0]
            inner = inner._replace(name=name + inner.name[len(source) :]) if inner.name in tables else inner
            names.put(copy, schema._replace(parents=(inner,)), statement.at)
            continue
        bound = _copy(schema, copy, names, model.Create(copy, schema.columns, schema.complete, "clone"))
        bound.replaces, bound.old = True, names.put(copy, schema._replace(parents=()), statement.at)
        actions.append(bound)
    return actions


def alter(effect: model.AlterColumn, statement: Statement, names: NameResolver) -> list[Action]:
    table, old = names.stored(effect.table), names.find(effect.table)
    listed = dict(names.catalog.first_catalog.respelling(table))
    to = listed.get(effect.to or "", effect.to) if effect.action == "rename" else effect.to
    change = replace(effect, column=columns.spelling(old, listed.get(effect.column, effect.column)), to=to)
    if old:
        new = columns.altered(old._replace(name=names.bound(old.name)), change)
        names.put(table, names.catalog.first_catalog.caught_up(new), statement.at)
    actions: list[Action] = [BoundAlter(table, change, old)]
    for child in names.catalog.children(table):  # their columns follow the parent's
        inner = alter(replace(effect, table=child.name), statement, names) if child.columns else []
        actions += [] if _is_only_a_name(child.name, names) else inner
    return actions
