"""Plain logs and catalogs: their columns, and rows that are broken."""

import gzip
import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harvester.errors import HarvesterError
from harvester.records import Statements
from harvester_connectors.files import decoding, input_file
from harvester_connectors.files.input_file import open_files
from harvester_connectors.files.rows import LINE, UNREADABLE
from tests.files.forms import as_csv, as_lines, as_parquet, as_unload, zipped
from tests.files.pulling import named, save

ROWS = [
    {"user": "etl", "sql": f"insert into t{number}\nselect a, b from s", "db": "dw"} for number in range(4)
]
TEXTS = [row["sql"] for row in ROWS]


def _one(tmp_path, **row):
    return named(save(tmp_path / "log", as_lines([{"sql": "select 1", **row}]))).rows


def test_only_the_text_is_required(tmp_path):
    log = save(tmp_path / "log", 'query\nselect a, b from t; select 2\n"select 1,\n2"\n')
    assert named(log).texts == ["select a, b from t; select 2", "select 1,\n2"]


def test_one_object_is_one_row_whatever_lists_it_holds(tmp_path):
    log = save(tmp_path / "log", json.dumps({"query": "select 1", "labels": [{"key": "a"}]}, indent=1))
    assert named(log).texts == ["select 1"]


@pytest.mark.parametrize(
    ("row", "status"),
    [
        *(({"status": word}, "success") for word in ("SUCCESS", "Succeeded", "ok", "FINISHED", "done")),
        *(({"status": word}, "failed") for word in ("FAIL", "FAILED_WITH_ERROR", "incident", "Cancelled")),
        ({"status": "Rolled back"}, "rolled_back"),
        ({"state": "DONE", "error_result": {"reason": "notFound"}}, "failed"),
        ({"success": False}, "failed"),
        ({"error_code": 0}, "success"),
    ],
)
def test_status(tmp_path, row, status):
    assert [found.get("status") for found in _one(tmp_path, **row)] == [status]


@pytest.mark.parametrize("status", ["RUNNING", "queued", "PENDING", "RESUMING_WAREHOUSE"])
def test_unfinished_statements_are_left_out(tmp_path, status):
    assert _one(tmp_path, status=status) == []


@pytest.mark.parametrize("count", [1200, 1200.0, "1,200", "1.200", "1 200", "1.2E+3"])
def test_counts(tmp_path, count):
    assert _one(tmp_path, rows=count)[0]["rows_written"] == 1200


@pytest.mark.parametrize(
    ("row", "query_id"),
    [
        ({"query_id": 123456789012345678901234}, "123456789012345678901234"),
        ({"query_id": 47.0}, "47"),
        ({"query_id": "4.7E+13"}, None),
        ({"id": "a1"}, "a1"),
        ({"id": 1}, None),
    ],
)
def test_an_id_is_kept_only_if_it_tells_statements_apart(tmp_path, row, query_id):
    assert _one(tmp_path, **row)[0].get("query_id") == query_id


def test_a_key_that_first_appears_far_down_is_read(tmp_path):
    rows = [{"sql": "select " + "x" * 1000}] * 400 + [{"sql": "drop table t", "Error Message": "denied"}]
    assert named(save(tmp_path / "log", as_lines(rows))).rows[-1]["status"] == "failed"


@pytest.mark.parametrize("form", [as_csv, as_lines, as_parquet, json.dumps])
def test_texts_of_megabytes(tmp_path, form):
    rows = [{"sql": "select " + "a,\n" * 700_000 + "b", "user": "etl"}, {"sql": "select 1", "user": "bi"}]
    assert named(save(tmp_path / "log", form(rows))).texts == [row["sql"] for row in rows]


@pytest.mark.parametrize("form", [as_lines, as_parquet, json.dumps])
def test_nested_values_are_json_in_any_container(tmp_path, form):
    table = {"project_id": "p", "parts": [1, 2]}
    [file] = open_files(save(tmp_path / "log", form([{"destinationTable": table}] * 2)))
    [rows] = file.rows(["destination_table", "absent"])
    assert file.columns == ("destination_table",)
    assert (json.loads(rows["destination_table"][0].as_py()), rows["absent"].null_count) == (table, 2)


