"""Tracing a value back through time: for each place upstream, the moment at which the value took from it."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from harvester.questions.edges import EdgeLifetime
from harvester.questions.records import BEGINNING, Place, TableKey
from harvester.questions.walk import INDIRECT, ROWS_ONLY, FieldLimit, step_up
from harvester.questions.why.history import TableHistory


@dataclass(frozen=True, slots=True)
class ValuePath:
    """A way from a place down to the value that was asked about, with the times at which it was taken."""

    place: Place
    history: TableHistory
    marks: int
    cutoff: datetime  # what happened here later has not reached the value
    horizon: datetime  # the same, had the runs on the way not failed or been missed
    below: "ValuePath | None" = None
    live: bool = True  # the place below shows this one as it is, as a view does

    @property
    def indirect(self) -> bool:
        return bool(self.marks & INDIRECT)

    @property
    def rows_only(self) -> bool:
        return bool(self.marks & ROWS_ONLY)

    def downward(self) -> Iterator["ValuePath"]:
        path: ValuePath | None = self
        while path:
            yield path
            path = path.below

    def arrival(self, since: datetime, until: datetime | None = None) -> datetime | None:
        """When the value took in how this place was in [since, until). None if it did not, or lost it."""
        if since > self.cutoff:
            return None
        for path in self.downward():
            if path.below is None or path.live:
                continue
            history, source = path.below.history, path.place.table_name
            run = history.next_read(source, since)
            if run is None:
                continue  # the log does not show its runs
            if until is not None and run.started_at >= until:
                return None
            since = run.ended_at
            if until is not None:
                # It keeps the bad rows until it is rebuilt after the source was mended.
                last_bad = history.last_read(source, until) or run
                until = history.replaced_after(max(last_bad.ended_at, since))
        return since if until is None else None


ValuePaths = dict[TableKey, list[ValuePath]]


def trace(histories: dict[TableKey, TableHistory], start: Place, at: datetime) -> ValuePaths:
    """The freshest path of each kind from each place, by table, the most direct first."""
    first = ValuePath(start, histories[start.table], 0, at, at)
    best = {(start, 0): first}
    waiting, limited = deque([first]), FieldLimit()
    while waiting:
        for path in _above(histories, waiting.popleft(), limited):
            key = (path.place, path.marks)
            if known := best.get(key):
                if path.cutoff <= known.cutoff and path.horizon <= known.horizon:
                    continue
                fresher = path if path.cutoff > known.cutoff else known
                path = replace(fresher, horizon=max(path.horizon, known.horizon))
            best[key] = path
            waiting.append(path)
    paths: ValuePaths = defaultdict(list)
    for path in sorted(best.values(), key=lambda path: path.marks):
        paths[path.place.table].append(path)
    return dict(paths)


def _above(
    histories: dict[TableKey, TableHistory], path: ValuePath, limited: FieldLimit
) -> Iterator[ValuePath]:
    history = path.history
    # The edges that count are those of the run that wrote the value, whatever was renamed since.
    run = None if history.is_view else history.last_run(path.cutoff)
    edges = history.edges_at(path.place, run.ended_at if run else path.cutoff)
    horizon = _horizon(path)
    for edge in edges or history.edges_at(path.place, path.cutoff):
        place, marks = step_up(path.place, edge, path.marks, path.below is None)
        place = limited(place)
        if place.table not in histories:
            continue
        if history.is_view or place.table == path.place.table:
            yield ValuePath(place, histories[place.table], marks, path.cutoff, path.horizon, path)
        else:
            cutoff, read = (_read_at(history, edge, by) for by in (path.cutoff, path.horizon))
            yield ValuePath(
                place, histories[place.table], marks, cutoff, max(read, horizon), path, live=False
            )


def _read_at(history: TableHistory, edge: EdgeLifetime, by: datetime) -> datetime:
    if run := history.last_read(edge.source_table, by):
        return run.started_at
    return by if edge.lasting or edge.last_seen is None else min(by, edge.last_seen)


def _horizon(path: ValuePath) -> datetime:
    """When a table last tried to read its sources and failed, or should have tried."""
    history = path.history
    failure = history.last_failure(path.horizon)
    tried = failure.started_at if failure else BEGINNING
    due = history.overdue(path.horizon)
    if due is None or tried >= due.due_at - due.grace:
        return tried
    return due.due_at + (path.horizon - due.due_at) // due.cadence * due.cadence


@dataclass(slots=True, eq=False)
class Candidate:
    """Something that happened upstream of the value. Those that rank highest become suspects."""

    path: ValuePath
    reason: str
    at: datetime
    arrived_at: datetime | None  # None for what reaches the value by keeping a run from happening
    evidence: list[str]
    column: str | None = None
    field: str | None = None
    query_id: str | None = None
    user_name: str | None = None
    before: str | None = None
    after: str | None = None
    strength: float = 1.0  # below one where the evidence is thin
    moves_rows: bool = True  # it can change how many rows tables downstream get
    direction: int = 0  # of a change in rows: up, down, or either
    cause: "Candidate | None" = None
    score: float = 0.0


class Arrival(NamedTuple):
    path: ValuePath
    at: datetime


def first_arrival(paths: list[ValuePath], since: datetime, until: datetime | None = None) -> Arrival | None:
    """The most direct of some paths by which a state of their table is in the value, and since when."""
    for path in paths:
        if arrived_at := path.arrival(since, until):
            return Arrival(path, arrived_at)
    return None
