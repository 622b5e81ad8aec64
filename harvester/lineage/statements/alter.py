"""ALTER, RENAME, DROP and UNDROP."""

from msgspec.structs import replace

from harvester.dialects.base import words
from harvester.lineage.model import AlterColumn, Column, Drop, Rename, TableSchema, Undrop, Write
from harvester.lineage.parsing.tokens import Name, Tokens, parse_name
from harvester.lineage.query.scope import stored
from harvester.lineage.statements.create import container_name, redefine_view
from harvester.lineage.statements.definitions import (
    column_definition,
    data_type,
    derive,
    formula,
    is_constraint,
)
from harvester.lineage.statements.effects import EffectBuilder, Target, place_by_name
from harvester.masking.literals import is_masked
from harvester.names import join, split

_MODIFIERS = (
    *("MATERIALIZED", "DYNAMIC", "EXTERNAL", "FOREIGN", "ICEBERG", "HYBRID", "EVENT", "SNAPSHOT"),
    *("TEMP", "TEMPORARY", "SECURE", "STREAMING"),
)
_CONTAINERS = ("SCHEMA", "DATABASE", "CATALOG")
# After ADD or DROP, these start something other than a column.
_NOT_COLUMNS = words(
    """AGGREGATION ALL CLUSTERING CONSTRAINT CONTACT DATA DEFAULT FEATURE FILES INDEX JOIN KEY
    PARTITION PERIOD PRIMARY ROW SEARCH STORAGE SYSTEM TAG"""
) | {"PRIMARY KEY", "FOREIGN KEY", "CHECK", "UNIQUE"}
_VERBS = ("ADD", "DROP", "RENAME", "ALTER", "MODIFY", "CHANGE", "SET", "UNSET", "OWNER", "ENABLE", "DISABLE")


def _object(tokens: Tokens) -> str:
    """What kind of thing is named next, or nothing if it has no lineage."""
    while tokens.take_any(*_MODIFIERS):
        pass
    what = tokens.take_any("TABLE", "VIEW", "STREAM", *_CONTAINERS)
    if tokens.word() in ("FUNCTION", "ROLE") and tokens.word(1) not in ("", ".", "RENAME", "ADD", "DROP"):
        return ""
    tokens.take("IF", "EXISTS")
    tokens.take("ONLY")
    return what


def drop(tokens: Tokens, builder: EffectBuilder) -> None:
    if not (what := _object(tokens)):
        return
    cascade = tokens.drop_last("CASCADE")
    for item in tokens.split():
        if what in _CONTAINERS:
            builder.effects.append(Drop(container_name(what, item, builder), container=True, cascade=cascade))
        elif not builder.names.is_partition(name := item.name()):
            with_views = cascade and builder.rules.cascade_drops_views
            builder.effects.append(Drop(builder.names.existing(name).name, cascade=with_views))


def undrop(tokens: Tokens, builder: EffectBuilder) -> None:
    if (what := _object(tokens)) in _CONTAINERS:
        builder.effects.append(Undrop(container_name(what, tokens, builder), container=True))
    elif what:
        builder.effects.append(Undrop(builder.names.existing(tokens.name()).name))


def rename(tokens: Tokens, builder: EffectBuilder) -> None:
    if tokens.take_any("TABLE", "TABLES", "OBJECT"):
        for item in tokens.split():
            table = builder.names.existing(item.name()).name
            item.expect("TO")
            builder.effects.append(Rename(table, _new_name(table, item.name(), builder)))


def rename_by_procedure(arguments: Tokens, builder: EffectBuilder) -> bool:
    """sp_rename 'old', 'new', 'kind'. False if the names cannot be read."""
    texts = [(item.find("=") or item).string() for item in arguments.split()]
    old, new, kind, *_ = (*(text or "" for text in texts), "", "", "")
    if len(texts) < 2 or any(not text or is_masked(text) for text in texts[:3]):
        return False
    name = parse_name(old, builder.rules)
    if kind.upper() == "COLUMN":
        table = Target(builder.names.existing(name[:-1]))
        builder.effects.append(AlterColumn(table.schema.name, "rename", table.spell(name[-1][0]), new))
    elif kind.upper() in ("", "OBJECT"):
        source = builder.names.existing(name).name
        builder.effects.append(Rename(source, builder.names.beside(source, [(new, True)])))
    return True


def _new_name(table: str, name: Name, builder: EffectBuilder) -> str:
    return (
        builder.names.beside(table, name)
        if builder.rules.rename_stays_in_schema
        else builder.names.new(name).name
    )


def alter(tokens: Tokens, builder: EffectBuilder) -> None:
    if (what := _object(tokens)) in _CONTAINERS:
        _alter_container(what, tokens, builder)
    elif what:
        schema = builder.names.existing(tokens.name())
        if not (what == "VIEW" and redefine_view(tokens, schema, builder)):
            _alter_table(tokens, schema, builder)


def _alter_container(what: str, tokens: Tokens, builder: EffectBuilder) -> None:
    name = container_name(what, tokens, builder)
    swap = tokens.take("SWAP", "WITH")
    if swap or tokens.take("RENAME", "TO"):
        builder.effects.append(Rename(name, container_name(what, tokens, builder), container=True, swap=swap))


