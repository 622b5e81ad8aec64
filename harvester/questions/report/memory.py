"""The report beside earlier ones: what got worse since the last, and completeness over time."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import TypeVar

import msgspec

from harvester.errors import HarvesterError
from harvester.lake.manifest import read_manifest
from harvester.lake.reader import Reader
from harvester.lake.store import Store
from harvester.questions.coverage import Coverage, tally
from harvester.questions.places import log_end
from harvester.questions.records import query_rows
from harvester.questions.report.answer import Report, ReportFinding, Shortfall, TrendPoint, Worse, gap_key

_STATE = "report"
_RERUN_WITHIN = timedelta(hours=12)

Kind = TypeVar("Kind", bound=ReportFinding)
_SPAN = timedelta(days=90)
_MOST_REOPENED = 12
_MOST_COLUMNS_RECOUNTED = 1_000_000
_MOST_POINTS = 90

_rows = partial(query_rows, __file__, "report.sql")


class LastReport(msgspec.Struct, frozen=True):
    """What a report keeps in the lake's side state, so that the next can say what got worse."""

    generated_at: datetime
    snapshot_id: int
    period_to: datetime
    completeness: float | None
    trend: tuple[TrendPoint, ...]
    shortfalls: tuple[tuple[str, str, int], ...]
    keys: tuple[str, ...]


def recall(reader: Reader, now: datetime) -> tuple[LastReport | None, list[TrendPoint]]:
    """The report to compare with, and the trend so far. A rerun is compared with what its first run was."""
    kept: list[LastReport] = []
    with suppress(HarvesterError, msgspec.ValidationError):
        kept = msgspec.convert(reader.store.read_state(_STATE) or [], list[LastReport])
    points = list(kept[-1].trend) if kept else []
    snapshot = reader.manifest.snapshot_id
    earlier = (
        memory
        for memory in reversed(kept)
        if memory.snapshot_id < snapshot
        or (memory.snapshot_id == snapshot and now - memory.generated_at > _RERUN_WITHIN)
    )
    return next(earlier, None), points


def remember(store: Store, report: Report, last: LastReport | None) -> None:
    coverage = report.coverage
    memory = LastReport(
        report.generated_at,
        report.snapshot_id,
        report.period_to,
        coverage.completeness if coverage else None,
        report.trend,
        tuple((*table, count) for table, count in _shortfalls(coverage).items()),
        tuple(sorted(worse(report, None).keys)),
    )
    store.write_state(_STATE, msgspec.to_builtins([last, memory] if last else [memory]))


def worse(report: Report, last: LastReport | None) -> Worse:
    known = set(last.keys if last else ())

    def new(findings: Iterable[Kind]) -> tuple[Kind, ...]:
        return tuple(finding for finding in findings if finding.key not in known)

    return Worse(
        since=last.generated_at if last else None,
        completeness_before=last.completeness if last else None,
        tables=_grown(report.coverage, last) if last else (),
        sources=new(source for source in report.sources if source.in_trouble),
        breaks=new(report.breaks),
        failures=new(report.failures),
        anomalies=new(report.anomalies),
        personal_data=new(report.personal_data),
        gaps=tuple(gap for gap in report.gaps if gap_key(gap) not in known),
    )


def _grown(coverage: Coverage | None, last: LastReport) -> tuple[Shortfall, ...]:
    if coverage is None or last.completeness is None:
        return ()
    before = Counter({(system, table): count for system, table, count in last.shortfalls})
    reasons = {(remedy.system, remedy.table_name): remedy.reason for remedy in reversed(coverage.remedies)}
    grown = _shortfalls(coverage) - before
    return tuple(Shortfall(*table, count, reasons[table]) for table, count in grown.most_common())


def _shortfalls(coverage: Coverage | None) -> Counter[tuple[str, str]]:
    counts: Counter[tuple[str, str]] = Counter()
    for remedy in coverage.remedies if coverage else ():
        counts[remedy.system, remedy.table_name] += remedy.columns
    return counts


def trend(reader: Reader, coverage: Coverage, known: list[TrendPoint]) -> list[TrendPoint]:
    """`known` are the last report's points. Only the first report opens earlier snapshots, and only a few."""
    latest = TrendPoint(reader.manifest.snapshot_id, log_end(reader), coverage.completeness)
    earlier = [point for point in known if point.snapshot_id < latest.snapshot_id]
    if not known:
        earlier = _recount(reader, min(_MOST_REOPENED, _MOST_COLUMNS_RECOUNTED // coverage.total))
    recent = [point for point in earlier if latest.at - _SPAN < point.at <= latest.at]
    points = [*sorted(recent, key=lambda point: (point.at, point.snapshot_id)), latest]
    by_day = {point.at.date(): point for point in points}
    return list(by_day.values()) if len(by_day) > 1 else points[-_MOST_POINTS:]


def _recount(reader: Reader, most: int) -> list[TrendPoint]:
    numbers = [number for (number,) in _rows(reader, "snapshots") if number < reader.manifest.snapshot_id]
    if len(numbers) > most:
        numbers = [numbers[(place + 1) * len(numbers) // most - 1] for place in range(most)]
    points = []
    for number in numbers:
        # Retention may have removed it.
        with suppress(HarvesterError), Reader(reader.store, read_manifest(reader.store, number)) as earlier:
            if (completeness := tally(earlier).completeness) is not None:
                points.append(TrendPoint(number, log_end(earlier), completeness))
    return points
