"""The rules of time that need a lake: views, reads, catalogs. The others are in tests/replay/cases."""

from datetime import timedelta

import pytest

from harvester import analyze
from tests.support.lakes import Warehouse

TABLES = {"DB.PUBLIC.A": ["X", "Y"], "DB.PUBLIC.B": ["X", "Y"]}
HOURS = timedelta(hours=2)


@pytest.fixture
def warehouse(tmp_path):
    return Warehouse(tmp_path, tables=TABLES)


def dbt(sql, node="model.shop.t"):
    return f'{sql} /* {{"app": "dbt", "node_id": "{node}"}} */'


def history(warehouse):
    query = """SELECT lower(source_table[11:] || '.' || source_column || ' > ' || target_table[11:]),
               valid_to IS NULL FROM edge_history WHERE kind = 'direct' ORDER BY ALL"""
    return warehouse.sql(query)


def test_replacing_ends_the_edges_that_it_does_not_repeat(warehouse):
    warehouse.run("create table t as select a.x, b.y from a, b")
    between = warehouse.now + timedelta(hours=1)
    warehouse.run("create or replace table t as select x, y from a", after=HOURS)
    warehouse.harvest()
    assert history(warehouse) == [("a.x > t", True), ("a.y > t", True), ("b.y > t", False)]
    assert warehouse.edges("--as-of", between.isoformat()) == {"a.x > t.x", "b.y > t.y"}


@pytest.mark.parametrize(
    "changes",
    [
        ["drop column x", "rename column n to x"],
        ["rename column x to old", "rename column n to x", "drop column old"],
    ],
)
def test_a_column_replaced_by_its_copy_keeps_its_sources_and_readers(changes):
    statements = [
        "create table t as select x from a",
        "create table u as select x from t",
        "alter table t add column n int",
        "update t set n = x * 100",
        *(f"alter table t {change}" for change in changes),
    ]
    edges = analyze("; ".join(statements), dialect="postgres").edges
    assert {(e.source_table, e.source_column, e.target_table, e.target_column) for e in edges} == {
        ("a", "x", "t", "x"),
        ("t", "x", "u", "x"),
    }


def test_silence_ends_nothing_but_makes_stale(warehouse):
    warehouse.run("create table t as select x from a", "create view v as select x from a")
    warehouse.run("create table u as select x from a", after=timedelta(days=91))
    warehouse.harvest()
    assert warehouse.sql("SELECT target_table[11:], stale FROM column_edges ORDER BY 1") == [
        ("T", True),
        ("U", False),
        ("V", False),
    ]


def test_failed_and_rolled_back_statements_are_recorded_and_give_no_edge(warehouse):
    warehouse.run("insert into f select x from a", status="failed")
    warehouse.run("begin", "insert into r select x from a", "rollback", session_id="1")
    warehouse.run("begin", "insert into c select y from a", "commit", session_id="1")
    summary = warehouse.harvest()
    assert warehouse.edges() == {"a.y > c.y"}
    assert warehouse.sql(
        "SELECT target_table[11:], status FROM queries WHERE text LIKE 'insert%' ORDER BY 1"
    ) == [
        ("C", "success"),
        ("F", "failed"),
        ("R", "rolled_back"),
    ]
    assert ("q1",) not in warehouse.sql("SELECT query_id FROM column_reads")
    assert (summary["failed"], summary["with_lineage"], summary["no_lineage"]) == (2, 1, 4)


def test_a_write_that_cannot_be_parsed_keeps_the_edges_and_gives_a_gap(warehouse):
    warehouse.run(dbt("create table t as select x from a"))
    warehouse.run(dbt("create or replace table t as select x y z from ) b"), after=HOURS)
    warehouse.harvest()
    assert "a.x > t.x" in warehouse.edges()
    assert warehouse.sql("SELECT table_name, reason FROM gaps") == [("DB.PUBLIC.T", "not_understood")]
    warehouse.run(dbt("insert into t select x from b"), after=HOURS)
    warehouse.harvest()
    assert warehouse.edges() == {"b.x > t.x"}
    assert warehouse.sql("FROM gaps") == []


def test_reads_and_filters_pass_through_scratch(warehouse):
    warehouse.run("create table s as select sum(x) as v from a where y > 1", session_id="1")
    reader = warehouse.run("select v from s", session_id="2")
    warehouse.run("insert into t select v from s", "drop table s", session_id="1")
    warehouse.harvest()
    assert warehouse.sql("SELECT source_column, transform FROM column_edges ORDER BY 1") == [
        ("X", "aggregation"),
        ("Y", "filter"),
    ]
    reads = warehouse.sql(f"SELECT table_name, column_name FROM column_reads WHERE query_id = '{reader}'")
    assert reads == [("DB.PUBLIC.A", "X")]


def test_edges_follow_a_rename_and_history_survives(warehouse):
    warehouse.run("create table t as select x from a", "create table u as select x from t")
    before = warehouse.now
    warehouse.run("alter table t rename to n", "alter table n rename column x to z", after=HOURS)
    warehouse.harvest()
    assert warehouse.edges() == {"a.x > n.z", "n.z > u.x"}
    assert warehouse.edges("--as-of", before.isoformat()) == {"a.x > t.x", "t.x > u.x"}
    assert warehouse.sql(f"SELECT DISTINCT first_seen <= '{before}' FROM column_edges") == [(True,)]


