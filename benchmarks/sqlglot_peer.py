"""sqlglot's own `lineage`, used as SQLMesh and most dbt add-ons use it: qualify once, then trace each column.

`python -m benchmarks.sqlglot_peer FOLDER DIALECT` prints its CPU seconds on a folder in make_log.py's layout.
That favours it: imports, reading, and choosing the few tables that each statement names are not timed.
"""

import csv
import json
import logging
import re
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import sqlglot
from sqlglot import exp
from sqlglot.lineage import lineage
from sqlglot.optimizer import build_scope
from sqlglot.optimizer.qualify import qualify

Tables = dict[str, list[str]]  # the columns of each `database.schema.table`


def edges(sql: str, dialect: str, database: str, schema: str, tables: Tables) -> set[tuple[str, str]]:
    """Each source column with its target, in full and in lower case. What it raises on has none."""
    logging.getLogger("sqlglot").disabled = True
    found: set[tuple[str, str]] = set()
    with suppress(Exception):
        for tree in filter(None, sqlglot.parse(sql, dialect or None)):
            with suppress(Exception):
                found.update(_traced(tree, dialect or None, database, schema, tables))
    return found


def _traced(
    tree: exp.Expr, dialect: str | None, database: str, schema: str, tables: Tables
) -> Iterator[tuple[str, str]]:
    def in_full(table: exp.Expr) -> str:
        return f"{table.text('catalog') or database}.{table.text('db') or schema}.{table.name}".lower()

    query, target, columns = tree, "result", []
    if isinstance(tree, exp.Create | exp.Insert):
        query, table = tree.expression.unnest().copy(), tree.this
        if with_ := tree.args.get("with_"):
            query.set("with_", with_)
        target = in_full(table.this if isinstance(table, exp.Schema) else table)
        columns = [column.name for column in table.expressions]
        if isinstance(tree, exp.Insert) and not columns:
            columns = next((known for name, known in tables.items() if name.lower() == target), [])
    catalog: dict[str, dict[str, dict[str, dict[str, str]]]] = {}
    for name, known in tables.items():
        first, second, last = name.rsplit(".", 2)
        catalog.setdefault(first, {}).setdefault(second, {})[last] = dict.fromkeys(known, "text")
    query = qualify(query, dialect, schema, database, catalog, validate_qualify_columns=False, identify=False)
    scope = build_scope(query)
    outputs = lineage(None, query, catalog, dialect=dialect, scope=scope, trim_selects=False, copy=False)
    for place, (name, output) in enumerate(outputs.items()):
        written = columns[place] if place < len(columns) else name
        for node in output.walk():
            if isinstance(node.expression, exp.Table):
                read = node.name.rpartition(".")[2].strip('"`')
                yield f"{in_full(node.expression)}.{read.lower()}", f"{target}.{written.lower()}"


def main(folder: Path, dialect: str) -> None:
    tables: Tables = {}
    with (folder / "catalog.csv").open() as file:
        for *name, column, _ in list(csv.reader(file))[1:]:
            tables.setdefault(".".join(name), []).append(column)
    work = []
    for row in map(json.loads, (folder / "log.jsonl").read_text().splitlines()):
        words = set(re.findall(r"\w+", row["QUERY_TEXT"].lower()))
        named = {
            name: columns for name, columns in tables.items() if name.rpartition(".")[2].lower() in words
        }
        work.append((row["QUERY_TEXT"], dialect, row["DATABASE_NAME"], row["SCHEMA_NAME"], named))
    edges("create table t as select a from u", dialect, "d", "s", {"d.s.u": ["a"]})  # it imports as it goes
    started = time.process_time()
    traced = sum(bool(edges(*statement)) for statement in work)
    spent = time.process_time() - started
    if traced < len(work) / 2:
        raise SystemExit(f"sqlglot traced only {traced} of {len(work)} statements, so its time says nothing.")
    print(spent)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
