"""The tables and locations that the lake knows, found by any spelling of their names."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import NamedTuple

import pyarrow as pa
from duckdb import DuckDBPyConnection

from harvester.dialects import rules
from harvester.names import is_location, kind_of, shard_family, split_typed
from harvester.namespaces import plain_url
from harvester.sql_files import load_queries

# Spark and Snowflake put an Azure container at different places, and reach it through different hosts.
_AZURE = re.compile(
    r"^(?:(?:abfss|wasbs)://(?P<before>[^/@]+)@|azure://)(?P<account>[\w-]+)\.(?:blob|dfs)\.[^/]+"
    r"(?(before)|/(?P<after>[^/]+))"
)


class Node(NamedTuple):
    system: str
    table: str


def name_parts(name: str) -> tuple[str, ...]:
    """Never empty, even for a name that is only dots."""
    return tuple(split_typed(name)) or (name,)


def location_key(location: str) -> str:
    """A form in which two spellings of a location are equal."""
    if kind_of(location) == "stage":
        return location.lower().rstrip("/")
    url = _AZURE.sub(
        lambda found: f"azure://{found['account']}.{found['before'] or found['after']}", plain_url(location)
    )
    return url.removeprefix("file://").removeprefix("dbfs:").removesuffix("*").rstrip("/")


class Known:
    def __init__(self, db: DuckDBPyConnection) -> None:
        self._db = db
        self._queries = load_queries(__file__, "known.sql")
        self.dialects: dict[str, str] = dict(db.execute(self._queries["systems"]).fetchall())
        self.nodes: set[Node] = set()
        self._by_last_part: dict[str, list[tuple[Node, tuple[str, ...]]]] = defaultdict(list)
        self._locations: dict[str, list[Node]] = defaultdict(list)
        self._databases: set[tuple[str, str]] = set()
        self._gone: set[Node] = set()
        for system, table, exists in db.execute(self._queries["tables"]).fetchall():
            self.add(Node(system, table))
            if not exists:
                self._gone.add(Node(system, table))

    def add(self, node: Node) -> None:
        if node in self.nodes:
            return
        self.nodes.add(node)
        if kind_of(node.table) == "location":
            self._locations[location_key(node.table)].append(node)
            return
        parts = _lowered(node.table)
        self._by_last_part[parts[-1]].append((node, parts))
        self._databases.add((node.system, parts[0]))

    def find(self, name: str, systems: Collection[str] | None = None) -> list[Node]:
        """The nodes that fit a name best: more than one if it is ambiguous."""
        if kind_of(name) == "location":
            found = self._locations.get(location_key(name), [])
            return sorted(node for node in found if systems is None or node.system in systems)
        ranked = self._ranked(name, systems) or self._ranked(shard_family(name) or name, systems)
        best = min((rank for rank, _ in ranked), default=None)
        return sorted(node for rank, node in ranked if rank == best)

    def has_database(self, system: str, name: str) -> bool:
        return (system, _lowered(name)[0]) in self._databases

    def fold(self, system: str, name: str) -> str:
        """Tools give names in either case. One in mixed case was quoted."""
        dialect = self.dialects.get(system)
        if not dialect or name not in (name.lower(), name.upper()):
            return name
        return rules(dialect).fold(name)

    def nearest(self, name: str) -> list[Node]:
        """The likely meanings of a misspelt table, or of a column of one."""
        close = [
            last
            for part in _lowered(name)[-2:]
            for last in get_close_matches(part, self._by_last_part, 2, 0.8)
        ]
        return sorted({node for last in close for node, _ in self._by_last_part[last]})[:3]

    def columns(self, nodes: Iterable[Node]) -> dict[Node, "Columns"]:
        wanted = sorted(set(nodes))
        names = {"system": [node.system for node in wanted], "table_name": [node.table for node in wanted]}
        self._db.register("declared_wanted", pa.table(names, pa.schema(dict.fromkeys(names, pa.string()))))
        rows = self._db.execute(self._queries["columns"]).fetchall() if wanted else []
        return {Node(system, table): Columns(names, listed) for system, table, names, listed in rows}

    def _ranked(self, name: str, systems: Collection[str] | None) -> list[tuple[tuple[int, ...], Node]]:
        parts = _lowered(name)
        ranked: list[tuple[tuple[int, ...], Node]] = []
        for node, stored in self._by_last_part.get(parts[-1], ()):
            if systems is not None and node.system not in systems:
                continue
            if is_location(node.table) != is_location(name):  # a stage is never a table
                continue
            if stored == parts:
                ranked.append(((0, node in self._gone, self._miscased(node, name)), node))
            elif stored[-len(parts) :] == parts:
                ranked.append(((1, node in self._gone, False), node))
            elif len(stored) > 1 and parts[-len(stored) :] == stored:  # from a log that names no database
                ranked.append(((2, node in self._gone, False), node))
        return ranked

    def _miscased(self, node: Node, name: str) -> bool:
        """Letter case tells two tables of one system apart, but never chooses between systems."""
        return node.table != name and Node(node.system, name) in self.nodes


class Columns(NamedTuple):
    names: list[str]
    listed: bool  # by a catalog or the log's DDL, so there are no others

    def spell(self, name: str) -> str | None:
        if name in self.names:
            return name
        return next((known for known in self.names if known.lower() == name.lower()), None)


def _lowered(name: str) -> tuple[str, ...]:
    return name_parts(name.lower().removeprefix("@"))
