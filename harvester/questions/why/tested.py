"""Suspects among dbt's data tests: those that fail or warn on the value's path."""

from collections.abc import Iterator
from datetime import datetime

from harvester.lake.reader import Reader
from harvester.phrases import counted
from harvester.questions.records import query_rows
from harvester.questions.why.history import LOOKBACK
from harvester.questions.why.paths import Candidate, ValuePaths, first_arrival


def failed_tests(reader: Reader, paths: ValuePaths, at: datetime, until: datetime) -> Iterator[Candidate]:
    """`until` may be after `at`, since a test runs after the build that it judges."""
    values = {"tables": sorted({name for _, name in paths}), "since": at - LOOKBACK, "until": until}
    for system, table, column, test, began, status, rows in query_rows(
        __file__, "tested.sql", reader, "failing", **values
    ):
        reaching = [
            path
            for path in paths.get((system, table), ())
            if column is None or path.place.column_name in (None, column)
        ]
        if not reaching:
            continue
        built = reaching[0].history.last_run(began)
        reached = first_arrival(reaching, built.ended_at if built else min(began, reaching[0].cutoff))
        found = f", on {counted(rows, 'row')}" if rows else ""
        yield Candidate(
            reached.path if reached else reaching[0],
            "test_failed",
            began,
            reached.at if reached else None,
            [f"{test} {'warns' if status == 'warn' else 'fails'}{found}."],
            column=column,
            strength=(0.8 if status == "warn" else 1.0) * (1.0 if column else 0.8),
            moves_rows=False,
        )
