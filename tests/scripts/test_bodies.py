import pytest

from harvester.masking.mask import mask
from harvester.scripts.bodies import MOST_PARTS
from harvester.scripts.routines import Parameter, definitions
from harvester.scripts.split import split_script, split_statements


def defined(sql, dialect):
    [definition] = definitions(mask(sql, dialect), dialect)
    return definition


@pytest.mark.parametrize(
    ("dialect", "head", "parameters"),
    [
        (
            "postgres",
            "function f(double precision, variadic v int[], out a t.x%type, b text = 'x') return 1",
            [
                Parameter("parameter__1", "in", "double precision"),
                Parameter("v", "in", "int[]", variadic=True),
                Parameter("a", "out", "t.x%type"),
                Parameter("b", "in", "text", optional=True),
            ],
        ),
        (
            "tsql",
            "proc [dbo].[f] @a int = 5, @b as varchar(9) output with execute as owner as return",
            [Parameter("a", "in", "int", optional=True), Parameter("b", "inout", "varchar(9)")],
        ),
        (
            "oracle",
            "procedure f (a in out nocopy clob) is begin null; end",
            [Parameter("a", "inout", "clob")],
        ),
        (
            "bigquery",
            "function `my-p.d.f`(s struct<a int64, b array<int64>>, n any type) as (n)",
            [Parameter("s", "in", "struct<a int64, b array<int64>>"), Parameter("n", "in", "any type")],
        ),
        ("duckdb", "macro f(a, b := 5) as a + b", [Parameter("a"), Parameter("b", optional=True)]),
    ],
)
def test_parameters(dialect, head, parameters):
    assert list(defined(f"create {head}", dialect).parameters) == parameters


@pytest.mark.parametrize(
    ("dialect", "sql", "runs_sql"),
    [
        ("postgres", "create function f() returns int as $$ return hunter2 $$ language plpython3u", True),
        ("postgres", "create function f() returns int as 'return hunter2' language 'plperl'", True),
        ("snowflake", "create procedure f() returns int language javascript as $$ return hunter2 $$", True),
        ("snowflake", "create function f() returns int language javascript as $$ return hunter2 $$", False),
        ("bigquery", "create function f() returns int64 language js as 'return hunter2'", False),
        ("hive", "create function f as 'com.hunter2.F'", False),
        ("tsql", "create procedure f as external name a.b.c", True),
        ("tsql", "create procedure f as begin insert t select a from", True),
        ("oracle", "create procedure f is begin if a then insert into t select a from s;", True),
    ],
)
def test_a_body_that_is_foreign_or_cut_off_is_not_read(dialect, sql, runs_sql):
    definition = defined(sql, dialect)
    assert (definition.body, definition.runs_sql) == (None, runs_sql)
    assert "hunter2" not in mask(sql, dialect)


def test_a_body_past_the_limit_is_not_read():
    assert definitions("create proc p as" + " exec q" * (MOST_PARTS + 1), "tsql")[0].body is None


@pytest.mark.parametrize(
    "sql",
    [
        "create table function (a int)",
        "create event table logs",
        "create view task as select 1",
        "alter task t resume",
        "alter procedure p() rename to q",
    ],
)
def test_other_statements_define_no_routine(sql):
    assert definitions(sql, "snowflake") == []


