"""Which log rows are one query. A log may have no ids, or give one id to many queries."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import md5
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import pyarrow as pa
from duckdb import DuckDBPyConnection

from harvester.harvest.systems import System
from harvester.masking.mask import mask
from harvester.masking.shaper import LOGIC_ID_LENGTH
from harvester.replay.events import HOUR, MINUTE, SECOND
from harvester.scripts.verbs import is_ddl, verb_of
from harvester.sql_files import load_queries

_DIGEST = re.compile(r"'#[0-9a-f]{4}'|\b0e\d+\b")
_LITERAL = re.compile(r"""'[^']*'|\b[0-9]\w*|/[^\s']+""")  # or a path
_TOKEN = re.compile(r"'[^']*'|\w+")
_HIDDEN = re.compile(rf"'\?'|00$|{_DIGEST.pattern}")
_SHORTEST_CUT, _LEAST_LOST = 30, 12  # characters. `… from orders` is no piece of `… from orders_eu`.
_ZONE_STEP, _WIDEST_ZONE = 15 * MINUTE, 14 * HOUR

_TEXTS = ("whole", "cut", "hidden", "absent")
_NAMED = pa.schema([("position", pa.int64()), ("query_id", pa.string())])
_REMASKED = pa.schema([("new", pa.string()), ("old", pa.string())])
_TOLD = _NAMED.append(pa.field("leads", pa.bool_()))


def give_ids(db: DuckDBPyConnection, system: System, stored: str, shapes: str, key_id: int) -> None:
    """To the incoming rows that have none: that of the stored row that each repeats, or a new one."""
    sql = load_queries(__file__, "identity.sql")
    names = {"likeness": sql["likeness"], "moment": sql["moment"], "stored": stored, "shapes": shapes}
    db.execute(sql["gather_unnamed"].format(**names), {"system": system.name})
    if unmatched := db.execute(sql["unmatched"].format(**names)).fetchall():
        _register(db, "remasked", _remasked(unmatched, system.dialect), _REMASKED)
        db.execute(sql["take_likenesses"])
    db.execute(sql["gather_alike"].format(**names), {"key_id": key_id})
    db.execute(sql["name_timed"])
    _register(db, "named_untimed", _untimed_ids(db.execute(sql["untimed"]).fetchall()), _NAMED)
    db.execute(sql["give_ids"])
    db.execute("DROP TABLE unnamed; DROP TABLE alike; DROP TABLE named")


def tell_apart(db: DuckDBPyConnection, shapes: str, dialect: str) -> None:
    """Give ids of their own to the `parts` that share an id, and are not one query."""
    sql = load_queries(__file__, "identity.sql")
    if rows := db.execute(sql["reused_ids"].format(shapes=shapes)).fetchall():
        _register(db, "told", _told_apart(map(_Row._make, rows), dialect), _TOLD)
        db.execute(sql["tell_apart"])


def _remasked(rows: Iterable[tuple[bool, str, str, str]], dialect: str) -> Iterator[tuple[str, str]]:
    """Pairs of a new likeness and a stored one. The first release kept other literals of the same text."""
    stored: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for is_new, moment, likeness, template in rows:
        same = stored[moment, *re.findall(r"\w+", _LITERAL.sub(" ", mask(template, dialect, failed=True)))]
        if not is_new:
            same.append(likeness)
        elif same:
            yield likeness, same.pop()


def _register(db: DuckDBPyConnection, name: str, rows: Iterable[tuple[Any, ...]], schema: pa.Schema) -> None:
    columns = [list(column) for column in zip(*rows, strict=True)] or [[] for _ in schema]
    db.register(name, pa.table(columns, schema=schema))


class _Row(NamedTuple):
    """A row, stored or new, whose id another row has too."""

    given_id: str
    stored_id: str | None
    position: int
    text: str  # how much of it the log gave: one of _TEXTS
    shape_id: str
    template: str
    names: str
    start: int | None  # None for a row with no time
    end: int | None
    job: str | None  # `project:job` on BigQuery, where an id is unique only in its project
    has_session: bool
    status: str
    batch: int | None  # which file or page gave it; None if it is stored


@dataclass(slots=True)
class _Query:
    query_id: str
    row: _Row  # the one with the most text
    batches: set[int | None] = field(default_factory=set)  # those that have given it


@dataclass(slots=True)
class _Queries:
    """Those of one given id. A spreadsheet can round thousands of ids to one, so they are indexed."""

    dialect: str
    ids: set[str] = field(default_factory=set)
    by_minute: dict[int | None, list[_Query]] = field(default_factory=lambda: defaultdict(list))
    last: dict[tuple[int | None, int | None], _Query] = field(default_factory=dict)  # by batch and start

    def add(self, query_id: str, row: _Row) -> _Query:
        query = _Query(query_id, row)
        self.ids.add(query_id)
        for minute in {_minute(row.start), _minute(row.end)}:
            self.by_minute[minute].append(query)
        return query

    def find(self, row: _Row) -> _Query | None:
        minutes = {_minute(at + step) for at in (row.start, row.end) if at for step in (-MINUTE, 0, MINUTE)}
        if row.start is None or len(self.ids) == 1:
            minutes = set(self.by_minute)
        near = [
            query for minute in sorted(minutes | {None}, key=str) for query in self.by_minute.get(minute, ())
        ]
        if row.text == "absent":  # a warehouse's record, which may have been made a while after
            every = near or [query for queries in self.by_minute.values() for query in queries]
            return min(every, key=lambda query: abs((query.row.start or 0) - (row.start or 0)), default=None)
        near.sort(key=lambda query: query.row.start != row.start)
        return next((q for q in near if self._may_be(q, row) and _is_same(q.row, row, self.dialect)), None)

    def _may_be(self, query: _Query, row: _Row) -> bool:
        """One file has a query twice only at one time, and with no other query of that time between."""
        is_again = row.batch in query.batches and row.text == "whole" and not row.job
        return not is_again or self.last.get((row.batch, row.start)) is query

    def free_id(self, row: _Row) -> str:
        if not self.ids:
            return row.given_id
        time = datetime.fromtimestamp((row.end or 0) / SECOND, UTC).strftime("%Y%m%dT%H%M%S")
        is_elsewhere = row.job and all(q.row.job != row.job for qs in self.by_minute.values() for q in qs)
        suffix = row.job.partition(":")[0] if row.job and is_elsewhere else time if row.end else ""
        query_id = f"{row.given_id}@{suffix}"
        return query_id if suffix and query_id not in self.ids else f"{query_id}#{len(self.ids) + 1}"


def _told_apart(rows: Iterable[_Row], dialect: str) -> Iterator[tuple[int, str, bool]]:
    """Each row's position, the id of its query, and whether it has that query's best text.

    `rows` are sorted by the id that they were given. The first query keeps that id, and each other gets a
    suffix, as in `17@20261113T030100`.
    """
    for _, same_id in groupby(rows, attrgetter("given_id")):
        queries, found = _Queries(dialect), []
        for row in sorted(same_id, key=lambda row: (not row.stored_id, _TEXTS.index(row.text), row.position)):
            query = None if row.stored_id else queries.find(row)
            if query is None:
                query = queries.add(row.stored_id or queries.free_id(row), row)
            elif _has_more_text(row, query.row, dialect):
                query.row = row
            query.batches.add(row.batch)
            queries.last[row.batch, row.start] = query
            found.append((row, query))
        yield from ((row.position, query.query_id, query.row is row) for row, query in found)


def _has_more_text(row: _Row, other: _Row, dialect: str) -> bool:
    if row.text != other.text:
        return _TEXTS.index(row.text) < _TEXTS.index(other.text)
    if row.has_session != other.has_session:
        return row.has_session
    return len(_words(row.template, dialect)) > len(_words(other.template, dialect))


def _minute(at: int | None) -> int | None:
    return None if at is None else at // MINUTE


def _is_same(one: _Row, other: _Row, dialect: str) -> bool:
    if one.text == "absent":
        return True
    if one.job and other.job:
        return one.job == other.job and (_is_same_time(one, other) or one.shape_id == other.shape_id)
    # Snowflake's ACCESS_HISTORY has no sessions, and its DDL is only our rendering of what it recorded.
    is_other_view = one.has_session != other.has_session and one.start == other.start is not None
    if (
        is_other_view
        and one.batch != other.batch
        and is_ddl(verb_of((other if one.has_session else one).template))
    ):
        return True
    is_retry = one.status != other.status and one.text == other.text == "whole" and _ran_twice(one, other)
    return not is_retry and _is_same_time(one, other) and _is_same_text(one, other, dialect)


def _ran_twice(one: _Row, other: _Row) -> bool:
    """Of rows with different statuses. A failure that is only reported later has its query's times."""
    return one.start != other.start or len({row.end for row in (one, other) if row.end != row.start}) > 1


