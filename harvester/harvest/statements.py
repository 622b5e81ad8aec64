"""Taking in log rows: mask them, merge the parts of each statement, and store what is new."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from harvester.config import Config
from harvester.dialects import rules
from harvester.harvest.digests import Digests
from harvester.harvest.engine_key import engine_key
from harvester.harvest.facts import EPOCH
from harvester.harvest.forgotten import Forgotten
from harvester.harvest.identity import give_ids, tell_apart
from harvester.harvest.rollbacks import apply_rollbacks
from harvester.harvest.split_records import join_records
from harvester.harvest.strays import set_strays_aside
from harvester.harvest.systems import System
from harvester.lake.key import Key, find_key
from harvester.lake.tables import tables
from harvester.lake.transaction import Transaction
from harvester.masking.callers import Callers
from harvester.masking.shaper import Shaper, readable
from harvester.records import COSTS, STATEMENTS, with_all_columns
from harvester.replay.standalone import context_of
from harvester.sql_files import literal, load_queries

# The parts of one statement are dated by its start or its end. Snowflake lets it run two days.
_LONGEST_STATEMENT = timedelta(days=3)
_SKELETONS_SEARCHED = 100_000  # An older one is planned again, which costs less than a search of them all.
_PREPARED_FROM = ["query_id", "text", "problem", "record"]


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

    def __init__(self, txn: Transaction, now: datetime, config: Config, forgotten: Forgotten) -> None:
        keep_literals, callers = config.keep_literals, Callers(config.callers.model_dump())
        self._txn, self._db, self._now = txn, txn.db, now
        self._sql = load_queries(__file__, "statements.sql")
        self.key = self._key = find_key(txn.store) or Key()
        self.forgotten = forgotten
        self.digests = Digests(self._db, txn.scan, self._key, keep_literals, forgotten.text)
        # Each snapshot has its own range of positions, so a row's position tells whether it is new.
        self.first_position = self.next_position = (txn.base.snapshot_id if txn.base else 0) << 36
        self.systems: dict[str, System] = {}
        self._has_records = self._has_rollbacks = False
        newest = txn.scan_newest("skeletons", _SKELETONS_SEARCHED)
        known = newest and f"(FROM {newest} WHERE engine = {literal(engine_key())})"
        self._keying = {"key": self._key.secret, "key_id": self._key.id}
        self._shaper = Shaper(self._db, known, keep_literals, self.digests.for_batch, self._keying, callers)
        self._db.execute(self._sql["begin"].format(**{t: tables()[t].select() for t in ("runs", "shapes")}))

    def shape(self, rows: pa.Table, system: System, defaults: Defaults) -> pa.Table:
        """The rows with a `shape_id` in place of their text, and their `place` in the batch."""
        self._txn.expect(len(rows))
        rows = readable(with_all_columns(rows, STATEMENTS))
        for name, value in (("database", defaults.database), ("schema", defaults.schema)):
            if value:
                rows = rows.set_column(STATEMENTS.get_field_index(name), name, rows[name].fill_null(value))
        if rows["record"].null_count < len(rows):
            self._has_records = True
            self._db.register("batch", rows.select(["record"]))
            self._db.execute(self._sql["add_records"])
            self._db.unregister("batch")
        # Not in the transaction's DuckDB, which may spill the text to disk.
        added = self._shaper.query(self._sql["prepare"], self._keying, batch=rows.select(_PREPARED_FROM))
        prepared = rows.drop_columns("record").append_column("place", _places(rows))
        for name in added.column_names:
            prepared = prepared.append_column(name, added[name])
        self.digests.expect(prepared, system.dialect)
        shaped = self._shaper.shape(prepared, system.dialect)
        if found := self._shaper.new_shapes():
            self._db.register("found_shapes", found)
            self._db.execute("INSERT INTO incoming_shapes BY NAME FROM found_shapes")
        return shaped

    def add(
        self, shaped: pa.Table, system: System, origin: str | None = None, at: datetime | None = None
    ) -> None:
        """Rows with no time of their own take effect `at`, or now."""
        self.systems[system.name] = system
        # Masking has drawn some values from the text, such as a dbt node's name.
        self._db.register("shaped", self.forgotten.rows(shaped))
        self._db.execute(
            self._sql["add"],
            {"system": system.name, "now": at or self._now, "offset": self.next_position, "origin": origin},
        )
        self._db.unregister("shaped")
        self._has_rollbacks |= bool(pc.any(pc.equal(shaped["status"], "rolled_back")).as_py())
        self.next_position += (pc.max(shaped["place"]).as_py() or 0) + 1

    def add_costs(self, rows: pa.Table, system: System) -> None:
        """They change no lineage, so late ones need no replay."""
        rows = with_all_columns(rows, COSTS)
        since = None if rows["started_at"].null_count else pc.min(rows["started_at"]).as_py()
        self._db.register("given_costs", rows)
        new = self._sql["new_costs"].format(costs=self._txn.scan("costs", system.name, since))
        self._txn.append("costs", f"FROM ({new.strip().rstrip(';')})", system.name)

    def only_database(self, system: System) -> str | None:
        """The log's, if it has just one: a catalog such as pg_dump's names none."""
        query = self._sql["databases"].format(
            shapes=self._txn.scan("shapes"), runs=self._txn.scan("runs", system.name)
        )
        databases = [name for (name,) in self._db.execute(query, {"system": system.name}).fetchall()]
        return context_of(system.dialect, databases[0], None).database if len(databases) == 1 else None

    def discard_from(self, position: int) -> None:
        self._db.execute("DELETE FROM incoming WHERE position >= ?", [position])

    def store(self, known: Iterable[System]) -> dict[str, Stored]:
        """`known` are the lake's systems. One that got no row may still hold a stray time to mend."""
        txn, stored = self._txn, {}
        self.systems |= {system.name: system for system in known}
        for name, system in self.systems.items():
            undone = apply_rollbacks(txn, name, self._has_rollbacks)
            mended = EPOCH if set_strays_aside(txn, name, self._now) else None
            found = self._store_runs(system)
            changes = filter(None, (undone, mended, found.earliest_change))
            stored[name] = replace(found, earliest_change=min(changes, default=None))
        if any(result.earliest_change for result in stored.values()):
            new_shapes = self._sql["new_shapes"].format(shapes=txn.scan("shapes"))
            self.digests.open_kept(f"({new_shapes})")
            txn.append("shapes", new_shapes)
            if self._has_records:
                txn.append("records", self._sql["new_records"].format(records=txn.scan("records")))
            if skeletons := self._shaper.new_skeletons():
                self._db.register("found_skeletons", skeletons)
                txn.append("skeletons", f"SELECT {literal(engine_key())} AS engine, * FROM found_skeletons")
        self._db.execute("DROP TABLE incoming; DROP TABLE incoming_records; DROP TABLE IF EXISTS strays")
        return stored

    def _store_runs(self, chosen: System) -> Stored:
        txn, db, sql, system = self._txn, self._db, self._sql, chosen.name
        values, shapes = {"system": system}, txn.scan("shapes")
        [(first, last, has_untimed, has_unnamed, may_mend, read)] = db.execute(
            sql["extent"].format(shapes=shapes), values
        ).fetchall()
        if first is None:
            return Stored(0, None)
        period = (None, None) if has_untimed else (first - _LONGEST_STATEMENT, last + _LONGEST_STATEMENT)
        names = {"stored": txn.scan("runs", system, *period), "shapes": shapes}
        if may_mend and not has_untimed:  # a row whose time was stray or unreadable lies at its harvest
            untimed = f"FROM {txn.scan('runs', system)} WHERE origin = 'untimed'"
            names["stored"] = f"(FROM {names['stored']} WHERE origin <> 'untimed' UNION ALL {untimed})"
        if has_unnamed:
            give_ids(db, chosen, names["stored"], shapes, self._key.id)
        if db.execute(sql["find_repeats"].format(**names), values).fetchall() != [(0,)]:
            return self._merge_runs(chosen, names)
        txn.append("runs", sql["plain_runs"].format(system=literal(system)), system)
        return Stored(read, first)

    def _merge_runs(self, chosen: System, names: dict[str, str]) -> Stored:
        """Some ids come twice, or are in the lake already."""
        txn, db, sql, system = self._txn, self._db, self._sql, chosen.name
        values = {"system": system}
        [(first, last)] = db.execute("SELECT min(first), max(last) FROM repeats").fetchall()
        period = {"first": literal(first), "last": literal(last)}
        db.execute(sql["gather_parts"].format(**names, **period, system=literal(system)))
        tell_apart(db, "part_shapes", chosen.dialect)
        db.execute(sql["merge_parts"], values)
        if rules(chosen.dialect).splits_records:
            join_records(txn)
        db.execute(sql["find_updates"])
        new_runs = sql["new_runs"].format(system=literal(system))
        [(first_new, first_updated, read)] = db.execute(
            sql["tally"].format(new_runs=new_runs), values
        ).fetchall()
        if first_updated:
            txn.upsert("runs", "FROM updates", system, "position")
        if first_new:
            txn.append("runs", new_runs, system)
        db.execute("; ".join(f"DROP TABLE {name}" for name in ("repeats", "parts", "merged", "updates")))
        return Stored(read, min(filter(None, (first_new, first_updated)), default=None))


def _places(rows: pa.Table) -> pa.Array:
    """Each row's place in the log. An export that has the newest row first is read from its end."""
    places, steps = pa.arange(0, len(rows)), [0, 0]
    for times in (rows[name].drop_null() for name in ("started_at", "ended_at")):
        for index, compare in enumerate((pc.less, pc.greater)):
            steps[index] += pc.sum(compare(times[:-1], times[1:])).as_py() or 0
    forward, back = steps
    return places[::-1] if back and back >= 2 * forward else places  # a row out of place is one step forward
