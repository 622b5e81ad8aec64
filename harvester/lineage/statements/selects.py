"""Statements that are a query: a plain read, SELECT INTO, and a SELECT with a destination."""

from msgspec.structs import replace
from sqlglot import exp

from harvester.lineage.locations import location
from harvester.lineage.model import Column, Context, Create, TableSchema
from harvester.lineage.parsing.tokens import Cursor
from harvester.lineage.query.columns import Columns, Relation
from harvester.lineage.query.expressions import conjuncts
from harvester.lineage.statements.effects import Output, Target
from harvester.lineage.statements.variables import assign

_AFTER_INTO = frozenset({"FROM", "WHERE", "UNION", "ORDER BY", "LIMIT", "FOR"})


def select(cursor: Cursor, output: Output, context: Context) -> None:
    if "INTO" in cursor.statement.upper and (into := _find_into(cursor)) is not None:
        _select_into(cursor, into, output)
        return
    tree = output.trees.query(cursor)
    if output.rules.select_assigns and type(tree) is exp.Select and _assign_selected(tree, output):
        return
    relation = output.analysis.query(tree, output.scope)
    if context.destination:
        schema = output.names.lookup(context.destination)
        fill(schema, relation, output, Create(schema.name, ()) if context.replaces_destination else None)
    elif not has_no_rows(tree):
        output.read(relation)


def _find_into(cursor: Cursor) -> Cursor | None:
    """It belongs to the first query of a set operation, which may be in parentheses."""
    while (into := cursor.find("INTO")) is None and cursor.sees("("):
        cursor = cursor.copy().group()
        if cursor.word() in ("PIVOT", "UNPIVOT"):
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
    schema: TableSchema, relation: Relation, output: Output, create: Create | None, lasting: bool = False
) -> None:
    """Write a query's columns by their names, into a table that `create` first makes with those columns."""
    target, columns = Target(schema), _distinct_names(relation.columns)
    if create is not None:
        output.effects.append(shaped(create, columns, target))
    target.set_by_name(columns)
    target.rows |= relation.rows
    output.write(target, lasting=lasting)


def shaped(create: Create, columns: Columns, target: Target) -> Create:
    declared = {column.name.lower(): column.data_type for column in create.columns}
    made = tuple(
        Column(
            target.spell(name), declared.get(name.lower()) or (None if value.computed else value.data_type)
        )
        for name, value in columns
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


def _select_into(cursor: Cursor, into: Cursor, output: Output) -> None:
    start = into.at - 1
    clause = into.until(_AFTER_INTO)
    tree = output.trees.query_without(cursor, start, into.at)
    relation = output.analysis.query(tree, output.scope)
    if clause.take_any("OUTFILE", "DUMPFILE"):
        unload(relation, location(clause.string() or ""), output)
    elif not output.rules.select_into_creates or clause.word() in (":", "@", "STRICT") or clause.find(","):
        clause.take("STRICT")
        assign([name.text() for name in clause.split()], relation, output)
    else:
        clause.take_any("GLOBAL", "LOCAL")
        temporary = clause.take_any("TEMP", "TEMPORARY", "UNLOGGED").startswith("TEMP")
        clause.take("TABLE")
        name = clause.name()
        temporary = temporary or output.names.is_temporary(name)
        schema = output.names.new(name, temporary)
        create = Create(schema.name, (), temporary=temporary)
        if has_no_rows(tree):
            output.effects.append(shaped(create, relation.columns, Target(schema)))
        else:
            fill(schema, relation, output, create)


def unload(relation: Relation, place: str, output: Output) -> None:
    target = Target(TableSchema(place, ()))
    for value in relation.columns.everything():
        target.set(None, value)
    target.rows |= relation.rows
    output.write(target)


def _assign_selected(tree: exp.Expr, output: Output) -> bool:
    """SELECT @total = sum(x) FROM t"""
    items = tree.expressions
    if not items or not all(type(item) is exp.EQ and type(item.this) is exp.Parameter for item in items):
        return False
    names = [item.this.name for item in items]
    tree.set("expressions", [item.expression for item in items])
    assign(names, output.analysis.query(tree, output.scope), output)
    return True
