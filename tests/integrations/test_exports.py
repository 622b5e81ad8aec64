"""The exported logs of Redshift, Databricks, Athena and Trino."""

import gzip
import json
from pathlib import Path

import pytest

from harvester.records import Notice
from harvester_connectors.files.connector import FilesConnector
from tests.integrations.workspace import edges, harvest, rows, write, write_csv, write_lines
from tests.support.warehouses import pull, read_file
from tests.support.warehouses import statements as by_id

GROUPED = "insert into totals (id, total)\\nselect id, -- a note\\n\\tsum(amount) from orders"
# The first seam falls inside a word, and the second just after one.
LONG = (GROUPED + " where").ljust(3997) + "amount > 0".ljust(3997) + "group by id"


def history(query_id, text, **more):
    return {
        "user_id": 100,
        "query_id": query_id,
        "transaction_id": query_id,
        "session_id": query_id,
        "database_name": "dw  ",
        "query_type": "INSERT",
        "status": "success   ",
        "start_time": f"2026-03-01 01:00:{query_id:02}",
        "end_time": f"2026-03-01 01:01:{query_id:02}",
        "query_text": text[:4000],
        "error_message": "",
    } | more


def chunks(query_id, text):
    pieces = [text[start : start + 4000].rstrip() for start in range(0, len(text), 4000)]
    return [{"query_id": query_id, "sequence": place, "text": piece} for place, piece in enumerate(pieces)]


def copy_into(table):
    return f"insert into {table} (id) select id from orders"


def assert_long_statement_is_whole():
    assert edges("target_table = 'dw.public.totals' AND kind = 'direct'") == [
        "dw.public.orders.amount -> dw.public.totals.total",
        "dw.public.orders.id -> dw.public.totals.id",
    ]
    assert edges("transform = 'filter'") == ["dw.public.orders.amount -> dw.public.totals.*"]
    assert edges("transform = 'group_by'") == ["dw.public.orders.id -> dw.public.totals.*"]


def test_redshifts_three_views_are_joined():
    statements = [
        history(1, LONG),
        history(2, copy_into("failed"), status="failed", error_message="no"),
        history(3, copy_into("undone")),
        history(4, copy_into("running"), status="running"),
        history(5, copy_into("internal"), user_id=1),
    ]
    transactions = [
        {"transaction_id": 1, "status": "committed"},
        {"transaction_id": 3, "status": "rolledback"},
    ]
    harvest(
        write_csv("history.csv", statements),
        write_lines("text.jsonl", [*reversed(chunks(1, LONG)), chunks(1, LONG)[0]]),
        write_csv("transactions.csv", transactions),
    )
    assert_long_statement_is_whole()
    assert rows("SELECT DISTINCT target_system, target_table FROM table_edges") == [
        ("redshift", "dw.public.totals")
    ]
    assert rows("SELECT query_id, status FROM queries ORDER BY 1") == [
        ("1", "success"),
        ("2", "failed"),
        ("3", "rolled_back"),
    ]


def test_redshifts_views_may_come_joined():
    harvest(write_csv("joined.csv", [history(1, LONG) | chunk for chunk in chunks(1, LONG)]))
    assert_long_statement_is_whole()


def test_a_chunk_keeps_the_space_that_it_starts_with():
    text = (GROUPED + " where amount > 0").ljust(3995) + "group by id"
    harvest(write_csv("history.csv", [history(1, text)]), write_csv("text.csv", chunks(1, text)))
    assert_long_statement_is_whole()


def test_text_that_redshift_cut_or_that_lacks_a_chunk_is_a_gap():
    holed = LONG.replace("totals", "others")
    harvest(
        write_csv("history.csv", [history(1, LONG), history(2, holed)]),
        write_csv("text.csv", chunks(2, holed)[::2]),
    )
    assert rows("SELECT table_name, reason FROM gaps WHERE affects = 'lineage' ORDER BY 1") == [
        ("dw.public.others", "text_cut_off"),
        ("dw.public.totals", "text_cut_off"),
    ]


@pytest.mark.parametrize(
    ("logged", "text"),
    [
        (r"select\n'a\\nb', 'it\\'s'", "select\n" + r"'a\nb', 'it\'s'"),
        (r"select '\\\\',\t1 -- it's", r"select '\\'," + "\t1 -- it's"),
        (r"select '\\', 'secret'", r"select '\\', 'secret'"),  # halved already: a string would stay open
        (r"select '\d\\\\'", r"select '\d\\\\'"),
    ],
)
def test_redshifts_escapes_are_undone_in_one_pass(logged, text):
    assert read_file(write_csv("history.csv", [history(1, logged)]))["1"]["text"] == text


