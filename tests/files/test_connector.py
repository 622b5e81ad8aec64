"""Paths, folders, periods and the cursor."""

import os
from datetime import UTC, datetime
from pathlib import Path

import pytest

from harvester.errors import HarvesterError
from harvester.records import Catalog, Cursor, Pull, Scripts, Statements
from harvester_connectors.files.connector import FilesConnector
from tests.files.forms import as_csv, as_lines, zipped
from tests.files.pulling import configured, named, pull, save

COLUMNS = "table_name,column_name\nt,a\n"


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def _rows(*days):
    return [{"time": f"2026-03-0{day}", "sql": f"select {day},\n0"} for day in days]


def _days(pulled):
    return [row["started_at"].day for row in pulled.rows]


def test_a_folder(tmp_path):
    save(Path("work/models/b.sql"), "select 2")
    save(Path("work/a.SQL"), "{{ config() }} select 1")
    save(Path("work/logs/log.csv"), as_csv(_rows(1)))
    save(Path("work/z.csv"), COLUMNS)
    save(Path("work/README.md"), "Create the tables\nwith make.\n")
    save(Path("work/run"), "#!/bin/sh\nset -e\n")
    save(Path("work/logo.png"), b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0")
    save(Path("work/package.json"), '{"name": "x",')
    save(Path("work/.git/c.sql"), "select 3")
    save(Path("work/lake/lake.sql"), "select 4")
    Path("work/lake/snapshots").mkdir()
    Path("work/loop").symlink_to(tmp_path / "work")
    pulled = named(tmp_path / "work/models/..")
    assert pulled.scripts == {
        "work": {"work/a.SQL": "{{ config() }} select 1", "work/models/b.sql": "select 2"}
    }
    assert [type(batch) for batch in pulled.batches[:2]] == [Catalog, Statements]
    assert [notice.message.partition(": ")[2] for notice in pulled.notices] == [
        "README.md, logo.png, package.json, run."
    ]


def test_sql_goes_by_its_whole_path_or_by_that_in_its_repository(tmp_path):
    path = save(tmp_path.resolve() / "a.sql", "select 1")
    assert [batch.name for batch in named("a.sql", path).of(Scripts)] == [str(path)]
    (tmp_path / ".git").mkdir()
    assert [batch.name for batch in named("a.sql").of(Scripts)] == [f"{tmp_path.name}/a.sql"]


@pytest.mark.parametrize("name", ["log[1].csv", 'it\'s "a" log*.csv', "журнал ?.csv", "-x"])
def test_odd_names(name):
    save(Path("log1.csv"), as_csv(_rows(9)))
    assert _days(named(save(Path(name), as_csv(_rows(1))))) == [1]


def test_an_archive_of_several_files():
    members = {
        "a.csv": as_csv(_rows(1)),
        "b.jsonl": as_lines(_rows(2)),
        "c.sql": "select 1",
        "d.txt": "Hello",
    }
    pulled = named(save(Path("all.zip"), zipped(members)))
    assert (_days(pulled), pulled.scripts) == ([1, 2], {"all.zip": {"all.zip/c.sql": "select 1"}})


def test_a_pipe():
    out, into = os.pipe()
    with os.fdopen(into, "w") as stream:
        stream.write(as_csv(_rows(1, 2)))
    with os.fdopen(out):
        assert _days(named(f"/dev/fd/{out}")) == [1, 2]


def test_finding_nothing_is_a_mistake_only_on_the_command_line():
    Path("inbox").mkdir()
    for given, message in (("*.csv", "No file matches"), ("inbox", "holds nothing")):
        with pytest.raises(HarvesterError, match=message):
            named(given)
        assert message in configured(given).notices[0].message
    with pytest.raises(HarvesterError, match=r"log\.csv does not exist"):
        configured("log.csv")


def test_an_empty_file_beside_others_is_passed_over():
    assert _days(named(save(Path("new"), ""), save(Path("old"), as_csv(_rows(1))))) == [1]


def test_a_period_leaves_the_cursor_alone():
    source = FilesConnector({"paths": [save(Path("log"), as_csv(_rows(1, 2, 3)))]})
    period = {"since": datetime(2026, 3, 2, tzinfo=UTC), "until": datetime(2026, 3, 3, tzinfo=UTC)}
    pulled = pull(source, pull(source).cursor, **period)
    assert (_days(pulled), pulled.of(Cursor)) == ([2], [])


@pytest.mark.parametrize("form", [as_csv, as_lines])
def test_only_what_is_new_is_read_again(form):
    save(Path("in/a"), form(_rows(1, 2)))
    save(Path("in/columns"), COLUMNS)
    cursor = configured("in").cursor
    again = configured("in", cursor=cursor)
    assert (again.rows, len(again.columns), again.cursor) == ([], 1, cursor)
    save(Path("in/a"), form(_rows(1, 2, 3)))
    grown = configured("in", cursor=cursor)
    assert _days(grown) == [3]
    save(Path("in/a"), form(_rows(4, 5, 6, 7)))
    assert _days(configured("in", cursor=grown.cursor)) == [4, 5, 6, 7]


@pytest.mark.parametrize("form", [as_csv, as_lines])
def test_a_row_that_is_being_written_waits(form):
    whole = form(_rows(1, 2, 3))
    for end in range(whole.rindex("select"), len(whole) - 2, 4):
        first = configured(save(Path("log"), whole[:end]), growing=True)
        assert (_days(first), [notice.reason for notice in first.notices]) == ([1, 2], ["unreadable_row"])
        assert configured("log", cursor=first.cursor).rows[-1]["problem"] == "unreadable_row"
        second = configured(save(Path("log"), whole), cursor=first.cursor, growing=True)
        assert (_days(second)[-1], second.notices) == (3, [])


def test_plan_and_diagnose():
    save(Path("log"), as_csv(_rows(1)))
    save(Path("columns"), COLUMNS)
    source = FilesConnector({"paths": ["log", "*.gz"], "catalog": "columns"})
    assert list(source.plan(Pull(datetime.now(UTC)))) == [
        "-- read columns as a catalog",
        "-- read log as a query log",
        "-- No file matches *.gz.",
    ]
    assert [(finding.subject, finding.ok) for finding in source.diagnose()] == [
        ("columns", True),
        ("log", True),
        ("*.gz", False),
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"path": "s3cret"}, "unknown key `path`.*Did you mean `paths`"),
        ({"paths": [{"s3cret": 1}]}, "`paths`.*should be a valid string"),
        ({"paths": "a", "timezone": "../s3cret"}, "`timezone`"),
        ({"paths": "a", "date_order": "s3cret"}, "'dmy' or 'mdy'"),
        ({"paths": "a", "encoding": "s3cret"}, "`encoding`: names no encoding"),
        ({"paths": "a", "encoding": "base64"}, "`encoding`: names no encoding"),
        ({"paths": "https://me:s3cret@host/log.csv"}, "from a URL"),
        ({}, "no `paths`"),
    ],
)
def test_wrong_settings_are_named_and_their_values_are_not(settings, message):
    with pytest.raises(HarvesterError, match=message) as raised:
        FilesConnector(settings)
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize(
    "text",
    [
        "select id, text, user from t",
        "create view v as select\nquery_text, start_time, execution_status\nfrom query_history",
        "/* columns */ with c as (select\ntable_name, column_name\nfrom columns) select 1",
        "select 'LOG:  statement: x'",
    ],
)
@pytest.mark.parametrize("name", ["a.sql", "a.txt"])
def test_sql_that_looks_like_a_header_is_sql(name, text):
    assert named(save(Path(name), text)).scripts == {name: {name: text}}