@pytest.mark.parametrize(
    "form", [as_csv, as_lines, json.dumps, lambda rows: "\n".join(json.dumps(row, indent=1) for row in rows)]
)
def test_a_last_row_cut_anywhere_in_its_text_is_unreadable(tmp_path, form):
    whole = form(ROWS)
    for end in range(whole.rindex("insert"), whole.rindex("from s") + 7, 5):
        rows = named(save(tmp_path / "log", whole[:end])).rows
        assert [row.get("text") for row in rows] == [*TEXTS[:3], None]
        assert rows[-1]["problem"] == "unreadable_row"


@pytest.mark.parametrize(
    ("contents", "line"),
    [
        (as_lines(ROWS[:2]) + '{"sql": "sel\n' + as_lines(ROWS[2:]), 3),
        (as_lines(ROWS[:2]) + "[1, 2]\n" + as_lines(ROWS[2:]), 3),
        (as_lines(ROWS[:2]) + "[" * 100_000 + "1\n" + as_lines(ROWS[2:]), 3),
        ('ql": "cut"}\n' + as_lines(ROWS), 1),
        (as_csv(ROWS[:2]) + "etl,select a, b from s,dw\n" + as_csv(ROWS[2:]), 4),
        (as_csv(ROWS[:2]) + "etl\n" + as_csv(ROWS[2:]), 4),
    ],
    ids=range(6),
)
def test_a_broken_row_is_counted_and_the_rest_are_read(tmp_path, contents, line):
    rows = named(save(tmp_path / "log", contents)).rows
    [broken] = [row for row in rows if "problem" in row]
    assert [row["text"] for row in rows if row is not broken] == TEXTS
    assert broken["problem"] == "unreadable_row"
    assert broken["query_id"].startswith(f"log:{line}:")
    assert named(save(tmp_path / "moved" / "log", contents)).rows == rows


def test_json_with_raw_tabs_or_half_characters_is_counted(tmp_path):
    log = save(tmp_path / "log", '{"sql": "select\t1"}\n{"sql": "select \'\\ud83d\'"}\n{"sql": "select 2"}\n')
    assert [row.get("problem") or row["text"] for row in named(log).rows] == [
        *["unreadable_row"] * 2,
        "select 2",
    ]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "is empty"),
        ("when,who\n2026-01-01,etl\n", "has no SQL column.*columns are: when, who"),
        ("table_schema,table_name,data_type\nraw,t,TEXT\n", "has no SQL column.*are: table_schema"),
        (as_parquet([{"a": 1}]), "has no SQL column.*columns are: a"),
        (as_parquet(ROWS)[:-20], "damaged or cut short"),
        (gzip.compress(as_csv(ROWS).encode())[:-12], "damaged or cut short"),
        (zipped({"a": as_csv(ROWS)})[:-30], "damaged or cut short"),
        (gzip.compress(gzip.compress(b"select 1")), "is packed more than once"),
        ('[{"sql": "a"},\n{"sql": oops},\n{"sql": "b"}]', "is not valid JSON at line 2"),
        (zipped({"[Content_Types].xml": ""}), "an office document other than .xlsx"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1", "neither text nor Parquet"),
        ('{\n "rows": [\n  {"sql": oops}]}', "is not valid JSON at line 3"),
        ('{"a":' * 100_000, "nests too deeply"),
        ('user,sql,db\netl,"select 1,dw\netl,select 2,dw\netl,select 3,dw\n', "row 2: a quote opens"),
    ],
    ids=range(14),
)
def test_refusals(tmp_path, contents, message):
    with pytest.raises(HarvesterError, match=message):
        named(save(tmp_path / "input", contents))


def test_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "CHUNK_BYTES", 100)
    monkeypatch.setattr(decoding, "LONGEST_ROW", 1000)
    monkeypatch.setattr(input_file, "LARGEST_DOCUMENT", 1000)
    rows = [*ROWS, {**ROWS[0], "sql": "select a,\n" * 200}]
    for form in (as_csv, as_lines, json.dumps):
        with pytest.raises(HarvesterError, match="has a row of more than"):
            named(save(tmp_path / "log", form(rows)))
    with pytest.raises(HarvesterError, match="is one document of more than"):
        named(save(tmp_path / "log", json.dumps({"rows": rows})))


