"""Function calls. Most transform all their arguments; the others bind names, or are found here by name."""

from collections.abc import Callable

from sqlglot import exp

from harvester.lineage.parsing.repairs import BINDINGS
from harvester.lineage.query import vocabulary as known
from harvester.lineage.query.calls import function_value, unknown_function
from harvester.lineage.query.expressions import (
    call,
    choice,
    column_by_call,
    evaluate,
    evaluate_all,
    handles,
    listed,
    node_name,
    operands,
)
from harvester.lineage.query.nested import either, element, length
from harvester.lineage.query.packing import (
    JSON_PICKERS,
    array_length,
    as_document,
    flattened,
    get_part,
    joined_arrays,
    json_part,
    pack_array,
    pack_map,
    pack_object,
    pack_struct,
    parsed_json,
    set_at_path,
    some_keys,
    to_json,
    with_field,
    zipped,
)
from harvester.lineage.query.references import identifier_call, path_of, picked, variable_call
from harvester.lineage.query.scope import Scope
from harvester.lineage.query.values import DIRECT, NULL, Columns, Value, influence, sources_of
from harvester.lineage.query.windows import aggregate
from harvester.masking.literals import FIELD_GETTERS, MAP_GETTERS, OBJECT_BUILDERS

Special = Callable[[str, list[exp.Expr], Scope], Value]

_NAMESPACES = frozenset({"SAFE", "PG_CATALOG"})  # that leave a built-in function what it is


def with_lambdas(arguments: list[exp.Expr], scope: Scope) -> list[Value]:
    if not any(type(argument) is exp.Lambda for argument in arguments):
        return evaluate_all(arguments, scope)
    plain = {i: evaluate(node, scope) for i, node in enumerate(arguments) if type(node) is not exp.Lambda}
    inputs = [element(value) for value in plain.values()]
    return [plain.get(i) or _applied(node, inputs, scope) for i, node in enumerate(arguments)]


def _applied(node: exp.Expr, inputs: list[Value], scope: Scope) -> Value:
    """The body of a lambda whose parameters take these values."""
    if not scope.resolution.rules.lambdas or _is_json_arrow(node):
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
    body = exp.Paren(this=node.this.copy())
    key = body.this
    while isinstance(key, (exp.Binary, exp.Cast, exp.In, exp.Between, exp.Not)):
        key = key.this
    if type(key) is exp.Literal and len(node.expressions) == 1 and not key.name.startswith(("$", "/")):
        step = exp.JSONPathKey(this=key.name) if key.is_string else exp.JSONPathSubscript(this=key.to_py())
        key.replace(
            exp.JSONExtract(this=node.expressions[0].copy(), expression=exp.JSONPath(expressions=[step]))
        )
        return evaluate(body, scope)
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
    if len(values) != 2 or type(arguments[1]) is not exp.Lambda:
        return call(name, values)
    # Only the fields that the lambda picks are sources, and of a stored array else its length.
    taken = {(source.table, source.column) for source in values[1].sources if source.role in DIRECT}
    rest = () if values[0].item else length(values[0]).sources
    others = {s for s in rest if s.role not in DIRECT or (s.table, s.column) not in taken or not s.field}
    result = Value(f"{name}({listed(values)})", values[1].sources | others)
    result.kept = values[1].kept
    if values[1].fields is not None:
        result.item = values[1]
    return result


