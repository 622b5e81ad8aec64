"""Columns, variables, stars, and the fields and elements picked from them."""

import re

from sqlglot import exp

from harvester.lineage.data_types import field_types
from harvester.lineage.parsing.tokens import parse_name
from harvester.lineage.query.calls import function_value
from harvester.lineage.query.expressions import (
    call,
    evaluate,
    evaluate_all,
    handles,
    listed,
    naming_string,
    operands,
    unwrapped,
)
from harvester.lineage.query.json_paths import Step, steps_in
from harvester.lineage.query.nested import along, element, field, fields_of, is_array, looked_up, struct
from harvester.lineage.query.scope import PARAMETER, Named, Scope
from harvester.lineage.query.values import (
    Columns,
    Value,
    behind_mask,
    concatenate,
    gap_sources,
    influence,
    influenced,
    sources_of,
    tables_of,
    unlisted,
)
from harvester.masking.literals import is_masked, is_masked_key

_PLACES = frozenset(map(str, range(100)))  # as they are spelled; a masked number is not


def path_of(node: exp.Expr, scope: Scope) -> list[str] | None:
    """The parts of a dotted name, or None for anything else."""
    spell, args = scope.resolution.spell, node.args
    if type(node) is exp.Identifier:
        return [spell(node)]
    if type(node) is exp.Column and type(args["this"]) is exp.Identifier:
        if not args.get("table"):
            return [spell(args["this"])]
        if not args.get("db") and not args.get("catalog"):
            return [spell(args["table"]), spell(args["this"])]
        return [spell(args[key]) for key in ("catalog", "db", "table", "this") if args.get(key)]
    if type(node) is exp.Dot and type(args["expression"]) is exp.Identifier:
        before = path_of(args["this"], scope)
        return before and [*before, spell(args["expression"])]
    return None


def named(node: exp.Expr, scope: Scope) -> Named | None:
    """A reference to a column or field, with the name that a select list gives it."""
    path = path_of(node, scope)
    return None if path is None else scope.own_column(path) or _resolved(path, scope)


def _resolved(path: list[str], scope: Scope) -> Named:
    """Oracle calls a function without parentheses, and a name that no table qualifies is a package's."""
    resolution = scope.resolution
    # A statement that a routine ran is logged as written, with a label or the routine before a variable.
    is_stray = len(path) == 2 and resolution.rules.lexicon.do_blocks and not scope.table(path[0])
    is_stray = is_stray and not (scope.listed(path[0]) or resolution.variable(path[0]))
    if is_stray and (variable := resolution.variable(path[1])):
        return path[1], variable
    if not resolution.rules.lexicon.bare_calls or path[-1].lower() in ("nextval", "currval"):
        return scope.resolve(path)
    is_own = any(map(scope.table, path[:-1])) or (len(path) == 1 and any(s.parts for s in scope.levels()))
    if is_own or scope.listed(path[0]) or resolution.variable(path[0]):
        return scope.resolve(path)
    value = function_value([(part, True) for part in path], ".".join(path), [], scope)
    return (path[-1], value or PARAMETER) if value or len(path) > 1 else scope.resolve(path)


@handles(exp.Column, exp.Identifier)
def _column(node: exp.Expr, scope: Scope) -> Value:
    if path := path_of(node, scope):
        return (scope.own_column(path) or _resolved(path, scope))[1]
    if is_star(node):
        return struct(expand(node, scope))
    relation = scope.table(node.text("table"))
    if relation is not None and type(node.this) is exp.Parameter and node.this.name.isdigit():
        return relation.columns.at(int(node.this.name) - 1)
    if type(node.this) is exp.DynamicIdentifier and relation is not None:
        return _computed_name(node.this, scope, [node.text("table")])
    return evaluate(node.this, scope)


@handles(exp.Star)
def _star(node: exp.Star, scope: Scope) -> Value:
    return struct(expand(node, scope))


