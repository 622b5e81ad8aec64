"""The copies that existed in a period, and their readers."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from harvester.errors import HarvesterError
from harvester.lake.reader import Reader
from harvester.names import is_location
from harvester.questions.audit.holdings import FORMS, Holding, follow
from harvester.questions.edges import BEGINNING, END, Place, TableKey
from harvester.questions.gaps import Gap, gaps_downstream, gaps_in_reads
from harvester.questions.labels import owners, tags
from harvester.questions.names import known_columns
from harvester.questions.readers import Reads, reads_of
from harvester.questions.record import Record
from harvester.questions.spans import Span, ask_about
from harvester.questions.steps import ANY_COLUMN
from harvester.questions.systems import LogPeriod, log_periods
from harvester.sql_files import load_queries


class Copy(Record, frozen=True):
    system: str
    table_name: str
    column_name: str | None  # None for a file, or a table whose columns are not known
    depth: int
    transform: str  # of the whole path that changes the values least
    any_column: bool  # the path passes where columns are not known, so this copy is only possible
    unload: bool  # it is a file or a stage, whose readers no log shows
    source_table: str | None  # what it was copied from; None if it is the column under a new name
    source_column: str | None
    held_from: datetime | None  # None if from before the log
    held_until: datetime | None  # None if it still holds them
    owner: str | None
    refreshes: int  # in the period
    refreshed_at: datetime | None
    query_id: str | None  # of the last refresh
    user_name: str | None


class Audited(Record, frozen=True):
    system: str
    table_name: str
    column_name: str | None


class Audit(Record, frozen=True):
    audited: tuple[Audited, ...]
    since: datetime | None
    until: datetime | None
    copies: tuple[Copy, ...]
    readers: tuple[Reads, ...]
    logs: tuple[LogPeriod, ...]  # the periods for which reads are known
    gaps: tuple[Gap, ...]


def audit(
    reader: Reader, places: Collection[Place], since: datetime | None = None, until: datetime | None = None
) -> Audit:
    """The period is [since, until), and all of history by default."""
    if since and until and since >= until:
        raise HarvesterError("The period is empty: --since is not before --until.", "Swap or widen them.")
    start, end = since or BEGINNING, until or END
    every = follow(reader, places)
    holdings = [holding for holding in every if holding.since < end and holding.until > start]
    spans = [Span(held.place, max(held.since, start), min(held.until, end)) for held in holdings]
    readers = tuple(reads_of(reader, spans))
    reached = {holding.place for holding in every if holding.since < end}
    logs = _logs(reader, {place.system for place in reached})
    gaps = (
        # A copy that an earlier write made unseen may still be there.
        *gaps_downstream(reader, reached, start, end),
        *gaps_in_reads(reader, reached, start, end),
        *_outside_logs(logs, since, until),
    )
    # One that the log shows only later was there already if somebody read it.
    read = {Place(reads.system, reads.table_name, reads.column_name) for reads in readers}
    existing = [held for held in holdings if held.depth and (held.known_since < end or held.place in read)]
    audited = tuple(Audited(*place) for place in places)
    return Audit(audited, since, until, _copies(reader, existing, start, end), readers, logs, gaps)


def tagged(reader: Reader, tag: str, system: str | None = None) -> list[Place]:
    """The columns that have a tag, in any letter case."""
    found = tags(reader, [place for place in known_columns(reader) if system in (None, place.system)])
    places = [place for place, names in found.items() if tag.lower() in map(str.lower, names)]
    if not places:
        known = sorted({name for names in found.values() for name in names})
        remedy = (
            f"The tags are: {', '.join(known)}." if known else "Add it under `tags` in the configuration."
        )
        raise HarvesterError(f"No column has the tag {tag}.", remedy)
    return sorted(places)


def _copies(reader: Reader, holdings: list[Holding], start: datetime, end: datetime) -> tuple[Copy, ...]:
    if not holdings:
        return ()
    by_place = defaultdict(list)
    for holding in holdings:
        by_place[holding.place].append(holding)
    owner = owners(reader, {place.table for place in by_place})
    queries = load_queries(__file__, "audit.sql")
    removed = {(system, table): at for system, table, at in reader.db.execute(queries["removed"]).fetchall()}
    ask_about(reader, (Span(h.place, max(h.known_since, start), min(h.until, end)) for h in holdings))
    rows = reader.db.execute(queries["refreshes"], {"since": start}).fetchall()
    refreshes = {Place(*row[:3]): row[3:] for row in rows}
    copies = (
        _copy(held, owner, removed, refreshes.get(place) or _declared_refresh(held, start, end))
        for place, held in by_place.items()
    )
    return tuple(sorted(copies, key=lambda copy: (copy.depth, copy.table_name, copy.column_name or "")))


_Refresh = tuple[int, datetime | None, str | None, str | None]


def _declared_refresh(held: list[Holding], start: datetime, end: datetime) -> _Refresh:
    """A declared job has no statements, but its edges say when they last ran."""
    edges = [holding.edge for holding in held if holding.edge and not holding.edge.lasting]
    seen = [(edge.last_seen, edge.query_id or "") for edge in edges if edge.last_seen]
    last = max((sighting for sighting in seen if start <= sighting[0] < end), default=None)
    return (1, last[0], last[1] or None, None) if last else (0, None, None, None)


def _copy(
    held: list[Holding], owner: dict[TableKey, str], removed: dict[TableKey, datetime], refresh: _Refresh
) -> Copy:
    best = min(held, key=lambda holding: (holding.marks, holding.form, holding.depth, END - holding.until))
    place = best.place
    since = min(holding.known_since for holding in held)
    until = min(max(holding.until for holding in held), removed.get(place.table, END))
    return Copy(
        place.system,
        place.table_name,
        place.column_name,
        min(holding.depth for holding in held),
        FORMS[best.form],
        bool(best.marks & ANY_COLUMN),
        is_location(place.table_name),
        best.edge.source_table if best.edge else None,
        best.edge.source_column if best.edge else None,
        None if since == BEGINNING else since,
        None if until == END else until,
        owner.get(place.table),
        *refresh,
    )


def _logs(reader: Reader, systems: set[str]) -> tuple[LogPeriod, ...]:
    expired = dict(reader.db.execute(load_queries(__file__, "audit.sql")["expiries"]).fetchall())
    periods = {period.system: period for period in log_periods(reader)}
    logs = []
    for system in sorted(systems):
        period = periods.get(system, LogPeriod(system, None, None))
        log_from = period.log_from and max(period.log_from, expired.get(system, BEGINNING))
        logs.append(LogPeriod(system, log_from, period.log_to))
    return tuple(logs)


def _outside_logs(logs: tuple[LogPeriod, ...], since: datetime | None, until: datetime | None) -> list[Gap]:
    """A period that reaches over a day past a log's ends has readers that we cannot see."""
    return [
        Gap(
            log.system,
            None,
            None,
            "outside_log",
            f"The log covers only {log.log_from:%Y-%m-%d %H:%M} to {log.log_to:%Y-%m-%d %H:%M}.",
            None,
            "reads",
            "Harvest the log of the rest of the period.",
        )
        for log in logs
        if log.log_from and log.log_to
        if (log.log_from - (since or END)).days >= 1 or ((until or BEGINNING) - log.log_to).days >= 1
    ]
