"""Evaluates an expression to a Value: its sources and its canonical text, in the same walk.

Constants, operators, casts, CASE and subqueries are here. Other files add their nodes with `handles`.
"""

import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from sqlglot import exp

from harvester.lineage.data_types import agree, has_parts
from harvester.lineage.query.nested import as_type, either, element, keys_of, overlaid, struct
from harvester.lineage.query.scope import Scope
from harvester.lineage.query.values import (
    NO_SOURCES,
    NULL,
    Columns,
    Source,
    Sources,
    Value,
    behind_mask,
    influence,
    influenced,
    kept_by,
    sources_of,
    with_parts,
)
from harvester.lineage.wording import LONGEST, shorten
from harvester.masking.literals import STRING_ARGUMENTS, is_masked_key

Handler = Callable[[Any, Scope], Value]

_HANDLERS: dict[type, Handler] = {}
_KEY_WRAPPERS = (exp.Paren, exp.Cast, exp.TryCast, exp.Lower, exp.Upper, exp.Trim, exp.Date, exp.Collate)
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
# What sqlglot notes on a node about the dialect, rather than about the SQL.
_NOISE = frozenset({"big_int", "requires_json", "only_json_types", "variant_extract", "typed", "safe"})

_OR, _AND, _NOT, _COMPARISON, _BITS, _SUM, _PRODUCT, _POWER, _SIGN = range(9)

_OPERATORS: dict[type, tuple[str, int]] = {
    exp.Or: ("OR", _OR),
    exp.And: ("AND", _AND),
    exp.EQ: ("=", _COMPARISON),
    exp.NEQ: ("<>", _COMPARISON),
    exp.GT: (">", _COMPARISON),
    exp.GTE: (">=", _COMPARISON),
    exp.LT: ("<", _COMPARISON),
    exp.LTE: ("<=", _COMPARISON),
    exp.Is: ("IS", _COMPARISON),
    exp.Like: ("LIKE", _COMPARISON),
    exp.ILike: ("ILIKE", _COMPARISON),
    exp.SimilarTo: ("SIMILAR TO", _COMPARISON),
    exp.Escape: ("ESCAPE", _COMPARISON),
    exp.NullSafeEQ: ("IS NOT DISTINCT FROM", _COMPARISON),
    exp.NullSafeNEQ: ("IS DISTINCT FROM", _COMPARISON),
    exp.BitwiseAnd: ("&", _BITS),
    exp.BitwiseOr: ("|", _BITS),
    exp.BitwiseXor: ("XOR", _BITS),
    exp.BitwiseLeftShift: ("<<", _BITS),
    exp.BitwiseRightShift: (">>", _BITS),
    exp.DPipe: ("||", _BITS),
    exp.Add: ("+", _SUM),
    exp.Sub: ("-", _SUM),
    exp.Mul: ("*", _PRODUCT),
    exp.Div: ("/", _PRODUCT),
    exp.IntDiv: ("DIV", _PRODUCT),
    exp.Mod: ("%", _PRODUCT),
    exp.Pow: ("^", _POWER),
}
_OF_ROWS = frozenset({"ARRAY_AGG", "COUNT", "JSONB_AGG", "ROW", "ROW_TO_JSON", "TO_JSON", "TO_JSONB"})
_DOCUMENTS = (exp.DType.VARIANT, exp.DType.OBJECT, exp.DType.JSON, exp.DType.JSONB, exp.DType.SUPER)
_ASSOCIATIVE = (exp.And, exp.Or)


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
    tests = conjuncts(node)
    values = evaluate_all(tests, scope)
    for test in tests:
        if type(test) in (exp.EQ, exp.NullSafeEQ) and _is_key(test.this) and _is_key(test.expression):
            left, right = evaluate_all((test.this, test.expression), scope)
            scope.resolution.join(left, right, within_table=role == "join")
    return NO_SOURCES.union(*[influence(value, role, lead + value.text) for value in values])


def _is_key(node: exp.Expr) -> bool:
    while type(node) in _KEY_WRAPPERS:
        node = node.this
    return type(node) is exp.Column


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


