"""A fault of ours in replaying one query costs that query alone."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from harvester.replay.events import LoggedQuery, Marker
from harvester.scripts.script import Part

_T = TypeVar("_T")


class QueryError(Exception):
    def __init__(self, run: LoggedQuery) -> None:
        super().__init__(f"Query {run.query_id} could not be replayed.")
        self.run = run


class Failures:
    """A stage that fails may have done half its work, so the replay starts again with that query as a gap."""

    def __init__(self) -> None:
        self._queries: set[str] = set()
        self._times: dict[str, int] = {}  # how often each shape has failed

    def retried(self, replay: Callable[[], _T]) -> _T:
        """`replay` must start from nothing, and take its events through `as_gaps`."""
        while True:
            try:
                return replay()
            except QueryError as error:
                shape_id = error.run.shape.shape_id
                self._queries.add(error.run.query_id)
                self._times[shape_id] = self._times.get(shape_id, 0) + 1
                if self._times[shape_id] > 3:
                    raise

    def as_gaps(self, events: Iterable[LoggedQuery | Marker]) -> Iterator[LoggedQuery | Marker]:
        """First the query that failed, then every run of its shape, and at last without their text."""
        for event in events:
            times = self._times.get(event.shape.shape_id, 0) if isinstance(event, LoggedQuery) else 0
            if isinstance(event, LoggedQuery) and times and (times > 1 or event.query_id in self._queries):
                shape = event.shape
                parts = (Part(""),) if times > 2 else shape.parts
                shape = replace(shape, context=shape.context._replace(problem="not_understood"), parts=parts)
                event = event._replace(shape=shape, record=None)
            yield event
