"""What a part of a query is known to be, with no data at hand. Constants, lists and records are Python's."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from harvester.records import Connection, Problem, Use

HOLE = "\x00"  # in a text, a part that is known only at a refresh


@dataclass(frozen=True, slots=True)
class Computed:
    """A value that is known only at a refresh, and the columns that it comes from."""

    uses: tuple[Use, ...] = ()
    problem: Problem | None = None
    text: str = HOLE


@dataclass(frozen=True, slots=True)
class Place:
    """A connection, and how far navigation has gone in it. None in `path` is a name that is not known."""

    function: str
    connection: Connection
    depth: int  # how many names lead to a table, where their kinds are not given
    path: tuple[str | None, ...] = ()
    is_table: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Rows:
    """A table, as the step that gives it. With no step, it all enters from outside."""

    step: str = ""
    made: Mapping[str, "Rows | None"] = field(default_factory=dict)  # columns that steps made: tables or not
    origin: Place | None = None
    moved: Mapping[str, tuple["Rows", str]] = field(default_factory=dict)  # where such a column was before


@dataclass(frozen=True, slots=True)
class Row:
    of: Rows


@dataclass(frozen=True, slots=True)
class Function:
    call: Callable[..., Any]
    formula: str | None = None


def as_role(uses: Iterable[Use], role: Any) -> tuple[Use, ...]:
    """The uses of a value, once that has been used in this way. What only decided goes on doing so."""
    weaker = ("identity",) if role == "transformation" else ("identity", "transformation", "aggregation")
    changed = (Use(u.node, u.field, role, u.project) if u.transform in weaker else u for u in uses)
    return tuple(dict.fromkeys(changed))


def written(value: Any) -> str:
    return value if isinstance(value, str) else value.text if isinstance(value, Computed) else HOLE
