"""A harvest: pull each source, take in what it gives, replay, commit."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from harvester import declared
from harvester.config import Config
from harvester.errors import HarvesterError, SourceError
from harvester.harvest import bookkeeping
from harvester.harvest.code_owners import code_owners
from harvester.harvest.engine_key import engine_key
from harvester.harvest.intake import Intake
from harvester.harvest.pipes import repeatable
from harvester.harvest.replaying import replay_system
from harvester.harvest.request import HarvestRequest, Progress, Summary
from harvester.harvest.sources import Source, sources_of
from harvester.harvest.systems import Systems
from harvester.harvest.tallies import spare
from harvester.harvest.workers import WorkerPool
from harvester.harvest.workers.child import GC_THRESHOLDS
from harvester.lake.key import VARIABLE, storing
from harvester.lake.manifest import newest_manifest
from harvester.lake.racing import until_committed
from harvester.lake.store import open_store
from harvester.lake.transaction import Transaction
from harvester.masking.messages import mask_message
from harvester.records import Batch, Cursor, Notice, Pull, Statements

__all__ = ["HarvestRequest", "Summary", "harvest", "plan"]

_NOT_COMPARED = Notice(
    "Some constants could not be compared with those of the lake's earlier key, and count as the same.",
    f"From now on a change in them shows again. Keep the lake's state/key, or give one key in {VARIABLE}.",
)
_FIRST_FORMAT = Notice(
    "This lake is of format 1, which stored some values that are now hidden.",
    "Run `harvester forget` once to remove them.",
)


def harvest(config: Config, request: HarvestRequest, progress: Progress | None = None) -> Summary:
    sources = [repeatable(source, config, request) for source in sources_of(config, request)]
    summary, tell = Summary(), progress or (lambda _: None)
    analysis = config.analysis
    pool = WorkerPool(request.workers or analysis.workers, analysis.time_limit, analysis.dask_scheduler)

    def attempt(txn: Transaction) -> None:
        # Starting again from the winner's snapshot loses and doubles nothing.
        summary.notices, summary.failed_sources = [], []
        _Harvest(txn, config, request, pool, summary, tell).run(sources)

    with pool, _rare_collections():
        until_committed(
            open_store(request.lake),
            config.memory_limit,
            attempt,
            on_loss=lambda: tell("another run committed first; starting again"),
        )
    return summary


def plan(config: Config, request: HarvestRequest) -> Iterator[tuple[str | None, list[str]]]:
    """What each source would be asked for."""
    manifest = newest_manifest(open_store(request.lake))
    for source in sources_of(config, request):
        state = manifest.sources.get(source.name or "", {}) if manifest else {}
        yield source.name, list(source.connector.plan(_pull(request, state)))


def _pull(request: HarvestRequest, state: dict[str, Any]) -> Pull:
    return Pull(datetime.now(UTC), state.get("cursor") or {}, request.since, request.until)


@contextmanager
def _rare_collections() -> Iterator[None]:
    thresholds = gc.get_threshold()
    gc.set_threshold(*GC_THRESHOLDS)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


class _Harvest:
    def __init__(
        self,
        txn: Transaction,
        config: Config,
        request: HarvestRequest,
        pool: WorkerPool,
        summary: Summary,
        progress: Progress,
    ) -> None:
        self._txn, self._config, self._request = txn, config, request
        self._pool, self._summary, self._progress = pool, summary, progress
        known = txn.db.execute(f"SELECT system, dialect FROM {txn.scan('systems')}").fetchall()
        self._systems = Systems(dict(known), config, any(file.table == "runs" for file in txn.files))
        self._states: dict[str, dict[str, Any]] = {
            name: dict(state) for name, state in (txn.base.sources if txn.base else {}).items()
        }
        self._intake = self._new_intake()

    def _new_intake(self) -> Intake:
        return Intake(self._txn, self._config, self._systems, self._request.now or datetime.now(UTC))

    def run(self, sources: list[Source]) -> None:
        if (
            self._txn.base
            and self._txn.base.format_version == 1
            and _FIRST_FORMAT not in self._summary.notices
        ):
            self._summary.notices.append(_FIRST_FORMAT)
        for source in sources:
            self._intake.last_system = None
            self._pull(source, is_alone=len(sources) == 1)
        self._commit()

    def _pull(self, source: Source, is_alone: bool) -> None:
        state = self._states.setdefault(source.name, {}) if source.name else {}
        pull, notices, rows = _pull(self._request, state), list[Notice](), 0
        state |= {"system": source.system, "last_attempt": pull.now.isoformat(), "error": None}
        try:
            for batch in _batches(source, pull, is_alone):
                if isinstance(batch, Notice):
                    notices.append(batch)
                elif isinstance(batch, Cursor):
                    notices += self._intake.keep(source)
                    state["cursor"] = batch.value
                    if batch.more:
                        catalogs, self._intake.live_catalogs = self._intake.live_catalogs, []
                        self._commit()
                        self._intake = self._new_intake()
                        self._intake.live_catalogs = catalogs  # they are held against the whole log
                else:
                    self._intake.add(batch, source)
                    if isinstance(batch, Statements):
                        rows += len(batch.rows)
                        self._progress(f"{source.name or 'files'}: read {rows:,} statements")
            state["last_success"] = pull.now.isoformat()
        except SourceError as error:
            self._intake.discard()
            notices.append(Notice(error.cause, error.remedy, reason="source_failed", failed=True))
        notices += self._intake.keep(source, failed=any(notice.failed for notice in notices))
        self._close(source, state, notices, pull.now)

    def _close(self, source: Source, state: dict[str, Any], notices: list[Notice], now: datetime) -> None:
        system, notices = self._intake.last_system, self._intake.forgotten.json(notices)
        state["system"] = system.name if system else source.system
        if failures := [notice.message for notice in notices if notice.failed]:
            state["error"] = " ".join(failures)
            self._summary.failed_sources.append(source.name or "files")
        if source.name or any(notice.reason for notice in notices):
            bookkeeping.store_source_gaps(self._txn, source.name or "", state["system"] or "", notices, now)
        while self._intake.catalog_file_gaps:
            name, gaps = self._intake.catalog_file_gaps.popitem()
            bookkeeping.store_source_gaps(self._txn, f"(catalog files of {name})", name, gaps, now)
            notices = notices + gaps
        prefix = f"{source.name}: " if source.name else ""
        self._summary.notices += [
            Notice(prefix + n.message, n.remedy, n.reason, n.table, n.failed) for n in dict.fromkeys(notices)
        ]

    def _commit(self) -> None:
        txn, intake, summary = self._txn, self._intake, self._summary
        intake.store()
        if self._config.file and declared.store_labels(txn, intake.forgotten.json(self._config.labels())):
            intake.judge_anew()
        for changed in intake.changed.values():
            replay_system(
                txn, changed.system, changed.earliest, changed.first_listed, self._pool, self._progress
            )
        for system, since in intake.drop_deleted():
            replay_system(txn, system, since, (), self._pool, self._progress)
        notices = declared.publish(txn, self._config, engine_key())
        notices = [*notices, *self._store_code_owners()]
        spare(txn)
        if not self._request.system:
            notices = [*notices, *self._systems.possible_doubles()]
        counts = bookkeeping.count_outcomes(txn, intake.changed.values(), intake.statements.first_position)
        counts["seen_before"] = intake.counts["statements_read"] - counts.total()
        counts.update(intake.counts)
        counts.update(bookkeeping.count_ended(txn, intake.changed.values()))
        self._note_newest()
        found_news = bool(intake.changed) or txn.changed
        totals = bookkeeping.totals(txn)
        digests = intake.statements.digests
        notices += [_NOT_COMPARED] * digests.took_over
        states = {name: intake.forgotten.json(state) for name, state in self._states.items()}
        if found_news or self._sources_moved(states) or digests.has_settled:
            self._progress("committing")
            digests.store(txn)
            with storing(intake.statements.key, txn):
                snapshot = txn.commit(dict.fromkeys(Summary().counts, 0) | dict(counts) | totals, states)
            summary.snapshot_id = snapshot.snapshot_id
        summary.found_news |= found_news
        summary.notices += [notice for notice in notices if notice not in summary.notices]
        summary.counts |= {
            name: summary.counts.get(name, 0) + count for name, count in counts.items()
        } | totals

    def _store_code_owners(self) -> list[Notice]:
        try:
            for origin, labels in code_owners(self._txn, self._config, self._request.paths):
                declared.store_labels(self._txn, self._intake.forgotten.json(labels), origin)
        except HarvesterError as error:
            return [Notice(error.cause, error.remedy)]
        return []

    def _note_newest(self) -> None:
        if self._states:
            ends = dict(
                self._txn.db.execute(f"SELECT system, log_to FROM {self._txn.scan('systems')}").fetchall()
            )
            for state in self._states.values():
                newest = ends.get(state.get("system"))
                written_at = (state.get("cursor") or {}).get("written_at")  # of dbt's artifacts
                state["newest"] = written_at or (newest.isoformat() if newest else None)

    def _sources_moved(self, states: dict[str, dict[str, Any]]) -> bool:
        """A cursor or a failure is worth a snapshot, but the mere time of a pull is not."""
        before = self._txn.base.sources if self._txn.base else {}
        return any(
            (state.get(key) or None) != (before.get(name, {}).get(key) or None)
            for name, state in states.items()
            for key in ("cursor", "error")
        )


def _batches(source: Source, pull: Pull, is_alone: bool) -> Iterator[Batch]:
    """A fault in one configured source must not cost the others their commit."""
    try:
        yield from source.connector.pull(pull)
    except HarvesterError as error:
        if source.name is None or is_alone:
            raise
        raise SourceError(error.cause, error.remedy) from error
    except Exception as error:
        if source.name is None:
            raise
        cause = f"Its connector raised {type(error).__name__}: {mask_message(str(error))[:300]}"
        raise SourceError(cause, "Run `harvester doctor`.") from error
