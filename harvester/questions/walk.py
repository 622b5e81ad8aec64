"""Walking the edges from some columns or tables, a level at a time.

Either column of an edge may be null. `step_down` and `step_up` say what crossing one then means, also for
the walks through time of `why` and `audit`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from harvester.lake.reader import Reader
from harvester.lineage.fields import ByField, carried, meets
from harvester.questions.edges import CurrentEdges, Edge, EdgeKey
from harvester.questions.records import Place, Record, TableKey

# The marks of a path. The lower their sum, the more the path says.
ANY_COLUMN = 1
INDIRECT = 2
ROWS_ONLY = 4  # behind a count(*): tables matter, but none of their columns

_MOST_FIELDS = 5_000


class Frontier:
    """Finds the places that an edge leaves from, or arrives at, among some."""

    def __init__(self, places: Iterable[Place]) -> None:
        self._columns: dict[TableKey, dict[str | None, ByField[Place]]] = defaultdict(
            lambda: defaultdict(ByField)
        )
        for place in places:
            self._columns[place.table][place.column_name].add(place.field, place)

    def sources(self, edge: EdgeKey) -> list[Place]:
        places = self._at(edge.source, edge.except_fields)
        return [place for place in places if place.column_name is None] if edge.counts_rows else places

    def targets(self, edge: EdgeKey) -> list[Place]:
        return self._at(edge.target, edge.except_fields if edge.keeps_fields else None)

    def holds(self, place: Place, by_table: bool = True) -> bool:
        """Whether a place is one of them, or a part of one. With `by_table`, also of a whole table."""
        columns = self._columns.get(place.table, {})
        own = columns[place.column_name].near(place.field) if place.column_name in columns else ()
        return (by_table and None in columns) or any(other.holds(place) for other in own)

    def _at(self, end: Place, left_out: tuple[str, ...] | None) -> list[Place]:
        columns = self._columns.get(end.table, {})
        names = columns if end.column_name is None else (end.column_name, None)
        places = [place for name in names if name in columns for place in columns[name].near(end.field)]
        return [place for place in places if meets(place.field, end.field, left_out)] if left_out else places


class FieldLimit:
    """Paths can double with each copy. Past so many in one column, a walk takes the column as a whole."""

    def __init__(self) -> None:
        self._seen: dict[Place, set[str]] = defaultdict(set)

    def __call__(self, place: Place) -> Place:
        if place.field is None:
            return place
        seen = self._seen[place.column]
        if len(seen) < _MOST_FIELDS:
            seen.add(place.field)
        return place if place.field in seen else place.column


def step_down(near: Place, edge: EdgeKey, marks: int, at_start: bool) -> tuple[Place, int]:
    """The place that an edge leads to, and the marks of the path there."""
    far = _across(near, edge.source_field, edge.target, edge)
    return far, _marked(near, edge, marks, at_start, unknown=edge.source_column is None)


def step_up(near: Place, edge: EdgeKey, marks: int, at_start: bool) -> tuple[Place, int]:
    unknown = edge.target_column is None and edge.kind == "direct"
    marks = _marked(near, edge, marks, at_start, unknown)
    if edge.counts_rows or marks & ROWS_ONLY:
        return Place(edge.source_system, edge.source_table, None), marks | ROWS_ONLY
    return _across(near, edge.target_field, edge.source, edge), marks


def _across(near: Place, entered_at: str | None, end: Place, edge: EdgeKey) -> Place:
    if near.field is None:
        return end
    return end._replace(field=carried(near.field, entered_at, end.field, edge.keeps_fields))


def steps_among(
    places: Iterable[Place], edges: Iterable[Edge], downstream: bool
) -> Iterator[tuple[Place, Edge, Place]]:
    """Each edge of a walk, with the very places that it was followed from and to."""
    frontier = Frontier(places)
    nears, step = (frontier.sources, step_down) if downstream else (frontier.targets, step_up)
    return ((near, edge, step(near, edge, 0, False)[0]) for edge in edges for near in nears(edge))


def _marked(near: Place, edge: EdgeKey, marks: int, at_start: bool, unknown: bool) -> int:
    if near.column_name is None:
        # A table stands for all of its columns where it was asked about, or where its rows are what is
        # affected. Otherwise it stands for one that we cannot name.
        unknown = not at_start and not marks & (INDIRECT | ROWS_ONLY)
    return marks | (ANY_COLUMN if unknown else 0) | (INDIRECT if edge.kind == "indirect" else 0)


class Hop(Record, frozen=True):
    """A place that a walk reached, by the shortest of its most certain paths."""

    system: str
    table_name: str
    column_name: str | None  # None for the table or file as a whole
    field: str | None  # None for the column as a whole
    depth: int
    indirect: bool  # the path holds a filter, a join or a condition: the value itself does not flow
    any_column: bool  # the path passes where columns are not known, so this one is only possible
    via: int | None  # the position of the hop before it; None next to the start
    edge: int  # the position of the edge that reached it

    @property
    def place(self) -> Place:
        return Place(self.system, self.table_name, self.column_name, self.field)


class Walk(Record, frozen=True):
    starts: tuple[Place, ...]
    hops: tuple[Hop, ...]  # nearest first, without the starts
    edges: tuple[Edge, ...]  # all that were followed
    ends: tuple[Place, ...]  # places with no edge to follow
    left_out: int  # indirect edges that were not followed
    cut_short: bool  # the limit on depth hides something

    @property
    def places(self) -> list[Place]:
        return [*self.starts, *(hop.place for hop in self.hops)]

    def steps(self, downstream: bool) -> Iterator[tuple[Place, Edge, Place]]:
        return steps_among(self.places, self.edges, downstream)

    def path(self, hop: Hop) -> list[Edge]:
        """The edges from the start to a hop."""
        path = [self.edges[hop.edge]]
        while hop.via is not None:
            hop = self.hops[hop.via]
            path.append(self.edges[hop.edge])
        return path[::-1]


def walk_downstream(
    reader: Reader,
    starts: Iterable[Place],
    *,
    indirect: bool = True,
    depth: int | None = None,
    edges: CurrentEdges | None = None,
) -> Walk:
    """`edges` can be others than the lake's, such as those of a proposed change."""
    return _Walker(edges or CurrentEdges(reader), tuple(starts), downstream=True, indirect=indirect).run(
        depth
    )


