import json
import shlex
from urllib.parse import parse_qsl

import pytest
from playwright.sync_api import expect

from harvester import Lake
from tests.support.browser import LAPTOP, PHONE, chromium, opened
from tests.support.cli import cli, sql
from tests.support.demo import copy_of_demo

SECTIONS = ("breaks", "failures", "personal-data", "anomalies", "drift", "gaps", "orphans")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The outputs of the demo and of the commands that it suggests, and its folder."""
    folder, printed = copy_of_demo(tmp_path_factory)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        lines = printed.splitlines()
        commands = [shlex.split(line)[1:] for line in lines if line.startswith("  harvester ")]
        return {command[0]: cli(*command).stdout for command in commands}, folder


def test_the_three_commands_tell_the_story(demo):
    said, folder = demo
    assert list(said) == ["upstream", "why", "unused", "report"]
    assert "SHOP.RAW.ORDERS.AMOUNT" in said["upstream"]
    report = json.loads((folder / "report/report.json").read_text())
    why = cli(
        "why", "daily_revenue.revenue", "--at", "2026-11-26", "--lake", folder / "lake", "--format", "json"
    )
    assert why.json["suspects"][0]["column_name"] == "NET_AMOUNT"
    assert [line["column_name"] for line in report["drift"]] == ["NET_AMOUNT", "UTM_CAMPAIGN"]
    assert [cause["column_name"] for cause in report["breaks"]] == ["UTM_CAMPAIGN"]
    assert [a["table_name"] for a in report["anomalies"] if not a["follows"]] == ["SHOP.RAW.PAYMENTS"]
    assert "CONTACT" in [copy["column_name"] for copy in report["personal_data"]]
    reasons = {remedy["reason"] for remedy in report["coverage"]["remedies"]}
    assert reasons == {"no_writer", "text_cut_off", "schema_unknown"}
    assert len(report["trend"]) == 4


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def page(browser, demo):
    with opened(browser, demo[1] / "report/report.html") as page:
        yield page


@pytest.fixture(scope="module")
def lake(demo):
    return Lake(demo[1] / "lake")


def findings(page, section):
    """Each one's name, its cells or details by label, its command and its link."""
    return page.eval_on_selector_all(
        f"#{section} :is(article, tbody):has(.step)",
        """found => found.map(one => Object.fromEntries([
            ["name", one.querySelector("b").textContent],
            ["command", one.querySelector("kbd").textContent],
            ["link", one.querySelector(".step a").getAttribute("href")],
            ...[...one.querySelectorAll("[data-label]")].map(td => [td.dataset.label, td.textContent]),
            ...[...one.querySelectorAll("dt")].map(dt => [dt.textContent, dt.nextElementSibling.textContent]),
        ]))""",
    )


def test_the_report_fits_a_laptop_and_a_phone(page):
    assert page.locator("svg circle").count() == 4
    for viewport in (PHONE, LAPTOP):
        page.set_viewport_size(viewport)
        assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"]


def test_a_headline_leads_to_its_own_finding(page):
    page.click("#worse summary")
    named = page.locator("#worse a:has(code)").all()
    assert len(named) == 9
    for link in named:
        link.click()
        assert page.inner_text(":target b") == link.locator("code").inner_text()
    assert len({link.get_attribute("href") for link in named}) == len(named)


def test_personal_data_is_what_audit_lists(page, lake):
    audit = lake.audit(tag="pii")
    shown = findings(page, "personal-data")
    assert {(one["name"], one["Comes from"], one["Owner"]) for one in shown} == {
        (".".join(filter(None, (c.table_name, c.column_name))), c.audited, c.owner or "")
        for c in audit.copies
    }
    assert shown[0]["name"] == "s3://shop-mailing/audience/"
    assert [gap.table_name in page.inner_text("#personal-data .note") for gap in audit.gaps] == [True]


def test_what_lies_downstream_is_what_impact_lists(page, lake):
    shown = [one for section in ("breaks", "failures", "anomalies") for one in findings(page, section)]
    assert len(shown) == 5
    for one in shown:
        impact = lake.impact(one["name"])
        assert set(one["Downstream"].split(", ")) == {table.table_name for table in impact.tables}
        assert one.get("Dashboards", "") == ", ".join(board.title for board in impact.dashboards)
        assert one["Gaps may hide"] == ", ".join(f"{gap.table_name} ({gap.reason})" for gap in impact.gaps)
        assert {table.owner for table in impact.tables} - {None} <= set(one["Owners"].split(", "))


def test_the_gaps_are_the_views_in_the_order_of_coverage(page, demo):
    shown = [(one["name"], one["Reason"].partition(":")[0]) for one in findings(page, "gaps")]
    remedies = cli("coverage", "--lake", demo[1] / "lake", "--format", "json").json["remedies"]
    assert shown == [(remedy["table_name"], remedy["reason"]) for remedy in remedies]
    in_view = set(sql(demo[1] / "lake", "SELECT table_name, reason FROM gaps"))
    assert in_view == {gap for gap in shown if gap[1] != "no_writer"}


def test_each_finding_has_a_command_and_the_first_of_each_kind_answers(page, demo, monkeypatch):
    monkeypatch.chdir(demo[1])
    for section in SECTIONS:
        shown = findings(page, section)
        assert str(len(shown)) == page.inner_text(f"nav [href='#{section}'] strong")
        assert shown[0]["name"] in cli(*shlex.split(shown[0]["command"])[1:]).stdout


def test_each_findings_link_opens_the_graph_on_it(browser, page, demo):
    links = {one["link"]: one["name"] for section in SECTIONS for one in findings(page, section)}
    (file,) = {link.partition("#")[0] for link in links}
    with opened(browser, demo[1] / "report" / file) as graph:
        for link, name in links.items():
            graph.evaluate("link => { location.href = link }", link)
            column = dict(parse_qsl(link.partition("#")[2])).get("column")
            expect(graph.locator("#panel h2")).to_contain_text(
                column or name.rpartition(".")[2], timeout=30_000
            )
            assert name.removesuffix(f".{column}").rpartition(".")[0] in graph.text_content("#panel")


def test_running_it_again_changes_nothing(demo):
    lake = demo[1] / "lake"
    assert f"--lake {lake}" in cli("demo", "--lake", lake).stdout
    assert sql(lake, "SELECT count(*) FROM snapshots") == [(4,)]


def test_it_never_mixes_with_other_data(warehouse):
    warehouse.log(0, "select 1")
    warehouse.harvest()
    assert "holds other data" in cli("demo", "--lake", warehouse.lake, expect=2).stderr
    assert warehouse.sql("SELECT count(*) FROM snapshots") == [(1,)]
