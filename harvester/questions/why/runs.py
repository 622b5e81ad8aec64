"""Suspects among a table's runs: a new writer, an unusual load, and a run that failed or did not come."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import groupby, pairwise

from harvester.phrases import minute
from harvester.questions.rhythm import LoggedWrite, Volume
from harvester.questions.why.history import TableHistory
from harvester.questions.why.paths import Candidate, ValuePath, first_arrival
from harvester.scripts.verbs import ADDING_VERBS, EDITING_VERBS

_SETTLING = timedelta(minutes=30)  # a table's first statements are all one build
_FAR = 1.5  # times the usual rows; lower than the report's, since something is known to be wrong
_WRITES_ROWS = ADDING_VERBS | EDITING_VERBS | {"CREATE", "SELECT"}  # as in AS SELECT, and SELECT INTO
_DAY = timedelta(days=1)


def newcomers(history: TableHistory) -> list[list[LoggedWrite]]:
    """The runs of each writer that came after the table's routine was established."""
    writers = defaultdict(list)
    for run in history.runs:
        if run.verb.upper() in _WRITES_ROWS or run.rows_written:
            # Edited SQL is a new shape, so an unnamed writer is known by its account and what it does.
            writers[run.writer or (run.user_name, run.verb, history.statement(run).has_query)].append(run)
    return [runs for runs in writers.values() if not is_routine(history, runs)]


def is_routine(history: TableHistory, runs: list[LoggedWrite]) -> bool:
    """Whether some runs began with the table's log, give or take their own cadence."""
    waited = runs[0].ended_at - _began(history, runs[0])
    later = next((run for run in runs if run.ended_at - runs[0].ended_at > _SETTLING), None)
    return waited <= (1.1 * (later.ended_at - runs[0].ended_at) if later else _SETTLING)


def _began(history: TableHistory, run: LoggedWrite) -> datetime:
    """When the table had its first rows. Where its loads are not logged, a manual edit is its first write,
    and only its readers show that it was there before.
    """
    filled = (other for other in history.runs if not other.only_defines)
    first = next(filled, history.runs[0]).ended_at
    used = min(first, history.used_since or first)
    if run.user_name in history.regulars or run.verb == "copy":
        return used if run.verb == "update" else first
    return used if run.verb.upper() in EDITING_VERBS or run.ended_at - used > _DAY else first


def new_writers(history: TableHistory, paths: list[ValuePath]) -> Iterator[Candidate]:
    for runs in newcomers(history):
        for run in () if _stands_in(history, runs[0]) else runs:
            statement = history.statement(run)
            touched = [path for path in paths if _touches(history, run, path)]
            reached = first_arrival(touched, run.ended_at, history.replaced_after(run.ended_at))
            if reached is None or (run.rows_written == 0 and run.verb == "update" and _counts(history)):
                continue
            path, arrived_at = reached
            columns = statement.columns_set(run.table_name)
            who = run.writer or run.user_name or "Someone"
            did = f"{who} wrote it with {run.verb.upper()}, for the first time on {minute(runs[0].ended_at)}."
            yield Candidate(
                path,
                "new_writer",
                run.ended_at,
                path.arrival(runs[0].ended_at) or arrived_at,
                [did],
                column=path.place.column_name if columns else None,
                query_id=run.query_id,
                user_name=run.user_name,
                after=statement.template,
                moves_rows=columns is None,
            )
            break


def _stands_in(history: TableHistory, run: LoggedWrite) -> bool:
    """Whether a new account only took the usual run's place. Then its edges say if anything changed."""
    if run.verb == "create":
        return True
    due = next(
        (due for due in reversed(history.due_times) if due.written_at < run.ended_at - _SETTLING), None
    )
    if due is None or abs(run.ended_at - due.due_at) > due.grace:
        return False
    same_kind = [
        other for other in history.runs if other.verb == run.verb and other.user_name != run.user_name
    ]
    alongside = any(abs(other.ended_at - run.ended_at) < due.cadence / 2 for other in same_kind)
    return bool(same_kind) and not alongside


def _touches(history: TableHistory, run: LoggedWrite, path: ValuePath) -> bool:
    statement = history.statement(run)
    if path.rows_only:
        return statement.columns_set(run.table_name) is None
    return statement.touches(run.table_name, path.place.column_name)