@pytest.mark.parametrize(
    ("dialect", "body"),
    [
        (
            "postgres",
            "language plpgsql as $f$ begin /* hunter2 */ raise 'hunter2'; return a || 'hunter2'; end $f$",
        ),
        ("postgres", "as 'select a from t where b = ''hunter2'' -- hunter2' language sql"),
        ("postgres", "language plpgsql as $$ declare q text := 'hunter2'; begin execute q; end $$"),
        ("postgres", "language plpgsql as $$ begin execute 'select ''' || 'hunter2' || ''''; end $$"),
        ("postgres", "language plpgsql as $$ begin execute 'select ''hunter2 ' || a || 'hunter2'''; end $$"),
        ("snowflake", "comment = 'hunter2' as $$ iff(a = 'hunter2', 123456789, 0) // hunter2 $$"),
        ("snowflake", "as $$ declare e exception (-20001, 'hunter2'); begin raise e; end $$"),
    ],
)
def test_a_body_outlives_masking_without_its_values(dialect, body):
    template = mask(f"create function f(a text default 'hunter2') returns text {body}", dialect)
    assert "hunter2" not in template
    assert "123456789" not in template
    assert definitions(template, dialect)[0].body is not None
    assert mask(template, dialect) == template


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        (
            "postgres",
            "create function f(a int) returns int as $$ begin return a * {}; end $$ language plpgsql",
        ),
        ("postgres", "create function f(int) returns int as 'select $1 * {}' language sql"),
        ("snowflake", "create function f(a int) returns int as $$ a * {} $$"),
        ("bigquery", "create function d.f(a int64) as (a * {})"),
        ("tsql", "create proc p @a int out as set @a = @a * {}"),
    ],
)
def test_a_changed_constant_changes_the_body(dialect, sql):
    assert defined(sql.format("1.1"), dialect).body != defined(sql.format("1.2"), dialect).body


def test_a_sign_after_a_digest_is_kept_apart_from_it():
    assert " +" in mask("create table c as select a*30838+28800 as x from t", "snowflake")


def test_local_routines_that_call_each_other_end():
    calls = "".join(f"procedure p{n} is begin p{n - 1}; p{n - 1}; p{n}; end; " for n in range(1, 30))
    assert len(split_script(f"declare {calls} begin p29; end", "oracle")) < 2000


@pytest.mark.parametrize(
    ("dialect", "text", "statements"),
    [
        (
            "databricks",
            "-- Databricks notebook source\ndrop table a\n-- COMMAND ----------\n-- MAGIC %md it's\n"
            "-- COMMAND ----------\n-- DBTITLE 1,x\n-- MAGIC %sql\n-- MAGIC select 1\n"
            "-- COMMAND ----------\n-- MAGIC %python\n-- MAGIC df.write.saveAsTable('t')\n"
            "-- COMMAND ----------\n-- MAGIC %python\n-- MAGIC print(1)\n",
            ["drop table a", "select 1", "EXECUTE IMMEDIATE '?'"],
        ),
        (
            "oracle",
            "prompt it's here\nconnect ada/hunter2\ndefine s = 'dw'\ncolumn a -\n format 9\n@other\n"
            "/*\n/\n*/ drop table &s..a\n/\nexec p(1)\nset transaction read only;\nexit",
            ["drop table dw.a", "exec p(1)", "set transaction read only"],
        ),
        (
            "oracle",
            "create package body b is procedure p is begin null; end; end b; call b.p();",
            ["create package body b is procedure p is begin null; end; end b", "call b.p()"],
        ),
        (
            "teradata",
            ".LOGON ada,hunter2\nselect 1;\n.IF ERRORCODE = 0 THEN drop table a;\n.IF a > 0 THEN .QUIT 8",
            ["select 1", "drop table a"],
        ),
        (
            "tsql",
            ':setvar db "dw"\n:on error exit\ndrop table [$(db)].a\n:r b.sql\ngo',
            ["drop table [dw].a"],
        ),
        ("snowflake", "!set variable_substitution=true\n!define t=a\ndrop table &t;", ["drop table a"]),
        (
            "hive",
            "add jar /a/b.jar;\nset hivevar:t=dw.a;\ndrop table ${t}; drop table ${other}",
            ["set hivevar:t=dw.a", "drop table dw.a", "drop table ${other}"],
        ),
    ],
)
def test_a_file_is_read_as_its_client_reads_it(dialect, text, statements):
    assert split_statements(text, dialect) == statements


def test_a_clients_exec_is_a_call():
    assert [part.sql for part in split_script("exec p(1)", "oracle")] == ["CALL p(1)"]
