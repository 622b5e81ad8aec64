"""What a nested value leaves in a table: a value for each of its fields, and a type that names them."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from harvester.lineage import fields as paths
from harvester.lineage.data_types import UNKNOWN, has_parts, struct_type
from harvester.lineage.query.values import DIRECT, Source, Sources, Unnamed, Value

_MOST_PARTS = 20_000  # a struct of two copies of the last one doubles at every step


class Leaf(NamedTuple):
    field: str | None
    value: Value
    sources: Sources  # those of the value that no field within it accounts for
    left_out: tuple[str, ...] = ()


def is_built(value: Value) -> bool:
    return (value.fields is not None or value.item is not None) and value.data_type != UNKNOWN


def leaves(value: Value) -> list[Leaf]:
    found: list[Leaf] = []
    _collect(value, (), found)
    return found if len(found) <= _MOST_PARTS else [Leaf(None, value.whole(), value.sources)]


def _collect(value: Value, keys: tuple[str, ...], found: list[Leaf]) -> None:
    start, here = len(found), paths.path(keys)
    if is_built(value) and len(keys) < paths.DEEPEST and start <= _MOST_PARTS:
        for name, part in value.fields or ():
            if isinstance(name, Unnamed):
                found.append(Leaf(here, part.whole(), part.sources))
            else:
                _collect(part, (*keys, name), found)
        for rest in value.fields.rests if value.fields else ():
            left_out = tuple(sorted(filter(None, (paths.path([key]) for key in rest.excluded))))
            found.append(Leaf(here, rest.whole, rest.whole.sources, left_out))
        if value.item is not None and value.found is None:
            _collect(value.item, keys, found)
    within = found[start:]
    covered = {_origin(source) for leaf in within for source in leaf.sources}
    own = frozenset(source for source in value.sources if _origin(source) not in covered)
    if len(within) > (value.item is None):  # what decides on every field decides on the whole
        shared = frozenset(s for s in within[0].sources if s.role not in DIRECT).intersection(
            *(leaf.sources for leaf in within)
        )
        found[start:] = [leaf._replace(sources=leaf.sources - shared) for leaf in within]
        own |= shared
    if own or not within:
        found.append(Leaf(here, value, own))


def _origin(source: Source) -> object:
    return source.table, source.column, source.field, source.role in DIRECT or source.role


def type_of(value: Value) -> str | None:
    """The type of a column that is made to hold it, as far as later statements need it."""
    return _type_of(value, paths.DEEPEST, count())


def _type_of(value: Value, depth: int, parts: Iterator[int]) -> str | None:
    if not is_built(value):
        is_known = value.data_type != UNKNOWN and (not value.computed or has_parts(value.data_type))
        return value.data_type if is_known else None
    if not depth or value.found is not None or next(parts) > _MOST_PARTS:
        return None
    if (fields := value.fields) is None:
        inner = _type_of(value.item, depth - 1, parts) if value.item else None
        return f"ARRAY<{inner}>" if has_parts(inner) else None
    if (
        fields.rests
        or not fields.names
        or any(isinstance(name, Unnamed) or "`" in name for name, _ in fields)
    ):
        return None
    return struct_type(((name, _type_of(part, depth - 1, parts)) for name, part in fields), fields.keyed)
