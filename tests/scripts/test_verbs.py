import duckdb
import pytest

from harvester.lineage.statements.dispatch import READERS
from harvester.scripts import verbs


@pytest.mark.parametrize(
    ("sql", "verb"),
    [
        ("(SELECT 1)", "select"),
        ("with a as (select 1) insert into t select * from a", "insert"),
        ("START TRANSACTION", "begin"),
        ("END", "commit"),
        ("abort", "rollback"),
        ("ROLLBACK WORK TO SAVEPOINT a", "rollback_to"),
        ("save tran a", "savepoint"),
    ],
)
def test_verb_of(sql, verb):
    assert verbs.verb_of(sql) == verb


def test_savepoints_and_chains():
    assert verbs.savepoint_name('SAVEPOINT "A";') == verbs.savepoint_name("rollback to a") == "a"
    assert verbs.is_chained("commit and chain")
    assert not verbs.is_chained("commit and no chain")


def test_the_resolver_reads_every_verb_that_has_effects():
    acting = verbs.verbs_that("changes", "transfers", "defines", "runs", "session")
    restated = {"LET", "PERFORM", "SEL", "INS", "UPD", "DEL", "LOCKING"}  # before a reader is chosen
    assert set(READERS) - {"ATTACH", "REFRESH"} == acting - restated  # those two are idle in most forms


@pytest.mark.parametrize(
    ("pattern", "match", "other"),
    [
        (verbs.LEAVES_SESSION_STATE, "create temp table t (a int)", "create table temps (a int)"),
        (verbs.ALTERS_COLUMNS, "alter table t rename column a to b", "alter table t rename to u"),
    ],
)
def test_patterns_in_duckdb(pattern, match, other):
    db = duckdb.connect()
    found = db.execute("SELECT regexp_matches($2, $1), regexp_matches($3, $1)", [pattern, match, other])
    assert found.fetchall() == [(True, False)]
