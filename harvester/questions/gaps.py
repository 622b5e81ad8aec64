"""The gaps that could change an answer."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from harvester.lake.reader import Reader
from harvester.lineage.reasons import REASONS
from harvester.questions.places import log_periods, recent_periods
from harvester.questions.records import END, Place, Record, query_rows


class Gap(Record, frozen=True):
    system: str | None
    table_name: str | None
    column_name: str | None
    reason: str
    detail: str | None
    query_id: str | None
    affects: str  # lineage, source or reads, as in the `gaps` view
    remedy: str | None = None

    def with_remedy(self) -> "Gap":
        """With the remedy that its reason has."""
        known = REASONS.get(self.reason)
        return replace(self, remedy=known.remedy if known else None)


def gaps_upstream(reader: Reader, places: Collection[Place], at: datetime | None = None) -> list[Gap]:
    """Those in the writes of some places, and writes whose target is not known."""
    at = _capped(reader, at)
    tables = {place.table_name for place in places}
    named = {(place.table_name, place.column_name) for place in places}
    return [
        gap
        for gap in _gaps_at(reader, "into", places, at, at)
        if gap.column_name is None
        or gap.table_name not in tables
        or not named.isdisjoint({(gap.table_name, gap.column_name), (gap.table_name, None)})
    ]


def gaps_downstream(
    reader: Reader, places: Collection[Place], since: datetime | None = None, until: datetime | None = None
) -> list[Gap]:
    """Those in writes that may have read some places. With no period, the current ones."""
    return _gaps_at(reader, "out_of", places, since or _capped(reader, None), _capped(reader, until))


def gaps_in_reads(reader: Reader, places: Collection[Place], since: datetime, until: datetime) -> list[Gap]:
    """Queries of a period that may have read some places unseen."""
    return _gaps_at(reader, "reads", places, since, until)


def gaps_in_recent_reads(reader: Reader, places: Collection[Place]) -> list[Gap]:
    """The same in the last 30 days of each system's own log."""
    starts = {period.place.system: period.since for period in recent_periods(reader, places)}
    names = sorted({place.table_name for place in places})
    return [
        gap
        for system, since in sorted(starts.items())
        for gap in _gaps(reader, "reads", systems=[system], tables=names, since=since, until=END)
    ]


def gaps_between(reader: Reader, since: datetime, until: datetime) -> list[Gap]:
    """Those in the writes of a period."""
    return _gaps(reader, "between", since=since, until=_capped(reader, until))


def gaps_in_logs(reader: Reader, places: Collection[Place], time: datetime) -> list[Gap]:
    """Where there is no log of runs, or it starts after a time that was asked about or stops a day short."""
    systems = {place.system for place in places}
    gaps = []
    for period in log_periods(reader):
        if period.log_to is None:
            detail = "Only SQL files, catalogs or declarations were harvested."
        elif (time - period.log_to).days >= 1:
            detail = f"The log ends at {period.log_to:%Y-%m-%d %H:%M}."
        elif period.log_from and time < period.log_from:
            detail = f"The log starts at {period.log_from:%Y-%m-%d %H:%M}."
        else:
            continue
        if period.system in systems:
            remedy = "Harvest the query log of that time, and ask again."
            gaps.append(Gap(period.system, None, None, "outside_log", detail, None, "source", remedy))
    return gaps


def _capped(reader: Reader, time: datetime | None) -> datetime:
    return min(time or END, reader.as_of or END)


def _gaps_at(
    reader: Reader, query: str, places: Collection[Place], since: datetime, until: datetime
) -> list[Gap]:
    systems, names = (
        sorted({place.system for place in places}),
        sorted({place.table_name for place in places}),
    )
    return _gaps(reader, query, systems=systems, tables=names, since=since, until=until)


def _gaps(reader: Reader, query: str, **values: Any) -> list[Gap]:
    rows = query_rows(__file__, "gaps.sql", reader, query, **values)
    return [Gap(*row).with_remedy() for row in rows]
