"""Writes whose filters or joins took another constant. The lake never knows its value."""

from datetime import datetime
from typing import NamedTuple

from harvester.lake.reader import Reader
from harvester.questions.edges import Edge
from harvester.questions.records import query_rows


class ConstantChange(NamedTuple):
    system: str
    table_name: str
    at: datetime
    query_id: str
    user_name: str | None
    was_settled: bool  # it had held for days, and is not one that moves on by itself

    def may_be_in(self, edge: Edge) -> bool:
        """A run has one digest for all of its constants, so it does not say which."""
        is_masked = edge.kind == "indirect" and "?" in (edge.expression or "")
        return is_masked and edge.target.table == (self.system, self.table_name)


def constant_changes(reader: Reader, since: datetime, until: datetime) -> list[ConstantChange]:
    """Oldest first."""
    rows = query_rows(__file__, "constants.sql", reader, "changes", since=since, until=until)
    return [ConstantChange(*row) for row in rows]
