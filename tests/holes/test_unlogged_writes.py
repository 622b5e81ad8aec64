"""Each table is a case of its own, and its name says which."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.holes.source import P, at, catalog, log, pull, rows, tally
from tests.support.cli import cli


def made(*tables):
    return log(0, 1, *(f"CREATE TABLE {table} AS SELECT a FROM s" for table in tables))


def holes(*options, lake="lake"):
    found = rows("SELECT table_name FROM gaps WHERE reason = 'unlogged_write'", *options, lake=lake)
    return sorted(name.removeprefix(P) for (name,) in found)


def test_only_a_change_that_nothing_explains_is_a_gap():
    spared = ["WRITTEN", "JUST_BEFORE", "EMPTIED", "COMMITTED", "SWAPPED", "EXCUSED", "STREAMED", "ORIGIN"]
    found = ["FAILED", "ROLLED_BACK", "SILENT"]
    listed = {"NO_WRITER": {}, "DYNAMIC": {"kind": "dynamic_table"}, "COPIED": {}, "PIPED": {}}
    pull(
        catalog(listed),
        made(*spared, *found, "STANDBY", "EARLY", "NO_ROWS", "CALLED", "ALL_EXCUSED"),
        log(0, 2, "CREATE TABLE by_loader AS SELECT a FROM s", user_name="FIVETRAN_1"),
        log(0, 3, "COPY INTO copied FROM @landing", "CREATE PIPE p AS COPY INTO piped FROM @landing"),
        log(0, 4, "INSERT INTO piped SELECT a FROM s"),
        log(2, 5, "BEGIN", "INSERT INTO committed SELECT a FROM s", session_id="2"),
        log(2, 9.5, "INSERT INTO just_before SELECT a FROM s", "INSERT INTO standby SELECT a FROM s"),
        log(2, 10, "COMMIT", session_id="2"),
        log(2, 10, "INSERT INTO written SELECT a FROM s", "TRUNCATE emptied"),
        log(2, 10.1, "BEGIN", "INSERT INTO rolled_back SELECT a FROM s", "ROLLBACK"),
        log(2, 10.2, "INSERT INTO failed SELECT a FROM s", status="failed"),
        log(2, 10.3, "CREATE TEMP TABLE work AS SELECT a FROM s", "ALTER TABLE swapped SWAP WITH standby"),
        log(3, 10, "CALL nobody_knows()"),
        *(tally(name, 2, 10) for name in (*spared, "BY_LOADER", *found, *listed, "WORK", "UNKNOWN")),
        tally("EARLY", -1, 10),
        tally("NO_ROWS", 2, 10, rows=0),
        tally("CALLED", 3, 10),
        tally("excused", 2, 10, "excused"),
        tally("STREAMED", 2, 0, "loaded", ended_at=at(3)),
        tally("ALL_EXCUSED", 5, 10),
        tally(None, 4, 10, "excused", ended_at=None),
        origins=["origin"],
        loaders=["fivetran*"],
    )
    assert holes() == ["FAILED", "NO_WRITER", "ROLLED_BACK", "SILENT"]


def test_a_table_that_turns_out_to_refresh_itself_never_had_a_hole():
    pull(catalog({"T": {}}, at(0)), made("other"), tally("T", 1, 1), log(5, 1, "SELECT 1"))
    assert holes() == ["T"]
    pull(catalog({"T": {"kind": "dynamic_table"}}, at(6)))
    assert holes() == []


def test_a_change_may_be_listed_under_the_name_that_a_swap_gave_its_table():
    tables = ("LIVE", "OLD_HOLE", "IDLE")
    pull(
        made(*tables, *(f"{name}_next" for name in tables)),
        log(3, 1, "INSERT INTO live_next SELECT a FROM s", "INSERT INTO old_hole_next SELECT a FROM s"),
        log(3, 6, *(f"ALTER TABLE {name} SWAP WITH {name}_next" for name in tables)),
        *(tally(name, 3, 1) for name in tables),
        tally("OLD_HOLE", 1, 1),
    )
    assert holes() == ["IDLE_NEXT", "OLD_HOLE_NEXT"]


def test_a_write_through_a_view_a_partition_or_a_routine_explains_a_change():
    tables = ("viewed", "parted", "called", "only_shown")
    pull(
        made("viewed", "called", "only_shown"),
        log(
            0,
            2,
            "CREATE VIEW inner_view AS SELECT a FROM viewed",
            "CREATE VIEW outer_view AS SELECT a FROM inner_view",
            "CREATE TABLE parted (a int) PARTITION BY LIST (a)",
            "CREATE TABLE part PARTITION OF parted DEFAULT",
            "CREATE PROCEDURE fill() LANGUAGE sql AS $$ INSERT INTO called SELECT a FROM s $$",
        ),
        log(
            2, 10, "INSERT INTO outer_view SELECT a FROM s", "INSERT INTO part SELECT a FROM s", "CALL fill()"
        ),
        log(2, 10.5, "CREATE VIEW new_view AS SELECT a FROM only_shown"),
        *(tally(name, 2, 10, table=f"dw.public.{name}") for name in tables),
        dialect="postgres",
    )
    assert holes() == ["dw.public.only_shown"]


def test_it_shows_in_the_views_the_answers_and_the_report():
    pull(catalog({"T": {}}), made("T"), tally("T", 2, 10), tally("T", 3, 10))
    assert rows("SELECT detail, query_id FROM gaps") == [
        ("it changed between 2026-03-03 10:00 and 2026-03-03 11:00 UTC", None)
    ]
    assert rows("SELECT state, reason FROM coverage") == [("partial", "unlogged_write")]
    assert holes("--as-of", "2026-03-02") == []
    for command in (("upstream", "t.a"), ("impact", "s.a"), ("coverage",), ("report",)):
        assert "unlogged_write" in cli(*command, "--lake", "lake", "--format", "json").stdout


def test_it_clears_and_follows_its_table_in_whatever_order_the_facts_come():
    tables = ["LATE", "REPLACED", "EMPTIED", "DROPPED", "RENAMED", "ADDED_TO"]
    start, changes = made(*tables), [tally(name, 2, 10) for name in tables]
    late = log(2, 10, "INSERT INTO late SELECT a FROM s")
    later = log(
        9,
        0,
        "CREATE OR REPLACE TABLE replaced AS SELECT a FROM s",
        "TRUNCATE emptied",
        "DROP TABLE dropped",
        "ALTER TABLE renamed RENAME TO moved",
        "INSERT INTO added_to SELECT a FROM s",
    )
    pull(start, *changes)
    assert holes() == sorted(tables)
    pull(later)
    assert holes() == ["ADDED_TO", "LATE", "MOVED"]
    pull(late)
    assert holes() == ["ADDED_TO", "MOVED"]
    pull(start, late, later, *changes, lake="at_once")
    history = "SELECT table_name, detail, valid_from, valid_to FROM store.doubts ORDER BY ALL"
    assert rows(history) == rows(history, lake="at_once")
    snapshots = rows("FROM snapshots")
    pull(late, *changes)
    assert rows("FROM snapshots") == snapshots


def test_each_remedy_works_and_can_be_taken_back():
    pull(made("T", "U"), tally("T", 2, 10), tally("U", 2, 10), origins=["t"])
    assert holes() == ["U"]
    Path("lineage.yaml").write_text("edges: [s.a -> u.b]")
    cli("harvest", "lineage.yaml", "--lake", "lake")
    assert holes() == []
    pull()
    assert holes() == ["T"]


def test_forgetting_a_word_keeps_the_gaps_as_they_were():
    changes = (tally(name, day, 10) for name, day in (("T", 2), ("U", 2), ("V", 1)))
    pull(made("T", "U", "V"), *changes, tally(None, 1, 12, "excused", started_at=None), origins=["t"])
    cli("forget", "--user", "ETL", "--yes", "--lake", "lake")
    assert holes() == ["U"]


def test_a_recent_change_waits_for_the_log_to_pass_it():
    hours = (datetime.now(UTC) - timedelta(hours=3) - at(0)) / timedelta(hours=1)
    pull(made("T"), tally("T", 0, hours))
    assert holes() == []
    pull(log(0, hours + 2.5, "SELECT a FROM s"))
    assert holes() == ["T"]


def test_an_exact_count_that_grows_needs_a_write():
    def counted(day, exact=True, **tables):
        figures = {name: {"row_count": n, "last_altered": at(when)} for name, (n, when) in tables.items()}
        return catalog(figures, at(day), exact)

    first = dict.fromkeys(("GROWN", "WRITTEN", "QUIET", "TOUCHED", "EXPIRED"), (10, -30))
    second = first | {"GROWN": (20, 2), "WRITTEN": (20, 2.5), "TOUCHED": (10, 2), "EXPIRED": (5, 2)}
    pull(counted(1, **first), made(*first))
    pull(counted(3, **second), None)
    assert holes() == []
    pull(counted(3, **second), log(1, 9, "INSERT INTO written SELECT a FROM s"))
    assert holes() == ["GROWN"]
    pull(counted(5, exact=False, **second | {"QUIET": (30, 4)}))
    assert holes() == ["GROWN"]


def test_a_catalog_file_is_judged_by_the_times_in_it():
    def counted(count, day):
        return catalog({"T": {"row_count": count, "last_altered": at(day)}}, exact=True)

    pull(counted(10, 1), made("T"))
    pull(counted(20, 3))
    assert holes() == []  # the log of that day is still to come
    pull(log(4, 0, "SELECT a FROM s"))
    assert holes() == ["T"]


def test_a_load_with_no_statement_is_an_origin_and_an_unseen_write_a_gap():
    pull(
        catalog({"STREAMED": {}, "LANDED": {}, "ICEBERG": {}}),
        made("GONE"),
        log(1, 0.5, "DROP TABLE gone"),
        tally("GONE", 1, 0, "loaded", source="s3://drop/gone/"),
        tally("STREAMED", 1, 0, "loaded", writer="Snowpipe Streaming"),
        tally("LANDED", 1, 0, "loaded", source="s3://key:secret@drop/2026-03-02/orders/?token=1"),
        tally("ICEBERG", 1, 0, "unseen", writer="an outside engine"),
    )
    assert rows("SELECT table_name, state, reason FROM coverage ORDER BY 1") == [
        (P + "ICEBERG", "missing", "sources_unknown"),
        (P + "LANDED", "origin", None),
        (P + "STREAMED", "origin", None),
    ]
    assert rows("SELECT source_table, target_table FROM table_edges") == [
        ("s3://drop/*/orders/", P + "LANDED")
    ]
