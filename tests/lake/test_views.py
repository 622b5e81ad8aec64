import shutil
from datetime import UTC, datetime

import duckdb
import pytest

from harvester.lake.reader import open_reader
from harvester.lake.views import PUBLIC_VIEWS
from harvester.records import Label
from harvester.times import parse_time
from tests.support.stored import commit_rows, stock_rows


def day(month, number=1):
    return datetime(2026, month, number, tzinfo=UTC)


def edge(source, valid_from="2026-01-01", **more):
    ends = {"source_table": "s", "source_column": source, "target_table": "t", "target_column": "c"}
    return {
        **ends,
        "kind": "direct",
        "valid_from": valid_from,
        "opened_by": "first",
        "lasting": False,
        **more,
    }


def run(query_id, at, shape_id="read", **more):
    fixed = {"origin": "log", "status": "success", "record_id": ""}
    return {"query_id": query_id, "effective_at": at, "shape_id": shape_id, **fixed, **more}


def listing(table, at, *columns, **more):
    return {"table_name": table, "observed_at": at, "columns": [{"name": name} for name in columns], **more}


ROWS = {
    "systems": [{"log_to": "2026-07-01"}],
    "edges": [
        edge("active", activity_id="a"),
        edge("silent", last_seen="2026-02-01", query_id="old"),
        edge("view", last_seen="2026-01-01", lasting=True),
        edge("ended", valid_to="2026-04-01", last_seen="2026-02-01"),
        edge("new", "2026-05-01", activity_id="a"),
        edge(None, kind="constant", source_table=None, activity_id="a"),
    ],
    "activity": [{"activity_id": "a", "last_seen": "2026-06-30", "query_id": "last", "writer": "w"}],
    "shapes": [
        {"shape_id": "write", "template": "INSERT INTO t FROM x___Gen1__, y___Gen2__"},
        {"shape_id": "read", "template": "SELECT * FROM t"},
    ],
    "runs": [
        run("write", "2026-02-10", "write", names=["7", "8"]),
        run("undone", "2026-02-11", "write"),
        run("morning", "2026-04-02 08:00:00"),
        run("noon", "2026-04-02 12:00:00"),
        run("failed", "2026-04-02 13:00:00", status="failed"),
        run("own", "2026-04-02 14:00:00"),
        run("file", "2026-04-02 15:00:00", origin="script"),
        run("definition", "2026-04-02 16:00:00", origin="catalog"),
    ],
    "outcomes": [
        {
            "query_id": "write",
            "effective_at": "2026-02-10",
            "outcome": "lineage",
            "targets": ["t"],
            "writer": "w",
        },
        {"query_id": "undone", "effective_at": "2026-02-11", "outcome": "rolled_back"},
        {"query_id": "own", "effective_at": "2026-04-02 14:00:00", "outcome": "read", "reading_id": "3"},
    ],
    "read_spans": [
        {"shape_id": "read", "record_id": "", "effective_at": start, "valid_to": end, "reading_id": reading}
        for start, end, reading in [
            ("2026-04-02", "2026-04-02 12:00:00", "1"),
            ("2026-04-02 12:00:00", "2026-04-03", "2"),
        ]
    ],
    "readings": [
        {"reading_id": "1", "table_name": "t", "column_name": "a"},
        {"reading_id": "2", "table_name": "t", "column_name": "b"},
        {"reading_id": "2", "table_name": "u", "reason": "schema_unknown"},
        {"reading_id": "3", "table_name": "t", "column_name": "c"},
    ],
    "doubts": [
        {
            "table_name": "t",
            "reason": "not_understood",
            "valid_from": "2026-01-05",
            "last_seen": "2026-01-05",
        },
        {"table_name": "v", "reason": "dynamic_sql", "valid_from": "2026-01-05", "valid_to": "2026-04-01"},
    ],
    "source_gaps": [{"reason": "denied", "valid_from": "2026-06-01"}],
    "listings": [
        listing("DW.RAW.USERS", "2026-04-01", "ID"),
        listing("DW.RAW.USERS", "2026-05-01", "ID", "EMAIL", "FAX", owner="ROLE", tags=["raw"]),
        listing("dw.marts.user_s", "2026-05-01", "home_email", appeared=True),
        listing("dw.marts.gone", "2026-02-01", "x"),
        listing("dw.marts.gone", "2026-05-01", dropped=True),
        listing("dw.marts.moved", "2026-02-01", "x"),
        listing("dw.tmp.scratch", "2026-02-01", "x"),
    ],
    "lives": [{"table_name": "dw.tmp.scratch", "scratch": True, "valid_from": "2026-02-01"}],
    "changes": [
        {"table_name": "DW.RAW.USERS", "column_name": column, "change": "column_dropped", **times}
        for column, times in [
            ("FAX", {"changed_at": "2026-06-01"}),
            ("ID", {"changed_at": "2026-06-01", "undone_at": "2026-06-02"}),
            ("EMAIL", {"changed_at": "2026-01-01"}),
        ]
    ]
    + [{"table_name": "dw.marts.moved", "change": "table_renamed", "changed_at": "2026-06-01"}],
    "labels": [
        {"origin": "config", "kind": "tag", "pattern": "*.email", "value": "pii"},
        {"origin": "dbt", "kind": "owner", "pattern": "dw.marts.user_s", "value": "dbt"},
    ],
}


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("views")
    commit_rows(folder / "lake", **ROWS)
    return shutil.move(folder / "lake", folder / "moved [1]")


