import json
import re
import subprocess
from datetime import timedelta

import pytest

from harvester.outputs.report.difference import difference
from harvester.outputs.report.steps import quoted
from harvester.outputs.report.wording import fall
from tests.support.browser import PHONE, chromium, opened
from tests.support.cli import cli


def broken(report):
    return {
        (b["table_name"][5:], b["column_name"], b["change"]): [
            end["table_name"][5:] for end in b["dependants"]
        ]
        for b in report["breaks"]
    }


def pair(warehouse, *names):
    """For each name, a table and a copy of its column `a`."""
    for name in names:
        warehouse.log(
            0, f"create table s.{name} (a int, b int)", f"insert into s.{name}_copy select a from s.{name}"
        )


def test_a_change_is_a_break_while_something_depends_on_it(warehouse):
    pair(
        warehouse,
        "dropped",
        "rebuilt",
        "cut",
        "unused",
        "renamed",
        "relabelled",
        "retyped",
        "mended",
        "fresh",
    )
    warehouse.log(0, "create table s.moved (a int)", "create view s.follower as select a from s.moved")
    warehouse.log(
        2,
        "drop table s.dropped",
        "drop table s.rebuilt",
        "alter table s.cut drop column a",
        "alter table s.unused drop column b",
        "alter table s.renamed rename to other",
        "alter table s.relabelled rename column a to c",
        "alter table s.retyped alter column a type text",
        "alter table s.mended drop column a",
        "alter table s.moved rename to elsewhere",
    )
    warehouse.log(
        2.5,
        "create table s.rebuilt (a int, b int)",
        "insert into s.mended_copy select b as a from s.mended",
        "insert into s.cut_copy (other) select b from s.unused",
    )
    warehouse.log(4, "drop table s.fresh")
    warehouse.harvest()
    assert broken(warehouse.report()) == {
        ("dropped", None, "table_dropped"): ["dropped_copy"],
        ("cut", "a", "column_dropped"): ["cut_copy"],
        ("renamed", None, "table_renamed"): ["renamed_copy"],
        ("relabelled", "a", "column_renamed"): ["relabelled_copy"],
        ("retyped", "a", "type_changed"): ["retyped_copy"],
    }

    warehouse.log(
        6,
        "drop table s.dropped_copy",
        "alter table s.cut add column a int",
        "insert into s.renamed_copy select a from s.other",
        "insert into s.relabelled_copy select c as a from s.relabelled",
        "insert into s.retyped_copy select a from s.retyped",
    )
    warehouse.harvest()
    report = warehouse.report()
    assert broken(report) == {("fresh", None, "table_dropped"): ["fresh_copy"]}
    assert report["worse"]["breaks"] == report["breaks"]
    assert len(broken(warehouse.report("--snapshot", 1))) == 5


def test_routine_rebuilds_break_nothing(warehouse):
    warehouse.settings["sources"]["dw"]["dialect"] = "snowflake"
    warehouse.configure()
    pair(warehouse, "blue", "dropped_first", "swapped", "slimmer")
    for name in ("blue", "dropped_first", "swapped"):
        warehouse.log(1, f"create table s.{name}_next as select a, b from s.feed")
    warehouse.log(
        3,
        "alter table s.blue rename to s.blue_old",
        "alter table s.blue_next rename to s.blue",
        "drop table s.blue_old",
        "drop table s.dropped_first",
        "alter table s.dropped_first_next rename to s.dropped_first",
        "alter table s.swapped swap with s.swapped_next",
        "drop table s.swapped_next",
    )
    warehouse.log(5, "create or replace table s.slimmer (b int)")
    warehouse.harvest()
    assert broken(warehouse.report()) == {}
    warehouse.log(7, "select 1")
    warehouse.harvest()
    assert broken(warehouse.report()) == {("SLIMMER", "A", "column_dropped"): ["SLIMMER_COPY"]}


