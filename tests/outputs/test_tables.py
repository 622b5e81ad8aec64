import sys
from datetime import UTC, datetime

import pytest

from harvester.outputs.tables import write_table
from harvester.outputs.terminal import safe_cell

COLUMNS = ["table_name", "rows", "at"]
ROWS = [("注文", 5, datetime(2026, 3, 4, 5, 6, 7, 8, tzinfo=UTC)), ("dw.raw.orders", 12000, None)]


def test_a_table_lines_up_wide_characters_and_numbers(capsys):
    write_table(COLUMNS, ROWS)
    assert capsys.readouterr().out.splitlines() == [
        "table_name      rows  at",
        "----------      ----  --",
        "注文               5  2026-03-04 05:06:07",
        "dw.raw.orders  12000",
    ]


def test_a_narrow_terminal_gets_a_block_for_each_row(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "30")
    write_table(COLUMNS, ROWS)
    assert capsys.readouterr().out.split("\n\n")[1] == "table_name  dw.raw.orders\nrows        12000\nat\n"


@pytest.mark.parametrize("text", ["=1+1", "+x", "-x", "@DB.STAGE", " =x", "\tx"])
def test_a_spreadsheet_is_given_no_formula(text):
    assert safe_cell(text) == f"'{text}"
