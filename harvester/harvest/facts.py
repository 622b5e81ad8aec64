"""A system's stored facts, as the events of a replay."""

import heapq
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import msgspec
from duckdb import DuckDBPyConnection

from harvester.dialects import rules
from harvester.harvest.engine_key import engine_key
from harvester.harvest.systems import System
from harvester.lineage.model import Column, TableSchema
from harvester.masking.mask import logic_of
from harvester.masking.shaper import LOGIC_ID_LENGTH
from harvester.replay.analyses import Analyses, digest
from harvester.replay.catalog import FirstCatalog
from harvester.replay.events import (
    DAY,
    Checkpoint,
    Listing,
    LoggedQuery,
    Marker,
    ScriptReplaced,
    Shape,
    Tally,
)
from harvester.replay.pipeline import Replay
from harvester.replay.rewinding import rewound
from harvester.replay.routines import CALLED, MAY_DEFINE, defined_by, that_may_write
from harvester.replay.saved import Entry, Saved
from harvester.replay.standalone import context_of
from harvester.replay.tallies import SLACK
from harvester.scripts.script import Part
from harvester.scripts.split import split_script
from harvester.scripts.verbs import ALTERS_COLUMNS, LEAVES_SESSION_STATE
from harvester.sql_files import load_queries, load_sql

Scan = Callable[[str, str | None, datetime | None, datetime | None], str]
ALWAYS, NEVER = -(2**62), 2**62
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_PAGE = 20_000
# Queries that give nothing if a table has no rows.
_ASKED_OF = {name: name for name in ("analyses", "checkpoints", "listings")} | {
    "first_catalog": "listings",
    "replaced_scripts": "documents",
}
_SHARED = ("shapes", "records", "analyses")
# Templates that may hold a part of a transaction, and those that are sure to leave none open.
_CONTROLS = r"(?i)\b(begin|start|commit|rollback|abort|end\s*;|savepoint|release|save\s+tran)"
_ENDS_TRANSACTION = r"(?i)(^|;)\s*(commit|rollback|abort)(\s+(work|tran|transaction))?[\s;]*$"
_RANK = {Checkpoint: 0, Listing: 1, LoggedQuery: 2, ScriptReplaced: 3, Tally: 4}


class PlainRead(NamedTuple):
    """The runs of one shape and record."""

    record_id: str
    record: str | None
    first: int
    last: int
    shape_id: str
    shape: Shape


class StoredCheckpoint(NamedTuple):
    at: int
    is_whole: bool
    size: int  # in bytes


class _ListedColumn(msgspec.Struct):
    name: str
    data_type: str | None


_COLUMNS = msgspec.json.Decoder(list[_ListedColumn])


def microseconds(time: datetime) -> int:
    return (time - EPOCH) // timedelta(microseconds=1)


def as_time(at: int) -> datetime | None:
    return None if at in (ALWAYS, NEVER) else EPOCH + timedelta(microseconds=at)


def shape_of(row: Sequence[Any], is_plain_read: bool = False) -> Shape:
    shape_id, dialect, database, schema, destination, disposition, hints, problem, template = row
    context = context_of(dialect, database, schema)
    if destination or hints or problem:
        context = context._replace(
            destination=destination,
            replaces_destination=disposition == "replace",
            hints=tuple(hints or ()),
            problem=problem,
        )
    try:
        if len(shape_id) > LOGIC_ID_LENGTH:  # literals were kept, but they must not make writers or changes
            template = logic_of(template, dialect, written=bool(destination))
        parts = [] if is_plain_read else split_script(template, dialect)
    except Exception:  # a fault of ours, which must cost this shape alone
        context, parts, template = context._replace(problem="not_understood"), [], ""
    return Shape(shape_id[:LOGIC_ID_LENGTH], context, tuple(parts) or (Part(template),))


def in_order(*streams: Iterable[LoggedQuery | Marker]) -> Iterator[LoggedQuery | Marker]:
    return heapq.merge(*streams, key=lambda event: (event.at, _RANK[type(event)]))


