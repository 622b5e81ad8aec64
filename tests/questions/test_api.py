import json
from datetime import date

import pytest

from harvester import HarvesterError, Lake
from tests.support.answers import ask


def test_sql_gives_a_relation_that_also_iterates(shop):
    rows = Lake(shop.lake).sql("select target_table from table_edges where source_table = 'DB.RAW.ORDERS'")
    assert list(rows) == rows.fetchall() == [("DB.STAGING.ORDERS",)]
    assert (len(rows), rows.columns) == (1, ["target_table"])
    assert Lake(shop.lake).sql("from column_edges").limit(2).to_arrow_table().num_rows == 2


def test_sql_is_read_only(shop, tmp_path):
    with pytest.raises(HarvesterError, match="read-only"):
        Lake(shop.lake).sql(f"copy (select 1) to '{tmp_path}/x.csv'")


@pytest.mark.parametrize("question", ["upstream", "impact", "why", "audit"])
def test_a_method_answers_as_its_command_does(shop, question):
    answer = getattr(Lake(shop.lake, config=shop.config), question)("staging.orders.amount")
    assert answer.to_dict() == ask(shop, question, "staging.orders.amount", "--config", shop.config)
    with pytest.raises(AttributeError):
        answer.gaps = ()


def test_a_method_can_override_the_time(shop):
    lake = Lake(shop.lake, as_of=date(2026, 1, 1))
    assert lake.impact("raw.orders.amount").columns == ()
    assert [hop.depth for hop in lake.impact("raw.orders.amount", as_of="2026-04-01").columns] == [1, 2]


def test_the_graph_comes_as_its_commands_give_it(shop, tmp_path):
    lake, page = Lake(shop.lake), tmp_path / "page.html"
    assert (
        lake.export("dot", "revenue", tables=True) == shop.cli("export", "dot", "revenue", "--tables").stdout
    )
    assert lake.explore("revenue.total", out=page) == page.read_text()
    assert "DB.MARTS.REVENUE" in page.read_text()
    with pytest.raises(HarvesterError, match="no export format svg"):
        lake.export("svg")


def test_a_missing_lake_is_an_error(tmp_path):
    with pytest.raises(HarvesterError, match="no lake"):
        Lake(tmp_path / "none").diff(1)


def test_sql_text_is_checked_as_a_file_is(shop, tmp_path):
    (file := tmp_path / "change.sql").write_text("alter table db.raw.orders drop column amount")
    answer = Lake(shop.lake).check(sql=file.read_text())
    assert not answer.passed and answer.breaks == Lake(shop.lake).check(file).breaks


def test_python_harvests_and_reports(tmp_path):
    (tmp_path / "t.sql").write_text("create table t as select x from a")
    (config := tmp_path / "harvester.yaml").write_text(
        "lake: lake\nsources: {own: {type: files, dialect: postgres, paths: [t.sql]}}"
    )
    lake = Lake(config=config)
    summary = lake.harvest()
    assert (summary.snapshot_id, summary.counts["edges"], summary.failed_sources) == (1, 1, [])
    with pytest.raises(HarvesterError, match="not before"):
        lake.harvest(since="2026-02-01", until="2026-01-01")
    before = sorted(tmp_path.rglob("*"))
    assert [source.name for source in lake.report().sources] == ["own"]
    assert sorted(tmp_path.rglob("*")) == before
    report = lake.report(tmp_path / "out")
    assert json.loads((tmp_path / "out/report.json").read_text()) == report.to_dict()