@handles(exp.Literal)
def _literal(node: exp.Literal, scope: Scope) -> Value:
    text = node.args["this"]
    if text == ("?" if node.args["is_string"] else "00"):  # a template's placeholders
        return Value("?")
    return Value("'" + text.replace("'", "''") + "'" if node.args["is_string"] else str(text))


@handles(exp.RawString, exp.National, exp.ByteString, exp.UnicodeString, exp.Heredoc)
def _string(node: exp.Expr, scope: Scope) -> Value:
    return Value("'" + node.name.replace("'", "''") + "'")


@handles(exp.Null)
def _null(node: exp.Null, scope: Scope) -> Value:
    return NULL


@handles(exp.Boolean)
def _boolean(node: exp.Boolean, scope: Scope) -> Value:
    return Value("TRUE" if node.this else "FALSE")


@handles(exp.Var)
def _keyword(node: exp.Var, scope: Scope) -> Value:
    return Value(node.name.upper())


@handles(exp.Paren, exp.Alias, exp.Where, exp.Prior, exp.Variadic)
def _inside(node: exp.Expr, scope: Scope) -> Value:
    return evaluate(node.args["this"], scope)


@handles(*_OPERATORS)
def _binary(node: exp.Expr, scope: Scope) -> Value:
    # A sum of 5,000 terms is a tree 5,000 deep, so its left side is followed in a loop.
    chain = []
    while type(node) in _OPERATORS:
        chain.append(node)
        node = unwrapped(node.args["this"])
    first = evaluate(node, scope)
    values, text, binding = [first], first.text, first.binding
    for step in reversed(chain):
        symbol, strength = _OPERATORS[type(step)]
        right = evaluate(step.args["expression"], scope)
        values.append(right)
        left = text if binding >= strength else f"({text})"
        text = f"{left} {symbol} {right.operand(strength + (type(step) not in _ASSOCIATIVE))}"
        binding = strength
        if step.args.get("negate"):
            text, binding = f"NOT {text}", _NOT
        if len(text) > LONGEST:
            text = shorten(text)
    if first.fields is not None and all(type(n) is exp.Sub and n.expression.is_string for n in chain):
        keys = {step.expression.name.lower() for step in chain}  # jsonb - 'key'
        if any(map(is_masked_key, keys)):
            return behind_mask([first], text)
        kept = first.fields.without(keys)
        result = Value(text, sources_of(kept.everything()), binding=binding)
        result.fields = kept
        return result
    result = Value(text, sources_of(values), binding=binding)
    if type(chain[0]) is exp.DPipe and any(value.item for value in values):
        result.item = either([element(value) for value in values])
    elif type(chain[0]) is exp.DPipe and len(values) == 2 and (added := values[1].fields) and added.keyed:
        result.fields = overlaid(keys_of(first), added)  # jsonb || jsonb_build_object(…)
    elif all(type(step) is exp.Sub and step.expression.is_string for step in chain):
        result.kept = first.kept  # jsonb - 'key'
    return result


@handles(exp.Not)
def _not(node: exp.Not, scope: Scope) -> Value:
    inner = evaluate(node.args["this"], scope)
    return Value(f"NOT {inner.operand(_NOT)}", inner.sources, binding=_NOT)


@handles(exp.Neg)
def _negative(node: exp.Neg, scope: Scope) -> Value:
    inner = evaluate(node.args["this"], scope)
    return Value(f"-{inner.operand()}", inner.sources, binding=_SIGN)


@handles(exp.Between)
def _between(node: exp.Between, scope: Scope) -> Value:
    values = evaluate_all([node.args["this"], node.args["low"], node.args["high"]], scope)
    text = "{} BETWEEN {} AND {}".format(*[value.operand(_BITS) for value in values])
    return Value(text, sources_of(values), binding=_COMPARISON)


