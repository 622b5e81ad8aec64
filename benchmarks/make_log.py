#!/usr/bin/env python3
"""Write a synthetic Snowflake query log whose true column lineage is known by construction.

    make_log.py OUT_DIR [--statements 100000] [--tables 500] [--seed 1]

OUT_DIR gets log.jsonl (QUERY_HISTORY's column names, in time order over 30 days), catalog.csv
(INFORMATION_SCHEMA.COLUMNS' column names) and truth.csv (the direct edges, lower-cased).
About a tenth of the log builds tables; the rest is dashboard reads that differ only in their
literals, one-off reads (2%) and session chatter.
"""

import argparse
import csv
import json
import random
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

WORDS = """account amount balance brand campaign carrier channel city cost country coupon currency
device discount fee grade invoice item label ledger margin market plan price product quantity rate
refund region revenue score segment seller shipment sku stock store tax tier total vendor weight""".split()  # noqa: SIM905
LAYERS = ["raw", "staging", "core", "marts"]
START = datetime(2026, 11, 1, tzinfo=UTC)
CHATTER = [
    "begin",
    "commit",
    "select 1",
    "select current_version()",
    "show terse schemas in database dw",
    "alter session set query_tag = '{run}'",
    "show objects in dw.marts limit 10000",
]


@dataclass
class Table:
    name: str
    columns: list[str]
    select: str = ""  # holds {day} and {n}, which change from run to run
    style: str = "raw"
    edges: set[tuple[str, str, str]] = field(default_factory=set)  # source table, source column, column


def column_names(rng: random.Random, count: int) -> list[str]:
    names: dict[str, None] = {}
    while len(names) < count:
        names["_".join(rng.sample(WORDS, 2))] = None
    return list(names)


def model(rng: random.Random, name: str, parents: list[Table]) -> Table:
    """A dbt-style model: one import CTE a parent, a join, and a final SELECT *."""
    table = Table(name, ["id", "updated_at", *column_names(rng, rng.randint(6, 30))])
    table.style = rng.choice(["table", "table", "incremental", "incremental", "insert"])
    table.edges = {(parents[0].name, "id", "id"), (parents[0].name, "updated_at", "updated_at")}

    def pick(flows_to: str | None) -> str:
        index = rng.randrange(len(parents))
        column = rng.choice(parents[index].columns[2:])
        if flows_to:
            table.edges.add((parents[index].name, column, flows_to))
        return f"s{index}.{column}"

    outputs = ["s0.id", "s0.updated_at"]
    for column in table.columns[2:]:
        shape = rng.random()
        if shape < 0.55:
            value = pick(column)
        elif shape < 0.70:
            value = f"coalesce({pick(column)}, {pick(column)}, 0)"
        elif shape < 0.82:
            value = f"round({pick(column)} * {pick(column)} / 100, 2)"
        elif shape < 0.94:
            value = f"case when {pick(None)} > 10 then {pick(column)} else 0 end"
        else:
            value = f"sum({pick(column)}) over (partition by {pick(None)} order by s0.updated_at)"
        outputs.append(f"{value} as {column}")
    imports = ",\n".join(f"s{i} as (\n    select * from {p.name}\n)" for i, p in enumerate(parents))
    joins = "".join(f"\n    left join s{i} on s{i}.id = s0.id" for i in range(1, len(parents)))
    table.select = (
        f"with {imports},\nfinal as (\n    select\n        "
        + ",\n        ".join(outputs)
        + f"\n    from s0{joins}\n    where s0.updated_at >= '{{day}}' and s0.id > {{n}}"
        + "\n)\nselect * from final"
    )
    return table


