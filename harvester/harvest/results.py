"""Storing what a replay found, in place of what an earlier one found for the same time."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import pyarrow as pa

from harvester.harvest.checkpoints import differing
from harvester.harvest.engine_key import engine_key
from harvester.harvest.facts import ALWAYS, EPOCH, as_time
from harvester.lake.tables import tables
from harvester.lake.transaction import Transaction
from harvester.lineage.fields import fields_read
from harvester.lineage.model import FieldEdge, Read
from harvester.records import TIME
from harvester.replay.analyses import digest
from harvester.replay.events import DAY
from harvester.replay.fold import Outcome, Reading
from harvester.replay.pipeline import Replay
from harvester.replay.routines import Routines
from harvester.replay.rows import COLUMNS, Row, Rows, settled_before
from harvester.replay.saved import Saved
from harvester.sql_files import literal, load_queries

_ARROW = {"TIMESTAMPTZ": TIME, "BOOLEAN": pa.bool_(), "VARCHAR[]": pa.list_(pa.string()), "BLOB": pa.binary()}
_TEXTS = _ARROW["VARCHAR[]"]
_ARROW["VARCHAR[][]"] = pa.list_(_TEXTS)
_FIELD_EDGE = dict.fromkeys([*FieldEdge._fields, "activity_id"], pa.string())
_ARROW[tables()["edges"].columns["fields"]] = pa.list_(
    pa.struct(_FIELD_EDGE | {"keeps_fields": pa.bool_(), "except_fields": _TEXTS, "first_seen": TIME})
)
_BUFFERED_ROWS = 50_000
# When a row of each table stopped being current. See `Change.settled_at`.
_ENDED = dict.fromkeys(("edges", "doubts", "lives"), "valid_to") | {
    "changes": "if(regexp_matches(change, '_(dropped|renamed)$'), undone_at, changed_at)",
    "activity": "NULL::TIMESTAMPTZ",
}
_ROUTINE = (
    *("routine_name", "signature", "kind", "table_name", "is_readable", "reading_id", "writes", "query_id"),
    *("valid_from", "valid_to", "last_run"),
)


class _Buffer:
    """Rows on their way from Python into a table of DuckDB's, where they may spill."""

    def __init__(self, txn: Transaction, name: str, types: dict[str, Any]) -> None:
        self._db, self._name, self._schema = txn.db, name, pa.schema(types)
        self._rows: list[Row] = []
        self._statement = f"CREATE OR REPLACE TABLE {name} AS FROM buffered"
        self.count = 0

    def add(self, rows: Sequence[Row]) -> None:
        self._rows += rows
        self.count += len(rows)
        if len(self._rows) >= _BUFFERED_ROWS:
            self.flush()

    def flush(self) -> None:
        columns = list(zip(*self._rows, strict=True)) or [()] * len(self._schema)
        arrays = [pa.array(values, field.type) for values, field in zip(columns, self._schema, strict=True)]
        self._db.register("buffered", pa.table(arrays, schema=self._schema))
        self._db.execute(self._statement)
        self._db.unregister("buffered")
        self._rows, self._statement = [], f"INSERT INTO {self._name} FROM buffered"