def bindings(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    names: dict[str, Value] = {}
    for binding in arguments[:-1]:
        names[binding.this.name.lower()] = _with_bound(names, binding.expression, scope)
    return _with_bound(names, arguments[-1], scope)


def function_name(node: exp.Expr) -> str:
    if type(node) is exp.Anonymous:
        return node.name.upper()
    return node_name(type(node))


@handles(exp.Anonymous)
def _anonymous(node: exp.Anonymous, scope: Scope) -> Value:
    return _call(node.name.upper(), node.args.get("expressions") or [], scope)


def _call(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    if column := column_by_call(name, arguments, scope):
        return column
    if name in _SPECIAL and arguments:
        return _SPECIAL[name](name, arguments, scope)
    if name in known.AGGREGATES or name in known.NAVIGATION:
        return aggregate(name, arguments, scope)
    if own := function_value([(part, False) for part in name.split(".")], name, arguments, scope):
        return own
    position = scope.resolution.rules.keyword_arguments.get((name, len(arguments)))
    if position is not None and (word := _keyword(arguments[position])):
        values = evaluate_all(arguments[:position] + arguments[position + 1 :], scope)
        return call(name, [*values[:position], Value(word), *values[position:]])
    values = with_lambdas(arguments, scope)
    result = call(name, values)
    if gap := unknown_function(name, scope):
        return Value(result.text, result.sources | gap)
    if name in known.SHAPE_KEEPERS and values:
        result.shaped_like(values[0])
    return result


def _keyword(node: exp.Expr) -> str | None:
    if type(node) is exp.Column and not node.args.get("table") and type(node.this) is exp.Identifier:
        return node.name.upper()
    if type(node) is exp.Anonymous and node.name.upper() == "WEEK":
        return f"WEEK({', '.join(day.name.upper() for day in node.expressions)})"
    return None


@handles(exp.Transform, exp.ArrayFilter, exp.ArraySort, exp.Reduce)
def _higher_order(node: exp.Expr, scope: Scope) -> Value:
    return _call(function_name(node), list(node.iter_expressions()), scope)


@handles(exp.Dot)
def _dot(node: exp.Dot, scope: Scope) -> Value:
    function = node.args["expression"]
    if not isinstance(function, exp.Func):
        return picked(node, scope)
    path = path_of(node.this, scope)
    rules = scope.resolution.rules
    if path is None or is_method(node, scope) or (rules.method_calls and _is_receiver(path, scope)):
        if type(function) is exp.Anonymous:
            return _call(function_name(function), [node.this, *function.expressions], scope)
        return call(function_name(function), [evaluate(node.this, scope), *operands(function, scope)])
    namespace = ".".join(path).upper()
    if namespace in _NAMESPACES or type(function) is not exp.Anonymous:
        inner = evaluate(function, scope)
        text = inner.text if namespace == "PG_CATALOG" else f"{namespace}.{inner.text}"
        return Value(text, inner.sources).shaped_like(inner)
    return _call(f"{namespace}.{function_name(function)}", function.expressions, scope)


def is_method(node: exp.Expr, scope: Scope) -> bool:
    return type(node) is exp.Dot and function_name(node.expression) in scope.resolution.rules.methods


def _is_receiver(path: list[str], scope: Scope) -> bool:
    return path != ["main"] and not scope.resolve(path)[1].has_reason("unknown_column")


@handles(exp.SafeFunc, exp.NetFunc)
def _namespaced(node: exp.Expr, scope: Scope) -> Value:
    inner = evaluate(node.this, scope)
    return Value(
        f"{'SAFE' if type(node) is exp.SafeFunc else 'NET'}.{inner.text}", inner.sources
    ).shaped_like(inner)


@handles(*known.AGGREGATE_NODES)
def _parsed_aggregate(node: exp.Expr, scope: Scope) -> Value:
    """Those few that have a syntax of their own, such as STRING_AGG."""
    arguments = []
    for key in node.arg_types:
        argument = node.args.get(key)
        arguments += [
            x for x in (argument if isinstance(argument, list) else [argument]) if isinstance(x, exp.Expr)
        ]
    is_count = type(node) is exp.AnonymousAggFunc and node.name.upper() == "COUNT"  # ClickHouse's
    name = "COUNT" if is_count else node_name(type(node))
    return aggregate({"GROUP_CONCAT": "STRING_AGG"}.get(name, name), arguments, scope)


@handles(exp.Kwarg, exp.PropertyEQ, exp.JSONKeyValue)
def _named_argument(node: exp.Expr, scope: Scope) -> Value:
    value = evaluate(node.expression, scope)
    if type(node) is exp.JSONKeyValue:
        key = evaluate(node.this, scope)
        return Value(f"{key.text}: {value.text}", key.sources | value.sources)
    return Value(f"{node.this.name.upper()} => {value.text}", value.sources).shaped_like(value)


@handles(exp.ModelAttribute)
def _model_method(node: exp.Expr, scope: Scope) -> Value:
    inner = evaluate(node.expression, scope)
    return Value(f"{node.this.name.upper()}!{inner.text}", inner.sources)


@handles(exp.NextValueFor)
def _next_value(node: exp.Expr, scope: Scope) -> Value:
    return Value("NEXTVAL()")


@handles(exp.Normalize)
def _normalize(node: exp.Expr, scope: Scope) -> Value:
    form = node.args.get("form")
    return call("NORMALIZE", [evaluate(node.this, scope), *([Value(form.name.upper())] if form else [])])


def _if(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    values = evaluate_all(arguments, scope)
    return choice(f"{name}({listed(values)})", values[:1], values[1:])


def _null_if(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    values = evaluate_all(arguments, scope)
    return choice(f"{name}({listed(values)})", values[1:], values[:1])


def _first_not_null(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    values = evaluate_all(arguments, scope)
    return choice(f"{name}({listed(values)})", [], values)


@handles(exp.DecodeCase)
def _decode(node: exp.Expr, scope: Scope) -> Value:
    values = evaluate_all(node.expressions, scope)
    pairs, default = (values[1:], []) if len(values) % 2 else (values[1:-1], values[-1:])
    return choice(f"DECODE({listed(values)})", values[:1] + pairs[::2], pairs[1::2] + default)


def _generator(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    """In a select list it also multiplies the rows."""
    values = evaluate_all(arguments, scope)
    result = call(name, values)
    of_array = name.startswith(("UNNEST", "EXPLODE")) or name.endswith("_ARRAY_ELEMENTS")
    if scope.clause == "select":
        scope.rows |= influence(call(name, list(map(length, values))) if of_array else result, "join")
    if len(labels := known.GENERATORS[name]) > 1:
        result.fields = Columns(
            list(labels), [Value(f"{result.text}.{label}", result.sources) for label in labels]
        )
    return element(values[0], result.text) if of_array else result


@handles(exp.Unnest, exp.Explode)
def _unnest(node: exp.Expr, scope: Scope) -> Value:
    return _generator("UNNEST", [node.this] if node.this else node.expressions, scope)


_SPECIAL: dict[str, Special] = {
    **dict.fromkeys(known.GENERATORS.keys() - {"FLATTEN", "RANGE", "STRING_SPLIT"}, _generator),
    **dict.fromkeys(("IF", "IFF", "IIF", "NVL2", "CHOOSE", "ELT"), _if),
    **dict.fromkeys(known.FIRST_NOT_NULL, _first_not_null),
    **dict.fromkeys(known.STRUCT_BUILDERS, pack_struct),
    **dict.fromkeys(OBJECT_BUILDERS, pack_object),
    **dict.fromkeys(known.ARRAY_BUILDERS, pack_array),
    **dict.fromkeys(known.ARRAY_JOINERS, joined_arrays),
    **dict.fromkeys(FIELD_GETTERS | MAP_GETTERS | {"ARRAY_FIRST", "ARRAY_LAST", "GET_IGNORE_CASE"}, get_part),
    **dict.fromkeys(known.ARRAY_FILTERS, filtered),
    **dict.fromkeys(known.ARRAY_MAPPERS, mapped),
    "ARRAYS_ZIP": zipped,
    "FLATTEN": flattened,
    "ARRAY_FLATTEN": flattened,
    "FROM_JSON": parsed_json,
    "OBJECT_INSERT": with_field,
    "STRUCT_INSERT": with_field,
    **dict.fromkeys(("OBJECT_PICK", "OBJECT_DELETE"), some_keys),
    **dict.fromkeys(("JSONB_SET", "JSON_SET"), set_at_path),
    **dict.fromkeys(JSON_PICKERS, json_part),
    **dict.fromkeys(
        (
            "PARSE_JSON",
            "TRY_PARSE_JSON",
            "JSON_PARSE",
            "JSON",
            "AS_OBJECT",
            "AS_ARRAY",
            "JSONB_STRIP_NULLS",
            "TO_ARRAY",
        ),
        as_document,
    ),
    **dict.fromkeys(
        ("ARRAY_LENGTH", "ARRAY_SIZE", "CARDINALITY", "SIZE", "JSON_ARRAY_LENGTH", "JSONB_ARRAY_LENGTH"),
        array_length,
    ),
    "TO_JSON": to_json,
    "MAP": pack_map,
    "NULLIF": _null_if,
    "VALUES": lambda name, arguments, scope: scope.resolve(["values", arguments[0].name])[1],  # of an upsert
    "IDENTIFIER": lambda name, arguments, scope: identifier_call(arguments[0], scope),
    "GETVARIABLE": variable_call,
    BINDINGS: bindings,
}
