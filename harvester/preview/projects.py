"""The lineage of BI projects before and after a proposal. Nothing is stored."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from harvester.config import Config
from harvester.declared.known import Known
from harvester.declared.known import Node as Table
from harvester.declared.lifetimes import view_replayed
from harvester.declared.projects.facts import Masking, decoded, encoded, writer_of
from harvester.declared.projects.lifetimes import projects_by_tool, used_by
from harvester.declared.projects.lineage import Lineage, add_lineage
from harvester.declared.projects.tables import Warehouses
from harvester.harvest.forgotten import Forgotten
from harvester.lake.reader import Reader
from harvester.lineage.model import TableSchema
from harvester.preview.in_lake import digests_of
from harvester.preview.proposal import Proposal
from harvester.records import Connection, Node, Project
from harvester.settings import read_settings
from harvester_connectors.dashboards.source import ProjectSettings, with_settings


@dataclass(frozen=True, slots=True)
class ProjectsPreview:
    """Of the projects that it changes, those that name a table which it reshapes, and their users."""

    before: Lineage = field(default_factory=Lineage)
    after: Lineage = field(default_factory=Lineage)
    compares_constants: bool = True


def preview_projects(
    reader: Reader, proposal: Proposal, config: Config, reshaped: Mapping[Table, TableSchema | None]
) -> ProjectsPreview:
    """A table keeps the columns that it would lose, so that the edges from them show what breaks."""
    rows = reader.db.execute("SELECT writer, input, body FROM store.projects WHERE body <> ''").fetchall()
    if not (rows or proposal.projects):
        return ProjectsPreview()
    stored = {row[0]: one for row, one in zip(rows, decoded([row[2] for row in rows]), strict=True) if one}
    view_replayed(reader.db, lambda table: f"store.{table}")
    known = Known(reader.db)
    whole = {held.name for held in proposal.projects if held.complete}
    after = {writer: stored[writer] for writer, given_as, _ in rows if given_as not in whole}
    digests = digests_of(reader)
    after |= _as_stored(
        reader, proposal, config, Masking(Connection(), known.dialects, digests.shown), stored
    )
    lake = Warehouses(reader.db, known, stored.values())
    changed = {writer for writer in stored | after if stored.get(writer) != after.get(writer)}
    touched = {writer for writer, one in stored.items() if not reshaped.keys().isdisjoint(lake.named_by(one))}
    wanted = _with_users(changed | touched, stored | after)
    before = _lineage(stored, wanted, lake)
    if not changed:
        return ProjectsPreview(before, before)
    made = {table: schema for table, schema in reshaped.items() if schema}
    for table in made:
        known.add(table)
    lake = Warehouses(reader.db, known, after.values())
    for table in made.keys() & lake.schemas.keys():
        lake.widen(table, made[table])
    return ProjectsPreview(before, _lineage(after, wanted, lake), not digests.could_not_compare)


def _lineage(projects: Mapping[str, Project], wanted: Iterable[str], lake: Warehouses) -> Lineage:
    rows, by_tool = Lineage(), projects_by_tool(projects.values())
    for project in (projects[writer] for writer in sorted(wanted) if writer in projects):
        add_lineage(rows, project, used_by(project, by_tool), lake)
    return rows


def _with_users(writers: set[str], projects: Mapping[str, Project]) -> set[str]:
    by_tool = projects_by_tool(projects.values())
    uses = {writer: set(map(writer_of, used_by(one, by_tool).values())) for writer, one in projects.items()}
    while more := {writer for writer, used in uses.items() if used & writers} - writers:
        writers |= more
    return writers


def _as_stored(
    reader: Reader,
    proposal: Proposal,
    config: Config,
    masking: Masking,
    stored: Mapping[str, Project],
) -> dict[str, Project]:
    """Connected and masked as a harvest would, or every field would look like a change."""
    if not proposal.projects:
        return {}
    sources = config.sources.values()
    mapped = {name: to for source in sources for name, to in source.get("connections", {}).items()}
    settings = read_settings(ProjectSettings, {"connections": mapped})
    defaults = proposal.defaults
    given = Connection("", proposal.dialect, defaults.database, defaults.schema, proposal.system)
    clean, found = Forgotten(reader).text, {}
    for project in (project for held in proposal.projects for project in held.projects):
        old = stored.get(writer := clean(writer_of(project)))
        nodes = [with_settings(node, settings) for node in project.nodes]
        project = replace(project, nodes=tuple(map(_connected_like(old), nodes) if old else nodes))
        masked = (masking if old else dataclasses.replace(masking, given=given)).project(project)
        found[writer] = decoded([clean(encoded(masked))])[0] or masked
    return found


def _connected_like(old: Project) -> Callable[[Node], Node]:
    """What the files leave open is as it was when the project was harvested."""
    by_name = {node.name: node.connection for node in old.nodes}
    usual = Counter(node.connection for node in old.nodes if node.table or node.sql).most_common(1)

    def connected(node: Node) -> Node:
        own, was = node.connection, by_name.get(node.name) or (usual[0][0] if usual else Connection())
        if (own.dialect_is_guess or not own.dialect) and not was.dialect_is_guess:
            own = replace(own, dialect=was.dialect, dialect_is_guess=False)
        filled = {key: getattr(own, key) or getattr(was, key) for key in ("database", "schema", "system")}
        return replace(node, connection=replace(own, **filled))

    return connected
