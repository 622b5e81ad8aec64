"""A LookML project in a real lake, and in each answer."""

import json
import shutil

import pytest

from tests.support.cli import cli
from tests.support.lakes import Warehouse

TABLES = {"DB.PUBLIC.RAW": ["ID", "CENTS", "EMAIL", "NOTE", "SPARE"]}
BUILD = "create or replace table orders as select id, cents / {} as amount, email, note, spare from raw"
FILES = {
    "m.model.lkml": 'connection: "dw"\ninclude: "*"\nexplore: orders {}\nexplore: people {}',
    "v.view.lkml": """
        view: orders {
          dimension: note { sql: ${TABLE}.note || 'a secret' ;; }
          measure: total { label: "Money in" type: sum sql: ${TABLE}.amount ;; }
          measure: odd { type: number sql: 1 + ( ;; }
        }
        view: people { derived_table: { sql: select email, spare from orders ;; } dimension: email {} }
    """,
    "d.dashboard.lookml": """
        - dashboard: d1
          title: Sales overview
          elements: [{title: Rev. by day, model: m, explore: orders, fields: [orders.total]}]
        - dashboard: d2
          title: Contacts
          elements: [{title: Who, model: m, explore: people, fields: [people.email]}]
    """,
}


def write_project(folder, old="", new=""):
    (project := folder / "bi").mkdir(exist_ok=True)
    for name, text in FILES.items():
        (project / name).write_text(text.replace(old, new))
    return project


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """The project comes first, into an empty lake."""
    warehouse = Warehouse(tmp_path_factory.mktemp("bi"), tables=TABLES)
    (config := warehouse.folder / "harvester.yaml").write_text('owners: {"bi.d1": finance}')
    warehouse.cli("harvest", write_project(warehouse.folder), "--config", config)
    for day, divisor in enumerate((100, 100, 100, 10), 2):
        warehouse.run(BUILD.format(divisor), at=f"2026-03-0{day}T03:00:00+00:00")
    warehouse.harvest("--config", config)
    return warehouse


@pytest.fixture
def own(shared, tmp_path):
    warehouse = Warehouse(tmp_path)
    shutil.copytree(shared.lake, warehouse.lake)
    warehouse.now = shared.now
    return warehouse


def ask(warehouse, *arguments, expect=0):
    return warehouse.cli(*arguments, "--format", "json", expect=expect).json


def shown(answer):
    return {one["title"]: [chart["title"] for chart in one["charts"]] for one in answer["dashboards"]}


def test_impact_lists_dashboards_with_their_charts_and_owners(shared):
    answer = ask(shared, "impact", "raw.cents")
    assert shown(answer) == {"Sales overview": ["Rev. by day"]}
    assert [(one["owner"], one["url"]) for one in answer["dashboards"]] == [("finance", "/dashboards/m::d1")]
    assert "Sales overview  finance" in shared.cli("impact", "raw.cents").stdout
    assert shown(ask(shared, "impact", "raw.note")) == {}


def test_a_warehouse_name_wins_over_an_equal_one_in_a_project(shared):
    assert ask(shared, "impact", "orders.note")["system"] == "snowflake"
    assert ask(shared, "impact", "looker:orders.note")["system"] == "looker"


@pytest.mark.parametrize("name", ["sales overview", "Rev. by day", "Sales overview.Rev. by day", "Money in"])
def test_upstream_starts_from_a_title(shared, name):
    assert [origin["column_name"] for origin in ask(shared, "upstream", name)["origins"]] == ["CENTS"]


def test_why_starts_from_a_dashboard_and_knows_its_gaps(shared):
    assert ask(shared, "why", "Sales overview")["suspects"][0]["after"] == "CENTS / 10"
    assert [gap["reason"] for gap in ask(shared, "why", "orders.odd")["gaps"]] == ["not_followed"]


def test_audit_lists_the_dashboards_that_show_a_value(shared):
    assert shown(ask(shared, "audit", "raw.email")) == {"Contacts": ["Who"]}


def test_bi_fields_have_a_completeness_of_their_own(shared):
    answer = ask(shared, "coverage")
    assert (answer["total"], answer["bi_completeness"]) == (5, 5 / 6)


def test_literals_stay_out_of_the_lake(shared):
    stored = json.dumps(
        shared.sql("SELECT body FROM store.projects UNION SELECT expression FROM column_edges")
    )
    assert "note" in stored and "secret" not in stored


