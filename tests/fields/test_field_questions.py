"""Every question, asked of a field."""

import json
from datetime import timedelta

import pytest

from harvester import HarvesterError, Lake
from tests.support.lakes import Warehouse

DEVICE = "STRUCT<advertising_id STRING, os STRING, web STRUCT<browser STRING, host STRING>>"
TABLES = {
    "db.public.events": {"id": "INT64", "device": DEVICE, "items": "ARRAY<STRUCT<sku STRING, price INT64>>"},
    "db.public.landed": {"raw": "JSON"},
}
CONFIG = """
tags: {pii: [events.device.advertising_id, landed.raw.profile.email]}
owners: {packed: data, packed.about.ad: privacy}
check:
  forbidden: {pii: [shared.open, shared.s.public]}
  contracts: {packed: [about.system]}
"""
PACKED = "create or replace table packed as select id, struct({}) as about from staged"
AD, SYSTEM = "device.advertising_id as ad", "upper(device.os) as system"


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    house = Warehouse(tmp_path_factory.mktemp("fields"), "bigquery", tables=TABLES)
    house.run(
        "create view staged as select * from events",
        PACKED.format(f"{AD}, {SYSTEM}"),
        "create view passed as select * from packed",
        "create table ads as select about.ad from passed",
        "create table texts as select to_json_string(device.web) as web from staged",
        "create table skus as select i.sku from events, unnest(items) i",
        "create table inbox as select raw.profile as who from landed",
        "insert into filled (s) select struct(device.os as a) from events",
    )
    house.run("select device.advertising_id from events", user="named")
    house.run("select device from staged", user="whole")
    house.run("select device.os, i.sku from events, unnest(items) i", user="sibling")
    house.wait(days=1)
    house.first_day = house.now
    house.run(PACKED.format(f"{AD}, lower(device.os) as system, 1 as one"), user="editor")
    house.run(
        PACKED.format(f"{AD}, lower(device.os) as system, 1 as one, device.web"), after=timedelta(hours=3)
    )
    house.run("insert into filled (s) select struct(device.web.host as b) from events")
    house.harvest()
    (house.folder / "harvester.yaml").write_text(CONFIG)
    return house


@pytest.fixture(scope="module")
def lake(house):
    return Lake(house.lake, config=house.folder / "harvester.yaml")


def names(rows):
    return {
        ".".join(filter(None, (row.table_name.rpartition(".")[2], row.column_name, row.field)))
        for row in rows
    }


def test_a_field_arrives_apart_from_its_siblings(lake):
    answer = lake.impact("EVENTS.device.Advertising_ID")
    assert answer.field == "advertising_id"
    assert names(answer.columns) == {
        "staged.device.advertising_id",
        "packed.about.ad",
        "passed.about.ad",
        "ads.ad",
    }
    assert {(t.owner, t.other_owners) for t in answer.tables if t.owner} == {("data", ("privacy",))}
    assert names(lake.upstream("passed.about.web.host").origins) == {"events.device.web.host"}


def test_a_column_covers_its_fields_and_a_computed_value_has_no_fields(lake):
    assert names(lake.impact("events.device").columns) >= {"ads.ad", "texts.web", "packed.about.system"}
    assert "texts.web" in names(lake.impact("events.device.web.host").columns)
    assert [origin.state for origin in lake.upstream("packed.about.one").origins] == ["constant"]


def test_opening_an_array_uses_no_field_of_it(lake):
    assert names(lake.impact("events.items.price").columns) == {"staged.items.price"}


@pytest.mark.parametrize(
    "name", ["items[0].sku", "items[SAFE_OFFSET(1)].sku", "items[*]['sku']", "items:sku"]
)
def test_a_field_can_be_named_as_sql_writes_it(lake, name):
    assert names(lake.impact(f"events.{name}").columns) == {"staged.items.sku", "skus.sku"}


