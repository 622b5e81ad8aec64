"""Suspects among a table's runs: a new writer, an unusual load, and a run that failed or did not come."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import groupby, pairwise

from harvester.questions.rhythm import Attempt, Volume
from harvester.questions.why.events import Event, first_arrival, when
from harvester.questions.why.history import TableHistory
from harvester.questions.why.trails import Trail

_SETTLING = timedelta(minutes=30)  # a table's first statements are all one build
_FAR = 1.5  # times the usual rows; lower than the report's, since something is known to be wrong
_WRITES_ROWS = {"insert", "update", "delete", "merge", "truncate", "copy", "create", "select", "replace"}
_EDITS = {"update", "delete", "truncate"}
_DAY = timedelta(days=1)


def newcomers(history: TableHistory) -> list[list[Attempt]]:
    """The runs of each writer that came after the table's routine was established."""
    writers = defaultdict(list)
    for run in history.runs:
        if run.verb in _WRITES_ROWS or run.rows_written:
            # Edited SQL is a new shape, so an unnamed writer is known by its account and what it does.
            writers[run.writer or (run.user_name, run.verb, history.statement(run).has_query)].append(run)
    return [runs for runs in writers.values() if not is_routine(history, runs)]


def is_routine(history: TableHistory, runs: list[Attempt]) -> bool:
    """Whether some runs began with the table's log, give or take their own cadence."""
    waited = runs[0].ended_at - _began(history, runs[0])
    later = next((run for run in runs if run.ended_at - runs[0].ended_at > _SETTLING), None)
    return waited <= (1.1 * (later.ended_at - runs[0].ended_at) if later else _SETTLING)


def _began(history: TableHistory, run: Attempt) -> datetime:
    """When the table had its first rows. Where its loads are not logged, a manual edit is its first write,
    and only its readers show that it was there before.
    """
    filled = (other for other in history.runs if not other.only_defines)
    first = next(filled, history.runs[0]).ended_at
    used = min(first, history.used_since or first)
    if run.user_name in history.regulars or run.verb == "copy":
        return used if run.verb == "update" else first
    return used if run.verb in _EDITS or run.ended_at - used > _DAY else first


def new_writers(history: TableHistory, trails: list[Trail]) -> Iterator[Event]:
    for runs in newcomers(history):
        for run in () if _stands_in(history, runs[0]) else runs:
            statement = history.statement(run)
            touched = [trail for trail in trails if _touches(history, run, trail)]
            reached = first_arrival(touched, run.ended_at, history.replaced_after(run.ended_at))
            if reached is None or (run.rows_written == 0 and run.verb == "update" and _counts(history)):
                continue
            trail, arrived_at = reached
            columns = statement.columns_set(run.table_name)
            who = run.writer or run.user_name or "Someone"
            did = f"{who} wrote it with {run.verb.upper()}, for the first time on {when(runs[0].ended_at)}."
            yield Event(
                trail,
                "new_writer",
                run.ended_at,
                trail.arrival(runs[0].ended_at) or arrived_at,
                [did],
                column=trail.place.column_name if columns else None,
                query_id=run.query_id,
                user_name=run.user_name,
                after=statement.template,
                moves_rows=columns is None,
            )
            break


def _stands_in(history: TableHistory, run: Attempt) -> bool:
    """Whether a new account only took the usual run's place. Then its edges say if anything changed."""
    if run.verb == "create":
        return True
    beat = next(
        (beat for beat in reversed(history.beats) if beat.written_at < run.ended_at - _SETTLING), None
    )
    if beat is None or abs(run.ended_at - beat.due_at) > beat.grace:
        return False
    same_kind = [
        other for other in history.runs if other.verb == run.verb and other.user_name != run.user_name
    ]
    alongside = any(abs(other.ended_at - run.ended_at) < beat.cadence / 2 for other in same_kind)
    return bool(same_kind) and not alongside


def _touches(history: TableHistory, run: Attempt, trail: Trail) -> bool:
    statement = history.statement(run)
    if trail.rows_only:
        return statement.columns_set(run.table_name) is None
    return statement.touches(run.table_name, trail.place.column_name)


def _counts(history: TableHistory) -> bool:
    """Whether a count of zero can be believed. An export may hold only the rows that were inserted."""
    return any(run.rows_written for run in history.runs if run.verb == "update")


