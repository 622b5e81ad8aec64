"""Functions and literals that build or open structs, objects and arrays."""

from sqlglot import exp

from harvester.lineage.query.expressions import (
    call,
    evaluate,
    evaluate_all,
    handles,
    listed,
    naming_string,
    unwrapped,
)
from harvester.lineage.query.nested import (
    array,
    as_map,
    at_keys,
    either,
    element,
    fields_of,
    looked_up,
    struct,
)
from harvester.lineage.query.references import expand, is_star, named
from harvester.lineage.query.scope import Scope
from harvester.lineage.query.values import (
    Columns,
    Masked,
    Value,
    behind_mask,
    concatenate,
    influenced,
    name_from,
    sources_of,
    unlisted,
)
from harvester.masking.literals import is_masked, is_masked_key


@handles(exp.Struct, exp.Tuple)
def _struct_literal(node: exp.Expr, scope: Scope) -> Value:
    return pack_struct("STRUCT", node.expressions, scope)


def pack_struct(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    parts = []
    for number, node in enumerate(arguments, 1):
        if is_star(node):
            parts.append(expand(node, scope))
            continue
        if type(node) is exp.Alias:
            found = name_from(scope.resolution.spell(node.args["alias"])), evaluate(node.this, scope)
        elif type(node) in (exp.PropertyEQ, exp.Kwarg):
            found = name_from(node.this.name), evaluate(node.expression, scope)
        else:
            found = (name != "ROW" and named(node, scope)) or (f"f{number}", evaluate(node, scope))
        parts.append(Columns([found[0]], [found[1]]))
    fields = concatenate(parts)
    if name not in ("STRUCT", "ROW") or any(type(node) is exp.PropertyEQ for node in arguments):
        fields = fields.map(lambda value: value)  # a copy, since a star's columns are shared
        fields.keyed = True
    return struct(fields, name)


def pack_object(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    if all(is_star(node) for node in arguments):
        return pack_struct(name, arguments, scope)
    values = evaluate_all(arguments, scope)
    result = call(name, values)
    keys = [
        Masked(node.name) if is_masked_key(node.name) else node.name
        for node in arguments[::2]
        if node.is_string
    ]
    known = [key for key in keys if not is_masked_key(key)]
    if len(keys) * 2 == len(values) and len(set(known)) == len(known):
        result.fields = Columns(keys, values[1::2])
        result.fields.keyed = name != "NAMED_STRUCT"
    return result


@handles(exp.JSONObject)
def _json_object(node: exp.Expr, scope: Scope) -> Value:
    pairs = node.expressions
    if not pairs or not all(type(pair) is exp.JSONKeyValue for pair in pairs):
        return call("JSON_OBJECT", evaluate_all(pairs, scope))
    return pack_object(
        "JSON_OBJECT", [part for pair in pairs for part in (pair.this, pair.expression)], scope
    )


@handles(exp.Array, exp.List)
def _array_literal(node: exp.Expr, scope: Scope) -> Value:
    return pack_array("ARRAY", node.expressions, scope)


def pack_array(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    items = evaluate_all(arguments, scope)
    if len(items) == 1 and isinstance(unwrapped(arguments[0]), exp.Query):
        return array(items, f"ARRAY{items[0].text if items[0].text[0] == '(' else f'({items[0].text})'}")
    packed = array(items, f"[{listed(items)}]")
    if name != "ARRAY_CONSTRUCT_COMPACT":  # which closes up over NULLs
        packed.cells = items
    return packed


def joined_arrays(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    values = evaluate_all(arguments, scope)
    result = call(name, values)
    result.data_type = values[0].data_type
    if any(value.item for value in values):
        result.item = either([element(value) for value in values])
    return result


def flattened(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    """An array of arrays, made one."""
    values = evaluate_all(arguments, scope)
    result = call(name, values)
    result.item = values[0].item and values[0].item.item
    return result


def zipped(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    """An array of structs, with a field for each array."""
    arrays = [named(node, scope) or (str(n), evaluate(node, scope)) for n, node in enumerate(arguments)]
    result = call(name, [value for _, value in arrays])
    result.item = struct(Columns([label for label, _ in arrays], [element(value) for _, value in arrays]))
    return result


def pack_map(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    values = evaluate_all(arguments, scope)
    result = call(name, values)
    if len(values) == 2 and all(value.item for value in values):  # MAP(keys, values)
        return as_map(result, *map(element, values))
    if len(values) % 2 == 0 and scope.resolution.rules.map_takes_pairs:
        result = as_map(pack_object(name, arguments, scope), either(values[::2]), either(values[1::2]))
    return result


def with_field(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    """OBJECT_INSERT(object, 'key', value) and struct_insert(struct, key := value)."""
    values = evaluate_all(arguments, scope)
    result, old = call(name, values), fields_of(values[0])
    if name == "STRUCT_INSERT":
        added = pack_struct(name, arguments[1:], scope).fields
    else:
        added = pack_object(name, arguments[1:3], scope).fields
    if added is not None and added.masked():  # it may take the place of any field
        result.fields = unlisted(behind_mask(values)) if values[0].fields is not None else None
    elif added is not None:
        result.fields = concatenate([old.without({key.lower() for key in added.names}), added])
        result.fields.keyed = True
    return result


def json_part(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    values = evaluate_all(arguments, scope)
    path = naming_string(name, arguments, 1) if len(arguments) == 2 else None
    if values[0].fields is None or not path or not (path.startswith("$.") or is_masked(path)):
        return call(name, values)
    part = at_keys(values[0], path.removeprefix("$.").split("."))
    return Value(f"{name}({part.text})", part.sources).shaped_like(part)


def parsed_json(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    """from_json(text, 'a INT, b STRING') says what its fields are."""
    result = call(name, evaluate_all(arguments, scope))
    if (schema := (naming_string(name, arguments, 1) or "").strip()) and not is_masked(schema):
        nested = schema.upper().startswith(("STRUCT<", "ARRAY<", "MAP<"))
        result.data_type = schema if nested else f"STRUCT<{schema}>"
    return result


def get_part(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    values = evaluate_all(arguments, scope)
    whole, result = values[0], call(name, values)
    if whole.fields is not None and (path := naming_string(name, arguments, 1)) is not None:
        return at_keys(whole, path.split("."))
    if whole.found is not None:
        return looked_up(whole.found, values[1:], result.text)
    return result.shaped_like(influenced(element(whole, result.text), sources_of(values[1:])))
