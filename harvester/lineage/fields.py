"""A field is a dotted path within a column, and None is the whole column. Letter case does not count."""

from collections.abc import Iterable
from typing import Generic, TypeVar

from harvester.names import quoted, split

DEEPEST = 15  # as in BigQuery. Below it a path stops growing, so that a cycle ends.
EVERY = "*"  # as the last part of what is read: an array's length, and none of its fields
_READ_MARK = "\x1f"

Item = TypeVar("Item")


def path(keys: Iterable[str]) -> str | None:
    """Digits may be a position in an array, which is no part of a path."""
    return ".".join(_quoted(key) for key in keys if not key.isdigit()) or None


def _quoted(key: str) -> str:
    return quoted(key) if not key or "." in key or '"' in key else key


def extended(field: str | None, rest: str | None) -> str | None:
    return f"{field}.{rest}" if field and rest else field or rest or None


def depth(field: str | None) -> int:
    return len(split(field)) if field else 0


def below(field: str | None, other: str | None) -> str | None:
    """The rest of the way from a field down to another: empty to itself, None if that is not within it."""
    if not field:
        return other or ""
    return other[len(field) + 1 :] if other and f"{other.lower()}.".startswith(f"{field.lower()}.") else None


def overlap(field: str | None, other: str | None) -> bool:
    return below(field, other) is not None or below(other, field) is not None


def meets(field: str | None, end: str | None, left_out: Iterable[str] = ()) -> bool:
    """Whether an edge's end shares anything with a field. Its fields `left_out` stay behind."""
    if not (rest := below(end, field)):
        return rest is not None or below(field, end) is not None
    return not any(other == EVERY or below(other, rest) is not None for other in left_out)


def carried(field: str | None, near: str | None, far: str | None, keeps_fields: bool) -> str | None:
    """Where a field that meets one end of an edge is at the other. Only a copy passes the rest on."""
    if not (field and keeps_fields):
        return far
    there = extended(far, below(near, field))
    return there if depth(there) <= DEEPEST else far


class ByField(Generic[Item]):
    """Finds the items whose fields overlap one, without looking at the others."""

    def __init__(self, items: Iterable[tuple[str | None, Item]] = ()) -> None:
        self._at: dict[str, list[Item]] = {}
        self._within: dict[str, list[Item]] = {}
        for field, item in items:
            self.add(field, item)

    def add(self, field: str | None, item: Item) -> None:
        self._at.setdefault((field or "").lower(), []).append(item)
        for outer in _above(field):
            self._within.setdefault(outer, []).append(item)

    def near(self, field: str | None) -> list[Item]:
        own = (field or "").lower()
        return [item for at in (*_above(field), own) for item in self._at.get(at, ())] + self._within.get(
            own, []
        )


def _above(field: str | None) -> list[str]:
    parts = field.lower().split(".") if field else []
    return [".".join(parts[:end]) for end in range(len(parts))]


def as_read(column: str | None, field: str | None) -> str | None:
    """How a set of reads holds a field: in its column's place, so that sets can simply be joined."""
    return f"{column}{_READ_MARK}{field}" if column and field else column


def column_and_field(read: str | None) -> tuple[str | None, str | None]:
    column, _, field = (read or "").partition(_READ_MARK)
    return column or None, field or None


def fields_read(reads: Iterable[tuple[str, str | None]]) -> dict[tuple[str, str | None], list[str] | None]:
    """Of each table and column: None if all of it was."""
    found: dict[tuple[str, str | None], list[str]] = {}
    for table, read in reads:
        column, field = column_and_field(read)
        found.setdefault((table, column), []).append(field or "")
    return {column: sorted(fields) if all(fields) else None for column, fields in found.items()}


def without_length(field: str | None) -> tuple[str | None, tuple[str, ...]]:
    """A path that was read as a field, and the fields of it that were not."""
    if field and (field == EVERY or field.endswith(f".{EVERY}")):
        return field[:-2] or None, (EVERY,)
    return field, ()
