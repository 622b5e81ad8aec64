"""Replaying one system from the last checkpoint that its new facts cannot affect."""

from collections.abc import Collection
from datetime import datetime

import msgspec
import pyarrow as pa

from harvester.dialects import rules
from harvester.harvest.analysing import Prefetch, guarded
from harvester.harvest.facts import ALWAYS, NEVER, Facts, as_time, in_order, microseconds
from harvester.harvest.fills import store_fills
from harvester.harvest.request import Progress
from harvester.harvest.results import Results
from harvester.harvest.systems import System
from harvester.harvest.workers import WorkerPool
from harvester.lake.transaction import Transaction
from harvester.replay.analyses import Analyses
from harvester.replay.catalog import short_name
from harvester.replay.events import DAY, HOUR, Checkpoint, Shape
from harvester.replay.failures import Failures
from harvester.replay.pipeline import Replay
from harvester.replay.reads import CatalogAt, readings
from harvester.sql_files import literal, load_queries

_USUAL_LATENESS = 4 * HOUR  # Snowflake's ACCESS_HISTORY lags by three
_CHECKPOINTS_KEPT = 3
_PROGRESS_EVERY = 10_000


def replay_system(
    txn: Transaction,
    system: System,
    earliest_change: datetime,
    first_listed: Collection[str],
    pool: WorkerPool,
    progress: Progress,
) -> None:
    facts = Facts(txn.db, txn.scan, system)
    start = _usable_checkpoint(facts, microseconds(earliest_change), first_listed)
    analyses, failures = Analyses(guarded(pool)), Failures()

    def begin() -> tuple[Replay, dict[str, Shape]]:
        replay = Replay(rules(system.dialect), facts.first_catalog(), analyses, system.shards, start)
        return replay, facts.route(start.at if start else ALWAYS, replay.binder, analyses)

    begun = [begin()]
    if begun[0][0].binder.routines.foreseen & _missed(start):  # it was called before the checkpoint
        start = None
        begun = [begin()]
    since = start.at if start else ALWAYS
    log_to = _store_period(txn, system, since)

    def attempt() -> tuple[Replay, Results, list[Checkpoint]]:
        replay, shapes = begun.pop() if begun else begin()
        results, checkpoints = Results(txn, system.name, since), _due(log_to, since)
        at_end = ((shape, CatalogAt(replay.binder, NEVER)) for shape in shapes.values())
        Prefetch(pool, analyses, replay.binder).analyse(at_end)
        replay.catalog.missed.clear()
        events = failures.as_gaps(in_order(facts.events(shapes), checkpoints))
        for count, outcome in enumerate(replay.run(events), 1):
            results.add_outcome(outcome)
            if count % _PROGRESS_EVERY == 0:
                progress(f"{system.name}: replayed {count:,} writes")
        return replay, results, checkpoints

    replay, results, checkpoints = failures.retried(attempt)
    results.add_analyses(analyses.drain())

    _resolve_reads(facts, replay, analyses, pool, results, lambda text: progress(f"{system.name}: {text}"))
    results.store_routines(replay.binder.routines)
    results.store(replay.rows())
    store_fills(txn, system.name, as_time(since))
    _store_checkpoints(txn, system, facts.cache_key, start, checkpoints, replay.catalog.missed)


def _resolve_reads(
    facts: Facts, replay: Replay, analyses: Analyses, pool: WorkerPool, results: Results, progress: Progress
) -> None:
    binder, done = replay.binder, 0
    prefetch = Prefetch(pool, analyses, binder)
    for page in facts.plain_reads():
        analyses.load(facts.analyses(read.shape.shape_id for read in page))
        prefetch.analyse((read.shape, CatalogAt(binder, read.first)) for read in page)
        for record_id, record, first, last, shape_id, shape in page:
            for start, end, reading in readings(shape, record, first, last, binder, replay.graph, analyses):
                span = (ALWAYS if start == first else start, NEVER if end > last else end)
                results.add_span(shape_id, record_id, *span, reading)
        results.add_analyses(analyses.drain())
        done += len(page)
        progress(f"resolved {done:,} distinct queries")


def _missed(checkpoint: Checkpoint | None) -> set[str]:
    return msgspec.msgpack.decode(checkpoint.states["missed"], type=set[str]) if checkpoint else set()


def _usable_checkpoint(
    facts: Facts, earliest_change: int, first_listed: Collection[str]
) -> Checkpoint | None:
    """No rule looks more than a day ahead, but a table's first listing stands for all earlier time."""
    listed = {short_name(name) for name in first_listed}
    return next(
        (found for found in facts.checkpoints(earliest_change - DAY - 1) if not listed & _missed(found)), None
    )


def _store_period(txn: Transaction, system: System, since: int) -> int | None:
    """Gives the end of the log."""
    query = load_queries(__file__, "results.sql")["period"]
    scans = {
        "runs": txn.scan("runs", system.name, as_time(since)),
        "systems": txn.scan("systems", system.name),
    }
    [(first, last)] = txn.db.execute(query.format(**scans), {"is_whole": since == ALWAYS}).fetchall()
    row = f"{literal(system.dialect)} AS dialect, {literal(first)} AS log_from, {literal(last)} AS log_to"
    txn.replace("systems", f"SELECT {row}", system.name)
    return microseconds(last) if last else None


def _due(log_to: int | None, since: int) -> list[Checkpoint]:
    """One at the last midnight that the next harvest will be able to start from."""
    midnight = ALWAYS if log_to is None else (log_to - DAY - _USUAL_LATENESS) // DAY * DAY
    return [Checkpoint(midnight)] if midnight > since else []


def _store_checkpoints(
    txn: Transaction,
    system: System,
    key: str,
    start: Checkpoint | None,
    new: list[Checkpoint],
    missed: dict[str, int],
) -> None:
    for checkpoint in new:
        names = _missed(start).union(name for name, at in missed.items() if at < checkpoint.at)
        checkpoint.states["missed"] = msgspec.msgpack.encode(sorted(names))
    bodies = pa.array([msgspec.msgpack.encode(checkpoint.states) for checkpoint in new], pa.binary())
    txn.db.register(
        "new_checkpoints", pa.table({"body": bodies, "at": pa.array([c.at for c in new], pa.int64())})
    )
    rows = (
        f'SELECT {literal(key)} AS engine, make_timestamptz("at") AS effective_at, body FROM new_checkpoints'
    )
    # Those after the start were made without the new facts.
    txn.replace("checkpoints", rows, system.name, as_time(start.at + 1) if start else None)
    if new:
        txn.delete("checkpoints", "true", system.name, as_time(new[0].at - (_CHECKPOINTS_KEPT - 1) * DAY))
