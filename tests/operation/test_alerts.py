import socket
from datetime import timedelta

import pytest


@pytest.fixture
def shop(warehouse, webhook):
    warehouse.configure(alerts=[webhook.url()], owners={"db.mart.*": "finance", "db.other.*": "growth"})
    warehouse.log(
        0,
        "create table raw.orders (id int, amount int)",
        "create table core.orders as select id, amount from raw.orders",
        "create table mart.revenue as select sum(amount) as total from core.orders",
    )
    return warehouse


def test_an_incident_is_sent_once_to_its_owners_and_again_if_it_recurs(shop, webhook):
    owned = [{"url": webhook.url(owner), "owners": [owner.title()]} for owner in ("finance", "growth")]
    shop.configure(alerts=[webhook.url("hook?key=1", "http"), *owned])
    shop.log(0.5, "insert into s.unclear select from raw.orders where and")
    shop.log(1, "alter table raw.orders drop column amount")
    shop.harvest()
    shop.report()
    (alert,) = webhook.alerts("finance")
    assert "Path: db.raw.orders.amount → db.core.orders.amount → db.mart.revenue.total" in alert
    assert "Owners: finance" in alert
    assert "Gaps may hide: db.s.unclear (not_understood)" in alert
    assert (webhook.alerts("hook?key=1"), webhook.alerts("growth")) == ([alert], [])

    for hour, change in ((2, "add column amount int"), (3, "drop column amount")):
        shop.log(hour, f"alter table raw.orders {change}")
        shop.harvest()
    assert len(webhook.alerts("finance")) == 2


def test_a_failed_delivery_is_tried_again_there_alone_and_its_url_stays_secret(shop, webhook, caplog):
    shop.configure(alerts=[webhook.url(), webhook.url("s3cr3t"), "nosuch://s3cr3t"])
    webhook.refusing.add("s3cr3t")
    shop.log(1, "alter table raw.orders drop column amount")
    result = shop.harvest()
    said = result.stdout + result.stderr
    assert "Could not deliver 1 alert to destination 2" in said
    assert "destination 3 under `alerts` is not one" in said
    assert "s3cr3t" not in said + caplog.text
    assert not any(b"s3cr3t" in file.read_bytes() for file in shop.lake.rglob("*") if file.is_file())

    webhook.refusing.clear()
    shop.log(2, "alter table raw.orders add column amount int")
    shop.harvest()
    assert (len(webhook.alerts()), len(webhook.alerts("s3cr3t"))) == (1, 1)


def test_completeness_under_the_target(shop, webhook):
    shop.catalog({"raw.orders": "id amount", "core.orders": "id amount"})
    shop.configure(completeness_target=0.5)
    shop.harvest()
    assert webhook.received == []
    shop.configure(completeness_target=0.95)
    shop.harvest()
    (alert,) = webhook.alerts()
    assert "50.0%, under the target of 95.0%" in alert
    assert "db.raw.orders, 2 columns" in alert


def test_a_source_that_goes_quiet_and_a_harvest_that_cannot_start(warehouse, webhook):
    warehouse.configure(alerts=[webhook.url()], metrics_file="metrics/harvester.prom")
    warehouse.log(-72, "select 1")
    warehouse.harvest()
    warehouse.log_file.unlink()
    warehouse.harvest(expect=2)
    warehouse.report()
    warehouse.harvest(expect=2)
    titles = [alert.splitlines()[0] for alert in webhook.alerts()]
    assert titles == ["Source dw has gone quiet: its newest statement is 3 days old", "Source (all) failed"]
    assert "log.jsonl does not exist" in webhook.alerts()[1]
    assert (
        'harvester_source_failed{source="(all)"} 1\n'
        in (warehouse.folder / "metrics/harvester.prom").read_text()
    )


def test_a_source_that_is_down(shop, webhook):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dsn = f"host=127.0.0.1 port={closed.getsockname()[1]} password=s3cr3t"
        shop.configure(sources=shop.settings["sources"] | {"app": {"type": "postgres", "dsn": dsn}})
        shop.harvest(expect=3)
    (alert,) = webhook.alerts()
    assert alert.startswith("Source app failed")
    assert "s3cr3t" not in alert


def test_a_silence_like_earlier_ones_is_not_quiet(warehouse, webhook):
    warehouse.configure(alerts=[webhook.url()])
    for days_ago in (17, 10, 3):
        warehouse.log(-24 * days_ago, "select 1")
    warehouse.harvest()
    assert webhook.received == []


def test_a_short_load_alerts_once_and_not_for_what_inherits_it(shop, webhook):
    shop.start -= timedelta(days=10)
    for day in range(11):
        rows = 100 if day == 10 else 1_000
        shop.log(
            24 * day + 1, "copy s.loaded from stdin", "insert into mart.m select a from s.loaded", rows=rows
        )
    shop.harvest()
    (alert,) = webhook.alerts()
    assert "db.s.loaded got 100 rows, where 1,000 is usual" in alert
    assert "Path: db.s.loaded → db.mart.m" in alert


def test_a_flood_is_cut_short_and_names_stay_text(warehouse, webhook):
    warehouse.configure(alerts=[webhook.url()])
    for number in range(12):
        table = f's."@everyone<!channel>\x1b[2J\n{number}"'
        warehouse.log(
            0, f"create table {table} (a int, b int)", f"create table s.c{number} as select a from {table}"
        )
        warehouse.log(2, f"alter table {table} drop column a")
    warehouse.harvest()
    alerts = webhook.alerts()
    assert len(alerts) == 10
    assert alerts[-1].startswith("3 more lineage incidents")
    assert not any(text in alert for alert in alerts for text in ("@everyone", "<!channel>", "\x1b"))


def test_an_alert_names_the_dashboards_that_break(shop, webhook):
    (project := shop.folder / "bi").mkdir()
    query = "select id from (select id, amount from raw.orders) o"
    (project / "m.model.lkml").write_text(
        f"explore: v {{}} view: v {{ derived_table: {{ sql: {query} ;; }} dimension: id {{}} }}"
    )
    (project / "d.dashboard.lookml").write_text(
        "- {dashboard: d, title: Orders today, elements: [{model: m, explore: v, fields: [v.id]}]}"
    )
    shop.settings["sources"]["bi"] = {"type": "looker", "paths": ["bi"]}
    shop.configure(owners={"bi.d": "sales"}, alerts=[{"url": webhook.url(), "owners": ["sales"]}])
    shop.harvest()
    shop.log(1, "alter table raw.orders drop column amount")
    shop.harvest()
    (alert,) = webhook.alerts()
    assert "Dashboards: Orders today" in alert