class Results:
    def __init__(self, txn: Transaction, system: str, since: int) -> None:
        self._txn, self._system, self._since = txn, system, since
        self._sql = load_queries(__file__, "results.sql")
        self._reading_ids: dict[Reading, str] = {}
        self._outcomes = self._buffer(
            "outcomes", ["query_id", "effective_at", "outcome", "targets", "writer", "reading_id"]
        )
        self._readings = self._buffer(
            "readings", ["reading_id", "table_name", "column_name", "reason", "detail", "fields", "joined"]
        )
        self._analyses = self._buffer("analyses", ["engine", "shape_id", "body"])
        text, time = pa.string(), pa.int64()
        span = {"shape_id": text, "record_id": text, "valid_from": time, "valid_to": time, "outcome": text}
        self._spans = _Buffer(txn, "new_spans", span | {"reading_id": text, "routines": _TEXTS})
        self._reads_call = False

    def _buffer(self, table: str, columns: Sequence[str]) -> _Buffer:
        types = tables()[table].columns
        return _Buffer(
            self._txn, f"new_{table}", {name: _ARROW.get(types[name], pa.string()) for name in columns}
        )

    def _reading_id(self, reading: Reading) -> str | None:
        if not (reading.columns or reading.gaps):
            return None
        if reading not in self._reading_ids:
            joined: dict[object, list[tuple[str, str]]] = {}
            for left, right in sorted(reading.joins):
                joined.setdefault(left, []).append(right)
            rows: list[Row] = [
                (*read, None, None, fields, joined.get(read))
                for read, fields in fields_read(reading.columns).items()
            ]
            rows += [
                (table, None, gap.reason, gap.detail, None, None)
                for gap in reading.gaps
                for table in gap.sources or (None,)
            ]
            reading_id = self._reading_ids[reading] = digest(sorted(map(repr, rows))).hex()
            self._readings.add([(reading_id, *row) for row in rows])
        return self._reading_ids[reading]

    def add_outcome(self, outcome: Outcome) -> None:
        run = outcome.run
        if run.origin != "catalog":
            reading_id = self._reading_id(outcome.reading)
            self._outcomes.add(
                [(run.query_id, run.at, outcome.outcome, outcome.targets, run.writer, reading_id)]
            )

    def add_span(
        self, shape_id: str, record_id: str, start: int, end: int, reading: Reading, called: list[str]
    ) -> None:
        self._spans.add(
            [(shape_id, record_id, start, end, reading.outcome, self._reading_id(reading), called)]
        )
        self._reads_call |= bool(called)

    def add_analyses(self, found: list[tuple[str, bytes]]) -> None:
        self._analyses.add([(engine_key(), *analysis) for analysis in found])
        self._reading_ids.clear()

    def store_routines(self, routines: Routines) -> None:
        txn, buffer = self._txn, self._buffer("routines", _ROUTINE)
        last_reads: dict[str, int] = {}
        if self._reads_call:
            self._spans.flush()
            last_reads = dict(txn.db.execute(self._sql["last_reads"]).fetchall())
        for routine, valid_to in [*routines.ended, *((routine, None) for routine in routines)]:
            if valid_to != routine.valid_from and not routine.is_package:
                read, parameters = routine.read or Read(frozenset()), routine.definition.parameters
                row = (
                    *(routine.name, ", ".join(f"{p.name} {p.data_type}".strip() for p in parameters)),
                    *(routine.signature.kind, routine.table, routine.signature.is_readable),
                    *(self._reading_id(Reading(read.columns)), list(routine.writes), routine.query_id),
                    *(
                        routine.valid_from,
                        valid_to,
                        max(
                            filter(None, (routine.last_run, last_reads.get(routine.lifetime_id))),
                            default=None,
                        ),
                    ),
                )
                buffer.add([row])
        if buffer.count or txn.has_rows("routines", self._system):
            buffer.flush()
            stored = f"(SELECT * EXCLUDE (system) FROM {txn.scan('routines', self._system)})"
            since, expiries = literal(as_time(self._since)), txn.scan("expiries", self._system)
            query = self._sql["routines"].format(stored=stored, since=since, expiries=expiries)
            txn.replace("routines", query, self._system)

    def store_runs(self) -> None:
        txn, sql, system, since = self._txn, self._sql, self._system, as_time(self._since)
        if self._outcomes.count or txn.has_rows("outcomes", system):
            self._outcomes.flush()
            txn.replace("outcomes", "FROM new_outcomes", system, since)
        if self._spans.count or txn.has_rows("read_spans", system):
            self._spans.flush()
            midnight = since and as_time(self._since // DAY * DAY)
            earlier = txn.scan("read_spans", system, midnight, since or EPOCH)
            spans = sql["read_spans"].format(day=DAY, since=self._since, earlier=earlier)
            txn.replace("read_spans", spans, system, midnight)
        if self._readings.count:
            self._readings.flush()
            txn.append("readings", sql["readings"].format(stored=txn.scan("readings")))
        if self._analyses.count:
            self._analyses.flush()
            txn.append("analyses", "FROM new_analyses")

    def store_lineage(self, replay: Replay, before: Saved, after: Saved, last_replayed: int) -> None:
        """Only for the tables whose state at the end differs from that of the last replay."""
        txn, system, state = self._txn, self._system, replay.graph.state
        if self._since == ALWAYS:
            rewritten = ran = state.names()
        else:
            rewritten = differing(before, after, state.EDGE_PARTS) | self._ended_until(last_replayed)
            rewritten.update(row[0] or "" for rows in replay.settled.by_table.values() for row in rows)
            # A hole may have been spared for a reason that no longer holds.
            ran = rewritten | differing(before, after, state.RUN_PARTS) | state.with_holes()
        buffers = {table: self._buffer(table, columns) for table, columns in COLUMNS.items()}
        for rows in chain([replay.settled], (Rows.of(state, name, name in rewritten) for name in ran)):
            for table, some in rows.by_table.items():
                buffers[table].add(some)
        for table, buffer in buffers.items():
            names = ran if table in ("activity", "doubts") else rewritten
            if buffer.count or ((names or self._since == ALWAYS) and txn.has_rows(table, system)):
                buffer.flush()
                self._replace(table, names)
                txn.db.execute(f"DROP TABLE new_{table}")
        has_edges = txn.has_rows("edges", system) or txn.has_rows("links", system)
        if has_edges and (self._since == ALWAYS or rewritten):
            txn.replace("links", self._sql["links"].format(edges=txn.scan("edges", system)), system)

    def _ended_until(self, last_replayed: int) -> set[str]:
        """The tables of the rows that the last replay let go of. This one may not have them at all."""
        period = {"after": settled_before(self._since), "until": settled_before(last_replayed)}
        if period["until"] <= period["after"]:
            return set()
        found = " UNION ".join(
            f"SELECT coalesce({name}, '') FROM {self._txn.scan(table, self._system)} "
            f"WHERE epoch_us({_ENDED[table]}) > $after AND epoch_us({_ENDED[table]}) <= $until"
            for table, (name, *_) in COLUMNS.items()
            if table != "activity"
        )
        return {name for (name,) in self._txn.db.execute(found, period).fetchall()}

    def _replace(self, table: str, names: set[str]) -> None:
        txn, system = self._txn, self._system
        new = self._sql["edges"].format(system=literal(system)) if table == "edges" else f"FROM new_{table}"
        if self._since == ALWAYS:
            txn.replace(table, new, system)
            return
        txn.db.register("replayed", pa.table({"name": pa.array(names, pa.string())}))
        settled = literal(as_time(settled_before(self._since)))
        outdated = (
            f"coalesce({COLUMNS[table][0]}, '') IN (FROM replayed) "
            f"AND coalesce({_ENDED[table]} > {settled}, true)"
        )
        if table == "edges":
            txn.replace_keys(table, new, system, names, outdated)
        else:
            kept = f"SELECT * EXCLUDE (system) FROM {txn.scan(table, system)} WHERE NOT ({outdated})"
            txn.replace(table, f"{new} UNION ALL BY NAME {kept}", system)
