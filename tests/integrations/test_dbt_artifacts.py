"""dbt's artifacts describe and do not happen, and its development builds are not production."""

from pathlib import Path

import pytest

from tests.integrations.workspace import edges, harvest, rows, write, write_csv
from tests.support.artifacts import artifact, at, catalog, data_test, logged, manifest, model
from tests.support.cli import cli

PEOPLE = "select id, email from dw.raw.people"


def harvest_builds(*builds):
    harvest(write_csv("log.csv", builds), "--dialect", "postgres")


def built(name, schema, days, user, target, hours=(2,)):
    text = f"create or replace table dw.{schema}.{name} as {PEOPLE}"
    return [logged(text, day, user, f"model.shop.{name}", target, hours[day % len(hours)]) for day in days]


def test_a_copy_is_known_by_target_manifest_schedule_or_setting():
    week, anytime = range(1, 8), (9, 11, 14, 16)
    harvest_builds(
        *built("by_target", "marts", [1], "a", "prod"),
        *built("by_target", "ann", week, "ann", "dev"),
        *built("by_manifest", "marts", [1], "b", "dev"),
        *built("by_manifest", "bob", [2], "bob", "dev"),
        *built("by_schedule", "marts", week, "c", "default"),
        *built("by_schedule", "cy", week, "cy", "default", anytime),
        *built("just_merged", "marts", [7], "c", "default"),
        *built("just_merged", "cy", range(1, 7), "cy", "default", anytime),
        *built("by_setting", "marts", [1], "d", "dev"),
        *built("by_setting", "di", [2], "di", "prod"),
        *built("unclear", "marts", [1], "e", "dev"),
        *built("unclear", "ed", [2], "ed", "dev"),
        *built("alone", "ann", [1], "ann", "dev"),
        *built("regional", "marts", week, "f", "eu"),
        *built("regional", "us", week, "f", "us"),
        *built("moved", "old", range(1, 4), "c", "default"),
        *built("moved", "marts", range(4, 12), "c", "default"),
        *built("laptop", "marts", week, "c", "default"),
        *built("laptop", "gus", [1], "gus", "default"),
        *built("new_region", "marts", range(1, 21), "g", "us"),
        *built("new_region", "eu", range(17, 21), "g", "eu"),
        *built("new_runner", "old", range(1, 15), "airflow", "prod"),
        *built("new_runner", "marts", range(14, 21), "cloud", "default"),
        *built("stray_prod", "marts", week, "h", "default"),
        *built("stray_prod", "hal", [7], "hal", "prod"),
    )
    described = [model(name, PEOPLE) for name in ("by_manifest", "regional", "moved")]
    listed = {"raw.people": "id email", "marts.by_target": "id email", "ann.by_target": "id email"}
    catalog("target", listed)
    harvest(manifest("target", *described, model("laptop", PEOPLE, into="gus")))
    write("harvester.yaml", "production: [marts.by_setting]")
    copies = ("ann.by_target", "bob.by_manifest", "cy.by_schedule", "cy.just_merged", "di.by_setting")
    assert rows("SELECT table_name, copy_of FROM internal.development_copies ORDER BY ALL") == [
        (f"dw.{copy}", f"dw.marts.{copy.split('.')[1]}") for copy in copies
    ]
    assert rows("SELECT DISTINCT table_name FROM catalog_columns WHERE copy_of IS NOT NULL") == [
        ("dw.ann.by_target",)
    ]
    assert cli("coverage", "--lake", "lake", "--format", "json", expect=None).json["total"] == 4
    assert rows("SELECT count(*) FROM coverage") == [(4,)]
    for name, schema in (("by_target.id", "marts"), ("ann.by_target", "ann")):
        found = cli("upstream", name, "--lake", "lake", "--format", "json").json
        assert found["table_name"] == f"dw.{schema}.by_target"


def test_old_artifacts_undo_nothing_and_are_no_run():
    harvest_builds(
        *built("people", "marts", [2], "dbt", "prod"),
        logged("alter table dw.marts.people rename column email to mail", 3),
    )
    catalog("target", {"marts.people": "id email", "raw.people": "id email"}, at(1))
    harvest(manifest("target", model("people", PEOPLE), written_at=at(1)))
    assert edges("source_column = 'email'") == ["dw.raw.people.email -> dw.marts.people.mail"]
    write("columns.sql", "create table dw.marts.people (id int, mail int)")
    harvest("--catalog", "columns.sql")
    harvest("target")
    assert rows("SELECT column_name FROM catalog_columns WHERE table_name = 'dw.marts.people'") == [
        ("id",),
        ("mail",),
    ]
    assert rows("SELECT count(*) FROM queries") == [(2,)]
    assert rows("SELECT DISTINCT user_name FROM column_reads") == [("dbt",)]
    copies = cli("audit", "raw.people.id", "--lake", "lake", "--format", "json").json["copies"]
    assert [copy["refreshes"] for copy in copies] == [1]


def test_a_catalog_drops_no_table_and_a_source_goes_by_its_artifacts():
    write("harvester.yaml", "sources: {models: {type: dbt, paths: [target]}}")
    manifest("target", model("people", PEOPLE), written_at=at(1))
    catalog("target", {"raw.people": "id email", "raw.rates": "rate"}, at(1))
    harvest()
    catalog("target", {"raw.rates": "rate day"}, at(2), errors=["permission denied"])
    assert "dbt met 1 error" in harvest()
    assert rows("SELECT table_name, count(*) FROM catalog_columns GROUP BY ALL ORDER BY ALL") == [
        ("dw.raw.people", 2),
        ("dw.raw.rates", 2),
    ]
    cli("report", "--lake", "lake", "--out", "report")
    assert '"quiet"' in Path("report/report.json").read_text()


