"""A harvest looks at as little of the past as it can, and must lose nothing by that."""

import json

from harvester.lake.store import open_store
from harvester.lake.transaction import Transaction
from harvester_connectors.files import decoding
from tests.support.cli import cli, sql
from tests.support.lakes import Warehouse


def test_a_cache_is_searched_in_its_newest_files_that_fit(tmp_path):
    with Transaction(open_store(tmp_path)) as txn:
        assert txn.scan_newest("skeletons", 5) is None
        for name, rows in (("oldest", 2), ("older", 2), ("huge", 6), ("newest", 3)):
            txn.append("skeletons", f"SELECT '{name}' AS engine FROM range({rows})")
        found = txn.db.execute(f"SELECT DISTINCT engine FROM {txn.scan_newest('skeletons', 5)}").fetchall()
    assert set(found) == {("newest",), ("older",)}


def test_the_total_of_gaps_has_those_in_reads_of_every_age(tmp_path):
    house = Warehouse(tmp_path)
    house.run("create temp table t as select 1 as a", "select * from identifier($x), t", session_id="s")
    house.run("select * from identifier($y)")
    house.harvest()
    house.wait(days=10)
    house.run("select a from b")
    summary = house.harvest()
    assert house.sql("SELECT count(*) FROM gaps WHERE affects = 'reads'") == [(2,)]
    assert house.sql("SELECT count(*) FROM gaps") == [(summary["gaps"],)]


def test_a_file_that_is_read_ahead_keeps_its_order_and_its_repeats_are_found(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "CHUNK_BYTES", 150)
    rows = [
        {"query_id": f"q{n}", "query": f"create or replace table t as select a from s{n}"} for n in range(6)
    ]
    log, lake = tmp_path / "log.jsonl", tmp_path / "lake"
    log.write_text("".join(json.dumps(row) + "\n" for row in (*rows, rows[0])))
    cli("harvest", log, "--dialect", "postgres", "--lake", lake)
    assert sql(lake, "SELECT count(*) FROM queries") == [(6,)]
    assert sql(lake, "SELECT source_table[-2:] FROM column_edges") == [("s5",)]
