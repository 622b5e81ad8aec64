"""Functions and literals that build or open structs, objects and arrays."""

from sqlglot import exp

from harvester.dialects.base import words
from harvester.lineage.data_types import UNKNOWN, field_types
from harvester.lineage.query.expressions import (
    call,
    evaluate,
    evaluate_all,
    handles,
    listed,
    naming_string,
    unwrapped,
)
from harvester.lineage.query.json_paths import Step, steps_in
from harvester.lineage.query.nested import (
    along,
    array,
    as_map,
    at_field,
    either,
    element,
    fields_of,
    is_array,
    keys_of,
    length,
    looked_up,
    overlaid,
    struct,
)
from harvester.lineage.query.references import expand, is_star, json_result, named
from harvester.lineage.query.scope import Scope
from harvester.lineage.query.values import (
    Columns,
    Masked,
    Unnamed,
    Value,
    behind_mask,
    concatenate,
    influenced,
    kept_by,
    name_from,
    sources_of,
    unlisted,
)
from harvester.masking.literals import is_masked, is_masked_key

_GIVE_TEXT = words(
    """GET_JSON_OBJECT JSON_EXISTS JSON_EXTRACT_PATH_TEXT JSONB_EXTRACT_PATH_TEXT JSON_EXTRACT_SCALAR
    JSON_EXTRACT_STRING JSON_EXTRACT_STRING_ARRAY JSON_VALUE JSON_VALUE_ARRAY"""
)
JSON_PICKERS = _GIVE_TEXT | words(
    """JSON_EXTRACT JSON_EXTRACT_ARRAY JSON_EXTRACT_PATH JSONB_EXTRACT_PATH JSON_QUERY JSON_QUERY_ARRAY
    JSONB_PATH_QUERY_ARRAY JSONB_PATH_QUERY_FIRST TRY_VARIANT_GET VARIANT_GET"""
)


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
            found = (name != "ROW" and named(node, scope)) or (Unnamed(f"f{number}"), evaluate(node, scope))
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
    result.data_type, result.kept = values[0].data_type, kept_by(values)
    if any(value.item for value in values):
        result.item = either([element(value) for value in values])
    return result


def flattened(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    """An array of arrays, made one."""
    values = evaluate_all(arguments, scope)
    result = call(name, values)
    result.item = values[0].item and values[0].item.item
    result.kept = values[0].kept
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
    result = call(name, values)
    if name == "STRUCT_INSERT":
        old, added = fields_of(values[0]), pack_struct(name, arguments[1:], scope).fields
    else:
        old, added = keys_of(values[0]), pack_object(name, arguments[1:3], scope).fields
    if added is not None and added.masked():  # it may take the place of any field
        result.fields = unlisted(behind_mask(values)) if values[0].fields is not None else None
    elif added is not None:
        result.fields = overlaid(old, added)
        if not (name == "STRUCT_INSERT" and result.fields.rests):  # which has a gap, for a star alone
            result.sources = sources_of([*result.fields.everything(), *values[1:]])
    return result


def some_keys(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    """OBJECT_PICK and OBJECT_DELETE. With a key that is not known, any field may stay."""
    values = evaluate_all(arguments, scope)
    result, old = call(name, values), keys_of(values[0])
    keys = [node.name for node in arguments[1:] if node.is_string and not is_masked_key(node.name)]
    if len(keys) < len(arguments) - 1 or old.masked():
        return result.shaped_like(values[0])
    if name == "OBJECT_PICK":
        found = [entry for key in keys if (entry := old.get(key))]
        fields = Columns([key for key, _ in found], [value for _, value in found])
    else:
        fields = old.without({key.lower() for key in keys})
    result = Value(result.text, sources_of(fields.everything()))
    result.fields, fields.keyed = fields, True
    return result


def set_at_path(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    """jsonb_set(doc, '{a,b}', value) and JSON_SET(doc, '$.a.b', value), which may leave the old one."""
    values = evaluate_all(arguments, scope)
    result, path = call(name, values), naming_string(name, arguments, 1)
    keys = [step for step in steps_in(path or "?") if not isinstance(step, int)]
    if len(values) == 3 and all(key and not is_masked_key(key) for key in keys):
        result.shaped_like(either([values[0], at_field(list(filter(None, keys)), values[2], result.text)]))
    return result


def json_part(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    """A function that takes a document and a path, or the keys of one."""
    values = evaluate_all(arguments, scope)
    result, steps = call(name, values), json_steps(name, arguments, scope)
    if values[0].fields is None and None in steps[:1]:
        return result
    part = along(values[0], steps)
    if values[0].fields is not None and None not in steps:
        return part.retold(f"{name}({part.text})")
    if any(value.sources for value in values[1:]):
        return Value(result.text, sources_of([part, *values[1:]]))
    return json_result(part, result.text, name in _GIVE_TEXT)


def json_steps(name: str, arguments: list[exp.Expr], scope: Scope) -> list[Step]:
    dotted = scope.resolution.rules.dotted_json_keys
    texts = [naming_string(name, arguments, place) for place in range(1, len(arguments))]
    if "_EXTRACT_PATH" in name and not dotted:
        return list(texts)
    if not texts or texts[0] is None or (len(texts) > 1 and "VARIANT_GET" not in name):
        return [None]
    return steps_in(texts[0], dotted)


def as_document(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    """The keys in a stored text are its fields. Those of a text that the statement made are not followed."""
    values = evaluate_all(arguments, scope)
    result = call(name, values)
    result.kept = values[0].kept
    return result


def to_json(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    values = evaluate_all(arguments, scope)
    result = call(name, values).shaped_like(values[0])
    if scope.resolution.rules.to_json_gives_text:
        result.kept, result.data_type = frozenset(), UNKNOWN
    return result


def array_length(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    values = evaluate_all(arguments, scope)
    return call(name, [length(values[0]), *values[1:]])


def parsed_json(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    """from_json(text, 'a INT, b STRING') says what its fields are."""
    result = as_document(name, arguments, scope)
    if (schema := (naming_string(name, arguments, 1) or "").strip()) and not is_masked(schema):
        nested = schema.upper().startswith(("STRUCT<", "ARRAY<", "MAP<"))
        result.data_type = schema if nested else f"STRUCT<{schema}>"
        result = _declared_parts(result)
    return result


def _declared_parts(value: Value) -> Value:
    """Only the fields that its type lists, since a document's other keys stay behind."""
    if not (value.kept and field_types(value.data_type)):
        return value
    packed = struct(fields_of(value).map(_declared_parts))
    return Value(value.text, packed.sources).shaped_like(packed)


def get_part(name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
    values = evaluate_all(arguments, scope)
    whole, result = values[0], call(name, values)
    if (path := naming_string(name, arguments, 1)) is not None and (
        whole.fields is not None or not whole.found
    ):
        part = along(whole, steps_in(path, dotted=True) if name == "GET_PATH" else [path])
        return part if whole.fields is not None else part.retold(result.text)
    if whole.found is not None:
        return looked_up(whole.found, values[1:], result.text)
    item = element(whole, result.text)
    if not (is_array(whole) or all(node.is_number for node in arguments[1:])):
        item = item.whole()  # what is computed may be a key as well as a position
    return result.shaped_like(influenced(item, sources_of(values[1:])))
