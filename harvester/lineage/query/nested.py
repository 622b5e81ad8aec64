"""Structs and arrays: packing, picking apart, and merging the values that one column may take."""

from collections.abc import Iterable, Sequence

from harvester.lineage import fields as paths
from harvester.lineage.data_types import agree, element_type, field_types, is_keyed
from harvester.lineage.query.json_paths import Step
from harvester.lineage.query.values import (
    DIRECT,
    NO_SOURCES,
    Columns,
    Rest,
    Value,
    behind_mask,
    concatenate,
    influence,
    influenced,
    kept_by,
    only_gap,
    sources_of,
    tables_of,
)
from harvester.lineage.wording import quote
from harvester.masking.literals import is_masked_key

_DEEPEST = 6  # parts below this depth are merged into their parent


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
    name, data_type = (field_types(value.data_type) or {}).get(name.lower()) or (name, None)
    picked = _narrowed(value, paths.path([name]), f"{value.operand()}.{quote(name)}")
    picked.data_type = data_type
    return picked


def _narrowed(value: Value, rest: str | None, text: str) -> Value:
    """A part of a stored value has that part of each source that is kept, and all of any other."""
    deeper = {
        kept: kept._replace(field=paths.extended(kept.field, rest))
        for kept in value.kept
        if paths.depth(kept.field) < paths.DEEPEST
    }
    picked = Value(
        text,
        frozenset(
            source._replace(field=kept.field)
            if source.role in DIRECT and (kept := deeper.get(source.as_role()))
            else source
            for source in value.sources
        ),
    )
    picked.kept = frozenset(deeper.values()) - {
        s.as_role() for s in value.sources if s.role in DIRECT and not value.keeps(s)
    }
    picked.picked = value.picked or not value.computed
    return picked


def length(array: Value, text: str | None = None) -> Value:
    """What depends on how many elements an array has, and not on what they hold."""
    return _narrowed(array, paths.EVERY, text or array.text).whole()


def along(value: Value, steps: Iterable[Step]) -> Value:
    """The part to which a path leads. From a step that is not known, all that is there flows."""
    for step in steps:
        if step is None or (isinstance(step, str) and is_masked_key(step)):
            return (
                behind_mask([value])
                if step and value.fields is not None
                else Value(value.text, value.sources)
            )
        is_position = isinstance(step, int) or (step.isdigit() and value.item is not None)
        value = element(value) if is_position else field(value, str(step))
    return value


def element(value: Value, text: str | None = None) -> Value:
    if value.item is not None:
        return value.item
    picked = Value(text or f"UNNEST({value.text})", value.sources)
    picked.data_type, picked.picked = element_type(value.data_type), value.picked or not value.computed
    if not field_types(value.data_type):  # or a number picks one of a row's fields
        picked.kept = value.kept
    return picked


def is_array(value: Value) -> bool:
    return (
        value.item is not None
        or (value.data_type or "").upper() == "ARRAY"
        or bool(element_type(value.data_type))
    )


def fields_of(value: Value) -> Columns:
    """The fields of what may be a struct. Without its type they cannot be listed."""
    if value.fields is not None:
        return value.fields
    if value.data_type:
        names = [name for name, _ in (field_types(value.data_type) or {}).values()]
        if names or value.data_type.strip().upper() not in ("STRUCT", "RECORD", "JSON", "SUPER", "VARIANT"):
            return Columns(names, [field(value, name) for name in names])
    tables = tables_of(value.sources)
    gap = only_gap("schema_unknown", "the fields of a struct", tables)
    whole = influenced(value.retold(f"{value.operand()}.*"), gap)
    return Columns([], [], [Rest(lambda name: field(value, name), whole)])


def keys_of(value: Value) -> Columns:
    """The fields of an object that is passed on, for which they need no listing."""
    if value.fields is not None:
        return value.fields
    return Columns([], [], [Rest(lambda name: field(value, name), value)])


