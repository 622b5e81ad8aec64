"""How fresh each source is."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import astuple

from harvester.errors import HarvesterError
from harvester.lake.manifest import DATA_NAME, read_manifest
from harvester.lake.reader import Reader
from harvester.lake.store import Store
from harvester.questions.places import log_periods
from harvester.questions.records import query_rows
from harvester.questions.report.answer import SourceStatus

_STATE = "pulls"
_FACTS = ("runs", "listings", "table_stats")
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
    found += [
        SourceStatus(name, name, "manual", _last_fed(reader, name), newest, _lag(newest, now), None)
        for name, _, newest in map(astuple, log_periods(reader))
        if name not in pulled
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


def _last_fed(reader: Reader, system: str) -> datetime | None:
    """When a harvest last brought a system facts. None if retention has removed that snapshot."""
    manifest = reader.manifest
    with suppress(HarvesterError):
        while paths := [f.path for f in manifest.files if f.system == system and f.table in _FACTS]:
            wrote = read_manifest(reader.store, max(int(re.findall(DATA_NAME, path)[0]) for path in paths))
            if "statements_read" in wrote.counts:
                return wrote.committed_at
            manifest = read_manifest(reader.store, wrote.snapshot_id - 1)  # it only rewrote them
    return None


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
