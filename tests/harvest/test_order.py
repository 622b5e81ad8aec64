"""Any split, order or repetition of a log gives the same lake as the whole."""

import random
from datetime import timedelta
from itertools import count, pairwise

import pytest

from tests.support.lakes import START, Warehouse
from tests.support.random_logs import DIALECTS, catalog_of, log_of

VIEWS = ("column_edges", "edge_history", "gaps", "queries", "column_reads", "store.changes", "store.lives")


def contents(warehouse):
    """A catalog file takes effect when it is harvested, which is at another time for each lake."""
    row = "replace(v::VARCHAR, (SELECT min(observed_at)::VARCHAR FROM store.listings), 'when listed')"
    query = " UNION ALL ".join(f"SELECT '{view}' AS view, {row} AS row FROM {view} AS v" for view in VIEWS)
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


def check(tmp_path, dialect, pieces):
    whole, by_pieces = (Warehouse(tmp_path / name, dialect, tables=catalog_of(dialect)) for name in "12")
    rows = {row["query_id"]: row for piece in pieces for row in piece}
    whole.harvest(rows=sorted(rows.values(), key=lambda row: row["timestamp"]))
    for piece in pieces:
        by_pieces.harvest(rows=piece)
    expected = contents(whole)
    assert any(view == "edge_history" for view, _ in expected)
    assert contents(by_pieces) == expected


@pytest.mark.parametrize("dialect", DIALECTS)
def test_pieces_give_the_same_as_the_whole(tmp_path, dialect):
    rng = random.Random(dialect)
    check(tmp_path, dialect, pieces_of(log_of(rng.sample(range(2**30), 90)), rng))


def job(session, *queries, **more):
    return [{"query": query, "session_id": session} | more for query in queries]


LOAD = "insert into t select x from a"
# Each job's last query comes with the next harvest, and changes what the others meant.
JOBS = {
    "snowflake": [
        job("scratch", "create table s as select x from a", "insert into u select x from s", "drop table s"),
        job("undone", "begin", LOAD, "rollback"),
        job("by id", "insert into v select y from a", "rollback", transaction_id="7"),
        job(
            "retaken",
            "create table r as select x from b",
            "alter table b rename to c",
            "create table b (x int)",
        ),
    ],
    "bigquery": [
        [
            *job("script", "insert into t (x) values (top)", parent_id="q01"),
            *job("script", "declare top default (select max(x) from a); insert into t (x) values (top)"),
        ],
        [
            *job("other", "declare top default (select max(y) from b); insert into u (x) values (top)"),
            *job("other", "insert into u (x) values (top)", parent_id="q02"),
        ],
    ],
    "postgres": [
        job("kept", "begin", LOAD, "commit"),
        job("idle", "begin", "insert into u select x from a"),
        job("script", "begin; insert into v select y from a", "commit"),
    ],
}


@pytest.mark.parametrize("dialect", JOBS)
def test_a_harvest_may_end_anywhere_in_a_job(tmp_path, dialect):
    pieces, times = [[]], (START + timedelta(minutes=n) for n in count())
    for queries in JOBS[dialect]:
        timed = zip(queries, times, strict=False)
        *first, last = (row | {"query_id": f"q{at:%M}", "timestamp": at.isoformat()} for row, at in timed)
        pieces[-1] += first
        pieces.append([last])
    check(tmp_path, dialect, pieces)