def test_a_log_named_as_sql_is_a_log():
    assert _days(named(save(Path("log.sql"), as_csv(_rows(1))))) == [1]


@pytest.mark.parametrize(
    "contents",
    [
        b"\x1f\x8b\x08",
        b"time,sql\n01/02/2026,select 1\n",
        b'[{"sql": "a", "status": "queued"}, {oops}, {"sql": "b"}]',
    ],
)
def test_one_bad_export_does_not_stop_a_configured_source(contents):
    save(Path("in/a"), contents)
    save(Path("in/b"), as_csv(_rows(1)))
    first = configured("in")
    assert _days(first) == [1]
    for pulled in (first, configured("in", cursor=first.cursor)):
        assert [(notice.failed, "in/a" in notice.message) for notice in pulled.notices] == [(True, True)]
    with pytest.raises(HarvesterError, match="in/a"):
        named("in")


@pytest.mark.parametrize(
    ("contents", "said"),
    [
        (
            "sql,when_run\nselect 1,2026-03-02\nselect 2,2026-03-02\n",
            "No time was recognised for 2 queries in log.",
        ),
        ("sql,time\nselect 1,2026-03-02\nselect 2,\n", "No time was recognised for 1 query in log."),
        ("[7] LOG:  statement: select 1\n", "No time was recognised for 1 query in log."),
        ("sql,time,status\na,2026-03-02,ok\nb,2026-03-02,queued\n", "Skipped 1 entry in log: still running."),
    ],
)
def test_the_summary_says_what_has_no_time_or_is_skipped(contents, said):
    [notice] = named(save(Path("log"), contents)).notices
    assert notice.message.startswith(said)