class Facts:
    """Those from `since` to `until`, both included. Call `route` before asking for runs."""

    def __init__(
        self,
        db: DuckDBPyConnection,
        scan: Scan,
        system: System,
        until: int = NEVER,
        empty: Collection[str] = (),
    ) -> None:
        """`empty` are tables that need not be asked."""
        self._empty = empty
        self._db, self._scan, self.system, self._until = db, scan, system, until
        self._queries = load_queries(__file__, "facts.sql")
        self._since = ALWAYS
        self._shapes_from = NEVER  # the time from which `near_shapes` has those of every run
        self._first_catalog = self._read_first_catalog()
        # A checkpoint holds only for the past that it was made from.
        past = f"+{digest(self._first_catalog.rewound).hex()}" if self._first_catalog.rewound else ""
        self.cache_key = f"{engine_key()}{'+shards' if system.shards else ''}{past}"

    def __getitem__(self, table: str) -> str:
        if table == "missed":
            return load_sql(__file__, "missed.sql").format(listings=self["relisted"])
        if table == "relisted" and self._since == ALWAYS:
            return self["listings"]
        if table == "relisted":
            return f"({self._queries['relisted'].format(listings=self['listings'], since=self._since)})"
        if table == "shapes" and self._since != ALWAYS:
            return self._near_shapes()
        if table == "runs":
            return self._runs_from(self._since)
        if table == "runs_and_eve":
            return self._runs_from(max(ALWAYS, self._since - DAY))
        return self._scan(table, None if table in _SHARED else self.system.name, None, None)

    def _near_shapes(self) -> str:
        """Those of `runs_and_eve` and a day more, so that one reading of all templates serves a replay."""
        if self._since - DAY < self._shapes_from:
            self._shapes_from = max(ALWAYS, self._since - 2 * DAY)
            every, runs = self._scan("shapes", None, None, None), self._runs_from(self._shapes_from)
            self._db.execute(
                f"CREATE OR REPLACE TEMP TABLE near_shapes AS "
                f"FROM {every} WHERE shape_id IN (SELECT DISTINCT shape_id FROM {runs})"
            )
        return "near_shapes"

    def _runs_from(self, since: int) -> str:
        until = as_time(self._until)
        return self._scan("runs", self.system.name, as_time(since), until and until + timedelta.resolution)

    def _ask(self, name: str, **values: object) -> list[tuple[Any, ...]]:
        if _ASKED_OF.get(name) in self._empty:
            return []
        return self._db.execute(self._queries[name].format_map(self), values).fetchall()

    def first_catalog(self) -> FirstCatalog:
        return self._first_catalog

    def _read_first_catalog(self) -> FirstCatalog:
        rows = self._ask("first_catalog")
        listed = {name: columns for name, columns, _ in rows}
        first_catalog = FirstCatalog(
            rules(self.system.dialect), listed, lambda name: _schema(name, listed[name])
        )
        first_catalog.appeared = {name: at for name, _, at in rows if at is not None}
        found = self._ask("column_alters", alters_columns=ALTERS_COLUMNS) if listed else []
        if alters := {row[0]: row for row in found}:
            listed_at = dict(self._ask("listed_at"))
            runs = self._scan("runs", self.system.name, None, as_time(max(listed_at.values(), default=0)))
            query = self._queries["times_of"].format(runs=runs)
            ran = sorted(self._db.execute(query, {"shapes": ",".join(alters)}).fetchall())
            first_catalog.rewound = rewound(
                first_catalog, listed_at, [(shape_of(alters[key]), at) for key, at in ran]
            )
        return first_catalog

    def checkpoints(self) -> list[StoredCheckpoint]:
        """Those that this engine can use, the oldest first."""
        found = self._ask("checkpoints", engine=self.cache_key, until=self._until)
        return list(map(StoredCheckpoint._make, found))

    def saved(self, checkpoints: list[StoredCheckpoint]) -> Saved:
        """The state at the last of them."""
        saved: Saved = {}
        if checkpoints:
            whole = max(found.at for found in checkpoints if found.is_whole)
            period = as_time(whole), as_time(checkpoints[-1].at + 1)
            query = self._queries["saved"].format(rows=self._scan("checkpoints", self.system.name, *period))
            for part, name, body, note in self._db.execute(query).fetchall():
                saved.setdefault(part, {})[name] = Entry(body, note)
        return saved

    def reach(self, changed_at: int) -> int:
        """The time of the first run whose meaning may depend on those from `changed_at` on."""
        self._since = changed_at
        [(first,)] = self._ask("reach", at=changed_at, controls=_CONTROLS, ends=_ENDS_TRANSACTION)
        return min(changed_at, first or NEVER)

    def analyses(self, shape_ids: Iterable[str]) -> list[tuple[str, bytes]]:
        return self._ask("analyses", engine=engine_key(), shapes=",".join(shape_ids))

    def route(self, since: int, replay: Replay, analyses: Analyses) -> dict[str, Shape]:
        """Sort the runs into plain reads and those replayed one by one, whose shapes it gives.

        The binder and the analyses get what they need before the first of those runs.
        """
        self._since, binder, sessions = since, replay.binder, replay.sessions
        self._ask("shapes_in_window", leaves_state=LEAVES_SESSION_STATE)
        definers = {row[0]: shape_of(row) for row in self._ask("definers", defines=MAY_DEFINE)}
        made = (
            found for shape in definers.values() for part in shape.parts for found in defined_by(part, shape)
        )
        if writing := that_may_write([*made, *(routine.definition for routine in binder.routines)]):
            self._ask("callers", called=CALLED, names=sorted(writing))
        self._ask("window")
        self._ask("sessions", open=list(sessions), have_state=list(sessions.values()))
        for statement in ("parents", "routed", "sequence"):
            self._ask(statement)
        shapes = {row[0]: definers.get(row[0]) or shape_of(row) for row in self._ask("sequence_shapes")}
        analyses.load(self.analyses({*(shape.shape_id for shape in shapes.values()), *binder.shape_ids}))
        if definers:
            binder.foresee(_queries(self._ask("definitions", shapes=list(definers)), shapes))
        return shapes

    def events(self, shapes: dict[str, Shape]) -> Iterator[LoggedQuery | Marker]:
        period = {"since": self._since, "until": self._until}
        replacements = [
            ScriptReplaced(at, frozenset(writers)) for at, writers in self._ask("replaced_scripts", **period)
        ]
        listings = _listings(self._ask("listings", **period))
        return in_order(self._runs(shapes), listings, replacements, self._tallies(period))

    def _tallies(self, period: dict[str, int]) -> Iterator[Tally]:
        if "tallies" not in self._empty and self._db.execute(f"FROM {self['tallies']} LIMIT 1").fetchall():
            query = load_queries(__file__, "tallies.sql")["events"].format_map(self)
            values = period | {"slack": SLACK, "always": ALWAYS, "never": NEVER}
            for batch in self._db.sql(query, params=values).to_arrow_table().to_batches(_PAGE):
                yield from map(Tally, *batch.to_pydict().values())

    def _runs(self, shapes: dict[str, Shape]) -> Iterator[LoggedQuery]:
        [(count,)] = self._db.execute("SELECT count(*) FROM sequence").fetchall()
        for start in range(0, count, _PAGE):
            yield from _queries(self._ask("sequence_page", start=start, stop=start + _PAGE), shapes)

    def plain_reads(self) -> Iterator[list[PlainRead]]:
        """In pages."""
        self._ask("read_days", day=DAY)
        [(count,)] = self._ask("read_shapes")
        for start in range(0, count, _PAGE):
            query = "FROM read_shapes WHERE rowid >= ? AND rowid < ?"
            rows = self._db.execute(query, [start, start + _PAGE]).fetchall()
            yield [PlainRead._make((*row[:5], shape_of(row[4:], is_plain_read=True))) for row in rows]


def _queries(rows: list[tuple[Any, ...]], shapes: dict[str, Shape]) -> Iterator[LoggedQuery]:
    for at, query_id, shape_id, parent, has_children, *rest in rows:
        run = LoggedQuery(at, query_id, shapes[shape_id], *rest)
        yield (
            run._replace(parent=shapes.get(parent), has_children=has_children)
            if parent or has_children
            else run
        )


def _schema(name: str, columns: str) -> TableSchema:
    return TableSchema(
        name, tuple(Column(column.name, column.data_type) for column in _COLUMNS.decode(columns))
    )


def _listings(rows: list[tuple[Any, ...]]) -> Iterator[Listing | ScriptReplaced]:
    for at, table, dropped, kind, dated, lag, columns, previous, missed in rows:
        if kind in ("pipe", "routine"):
            yield ScriptReplaced(at, frozenset({table}))
        else:
            schema = None if dropped else _schema(table, columns)
            before = _schema(table, previous) if previous else None
            yield Listing(at, table, schema, before, dated, lag, frozenset(missed or ()))
