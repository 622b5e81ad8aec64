"""`check` and `impact` where a column is only named, and on each tool's changed or damaged files."""

import json

import pytest

from tests.dashboards.test_answers import ask, shown
from tests.dashboards.test_powerbi import SNOWFLAKE, table, write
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
