"""How fresh each source is."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from harvester.lake.reader import Reader
from harvester.lake.store import Store
from harvester.questions.places import log_periods
from harvester.questions.records import query_rows
from harvester.questions.report.answer import SourceStatus

_STATE = "pulls"
_LEAST_SILENCE = timedelta(hours=30)  # a nightly job, and the warehouse's delay in logging it

_rows = partial(query_rows, __file__, "report.sql")


class HarvestAttempt(NamedTuple):
    """A harvest of the configured sources."""

    at: datetime
    succeeded: Sequence[str] = ()
    refusal: str | None = None  # why it could not start or commit


def sources(reader: Reader, configured: Collection[str], now: datetime) -> list[SourceStatus]:
    """With none `configured`, all that the lake has pulled count. Those in trouble come first."""
    kept = reader.store.read_state(_STATE) or {}
    pulls, found = kept.get("successes", {}), []
    if kept.get("refusal") and datetime.fromisoformat(kept["at"]) <= now:
        found.append(SourceStatus("(all)", None, "failed", None, None, None, kept["refusal"]))
    for name, state in reader.manifest.sources.items():
        if name in configured or not configured:
            noted = [time for time in map(_time, (state.get("last_success"), pulls.get(name))) if time]
            found.append(_pulled(reader, name, state, max((t for t in noted if t <= now), default=None), now))
    pulled = {name for source in found for name in (source.name, source.system)}
    committed = reader.manifest.committed_at
    found += [
        SourceStatus(log.system, log.system, "manual", committed, log.log_to, _lag(log.log_to, now), None)
        for log in log_periods(reader)
        if log.system not in pulled
    ]
    return sorted(found, key=lambda source: (not source.in_trouble, source.name))


def note_attempt(store: Store, attempt: HarvestAttempt) -> None:
    """A harvest that finds nothing new, or is refused, commits nothing. So this is kept as side state."""
    at = attempt.at.isoformat()
    successes = (store.read_state(_STATE) or {}).get("successes", {}) | dict.fromkeys(attempt.succeeded, at)
    store.write_state(_STATE, {"at": at, "successes": successes, "refusal": attempt.refusal})


def _pulled(
    reader: Reader, name: str, state: Mapping[str, Any], last_success: datetime | None, now: datetime
) -> SourceStatus:
    system, error, newest = state.get("system"), state.get("error"), _time(state.get("newest"))
    status = "failed" if error else "quiet" if newest and _is_quiet(reader, system, newest, now) else "ok"
    return SourceStatus(name, system, status, last_success, newest, _lag(newest, now), error)


def _lag(newest: datetime | None, now: datetime) -> int | None:
    return max(int((now - newest).total_seconds()), 0) if newest else None


def _is_quiet(reader: Reader, system: str | None, newest: datetime, now: datetime) -> bool:
    """Silent for half as long again as it has been before, so that an idle weekend is learned."""
    if now - newest <= _LEAST_SILENCE:
        return False
    ((hours,),) = _rows(reader, "longest_silence", system=system, newest=newest)
    return now - newest > timedelta(hours=1.5 * (hours or 0))


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
