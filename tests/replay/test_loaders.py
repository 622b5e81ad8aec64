"""A table with many loaders is indexed, and has the lineage that it would have without."""

import random
from collections import Counter
from datetime import timedelta

import pytest

from harvester.replay import graph
from tests.support.lakes import START
from tests.support.replays import logged, replayed


def loads(rng):
    def statement():
        value = rng.choice(["x", "y", f"x * {rng.randrange(3)}", "x + y", "x y z )"])
        node = f' /* {{"app": "dbt", "node_id": "model.m{rng.randrange(4)}"}} */' * (rng.random() < 0.2)
        return f"insert into t (v) select {value} from s{rng.randrange(5)} where f{rng.randrange(9)}{node}"

    jobs = [statement() for _ in range(30)]
    for day in range(8):
        for _ in range(2):
            jobs[rng.randrange(len(jobs))] = statement()
        for minute, query in enumerate(jobs + ["alter table s1 rename to s9"] * (day == 4)):
            at = START + timedelta(days=day, minutes=minute)
            row = {"query_id": f"{day}-{minute}", "query": query, "session_id": str(minute)}
            yield logged(row | {"timestamp": at.isoformat()}, "snowflake")


@pytest.mark.parametrize("seed", range(3))
def test_the_index_changes_nothing(seed, monkeypatch):
    def rows(many):
        monkeypatch.setattr(graph, "MANY", many)
        _, found = replayed("snowflake", {}, runs)
        return {table: Counter(map(str, some)) for table, some in found.items()}

    runs = list(loads(random.Random(seed)))
    plain = rows(many=1_000)
    assert any("'closed_by': '" in edge for edge in plain["edges"])
    assert rows(many=2) == plain
