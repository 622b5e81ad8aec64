"""Aggregates and window functions, with the keys and filters that choose their rows."""

from sqlglot import exp

from harvester.lineage.query import vocabulary as known
from harvester.lineage.query.expressions import condition, evaluate, evaluate_all, handles, listed
from harvester.lineage.query.nested import as_map
from harvester.lineage.query.references import is_star
from harvester.lineage.query.scope import Scope
from harvester.lineage.query.values import (
    NO_SOURCES,
    Sources,
    Value,
    aggregated,
    influence,
    sources_of,
    with_parts,
)

_WRAPPERS = (exp.Limit, exp.Order, exp.IgnoreNulls, exp.RespectNulls, exp.HavingMax)


def keys(values: list[Value], role: str) -> Sources:
    return NO_SOURCES.union(*[influence(value, role) for value in values])


@handles(exp.Ordered)
def _ordered(node: exp.Ordered, scope: Scope) -> Value:
    return directed(evaluate(node.this, scope), node, scope)


def directed(key: Value, node: exp.Expr, scope: Scope) -> Value:
    descending, nulls_first = bool(node.args.get("desc")), node.args.get("nulls_first")
    by_default = scope.resolution.grammar.null_ordering == (
        "nulls_are_large" if descending else "nulls_are_small"
    )
    text = " DESC" * descending
    if nulls_first is not None and nulls_first != by_default:
        text += " NULLS FIRST" if nulls_first else " NULLS LAST"
    return Value(key.text + text, key.sources) if text else key


@handles(exp.Distinct)
def _distinct(node: exp.Distinct, scope: Scope) -> Value:
    values = evaluate_all(node.expressions, scope)
    result = Value(f"DISTINCT {listed(values)}", sources_of(values))
    return result.shaped_like(values[0]) if len(values) == 1 else result


def _unwrap(node: exp.Expr, scope: Scope) -> tuple[exp.Expr | None, str, Sources]:
    """An argument without its ORDER BY, LIMIT and the like; and their text and sources."""
    text, sources = "", NO_SOURCES
    inner: exp.Expr | None = node
    while inner is not None and type(inner) in _WRAPPERS:
        if type(inner) is exp.Order:
            order = evaluate_all(inner.expressions, scope)
            text, sources = f" ORDER BY {listed(order)}{text}", sources | keys(order, "sort")
        elif type(inner) is exp.HavingMax:
            key = evaluate(inner.expression, scope)
            text = f" HAVING {'MAX' if inner.args.get('max') else 'MIN'} {key.text}{text}"
            sources |= influence(key, "sort")
        elif type(inner) is exp.Limit:
            text = f" LIMIT {evaluate(inner.expression, scope).text}{text}"
        elif type(inner) is exp.IgnoreNulls:
            text = f" IGNORE NULLS{text}"
        inner = inner.args.get("this")
    return inner, text, sources


def aggregate(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    scope.aggregates += 1
    if name in known.ROW_COUNTERS and (not arguments or is_star(arguments[0])):
        return Value(f"{name}(*)", aggregated(scope.counted()))
    if name in known.ROW_COUNTERS and type(arguments[0]) is exp.HavingMax and is_star(arguments[0].this):
        _, text, sources = _unwrap(arguments[0], scope)
        return Value(f"{name}(*{text})", aggregated(scope.counted()) | sources)
    values, suffix, deciding = [], "", NO_SOURCES
    # Outside a window, an aggregate's argument is a column even where an alias has its name.
    aliases_first = scope.aliases_first
    scope.aliases_first = aliases_first and scope.clause == "window"
    for argument in arguments:
        inner, text, sources = _unwrap(argument, scope)
        values += [evaluate(inner, scope)] if inner else []
        suffix, deciding = suffix + text, deciding | sources
    scope.aliases_first = aliases_first
    taken = values
    if name in known.CHOSEN_BY:
        taken, deciding = values[:1], deciding | keys(values[1:], "sort")
    others = "".join(f", {value.text}" for value in values[1:]) + suffix
    extra = deciding | sources_of(taken[1:])

    def apply(value: Value) -> Value:
        sources = value.sources | extra
        return Value(
            f"{name}({value.text}{others})", sources if name in known.NAVIGATION else aggregated(sources)
        )

    first = values[0] if values else Value("")
    if name in known.ROW_COUNTERS and not first.sources:
        return Value(f"{name}({first.text})", aggregated(scope.counted()))
    result = apply(first)
    if name in known.COLLECTORS:
        result.item = with_parts(apply(first), first, apply)
    elif name == "MAP_AGG" and len(values) == 2:
        as_map(result, *(Value(result.text, aggregated(value.sources | deciding)) for value in values))
    elif name in known.SHAPE_KEEPERS:
        with_parts(result, first, apply)
    return result


def _extended(value: Value, suffix: str, extra: Sources) -> Value:
    def extend(part: Value) -> Value:
        return Value(part.text + suffix, part.sources | extra)

    return with_parts(extend(value), value, extend)


@handles(*_WRAPPERS)
def _wrapped(node: exp.Expr, scope: Scope) -> Value:
    inner, text, sources = _unwrap(node, scope)
    return _extended(evaluate(inner, scope) if inner else Value(""), text, sources)


@handles(exp.Filter)
def _filtered(node: exp.Filter, scope: Scope) -> Value:
    test = node.expression.this
    text = f" FILTER (WHERE {evaluate(test, scope).text})"
    return _extended(evaluate(node.this, scope), text, condition(test, scope, "conditional"))


@handles(exp.WithinGroup)
def _within_group(node: exp.WithinGroup, scope: Scope) -> Value:
    value, order = evaluate(node.this, scope), evaluate_all(node.expression.expressions, scope)
    is_ordered_set = value.text.partition("(")[0] in known.ORDERED_SETS
    sources = aggregated(sources_of(order)) if is_ordered_set else keys(order, "sort")
    return _extended(value, f" WITHIN GROUP (ORDER BY {listed(order)})", sources)


@handles(exp.Window)
def _window(node: exp.Window, scope: Scope) -> Value:
    scope.aggregates += 1
    clause = scope.clause
    scope.clause = "window" if scope.aliases_first else clause
    value = evaluate(node.this, scope)
    scope.clause = clause
    partition: list[Value] = []
    order: list[Value] = []
    frame = ""
    for window in _definitions(node, scope):
        partition += evaluate_all(window.args.get("partition_by") or [], scope)
        if window.args.get("order"):
            order += evaluate_all(window.args["order"].expressions, scope)
        if spec := window.args.get("spec"):
            frame = frame or _frame(spec, scope)
    pieces = [
        f"PARTITION BY {listed(partition)}" * bool(partition),
        f"ORDER BY {listed(order)}" * bool(order),
        frame,
    ]
    return _extended(value, f" OVER ({' '.join(filter(None, pieces))})", keys(partition + order, "window"))


def _definitions(node: exp.Expr, scope: Scope) -> list[exp.Expr]:
    """A window, and the named ones that it builds on."""
    chain = [node]
    while (base := scope.windows.get(chain[-1].text("alias").lower())) and len(chain) <= len(scope.windows):
        chain.append(base)
    return chain


def _frame(spec: exp.Expr, scope: Scope) -> str:
    parts = [spec.args.get(key) for key in ("kind", "start", "start_side", "end", "end_side", "exclude")]
    return " ".join(evaluate(p, scope).text if isinstance(p, exp.Expr) else p.upper() for p in parts if p)