def test_a_weekly_rhythm_is_no_anomaly_but_a_short_load_or_a_missed_one_is(warehouse):
    warehouse.start -= timedelta(days=30)

    def load(day, share=1.0, tables=("orders", "items")):
        weekend = (warehouse.start + timedelta(days=day)).weekday() >= 5
        rows = int((2_000 if weekend else 10_000) * (1 + day % 3 / 50) * share)
        warehouse.log(24 * day, *(f"copy s.{table} from stdin" for table in tables), rows=rows)
        warehouse.log(24 * day + 0.1, "insert into s.sales select a from s.orders", rows=rows)
        if not weekend:
            warehouse.log(24 * day, "copy s.on_weekdays from stdin", rows=500)

    for day in range(30):
        load(day)
    warehouse.log(24 * 29, "copy s.newcomer from stdin", rows=5)
    warehouse.harvest()
    report = warehouse.report()
    assert report["anomalies"] == []
    assert [table["table_name"] for table in report["not_measured"]] == ["db.s.newcomer"]

    load(30, share=0.1, tables=["orders"])
    warehouse.log(24 * 30 + 8, "select 1")
    warehouse.harvest()
    found = {(a["table_name"], a["kind"], a["follows"]) for a in warehouse.report()["anomalies"]}
    assert found == {
        ("db.s.orders", "rows", None),
        ("db.s.sales", "rows", "db.s.orders"),
        ("db.s.items", "late", None),
    }


def test_drift_orphans_and_personal_data(warehouse):
    warehouse.catalog({"s.users": "id email spare", "s.out": "contact n latest", "s.v": "id", "s.idle": "a"})
    warehouse.configure(tags={"pii": ["*.email"], "gold": ["*.id"]}, owners={"s.out": "crm"})
    warehouse.log(
        0,
        "copy s.users from stdin",
        "insert into s.out select lower(email), count(email), max(email) from s.users group by 1",
        "create view s.v as select id from s.users",
        "select * from s.out",
    )
    warehouse.log(3, "create or replace view s.v as select id * 2 as id from s.users", user="dev")
    warehouse.harvest()
    report = warehouse.report()

    drift = [(d["table_name"], d["column_name"], d["change"], d["user_name"]) for d in report["drift"]]
    assert drift == [("db.s.v", "id", "changed", "dev"), ("db.s.v", None, "view_redefined", "dev")]
    orphans = {
        kind: [(o["table_name"], *o["column_names"]) for o in found]
        for kind, found in report["orphans"].items()
    }
    assert orphans == {
        "unwritten_tables": [("db.s.idle",)],
        "unread_tables": [("db.s.idle",), ("db.s.v",)],
        "unread_columns": [("db.s.users", "spare")],
    }
    copies = [(c["column_name"], c["tag"], c["owner"], c["source"]) for c in report["personal_data"]]
    assert copies == [(name, "pii", "crm", "db.s.users.email") for name in ("contact", "latest")]


def test_what_got_worse_is_measured_from_the_last_report_also_on_a_rerun(warehouse):
    warehouse.catalog({"s.t": "a", "s.u": "a"})
    warehouse.log(0, "copy s.t from stdin", "insert into s.u select a from s.t")
    warehouse.harvest()
    assert warehouse.report()["worse"]["since"] is None
    warehouse.log(1, "insert into s.u select from from")
    warehouse.harvest()
    for report in (warehouse.report(), warehouse.report()):
        assert report["worse"]["completeness_before"] == 1
        assert [(t["table_name"], t["reason"]) for t in report["worse"]["tables"]] == [
            ("db.s.u", "not_understood")
        ]
        assert [point["completeness"] for point in report["trend"]] == [1, 0.5]
    assert "fell from 100.0% to 50.0%" in (warehouse.folder / "report/report.md").read_text()


