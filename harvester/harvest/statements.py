"""Taking in log rows: mask them, merge the parts of each statement, and store what is new."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from harvester.harvest.engine_key import engine_key
from harvester.harvest.systems import System
from harvester.lake.transaction import Transaction
from harvester.masking.shaper import Shaper
from harvester.records import STATEMENTS, with_all_columns
from harvester.replay.standalone import context_of
from harvester.sql_files import literal, load_queries

# The parts of one statement are dated by its start or its end. Snowflake lets it run two days.
_LONGEST_STATEMENT = timedelta(days=3)


@dataclass(frozen=True, slots=True)
class Defaults:
    """For rows that do not say."""

    database: str | None = None
    schema: str | None = None


@dataclass(frozen=True, slots=True)
class Stored:
    read: int  # statements, whether new or not
    earliest_change: datetime | None


class StatementIntake:
    """Serves one commit. Rows wait in DuckDB, without their text, until `store`."""

    def __init__(self, txn: Transaction, now: datetime, keep_literals: bool) -> None:
        self._txn, self._db, self._now = txn, txn.db, now
        self._sql = load_queries(__file__, "statements.sql")
        # Each snapshot has its own range of positions, so a row's position tells whether it is new.
        self.first_position = self.next_position = (txn.base.snapshot_id if txn.base else 0) << 36
        self.systems: dict[str, System] = {}
        skeletons = f"(FROM {txn.scan('skeletons')} WHERE engine = {literal(engine_key())})"
        self._shaper = Shaper(self._db, skeletons, keep_literals)
        self._db.execute(self._sql["begin"].format(runs=txn.scan("runs", since=now, until=now)))
        self._db.execute(f"CREATE OR REPLACE TABLE incoming_shapes AS FROM {txn.scan('shapes')} LIMIT 0")

    def shape(self, rows: pa.Table, system: System, defaults: Defaults) -> pa.Table:
        """The rows with a `shape_id` in place of their text, and their `place` in the batch."""
        rows = with_all_columns(rows, STATEMENTS)
        for name, value in (("database", defaults.database), ("schema", defaults.schema)):
            if value:
                rows = rows.set_column(STATEMENTS.get_field_index(name), name, rows[name].fill_null(value))
        self._db.register("batch", rows.append_column("place", _places(rows)))
        if rows["record"].null_count < len(rows):
            self._db.execute(self._sql["add_records"])
        prepared = self._db.sql(self._sql["prepare"]).to_arrow_table()
        self._db.unregister("batch")
        shaped = self._shaper.shape(prepared, system.dialect)
        self._db.register("found_shapes", self._shaper.new_shapes())
        self._db.execute("INSERT INTO incoming_shapes BY NAME FROM found_shapes")
        return shaped

    def add(self, shaped: pa.Table, system: System, origin: str | None = None) -> None:
        self.systems[system.name] = system
        query_id = self._sql["made_up_id"] if shaped["query_id"].null_count else "query_id"
        self._db.register("shaped", shaped)
        self._db.execute(
            self._sql["add"].format(query_id=query_id),
            {"system": system.name, "now": self._now, "offset": self.next_position, "origin": origin},
        )
        self._db.unregister("shaped")
        self.next_position += (pc.max(shaped["place"]).as_py() or 0) + 1

    def only_database(self, system: System) -> str | None:
        """The log's, if it has just one: a catalog such as pg_dump's names none."""
        query = self._sql["databases"].format(
            shapes=self._txn.scan("shapes"), runs=self._txn.scan("runs", system.name)
        )
        databases = [name for (name,) in self._db.execute(query, {"system": system.name}).fetchall()]
        return context_of(system.dialect, databases[0], None).database if len(databases) == 1 else None

    def discard_from(self, position: int) -> None:
        self._db.execute("DELETE FROM incoming WHERE position >= ?", [position])

    def store(self) -> dict[str, Stored]:
        txn = self._txn
        stored = {name: self._store_runs(name) for name in self.systems}
        if any(result.earliest_change for result in stored.values()):
            txn.append("shapes", self._sql["new_shapes"].format(shapes=txn.scan("shapes")))
            txn.append("records", self._sql["new_records"].format(records=txn.scan("records")))
            self._db.register("found_skeletons", self._shaper.new_skeletons())
            txn.append("skeletons", f"SELECT {literal(engine_key())} AS engine, * FROM found_skeletons")
        for table in ("incoming", "incoming_records", "repeats", "parts", "merged", "updates"):
            self._db.execute(f"DROP TABLE IF EXISTS {table}")
        return stored

    def _store_runs(self, system: str) -> Stored:
        txn, db, sql, values = self._txn, self._db, self._sql, {"system": system}
        [(first, last, has_untimed)] = db.execute(sql["extent"], values).fetchall()
        if first is None:
            return Stored(0, None)
        period = (None, None) if has_untimed else (first - _LONGEST_STATEMENT, last + _LONGEST_STATEMENT)
        names = {"stored": txn.scan("runs", system, *period), "shapes": txn.scan("shapes")}
        db.execute(sql["find_repeats"].format(**names), values)
        db.execute(sql["gather_parts"].format(**names), values)
        db.execute(sql["part_reused_ids"].format())
        db.execute(sql["merge_parts"], values)
        db.execute(sql["find_updates"])
        new_runs = sql["new_runs"].format(system=literal(system))
        [(first_new, first_updated, read)] = db.execute(
            sql["tally"].format(new_runs=new_runs), values
        ).fetchall()
        if first_updated:
            txn.upsert("runs", "FROM updates", system, "position")
        if first_new:
            txn.append("runs", new_runs, system)
        return Stored(read, min(filter(None, (first_new, first_updated)), default=None))


def _places(rows: pa.Table) -> pa.Array:
    """Each row's place in the log. An export that has the newest row first is read from its end."""
    places = pa.arange(0, len(rows))
    times = rows["started_at"]
    if len(rows) < 2 or times.null_count or times[0].value <= times[-1].value:
        return places
    return places[::-1] if pc.all(pc.greater_equal(times[:-1], times[1:])).as_py() else places
