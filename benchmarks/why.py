"""How often `why` names the true cause of a planted fault.

    python benchmarks/why.py [--incidents 200] [--seed 1] [--verbose]

Each incident is a small warehouse of its own, in its own schema, with a log of four to sixteen days: loads,
rebuilt and incremental tables, and views, daily or hourly, with noisy times and row counts, and for some
quiet weekends. One fault is planted on the path to a column, up to five hops away. Tables downstream inherit
it: they get fewer rows, fail, or are skipped. Among the decoys are changes to other columns of the same
tables, faults in tables that are not upstream, changes that come too late to have flowed down, old harmless
changes, and failures that were retried. The logs go through a real harvest.
"""

import argparse
import json
import random
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from harvester import Lake
from harvester.config import Config
from harvester.harvest.run import HarvestRequest, harvest

FAULTS = ("expression", "filter", "join", "source", "schema", "rows", "failed", "missed", "late", "writer")
END = datetime(2026, 11, 20, tzinfo=UTC)
COLUMNS = "id, day, amount, fee, note"
HOUR, DAY = timedelta(hours=1), timedelta(days=1)


@dataclass
class Table:
    name: str
    style: str  # load, table, view or incremental
    slot: int  # its place in the schedule
    rows: int
    parent: "Table | None" = None
    lookup: "Table | None" = None
    edits: list[tuple[datetime, str, str]] = field(default_factory=list)  # from when, which part, its text
    mishaps: dict[int, str] = field(default_factory=dict)  # by cycle

    def select(self, at: datetime) -> str:
        parts = {"amount": "p.amount", "fee": "p.fee", "where": "p.day >= '{day}'", "on": "l.id = p.id"}
        parts |= {"note": "l.note" if self.lookup else "p.note", "from": self.parent.name}
        parts |= {part: text for since, part, text in sorted(self.edits) if since <= at}
        join = f" left join {self.lookup.name} l on {parts['on']}" if self.lookup else ""
        return (
            f"select p.id, p.day, {parts['amount']} as amount, {parts['fee']} as fee, {parts['note']} as note"
            f" from {parts['from']} p{join} where {parts['where']}".format(day=at.date())
        )

    def statement(self, at: datetime) -> str:
        if self.style == "load":
            return f"copy into {self.name} from @{self.name}_files"
        if self.style == "incremental":
            return f"insert into {self.name} ({COLUMNS}) {self.select(at)}"
        kind = "view" if self.style == "view" else "table"
        # A view's constants are part of its definition.
        return f"create or replace {kind} {self.name} as {self.select(at)}".replace(
            *((f"'{at.date()}'", "current_date - 7") if kind == "view" else ("", ""))
        )


