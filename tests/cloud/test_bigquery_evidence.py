"""What BigQuery records beside the texts: tables read, hidden datasets, the catalog and the counters."""

from datetime import UTC, datetime, timedelta

import pytest

from harvester.errors import SourceError
from harvester.records import Catalog, Tallies
from harvester_connectors.bigquery import BigQueryConnector
from tests.cloud.test_bigquery_pull import INSERT, TRUNCATE, listing, named, notices, pulled, reference
from tests.support.warehouses import START, at, job, pull, read_file, save, statements, table_id

HIDDEN = "_" + "3c" * 20
RESULT = f"{HIDDEN}.anon5e7f"
MAKER = job("maker", "select a as b from d.u", 1, to=RESULT, reads=["d.u"])
READER = job("reader", f"create table d.t as select * from `acme-dw`.{RESULT}", 20, to="d.t", reads=[RESULT])
PAST_THE_MAKER = {"JOBS of acme-dw/us": {"first": at(0), "at": at(19), "read_to": at(19)}}


@pytest.fixture
def live(project, bigquery):
    return project.configure(prod={"type": "bigquery"} | bigquery.settings())


def hours_now():
    return (datetime.now(UTC) - START) / timedelta(hours=1)


def made(name, hours=0, source="u"):
    return job(name, f"create table d.{name} as select a from d.{source}", hours, to=f"d.{name}")


def test_a_default_datasets_project_is_for_bare_names_alone(live, bigquery):
    text = "select u.a, s.b from u, d.s"
    bigquery.load(jobs=[job("j", text, to="d.t"), job("k", text, to="d.k")])
    work = {"query": "", "defaultDataset": {"projectId": "other", "datasetId": "raw"}}
    third = {"connectionProperties": [{"key": "dataset_project_id", "value": "third"}]}
    bigquery.configurations = {"j": {"query": work}, "k": {"query": work | third}}
    live.harvest()
    assert live.edges() == {
        "other.raw.u.a -> d.t.a",
        "d.s.b -> d.t.b",
        "other.raw.u.a -> d.k.a",
        "third.d.s.b -> d.k.b",
    }


def test_a_pull_asks_for_the_query_behind_a_cached_result(bigquery):
    bigquery.load(jobs=[MAKER, MAKER | {"job_id": "hit", "creation_time": at(2)}, READER])
    found = statements(pulled(bigquery, PAST_THE_MAKER))
    assert {key: row.get("destination") for key, row in found.items()} == {
        "reader": None,
        "maker/result": f"acme-dw.{RESULT}",
    }


def test_a_cached_result_whose_query_is_not_found_leaves_its_reader(bigquery):
    bigquery.load(jobs=[READER])
    assert list(statements(pulled(bigquery, PAST_THE_MAKER))) == ["reader"]
    assert sum("@results" in request for request in bigquery.requests) == 1


def test_a_look_up_of_a_cached_result_that_fails_is_tried_again_or_fails_the_pull(bigquery):
    bigquery.load(jobs=[MAKER, READER])
    bigquery.fail("@results", 400, "timeout", times=1)
    assert list(statements(pulled(bigquery, PAST_THE_MAKER))) == ["reader", "maker/result"]
    bigquery.fail("@results")
    with pytest.raises(SourceError, match="resourceViewer"):
        pulled(bigquery, PAST_THE_MAKER)


def test_a_table_deleted_by_api_is_gone_once_a_catalog_lacks_it(live, bigquery):
    just_now = hours_now() - 0.01
    elsewhere = job("far", "create table `other.d.far` as select a from d.u", to="other.d.far")
    emptied = job("last", "select a from d.u", to="empty.last")
    jobs = [made("t"), made("gone", 60), made("events_20260101"), made("fresh", just_now), elsewhere, emptied]
    jobs += [made("work", 70), job("use", "insert into d.t select a from d.work", 70.5, to="d.t")]
    bigquery.datasets = {"d": "US", "empty": "US"}
    bigquery.load(jobs=jobs, **listing(("u", "a", {}), ("t", "a", {}), ("events_20260102", "a", {})))
    live.harvest()
    assert live.edges() == {f"d.u.a -> {name}.a" for name in ("d.t", "d.events_*", "d.fresh", "other.d.far")}
    snapshots = live.sql("SELECT count(*) FROM snapshots")
    live.harvest()
    assert live.sql("SELECT count(*) FROM snapshots") == snapshots


