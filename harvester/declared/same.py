"""Edges between names of the same data: by `same_as`, by one URL in two systems, or by a table's location."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import product
from typing import NamedTuple

import pyarrow as pa

from harvester.declared.known import Columns, Known, Node, location_key, name_parts
from harvester.lake.transaction import Transaction
from harvester.names import LOCATION, URL, is_location, is_url, join
from harvester.namespaces import split_system
from harvester.records import Notice
from harvester.sql_files import load_queries

_TEXTS = ("source_system", "source_table", "source_column", "target_system", "target_table", "target_column")
_PAIRS = pa.schema(
    dict.fromkeys(_TEXTS, pa.string()) | {"source_home": pa.int64(), "target_home": pa.int64()}
)

# Then the row of `declared_homes` that each end leans on, if any.
Pair = tuple[str, str, str | None, str, str, str | None, int | None, int | None]
_Copy = tuple[Node, Node, int | None, int | None]


class _Holder(NamedTuple):
    """A name under which the files of a place are written or read."""

    node: Node
    place: Node
    written: bool
    home: int | None = None  # set for a table
    is_filled: bool | None = True  # from something other than its own files


class _Alias(NamedTuple):
    system: str | None
    prefix: str
    stands_for: str


def shares_locations(txn: Transaction) -> bool:
    """Whether URLs are both written and read, or a table or stage has one, so that some might join."""
    if txn.has_rows("locations"):
        return True
    if not (txn.has_rows("links") or txn.has_rows("lives")):
        return False
    query = load_queries(__file__, "same.sql")["shares_locations"]
    query = query.format(links=txn.scan("links"), lives=txn.scan("lives"))
    [(shares,)] = txn.db.execute(query, {"url": URL}).fetchall()
    return bool(shares)


def join_systems(txn: Transaction, known: Known, same_as: Mapping[str, str]) -> list[Notice]:
    """Add the joining edges to `declared_spans`."""
    db, queries = txn.db, load_queries(__file__, "same.sql")
    db.execute(queries["homes"])
    if db.execute("FROM declared_homes WHERE table_name[1] = '@' LIMIT 1").fetchall():
        scans = {table: txn.scan(table) for table in ("shapes", "runs", "outcomes", "readings", "activity")}
        db.execute(queries["through_stages"].format(**scans))
    places = [
        _Holder(Node(system, table), Node(place_system, place), *rest)
        for system, table, place_system, place, *rest in db.execute(
            queries["locations"], {"location": LOCATION}
        ).fetchall()
    ]
    notices, tables, aliases = [], [], []
    for copy, original in same_as.items():
        (copy_system, copy_name), (_, original_name) = split_system(copy), split_system(original)
        if is_location(copy_name) and is_location(original_name):
            aliases.append(_Alias(copy_system, _key(known, copy), _key(known, original)))
            matched = any(_under(location_key(held.place.table), aliases[-1].prefix) for held in places)
        else:
            found = list(_tables(known, copy, original))
            tables += found
            matched = bool(found)
        if not matched:
            remedy = "Give each side as system:name, in enough parts to match one table or location."
            notices.append(Notice(f"same_as: {copy} and {original} join nothing in the lake.", remedy))
    pairs, copies = set[Pair](), list[_Copy]((*pair, None, None) for pair in tables)
    for writer, reader in _by_location(places, aliases):
        if writer.home is None or reader.home is None:
            pairs.add((*writer.node, None, *reader.node, None, writer.home, reader.home))
        else:
            copies.append((writer.node, reader.node, writer.home, reader.home))
    pairs.update(_by_column(known, copies))
    rows = [dict(zip(_PAIRS.names, pair, strict=True)) for pair in pairs]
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


def _by_column(known: Known, tables: list[_Copy]) -> Iterator[Pair]:
    columns = known.columns(node for pair in tables for node in pair[:2])
    for original, copy, one, other in tables:
        sides = [columns.get(node, Columns([], listed=False)) for node in (original, copy)]
        if is_location(original.table) or is_location(copy.table) or not any(side.names for side in sides):
            yield (*original, None, *copy, None, one, other)
            continue
        for name in {name for side in sides for name in side.names}:
            # Without a catalog, a side may have columns that no statement has shown.
            source, target = (
                side.spell(name) or (None if side.listed else known.fold(node.system, name))
                for side, node in zip(sides, (original, copy), strict=True)
            )
            if source and target:
                yield (*original, source, *copy, target, one, other)


def _by_location(places: list[_Holder], aliases: list[_Alias]) -> Iterator[tuple[_Holder, _Holder]]:
    """What is written at a location reaches whoever reads it, or reads a folder that holds it.

    All that lies in a table's folder is that table's, so it also reaches whoever reads a part of that.
    """
    at: dict[tuple[bool, str | None, str], list[_Holder]] = defaultdict(list)
    for holder in places:
        at[holder.written, *_place(holder.place, aliases)].append(holder)
    for place, holders in at.items():
        if place[0]:  # a table that nothing fills only shows what others write there
            at[place] = [holder for holder in holders if holder.is_filled] or holders
    named = {alias.stands_for for alias in aliases}
    for (written, scope, path), holders in at.items():
        steps = path.split("/")
        for folder in ("/".join(steps[:depth]) for depth in range(1, len(steps) + 1)):
            # That someone loads from a bucket's root says too little about which files they take.
            if not (folder == path or folder in named or folder.count("/") > 2):
                continue
            for inner, outer in product(holders, at.get((not written, scope, folder), ())):
                writer, reader = (inner, outer) if written else (outer, inner)
                if writer.home and reader.home:  # two tables are one only at the very same place
                    joins = written and folder == path and writer.is_filled
                else:
                    joins = written or (folder != path and bool(writer.home))
                if joins and writer.node != reader.node:
                    yield writer, reader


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