def test_date_shards_are_one_table_and_a_dated_backup_is_not(tmp_path):
    tables = {"p.d.a": ["x"], "p.d.b": ["x"], "p.d.hits_20260101": ["x"], "p.d.hits_20260102": ["x"]}
    warehouse = Warehouse(tmp_path, "bigquery", "p", "d", tables | {"p.d.b_backup_20260101": ["x"]})
    warehouse.run(
        "create table ev_20260301 as select x from a", "create table ev_20260302 as select x from b"
    )
    warehouse.run("drop table ev_20260301", "create table a_20260301 as select * from a", after=HOURS)
    warehouse.run("create table t as select * from hits_20260101")
    warehouse.run("create table b_bak_20260301 as select x from b_backup_20260101")
    warehouse.harvest()
    assert warehouse.edges() == {
        "a.x > ev_*.x",
        "b.x > ev_*.x",
        "a.x > a_20260301.x",
        "hits_*.x > t.x",
        "b_backup_20260101.x > b_bak_20260301.x",
    }
    assert warehouse.sql("SELECT table_name FROM catalog_columns WHERE table_name LIKE '%*'") == [
        ("p.d.hits_*",)
    ]


def test_statements_meet_the_schema_of_their_time(warehouse):
    warehouse.run("create table t (p int)")
    early = warehouse.run("select * from t", session_id="reader")
    warehouse.run("create table u as select * from t", "alter table t add column q int")
    late = warehouse.run("select * from t", session_id="reader")
    warehouse.harvest()
    assert warehouse.edges() == {"t.p > u.p"}
    reads = (
        f"SELECT query_id, column_name FROM column_reads WHERE query_id IN ('{early}', '{late}') ORDER BY ALL"
    )
    assert warehouse.sql(reads) == [(early, "P"), (late, "P"), (late, "Q")]


def test_a_catalog_that_comes_later_resolves_earlier_statements(tmp_path):
    warehouse = Warehouse(tmp_path)
    warehouse.run("create table t as select * from a")
    warehouse.run("select 1", after=timedelta(days=9))
    warehouse.harvest()
    assert warehouse.sql("SELECT reason FROM gaps WHERE table_name = 'DB.PUBLIC.T'") == [("schema_unknown",)]
    warehouse.tables = TABLES
    warehouse.harvest()
    assert warehouse.edges() == {"a.x > t.x", "a.y > t.y"}
    assert warehouse.sql("FROM gaps") == []
    assert warehouse.edges("--snapshot", "1") == {"a > t"}


@pytest.mark.parametrize("in_pieces", [False, True])
def test_logged_alters_are_undone_for_statements_older_than_the_catalog(tmp_path, in_pieces):
    warehouse = Warehouse(tmp_path, tables={f"DB.PUBLIC.{name}": ["X", "Y"] for name in "ABCD"})
    warehouse.run("create table t as select * from a", "create table u as select z from b")
    warehouse.run("create table v as select * from c", "create table w as select * from d")
    warehouse.run("select 1", after=timedelta(days=9))
    if in_pieces:
        warehouse.harvest()
    warehouse.run("alter table a add column y int", "alter table b drop column z")
    warehouse.run("alter table c rename column z to y", "create table late as select * from b")
    warehouse.run("alter table d rename column y to old", "alter table d add column y int")  # d's is older
    warehouse.harvest()
    assert warehouse.edges() == {
        *("a.x > t.x", "b.z > u.z", "c.x > v.x", "c.y > v.z"),
        *("d.x > w.x", "d.y > w.y", "b.x > late.x", "b.y > late.y"),
    }
    assert warehouse.sql("FROM gaps") == []


def test_a_call_is_a_gap_until_its_children_are_logged(warehouse):
    call = warehouse.run("call refresh()")
    warehouse.harvest()
    assert warehouse.sql("SELECT reason, query_id FROM gaps") == [("procedure_call", call)]
    warehouse.run("insert into t select x from a", parent_query_id=call, after=timedelta(seconds=-1))
    warehouse.harvest()
    assert (warehouse.edges(), warehouse.sql("FROM gaps")) == ({"a.x > t.x"}, [])


def test_no_expression_names_a_scratch_table_or_an_old_name(warehouse):
    warehouse.run("create temp table s_1a2b3c4d as select x from a")
    warehouse.run("insert into t select b.y from s_1a2b3c4d s join b on s.x = b.x")
    warehouse.run("alter table b rename to c", after=HOURS)
    warehouse.harvest()
    expressions = warehouse.sql("SELECT expression FROM column_edges WHERE kind = 'indirect'")
    assert [text.removeprefix("A.") for (text,) in expressions] == ["X = C.X", "X = C.X"]


def test_columns_keep_the_catalogs_spelling_when_their_table_is_made_anew(tmp_path):
    warehouse = Warehouse(tmp_path, tables={f"db.public.{name}": ["x", "y"] for name in "atuw"})
    warehouse.run("drop table t", "create table t as select x, y from a")
    warehouse.run("create table n as select x, y from t", "drop table u", "alter table n rename to u")
    warehouse.run("create or replace table w as select x from u", "alter table w add y int")
    warehouse.run("update w set y = u.y from u")
    warehouse.harvest()
    assert warehouse.sql("SELECT DISTINCT table_name FROM coverage WHERE state <> 'traced'") == [
        ("db.public.a",)
    ]
    assert warehouse.sql("SELECT DISTINCT source_column FROM column_edges ORDER BY 1") == [("x",), ("y",)]