def _computed_name(node: exp.Expr, scope: Scope, qualifier: list[str] | None = None) -> Value:
    argument, rules = node.this if type(node) is exp.DynamicIdentifier else node, scope.resolution.rules
    if node.args.get("expressions"):  # IDENTIFIER('f')(x) calls a function
        arguments = evaluate_all(node.expressions, scope)
        return Value(f"IDENTIFIER({listed(arguments)})", sources_of(arguments))
    if (text := scope.resolution.constant(argument)) is None:
        return Value(
            "IDENTIFIER(?)", gap_sources("dynamic_sql", "a column's name is computed", tables_of(scope.grain))
        )
    path = [rules.spell(*part) for part in parse_name(text, rules)]
    return scope.resolve([*(qualifier or ()), *path])[1]


@handles(exp.DynamicIdentifier)
def identifier_call(argument: exp.Expr, scope: Scope) -> Value:
    return _computed_name(argument, scope)


def variable_call(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    """getvariable('v')"""
    variable = naming_string(name, arguments, 0)
    if variable is None or is_masked(variable):
        return Value("?", gap_sources("dynamic_sql", "a variable's name is not in the stored text"))
    return scope.resolution.variable(variable) or PARAMETER


@handles(exp.Parameter, exp.Placeholder, exp.SessionParameter)
def _parameter(node: exp.Expr, scope: Scope) -> Value:
    name = node.name
    if type(node) is exp.SessionParameter or type(node.this) is exp.Parameter:
        return Value(f"@@{name.upper()}")
    if assigned := scope.bound.get(f"@{name.lower()}"):  # by an earlier row of this query
        return assigned
    if name.isdigit():
        if type(node) is exp.Parameter and scope.resolution.rules.positional_columns and scope.parts:
            column = scope.star().at(int(name) - 1)
            return Value(f"${name}", column.sources, computed=False) if column.text == "*" else column
        return PARAMETER
    return (name != "?" and name and scope.resolution.variable(name)) or PARAMETER


@handles(exp.PositionalColumn)
def _positional(node: exp.PositionalColumn, scope: Scope) -> Value:
    return scope.star().at(int(node.this.name) - 1)


def picked(node: exp.Dot, scope: Scope) -> Value:
    """`x.name`, where x may be any expression."""
    if path := path_of(node, scope):
        return _resolved(path, scope)[1]
    if is_star(node):
        return struct(expand(node, scope))
    return field(evaluate(node.this, scope), scope.resolution.spell(node.expression))


@handles(exp.Bracket)
def _bracket(node: exp.Bracket, scope: Scope) -> Value:
    inner, keys = evaluate(node.this, scope), node.expressions
    if len(keys) == 1 and keys[0].is_string and inner.fields is not None:
        return along(inner, [keys[0].name])
    row = fields_of(inner) if field_types(inner.data_type) and keys and keys[0].is_int else inner.fields
    cells = inner.cells or (row.values if row and not row.rests else ())
    if cells and len(keys) == 1 and keys[0].name in _PLACES and not keys[0].is_string:
        place = int(keys[0].name) - (node.args.get("offset") or 0)
        if type(keys[0]) is exp.Literal and 0 <= place < len(cells):
            return cells[place]
    indexes = [_index(key, scope) for key in keys]
    subscript = listed(indexes)
    if node.args.get("offset") or node.args.get("safe"):
        function = "SAFE_" * bool(node.args.get("safe")) + (
            "ORDINAL" if node.args.get("offset") else "OFFSET"
        )
        subscript = f"{function}({subscript})"
    text = f"{inner.operand()}[{subscript}]"
    if any(type(key) is exp.Slice for key in keys):
        return Value(text, sources_of([inner, *indexes])).shaped_like(inner)
    if inner.found is not None:
        return looked_up(inner.found, indexes, text)
    if len(keys) == 1 and keys[0].is_string:
        return along(inner, [keys[0].name]).retold(text)
    item = element(inner, text)
    if not (is_array(inner) or node.args.get("offset") is not None or all(key.is_number for key in keys)):
        item = item.whole()  # what is computed may be a key as well as a position
    result = Value(
        text, sources_of([item, *indexes]) | (inner.sources if item.fields is None else frozenset())
    )
    result.picked = item.picked
    decided = influence(Value(listed(indexes), sources_of(indexes)), "conditional")
    return result.shaped_like(influenced(item, decided))


def _index(key: exp.Expr, scope: Scope) -> Value:
    if (offset := scope.resolution.grammar.first_index) and key.is_int:  # sqlglot counts from 0
        return Value(str(key.to_py() + offset or "?"))  # 0 is then a masked number
    return evaluate(key, scope)


@handles(exp.JSONExtract, exp.JSONExtractScalar, exp.JSONBExtract, exp.JSONBExtractScalar)
def _json_path(node: exp.Expr, scope: Scope) -> Value:
    value, path = evaluate(node.this, scope), node.expression
    scalar = type(node) in (exp.JSONExtractScalar, exp.JSONBExtractScalar)
    if value.fields is not None and path.is_string and (path.name[:1] == "{" or is_masked_key(path.name)):
        value = along(value, steps_in(path.name))  # #> '{a,b}'
        return value.retold(value.text)
    if type(path) is not exp.JSONPath:
        others = evaluate_all([path, *node.expressions], scope)
        text = f"{value.operand()}{'->>' if scalar else '->'}{listed(others)}"
        if path.is_string and not node.expressions:
            return json_result(along(value, steps_in(path.name)), text, scalar)
        return Value(text, sources_of([value, *others]))
    steps = [step for step in path.expressions if type(step) is not exp.JSONPathRoot]
    while steps and (part := _packed_part(value, steps[0])):
        value, steps = part, steps[1:]
    if not steps and not scalar:
        return value
    others = [evaluate(s.this, scope) for s in steps if _is_computed_step(s)]
    text = "".join(map(_step_text, steps))
    if node.args.get("variant_extract"):
        text = f"{value.operand()}:{text.removeprefix('.')}"
    else:
        text = f"{value.operand()}{'->>' if scalar else '->'}'${text}'"
    part = along(value, [None] if node.expressions else map(_step, steps))
    return Value(text, sources_of([part, *others])) if others else json_result(part, text, scalar)


@handles(exp.JSONValue)
def _json_value(node: exp.Expr, scope: Scope) -> Value:
    values, path = operands(node, scope), node.args["path"]
    result = call("JSON_VALUE", values)
    if type(path) is exp.JSONPath:
        steps = [_step(step) for step in path.expressions if type(step) is not exp.JSONPathRoot]
    else:
        steps = steps_in(path.name) if path.is_string else [None]
    return Value(result.text, sources_of([along(values[0], steps), *values[1:]]))


def json_result(part: Value, text: str, as_text: bool) -> Value:
    return Value(text, part.sources) if as_text else part.retold(text)


def _step(step: exp.Expr) -> Step:
    this = step.args.get("this")
    if type(step) is exp.JSONPathSubscript and (type(this) is int or type(this) is exp.JSONPathWildcard):
        return 0
    return this if type(step) is exp.JSONPathKey and isinstance(this, str) else None


def _is_computed_step(step: exp.Expr) -> bool:
    return isinstance(step.args.get("this"), exp.Expr) and not isinstance(step.this, exp.JSONPathPart)


def _packed_part(value: Value, step: exp.Expr) -> Value | None:
    if type(step) is exp.JSONPathKey and value.fields is not None and isinstance(step.this, str):
        found = None if is_masked_key(step.this) else value.fields.get(step.this)
        if found is None and (is_masked_key(step.this) or value.fields.masked()):
            return along(value, [step.this])
        return found[1] if found else None
    if type(step) is exp.JSONPathKey and value.fields is not None and value.fields.masked():  # $.*
        return behind_mask([value])
    return value.item if type(step) is exp.JSONPathSubscript and isinstance(step.this, int) else None


def _step_text(step: exp.Expr) -> str:
    this = step.args.get("this")
    text = "*" if isinstance(this, exp.Expr) or this is None else str(this)
    return f".{text}" if type(step) is exp.JSONPathKey else f"[{text}]"


@handles(exp.JSONPath)
def _bare_path(node: exp.JSONPath, scope: Scope) -> Value:
    return Value(f"'${''.join(_step_text(s) for s in node.expressions if type(s) is not exp.JSONPathRoot)}'")


def is_star(node: exp.Expr) -> bool:
    kind = type(node)
    if kind is exp.Column:
        return type(node.args["this"]) is exp.Star
    return kind is exp.Star or (kind is exp.Dot and type(node.args["expression"]) is exp.Star)


def expand(node: exp.Expr, scope: Scope) -> Columns:
    """The columns of `*`, `t.*` or `struct.*`, after their modifiers."""
    if type(node) is exp.Star:
        return _modified(scope.star(), node, scope)
    if type(node) is exp.Dot:
        path, star = path_of(unwrapped(node.this), scope), node.expression
    else:
        qualifiers = [node.args[key] for key in ("catalog", "db", "table") if node.args.get(key)]
        path, star = [scope.resolution.spell(part) for part in qualifiers], node.this
    if not path:
        columns = fields_of(evaluate(node.this, scope)) if type(node) is exp.Dot else scope.star()
    elif relation := scope.table(".".join(path)):
        columns = relation.columns if relation.value is None else fields_of(relation.value)
    else:
        columns = fields_of(scope.resolve(path)[1])
    return _modified(columns, star, scope)


def _modified(columns: Columns, star: exp.Expr, scope: Scope) -> Columns:
    if pattern := star.args.get("ilike"):
        columns = matching(columns, [pattern.name], like_pattern(pattern.name), re.IGNORECASE)
    if excluded := star.args.get("except_"):
        columns = _excluding(columns, excluded, scope)
    for alias in star.args.get("replace") or ():
        name = scope.resolution.spell(alias.args["alias"])
        columns = replaced(columns, name, None, evaluate(alias.this, scope))
    renames = [
        (scope.resolution.spell(a.this.this), scope.resolution.spell(a.args["alias"]))
        for a in star.args.get("rename") or ()
    ]
    return renaming(columns, renames) if renames else columns


def like_pattern(text: str) -> str:
    pieces = re.findall(r"\\?.", text)
    return "^" + "".join({"%": ".*", "_": "."}.get(piece) or re.escape(piece[-1]) for piece in pieces) + "$"


def matching(
    columns: Columns, literals: list[str], pattern: str, flags: int = 0, negated: bool = False
) -> Columns:
    """The columns whose names fit a pattern, which was made from `literals`."""
    if any(map(is_masked, literals)):
        return unlisted(behind_mask(columns.everything()))
    search = re.compile(pattern, flags).search
    return columns.without({name.lower() for name in columns.names if bool(search(name)) == negated})


def _excluding(columns: Columns, excluded: list[exp.Expr], scope: Scope) -> Columns:
    names = set()
    for node in excluded:
        path = path_of(node, scope) or [node.name]
        if len(path) == 1:
            names.add(path[0].lower())
        elif relation := scope.table(path[0]):  # only that table's column of the name
            found = relation.columns.get(path[1])
            kept = [(n, v) for n, v in columns if not (found and v is found[1] and n == found[0])]
            columns = Columns([n for n, _ in kept], [v for _, v in kept], columns.rests)
        elif found := columns.get(path[0]):
            columns = replaced(columns, path[0], None, _without_field(found[1], path[1:]))
    return columns.without(names)


def _without_field(value: Value, path: list[str]) -> Value:
    fields = fields_of(value)
    if path[1:]:
        fields = replaced(fields, path[0], None, _without_field(field(value, path[0]), path[1:]))
    result = struct(fields if path[1:] else fields.without({path[0].lower()}))
    if fields.rests and value.fields is None:  # that they cannot be listed is no gap until they are spread
        result.sources = value.sources
    return result


def replaced(columns: Columns, name: str, new_name: str | None, value: Value) -> Columns:
    place = columns.place(name)
    if place is None:  # it is somewhere among those that cannot be listed
        others = columns.without({name.lower()})
        joined = concatenate([others, Columns([new_name or name], [value])])
        return Columns(joined.names, joined.values, joined.rests, joined.head, 0)
    names, values = columns.names.copy(), columns.values.copy()
    names[place], values[place] = new_name or names[place], value
    return Columns(names, values, columns.rests, columns.head, columns.tail)


def renaming(columns: Columns, renames: list[tuple[str, str]]) -> Columns:
    """All at once, so that two names can be swapped."""
    names = columns.names.copy()
    others = []
    for old, new in renames:
        if (place := columns.place(old)) is None:
            others.append((old, new, columns.get(old)))
        else:
            names[place] = new
    columns = Columns(names, columns.values, columns.rests, columns.head, columns.tail)
    for old, new, found in others:
        columns = replaced(columns, old, new, found[1]) if found else columns
    return columns
