"""Digests of constants are a lake's own, and a key that changes moves nothing."""

import json
import stat
from datetime import timedelta

import pytest

from harvester.harvest.digests import DIGEST
from harvester.masking.mask import mask
from tests.privacy.stored import everything_in
from tests.support.lakes import Warehouse
from tests.trials.faults import Child, Fault, together

TABLES = {"DB.PUBLIC.S": ["A", "B"], "DB.PUBLIC.T": ["A"]}
VIEW = "create or replace view v as select a || '{}' as a, b * 123456 as b from s"
LOAD = "insert into t select a || '{}' from s"


@pytest.fixture
def dw(tmp_path):
    return Warehouse(tmp_path, tables=TABLES)


def lose_key(dw):
    (dw.lake / "state/key").unlink()


def texts(dw):
    return [text for (text,) in dw.sql("SELECT text FROM queries ORDER BY started_at")]


def ended(dw):
    return dw.sql("SELECT count(*) FROM edge_history WHERE valid_to IS NOT NULL")[0][0]


def shapes(dw):
    return dw.sql("SELECT count(DISTINCT shape_id) FROM queries")[0][0]


def warnings_of_harvest(dw):
    log = dw.folder / "log.jsonl"
    log.write_text("\n".join(map(json.dumps, dw.rows)))
    return dw.cli("harvest", log, *dw.options).stderr.count("could not be compared")


def check(dw, sql, *options):
    (dw.folder / "proposed.sql").write_text(sql)
    return dw.cli("check", dw.folder / "proposed.sql", *dw.options, "--format", "json", *options).json


def test_each_lake_has_digests_of_its_own_and_no_file_has_the_plain_ones(tmp_path):
    body = VIEW.format("diabetes").replace("'", "''")
    statements = [
        VIEW.format("diabetes"),
        f"execute immediate '{body}'",
        "create view w as select x'1f' from s",
    ]
    found = []
    for name in ("one", "two"):
        dw = Warehouse(tmp_path / name, tables=TABLES)
        dw.run(*statements)
        dw.harvest()
        found.append(DIGEST.findall(" ".join(texts(dw))))
    plain = DIGEST.findall(" ".join(mask(text, "snowflake") for text in statements))
    assert len(plain) == len(found[0]) == 5 and found[0][:2] == found[0][2:4]
    assert len({tuple(digests) for digests in (plain, *found)}) == 3
    stored = everything_in(dw.lake)
    assert not [digest for digest in plain if digest not in found[1] and digest.encode() in stored]


def test_the_key_is_private_and_in_no_other_file_and_readers_need_none(dw):
    dw.run(VIEW.format("x"))
    dw.harvest()
    key = dw.lake / "state/key"
    secret, before = key.read_bytes().strip(), texts(dw)
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    lose_key(dw)
    assert secret not in everything_in(dw.lake) and texts(dw) == before
    dw.cli("upstream", "v.a")
    assert not key.exists()


def test_a_key_from_the_variable_is_not_written_and_the_files_key_serves_there(tmp_path, monkeypatch):
    lakes = [Warehouse(tmp_path / name, tables=TABLES) for name in ("one", "two")]
    for dw in lakes:
        dw.run(VIEW.format("x"))
        dw.harvest()
        monkeypatch.setenv("HARVESTER_KEY", (lakes[0].lake / "state/key").read_text())
    assert texts(lakes[0]) == texts(lakes[1]) and not (lakes[1].lake / "state/key").exists()


def test_harvests_that_race_share_one_key(tmp_path):
    logs = [tmp_path / f"{n}.jsonl" for n in range(3)]
    for n, log in enumerate(logs):
        log.write_text(json.dumps({"timestamp": f"2026-03-0{n + 1}", "query": LOAD.format("x")}))
    children = together(tmp_path / "lake", *(["harvest", log, "--dialect", "snowflake"] for log in logs))
    results = [child.finish()[0] for child in children]
    assert [result.status for result in results] == [0] * 3
    assert "compared" not in "".join(result.stdout + result.stderr for result in results)
    assert shapes(Warehouse(tmp_path)) == 1


@pytest.mark.parametrize("step", [3, 9, 14])
def test_a_first_harvest_that_fails_leaves_no_key(tmp_path, step):
    (tmp_path / "v.sql").write_text(VIEW.format("x"))
    result, _ = Child(
        tmp_path / "lake", ["harvest", tmp_path / "v.sql"], Fault("full_at_step", step)
    ).finish()
    assert result.status == 2 and not (tmp_path / "lake").exists()


def test_a_lost_key_changes_nothing_and_a_later_change_shows(dw):
    night = [VIEW.format("x"), LOAD.format("y"), LOAD.format("x")]
    dw.run(*night)
    dw.harvest()
    before = ended(dw)
    lose_key(dw)
    dw.run(*night)
    assert warnings_of_harvest(dw) == 1
    dw.run(*night)
    assert warnings_of_harvest(dw) == 0
    assert (ended(dw), shapes(dw), texts(dw)[0]) == (before, 3, texts(dw)[-3])
    dw.run(VIEW.format("z"))
    dw.harvest()
    assert (ended(dw), shapes(dw)) == (before + 1, 4)


