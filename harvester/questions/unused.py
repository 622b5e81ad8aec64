"""The tables that nobody needs. People delete on this word, so whatever may be needed is spared."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from itertools import pairwise, product
from math import ceil, fsum
from statistics import median
from typing import Any

from msgspec.structs import replace

from harvester.errors import HarvesterError
from harvester.lake.reader import Reader
from harvester.names import plain
from harvester.phrases import counted
from harvester.questions.gaps import Gap
from harvester.questions.hiding import hides_any_table
from harvester.questions.places import owners
from harvester.questions.records import Place, Record, query_rows
from harvester.sql_files import load_queries

_rows = partial(query_rows, __file__, "unused.sql")

_DAY = timedelta(days=1)
_LONGEST_SILENCE = 4 * _DAY  # a long weekend
_MOST_DAYS = 36_500
_USERS = Place("", "")  # stands for everyone: what it needs is used
_EVERY = ""  # in place of a table's name: all of a system's, or with a "column" of one database's
_DECLARED = "(declared)"
_NAME = re.compile(r"[\w$-]+(?:\.[\w$-]+)*")
_SHARES_SCHEMAS = re.compile(
    r"\bin\s+(schema|database)\b|\bincludenew\b|\balter\s+share\b.*\bschema\b", re.DOTALL
)
_SHARES_ROLE = re.compile(r"\bgrant\s+database\s+role\b.*\bto\s+share\b", re.DOTALL)


class NotCoveredError(HarvesterError):
    """No log can tell what was used in the period."""


class Log(Record, frozen=True):
    system: str
    log_from: datetime
    log_to: datetime
    log_days: int  # the last one may be a part of a day
    problem: str | None = None  # why its tables are not judged


class UnusedTable(Record, frozen=True):
    """The figures are of the period's writes, and null where the log does not say."""

    system: str
    table_name: str
    kind: str
    writes: int
    last_write: datetime | None
    writer: str | None
    seconds: float | None
    bytes_scanned: int | None
    bytes_billed: int | None
    credits: float | None
    cost: float | None
    size_bytes: int | None
    storage_cost: float | None  # for a month
    reason: str | None = None  # why it is left out
    owner: str | None = None
    feeds: tuple[str, ...] = ()  # unused too, and to be switched off first


class Saving(Record, frozen=True):
    days: int
    bytes_billed: int | None
    credits: float | None
    cost: float | None
    size_bytes: int | None
    storage_cost: float | None
    currency: str | None


class Unused(Record, frozen=True):
    days: int
    logs: tuple[Log, ...]
    tables: tuple[UnusedTable, ...]
    saving: Saving
    left_out: tuple[UnusedTable, ...]  # no use was seen, but there may be one
    gaps: tuple[Gap, ...]


class _Needs:
    """Which place needs which. A need that is only possible has a cause: a word, or a gap."""

    def __init__(self, tables: list[UnusedTable]) -> None:
        self.of: dict[Place, list[tuple[Place, str | Gap | None]]] = defaultdict(list)
        self._named: dict[str, list[Place]] = defaultdict(list)
        self._within: dict[str, list[Place]] = defaultdict(list)
        for place in (Place(table.system, table.table_name) for table in tables):
            parts = plain(place.table_name).split(".")
            self.add(Place(place.system, _EVERY), place)
            self.add(Place(place.system, _EVERY, parts[0] if parts[2:] else ""), place)
            for start in range(len(parts)):
                self._named[".".join(parts[start:])].append(place)
                for end in range(start + 1, len(parts)):
                    self._within[".".join(parts[start:end])].append(place)
        self._quoted = [name for name in (*self._named, *self._within) if not _NAME.fullmatch(name)]

    def add(self, user: Place, needed: Place, cause: str | Gap | None = None) -> None:
        self.of[user].append((needed, cause))

    def named_in(self, text: str, containers: bool = False) -> Iterator[Place]:
        """The tables that some name in a text may mean, or with `containers` hold."""
        text = plain(text).replace(":", ".")
        for name in {*_NAME.findall(text), *(name for name in self._quoted if name in text)}:
            yield from self._named.get(name, ())
            yield from self._within.get(name, ()) if containers else ()

    def reached(self) -> dict[Place, str | Gap | None]:
        """All that is needed: with None if surely, and else with the cause of the doubt."""
        found: dict[Place, str | Gap | None] = {}
        doubts: list[tuple[Place, str | Gap | None]] = [(_USERS, None)]
        for start, cause in doubts:
            waiting = [start]
            while waiting:
                if (place := waiting.pop()) not in found:
                    found[place] = cause
                    waiting += (needed for needed, doubt in self.of[place] if not doubt)
                    doubts += (need for need in self.of[place] if need[1])
        return found

    def sparing(self, reached: dict[Place, str | Gap | None]) -> Iterator[Gap]:
        """Every gap that stands between a table and the list, since each must be mended."""
        doubted = {place for place, cause in reached.items() if cause}
        doubted -= {p for p in doubted if p.table_name == _EVERY and doubted.isdisjoint(dict(self.of[p]))}
        for place in reached:
            yield from (why for needed, why in self.of[place] if isinstance(why, Gap) and needed in doubted)


