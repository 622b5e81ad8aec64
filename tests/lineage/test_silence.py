"""A statement ends with neither edge nor gap only if it is known to move no data."""

from pathlib import Path

import pytest

from harvester import analyze
from harvester.masking.mask import mask

TABLES = {"db.public.s": ["id", "a", "b"], "db.public.t": ["id", "a", "b"]}
HARMLESS = [line.split(" ", 1) for line in (Path(__file__).parent / "harmless.txt").read_text().splitlines()]


def harvested(sql, dialect):
    return analyze(mask(sql, dialect), dialect, "db", "public", TABLES)


def gaps_of(sql, dialect):
    gaps = harvested(sql, dialect).gaps
    return {((gap.table_name or "?").lower().removeprefix("db.public."), gap.reason) for gap in gaps}


@pytest.mark.parametrize(("dialect", "sql"), HARMLESS)
def test_everyday_administration_gives_no_gap(dialect, sql):
    lineage = harvested(sql, dialect)
    assert (lineage.edges, lineage.gaps) == ([], [])


@pytest.mark.parametrize(
    ("dialect", "sql", "table", "reason"),
    [
        ("snowflake", "create gadget g as select a from s", "?", "not_understood"),
        ("snowflake", "drop gadget g", "?", "not_understood"),
        ("snowflake", "create pipe p auto_ingest = true", "?", "not_understood"),
        ("snowflake", "create table u (a int) seeded_by = (select a from s)", "u", "not_understood"),
        ("snowflake", "create table u from backup set b identifier 'x'", "u", "sources_unknown"),
        ("postgres", "create table u as sample of s", "u", "not_understood"),
        ("postgres", "create view u as s", "u", "not_understood"),
        ("postgres", "alter table t absorb from s", "t", "not_understood"),
        ("postgres", "create subscription x connection 'a' publication p", "?", "not_understood"),
        ("postgres", "drop owned by etl", "?", "not_understood"),
        ("postgres", "refresh materialized view concurrently m", "m", "schema_unknown"),
        ("databricks", "create table u using jdbc options (dbtable 'x')", "u", "sources_unknown"),
        ("clickhouse", "create table u as t engine = Distributed(c, db, t)", "u", "sources_unknown"),
        ("oracle", "flashback table t to before drop", "t", "sources_unknown"),
        ("tsql", "restore database d from disk = 'd.bak'", "?", "sources_unknown"),
        ("duckdb", "copy from database a to b", "?", "not_understood"),
    ],
)
def test_what_may_move_data_unseen_is_a_gap(dialect, sql, table, reason):
    assert gaps_of(sql, dialect) == {(table, reason)}


@pytest.mark.parametrize(
    "first",
    [
        "analyze t",
        "commit",
        "create index i on t (a)",
        "create table w (a int references t on update set null)",
        "delete from t",
        "drop table if exists w",
        "grant select, insert on t to etl",
        "insert into t (a) values (1) on conflict do nothing",
        "truncate t",
    ],
)
@pytest.mark.parametrize("second", ["insert into u select a from s", "create table u as select a from s"])
def test_a_statement_after_a_missed_separator_is_a_gap_on_its_own_table(first, second):
    assert gaps_of(f"{first}\n{second}", "postgres") == {("u", "not_understood")}


def test_a_policy_reads_the_tables_in_its_query():
    lineage = harvested("create policy p on t using (exists (select 1 from s))", "postgres")
    assert (lineage.reads, lineage.gaps) == ([("db.public.s", None)], [])


def test_a_read_of_a_partition_or_a_child_is_one_of_its_parent():
    made = "create table p partition of t default; create table c (x int) inherits (s);"
    reads = harvested(f"{made} select a from p; select b, x from c", "postgres").reads
    assert reads == [("db.public.c", "b"), ("db.public.c", "x"), ("db.public.s", "b"), ("db.public.t", "a")]


def test_quoted_names_that_differ_only_in_case_are_kept_apart():
    sql = """create table w ("Id" int, id int); create table "W" (id int); drop table if exists "S";
        create table u as select w."Id" as big, w.id as small, o.id as other from w, "W" o, s"""
    edges = harvested(sql, "postgres").edges
    assert {(e.source_table, e.source_column, e.target_column) for e in edges if e.source_column} == {
        ("db.public.w", "Id", "big"),
        ("db.public.w", "id", "small"),
        ("db.public.W", "id", "other"),
    }
