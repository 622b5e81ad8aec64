"""The inputs on which a later harvest could cost more than its new rows."""

import json
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path

from benchmarks import make_log

_HEADER = "TABLE_CATALOG,TABLE_SCHEMA,TABLE_NAME,COLUMN_NAME,ORDINAL_POSITION\n"


def busy_account(folder: Path, statements: int, hours: int) -> list[Path]:
    """A log at 200,000 statements a day, and a file for each of the hours that follow it."""
    later, hour = [folder / f"hour {n}.jsonl" for n in range(hours)], 200_000 // 24
    if not later[-1].exists():
        total = statements + hours * hour
        make_log.write(folder, total, 1_000, seed=1, days=total / 200_000)
        lines = (folder / "log.jsonl").read_text().splitlines(keepends=True)
        (folder / "log.jsonl").write_text("".join(lines[:statements]))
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