def test_a_model_that_has_yet_to_run_is_not_deleted(live, bigquery):
    (live.folder / "new.sql").write_text("create table `acme-dw.d.t` as select a from `acme-dw.d.u`")
    live.harvest(live.folder / "new.sql", "--dialect", "bigquery", "--system", "prod")
    bigquery.load(**listing(("u", "a", {})))
    live.harvest()
    assert live.edges() == {"d.u.a -> d.t.a"}


def test_a_table_that_the_catalog_shows_to_expire_soon_is_scratch(live, bigquery):
    expiry = named(
        "brief", option_name="expiration_timestamp", option_value=f'TIMESTAMP "{at(12)[:19]}.000Z"'
    )
    bigquery.load(
        jobs=[job("j", "select a from d.u", to="d.brief"), made("t", 3, "brief")],
        table_options=[expiry],
        **listing(("u", "a", {}), ("brief", "a", {}), ("t", "a", {})),
    )
    bigquery.configurations = {"j": {"query": TRUNCATE | {"query": ""}}}
    live.harvest()
    assert (live.edges(), live.gaps()) == ({"d.u.a -> d.t.a"}, set())


def test_linked_datasets_are_listed_and_fail_alone(bigquery):
    bigquery.linked = {"shared", "withdrawn", "slow", "empty"}
    bigquery.datasets = dict.fromkeys(["d", *sorted(bigquery.linked)], "US")
    views = listing(("s", "a", {"table_type": "VIEW", "ddl": "create view s as select a from private.p"}))
    shared = {view: [row | {"table_schema": "shared"} for row in rows] for view, rows in views.items()}
    bigquery.load(region="shared", **shared)
    bigquery.fail("withdrawn")
    bigquery.fail("slow.*COLUMNS", 400, "timeout")
    catalog, *rest = pulled(bigquery)
    assert [(row["schema"], row["column"], row["definition"]) for row in catalog.rows.to_pylist()] == [
        ("shared", "a", None)
    ]
    assert (catalog.complete, catalog.whole_schemas) == (True, ["acme-dw.d", "acme-dw.shared"])
    assert [(notice.table, notice.failed) for notice in notices(rest)] == [
        ("acme-dw.slow.*", False),
        ("acme-dw.withdrawn.*", False),
    ]


@pytest.mark.parametrize(("refusal", "gets"), [(None, 1), ((), 61), ((400, "timeout"), 61)])
def test_many_configurations_come_by_the_page(bigquery, refusal, gets):
    loads = [job(f"j{n}", None, n / 100, to="d.t", job_type="LOAD") for n in range(61)]
    loads[5]["parent_job_id"] = "script"
    bigquery.load(jobs=loads)
    work = {"sourceUris": ["gs://in/t.csv"], "destinationTable": reference("t")}
    bigquery.configurations = {row["job_id"]: {"load": work} for row in loads}
    bigquery.fail(refusal is not None and "allUsers", *refusal or ())
    assert ["gs://in" in row["text"] for row in statements(pulled(bigquery)).values()] == [True] * 61
    assert sum("/jobs/j" in request for request in bigquery.requests) == gets


def test_the_default_cap_admits_a_first_pull_whose_estimates_are_far_too_high(bigquery):
    bigquery.bytes_a_day = 10**12
    bigquery.load(jobs=[job("j", INSERT, 24 * 27)])
    since = datetime.now(UTC) - timedelta(days=11)
    connector = BigQueryConnector(bigquery.settings())
    assert list(statements(pull(connector, since=since))) == ["j"]
    assert all(finding.ok for finding in connector.diagnose())


ROUTINE = {"routine_catalog": "acme-dw", "routine_schema": "d", "routine_name": "fill", "last_altered": at(0)}


