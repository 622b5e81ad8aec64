"""Edges between systems that hold the same thing: by `same_as`, or by one URL in both."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import pyarrow as pa
from duckdb import DuckDBPyConnection

from harvester.declared.known import Columns, Known, Node, location_key, name_parts
from harvester.names import LOCATION, URL, is_location, is_url, join
from harvester.namespaces import split_system
from harvester.records import Notice
from harvester.sql_files import load_queries

_TEXTS = ("source_system", "source_table", "source_column", "target_system", "target_table", "target_column")
_PAIRS = pa.schema(dict.fromkeys(_TEXTS, pa.string()))

Pair = tuple[str, str, str | None, str, str, str | None]


class _Alias(NamedTuple):
    system: str | None
    prefix: str
    stands_for: str


def shares_locations(db: DuckDBPyConnection) -> bool:
    """Whether URLs are both written and read, so that some might join."""
    [(shares,)] = db.execute(load_queries(__file__, "same.sql")["shares_locations"], {"url": URL}).fetchall()
    return bool(shares)


def join_systems(db: DuckDBPyConnection, known: Known, same_as: Mapping[str, str]) -> list[Notice]:
    """Add the joining edges to `declared_spans`."""
    queries = load_queries(__file__, "same.sql")
    places = [
        (Node(system, table), written)
        for system, table, written in db.execute(queries["locations"], {"location": LOCATION}).fetchall()
    ]
    notices, tables, aliases = [], [], []
    for copy, original in same_as.items():
        (copy_system, copy_name), (_, original_name) = split_system(copy), split_system(original)
        if is_location(copy_name) and is_location(original_name):
            aliases.append(_Alias(copy_system, _key(known, copy), _key(known, original)))
            matched = any(_under(location_key(node.table), aliases[-1].prefix) for node, _ in places)
        else:
            found = list(_tables(known, copy, original))
            tables += found
            matched = bool(found)
        if not matched:
            remedy = "Give each side as system:name, in enough parts to match one table or location."
            notices.append(Notice(f"same_as: {copy} and {original} join nothing in the lake.", remedy))
    pairs = {*_by_location(places, aliases), *_by_column(known, tables)}
    rows = [dict(zip(_TEXTS, pair, strict=True)) for pair in pairs]
    db.register("declared_pairs", pa.Table.from_pylist(rows, _PAIRS))
    if pairs:
        db.execute(queries["add"])
    return notices


def _find(known: Known, side: str) -> list[Node]:
    system, name = split_system(side)
    systems = [node.system for node in known.nodes if system and node.system.lower() == system.lower()]
    return known.find(name, set(systems) if system else None)


def _key(known: Known, side: str) -> str:
    found = _find(known, side)
    return location_key(found[0].table if len(found) == 1 else split_system(side)[1])


def _tables(known: Known, copy: str, original: str) -> Iterator[tuple[Node, Node]]:
    """Pairs of an original and its copy. With `.*` on both sides, tables pair up by their last part."""
    if copy.endswith(".*") and original.endswith(".*"):
        lasts = sorted({join(name_parts(node.table.lower())[-1:]) for node in known.nodes})
        for last in lasts:
            yield from _tables(known, copy[:-1] + last, original[:-1] + last) if last != "*" else ()
        return
    copies, originals = _find(known, copy), _find(known, original)
    if len(copies) == len(originals) == 1 and copies != originals:
        yield originals[0], copies[0]


def _by_column(known: Known, tables: list[tuple[Node, Node]]) -> Iterator[Pair]:
    columns = known.columns(node for pair in tables for node in pair)
    for original, copy in tables:
        sides = [columns.get(node, Columns([], listed=False)) for node in (original, copy)]
        if is_location(original.table) or is_location(copy.table) or not any(side.names for side in sides):
            yield (*original, None, *copy, None)
            continue
        for name in {name for side in sides for name in side.names}:
            # Without a catalog, a side may have columns that no statement has shown.
            source, target = (
                side.spell(name) or (None if side.listed else known.fold(node.system, name))
                for side, node in zip(sides, (original, copy), strict=True)
            )
            if source and target:
                yield (*original, source, *copy, target)


def _by_location(places: list[tuple[Node, bool]], aliases: list[_Alias]) -> Iterator[Pair]:
    """What is written at a location reaches whoever reads it, or reads a folder that holds it."""
    readers = defaultdict(list)
    for node, written in places:
        if not written:
            readers[_place(node, aliases)].append(node)
    named = {alias.stands_for for alias in aliases}
    for node in (node for node, written in places if written):
        scope, path = _place(node, aliases)
        steps = path.split("/")
        for folder in ("/".join(steps[:depth]) for depth in range(1, len(steps) + 1)):
            # That someone loads from a bucket's root says too little about which files they take.
            if folder == path or folder in named or folder.count("/") > 2:
                readers_here = readers.get((scope, folder), ())
                yield from ((*node, None, *reader, None) for reader in readers_here if reader != node)


def _place(node: Node, aliases: list[_Alias]) -> tuple[str | None, str]:
    """A location's one name, with the system outside of which that name means nothing."""
    key = location_key(node.table)
    for alias in sorted(aliases, key=lambda alias: -len(alias.prefix)):
        if _under(key, alias.prefix) and (alias.system or node.system).lower() == node.system.lower():
            return None, alias.stands_for + key.removeprefix(alias.prefix)
    shared = is_url(key) or any(_under(key, alias.stands_for) for alias in aliases)
    return None if shared else node.system, key


def _under(location: str, folder: str) -> bool:
    return f"{location}/".startswith(f"{folder}/")
