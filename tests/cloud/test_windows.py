import json
import random
from datetime import UTC, datetime, timedelta

import pytest

from harvester.records import Pull
from harvester_connectors.polling.windows import Timing, Walk

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
NOON = datetime(2026, 6, 15, 12, tzinfo=UTC)
TIMING = Timing(retention=100 * DAY, overlap=3 * HOUR, daily_overlap=2 * DAY)


def walk_through(times, cursor=None, now=NOON, stop_after=10**6, **bounds):
    """The times that a pull reads, and its cursor as the lake would keep it."""
    walk, read = Walk(TIMING, Pull(now, **bounds), cursor or {}), []
    walk.skip_silence(lambda rest: min((t for t in times if rest.since <= t < rest.until), default=None))
    while (window := walk.window) and (stop_after := stop_after - 1) >= 0:
        found = [time for time in times if window.since <= time < window.until]
        read += found
        walk.advance(max(found, default=None))
    return read, json.loads(json.dumps(walk.cursor))


def test_the_first_pull_of_a_day_looks_further_back():
    _, cursor = walk_through([NOON - 9 * DAY, NOON - HOUR])
    late = [NOON - 3 * HOUR, NOON - 40 * HOUR]
    assert walk_through(late, cursor, NOON + HOUR)[0] == late[:1]
    assert sorted(walk_through(late, cursor, NOON + 13 * HOUR)[0]) == sorted(late)


def test_nothing_before_the_first_since_is_pulled_later():
    times = [NOON - 2 * HOUR, NOON - HOUR]
    _, cursor = walk_through(times, since=NOON - 1.5 * HOUR)
    assert walk_through(times, cursor)[0] == times[1:]


def test_the_cursor_does_not_jump_a_hole():
    times = [NOON - days * DAY for days in (20, 10, 1)]
    _, cursor = walk_through(times, until=NOON - 15 * DAY)
    read, cursor = walk_through(times, cursor, since=NOON - 2 * DAY)
    assert read == times[2:]
    assert times[1] in walk_through(times, cursor)[0]


def test_an_older_backfill_leaves_the_cursor():
    times = [NOON - 30 * DAY, NOON - HOUR]
    _, cursor = walk_through(times, since=NOON - DAY)
    read, cursor = walk_through(times, cursor, since=NOON - 40 * DAY, until=NOON - 20 * DAY)
    assert read == times[:1]
    assert walk_through(times, cursor)[0] == times[1:]


@pytest.mark.parametrize("repeat_since", [True, False])
def test_an_older_backfill_that_was_cut_short_goes_on(repeat_since):
    times = [NOON - days * DAY for days in range(30, 0, -1)]
    _, cursor = walk_through(times, since=NOON - DAY)
    first, cursor = walk_through(times, cursor, since=times[0], stop_after=10)
    second, cursor = walk_through(times, cursor, since=times[0] if repeat_since else None)
    assert first + second == times
    assert "resume" not in cursor


def test_a_window_is_halved_down_to_a_limit():
    walk = Walk(TIMING, Pull(NOON, since=NOON - DAY), {})
    widths = []
    while walk.narrow():
        widths.append(walk.window.until - walk.window.since)
    assert widths == [DAY / 2**times for times in range(1, 7)]


def test_a_cursor_behind_the_retention_is_a_gap_but_a_quiet_log_is_not():
    times = [NOON - 200 * DAY]
    _, behind = walk_through(times, now=NOON - 150 * DAY)
    _, quiet = walk_through(times, now=NOON - DAY)
    [notice] = Walk(TIMING, Pull(NOON), behind).warnings("LOG")
    assert notice.reason == "history_lost"
    assert "from 2026-01-16 to 2026-03-07" in notice.message
    assert not list(Walk(TIMING, Pull(NOON), quiet).warnings("LOG"))


@pytest.mark.parametrize("seed", range(30))
def test_no_row_is_lost_whatever_the_kills_and_bounds(seed):
    rng = random.Random(seed)
    arrivals = {
        (time := NOON + rng.uniform(-20, 10) * DAY): time + rng.uniform(0, 3) * HOUR for _ in range(300)
    }
    seen, cursor, now = set(), {}, NOON
    for number in range(40):
        now += rng.choice([0.1, 1, 5, 30]) * HOUR
        bounds = {"since": now - rng.uniform(0, 9) * DAY} if number and rng.random() < 0.3 else {}
        if rng.random() < 0.2:
            bounds["until"] = now - rng.uniform(0, 9) * DAY
        visible = [time for time, arrival in arrivals.items() if arrival <= now]
        read, cursor = walk_through(visible, cursor, now, rng.choice([1, 2, 99]), **bounds)
        seen.update(read)
    seen.update(walk_through(list(arrivals), cursor, now + 11 * DAY)[0])
    assert seen == set(arrivals)
