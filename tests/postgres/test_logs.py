"""Server logs, line by line. test_server.py has what a real server writes."""

import gzip
import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harvester.errors import HarvesterError
from tests.files.pulling import configured, named, save
from tests.support.cli import cli, sql

TIME = "2026-03-02 09:00:00.125 CET"
START = datetime(2026, 3, 2, 8, 0, 0, 125000, tzinfo=UTC)


def log(*messages, first=0):
    """A second apart. A message is from process 7 unless it comes with a pid."""
    lines = []
    for second, message in enumerate(messages, first):
        pid, text = message if isinstance(message, tuple) else (7, message)
        lines.append(f"2026-03-02 08:00:{second:02}.000 UTC [{pid}] etl@shop {text}\n")
    return "".join(lines)


def ran(text):
    return f"LOG:  statement: {text}"


def merged(*pulls):
    """As a harvest merges the rows of one id."""
    rows = {}
    for row in (row for pulled in pulls for row in pulled.rows):
        rows[row["query_id"]] = row | rows.get(row["query_id"], {})
    return list(rows.values())


def outcomes(tmp_path, *messages):
    rows = named(save(tmp_path / "log", log(*messages))).rows
    return [(row.get("text"), row.get("status")) for row in rows]


@pytest.mark.parametrize(
    ("prefix", "user", "database", "session"),
    [
        (f"{TIME} [71] ", None, None, "71"),
        (f"{TIME} [71] etl@shop ", "etl", "shop", "71"),
        (f"{TIME} [71-3] etl@shop ", "etl", "shop", "71"),
        (f"{TIME} [71] a@corp.example@shop ", "a@corp.example", "shop", "71"),
        (f"{TIME}:10.0.0.1(5000):etl@shop:[71]:", "etl", "shop", "71"),
        (f"{TIME}:[local]:etl@shop:[71]:", "etl", "shop", "71"),
        (f"{TIME} [71]: [4-1] user=etl,db=shop,app=me@host,client=::1 ", "etl", "shop", "71"),
        (f"{TIME} [71]: db=shop,user=etl,app=[unknown] ", "etl", "shop", "71"),
        (f"{TIME} [71] etl@192.0.2.1(5000) ", "etl", None, "71"),
        (f"{TIME} [71] etl@2001:db8::1(5000) ", "etl", None, "71"),
        (f"{TIME} [71] etl@app.example(5000) ", "etl", None, "71"),
        (f"{TIME} [71] etl@[local] ", "etl", None, "71"),
        (f"{TIME} [71] etl@192.0.2.1/shop ", "etl", "shop", "71"),
        (f"{TIME}|etl|shop|69a54380.47|", "etl", "shop", "69a54380.47"),
        (f"{TIME}-69a54380.47-", None, None, "69a54380.47"),
        (f"[71] {TIME} etl shop ", None, None, "71"),
        ("2026-03-02T08:00:00.125000Z\t[71]: [2-1] db=shop,user=etl ", "etl", "shop", "71"),
        ("1772438400.125 pid=71 ", None, None, "71"),
    ],
)
def test_the_prefix_is_detected(tmp_path, prefix, user, database, session):
    [row] = named(save(tmp_path / "log", f"{prefix}LOG:  statement: select 'ERROR:  x'\n")).rows
    assert (row["text"], row["started_at"]) == ("select 'ERROR:  x'", START)
    assert (row.get("user_name"), row.get("database"), row["session_id"]) == (user, database, session)
    assert row["schema"] == (f"{user}?,public" if user else "public")


@pytest.mark.parametrize(
    ("text", "prefix"),
    [
        (f"{TIME} [71] user=etl,db=shop,app=My BI,client=::1 {ran('select 1')}", None),
        (f"{TIME} [71] app=My BI - 192.0.2.1:5000 {ran('select 1')}", None),
        (f"{TIME} [71] (My BI) {ran('select 1')}", "%m [%p] (%a) "),
        (
            f"{TIME} [71] LOG:  connection authorized: user=etl database=shop "
            "application_name=My BI SSL enabled\n"
            f"{TIME} [71] {ran('select 1')}",
            None,
        ),
        (f'{TIME},etl,shop,71,,1.47,1,,,,0,LOG,00000,"statement: select 1",,,,,,,,,"My BI"', None),
        (
            json.dumps(
                {"timestamp": TIME, "error_severity": "LOG", "message": "statement: select 1"}
                | {"pid": 71, "application_name": "My BI"}
            ),
            None,
        ),
    ],
)
def test_the_application_is_kept(tmp_path, text, prefix):
    [row] = configured(save(tmp_path / "log", f"{text}\n"), log_line_prefix=prefix).rows
    assert row["application"] == "My BI"


