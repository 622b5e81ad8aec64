"""Putting breaks, failures and anomalies in the order of the harm that they do."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec.structs import replace

from harvester.lake.reader import Reader
from harvester.questions.report.answer import Anomaly, Break, Failure
from harvester.questions.report.causes import downstream

Cause = TypeVar("Cause", bound=Break | Failure | Anomaly)
_MOST_WALKS = 20


def by_harm(reader: Reader, found: Sequence[Cause]) -> tuple[Cause, ...]:
    """The gravest first, and with what lies downstream of them. Equals keep their order."""
    ranked = sorted(found, key=_harm, reverse=True)
    walked = [replace(cause, downstream=downstream(reader, cause)) for cause in ranked[:_MOST_WALKS]]
    return (*sorted(walked, key=_harm, reverse=True), *ranked[_MOST_WALKS:])


def _harm(cause: Break | Failure | Anomaly) -> tuple[int, ...]:
    reach = (len(cause.downstream.dashboards), len(cause.downstream.tables)) if cause.downstream else (0, 0)
    if isinstance(cause, Break):
        users = len(cause.dependants) + len(cause.readers) + len(cause.routines)
        return any(reader.failing for reader in cause.readers), *reach, users
    if isinstance(cause, Failure):
        return not cause.follows, cause.kind == "write", *reach, cause.times
    return cause.kind != "slow", not cause.follows, cause.is_empty, *reach