def rows(lake, query, as_of=None, **options):
    with open_reader(lake, as_of=as_of and parse_time(as_of), **options) as reader:
        return reader.db.execute(f"FROM ({query}) ORDER BY ALL").fetchall()


def test_current_edges_take_their_last_sighting_from_activity(lake):
    assert rows(lake, "SELECT source_column, last_seen, query_id, stale FROM column_edges") == [
        ("active", day(6, 30), "last", False),
        ("new", day(6, 30), "last", False),
        ("silent", day(2), "old", True),
        ("view", day(1), None, False),
    ]
    assert rows(lake, "SELECT source_table, target_table FROM table_edges") == [("s", "t")]


def test_as_of_cuts_lifetimes_and_sightings(lake):
    query = "SELECT source_column, last_seen, query_id, stale, valid_to FROM edge_history"
    assert rows(lake, query, "2026-03-01") == [
        ("active", day(2, 10), "write", False, None),
        ("ended", day(2), None, False, None),
        ("silent", day(2), "old", False, None),
        ("view", day(1), None, False, None),
    ]
    assert rows(lake, f"{query} WHERE source_column = 'active'", "2026-01-02")[0][1:3] == (day(1), "first")
    assert ("ended",) not in rows(lake, "SELECT source_column FROM column_edges", "2026-04-01")


def test_queries_show_their_own_names_and_outcomes(lake):
    assert rows(lake, "SELECT query_id, status, target_table, text FROM queries", "2026-02-10") == [
        ("write", "success", "t", "INSERT INTO t FROM x_7, y_8")
    ]
    assert rows(lake, "SELECT query_id FROM queries WHERE status = 'rolled_back'") == [("undone",)]
    assert rows(lake, "SELECT query_id FROM queries WHERE started_at IS NULL") == [("file",)]
    assert rows(lake, "SELECT count(*) FROM queries") == [(7,)]


def test_reads_come_from_a_runs_outcome_or_else_its_span(lake):
    assert rows(lake, "SELECT query_id, column_name FROM column_reads") == [
        ("file", "b"),
        ("morning", "a"),
        ("noon", "b"),
        ("own", "c"),
    ]


def test_gaps_gather_writes_reads_and_sources(lake):
    query = "SELECT affects, table_name, reason, query_id, stale FROM gaps"
    assert rows(lake, query) == [
        ("lineage", "t", "not_understood", None, True),
        ("reads", "u", "schema_unknown", "file", False),
        ("source", None, "denied", None, False),
    ]
    assert [(row[1], row[4]) for row in rows(lake, query, "2026-03-01")] == [("t", False), ("v", False)]


