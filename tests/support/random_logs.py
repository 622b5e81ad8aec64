"""Logs in which a few tables are built, emptied, renamed and rebuilt in every way."""

import random
from datetime import timedelta

from hypothesis import strategies as st

from harvester.dialects import rules
from tests.support.lakes import START

DIALECTS = ("snowflake", "postgres", "bigquery", "databricks")
PAUSES = [
    timedelta(seconds=5),
    timedelta(minutes=20),
    timedelta(hours=3),
    timedelta(hours=14),
    timedelta(days=2),
]


def catalog_of(dialect):
    fold = rules(dialect).fold
    return {fold(f"db.public.{name}"): [fold("x"), fold("y")] for name in "ab"}


def jobs(rng):
    t, u = rng.sample(["t", "u", "w"], 2)
    source = rng.choice(["a", "b", u])
    select = f"select {rng.choice(['*', 'x, y', 'y as x, x * 2 as y'])} from {source}"
    stage = f"stage_{rng.getrandbits(32):08x}"
    node = f'/* {{"app": "dbt", "node_id": "model.{t}"}} */'
    return [
        [f"create or replace table {t} as {select}"],
        [f"create or replace view {t} as {select}"],
        [f"insert into {t} {select} {node}"],
        [f"insert into {t} {select}"],
        [f"truncate {t}", f"insert into {t} {select}"],
        [f"drop table {t}", rng.choice([f"undrop table {t}", f"create table {t} as {select}", "select 1"])],
        [
            f"create temp table {stage} as {select}",
            f"insert into {t} select * from {stage}",
            f"select * from {stage}",
        ],
        [f"create table s as {select}", f"insert into {t} select * from s", "drop table s"],
        [f"alter table {t} {rng.choice(['rename to', 'swap with'])} {u}"],
        [f"alter table {t} {rng.choice(['add column z int', 'drop column y', 'rename column x to k'])}"],
        [
            f"create table n clone {t}",
            "update n set x = x + 1",
            f"alter table n swap with {t}",
            "drop table n",
        ],
        ["begin", f"insert into {t} {select}", rng.choice(["commit", "rollback"])],
        [f"create or replace table {t} as select * from {t}"],
        [f"insert into {t} select x y z from ) a {node}"],
        ["use schema other", f"create table {t} as select x from db.public.a"],
        [select],
        [select],
    ]


def log_of(seeds):
    """A job for each seed, in a session of its own."""
    rows, now = [], START
    for session, rng in enumerate(map(random.Random, seeds)):
        now += rng.choice(PAUSES)
        for query in rng.choice(jobs(rng)):
            now += rng.choices(PAUSES, [12, 3, 1, 1, 0])[0]
            row = {"query_id": f"q{len(rows) + 1}", "query": query, "timestamp": now.isoformat()}
            rows.append(row | {"user": "etl", "session_id": str(session)})
    return rows


def logs(fewest_jobs, most_jobs):
    """A strategy. A log that fails a test shrinks job by job."""
    return st.lists(st.integers(0, 2**20), min_size=fewest_jobs, max_size=most_jobs, unique=True).map(log_of)
