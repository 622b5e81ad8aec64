"""Later releases, each a copy of the package with a few lines changed, meet the lake of format 1."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harvester.lake.tables import FORMAT, tables
from tests.support.cli import cli, sql
from tests.support.stored import stock_rows

ROOT = Path(__file__).parents[2]
KEPT = json.loads((ROOT / "tests/lake/formats/1.json").read_text())
LOG = "timestamp,query\n2026-03-06,create table dw.core.copy as select id from dw.core.orders\n"
PRELUDE = """
import json, sys
from tests.support.cli import cli, sql
from tests.support.stored import commit_rows
lake, log = sys.argv[1:]
"""


class Release:
    def __init__(self, folder):
        self.package = shutil.copytree(ROOT / "harvester", folder / "release/harvester")
        self.lake = shutil.copytree(ROOT / "tests/lake/formats/1", folder / "lake")
        self.log = folder / "log.csv"
        self.log.write_text(LOG)

    def edit(self, name, old, new):
        path = self.package / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def evaluate(self, *expressions):
        """The value of each Python expression, in turn, as JSON."""
        code = f"{PRELUDE}print(json.dumps([{', '.join(expressions)}], default=str))"
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [self.package.parent, ROOT]))}
        command = [sys.executable, "-P", "-c", code, self.lake, self.log]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def timeless(answers):
    """A file's edges date from their harvest, and retention's gap from the compaction."""
    return re.sub(r"\d{4}-\d\d-\d\d[T ][\d:.]+", "", json.dumps(answers))


def run(command):
    return f"cli({command}, '--lake', lake, '--format', 'json').json"


@pytest.fixture
def grown(tmp_path):
    """It adds a table, and a first column to every other."""
    later = Release(tmp_path)
    for name in tables():
        later.edit("lake/tables.sql", f"CREATE TABLE {name} (", f"CREATE TABLE {name} (added BIGINT, ")
    later.edit("lake/tables.sql", "-- Caches", "CREATE TABLE novelties (name VARCHAR);\n-- Caches")
    later.edit(
        "lake/views/time.sql",
        "CREATE VIEW snap",
        "CREATE VIEW new AS FROM store.novelties;\nCREATE VIEW snap",
    )
    return later


def test_an_added_column_is_null_in_older_files_and_outlives_a_compaction(grown):
    lake = grown.lake
    query = "SELECT added, list(table_name ORDER BY table_name) FROM store.listings GROUP BY 1 ORDER BY 1"
    [(listed,)] = sql(lake, "SELECT list(table_name ORDER BY table_name) FROM store.listings")
    ask, add = f"sql(lake, {query!r})", "commit_rows(lake, listings=[{'table_name': 'new', 'added': 7}])"
    no_file_has_it, new_table, _, _, mixed = grown.evaluate(
        ask, "sql(lake, 'FROM new')", run("'harvest', log"), add, ask
    )
    assert (no_file_has_it, new_table) == ([[None, listed]], [])
    assert mixed == [[7, ["new"]], [None, listed]]
    assert stock_rows(lake, query) == [(7, ["new"]), (None, listed)]
    assert stock_rows(lake, query, "SET VARIABLE snapshot = 2;") == [(None, listed)]
    assert stock_rows(lake, "FROM new") == []

    more = "commit_rows(lake, listings=[{'table_name': 'newer', 'added': 7}])"
    _, done, merged, _ = grown.evaluate(more, run("'compact'"), ask, run("'doctor'"))
    assert done["files_after"] < done["files_before"]
    assert merged == [[7, ["new", "newer"]], [None, listed]]
    assert stock_rows(lake, query) == [tuple(row) for row in merged]


def test_an_added_column_changes_no_answer(grown, tmp_path):
    """Our SQL must take columns by name, wherever it sets stored rows beside others."""
    files = {
        "columns.csv": "table_catalog,table_schema,table_name,column_name,row_count\ndw,core,copy,id,5\n",
        "lineage.yaml": "edges: [{from: dw.core.orders.gross, to: dw.core.copy.id}]",
        "harvester.yaml": "owners: {copy: finance}\nretention: {reads_days: 1}",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    harvest = ["harvest", grown.log, tmp_path / "lineage.yaml", "--catalog", tmp_path / "columns.csv"]
    changes = [harvest, harvest, ["compact"]]
    questions = [
        ["upstream", "copy.id"],
        ["impact", "core.orders"],
        ["coverage"],
        ["sql", "SELECT table_name, column_name, owner FROM catalog_columns ORDER BY ALL"],
        ["sql", "SELECT source_column, target_table, evidence FROM edge_history ORDER BY ALL"],
        ["sql", "SELECT query_id, text FROM queries ORDER BY ALL"],
    ]
    options = ["--config", tmp_path / "harvester.yaml", "--format", "json"]
    commands = [list(map(str, [*command, *options])) for command in changes + questions]
    plain = shutil.copytree(grown.lake, tmp_path / "plain")
    expected = [cli(*command, "--lake", plain).json for command in commands]
    commands.append(list(map(str, ["report", "--out", tmp_path / "report", *options])))
    *found, report = grown.evaluate(*(f"cli(*{command}, '--lake', lake).json" for command in commands))
    assert report["snapshot_id"] == 4
    assert timeless(found[len(changes) :]) == timeless(expected[len(changes) :])
    assert [summary["snapshot_id"] for summary in found[:3]] == [3, None, 4]


def test_an_earlier_release_reads_a_lake_with_an_added_column_but_never_writes_it(grown):
    grown.evaluate(run("'harvest', log"))
    before = contents(grown.lake)
    assert sql(grown.lake, "SELECT count(*) FROM queries") == [(len(KEPT["queries"]) + 1,)]
    for command in (["compact"], ["harvest", grown.log]):
        assert "A later release has added" in cli(*command, "--lake", grown.lake, expect=2).stderr
    assert contents(grown.lake) == before


def test_readers_and_the_next_commit_go_through_each_formats_step(tmp_path):
    """One step changes the values of two tables, and the next renames one of them."""
    later = Release(tmp_path)
    lake, defined = later.lake, (later.package / "lake/tables.sql").read_text()
    edges, gaps = (
        re.search(rf"CREATE TABLE {name} \(.*?\);", defined, re.S)[0] for name in ("edges", "doubts")
    )
    for path in [*later.package.rglob("*.py"), *later.package.rglob("*.sql")]:
        if "doubts" in path.read_text() and not path.name.startswith("upgrade_"):
            later.edit(path, "doubts", "blanks")
            path.rename(path.with_name(path.name.replace("doubts", "blanks")))
    later.edit("lake/tables.py", f"FORMAT = {FORMAT}\n", f"FORMAT = {FORMAT + 2}\n")
    (later.package / f"lake/upgrade_{FORMAT + 1}.sql").write_text(
        f"{edges}\n{gaps}\n"
        "-- name: edges\nSELECT * REPLACE ('new ' || transform AS transform) FROM {edges};\n"
        "-- name: doubts\nSELECT * REPLACE ('new ' || reason AS reason) FROM {doubts};\n"
    )
    (later.package / f"lake/upgrade_{FORMAT + 2}.sql").write_text(
        f"{gaps}\n-- name: blanks\nFROM {{doubts}};\n"
    )
    query = "SELECT transform FROM edge_history UNION ALL SELECT reason FROM gaps WHERE affects = 'lineage'"
    query += " ORDER BY 1"
    expected = [[word and f"new {word}"] for (word,) in sql(lake, query)]
    assert len(expected) > len(KEPT["edge_history"])
    ask, ask_of_old = f"sql(lake, {query!r})", f"sql(lake, {query!r}, '--snapshot', 2)"

    before = contents(lake)
    read, walked = later.evaluate(ask, run("'upstream', 'orders.gross'"))
    assert read == expected
    assert {edge["transform"][:4] for edge in walked["edges"] if edge["transform"]} == {"new "}
    assert contents(lake) == before

    _, committed, older, _ = later.evaluate(run("'compact'"), ask, ask_of_old, run("'doctor'"))
    assert committed == older == expected
    for choice in ("", "SET VARIABLE snapshot = 2;"):
        assert [list(row) for row in stock_rows(lake, query, choice)] == expected
    manifest = json.loads((lake / "snapshots/3.json").read_text())
    assert manifest["format_version"] == FORMAT + 2
    assert {file["table"] for file in manifest["files"]} & {"doubts", "blanks"} == {"blanks"}
    assert "newer lake format" in cli("compact", "--lake", lake, expect=2).stderr
    assert later.evaluate(run("'harvest', log"))[0]["snapshot_id"] == 4
