"""However a file was saved, it gives the clean file's result. Its name never says what it is."""

from datetime import UTC, datetime

import pytest

from harvester.errors import HarvesterError
from harvester.records import Catalog
from harvester_connectors.files import decoding
from tests.files.forms import ENCODINGS, REFUSED, TABLE_FORMS, WITH_A_STRAY_LINE
from tests.files.pulling import named, save

_BUILD = 'create table b as\nselect "Größe", id -- a;b|c\n\nfrom a where x = \'é,"y"\''
LOG = [
    {
        "query_id": "0012",
        "query": _BUILD,
        "start_time": "2026-03-02 08:00:00",
        "user_name": "José",
        "error": None,
    },
    {
        "query_id": "0013",
        "query": "drop table c",
        "start_time": "2026-03-14 14:05:00",
        "user_name": None,
        "error": "no",
    },
    {
        "query_id": "1e5",
        "query": "select 1, 2",
        "start_time": "2026-03-15 23:59:59",
        "user_name": "bi",
        "error": None,
    },
]
STATEMENTS = [
    {
        "query_id": "0012",
        "text": _BUILD,
        "started_at": datetime(2026, 3, 2, 8, tzinfo=UTC),
        "user_name": "José",
        "status": "success",
    },
    {
        "query_id": "0013",
        "text": "drop table c",
        "started_at": datetime(2026, 3, 14, 14, 5, tzinfo=UTC),
        "status": "failed",
        "error": "no",
    },
    {
        "query_id": "1e5",
        "text": "select 1, 2",
        "started_at": datetime(2026, 3, 15, 23, 59, 59, tzinfo=UTC),
        "user_name": "bi",
        "status": "success",
    },
]
_HEADER = ("table_schema", "table_name", "column_name", "ordinal_position", "data_type")
CATALOG = [
    dict(zip(_HEADER, row, strict=True))
    for row in [
        ("raw", "orders", "größe", 10, "NUMBER(10,2)"),
        ("raw", "users", "NULL", 1, None),
        ("raw", "orders", "id", 9, "TEXT"),
    ]
]
COLUMNS = [
    {"schema": "raw", "table": "orders", "column": "id", "position": 1, "data_type": "TEXT"},
    {"schema": "raw", "table": "orders", "column": "größe", "position": 2, "data_type": "NUMBER(10,2)"},
    {"schema": "raw", "table": "users", "column": "NULL", "position": 1},
]
SQL = "-- Größen\n\\set ON_ERROR_STOP on\ncreate table b as\nselect\n  query,\n  user_name\nfrom a;\n"
SERVER_LOG = (
    "2026-03-02 08:00:00.125 UTC [71] etl@shop LOG:  statement: create table größe as\n\tselect id from a\n"
    "2026-03-02 08:00:01.000 UTC [71] etl@shop LOG:  statement: select 1\n"
)
_READ = [form for form in TABLE_FORMS if form not in (*REFUSED, *WITH_A_STRAY_LINE)]


@pytest.mark.parametrize("form", REFUSED)
@pytest.mark.parametrize("rows", [LOG, CATALOG], ids=["log", "catalog"])
def test_a_form_that_is_not_read_is_refused_with_its_cause(tmp_path, form, rows):
    with pytest.raises(HarvesterError, match=REFUSED[form]):
        named(save(tmp_path / "export", TABLE_FORMS[form](rows)))


@pytest.mark.parametrize("form", WITH_A_STRAY_LINE)
def test_a_stray_line_is_counted(tmp_path, form):
    rows = named(save(tmp_path / "export", TABLE_FORMS[form](LOG))).rows
    assert [row["problem"] for row in rows if row not in STATEMENTS] == ["unreadable_row"]
    assert [row for row in rows if "problem" not in row] == STATEMENTS
    pulled = named(catalogs=[save(tmp_path / "export", TABLE_FORMS[form](CATALOG))])
    assert (pulled.columns, [notice.reason for notice in pulled.notices]) == (COLUMNS, ["unreadable_row"])


@pytest.mark.parametrize("form", _READ)
def test_log(tmp_path, monkeypatch, form):
    path = save(tmp_path / "export", TABLE_FORMS[form](LOG))
    assert named(path).rows == STATEMENTS
    monkeypatch.setattr(decoding, "CHUNK_BYTES", 61)  # so that rows and characters straddle the pieces
    assert named(path).rows == STATEMENTS


@pytest.mark.parametrize("form", _READ)
def test_catalog(tmp_path, form):
    pulled = named(catalogs=[save(tmp_path / "export", TABLE_FORMS[form](CATALOG))])
    assumed = [f"Read as Windows-1252 where it is not UTF-8: {tmp_path}/export."] if "1252" in form else []
    assert (pulled.columns, [notice.message for notice in pulled.notices]) == (COLUMNS, assumed)


@pytest.mark.parametrize("form", ENCODINGS)
def test_sql_file(tmp_path, form):
    path = save(tmp_path / "export", ENCODINGS[form](SQL))
    assert [list(texts.values()) for texts in named(path).scripts.values()] == [[SQL]]
    assert named(catalogs=[path]).of(Catalog) == [Catalog(ddl=SQL)]


@pytest.mark.parametrize("form", ENCODINGS)
def test_server_log(tmp_path, form):
    pulled = named(save(tmp_path / "export", ENCODINGS[form](SERVER_LOG)))
    assert pulled.texts == ["create table größe as\nselect id from a", "select 1"]
