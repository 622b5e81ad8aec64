"""Masking and grouping, as a user of the lake meets them."""

from itertools import cycle

import duckdb
import pytest

from tests.support.cli import cli
from tests.support.lakes import Warehouse
from tests.support.texts import (
    CREDENTIALS,
    DIALECTS,
    ERRORS,
    SECRET_WORD,
    holds_secret,
    leaky_statements,
    plant,
    planted_statements,
)

TABLES = {"db.public.u": ["a", "b"], "db.public.v": ["a", "b"], "db.public.t": ["a"]}


def stored_values(lake):
    """Every value in the lake, as text. Parquet is compressed, so searching its bytes would find nothing."""
    for path in filter(lambda path: path.is_file(), lake.rglob("*")):
        yield (
            duckdb.read_parquet(str(path)).to_arrow_table().to_pydict()
            if path.suffix == ".parquet"
            else path.read_bytes()
        )


def keeping_literals(warehouse):
    config = warehouse.folder / "harvester.yaml"
    config.write_text("keep_literals: true\n")
    return "--config", config


@pytest.mark.parametrize("dialect", DIALECTS)
def test_no_planted_secret_reaches_the_lake(tmp_path, dialect):
    warehouse = Warehouse(tmp_path, dialect, tables=TABLES)
    statements = planted_statements(dialect)
    warehouse.run(*statements)
    for error, statement in zip(ERRORS, cycle(statements[::50])):
        warehouse.run(statement, status="failed", error=plant(error))
    summary = warehouse.harvest()
    assert warehouse.sql("SELECT count(*) FROM queries") == [(len(statements) + len(ERRORS),)]
    assert "u.a > t.a" in warehouse.edges(view="edge_history")
    assert not holds_secret(summary)
    assert not any(map(holds_secret, stored_values(warehouse.lake)))


@pytest.mark.parametrize("dialect", ["", "snowflake", "postgres", "databricks", "tsql"])
def test_no_planted_word_reaches_the_lake(tmp_path, dialect):
    warehouse = Warehouse(tmp_path, dialect or "generic", tables=TABLES)
    statements, failing = leaky_statements(dialect), leaky_statements(dialect, failed=True)
    warehouse.run(*statements)
    warehouse.run(*failing, status="failed", error=f"""invalid identifier '"{SECRET_WORD}"'""")
    summary = warehouse.harvest()
    assert warehouse.sql("SELECT count(*) FROM queries") == [(len(statements) + len(failing),)]
    assert not holds_secret(summary)
    assert not any(map(holds_secret, stored_values(warehouse.lake)))


def test_kept_literals_reach_the_lake_and_credentials_do_not(tmp_path):
    warehouse = Warehouse(tmp_path, tables=TABLES)
    warehouse.run(*map(plant, CREDENTIALS))
    warehouse.harvest(*keeping_literals(warehouse))
    assert not any(map(holds_secret, stored_values(warehouse.lake)))
    warehouse.run(plant("select a from u where b = '§'"))
    warehouse.harvest(*keeping_literals(warehouse))
    assert any(map(holds_secret, stored_values(warehouse.lake)))


def test_no_planted_secret_reaches_a_report_or_an_export(tmp_path):
    warehouse = Warehouse(tmp_path, tables=TABLES)
    warehouse.run(*planted_statements("snowflake"))
    warehouse.run("insert into t select a from u", status="failed", error=plant(ERRORS[0]))
    warehouse.harvest()
    results = [
        warehouse.cli("report", "--out", tmp_path / "report"),
        warehouse.cli("export", "openlineage"),
        warehouse.cli("why", "t.a"),
    ]
    assert not holds_secret(results)
    assert not any(map(holds_secret, stored_values(tmp_path / "report")))


# A statement, its constant before and after, and whether that is a change.
EDITS = [
    ("create or replace table rate as select a * {} as a from u", "1.1", "1.2", True),
    ("create or replace table suffix as select a || {} as a from u", "'x'", "'y'", True),
    ("create or replace view defined as select a from u where b > {}", "123456", "123457", True),
    ("create or replace table filtered as select a from u where b in ({})", "1", "-2, 3", False),
    ("insert into t select coalesce(a, {}) from u", "'2026-11-01'", "'2026-11-02'", False),
]


@pytest.mark.parametrize("keep_literals", [False, True])
def test_only_constants_that_count_make_a_change(tmp_path, keep_literals):
    warehouse = Warehouse(tmp_path, tables=TABLES)
    options = keeping_literals(warehouse) if keep_literals else ()
    for version in (0, 1):
        warehouse.run(*(sql.format(constants[version]) for sql, *constants, _ in EDITS))
        warehouse.harvest(*options)
    diff = warehouse.cli("diff", 1, 2, "--format", "json").json
    changed = {edge["target_table"].lower().rpartition(".")[2] for edge in diff["changed"]}
    assert changed == {sql.split()[4] for sql, _, _, changes in EDITS if changes}
    assert diff["added"] == diff["removed"] == []


# Each pair of literals gives one skeleton, and two answers.
TWINS = [
    ("create table w1 as select a from identifier({})", "'u'", "'v'"),
    ("create table w2 as select a from table({})", "'u'", "'v'"),
    ("execute immediate 'create table w3 as select {} from u'", "a", "b"),
    ("create table w4 as select a, b from u order by a,  {} limit 5", "1", "2"),
    ("create table w5 as select * from u pivot (sum(a) for b in ({}))", "'x'", "'y'"),
    ("create table w6_{} as select a from u", "20261101", "ab12cd34"),
    ("create table w7 as select a as c_{} from u", "20261101", "20261102"),
    ("copy into w8 (a) from {}", "'s3://b/x/'", "'s3://b/y/'"),
]


def test_a_statement_gives_the_same_edges_after_another_of_its_skeleton(tmp_path):
    def edges(name, failed, succeeded):
        warehouse = Warehouse(tmp_path / name, tables=TABLES)
        for sql, *literals in TWINS:
            warehouse.run(sql.format(literals[failed]), status="failed")
            warehouse.run(sql.format(literals[succeeded]))
        warehouse.harvest()
        return warehouse.edges() | warehouse.edges(kind="indirect")

    first, second = edges("first", 0, 0), edges("second", 1, 1)
    assert edges("grouped", 0, 1) == second
    assert {edge.partition("> ")[2][:2] for edge in first ^ second} == {
        f"w{n + 1}" for n in range(len(TWINS))
    }


def test_set_config_changes_the_search_path_of_its_session(tmp_path):
    warehouse = Warehouse(tmp_path, "postgres", tables={**TABLES, "db.stg.u": ["c"]})
    warehouse.run(
        "select set_config('search_path', 'stg', false)",
        "insert into public.t select * from u",
        session_id="1",
    )
    warehouse.harvest()
    assert warehouse.sql("SELECT source_table, source_column FROM column_edges") == [("db.stg.u", "c")]


def test_a_recorded_path_loses_its_credentials_and_values(tmp_path):
    export = tmp_path / "column_lineage.csv"
    export.write_text(
        "event_time,source_table_full_name,source_path,source_column_name,"
        "target_table_full_name,target_column_name\n"
        + plant("2026-01-01 00:00:00,,s3://key:§/§@b/users/§@example.com/f,a,c.s.t,a\n")
    )
    cli("harvest", export, "--lake", tmp_path / "lake")
    found = cli(
        "sql", "SELECT source_table FROM column_edges", "--lake", tmp_path / "lake", "--format", "json"
    )
    assert found.json == [{"source_table": "s3://b/users/*/f"}]
    assert not any(map(holds_secret, stored_values(tmp_path / "lake")))