def test_another_projects_model_and_an_empty_model_are_no_gaps():
    foreign = {"relation_name": "dw.core.buyers", "original_file_path": "", "raw_code": ""}
    empty = "select cast('x' as text) as run_id where 1 = 0"
    nodes = (
        ("model.core.buyers", foreign),
        model("top", "select id from dw.core.buyers"),
        model("runs", empty, materialized="incremental", unique_key="run_id"),
    )
    harvest_builds(logged("insert into dw.marts.runs (run_id) values ('a')", 1, node="model.shop.runs"))
    catalog("target", {"marts.runs": "run_id"})
    harvest(manifest("target", *nodes))
    assert edges("kind = 'direct'") == ["dw.core.buyers.id -> dw.marts.top.id"]
    assert rows("FROM gaps") == []
    assert rows("SELECT state FROM coverage") == [("origin",)]  # as its hook left it


def test_a_model_that_a_selection_left_uncompiled_is_no_gap_if_the_log_builds_its_table():
    harvest_builds(*built("daily", "marts", [1], "dbt", "prod"), *built("tried", "ann", [1], "ann", "dev"))
    nodes = (model(name, None, raw=PEOPLE) for name in ("daily", "tried"))
    harvest(manifest("target", model("hourly", PEOPLE), *nodes, written_at=at(2)))
    assert rows("SELECT table_name, reason FROM gaps") == [("dw.marts.tried", "not_compiled")]
    assert len(edges("target_table = 'dw.marts.daily'")) == 2


def test_a_tests_result_belongs_to_its_column():
    parents = {"nodes": ["model.shop.people", "model.shop.top"]}
    related = {"test_metadata": {"kwargs": {"column_name": "id", "model": "ref('top')"}}}
    tests = (
        data_test("filled", "people", "EMAIL"),
        data_test("summed", "people", "id + 1"),
        ("test.shop.related", related | {"depends_on": parents}),
    )
    manifest("target", model("people", PEOPLE), model("top", PEOPLE), *tests, written_at=at(1))
    found = [("filled", "fail"), ("summed", "warn"), ("related", "pass"), ("filled", "skipped")]
    results = [
        {"unique_id": f"test.shop.{name}", "status": status, "failures": 2, "message": "ann@example.com"}
        for name, status in found
    ]
    harvest(artifact("target/run_results.json", "run-results/v6", at(2), results=results))
    harvest("target")
    assert rows("SELECT table_name, column_name, status FROM internal.test_results ORDER BY ALL") == [
        ("dw.marts.people", "email", "fail"),
        ("dw.marts.people", None, "warn"),
        ("dw.marts.top", "id", "pass"),
    ]

    def suspects(name, hour=3):
        answer = cli("why", name, "--at", at(2, hour), "--lake", "lake", "--format", "json").json
        return [found["evidence"] for found in answer["suspects"] if found["reason"] == "test_failed"]

    assert "test.shop.filled fails, on 2 rows." in suspects("marts.people.email")[0]
    assert suspects("marts.people.id") == [["test.shop.summed warns, on 2 rows."]]
    assert suspects("top.id") == suspects("marts.people.email", hour=1) == []


@pytest.mark.parametrize(
    ("name", "kind", "content", "said"),
    [
        ("manifest", "manifest/v13", {"nodes": {}}, "of version 13"),
        ("manifest", "manifest/v12", {}, "shape of a dbt artifact"),
        ("manifest", "manifest/v12", None, "JSON"),
        ("run_results", "run-results/v7", {"results": []}, "of version 7"),
        ("run_results", "run-results/v6", {"results": [3]}, "shape of a dbt artifact"),
        ("run_results", "run-results/v6", None, "JSON"),
        ("run_results", "run-results/v6", "", "is empty"),
    ],
)
def test_a_damaged_or_unknown_artifact_is_refused(name, kind, content, said):
    manifest("target", model("people", PEOPLE))
    path = artifact(f"target/{name}.json", kind, **content or {}) / f"{name}.json"
    if not isinstance(content, dict):
        path.write_text(path.read_text()[:-5] if content is None else content)
    printed = harvest("target", expect=2)
    assert said in printed
    assert path.name in printed
    assert not list(Path("lake").glob("snapshots/*"))


def test_a_test_that_starts_to_fail_is_the_cause_of_the_models_that_it_stops():
    below = "create or replace table dw.marts.top as select id from dw.marts.people"
    tops = (logged(below, day, node="model.shop.top", hour=3) for day in range(1, 10))
    harvest_builds(
        *built("people", "marts", range(1, 11), "dbt", "prod"), *tops, logged("select 1", 10, hour=9)
    )
    tests = data_test("filled", "people", "email"), data_test("hopeless", "people", "id")
    manifest("target", model("people", PEOPLE), *tests, written_at=at(1))
    for day, status in ((9, "pass"), (10, "fail")):
        results = [
            {"unique_id": "test.shop.hopeless", "status": "fail"},
            {"unique_id": "test.shop.filled", "status": status, "failures": 2},
        ]
        harvest(artifact("target/run_results.json", "run-results/v6", at(day), results=results))
    report = cli("report", "--lake", "lake", "--format", "json").json
    assert [(f["writer"], f["error"]) for f in report["failures"]] == [("test.shop.filled", "2 bad rows")]
    assert [(a["table_name"], a["follows"]) for a in report["anomalies"]] == [
        ("dw.marts.top", "dw.marts.people")
    ]
