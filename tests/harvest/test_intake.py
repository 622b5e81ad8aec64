"""What a harvest takes in, and what it says of it."""

import json
from datetime import timedelta

import pytest

from harvester.harvest.request import OUTCOMES
from tests.support.cli import cli, sql
from tests.support.lakes import Warehouse, write_catalog

TABLES = {"DB.PUBLIC.A": ["X", "Y"], "DB.PUBLIC.B": ["X"], "DB.OTHER.C": ["X"]}


@pytest.fixture
def warehouse(tmp_path):
    return Warehouse(tmp_path, tables=dict(TABLES))


def test_the_summary_balances_and_a_second_harvest_adds_nothing(warehouse):
    warehouse.run(
        "insert into t select x from a", "select y from a", "show tables", "insert into u select ) ("
    )
    warehouse.run("select x from b", status="failed")
    rows = [*warehouse.rows, warehouse.rows[0]]
    summary = warehouse.harvest(rows=rows)
    assert [summary[name] for name in ("statements_read", *OUTCOMES)] == [6, 1, 1, 1, 1, 1, 1]
    again = warehouse.harvest(rows=rows)
    assert (again["nothing_new"], again["snapshot_id"], again["seen_before"]) == (True, None, 6)
    assert warehouse.sql("SELECT count(*), (SELECT count(*) FROM snapshots) FROM queries") == [(5, 1)]


@pytest.mark.parametrize("timed", [True, False])
def test_rows_with_no_id_are_told_apart_and_recognised(warehouse, timed):
    time = {"timestamp": "2026-03-02 08:00:00"} if timed else {}
    rows = [{"query": f"select x from a where y = {value}", **time} for value in (1, 2, 2)]
    assert warehouse.harvest(rows=rows)["read_only"] == 3
    assert warehouse.harvest(rows=rows[::-1])["seen_before"] == 3


def test_an_id_that_a_later_export_uses_again_is_another_query(warehouse):
    first = [{"query_id": "1", "query": "insert into t select x from a", "timestamp": "2026-03-02"}]
    second = [{"query_id": "1", "query": "insert into u select x from b", "timestamp": "2026-03-03"}]
    warehouse.harvest(rows=first)
    assert warehouse.harvest(rows=second)["with_lineage"] == 1
    assert warehouse.harvest(rows=second)["nothing_new"]
    assert warehouse.edges() == {"a.x > t.x", "b.x > u.x"}


def test_a_failure_that_is_reported_later_takes_the_edge_back(warehouse):
    warehouse.run("insert into t select x from a")
    [row] = warehouse.rows
    warehouse.harvest()
    warehouse.harvest(rows=[row | {"status": "failed"}])
    assert (warehouse.edges(), warehouse.sql("SELECT status FROM queries")) == (set(), [("failed",)])
    assert warehouse.edges("--snapshot", "1") == {"a.x > t.x"}


def test_equal_times_in_an_export_with_the_newest_row_first(warehouse):
    warehouse.run("select 1", "truncate t")
    warehouse.run("insert into t select x from a", after=timedelta(0))
    warehouse.harvest(rows=warehouse.rows[::-1])
    assert warehouse.edges() == {"a.x > t.x"}


def test_a_folder_is_built_in_order_and_replaces_its_earlier_version(warehouse):
    folder = warehouse.folder / "models"
    folder.mkdir()
    (folder / "1_last.sql").write_text("create table last as select * from middle;")
    (folder / "2_fill.sql").write_text("\\set x 1\ninsert into middle select x, y from a;")
    (folder / "3_make.sql").write_text("drop table if exists middle; create table middle (p int, q int);")
    warehouse.harvest(folder)
    first = {"a.x > middle.p", "a.y > middle.q", "middle.p > last.p", "middle.q > last.q"}
    assert warehouse.edges() == first
    assert warehouse.harvest(folder)["seen_before"] == 4

    (folder / "1_last.sql").unlink()
    (folder / "2_fill.sql").write_text("insert into middle select x, y ) from a;")
    warehouse.harvest(folder)
    assert not any("last" in edge for edge in warehouse.edges())
    assert warehouse.sql("SELECT table_name, reason FROM gaps") == [("DB.PUBLIC.MIDDLE", "not_understood")]

    (folder / "1_last.sql").write_text("create table last as select * from middle;")
    (folder / "2_fill.sql").write_text("insert into middle select x, y from a;")
    warehouse.harvest(folder)
    assert (warehouse.edges(), warehouse.sql("FROM gaps")) == (first, [])


