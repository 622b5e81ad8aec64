"""A changed byte is found by what reads its file, and by nothing else."""

import os
import re
import shutil
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from harvester import Lake
from harvester.errors import HarvesterError
from harvester.lake.reader import open_reader
from harvester.lake.views import PUBLIC_VIEWS
from tests.support.cli import cli, sql
from tests.support.stored import commit_rows
from tests.trials.reliability import write_log

_openings = []


def _note_opening(event, arguments):
    if _openings and event == "open" and str(arguments[0]).endswith(".parquet") and arguments[1] == "r":
        _openings[-1][Path(arguments[0])] += 1


sys.addaudithook(_note_opening)


@contextmanager
def hashed():
    """Counts the data files that Python reads. DuckDB's own reads are not among them."""
    _openings.append(Counter())
    try:
        yield _openings[-1]
    finally:
        _openings.pop()


def change_a_byte(path):
    """One that DuckDB does not mind. The file keeps its size and its time."""
    status, content = path.stat(), path.read_bytes()
    assert b"parquet-cpp" in content
    path.write_bytes(content.replace(b"parquet-cpp", b"parquet-cpq"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.fixture(scope="module")
def harvested(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checking")
    (folder / "catalog.sql").write_text("CREATE TABLE db.raw.orders (id INT, amount INT)")
    (folder / "change.sql").write_text("ALTER TABLE db.raw.orders ADD COLUMN note TEXT")
    (folder / "metrics.yaml").write_text("metrics_file: harvester.prom")
    for part in (1, 2):
        cli(*write_log(folder, part), "--catalog", folder / "catalog.sql", "--lake", folder / "lake")
    write_log(folder, 3)
    return folder


@pytest.fixture
def lake(harvested, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(harvested, tmp_path / "copy"))
    return Path.cwd() / "lake"


COMMANDS = [
    *(["sql", f"FROM {view}"] for view in PUBLIC_VIEWS),
    ["sql", 'SELECT count(*) FROM range(1), MAIN."Table_Edges"'],
    ["sql", 'FROM "store" . "runs"'],
    ["upstream", "totals_1.total"],
    ["impact", "raw.orders.amount"],
    ["why", "totals_1.total"],
    ["audit", "raw.orders.amount"],
    ["diff", "1", "2"],
    ["coverage"],
    ["check", "change.sql"],
    ["export", "openlineage"],
    ["report", "--config", "metrics.yaml"],
    ["harvest", "3.jsonl", "--config", "metrics.yaml"],
    ["compact"],
]


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_a_command_checks_each_file_that_it_needs_once(lake, command):
    old, spoilt = set(lake.glob("data/*")), shutil.copytree(lake, lake.with_name("spoilt"))
    with hashed() as counts:
        cli(*command, "--lake", lake)
    assert {counts[path] for path in old} <= {0, 1}
    # Had DuckDB read one of the others, it would fail now.
    for path in old - counts.keys():
        (spoilt / "data" / path.name).write_bytes(bytes(path.stat().st_size))
    assert "damaged" not in cli(*command, "--lake", spoilt).stderr


@pytest.mark.parametrize(
    "command",
    [["sql", "FROM table_edges"], ["upstream", "totals_1.total"], ["report"], ["harvest", "3.jsonl"]],
)
def test_a_changed_byte_is_an_error_that_names_the_file(lake, command):
    sql(lake, "FROM table_edges")
    [path] = lake.glob("data/2-edges_*")
    change_a_byte(path)
    result = cli(*command, "--lake", lake, expect=2)
    assert (f"{path} is damaged" in result.stderr, result.stdout) == (True, "")
    assert not (lake / "snapshots/3.json").exists()


@pytest.mark.parametrize(
    ("view", "tables"),
    [
        ("table_edges", {"edges"}),
        ("column_edges", {"activity", "edges", "outcomes", "systems"}),
    ],
)
def test_the_files_of_other_tables_are_not_hashed(lake, view, tables):
    moved = shutil.copytree(lake, lake.parent / "queries and gaps/lake")
    with hashed() as counts:
        sql(moved, f"FROM {view}")
    assert {re.fullmatch(r"\d+-(\w+)_\w+", path.stem)[1] for path in counts} == tables


def test_each_call_from_python_checks_afresh_and_a_failed_check_fails_again(lake):
    opened = Lake(lake)
    assert len(opened.sql("FROM table_edges")) > 0
    change_a_byte(*lake.glob("data/2-edges_*"))
    with pytest.raises(HarvesterError, match="2-edges_"):
        opened.sql("FROM table_edges")
    with open_reader(lake) as reader:
        for _ in range(2):
            with pytest.raises(HarvesterError, match="2-edges_"):
                reader.db.execute("FROM table_edges")


def test_the_first_format_is_checked(tmp_path):
    lake = shutil.copytree(Path(__file__).with_name("formats") / "1", tmp_path / "lake")
    for path in lake.glob("data/*-edges_*"):
        change_a_byte(path)
    assert "-edges_" in cli("sql", "FROM column_edges", "--lake", lake, expect=2).stderr


def test_no_merge_gives_damaged_rows_a_new_digest(tmp_path):
    for number in range(7):
        commit_rows(tmp_path, doubts=[{"table_name": f"t{number}"}])
    [path] = tmp_path.glob("data/1-doubts*")
    change_a_byte(path)
    assert path.name in cli("compact", "--lake", tmp_path, expect=2).stderr
    with pytest.raises(HarvesterError, match=path.name):
        commit_rows(tmp_path, doubts=[{"table_name": "the eighth"}])
    assert not (tmp_path / "snapshots/8.json").exists()


def test_views_that_a_query_does_not_name_are_still_listed_and_suggested(harvested):
    lake = harvested / "lake"
    assert {name for (name,) in sql(lake, "SHOW TABLES")} == set(PUBLIC_VIEWS)
    assert 'Did you mean "column_edges"' in cli("sql", "FROM colum_edges", "--lake", lake, expect=2).stderr
    assert len(Lake(lake).sql("SELECT 1").filter("EXISTS (FROM table_edges)")) == 1
