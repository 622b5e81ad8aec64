"""Pipe syntax. Each operator takes the scope that the one before it left."""

from collections.abc import Callable

from sqlglot import exp

from harvester.lineage.parsing.tokens import Tokens
from harvester.lineage.parsing.trees import Pipeline
from harvester.lineage.query.compound import add_ctes, combine
from harvester.lineage.query.expressions import condition, evaluate
from harvester.lineage.query.references import renaming, replaced
from harvester.lineage.query.scope import Scope, opaque
from harvester.lineage.query.select import as_relation, order, project
from harvester.lineage.query.sources import add_from, join, pivot_all
from harvester.lineage.query.values import (
    Columns,
    Relation,
    concatenate,
    gap_sources,
    tables_of,
    whole_tables,
)
from harvester.lineage.query.windows import keys
from harvester.lineage.reasons import Unresolved

_SET_OPERATORS = {"UNION": exp.Union, "INTERSECT": exp.Intersect, "EXCEPT": exp.Except}


def pipeline(node: Pipeline, outer: Scope) -> Relation:
    scope, trees = outer.inner(), outer.resolution.trees
    start = node.start.copy()
    tree = trees.query(start)
    if with_ := tree.args.get("with_"):
        add_ctes(with_, scope)
        tree.set("with_", None)  # they are the whole pipeline's
    start.until(("SELECT", "FROM"))
    if type(tree) is exp.Select and start.sees("FROM"):
        add_from(tree, scope)
    else:
        scope.add(outer.resolution.query(tree, scope), [])
    value_kind = None
    for operator in node.operators:
        operator = operator.copy()
        word = operator.word()
        if word == "SELECT":
            value_kind = operator.word(2) if operator.word(1) == "AS" else None
        if word in _OPERATORS:
            operator.skip()
            _OPERATORS[word](operator, scope)
        elif any(operator.word(ahead) in _SET_OPERATORS for ahead in range(3)):
            _set_operation(operator, scope)
        else:
            _clause(operator, scope)
        scope.aliases = {}
    return as_relation(scope.star(), value_kind, scope)


def _become(columns: Columns, scope: Scope) -> None:
    scope.tables, scope.parts, scope.elements = {}, [columns], []


def _projected(items: Tokens, scope: Scope) -> tuple[Columns, exp.Expr]:
    tree = scope.resolution.trees.select(items)
    scope.windows = {window.name.lower(): window for window in tree.args.get("windows") or ()}
    return project(tree.expressions, scope)[0], tree


def _select(items: Tokens, scope: Scope) -> None:
    columns, tree = _projected(items, scope)
    _become(columns, scope)
    if tree.args.get("distinct"):
        _distinct(items, scope)


def _distinct(_: Tokens, scope: Scope) -> None:
    scope.rows |= keys(scope.star().everything(), "group_by")


def _extend(items: Tokens, scope: Scope) -> None:
    scope.parts.append(_projected(items, scope)[0])


def _set(items: Tokens, scope: Scope) -> None:
    columns = scope.star()
    for item in items.split():
        name = scope.resolution.rules.spell(*item.name()[-1])
        item.expect("=")
        columns = replaced(columns, name, None, evaluate(scope.resolution.trees.expression(item), scope))
        if scope.resolution.rules.pipe_sets_in_turn:
            scope.parts = [columns]
    scope.parts = [columns]


def _drop(items: Tokens, scope: Scope) -> None:
    scope.parts = [scope.star().without({item.name()[-1][0].lower() for item in items.split()})]


def _rename(items: Tokens, scope: Scope) -> None:
    renames = []
    for item in items.split():
        old = item.name()[-1]
        item.take("AS")
        renames.append((scope.resolution.rules.spell(*old), scope.resolution.rules.spell(*item.name()[-1])))
    scope.parts = [renaming(scope.star(), renames)]


def _alias(name: Tokens, scope: Scope) -> None:
    _become(scope.star(), scope)
    scope.tables[name.name()[-1][0].lower()] = Relation(scope.star(), grain=scope.grain)


def _where(predicate: Tokens, scope: Scope) -> None:
    scope.clause = "where"
    scope.rows |= condition(scope.resolution.trees.expression(predicate), scope, "filter")


