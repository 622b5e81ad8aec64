"""What the resolver computes with: a value and its sources, and the columns of a table, query or struct."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

from harvester.lineage.data_types import agree
from harvester.lineage.wording import LONGEST, shorten
from harvester.masking.literals import is_masked

DIRECT = {"identity": 0, "transformation": 1, "aggregation": 2}  # by strength
PRESENT = "present"  # the table gives rows, though perhaps no column
GAP = "gap"

_COMPUTED = {"identity": "transformation", "transformation": "transformation", "aggregation": "aggregation"}
_OF_ROWS = frozenset({"filter", "join", "group_by", PRESENT, GAP})

ATOM = 100  # binds tighter than any operator


class Source(NamedTuple):
    """Where a value comes from, and how. Once the value is written, this becomes an edge or a gap."""

    table: str | None
    column: str | None = None
    role: str = "identity"  # a transform, PRESENT, GAP, or "input"
    expression: str | None = None
    reason: str = ""  # of a gap
    detail: str = ""  # of a gap
    field: str | None = None  # of the column
    picked: bool = False  # it counts as a transformation of the column only for being picked out of it

    def as_role(
        self, role: str = "identity", expression: str | None = None, picked: bool = False
    ) -> "Source":
        return tuple.__new__(Source, (self.table, self.column, role, expression, "", "", self.field, picked))

    @property
    def is_unchanged(self) -> bool:
        return self.picked or self.role == "identity"


Sources = frozenset[Source]
INPUT = Source(None, role="input")  # it enters from outside
NO_SOURCES: Sources = frozenset()


class Value:
    """Never changed once it is shared."""

    __slots__ = (
        *("binding", "cells", "computed", "data_type", "fields", "found"),
        *("item", "kept", "picked", "sources", "text"),
    )

    def __init__(
        self, text: str, sources: Sources = NO_SOURCES, computed: bool = True, binding: int = ATOM
    ) -> None:
        self.text = text if len(text) <= LONGEST else shorten(text)
        self.sources = sources
        # Direct sources are then at least transformations, and `text` is their expression. Saying so once
        # saves rewriting the sources at every operator.
        self.computed = computed
        self.binding = binding
        self.fields: Columns | None = None
        self.item: Value | None = None
        self.found: Value | None = None  # what a key finds in a map that the statement built
        self.cells: Sequence[Value] = ()  # the elements of an array literal
        self.data_type: str | None = None  # only of a nested column, as the catalog gives it
        # The sources, each as an identity, whose fields it has under their own names. All others flow whole.
        self.kept = NO_SOURCES
        self.picked = False  # nothing is computed but a field or an element

    def shaped_like(self, other: "Value") -> "Value":
        self.fields, self.item, self.data_type = other.fields, other.item, other.data_type
        self.kept = other.kept
        return self

    def retold(self, text: str) -> "Value":
        """The same part of a value, in the words that picked it."""
        part = Value(text, self.sources).shaped_like(self)
        part.picked = self.picked or not self.computed
        return part

    def whole(self) -> "Value":
        """The same, where it cannot be said what became of its fields."""
        return Value(self.text, self.sources, self.computed, self.binding)

    def keeps(self, source: Source) -> bool:
        return bool(self.kept) and (source in self.kept or source.as_role() in self.kept)

    def operand(self, binding: int = ATOM) -> str:
        return self.text if self.binding >= binding else f"({self.text})"

    def settled(self) -> Sources:
        """Sources that each hold their own transform and expression."""
        if not self.computed:
            return self.sources
        text = self.text
        return frozenset(
            source.as_role(_COMPUTED[source.role], text, self.picked and source.is_unchanged)
            if source.role in DIRECT
            else source
            for source in self.sources
        )

    def has_reason(self, reason: str) -> bool:
        return any(source.reason == reason for source in self.sources)


NULL = Value("NULL")


def sources_of(values: Sequence[Value]) -> Sources:
    if len(values) == 1:
        return values[0].sources
    return NO_SOURCES.union(*[value.sources for value in values])


def kept_by(branches: Sequence[Value]) -> Sources:
    """What a value keeps that is one of several: not a source that another of them has computed with."""
    kept = NO_SOURCES.union(*[branch.kept for branch in branches])
    types = [branch.data_type for branch in branches if branch.data_type]
    if not kept or not all(agree(types[0], other) for other in types[1:]):
        return NO_SOURCES
    return kept.difference(
        source.as_role()
        for branch in branches
        if branch.kept is not branch.sources
        for source in branch.sources
        if source.role in DIRECT and not branch.keeps(source)
    )


def aggregated(sources: Iterable[Source]) -> Sources:
    return frozenset(source.as_role("aggregation") if source.role in DIRECT else source for source in sources)


def influence(value: Value, role: str, text: str | None = None) -> Sources:
    """The sources of a value that only decides, and is not written."""
    expression = text or value.text
    return frozenset(
        source if source.role in _OF_ROWS else source.as_role(role, expression)
        for source in value.sources
        if source is not INPUT
    )


def gap_sources(reason: str, detail: str, tables: Sequence[str] = ()) -> Sources:
    """A gap, with an edge from each table that the value may come from."""
    return only_gap(reason, detail, tables) | whole_tables(tables)


def only_gap(reason: str, detail: str, tables: Sequence[str]) -> Sources:
    """A gap with no edges, for a value whose own sources stay."""
    places: Sequence[str | None] = tables or (None,)
    return frozenset(Source(table, role=GAP, reason=reason, detail=detail) for table in places)


def whole_tables(tables: Iterable[str]) -> Sources:
    """The sources of a value that comes from these tables, but from no column that we can name."""
    return frozenset(map(Source, tables))


def tables_of(sources: Iterable[Source]) -> list[str]:
    return sorted({source.table for source in sources if source.table and source.role in DIRECT})


def with_parts(whole: Value, shape: Value, change: Callable[[Value], Value], depth: int = 6) -> Value:
    """Give a new value the parts of another, each changed as the whole was."""
    whole.data_type, whole.kept = shape.data_type, shape.kept
    if depth and shape.fields is not None:
        whole.fields = shape.fields.map(lambda part: with_parts(change(part), part, change, depth - 1))
    if depth and shape.item is not None:
        whole.item = with_parts(change(shape.item), shape.item, change, depth - 1)
    return whole


def influenced(value: Value, extra: Sources) -> Value:
    def add(part: Value) -> Value:
        result = Value(part.text, part.sources | extra, part.computed, part.binding)
        result.picked = part.picked
        return result

    return with_parts(add(value), value, add) if extra else value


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
