"""The work on which a later harvest could cost more than its new rows."""

import json
import shutil
from collections.abc import Iterable, Iterator
from datetime import timedelta
from pathlib import Path
from statistics import median

from benchmarks import make_log
from benchmarks.processes import HARVESTER, harvest, measure

_HEADER = "TABLE_CATALOG,TABLE_SCHEMA,TABLE_NAME,COLUMN_NAME,ORDINAL_POSITION\n"


def hours(work: Path, statements: int, other: Path | None) -> Iterator[tuple[str, str]]:
    folder = work / f"busy {statements}"
    later = busy_account(folder, statements, hours=5)
    new_table = write_catalog(folder / "new table.csv", {"DW.CI_2.ORDERS": ["ID"]})
    lakes = {command: folder / f"lake {n}" for n, command in enumerate(filter(None, (HARVESTER, other)))}
    for command, lake in lakes.items():
        shutil.rmtree(lake, ignore_errors=True)
        harvest(folder, command=command)
        (folder / "lake").rename(lake)

    def in_turn(*inputs: tuple[str | Path, ...]) -> str:
        turns = [
            [measure(command, "harvest", *given, "--lake", lake).cpu for command, lake in lakes.items()]
            for given in inputs
        ]
        ours = f"{median(turn[0] for turn in turns):.1f} CPU-s"
        return f"{ours}, {median(b / a for a, b in turns):.1f} times less than the other" if other else ours

    yield f"One more hour, after {statements:,} statements", in_turn(*((hour,) for hour in later))
    yield "A new table whose last name was once unresolved", in_turn(("--catalog", new_table))


def loaders(work: Path) -> tuple[str, str]:
    one, many = (loads(work / f"loads {into_one}", into_one) for into_one in (True, False))
    ratio = median(harvest(one).cpu / harvest(many).cpu for _ in range(3))
    return "1,000 loads into one table, against 1,000 tables", f"{ratio:.1f} times the CPU"


def edges(work: Path, count: int) -> Iterator[tuple[str, str]]:
    folder = work / f"{count} edges"
    hour = many_edges(folder, count // 100)
    costs = {"The first harvest of": harvest(folder)}
    costs["One more hour on"] = measure(HARVESTER, "harvest", hour, "--lake", folder / "lake")
    for what, cost in costs.items():
        yield f"{what} a lake of {count:,} edges", f"{cost.megabytes / 1000:.2f} GB, {cost.cpu:.0f} CPU-s"


def busy_account(folder: Path, statements: int, hours: int) -> list[Path]:
    """A log at 200,000 statements a day, and a file for each of the hours that follow it."""
    later, hour = [folder / f"hour {n}.jsonl" for n in range(hours)], 200_000 // 24
    if not later[-1].exists():
        total = statements + hours * hour
        make_log.write(folder, total, 1_000, seed=1, days=total / 200_000)
        lines = (folder / "log.jsonl").read_text().splitlines(keepends=True)
        unresolved = write_log(folder / "log.jsonl", ["select id from dw.ci_1.orders"]).read_text()
        (folder / "log.jsonl").write_text("".join([unresolved, *lines[:statements]]))
        for number, path in enumerate(later):
            path.write_text("".join(lines[statements + number * hour :][:hour]))
    return later


def loads(folder: Path, into_one: bool) -> Path:
    """A thousand different loads, on two days."""
    queries = [
        f"insert into t{'' if into_one else n} (a, b, c, d, e) select a, b, c, d, e from s{n} where f > 0"
        for n in range(1_000)
    ]
    write_catalog(folder / "catalog.csv", {f"DW.PUBLIC.S{n}": "ABCDEF" for n in range(1_000)})
    write_log(folder / "log.jsonl", queries * 2, step=timedelta(days=1) / 1_000)
    return folder


def many_edges(folder: Path, tables: int) -> Path:
    """A hundred edges into each table. Gives the next hour, in which a hundredth run again and ten change."""
    columns = [f"{word}_{n}".upper() for n in range(4) for word in make_log.WORDS[:25]]
    write_catalog(folder / "catalog.csv", {f"DW.PUBLIC.S{n}": columns for n in range(tables)})
    queries = [f"create or replace table t{n} as select * from s{n}" for n in range(tables)]
    write_log(folder / "log.jsonl", queries, step=timedelta(days=3) / tables)
    changed = [f"{query} where {columns[0]} > 0" for query in queries[1 :: tables // 10]]
    return write_log(folder / "hour.jsonl", queries[::100] + changed, start=timedelta(days=3))


def write_catalog(path: Path, tables: dict[str, Iterable[str]]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = (
        f"{name.replace('.', ',')},{column},{place}\n"
        for name, columns in tables.items()
        for place, column in enumerate(columns, 1)
    )
    path.write_text(_HEADER + "".join(rows))
    return path


def write_log(
    path: Path, queries: list[str], start: timedelta = timedelta(), step: timedelta = timedelta(seconds=1)
) -> Path:
    with path.open("w") as file:
        for number, query in enumerate(queries):
            at = (make_log.START + start + number * step).isoformat()
            row = {"QUERY_ID": f"{path.stem} {at}", "QUERY_TEXT": query, "START_TIME": at, "SESSION_ID": at}
            print(json.dumps(row | {"DATABASE_NAME": "DW", "SCHEMA_NAME": "PUBLIC"}), file=file)
    return path