def _counts(history: TableHistory) -> bool:
    """Whether a count of zero can be believed. An export may hold only the rows that were inserted."""
    return any(run.rows_written for run in history.runs if run.verb == "update")


def unusual_loads(history: TableHistory, paths: list[ValuePath]) -> Iterator[Candidate]:
    """One candidate for each streak of loads that are off in the same direction."""
    for direction, group in groupby(history.volumes, key=_direction):
        streak = list(group)
        first, last = streak[0], streak[-1]
        run = history.by_query.get(first.query_id)
        touched = [path for path in paths if run is None or _touches(history, run, path)]
        if not direction or not (reached := first_arrival(touched, first.at, _mended_at(history, last))):
            continue
        counted = "It got" if run else "The catalog showed"
        again = f" So did the next {len(streak) - 1} loads." if len(streak) > 1 else ""
        yield Candidate(
            reached.path,
            "unusual_rows",
            first.at,
            reached.at,
            [f"{counted} {first.rows:,} rows, where about {first.usual_rows:,} is usual.{again}"],
            query_id=first.query_id,
            user_name=run.user_name if run else None,
            strength=_conviction(first),
            direction=direction,
        )


def repeated_loads(history: TableHistory, paths: list[ValuePath]) -> Iterator[Candidate]:
    """A job that adds rows ran again at once, as it never had: each count is usual, and the sum is not."""
    cadence = max((due.cadence for due in history.due_times), default=timedelta(0))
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
        if reached := first_arrival(paths, again.ended_at, history.replaced_after(again.ended_at)):
            yield Candidate(
                reached.path,
                "unusual_rows",
                again.ended_at,
                reached.at,
                [f"The load of {minute(first.ended_at)} ran a second time."],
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


def absences(history: TableHistory, paths: list[ValuePath]) -> Iterator[Candidate]:
    """The table was not as fresh as it usually is when it was read."""
    for path in paths:
        if candidate := _failure(history, path) or _silence(history, path):
            yield candidate
            return


def _failure(history: TableHistory, path: ValuePath) -> Candidate | None:
    failures = [
        failure
        for failure in history.failures
        if failure.started_at <= path.horizon
        and _touches(history, failure, path)
        and not _is_made_good(history, failure, path.horizon)
    ]
    if not failures:
        return None
    first, good = failures[0], history.last_run(failures[0].ended_at)
    evidence = ["Its run failed." if len(failures) == 1 else f"Its last {len(failures)} runs failed."]
    if first.error:
        evidence.append(f"The error: {first.error}")
    if good:
        evidence.append(f"It was last written on {minute(good.ended_at)}.")
    superseded = bool(history.runs_between(failures[-1].ended_at + _SETTLING, path.horizon))
    return Candidate(
        path,
        "run_failed",
        first.ended_at,
        None,
        evidence,
        query_id=first.query_id,
        user_name=first.user_name,
        strength=0.5 if superseded else 1.0,
        direction=-1,
    )


def _is_made_good(history: TableHistory, failure: LoggedWrite, by: datetime) -> bool:
    """By the same writer, or by a rebuild."""
    return any(
        run.verb == "create"
        or (failure.writer is not None and run.writer == failure.writer)
        or (run.user_name, run.verb) == (failure.user_name, failure.verb)
        for run in history.runs_between(failure.ended_at, by)
    )


def _silence(history: TableHistory, path: ValuePath) -> Candidate | None:
    due = history.overdue(path.horizon)
    if due is None:
        return None
    evidence = [
        f"A run was due at {minute(due.due_at)}, and the last before it was at {minute(due.written_at)}."
    ]
    late = history.last_run(due.next_at) if due.next_at else None
    if late and late.ended_at - due.due_at < due.cadence - due.grace:
        evidence.append(f"It came at {minute(late.ended_at)}, too late for the tables that read it.")
    else:
        late = None
    unseen_weekend = not due.measured and due.due_at.isoweekday() > 5 >= due.written_at.isoweekday()
    return Candidate(
        path,
        "run_late" if late else "run_missed",
        due.due_at,
        None,
        evidence,
        query_id=late.query_id if late else None,
        user_name=late.user_name if late else None,
        strength=(1.0 if due.regular else 0.6) * (0.8 if unseen_weekend and not late else 1.0),
        direction=-1,
    )