def warehouse(rng: random.Random, size: int) -> list[Table]:
    tables: list[Table] = []
    for layer in LAYERS:
        earlier = list(tables)
        for number in range(size // len(LAYERS)):
            name = f"dw.{layer}.{rng.choice(WORDS)}_{rng.choice(WORDS)}_t{number}"
            if earlier:
                tables.append(model(rng, name, rng.sample(earlier, min(len(earlier), rng.randint(1, 4)))))
            else:
                tables.append(Table(name, ["id", "updated_at", *column_names(rng, rng.randint(8, 40))]))
    return tables


def build(table: Table, day: str, n: int, run: str) -> list[str]:
    select = table.select.format(day=day, n=n)
    note = f'\n/* {{"app": "dbt", "node_id": "model.{table.name}", "invocation_id": "{run}"}} */'
    if table.style == "table":
        return [f"create or replace transient table {table.name} as (\n{select}\n){note}"]
    if table.style == "insert":
        return [f"insert into {table.name}\n{select}{note}"]
    stage, names = f"{table.name}_stage_{run[:8]}", ", ".join(table.columns)
    updates = ", ".join(f"{c} = s.{c}" for c in table.columns)
    values = ", ".join(f"s.{c}" for c in table.columns)
    return [
        f"create temporary table {stage} as (\n{select}\n){note}",
        f"merge into {table.name} as d using {stage} as s on s.id = d.id\n"
        f"when matched then update set {updates}\n"
        f"when not matched then insert ({names}) values ({values}){note}",
        f"drop table if exists {stage}{note}",
    ]


def read(rng: random.Random, tables: list[Table]) -> str:
    left, right = rng.sample(tables, 2)
    keys = [f"a.{c}" for c in rng.sample(left.columns, rng.randint(1, 4))]
    sums = [f"sum(b.{c}) as {c}_sum" for c in rng.sample(right.columns[2:], rng.randint(1, 5))]
    return (
        f"select {', '.join(keys + sums)}\nfrom {left.name} a\njoin {right.name} b on b.id = a.id\n"
        f"where a.updated_at >= '{{day}}' and a.id in ({{ids}})\n"
        f"group by {', '.join(keys)}\norder by 1 limit 500"
    )


def batches(rng: random.Random, tables: list[Table], count: int) -> Iterator[tuple[str, list[str]]]:
    """Yield (user, the statements of one session); every model is built first, once."""
    models = [t for t in tables if t.select]
    dashboards = [read(rng, models) for _ in range(len(tables))]
    pending, written = list(reversed(models)), 0
    while pending or written < count:
        day = (START + timedelta(days=min(29, 30 * written // count))).date().isoformat()
        run, roll = str(uuid.UUID(int=rng.getrandbits(128))), rng.random()
        if pending or roll < 0.06:
            table = pending.pop() if pending else rng.choice(models)
            user, batch = "DBT", build(table, day, rng.randrange(10**6), run)
        elif roll < 0.78:
            one_off = roll < 0.08
            ids = ", ".join(str(rng.randrange(10**6)) for _ in range(rng.randint(1, 8)))
            user = f"ANALYST_{rng.randrange(40)}" if one_off else "BI"
            batch = [(read(rng, tables) if one_off else rng.choice(dashboards)).format(day=day, ids=ids)]
        else:
            user, batch = "BI", [rng.choice(CHATTER).format(run=run)]
        written += len(batch)
        yield user, batch


def write(out: Path, statements: int, size: int, seed: int, days: float = 30) -> None:
    rng = random.Random(seed)
    tables = warehouse(rng, size)
    out.mkdir(parents=True, exist_ok=True)
    with (out / "catalog.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(
            ["TABLE_CATALOG", "TABLE_SCHEMA", "TABLE_NAME", "COLUMN_NAME", "ORDINAL_POSITION", "DATA_TYPE"]
        )
        for table in tables:
            for position, column in enumerate(table.columns, 1):
                kind = "TIMESTAMP_NTZ" if column == "updated_at" else "NUMBER"
                rows.writerow([*table.name.upper().split("."), column.upper(), position, kind])
    with (out / "truth.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["source_table", "source_column", "target_table", "target_column"])
        rows.writerows((s, c, t.name, d) for t in tables for s, c, d in sorted(t.edges))
    step, now = timedelta(days=days) / statements, START
    with (out / "log.jsonl").open("w") as file:
        for session, (user, batch) in enumerate(batches(rng, tables, statements), 10**9):
            for text in batch:
                now += step
                file.write(
                    json.dumps(
                        {
                            "QUERY_ID": str(uuid.UUID(int=rng.getrandbits(128))),
                            "QUERY_TEXT": text,
                            "START_TIME": now.isoformat(),
                            "USER_NAME": user,
                            "SESSION_ID": session,
                            "DATABASE_NAME": "DW",
                            "SCHEMA_NAME": "PUBLIC",
                            "EXECUTION_STATUS": "SUCCESS",
                        }
                    )
                    + "\n"
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--statements", type=int, default=100_000)
    parser.add_argument("--tables", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    write(args.out, args.statements, args.tables, args.seed)