def test_a_changed_measure_shows_in_diff_and_why(own):
    own.cli("harvest", write_project(own.folder, "type: sum", "type: max"))
    answer = ask(own, "diff", "2")
    changes = [(edge["expression_before"], edge["expression_after"]) for edge in answer["changed"]]
    assert (changes, answer["added"], answer["removed"]) == ([("SUM(AMOUNT)", "MAX(AMOUNT)")], [], [])
    assert ask(own, "why", "Rev. by day")["suspects"][0]["after"] == "MAX(AMOUNT)"


def test_forget_reaches_a_project(own):
    own.cli("forget", "--text", "Contacts", "--yes")
    stored = own.sql("SELECT body FROM store.projects UNION SELECT title FROM store.nodes")
    assert "Sales overview" in str(stored) and "Contacts" not in str(stored)
    assert len(shown(ask(own, "impact", "raw.email"))) == 1


def test_a_refused_project_keeps_its_earlier_version(own):
    project = write_project(own.folder, "view: orders {", "view: orders { extends: [orders]")
    assert "cycle" in own.cli("harvest", project, expect=2).stderr
    assert shown(ask(own, "impact", "raw.cents")) == {"Sales overview": ["Rev. by day"]}


def test_a_source_maps_its_connections(tmp_path):
    source = {"type": "looker", "paths": [str(write_project(tmp_path))], "url": "https://bi.example"}
    source["connections"] = {"dw": {"system": "wh", "dialect": "postgres", "database": "d", "schema": "s"}}
    (config := tmp_path / "harvester.yaml").write_text(json.dumps({"sources": {"bi": source}}))
    cli("harvest", "--config", config, "--lake", tmp_path / "lake")
    answer = ask(Warehouse(tmp_path), "impact", "wh:d.s.orders.amount")
    assert [one["url"] for one in answer["dashboards"]] == ["https://bi.example/dashboards/m::d1"]


@pytest.mark.parametrize("change", ["drop column amount", "rename column amount to net", "rename to sales"])
def test_a_break_names_its_dashboards_and_their_owners(own, change):
    own.run(f"alter table orders {change}", query_id="alter")
    own.harvest("--config", _config(own))
    own.cli("report", "--out", own.folder / "report")
    (cause,) = json.loads((own.folder / "report/report.json").read_text())["breaks"]
    assert "Sales overview" in cause["downstream"]["dashboards"]
    assert "finance" in cause["downstream"]["owners"]
    assert "Sales overview" in (own.folder / "report/report.html").read_text()


def _config(warehouse):
    (config := warehouse.folder / "harvester.yaml").write_text('owners: {"bi.d1": finance}')
    return config


@pytest.mark.parametrize(
    ("sql", "edit", "breaks", "warnings"),
    [
        ("alter table orders drop column amount", None, [("still_used", ["Sales overview"])], []),
        ("alter table orders drop column note", None, [], ["used_by_no_chart"]),
        ("alter table orders drop column spare", None, [("still_used", ["Contacts"])], []),
        ("alter table raw drop column cents", None, [("still_used", ["Sales overview"])], []),
        ("alter table orders rename column amount to net", (".amount", ".net"), [], []),
        ("alter table orders drop column amount", ("", ""), [("still_used", ["Sales overview"])], []),
        (None, ("", ""), [], []),
        (None, ("measure: total", "measure: sum"), [("broken_chart", ["Sales overview"])], []),
        (None, (".amount", ".amuont"), [("broken_chart", ["Sales overview"])], []),
        (None, ("dimension: note", "dimension: remark"), [], ["used_by_no_chart"]),
        (None, (".amount", ".amount + ("), [("not_understood", [])], []),
    ],
)
def test_check(shared, tmp_path, sql, edit, breaks, warnings):
    (tmp_path / "change.sql").write_text(sql or "")
    paths = [tmp_path / "change.sql"] * bool(sql) + ([write_project(tmp_path, *edit)] if edit else [])
    answer = ask(shared, "check", *paths, expect=int(bool(breaks)))
    assert [(one["reason"], one["dashboards"]) for one in answer["breaks"]] == breaks
    assert [one["reason"] for one in answer["warnings"]] == warnings


def test_check_shows_a_changed_measure_and_nothing_else(shared, tmp_path):
    answer = ask(shared, "check", write_project(tmp_path, "type: sum", "type: max"))
    changed = [edge["expression_after"] for edge in answer["changed"]]
    assert (changed, answer["added"], answer["removed"]) == (["MAX(AMOUNT)"], [], [])
