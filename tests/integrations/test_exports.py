"""Redshift's and Databricks' exported logs."""

import gzip
from pathlib import Path

from tests.integrations.workspace import edges, harvest, rows, write, write_csv, write_lines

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


def test_redshifts_user_activity_log():
    def entry(second, text, user="etl"):
        return (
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
    assert rows("SELECT source_table, target_table, evidence FROM column_edges ORDER BY 2") == [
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