def test_audit_leaves_out_those_who_read_only_siblings(lake):
    answer = lake.audit(tag="pii")
    assert names(answer.audited) == {"events.device.advertising_id", "landed.raw.profile.email"}
    assert names(answer.copies) >= {"inbox.who.email", "ads.ad"}
    assert {reads.user_name for reads in answer.readers} == {"named", "whole", "etl", "editor"}
    assert {copy.transform for copy in answer.copies} == {"identity"}
    assert {copy.owner for copy in answer.copies if copy.field == "ad"} == {"privacy", None}


def test_the_views_of_columns_have_one_row_for_each_pair_of_columns(house):
    into = "WHERE target_table = 'db.public.packed' AND target_column = 'about'"
    assert len(house.sql(f"FROM column_edges {into}")) == 1
    assert len(house.sql(f"FROM edge_history {into}")) == 3
    rows = house.sql(
        f"SELECT source_field, target_field, transform FROM field_edges {into} ORDER BY first_seen, 1"
    )
    assert list(map(tuple, rows)) == [
        ("advertising_id", "ad", "identity"),
        ("os", "system", "transformation"),
        ("web", "web", "identity"),
    ]
    assert len(house.sql("FROM column_reads WHERE user_name = 'sibling'")) == 2


def test_each_field_has_its_own_last_run(house):
    assert len(house.sql("SELECT DISTINCT query_id FROM field_edges WHERE target_table LIKE '%filled'")) == 2


def test_diff_and_why_name_the_field_that_changed(house, lake):
    (change,) = lake.diff(house.first_day).changed
    assert (change.target_field, change.expression_after, change.changed_by) == (
        "system",
        "LOWER(device.os)",
        "editor",
    )
    suspect = lake.why("passed.about.system").suspects[0]
    assert (suspect.reason, suspect.field, suspect.after) == (
        "expression_changed",
        "system",
        "LOWER(device.os)",
    )
    assert not [s for s in lake.why("passed.about.ad").suspects if s.reason == "expression_changed"]


@pytest.mark.parametrize(
    "name",
    [
        "events.device.adverts",
        "packed.about.sytem",
        "events.id.x",
        "staged.device.adverts",
        "passed.about.sytem",
    ],
)
def test_a_field_that_cannot_be_there_is_an_error(lake, name):
    with pytest.raises(HarvesterError, match="has no table"):
        lake.impact(name)


def checked(lake, tmp_path, sql):
    (tmp_path / "change.sql").write_text(sql)
    answer = lake.check(tmp_path / "change.sql", database="db", schema="public")
    return {(finding.reason, *names([finding])) for finding in answer.breaks}


def test_check_fails_on_removing_a_field_that_is_used_behind_a_copy_or_promised(lake, tmp_path):
    assert checked(lake, tmp_path, PACKED.format("device.os")) == {
        ("still_used", "packed.about.ad"),
        ("contract", "packed.about.system"),
    }


def test_check_forbids_a_tag_by_field(lake, tmp_path):
    sql = f"""{PACKED.format(f"{AD}, {SYSTEM}")};
        create table shared as select struct(device.os as public, device.advertising_id as closed) as s,
            device as open from events"""
    assert checked(lake, tmp_path, sql) == {("forbidden_tag", "shared.open.advertising_id")}


def test_the_graph_of_a_field_has_its_own_edges(lake):
    edges = json.loads(lake.export("json", "landed.raw.profile.email"))["edges"]
    assert [(edge["source"], edge["target"]) for edge in edges] == [
        ("db.public.landed.raw.profile.email", "db.public.inbox.who.email")
    ]
    assert "column=raw&field=profile.email" in lake.explore("landed.raw:profile.email")


def test_the_report_finds_untagged_copies_by_field(house):
    report = house.cli("report", "--config", house.folder / "harvester.yaml", "--format", "json").json
    found = {(row["table_name"].rpartition(".")[2], row["field"]) for row in report["personal_data"]}
    assert found == {
        ("staged", "advertising_id"),
        ("packed", "ad"),
        ("passed", "ad"),
        ("ads", None),
        ("inbox", "email"),
    }
