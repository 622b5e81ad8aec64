"""Loads of an unusual size where, as on PostgreSQL, only the catalog has counts."""

from tests.holes.source import at, catalog, log, pull
from tests.support.cli import cli


def test_a_short_load_shows_in_the_counts_around_it():
    batches, total = [], 100_000
    for day in range(10):
        rows = 20 if day == 9 else 500
        total += rows
        loads = [f"insert into {name} select a from feed" for name in ("appended", "refilled", "steady")]
        batches.append(
            log(
                day,
                1,
                "truncate refilled",
                *loads,
                "create or replace table copied as select a from refilled",
            )
        )
        counts = {"APPENDED": total, "REFILLED": rows, "COPIED": rows, "STEADY": 500 * day}
        if day not in (3, 4, 5):  # three loads that one harvest counts are no large one
            batches.append(catalog({name: {"row_count": n} for name, n in counts.items()}, at(day, 2)))
    pull(*batches)
    report = cli("report", "--lake", "lake", "--format", "json").json
    assert {(a["table_name"], a["rows"], a["usual_rows"], a["follows"]) for a in report["anomalies"]} == {
        ("DW.PUBLIC.APPENDED", 20, 500, None),
        ("DW.PUBLIC.REFILLED", 20, 500, None),
        ("DW.PUBLIC.COPIED", 20, 500, "DW.PUBLIC.REFILLED"),
    }