def test_names_stay_text(warehouse):
    name = "<script>alert(1)</script><img src=x onerror=alert(2)>|[a](b)`*\x1b[31m'$(echo x)"
    warehouse.configure(owners={"*": "<b>team</b>"})
    warehouse.catalog({"s.t": "a"})
    warehouse.log(0, f'create table s."{name}" (a int)', f'insert into s.t select a from s."{name}"')
    warehouse.log(2, f'alter table s."{name}" drop column a')
    warehouse.harvest()
    assert warehouse.report()["breaks"][0]["table_name"] == f"db.s.{name}"

    markdown = (warehouse.folder / "report/report.md").read_text()
    assert (
        r"&lt;script&gt;alert(1)&lt;/script&gt;&lt;img src=x onerror=alert(2)&gt;\|\[a\](b)\`\*\\x1b"
        in markdown
    )
    assert not set("<\x1b") & set(markdown)
    with chromium() as browser, opened(browser, warehouse.folder / "report/report.html", PHONE) as page:
        assert "<script>alert(1)</script><img src=x" in page.inner_text("#breaks")
        assert "<b>team</b>" in page.inner_text("#breaks")
        assert page.locator("script, img").count() == 0
        command = page.text_content("#breaks kbd")
    assert f"`{command}`" in markdown
    words = as_bash_reads(command)[1:]
    assert words == ["impact", f"db.s.{name}.a", "--config", str(warehouse.config)]
    assert [table["table_name"] for table in cli(*words, "--format", "json").json["tables"]] == ["db.s.t"]


def as_bash_reads(line):
    printed = subprocess.run(["bash", "-c", f"printf '%s\\0' {line}"], capture_output=True, check=True)
    return printed.stdout.decode().split("\0")[:-1]


def test_a_word_of_a_command_is_one_word_to_the_shell():
    words = [
        "a b",
        "it's",
        "it's $HOME",
        '"q"',
        "a\\'b",
        "*",
        "~",
        "a;b",
        "\n",
        "`a`!",
        "é\u202e",
        "#",
        "x'\ta",
    ]
    assert as_bash_reads(" ".join(map(quoted, words))) == words


def test_with_no_catalog_the_gaps_and_the_tags_still_show(warehouse):
    warehouse.configure(tags={"pii": ["users.email"]})
    columns = ", ".join(f"email as c{number}" for number in range(120))
    warehouse.log(
        0,
        "create table s.users (email text)",
        f"create table s.copies as select {columns} from s.users",
        "copy (select email from s.users) to '/zzz/users.csv'",
        "create table s.loaded (b text)",
        "copy s.loaded from '/zzz/users.csv'",
        "insert into s.unclear select from from",
        "insert into s.starred select * from s.unknown",
        "call s.mystery()",
    )
    warehouse.harvest()
    report = warehouse.report()
    gaps = warehouse.sql("SELECT table_name, reason, count(*) FROM gaps GROUP BY ALL")
    assert {(gap["table_name"], gap["reason"], gap["count"]) for gap in report["worse"]["gaps"]} == set(gaps)
    markdown = (warehouse.folder / "report/report.md").read_text()
    assert "## Gaps (3)" in markdown
    assert markdown.count("(lineage.html#list=gaps)") == 1
    assert not re.search("No gaps|Nothing\\.", markdown)
    for command in re.findall("`(harvester sql .*?)`", markdown):
        assert len(cli(*as_bash_reads(command)[1:], "--format", "json").json) == 1

    def marks(copies):
        return [(copy["table_name"], copy["column_name"], copy["any_column"]) for copy in copies]

    listed = marks(report["personal_data"])
    assert set(listed) == set(
        marks(warehouse.run("audit", "--tag", "pii", "--format", "json").json["copies"])
    )
    assert (listed[0][0], listed[-1]) == ("/zzz/users.csv", ("db.s.loaded", "b", True))


def test_an_empty_load_is_news_beside_another_anomaly_of_its_week(warehouse, webhook):
    warehouse.start -= timedelta(days=13)
    warehouse.configure(alerts=[webhook.url()])
    for day in range(13):
        warehouse.log(24 * day, "copy s.t from stdin", rows=100 if day == 12 else 1_000)
    warehouse.harvest()
    assert [load["rows"] for load in warehouse.report()["worse"]["anomalies"]] == [100]
    warehouse.log(24 * 13, "copy s.t from stdin", rows=0)
    warehouse.harvest()
    report = warehouse.report()
    assert [load["rows"] for load in report["worse"]["anomalies"]] == [0]
    assert [load["rows"] for load in report["anomalies"]] == [0, 100]
    assert re.findall(r"Anomaly: db.s.t got (\d+)", str(webhook.alerts())) == ["100", "0"]


