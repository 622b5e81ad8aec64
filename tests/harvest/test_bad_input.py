"""One bad row or catalog costs only itself, and what it harmed comes back with the good one."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest

from harvester.lake.store import open_store
from harvester.lake.transaction import Transaction
from tests.support.cli import cli
from tests.support.lakes import Warehouse

TABLES = {f"DB.PUBLIC.{name}": ["X", "Y"] for name in "ABTU"}
NOW = datetime.now(UTC)


@pytest.fixture
def warehouse(tmp_path):
    return Warehouse(tmp_path, tables=TABLES)


def row(query, time=None, query_id=None, **fields):
    given = {"query": query, "timestamp": time and str(time), "query_id": query_id, **fields}
    return {key: value for key, value in given.items() if value}


def ago(**period):
    return NOW - timedelta(**period)


def copy(source, target):
    return f"insert into {target} (x) select x from {source}"


def test_what_a_catalog_missed_has_its_edges_back_once_it_is_listed_again(warehouse, tmp_path):
    warehouse.run("create table t as select * from a", "create table u as select * from a")
    warehouse.harvest()
    before = warehouse.sql("FROM edge_history ORDER BY ALL")
    warehouse.tables = {"DB.PUBLIC.A": ["X"], "DB.PUBLIC.B": ["X", "Y"], "DB.PUBLIC.T": ["X"]}
    summary = warehouse.harvest()
    assert [summary[f"{kind}_ended"] for kind in ("tables", "columns", "edges")] == [1, 2, 3]
    (tmp_path / "late.sql").write_text("create table late as select * from a")
    warehouse.harvest(tmp_path / "late.sql")
    warehouse.tables = TABLES
    assert "edges_ended" not in warehouse.harvest()
    assert warehouse.sql("FROM edge_history WHERE target_table <> 'DB.PUBLIC.LATE' ORDER BY ALL") == before
    assert {"a.x > late.x", "a.y > late.y"} < warehouse.edges()


def test_what_the_log_dropped_does_not_come_back_with_its_name(warehouse):
    warehouse.run("create table t as select * from a", "create table u as select * from a")
    warehouse.harvest()
    warehouse.run("drop table u", "alter table t drop column y", at=datetime.now(UTC), after=timedelta(0))
    for tables in ({name: ["X", "Y"] for name in list(TABLES)[:2]} | {"DB.PUBLIC.T": ["X"]}, TABLES):
        warehouse.tables = tables
        warehouse.harvest()
    assert warehouse.edges() == {"a.x > t.x"}


STRAYS = [
    {"timestamp": "2062-11-01T00:00:00Z"},
    {"timestamp": str(ago(days=-20))},
    {"timestamp": "0001-01-01T00:00:00Z"},
    {"timestamp": "1970-01-01T00:00:00Z"},
    {"end_time": "9999-12-31T23:59:59Z"},
]


def test_a_stray_time_moves_nothing_and_is_a_gap_until_it_is_corrected(warehouse):
    good = [row(copy("a", "t"), ago(minutes=n), f"good{n}") for n in range(1, 7)]
    writes = [
        row(f"create or replace table u{n} as select x from b", ago(hours=1), f"w{n}") for n in range(5)
    ]
    strays = [write | stray for write, stray in zip(writes, STRAYS, strict=True)]
    summary = warehouse.harvest(rows=[*good, *strays, row("select 1", "2062-01-01", "read")])
    assert (summary["with_lineage"], summary["not_understood"]) == (6, 6)
    assert warehouse.sql("SELECT target_table, stale FROM column_edges") == [("DB.PUBLIC.T", False)]
    assert warehouse.sql(
        "SELECT query_id, table_name, affects FROM gaps WHERE reason = 'stray_time' ORDER BY 1"
    ) == [
        ("read", None, "reads"),
        *((f"w{n}", f"DB.PUBLIC.U{n}", "lineage") for n in range(5)),
    ]
    assert warehouse.harvest(rows=strays)["nothing_new"]
    warehouse.harvest(rows=writes)
    assert warehouse.sql("SELECT query_id FROM gaps") == [("read",)]
    assert len(warehouse.edges()) == 6 and warehouse.sql("SELECT count(*) FROM queries") == [(12,)]


def test_a_whole_log_ahead_of_the_clock_is_harvested_without_its_own_stray(warehouse):
    rows = [row(copy("a", f"t{day}"), ago(days=-400 - day)) for day in (0, 1, 100)]
    warehouse.harvest(rows=[*rows, row(copy("a", "u"), "2062-01-01")])
    assert warehouse.edges() == {"a.x > t0.x", "a.x > t1.x", "a.x > t100.x"}


def test_a_lake_that_holds_a_stray_time_mends_itself(warehouse):
    warehouse.harvest(rows=[row(copy("a", "t"), ago(hours=3), "q1"), row("truncate t", ago(hours=2), "q2")])
    with Transaction(open_store(str(warehouse.lake))) as txn:  # as an older release stored it
        later = "TIMESTAMPTZ '2062-01-01'"
        runs = f"SELECT * REPLACE ({later} AS effective_at) FROM {txn.scan('runs')} WHERE query_id = 'q2'"
        txn.upsert("runs", runs, "snowflake", "position")
        txn.replace("systems", f"SELECT * REPLACE ({later} AS log_to) FROM {txn.scan('systems')}")
        txn.commit({}, {})
    warehouse.harvest()
    assert warehouse.sql("SELECT source_table, stale FROM column_edges") == [("DB.PUBLIC.A", False)]
    assert warehouse.sql("SELECT reason, query_id FROM gaps") == [("stray_time", "q2")]


def test_an_event_with_a_stray_time_does_not_outrank_the_jobs_later_runs(warehouse):
    def event(source, time):
        ends = ([{"namespace": "postgres://db", "name": name}] for name in (source, "t"))
        job = {"job": {"namespace": "etl", "name": "load"}, "run": {"runId": source}}
        return {"eventType": "COMPLETE", "eventTime": time, **job} | dict(
            zip(("inputs", "outputs"), ends, strict=True)
        )

    warehouse.harvest(rows=[event("a", "2026-03-02T08:00:00Z")])
    warehouse.harvest(rows=[event("stray", "2062-03-02T08:00:00Z"), event("b", "2026-03-03T08:00:00Z")])
    assert warehouse.sql("SELECT lower(source_table[-1]) FROM table_edges") == [("b",)]
    assert ("stray_time",) in warehouse.sql("SELECT reason FROM gaps")


def test_a_table_named_like_a_file_is_the_same_in_a_catalog_and_in_a_log(tmp_path):
    (tmp_path / "columns.csv").write_text("table_schema,table_name,column_name\nraw,csv,x\n")
    (tmp_path / "t.sql").write_text("create table raw.t as select * from raw.csv")
    lake = tmp_path / "lake"
    cli(
        "harvest",
        tmp_path / "t.sql",
        "--catalog",
        tmp_path / "columns.csv",
        "--dialect",
        "mysql",
        "--lake",
        lake,
    )
    [origin] = cli("upstream", "t.x", "--lake", lake, "--format", "json").json["origins"]
    assert (origin["table_name"], origin["column_name"]) == ('"raw".csv', "x")
    assert origin["state"] != "origin"


def test_different_statements_with_one_id_are_all_kept_at_once_or_in_pieces(warehouse):
    times = ["03:00:00", "03:00:00", "03:01:00", "04:01:00", "04:01:00"]
    texts = ["truncate t", copy("a", "t"), copy("a", "u"), copy("a", "u"), copy("b", "u")]
    rows = [row(text, f"2026-03-02 {time}", "1.8E+16") for text, time in zip(texts, times, strict=True)]
    rows.append(row(copy("a", "u"), "2026-03-12 03:00:00", "1.8E+16"))
    for pieces in ([rows], [rows[:1], rows[:3], rows[3:5], rows[5:]]):
        shutil.rmtree(warehouse.lake, ignore_errors=True)
        for piece in pieces:
            warehouse.harvest(rows=piece)
        assert warehouse.harvest(rows=rows)["nothing_new"]
        assert warehouse.edges() == {"a.x > t.x", "a.x > u.x", "b.x > u.x"}
        assert warehouse.sql("SELECT count(*) FROM queries") == [(6,)]


@pytest.mark.parametrize("in_pieces", [False, True])
def test_statements_with_one_id_that_look_alike_are_kept(warehouse, in_pieces):
    start, later = "2026-03-02 03:00:00", "2026-03-02 03:00:12"
    rows = [
        row(copy("a", "retried"), start, "retry", status="failed"),
        row(copy("a", "retried"), later, "retry"),
        row(copy("source_orders", "mart"), start, "longer"),
        row(copy("source_orders_eu", "mart"), start, "longer"),
        row(copy("a", "first"), start, "sessions"),
        row(copy("a", "second"), start, "sessions", session_id="1"),
    ]
    again = [
        row(text, start, "again") for text in ("truncate t", copy("a", "t"), "truncate t", copy("b", "t"))
    ]
    for piece in (rows[::2], rows[1::2], again) if in_pieces else [rows + again]:
        warehouse.harvest(rows=piece)
    assert warehouse.harvest(rows=rows + again)["nothing_new"]
    assert warehouse.edges() == {
        *(f"a.x > {table}.x" for table in ("retried", "first", "second")),
        *("source_orders.x > mart.x", "source_orders_eu.x > mart.x", "b.x > t.x"),
    }


def test_one_statement_that_comes_twice_is_one_and_has_its_whole_text(warehouse):
    whole, time = (
        "insert into {} (x) select x from b where y = 'something' and x > 0",
        "2026-03-02 03:00:07.250",
    )
    firsts = [
        row(whole.format("cut")[:55], time, "cut"),
        row(whole.format("word")[:34], time, "word"),
        row(whole.format("rounded"), "2026-03-02 03:00", "rounded"),
        row(whole.format("zoned"), "2026-03-02 08:00:07.250", "zoned"),
        row(whole.format("placed"), time, "placed", database="DB", schema="PUBLIC"),
    ]
    warehouse.harvest(rows=firsts)
    warehouse.harvest(
        rows=[row(whole.format(first["query_id"]), time, first["query_id"]) for first in firsts]
    )
    assert warehouse.sql("SELECT count(*) FROM queries") == [(5,)]
    assert warehouse.edges() == {f"b.x > {first['query_id']}.x" for first in firsts}


def test_a_newest_first_export_keeps_its_order_despite_stray_rows(warehouse):
    texts = ["select 1", copy("a", "t"), "truncate t", "select 2", "select 3", "select 4", "select 5"]
    times = [f"2026-03-02 03:0{minute}" for minute in (9, 7, 7, 5, 3, 4)] + [None]
    warehouse.harvest(
        rows=[row(text, time, f"q{n}") for n, (text, time) in enumerate(zip(texts, times, strict=True))]
    )
    assert warehouse.edges() == {"a.x > t.x"}


def test_a_log_with_no_times_gives_the_same_in_pieces_twice_or_grown(warehouse):
    monday, tuesday = ([row("truncate t"), row(copy(source, "t"))] for source in "ab")
    counts = []
    grown, reordered = [*monday, row(copy("a", "u"))], [row("truncate t"), row(copy("a", "u")), *tuesday]
    for piece in (monday, tuesday, monday, grown, grown):
        counts.append(warehouse.harvest(rows=piece)["seen_before"])
    assert counts == [0, 0, 2, 2, 3]
    assert warehouse.edges() == {"b.x > t.x", "a.x > u.x"}
    assert warehouse.harvest(rows=reordered)["seen_before"] == 0


def test_rows_with_no_id_at_one_instant_are_told_apart_across_files(warehouse):
    one, two = (row(f"select x from a where y = {value}", "2026-03-02 08:00") for value in (1, 2))
    assert [warehouse.harvest(rows=rows)["read_only"] for rows in ([one], [two], [two, one, two])] == [
        1,
        1,
        1,
    ]
    assert warehouse.sql("SELECT count(DISTINCT query_id) FROM queries") == [(3,)]