def test_a_catalog_file_drops_only_from_schemas_that_it_exports_again(warehouse):
    warehouse.run("insert into b select x from a")
    warehouse.harvest()
    warehouse.tables = {"DB.PUBLIC.A": ["X"]}
    warehouse.harvest()
    listed = warehouse.sql("SELECT table_name, column_name FROM catalog_columns ORDER BY ALL")
    assert listed == [("DB.OTHER.C", "X"), ("DB.PUBLIC.A", "X")]
    assert warehouse.edges() == set()


def test_literals_are_kept_on_request_and_still_make_no_change(warehouse):
    config = warehouse.folder / "harvester.yaml"
    config.write_text("keep_literals: true")
    warehouse.run(
        *(f"create or replace table t as select x from a where y = '{word}'" for word in ("de", "fr"))
    )
    warehouse.harvest("--config", config)
    assert warehouse.sql("SELECT count(*) FROM queries WHERE text LIKE '%''fr''%'") == [(1,)]
    assert warehouse.sql("FROM edge_history WHERE valid_to IS NOT NULL") == []


def test_a_file_joins_the_one_system_of_its_dialect(tmp_path):
    log = tmp_path / "log.jsonl"

    def harvest(table, *options, expect=0):
        log.write_text(json.dumps({"query": f"insert into {table} select x from a"}))
        return cli("harvest", log, "--lake", tmp_path / "lake", *options, expect=expect)

    harvest("t", "--dialect", "postgres", "--system", "app")
    harvest("u")
    harvest("v", "--dialect", "trino")
    assert "app, trino" in harvest("w", expect=2).stderr
    assert "speaks postgres" in harvest("w", "--system", "app", "--dialect", "mysql", expect=2).stderr
    pairs = cli(
        "sql",
        "SELECT target_system || ':' || target_table FROM table_edges ORDER BY 1",
        "--lake",
        tmp_path / "lake",
    )
    assert pairs.stdout.split()[-3:] == ["app:t", "app:u", "trino:v"]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["missing.csv"], "missing.csv"),
        (["ok.sql", "--dialect", "snowflak"], "snowflake"),
        ([], "nothing to harvest"),
    ],
)
def test_wrong_input_changes_nothing(tmp_path, monkeypatch, arguments, named):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ok.sql").write_text("select 1")
    assert named in cli("harvest", *arguments, expect=2).stderr
    assert not (tmp_path / "lake").exists()


def test_a_catalog_that_names_no_database_is_of_the_one_in_the_log(tmp_path):
    (tmp_path / "dump.sql").write_text("create table public.a (x int); create table public.t (x int);")
    (tmp_path / "log.csv").write_text("query,database\ninsert into t select * from a,app\n")
    lake = tmp_path / "lake"
    cli(
        "harvest",
        tmp_path / "log.csv",
        "--catalog",
        tmp_path / "dump.sql",
        "--dialect",
        "postgres",
        "--lake",
        lake,
    )
    assert sql(lake, "SELECT table_name FROM coverage WHERE state = 'traced'") == [("app.public.t",)]


def test_a_folder_is_the_same_from_any_working_folder_and_not_another_of_its_name(warehouse, monkeypatch):
    for project, table in (("one", "t"), ("two", "u")):
        (warehouse.folder / project).mkdir()
        (warehouse.folder / project / "load.sql").write_text(f"insert into {table} select x from a")
        monkeypatch.chdir(warehouse.folder / project)
        warehouse.harvest(".")
    assert warehouse.harvest("../one")["nothing_new"]
    assert warehouse.edges() == {"a.x > t.x", "a.x > u.x"}