def unused(reader: Reader, days: int = 30) -> Unused:
    if not 1 <= days <= _MOST_DAYS:
        raise HarvesterError(f"The period should be from 1 to {_MOST_DAYS:,} days.", "For example: --days 30")
    logs, gaps = logs_of(reader, days)
    _refuse_unless_covered(logs)
    reader.db.execute(load_queries(__file__, "unused.sql")["prepare"].format(days=int(days)))
    reads = _rows(reader, "reads")
    with_reads = {system for system, _, served, is_guess in reads if not (served or is_guess)}
    lack = "has no query in the period that only reads, so it may record only writes"
    logs = [log if log.problem or log.system in with_reads else replace(log, problem=lack) for log in logs]
    _refuse_unless_covered(logs)

    tables = [UnusedTable(*row) for row in _rows(reader, "tables")]
    needs = _needs(reader, tables, reads)
    for log in (log for log in logs if log.problem):
        needs.add(_USERS, Place(log.system, _EVERY), _outside_log(log.system, f"The log {log.problem}."))
    remarks = _add_gaps(reader, needs, logs)
    unwritten = _add_unknown_views(reader, needs)
    reached = needs.reached()
    spared = {place: cause for place, cause in reached.items() if cause}
    gaps = [*needs.sparing(reached), *gaps, *(gap for user, gap in remarks if user in reached)]

    by_place = {Place(table.system, table.table_name): table for table in tables}
    dead = by_place.keys() - reached.keys()
    gaps += _may_be_views([place for place in unwritten if dead and place in reached])
    owner = owners(reader, [place.table for place in dead | (spared.keys() & by_place.keys())])
    feeds = defaultdict(set)
    for place in dead:
        for needed, _ in needs.of[place]:
            feeds[needed].update([place.table_name] * (needed != place))
    listed, left_out = [], []
    for place, table in sorted(by_place.items(), key=lambda item: _dearest_first(item[1])):
        if place in dead:
            listed.append(replace(table, owner=owner.get(place.table), feeds=tuple(sorted(feeds[place]))))
        elif cause := spared.get(place):
            reason = cause.reason if isinstance(cause, Gap) else cause
            left_out.append(replace(table, owner=owner.get(place.table), reason=reason))
    saving = saving_of(listed, days, _rows(reader, "currency")[0][0])
    return Unused(days, tuple(logs), tuple(listed), saving, tuple(left_out), tuple(dict.fromkeys(gaps)))


def logs_of(reader: Reader, days: int) -> tuple[list[Log], list[Gap]]:
    """Long silences are holes in a daily log, and in a sparse one only gaps."""
    logs, gaps = [], []
    for system, start, since, until, active in _rows(reader, "logs", days=days):
        length, problem = max(ceil((until - start) / _DAY), 0), None
        pauses = list(pairwise([max(since, start), *(active or ()), until]))
        before, after = max(pauses, key=lambda pause: pause[1] - pause[0])
        silence = f"has no query between {before:%Y-%m-%d} and {after:%Y-%m-%d}"
        if length < days:
            problem = f"covers only {counted(length, 'day')} of reads, and not {days}"
        elif after - before > _LONGEST_SILENCE + _DAY:
            is_daily = len(pauses) > 4 and median(b - a for a, b in pauses) <= _DAY
            problem = silence if is_daily else None
            gaps += [] if is_daily else [_outside_log(system, f"The log {silence}.")]
        logs.append(Log(system, start, until, length, problem))
    return logs, gaps


def _refuse_unless_covered(logs: list[Log]) -> None:
    if all(log.problem for log in logs):
        causes = " ".join(f"The log of {log.system} {log.problem}." for log in logs)
        raise NotCoveredError(
            causes or "The lake has no log with times, so it cannot tell what is used.",
            "Harvest the whole log of the period, with its reads, or ask about a shorter one with --days.",
        )


def _outside_log(system: str, detail: str) -> Gap:
    remedy = "Harvest the whole log of the period, with its reads."
    return Gap(system, None, None, "outside_log", detail, None, "source", remedy)


