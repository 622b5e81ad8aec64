from datetime import datetime

import pytest

from harvester.config.cron import parse_cron
from harvester.operation.triggers import CrontabTrigger


def firings(expression, after, count, zone="UTC"):
    trigger = CrontabTrigger(expression, zone)
    moment, found = datetime.fromisoformat(after + "Z"), []
    for _ in range(count):
        moment = trigger.get_next_fire_time(moment, moment)
        found.append(moment.strftime("%m-%d %H:%M:%S").removesuffix(":00"))
    return found


# 2026-11-02 is a Monday.
@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("0 6 * * 0", ["11-08 06:00", "11-15 06:00"]),
        ("0 6 * * 7", ["11-08 06:00", "11-15 06:00"]),
        ("0 6 * * 1", ["11-02 06:00", "11-09 06:00"]),
        ("0 6 * * FRI-sun", ["11-06 06:00", "11-07 06:00", "11-08 06:00", "11-13 06:00"]),
        ("0 6 * * 6-0", ["11-07 06:00", "11-08 06:00", "11-14 06:00"]),
        ("0 6 * * sun-sun", ["11-08 06:00", "11-15 06:00"]),
        ("0 6 * * */3", ["11-04 06:00", "11-07 06:00", "11-08 06:00"]),
        ("0 6 5 * 2", ["11-03 06:00", "11-05 06:00", "11-10 06:00"]),
        ("0 6 */2 * 2", ["11-03 06:00", "11-17 06:00"]),
        ("0 6 31 nov 2", ["11-03 06:00"]),
        ("10-50/20 * * * *", ["11-02 00:10", "11-02 00:30", "11-02 00:50", "11-02 01:10"]),
        ("*/20 * * * * *", ["11-02 00:00:20", "11-02 00:00:40", "11-02 00:01"]),
        ("@monthly", ["12-01 00:00", "01-01 00:00"]),
    ],
)
def test_an_expression_means_what_cron_means(expression, expected):
    assert firings(expression, "2026-11-02T00:00", len(expected)) == expected


@pytest.mark.parametrize("expression", ["30 2 * * *", "0 30 2 * * *"])
def test_a_daily_job_runs_once_on_the_nights_that_the_clocks_change(expression):
    back = firings(expression, "2026-10-24T12:00", 2, "Europe/Berlin")
    forward = firings(expression, "2026-03-28T12:00", 2, "Europe/Berlin")
    assert back == ["10-25 00:30", "10-26 01:30"]
    assert forward == ["03-29 01:30", "03-30 00:30"]


def test_a_start_in_the_repeated_hour_does_not_run_the_job_again():
    assert firings("30 2 * * *", "2026-10-25T01:10", 1, "Europe/Berlin") == ["10-26 01:30"]


@pytest.mark.parametrize("day", ["03-29", "10-25"])
def test_an_hourly_job_keeps_its_pace_when_the_clocks_change(day):
    found = firings("15 * * * *", f"2026-{day}T00:00", 3, "Europe/Berlin")
    assert found == [f"{day} 00:15", f"{day} 01:15", f"{day} 02:15"]


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("0 6 * *", "five fields"),
        ("60 * * * *", "not a valid minute"),
        ("*/0 * * * *", "not a valid minute"),
        ("0 9-5 * * *", "backwards"),
        ("0 0 30 2 *", "never comes"),
        ("0 0 * * someday", "not a valid day of the week"),
    ],
)
def test_a_wrong_expression_is_refused(expression, cause):
    with pytest.raises(ValueError, match=cause):
        parse_cron(expression)
