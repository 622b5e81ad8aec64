"""Resolving a BI project with no lake, so that a reader's tests are quick."""

import duckdb

from harvester.declared.known import Known
from harvester.declared.lifetimes import view_replayed
from harvester.declared.projects.facts import Masking, decoded, encoded
from harvester.declared.projects.lifetimes import projects_by_tool
from harvester.declared.projects.lineage import Lineage, add_lineage
from harvester.declared.projects.tables import Warehouses
from harvester.lake.tables import tables
from harvester.records import Connection, Project

_DB = duckdb.connect()


def resolved(given, **defaults):
    """The lineage of what a reader gave, in an empty lake."""
    view_replayed(_DB, lambda table: f"({tables()[table].select()})")
    masking = Masking(Connection(**defaults), {}, lambda text, _: text)
    projects = decoded([encoded(masking.project(one)) for one in given if isinstance(one, Project)])
    rows, lake = Lineage(), Warehouses(_DB, Known(_DB), projects)
    for project in projects:
        add_lineage(rows, project, projects_by_tool(projects)[project.tool], lake)
    return rows


def edges(rows, kind="direct"):
    """As `source.column > node.field`, with the transform of an indirect one."""
    return {
        f"{e['source_table']}.{e['source_column'] or '*'} > {e['target_table']}.{e['target_column'] or '*'}"
        + f" {e['transform']}" * (kind == "indirect")
        for e in rows.edges
        if e["kind"] == kind
    }


def gaps(rows):
    return {f"{gap['table_name']}.{gap['column_name'] or '*'} {gap['reason']}" for gap in rows.doubts}
