"""Applying a proposal, and judging what it leaves."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from harvester.config import Config
from harvester.harvest.digests import DIGEST
from harvester.lake.key import VARIABLE
from harvester.lake.reader import Reader
from harvester.names import stable_name
from harvester.phrases import few
from harvester.preview.analyze import Gap as OwnGap
from harvester.preview.constants import with_new_constants
from harvester.preview.dbt import as_deployed
from harvester.preview.in_lake import preview, system_of
from harvester.preview.proposal import Proposal
from harvester.questions.check.dashboards import NO_CHART, ProposedProjects
from harvester.questions.check.findings import Finding, Waiver
from harvester.questions.check.naming import KnownNames, WrittenNames
from harvester.questions.check.proposed import ProposedLake
from harvester.questions.check.review import Review, changed_edges, review
from harvester.questions.check.routines import broken_routines
from harvester.questions.check.rules import (
    broken_contracts,
    forbidden_tags,
    left_unwritten,
    maybe_used,
    new_types,
    not_refreshed,
)
from harvester.questions.check.uses import broken_uses
from harvester.questions.diff import EdgeChange, edge_change
from harvester.questions.edges import Edge
from harvester.questions.gaps import Gap, gaps_downstream, gaps_in_recent_reads
from harvester.questions.names import known_tables
from harvester.questions.records import Place, Record

_WARNINGS = ("idle_rule", "may_be_used", NO_CHART)
_NOT_COMPARED = (
    "Constants could not be compared, since the key that the lake stored them with is not at hand. "
    f"Give it in {VARIABLE}."
)


class Check(Record, frozen=True):
    passed: bool
    breaks: tuple[Finding, ...]
    waived: tuple[Finding, ...]
    warnings: tuple[Finding, ...]
    added: tuple[EdgeChange, ...]
    removed: tuple[EdgeChange, ...]
    changed: tuple[EdgeChange, ...]
    reviews: tuple[Review, ...]  # of the columns and filters whose logic would change
    gaps: tuple[Gap, ...]  # in the proposal, and those in the lake that may hide a user of what changes


def check(reader: Reader, proposal: Proposal, config: Config, waivers: Sequence[Waiver] = ()) -> Check:
    given = proposal
    if not proposal.scripts:  # BI projects alone change no system, so any will do
        (any_system,) = reader.db.execute("SELECT min(system) FROM store.systems").fetchall()[0]
        proposal = Proposal(system=any_system)
    proposal = as_deployed(reader, proposal)
    tables = known_tables(reader)
    system = system_of(reader, proposal, config)
    written = WrittenNames(proposal, system.dialect, config)
    names = KnownNames(system, tables, written)
    proposal = names.with_defaults(proposal)
    proposed = ProposedLake(reader, preview(reader, proposal, config))
    names.require_found(proposal, proposed)
    projects = ProposedProjects(reader, given, config, proposed)
    old_gaps = _old_gaps(reader, proposal, proposed)
    in_warehouse = [
        *broken_uses(reader, proposal, written, proposed),
        *broken_routines(reader, proposed),
        *broken_contracts(proposed, config.check.contracts, tables),
        *forbidden_tags(reader, proposed, config.check.forbidden),
        *_not_understood(proposed, old_gaps),
    ]
    findings = [*projects.with_dashboards(in_warehouse), *projects.findings()]
    idle = (finding for finding in findings if finding.reason in _WARNINGS)
    warnings = [*new_types(proposed), *left_unwritten(reader, proposed), *maybe_used(reader, proposed), *idle]
    judged = [_with_waiver(finding, waivers) for finding in findings if finding.reason not in _WARNINGS]
    breaks = tuple(finding for finding in judged if not finding.waiver)
    added, removed, changed = changed_edges(proposal, proposed)
    warnings += (*not_refreshed(proposal, proposed), *_not_seen(proposal, proposed))
    retuned, compares_filters = with_new_constants(reader, proposal, proposed.system, proposed.dialect)
    compares_values = proposed.preview.compares_constants and projects.compares_constants
    if not (compares_filters and compares_values):
        warnings.append(Finding(proposed.system, None, None, None, "constants_not_compared", _NOT_COMPARED))
    if not compares_values:
        changed = [(old, new) for old, new in changed if _but_for_digests(old) != _but_for_digests(new)]
    (added, removed, changed), reviews = review(
        reader, proposal, config, proposed, (added, removed, changed), retuned
    )
    return Check(
        not breaks,
        breaks,
        tuple(finding for finding in judged if finding.waiver),
        tuple(warnings),
        tuple(edge_change(edge, None, edge) for edge in added),
        tuple(edge_change(edge, edge, None) for edge in removed),
        tuple(edge_change(new, old, new) for old, new in changed),
        reviews,
        (*projects.gaps, *_gaps(reader, proposed, reviews, old_gaps)),
    )


def _but_for_digests(edge: Edge) -> object:
    return edge.transform, DIGEST.sub("", edge.expression or "")


def _not_seen(proposal: Proposal, proposed: ProposedLake) -> Iterator[Finding]:
    if tables := sorted(proposal.unseen):
        detail = (
            f"CI did not compile the is_incremental() part of {few(tables, 3)}, "
            "so an edit there may not show. Give CI those tables with `dbt clone` before it compiles."
        )
        yield Finding(proposed.system, tables[0], None, None, "partly_compiled", detail, tuple(tables))


def _old_gaps(reader: Reader, proposal: Proposal, proposed: ProposedLake) -> set[OwnGap]:
    """Those that unedited dbt models had. They fail nothing, unless what such a model reads would shrink."""
    hints = {script.writer: script.hints for script in proposal.scripts}
    shrinking = {place.table_name for place in proposed.lost_places}
    gaps = {
        gap
        for gap, writers in proposed.preview.gap_writers.items()
        if all(one in proposal.unchanged and shrinking.isdisjoint(hints[one]) for one in writers)
    }
    query = "SELECT table_name, column_name, reason FROM gaps WHERE system = ?"
    known = set(reader.db.execute(query, [proposed.system]).fetchall()) if gaps else ()
    return {gap for gap in gaps if (gap.table_name, gap.column_name, gap.reason) in known}


def _not_understood(proposed: ProposedLake, old_gaps: set[OwnGap]) -> Iterator[Finding]:
    here = stable_name(Path.cwd())
    for gap, writers in proposed.preview.gap_writers.items():
        if gap in old_gaps:
            continue
        cause = gap.reason.replace("_", " ") + (f": {gap.detail}" if gap.detail else "")
        for writer in writers:
            file = writer.removeprefix(f"{here}/")
            detail = f"{file or 'The SQL'} cannot be checked ({cause})."
            related = (file,) if file else ()
            yield Finding(
                proposed.system, gap.table_name, gap.column_name, None, "not_understood", detail, related
            )


def _with_waiver(finding: Finding, waivers: Sequence[Waiver]) -> Finding:
    last = max(
        (waiver for waiver in waivers if waiver.covers(finding)), key=lambda w: w.expires, default=None
    )
    if last is None:
        return finding
    if last.expires < datetime.now(UTC).date():
        return replace(finding, detail=f"{finding.detail} Its waiver expired on {last.expires}.")
    return replace(finding, waiver=f"{last.reason} (until {last.expires})")


def _gaps(
    reader: Reader, proposed: ProposedLake, reviews: Sequence[Review], old: set[OwnGap]
) -> tuple[Gap, ...]:
    own = [
        Gap(
            proposed.system, gap.table_name, gap.column_name, gap.reason, gap.detail, None, "lineage"
        ).with_remedy()
        for gap in sorted(proposed.preview.lineage.gaps, key=old.__contains__)
    ]
    affected = [place for place in proposed.reshaped if _shrinks(proposed, place)]
    reached = (name for found in reviews for name in (found.table_name, *found.tables))
    affected += [Place(proposed.system, name) for name in dict.fromkeys(reached)]
    if not affected:
        return tuple(own)
    hiding = (*gaps_downstream(reader, affected), *gaps_in_recent_reads(reader, affected))
    return (
        *own,
        *(gap for gap in hiding if gap.table_name not in proposed.preview.written or gap.affects == "reads"),
    )


def _shrinks(proposed: ProposedLake, table: Place) -> bool:
    before, _ = proposed.preview.schemas.get(table.table_name, (None, None))
    if before is None or not before.complete:
        return True  # it may lose columns that we do not know of
    lost = [proposed.lost(table.table_name, column.name) for column in before.columns]
    return any(lost) or any(place.table == table.table for place in proposed.lost_fields)
