"""What a proposal does to BI projects. A broken chart is a break, and a field with no chart a warning."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from harvester.config import Config
from harvester.declared.known import Node as Table
from harvester.declared.projects.lineage import Lineage
from harvester.lake.reader import Reader
from harvester.names import last_part
from harvester.phrases import few
from harvester.preview.projects import preview_projects
from harvester.preview.proposal import Proposal
from harvester.questions.check.findings import Finding
from harvester.questions.check.proposed import ProposedEdges, ProposedLake
from harvester.questions.check.uses import fate
from harvester.questions.dashboards import bi_systems, dashboards_reached
from harvester.questions.edges import Edge
from harvester.questions.gaps import Gap
from harvester.questions.records import Place, TableKey
from harvester.questions.walk import walk_downstream
from harvester.records import CHART

NO_CHART = "used_by_no_chart"
_MISSING = ("unknown_field", "unknown_column")
_UNSEEN = "No harvested chart uses that, but one that was made in the browser may."


class ProposedProjects:
    """Adds the edges that would change to the proposed lake, so that each rule sees them."""

    def __init__(self, reader: Reader, proposal: Proposal, config: Config, proposed: ProposedLake) -> None:
        self._reader, self._proposed = reader, proposed
        schemas = proposed.preview.schemas
        reshaped = {Table(*p.table): schemas.get(p.table_name, (None, None))[1] for p in proposed.reshaped}
        found = preview_projects(reader, proposal, config, reshaped)
        self._before, self._after = found.before, found.after
        self.compares_constants = found.compares_constants
        self.gaps: list[Gap] = []  # one for each finding that is `not_understood`
        self._edges, old = _edges(found.after), _edges(found.before)
        rewired = {edge.target.table for edge in set(old) ^ set(self._edges)}
        proposed.edges_before += (edge for edge in old if edge.target.table in rewired)
        proposed.edges_after += (edge for edge in self._edges if edge.target.table in rewired)
        self._titles: dict[TableKey, str] = {}
        self._charts: dict[TableKey, dict[str, str]] = defaultdict(dict)
        for row in found.after.nodes:
            table = row["system"], row["table_name"]
            if "column_name" not in row:
                self._titles[table] = row["title"] or last_part(row["table_name"])
            elif row["kind"] == CHART:
                self._charts[table][row["column_name"]] = row["title"] or row["column_name"]

    def findings(self) -> Iterator[Finding]:
        yield from self._lost_columns()
        yield from self._new_gaps()
        yield from self._removed_fields()

    def _lost_columns(self) -> Iterator[Finding]:
        uses = [(edge.source, edge.target) for edge in self._edges]
        uses += ((Place(*column), Place(*node)) for column, node in self._after.needs)
        users: dict[Place, dict[Place, None]] = defaultdict(dict)
        for source, target in uses:
            if source.system == self._proposed.system and (lost := self._proposed.lost(*source[1:])):
                users[lost][target] = None
        for lost, fields in users.items():
            lead, names = fate(self._proposed, lost), sorted(place.name for place in fields)
            yield self._judged(lost, fields, "still_used", f"{lead}, and {few(names, 3)} would break.")

    def _new_gaps(self) -> Iterator[Finding]:
        """One that the project had before is not the change's fault."""
        places: dict[tuple[TableKey, str, str], list[Place]] = defaultdict(list)
        for table, gap in sorted(self._after.gaps - self._before.gaps, key=str):
            places[table, gap.reason, gap.detail].append(Place(*table, gap.column))
        for (_, reason, detail), broken in places.items():
            subject = broken[0] if len(broken) == 1 else Place(*broken[0].table)
            cause = f"{reason.replace('_', ' ')}: {detail}"
            if reason in _MISSING:
                yield self._judged(subject, broken, "broken_chart", f"It would not work ({cause}).")
            else:
                self.gaps.append(Gap(*subject[:3], reason, detail, None, "lineage").with_remedy())
                yield Finding(*subject, "not_understood", f"It cannot be checked ({cause}).")

    def _removed_fields(self) -> Iterator[Finding]:
        """One that something uses leaves a gap there."""
        kept = _fields(self._after) | {edge.source for edge in _edges(self._before)}
        gone: dict[TableKey, list[str]] = defaultdict(list)
        for place in sorted(_fields(self._before) - kept):
            gone[place.table].append(place.column_name or "")
        for table, names in gone.items():
            detail = f"It would lose {few(names, 3)}. {_UNSEEN}"
            yield Finding(*Place(*table), NO_CHART, detail, tuple(names))

    def _judged(self, subject: Place, broken: Iterable[Place], reason: str, detail: str) -> Finding:
        walk = walk_downstream(self._reader, broken, edges=ProposedEdges(self._reader, self._proposed))
        charts = {
            (self._titles[place.table], title)
            for place in walk.places
            for name, title in self._charts.get(place.table, {}).items()
            if place.column_name in (None, name)
        }
        fields = tuple(sorted(place.name for place in walk.starts))
        if not charts:
            return Finding(*subject, NO_CHART, f"{detail} {_UNSEEN}", fields)
        detail += f" Charts: {few(sorted({title for _, title in charts}), 3)}."
        return Finding(*subject, reason, detail, fields, dashboards=tuple(sorted({d for d, _ in charts})))

    def with_dashboards(self, findings: Iterable[Finding]) -> Iterator[Finding]:
        """Those downstream of what breaks in the warehouse."""
        has_projects = bool(bi_systems(self._reader))
        for finding in findings:
            if has_projects and finding.table_name and finding.reason in ("still_used", "contract"):
                place = Place(finding.system, finding.table_name, finding.column_name, finding.field)
                edges = ProposedEdges(self._reader, self._proposed)
                reached = dashboards_reached(
                    self._reader, walk_downstream(self._reader, [place], edges=edges)
                )
                finding = replace(finding, dashboards=tuple(one.title for one in reached))
            yield finding


def _fields(rows: Lineage) -> set[Place]:
    named = (row for row in rows.nodes if "column_name" in row and row["kind"] not in (CHART, "join"))
    return {Place(row["system"], row["table_name"], row["column_name"]) for row in named}


def _edges(rows: Lineage) -> list[Edge]:
    """One for each pair of fields, as in `field_edges`."""
    found = []
    for row in (row for row in rows.edges if row["kind"] in ("direct", "indirect")):
        copies = row["transform"] == "identity" and bool(row["source_column"] and row["target_column"])
        row = row | {"keeps_fields": row["keeps_fields"] or copies, "evidence": "declared", "stale": False}
        for part in row["fields"] or [{}]:
            found.append(Edge(**{key: part.get(key, row.get(key)) for key in Edge.__struct_fields__}))
    return found
