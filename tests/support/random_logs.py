"""Logs in which a few tables are built, emptied, renamed and rebuilt in every way."""

import random
from datetime import timedelta

from hypothesis import strategies as st

from harvester.dialects import rules
from tests.support.lakes import START

DIALECTS = ("snowflake", "postgres", "bigquery", "databricks")
# Made of bits: hypothesis takes some integers from whatever modules are imported, which no seed fixes.
SEEDS = st.tuples(*[st.booleans()] * 16).map(hash)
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
        [f"create or replace procedure p{t}() begin insert into {t} {select}; call p{u}(); end"],
        [f"create or replace procedure p{t}() language sql as $$ truncate {t}; insert into {t} {select} $$"],
        [rng.choice([f"call p{t}()", f"call p{t}()", f"drop procedure p{t}()"])],
        [f"create or replace function f(k int) returns int as $$ select max(x) + k from {source} $$"],
        [f"create or replace view {t} as select f(y) as x, y from {source}"],
        [f"create trigger g{t} after insert on {t} for each row insert into {u} (x) values (new.y)"],
    ]


def loose_statement(rng):
    """One that need make no sense after those before it, as in a log with holes."""
    t, u, v = rng.choices(["t", "u", "w", "a", "other.t", "s_20260301", "s_20260302"], k=3)
    c, d = rng.choices("xyz", k=2)
    select = f"select {rng.choice(['*', 'x, y', 'y as x, x * 2 as y', 'count(*) as x'])} from {u}"
    select += rng.choice(["", "", f" where y in (select x from {v})"])
    kind = rng.choice(["table", "temp table", "view", "temp view", "table if not exists", "or replace table"])
    schemas = [
        "drop schema other",
        "undrop schema other",
        "alter schema other rename to o",
        "use schema other",
    ]
    schemas += ["alter schema public swap with other", "create schema other clone public"]
    return rng.choice(
        [
            *(f"create {kind} {t} {body}" for body in (f"as {select}", f"as {select}", "(x int, y int)")),
            f"create temp table {t} on commit drop as {select}",
            f"create table {t} (x int, y int generated always as (x * 2) stored)",
            f"create table {t} clone {u}",
            *(f"insert into {t} {rest}" for rest in (select, select, "select ) x")),
            f"update {t} set {c} = {d} + 1",
            *(f"{verb} table {t}" for verb in ("truncate", "drop", "undrop")),
            f"drop table {t} cascade",
            *(f"alter table {t} {how} {u}" for how in ("rename to", "swap with")),
            *(
                f"alter table {t} {how}"
                for how in (f"rename column {c} to {d}", f"drop column {c}", f"add {c} int")
            ),
            *("begin", "commit", "rollback", "savepoint p", "rollback to savepoint p"),
            rng.choice(schemas),
            select,
        ]
    )


def log_of(seeds):
    """A job for each seed, in a session of its own, or some loose statements in one that they all share."""
    rows, now = [], START
    for number, rng in enumerate(map(random.Random, seeds)):
        now += rng.choice(PAUSES)
        is_job = rng.random() < 0.6
        session = number if is_job else "loose"
        for query in rng.choice(jobs(rng)) if is_job else [loose_statement(rng) for _ in range(3)]:
            now += rng.choices(PAUSES, [12, 3, 1, 1, 0])[0]
            row = {"query_id": f"q{len(rows) + 1}", "query": query, "timestamp": now.isoformat()}
            rows.append(row | {"user": "etl", "session_id": str(session)})
    return rows


def logs(fewest_jobs, most_jobs):
    """A strategy. A log that fails a test shrinks job by job."""
    return st.lists(SEEDS, min_size=fewest_jobs, max_size=most_jobs, unique=True).map(log_of)