def _aggregate(rest: Tokens, scope: Scope) -> None:
    measures = rest.until(("GROUP BY", "GROUP"))
    rest.take("GROUP BY") or rest.take("GROUP", "AND", "ORDER BY")
    grouped = concatenate([_item(key, scope) for item in rest.split() for key in _grouping_keys(item)])
    unique = dict(zip(grouped.names, grouped.values, strict=True))
    scope.rows |= keys(grouped.values, "group_by")
    parts = [Columns(list(unique), list(unique.values())), *(_item(item, scope) for item in measures.split())]
    _become(concatenate(parts), scope)


def _grouping_keys(item: Tokens) -> list[Tokens]:
    if item.take_any("ROLLUP", "CUBE", "GROUPING SETS") or item.is_one_group():
        return [key for inner in item.group().split() for key in _grouping_keys(inner)]
    return [item]


def _item(item: Tokens, scope: Scope) -> Columns:
    item.drop_last("NULLS", "FIRST") or item.drop_last("NULLS", "LAST")
    item.drop_last("ASC") or item.drop_last("DESC")
    return _projected(item, scope)[0]


def _call(function: Tokens, scope: Scope) -> None:
    name = function.name()[-1][0].lower()
    passed = whole_tables(tables_of(scope.grain))
    _become(
        opaque(passed | gap_sources("sources_unknown", f"the table function {name}"), name.upper()).columns,
        scope,
    )


def _with(ctes: Tokens, scope: Scope) -> None:
    ctes.take("RECURSIVE")
    for cte in ctes.split():
        name = cte.name()[-1][0]
        cte.expect("AS")
        scope.ctes[name.lower()] = scope.resolution.query(
            scope.resolution.trees.query(cte.group()), _apart(scope)
        )


def _apart(scope: Scope) -> Scope:
    """A scope with the pipeline's CTEs, and none of its columns."""
    apart = type(scope)(scope.resolution, scope.outer)
    apart.ctes = scope.ctes
    return apart


def _set_operation(operator: Tokens, scope: Scope) -> None:
    mode = operator.until(_SET_OPERATORS)
    step = _SET_OPERATORS[operator.word()]()
    operator.skip()
    step.set("distinct", operator.take_any("ALL", "DISTINCT") != "ALL")
    step.set("side", mode.take_any("FULL", "LEFT"))
    step.set("kind", mode.take_any("INNER", "OUTER"))
    strict = operator.take("STRICT")
    if operator.take("CORRESPONDING"):
        step.set("by_name", True)
        step.set("kind", step.args["kind"] or ("" if strict or step.args["side"] else "INNER"))
    elif operator.take("BY", "NAME"):
        step.set("by_name", True)
    if operator.take_any("ON", "BY"):
        step.set("on", [exp.to_identifier(name.name()[-1][0]) for name in operator.group().split()])
    resolution = scope.resolution
    steps = [
        (step, resolution.query(resolution.trees.query(query), _apart(scope))) for query in operator.split()
    ]
    merged = combine(as_relation(scope.star(), None, scope), list(steps), scope)
    _become(merged.columns, scope)
    scope.rows, scope.grain = set(merged.rows), merged.grain


def _clause(operator: Tokens, scope: Scope) -> None:
    """Those that read as they would after a table: JOIN, ORDER BY, PIVOT and UNPIVOT."""
    tree = scope.resolution.trees.clause(operator)
    pivots = tree.args["from_"].this.args.get("pivots")
    if not (pivots or tree.args.get("joins") or tree.args.get("order")):
        raise Unresolved(detail="a pipe operator is not known")
    pivot_all(pivots or [], scope)
    for joined in tree.args.get("joins") or ():
        postponed: list[exp.Expr] = []
        join(joined, scope, postponed)
        for predicate in postponed:
            scope.rows |= condition(predicate, scope, "join")
    order(tree, scope.star(), scope)


_OPERATORS: dict[str, Callable[[Tokens, Scope], None]] = {
    "SELECT": _select,
    "EXTEND": _extend,
    "WINDOW": _extend,
    "SET": _set,
    "DROP": _drop,
    "RENAME": _rename,
    "AS": _alias,
    "WHERE": _where,
    "AGGREGATE": _aggregate,
    "DISTINCT": _distinct,
    "CALL": _call,
    "WITH": _with,
    **dict.fromkeys(("LIMIT", "OFFSET", "TABLESAMPLE", "ASSERT"), lambda operator, scope: None),
}
