"""A replay from a checkpoint gives what a replay from the start does, and lifetimes are well formed."""

import random
import re
from collections import Counter
from datetime import datetime
from itertools import pairwise

import pytest

from harvester.dialects import rules
from harvester.harvest.facts import in_order, microseconds
from harvester.lineage.model import Column, Context, TableSchema
from harvester.replay.analyses import Analyses
from harvester.replay.catalog import FirstCatalog
from harvester.replay.events import DAY, Checkpoint, LoggedQuery, Shape
from harvester.replay.pipeline import Replay
from harvester.replay.rows import COLUMNS, settled_before
from harvester.scripts.part import Part
from tests.support.lakes import Warehouse
from tests.support.random_logs import CATALOG, random_log

TABLES = {name: TableSchema(name, tuple(map(Column, columns))) for name, columns in CATALOG.items()}
ANALYSES = Analyses()


def as_run(row, dialect):
    sql, node = row["query"], re.search(r"model\.\w+", row["query"])
    shape = Shape(sql, Context(dialect, "DB", ("PUBLIC",)), (Part(sql),))
    at = microseconds(datetime.fromisoformat(row["timestamp"]))
    return LoggedQuery(at, row["query_id"], shape, at, session=row["session_id"], writer=node and node[0])


def replayed(dialect, runs, start=None, checkpoints=()):
    replay = Replay(rules(dialect), FirstCatalog.of(rules(dialect), TABLES), ANALYSES, False, start)
    outcomes = {
        o.run.query_id: (o.outcome, o.targets, o.reading) for o in replay.run(in_order(runs, checkpoints))
    }
    rows = replay.rows()
    tables = {
        name: [dict(zip(COLUMNS[name], row, strict=True)) for row in getattr(rows, name)] for name in COLUMNS
    }
    return outcomes, tables


def is_settled(table, row, before):
    if table == "changes":
        ended = row["undone_at"] if row["change"].endswith(("dropped", "renamed")) else row["changed_at"]
    else:
        ended = row.get("valid_to")
    return ended is not None and ended <= before


@pytest.mark.parametrize("seed", range(120))
def test_a_checkpoint_changes_nothing(tmp_path, seed):
    rng, dialect = random.Random(seed), "postgres" if seed % 4 == 0 else "snowflake"
    runs = [as_run(row, dialect) for row in random_log(rng, Warehouse(tmp_path), sessions=60)]
    outcomes, whole = replayed(dialect, runs)

    checkpoint = Checkpoint(rng.choice(runs).at // DAY * DAY)
    known = [run for run in runs if run.at <= checkpoint.at + DAY]
    _, first = replayed(dialect, known, checkpoints=[checkpoint])
    later, second = replayed(dialect, [run for run in runs if run.at >= checkpoint.at], checkpoint)

    assert later.items() <= outcomes.items()
    for table in COLUMNS:
        kept = [row for row in first[table] if is_settled(table, row, settled_before(checkpoint.at))]
        assert Counter(map(str, kept + second[table])) == Counter(map(str, whole[table])), table

    lifetimes = {}
    for edge in whole["edges"]:
        assert "\0" not in f"{edge['source_table']}{edge['target_table']}"
        lifetimes.setdefault(tuple(edge.values())[:6], []).append(
            (edge["valid_from"], edge["valid_to"] or 2**62)
        )
    for spans in lifetimes.values():
        assert all(a <= b for a, b in pairwise(time for span in sorted(spans) for time in span))
