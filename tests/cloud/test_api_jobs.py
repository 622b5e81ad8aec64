"""Jobs as BigQuery's API and the `bq` command give them."""

import json

import pytest

from tests.support.warehouses import START, read_file


def table(name):
    return {"projectId": "acme-dw", "datasetId": "d", "tableId": name}


def resource(job_id, minute, figures=None, statistics=None, status=None, **configuration):
    times = {
        f"{name}Time": str(int(START.timestamp() + 60 * minute + second) * 1000)
        for second, name in enumerate(("creation", "start", "end"))
    }
    return {
        "kind": "bigquery#job",
        "jobReference": {"projectId": "acme-dw", "jobId": job_id, "location": "US"},
        "user_email": "etl@example.com",
        "status": status or {"state": "DONE"},
        "statistics": times | ({"query": figures} if figures else {}) | (statistics or {}),
        "configuration": configuration,
    }


def select(text, to):
    work = {"query": text, "useLegacySql": False, "writeDisposition": "WRITE_TRUNCATE"}
    return work | {"destinationTable": table(to), "defaultDataset": {"datasetId": "d"}}


ONE = resource("j", 0, query=select("select a from u", "t"))


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(ONE, indent=2),
        json.dumps([ONE]),
        json.dumps({"kind": "bigquery#jobList", "nextPageToken": "x", "jobs": [ONE]}, indent=2),
        json.dumps({"jobs": [ONE]}) + "\n" + json.dumps({"kind": "bigquery#jobList"}),
    ],
    ids=["bq show", "bq ls", "a page", "pages"],
)
def test_each_wrapping(tmp_path, text):
    (tmp_path / "jobs.json").write_text(text)
    [row] = read_file(tmp_path / "jobs.json").values()
    found = [row[key] for key in ("query_id", "destination", "disposition", "schema", "user_name")]
    assert found == ["j", "acme-dw.d.t", "replace", "d", "etl@example.com"]
    assert (row["ended_at"] - START).total_seconds() == 2


def test_every_kind_of_job(project):
    insert = "insert into d.{} (a) select a from d.u".format
    failed = {"state": "DONE", "errorResult": {"reason": "invalidQuery", "message": "Bad"}}
    old = {"query": "select a from d.u, d.t", "useLegacySql": True, "destinationTable": table("old")}
    jobs = [
        resource("load", 0, load={"sourceUris": ["gs://in/u.csv"], "destinationTable": table("u")}),
        resource("first", 1, query=select("select a from gone", "t")),
        resource("second", 2, query=select("select a from u", "t")),
        resource("copy", 3, copy={"sourceTable": table("t"), "destinationTable": table("c")}),
        resource("script", 4, {"statementType": "SCRIPT"}, query={"query": f"{insert('never')}; select 1"}),
        resource(
            "child", 4, {"statementType": "INSERT"}, {"parentJobId": "script"}, query={"query": insert("k")}
        ),
        resource("failed", 5, status=failed, query={"query": insert("failed")}),
        resource("running", 6, status={"state": "RUNNING"}, query={"query": insert("running")}),
        resource("dry", 7, dryRun=True, query={"query": insert("dry")}),
        resource("legacy", 8, {"referencedTables": [table("u")]}, query=old),
        resource("broken", 9, query="select 1"),
    ]
    project.harvest_rows(jobs[::-1])
    edges = {edge for edge in project.edges() if "gs://" not in edge}
    assert edges == {"d.u.a -> d.t.a", "d.t.a -> d.c.a", "d.u.a -> d.k.a", "d.u -> d.old"}
    assert ("gs://in/u.csv",) in project.sql("SELECT source_table FROM table_edges")
    assert {reason for _, reason in project.gaps()} >= {"legacy_sql", "unreadable_row"}
