"""Plain reads are resolved after the replay. What came after a read must not change what it read."""

import pytest

from tests.support.lakes import Warehouse

TABLES = {f"DB.PUBLIC.{name}": ["X", "Y"] for name in "AB"} | {"DB.PUBLIC.C": ["X"]}


@pytest.fixture(scope="module")
def snowflake(tmp_path_factory):
    warehouse = Warehouse(tmp_path_factory.mktemp("reads"), tables=TABLES)

    def read(query_id, query, session_id="reader"):
        warehouse.run(query, query_id=query_id, session_id=session_id)

    def job(*queries):
        warehouse.run(*queries, session_id="job")

    read("before scratch", "select x from s")
    job("create table s as select x from a")
    read("half filled", "select x from s")
    job("insert into s select y from b", "insert into t select x from s")
    read("filled", "select x from s")
    job("drop table s")
    read("after scratch", "select x from s")

    job("create function total() returns int as $$ select max(hash(*)) from c $$")
    read("narrow", "select total()")
    job("create or replace table c (x int, y int)")
    read("wide", "select total()")
    job("create or replace table c (y int)")
    job("create or replace function total() returns int as $$ select max(y) from b $$")
    read("redefined", "select total()")

    job("create function broken() returns int as $$ select ) x $$")
    read("plain", "select broken()")
    read("temp", "create temp table tmp (x int)", "stateful")
    read("replayed", "select broken()", "stateful")

    read("schema", "create schema other", "builder")
    read("in new schema", "select x from z", "builder")
    warehouse.harvest()
    return warehouse


def reads(warehouse):
    query = (
        "SELECT query_id, string_agg(lower(table_name[4:] || '.' || column_name), ' ' ORDER BY table_name, "
        "column_name) FROM column_reads GROUP BY ALL"
    )
    return dict(warehouse.sql(query))


def test_each_goes_by_its_own_time(snowflake):
    expected = {
        "before scratch": "public.s.x",
        "half filled": "public.a.x",
        "filled": "public.a.x public.b.y",
        "after scratch": "public.s.x",
        "narrow": "public.c.x",
        "wide": "public.c.x public.c.y",
        "redefined": "public.b.y",
        "in new schema": "other.z.x",
    }
    found = reads(snowflake)
    assert {query_id: found.get(query_id) for query_id in expected} == expected


def test_a_routine_last_ran_when_a_read_last_called_it(snowflake):
    query = (
        "SELECT query_id FROM queries WHERE ended_at IN "
        "(SELECT last_run FROM store.routines WHERE routine_name LIKE '%TOTAL') ORDER BY ended_at"
    )
    assert snowflake.sql(query) == [("wide",), ("redefined",)]


def test_a_read_has_the_gaps_of_its_functions_in_any_session(snowflake):
    query = (
        "SELECT query_id FROM internal.run_readings JOIN store.readings USING (reading_id) WHERE reason <> ''"
    )
    assert {("plain",), ("replayed",)} <= set(snowflake.sql(query))


def test_a_schema_on_the_search_path_counts_while_it_exists(tmp_path):
    warehouse = Warehouse(tmp_path, "postgres", schema="etl?,public")
    warehouse.run("select x from a", query_id="before", session_id="reader")
    warehouse.run("create schema etl", session_id="job")
    warehouse.run("select x from a", query_id="after", session_id="reader")
    warehouse.harvest()
    assert reads(warehouse) == {"before": "public.a.x", "after": "etl.a.x"}
