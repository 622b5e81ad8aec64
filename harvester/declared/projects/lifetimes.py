"""Folding each project's lineage into its earlier lifetimes.

A new version ends what it lacks. The same version, read against other tables, corrects its rows in place.
"""

from collections.abc import Iterable, Mapping
from hashlib import blake2b

import pyarrow as pa

from harvester.declared.known import Known
from harvester.declared.projects.facts import decoded
from harvester.declared.projects.lineage import Lineage, add_lineage
from harvester.declared.projects.tables import Warehouses
from harvester.lake.tables import tables
from harvester.lake.transaction import Transaction
from harvester.records import TIME, Project
from harvester.sql_files import load_queries

_ENDS = "source_system, source_table, source_column, target_system, target_table, target_column, kind"
# For each table: what makes a row the same row, and the place whose definition it is a part of.
_KEYS = {
    "edges": (f"{_ENDS}, transform, expression, keeps_fields, fields", "target_table, target_column"),
    "doubts": ("table_name, column_name, reason, detail, sources", "table_name, column_name"),
    "nodes": ("table_name, column_name, kind, title, owner, url, state", "table_name, column_name"),
}
_TURN = pa.schema([("writer", pa.string()), ("effective_at", TIME), ("stamp", pa.string())])


def fold_projects(txn: Transaction, known: Known, partition: str, engine: str) -> None:
    """Leaves the projects' rows in the temporary tables `project_edges` and `project_doubts`."""
    db, queries = txn.db, load_queries(__file__, "lifetimes.sql")
    db.execute(f"CREATE OR REPLACE TEMP TABLE project_versions AS FROM {txn.scan('projects')}")
    for table in _KEYS:
        scan = txn.scan(table, None if table == "nodes" else partition)
        db.execute(queries["earlier"].format(table=table, scan=scan))
    versions = db.execute("SELECT * EXCLUDE (input) FROM project_versions ORDER BY effective_at").fetchall()
    if not versions:
        return
    projects = decoded([body for _, _, body, _ in versions])
    lake, has_changed = Warehouses(db, known, filter(None, projects)), False
    current: dict[str, Project | None] = {}
    for is_new in (False, True):
        turn = [(v, p) for v, p in zip(versions, projects, strict=True) if is_new == (v[3] is None)]
        current |= {writer: project for (writer, *_), project in turn}
        # What a new project gives to the others that use it is no change of theirs.
        latest = current if is_new else {v[0]: p for v, p in zip(versions, projects, strict=True)}
        by_tool = projects_by_tool(latest.values())
        rows, stale = Lineage(), []
        for (writer, at, body, old), project in turn:
            others = used_by(project, by_tool) if project else {}
            lookups = (lake.bearing_on(project), others) if project else None
            stamp = blake2b(
                repr((engine, body, lookups)).encode(errors="replace"), digest_size=12
            ).hexdigest()
            if stamp != old:
                stale.append({"writer": writer, "effective_at": at, "stamp": stamp})
                if project:
                    add_lineage(rows, project, others, lake)
        if stale:
            has_changed = True
            db.register("project_turn", pa.Table.from_pylist(stale, _TURN))
            for table, (key, place) in _KEYS.items():
                db.register("project_rows", as_table(getattr(rows, table)))
                values = {"table": table, "key": key, "place": place, "is_new": is_new}
                db.execute(queries["fold"].format(rows=tables()[table].fit("FROM project_rows"), **values))
            db.execute(queries["stamp"])
    if has_changed:
        db.execute(queries["first_seen"].format(ends=_ENDS))
        txn.replace("nodes", "FROM project_nodes ORDER BY ALL")
        txn.replace("projects", queries["latest"])


def projects_by_tool(projects: Iterable[Project | None]) -> dict[str, dict[str, Project]]:
    by_tool: dict[str, dict[str, Project]] = {}
    for project in filter(None, projects):
        by_tool.setdefault(project.tool, {})[project.name.lower()] = project
    return by_tool


def used_by(project: Project, by_tool: Mapping[str, Mapping[str, Project]]) -> dict[str, Project]:
    lists = (uses for n in project.nodes for uses in (n.uses, *(f.uses for f in n.fields + n.conditions)))
    names = {use.project.lower() for uses in lists for use in uses if use.project}
    known = by_tool.get(project.tool, {})
    return {name: known[name] for name in sorted(names) if name in known}


def as_table(rows: list[dict[str, object]]) -> pa.Table:
    names = dict.fromkeys(["writer", *(name for row in rows for name in row)])
    return pa.table({name: [row.get(name) for row in rows] for name in names})
