"""Every release opens the lakes of all earlier formats. Never write those in formats/ again."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.cli import cli, sql

FORMATS = Path(__file__).with_name("formats")


@pytest.fixture(params=sorted(int(path.stem) for path in FORMATS.glob("*.json")))
def kept(request, tmp_path):
    """A copy of the lake, and the rows that its views had when it was written."""
    lake = shutil.copytree(FORMATS / str(request.param), tmp_path / "lake")
    return lake, json.loads((FORMATS / f"{request.param}.json").read_text())


def test_it_answers_as_it_did(kept):
    lake, views = kept
    for view, expected in views.items():
        query = f"SELECT {', '.join(expected[0])} FROM {view} ORDER BY ALL"
        assert cli("sql", query, "--lake", lake, "--format", "json").json == expected
    assert sql(lake, "SELECT count(*) FROM queries", "--snapshot", "1") == [(4,)]
    cli("doctor", "--lake", lake)


def test_it_takes_another_harvest_and_a_compaction(kept, tmp_path):
    lake, views = kept
    log = tmp_path / "log.csv"
    log.write_text("timestamp,query\n2026-03-06,create table dw.core.copy as select * from dw.core.orders\n")
    cli("harvest", log, "--lake", lake)
    cli("compact", "--lake", lake)
    ends = ("source_table", "source_column", "target_table", "target_column")
    earlier = {tuple(edge[end] for end in ends) for edge in views["edge_history"]}
    new = {("DW.CORE.ORDERS", column, "DW.CORE.COPY", column) for column in ("ID", "GROSS")}
    assert set(sql(lake, f"SELECT {', '.join(ends)} FROM edge_history")) == earlier | new
