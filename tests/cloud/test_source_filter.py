from datetime import UTC, datetime

import pyarrow as pa
import pytest

from harvester.settings import read_settings
from harvester_connectors.polling.source_filter import FilterSettings, SourceFilter


def kept(settings, **row):
    source_filter = SourceFilter.of(read_settings(FilterSettings, settings))
    return (
        len(source_filter.statements(pa.Table.from_pylist([{"database": "DEV", "schema": "S"} | row]))) == 1
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("insert into prod.s.t select a from dev.s.u", True),
        ("insert into t select a from prod.s.u", False),
        ('create or replace transient table if not exists "PROD".s.t as select 1', True),
        ("merge `prod.s.t` using u on true when matched then update set a = 1", True),
        ("alter table t rename to prod..t", True),
        ("/* into prod.s.t */ update t set a = 'into prod.s.t'", False),
        ("select a from t join prod.s.u using (a)", True),
        ("select a from t", False),
        ("rollback", True),
    ],
)
def test_a_statement_goes_by_its_tables_and_not_by_its_session(text, expected):
    assert kept({"include": {"databases": ["pr*"]}}, text=text) is expected


def test_a_hidden_text_goes_by_the_warehouses_record():
    only_prod = {"include": {"databases": "prod"}}
    assert kept(only_prod, record='{"writes": [{"table": "PROD.S.T"}], "reads": [["DEV.S.U", null]]}')
    assert not kept(only_prod, record='{"writes": [{"table": "DEV.S.T"}], "reads": [["PROD.S.U", null]]}')


def test_a_schema_may_be_named_with_its_database():
    settings = {"exclude": {"schemas": ["dev.s", "tmp_*"]}}
    names = ["t", "prod.s.t", "prod.tmp_1.t"]
    assert [kept(settings, text=f"drop table {name}") for name in names] == [False, True, False]


def test_a_default_schema_may_have_a_database_of_its_own():
    assert kept({"include": {"databases": "prod"}}, text="drop table t", schema="prod.s")


def test_the_writes_of_a_user_who_is_left_out_are_excused():
    source_filter = SourceFilter.of(read_settings(FilterSettings, {"exclude": {"users": "bot"}}))
    session = {"database": "DB", "schema": "S", "started_at": datetime(2026, 3, 2, 8, 59, tzinfo=UTC)}
    log = [
        ("ana", "insert into kept values (1)", 1),
        ("bot", "select a from u", 0),
        ("bot", "insert into t values (1)", None),
        ("bot", "insert into identifier(?) values (1)", 1),
    ]
    rows = [session | {"user_name": user, "text": text, "rows_written": n} for user, text, n in log]
    found = source_filter.excused(pa.Table.from_pylist(rows))
    assert [(row["table"], row["started_at"].hour, row["ended_at"].hour) for row in found] == [
        (None, 8, 9),
        ("DB.S.t", 8, 9),
    ]


def test_exclude_wins_over_include():
    settings = {"include": {"users": ["etl*"]}, "exclude": {"users": ["ETL_TEST"]}}
    assert [kept(settings, user_name=name) for name in ("ETL_1", "etl_test", "ANA")] == [True, False, False]


@pytest.mark.parametrize("size", [1, 3, 9])
def test_a_temporary_table_that_is_left_out_is_kept_once_a_kept_query_needs_it(size):
    source_filter = SourceFilter.of(read_settings(FilterSettings, {"exclude": {"schemas": "s"}}))
    log = [
        ("1", "create or replace temporary table first as select a from raw.u", True),
        ("2", "create temp table second as select a from raw.unused", False),
        ("1", "create temp table second (a int)", True),
        ("1", 'insert into dev.s."SECOND" select a from first', True),
        ("1", "insert into lasting select a from first", False),
        ("1", "insert into mart.t select a from raw.v, second", True),
        ("2", "insert into mart.t select a from raw.v", True),
        ("1", "insert into second select a from raw.too_late", False),
    ]
    rows = pa.Table.from_pylist([{"session_id": row[0], "text": row[1], "schema": "S"} for row in log])
    pages = [source_filter.statements(rows.slice(start, size)) for start in range(0, len(rows), size)]
    assert pa.concat_tables(pages)["text"].to_pylist() == [text for _, text, is_kept in log if is_kept]
