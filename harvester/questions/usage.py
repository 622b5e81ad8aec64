"""How much some tables are read, and by whom, without a pass over the whole log for each figure."""

from collections.abc import Collection
from datetime import datetime
from functools import partial

from harvester.lake.reader import Reader
from harvester.questions.records import Place, Record, query_rows

_FEW_TABLES = 100  # for more, copying their runs costs more than it saves

_rows = partial(query_rows, __file__, "usage.sql")


class ReadCount(Record, frozen=True):
    """In the log's last 30 days, as in `table_usage` and `column_usage`."""

    reads: int = 0
    readers: int = 0
    last_read: datetime | None = None


class TopReader(Record, frozen=True):
    user_name: str | None
    queries: int
    last_read: datetime


class UsualJoin(Record, frozen=True):
    """A row of `joins`, from the side of the table that was asked about."""

    column_name: str
    other_table: str
    other_column: str
    queries: int
    users: int


class Usage:
    """From here on, the reader is sure to see only the runs that read or wrote these tables, or have gaps."""

    def __init__(self, reader: Reader, places: Collection[Place]) -> None:
        self._reader = reader
        self._tables = sorted({place.table_name for place in places})
        self._columns = sorted({place.column_name for place in places if place.column_name})
        if len(self._tables) <= _FEW_TABLES:
            _rows(reader, "wanted", tables=self._tables)
            _rows(reader, "runs", tables=self._tables)
            _rows(reader, "narrow")
        _rows(reader, "recent")

    def counts(self) -> dict[Place, ReadCount]:
        """Of the places' tables and columns."""
        rows = _rows(self._reader, "counts", tables=self._tables, columns=self._columns)
        return {Place(*row[:3]): ReadCount(*row[3:]) for row in rows}

    def readers(self, place: Place) -> tuple[TopReader, ...]:
        return tuple(TopReader(*row) for row in _rows(self._reader, "readers", **place._asdict()))

    def joins(self, place: Place) -> tuple[UsualJoin, ...]:
        rows = _rows(self._reader, "joins", system=place.system, table_name=place.table_name)
        return tuple(UsualJoin(*row) for row in rows if place.column_name in (None, row[0]))
