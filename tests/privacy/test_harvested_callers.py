"""The caller behind a service account, from an export to the answers, and forgotten again."""

import json

import pytest

from tests.privacy.stored import everything_in
from tests.support.cli import cli, sql
from tests.support.warehouses import job, query, read_file, save

ORIGINS = {"tableau-query-origins": {"workbook-luid": "w-1", "user-luid": "u-1", "site-luid": "hunter2"}}
CALLERS = "SELECT application, dashboard, person, role FROM queries ORDER BY query_id"
READ = "select email from db.s.people"


def test_callers_reach_the_answers_and_can_be_forgotten(tmp_path):
    lake, config = tmp_path / "lake", tmp_path / "harvester.yaml"
    config.write_text("callers:\n  person: [asked-by]\n")
    who = {"user_name": "BI", "role_name": "REPORTER"}
    comment = (
        '/* {"app": "portal", "dashboard": "Churn", "user": 7, "asked_by": "quokka@x.org", "k": "hunter2"} */'
    )
    rows = [query("1", READ, query_tag=json.dumps(ORIGINS), **who), query("2", f"{READ} {comment}", 1, **who)]
    harvest = ("harvest", save(tmp_path / "log.jsonl", rows), "--lake", lake, "--config", config)
    cli(*harvest)
    assert sql(lake, CALLERS) == [
        ("Tableau", "workbook w-1", "u-1", "REPORTER"),
        ("portal", "Churn", "quokka@x.org", "REPORTER"),
    ]
    assert b"hunter2" not in everything_in(lake)
    [reads] = cli("impact", "people.email", "--lake", lake, "--format", "json").json["readers"]
    assert (reads["queries"], reads["people"]) == (2, ["quokka@x.org", "u-1"])
    said = "BI read as REPORTER; through Tableau, portal; for quokka@x.org, u-1; on Churn, workbook w-1"
    assert said in " ".join(cli("audit", "people.email", "--lake", lake).stdout.split())

    cli("forget", "--user", "Quokka@x.org", "--yes", "--lake", lake)
    save(tmp_path / "log.jsonl", [*rows, query("3", f"{READ} {comment}", 2, **who)])
    cli(*harvest)
    _, forgotten, later = (row[2] for row in sql(lake, CALLERS))
    assert forgotten == later
    assert later.startswith("user_")
    assert b"quokka" not in everything_in(lake)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (job("1", READ, labels=[{"key": "app", "value": "x"}]), {"tag": '[{"key":"app","value":"x"}]'}),
        (
            {"statement_id": "1", "statement_text": READ, "executed_by": "bi", "execution_status": "FINISHED"}
            | {"client_application": "Genie", "query_source": {"dashboard_id": "0f"}, "query_tags": "app=x"},
            {"application": "Genie", "dashboard": "0f", "tag": "app=x"},
        ),
        (
            {"query_id": "1", "sql": READ, "role": "r", "application_name": "psql", "tag": "app=x"},
            {"role_name": "r", "application": "psql", "tag": "app=x"},
        ),
    ],
)
def test_each_export_hands_over_its_tags(tmp_path, row, expected):
    found = read_file(save(tmp_path / "export.jsonl", [row]))["1"]
    assert {key: found[key].replace(" ", "") for key in expected} == expected
