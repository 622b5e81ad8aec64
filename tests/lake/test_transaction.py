import fcntl
import os
from datetime import UTC, datetime, timedelta

import duckdb
import pytest

from harvester.errors import HarvesterError
from harvester.lake import tables as tables_module
from harvester.lake.manifest import newest_manifest
from harvester.lake.racing import until_committed
from harvester.lake.store import open_store
from harvester.lake.transaction import CommitConflict, Transaction
from harvester.sql_files import literal, load_sql
from tests.support.stored import commit_rows

START = datetime(2026, 3, 1, tzinfo=UTC)


@pytest.fixture
def store(tmp_path):
    return open_store(tmp_path / "it's a=b [1]*" / "lake")


def hours(first, last, label="q"):
    return (
        f"SELECT '{label}' || range AS query_id, {literal(START)} + to_hours(range) AS effective_at "
        f"FROM range({first}, {last})"
    )


def ids(txn, table, **partition):
    query = f"SELECT query_id FROM {txn.scan(table, **partition)} ORDER BY effective_at, system"
    return [query_id for (query_id,) in txn.db.execute(query).fetchall()]


def test_every_table_has_the_types_of_its_definition_empty_or_not(store):
    defined = duckdb.connect()
    defined.execute(load_sql(tables_module.__file__, "tables.sql"))
    with Transaction(store) as txn:
        for (name,) in defined.execute("SHOW TABLES").fetchall():
            expected = [row[:2] for row in defined.execute(f"DESCRIBE {name}").fetchall()]
            for _ in range(2):
                assert [
                    row[:2] for row in txn.db.execute(f"DESCRIBE FROM {txn.scan(name)}").fetchall()
                ] == expected
                txn.append(name, f"SELECT NULL AS {expected[0][0]}")


def test_replacing_some_keys_leaves_the_other_files_as_they_are(store):
    def edges(*tables, column="old"):
        return f"SELECT unnest({list(tables)}) AS target_table, '{column}' AS target_column"

    with Transaction(store) as txn:
        for tables in ("bc", "cd", "fg", "ij", "lm"):
            txn.append("edges", edges(*tables), "s")
        before = set(txn.files)
        txn.replace_keys("edges", edges(*"ack", column="new"), "s", set("acjk"), "target_table IN ('c', 'j')")
        found = txn.db.execute(f"SELECT target_table || target_column[1] FROM {txn.scan('edges')}").fetchall()
        assert " ".join(sorted(row for (row,) in found)) == "an bo cn do fo go io kn lo mo"
        assert sorted(file.keys for file in txn.files) == [("a", "d"), ("f", "g"), ("i", "k"), ("l", "m")]
        assert sorted(file.keys for file in before & set(txn.files)) == [("f", "g"), ("l", "m")]


def test_a_transaction_that_does_not_commit_leaves_nothing(store, tmp_path):
    with Transaction(store) as txn:
        txn.append("runs", hours(0, 2), "a")
        assert ids(txn, "runs") == ["q0", "q1"]
    assert list(tmp_path.iterdir()) == []


def test_scan_keeps_to_a_system_and_a_period(store):
    with Transaction(store) as txn:
        txn.append("runs", hours(0, 4, "a"), "a")
        txn.append("runs", hours(0, 4, "b"), "b")
        assert txn.commit({"read": 8}, {"a": {"cursor": 1}}).snapshot_id == 1
    with Transaction(store) as txn:
        assert txn.base.sources == {"a": {"cursor": 1}}
        period = {"since": START + timedelta(hours=1), "until": START + timedelta(hours=3)}
        assert ids(txn, "runs", system="b", **period) == ["b1", "b2"]
        assert "read_parquet" not in txn.scan("runs", since=START + timedelta(hours=4))


def test_replace_spares_earlier_rows_and_other_systems_in_the_same_file(store):
    with Transaction(store) as txn:
        txn.append("runs", f"SELECT * FROM ({hours(0, 2)}), (VALUES ('a'), ('b')) v(system)")
        txn.replace("runs", hours(1, 3, "new"), "a", since=START + timedelta(hours=1))
        assert ids(txn, "runs", system="a") == ["q0", "new1", "new2"]
        assert ids(txn, "runs", system="b") == ["q0", "q1"]


def test_replaying_two_days_writes_only_the_day_that_differs(store):
    with Transaction(store) as txn:
        txn.replace("outcomes", hours(0, 230), "a")
        before = set(txn.commit({}, {}).files)
        txn.replace("outcomes", hours(192, 230), "a", since=START + timedelta(days=8))
        assert not txn.changed
        txn.replace("outcomes", hours(192, 231), "a", since=START + timedelta(days=8))
        assert txn.changed
        assert [file.rows for file in set(txn.files) - before] == [15]
        assert len(ids(txn, "outcomes")) == 231


