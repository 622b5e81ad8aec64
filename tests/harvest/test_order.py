"""Any split, order or repetition of a log gives the same lake as the whole."""

import random
from itertools import pairwise

import pytest
from hypothesis import HealthCheck, given, settings

from tests.support.lakes import Warehouse
from tests.support.random_logs import DIALECTS, SEEDS, catalog_of, logs

VIEWS = ("column_edges", "edge_history", "gaps", "queries", "column_reads", "store.changes", "store.lives")


def contents(warehouse):
    query = " UNION ALL ".join(
        f"SELECT '{view}' AS view, v::VARCHAR AS row FROM {view} AS v" for view in VIEWS
    )
    return sorted(warehouse.sql(query))


def pieces_of(rows, rng):
    """Pieces that overlap, a few rows that come late, and all of it in any order."""
    late = set(rng.sample(range(len(rows) // 2, len(rows)), 3))
    cuts = [0, *sorted(rng.sample(range(1, len(rows)), 3)), len(rows)]
    pieces = [
        [rows[i] for i in range(max(0, start - rng.randrange(4)), end) if i not in late]
        for start, end in pairwise(cuts)
    ]
    pieces.append([rows[i] for i in late])
    if rng.random() < 0.5:
        rng.shuffle(pieces)
    return [rng.sample(piece, len(piece)) for piece in pieces if piece]


@pytest.mark.parametrize("dialect", DIALECTS)
@settings(max_examples=3, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(rows=logs(40, 60), seed=SEEDS)
def test_pieces_give_the_same_as_the_whole(tmp_path_factory, dialect, rows, seed):
    whole, pieces = (
        Warehouse(tmp_path_factory.mktemp("lake"), dialect, tables=catalog_of(dialect)) for _ in "12"
    )
    whole.harvest(rows=rows)
    for piece in pieces_of(rows, random.Random(seed)):
        pieces.harvest(rows=piece)
    expected = contents(whole)
    assert any(view == "edge_history" for view, _ in expected)
    assert contents(pieces) == expected