def walk_upstream(
    reader: Reader,
    starts: Iterable[Place],
    *,
    indirect: bool = False,
    depth: int | None = None,
    edges: CurrentEdges | None = None,
) -> Walk:
    return _Walker(edges or CurrentEdges(reader), tuple(starts), downstream=False, indirect=indirect).run(
        depth
    )


def choosers_among(edges: Sequence[EdgeKey]) -> set[EdgeKey]:
    """A score that a CASE picks among constants, or a row's rank, comes from nowhere but its conditions."""
    conditions = [edge for edge in edges if edge.transform in ("conditional", "window")]
    valued = valued_by(edges) if conditions else ()
    return {edge for edge in conditions if edge.target not in valued}


def valued_by(edges: Iterable[EdgeKey]) -> set[tuple[str | None, ...]]:
    """The places that a value flows into, as plain tuples, which equal them and are quicker to make."""
    return {
        (edge.target_system, edge.target_table, edge.target_column, edge.target_field)
        for edge in edges
        if edge.kind == "direct"
    }


class _Visit(NamedTuple):
    marks: int
    depth: int
    via: Place
    key: EdgeKey


class _Walker:
    """Breadth first. A place is entered again only with lower marks, so cycles end."""

    def __init__(
        self,
        edges: CurrentEdges,
        starts: tuple[Place, ...],
        downstream: bool,
        indirect: bool,
    ) -> None:
        self._edges = edges
        self._downstream = downstream
        self._indirect = indirect
        self._starts = dict.fromkeys(starts, 0)
        self._visits: dict[Place, _Visit] = {}
        self._followed: set[EdgeKey] = set()
        self._left_out: set[EdgeKey] = set()
        self._passed: set[Place] = set()
        self._among_starts = Frontier(starts)
        self._limited = FieldLimit()

    def run(self, limit: int | None) -> Walk:
        level, depth = self._starts, 1
        while level and (limit is None or depth <= limit):
            level = self._advance(level, depth)
            depth += 1
        hidden = [far for _, _, far, _ in self._steps(level) if self._is_new(far)]
        return self._result(cut_short=bool(hidden))

    def _advance(self, level: dict[Place, int], depth: int) -> dict[Place, int]:
        following = {}
        for near, edge, far, marks in self._steps(level):
            self._followed.add(edge)
            earlier = self._visits.get(far)
            if marks < earlier.marks if earlier else self._is_new(far):
                self._visits[far] = _Visit(marks, depth, near, edge)
                following[far] = marks
        return following

    def _is_new(self, place: Place) -> bool:
        return not (place in self._visits or self._among_starts.holds(place))

    def _steps(self, level: dict[Place, int]) -> Iterator[tuple[Place, EdgeKey, Place, int]]:
        if not level:
            return
        frontier = Frontier(level)
        nears, step = (frontier.sources, step_down) if self._downstream else (frontier.targets, step_up)
        edges = (self._edges.out_of if self._downstream else self._edges.into)(level)
        choosers = set() if self._downstream else choosers_among(edges)
        for edge in edges:
            for near in nears(edge):
                if edge.kind == "indirect" and not self._indirect and edge not in choosers:
                    self._left_out.add(edge)
                    continue
                far, marks = step(near, edge, level[near], near in self._starts)
                far = self._limited(far)
                if far != near:
                    self._passed.add(near)
                yield near, edge, far, marks

    def _result(self, cut_short: bool) -> Walk:
        edges: list[Edge] = []
        spelled: dict[EdgeKey, int] = {}  # two writers can give one key with different expressions
        for edge in self._edges.in_full():
            if (key := edge.key) in self._followed:
                spelled.setdefault(key, len(edges))
                edges.append(edge)
        visits = [
            (place, self._visits[place])
            for place in sorted(self._visits, key=lambda place: self._visits[place].depth)
        ]
        positions = {place: position for position, (place, _) in enumerate(visits)}
        hops = tuple(
            Hop(
                *place,
                depth,
                bool(marks & INDIRECT),
                bool(marks & ANY_COLUMN),
                positions.get(via),
                spelled[key],
            )
            for place, (marks, depth, via, key) in visits
        )
        ends = tuple(place for place in (*self._starts, *positions) if place not in self._passed)
        return Walk(tuple(self._starts), hops, tuple(edges), ends, len(self._left_out), cut_short)
