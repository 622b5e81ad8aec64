"""Queries that are used as values."""

from sqlglot import exp

from harvester.lineage.query.expressions import evaluate, handles
from harvester.lineage.query.nested import struct
from harvester.lineage.query.scope import Scope
from harvester.lineage.query.values import Source, Value, influenced


@handles(exp.Subquery, exp.Select, exp.Union, exp.Except, exp.Intersect, exp.Values)
def _scalar(node: exp.Expr, scope: Scope) -> Value:
    relation = scope.analysis.query(node, scope)
    columns = relation.columns.everything()
    value = relation.value or (columns[0] if len(columns) == 1 else struct(relation.columns))
    # That an array's length decides the rows adds nothing to the edges from its elements.
    taken = {(source.table, source.column) for source in value.sources}
    rows = (x for x in relation.rows if not (_is_unnesting(x) and (x.table, x.column) in taken))
    return influenced(value, frozenset(rows))


def _is_unnesting(source: Source) -> bool:
    return source.role == "join" and (source.expression or "").startswith("UNNEST(")


@handles(exp.Exists)
def _exists(node: exp.Exists, scope: Scope) -> Value:
    return Value("EXISTS(…)", scope.analysis.query(node.this, scope).rows)


@handles(exp.Any, exp.All)
def _quantified(node: exp.Expr, scope: Scope) -> Value:
    inner = evaluate(node.this, scope)
    return Value(f"{node.key.upper()}({inner.text})", inner.sources)
