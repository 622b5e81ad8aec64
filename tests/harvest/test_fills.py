from datetime import timedelta

import pytest

from harvester.lake.compaction import compact
from harvester.lake.store import open_store
from tests.support.lakes import Warehouse

READ = "select id, email from people"
THREE, MANY = (", ".join(f"({n}, 'a{n}')" for n in range(count)) for count in (3, 40))
GAPS = "SELECT table_name, detail FROM gaps WHERE reason = 'read_then_written' ORDER BY ALL"


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    tables = {"db.public.people": ["id", "email"], "db.public.scores": ["id", "email"]}
    w = Warehouse(tmp_path_factory.mktemp("fills"), "postgres", tables=tables)
    for _ in range(3):
        w.run(READ, "truncate scores", f"insert into scores values {THREE}", user="pandas", session_id="p")
        w.wait(days=1)
    w.run(READ, user="two", session_id="reading")
    w.run("copy by_user from stdin", user="two", session_id="writing")
    w.run(READ, "copy slow from stdin", user="slow", session_id="s", after=timedelta(hours=1))
    staged = ["create temp table s (id int, email text)", f"insert into s values {MANY}"]
    w.run(READ, *staged, "insert into staged select * from s", user="staging", session_id="t")
    singles = ["insert into many values (1, 'a')"] * 30
    w.run(READ, *singles, user="many", session_id="m", after=timedelta(milliseconds=5))

    w.run(READ, user="late", session_id="a")
    w.run("copy unrelated from stdin", user="late", session_id="b", after=timedelta(minutes=20))
    looks = ["select relname from pg_class", "select count(*) from people", "select max(id) from loaded"]
    w.run(*looks, "copy loaded from stdin", user="loader", session_id="l")
    order = [READ, "insert into orders values (1, 'a')", f"insert into items values {THREE}"]
    w.run(*order * 30, user="app", session_id="o", after=timedelta(milliseconds=5))
    hook = '/* {"app": "dbt", "target_name": "prod", "connection_name": "master"} */ '
    books = ["select hash from edr.hashes", f"insert into edr.results values {MANY}"]
    w.run(*(hook + text for text in books), user="dbt", session_id="d")
    later = w.rows[6:]
    w.harvest(rows=w.rows[:6])
    w.harvest(rows=later)
    return w


def test_only_a_bulk_load_after_a_read_is_a_gap(warehouse):
    users = {"by_user": "two", "many": "many", "scores": "pandas", "slow": "slow", "staged": "staging"}
    assert warehouse.sql(GAPS) == [
        (f"db.public.{table}", f"{user} filled it from values after reading db.public.people")
        for table, user in users.items()
    ]
    assert warehouse.edges() == set()
    assert warehouse.sql("SELECT DISTINCT state FROM coverage WHERE table_name LIKE '%scores'") == [
        ("partial",)
    ]
    assert "db.public.scores" in warehouse.cli("audit", "people.email").stdout


def test_a_loader_is_exempt(warehouse):
    config = warehouse.folder / "loaders.yaml"
    config.write_text("loaders: [PANDAS, s*]\n")
    left = [table for table, _ in warehouse.sql(GAPS, "--config", config)]
    assert left == ["db.public.by_user", "db.public.many"]


def test_it_outlasts_the_read_that_showed_it(tmp_path):
    w = Warehouse(tmp_path, "postgres")
    w.run(READ, "copy scores from stdin", user="pandas", session_id="p")
    w.harvest()
    assert compact(open_store(w.lake), reads_days=1, now=w.now + timedelta(days=2)).reads_removed == 1
    w.run("truncate other", at="2026-03-01")  # so all is replayed
    w.harvest()
    assert [table for table, _ in w.sql(GAPS)] == ["db.public.scores"]
