"""A dbt pull request. CI compiles into a schema of its own, so models are matched by unique_id."""

import re
from collections import defaultdict
from collections.abc import Container
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

from harvester.errors import HarvesterError
from harvester.lake.reader import Reader
from harvester.names import DBT_PROJECT, is_dbt_model, plain
from harvester.preview.proposal import DataTest, Proposal, words_of
from harvester.preview.unchanged import touched
from harvester.records import Script
from harvester.sql_files import load_queries
from harvester_connectors.dbt.manifest import Manifest, Node, parent_keys, sql_name
from harvester_connectors.dbt.models import Model, drop_statement, scripts_of
from harvester_connectors.dbt.relocation import relocate, relocated_catalog

_INCREMENTAL = re.compile(r"\{%[^%]*\bis_incremental\(\)[^%]*%\}(.*?)\{%[-+\s]*endif", re.DOTALL)


class _Build(NamedTuple):
    key: str
    table: str
    kind: str
    builder: list[str | None] | None  # its usual user and target
    is_established: bool  # or nothing in the lake is


def as_deployed(reader: Reader, proposal: Proposal) -> Proposal:
    """The proposal with its dbt projects under the lake's names, and their removed models dropped."""
    manifests = {
        script.manifest.name: script.manifest for script in proposal.scripts if isinstance(script, Model)
    }
    for manifest in manifests.values():
        proposal = _with_project(reader, proposal, manifest)
    return proposal


def _with_project(reader: Reader, proposal: Proposal, manifest: Manifest) -> Proposal:
    def ask(query: str, **values: object) -> list[Any]:
        return reader.db.execute(load_queries(__file__, "dbt.sql")[query], values).fetchall()

    built = {key for key, _ in manifest.tables("model", "snapshot")}
    packages = sorted(
        {manifest.name.removeprefix(DBT_PROJECT), *(key.split(".")[1] for key in manifest.nodes)}
    )
    rows = ask("models", project=manifest.name, packages=packages, system=proposal.system)
    system = _one_system({system for system, key, *_ in rows if key in built}, manifest)
    builds = [_Build(*row) for found, *row in rows if found == system and is_dbt_model(row[0])]
    known = {build.key for build in builds}
    functions = {key for key, _ in manifest.of_type("function")}
    origins = dict(ask("origins", project=manifest.name))
    moved, scripts = _deployed(manifest, origins, builds)
    staying = {plain(moved.table(node)) for _, node in moved.tables("seed", "source")}
    staying.update(plain(table) for table, _ in scripts)
    left_out = {table: text for table, script in scripts if (text := _left_out(script))}
    if any(script.problem != "not_compiled" for _, script in scripts):
        # What `dbt compile --select` left out is not part of the change; nor can a Python model's be seen.
        unseen = known | functions
        scripts = [(table, one) for table, one in scripts if not (one.problem and one.writer in unseen)]
    dropped = [build for build in builds if plain(build.table) not in staying]
    drops = [
        Script(f"{build.key} (removed)", drop_statement(sql_name(build.table, manifest.dialect), build.kind))
        for build in dropped
    ]
    rewritten, gone = built | functions, {build.key for build in dropped}
    others = [script for script in proposal.scripts if script.writer not in rewritten]
    # Other SQL may change what any model reads.
    kept = [script for _, script in scripts] if others else touched(reader, scripts, manifest.name, system)
    exposures = ask("exposures", project=manifest.name)
    mended = [key for (key,) in exposures if gone.isdisjoint(_needed_by(manifest, key))]
    tests = {key: _test(moved, node) for key, node in moved.of_type("test")}
    removed = {key: DataTest(frozenset(), ()) for (key,) in ask("tests", packages=packages)}
    return replace(
        proposal,
        scripts=[*others, *kept, *drops],
        retired=[*proposal.retired, *sorted(known - built), *mended],
        catalogs=[relocated_catalog(catalog, manifest, moved) for catalog in proposal.catalogs],
        system=system,
        tests=proposal.tests | removed | tests,
        left_out=proposal.left_out | left_out,
    )


def _deployed(
    manifest: Manifest, origins: dict[str, str], builds: list[_Build]
) -> tuple[Manifest, list[tuple[str, Script]]]:
    """The manifest as production would compile it, and a script for each table that may be production's."""
    likeliest: dict[str, _Build] = {}
    rivals: dict[object, dict[str, str]] = defaultdict(dict)  # by who builds them, and where
    for build in builds:
        # One that only a newcomer built may not be merged yet, so it is also judged as a new model.
        if not build.is_established or likeliest.setdefault(build.key, build) is not build:
            homes = ((str(build.builder), place) for place in count())
            rivals[next(home for home in homes if build.key not in rivals[home])][build.key] = build.table
    tables = origins | {key: build.table for key, build in likeliest.items()}
    moved = relocate(manifest, tables)
    scripts = _by_table(moved, moved.nodes.keys())
    tables |= {key: moved.table(node) for key, node in moved.tables("model", "snapshot")}
    for rival in rivals.values():
        scripts = _by_table(relocate(manifest, tables | rival), rival.keys()) | scripts
    return moved, [(table, script) for (table, _), script in scripts.items()]


def _by_table(manifest: Manifest, keys: Container[str]) -> dict[tuple[str, str], Script]:
    scripts = (script for script in scripts_of(manifest).scripts if script.writer in keys)
    return {(manifest.table(manifest.nodes[script.writer]), script.writer): script for script in scripts}


def _test(manifest: Manifest, node: Node) -> DataTest:
    code = node.get("compiled_code") or node.get("compiled_sql")
    named = [(manifest.table(manifest.nodes[key]), column) for key, column in manifest.tested(node) if column]
    return DataTest(words_of(code) if code else None, tuple(named))


def _left_out(script: Script) -> str:
    """CI has no table to add to, so it compiles an incremental model without these parts."""
    assert isinstance(script, Model)
    node = script.manifest.nodes[script.writer]
    code = node.get("compiled_code") or node.get("compiled_sql") or ""
    branches = _INCREMENTAL.findall(node.get("raw_code") or node.get("raw_sql") or "")
    return "" if script.manifest.relation(node) in code else " ".join(branches)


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