@handles(exp.In)
def _in(node: exp.In, scope: Scope) -> Value:
    subject = evaluate(node.args["this"], scope)
    others = [node.args[key] for key in ("query", "unnest", "field") if node.args.get(key)]
    choices = evaluate_all(others or node.expressions, scope)
    # Masked constants are all alike, so the length of a list of them makes no change.
    texts = ", ".join(sorted({choice.text for choice in choices}))
    text = f"{subject.operand(_BITS)} IN ({texts})"
    return Value(text, sources_of([subject, *choices]), binding=_COMPARISON)


@handles(exp.Interval)
def _interval(node: exp.Interval, scope: Scope) -> Value:
    values = evaluate_all([part for part in (node.this, node.args.get("unit")) if part], scope)
    if values and values[0].text == "'00'":  # sqlglot makes a string of the number
        values[0] = Value("?")
    return Value(" ".join(["INTERVAL", *(value.operand() for value in values)]), sources_of(values))


def type_text(node: exp.Expr) -> str:
    if type(node) is exp.ColumnDef:
        return f"{node.name} {type_text(node.args['kind'])}" if node.args.get("kind") else node.name
    if not isinstance(node, exp.DataType):
        return node.name.upper()
    name = node.this.name if isinstance(node.this, exp.DType) else str(node.this).upper()
    if kind := node.args.get("kind"):
        name = (
            ".".join(part.name for part in kind.find_all(exp.Identifier))
            if not isinstance(kind, str)
            else kind
        )
    if not node.expressions:
        return name
    inner = ", ".join(map(type_text, node.expressions))
    return f"{name}<{inner}>" if node.args.get("nested") else f"{name}({inner})"


@handles(exp.DataType)
def _type(node: exp.DataType, scope: Scope) -> Value:
    return Value(type_text(node))


@handles(exp.Cast, exp.TryCast, exp.JSONCast)
def _cast(node: exp.Cast, scope: Scope) -> Value:
    inner, to = evaluate(node.args["this"], scope), node.args["to"]
    extras = evaluate_all([node.args[key] for key in ("format", "default") if node.args.get(key)], scope)
    name, target = "TRY_CAST" if type(node) is exp.TryCast else "CAST", type_text(to)
    text = f"{name}({inner.text} AS {target}{', ' + listed(extras) if extras else ''})"
    result = Value(text, sources_of([inner, *extras]))
    _retype(result, inner, to)
    if inner.fields is not None and to.this is exp.DType.USERDEFINED:
        result.fields = _as_row_of(target, inner.fields, scope)
    return result


def _as_row_of(table: str, fields: Columns, scope: Scope) -> Columns | None:
    """A row that is cast to a table's type takes the names of its columns."""
    columns = scope.resolution.names.existing([(part, False) for part in table.split(".")]).columns
    fits = len(columns) == len(fields.names) and not fields.rests
    return Columns([column.name for column in columns], fields.values) if fits else None


def _retype(result: Value, inner: Value, to: exp.Expr) -> None:
    """A cast to a nested type keeps the parts, and names fields by position."""
    parts = to.expressions if to.args.get("nested") or to.this is exp.DType.STRUCT else []
    if parts:
        result.data_type = type_text(to)
    if has_parts(result.data_type):  # by position, unless it is from JSON
        result.kept = (
            inner.kept if inner.data_type and agree(inner.data_type, result.data_type) else NO_SOURCES
        )
    elif parts or to.this in _DOCUMENTS or to.this is exp.DType.ARRAY:
        result.kept = inner.kept
    if inner.item is not None and (parts or to.this in (exp.DType.ARRAY, exp.DType.VARIANT)):
        result.item = Value(inner.item.text, inner.item.sources, inner.item.computed, inner.item.binding)
        _retype(result.item, inner.item, parts[0]) if parts else result.item.shaped_like(inner.item)
    elif inner.fields is not None and len(parts) == len(inner.fields.names) and not inner.fields.rests:
        names = [
            p.name if type(p) is exp.ColumnDef else old
            for p, old in zip(parts, inner.fields.names, strict=True)
        ]
        types = [type_text(p.args.get("kind") or p) for p in parts]
        result.fields = Columns(names, list(map(as_type, inner.fields.values, types)))
    elif to.this in _DOCUMENTS:
        result.fields = inner.fields


