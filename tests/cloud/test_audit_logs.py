import csv
import json

import pytest

from tests.support.warehouses import at, read_file, save

HIDDEN = "_0123456789abcdef0123456789abcdef01234567"


def resource(name):
    return "projects/acme-dw/datasets/{}/tables/{}".format(*name.split("."))


def entry(hours=0, table=None, **payload):
    base = {
        "serviceName": "bigquery.googleapis.com",
        "authenticationInfo": {"principalEmail": "ana@example.com"},
    }
    base["resourceName"] = table and resource(table)
    return {"insertId": f"i{hours}", "timestamp": at(hours), "protoPayload": base | payload}


def finished(job_id, hours=0, event="jobChange", status=None, **configuration):
    found = {
        "jobName": f"projects/acme-dw/jobs/{job_id}",
        "jobConfig": configuration,
        "jobStatus": {"jobState": "DONE"} | (status or {}),
        "jobStats": {"createTime": at(hours), "endTime": at(hours + 0.01)},
    }
    return entry(hours, metadata={event: {"job": found}})


def select(text, to="d.t", **more):
    return {"query": text, "statementType": "SELECT", "destinationTable": resource(to)} | more


def older(job_id, text, error, **configuration):
    found = {
        "jobName": {"projectId": "acme-dw", "jobId": job_id, "location": "US"},
        "jobConfiguration": {
            "query": {"query": text, "destinationTable": {"datasetId": "d", "tableId": "t"}}
        },
        "jobStatus": {"state": "DONE", "error": error},
        "jobStatistics": {"createTime": at(0), "endTime": at(0.01)},
    }
    found["jobConfiguration"] |= configuration
    return entry(serviceData={"jobCompletedEvent": {"job": found}})


@pytest.fixture
def read(tmp_path):
    return lambda *rows: read_file(save(tmp_path / "audit.json", rows))


def test_a_job_is_kept_once_and_only_when_finished(read):
    found = read(
        finished("j", event="jobInsertion", status={"jobState": "RUNNING"}, queryConfig=select("select 1")),
        finished("j", queryConfig=select("select 1", queryTruncated=True)),
        older("j", "select 1", {}),
        finished("quick", event="jobInsertion", queryConfig=select("select 2")),
        finished(
            "running", event="jobInsertion", status={"jobState": "RUNNING"}, queryConfig=select("select 3")
        ),
    )
    assert {key: row.get("problem") for key, row in found.items()} == {"j": "text_cut_off", "quick": None}


def test_failure_in_either_format(read):
    found = read(
        finished("a", status={"errorResult": {"code": 3}}, queryConfig=select("select 1")),
        older("b", "select 1", {"code": 3, "message": "Bad"}),
        older("c", "select 1", {"code": "0", "details": []}),
        older("dry run", "select 1", {}, dryRun=True),
    )
    assert [row["status"] for row in found.values()] == ["failed", "failed", "success"]
    assert found["c"]["destination"] == "acme-dw.d.t"


def test_a_sink_into_bigquery_exported_as_csv(tmp_path, read):
    original = finished("j", queryConfig=select("select a from d.u"))
    payload = original["protoPayload"] | {"metadataJson": json.dumps(original["protoPayload"]["metadata"])}
    del payload["metadata"]
    with (tmp_path / "sink.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["timestamp", "protopayload_auditlog"], [at(0), json.dumps(payload)]])
    assert read_file(tmp_path / "sink.csv") == read(original)


@pytest.mark.parametrize(
    "nonsense", [{"jobChange": 5}, {"jobChange": {"after": "DONE", "job": {"jobName": 5}}}]
)
def test_an_entry_that_makes_no_sense_is_counted(read, nonsense):
    found = read(finished("j", queryConfig=select("select 1")), entry(metadata=nonsense))
    assert [row.get("problem") for row in found.values()] == [None, "unreadable_row"]


def test_an_audit_log_end_to_end(project):
    default = {"defaultDataset": "projects/acme-dw/datasets/raw", "writeDisposition": "WRITE_TRUNCATE"}
    view = {"reason": "TABLE_INSERT_REQUEST", "table": {"view": {"query": "select a from d.t"}}}
    copy = {"sourceTables": [resource(f"{HIDDEN}.anon1")], "destinationTable": resource("d.saved")}
    project.harvest_rows(
        [
            finished("1", 1, queryConfig=select("select a from old", **default)),
            finished("2", 2, queryConfig=select("select a from fresh", **default)),
            entry(3, "d.v", metadata={"tableCreation": view}),
            finished("4", 4, queryConfig=select("select a from d.t", "d.gone")),
            entry(6, "d.gone", metadata={"tableDeletion": {"reason": "TABLE_DELETE_REQUEST"}}),
            finished("7", 7, queryConfig=select("select a as b from d.t", f"{HIDDEN}.anon1")),
            finished("8", 8, tableCopyConfig=copy),
            entry(
                9,
                "d.pii",
                metadata={"tableDataRead": {"reason": "CREATE_READ_SESSION", "fields": ["home.zip"]}},
            ),
        ]
    )
    assert project.edges() == {"raw.fresh.a -> d.t.a", "d.t.a -> d.v.a", "d.t.a -> d.saved.b"}
    reads = project.sql("SELECT user_name, column_name FROM column_reads WHERE table_name = 'acme-dw.d.pii'")
    assert reads == [("ana@example.com", "home")]


def test_a_table_made_to_expire_soon_is_scratch(project):
    made = {"table": {"createTime": at(0.01), "expireTime": at(6)}, "reason": "JOB"}
    project.harvest_rows(
        [
            finished(
                "1", queryConfig=select("select a from d.u", "d.brief", writeDisposition="WRITE_TRUNCATE")
            ),
            entry(0.02, "d.brief", metadata={"tableCreation": made}),
            finished("2", 3, queryConfig=select("select a from d.brief")),
        ]
    )
    assert project.edges() == {"d.u.a -> d.t.a"}
