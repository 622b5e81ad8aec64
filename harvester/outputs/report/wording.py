"""Findings in words."""

from collections.abc import Iterable
from datetime import datetime

from harvester.outputs.answers.copies import form_of
from harvester.outputs.coverage import percent
from harvester.phrases import counted, few, minute
from harvester.questions.gaps import Gap
from harvester.questions.records import Place
from harvester.questions.report.answer import Anomaly, Break, Failure, SourceStatus, UntaggedCopy

ARROW = " → "
_MOST_NAMES = 5
_UNITS = (("day", 86_400), ("hour", 3_600), ("minute", 60))


def age(seconds: int) -> str:
    for unit, size in _UNITS:
        if seconds >= 2 * size:
            return counted(seconds // size, unit)
    return "a minute"


def some(names: Iterable[str]) -> str:
    return few(names, _MOST_NAMES)


def name_of(system: str, table_name: str, column_name: str | None = None) -> str:
    return Place(system, table_name, column_name).name


def what_broke(cause: Break) -> str:
    """It follows the name."""
    if cause.change == "type_changed":
        return f"changed its type from {cause.before or 'another'} to {cause.after}"
    if cause.cascade:
        return "was dropped by a CASCADE"
    return f"was renamed to {cause.after}" if cause.change.endswith("renamed") else "was dropped"


def who_read(cause: Break) -> str:
    """Those that fail come first."""
    readers = sorted(cause.readers, key=lambda reader: not reader.failing)
    return some(f"{r.user_name or 'an unnamed user'}{' (failing)' * r.failing}" for r in readers)


def what_failed(failure: Failure) -> str:
    """It follows the table's name."""
    if failure.kind == "test":
        return f"fails {failure.writer}"
    who = failure.writer or failure.user_name or "a regular job"
    return f"could not be {'written' if failure.kind == 'write' else 'read'} by {who}"


def how_often(failure: Failure) -> str:
    again = f"; {failure.times:,} failures since {minute(failure.at)}" * (failure.times > 1)
    worked = f"; it last worked on {minute(failure.last_worked)}" if failure.last_worked else ""
    return who_and_when(failure.last_failed, failure.user_name, failure.query_id) + again + worked


def who_and_when(at: datetime | None, user_name: str | None, query_id: str | None) -> str:
    if query_id is None:
        return f"Seen {minute(at)} UTC" if at else ""
    return f"{minute(at)} UTC{f' by {user_name}' if user_name else ''}, query {query_id}"


def what_is_unusual(anomaly: Anomaly) -> str:
    if anomaly.kind == "late":
        return f"is late: due {minute(anomaly.at)} UTC, last written {minute(anomaly.last_written)}"
    if anomaly.kind == "emptied":
        return "was truncated, and has not been loaded since"
    if anomaly.kind == "constant":
        return "has another constant in its filters or joins"
    if anomaly.kind == "slow":
        return (
            f"took {_duration(anomaly.seconds)} to write, where {_duration(anomaly.usual_seconds)} is usual"
        )
    after = ", after a constant in its filters or joins changed" * anomaly.constant_changed
    return f"got {counted(anomaly.rows or 0, 'row')}, where {anomaly.usual_rows:,} is usual{after}"


def _duration(seconds: float | None) -> str:
    unit, size = next(
        (pair for pair in (("h", 3_600), ("min", 60)) if (seconds or 0) >= 2 * pair[1]), ("s", 1)
    )
    return f"{round((seconds or 0) / size, 1):g} {unit}"


def what_may_be_hidden(gaps: Iterable[Gap]) -> str:
    """Empty if no gap could hide more of what lies downstream."""
    return few(sorted({f"{gap.table_name or 'an unknown table'} ({gap.reason})" for gap in gaps}), 3)


def what_ails(source: SourceStatus) -> str:
    if source.status == "failed":
        return "failed"
    return f"has gone quiet: its newest statement is {age(source.lag_seconds or 0)} old"


def what_it_holds(copy: UntaggedCopy) -> str:
    if copy.unload:
        return f"{'possibly got' if copy.any_column else 'got'} an unload of {copy.tag} data"
    return f"{'possibly holds' if copy.any_column else 'holds'} {copy.tag} data, and is not tagged"


def what_form(copy: UntaggedCopy) -> str:
    return form_of(copy.transform, copy.any_column) + ", in development" * bool(copy.copy_of)


def fall(before: float, after: float) -> str:
    """With as many digits as it takes to tell the two apart."""
    digits = next((n for n in range(1, 8) if percent(before, n) != percent(after, n)), 8)
    return f"fell from {percent(before, digits)} to {percent(after, digits)}"
