"""What a type's text says of fields and elements."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from harvester.names import split

UNKNOWN = "?"  # stands for a field's type where only its name is known

_ARRAY = re.compile(r"\s*array\s*[<(](.*)[>)]\s*|(.*)\[\d*\]\s*", re.IGNORECASE | re.DOTALL)
_STRUCT = re.compile(r"\s*(?:struct|row|record|object)\s*[<(](.*)[>)][^>)\]]*", re.IGNORECASE | re.DOTALL)
_MARK = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|[<>(),]""")
_FIELD = re.compile(r"""\s*(?:`([^`]*)`|"([^"]*)"|([^\s:]+))[\s:]+(.*)""", re.DOTALL)
_SCALAR = re.compile(
    r"(?i)\s*(?:(?:big|small|tiny)?int(?:eger|\d*)|number|numeric|decimal|float\d*|double|bool(?:ean)?|date|time\w*)\b(?!.*\[)"
)


@lru_cache(maxsize=4096)
def field_types(data_type: str | None) -> dict[str, tuple[str, str | None]] | None:
    """The spelling and type of each field of a struct type, by its name in lower case."""
    if not (struct := _STRUCT.fullmatch(data_type or "")):
        return None
    body, depth, cuts = struct[1], 0, [-1]
    for mark in _MARK.finditer(body):
        depth += (mark[0] in "<(") - (mark[0] in ">)")
        if mark[0] == "," and not depth:
            cuts.append(mark.start())
    fields = {}
    for start, end in zip(cuts, [*cuts[1:], len(body)], strict=True):
        if not (typed := _FIELD.fullmatch(body[start + 1 : end])):
            return None
        name = typed[1] or typed[2] or typed[3]
        fields[name.lower()] = (name, None if typed[4] == UNKNOWN else typed[4])
    return fields


@lru_cache(maxsize=4096)
def element_type(data_type: str | None) -> str | None:
    array = _ARRAY.fullmatch(data_type or "")
    return array and (array[1] or array[2])


def innermost(data_type: str | None) -> str | None:
    """The type of an array's elements, however deep; any other as it is."""
    while element := element_type(data_type):
        data_type = element
    return data_type


def is_keyed(data_type: str | None) -> bool:
    """Whether its parts go by key and not by position, so that any row may have others."""
    return (data_type or "").lstrip().upper().startswith(("OBJECT", "MAP"))


def has_parts(data_type: str | None) -> bool:
    return bool(field_types(innermost(data_type)))


@lru_cache(maxsize=4096)
def agree(one: str | None, other: str | None) -> bool:
    """False if both are structs, and one position has two names in them."""
    one, other = innermost(one), innermost(other)
    ours, theirs = field_types(one), field_types(other)
    if not ours or not theirs or is_keyed(one) or is_keyed(other):
        return True
    return list(ours) == list(theirs) and all(agree(ours[key][1], theirs[key][1]) for key in ours)


def missing(data_type: str | None, field: str, of_objects: bool = False) -> str | None:
    """The start of a path that a type rules out. With `of_objects`, a key that is not listed counts too."""
    keys = split(field)
    for place, key in enumerate(keys):
        data_type = innermost(data_type)
        fields = field_types(data_type)
        if fields and key.lower() in fields:
            data_type = fields[key.lower()][1]
        elif (fields and (of_objects or not is_keyed(data_type))) or _SCALAR.match(data_type or ""):
            return ".".join(keys[: place + 1])
        else:
            break
    return None


def listed_fields(data_type: str | None) -> list[tuple[str, ...]]:
    """The keys that lead to each field of a type, at every depth."""
    fields = field_types(innermost(data_type)) or {}
    return [(name, *rest) for name, inner in fields.values() for rest in [(), *listed_fields(inner)]]


def with_field(data_type: str | None, keys: Sequence[str], to: tuple[str, str | None] | None) -> str | None:
    """The type after a field got another name and type, or was dropped. With no type it keeps its own."""
    if element := element_type(data_type):
        inner = with_field(element, keys[keys[0].lower() == "element" :] or keys, to)
        return inner and f"ARRAY<{inner}>"
    if not (fields := dict(field_types(data_type) or {})):
        return None
    name, own = fields.get(key := keys[0].lower(), (keys[0], None))
    if keys[1:]:
        fields[key] = name, with_field(own, keys[1:], to) or own
    elif to:
        fields[key] = to[0], to[1] or own
    else:
        fields.pop(key, None)
    return struct_type(fields.values())


def struct_type(fields: Iterable[tuple[str, str | None]], keyed: bool = False) -> str:
    listed = (
        f"{name if name.isidentifier() else f'`{name}`'} {data_type or UNKNOWN}" for name, data_type in fields
    )
    return f"{'OBJECT' if keyed else 'STRUCT'}<{', '.join(listed)}>"
