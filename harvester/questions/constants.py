"""Writes whose filters or joins took another constant. The lake never knows its value."""

from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from harvester.harvest.digests import DIGEST
from harvester.lake.reader import Reader
from harvester.questions.edges import Edge
from harvester.questions.records import query_rows

# How long a constant must have held. One that has moved before may move every week or month.
_rows = partial(
    query_rows, __file__, "constants.sql", first_settled=timedelta(days=4), settled=timedelta(days=35)
)


class ConstantChange(NamedTuple):
    system: str
    table_name: str
    at: datetime
    query_id: str | None  # None if only a catalog showed it
    user_name: str | None
    was_settled: bool  # it had held for days, and is not one that moves on by itself

    def may_be_in(self, edge: Edge) -> bool:
        """A run has one digest for all of its constants, so it does not say which."""
        is_masked = edge.kind == "indirect" and "?" in (edge.expression or "")
        return is_masked and edge.target.table == (self.system, self.table_name)


def constant_changes(reader: Reader, since: datetime, until: datetime) -> list[ConstantChange]:
    """Oldest first."""
    return [ConstantChange(*row) for row in _rows(reader, "changes", since=since, until=until)]


def view_constants(reader: Reader, since: datetime, until: datetime) -> list[ConstantChange]:
    """A view's constants are digests in its edges, so `diff` and `why` see these as any other edit."""
    rows = _rows(reader, "views", since=since, until=until, digest=DIGEST.pattern)
    return [ConstantChange(*row) for row in rows]
