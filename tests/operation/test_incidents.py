"""Twelve nights of one warehouse, in which each incident has a schema and an owner of its own."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.operation.conftest import ConfiguredWarehouse, serving

OWNERS = ("script", "model", "denied", "col", "casc", "routine", "paid", "edited", "new", "calm", "dev")
OWNERS += ("emptied", "nightly", "constant", "pandas", "column", "view", "mv", "asleep", "also")
SCHEMAS = {"prod": "model", "dev": "dev"}


def dbt(w, hour, model, query, target="prod", **outcome):
    comment = json.dumps({"app": "dbt", "target_name": target, "node_id": f"model.shop.{model}"})
    table = f"{SCHEMAS[target]}.{model}"
    statements = [f"create table {table}__dbt_tmp as {query}"]
    if not outcome:
        statements += [
            f"alter table {table} rename to {model}__dbt_backup",
            f"alter table {table}__dbt_tmp rename to {model}",
            f"drop table if exists {table}__dbt_backup cascade",
        ]
    w.log(hour, *(f"/* {comment} */ {text}" for text in statements), user=target, session=model, **outcome)


def night(w, day):
    """The incidents begin on day 10."""
    hour, bad = 24 * day, day >= 10

    def fails(error):
        return {"status": "failed", "error": error} if bad else {}

    load = "insert into script.first select a from raw.t"
    w.log(hour, load, session="script", **fails("invalid input syntax for type integer: 'hunter2'"))
    if not bad:
        w.log(hour + 0.1, "insert into script.second select b from raw.t", session="script")
        dbt(w, hour + 0.2, "child", "select a from model.parent")
    dbt(w, hour + 0.1, "parent", "select a from raw.t where b = 'x'", **fails("division by zero"))
    w.log(hour, f"insert into new.t select {'oops' if bad else 'a'} from raw.t", **fails("no column oops"))
    w.log(hour + 1, "select a from denied.t", user="bi", **fails("permission denied for table t"))

    if day == 10:
        w.log(hour, "alter table col.t drop column b", "drop table casc.base cascade", user="admin")
        w.log(hour, "alter table routine.t drop column b", "alter table edited.t drop column b", user="admin")
        w.log(hour + 2, "select a from edited.t", user="bi")
    w.log(hour + 1, "select a, b from col.t", user="bi", **fails('column "b" does not exist'))
    w.log(hour + 2, "select a from col.t", user="other")
    w.log(hour + 1, "select a from casc.v", user="bi", **fails('relation "casc.v" does not exist'))
    w.log(hour + 1, "select a from casc.w", user="bi", **fails('relation "casc.w" does not exist'))
    if not bad:
        w.log(hour + 1, "select a, b from edited.t", user="bi")
    if day == 1:
        w.log(hour, "call routine.p()")
    status, rows = ("refunded", 20) if bad else ("paid", 500)
    paid = f"insert into paid.t select a from raw.t where b = '{status}' and c > '2026-01-{day + 1:02}'"
    w.log(hour, f"{paid} and a > {day}", rows=rows)

    if day < 11:
        w.log(hour, *["truncate emptied.t"] if bad else ["insert into emptied.t select a from raw.t"])
    w.log(hour, "truncate nightly.t", *["insert into nightly.t select a from raw.t"] * (not bad))
    w.log(hour + 0.5, "insert into sunk.t (a) select a from paid.t", rows=rows)

    w.log(hour, f"insert into constant.t select a from raw.t where b = '{status}'")
    w.log(hour + 0.5, "insert into constant.next select a from constant.t", rows=rows)

    if day in (0, 10):
        w.log(hour, f"create or replace view view.v as select a from raw.t where b = '{status}'")
    w.log(hour + 0.5, "insert into view.t select a from view.v", rows=rows)
    w.log(hour, "refresh materialized view mv.m", **fails("division by zero"))
    if not bad:
        w.log(
            hour, *(f"insert into {name}.t select a from raw.t" for name in ("asleep", "also")), session="z"
        )

    # These two are for the report: a gap, and a constant that moves on by itself.
    w.log(hour, f"insert into calm.rounds select a from raw.t where b = 'round {(day + 2) // 6}'")
    if bad:
        w.log(hour + 5, "select a from raw.u", "copy pandas.t (a) from stdin", user="py", session="py")

    # None of this is an incident.
    w.log(hour, "insert into calm.staged select a from raw.t")
    w.log(hour + 2, "truncate calm.staged")
    w.log(hour, "insert into calm.retried select a from raw.t", status="failed", error="deadlock detected")
    w.log(hour + 0.1, "insert into calm.retried select a from raw.t")
    w.log(hour, *[f"insert into calm.batches select a from raw.t where b = 'batch {day}'"] * 6)
    on = "t.a = u.a" if bad else "u.a = t.a"
    w.log(hour, "truncate calm.joined", f"insert into calm.joined select t.b from raw.t join raw.u on {on}")
    w.log(hour, "insert into calm.slow select a from raw.t", seconds=600 if day == 11 else 60)
    w.log(hour + 3, f"select typo{day} from raw.t", user="ann", status="failed", error="no such column")
    w.log(hour + 3, f"create table calm.try{day} (a int)", f"select a from calm.try{day}", user="ann")
    w.log(hour + 4, f"drop table calm.try{day}", user="ann")
    if day < 9 or day == 11:
        dbt(w, hour + 3 + day % 4, "parent", "select a from raw.t", "dev", **fails("syntax error"))
    if day == 2:
        dbt(w, hour + 7, "child", "select a from model.parent", "dev")
    w.log(hour + 8, "select 1")


@pytest.fixture(scope="module")
def lived(tmp_path_factory):
    """The warehouse, and the alerts that each owner had got after ten, eleven and twelve nights."""
    w = ConfiguredWarehouse(tmp_path_factory.mktemp("incidents"))
    w.start -= timedelta(days=11)
    with serving() as hook:
        owned = [{"url": hook.url(owner), "owners": [owner]} for owner in OWNERS]
        owners = {f"db.{owner}.*": owner for owner in OWNERS} | {"db.sunk.t.a": "column"}
        w.configure(alerts=[hook.url(), *owned], owners=owners)
        w.log(
            -1,
            *(f"create table {name} (a int, b text, c date)" for name in ("raw.t", "raw.u", "casc.base")),
            *(f"create table {name}.t (a int, b int)" for name in ("col", "routine", "edited", "denied")),
            *(f"create view casc.{name} as select a from casc.base" for name in "vw"),
            "create materialized view mv.m as select a from raw.t",
            "create procedure routine.p() language sql as $$ select b from routine.t $$",
            "create procedure routine.q() language sql as $$ select a from raw.t $$",
            user="admin",
        )
        heard = []
        for day in range(12):
            night(w, day)
            if day == 11:
                body = "create or replace procedure routine.q() language sql as $$ select b from raw.t $$"
                w.log(24 * day, body)
            if day >= 9:
                w.harvest()
                # By the clock, a log that ends two days ago is quiet.
                general = [alert for alert in hook.alerts() if not alert.startswith("Source")]
                heard.append({owner: hook.alerts(owner) for owner in OWNERS} | {"hook": general})
        w.configure(alerts=[])
    return w, heard


def test_each_incident_is_one_alert_to_its_owner_with_the_cause_first(lived):
    _, (quiet, first, second) = lived
    assert quiet["hook"] == []
    causes = {
        "script": "db.script.first could not be written by etl: invalid input syntax for type integer",
        "model": "db.model.parent could not be written by model.shop.parent: division by zero",
        "new": "db.new.t could not be written by etl: no column oops",
        "denied": "db.denied.t could not be read by bi: permission denied",
        "col": "db.col.t.b was dropped",
        "casc": "was dropped by a CASCADE",
        "routine": "db.routine.t.b was dropped",
        "paid": "got 20 rows, where 500 is usual, after a constant in its filters or joins changed",
        "constant": "db.constant.t has another constant in its filters or joins",
        "view": "db.view.v has another constant in its filters or joins",
        "mv": "db.mv.m could not be written by etl: division by zero",
        "asleep": "db.asleep.t is late",
        "also": "db.asleep.t is late",
        "column": "db.paid.t got 20 rows",
        "emptied": "db.emptied.t was truncated, and has not been loaded since",
        "nightly": "db.nightly.t was truncated, and has not been loaded since",
    }
    assert {owner: len(first[owner]) for owner in OWNERS} == {owner: owner in causes for owner in OWNERS}
    for owner, cause in causes.items():
        assert cause in first[owner][0].splitlines()[1]
    # The tenth message lists the rest.
    titles = re.findall("^(?:Lineage break|Failure|Anomaly): ", "\n".join(first["hook"]), re.MULTILINE)
    assert len(titles) == len(causes) - 2  # `column` and `also` share one
    assert "Also stopped: db.also.t\nDownstream: none known" in first["also"][0]
    assert "Read by: bi (failing)\n" in first["col"][0]
    assert "Still used by: db.routine.p" in first["routine"][0]
    assert not any(word in str(first) for word in ("hunter2", "refunded"))
    assert second == first


def test_the_report_says_what_follows_from_what(lived):
    report = lived[0].report()
    assert {(f["table_name"], f["times"], bool(f["follows"])) for f in report["failures"]} == {
        (f"db.{name}", 2, name.startswith("c"))
        for name in ("script.first", "model.parent", "new.t", "denied.t", "col.t", "casc.v", "casc.w", "mv.m")
    }
    assert {(a["table_name"], a["kind"], a["follows"]) for a in report["anomalies"]} == {
        ("db.script.first", "late", "db.script.first"),
        ("db.script.second", "late", "db.script.first"),
        ("db.model.parent", "late", "db.model.parent"),
        ("db.model.child", "late", "db.model.parent"),
        ("db.new.t", "late", "db.new.t"),
        ("db.paid.t", "rows", None),
        ("db.sunk.t", "rows", "db.paid.t"),
        ("db.constant.t", "constant", None),
        ("db.constant.next", "rows", "db.constant.t"),
        ("db.view.v", "constant", None),
        ("db.view.t", "rows", "db.view.v"),
        ("db.asleep.t", "late", None),
        ("db.also.t", "late", "db.asleep.t"),
        ("db.emptied.t", "emptied", None),
        ("db.emptied.t", "late", "db.emptied.t"),
        ("db.nightly.t", "emptied", None),
        ("db.calm.slow", "slow", None),
    }
    edits = {(d["table_name"], d["change"]) for d in report["drift"] if d["change"] != "removed"}
    assert edits == {
        ("db.paid.t", "constant_changed"),
        ("db.constant.t", "constant_changed"),
        ("db.calm.rounds", "constant_changed"),
        ("db.view.v", "changed"),
        ("db.view.v", "view_redefined"),
        ("db.routine.q", "routine_redefined"),
    }
    assert ("db.pandas.t", "read_then_written") in {
        (g["table_name"], g["reason"]) for g in report["worse"]["gaps"]
    }


def test_a_waivers_file_can_be_named_for_one_report_and_accepts_only_its_rule(lived):
    w, _ = lived
    entries = [
        {"name": name, "rule": "failure", "reason": "Known.", "expires": "2999-01-01"}
        for name in ("denied.*", "col.*")
    ]
    (file := w.folder / "once.yaml").write_text(json.dumps(entries))
    report = w.report("--waivers", file)
    accepted = {("failure", "db.denied.t"), ("failure", "db.col.t")}
    assert {(one["kind"], one["table_name"]) for one in report["accepted"]} == accepted
    assert not accepted & {("failure", one["table_name"]) for one in report["failures"]}
    assert "db.col.t" in [cause["table_name"] for cause in report["breaks"]]


def test_a_changed_constant_shows_in_diff_and_why_without_its_value(lived):
    w, _ = lived
    since = (w.start + timedelta(days=9, hours=12)).isoformat()
    changed = w.run("diff", since, "--format", "json").json["changed"]
    assert {(edge["target_table"], edge["constant_changed"]) for edge in changed} == {
        ("db.paid.t", True),
        ("db.constant.t", True),
        ("db.calm.rounds", True),
        ("db.view.v", False),
    }
    assert "a constant changed" in w.run("diff", since).stdout
    first = w.run("why", "paid.t.a", "--format", "json").json["suspects"][0]
    assert (first["reason"], first["query_id"]) == ("filter_changed", changed[-2]["changed_in"])
    assert "refunded" not in str([first, changed])


def test_a_waiver_accepts_a_finding_until_its_day(warehouse, webhook):
    today = datetime.now(UTC).date()
    warehouse.catalog({"s.t": "a", "s.idle": "a"})
    warehouse.log(0, "alter table s.t add b int", "copy s.t from stdin", "select b from s.t", user="bi")
    warehouse.log(1, "alter table s.t drop column b")
    warehouse.configure(alerts=[webhook.url()], waivers="waivers.yaml")

    def report(expires):
        entries = [{"name": name, "reason": "Known.", "expires": str(expires)} for name in ("t.b", "s.idle")]
        (warehouse.folder / "waivers.yaml").write_text(json.dumps(entries))
        warehouse.harvest()
        found = warehouse.report()
        lists = (found["breaks"], found["orphans"]["unwritten_tables"], found["coverage"]["remedies"])
        assert found["coverage"]["completeness"] < 0.95
        return [len(one) for one in lists], {one["kind"] for one in found["accepted"]}

    assert report(today + timedelta(days=1)) == ([0, 0, 0], {"break", "orphan", "gap"})
    assert webhook.alerts() == []
    assert report(today - timedelta(days=1)) == ([1, 1, 1], set())
    assert len(webhook.alerts()) == 2


def test_check_reads_the_configured_waivers(warehouse):
    warehouse.log(0, "create table s.t (a int)", "create table s.u as select a from s.t")
    warehouse.harvest()
    (change := warehouse.folder / "change.sql").write_text("alter table s.t drop column a")
    warehouse.run("check", change, expect=1)
    (warehouse.folder / "waivers.yaml").write_text("- {name: t.a, reason: Agreed., expires: 2999-01-01}")
    warehouse.configure(waivers="waivers.yaml")
    assert "Agreed." in warehouse.run("check", change).stdout


def test_a_break_upstream_does_not_explain_why_a_table_cannot_be_read(warehouse):
    warehouse.start -= timedelta(days=3)
    warehouse.log(0, "create table s.t (a int, b int)", "create table s.u as select a from s.t")
    for hour in (1, 25, 49):
        warehouse.log(hour, "select a from s.u", user="bi")
    warehouse.log(50, "alter table s.t drop column a")
    warehouse.log(73, "select a from s.u", user="bi", status="failed", error="permission denied")
    warehouse.harvest()
    report = warehouse.report()
    assert (len(report["breaks"]), [one["follows"] for one in report["failures"]]) == (1, [None])


def test_a_mended_break_does_not_leave_its_failure_to_alert_unless_it_fails_again(warehouse, webhook):
    warehouse.start -= timedelta(days=3)
    warehouse.configure(alerts=[webhook.url()])
    read = "select b from s.t"
    for hour in (0, 24, 48):
        warehouse.log(hour, read, user="bi")
    warehouse.log(72, "alter table s.t drop column b")
    warehouse.log(73, read, user="bi", status="failed", error="no such column")
    warehouse.harvest()
    warehouse.log(74, "alter table s.t add column b int")
    warehouse.harvest()
    assert len(webhook.alerts()) == 1
    warehouse.log(75, read, user="bi", status="failed", error="permission denied")
    warehouse.harvest()
    assert "permission denied" in webhook.alerts()[1]


def test_a_rename_under_a_dbt_view_is_the_cause_of_its_failure(warehouse):
    build = (
        '/* {"app": "dbt", "node_id": "model.shop.v"} */ create or replace view s.v as select phone from s.t'
    )
    warehouse.log(0, "create table s.t (phone text)", build)
    warehouse.log(2, "alter table s.t rename column phone to mobile", user="admin")
    warehouse.log(3, "create or replace view s.v as select mobile as phone from s.t", user="admin")
    warehouse.log(4, build, status="failed", error="no column phone")
    warehouse.harvest()
    report = warehouse.report()
    assert [(b["change"], b["user_name"]) for b in report["breaks"]] == [("column_renamed", "admin")]
    assert [(f["table_name"], f["follows"]) for f in report["failures"]] == [("db.s.v", "db.s.t")]


def test_a_redirect_to_a_login_page_is_no_delivery(warehouse, webhook):
    warehouse.configure(alerts=[webhook.url("moved", "http")])
    warehouse.log(-72, "select 1")
    result = warehouse.harvest()
    assert "Could not deliver 1 alert" in result.stdout + result.stderr