def unusual_loads(history: TableHistory, trails: list[Trail]) -> Iterator[Event]:
    """One event for each streak of loads that are off in the same direction."""
    for direction, group in groupby(history.volumes, key=_direction):
        streak = list(group)
        first, last = streak[0], streak[-1]
        run = history.by_query.get(first.query_id)
        touched = [trail for trail in trails if run is None or _touches(history, run, trail)]
        if not direction or not (reached := first_arrival(touched, first.at, _mended_at(history, last))):
            continue
        counted = "It got" if run else "The catalog showed"
        again = f" So did the next {len(streak) - 1} loads." if len(streak) > 1 else ""
        yield Event(
            reached[0],
            "unusual_rows",
            first.at,
            reached[1],
            [f"{counted} {first.rows:,} rows, where about {first.usual_rows:,} is usual.{again}"],
            query_id=first.query_id,
            user_name=run.user_name if run else None,
            strength=_conviction(first),
            direction=direction,
        )


def repeated_loads(history: TableHistory, trails: list[Trail]) -> Iterator[Event]:
    """A job that adds rows ran again at once, as it never had: each count is usual, and the sum is not."""
    cadence = max((beat.cadence for beat in history.beats), default=timedelta(0))
    runs_before: Counter[str] = Counter()
    doubled = set()
    for first, again in pairwise(history.runs):
        shape = first.shape_id
        runs_before[shape] += 1
        if again.shape_id != shape or again.ended_at - first.ended_at > cadence / 2 or shape in doubled:
            continue
        doubled.add(shape)
        adds = again.verb == "insert" and again.rows_written != 0
        if not adds or runs_before[shape] <= 2 or history.statement(again).replaces(again.table_name):
            continue
        if reached := first_arrival(trails, again.ended_at, history.replaced_after(again.ended_at)):
            yield Event(
                reached[0],
                "unusual_rows",
                again.ended_at,
                reached[1],
                [f"The load of {when(first.ended_at)} ran a second time."],
                query_id=again.query_id,
                user_name=again.user_name,
                strength=0.8,
                direction=1,
            )


def _direction(volume: Volume) -> int:
    if not volume.is_unusual(_FAR):
        return 0
    return 1 if volume.rows > volume.usual_rows else -1


def _mended_at(history: TableHistory, volume: Volume) -> datetime | None:
    if volume.query_id is None:
        return next((later.at for later in history.volumes if later.at > volume.at), None)
    return history.replaced_after(volume.at)


def _conviction(volume: Volume) -> float:
    strength = 1.0 if volume.is_unusual(1.9) else 0.7
    return strength if volume.days_seen else 0.6 * strength  # a first weekend may just be quiet


def absences(history: TableHistory, trails: list[Trail]) -> Iterator[Event]:
    """The table was not as fresh as it usually is when it was read."""
    for trail in trails:
        if event := _failure(history, trail) or _silence(history, trail):
            yield event
            return


def _failure(history: TableHistory, trail: Trail) -> Event | None:
    failures = [
        failure
        for failure in history.failures
        if failure.started_at <= trail.horizon
        and _touches(history, failure, trail)
        and not _is_made_good(history, failure, trail.horizon)
    ]
    if not failures:
        return None
    first, good = failures[0], history.last_run(failures[0].ended_at)
    evidence = ["Its run failed." if len(failures) == 1 else f"Its last {len(failures)} runs failed."]
    if first.error:
        evidence.append(f"The error: {first.error}")
    if good:
        evidence.append(f"It was last written on {when(good.ended_at)}.")
    superseded = bool(history.runs_between(failures[-1].ended_at + _SETTLING, trail.horizon))
    return Event(
        trail,
        "run_failed",
        first.ended_at,
        None,
        evidence,
        query_id=first.query_id,
        user_name=first.user_name,
        strength=0.5 if superseded else 1.0,
        direction=-1,
    )


def _is_made_good(history: TableHistory, failure: Attempt, by: datetime) -> bool:
    """By the same writer, or by a rebuild."""
    return any(
        run.verb == "create"
        or (failure.writer is not None and run.writer == failure.writer)
        or (run.user_name, run.verb) == (failure.user_name, failure.verb)
        for run in history.runs_between(failure.ended_at, by)
    )


def _silence(history: TableHistory, trail: Trail) -> Event | None:
    beat = history.overdue(trail.horizon)
    if beat is None:
        return None
    evidence = [
        f"A run was due at {when(beat.due_at)}, and the last before it was at {when(beat.written_at)}."
    ]
    late = history.last_run(beat.next_at) if beat.next_at else None
    if late and late.ended_at - beat.due_at < beat.cadence - beat.grace:
        evidence.append(f"It came at {when(late.ended_at)}, too late for the tables that read it.")
    else:
        late = None
    unseen_weekend = not beat.measured and beat.due_at.isoweekday() > 5 >= beat.written_at.isoweekday()
    return Event(
        trail,
        "run_late" if late else "run_missed",
        beat.due_at,
        None,
        evidence,
        query_id=late.query_id if late else None,
        user_name=late.user_name if late else None,
        strength=(1.0 if beat.regular else 0.6) * (0.8 if unseen_weekend and not late else 1.0),
        direction=-1,
    )