def test_a_prefix_can_be_given(tmp_path):
    path = save(tmp_path / "log", f"{TIME}    71 shop my etl 5% LOG:  00000: statement: select 1\n")
    [row] = configured(path, log_line_prefix="%m %5p %q%d %u %x%% ", search_path='App, "$user"').rows
    assert (row["user_name"], row["database"], row["schema"]) == ("my etl", "shop", "app,my etl?")


def test_only_executions_count_and_values_are_left_out(tmp_path):
    pulled = named(
        save(
            tmp_path / "log",
            log(
                "LOG:  duration: 0.1 ms  parse <unnamed>: select $1",
                "LOG:  duration: 0.1 ms  bind <unnamed>: select $1",
                "LOG:  duration: 500.0 ms  execute load:1/C_2: select $1",
                "DETAIL:  Parameters: $1 = 's3cret\n\tLOG:  statement: drop table t'",
                "LOG:  execute fetch from S_1/C_2: select $1",
                "LOG:  duration: 1.0 ms  plan:\n\tQuery Text: select $1\n\tQuery Parameters: $1 = 's3cret'"
                "\n\tResult  (cost=0.00..0.01 rows=1 width=4)",
                ran(""),
            ),
        )
    )
    [row] = pulled.rows
    assert (row["text"], row["ended_at"] - row["started_at"]) == ("select $1", timedelta(seconds=0.5))
    assert "s3cret" not in repr(pulled.rows)


def test_a_duration_alone_ends_the_statement_before_it(tmp_path):
    path = save(tmp_path / "log", log(ran("a"), "LOG:  duration: 1000.1 ms", "LOG:  duration: 0.1 ms"))
    [row] = named(path).rows
    assert (row["started_at"].second, row["ended_at"].second) == (0, 1)


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        ([ran("a"), (8, ran("b")), "ERROR:  no", (8, ran("c")), "STATEMENT:  a"], ["failed", None, None]),
        ([ran("a"), "ERROR:  syntax error", "STATEMENT:  selec"], [None, "failed"]),
        ([ran("a"), "ERROR:  no"], ["failed"]),
        ([ran("a"), "FATAL:  terminating connection", "STATEMENT:  a"], ["failed"]),
        ([ran("a"), "FATAL:  terminating connection due to idle-session timeout"], [None]),
        ([ran("a"), "LOG:  temporary file: size 1", "STATEMENT:  a", "WARNING:  hm"], [None]),
        (["LOG:  duration: 1 ms  statement: a", "ERROR:  no", "STATEMENT:  a"], [None, "failed"]),
        (["LOG:  duration: 1 ms  execute s: a", "ERROR:  deferred constraint"], ["failed"]),
        (
            ["LOG:  execute s: a", "ERROR:  no", "CONTEXT:  unnamed portal parameter $1", "STATEMENT:  a"],
            [None, "failed"],
        ),
    ],
)
def test_which_statement_an_error_belongs_to(tmp_path, messages, expected):
    assert [status for _, status in outcomes(tmp_path, *messages)] == expected


@pytest.mark.parametrize(
    "end",
    [
        "LOG:  disconnection: session time: 0:00:01.000",
        "LOG:  unexpected EOF on client connection with an open transaction",
        "FATAL:  terminating connection due to idle-in-transaction timeout",
        (1, "LOG:  database system is ready to accept connections"),
    ],
)
@pytest.mark.parametrize(
    ("text", "rolls_back"),
    [
        ("/* x */ BEGIN; insert into t select '; commit'", True),
        ("begin; rollback to savepoint s", True),
        ("begin; commit and chain", True),
        ("start transaction; end;", False),
        ("do $$ declare a int; begin null; end $$; select $$; begin $$", False),
    ],
)
def test_a_session_that_ends_inside_a_transaction_rolls_back(tmp_path, end, text, rolls_back):
    rows = named(save(tmp_path / "log", log(ran(text), end, ran("next")))).rows
    assert [row["text"] for row in rows] == [text, *["ROLLBACK"] * rolls_back, "next"]
    assert [row["session_id"] == "7" for row in rows] == [True, *[True] * rolls_back, False]


def test_a_connection_line_names_the_user_for_the_default_prefix(tmp_path):
    contents = log("LOG:  connection authorized: user=bi database=dw application_name=psql", ran("a"))
    [row] = named(save(tmp_path / "log", contents.replace("etl@shop ", ""))).rows
    assert (row["user_name"], row["database"]) == ("bi", "dw")


def test_repeats_within_one_tick_of_the_clock_stay_apart(tmp_path):
    assert len(merged(named(save(tmp_path / "log", log(ran("a")) * 3)))) == 3


