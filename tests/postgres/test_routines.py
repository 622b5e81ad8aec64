"""A real server judges our lineage through routines: change one source column, and see what else changes."""

import json
import re
import subprocess
from collections import defaultdict
from functools import cache
from pathlib import Path

import pytest

from tests.files.pulling import save
from tests.support.cli import cli, sql
from tests.support.postgres import running_postgres
from tests.support.programs import require

SOURCES, *_PARTS = re.split(r"(?m)^-- case: (\w+)\n", Path(__file__).with_name("routines.sql").read_text())
CASES = {name: text.split("-- run\n") for name, text in zip(_PARTS[::2], _PARTS[1::2], strict=True)}
WORK = [statement for _, run in CASES.values() for statement in run.split(";") if statement.strip()]
CHANGES = ("{0} + 1", "{0} * 3 + 2", "{0} / 4", "case when {0} % 2 = 0 then {0} + 7 else {0} end")
KNOWN_FAULTS = {
    ("dump", "generated"): "a catalog of CREATE statements gives no formulas",
    ("pgaudit", "upsert"): "a logged statement that names a variable by its block's label has a needless gap",
}
_COLUMNS = """select table_schema || '.' || table_name, column_name from information_schema.columns
              where table_schema = any(%s)"""


def _values(session, columns, *change):
    """Each column's values after the work, all of which is then undone."""
    with session.transaction(force_rollback=True):
        session.execute(";".join([*change, *WORK]))
        each = (f"select array(select {column} from {table} order by 1)::text" for table, column in columns)
        return dict(zip(columns, session.execute(f"select ({'), ('.join(each)})").fetchone(), strict=True))


@pytest.fixture(scope="module")
def server():
    with running_postgres(shared_preload_libraries="pgaudit") as running:
        made = (f"create schema {name}; {definitions}" for name, (definitions, _) in CASES.items())
        assert not running.run(SOURCES, *made)
        yield running


@pytest.fixture(scope="module")
def changed(server):
    """For each source column, the columns that some change to it changed."""
    found = {}
    with server.connect() as session:
        session.execute("set log_statement = 'none'")
        sources, columns = (session.execute(_COLUMNS, [names]).fetchall() for names in (["src"], list(CASES)))
        usual = _values(session, columns)
        for table, column in sources:
            changes = (f"update {table} set {column} = {change.format(column)}" for change in CHANGES)
            results = [_values(session, columns, change) for change in changes]
            found[table, column] = {key for result in results for key in usual if result[key] != usual[key]}
    return found


@pytest.fixture(scope="module")
def lakes(server, changed, tmp_path_factory):
    """By where the definitions come from, and whether the statements inside them are logged."""
    folder, path = tmp_path_factory.mktemp("routines"), server.logs["jsonlog"]
    logs = {}
    for name, first in (("catalog", "select"), ("pgaudit", "set pgaudit.log = 'all'")):
        server.flush_logs()
        start = path.stat().st_size
        assert not server.run(first, *WORK)
        server.flush_logs()
        if not logs:
            logs["log"] = save(folder / "log.json", path.read_bytes())
        logs[name] = save(folder / f"{name}.json", path.read_bytes()[start:])
    for name, log in logs.items():
        source = {"type": "postgres", "paths": [str(log)]} | ({} if name == "log" else {"dsn": server.dsn()})
        config = {"lake": str(folder / name), "sources": {"app": source}}
        cli("harvest", "--config", save(folder / f"{name}.yaml", json.dumps(config)))
    dump = [
        Path(require("initdb", *Path("/usr/lib/postgresql").glob("*/bin"))).resolve().with_name("pg_dump"),
        "--schema-only",
        server.dsn(),
    ]
    save(folder / "dump.sql", subprocess.run(dump, capture_output=True, check=True, timeout=60).stdout)
    catalog = ("--catalog", folder / "dump.sql", "--database", "postgres")
    cli("harvest", logs["catalog"], *catalog, "--lake", folder / "dump")
    return {name: folder / name for name in (*logs, "dump")}


@cache
def _said(lake):
    edges = defaultdict(set)
    query = """SELECT source_table[10:], source_column, target_table[10:], target_column, kind = 'direct'
               FROM column_edges WHERE evidence <> 'declared'"""
    for table, column, *edge in sql(lake, query):
        edges[table].add((column, *edge))
    return edges, sql(lake, "SELECT table_name, reason, detail FROM gaps WHERE affects = 'lineage'")


def _reach(edges, start, only_direct):
    """A null column is the rows of its table, and so all of its columns."""
    found, waiting = set(), [start]
    while waiting:
        table, column = waiting.pop()
        for source, *target, is_direct in edges[table]:
            if column in (source, None) and (is_direct or not only_direct) and tuple(target) not in found:
                found.add(tuple(target))
                waiting.append(tuple(target))
    return found


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("way", ["log", "catalog", "pgaudit", "dump"])
def test_a_column_changes_only_what_it_reaches_and_all_that_it_reaches_directly(changed, lakes, way, case):
    edges, gaps = _said(lakes[way])
    faults = [f"gap: {gap}" for gap in gaps if f".{case}." in f"{gap[0]}." or not gap[0]]
    for source, targets in changed.items():
        reached, directly = (_reach(edges, source, only_direct) for only_direct in (False, True))
        missed = {target for target in targets if reached.isdisjoint({target, (target[0], None)})}
        invented = (reached if source[1] == "spare" else directly) - targets
        for fault, wrong in (("missed", missed), ("invented", invented)):
            faults += [
                f"{fault}: {source} > {target}" for target in wrong if target[0].startswith(f"{case}.")
            ]
    assert any(table.startswith(f"{case}.") for targets in changed.values() for table, _ in targets)
    if faults and (way, case) in KNOWN_FAULTS:
        pytest.xfail(KNOWN_FAULTS[way, case])
    assert not faults, "\n".join(sorted(faults))