def _needs(reader: Reader, tables: list[UnusedTable], reads: list[tuple[Any, ...]]) -> _Needs:
    needs = _Needs(tables)
    for row in _rows(reader, "edges"):
        needs.add(Place(*row[:3]), Place(*row[3:]))
    for row in _rows(reader, "ends"):
        needs.add(_USERS, Place(*row))
    _add_named(reader, needs)
    for table in (table for table in tables if table.reason):
        needs.add(_USERS, Place(table.system, table.table_name), table.reason)
    for system, name, served, is_guess in reads:
        needs.add(
            Place(system, served) if served else _USERS, Place(system, name), "named" if is_guess else None
        )
    return needs


def _add_named(reader: Reader, needs: _Needs) -> None:
    """What shares, policies, keys and swaps need. Only their text shows it."""
    shares = _rows(reader, "shares")
    has_shared_role = any(_SHARES_ROLE.search(text) for _, text in shares)
    for system, text in shares:
        if re.search(r"\bfor\s+all\s+tables\b(?!\s+in\b)", text):
            needs.add(_USERS, Place(system, _EVERY), "shared")
        elif has_shared_role or not re.search(r"\bto\s+database\s+role\b", text):
            for place in needs.named_in(text, bool(_SHARES_SCHEMAS.search(text))):
                if place.system == system:
                    needs.add(_USERS, place, "shared")
    for system, text in _rows(reader, "policies"):
        for place in (place for place in needs.named_in(text) if place.system == system):
            needs.add(_USERS, place, "named")
    for system, user, needed in _rows(reader, "ties"):
        for one, other in product(needs.named_in(user), needs.named_in(needed)):
            if one.system == other.system == system:
                needs.add(one, other, "named")


def _add_gaps(reader: Reader, needs: _Needs, logs: list[Log]) -> list[tuple[Place, Gap]]:
    """What a gap could hide is needed by its table. Gives the gaps to be told of if a place is needed."""
    remarks, logged = [], [log.system for log in logs]
    bi = {place.table_name: place.system for place in needs.of if place.system not in logged}
    for *fields, sources, text, is_whole, database, is_excused in _rows(reader, "gaps"):
        gap = Gap(*fields).with_remedy()
        systems = [system for system in logged if gap.system in (system, _DECLARED, "", None)]
        users = [Place(system, gap.table_name) if gap.table_name else _USERS for system in systems]
        if gap.affects == "source":
            remarks.append((_USERS, gap))
            users, text = [_USERS], (gap.table_name or "").removesuffix(".*")
        elif gap.table_name and gap.system not in logged:
            # Declared lineage does not say which system its gap's table is in.
            tool = bi.get(gap.table_name)
            users += [Place(tool, gap.table_name, gap.column_name) if tool else _USERS]
        if sources is not None:
            hidden = [Place(system, name) for system in systems for name in sources]
        elif (is_open := hides_any_table(gap, text, is_whole)) and not is_excused:
            databases = [plain(database), ""] if database else [None]
            hidden = [Place(system, _EVERY, name) for system in systems for name in databases]
        else:
            hidden = [p for p in needs.named_in(text or "", gap.affects == "source") if p.system in systems]
            remarks += ((user, gap) for user in users if is_open)
        for user in users:
            for place in hidden:
                needs.add(user, place, gap)
    return remarks


def _add_unknown_views(reader: Reader, needs: _Needs) -> list[Place]:
    """A view with no known definition may show any table. Gives the other tables that have no writer."""
    others = []
    for system, name, kind in _rows(reader, "unwritten"):
        if kind in ("view", "materialized_view", "dynamic_table"):
            remedy = "Harvest the view's definition, or declare its lineage."
            gap = Gap(
                system, name, None, "no_writer", "a view with no known definition", None, "lineage", remedy
            )
            needs.add(Place(system, name), Place(system, _EVERY), gap)
        else:
            others.append(Place(system, name))
    return others


def _may_be_views(places: list[Place]) -> list[Gap]:
    """One gap stands for them all."""
    others = f", like {counted(len(places) - 1, 'other table')}" if places[1:] else ""
    detail = f"it is used{others}, and whatever fills it may read a listed table"
    return [Gap(*place[:3], "no_writer", detail, None, "lineage").with_remedy() for place in places[:1]]


def _dearest_first(table: UnusedTable) -> tuple[object, ...]:
    money = (table.cost or 0) + (table.storage_cost or 0)
    figures = (money, table.credits, table.bytes_billed, table.bytes_scanned, table.seconds, table.size_bytes)
    return (*(-(figure or 0) for figure in figures), table.system, table.table_name)


def saving_of(tables: list[UnusedTable], days: int, currency: str | None) -> Saving:
    def total(name: str) -> Any:
        known = [figure for table in tables if (figure := getattr(table, name)) is not None]
        return None if not known else sum(known) if "bytes" in name else round(fsum(known), 9)

    figures = map(total, ("bytes_billed", "credits", "cost", "size_bytes", "storage_cost"))
    return Saving(days, *figures, currency)  # type: ignore[call-arg]