def test_routines_are_listed_and_outlast_an_unreadable_view(live, bigquery):
    ddl = f"CREATE PROCEDURE `acme-dw`.d.fill() BEGIN {INSERT}; END;"
    bigquery.load(routines=[ROUTINE | {"ddl": ddl}], **listing(("u", "a", {})))
    history = "SELECT table_name, dropped FROM store.listings WHERE kind = 'routine' ORDER BY observed_at"
    live.harvest()
    bigquery.fail("ROUTINES")
    assert "bodies of procedures" in "".join(vars(live.harvest())[name] for name in ("stdout", "stderr"))
    assert live.sql(history) == [("acme-dw.d.fill()", False)]
    bigquery.fail()
    bigquery.load(routines=[])
    live.harvest()
    assert live.sql(history)[1:] == [("acme-dw.d.fill()", True)]


def streamed(name, hours, code):
    return table_id(name) | {"start_timestamp": at(hours), "error_code": code, "total_rows": 5}


def tallies(batches):
    return [row for batch in batches if isinstance(batch, Tallies) for row in batch.rows.to_pylist()]


def test_the_timelines_give_a_load_for_each_table_and_day(bigquery):
    bigquery.load(
        streaming_timeline=[streamed("d.s", hours, None) for hours in (1, 2, 25)]
        + [streamed("d.no", 1, "invalid")],
        write_api_timeline=[
            streamed("d.w", 1, "OK"),
            streamed("d.no", 1, "INTERNAL"),
            streamed("ci.w", 1, "OK"),
        ],
    )
    batches = pulled(bigquery, exclude={"schemas": ["ci"]})
    assert sorted((row["table"], row["kind"], row["started_at"].isoformat()) for row in tallies(batches)) == [
        ("acme-dw.d.s", "loaded", at(1)),
        ("acme-dw.d.s", "loaded", at(25)),
        ("acme-dw.d.w", "loaded", at(1)),
    ]
    assert not tallies(pulled(bigquery, batches[-1].value))


@pytest.mark.parametrize("fault", [(403, "accessDenied"), (400, "timeout")])
def test_each_extra_view_is_optional(bigquery, fault):
    bigquery.load(jobs=[job("j", INSERT)], write_api_timeline=[streamed("d.w", 1, "OK")])
    bigquery.fail("TIMELINE|ROUTINES|TABLE_STORAGE", *fault)
    batches = pulled(bigquery)
    assert [(notice.failed, notice.reason) for notice in notices(batches)] == [(False, None)] * 4
    assert [batch.complete for batch in batches if isinstance(batch, Catalog)] == [True]
    assert {(row["table"], row["kind"]) for row in tallies(batches)} == {(None, "excused")}
    findings = list(BigQueryConnector(bigquery.settings()).diagnose())
    assert [finding.ok for finding in findings if "It would add" in finding.detail] == [True] * 4
    bigquery.fail()
    assert [row["table"] for row in tallies(pulled(bigquery, batches[-1].value))] == ["acme-dw.d.w"]


def test_a_principal_with_no_email(tmp_path):
    row = job("j", "select 1", user_email="", principal_subject="principal://pool/subject/ada")
    assert read_file(save(tmp_path / "jobs.jsonl", [row]))["j"]["user_name"] == "principal://pool/subject/ada"


def test_a_streamed_table_is_an_origin_and_other_growth_is_a_gap(live, bigquery):
    tables = listing(("s", "a", {}), ("t", "a", {}))
    bigquery.load(write_api_timeline=[streamed("d.s", 1, "OK")], **tables)
    for rows in (5, 9):
        counts = [
            named(name, total_rows=rows, storage_last_modified_time=at(hours_now()), deleted=False)
            for name in "st"
        ]
        bigquery.load(jobs=[made("t", 2, "s")], table_storage=counts)
        live.harvest()
    live.harvest(
        save(live.folder / "later.jsonl", [job("later", "select 1", hours_now() + 2)]), "--system", "prod"
    )
    assert live.sql("SELECT state FROM coverage WHERE table_name = 'acme-dw.d.s'") == [("origin",)]
    assert live.gaps() == {("acme-dw.d.t", "unlogged_write")}