def _is_same_time(one: _Row, other: _Row) -> bool:
    """Two exports may round a time differently, give only its start or its end, or be in different zones."""
    if one.start is None or one.end is None or other.start is None or other.end is None:
        return True
    slack = max(map(_precision, (one.start, other.start)))
    if one.start < other.start + slack and other.start < one.start + slack:
        return True
    if one.start == one.end or other.start == other.end:
        return abs(one.end - other.end) < slack or _is_other_zone(one.start, other.start)
    return _is_other_zone(one.start, other.start)


def _precision(at: int) -> int:
    return next(unit for unit in (MINUTE, SECOND, SECOND // 1000, 1) if at % unit == 0)


def _is_other_zone(one: int, other: int) -> bool:
    """An hourly job does not repeat its fraction of a second."""
    return bool(one % SECOND) and abs(one - other) <= _WIDEST_ZONE and (one - other) % _ZONE_STEP == 0


def _is_same_text(one: _Row, other: _Row, dialect: str) -> bool:
    if "hidden" in (one.text, other.text):
        return True
    if one.shape_id[:LOGIC_ID_LENGTH] == other.shape_id[:LOGIC_ID_LENGTH]:
        return one.names == other.names
    short, long = sorted((one, other), key=lambda row: len(row.template))
    start, whole = _words(short.template, dialect), _words(long.template, dialect)
    if start == whole or _differ_in_masking(one.template, other.template, dialect):
        return one.names == other.names
    if short.text == "cut" or short.template.endswith("'?"):  # it ends inside a string
        return whole.startswith(start[: len(start) // 2])
    # A log may cut a text and not say so. Its last word may be cut too.
    is_much_longer = _SHORTEST_CUT <= len(start) <= len(whole) - _LEAST_LOST
    return is_much_longer and one.start == other.start and whole.startswith(start)


def _differ_in_masking(one: str, other: str, dialect: str) -> bool:
    """Whether one hides a literal that the other shows, as in `order by a, 00` from an older release."""
    ours, theirs = (_tokens(template, dialect) for template in (one, other))
    return len(ours) == len(theirs) and all(
        a == b or (_LITERAL.match(a) and _LITERAL.match(b) and (_HIDDEN.match(a) or _HIDDEN.match(b)))
        for a, b in zip(ours, theirs, strict=True)
    )


@lru_cache(maxsize=4096)
def _words(template: str, dialect: str) -> str:
    """It is masked again, and strictly: one copy may have kept its literals, or be known to have failed."""
    return " ".join(re.findall(r"\w+", _DIGEST.sub("", mask(template, dialect, failed=True)).lower()))


@lru_cache(maxsize=4096)
def _tokens(template: str, dialect: str) -> list[str]:
    return _TOKEN.findall(mask(template, dialect, failed=True))


def _untimed_ids(rows: Sequence[tuple[int, int, str | None, str, str]]) -> Iterator[tuple[int, str]]:
    """`rows` are the stored pieces, whose rows have ids, and then the new ones."""
    pieces: list[list[str]] = []
    ids: dict[str, str] = {}  # by token
    alike: Counter[str] = Counter()
    for (_, is_new), group in groupby(rows, lambda row: (row[0], row[2] is None)):
        piece = list(group)
        tokens = [token for *_, token in piece]
        repeats = _repeats_in(pieces, tokens) if is_new else 0
        for index, (_, position, stored_id, likeness, token) in enumerate(piece):
            if index >= repeats:
                alike[likeness] += 1
                ids[token] = stored_id or md5(f"{likeness}{alike[likeness]}".encode()).hexdigest()[:20]
            if is_new:
                yield position, ids[token]
        pieces.append(tokens[repeats:])


def _repeats_in(pieces: Sequence[Sequence[str]], new: Sequence[str]) -> int:
    """How many of the first rows of a log with no times and no ids were harvested before.

    A text that comes again may have run again, as the TRUNCATE of each night's file did. So rows are repeats
    only if all of them are, or if they go on from the end of an earlier piece, as in a file that has grown.
    """
    stored = " ".join(row for piece in pieces for row in piece)
    if f" {' '.join(new)} " in f" {stored} " or any(
        len(p) == len(new) and sorted(p) == sorted(new) for p in pieces
    ):
        return len(new)
    repeats = max((_overlap(piece, new) for piece in pieces), default=0)
    for piece in pieces if repeats else ():  # what it has grown by since
        repeats += len(piece) if new[repeats : repeats + len(piece)] == piece else 0
    return repeats


def _overlap(earlier: Sequence[str], later: Sequence[str]) -> int:
    """The length of the longest end of `earlier` that `later` starts with, by Knuth, Morris and Pratt."""
    rows = [*later, None, *earlier[-len(later) :]]
    borders = [0] * len(rows)
    for index in range(1, len(rows)):
        length = borders[index - 1]
        while length and rows[index] != rows[length]:
            length = borders[length - 1]
        borders[index] = length + (rows[index] == rows[length])
    return borders[-1]
