"""A table's first listing stands for earlier time, so a replay must know what it would change."""

import pytest

from harvester.dialects import rules
from harvester.harvest.facts import microseconds
from harvester.lineage.model import Column, TableSchema
from harvester.replay.analyses import Analyses
from harvester.replay.catalog import FirstCatalog
from harvester.replay.pipeline import Replay
from tests.support.lakes import START
from tests.support.replays import logged, rows_of

NEW, AT = "DB.PUBLIC.N", microseconds(START)


def replay_of(query, tables, appeared=()):
    schemas = {name: TableSchema(name, (Column("X"),)) for name in ("DB.PUBLIC.A", *tables)}
    first_catalog = FirstCatalog.of(rules("snowflake"), schemas)
    first_catalog.appeared = dict.fromkeys(appeared, AT + 1)
    replay = Replay(rules("snowflake"), first_catalog, Analyses(), False)
    row = {"query": query, "query_id": "q", "timestamp": START.isoformat(), "session_id": "1"}
    list(replay.run([logged(row, "snowflake")]))
    return replay


def is_sought(query, **listed):
    keys = replay_of("select 1", [NEW], **listed).catalog.first_catalog.sought_as(NEW)
    return not replay_of(query, []).catalog.missed.keys().isdisjoint(keys)


@pytest.mark.parametrize(
    "query",
    [
        "create schema other clone public",
        "alter schema public rename to other",
        "drop database db",
        "drop table n",
        "create temp table n as select * from n; insert into t select * from n",
        "create temp table n like n; insert into t select * from n",
    ],
)
def test_what_it_changes_has_looked_for_it(query):
    assert rows_of(replay_of(query, [NEW])) != rows_of(replay_of(query, []))
    assert is_sought(query)


@pytest.mark.parametrize(
    "query", ["create temp table n as select * from a", "select * from ci.n", "drop schema ci"]
)
def test_what_it_leaves_alone_has_not(query):
    assert not is_sought(query)


def test_one_that_appeared_later_was_not_in_its_schema_then():
    query = "create schema other clone public"
    assert rows_of(replay_of(query, [NEW], appeared=[NEW])) == rows_of(replay_of(query, []))
    assert not is_sought(query, appeared=[NEW])
