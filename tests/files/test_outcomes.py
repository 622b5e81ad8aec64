"""Statuses, times at the ends of the calendar, and files with no readable row, in each kind of export."""

from datetime import UTC, datetime

import pytest

from harvester.errors import HarvesterError
from harvester_connectors.files.connector import FilesConnector
from tests.files.forms import as_csv, as_lines, as_workbook
from tests.files.pulling import configured, named, pull, save
from tests.support.cli import cli, sql

# The columns of the id, the text and the status, and those that make the export's kind known.
EXPORTS = {
    "plain": ("query_id", "sql", "status", {}),
    "snowflake": ("query_id", "query_text", "execution_status", {"warehouse_name": "w"}),
    "bigquery": ("job_id", "query", "state", {"project_id": "p"}),
    "redshift": ("query_id", "query_text", "status", {"database_name": "d", "user_id": "100"}),
    "databricks": ("statement_id", "statement_text", "execution_status", {"executed_by": "etl"}),
}
every_export = pytest.mark.parametrize("kind", EXPORTS)


def _rows(kind, *statuses, **columns):
    key, text, status, marks = EXPORTS[kind]
    return [
        {key: f"q{n}", text: f"create table t{n} as select a from s", status: said}
        | {"start_time": "2026-03-02 08:00:00", **marks}
        | {name: values[n] for name, values in columns.items()}
        for n, said in enumerate(statuses)
    ]


def _outcomes(pulled):
    return [row.get("problem") or row["status"] for row in pulled.rows]


@every_export
@pytest.mark.parametrize("form", [as_csv, as_lines])
def test_false_fails_and_nothing_is_guessed(tmp_path, kind, form):
    pulled = named(save(tmp_path / "log", form(_rows(kind, True, False, 0, 1, "deferred", "FAILED"))))
    assert _outcomes(pulled) == ["success", "failed", *["unreadable_row"] * 3, "failed"]
    assert [notice.message.partition(": ")[2] for notice in pulled.notices] == [
        "rows with an unknown status are gaps: `0`, `1`, `deferred`."
    ]


@every_export
def test_a_column_named_success_may_hold_numbers(tmp_path, kind):
    rows = _rows(kind, None, None, None, None, success=[1, 0, "f", 2])
    pulled = named(save(tmp_path / "log", as_csv(rows)))
    assert _outcomes(pulled) == ["success", "failed", "failed", "unreadable_row"]


def test_a_status_that_may_be_sql_is_not_shown(tmp_path):
    pulled = named(save(tmp_path / "log", as_csv(_rows("plain", "ok", "x = 's3cret'"))))
    assert pulled.notices[0].message.endswith("are gaps: (not shown).")


@every_export
def test_a_file_with_no_readable_row(tmp_path, kind):
    bad = save(tmp_path / "bad", as_csv(_rows(kind, 0, 1)))
    with pytest.raises(HarvesterError, match=r"bad has no row that can be read.*row 2: the status `0`"):
        named(bad)
    pulled = configured(bad, save(tmp_path / "good", as_csv(_rows(kind, "success"))))
    assert _outcomes(pulled) == ["success"]
    assert [notice.reason for notice in pulled.notices if notice.failed] == ["history_unreadable"]


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ("sql,db\nselect a, b,dw\n", "row 2 is broken"),
        ("sql,db\n" + "select a, b,dw\n" * 20_000, "of 20,000 tried"),
        ("table_name,column_name\nt,\n", "row 2 lacks its table or column"),
    ],
    ids=range(3),
)
def test_other_causes(tmp_path, contents, cause):
    with pytest.raises(HarvesterError, match=f"no row that can be read.*{cause}"):
        named(save(tmp_path / "input", contents))


def test_exit_statuses_and_gaps(tmp_path):
    bad = save(tmp_path / "bad.csv", as_csv(_rows("plain", 0)))
    good = save(tmp_path / "good.csv", as_csv(_rows("plain", "ok", "purple", False)))
    lake = tmp_path / "lake"
    assert "the status `0`" in cli("harvest", good, bad, "--lake", lake, expect=2).stderr
    config = save(tmp_path / "h.yaml", f"sources: {{dw: {{type: files, paths: [{bad}, {good}]}}}}")
    cli("harvest", "--config", config, "--lake", lake, "--workers", 1, expect=3)
    assert sql(lake, "SELECT target_table FROM column_edges") == [("t0",)]
    assert {"history_unreadable", "unreadable_row"} <= {
        row[0] for row in sql(lake, "SELECT reason FROM gaps")
    }


def test_a_mended_row_gives_its_edges(tmp_path):
    log, lake = tmp_path / "log", tmp_path / "lake"
    for status in ("purple", "success"):
        done = cli("harvest", save(log, as_csv(_rows("plain", "ok", status))), "--lake", lake, "--workers", 1)
        assert ("`purple`" in done.stdout + done.stderr) == (status == "purple")
    assert sql(lake, "SELECT target_table FROM column_edges ORDER BY 1") == [("t0",), ("t1",)]
    assert sql(lake, "SELECT reason FROM gaps WHERE reason = 'unreadable_row'") == []


@every_export
def test_a_full_cell_is_text_cut_off(tmp_path, kind):
    full = "select a\nfrom s where b in (".ljust(32_766, "1") + " "
    rows = _rows(kind, "success", "success", **{EXPORTS[kind][1]: [full, full[:-2]]})
    pulled = named(save(tmp_path / "log", as_workbook(log=[rows[0], *(row.values() for row in rows)])))
    assert _outcomes(pulled) == ["text_cut_off", "success"]
    assert pulled.texts[0].strip() == full.strip()


@every_export
@pytest.mark.parametrize("zone", [None, "Asia/Tokyo", "America/Denver"])
@pytest.mark.parametrize(
    "times",
    [
        ("0001-01-01T00:00:00+01:00", "9999-12-31 23:59:59.999 -0800"),
        ("0001-01-01 00:00:00", "9999-12-31 23:59:59"),
        ("1/1/0001 12:00:00 AM", "12/31/9999 11:59:60 PM"),
    ],
)
def test_the_ends_of_the_calendar_are_times(tmp_path, kind, zone, times):
    log = save(tmp_path / "log", as_csv(_rows(kind, "success", "success", start_time=times)))
    source = FilesConnector({"paths": log, "timezone": zone})
    pulled = pull(source)
    assert [(row["query_id"], row["started_at"].year) for row in pulled.rows] == [("q0", 1), ("q1", 9999)]
    assert _outcomes(pulled) == ["success"] * 2
    assert [row["query_id"] for row in pull(source, since=datetime(2026, 1, 1, tzinfo=UTC)).rows] == ["q1"]
