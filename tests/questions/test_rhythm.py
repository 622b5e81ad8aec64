import random
from datetime import UTC, datetime, timedelta

import pytest

from harvester.lake.reader import open_reader
from harvester.questions.rhythm import HISTORY, WriteLog
from tests.support.lakes import Warehouse

START = datetime(2026, 3, 2, tzinfo=UTC)  # a Monday
END = START + timedelta(days=31, hours=12)  # a Thursday


def schedules(rng, day):
    """Each table's loads on a day, as (hour, rows)."""
    weekend, last = day % 7 > 4, day == 31
    noisy = round(10_000 * rng.uniform(0.8, 1.2))
    yield "quiet_weekends", [(3, noisy // 10 if weekend else noisy)]
    yield "busy_mondays", [(3, noisy * 5 if day % 7 == 0 else noisy)]
    yield "weekdays_only", [] if weekend else [(3 + rng.random() / 4, noisy)]
    yield "office_hours", [] if weekend else [(hour, noisy * (hour - 8) ** 2) for hour in range(9, 13)]
    yield "weekly", [(5, noisy)] if day % 7 == 1 else []
    yield "trickle", [(4, rng.randrange(8))]
    yield "a_tenth", [(3, noisy // 10 if weekend or last else noisy)]
    yield "missed", [] if last else [(3, noisy)]
    yield "young", [(3, noisy if not last else 5)] if day > 27 else []


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    warehouse, rng = Warehouse(tmp_path_factory.mktemp("month")), random.Random(1)
    for day in range(32):
        for table, loads in schedules(rng, day):
            for hour, rows in loads:
                at = START + timedelta(days=day, hours=hour)
                warehouse.run(f"truncate table {table}", at=at, rows_written=0)
                warehouse.run(f"insert into {table} select x from source", rows_written=rows)
    warehouse.harvest()
    with open_reader(warehouse.lake) as opened:
        yield opened


def writes(reader, tables=None):
    return WriteLog(reader, START - HISTORY, END, tables)


def tables(records):
    return [record.table_name.rpartition(".")[2].lower() for record in records]


def test_only_the_load_at_a_tenth_is_unusual_in_the_whole_month(reader):
    found = [volume for volume in writes(reader).volumes(START) if volume.measured and volume.is_unusual()]
    assert tables(found) == ["a_tenth"]
    assert found[0].at.date() == END.date() and 8_000 < found[0].usual_rows < 12_000


def test_only_the_missed_run_is_late_in_the_whole_month(reader):
    [late] = [due for due in writes(reader).due_times(START) if due.is_late(END)]
    assert tables([late]) == ["missed"]
    assert (late.due_at, late.cadence) == (
        END.replace(hour=3),
        pytest.approx(timedelta(days=1), abs=timedelta(minutes=2)),
    )


def test_under_a_week_of_history_is_not_measured(reader):
    young = writes(reader, ["DB.PUBLIC.YOUNG"])
    records = [*young.volumes(START), *young.due_times(START)]
    assert records and not any(record.measured for record in records)
