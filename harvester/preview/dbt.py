"""A dbt pull request. CI compiles into a schema of its own, so models are matched by unique_id."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

from harvester.errors import HarvesterError
from harvester.lake.reader import Reader
from harvester.names import DBT_PROJECT, is_dbt_model, plain
from harvester.preview.proposal import DataTest, Proposal, words_of
from harvester.preview.unchanged import as_harvested, touched
from harvester.records import Script
from harvester.sql_files import load_queries
from harvester_connectors.dbt.incremental import is_incremental, lacks_parts, parts_of, with_parts
from harvester_connectors.dbt.manifest import (
    Manifest,
    Node,
    code_of,
    config_of,
    parent_keys,
    sql_name,
    type_of,
)
from harvester_connectors.dbt.models import Model, drop_statement, keys_of, scripts_of
from harvester_connectors.dbt.relocation import relocate, relocated_catalog
from harvester_connectors.dbt.seeds import create_statement, header_of

_NOT_NAMES = re.compile(r"""--[^\n]*|/\*.*?\*/|'[^']*'|\w+\(|(?:["`]?[\w-]+["`]?\.){2}["`]?\w+""", re.DOTALL)
_ALIAS = re.compile(r"""\bas\s+["`]?(\w+)""", re.IGNORECASE)
_CALL = re.compile(r"\{\{(?![-\s]*(?:ref|source|var)\()(.*?)\}\}", re.DOTALL)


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
    seeds = {key: table for found, key, table, *_ in rows[::-1] if found == system and type_of(key) == "seed"}
    origins = seeds | dict(ask("origins", project=manifest.name))
    moved, scripts = _deployed(manifest, origins, builds)
    same = as_harvested(reader, [script for _, script in scripts], manifest.name, system)
    lacking = {key: node for key, node in manifest.tables("model") if lacks_parts(manifest, node)}
    growing = {key: node for key, node in manifest.tables("model") if is_incremental(node)}
    # Like is compared with like: the lake may have a first build, with no such parts and no use for a key.
    by_table = dict(ask("added_to", system=system, writers=list(growing))) if growing else {}
    forms = {one.writer: by_table.get(table) for table, one in scripts if one.writer not in same}
    later = {
        key: with_parts(manifest, node) for key, node in lacking.items() if _had_parts(forms.get(key), node)
    }
    restored = {key: node for key, node in later.items() if node}
    first = {
        key: {**node, "config": {**config_of(node), "unique_key": None}}
        for key, node in growing.items()
        if forms.get(key) == "log"
    }
    if restored or first:
        nodes = {**manifest.nodes, **restored, **first}
        moved, scripts = _deployed(replace(manifest, nodes=nodes), origins, builds)
        same |= as_harvested(
            reader, [one for _, one in scripts if one.writer in restored], manifest.name, system
        )
    staying = {plain(moved.table(node)) for _, node in moved.tables("seed", "source")}
    staying.update(plain(table) for table, _ in scripts)
    left_out = {
        table: " ".join(parts_of(lacking[script.writer]))
        for table, script in scripts
        if script.writer in lacking and script.writer not in restored
    }
    needs = {
        table: _needs(growing[one.writer], table, one) for table, one in scripts if one.writer in growing
    }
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
    others += _changed_seeds(moved, dict(ask("columns", system=system, tables=_seed_tables(moved))))
    kept = touched(scripts, same, others, manifest.dialect or "generic")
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
        unseen=[*proposal.unseen, *(t for t, one in scripts if later.get(one.writer, True) is None)],
        in_two_forms=[*proposal.in_two_forms, *lacking],
        needs=proposal.needs | needs,
        keeping_columns=proposal.keeping_columns
        | {table for table, script in scripts if _keeps_columns(manifest.nodes[script.writer])},
        unchanged=proposal.unchanged | same,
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


def _had_parts(form: str | None, node: Node) -> bool:
    """A harvested manifest shows them only if they read the model's own table."""
    return form == "added" or (form == "declared" and "this" not in words_of(" ".join(parts_of(node))))


def _test(manifest: Manifest, node: Node) -> DataTest:
    words, read = words_of(code_of(node)), manifest.reads(node)
    named = [(key, column) for key, column in manifest.tested(node) if column]
    arguments = (node.get("test_metadata") or {}).get("kwargs") or {}
    if named and isinstance(arguments.get("field"), str):  # the far side of `relationships`
        named += [(key, arguments["field"].strip('"`')) for key in {*read} - {named[0][0]} or read]
    columns = tuple((manifest.table(manifest.nodes[key]), column) for key, column in named)
    tables = manifest.parents(node) if len(read) == 1 and not named else ()
    return DataTest(
        words or None, columns, tuple((table, word) for table in tables for word in _names_in(code_of(node)))
    )


def _names_in(sql: str) -> list[str]:
    """The words that may be columns which it reads: none of a comment or a string, nor its own aliases."""
    sql = _NOT_NAMES.sub(" ", sql)
    return sorted(words_of(sql) - {name.lower() for name in _ALIAS.findall(sql)})


def _needs(node: Node, table: str, script: Script) -> list[tuple[str, str]]:
    """A word that the rest of the model has is judged there, or is its own name for something."""
    parts = " ".join(parts_of(node))
    tables = [*script.hints, *[table] * ("this" in words_of(parts))]
    compiled = words_of(_NOT_NAMES.sub(" ", code_of(node)))
    # A macro takes a column's name as a string.
    words = {*_names_in(parts), *words_of(" ".join(_CALL.findall(parts)))} - compiled
    keys = [(table, key.strip('"`')) for key in keys_of(config_of(node))]
    return [*keys, *((read, word) for word in sorted(words) for read in tables)]


def _keeps_columns(node: Node) -> bool:
    config = config_of(node)
    is_altered = config.get("on_schema_change") in ("append_new_columns", "sync_all_columns")
    return is_incremental(node) and not (is_altered or config.get("full_refresh"))


def _seed_tables(manifest: Manifest) -> list[str]:
    return [manifest.table(node).lower() for _, node in manifest.tables("seed")]


def _changed_seeds(manifest: Manifest, known: dict[str, list[str]]) -> Iterator[Script]:
    for key, node in manifest.tables("seed"):
        header = header_of(node)
        if header and set(map(str.lower, header)) != set(known.get(manifest.table(node).lower(), ())):
            yield Script(key, create_statement(manifest, node, header))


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
