"""Putting the report together, with its drift and what the catalog shows beside the lineage.

A new section is a field of `Report`, a line in `build_report`, and a method in outputs/report/sections.py.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from functools import partial

from msgspec.structs import replace

from harvester.lake.reader import Reader
from harvester.questions.check.findings import Waiver
from harvester.questions.coverage import OtherGap, Remedy, coverage, has_catalog, other_gaps
from harvester.questions.diff import EdgeChange, diff_times
from harvester.questions.long_edits import told_apart
from harvester.questions.places import log_end, log_periods
from harvester.questions.records import BEGINNING, END, Place, TableKey, query_rows
from harvester.questions.report.accepting import Acceptance
from harvester.questions.report.answer import (
    Drift,
    Orphan,
    Orphans,
    Report,
    TrendPoint,
    Worse,
)
from harvester.questions.report.causes import causes
from harvester.questions.report.harm import by_harm
from harvester.questions.report.memory import LastReport, trend, worse
from harvester.questions.report.personal import personal_data
from harvester.questions.report.sources import sources
from harvester.questions.unused import NotCoveredError, Saving, Unused, logs_of, saving_of, unused

_PERIOD, _LONGEST_PERIOD = timedelta(days=7), timedelta(days=31)
_MOST_TABLES = 1_000
_KINDS = ("added", "removed", "changed")
_ORDER = ("changed", "constant_changed", "view_redefined", "routine_redefined", "removed", "added")

_Edges = dict[str, list[EdgeChange]]  # by kind

_rows = partial(query_rows, __file__, "report.sql")


def build_report(
    reader: Reader,
    *,
    now: datetime,
    target: float,
    configured_sources: Collection[str],
    last: LastReport | None,
    known_trend: list[TrendPoint],
    waivers: Sequence[Waiver] = (),
) -> Report:
    end = log_end(reader)
    period = min(max(_PERIOD, end - last.period_to), _LONGEST_PERIOD) if last else _PERIOD
    measured = coverage(reader, columns=False) if has_catalog(reader) else None
    gaps = measured.gaps if measured else other_gaps(reader)
    broken, failed, unusual, unmeasured = causes(reader, period)
    accept = Acceptance(waivers, now.date())
    changes, left_out = drift(reader, _drift_starts(reader, end - period, last), end - period)
    dead = _unused(reader) if measured else None
    found = accept.orphans(orphans(reader, dead)) if measured else Orphans()
    personal = personal_data(reader)
    report = Report(
        generated_at=now,
        snapshot_id=reader.manifest.snapshot_id,
        systems=tuple(log.system for log in log_periods(reader)),
        has_lineage=bool(_rows(reader, "any_edge")),
        period_from=end - period,
        period_to=end,
        target=target,
        coverage=accept.gaps(measured) if measured else None,
        trend=tuple(trend(reader, measured, known_trend)) if measured else (),
        worse=Worse(),
        sources=tuple(sources(reader, configured_sources, now)),
        breaks=by_harm(reader, accept.left("break", broken)),
        failures=by_harm(reader, accept.left("failure", failed)),
        drift=tuple(changes),
        drift_tables_left_out=left_out,
        anomalies=by_harm(reader, unusual),
        not_measured=tuple(unmeasured),
        orphans=found,
        saving=_saving(dead, found) if dead else None,
        personal_tags=personal.tags,
        personal_data=personal.copies,
        personal_gaps=personal.gaps,
        gaps=accept.left("gap", gaps),
        gaps_not_listed=_not_listed(reader, [*gaps, *(measured.remedies if measured else ())]),
        accepted=tuple(dict.fromkeys(accept.accepted)),
    )
    return replace(report, worse=worse(report, last))


def _drift_starts(reader: Reader, period_from: datetime, last: LastReport | None) -> dict[str, datetime]:
    """By system. In a young one every edge is new, which is no drift."""
    latest = last.period_to if last else END
    return {system: min(max(period_from, settled), latest) for system, settled in _rows(reader, "settled")}


def _not_listed(reader: Reader, listed: Sequence[Remedy | OtherGap]) -> int:
    known = {(one.system, one.table_name, one.reason) for one in listed}
    return sum(count for *key, count in _rows(reader, "gap_counts") if tuple(key) not in known)


def drift(reader: Reader, starts: dict[str, datetime], period_from: datetime) -> tuple[list[Drift], int]:
    """Changed logic first, then the newest. Also gives the number of tables that are left out."""
    since = min(starts.values(), default=period_from)
    diff = diff_times(reader, since, most_tables=_MOST_TABLES, systems_since=starts)
    by_target: dict[Place, _Edges] = defaultdict(lambda: defaultdict(list))
    for kind, edges in zip(_KINDS, (diff.added, diff.removed, diff.changed), strict=True):
        for edge in edges:
            by_target[edge.target][kind].append(edge)
    by_table: dict[TableKey, dict[Place, _Edges]] = defaultdict(dict)
    for target, kinds in by_target.items():
        by_table[target.table][target] = kinds
    found = [line for targets in by_table.values() for line in _of_table(targets)]
    found += [
        Drift(system, view, None, None, "view_redefined", *blame)
        for system, view, *blame in _rows(reader, "views_redefined", since=since)
    ]
    found += [
        Drift(
            c.system,
            c.routine_name,
            None,
            None,
            "routine_redefined",
            c.changed_at,
            c.changed_in,
            c.changed_by,
            c.before,
            c.after,
        )
        for c in diff.routines
    ]
    found = told_apart(reader, found, lambda line: (line.system, line.table_name))
    found.sort(key=lambda line: line.at or BEGINNING, reverse=True)
    return sorted(found, key=lambda line: _ORDER.index(line.change)), diff.tables_left_out


def _of_table(targets: dict[Place, _Edges]) -> list[Drift]:
    kinds = {kind for edges in targets.values() for kind in edges}
    if len(targets) > 1 and kinds in ({"added"}, {"removed"}):
        # A table that came or went is one line.
        (kind,) = kinds
        every = [edge for edges in targets.values() for edge in edges[kind]]
        return [replace(_line(Place(*every[0].target.table), {kind: every}), before=None, after=None)]
    return [_line(target, edges) for target, edges in targets.items()]


def _line(target: Place, edges: _Edges) -> Drift:
    every = [edge for kind in _KINDS for edge in edges.get(kind, ())]
    last = max(every, key=lambda edge: edge.changed_at or BEGINNING)
    added, removed, changed = (
        tuple(sorted({edge.source.name for edge in edges.get(kind, ())})) for kind in _KINDS
    )
    kind = next(iter(edges)) if len(edges) == 1 else "changed"
    return Drift(
        *target,
        change="constant_changed" if all(edge.constant_changed for edge in every) else kind,
        at=last.changed_at,
        query_id=last.changed_in,
        user_name=last.changed_by,
        before=_joined([edge.expression_before for edge in every]),
        after=_joined([edge.expression_after for edge in every]),
        added=added,
        removed=removed,
        changed=changed,
    )


def _joined(expressions: list[str | None]) -> str | None:
    return "; ".join(sorted(set(filter(None, expressions)))) or None


def _unused(reader: Reader) -> Unused | None:
    """Over 30 days, or over as many as a younger lake has."""
    days = max((log.log_days for log in logs_of(reader, 1)[0]), default=0)
    try:
        return unused(reader, max(min(days, 30), 1))
    except NotCoveredError:
        return None


def _saving(dead: Unused, found: Orphans) -> Saving:
    """An orphan that was accepted stays, and saves nothing."""
    shown = {(orphan.system, orphan.table_name) for orphan in found.unread_tables}
    tables = [table for table in dead.tables if (table.system, table.table_name) in shown]
    return saving_of(tables, dead.days, dead.saving.currency)


def orphans(reader: Reader, dead: Unused | None) -> Orphans:
    """It needs the temporary tables that `coverage` leaves."""
    unread, widths = _rows(reader, "unread"), {(s, name): n for s, name, n in _rows(reader, "widths")}
    tables = {(table.system, table.table_name): table for table in (dead.tables if dead else ())}
    return Orphans(
        unwritten_tables=tuple(Orphan(*row) for row in _rows(reader, "unwritten")),
        unread_tables=tuple(
            Orphan(*key, t.owner, widths.get(key, 0), (), t.bytes_billed, t.credits, t.cost, t.size_bytes)
            for key, t in tables.items()
        ),
        unread_columns=tuple(
            replace(Orphan(*table), column_names=tuple(names))
            for *table, whole, names in unread
            if not whole and tuple(table[:2]) not in tables
        ),
    )
