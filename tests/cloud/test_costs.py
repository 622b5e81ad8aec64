"""What each warehouse says of costs, sizes, comments and shares."""

from datetime import UTC, datetime, timedelta

from harvester.records import Catalog, Costs, Tallies
from harvester_connectors.bigquery import BigQueryConnector
from harvester_connectors.snowflake import SnowflakeConnector
from tests.cloud import test_bigquery_pull, test_databricks_pull, test_snowflake_pull
from tests.cloud.test_audit_logs import entry, finished, select
from tests.support.databricks import running_databricks
from tests.support.warehouses import at, job, pull, query, read_file, save, statements

READ = "select a from d.u"


def rows(batches, kind):
    return [row for batch in batches if isinstance(batch, kind) for row in batch.rows.to_pylist()]


def described(batches):
    keys = ("table", "description", "table_description", "size_bytes")
    return {(*map(row.get, keys), *(row["table_tags"] or ())) for row in rows(batches, Catalog)}


def sized(billed):
    return {"total_bytes_processed": billed - 1, "total_bytes_billed": billed}


def test_a_script_and_its_children_count_once_and_a_reservation_is_billed_no_bytes(project):
    script = {"statement_type": "SCRIPT"}
    project.harvest_rows(
        [
            job("script", f"{READ}; {READ}", **script, **sized(300)),
            job("script_job_1", READ, parent_job_id="script", **sized(100)),
            job("script_job_2", READ, parent_job_id="script", **sized(200)),
            job("childless", f"{READ}; select 1", 1, **script, **sized(40)),
            job("reserved", READ, 2, reservation_id="p:US.r", **sized(7)),
            job("row_level_security", READ, 3),
        ]
    )
    assert project.sql("SELECT query_id, bytes_scanned, bytes_billed FROM queries ORDER BY 1") == [
        ("childless", 39, 40),
        ("reserved", 6, None),
        ("row_level_security", None, None),
        ("script", None, None),
        ("script_job_1", 99, 100),
        ("script_job_2", 199, 200),
    ]


def test_audit_logs_the_api_and_other_exports_give_their_figures(tmp_path):
    newer = finished("new", queryConfig=select(READ))
    figures = {"totalProcessedBytes": "5", "totalBilledBytes": "10"}
    newer["protoPayload"]["metadata"]["jobChange"]["job"]["jobStats"]["queryStats"] = figures

    def older(name, verb):
        found = {"jobName": {"projectId": "p", "jobId": name}, "jobStatus": {"state": "DONE"}}
        found["jobConfiguration"] = {"query": {"query": READ, "statementType": verb}}
        return entry(serviceData={"jobCompletedEvent": {"job": found | {"jobStatistics": figures}}})

    api = {"jobReference": {"jobId": "api"}, "configuration": {"query": {"query": READ}}}
    api["statistics"] = {"query": {"totalBytesProcessed": "5", "totalBytesBilled": "10"}}
    files = [
        [newer, older("script_job_1", "SELECT"), older("unlinked", "SCRIPT")],
        [api],
        [{"statement_id": "dbx", "statement_text": READ, "executed_by": "a", "read_bytes": 5}],
        [{"QueryExecutionId": "athena", "Query": READ, "Statistics": {"DataScannedInBytes": 5}}],
        [{"query_id": "odd", "query": READ, "bytes_scanned": "lots", "bytes_billed": -1, "credits": "inf"}],
    ]
    found = {
        key: tuple(row[name] for name in ("bytes_scanned", "bytes_billed", "credits") if name in row)
        for number, file in enumerate(files)
        for key, row in read_file(save(tmp_path / f"{number}.jsonl", file)).items()
    }
    both = dict.fromkeys(("new", "script_job_1", "api"), (5, 10))
    assert found == both | {"dbx": (5,), "athena": (5,), "unlinked": (), "odd": ()}


def test_a_metered_hour_that_grows_counts_once(project):
    def hour(number, credits):
        return {"query_id": "q", "query_metering_hour": at(number), "credits_used_compute": credits}

    project.harvest_rows([query("q", READ)], [hour(0, 1), hour(1, 0.25)], [hour(1, 0.5)])
    assert project.sql("SELECT query_id, credits FROM queries") == [("q", 1.5)]


def test_snowflake(snowflake):
    views = test_snowflake_pull.listing(("T", "A", {"bytes": 9, "comment": "Sales"}), ("U", "A", {}))
    views["columns"][0]["comment"] = "Net"
    shared = {"granted_on": "TABLE", "object_database": "DB", "object_schema": "S", "object_name": "U"}
    log = [query("1", "select a from t", bytes_scanned=5), query("2", "select a from u", user_name="BI")]
    snowflake.load(query_history=log, grants_to_shares=[shared], **views)
    connector = SnowflakeConnector(snowflake.settings() | {"exclude": {"users": ["bi"]}})
    batches = pull(connector)
    assert statements(batches)["1"]["bytes_scanned"] == 5
    assert described(batches) == {("T", "Net", "Sales", 9), ("U", None, None, None, "shared")}
    assert [(row["table"], row["kind"]) for row in rows(batches, Tallies)] == [("DB.S.u", "read")]

    ended = datetime.now(UTC) - timedelta(hours=9)
    late = {"query_id": "1", "start_time": ended, "end_time": ended, "credits_attributed_compute": 0.5}
    snowflake.load(query_attribution_history=[late | {"credits_used_query_acceleration": 0.25}])
    [found] = rows(pull(connector, cursor=batches[-1].value), Costs)
    assert (found["query_id"], found["credits"]) == ("1", 0.75)


def test_bigquery(bigquery):
    named = test_bigquery_pull.named
    bigquery.load(
        jobs=[job("j", READ, **sized(10))],
        table_options=[named("t", option_name="description", option_value=r'"The \"sales\""')],
        column_field_paths=[named("t", column_name="a", field_path="a", description="Net")],
        table_storage=[named("t", total_logical_bytes=9, deleted=False)],
        **test_bigquery_pull.listing(("t", "a", {})),
    )
    batches = pull(BigQueryConnector(bigquery.settings()))
    assert statements(batches)["j"]["bytes_billed"] == 10
    assert described(batches) == {("t", "Net", 'The "sales"', 9)}


def test_databricks():
    with running_databricks() as databricks:
        test_databricks_pull.add_table(databricks, "t", "a", comment="Sales")
        databricks.db.execute("UPDATE the_columns SET comment = 'Net'")
        databricks.insert("schema_share_usage", {"catalog_name": "main", "schema_name": "s"})
        databricks.insert("history", test_databricks_pull.statement("s", READ, read_bytes=5))
        batches = pull(test_databricks_pull.opened(databricks))
    assert statements(batches)["s"]["bytes_scanned"] == 5
    assert described(batches) == {("t", "Net", "Sales", None, "shared")}
