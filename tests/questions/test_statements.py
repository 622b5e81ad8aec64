"""What questions read from SQL itself, and the spellings that merely look like it."""

import subprocess
import sys
from datetime import timedelta

import pytest

from harvester.questions.statements import WriteShape, is_statistic, verb_of
from harvester.replay.expressions import outer_cast


@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [
        ("postgres", "delete from t", True),
        ("postgres", "delete from t where a = ?", False),
        ("postgres", "delete from t using s where s.a = t.a", False),
        ("postgres", "with old as (select a from s where a > ?) delete from t", True),
        ("postgres", 'delete from t returning "using", "where"', True),
        ("postgres", "with moved as (delete from s returning a) insert into t select a from moved", False),
        ("postgres", "begin; truncate t; insert into t select a from s; commit", True),
        ("postgres", "truncate s; insert into t select a from u", False),
        ("postgres", "create temp table s as select a from u; insert into t select a from s", False),
        ("bigquery", "delete from t where true", True),
        ("bigquery", "if (select count(*) from s) > ? then truncate table t; end if", False),
        ("snowflake", "create or replace table t as select a from s", True),
        ("snowflake", "create table t__dbt_tmp as select a from s", True),
        ("snowflake", "create or replace table t as select )( from s", True),
        ("snowflake", "create table if not exists t as select )( from s", False),
        ("snowflake", "create table if not exists t as select a from s", False),
        ("snowflake", "create or alter table t (a int)", False),
        ("snowflake", "insert into t select )( from s", False),
        ("snowflake", "drop table t", True),
        ("spark", "insert overwrite table t select a from s", True),
        ("spark", "insert overwrite table t partition (day = ?) select a from s", False),
    ],
)
def test_whether_a_statement_replaces_a_table(dialect, sql, expected):
    assert WriteShape(sql, dialect).replaces("db.public.t") is expected


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("update t set a = ?, b = c where d > ?", {"a", "b"}),
        ('update t set "delete" = ? where s.insert > ?', {"delete"}),
        ("update t set a = insert(a, ?, ?, ?)", {"a"}),
        ("update s set b = ?; update t set a = ?", {"a"}),
        ("merge into t using s on s.k = t.k when matched then update set a = s.a", {"a"}),
        (
            "merge into t using s on s.k = t.k when matched then update set a = ? when matched then delete",
            None,
        ),
        ("insert into t select a from s", None),
    ],
)
def test_the_columns_that_an_update_sets(sql, expected):
    assert WriteShape(sql, "snowflake").columns_set("DB.PUBLIC.T") == expected


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        (
            "select distinct a from s left outer join u on a = b limit ?",
            ["LEFT JOIN", "LIMIT", "SELECT DISTINCT"],
        ),
        ("select a from s union all select a from u", []),
        (
            "select a from s union distinct select a from u except distinct (select a from v)",
            ["EXCEPT", "UNION"],
        ),
        ("select * except (a) from s", []),
        ("select `limit`, s.union, `left join`, left(a, ?) from s", []),
    ],
)
def test_the_keywords_that_decide_rows(sql, expected):
    assert sorted(WriteShape(sql, "bigquery").row_words.elements()) == expected


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("INSERT into t select ?", "insert"),
        ("(select a from s)", "select"),
        ("with old as (select a from s) delete from t using old", "delete"),
    ],
)
def test_the_verb(sql, expected):
    assert verb_of(sql, "postgres") == expected


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("CAST(a AS NUMBER(5, 2))", "NUMBER(5, 2)"),
        ("TRY_CAST(CAST(a AS INT) AS TEXT)", "TEXT"),
        ('CAST("a)" AS INT)', "INT"),
        ("CAST(a AS INT) + CAST(b AS INT)", None),
        ("a", None),
    ],
)
def test_the_cast_around_an_expression(expression, expected):
    assert outer_cast(expression) == expected


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("COUNT(DISTINCT email)", True),
        ('SUM("max(x)")', True),
        ("MAX(email) || COUNT(*)", False),
        ("LISTAGG(email, ?)", False),
        ("MY_PICK(CAST(email AS VARCHAR(9)))", False),
    ],
)
def test_an_aggregate_that_holds_nobodys_value(expression, expected):
    assert is_statistic(expression, "snowflake") is expected


def test_why_takes_effects_from_the_lake_without_loading_the_parser(warehouse):
    for day in (1, 2, 3):
        warehouse.run("create or replace table t as select x from s", at=f"2026-03-0{day}")
        if day > 1:
            warehouse.run("update t set x = 0 where x < 0", user=f"sam{day}", after=timedelta(hours=1))
    warehouse.harvest()
    script = (
        "import sys, harvester; suspects = harvester.Lake(sys.argv[1]).why('t.x').suspects;"
        "print([suspect.user_name for suspect in suspects], 'sqlglot' in sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", script, warehouse.lake], capture_output=True, text=True)
    assert printed.stdout == "['sam3'] False\n", printed.stderr
