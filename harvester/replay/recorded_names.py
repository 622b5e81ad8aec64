"""The names in a record outrank those of the text, which may be bound at run time, or guessed."""

import re
from collections.abc import Callable, Collection, Container
from functools import lru_cache
from itertools import takewhile

from harvester.lineage.model import Create, Effect, Read, Schemas, TableSchema, Write
from harvester.names import is_temporary, kind_of, plain, quoted, split

_BOUND = r"(?:identifier|table)\s*\(\s*(?:'[^']*'\s*\|\|\s*)*(?:[?:$]|'\?')[^()]*\)"
_ANY = re.compile(rf"\b{_BOUND}", re.IGNORECASE)
_PLACE = re.compile(
    r"\b(?:(?P<target>into|table|view|stream|stage|schema|database|exists|update|truncate|delete\s+from)"
    rf"|from|join|using|clone)\s+(?P<name>{_BOUND})",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def has_bound_names(sql: str) -> bool:
    """Such as IDENTIFIER(?), IDENTIFIER(:name) and TABLE($name)."""
    return _ANY.search(sql) is not None


def with_name(sql: str, names: Collection[str], is_target: bool) -> str:
    """Write out the bound target, or source. Where there are several, nothing says which is which."""
    places = [found for found in _PLACE.finditer(sql) if bool(found["target"]) == is_target]
    if len(places) != 1 or len(names) != 1:
        return sql
    [name], (start, end) = names, places[0].span("name")
    written = quoted(*split(name.removeprefix("@")))
    return f"{sql[:start]}{written} {sql[end:]}"


@lru_cache(maxsize=4096)
def tables_in(effects: tuple[Effect, ...]) -> tuple[frozenset[str], frozenset[str]]:
    """Those that are written, and those that are read."""
    writes = [effect for effect in effects if isinstance(effect, Write)]
    read = {table for effect in effects if isinstance(effect, Read) for table, _ in effect.columns}
    read.update(edge.source_table for write in writes for edge in write.edges if edge.source_table)
    temporary = {effect.table for effect in effects if isinstance(effect, Create) and effect.temporary}
    return frozenset({write.table for write in writes if write.table} - temporary), frozenset(read)


def meant(name: str, sql: str, candidates: Collection[str], beneath: Container[str]) -> str | None:
    """The one recorded table that ends most like the name, unless the text itself says otherwise."""
    parts = split(name.lower())[::-1]
    shared = {
        other: sum(takewhile(bool, map(str.__eq__, parts, split(other.lower())[::-1])))
        for other in candidates
    }
    most = max(shared.values(), default=0)
    best = [other for other, count in shared.items() if count == most]
    # A view often has the bare name of the table beneath it.
    if len(best) != 1 or most < (2 if best[0] in beneath else 1):
        return None
    is_spelled = most < len(parts) and ".".join(parts[most::-1]) in plain(sql)
    return None if is_spelled else best[0]


def is_open_to_doubt(name: str, stored: Callable[[str], str], views: Container[str]) -> bool:
    """A record may leave out a view, and has names of its own for what is temporary."""
    return kind_of(name) == "table" and not is_temporary(stored(name)) and stored(name) not in views


class Overruled:
    """Schemas in which some names lead to other tables."""

    def __init__(self, schemas: Schemas, names: dict[str, str]) -> None:
        self._schemas, self._names = schemas, names

    def find(self, name: str) -> TableSchema | None:
        if other := self._names.get(name):
            return self._schemas.find(other) or TableSchema(other, (), complete=False)
        return self._schemas.find(name)
