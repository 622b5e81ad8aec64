"""A replay from a checkpoint gives what a replay from the start does, and lifetimes are well formed."""

import random
from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import HealthCheck, given, settings

from harvester.dialects import rules
from harvester.harvest.facts import in_order
from harvester.lineage.model import Column, TableSchema
from harvester.replay.events import DAY, HOUR, Checkpoint, Listing
from harvester.replay.rows import COLUMNS, settled_before
from harvester.replay.scratch import Revised
from harvester.replay.transactions import Transactions
from tests.support.random_logs import DIALECTS, SEEDS, catalog_of, logs
from tests.support.replays import logged, replayed


def is_settled(table, row, before):
    if table == "changes":
        ended = row["undone_at"] if row["change"].endswith(("dropped", "renamed")) else row["changed_at"]
    else:
        ended = row.get("valid_to")
    return ended is not None and ended <= before


def listings_among(runs, dialect, rng):
    """What some catalogs say, whether or not the log agrees."""
    fold, last = rules(dialect).fold, {}
    for run in runs[:: rng.randrange(5, 30)]:
        table, names = fold(f"db.public.{rng.choice('atuw')}"), rng.sample("xyz", rng.randrange(4))
        schema = TableSchema(table, tuple(Column(fold(name)) for name in names)) if names else None
        missed = frozenset(map(fold, rng.choice(["", "", "y"])))
        yield Listing(run.at + 1, table, schema, last.get(table), rng.random() < 0.5, missed=missed)
        last[table] = schema


@pytest.mark.parametrize("dialect", DIALECTS)
@settings(max_examples=30, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(rows=logs(30, 80), percent=SEEDS.map(lambda seed: seed % 100))
def test_a_checkpoint_changes_nothing(dialect, rows, percent):
    runs, tables = [logged(row, dialect) for row in rows], catalog_of(dialect)
    runs = list(in_order(runs, listings_among(runs, dialect, random.Random(percent))))
    rng = random.Random(percent)
    at = runs[len(runs) * percent // 100].at + rng.choice([0, 1, HOUR])
    # A harvest goes back to the start of a transaction that new rows continue: see tests/harvest.
    horizon = at + rng.choice([0, 0, HOUR, DAY])
    known = [run for run in runs if run.at < horizon]
    while len(known) < len(runs) and is_in_transaction(known, dialect):
        known = runs[: len(known) + 1]
    try:
        check(dialect, tables, runs, known, Checkpoint(at))
    except Revised as revised:
        assert revised.at < at and len(known) < len(runs)
        check(dialect, tables, runs, runs, Checkpoint(at))


def is_in_transaction(runs, dialect):
    stage = Transactions(rules(dialect), {})
    return bool(list(stage.statements(runs)) and stage.sessions)


def check(dialect, tables, runs, known, checkpoint):
    outcomes, whole = replayed(dialect, tables, runs)
    _, first = replayed(dialect, tables, known, checkpoints=[checkpoint])
    rest = [run for run in runs if run.at >= checkpoint.at]
    later, second = replayed(dialect, tables, rest, checkpoint.differences)

    assert later.items() <= outcomes.items()
    for table in COLUMNS:
        kept = [row for row in first[table] if is_settled(table, row, settled_before(checkpoint.at))]
        assert Counter(map(str, kept + second[table])) == Counter(map(str, whole[table])), table

    assert "\\x00" not in str((outcomes, whole["doubts"], whole["changes"]))  # the mark of a temporary table
    lifetimes = {}
    for edge in whole["edges"]:
        assert "\0" not in f"{edge['source_table']}{edge['target_table']}"
        lifetimes.setdefault(tuple(edge.values())[:6], []).append(
            (edge["valid_from"], edge["valid_to"] or 2**62)
        )
    for spans in lifetimes.values():
        assert all(a <= b for a, b in pairwise(time for span in sorted(spans) for time in span))
