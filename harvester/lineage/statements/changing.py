"""What INSERT, UPDATE, DELETE and MERGE share: the target in scope, SET lists, WHERE and RETURNING."""

from sqlglot import exp

from harvester.dialects.base import words
from harvester.lineage.model import TableSchema
from harvester.lineage.names import qualifiers_of
from harvester.lineage.parsing.tokens import Tokens
from harvester.lineage.query.expressions import condition, evaluate, unwrapped
from harvester.lineage.query.nested import at_field
from harvester.lineage.query.queries import given, is_default
from harvester.lineage.query.references import expand, is_star
from harvester.lineage.query.scope import PARAMETER, Scope, stored
from harvester.lineage.query.select import project
from harvester.lineage.query.values import (
    NO_COLUMNS,
    NULL,
    PRESENT,
    Columns,
    Relation,
    Unnamed,
    Value,
    concatenate,
    influenced,
)
from harvester.lineage.statements.effects import EffectBuilder, Target, place_columns
from harvester.names import last_part

_AFTER_TARGET = words(
    """CROSS DEFAULT FROM FULL INNER JOIN LEFT LIMIT NATURAL OUTPUT OVERRIDING PARTITION RETURNING
    RIGHT SELECT SET STRAIGHT_JOIN USING VALUE VALUES WHERE WITH , ("""
) | {"ORDER BY"}


def skip_hints(tokens: Tokens) -> None:
    while tokens.take_any("LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE", "ONLY"):
        pass
    if tokens.sees("TOP", "("):
        tokens.at += 1
        tokens.skip()
        tokens.take("PERCENT")


def skip_table_hint(tokens: Tokens) -> None:
    if tokens.sees("WITH", "("):
        tokens.at += 1
        tokens.skip()


def target_table(tokens: Tokens, builder: EffectBuilder) -> tuple[TableSchema, list[str]]:
    """A target and its alias, as a schema and the qualifiers by which it goes."""
    name = tokens.name()
    schema = builder.names.existing(name)
    skip_table_hint(tokens)
    if tokens.take("AS") or (tokens and tokens.word() not in _AFTER_TARGET):
        return schema, [tokens.name()[-1][0]]
    return schema, [name[-1][0], *qualifiers_of(schema.name), name[-1][0].lstrip("#")]  # as sqlglot has #t.a


def scope_with(schema: TableSchema, qualifiers: list[str], builder: EffectBuilder) -> Scope:
    scope = builder.scope.inner()
    scope.add(stored(schema), qualifiers)
    return scope


def restrict(target: Target, predicate: Tokens, scope: Scope, role: str = "filter") -> None:
    scope.clause = "where"
    if predicate and not predicate.sees("CURRENT", "OF"):
        target.rows |= condition(scope.resolution.trees.expression(predicate), scope, role)


def assignments(items: Tokens, scope: Scope) -> list[tuple[list[str], Value]]:
    """The dotted name on the left of each `=`, and its value."""
    found: list[tuple[list[str], Value]] = []
    trees = scope.resolution.trees
    scope.clause = "select"
    for item in items.split():
        left = item.until(("=",))
        item.expect("=")
        compound = next((sign for sign in "+-*/%" if left.drop_last(sign)), None)
        if left.sees("@"):
            continue
        paths = [_assigned(name, scope) for name in (left.group() if left.sees("(") else left).split()]
        tree = trees.expression(item)
        if len(paths) > 1:
            row = _row(tree, scope)
            found += [(path, row.at(place, len(paths))) for place, path in enumerate(paths)]
            continue
        value = NULL if is_default(tree) else evaluate(tree, scope)
        if compound:
            old = scope.resolve(paths[0])[1]
            value = Value(f"{old.text} {compound} {value.operand()}", old.sources | value.sources)
        found.append((paths[0], value))
    return found


def _assigned(name: Tokens, scope: Scope) -> list[str]:
    path = [scope.resolution.rules.spell(*part) for part in name.name()]
    return [*path, "[]"] if name.sees("[") else path


def _row(tree: exp.Expr, scope: Scope) -> Columns:
    if isinstance(tree, exp.Query):
        relation = scope.resolution.query(tree, scope)
        return relation.columns.map(lambda value: influenced(value, relation.rows))
    cells = [NULL if is_default(cell) else evaluate(cell, scope) for cell in unwrapped(tree).expressions]
    return Columns([""] * len(cells), cells)


def assign_all(target: Target, qualifiers: list[str], items: Tokens, scope: Scope) -> None:
    for path, value in assignments(items, scope):
        assign_one(target, qualifiers, path, value)


def assign_one(target: Target, qualifiers: list[str], path: list[str], value: Value) -> None:
    lowered = {qualifier.lower() for qualifier in qualifiers} | {last_part(target.schema.name).lower()}
    used = max((n for n in range(1, len(path)) if ".".join(path[:n]).lower() in lowered), default=0)
    column, *fields = path[used:]
    if fields:  # one field of a struct is set
        value = at_field(fields, value, f"{value.text} AS {'.'.join(fields)}")
    target.set(column, value)


def values_row(cells: Tokens, scope: Scope) -> Columns:
    return concatenate([_cell(cell, scope) for cell in cells.split()])


def _cell(cell: Tokens, scope: Scope) -> Columns:
    if cell.is_constant():
        return Columns([Unnamed()], [PARAMETER])
    tree = scope.resolution.trees.expression(cell)
    if is_star(tree):
        return expand(tree, scope)
    name = scope.resolution.rules.spell(*cell.name()[-1]) if cell.is_name() else Unnamed()
    return Columns([name], [given(tree, scope)])


def returned(items: Tokens, target: Target, scope: Scope, builder: EffectBuilder) -> Relation:
    """The rows of RETURNING or OUTPUT. They are read from the table, so lineage goes on through it."""
    if not items:
        return Relation(NO_COLUMNS)
    table = stored(target.schema)
    for qualifier in ("old", "new", "deleted", "inserted"):
        scope.tables.setdefault(qualifier, table)
    if items.take("WITH"):  # (OLD AS o, NEW AS n)
        scope.tables |= {
            (alias.find("AS") or alias).name()[-1][0].lower(): table for alias in items.group().split()
        }
    listed = items.until(("INTO",))
    columns = project(builder.trees.select(listed).expressions, scope)[0]
    relation = Relation(
        columns, table.rows.union(source for source in target.rows if source.role != PRESENT), table.grain
    )
    builder.read(relation)
    if items.take("INTO") and builder.rules.output_into_table:
        kept = Target(builder.names.existing(items.name()))
        place_columns(
            kept, [builder.column_name(c) for c in items.group().split()] if items else None, columns
        )
        kept.rows |= relation.rows
        builder.write(kept)
    return relation
