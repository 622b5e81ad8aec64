"""Time `upstream` and `impact` in a large lake, beside a recursive CTE over `column_edges`.

The lake has 21 layers of tables with 50 columns. Each table reads two tables of the layer before; three
columns in four are copies, and the rest take from both parents.
"""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.processes import HARVESTER, measure
from harvester.lake.store import open_store
from harvester.lake.transaction import Transaction

LEVELS = 20
COLUMNS = 50
EDGES_A_TABLE = COLUMNS * 5 // 4

EDGES = """
CREATE MACRO name(layer, number) AS printf('dw.layer%02d.table%06d', layer, number);
CREATE VIEW made AS
SELECT
    'dw' AS source_system,
    name(layer - 1, (hash(layer, number, parent) % {width})::BIGINT) AS source_table,
    'column' || hash(layer, number, position, parent) % {columns} AS source_column,
    'dw' AS target_system, name(layer, number) AS target_table, 'column' || position AS target_column,
    'direct' AS kind, if(mixed, 'transformation', 'identity') AS transform,
    if(mixed, 'coalesce(' || source_table || '.' || source_column || ', 0)', NULL) AS expression,
    'parsed' AS evidence, TIMESTAMPTZ '2026-11-01' AS first_seen, first_seen AS valid_from,
    target_table AS opened_by, target_table AS activity_id
FROM (
    SELECT *, hash(layer, number, position) % 4 = 0 AS mixed
    FROM range(1, {levels} + 1) AS _(layer), range({width}) AS __(number), range({columns}) AS ___(position)
), range(2) AS ____(parent)
WHERE mixed OR parent = position % 2
"""
RECURSIVE = """
WITH RECURSIVE reached(table_name, column_name, depth) AS (
    SELECT '{table}', '{column}', 0
    UNION
    SELECT {far}_table, {far}_column, depth + 1
    FROM reached JOIN column_edges ON {near}_table = table_name AND {near}_column = column_name
)
SELECT table_name, column_name, min(depth) AS depth FROM reached WHERE depth > 0 GROUP BY ALL
"""


def build(lake: Path, edges: int) -> None:
    with Transaction(open_store(lake)) as txn:
        width = max(2, edges // LEVELS // EDGES_A_TABLE)
        txn.db.execute(EDGES.format(width=width, levels=LEVELS, columns=COLUMNS))
        txn.append("edges", "FROM made", "dw")
        tables = "source_system, source_table, target_system, target_table"
        txn.append("links", f"SELECT DISTINCT {tables} FROM made", "dw")
        last_run = "activity_id, valid_from AS last_seen, opened_by AS query_id"
        txn.append("activity", f"SELECT DISTINCT {last_run} FROM made", "dw")
        txn.append("systems", "SELECT 'duckdb' AS dialect", "dw")
        txn.commit({}, {})


def _answer(*arguments: str | Path) -> Any:
    return json.loads(subprocess.run([HARVESTER, *arguments], check=True, stdout=subprocess.PIPE).stdout)


def compare(lake: Path) -> Iterator[tuple[str, str]]:
    """Each question, from its end of one path through all the layers, and how it did."""
    options = ("--lake", lake, "--format", "json")
    roomy = lake.with_name("roomy.yaml")
    roomy.write_text("memory_limit: 4GB")  # the recursive CTE does not fit in the default
    table, column = f"dw.layer{LEVELS}.table000000", "column0"
    for question, near, far in (("upstream", "target", "source"), ("impact", "source", "target")):
        walk = (question, f"{table}.{column}", *options)
        query = RECURSIVE.format(table=table, column=column, near=near, far=far)
        recursive = ("sql", query, "--config", roomy, *options)
        reached = _answer(*walk)["columns"]
        found, expected = (
            {(row["table_name"], row["column_name"], row["depth"]) for row in rows}
            for rows in (reached, _answer(*recursive))
        )
        if found != expected:
            raise SystemExit(f"{question} and the recursive CTE disagree")
        ours, theirs = (
            min(measure(HARVESTER, *walk).wall for _ in range(3)),
            measure(HARVESTER, *recursive).wall,
        )
        yield question, f"{theirs / ours:.0f} times ({ours:.1f} and {theirs:.0f} s), {len(found):,} columns"
        table, column = reached[-1]["table_name"], reached[-1]["column_name"]
