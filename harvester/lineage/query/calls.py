"""Calls of users' routines: which one a name means, and the variable that stands for what it returns."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sqlglot import exp

from harvester.lineage.model import Column, Signature, TableSchema
from harvester.lineage.parsing.tokens import Name
from harvester.lineage.query.expressions import call, evaluate, listed
from harvester.lineage.query.nested import struct
from harvester.lineage.query.scope import Invocation, Scope, stored
from harvester.lineage.query.values import NO_SOURCES, Columns, Relation, Sources, Value, only_gap, sources_of
from harvester.names import last_part, result_table
from harvester.scripts.routines import Parameter

FUNCTIONS = ("function", "table_function")
_SCALAR = (Column("value"),)
# The vendors' schemas and packages, those that extensions go in, and the methods of built-in types.
_SUPPLIED = re.compile(
    r"""(?:.*\.)?(?:
        (?:public|extensions|(?:ctx|md)?sys|information_schema|standard|xmltype)\.\w+
        | (?:pg|dbms|utl|owa|sdo|ctx|apex)_\w+\.\w+
        | st_?(?:as|x$|y$|dist|geom|point|area|length|intersect|contains|within|buffer)\w*
        | get(?:string|clob|number)val | getancestor | getlevel | isdescendantof | tostring )""",
    re.IGNORECASE | re.VERBOSE,
)
# Built-in functions that run the SQL, or read the tables, that a string names.
_READS_BY_STRING = re.compile(
    r"""(?:pg_catalog\.|sys\.)?(?:(?:query|table|cursor|schema|database)_to_xml(?:_and_xmlschema)?
        | dbms_xmlgen\.getxml(?:type)? )""",
    re.IGNORECASE | re.VERBOSE,
)


class Argument(NamedTuple):
    value: Value
    name: str | None = None  # as in `rate => 2`
    variable: str | None = None  # if it is nothing but a variable, which an OUT parameter may then set


def matched(signature: Signature, arguments: Sequence[Argument]) -> list[tuple[Parameter, Argument]] | None:
    """Each argument with its parameter, or None if they do not fit."""
    takers = [p for p in signature.parameters if p.mode != "out" or signature.kind == "procedure"]
    by_name = {parameter.name.lower(): parameter for parameter in takers}
    pairs = []
    for place, argument in enumerate(arguments):
        if argument.name:
            parameter = by_name.get(argument.name.lower())
        else:
            parameter = (
                takers[place] if place < len(takers) else next((p for p in takers if p.variadic), None)
            )
        if parameter is None:
            return None
        pairs.append((parameter, argument))
    given = {parameter for parameter, _ in pairs}
    return pairs if all(p in given or p.optional or p.variadic or p.mode == "out" for p in takers) else None


def fitting(candidates: Sequence[Signature], arguments: Sequence[Argument]) -> list[Signature]:
    return [signature for signature in candidates if matched(signature, arguments) is not None]


def invoke(signature: Signature, arguments: Sequence[Argument], scope: Scope, is_scalar: bool) -> Relation:
    """Note the call, and give the variable that will hold its result."""
    pairs, calls = matched(signature, arguments) or [], scope.resolution.calls
    same = (signature.key, is_scalar, *((p.name, a.value.text, a.value.sources) for p, a in pairs))
    if same not in calls:
        is_known = bool(signature.columns) or signature.kind == "function"
        columns = tuple(map(Column, signature.columns)) or _SCALAR * is_known
        result = TableSchema(result_table(last_part(signature.name), len(calls)), columns, is_known)
        bound = [(parameter, argument.value, argument.variable) for parameter, argument in pairs]
        calls[same] = Invocation(signature, bound, result, is_scalar)
    return stored(calls[same].result)


def _functions(name: Name, scope: Scope) -> list[Signature]:
    found = scope.resolution.names.routines(name, FUNCTIONS)
    # Under a built-in's name it may be an overload for one type, so it is followed only where it matters.
    is_built_in = (
        found and len(name) == 1 and name[0][0].upper() in scope.resolution.grammar.built_in_functions
    )
    return [] if is_built_in and all(signature.is_plain for signature in found) else found


def _arguments(nodes: Sequence[exp.Expr], scope: Scope) -> list[Argument]:
    return [
        Argument(evaluate(node.expression, scope), node.this.name)
        if type(node) in (exp.Kwarg, exp.PropertyEQ)
        else Argument(evaluate(node, scope))
        for node in nodes
    ]


def function_value(name: Name, text: str, nodes: Sequence[exp.Expr], scope: Scope) -> Value | None:
    """A call in an expression, if it is of a known function."""
    if not (candidates := _functions(name, scope)):
        return None
    arguments = _arguments(nodes, scope)
    whole = call(text, [argument.value for argument in arguments])
    found = fitting(candidates, arguments)
    if len(found) != 1:
        if all(signature.is_plain for signature in found):
            return whole
        return Value(whole.text, whole.sources | only_gap("procedure_call", overloaded(found), ()))
    if found[0].is_plain and not found[0].is_readable:
        return whole
    columns = invoke(found[0], arguments, scope, is_scalar=True).columns
    result = columns.values[0] if len(columns.names) == 1 else struct(columns)
    return Value(whole.text, result.sources).shaped_like(result)


def unknown_function(name: str, scope: Scope) -> Sources:
    """The gap of a call that no definition fits. Only its schema tells a user's function from a built-in."""
    if _READS_BY_STRING.fullmatch(name):
        return only_gap("dynamic_sql", f"the function {name.lower()}", ())
    is_users = "." in name and scope.resolution.rules.functions_run_sql and not _SUPPLIED.fullmatch(name)
    return only_gap("procedure_call", scope.resolution.rules.fold(name), ()) if is_users else NO_SOURCES


def function_rows(name: Name, alias: str, nodes: Sequence[exp.Expr], scope: Scope) -> Relation | None:
    """A call in FROM, if it is of a known function that can be read."""
    if not (candidates := _functions(name, scope)):
        return None
    arguments = _arguments(nodes, scope)
    if len(found := fitting(candidates, arguments)) != 1 or not found[0].is_readable:
        return None
    rows = invoke(found[0], arguments, scope, is_scalar=False)
    if rows.columns.names == ["value"] and not found[0].columns:  # one value a row, named after the function
        own = scope.resolution.rules.fold(alias or name[-1][0])
        text = f"{name[-1][0].upper()}({listed([argument.value for argument in arguments])})"
        return rows.with_columns(Columns([own], [Value(text, sources_of(rows.columns.values))]))
    return rows


def overloaded(signatures: Sequence[Signature]) -> str:
    return f"{signatures[0].name}: {len(signatures)} of its definitions fit the call"
