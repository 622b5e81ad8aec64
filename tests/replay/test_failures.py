"""A fault in one query's analysis or replay is a gap with its id, and the rest goes on."""

from harvester.dialects import rules
from harvester.replay.analyses import Analyses, analyse
from harvester.replay.catalog import FirstCatalog
from harvester.replay.failures import Failures
from harvester.replay.pipeline import Replay
from tests.support.replays import logged, rows_of

LOG = ["create table t as select x from a", *["insert into u select faulty from t"] * 9, "drop table a"]


def test_a_query_that_fails_costs_only_itself():
    def analyser(task):
        if "faulty" in task.sql and not task.context.problem:
            raise KeyError(task.sql)
        return analyse(task)

    rows = (
        {"query_id": f"q{n}", "query": sql, "timestamp": f"2026-03-02T08:{n:02}Z", "session_id": ""}
        for n, sql in enumerate(LOG)
    )
    events, failures, attempts = [logged(row, "postgres") for row in rows], Failures(), []

    def attempt():
        postgres = rules("postgres")
        attempts.append(Replay(postgres, FirstCatalog.of(postgres, {}), Analyses(analyser), False))
        return [outcome.outcome for outcome in attempts[-1].run(failures.as_gaps(events))]

    assert failures.retried(attempt) == ["lineage", *["not_understood"] * 9, "none"]
    [gap] = rows_of(attempts[-1])["doubts"]
    assert {"db.public.u", "not_understood", "q9"} < set(gap.values())
    assert len(attempts) == 3  # and not one for each run