def test_other_programs_lines_are_not_taken_for_sql(tmp_path):
    contents = (
        "initdb: done\n" + log(ran("a")) + "cp: cannot stat 'x'\n" + log(ran("b\nc"), ran("d"), first=1)
    )
    assert named(save(tmp_path / "log", contents)).texts == ["a", "b\nc", "d"]


_WORK = log(
    "LOG:  connection authorized: user=etl database=shop",
    ran("begin"),
    ran("insert into t\n\tselect 's3cret' from s"),
    (8, ran("drop table u")),
    "LOG:  duration: 1.0 ms",
    (8, "ERROR:  no such table"),
    (8, "STATEMENT:  drop table u"),
    ran("selec"),
    "LOG:  disconnection: session time: 0:00:01.000",
    ran("select 1"),
)


def test_a_log_that_is_pulled_as_it_grows_gives_the_whole_logs_rows(tmp_path):
    whole = merged(named(save(tmp_path / "log", _WORK)))
    for end in range(_WORK.index("begin"), len(_WORK), 9):
        if _WORK[end] == "\t":  # the server writes a message at once, so a reader does not stop here
            continue
        first = configured(save(tmp_path / "log", _WORK[:end]), growing=True)
        second = configured(save(tmp_path / "log", _WORK), cursor=first.cursor, growing=True)
        assert merged(first, second) == whole, end
        assert "s3cret" not in json.dumps(first.cursor)
        assert len(first.rows) + len(second.rows) <= len(whole) + 2


def test_sessions_go_on_through_rotation_and_compression(tmp_path):
    whole = merged(named(save(tmp_path / "whole", _WORK)))
    end = _WORK.index("2026-03-02 08:00:05")
    folder, live = tmp_path / "logs", tmp_path / "logs/postgresql.log"
    first = configured(save(live, _WORK[:end]).parent)
    live.rename(folder / "postgresql.log.1")
    second = configured(save(live, _WORK[end:]).parent, cursor=first.cursor)
    assert merged(first, second) == whole
    assert "begin" not in second.texts
    (folder / "postgresql.log.1").unlink()
    save(folder / "postgresql.log.2.gz", gzip.compress(_WORK[:end].encode()))
    assert merged(named(folder)) == whole
    assert merged(first, second, configured(folder, cursor=second.cursor)) == whole


def test_a_last_statement_that_is_cut_is_not_trusted(tmp_path):
    assert (
        named(save(tmp_path / "log", log(ran("delete from t where"))[:-7])).rows[0]["problem"]
        == "text_cut_off"
    )
    assert "problem" not in named(save(tmp_path / "log", log(ran("commit"))[:-1])).rows[0]


def _csv(number, message):
    quoted = message.replace('"', '""')
    who = f'"etl","shop",71,"[local]",69a54380.47,{number},"idle",{TIME},3/1,0'
    return f'{TIME},{who},LOG,00000,"{quoted}",,,,,,,,,"psql"\n'


def _json(number, message):
    fields = {"timestamp": TIME, "pid": 71, "session_id": "69a54380.47", "line_num": number}
    return json.dumps(fields | {"error_severity": "LOG", "message": message}) + "\n"


def _wrapped(number, message):
    record = {"log_time": TIME, "process_id": "71", "error_severity": "LOG", "message": message}
    return json.dumps({"logger": "postgres", "record": record}) + "\n"


@pytest.mark.parametrize("line", [_csv, _json, _wrapped])
def test_a_row_that_a_crash_cut_costs_only_itself(tmp_path, line):
    texts = ['select "a",\n1', "select 2 from lost", "select 3"]
    lines = [line(number, f"statement: {text}") for number, text in enumerate(texts)]
    lines[1] = lines[1].partition("lost")[0] + "\n"
    rows = named(save(tmp_path / "log", "".join(lines))).rows
    assert [row.get("text") or row["problem"] for row in rows] == [texts[0], "unreadable_row", texts[2]]


def test_pgbouncers_log_is_refused_with_the_cause(tmp_path):
    with pytest.raises(HarvesterError, match="PgBouncer"):
        named(
            save(tmp_path / "log", "2026-03-02 08:00:00.586 CET [10384] LOG C-0x7f: a/b@10.0.0.1:1 closing\n")
        )