def test_the_catalog_follows_later_ddl(lake):
    assert rows(lake, "SELECT table_name, column_name, owner, tags FROM catalog_columns") == [
        ("DW.RAW.USERS", "EMAIL", "ROLE", ["pii", "raw"]),
        ("DW.RAW.USERS", "ID", "ROLE", ["raw"]),
        ("dw.marts.user_s", "home_email", "dbt", []),
    ]
    assert rows(lake, "SELECT table_name, column_name FROM catalog_columns", "2026-03-01") == [
        ("DW.RAW.USERS", "ID"),
        ("dw.marts.gone", "x"),
        ("dw.marts.moved", "x"),
    ]


@pytest.mark.parametrize(
    ("pattern", "columns"),
    [
        ("email", ["EMAIL"]),
        ("Users.Email", ["EMAIL"]),
        ("dw.*.email", ["EMAIL"]),
        ("*email", ["EMAIL", "home_email"]),
        ("dw.raw.*", ["EMAIL", "ID"]),
        ("raw.users.*", ["EMAIL", "ID"]),
        ('"USERS"', ["EMAIL", "ID"]),
        ("user_*", ["home_email"]),
        ("aw.users", []),
        ("marts.users.email", []),
        ("%", []),
    ],
)
def test_patterns_match_whole_names_or_suffixes_from_a_dot(lake, pattern, columns):
    query = "SELECT column_name FROM catalog_columns WHERE 'x' IN tags"
    assert rows(lake, query, labels=[Label("tag", pattern, "x")]) == [(column,) for column in columns]


def test_todays_labels_replace_the_stored_configuration_except_in_a_numbered_snapshot(lake):
    labels = [
        Label("owner", "dw.*", "all"),
        Label("owner", "dw.raw.*", "it's"),
        Label("tag", "id", "x", "other"),
    ]
    query = "SELECT column_name, owner, tags FROM catalog_columns"
    assert rows(lake, query, labels=labels) == [
        ("EMAIL", "it's", ["raw"]),
        ("ID", "it's", ["raw"]),
        ("home_email", "all", []),
    ]
    assert rows(lake, query, labels=labels, snapshot=1) == rows(lake, query)


@pytest.mark.parametrize("as_of", [None, "2026-03-01 00:00:00+00"])
def test_stock_duckdb_gives_the_same_rows(lake, as_of):
    query = " UNION ALL ".join(f"SELECT '{view}', to_json(v) FROM {view} AS v" for view in PUBLIC_VIEWS)
    before = "SET TimeZone = 'UTC';" + (f"SET VARIABLE as_of = '{as_of}';" if as_of else "")
    assert sorted(stock_rows(lake, query, before)) == rows(lake, query, as_of)


def test_stock_duckdb_picks_the_newest_snapshot_by_number_and_misses_none(tmp_path):
    for _ in range(10):
        commit_rows(tmp_path)
    query = "SELECT max(snapshot_id), (SELECT count(*) FROM column_edges) FROM snapshots"
    assert stock_rows(tmp_path, query) == [(10, 0)]
    assert stock_rows(tmp_path, query, "SET VARIABLE snapshot = 3;") == [(3, 0)]
    third = f"SET VARIABLE snapshot = 3; {(tmp_path / 'lake.sql').read_text()} RESET VARIABLE snapshot;"
    assert stock_rows(tmp_path, query, third) == [(10, 0)]
    (tmp_path / "snapshots/10.json").unlink()
    with pytest.raises(duckdb.Error, match=r"snapshots/10\.json"):
        stock_rows(tmp_path, query)


def test_a_scan_by_key_opens_only_the_files_that_may_hold_one(tmp_path):
    for names in ("ac", "dé", "éü"):
        commit_rows(tmp_path, links=[{"source_table": name} for name in names])
    with open_reader(tmp_path) as reader:
        found = [
            reader.db.execute(
                f"SELECT string_agg(source_table, '' ORDER BY source_table) FROM {reader.scan('links', keys)}"
            ).fetchone()
            for keys in ("b", "éA", "A", "")
        ]
    assert found == [("ac",), ("dééü",), (None,), (None,)]