def overlaid(old: Columns, new: Columns) -> Columns:
    """An object's fields, after some were set."""
    fields = concatenate([old.without({key.lower() for key in new.names}), new])
    fields.keyed = True
    return fields


def at_field(keys: Sequence[str], value: Value, text: str) -> Value:
    """What sets one field of a column, and says nothing of the others."""
    for key in reversed(keys):
        if key != "[]":
            value = struct(Columns([key], [value]))
            assert value.fields is not None
            value.fields.keyed = True
    result = Value(text, value.sources)
    return result if "[]" in keys else result.shaped_like(value)  # the subscript may be a key


def as_type(value: Value, data_type: str | None) -> Value:
    """A struct that is put where one of some type is declared takes its names by position."""
    if not data_type or (value.fields is None and value.item is None):
        return value if agree(value.data_type, data_type) else value.whole()
    declared, fields, result = field_types(data_type), value.fields, value.whole()
    if value.item is not None:
        result.item = as_type(value.item, element_type(data_type))
        result.kept = value.kept & result.item.kept
    elif not declared or fields is None or fields.keyed or is_keyed(data_type):
        return value
    elif not fields.rests and len(fields.names) == len(declared):
        names, types = zip(*declared.values(), strict=True)
        result.fields = Columns(list(names), list(map(as_type, fields.values, types)))
        result.kept = value.kept if list(declared) == [name.lower() for name in fields.names] else NO_SOURCES
    elif fields.rests or declared.keys() >= {name.lower() for name in fields.names}:
        return value
    return result


def array(items: Sequence[Value], text: str) -> Value:
    packed = Value(text, sources_of(items))
    if items:
        packed.item = either(items)
        packed.kept = packed.item.kept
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
    merged.kept = kept_by(values)
    if depth and any(value.fields is not None or value.item is not None for value in values):
        _merge_parts(merged, [v for v in values if v.sources or v.fields is not None or v.item], depth - 1)
    return merged


def _merge_parts(merged: Value, values: list[Value], depth: int) -> None:
    if any(value.item is not None for value in values):
        merged.item = either([element(value) for value in values], depth)
    model = next((value.fields for value in values if value.fields is not None), None)
    if model is None:
        return
    if not model.keyed and any(
        list(types) != [name.lower() for name in model.names]
        for value in values
        if (types := field_types(value.data_type))
    ):
        merged.kept = NO_SOURCES  # a stored struct's fields take other names here
    if model.keyed and not model.rests:  # each object may have keys of its own
        spelled = {name.lower(): name for v in reversed(values) if v.fields for name in v.fields.names}
        keys = dict.fromkeys(name.lower() for v in values if v.fields for name in v.fields.names)
        if len(keys) > len(model.names):
            model = Columns([spelled[key] for key in keys], [Value("NULL")] * len(keys))
            model.keyed = True
    parts = [
        either([_counterpart(value, model, place) for value in values], depth)
        for place in range(len(model.names))
    ]
    rests = []
    wholes = [rest.whole for value in values if value.fields for rest in value.fields.rests]
    if model.keyed:  # an object that was not built here may have any other key
        wholes += [
            v for v in values if v.fields is None and (is_keyed(v.data_type) or not field_types(v.data_type))
        ]
    if wholes:
        rests.append(Rest(lambda name: either([_keyed(v, name) for v in values], depth), either(wholes, 0)))
    merged.fields = Columns(model.names, parts, rests)
    merged.fields.keyed = model.keyed


def _counterpart(value: Value, model: Columns, place: int) -> Value:
    """Structs are matched by position, and objects by key."""
    name = model.names[place]
    fields = keys_of(value) if model.keyed else fields_of(value)
    if not (model.keyed or model.rests or fields.rests) and len(fields.names) == len(model.names):
        return fields.values[place]
    return _keyed(value, name)


def _keyed(value: Value, name: str) -> Value:
    fields = value.fields
    if fields is not None and not (fields.rests or fields.masked()) and fields.place(name) is None:
        return Value("NULL")
    return field(value, name)
