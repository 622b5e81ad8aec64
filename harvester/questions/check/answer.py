"""Applying a proposal, and judging what it leaves."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from harvester.config import Config
from harvester.lake.reader import Reader
from harvester.names import stable_name
from harvester.preview.dbt import as_deployed
from harvester.preview.in_lake import preview, system_of
from harvester.preview.proposal import Proposal
from harvester.questions.check.cautions import left_unwritten, maybe_used, new_types
from harvester.questions.check.findings import Finding
from harvester.questions.check.naming import KnownNames, WrittenNames
from harvester.questions.check.outcome import Outcome
from harvester.questions.check.rules import broken_contracts, forbidden_flows
from harvester.questions.check.uses import broken_uses
from harvester.questions.check.waivers import Waiver
from harvester.questions.diff import EdgeChange, compare, edge_change
from harvester.questions.edges import END, Place
from harvester.questions.gaps import Gap, gaps_downstream, gaps_in_reads
from harvester.questions.names import known_tables
from harvester.questions.readers import recent_spans
from harvester.questions.record import Record


class Check(Record, frozen=True):
    passed: bool
    breaks: tuple[Finding, ...]
    waived: tuple[Finding, ...]
    warnings: tuple[Finding, ...]
    added: tuple[EdgeChange, ...]
    removed: tuple[EdgeChange, ...]
    changed: tuple[EdgeChange, ...]
    gaps: tuple[Gap, ...]  # in the proposal, and those in the lake that may hide a user of what vanishes


def check(reader: Reader, proposal: Proposal, config: Config, waivers: Sequence[Waiver] = ()) -> Check:
    proposal = as_deployed(reader, proposal)
    tables = known_tables(reader)
    system = system_of(reader, proposal, config)
    written = WrittenNames(proposal, system.dialect, config)
    names = KnownNames(system, tables, written)
    proposal = names.with_defaults(proposal)
    outcome = Outcome(reader, preview(reader, proposal, config))
    names.require_found(proposal, outcome)
    findings = [
        *broken_uses(reader, proposal, written, outcome),
        *broken_contracts(outcome, config.check.contracts, tables),
        *forbidden_flows(reader, outcome, config.check.forbidden),
        *_not_understood(outcome),
    ]
    idle = (finding for finding in findings if finding.reason == "idle_rule")
    warnings = [*new_types(outcome), *left_unwritten(reader, outcome), *maybe_used(reader, outcome), *idle]
    judged = [_with_waiver(finding, waivers) for finding in findings if finding.reason != "idle_rule"]
    breaks = tuple(finding for finding in judged if not finding.waiver)
    added, removed, changed = compare(outcome.edges_before, outcome.edges_after)
    return Check(
        not breaks,
        breaks,
        tuple(finding for finding in judged if finding.waiver),
        tuple(warnings),
        tuple(edge_change(edge, None, edge) for edge in added),
        tuple(edge_change(edge, edge, None) for edge in removed),
        tuple(edge_change(new, old, new) for old, new in changed),
        _gaps(reader, outcome),
    )


def _not_understood(outcome: Outcome) -> Iterator[Finding]:
    here = stable_name(Path.cwd())
    for gap, writers in outcome.preview.gap_writers.items():
        cause = gap.reason.replace("_", " ") + (f": {gap.detail}" if gap.detail else "")
        for writer in writers:
            file = writer.removeprefix(f"{here}/")
            detail = f"{file or 'The SQL'} cannot be checked ({cause})."
            related = (file,) if file else ()
            yield Finding(outcome.system, gap.table_name, gap.column_name, "not_understood", detail, related)


def _with_waiver(finding: Finding, waivers: Sequence[Waiver]) -> Finding:
    last = max(
        (waiver for waiver in waivers if waiver.covers(finding)), key=lambda w: w.expires, default=None
    )
    if last is None:
        return finding
    if last.expires < datetime.now(UTC).date():
        return replace(finding, detail=f"{finding.detail} Its waiver expired on {last.expires}.")
    return replace(finding, waiver=f"{last.reason} (until {last.expires})")


def _gaps(reader: Reader, outcome: Outcome) -> tuple[Gap, ...]:
    own = [
        Gap.of(outcome.system, gap.table_name, gap.column_name, gap.reason, gap.detail, None, "lineage")
        for gap in outcome.preview.lineage.gaps
    ]
    shrunk = [place for place in outcome.reshaped if _shrinks(outcome, place)]
    if not shrunk:
        return tuple(own)
    since = min(span.since for span in recent_spans(reader, shrunk))
    hiding = (*gaps_downstream(reader, shrunk), *gaps_in_reads(reader, shrunk, since, END))
    return (
        *own,
        *(gap for gap in hiding if gap.table_name not in outcome.preview.written or gap.affects == "reads"),
    )


def _shrinks(outcome: Outcome, table: Place) -> bool:
    before, _ = outcome.preview.schemas.get(table.table_name, (None, None))
    if before is None or not before.complete:
        return True  # it may lose columns that we do not know of
    return any(outcome.lost(table.table_name, column.name) for column in before.columns)
