"""Evaluates an expression to a Value: its sources and its canonical text, in the same walk."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from sqlglot import exp

from harvester.lineage.query.scope import Scope
from harvester.lineage.query.values import NO_SOURCES, Sources, Value, influence, sources_of
from harvester.masking.literals import STRING_ARGUMENTS

Handler = Callable[[Any, Scope], Value]

_HANDLERS: dict[type, Handler] = {}
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
# What sqlglot notes on a node about the dialect, rather than about the SQL.
_NOISE = frozenset({"big_int", "requires_json", "only_json_types", "variant_extract", "typed", "safe"})


def handles(*kinds: type) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        _HANDLERS.update(dict.fromkeys(kinds, handler))
        return handler

    return register


def evaluate(node: exp.Expr, scope: Scope) -> Value:
    return _HANDLERS.get(type(node), _any_node)(node, scope)


def evaluate_all(nodes: Iterable[exp.Expr], scope: Scope) -> list[Value]:
    return [_HANDLERS.get(type(node), _any_node)(node, scope) for node in nodes]


def listed(values: list[Value]) -> str:
    return ", ".join([value.text for value in values])


def call(name: str, arguments: list[Value]) -> Value:
    return Value(f"{name}({listed(arguments)})", sources_of(arguments))


def unwrapped(node: exp.Expr) -> exp.Expr:
    while type(node) is exp.Paren:
        node = node.this
    return node


def conjuncts(node: exp.Expr) -> list[exp.Expr]:
    found, pending = [], [node]
    while pending:
        node = unwrapped(pending.pop())
        if type(node) is exp.And:
            pending += (node.args["expression"], node.args["this"])
        else:
            found.append(node)
    return found


def condition(node: exp.Expr, scope: Scope, role: str, lead: str = "") -> Sources:
    """The sources of a predicate. Each has as its expression the conjunct that holds its column."""
    values = evaluate_all(conjuncts(node), scope)
    return NO_SOURCES.union(*[influence(value, role, lead + value.text) for value in values])


def node_name(kind: type[exp.Expr]) -> str:
    return _in_capitals(kind.__name__)


@cache
def _in_capitals(camel_case: str) -> str:
    return _WORD_START.sub("_", camel_case).upper()


def operands(node: exp.Expr, scope: Scope) -> list[Value]:
    values = []
    for key in node.arg_types:
        argument = node.args.get(key)
        if isinstance(argument, exp.Expr):
            values.append(evaluate(argument, scope))
        elif isinstance(argument, list):
            values += [evaluate(x, scope) if isinstance(x, exp.Expr) else Value(str(x)) for x in argument]
        elif argument and key not in _NOISE:
            values.append(Value((key if argument is True else str(argument)).upper()))
    return values


def _any_node(node: exp.Expr, scope: Scope) -> Value:
    """Whatever has no rule of its own is a function of all that is in it."""
    return call(node_name(type(node)), operands(node, scope))


def naming_argument(function: str, arguments: list[exp.Expr], place: int) -> exp.Expr | None:
    """The argument at a place where masking keeps a string, be it given by position or by keyword."""
    if (known := STRING_ARGUMENTS.get(function)) is None or place not in known.places:
        return None
    for node in arguments:
        if type(node) is exp.Kwarg and known.keywords.get(node.this.name.upper()) == place:
            given: exp.Expr = node.expression
            return given
    return arguments[place] if place < len(arguments) and type(arguments[place]) is not exp.Kwarg else None


def naming_string(function: str, arguments: list[exp.Expr], place: int) -> str | None:
    """What that argument says, if it is a string. One that did not look like a name is masked even there."""
    node = naming_argument(function, arguments, place)
    return node.name if node is not None and node.is_string else None