def choice(text: str, conditions: list[Value], branches: list[Value]) -> Value:
    """A value that is one of the branches, as the conditions decide."""
    decided = NO_SOURCES.union(*[influence(value, "conditional") for value in conditions])
    result = Value(text, sources_of(branches) | decided)
    if any(branch.fields is not None or branch.item or branch.data_type for branch in branches):
        tests = listed(conditions)
        with_parts(
            result,
            either(branches),
            lambda part: Value(f"IF({tests}, {part.text})" if tests else part.text, part.sources | decided),
        )
    else:
        result.kept = kept_by(branches)
    return result


@handles(exp.Case)
def _case(node: exp.Case, scope: Scope) -> Value:
    conditions, branches, pieces = [], [], ["CASE"]
    subject = evaluate(node.this, scope) if node.this else None
    for arm in node.args["ifs"]:
        test, branch = evaluate(arm.args["this"], scope), evaluate(arm.args["true"], scope)
        if subject is not None:
            test = Value(f"{subject.operand(_BITS)} = {test.operand(_BITS)}", subject.sources | test.sources)
        conditions.append(test)
        branches.append(branch)
        pieces.append(f"WHEN {test.text} THEN {branch.text}")
    if (default := node.args.get("default")) and (otherwise := evaluate(default, scope)) is not NULL:
        branches.append(otherwise)
        pieces.append(f"ELSE {otherwise.text}")
    return choice(" ".join([*pieces, "END"]), conditions, branches)


@handles(exp.If)
def _if(node: exp.If, scope: Scope) -> Value:
    values = evaluate_all([node.args[key] for key in ("this", "true", "false") if node.args.get(key)], scope)
    return choice(f"IF({listed(values)})", values[:1], values[1:])


@handles(exp.AtTimeZone)
def _at_time_zone(node: exp.AtTimeZone, scope: Scope) -> Value:
    time, zone = evaluate(node.this, scope), evaluate(node.args["zone"], scope)
    return Value(
        f"{time.operand()} AT TIME ZONE {zone.operand()}", time.sources | zone.sources, binding=_SIGN
    )


@handles(exp.Collate)
def _collate(node: exp.Collate, scope: Scope) -> Value:
    inner = evaluate(node.this, scope)
    return Value(f"{inner.operand()} COLLATE {node.expression.name}", inner.sources, binding=_SIGN)


@handles(exp.XMLElement)
def _xml_element(node: exp.XMLElement, scope: Scope) -> Value:
    name = evaluate(node.this, scope) if node.args.get("evalname") else Value(node.name)
    return call("XMLELEMENT", [name, *evaluate_all(node.expressions, scope)])


def column_by_call(name: str, arguments: list[exp.Expr], scope: Scope) -> Value | None:
    """In PostgreSQL, `total(o)` may be `o.total`."""
    row = arguments[0] if len(arguments) == 1 and name not in _OF_ROWS else None
    if not scope.resolution.rules.functional_notation or type(row) is not exp.Column or row.table:
        return None
    table = None if scope.listed(row.name) else scope.table(row.name)
    place = table.columns.place(name) if table else None
    return None if table is None or place is None else table.columns.values[place]


@handles(exp.Extract)
def _extract(node: exp.Extract, scope: Scope) -> Value:
    unit, inner = node.this, evaluate(node.expression, scope)
    words = [part.name.upper() for part in unit.walk() if type(part.args.get("this")) is str]
    return Value(f"EXTRACT({' '.join(words)} FROM {inner.text})", inner.sources)


@handles(exp.Subquery, exp.Select, exp.Union, exp.Except, exp.Intersect, exp.Values)
def _scalar(node: exp.Expr, scope: Scope) -> Value:
    relation = scope.resolution.query(node, scope)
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
    return Value("EXISTS(…)", scope.resolution.query(node.this, scope).rows)


@handles(exp.Any, exp.All)
def _quantified(node: exp.Expr, scope: Scope) -> Value:
    inner = evaluate(node.this, scope)
    return Value(f"{node.key.upper()}({inner.text})", inner.sources)
