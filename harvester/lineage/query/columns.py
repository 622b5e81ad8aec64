"""The columns of a table, a query or a struct, of which some may be unknown."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from harvester.lineage.query.values import NO_SOURCES, Sources, Value, gap_sources, sources_of, tables_of
from harvester.masking.literals import is_masked


class Unnamed(str):
    """A name that the warehouse makes up for an expression without an alias."""

    __slots__ = ()


class Masked(Unnamed):
    """Stands for a name that was given in a string, which masking hid. The column has only its position."""

    __slots__ = ()


def name_from(text: str) -> str:
    """The name of a column or field, where the SQL may have given it in a string."""
    return Masked(text) if is_masked(text) else text


def behind_mask(candidates: Sequence[Value], text: str = "?") -> Value:
    """One or more of these values: a masked literal says which. Only their tables are certain."""
    sources = sources_of(candidates)
    if not (tables := tables_of(sources)):
        return Value(text, sources)
    return Value(text, gap_sources("dynamic_sql", "a name or key is not in the stored text", tables))


@dataclass(frozen=True, slots=True)
class Rest:
    """Columns that cannot be listed, though one can be had by its name."""

    pick: Callable[[str], Value]
    whole: Value  # the value of them all together
    excluded: frozenset[str] = frozenset()
    seen: set[str] = field(default_factory=set)  # names that the statement has shown it to have

    def get(self, name: str) -> Value:
        self.seen.add(name.lower())
        return self.pick(name)


class Columns:
    """Named values in order. With `rests`, only the first `head` and last `tail` have a known position."""

    __slots__ = ("_places", "head", "keyed", "names", "rests", "tail", "values")

    def __init__(
        self, names: list[str], values: list[Value], rests: Sequence[Rest] = (), head: int = 0, tail: int = 0
    ) -> None:
        self.names = names
        self.values = values
        self.rests = rests
        self.head = head if rests else len(names)
        self.tail = tail if rests else len(names)
        self.keyed = False  # the fields of an object, whose order means nothing
        self._places: dict[str, list[int]] | None = None

    def __iter__(self) -> Iterator[tuple[str, Value]]:
        return zip(self.names, self.values, strict=True)

    def places(self, lowered: str) -> Sequence[int]:
        if self._places is None:
            self._places = {}
            for place, name in enumerate(self.names):
                self._places.setdefault(name.lower(), []).append(place)
        return self._places.get(lowered, ())

    def place(self, name: str) -> int | None:
        """Of a known column: spelled exactly, or else in another letter case."""
        places = self.places(name.lower())
        if len(places) > 1:
            return next((place for place in places if self.names[place] == name), places[0])
        return places[0] if places else None

    def get(self, name: str) -> tuple[str, Value] | None:
        place = self.place(name)
        if place is not None:
            return self.names[place], self.values[place]
        value = from_rests(self.rests, name)
        return None if value is None else (name, value)

    def at(self, place: int, count: int | None = None) -> Value:
        """The value at a position, where the row is known to have `count` columns."""
        if place < self.head:
            return self.values[place]
        if self.rests and count is not None and 0 < count - place <= self.tail:
            return self.values[place - count]
        end = len(self.values) - (self.tail if self.rests and count is not None else 0)
        unplaced = [*self.values[self.head : end], *(rest.whole for rest in self.rests)]
        tables = tables_of(sources_of(unplaced))
        if self.rests and len(unplaced) == len(self.rests):
            return Value("*", sources_of(unplaced), computed=False)
        return Value("*", gap_sources("schema_unknown", ", ".join(tables), tables), computed=False)

    def everything(self) -> list[Value]:
        return [*self.values, *(rest.whole for rest in self.rests)]

    def map(self, change: Callable[[Value], Value]) -> "Columns":
        rests = [_mapped(rest, change) for rest in self.rests]
        mapped = Columns(self.names, [change(value) for value in self.values], rests, self.head, self.tail)
        mapped.keyed = self.keyed
        return mapped

    def without(self, lowered: Collection[str]) -> "Columns":
        kept = [place for place, name in enumerate(self.names) if name.lower() not in lowered]
        return Columns(
            [self.names[place] for place in kept],
            [self.values[place] for place in kept],
            [replace(rest, excluded=rest.excluded.union(lowered)) for rest in self.rests],
            sum(place < self.head for place in kept),
            sum(place >= len(self.names) - self.tail for place in kept),
        )

    def masked(self) -> list[Value]:
        return [value for name, value in self if type(name) is Masked]

    def by_name(self) -> "Columns":
        """For use by name: a column whose name was masked is one that cannot be listed."""
        if not (masked := self.masked()):
            return self
        known = self.without({name.lower() for name in self.names if type(name) is Masked})
        return concatenate([Columns(known.names, known.values, known.rests), unlisted(behind_mask(masked))])

    def renamed(self, names: list[str]) -> "Columns":
        """Name the first columns, as an alias's list does."""
        if len(names) <= self.head:
            return Columns(names + self.names[len(names) :], self.values, self.rests, self.head, self.tail)
        return Columns(names, [self.at(place) for place in range(len(names))])


def unlisted(value: Value) -> Columns:
    """Any number of columns, each of which has this value."""
    return Columns([], [], [Rest(lambda name: value, value)])


def _mapped(rest: Rest, change: Callable[[Value], Value]) -> Rest:
    return replace(rest, pick=cache(lambda name: change(rest.pick(name))), whole=change(rest.whole))


def concatenate(parts: Sequence[Columns]) -> Columns:
    if len(parts) == 1:
        return parts[0]
    names: list[str] = []
    values: list[Value] = []
    rests: dict[int, Rest] = {}
    head = tail = 0
    for part in parts:
        head += 0 if rests else part.head
        tail = part.tail if part.rests else tail + part.tail
        names += part.names
        values += part.values
        rests.update((id(rest), rest) for rest in part.rests)
    return Columns(names, values, list(rests.values()), head, tail)


def from_rests(rests: Iterable[Rest], name: str) -> Value | None:
    """A column that is not listed: certain if it can be in just one place."""
    lowered = name.lower()
    possible = [rest for rest in rests if lowered not in rest.excluded]
    if not possible:
        return None
    possible = [rest for rest in possible if lowered in rest.seen][:1] or possible
    if len(possible) == 1:
        return possible[0].get(name)
    values = [rest.pick(name) for rest in possible]
    if all(value.sources == values[0].sources for value in values):
        return values[0]
    return ambiguous(name, values)


def ambiguous(name: str, candidates: Sequence[Value]) -> Value:
    return Value(
        name, gap_sources("ambiguous_column", name, tables_of(sources_of(candidates))), computed=False
    )


NO_COLUMNS = Columns([], [])


@dataclass(frozen=True, slots=True)
class Relation:
    columns: Columns
    rows: Sources = NO_SOURCES  # what decides which rows it has
    grain: Sources = NO_SOURCES  # what count(*) counts
    value: Value | None = None  # each row is this one value: an array's element, or SELECT AS VALUE
    table: str | None = None  # if it is a stored table

    def with_columns(self, columns: Columns) -> "Relation":
        return Relation(columns, self.rows, self.grain, self.value, self.table)
