"""`harvester forget`, judged by a search of every file."""

import json
import os
import pty
import shutil
import subprocess
from pathlib import Path

import pytest

from harvester.harvest.digests import DIGEST
from harvester.lake.store import open_store
from harvester.masking.mask import mask
from tests.privacy.stored import everything_in
from tests.support.cli import HARVESTER, cli, sql
from tests.support.lakes import Warehouse
from tests.support.processes import PATIENCE
from tests.support.seaweed import s3_server
from tests.support.stored import commit_rows
from tests.trials.faults import Child, Fault

FORMATS = Path(__file__).parents[1] / "lake/formats"
TABLES = {"DB.PUBLIC.S": ["A", "B", "CHANNEL"], "DB.PUBLIC.T": ["A"]}
VIEW = "create or replace view v as select a || 'diabetes' as a from s"
WORDS = ["--user", "zelda", "--text", "Quokka"]
EDGES = """SELECT source_table, source_column, target_table, target_column, kind, transform, first_seen,
    valid_from, valid_to FROM edge_history WHERE source_table NOT LIKE 's3:%' ORDER BY ALL"""


def holds_words(folder):
    stored = everything_in(folder)
    return [word for word in ("zelda", "quokka") if word.encode() in stored]


def files_in(lake):
    return {path: path.read_bytes() for path in Path(lake).rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Configured sources that have the words in every place that can hold them."""
    dw = Warehouse(tmp_path_factory.mktemp("planted"), tables=TABLES)
    dw.run(VIEW, user="ZELDA", session_id="of-zelda-1", query_id="zelda_1")
    dw.run("insert into t select quokkas.a from s as quokkas", user="zelda@example.org")
    dw.run("copy into t from 's3://b/home/zelda/'", user="zeld_neighbour")
    dw.run('/* {"node_id": "model.quokka.t"} */ insert into t select b from s')
    dw.run("select 1 as zelda from s", status="failed", error="invalid identifier 'ZELDA'")
    dw.run("create temporary table tmp_123456789 as select a || 'x' a from s")
    dw.run(VIEW.replace("diabetes", "asthma"), at="2026-03-05")
    dw.run("insert into t select channel from s", timestamp="2962-01-01", user="zelda")
    unnamed = [{"timestamp": "2026-03-06", "user": "Zelda", "query": "select a as quokka from s"}] * 2
    (dw.folder / "in/zelda").mkdir(parents=True)
    for name, text in {
        "zelda.jsonl": "\n".join(map(json.dumps, dw.rows)),
        "unnamed.jsonl": "\n".join(map(json.dumps, unnamed)),
        "zelda/load.sql": "create table u as select a || 'quokka' as a from s quokka; select b from s",
        "lineage.yaml": "edges: [{from: s.b, to: u.a, expression: \"quokka(b) || 'x'\"}]",
        "../catalog.csv": "table_catalog,table_schema,table_name,column_name,table_owner\n"
        + "".join(
            f"{name.replace('.', ',')},{c},ZELDA\n" for name, columns in TABLES.items() for c in columns
        ),
    }.items():
        (dw.folder / "in" / name).write_text(text)
    source = {"type": "files", "paths": [str(dw.folder / "in")], "catalog": [str(dw.folder / "catalog.csv")]}
    source |= {"dialect": "snowflake", "database": "db", "schema": "public"}
    config = dw.folder / "harvester.yaml"
    config.write_text(json.dumps({"sources": {"dw": source}, "owners": {"v": "Zelda"}}))
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("HARVESTER_KEY")
        dw.cli("harvest", "--config", config)
    store = open_store(dw.lake)
    store.write_state("pulls", {"refusal": "Zelda's quokka.csv cannot be read."})
    store.write("drafts/9999999999-0123456789abcdef", b"zelda")
    store.write("data/2-runs_0123456789abcdef.parquet", b"zelda")  # as a killed harvest leaves them
    return dw


@pytest.fixture
def lake(planted, tmp_path):
    return shutil.copytree(planted.lake, tmp_path / "lake")


def test_the_words_leave_every_file_and_lineage_stays(planted, lake):
    questions = [(EDGES,), ("FROM table_edges WHERE target_table LIKE '%V'", "--as-of", "2026-03-03")]
    questions += [("SELECT count(*), count(DISTINCT shape_id) FROM queries",), ("SELECT count(*) FROM gaps",)]
    questions += [("SELECT expression FROM edge_history WHERE target_table LIKE '%V' ORDER BY valid_from",)]
    before = [sql(lake, *question) for question in questions]
    assert all(before) and holds_words(lake) == ["zelda", "quokka"]
    done = cli("forget", *WORDS, "--yes", "--lake", lake, "--format", "json").json
    assert holds_words(lake) == []
    assert [sql(lake, *question) for question in questions] == before
    [name] = done["pseudonyms"]
    users = {user for (user,) in sql(lake, "SELECT user_name FROM queries")}
    assert users == {name, f"{name}@example.org", "zeld_neighbour", "etl", None}
    assert sql(lake, "SELECT snapshot_id FROM snapshots") == [(done["snapshot_id"],)]
    cli("sql", "FROM queries", "--snapshot", 1, "--lake", lake, expect=2)
    cli("doctor", "--lake", lake)


@pytest.mark.parametrize("key", ["kept", "lost"])
def test_a_later_pull_brings_nothing_back_and_doubles_nothing(planted, lake, key):
    cli("forget", *WORDS, "--yes", "--lake", lake)
    questions = [
        "FROM queries ORDER BY ALL",
        "FROM edge_history ORDER BY ALL",
        "FROM catalog_columns ORDER BY ALL",
    ]
    before = [sql(lake, question) for question in questions]
    if key == "lost":
        (lake / "state/key").unlink()
    for path in (planted.folder / "in").rglob("*"):
        path.touch()
    cli("harvest", "--config", planted.folder / "harvester.yaml", "--lake", lake)
    cli("harvest", planted.folder / "in/zelda.jsonl", *planted.options, "--lake", lake)
    assert holds_words(lake) == [] and [sql(lake, question) for question in questions] == before


def test_a_pseudonym_is_stable_and_a_short_name_is_a_whole_word(tmp_path):
    dw = Warehouse(tmp_path, tables=TABLES)
    dw.run("insert into t select channel from s", user="ann")
    dw.harvest()
    forgotten = [
        dw.cli("forget", "--user", name, "--yes", "--format", "json").json for name in ("Ann", "ANN")
    ]
    [name] = forgotten[0]["pseudonyms"]
    assert [done["values_changed"] for done in forgotten] == [1, 0]
    for user in ("ANN", "anna", "Straße"):
        dw.run("select channel from s", user=user)
    dw.cli("forget", "--user", "STRASSE", "--user", "straße", "--yes")
    dw.harvest()
    *users, (last,) = dw.sql("SELECT user_name FROM queries ORDER BY started_at")
    assert users == [(name,), (name,), ("anna",)] and last.startswith("user_") and last != name
    assert forgotten[1]["pseudonyms"] == [name] and dw.edges() == {"s.channel > t.a"}


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("Channel", "a column of DB.PUBLIC.S"),
        ("public", "the name of"),
        ("dw", "a system or a source"),
        ("select", "a word of SQL"),
        ("", "characters"),
        ("1234", "5 digits"),
    ],
)
def test_a_name_is_refused(lake, word, cause):
    before = files_in(lake)
    assert cause in cli("forget", "--text", word, "--yes", "--lake", lake, expect=2).stderr
    assert files_in(lake) == before


@pytest.mark.parametrize("answer", [None, "n", "y"])
def test_it_says_what_it_will_do_and_asks(lake, answer):
    before = files_in(lake)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    done = subprocess.run(
        [HARVESTER, "forget", *WORDS, "--lake", lake],
        stdin=terminal if answer else subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    os.close(keyboard)
    os.close(terminal)
    assert "delete 1 older snapshot" in done.stderr and "zelda" not in done.stderr.lower()
    assert (done.returncode, files_in(lake) == before) == ((0, False) if answer == "y" else (2, True))


def test_a_kill_leaves_a_whole_lake_and_the_next_run_finishes(planted, tmp_path):
    command, before = ["forget", *WORDS, "--yes"], sql(planted.lake, EDGES)
    _, steps = Child(shutil.copytree(planted.lake, tmp_path / "whole"), command).finish()
    for step in range(5, steps, steps // int(os.environ.get("KILLS", 5))):
        lake = shutil.copytree(planted.lake, tmp_path / f"lake{step}x")
        assert Child(lake, command, Fault("kill_at_step", step)).finish() == (None, None)
        assert sql(lake, EDGES) == before
        cli("doctor", "--lake", lake)
        cli(*command, "--lake", lake)
        assert holds_words(lake) == [] and sql(lake, EDGES) == before


def test_it_is_the_way_back_from_keep_literals(tmp_path):
    dw = Warehouse(tmp_path, tables=TABLES)
    config = tmp_path / "keeping.yaml"
    config.write_text("keep_literals: true")
    dw.run(VIEW, "select a from s where b = 'O''Quokka'", "select a from s where b = 'zelda'")
    rows = [{name: value for name, value in row.items() if name != "query_id"} for row in dw.rows]
    dw.harvest("--config", config, rows=rows)
    dw.cli("forget", "--text", "o'quokka", "--config", config, "--yes")
    assert dw.harvest("--config", config, rows=rows)["seen_before"] == 3
    assert holds_words(dw.lake) == ["zelda"]
    dw.cli("forget", "--yes")
    plain = DIGEST.findall(mask(VIEW, "snowflake"))[0]
    assert not [word for word in ("zelda", "diabetes", plain) if word.encode() in everything_in(dw.lake)]
    assert dw.harvest(rows=[*rows, rows[0] | {"timestamp": "2026-04-01"}])["seen_before"] == 3
    assert dw.sql("SELECT count(*), count(valid_to) FROM edge_history") == [(1, 0)]


def test_plain_digests_stay_until_they_are_keyed_and_neither_step_is_a_change(tmp_path):
    """As release 0.1.0 stored a view, and a comment that it did not know for one."""
    dw, template = Warehouse(tmp_path, tables=TABLES), mask(VIEW, "snowflake")
    shape = {"role": "write", "dialect": "snowflake", "database": "db", "schema": "public"}
    run = {"origin": "log", "effective_at": "2026-03-01", "status": "success", "record_id": ""}
    commit_rows(
        dw.lake,
        systems=[{"dialect": "snowflake"}],
        shapes=[
            shape | {"shape_id": "a", "template": template},
            shape | {"shape_id": "b", "template": "-- zelda"},
        ],
        runs=[run | {"query_id": name, "shape_id": name, "position": -n} for n, name in enumerate("ab")],
    )
    [plain] = DIGEST.findall(template)
    dw.run(VIEW, VIEW.replace("view v", "view w").replace("diabetes", "asthma"))
    dw.harvest()
    first, second, third = (
        text for (text,) in dw.sql("SELECT text FROM queries WHERE 'view' IN text ORDER BY 1")
    )
    assert first == second == template and third != mask(
        third.replace(DIGEST.findall(third)[0], "'asthma"), ""
    )
    dw.cli("forget", "--yes")
    dw.run(VIEW)
    dw.harvest()
    assert holds_words(dw.lake) == [] and plain.encode() not in everything_in(dw.lake)
    assert dw.sql("SELECT count(*), count(valid_to) FROM edge_history") == [(2, 0)]


def test_a_lake_of_format_1(tmp_path):
    lake = shutil.copytree(FORMATS / "1", tmp_path / "lake")
    before = sql(lake, "FROM edge_history ORDER BY ALL")
    assert b"\nbi\n" in everything_in(lake)
    cli("forget", "--user", "bi", "--yes", "--lake", lake)
    assert b"\nbi\n" not in everything_in(lake) and (lake / "state/key").exists()
    assert sql(lake, "FROM edge_history ORDER BY ALL") == before


def test_a_bucket_and_its_cache(planted, tmp_path, monkeypatch):
    (tmp_path / "s3").mkdir()
    with s3_server(tmp_path / "s3") as environment:
        for name, value in {**environment, "XDG_CACHE_HOME": str(tmp_path / "cache")}.items():
            monkeypatch.setenv(name, value)
        lake = "s3://lakes/forgetting"
        cli("harvest", "--config", planted.folder / "harvester.yaml", "--lake", lake)
        before, store = sql(lake, EDGES), open_store(lake)
        key = store.read("state/key")
        assert key and holds_words(tmp_path / "cache")
        cli("forget", *WORDS, "--yes", "--lake", lake)
        for folder in ("data", "snapshots", "state"):
            for name in store.names(folder):
                (tmp_path / "cache" / name).write_bytes(store.read(f"{folder}/{name}"))
        assert holds_words(tmp_path / "cache") == []
        assert sql(lake, EDGES) == before and store.read("state/key") == key


@pytest.mark.parametrize("has_ids", [False, True])
def test_what_the_first_release_let_through_goes_and_its_log_is_not_doubled(tmp_path, has_ids):
    """It masked these otherwise: one with more left in, and one with less."""
    dw = Warehouse(tmp_path, tables=TABLES)
    stored = {
        "alter session set query_tag = zelda": "alter session set query_tag = zelda",
        "select a, b from s order by a, 2": "select a, b from s order by a, 00",
    }
    record = json.dumps({"reads": [["s3://b/quokka@example.org/", None]]})
    at, ids = "2026-03-01 08:00", [f"{n:020}" for n in range(len(stored))]
    run = {"origin": "log", "effective_at": at, "started_at": at, "status": "success", "record_id": "r"}
    shape = {"role": "read", "dialect": "snowflake", "database": "db", "schema": "public"}
    commit_rows(
        dw.lake,
        systems=[{"dialect": "snowflake"}],
        records=[{"record_id": "r", "record": record}],
        shapes=[shape | {"shape_id": n, "template": t} for n, t in zip(ids, stored.values(), strict=True)],
        runs=[run | {"query_id": n, "shape_id": n, "position": int(n)} for n in ids],
    )
    rows = [{"timestamp": at, "query": text} for text in stored]
    rows = [row | {"query_id": n} for row, n in zip(rows, ids, strict=True)] if has_ids else rows
    assert dw.harvest(rows=rows)["seen_before"] == 2 and holds_words(dw.lake) == ["zelda", "quokka"]
    dw.cli("forget", "--yes")
    assert dw.harvest(rows=[*rows, {"timestamp": at, "query": "select b from s"}])["seen_before"] == 2
    assert holds_words(dw.lake) == [] and dw.sql("SELECT count(*) FROM queries") == [(3,)]


def test_check_knows_a_later_table_whose_name_holds_a_forgotten_word(tmp_path):
    warehouse = Warehouse(tmp_path, tables=TABLES)
    warehouse.run("select a from s", user="mark")
    warehouse.harvest()
    warehouse.cli("forget", "--user", "mark", "--yes")
    warehouse.run("create table exam_mark as select a from s", "create table u as select a from exam_mark")
    warehouse.harvest()
    (tmp_path / "change.sql").write_text("drop table db.public.exam_mark")
    warehouse.cli("check", tmp_path / "change.sql", expect=1)
