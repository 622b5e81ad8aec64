"""A manifest that CI compiled into a schema of its own, under the names that production uses."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pyarrow as pa

from harvester.names import split
from harvester.records import CATALOG, Catalog, table_name
from harvester_connectors.dbt.manifest import Manifest, Node, config_of, parent_keys, sql_name

_PARTS = ("database", "schema", "table")


def relocate(manifest: Manifest, deployed: Mapping[str, str]) -> Manifest:
    """`deployed` has production's table for each unique_id that it knows."""
    relations = {key: sql_name(table, manifest.dialect) for key, table in _tables(manifest, deployed).items()}
    nodes = dict(manifest.nodes)
    for key, relation in relations.items():
        node = nodes[key]
        named = {key, *manifest.reads(node), *parent_keys(node)} & relations.keys()
        renames = {manifest.relation(manifest.nodes[read]): relations[read] for read in named}
        compiled = {
            name: _renamed(node[name], renames)
            for name in ("compiled_code", "compiled_sql")
            if node.get(name)
        }
        overloads = [
            {**given, "compiled_body": _renamed(given.get("compiled_body") or "", renames)}
            for given in node.get("overloads") or ()
        ]
        nodes[key] = {**node, **compiled, "overloads": overloads, "relation_name": relation}
    return replace(manifest, nodes=nodes)


def relocated_catalog(catalog: Catalog, manifest: Manifest, moved: Manifest) -> Catalog:
    """CI's catalog, for sources and seeds. Its models are left out: it shows them as already changed."""
    if catalog.rows is None:
        return catalog
    models = {manifest.table(node).lower() for _, node in manifest.tables("model", "snapshot")}
    inputs = manifest.tables("source", "seed")
    names = {manifest.table(node).lower(): moved.table(moved.nodes[key]) for key, node in inputs}
    rows = []
    for row in catalog.rows.to_pylist():
        name = table_name(*(row.get(part) for part in _PARTS)).lower()
        if name in names:
            row |= dict(zip(_PARTS, [None, None, *split(names[name])][-3:], strict=True))
        if name not in models:
            rows.append(row)
    return replace(catalog, rows=pa.Table.from_pylist(rows, CATALOG))


def _tables(manifest: Manifest, deployed: Mapping[str, str]) -> dict[str, str]:
    built = dict(manifest.tables("model", "snapshot", "seed")) | dict(manifest.of_type("function"))
    homes: dict[object, Counter[tuple[str, ...]]] = defaultdict(Counter)
    known = sorted(built.keys() & deployed.keys())
    prefix = _schema_prefix([(built[key], deployed[key]) for key in known])
    for key in known:
        if _has_moved(built[key], deployed[key], prefix):
            continue
        for kin in _kinship(manifest, built[key]):
            homes[kin][tuple(split(deployed[key])[:-1])] += 1
    tables = {key: _source(manifest, node, deployed.get(key)) for key, node in manifest.tables("source")}
    for key, node in built.items():
        *home, last = split(manifest.table(node))
        own = _kinship(manifest, node)[0]
        if key in deployed and not _has_moved(node, deployed[key], prefix):
            *home, old_last = split(deployed[key])
            last = last if _is_renamed(node, old_last, last) else old_last
        elif siblings := next((homes[kin] for kin in _kinship(manifest, node) if kin in homes), None):
            home = list(siblings.most_common(1)[0][0])
            if own not in homes:
                home = _configured(node, home, split(manifest.table(node))[:-1], prefix)
        tables[key] = table_name(*home, last)
    return tables


def _source(manifest: Manifest, node: Node, deployed: str | None) -> str:
    """A change may point it at another table. A database or schema from Jinja may be CI's own."""
    own, known = split(manifest.table(node)), split(deployed or "")
    if len(own) != len(known):
        return deployed or manifest.table(node)
    # If unstated, the database is the target's and the schema the source's name. Old manifests do not say.
    stated = (node.get("unrendered_database") or "{", node.get("unrendered_schema", "{") or "", "")
    parts = zip(reversed(stated), reversed(own), reversed(known), strict=False)
    return table_name(*reversed([theirs if "{" in text else ours for text, ours, theirs in parts]))


def _kinship(manifest: Manifest, node: Node) -> list[object]:
    """A new model goes where its closest kin went. CI may put in one schema what production keeps apart."""
    compiled_into = tuple(split(manifest.table(node))[:-1])
    database, schema = (config_of(node).get(part) for part in ("database", "schema"))
    return [(compiled_into, database, schema), (database, None), None]


def _schema_prefix(models: list[tuple[Node, str]]) -> str | None:
    """What production puts before a configured schema: its target's by dbt's default, or often nothing."""
    found: Counter[str | None] = Counter()
    for node, table in models:
        if asked := str(config_of(node).get("schema") or "").lower():
            schema = ["", *split(table)][-2]
            found[schema[: -len(asked)] if schema.lower().endswith(asked) else None] += 1
    return found.most_common(1)[0][0] if found else None


def _has_moved(node: Node, table: str, prefix: str | None) -> bool:
    asked = str(config_of(node).get("schema") or "").lower()
    return prefix is not None and asked not in ["", *split(table)][-2].lower()


def _configured(node: Node, kin: list[str], compiled: Sequence[str], prefix: str | None) -> list[str]:
    """The first model of a schema, named by the rule that the others show, or else by CI's."""
    if not kin:
        return kin
    *database, schema = kin
    config, spelled = config_of(node), str.upper if schema.isupper() else str
    if asked := config.get("schema"):
        if prefix is None:
            prefix = f"{schema}_" if compiled[-1].lower().endswith(f"_{asked}".lower()) else ""
        schema = prefix + spelled(asked)
    elif prefix:
        schema = prefix.removesuffix("_")
    return [*([spelled(config["database"])] if database and config.get("database") else database), schema]


def _is_renamed(node: Node, old: str, new: str) -> bool:
    """Some projects decorate aliases in CI. A real change leaves the name that the model asks for."""
    asked = str(config_of(node).get("alias") or node.get("name") or "")
    return new.lower() == asked.lower() != old.lower()


def _renamed(sql: str, renames: Mapping[str, str]) -> str:
    """`ref` and `source` render a relation's name letter for letter."""
    names = "|".join(map(re.escape, sorted(renames, key=len, reverse=True)))

    def renamed(found: re.Match[str]) -> str:
        is_string = sql[found.start() - 1 : found.start()] == "'"
        return _spelled_like(found[0], renames[found[0]]) if is_string else renames[found[0]]

    return re.sub(rf"(?<![\w$.])(?:{names})(?![\w$])", renamed, sql)


def _spelled_like(old: str, new: str) -> str:
    """In a string, as `union_relations` writes one, quotes and letter case are part of the value."""
    olds, news = old.split("."), [part.strip('"`') for part in new.split(".")]
    if not re.fullmatch(r"[\w$.]+", old) or len(olds) != len(news):
        return new
    return ".".join(
        was if was.lower() == now.lower() else now.lower() if was.islower() else now
        for was, now in zip(olds, news, strict=True)
    )
