"""Resolves any query to a Relation."""

from sqlglot import exp

from harvester.lineage.parsing.trees import Pipeline
from harvester.lineage.query import functions  # noqa: F401  (it registers handlers)
from harvester.lineage.query.compound import add_ctes, set_operation
from harvester.lineage.query.expressions import condition, evaluate, unwrapped
from harvester.lineage.query.nested import either
from harvester.lineage.query.pipes import pipeline
from harvester.lineage.query.pivots import pivoted
from harvester.lineage.query.scope import PARAMETER, Scope
from harvester.lineage.query.select import order, select
from harvester.lineage.query.sources import add_item
from harvester.lineage.query.values import INPUT, Columns, Relation, Value
from harvester.lineage.reasons import Unresolved

_CONSTANTS = (exp.Literal, exp.Null, exp.Boolean)


def resolve_query(node: exp.Expr | Pipeline, outer: Scope) -> Relation:
    if isinstance(node, Pipeline):
        return pipeline(node, outer)
    scope = outer.inner()
    if with_ := node.args.get("with_"):
        add_ctes(with_, scope)
    kind = type(node)
    if kind is exp.Select:
        return select(node, scope)
    if kind is exp.Subquery or kind is exp.Paren:
        return _modified(resolve_query(node.this, scope), node, scope)
    if isinstance(node, exp.SetOperation):
        return _modified(set_operation(node, scope), node, scope)
    if kind is exp.Values:
        return _values(node, scope)
    if kind is exp.Table:
        add_item(node, scope, [])
        return Relation(scope.star(), frozenset(scope.rows), scope.grain)
    if kind is exp.Pivot:
        add_item(node.this, scope, [])
        return pivoted(node, scope)
    raise Unresolved(detail="a query was expected")


def _modified(relation: Relation, node: exp.Expr, scope: Scope) -> Relation:
    """Apply the ORDER BY that follows a bracket or a set operation."""
    if not node.args.get("order") and not node.args.get("where"):
        return relation
    scope.add(relation, [])
    if where := node.args.get("where"):
        scope.rows |= condition(where.this, scope, "filter")
    order(node, relation.columns, scope)
    # A key may be written as in one of the branches, with a table that is out of sight here.
    rows = relation.rows.union(source for source in scope.rows if source.reason != "unknown_column")
    return Relation(relation.columns, rows, relation.grain, relation.value)


def given(node: exp.Expr, scope: Scope) -> Value:
    """A cell of VALUES. One that has no source enters from outside."""
    if type(node) in _CONSTANTS or is_default(node):
        return PARAMETER
    value = evaluate(node, scope)
    return value if value.sources else Value("?", frozenset({INPUT})).shaped_like(value)


def is_default(node: exp.Expr) -> bool:
    plain = type(node) is exp.Var or (type(node) is exp.Column and not node.this.args.get("quoted"))
    return plain and node.name.upper() == "DEFAULT"


def _values(node: exp.Expr, scope: Scope) -> Relation:
    rows = [_cells(row) for row in node.expressions]
    pattern, first = scope.resolution.rules.values_column
    width = min(map(len, rows), default=0)
    names = [scope.resolution.rules.fold(pattern.format(first + place)) for place in range(width)]
    return Relation(Columns(names, [either([given(row[p], scope) for row in rows]) for p in range(width)]))


def _cells(row: exp.Expr) -> list[exp.Expr]:
    cells: list[exp.Expr] = row.expressions if type(row) is exp.Tuple else [unwrapped(row)]
    if len(cells) == 1 and type(cells[0]) is exp.Anonymous and cells[0].name.upper() == "ROW":
        return list(cells[0].expressions)
    return cells