class Incident:
    """A path from a load to the table that is asked about, with side tables, and one fault on it."""

    def __init__(self, rng: random.Random, schema: str, fault: str) -> None:
        self.rng, self.schema, self.fault = rng, schema, fault
        self.cadence = rng.choice([DAY, DAY, DAY, HOUR])
        self.cycles = rng.randint(4, 16) if self.cadence == DAY else rng.randint(30, 60)
        self.quiet_weekends = self.cycles > 9 and self.cadence == DAY and rng.random() < 0.5
        self.start = END - self.cycles * self.cadence - rng.randrange(7) * DAY
        self.step = self.cadence / 24
        self.skips = rng.random() < 0.5  # as dbt does, when a parent fails
        self.noise = rng.choice([0.02, 0.05, 0.12])
        self.statements: list[dict] = []
        self._lay_out()
        last = self.cycles - 1
        self.at = self._time(last, self.path[-1]) + rng.uniform(1, 10) * self.step
        self.struck = last - (rng.choice([0, 0, 1, 2]) if fault in FAULTS[:4] and last > 5 else 0)
        self._plant_fault()
        self._plant_decoys()
        self._run()

    def _table(self, name: str, style: str, slot: int, parent: Table | None = None) -> Table:
        rows = parent.rows if parent else self.rng.randint(500, 200_000)
        self.tables.append(Table(f"dw.{self.schema}.{name}", style, slot, rows, parent))
        return self.tables[-1]

    def _lay_out(self) -> None:
        rng = self.rng
        self.tables: list[Table] = []
        self.path = [self._table("raw", "load", 0)]
        self.spare, self.lookups = self._table("spare", "load", 0), self._table("lookup", "load", 0)
        for slot in range(1, rng.randint(2, 6)):
            style = rng.choice(["table", "table", "table", "view", "incremental"])
            self.path.append(self._table(f"step{slot}", style, slot, self.path[-1]))
            self.path[-1].lookup = self.lookups if rng.random() < 0.5 else None
        parents = [rng.choice(self.path) for _ in range(3)]
        self.sides = [
            self._table(f"side{n}", "table", table.slot + 1, table) for n, table in enumerate(parents)
        ]

    def _time(self, cycle: int, table: Table) -> datetime:
        return self.start + cycle * self.cadence + (1 + table.slot) * self.step

    def _edit(self, table: Table, cycle: int, part: str, text: str) -> None:
        table.edits.append((self._time(cycle, table) - self.step / 2, part, text))

    def _plant_fault(self) -> None:
        rng, fault = self.rng, self.fault
        stored = [table for table in self.path if table.style != "view"]
        if fault == "late" and len(stored) < 2:  # lateness matters only to a table that ran meanwhile
            self.path[-1].style = "table"
            stored = [self.path[0], self.path[-1]]
        choices = {"schema": self.path[:1], "late": stored[:-1]}.get(fault, stored)
        self.culprit = table = rng.choice(self.path[1:] if fault in FAULTS[:4] else choices)
        if fault == "expression":
            self._edit(
                table, self.struck, "amount", rng.choice(["p.amount * 100", "p.amount - p.id", "p.fee"])
            )
        elif fault == "filter":
            self._edit(table, self.struck, "where", "p.day >= '{day}' and p.id % 2 = 0")
        elif fault == "join":
            table.lookup = self.lookups
            self._edit(table, self.struck, "on", "l.day = p.day")
        elif fault == "source":
            self._edit(table, self.struck, "from", self.spare.name)
        elif fault == "schema":
            self.change = rng.choice(["alter column amount set data type varchar", "drop column amount"])
            text = f"alter table {table.name} {self.change}"
            self._log(text, self._time(self.struck, table) + self.step / 2, "admin")
        elif fault == "writer":
            text = rng.choice(
                ["update {} set amount = amount * 2 where id > 7", "delete from {} where id > 7"]
            )
            self._log(text.format(table.name), self._time(self.struck, table) + self.step / 2, "sam", 40)
        else:
            table.mishaps[self.struck] = fault

    def _plant_decoys(self) -> None:
        rng, last = self.rng, self.cycles - 1
        models = [table for table in self.path[1:] if table is not self.culprit]
        stored = [table for table in self.path if table.style != "view"]
        for table in self.sides:
            if rng.random() < 0.5:
                self._edit(table, last, "amount", "p.amount * 7")
            else:
                table.mishaps[last] = rng.choice(["rows", "failed", "missed"])
        # Another column of a table on the path; `fee` is upstream of nothing but `fee`.
        if self.fault != "expression":
            self._edit(rng.choice(self.path[1:]), last, "fee", "p.fee + 1")
        other = rng.choice(stored)
        text = f"update {other.name} set note = 'x' where id = 3"
        self._log(text, self._time(last, other) + self.step / 3, "kim", 1)
        if len(stored) > 1:
            # After the last table has read its sources, and before or after the value was seen.
            upstream = rng.choice(stored[:-1])
            when = self._time(last, self.path[-1]) + rng.uniform(0.5, 14) * self.step
            self._log(f"update {upstream.name} set amount = 0 where id = 9", when, "lee", 1)
        if models and self.struck > 5:
            self._edit(rng.choice(models), rng.randint(1, self.struck - 4), "amount", "round(p.amount, 2)")
        retried = rng.choice(stored)
        retried.mishaps.setdefault(rng.randint(1, last), "retried")

    def _run(self) -> None:
        for table in self.tables:
            if table.style in ("load", "incremental"):
                columns = "id int, day date, amount number, fee number, note varchar"
                self._log(f"create table {table.name} ({columns})", self.start - DAY, "admin")
        for cycle in range(self.cycles):
            volume: dict[str, float | None] = {}  # against the usual; None if the table did not run
            for table in sorted(self.tables, key=lambda table: table.slot):
                volume[table.name] = self._run_table(
                    table, cycle, volume.get(table.parent and table.parent.name, 1)
                )

    def _run_table(self, table: Table, cycle: int, incoming: float | None) -> float | None:
        rng, at = self.rng, self._time(cycle, table)
        at += rng.uniform(0, 0.1) * self.step
        text, mishap = table.statement(at), table.mishaps.get(cycle)
        struck = cycle >= self.struck
        moved = {"filter": 0.5, "join": 4}.get(self.fault, 1) if table is self.culprit and struck else 1
        if table.style == "view":
            if cycle == 0 or text != table.statement(at - self.cadence):
                self._log(text, at, "etl")
            return incoming and incoming * moved
        if mishap == "missed" or (incoming is None and self.skips):
            return None
        first_reader = next((t for t in self.path[1:] if t.style != "view"), None)
        if self.fault == "schema" and "drop" in self.change and struck and table is first_reader:
            mishap = "failed"
        if mishap in ("failed", "retried"):
            self._log(text, at, "etl", status="failed")
            if mishap == "failed":
                return None
            at += self.step / 5
        if mishap == "late":
            at = self._time(cycle, self.path[-1]) + rng.uniform(0.3, 0.9) * self.step
        stale = 0.0 if table.style == "incremental" else 1.0
        volume = (stale if incoming is None else incoming) * moved
        volume *= rng.choice([0.1, 0.3, 5]) if mishap == "rows" else 1
        weekend = 0.2 if self.quiet_weekends and self._time(cycle, table).isoweekday() > 5 else 1
        self._log(text, at, "etl", round(table.rows * volume * weekend * rng.lognormvariate(0, self.noise)))
        return 1.0 if mishap == "late" else volume

    def _log(
        self, text: str, at: datetime, user: str, rows: int | None = None, status: str = "success"
    ) -> None:
        query_id = f"{self.schema}-{len(self.statements)}"
        row = {"query_id": query_id, "query": text, "timestamp": at.isoformat(), "user": user}
        self.statements.append(row | {"status": status, "rows_written": rows})


