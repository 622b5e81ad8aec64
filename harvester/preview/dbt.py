"""A dbt pull request. CI compiles into a schema of its own, so models are matched by unique_id."""

from dataclasses import replace

from harvester.errors import HarvesterError
from harvester.lake.reader import Reader
from harvester.names import DBT_PROJECT, is_dbt_model, plain
from harvester.preview.proposal import Proposal
from harvester.records import Script
from harvester.sql_files import load_queries
from harvester_connectors.dbt.manifest import Manifest, parent_keys, sql_name
from harvester_connectors.dbt.models import Model, drop_statement, scripts_of
from harvester_connectors.dbt.relocation import relocate, relocated_catalog


def as_deployed(reader: Reader, proposal: Proposal) -> Proposal:
    """The proposal with its dbt projects under the lake's names, and their removed models dropped."""
    manifests = {
        script.manifest.name: script.manifest for script in proposal.scripts if isinstance(script, Model)
    }
    for manifest in manifests.values():
        proposal = _with_project(reader, proposal, manifest)
    return proposal


def _with_project(reader: Reader, proposal: Proposal, manifest: Manifest) -> Proposal:
    queries = load_queries(__file__, "dbt.sql")
    built = {key for key, _ in manifest.tables("model", "snapshot")}
    packages = sorted(
        {manifest.name.removeprefix(DBT_PROJECT), *(key.split(".")[1] for key in manifest.nodes)}
    )
    values = {"project": manifest.name, "packages": packages, "system": proposal.system}
    rows = reader.db.execute(queries["models"], values).fetchall()
    system = _one_system({system for system, key, _, _ in rows if key in built}, manifest)
    models = {key: (table, kind) for found, key, table, kind in rows if found == system and is_dbt_model(key)}
    origins = dict(reader.db.execute(queries["origins"], {"project": manifest.name}).fetchall())
    moved = relocate(manifest, origins | {key: table for key, (table, _) in models.items()})

    scripts = list(scripts_of(moved).scripts)
    functions = {key for key, _ in manifest.of_type("function")}
    if any(script.problem != "not_compiled" for script in scripts):
        # What `dbt compile --select` left out is not part of the change; nor can a Python model's be seen.
        known = models.keys() | functions
        scripts = [script for script in scripts if not (script.problem and script.writer in known)]
    staying = {plain(moved.table(node)) for _, node in moved.tables("model", "snapshot", "seed", "source")}
    dropped = {key: (table, kind) for key, (table, kind) in models.items() if plain(table) not in staying}
    drops = [
        Script(f"{key} (removed)", drop_statement(sql_name(table, manifest.dialect), kind))
        for key, (table, kind) in dropped.items()
    ]
    rewritten = built | functions
    others = [script for script in proposal.scripts if script.writer not in rewritten]
    exposures = reader.db.execute(queries["exposures"], {"project": manifest.name}).fetchall()
    mended = [key for (key,) in exposures if dropped.keys().isdisjoint(_needed_by(manifest, key))]
    retired = [*proposal.retired, *sorted(models.keys() - built), *mended]
    catalogs = [relocated_catalog(catalog, manifest, moved) for catalog in proposal.catalogs]
    return replace(
        proposal, scripts=[*others, *scripts, *drops], retired=retired, catalogs=catalogs, system=system
    )


def _needed_by(manifest: Manifest, exposure: str) -> list[str]:
    """It may still name a model that has left the manifest, as a disabled one does."""
    node = manifest.nodes.get(exposure, {})
    return [*manifest.reads(node), *parent_keys(node)]


def _one_system(systems: set[str], manifest: Manifest) -> str:
    if not systems:
        raise HarvesterError(
            f"None of the models of {manifest.name} is in the lake, so they cannot be checked.",
            "Harvest production's manifest, or a log with dbt's query comments.",
        )
    if len(systems) > 1:
        raise HarvesterError(
            f"The models of {manifest.name} are in several systems.",
            f"Choose with --system: {', '.join(sorted(systems))}.",
        )
    return systems.pop()