def _alter_table(tokens: Tokens, schema: TableSchema, builder: EffectBuilder) -> None:
    table, names = schema.name, builder.names
    if tokens.take("SWAP", "WITH"):
        builder.effects.append(Rename(table, names.existing(tokens.name()).name, swap=True))
    elif tokens.take("SET", "SCHEMA"):
        old, schema_parts = split(table), names.spell(tokens.name())
        builder.effects.append(Rename(table, join([*old[: -1 - len(schema_parts)], *schema_parts, old[-1]])))
    elif tokens.take("APPEND", "FROM"):  # moves the other table's rows
        target, source = Target(schema), names.existing(tokens.name())
        place_by_name(target, stored(source).columns, extras=False)
        builder.write(target)
        builder.effects.append(Write(source.name, replaces=True))
    else:
        verb = ""
        for action in tokens.split():
            verb = action.take_any(*_VERBS) or verb  # ADD a int, b int
            verb = verb if _act(verb, action, Target(schema), builder) else ""


def _act(verb: str, action: Tokens, table: Target, builder: EffectBuilder) -> bool:
    """Whether it concerned a column."""
    name = table.schema.name
    if verb == "RENAME" and (action.take_any("TO", "AS") or action.find("TO") is None):
        builder.effects.append(Rename(name, _new_name(name, action.name(), builder)))
        return False
    if verb not in ("ADD", "DROP", "RENAME", "ALTER", "MODIFY", "CHANGE"):
        return False
    said_column = action.take_any("COLUMN", "COLUMNS")
    _ = action.take("IF", "NOT", "EXISTS") or action.take("IF", "EXISTS")
    if not said_column and _is_not_column(verb, action, table):
        return False
    for item in action.group().split() if action.sees("(") else [action]:
        item.take("COLUMN")
        if len(item.copy().name()) == 1:  # else it is a field of a struct
            after = _new_place(item, table, builder)
            changes = _column_changes(verb, item.copy(), table, builder)
            if after is not None and not changes:  # it only moves
                moved = table.spell(builder.column_name(item))
                changes = [AlterColumn(name, "retype", moved, dict(table.schema.columns).get(moved))]
            builder.effects += [replace(change, after=after) for change in changes]
            if verb == "ADD" and formula(item):
                derive([item], _with_added(table.schema, builder), builder)
            elif verb in ("ALTER", "MODIFY", "CHANGE") and _sets_formula(item):
                if verb == "CHANGE":
                    item.skip()  # the old name
                derive([item], table.schema, builder, anew=True)
    return True


def _sets_formula(item: Tokens) -> bool:
    """SET EXPRESSION AS (…), or a whole new definition. A USING clause has no AS outside brackets."""
    return (expression := formula(item)) is not None and expression.sees("(")


def _with_added(schema: TableSchema, builder: EffectBuilder) -> TableSchema:
    """With the columns that the statement has added so far."""
    added = (Column(e.column) for e in builder.effects if isinstance(e, AlterColumn) and e.action == "add")
    return schema._replace(columns=(*schema.columns, *added))


def _new_place(item: Tokens, table: Target, builder: EffectBuilder) -> str | None:
    """Take FIRST or AFTER x off the end of a column's definition."""
    length = item.end - item.at
    if length > 2 and item.word(length - 2) == "AFTER":
        item.end -= 2
        return table.spell(builder.column_name(Tokens(item.statement, item.end + 1, item.end + 2)))
    return "" if length > 1 and item.drop_last("FIRST") else None


def _is_not_column(verb: str, action: Tokens, table: Target) -> bool:
    word = action.word()
    if verb == "ADD" and word in ("DATA", "KEY", "TAG", "CONTACT", "INDEX", "PERIOD"):
        return is_constraint(action) or action.word(1) == "METRIC"
    return word in _NOT_COLUMNS and not (table.has(word) and action.end - action.at == 1)


def _column_changes(verb: str, item: Tokens, table: Target, builder: EffectBuilder) -> list[AlterColumn]:
    name = table.schema.name
    if verb == "ADD":
        column = column_definition(item, builder)
        return [AlterColumn(name, "add", table.spell(column.name), column.data_type)]
    old = table.spell(builder.column_name(item))
    if verb == "DROP":
        return [AlterColumn(name, "drop", old)]
    if verb == "RENAME":
        item.expect("TO")
        return [AlterColumn(name, "rename", old, builder.column_name(item))]
    retyped = item.take("SET", "DATA", "TYPE") or item.take("TYPE")
    if not retyped and (
        not item
        or item.word() in (*_VERBS, "COMMENT", "NOT", "RESTART", "RESET", "FIRST", "AFTER", "ENCODE", "SYNC")
    ):
        return []
    if verb == "CHANGE" and not retyped and (new := builder.column_name(item)).lower() != old.lower():
        return [AlterColumn(name, "rename", old, new)]
    to = data_type(item)
    return [AlterColumn(name, "retype", old, to)] if to else []