def test_a_rollback_in_a_later_export_undoes_only_its_own_transaction():
    harvest(write_csv("history.csv", [history(1, copy_into("undone")), history(2, copy_into("kept"))]))
    undone = [
        {"transaction_id": key, "status": "rolledback", "transaction_start_time": f"2026-{month}-01 01:00:00"}
        for key, month in ((1, "03"), (2, "05"))  # a restored cluster uses an id again
    ]
    harvest(write_csv("transactions.csv", undone))
    assert edges() == ["dw.public.orders.id -> dw.public.kept.id"]
    assert rows("SELECT query_id, status FROM queries ORDER BY 1") == [("1", "rolled_back"), ("2", "success")]


def test_a_rollback_may_come_before_its_queries():
    undone = {"transaction_id": 1, "status": "rolledback", "transaction_start_time": "2026-03-01 01:00:00"}
    harvest(write_csv("transactions.csv", [undone]))
    harvest(write_csv("history.csv", [history(1, copy_into("undone")), history(2, copy_into("kept"))]))
    assert edges() == ["dw.public.orders.id -> dw.public.kept.id"]


def test_what_is_skipped_in_redshifts_logs_is_counted():
    own, running = history(2, "select 2", user_id=1), history(3, "select 3", status="running")
    entry = "'2026-03-01T01:00:00Z UTC [ db=dev user=rdsdb pid=1 userid=1 xid=9 ]' LOG: select 4\n"
    files = [
        write_csv("history.csv", [history(1, "select 1"), own, running]),
        write_csv("text.csv", chunks(2, "select 2")),
        write("activity.log", entry),
    ]
    batches = pull(FilesConnector.of_arguments(files))
    assert list(by_id(batches)) == ["1"]
    said = [batch.message for batch in batches if isinstance(batch, Notice)]
    assert [(message.split()[1], message.split(": ")[1]) for message in said] == [
        ("2", "Redshift's own work."),
        ("1", "still running."),
    ]


def test_what_ran_during_a_redshift_call_is_its_work():
    inside = {"session_id": 1, "end_time": "2026-03-01 01:00:30"}
    statements = [history(1, "call load()"), history(2, copy_into("t"), **inside), history(3, "call other()")]
    found = read_file(write_csv("history.csv", statements))
    assert [row.get("parent_id") for row in found.values()] == [None, "1", None]


def stl(number, **more):
    times = {"starttime": f"2026-03-01 01:00:{number:02}", "endtime": f"2026-03-01 01:00:{number:02}.5"}
    return {"userid": 100, "xid": number, "pid": 9} | times | more