def measure(folder: Path, incidents: int, seed: int, verbose: bool = False) -> list[tuple[str, int | None]]:
    """Each incident's fault, and the rank of its true cause."""
    rng = random.Random(seed)
    planted = [Incident(rng, f"shop{n}", FAULTS[n % len(FAULTS)]) for n in range(incidents)]
    log = folder / "log.jsonl"
    log.write_text("".join(json.dumps(row) + "\n" for incident in planted for row in incident.statements))
    harvest(Config(), HarvestRequest(str(folder / "lake"), [log], dialect="snowflake", workers=1))
    ranks = []
    for incident in planted:
        name = f"{incident.path[-1].name}.amount"
        suspects = Lake(folder / "lake").why(name, incident.at).suspects
        tables = [suspect.table_name.lower() for suspect in suspects]
        rank = tables.index(incident.culprit.name) + 1 if incident.culprit.name in tables else None
        ranks.append((incident.fault, rank))
        if verbose and rank != 1:
            found = [(suspect.table_name, suspect.reason, suspect.score) for suspect in suspects[:4]]
            print(f"{name} at {incident.at}: {incident.fault} in {incident.culprit.name}, but {found}")
    return ranks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--incidents", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--verbose", action="store_true", help="show the incidents that were not first")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        ranks = measure(Path(folder), options.incidents, options.seed, options.verbose)
    totals, first, three = Counter(), Counter(), Counter()
    for fault, rank in ranks:
        for key in (fault, "all"):
            totals[key] += 1
            first[key] += rank == 1
            three[key] += rank in (1, 2, 3)
    print("fault       incidents   first  first three")
    for key in (*FAULTS[: len(ranks)], "all"):
        print(f"{key:10}  {totals[key]:9}  {first[key] / totals[key]:6.1%}  {three[key] / totals[key]:11.1%}")


if __name__ == "__main__":
    main()
