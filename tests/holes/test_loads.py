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


def test_a_short_load_of_a_partitioned_table_shows_however_it_gets_there():
    tables = ("routed", "direct", "redone", "attached")
    batches = [log(-1, 0, *(f"create table {name} (a int) partition by list (a)" for name in tables))]
    total = 100_000
    for day in range(10):
        total += 20 if day == 9 else 500
        made = (f"create table {name}_{day} partition of {name} for values in ({day})" for name in tables[:3])
        statements = [
            *made,
            "insert into routed select a from feed",
            f"insert into direct_{day} select a from feed",
            f"truncate redone_{day}",
            f"insert into redone_{day} select a from feed",
            f"create table attached_{day} as select a from feed",
            f"alter table attached attach partition attached_{day} for values in ({day})",
        ]
        batches.append(log(day, 1, *statements))
        batches.append(catalog({name: {"row_count": total, "column": "a"} for name in tables}, at(day, 2)))
    # To empty an old partition leaves no table empty.
    batches += [log(9, 3, "truncate routed_0"), log(9, 6, "select 1")]
    pull(*batches, dialect="postgres")
    report = cli("report", "--lake", "lake", "--format", "json").json
    assert {
        (a["table_name"].rpartition(".")[2], a["rows"], a["usual_rows"]) for a in report["anomalies"]
    } == {(name, 20, 500) for name in tables}
