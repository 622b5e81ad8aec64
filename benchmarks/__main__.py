"""`make bench`: the table of docs/performance.md, from whole processes side by side."""

import argparse
import gc
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from statistics import median

import sqlglot

from benchmarks import chain, gate, graph, hourly, logs, looker, routines, walks
from benchmarks.processes import HARVESTER, Cost, harvest, measure
from harvester import Lake
from harvester.config import Config
from harvester.harvest import run

Row = tuple[str, str]  # the work, and what was measured
_ENGINES = {"duckdb", "pyarrow", "sqlglot", "snowflake", "google", "psycopg", "distributed", "pydantic"}
_TURNS = 5
_PARTS = (
    "real",
    "small",
    "large",
    "hours",
    "loaders",
    "edges",
    "snapshots",
    "walks",
    "chain",
    "finding",
    "routines",
    "gate",
    "dashboards",
    "graph",
    "help",
    "against",
)


class Bench:
    def __init__(self, options: argparse.Namespace, work: Path) -> None:
        self.options, self.work = options, work

    def datahub(self, folder: Path, dialect: str = "snowflake") -> Cost:
        return measure(self.options.peers, Path(__file__).with_name("datahub_peer.py"), folder, dialect)

    @cached_property
    def start_up(self) -> Cost:
        return harvest(logs.one_statement(self.work), repeats=5)

    @cached_property
    def datahub_start_up(self) -> Cost:
        return min(self.datahub(logs.one_statement(self.work)) for _ in range(2))

    @cached_property
    def datahub_on_small(self) -> float:
        start_up = self.datahub_start_up  # first, so that its modules are compiled
        return self.datahub(logs.generated(self.work, 5_000, 100)).cpu - start_up.cpu

    def real(self) -> Iterator[Row]:
        given = [logs.dbt(docs) for docs in self.options.dbt]
        given += [logs.mimic(self.options.mimic)] if self.options.mimic else []
        corpora = logs.by_dialect(self.work, given)
        if not corpora:
            yield "Distinct real statements", "not measured: give --mimic and --dbt"
            return
        peers: dict[str, Callable[[Path, str], float]] = {"sqlglot's `lineage`": _sqlglot_lineage}
        if Path(self.options.peers).exists():
            peers["DataHub"] = lambda *corpus: self.datahub(*corpus).cpu - self.datahub_start_up.cpu
        empty, turns = logs.one_statement(self.work), []
        for _ in range(_TURNS):  # since the machine's speed drifts
            ours = sum(harvest(*corpus).cpu - harvest(empty).cpu for corpus in corpora)
            turns.append([ours, *(sum(peer(*corpus) for corpus in corpora) for peer in peers.values())])
        costs = [median(column) for column in zip(*turns, strict=True)]
        counts, parsing = map(sum, zip(*(_bare_parsing(*corpus) for corpus in corpora), strict=True))
        yield (
            f"{counts:,} distinct real statements",
            f"{costs[0]:.2f} CPU-s, {costs[0] / parsing:.1f} times bare parsing",
        )
        for place, name in enumerate(peers, 1):
            ratios = sorted(turn[place] / turn[0] for turn in turns)
            yield (
                f"The same, against {name}",
                f"{median(ratios):.1f} times less CPU than its {costs[place]:.1f} CPU-s "
                f"({_TURNS} runs: {ratios[0]:.1f} to {ratios[-1]:.1f})",
            )

    def small(self) -> Iterator[Row]:
        ours = harvest(logs.generated(self.work, 5_000, 100), repeats=5).cpu - self.start_up.cpu
        theirs = self.datahub_on_small
        measured = f"{theirs / ours:.0f} times less CPU than DataHub ({ours:.2f} and {theirs:.0f} CPU-s)"
        yield "5,000 statements, 100 tables", measured

    def large(self) -> Iterator[Row]:
        size = self.options.statements
        folder = logs.generated(self.work, size, 2_000)
        other, work = self.options.against, f"{size:,} statements, 2,000 tables"
        turns = [
            (
                other and harvest(folder, command=other),
                harvest(folder, one_core=True),
                harvest(folder),
            )
            for _ in range(self.options.turns)
        ]
        cost = Cost(*map(median, zip(*(turn[2] for turn in turns), strict=True)))
        measured = f"{cost.cpu:.0f} CPU-s, {cost.wall:.0f} s, {cost.megabytes / 1000:.2f} GB"
        yield work, f"{measured}; {logs.wrong_edges(folder)} edges wrong"
        if other:
            yield (
                "The same, against the other",
                f"{median(c.cpu / a.cpu for a, _, c in turns):.2f} times its CPU",
            )
        yield (
            "The same, against one core",
            f"{median(c.wall / b.wall for _, b, c in turns):.2f} times the wait",
        )
        tenth = harvest(logs.generated(self.work, size // 10, 2_000))
        growth = (
            f"{cost.cpu / tenth.cpu:.1f} times the CPU, {cost.megabytes / tenth.megabytes:.2f} the memory"
        )
        yield "Ten times the statements", growth
        stored = sum(file.stat().st_size for file in (folder / "lake").rglob("*") if file.is_file())
        yield "Size of the lake", f"{stored / (folder / 'log.jsonl').stat().st_size:.1%} of the log"

    def hours(self) -> Iterator[Row]:
        return hourly.hours(self.work, self.options.statements * 3 // 5, self.options.against)

    def loaders(self) -> Iterator[Row]:
        yield hourly.loaders(self.work)

    def edges(self) -> Iterator[Row]:
        return hourly.edges(self.work, self.options.statements)

    def snapshots(self) -> Iterator[Row]:
        folder = logs.generated(self.work, 20_000, 100)
        harvest(folder)
        costs = []
        for hour, lines in enumerate(logs.later_hours(folder, 507)):
            if hour < 3 or hour >= 504:  # at the same time of day
                costs.append(self._one_more(folder, lines).cpu)
            else:
                run.harvest(Config(), run.HarvestRequest(str(folder / "lake"), [self._as_file(lines)]))
        first, last = min(costs[:3]), min(costs[3:])
        yield (
            "An hour after 500 snapshots (20,000 statements)",
            f"{last:.2f} and at first {first:.2f} CPU-s",
        )

    def _as_file(self, lines: list[str]) -> Path:
        (self.work / "hour.jsonl").write_text("\n".join(lines) + "\n")
        return self.work / "hour.jsonl"

    def _one_more(self, folder: Path, lines: list[str]) -> Cost:
        return measure(HARVESTER, "harvest", self._as_file(lines), "--lake", folder / "lake")

    def walks(self) -> Iterator[Row]:
        lake = self.work / "walks"
        shutil.rmtree(lake, ignore_errors=True)
        walks.build(lake, 5 * self.options.statements)
        for command, measured in walks.compare(lake):
            yield (
                f"`{command}`, 20 levels in {5 * self.options.statements:,} edges, against a recursive CTE",
                measured,
            )

    def finding(self) -> Iterator[Row]:
        """On the large lake, for the column that is read most. They take turns, since the speed drifts."""
        folder = logs.generated(self.work, self.options.statements, 2_000)
        if not (folder / "lake").exists():
            harvest(folder)
        lake = Lake(folder / "lake")
        [(table, column, query_id)] = lake.sql(
            "SELECT table_name, column_name, query_id FROM column_usage JOIN column_edges"
            " ON table_name = target_table AND column_name = target_column"
            " ORDER BY reads DESC, 1, 2, 3 LIMIT 1"
        )
        first = lake.search(column).results[0]
        if first.reads < (reads := lake.describe(f"{table}.{column}").reads) or not reads:
            raise SystemExit("search and describe disagree on what is read most")
        asked = {
            "`upstream`": ("upstream", f"{table}.{column}"),
            "`search` for a column's name": ("search", column),
            "`describe` of its table": ("describe", table),
            "`describe` of a query": ("describe", query_id),
        }
        turns = [
            [measure(HARVESTER, *command, "--lake", folder / "lake") for command in asked.values()]
            for _ in range(3)
        ]
        for place, work in list(enumerate(asked))[1:]:
            wall = median(turn[place].wall / turn[0].wall for turn in turns)
            cpu = median(turn[place].cpu / turn[0].cpu for turn in turns)
            seconds = min(turn[place].wall for turn in turns)
            yield (
                f"{work}, {self.options.statements:,} statements",
                f"{wall:.1f} times the time of `upstream` ({seconds:.1f} s), {cpu:.1f} times its CPU",
            )

    def routines(self) -> Iterator[Row]:
        costs = []
        for count in (500, 5_000):
            lake = self.work / f"lake of {count} routines"
            shutil.rmtree(lake, ignore_errors=True)
            into = ("--dialect", "postgres", "--lake", lake)
            costs.append(
                measure(HARVESTER, "harvest", routines.write(self.work / f"{count} routines", count), *into)
            )
        small, large = (cost.cpu - self.start_up.cpu for cost in costs)
        yield "5,000 procedures, against 500", f"{large / small:.1f} times the CPU ({large:.0f} CPU-s)"
        call = json.dumps(
            {"query_id": "call", "query": "call load1(1)", "timestamp": datetime.now(UTC).isoformat()}
        )
        again = measure(HARVESTER, "harvest", self._as_file([call]), *into).cpu - self.start_up.cpu
        yield "One more call on that lake", f"{again / large:.0%} of the first harvest"

    def dashboards(self) -> Iterator[Row]:
        costs = []
        for count in (3_000, 30_000):
            lake = self.work / f"lake of {count} fields"
            shutil.rmtree(lake, ignore_errors=True)
            project = looker.write(self.work / f"{count} fields", count)
            costs.append(measure(HARVESTER, "harvest", project, "--lake", lake))
        small, large = (cost.cpu - self.start_up.cpu for cost in costs)
        measured = f"{large / small:.1f} times the CPU ({large:.0f} CPU-s, {costs[1].megabytes:.0f} MB)"
        yield "30,000 LookML fields, against 3,000", measured

    def gate(self) -> Iterator[Row]:
        lake = self.work / "lake of models"
        shutil.rmtree(lake, ignore_errors=True)
        first = measure(HARVESTER, "harvest", gate.write(self.work / "prod", 2_000, "marts"), "--lake", lake)
        cost = measure(HARVESTER, "check", gate.write(self.work / "ci", 2_000, "ci", "+"), "--lake", lake)
        measured = f"{cost.cpu:.0f} CPU-s, {cost.cpu / first.cpu:.1f} times their harvest"
        yield "`check` of 2,000 dbt models, one of them changed", measured

    def against(self) -> Iterator[Row]:
        """This checkout beside another installation. They take turns, since the machine's speed drifts."""
        if not self.options.against:
            return
        size = self.options.statements // 10
        works = {"One statement": (logs.one_statement(self.work), "snowflake")}
        works[f"{size:,} statements"] = (logs.generated(self.work, size, 2_000), "snowflake")
        given = [logs.mimic(self.options.mimic)] if self.options.mimic else []
        works |= {f"Real SQL, {corpus[1]}": corpus for corpus in logs.by_dialect(self.work, given)}
        for work, corpus in works.items():
            turns = [
                [harvest(*corpus, command=c) for c in (HARVESTER, self.options.against)] for _ in range(5)
            ]
            cpu = median(ours.cpu / theirs.cpu for ours, theirs in turns)
            memory = median(ours.megabytes / theirs.megabytes for ours, theirs in turns)
            yield f"{work}, against the other", f"{cpu:.2f} times its CPU, {memory:.2f} times its memory"

    def chain(self) -> Iterator[Row]:
        """Each asks a lake of its own making. They take turns, as in `against`."""
        log, lakes = chain.write(self.work / "chain.jsonl", 2_000), {}
        for command in filter(None, (HARVESTER, self.options.against)):
            lake = lakes[command] = self.work / f"lake of a chain {len(lakes)}"
            shutil.rmtree(lake, ignore_errors=True)
            measure(command, "harvest", log, "--dialect", "snowflake", "--lake", lake)
        for question in chain.questions(2_000):
            turns = [
                [measure(command, *question, "--lake", lake).cpu for command, lake in lakes.items()]
                for _ in range(3)
            ]
            ours, *others = map(median, zip(*turns, strict=True))
            ratios = (f", {cpu / ours:.1f} times less than the other's {cpu:.0f}" for cpu in others)
            yield f"`{question[0]}` on a chain of 2,000 tables", f"{ours:.1f} CPU-s{''.join(ratios)}"

    def graph(self) -> Iterator[Row]:
        """Both write their page from one lake, which the other harvests since it may be the older."""
        if not self.options.against:
            return
        folder = logs.generated(self.work, 100_000, 5_000)
        if not (folder / "lake").exists():
            harvest(folder, command=self.options.against)
        for work, measured in graph.compare(folder, HARVESTER, self.options.against):
            yield f"The graph of 5,000 tables, against the other's: {work}", measured

    def help(self) -> Iterator[Row]:
        command = [sys.executable, "-X", "importtime", HARVESTER, "--help"]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
        engines = sorted(_ENGINES & {line.rpartition("|")[2].strip() for line in lines})
        yield "Engines and clients that `harvester --help` imports", ", ".join(engines) or "none"


def _sqlglot_lineage(folder: Path, dialect: str) -> float:
    script = Path(__file__).with_name("sqlglot_peer.py")
    return float(subprocess.check_output([sys.executable, "-P", script, folder, dialect]))


def _bare_parsing(folder: Path, dialect: str) -> tuple[int, float]:
    texts = [json.loads(line)["QUERY_TEXT"] for line in (folder / "log.jsonl").read_text().splitlines()]
    sqlglot.parse("select 1", dialect)
    gc.disable()
    started = time.process_time()
    for text in texts:
        with suppress(sqlglot.errors.SqlglotError):
            sqlglot.parse(text, dialect)
    spent = time.process_time() - started
    gc.enable()
    return len(texts), spent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument("--mimic", type=Path, help="a checkout of MIT-LCP/mimic-code")
    parser.add_argument(
        "--dbt", type=Path, nargs="+", default=[], help="folders with a manifest and a catalog"
    )
    parser.add_argument("--statements", type=int, default=1_000_000, help="of the large log")
    parser.add_argument("--turns", type=int, default=3, help="runs of the large log, for the medians")
    parser.add_argument("--peers", default=".venv-peers/bin/python", help="a Python that has DataHub")
    parser.add_argument("--against", type=Path, help="the `harvester` command of another installation")
    parser.add_argument("--work", type=Path, help="keep the logs here between runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        bench = Bench(options, options.work or Path(temporary))
        print("| Work | Measured |\n|---|---|")
        for part in options.only:
            for row in getattr(bench, part)():
                print(f"| {' | '.join(row)} |", flush=True)
        print(f"\nStart-up: {bench.start_up.cpu:.2f} CPU-s, {bench.start_up.wall:.2f} s.")


if __name__ == "__main__":
    main()
