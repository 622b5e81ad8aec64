"""What JOBS can hold, read from exports."""

import json

import pytest

from harvester_connectors.files.connector import FilesConnector
from tests.support.warehouses import job, pull, read_file, save, table_id

HEX = "0123456789abcdef0123456789abcdef01234567"
FAILED = {"reason": "invalidQuery", "message": "Bad"}


@pytest.fixture
def read(tmp_path):
    return lambda *rows: read_file(save(tmp_path / "export.jsonl", rows))


@pytest.mark.parametrize(
    ("to", "destination"),
    [
        (f"_{HEX}.anon12", None),
        (f"_script{HEX}.t", None),
        ("_staging.anon_users", "acme-dw._staging.anon_users"),
        ("d.t$20250301", "acme-dw.d.t"),
        ("d.Größe t", "acme-dw.d.Größe t"),
    ],
)
def test_which_destination_makes_a_select_a_write(read, to, destination):
    assert read(job("j", "select 1", to=to))["j"].get("destination") == destination


@pytest.mark.parametrize(
    "cells",
    [
        {"destination_table": json.dumps({"destination_table": table_id("d.t")}, indent=2)},
        {"destination_table": str(table_id("d.t"))},
        {"destination_table": "acme-dw.d.t"},
        {"destination_table": "acme-dw:d.t"},
        {f"destination_table.{key}": value for key, value in table_id("d.t").items()},
    ],
)
def test_a_record_in_any_spelling(read, cells):
    assert read(job("j", "select 1") | cells)["j"]["destination"] == "acme-dw.d.t"


def test_a_project_with_a_domain_is_one_part_of_a_name(read):
    row = job("j", "select 1", destination_table=table_id("d.t") | {"project_id": "example.com:dw"})
    assert read(row)["j"]["destination"] == '"example.com:dw".d.t'


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (FAILED, "failed"),
        ({"reason": "stopped"}, "failed"),
        ("Bad", "failed"),
        (dict.fromkeys(FAILED), "success"),
    ],
)
def test_done_includes_failed_and_cancelled(read, error, status):
    assert read(job("j", "select 1", error_result=error))["j"]["status"] == status


def test_which_jobs_are_left_out(read):
    found = read(
        job("untyped", "select 1", statement_type=None),
        job("pending", "select 1", state="PENDING"),
        job("ours", "select 1", labels=[{"key": "lineage_harvester", "value": "pull"}]),
        job("namesake", "select 1", labels=[{"key": "model", "value": "lineage_harvester"}]),
        job("background", None, job_type=None),
    )
    assert {key: row.get("problem") for key, row in found.items()} == dict.fromkeys(
        ["untyped", "namesake", "background"]
    )


def test_a_session_outranks_a_script(read):
    found = read(
        job("a", "select 1", parent_job_id="p", session_info={"session_id": "CgwK+/="}),
        job("b", "select 1", parent_job_id="p", session_info={"session_id": None}),
    )
    assert [row["session_id"] for row in found.values()] == ["CgwK+/=", "acme-dw:p"]


def test_hints_have_no_repeats_decorators_or_temporary_tables(read):
    row = job("j", "select 1", reads=["d.t@1700000000000", "d.t", f"_script{HEX}.x"])
    assert read(row | {"referenced_logical_views": [table_id("d.v")]})["j"]["hints"] == [
        "acme-dw.d.t",
        "acme-dw.d.v",
    ]


@pytest.mark.parametrize(
    "row",
    [
        job("j", "select a from d.t, d.u", query_dialect="LEGACY_SQL"),
        job("j", "#legacySQL\nselect a from d.t"),
        job("j", "select a from [acme-dw:d.t]"),
    ],
)
def test_legacy_sql_is_told_by_its_dialect_or_its_text(read, row):
    assert read(row)["j"]["problem"] == "legacy_sql"


def test_an_export_of_field_paths_keeps_types_and_tags_where_they_belong(tmp_path):
    one, two = (f"projects/p/locations/us/taxonomies/1/policyTags/{number}" for number in (1, 2))
    paths = [
        ("home", "STRUCT<zip STRING>", [one]),
        ("home.zip", "STRING", [two]),
        ("only.part", "INT64", []),
    ]
    rows = [
        {"table_name": "t", "column_name": path.split(".")[0], "field_path": path, "description": path}
        | {"data_type": kind, "policy_tags": tags}
        for path, kind, tags in paths
    ]
    catalog = pull(FilesConnector.of_arguments([save(tmp_path / "paths.jsonl", rows)]))[0].rows
    keys = ("column", "data_type", "description", "column_tags", "field_tags")
    assert [tuple(map(row.get, keys)) for row in catalog.to_pylist()] == [
        ("home", "STRUCT<zip STRING>", "home", [one], [{"field": "zip", "tag": two}]),
        ("only", None, None, None, None),
    ]
