"""`check` and `impact` where a column is only named, and on each tool's changed or damaged files."""

import json

import pytest

from tests.dashboards.test_answers import ask, shown
from tests.dashboards.test_powerbi import SNOWFLAKE, table, write
from tests.support.cli import cli, sql
from tests.support.lakes import Warehouse

COLUMNS = ["AMOUNT", "NOTE", "RETYPED", "REMOVED", "SPARED", "INSIDE", "CUSTOM", "FREE"]
QUERY = f"""let
    a = {SNOWFLAKE.replace("DW", "DB")}
        {{[Name="PUBLIC",Kind="Schema"]}}[Data]{{[Name="ORDERS",Kind="Table"]}}[Data],
    b = Table.TransformColumnTypes(a, {{{{"RETYPED", type text}}}}),
    c = Table.RemoveColumns(b, {{"REMOVED"}}),
    d = Table.RemoveColumns(c, {{"SPARED"}}, MissingField.Ignore),
    e = Table.AddColumn(d, "Flag", each [NOTE] = "a secret" or Sql.Database("db.internal", "x") = null)
in e"""
MODEL, WORKBOOK, VIEWS = "Shop.SemanticModel/model.bim", "Book.twb", "bi/m.model.lkml"
VISUAL, BOARD = "Shop.Report/definition/pages/1/visuals/a/visual.json", "bi/d.dashboard.lookml"
SHOWN = {"Column": {"Expression": {"SourceRef": {"Entity": "T"}}, "Property": "AMOUNT"}}
FILES = {
    MODEL: json.dumps({"model": {"tables": [table("T", QUERY, "AMOUNT", "NOTE", "Flag")]}}),
    "Shop.Report/definition.pbir": '{"datasetReference": {"byPath": {"path": "../Shop.SemanticModel"}}}',
    "Shop.Report/definition/pages/1/page.json": '{"displayName": "Page"}',
    VISUAL: json.dumps({"visual": {"query": SHOWN}}),
    WORKBOOK: """<workbook><datasources><datasource name='s'>
        <connection class='snowflake' dbname='DB' schema='PUBLIC' server='db.internal' username='secret'>
        <relation name='q' type='text'>select amount, custom from orders</relation></connection>
        <column name='[AMOUNT]'/><column name='[CUSTOM]'/></datasource></datasources>
        <worksheets><worksheet name='Sheet'><table><rows>[s].[sum:AMOUNT:qk]</rows></table></worksheet>
        </worksheets></workbook>""",
    VIEWS: """explore: v {} view: v {
        derived_table: { sql: select amount from (select amount, inside from orders) ;; }
        dimension: amount {} }""",
    BOARD: "- {dashboard: Board, elements: [{title: Tile, model: m, explore: v, fields: [v.amount]}]}",
}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    warehouse = Warehouse(tmp_path_factory.mktemp("gate"), tables={"DB.PUBLIC.ORDERS": COLUMNS})
    warehouse.run("create or replace table other as select 1 as a")
    warehouse.harvest()
    write(warehouse.folder / "all", FILES)
    warehouse.cli("harvest", warehouse.folder / "all")
    return warehouse


@pytest.mark.parametrize(
    ("column", "broken"),
    [
        ("retyped", ["Page"]),
        ("removed", ["Page"]),
        ("inside", ["Board"]),
        ("custom", ["Sheet"]),
        ("spared", []),
    ],
)
def test_a_column_that_is_only_named_breaks_its_tables_charts(shared, tmp_path, column, broken):
    assert list(shown(ask(shared, "impact", f"orders.{column}"))) == broken
    (change := tmp_path / "change.sql").write_text(f"alter table orders drop column {column}")
    answer = ask(shared, "check", change, expect=len(broken))
    assert [title for one in answer["breaks"] for title in one["dashboards"]] == broken


@pytest.mark.parametrize(
    ("file", "old", "new", "reasons"),
    [
        (MODEL, "", "", []),
        (MODEL, '"name": "AMOUNT"', '"name": "NET"', ["broken_chart"]),
        (WORKBOOK, "select amount,", "select amuont as amount,", ["broken_chart"]),
        (VIEWS, "inside", "misspelt", ["broken_chart"]),
        (VISUAL, "}}}", "", ["not_understood"]),
        (BOARD, "]}]}", "", ["not_understood"]),
        (VIEWS, "dimension: amount {} }", "dimension: amount {", ["not_understood"]),
        (WORKBOOK, "</workbook>", "", None),
        (MODEL, "}", "", None),
    ],
)
def test_a_changed_or_damaged_project_does_not_pass(shared, tmp_path, file, old, new, reasons):
    write(tmp_path / "all", FILES | {file: FILES[file].replace(old, new)})
    if reasons is None:
        assert file in shared.cli("check", tmp_path / "all", expect=2).stderr
    else:
        answer = ask(shared, "check", tmp_path / "all", expect=int(bool(reasons)))
        assert sorted({one["reason"] for one in answer["breaks"]}) == reasons


def test_hosts_logins_and_literals_stay_out(shared):
    stored = str(shared.sql("SELECT body FROM store.projects UNION SELECT expression FROM column_edges"))
    assert "[NOTE]" in stored and "secret" not in stored and "internal" not in stored


def test_a_table_is_found_in_its_own_database_and_through_a_related_driver(tmp_path):
    (tmp_path / "rs.sql").write_text("create table dev.s.t as select x from dev.s.raw")
    cli("harvest", tmp_path / "rs.sql", "--dialect", "redshift", "--lake", tmp_path / "lake")
    queries = {
        "Same": 'PostgreSQL.Database("h", "dev"){[Schema="s",Item="t"]}[Data]',
        "Other": 'PostgreSQL.Database("h", "app"){[Schema="s",Item="t"]}[Data]',
        "Elsewhere": 'Odbc.Query("driver=Snowflake;database=app", "select x from u")',
        "Here": 'Odbc.Query("driver=Snowflake;database=dw", "select x from u")',
    }
    (tmp_path / "sf.sql").write_text("create table dw.s.u as select x from dw.s.raw")
    cli("harvest", tmp_path / "sf.sql", "--dialect", "snowflake", "--lake", tmp_path / "lake")
    write(tmp_path, {"M.bim": {"model": {"tables": [table(*pair, "x") for pair in queries.items()]}}})
    cli("harvest", tmp_path / "M.bim", "--lake", tmp_path / "lake")
    query = "SELECT target_table, source_system, source_table FROM column_edges WHERE evidence = 'declared'"
    assert sorted(sql(tmp_path / "lake", query)) == [
        ("M.Elsewhere", "snowflake", "U"),
        ("M.Here", "snowflake", "DW.S.U"),
        ("M.Other", "postgres", "app.s.t"),
        ("M.Same", "redshift", "dev.s.t"),
    ]