def test_a_catalog_leaves_out_dropped_and_hidden_columns(tmp_path):
    contents = (
        "table_catalog,table_schema,table_name,column_name,ordinal_position,deleted,is_hidden,table_type\n"
        "dw,s,t,b,3,,NO,VIEW\ndw,s,t,old,2,2026-01-01 00:00:00,NO,VIEW\ndw,s,t,_PARTITIONTIME,,,YES,VIEW\n"
        "dw,s,t,a,1,,NO,VIEW\ndw,INFORMATION_SCHEMA,tables,x,1,,NO,VIEW\ndw,s,t,a,1,,NO,VIEW\ndw,s\n"
    )
    pulled = named(save(tmp_path / "columns.csv", contents))
    assert [(row["column"], row["position"], row["kind"]) for row in pulled.columns] == [
        ("a", 1, "view"),
        ("b", 2, "view"),
    ]
    assert [notice.reason for notice in pulled.notices] == ["unreadable_row"]


def test_a_log_is_refused_as_a_catalog(tmp_path):
    with pytest.raises(HarvesterError, match=r"is not a catalog.*columns are: user, sql, db"):
        named(catalogs=[save(tmp_path / "log", as_csv(ROWS))])


def test_reading_imports_no_dataframes(tmp_path):
    paths = [str(save(tmp_path / form.__name__, form(ROWS))) for form in (as_csv, as_lines, as_parquet)]
    program = (
        f"import sys; from tests.files.pulling import named; assert len(named(*{paths}).rows) == 12;"
        "print({'pandas', 'pyarrow.dataset', 'psycopg'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "set()\n"


_PIECES = [
    '"',
    ",",
    "\n",
    "\r",
    "\t",
    ";",
    "\\",
    "{",
    "}",
    "[",
    "]",
    ":",
    "\0",
    "é",
    "sql",
    '{"sql": "x"}',
    "1/2/26",
]


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    start=st.sampled_from(
        ["", "sql\n", "sql,time\n", "time\tsql\n", as_lines(ROWS), '[{"sql": "a", "time": ']
    ),
    pieces=st.lists(st.sampled_from(_PIECES), max_size=25),
    noise=st.binary(max_size=4),
)
def test_any_bytes_give_rows_or_a_message(tmp_path_factory, start, pieces, noise):
    path = save(tmp_path_factory.getbasetemp() / "fuzzed", (start + "".join(pieces)).encode() + noise)
    try:
        pulled = named(path)
    except HarvesterError as error:
        assert "fuzzed" in error.cause
        return
    for batch in pulled.of(Statements):
        batch.rows.validate(full=True)
    assert all("text" in row or "problem" in row for row in pulled.rows)


def test_an_object_that_a_chunk_cuts_is_not_taken_for_a_broken_one(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "CHUNK_BYTES", 17)
    rows = [{"sql": text, "plan": {"sql": "inner", "done": False}} for text in TEXTS]
    assert named(save(tmp_path / "log", json.dumps(rows))).texts == TEXTS


@pytest.mark.parametrize(
    "contents",
    ["sql\n{}\n", "Database,prod\nsql\n{}\n(1 row)\n", "Export\nsql;who\n{};etl\n", "who\tsql\netl\t{}\n"],
)
def test_a_statement_full_of_familiar_names_is_not_the_header(tmp_path, contents):
    text = "select id, user_name, start_time, status, query_id, date from t"
    assert named(save(tmp_path / "log", contents.format(text))).texts == [text]


def test_a_broken_row_far_down_keeps_its_number(tmp_path):
    [file] = open_files(save(tmp_path / "log", "sql,db\n" + "a,b\n" * 150_000 + "\na,b,c\nlast,b\n"))
    [rows] = file.rows(["sql"])
    broken, last = rows.slice(150_000).to_pylist()
    assert broken[UNREADABLE].startswith("log:150003:")
    assert (last["sql"], last[LINE]) == ("last", 150_004)


@pytest.mark.parametrize("text", ["select a, b from s", "select a\nfrom s", "select '\\N', '\\d'"])
@pytest.mark.parametrize("others", [{}, {"db": None}])
def test_an_unload_is_told_by_any_of_its_escapes(tmp_path, text, others):
    log = save(tmp_path / "log", as_unload([{**others, "sql": text}] * 2))
    assert named(log).rows == [{"text": text, "status": "success"}] * 2


def test_backslashes_in_plain_csv_stay(tmp_path):
    rows = [{"sql": "select 'a\\,b', 'C:\\New', '\\\\', \"x\\\" \\\nfrom s", "db": "\\N"}] * 2
    assert (
        named(save(tmp_path / "log", as_csv(rows))).rows
        == [{"text": rows[0]["sql"], "status": "success"}] * 2
    )