@pytest.mark.parametrize(
    ("message", "error", "kept"),
    [
        ("a; commit; b; commit; c", "no at character 12", {"a; commit": None}),
        ("a; commit; b; commit; c", "no at character 1", {}),
        ("a; commit; b; commit; c", "syntax error at end of input", {}),
        ("a; commit; b; commit; c", "deadlock detected", {"a; commit; b; commit": "outcome_unknown"}),
        ("a; end; b x; end; c x", 'relation "x" is full', {"a; end": None, " b x; end": "outcome_unknown"}),
        ("begin; a; commit; select 1 / 0", "division by zero", {"begin; a; commit": None}),
        ("begin; a; commit", "deferred constraint", {}),
        ("a '; commit;'; do $$ begin; end; $$; b", "no", {}),
        ("create function f() begin atomic a; end; b", "no", {}),
    ],
)
def test_what_a_failed_message_had_committed(tmp_path, message, error, kept):
    contents = log(ran(message), f"ERROR:  {error}", f"STATEMENT:  {message}")
    *before, failed = named(save(tmp_path / "log", contents)).rows
    assert {row["text"]: row.get("problem") for row in before} == kept
    assert (failed["text"], failed["status"]) == (message, "failed")


def test_a_write_that_may_have_committed_is_a_gap_on_its_table(tmp_path):
    message = "begin; insert into t (a) select a from s; commit; call p()"
    path = save(tmp_path / "log", log(ran(message), "ERROR:  no", f"STATEMENT:  {message}"))
    cli("harvest", path, "--lake", tmp_path / "lake")
    assert sql(tmp_path / "lake", "SELECT table_name, reason FROM gaps") == [
        ("shop.public.t", "outcome_unknown")
    ]
    assert not sql(tmp_path / "lake", "FROM column_edges WHERE source_column IS NOT NULL")


def test_a_log_with_no_statements_says_what_to_set(tmp_path):
    [notice] = named(save(tmp_path / "log", log("LOG:  checkpoint starting: time"))).notices
    assert "log_statement = 'all'" in notice.remedy


def test_an_export_that_quotes_a_log_line_is_still_an_export(tmp_path):
    assert named(save(tmp_path / "log", "sql,error\nselect x,ERROR:  no such column\n")).texts == ["select x"]


_REPORTED = log(
    "LOG:  AUDIT: SESSION,1,1,MISC,BEGIN,,,begin; a; commit; b,<none>",
    'LOG:  AUDIT: SESSION,1,2,READ,SELECT,,,"v := 1,\n\t2",s3cret',
    'LOG:  duration: 1.0 ms  plan:\n\t{"Query Text": "select 1", "Plan": "s3cret"}',
    'CONTEXT:  SQL function "f" statement 1',
    "ERROR:  no at character 19",
    "STATEMENT:  begin; a; commit; b",
)


@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(
    whole=st.sampled_from(
        [
            _WORK,
            _REPORTED,
            _REPORTED.replace(".000 UTC [7]", "Z db postgres[7]: [1-1]").replace("02 08", "02T08"),
            *("".join(line(n, "statement: a") for n in range(4)) for line in (_csv, _json)),
        ]
    ),
    edits=st.lists(
        st.tuples(
            st.floats(0, 1),
            st.integers(0, 30),
            st.sampled_from(
                ['"', "\n", "\n\t", "\0", "\r", ",", "9" * 30, "LOG:  ", "ERROR:  ", "\\ud800", "é"]
            ),
        ),
        max_size=5,
    ),
)
def test_a_damaged_log_gives_rows_or_a_message(tmp_path_factory, whole, edits):
    for place, length, piece in edits:
        start = int(place * len(whole))
        whole = whole[:start] + piece + whole[start + length :]
    try:
        pulled = configured(save(tmp_path_factory.getbasetemp() / "fuzzed", whole))
    except HarvesterError as error:
        assert "fuzzed" in error.cause
        return
    assert all("text" in row or "problem" in row for row in pulled.rows)
    assert "s3cret" not in json.dumps(pulled.cursor)


def test_sql_cannot_pass_for_a_row_of_csvlog(tmp_path):
    text = "select 1 --\n" + _csv(2, "statement: drop table t").replace('"', "").rstrip() + ","
    assert named(save(tmp_path / "log", _csv(1, f"statement: {text}"))).texts == [text]


def test_a_search_path_whose_parameter_is_not_logged_is_a_gap(tmp_path):
    path = save(tmp_path / "log", log("LOG:  execute <unnamed>: select set_config('search_path', $1, false)"))
    cli("harvest", path, "--lake", tmp_path / "lake")
    assert sql(tmp_path / "lake", "SELECT reason FROM gaps") == [("dynamic_sql",)]


def test_a_prefix_may_name_the_transaction_that_an_error_undoes(tmp_path):
    lines = ["3/1 " + ran("select 1"), "3/2 " + ran("select 2"), "3/2 ERROR:  no", "3/2 STATEMENT:  selec"]
    path = save(tmp_path / "log", log(*lines))
    rows = configured(path, log_line_prefix="%m [%p] %u@%d %v ").rows
    assert [row["transaction_id"] for row in rows] == ["7:3/1", "7:3/2", "7:3/2"]
