"""Functions that bind names of their own."""

from sqlglot import exp

from harvester.lineage.query.expressions import (
    call,
    evaluate,
    evaluate_all,
    handles,
    listed,
)
from harvester.lineage.query.nested import either, element
from harvester.lineage.query.operators import choice
from harvester.lineage.query.scope import Scope
from harvester.lineage.query.values import NULL, Value, sources_of


def with_lambdas(arguments: list[exp.Expr], scope: Scope) -> list[Value]:
    if not any(type(argument) is exp.Lambda for argument in arguments):
        return evaluate_all(arguments, scope)
    plain = {i: evaluate(node, scope) for i, node in enumerate(arguments) if type(node) is not exp.Lambda}
    inputs = [element(value) for value in plain.values()]
    return [plain.get(i) or _applied(node, inputs, scope) for i, node in enumerate(arguments)]


def _applied(node: exp.Expr, inputs: list[Value], scope: Scope) -> Value:
    """The body of a lambda whose parameters take these values."""
    if not scope.analysis.rules.lambdas or _is_json_arrow(node):
        return _json_arrow(node, scope)
    given = either(inputs[:1] if len(node.expressions) == 1 else inputs) if inputs else NULL
    parameters = {
        parameter.name.lower(): Value(f"_{len(scope.bound) + number}", given.sources).shaped_like(given)
        for number, parameter in enumerate(node.expressions, 1)
    }
    body = _with_bound(parameters, node.this, scope)
    text = f"({', '.join(value.text for value in parameters.values())}) -> {body.text}"
    return Value(text, body.sources).shaped_like(body)


def _is_json_arrow(node: exp.Expr) -> bool:
    start = node.this
    while isinstance(start.args.get("this"), exp.Expr):
        start = start.this
    names = {parameter.name for parameter in node.expressions}
    return type(start) is exp.Literal and not any(x.name in names for x in node.this.find_all(exp.Identifier))


def _with_bound(names: dict[str, Value], body: exp.Expr, scope: Scope) -> Value:
    before = scope.bound
    scope.bound = before | names
    try:
        return evaluate(body, scope)
    finally:
        scope.bound = before


@handles(exp.Lambda)
def _json_arrow(node: exp.Expr, scope: Scope) -> Value:
    """sqlglot takes the argument of f(doc -> 'key') for a lambda."""
    values = evaluate_all([*node.expressions, node.this], scope)
    return Value("->".join(value.text for value in values), sources_of(values))


@handles(exp.Comprehension)
def _comprehension(node: exp.Comprehension, scope: Scope) -> Value:
    source = evaluate(node.args["iterator"], scope)
    names = {
        node.args[key].name.lower(): element(source)
        for key in ("expression", "position")
        if node.args.get(key)
    }
    body = _with_bound(names, node.this, scope)
    tests = [_with_bound(names, test, scope) for test in [node.args.get("condition")] if test]
    return choice(f"{body.text} FOR {listed([source, *tests])}", tests, [body])


def filtered(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    values = with_lambdas(arguments, scope)
    return choice(f"{name}({listed(values)})", values[1:], values[:1])


def mapped(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    values = with_lambdas(arguments, scope)
    if len(values) != 2 or values[0].item is None:
        result = call(name, values)
    else:  # of a packed array, only the fields that the lambda picks are sources
        result = Value(f"{name}({listed(values)})", values[1].sources)
    if values[-1].fields is not None:
        result.item = values[-1]
    return result


def bindings(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    names: dict[str, Value] = {}
    for binding in arguments[:-1]:
        names[binding.this.name.lower()] = _with_bound(names, binding.expression, scope)
    return _with_bound(names, arguments[-1], scope)
