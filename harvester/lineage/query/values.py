"""What is known of a value: its sources, its text, and its parts if it is a struct or array."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from harvester.lineage.wording import LONGEST, shorten

if TYPE_CHECKING:
    from harvester.lineage.query.columns import Columns

DIRECT = {"identity": 0, "transformation": 1, "aggregation": 2}  # by strength
PRESENT = "present"  # the table gives rows, though perhaps no column
GAP = "gap"


class Source(NamedTuple):
    """Where a value comes from, and how. Once the value is written, this becomes an edge or a gap."""

    table: str | None
    column: str | None = None
    role: str = "identity"  # a transform, PRESENT, GAP, or "input"
    expression: str | None = None
    reason: str = ""  # of a gap
    detail: str = ""  # of a gap


Sources = frozenset[Source]
INPUT = Source(None, role="input")  # it enters from outside
NO_SOURCES: Sources = frozenset()
_COMPUTED = {"identity": "transformation", "transformation": "transformation", "aggregation": "aggregation"}
_OF_ROWS = frozenset({"filter", "join", "group_by", PRESENT, GAP})

ATOM = 100  # binds tighter than any operator


class Value:
    """Never changed once it is shared."""

    __slots__ = ("binding", "cells", "computed", "data_type", "fields", "found", "item", "sources", "text")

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

    def shaped_like(self, other: "Value") -> "Value":
        self.fields, self.item, self.data_type = other.fields, other.item, other.data_type
        return self

    def operand(self, binding: int = ATOM) -> str:
        return self.text if self.binding >= binding else f"({self.text})"

    def settled(self) -> Sources:
        """Sources that each hold their own transform and expression."""
        if not self.computed:
            return self.sources
        text = self.text
        return frozenset(
            Source(source.table, source.column, _COMPUTED[source.role], text)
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


def aggregated(sources: Iterable[Source]) -> Sources:
    return frozenset(
        Source(source.table, source.column, "aggregation") if source.role in DIRECT else source
        for source in sources
    )


def influence(value: Value, role: str, text: str | None = None) -> Sources:
    """The sources of a value that only decides, and is not written."""
    expression = text or value.text
    return frozenset(
        source if source.role in _OF_ROWS else Source(source.table, source.column, role, expression)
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
    whole.data_type = shape.data_type
    if depth and shape.fields is not None:
        whole.fields = shape.fields.map(lambda part: with_parts(change(part), part, change, depth - 1))
    if depth and shape.item is not None:
        whole.item = with_parts(change(shape.item), shape.item, change, depth - 1)
    return whole


def influenced(value: Value, extra: Sources) -> Value:
    def add(part: Value) -> Value:
        return Value(part.text, part.sources | extra, part.computed, part.binding)

    return with_parts(add(value), value, add) if extra else value