def test_upsert_rewrites_only_the_files_that_hold_its_keys(store):
    with Transaction(store) as txn:
        txn.append("runs", hours(0, 2), "a")
        txn.append("runs", hours(2, 4), "a")
        txn.append("runs", hours(0, 1), "b")
        before = set(txn.commit({}, {}).files)
        txn.upsert("runs", f"SELECT *, 'failed' AS status FROM ({hours(0, 1)})", "a", "query_id")
        assert [file.rows for file in before - set(txn.files)] == [2]
        statuses = txn.db.execute(
            f"SELECT system, count(*), count(status) FROM {txn.scan('runs')} GROUP BY 1"
        )
        assert sorted(statuses.fetchall()) == [("a", 4, 1), ("b", 1, 0)]


def test_the_same_rows_in_other_files_are_no_change(store):
    with Transaction(store) as txn:
        txn.append("runs", hours(0, 2), "a")
        txn.append("runs", hours(2, 4), "a")
        txn.commit({}, {})
        txn.upsert("runs", hours(1, 3), "a", ["query_id"])
        assert not txn.changed
        txn.replace("runs", hours(0, 4, "other"), "a")
        assert txn.changed


def test_files_are_bounded_and_sorted(store):
    with Transaction(store) as txn:
        txn.append("readings", "SELECT printf('%06d', 299999 - range) AS reading_id FROM range(300000)")
        assert len(txn.files) == 2
        assert sum(file.rows for file in txn.files) == 300_000
        assert txn.db.execute(f"SELECT reading_id FROM {txn.scan('readings')}").fetchone() == ("000000",)


def test_one_more_row_in_a_table_that_is_replaced_whole_writes_one_file(store):
    links = "SELECT printf('t%06d', range) AS source_table FROM range({}, 400000)"
    with Transaction(store) as txn:
        txn.replace("links", links.format(1), "a")
        before = set(txn.commit({}, {}).files)
        txn.replace("links", links.format(0), "a")
        assert len(before) > 4
        assert len(set(txn.files) - before) == 1
        assert not txn.db.execute(
            f"{links.format(0)} EXCEPT ALL SELECT source_table FROM {txn.scan('links')}"
        ).fetchall()
        assert sum(file.rows for file in txn.files if file.table == "links") == 400_000


def test_small_files_are_merged_as_commits_go(store):
    with Transaction(store) as txn:
        for hour in range(20):
            txn.append("runs", hours(hour, hour + 1), "a")
            manifest = txn.commit({}, {})
        assert len(manifest.files) < 16
        assert ids(txn, "runs") == [f"q{hour}" for hour in range(20)]


def test_the_loser_of_a_race_leaves_no_file(store):
    with Transaction(store) as winner, Transaction(store) as loser:
        winner.append("runs", hours(0, 1), "a")
        loser.append("runs", hours(1, 2), "a")
        manifest = winner.commit({}, {})
        with pytest.raises(CommitConflict):
            loser.commit({}, {})
    assert newest_manifest(store) == manifest
    assert {f"data/{name}" for name in store.names("data")} == {file.path for file in manifest.files}


def test_losers_take_turns_and_keep_no_other_run_waiting(store):
    steps = []

    def lose_once(txn):
        if not steps:
            commit_rows(store.location)
            steps.append("lost")
        else:
            with pytest.raises(BlockingIOError):
                fcntl.flock(data, fcntl.LOCK_EX | fcntl.LOCK_NB)
            assert until_committed(store, None, lambda other: other.base) == txn.base
        return txn.commit({}, {})

    commit_rows(store.location)
    data = os.open(store.locate("data"), os.O_RDONLY)
    assert until_committed(store, None, lose_once).snapshot_id == 3
    fcntl.flock(data, fcntl.LOCK_EX | fcntl.LOCK_NB)
    os.close(data)


def test_side_state_is_kept_apart_from_snapshots(store):
    assert store.read_state("alerts") is None
    store.write_state("alerts", {"sent": [1]})
    assert store.read_state("alerts") == {"sent": [1]}
    assert newest_manifest(store) is None


def test_running_out_of_memory_names_the_setting(store):
    with pytest.raises(HarvesterError, match="memory_limit"), Transaction(store, "1MB") as txn:
        txn.append("runs", hours(0, 500_000))


def test_a_small_memory_limit_gets_few_threads(store):
    with Transaction(store, "0.2 GiB") as txn:
        txn.expect(1_000_000)
        assert txn.db.execute("SELECT current_setting('threads')").fetchone() == (1,)