def stl_chunks(row, text):
    starts = range(0, len(text), 200)
    return [row | {"sequence": start // 200, "text": text[start : start + 200].rstrip()} for start in starts]


def test_redshifts_stl_and_svl_views_are_joined():
    grouped = (GROUPED + " where").ljust(197) + "amount > 0".ljust(197) + "group by id"
    texts = [grouped, copy_into("failed"), copy_into("undone"), "padb_fetch_sample: select * from orders"]
    queries = [
        stl(n, query=700 + n, database="dw ", querytxt=text.replace("\\n", " "), aborted=int(n == 2))
        for n, text in enumerate(texts, 1)
    ]
    view = stl_chunks(stl(5, type="DDL"), "create view v as".ljust(201) + "select id from orders")
    harvest(
        write_csv("stl_query.csv", queries),
        write_csv("stl_querytext.csv", stl_chunks({"query": 701, "xid": 1, "pid": 9}, grouped)),
        write_csv("svl_statementtext.csv", view + stl_chunks(stl(2, type="QUERY"), texts[1])),
        write_csv("stl_undone.csv", [{"userid": 100, "xact_id": 8, "xact_id_undone": 3}]),
    )
    assert_long_statement_is_whole()
    assert edges("target_table <> 'dw.public.totals'") == ["dw.public.orders.id -> dw.public.v.id"]
    assert [status for (status,) in rows("SELECT status FROM queries ORDER BY started_at")] == [
        "success",
        "failed",
        "rolled_back",
        "success",
    ]


@pytest.mark.parametrize(
    "columns",
    [
        {"querytxt": "insert into t select a -- the rest was a line of its own from s"},
        {"substring": "insert into totals (id, total) select id, amount from orders"},
    ],
)
def test_an_stl_text_that_lost_its_end_or_its_line_breaks_is_cut_off(columns):
    found = read_file(write_csv("stl.csv", [stl(1, query=7, aborted=0, **columns)]))
    assert found["7"]["problem"] == "text_cut_off"


@pytest.mark.parametrize("before", ["", "2026-03-01T02:00:09.000Z "], ids=["S3", "CloudWatch"])
def test_redshifts_user_activity_log(before):
    def entry(second, text, user="etl"):
        return before + (
            f"'2026-03-01T02:00:{second:02}Z UTC [ db=dw user={user} pid=47 userid=100 xid=9 ]' LOG: {text}\n"
        )

    log = [
        entry(1, "create temp table t as\nselect id -- a note\nfrom orders"),
        entry(2, copy_into("internal"), user="rdsdb"),
        entry(3, "insert into kept (id)\nselect id from t;"),
    ]
    Path("activity.gz").write_bytes(gzip.compress("".join(log).encode()))
    harvest("activity.gz")
    assert edges() == ["dw.public.orders.id -> dw.public.kept.id"]
    assert rows("SELECT DISTINCT system, user_name FROM queries") == [("redshift", "etl")]


def statement(number, text, status="FINISHED"):
    return {
        "statement_id": f"s{number}",
        "session_id": "one",
        "executed_by": "etl@example.com",
        "execution_status": status,
        "statement_text": text,
        "start_time": f"2026-03-01T01:0{number}:00.000+00:00",
        "end_time": f"2026-03-01T01:0{number}:05.000+00:00",
    }


def lineage(statement_id, target, source="main.raw.orders", column="id", **more):
    return {
        "source_table_full_name": source,
        "source_column_name": column,
        "target_table_full_name": target,
        "target_column_name": target and column,
        "created_by": "etl@example.com",
        "event_time": "2026-03-01T01:02:05.000+00:00",
        "statement_id": statement_id,
    } | more


def test_a_databricks_record_that_two_exports_share_is_whole():
    one = write_csv("one.csv", [lineage("s1", "main.marts.t")])
    two = write_csv("two.csv", [lineage("s1", "main.marts.t", column="total"), lineage("s1", "main.marts.u")])
    for path in (one, two):
        harvest(path)
    edges = "SELECT target_table, target_column FROM column_edges ORDER BY ALL"
    assert rows(edges) == [("main.marts.t", "id"), ("main.marts.t", "total"), ("main.marts.u", "id")]
    snapshots = rows("FROM snapshots")
    harvest(one)
    assert rows("FROM snapshots") == snapshots


def test_databricks_lineage_confirms_the_history_and_covers_what_it_hides():
    statements = [
        statement(0, "USE CATALOG main"),
        statement(1, "INSERT INTO marts.seen (id) SELECT id FROM raw.orders"),
        statement(2, "<REDACTED>"),
        statement(3, "INSERT INTO marts.failed (id) SELECT id FROM raw.orders", "CANCELED"),
    ]
    job = {"entity_type": "JOB", "entity_id": "7", "entity_run_id": "1"}
    records = [
        lineage("s1", "main.marts.seen"),
        lineage("s2", "main.marts.hidden"),
        lineage("s2", "main.marts.hidden", "main.raw.behind_a_view", direct_access="false"),
        lineage(None, "main.marts.spark", None, source_path="s3://key:secret@lake/in?token=secret", **job),
        lineage("s9", None, column="email"),
    ]
    harvest(write_csv("lineage.csv", records))
    write("harvester.yaml", "sources: {databricks: {type: databricks, paths: [history.jsonl]}}")
    write_lines("history.jsonl", statements)
    harvest()
    assert rows("SELECT source_table, target_table, evidence FROM column_edges ORDER BY 2, 1") == [
        ("main.raw.behind_a_view", "main.marts.hidden", "warehouse"),
        ("main.raw.orders", "main.marts.hidden", "warehouse"),
        ("main.raw.orders", "main.marts.seen", "both"),
        ("s3://lake/in", "main.marts.spark", "warehouse"),
    ]
    assert rows("SELECT query_id FROM column_reads WHERE column_name = 'email'") == [("s9",)]


def test_databricks_text_that_is_hidden_or_shortened_is_a_gap():
    statements = [
        statement(1, "<REDACTED>"),
        statement(2, "INSERT INTO a.b.c SELECT id FROM a.b.d WHERE id IN (1, ..."),
    ]
    harvest(write_csv("history.csv", statements))
    assert set(rows("SELECT reason FROM gaps")) == {("text_hidden",), ("text_cut_off",)}


def test_a_redacted_databricks_read_or_a_notebooks_code_is_no_unknown_write():
    kinds = {"<REDACTED>": "SELECT", "": "SHOW", "df = spark.table('a.b.c')\ndisplay(df)": "SELECT"}
    statements = [
        statement(n, text) | {"statement_type": kind} for n, (text, kind) in enumerate(kinds.items())
    ]
    harvest(write_csv("history.csv", statements))
    assert rows("SELECT DISTINCT affects, reason FROM gaps") == [("reads", "text_hidden")]
    harvest(write_csv("again.csv", [statement(0, "select id from a.b.c")]))
    assert rows("SELECT query_id, column_name FROM column_reads") == [("s0", "id")]


def test_a_use_whose_name_is_not_known_leaves_the_old_catalog():
    texts = ["USE CATALOG dev", "USE CATALOG IDENTIFIER(:c)", "INSERT INTO sales.t (a) SELECT a FROM sales.s"]
    harvest(write_csv("history.csv", [statement(*pair) for pair in enumerate(texts)]))
    assert edges() == ["sales.s.a -> sales.t.a"]
    assert rows("SELECT reason FROM gaps") == [("dynamic_sql",)]


@pytest.mark.parametrize("value", ["prod", {"exprs": [{"literal": {"string_value": "prod"}}]}])
def test_only_the_databricks_parameters_that_are_names_are_put_in(value):
    text = "insert into identifier({} || '.s.t') select :c, 'identifier(:c)' from identifier(:odd)"
    parameters = {"named_parameters": {"c": value, "odd": "it's"}}
    found = read_file(
        write_lines("h.jsonl", [statement(1, text.format(":c")) | {"query_parameters": parameters}])
    )
    assert found["s1"]["text"] == text.format("'prod'")


def athena(key, state, time="2026-03-01T01:00:00+00:00"):
    context = {"Database": "shop", "Catalog": "AwsDataCatalog"}
    status = {"State": state, "SubmissionDateTime": time}
    return {"QueryExecutionId": key, "Query": "select 1", "QueryExecutionContext": context, "Status": status}


def trino(key, state, time="2026-03-01T01:00:00Z"):
    session = {"user": "etl", "catalog": "awsdatacatalog", "schema": "shop"}
    return {
        "queryId": key,
        "query": "select 1",
        "state": state,
        "session": session,
        "queryStats": {"createTime": time},
    }


def trino_event(key, state, time=1772326800.0):
    metadata = {"queryId": key, "query": "execute s", "preparedQuery": "select 1", "queryState": state}
    return {"metadata": metadata, "context": trino(key, state)["session"], "createTime": time}


def databricks(key, state, time=1772326800000):
    return {"query_id": key, "query_text": "select 1", "status": state, "query_start_time_ms": time}


def flat(query):
    nested = {
        f"{key}.{inner}": v
        for key, value in query.items()
        if type(value) is dict
        for inner, v in value.items()
    }
    return nested | {key: value for key, value in query.items() if type(value) is not dict}


@pytest.mark.parametrize(
    ("query", "page"),
    [
        (athena, lambda query: {"QueryExecution": query}),
        (athena, lambda query: {"QueryExecutions": [query], "UnprocessedQueryExecutionIds": []}),
        (athena, None),
        (trino, lambda query: query),
        (trino, None),
        (trino_event, lambda query: query),
        (trino_event, lambda query: {"eventPayload": query}),
        (databricks, lambda query: {"res": [query]}),
        (databricks, None),
    ],
)
def test_a_history_api_is_read_as_answers_one_after_another_or_as_flat_rows(query, page):
    queries = [
        query("a", "FINISHED"),
        query("b", "FAILED"),
        query("c", "QUEUED"),
        query("d", "FINISHED", "soon"),
    ]
    if page:
        path = write("answers.json", "\n".join(json.dumps(page(item), indent=1) for item in queries))
    else:
        path = write_csv("answers.csv", list(map(flat, queries)))
    found = read_file(path)
    assert {key: row.get("problem", row["status"]) for key, row in found.items()} == {
        "a": "success",
        "b": "failed",
        "d": "unreadable_row",
    }
    assert (found["a"]["text"], found["a"]["started_at"].isoformat()) == (
        "select 1",
        "2026-03-01T01:00:00+00:00",
    )
    if query is not databricks:
        assert (found["a"]["database"], found["a"]["schema"]) == ("awsdatacatalog", "shop")