def test_a_lost_key_and_the_whole_log_again(dw):
    for constant in "abc":
        dw.run(VIEW.format(constant), after=timedelta(days=1))
    rows = [{name: value for name, value in row.items() if name != "query_id"} for row in dw.rows]
    dw.harvest(rows=rows)
    before = texts(dw)
    lose_key(dw)
    dw.harvest(rows=[*rows, rows[-1] | {"timestamp": "2026-04-01"}])
    assert (texts(dw), ended(dw)) == ([*before, before[-1]], 2)


def test_a_lost_key_keeps_the_tenants_of_one_statement_apart(dw):
    for _ in range(2):
        for tenant in ("one", "two", "three"):
            dw.run(VIEW.format(tenant), schema=tenant)
        dw.harvest()
        lose_key(dw)
    assert (ended(dw), shapes(dw)) == (0, 3)


def test_a_constant_that_changed_with_the_key_disturbs_no_other_statement(dw):
    dw.run(LOAD.format("x"), VIEW.format("x"))
    dw.harvest()
    lose_key(dw)
    for statement in (LOAD.format("y"), VIEW.format("x")):
        dw.run(statement)
        dw.harvest()
    assert (ended(dw), shapes(dw)) == (0, 2)


def test_a_statement_that_was_edited_as_the_key_was_lost_keeps_its_other_expressions(dw):
    dw.run(VIEW.format("x"))
    dw.harvest()
    lose_key(dw)
    dw.run(VIEW.format("x").replace(" from", ", a as c from"))
    dw.harvest()
    assert ended(dw) == 0 and "s.a > v.c" in dw.edges()


def test_keys_that_take_turns(dw, monkeypatch):
    for key, constant in ("1a", "2a", "1a", "1b", "2b", "1b"):
        monkeypatch.setenv("HARVESTER_KEY", key)
        dw.run(VIEW.format(constant))
        dw.harvest()
    assert (ended(dw), shapes(dw)) == (1, 2)


@pytest.mark.parametrize("keep", ["false", "true"])
def test_files_and_declarations_are_no_new_version_under_a_new_key(dw, keep):
    (dw.folder / "harvester.yaml").write_text(f"keep_literals: {keep}")
    (dw.folder / "loads.sql").write_text(f"{LOAD.format('x')}; {LOAD.format('y')}; {VIEW.format('z')}")
    (dw.folder / "lineage.yaml").write_text("edges: [{from: s.b, to: t.a, expression: \"b || 'w'\"}]")
    inputs = [dw.folder / "loads.sql", dw.folder / "lineage.yaml", "--config", dw.folder / "harvester.yaml"]
    dw.harvest(*inputs)
    before = dw.sql("FROM edge_history ORDER BY ALL")
    lose_key(dw)
    dw.harvest(*inputs)
    assert dw.sql("FROM edge_history ORDER BY ALL") == before and len(texts(dw)) == 3
    assert DIGEST.findall(mask("select b || 'w' from t", "", written=True))[0] not in str(before)


def test_what_only_looks_like_a_digest_stays(tmp_path):
    dw = Warehouse(tmp_path, tables={"DB.PUBLIC.S": ["0e12345", "B"], "DB.PUBLIC.T": ["A"]})
    dw.run('insert into t select "0e12345" from s', "copy into t from 's3://b/x/0e12345/'")
    dw.harvest()
    assert texts(dw) == [mask(text, "snowflake") for text in texts(dw)] and "s.0e12345 > t.a" in dw.edges()
    (tmp_path / "harvester.yaml").write_text("keep_literals: true")
    dw.run("insert into t select b || '#fff0' from s")
    dw.harvest("--config", tmp_path / "harvester.yaml")
    assert "'#fff0'" in texts(dw)[-1]


def test_check_compares_constants_only_with_the_key(dw):
    dw.run(VIEW.format("x"))
    dw.harvest()
    proposals = [
        VIEW.format("x"),
        VIEW.format("y"),
        "create or replace view v as select s.a || 'x' a, b from s",
    ]
    assert [(len(a["changed"]), a["warnings"]) for a in (check(dw, sql) for sql in proposals)] == [
        (0, []),
        (1, []),
        (1, []),
    ]
    lose_key(dw)
    answers = [check(dw, sql) for sql in proposals]
    assert [len(answer["changed"]) for answer in answers] == [0, 0, 1]
    assert [[w["reason"] for w in a["warnings"]] for a in answers] == [["constants_not_compared"]] * 3
    assert "could not be compared" in dw.cli("check", dw.folder / "proposed.sql", *dw.options).stdout


def test_check_shows_no_change_in_a_lake_that_keeps_literals(dw):
    (dw.folder / "harvester.yaml").write_text("keep_literals: true")
    config = ["--config", dw.folder / "harvester.yaml"]
    dw.run(VIEW.format("x"))
    dw.harvest(*config)
    assert [len(check(dw, VIEW.format(constant), *config)["changed"]) for constant in "xy"] == [0, 1]
