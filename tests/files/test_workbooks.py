import io
import zipfile
from datetime import UTC, date, datetime

import pytest

from harvester.errors import HarvesterError
from harvester_connectors.files import workbooks
from tests.files.forms import as_workbook, zipped
from tests.files.pulling import configured, named, save

BOOK = as_workbook(log=[["sql", "user"], ["select 1", "etl"], ["select 2", "bi"]])
_SHEET = "xl/worksheets/sheet1.xml"


def _edited(old, new):
    archive = zipfile.ZipFile(io.BytesIO(BOOK))
    members = {name: archive.read(name) for name in archive.namelist()}
    assert old in members[_SHEET]
    return zipped(members | {_SHEET: members[_SHEET].replace(old, new)})


def test_cells_keep_their_meaning(tmp_path):
    rows = [
        ["query_id", "start_time", "success", "rows", "sql"],
        [7, datetime.fromisoformat("2026-02-01 08:05:09.125"), True, 1200.0, "select a,_x000D_\n'\\' from é"],
        [8, date(2026, 1, 2), False],
    ]
    first, second = configured(save(tmp_path / "log.xlsx", as_workbook(log=rows)), encoding="cp1251").rows
    assert first == {
        "query_id": "7",
        "started_at": datetime(2026, 2, 1, 8, 5, 9, 125000, UTC),
        "status": "success",
        "rows_written": 1200,
        "text": "select a,\n'\\' from é",
    }
    assert second == {
        "query_id": "8",
        "started_at": datetime(2026, 1, 2, tzinfo=UTC),
        "status": "failed",
        "problem": "text_hidden",
    }


def test_each_sheet_is_a_file(tmp_path):
    book = as_workbook(
        Notes=[["Hello"]],
        Log=[["sql"], ["select 1"]],
        Columns=[["table_name", "column_name"], ["total", "sum_a"]],
    )
    pulled = named(save(tmp_path / "all.xlsx", book))
    assert (pulled.texts, [row["table"] for row in pulled.columns]) == (["select 1"], ["total"])
    assert pulled.notices[0].message.endswith(": Notes.")


def test_a_wrong_statement_of_its_size_loses_no_row(tmp_path):
    book = _edited(b"<sheetViews>", b'<dimension ref="A1"/><sheetViews>')
    assert named(save(tmp_path / "log", book)).texts == ["select 1", "select 2"]


@pytest.mark.parametrize(
    "contents", [BOOK[:-40], _edited(b"</sheetData>", b"<"), _edited(b'r="A2"', b'r="2A"')], ids=range(3)
)
def test_a_damaged_workbook_is_refused(tmp_path, contents):
    with pytest.raises(HarvesterError, match="log cannot be read: it is damaged"):
        named(save(tmp_path / "log", contents))


@pytest.mark.parametrize(
    "more",
    [b" " * 200_000, b'<row r="999999999"><c r="XFD999999999"><v>1</v></c></row>'],
    ids=["XML", "cells"],
)
def test_a_swelling_workbook_is_refused(tmp_path, monkeypatch, more):
    monkeypatch.setattr(workbooks, "LARGEST_WORKBOOK", 100_000)
    with pytest.raises(HarvesterError, match="is a workbook of more than"):
        named(save(tmp_path / "log", _edited(b"</sheetData>", more + b"</sheetData>")))
