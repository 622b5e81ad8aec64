"""Statements that are a query: a plain read, SELECT INTO, and a SELECT with a destination."""

import re

from msgspec.structs import replace
from sqlglot import exp

from harvester.lineage.model import Column, Context, Create, TableSchema
from harvester.lineage.names import location
from harvester.lineage.parsing.tokens import Tokens
from harvester.lineage.query.expressions import conjuncts
from harvester.lineage.query.stored_parts import type_of
from harvester.lineage.query.values import Columns, Relation, Unnamed, Value, only_gap, tables_of
from harvester.lineage.statements.effects import EffectBuilder, Target
from harvester.lineage.statements.variables import assign

_SHOWS_MASK = re.compile(r"(?<!\w)\?(?!\w)|'#[0-9a-f]{4}'|\b0e[0-9]{5}\b", re.IGNORECASE)
_AFTER_INTO = frozenset({"FROM", "WHERE", "UNION", "ORDER BY", "LIMIT", "FOR"})


def select(tokens: Tokens, builder: EffectBuilder, context: Context) -> None:
    if "INTO" in tokens.statement.upper and (into := _find_into(tokens)) is not None:
        _select_into(tokens, into, builder)
        return
    tree = builder.trees.query(tokens)
    if builder.rules.select_assigns and type(tree) is exp.Select and _assign_selected(tree, builder):
        return
    relation = builder.resolution.query(tree, builder.scope)
    if context.destination:
        schema = builder.names.lookup(context.destination)
        fill(schema, relation, builder, Create(schema.name, ()) if context.replaces_destination else None)
    elif not has_no_rows(tree):
        builder.read(relation)


def _find_into(tokens: Tokens) -> Tokens | None:
    """It belongs to the first query of a set operation, which may be in parentheses."""
    while (into := tokens.find("INTO")) is None and tokens.sees("("):
        tokens = tokens.copy().group()
        if tokens.word() in ("PIVOT", "UNPIVOT"):
            break
    return into


def has_no_rows(tree: exp.Expr) -> bool:
    """LIMIT 0 and WHERE 1 = 0 ask for a query's shape. Masked numbers are never spelled so."""
    while type(tree) is exp.Subquery and not tree.args.get("limit"):
        tree = tree.this
    limit, where = tree.args.get("limit"), tree.args.get("where")
    if type(limit) is exp.Limit and limit.text("expression") == "0":
        return True
    return (
        where is not None
        and any(map(_is_false, conjuncts(where.this)))
        and not tree.find(exp.AggFunc, exp.Anonymous)
    )


def _is_false(node: exp.Expr) -> bool:
    if type(node) is exp.EQ and node.this.is_number and node.expression.is_number:
        return {node.this.name, node.expression.name} in ({"0", "1"}, {"1", "2"})
    return type(node) is exp.Boolean and not node.this


def fill(
    schema: TableSchema,
    relation: Relation,
    builder: EffectBuilder,
    create: Create | None,
    lasting: bool = False,
) -> None:
    """Write a query's columns by their names, into a table that `create` first makes with those columns."""
    target, columns = Target(schema), _distinct_names(relation.columns.by_name())
    if create is not None:
        builder.effects.append(shaped(create, columns, target))
        target.types = {target.spell(name): data_type for name, data_type in create.columns}
    target.set_by_name(columns)
    if create is None or not create.temporary:
        _note_guessed_names(columns, target)
    target.rows |= relation.rows
    builder.write(target, lasting=lasting)


def _note_guessed_names(columns: Columns, target: Target) -> None:
    """Some warehouses name `a || 'x'` by its text, which we do not have if a constant in it was masked."""
    for name, value in columns:
        if type(name) is Unnamed and value.sources and _SHOWS_MASK.search(name):
            gap = only_gap(
                "dynamic_sql", "a column is named after a masked constant", tables_of(value.sources)
            )
            target.set(name, Value(value.text, gap))


def shaped(create: Create, columns: Columns, target: Target) -> Create:
    columns = columns.by_name()
    declared = {column.name.lower(): column.data_type for column in create.columns}
    made = tuple(
        Column(target.spell(name), declared.get(name.lower()) or type_of(value)) for name, value in columns
    )
    return replace(create, columns=made, complete=not columns.rests)


def _distinct_names(columns: Columns) -> Columns:
    """Where a warehouse allows the same name twice, it numbers the later ones."""
    if len(set(columns.names)) == len(columns.names):
        return columns
    times: dict[str, int] = {}
    names = []
    for name in columns.names:
        times[name] = times.get(name, -1) + 1
        names.append(f"{name}_{times[name]}" if times[name] else name)
    return Columns(names, columns.values, columns.rests, columns.head, columns.tail)


def _select_into(tokens: Tokens, into: Tokens, builder: EffectBuilder) -> None:
    start = into.at - 1
    clause = into.until(_AFTER_INTO)
    tree = builder.trees.query_without(tokens, start, into.at)
    relation = builder.resolution.query(tree, builder.scope)
    if clause.take_any("OUTFILE", "DUMPFILE"):
        unload(relation, location(clause.string() or ""), builder)
    elif not builder.rules.select_into_creates or clause.word() in (":", "@", "STRICT") or clause.find(","):
        clause.take("STRICT")
        assign([name.text() for name in clause.split()], relation, builder)
    else:
        clause.take_any("GLOBAL", "LOCAL")
        temporary = clause.take_any("TEMP", "TEMPORARY", "UNLOGGED").startswith("TEMP")
        clause.take("TABLE")
        name = clause.name()
        temporary = temporary or builder.names.is_temporary(name)
        schema = builder.names.new(name, temporary)
        create = Create(schema.name, (), temporary=temporary)
        if has_no_rows(tree):
            builder.effects.append(shaped(create, relation.columns, Target(schema)))
        else:
            fill(schema, relation, builder, create)


def unload(relation: Relation, place: str, builder: EffectBuilder) -> None:
    target = Target(TableSchema(place, ()))
    for value in relation.columns.everything():
        target.set(None, value)
    target.rows |= relation.rows
    builder.write(target)


def _assign_selected(tree: exp.Expr, builder: EffectBuilder) -> bool:
    """SELECT @total = sum(x) FROM t"""
    items = tree.expressions
    if not items or not all(type(item) is exp.EQ and type(item.this) is exp.Parameter for item in items):
        return False
    names = [item.this.name for item in items]
    tree.set("expressions", [item.expression for item in items])
    assign(names, builder.resolution.query(tree, builder.scope), builder)
    return True