def test_a_source_whose_file_is_missing_fails_alone(tmp_path):
    (tmp_path / "good.sql").write_text("insert into t select x from a")
    config = tmp_path / "harvester.yaml"
    config.write_text(
        "sources: {gone: {type: files, paths: [gone.csv]}, good: {type: files, paths: [good.sql]}}"
    )
    assert "gone.csv" in cli("harvest", "--config", config, "--lake", tmp_path / "lake", expect=3).stderr
    assert sql(tmp_path / "lake", "SELECT target_system FROM column_edges") == [("good",)]
    assert sql(tmp_path / "lake", "SELECT system, reason FROM gaps") == [("gone", "source_failed")]


def test_common_column_names_do_not_start_a_second_system(tmp_path):
    log, lake = tmp_path / "log.csv", tmp_path / "lake"
    for day, extra, options in ((1, "", ["--dialect", "postgres"]), (2, "", []), (3, "WAREHOUSE_NAME", [])):
        header = f"QUERY_TEXT,START_TIME,EXECUTION_STATUS,{extra or 'OTHER'}"
        log.write_text(f"{header}\ninsert into t{day} select x from a,2026-03-0{day},SUCCESS,w\n")
        cli("harvest", log, "--lake", lake, *options)
    systems = sql(lake, "SELECT system FROM queries ORDER BY started_at")
    assert systems == [("postgres",), ("postgres",), ("snowflake",)]


def test_views_in_a_catalog_of_ddl_have_lineage(tmp_path):
    dump = tmp_path / "dump.sql"
    dump.write_text(
        """CREATE TABLE public.t (a int); CREATE TABLE marts.t (a int);
        CREATE VIEW marts.v AS SELECT a FROM public.t; CREATE VIEW marts.bare AS SELECT a FROM t;"""
    )
    warehouse = Warehouse(tmp_path, "postgres")
    warehouse.harvest("--catalog", dump)
    assert warehouse.sql("SELECT source_table, target_table FROM column_edges") == [
        ("db.public.t", "db.marts.v")
    ]


def test_a_catalog_of_ddl_tells_of_partitions_and_inheritance(tmp_path):
    dump = tmp_path / "dump.sql"
    dump.write_text(
        """CREATE TABLE public.a (x int, y int);
        CREATE TABLE public.sales (x int, y int) PARTITION BY LIST (x);
        CREATE TABLE public.nov (y int, x int);
        ALTER TABLE ONLY public.sales ATTACH PARTITION public.nov DEFAULT;
        CREATE TABLE public."Dec" PARTITION OF public.sales FOR VALUES IN (12);
        CREATE TABLE public.towns (x int); CREATE TABLE public.capitals (y int) INHERITS (public.towns);"""
    )
    warehouse = Warehouse(tmp_path, "postgres")
    warehouse.run("insert into nov select x from a", 'insert into "Dec" select x from a')
    warehouse.harvest("--catalog", dump)
    assert warehouse.edges() == {"a.x > sales.y", "a.x > sales.x", "capitals.x > towns.x"}
    listed = warehouse.sql("SELECT DISTINCT table_name[11:] FROM catalog_columns ORDER BY 1")
    assert listed == [("a",), ("capitals",), ("sales",), ("towns",)]
    (tmp_path / "load.sql").write_text("insert into public.nov select x from public.a")
    given = ("--catalog", dump, "--dialect", "postgres", "--lake", tmp_path / "none", "--format", "json")
    [edge] = cli("explain", tmp_path / "load.sql", *given).json["edges"]
    assert (edge["target_table"], edge["target_column"]) == ("public.sales", "y")


def test_a_catalog_that_came_alone_serves_the_log_that_follows(tmp_path):
    lake = tmp_path / "lake"
    cli("harvest", write_catalog(tmp_path / "columns.csv", TABLES), "--lake", lake)
    (tmp_path / "t.sql").write_text("insert into db.public.b select * exclude x from db.public.a")
    cli("harvest", tmp_path / "t.sql", "--dialect", "snowflake", "--lake", lake)
    assert sql(lake, "SELECT source_column, target_column FROM column_edges") == [("Y", "X")]
