"""Completeness, for the terminal."""

import math
from collections.abc import Sequence

from harvester.outputs.tables import write_table
from harvester.outputs.terminal import say
from harvester.questions.coverage import Coverage, GroupCoverage

NO_OWNER = "(no owner)"
_MOST_ROWS = 15


def percent(share: float, digits: int = 1) -> str:
    """Rounded down, so that a share just short of its target, or of all, never looks as if it met it."""
    return f"{math.floor(share * 10 ** (digits + 2) + 1e-9) / 10**digits:.{digits}f}%"


def print_coverage(coverage: Coverage) -> None:
    covered = coverage.traced + coverage.origin
    say(f"Completeness: {percent(coverage.completeness)} ({covered:,} of {coverage.total:,} columns)")
    say(
        f"{coverage.traced:,} traced, {coverage.origin:,} origin, {coverage.partial:,} partial, "
        f"{coverage.missing:,} missing. {percent(coverage.end_to_end)} are traced end to end."
    )
    several = len(coverage.by_system) > 1
    if several:
        _print_shares("System", coverage.by_system, [share.name or "" for share in coverage.by_system])
    schemas = [qualified(share.system, share.name or "(no schema)", several) for share in coverage.by_schema]
    _print_shares("Schema", coverage.by_schema, schemas)
    if any(share.name for share in coverage.by_owner):
        _print_shares("Owner", coverage.by_owner, [share.name or NO_OWNER for share in coverage.by_owner])
    _print_bi(coverage)
    _print_remedies(coverage, several)
    _print_other_gaps(coverage, several)


def qualified(system: str | None, name: str, several_systems: bool) -> str:
    return f"{system}:{name}" if several_systems and system else name


def _print_shares(heading: str, shares: Sequence[GroupCoverage], names: list[str]) -> None:
    rows = [
        (name, f"{percent(s.completeness):>8}", f"{percent(s.end_to_end):>10}", s.total, s.partial, s.missing)
        for name, s in zip(names, shares, strict=True)
    ]
    _print_some((heading, "Complete", "End to end", "Columns", "Partial", "Missing"), rows)


def _print_bi(coverage: Coverage) -> None:
    if coverage.bi_completeness is not None:
        say(f"\nBI fields and charts, counted apart: {percent(coverage.bi_completeness)} are traced.")
        rows = [
            (f"{p.system}:{p.project}", f"{percent(p.completeness):>8}", p.total, p.partial, p.missing)
            for p in coverage.bi_projects
        ]
        _print_some(("Project", "Complete", "Fields", "Partial", "Missing"), rows)


def _print_remedies(coverage: Coverage, several: bool) -> None:
    if not coverage.remedies:
        return
    rows = [
        (qualified(r.system, r.table_name, several), r.columns, r.reads, r.reason, r.query_id)
        for r in coverage.remedies
    ]
    say("\nWhat would win back the most:")
    _print_some(("Table", "Columns", "Reads", "Reason", "Example query"), rows)
    say()
    for reason, remedy in {r.reason: r.remedy for r in coverage.remedies[:_MOST_ROWS]}.items():
        say(f"{reason}: {remedy}")


def _print_other_gaps(coverage: Coverage, several: bool) -> None:
    if coverage.gaps:
        rows = [
            (
                qualified(g.system, g.table_name or "(unknown)", several),
                g.affects,
                g.reason,
                g.count,
                g.detail,
            )
            for g in coverage.gaps
        ]
        say("\nOther gaps, which the score does not show:")
        _print_some(("Table", "In", "Reason", "Gaps", "Detail"), rows)


def _print_some(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    say()
    write_table(headings, rows[:_MOST_ROWS])
    if len(rows) > _MOST_ROWS:
        say(f"… and {len(rows) - _MOST_ROWS:,} more, in --format json")
