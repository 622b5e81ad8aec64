"""Replaying one system from the last checkpoint that its new facts cannot affect."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from harvester.dialects import rules
from harvester.harvest import checkpoints
from harvester.harvest.analysing import Prefetch, guarded
from harvester.harvest.engine_key import engine_key
from harvester.harvest.facts import ALWAYS, NEVER, Facts, as_time, in_order, microseconds
from harvester.harvest.fills import store_fills
from harvester.harvest.request import Progress
from harvester.harvest.results import Results
from harvester.harvest.systems import System
from harvester.harvest.workers import WorkerPool
from harvester.lake.tables import tables
from harvester.lake.transaction import Transaction
from harvester.replay.analyses import Analyses
from harvester.replay.events import DAY, Checkpoint
from harvester.replay.failures import Failures
from harvester.replay.pipeline import Replay
from harvester.replay.reads import CatalogAt, readings
from harvester.replay.scratch import Revised
from harvester.sql_files import literal, load_queries

_PROGRESS_EVERY = 10_000


def replay_system(
    txn: Transaction,
    system: System,
    earliest_change: datetime,
    first_listed: Collection[str],
    pool: WorkerPool,
    progress: Progress,
) -> None:
    facts = Facts(txn.db, txn.scan, system, empty=tables().keys() - {file.table for file in txn.files})
    stored = facts.checkpoints()
    last = facts.saved(stored)
    analyses, failures = Analyses(guarded(pool)), Failures()
    until = ALWAYS
    if stored:
        # A table's first listing stands for all earlier time.
        listed = (key for name in first_listed for key in facts.first_catalog().sought_as(name))
        until = min(facts.reach(microseconds(earliest_change)), checkpoints.first_missed(last, listed))
    log = _store_period(txn, system, until)
    if log.earlier_end != log.end and txn.has_rows("tallies", system.name):
        until = min(until, log.earlier_end + 1)  # a tally waits until the log has reached it

    def attempt() -> tuple[Replay, Results, list[Checkpoint]]:
        replay = Replay(rules(system.dialect), facts.first_catalog(), analyses, system.shards, start)
        shapes = facts.route(since, replay, analyses)
        if (called_at := checkpoints.first_missed(start, replay.binder.routines.newly_foreseen)) < since:
            raise Revised(called_at)
        results, due = Results(txn, system.name, since), checkpoints.due(log.end, max(since, log.start))
        at_end = ((shape, CatalogAt(replay.binder, NEVER)) for shape in shapes.values())
        Prefetch(pool, analyses, replay.binder).analyse(at_end)
        replay.catalog.missed.clear()
        events = checkpoints.with_last(in_order(facts.events(shapes), list(due)), due)
        for count, outcome in enumerate(replay.run(failures.as_gaps(events), are_new=True), 1):
            results.add_outcome(outcome)
            if count % _PROGRESS_EVERY == 0:
                progress(f"{system.name}: replayed {count:,} writes")
        return replay, results, due

    while True:
        usable = [found for found in stored if found.at <= until]
        since, start = usable[-1].at if usable else ALWAYS, last if usable == stored else facts.saved(usable)
        try:
            replay, results, new = failures.retried(attempt)
            break
        except Revised as revised:
            until = revised.at
    results.add_analyses(analyses.drain())

    _resolve_reads(facts, replay, analyses, pool, results, lambda text: progress(f"{system.name}: {text}"))
    results.store_routines(replay.binder.routines)
    results.store_runs()
    end = checkpoints.store(txn, facts, usable, start, new, replay.catalog.missed, log.end)
    results.store_lineage(replay, last, end, stored[-1].at if stored else ALWAYS)
    store_fills(txn, system.name, None if since == ALWAYS else as_time(since // DAY * DAY))


def _resolve_reads(
    facts: Facts, replay: Replay, analyses: Analyses, pool: WorkerPool, results: Results, progress: Progress
) -> None:
    binder, done = replay.binder, 0
    prefetch = Prefetch(pool, analyses, binder)
    for page in facts.plain_reads():
        analyses.load(facts.analyses(read.shape.shape_id for read in page))
        prefetch.analyse((read.shape, CatalogAt(binder, read.first)) for read in page)
        for record_id, record, first, last, shape_id, shape in page:
            for start, end, reading, called in readings(
                shape, record, first, last, binder, replay.graph, analyses
            ):
                span = (ALWAYS if start == first else start, NEVER if end > last else end)
                results.add_span(shape_id, record_id, *span, reading, called)
        results.add_analyses(analyses.drain())
        done += len(page)
        progress(f"resolved {done:,} distinct queries")


class _Period(NamedTuple):
    """Of the log, before and after this harvest. Each is ALWAYS where there is none."""

    start: int
    earlier_end: int
    end: int


def _store_period(txn: Transaction, system: System, changed_at: int) -> _Period:
    query = load_queries(__file__, "results.sql")["period"]
    scans = {
        "runs": txn.scan("runs", system.name, as_time(changed_at)),
        "systems": txn.scan("systems", system.name),
    }
    [(first, *ends)] = txn.db.execute(query.format(**scans), {"changed_at": changed_at}).fetchall()
    row = f"{literal(system.dialect)} AS dialect, {literal(first)} AS log_from, {literal(ends[1])} AS log_to"
    txn.replace("systems", f"SELECT {row}, {literal(engine_key())} AS engine", system.name)
    return _Period(*(microseconds(at) if at else ALWAYS for at in (first, *ends)))
