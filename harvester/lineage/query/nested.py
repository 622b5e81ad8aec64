"""Structs and arrays: packing, picking apart, and merging the values that one column may take."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from harvester.lineage.query.values import (
    NO_SOURCES,
    Columns,
    Rest,
    Value,
    behind_mask,
    influence,
    influenced,
    only_gap,
    sources_of,
    tables_of,
)
from harvester.lineage.wording import quote
from harvester.masking.literals import is_masked_key

_ARRAY_TYPE = re.compile(r"\s*array\s*[<(](.*)[>)]\s*|(.*)\[\d*\]\s*", re.IGNORECASE | re.DOTALL)
_STRUCT_TYPE = re.compile(r"\s*(?:struct|row|record)\s*[<(](.*)[>)][^>)\]]*", re.IGNORECASE | re.DOTALL)
_TYPE_MARK = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|[<>(),]""")
_TYPED_FIELD = re.compile(r"""\s*(?:`([^`]*)`|"([^"]*)"|([^\s:]+))[\s:]+(.*)""", re.DOTALL)
_DEEPEST = 6  # parts below this depth are merged into their parent


@lru_cache(maxsize=4096)
def _field_types(data_type: str) -> dict[str, tuple[str, str]] | None:
    """The spelling and type of each field of a struct type, by its name in lower case."""
    if not (struct := _STRUCT_TYPE.fullmatch(data_type)):
        return None
    body, depth, cuts = struct[1], 0, [-1]
    for mark in _TYPE_MARK.finditer(body):
        depth += (mark[0] in "<(") - (mark[0] in ">)")
        if mark[0] == "," and not depth:
            cuts.append(mark.start())
    fields = {}
    for start, end in zip(cuts, [*cuts[1:], len(body)], strict=True):
        if not (typed := _TYPED_FIELD.fullmatch(body[start + 1 : end])):
            return None
        name = typed[1] or typed[2] or typed[3]
        fields[name.lower()] = (name, typed[4])
    return fields


def struct(fields: Columns, function: str = "STRUCT") -> Value:
    texts = [f"{value.text} AS {quote(name)}" for name, value in fields] + ["*"] * len(fields.rests)
    packed = Value(f"{function}({', '.join(texts)})", sources_of(fields.everything()))
    packed.fields = fields
    return packed


def field(value: Value, name: str) -> Value:
    if value.fields is not None and (found := value.fields.get(name)):
        return found[1]
    if value.fields is not None and (masked := value.fields.masked()):
        return behind_mask(masked)
    if value.item is not None and value.item.fields is not None:  # that field of each element
        item = field(value.item, name)
        return array([item], f"[{item.text}]")
    types = _field_types(value.data_type) if value.data_type else None
    name, data_type = (types and types.get(name.lower())) or (name, None)
    picked = Value(f"{value.operand()}.{quote(name)}", value.sources)
    picked.data_type = data_type
    return picked


def at_keys(value: Value, keys: Iterable[str]) -> Value:
    """The part of a packed value to which some strings lead."""
    for key in keys:
        value = behind_mask([value]) if is_masked_key(key) else field(value, key)
    return value


def element(value: Value, text: str | None = None) -> Value:
    if value.item is not None:
        return value.item
    picked = Value(text or f"UNNEST({value.text})", value.sources)
    if value.data_type and (array := _ARRAY_TYPE.fullmatch(value.data_type)):
        picked.data_type = array[1] or array[2]
    return picked


def fields_of(value: Value) -> Columns:
    """The fields of what may be a struct. Without its type they cannot be listed."""
    if value.fields is not None:
        return value.fields
    if value.data_type:
        names = [name for name, _ in (_field_types(value.data_type) or {}).values()]
        if names or value.data_type.strip().upper() not in ("STRUCT", "RECORD", "JSON", "SUPER", "VARIANT"):
            return Columns(names, [field(value, name) for name in names])
    tables = tables_of(value.sources)
    gap = only_gap("schema_unknown", "the fields of a struct", tables)
    whole = Value(f"{value.operand()}.*", value.sources | gap)
    return Columns([], [], [Rest(lambda name: field(value, name), whole)])


def array(items: Sequence[Value], text: str) -> Value:
    packed = Value(text, sources_of(items))
    if items:
        packed.item = either(items)
    return packed


def as_map(whole: Value, key: Value, value: Value) -> Value:
    whole.item = struct(Columns(["key", "value"], [key, value]))
    whole.found = influenced(value, influence(key, "conditional"))
    return whole


def looked_up(found: Value, keys: Sequence[Value], text: str) -> Value:
    """A map's value, which the keys only choose."""
    chosen = influenced(found, influence(Value(text, sources_of(keys)), "conditional"))
    return Value(text, chosen.sources).shaped_like(chosen)


def either(values: Sequence[Value], depth: int = _DEEPEST) -> Value:
    """A value that is one of several, each of which keeps its own transform and expression."""
    values = list({id(value): value for value in values}.values())
    if len(values) == 1:
        return values[0]
    texts = sorted({value.text for value in values})
    sources = NO_SOURCES.union(*[value.settled() for value in values])
    if len(texts) == 1:
        merged = Value(texts[0], sources, computed=False, binding=values[0].binding)
    else:
        merged = Value(f"EITHER({', '.join(texts)})", sources, computed=False)
    merged.data_type = next((value.data_type for value in values if value.data_type), None)
    if depth and any(value.fields is not None or value.item is not None for value in values):
        _merge_parts(merged, [v for v in values if v.sources or v.fields is not None or v.item], depth - 1)
    return merged


def _merge_parts(merged: Value, values: list[Value], depth: int) -> None:
    if any(value.item is not None for value in values):
        merged.item = either([element(value) for value in values], depth)
    model = next((value.fields for value in values if value.fields is not None), None)
    if model is None:
        return
    parts = [
        either([_counterpart(value, model, place) for value in values], depth)
        for place in range(len(model.names))
    ]
    rests = []
    if wholes := [rest.whole for value in values if value.fields for rest in value.fields.rests]:
        rests.append(Rest(lambda name: either([field(v, name) for v in values], depth), either(wholes, 0)))
    merged.fields = Columns(model.names, parts, rests)
    merged.fields.keyed = model.keyed


def _counterpart(value: Value, model: Columns, place: int) -> Value:
    """Structs are matched by position, and objects by key."""
    fields, name = fields_of(value), model.names[place]
    if not (model.keyed or model.rests or fields.rests) and len(fields.names) == len(model.names):
        return fields.values[place]
    if value.fields is not None and not fields.rests and fields.place(name) is None:
        return Value("NULL")
    return field(value, name)