def test_the_break_that_reaches_most_comes_first(warehouse):
    pair(warehouse, "wide", "narrow")
    warehouse.log(0.5, "create table s.further as select a from s.wide_copy")
    warehouse.log(1, "alter table s.wide rename column a to c", "alter table s.narrow drop column a")
    warehouse.harvest()
    assert [cause["table_name"] for cause in warehouse.report()["breaks"]] == ["db.s.wide", "db.s.narrow"]
    command = re.findall("`(harvester .*?)`", (warehouse.folder / "report/report.md").read_text())[0]
    assert "db.s.further" in cli(*as_bash_reads(command)[1:]).stdout


def test_what_is_not_followed_or_drawn_says_so(warehouse, monkeypatch):
    monkeypatch.setattr("harvester.questions.graph.MOST_EDGES", 1)
    monkeypatch.setattr("harvester.questions.report.harm._MOST_WALKS", 1)
    pair(warehouse, "one", "two")
    warehouse.log(1, "alter table s.one drop column a", "alter table s.two drop column a")
    warehouse.harvest()
    assert "no graph beside it" in warehouse.run("report").stderr
    page = (warehouse.folder / "report/report.html").read_text()
    assert page.count("too large for one graph") == page.count("Followed for the gravest findings only") == 1
    assert "lineage.html" not in page


def test_each_system_has_the_time_of_its_own_last_harvest(tmp_path):
    lake = ("--lake", tmp_path / "lake")
    for number, system in enumerate(("one", "one", "two")):
        row = {
            "query_id": f"q{number}",
            "query_text": "select 1",
            "start_time": f"2026-03-01 0{number}:00:00",
        }
        (tmp_path / "log.jsonl").write_text(json.dumps(row))
        cli("harvest", tmp_path / "log.jsonl", "--system", system, "--dialect", "postgres", *lake)
    cli("compact", *lake)
    times = [row["committed_at"] for row in cli("sql", "FROM snapshots", *lake, "--format", "json").json]
    sources = cli("report", "--out", tmp_path, *lake, "--format", "json").json["sources"]
    assert len(times) == 4
    assert [source["last_success"][:23] for source in sources] == [time[:23] for time in times[1:3]]


def test_a_small_fall_shows_in_its_digits():
    assert fall(0.9999, 0.9995) == "fell from 99.99% to 99.95%"
    assert fall(0.95, 0.9) == "fell from 95.0% to 90.0%"


def test_a_long_expression_is_cut_down_to_its_differences():
    terms = " + ".join(f"c{number}" for number in range(150))
    before, after = difference(f"{terms} - tax + {terms} + a", f"{terms} + tax + {terms} + b")
    assert [[piece.text for piece in side if piece.changed] for side in (before, after)] == [
        ["-", "a"],
        ["+", "b"],
    ]
    assert "c149 - tax + c0" in "".join(piece.text for piece in before)
    assert sum(len(piece.text) for piece in before) < 250


def test_an_edit_past_the_stored_part_of_an_expression_shows_and_a_new_system_is_no_drift(warehouse):
    terms = " + ".join(f"a * {number}" for number in range(150))
    warehouse.log(-72, f"create view s.v as select {terms} + tax as total from s.t")
    warehouse.log(0, f"create or replace view s.v as select {terms} - tax as total from s.t")
    warehouse.harvest()
    (warehouse.folder / "new.sql").write_text("create table s.copy as select a from s.t")
    warehouse.run("harvest", warehouse.folder / "new.sql", "--system", "new", "--dialect", "postgres")
    edit, redefined = warehouse.report()["drift"]
    assert redefined["change"] == "view_redefined"
    assert ("149 + tax" in edit["before"], "149 - tax" in edit["after"]) == (True, True)
    first = warehouse.run("why", "v.total", "--format", "json").json["suspects"][0]
    assert (first["before"], first["after"]) == (edit["before"], edit["after"])
    assert (
        json.dumps(edit["after"], ensure_ascii=False)
        in (warehouse.folder / "report/lineage.html").read_text()
    )


@pytest.mark.parametrize("out", ["log.jsonl", "log.jsonl/below"])
def test_a_folder_that_cannot_be_made_is_refused(warehouse, out):
    warehouse.log(0, "select 1")
    warehouse.harvest()
    assert "Cannot write" in warehouse.run("report", "--out", warehouse.folder / out, expect=2).stderr
