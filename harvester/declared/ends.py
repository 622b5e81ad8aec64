"""Finding the table and column that each end of a declared edge means."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from harvester.config import Config
from harvester.declared.connections import connected_namespaces
from harvester.declared.known import Columns, Known, Node, location_key, name_parts
from harvester.names import EXTERNAL, is_location, is_url, join, kind_of, starred_location
from harvester.namespaces import dialects_of, location_root, plain_namespace


class Given(NamedTuple):
    """An end as it was declared."""

    # Of an event: event, or own if we exported it. Of a document: node (it is made known there), typed (by
    # a person), or exact (by a tool).
    style: str
    home: str | None
    system: str | None
    table: str
    column: str | None


@dataclass(frozen=True, slots=True)
class End:
    node: Node
    column: str | None = None
    found: bool = True  # in the lake
    problem: str | None = None
    candidates: tuple[Node, ...] = ()


class Ends:
    def __init__(self, known: Known, config: Config) -> None:
        self._known = known
        configured = config.openlineage.namespaces
        # A server has several addresses, so only a list in the configuration rules the others out.
        self._taken = set(configured)
        self._named = {plain_namespace(name): system for system, name in connected_namespaces(config).items()}
        self._named |= {
            plain_namespace(name): system for system, names in configured.items() for name in names
        }
        self._claims: dict[Node, set[str]] = defaultdict(set)
        # Where the lake has no spelling of a name, the first that is met serves for all.
        self._new_nodes: dict[tuple[str, str], Node] = {}
        self._new_columns: dict[tuple[Node, str], str] = {}

    def resolve(self, ends: Sequence[Given]) -> dict[Given, End]:
        # What tools name comes first, so that a person's edges can lead to and from it.
        table_of = {end: end._replace(column=None) for end in ends if end.style != "typed"}
        tables = self._without_contests(
            {table: self._stated(table) for table in dict.fromkeys(table_of.values())}
        )
        for end in tables.values():
            self._known.add(end.node)
        resolved = {end: replace(tables[table], column=end.column) for end, table in table_of.items()}
        resolved |= {end: self._typed(end) for end in ends if end.style == "typed"}
        columns = self._known.columns(end.node for end in resolved.values() if end.column)
        return {given: self._spelt(given, end, columns.get(end.node)) for given, end in resolved.items()}

    def _systems(self, given: str | None) -> list[str] | None:
        """The lake's systems that a system's name or a namespace can mean."""
        if given is None:
            return None
        if named := self._named.get(plain_namespace(given)):
            return [named]
        if exact := [system for system in self._known.dialects if system.lower() == given.lower()]:
            return exact
        dialects = dialects_of(given)
        free = {name: dialect for name, dialect in self._known.dialects.items() if name not in self._taken}
        generic = [name for name, dialect in free.items() if not dialect and is_url(given)]
        return [name for name, dialect in free.items() if dialect in dialects] or generic

    def _find(self, given: Given, name: str, systems: Sequence[str] | None) -> list[Node]:
        found = self._known.find(name, systems)
        return [node for node in found if node.system == given.home] or found

    def _stated(self, given: Given) -> End:
        if given.style == "event" and given.system is None and is_location(given.table):
            given = given._replace(table=starred_location(given.table))  # an older lake holds it whole
        systems = self._systems(given.system)
        if given.style == "exact" and given.system is None and given.home in self._known.dialects:
            systems = [given.home]
        outside = given.style == "node" and given.system is None and not is_location(given.table)
        found = [] if outside and "." not in given.table else self._find(given, given.table, systems)
        if len(found) == 1:
            if given.system and is_url(given.system) and plain_namespace(given.system) not in self._named:
                self._claims[found[0]].add(plain_namespace(given.system))
            return End(found[0], given.column)
        if found and not is_location(given.table):
            return self._ambiguous(given, found)
        return self._new_end(given, self._new_node(given, systems or []))

    def _without_contests(self, resolved: dict[Given, End]) -> dict[Given, End]:
        """Two servers with a table of one name cannot both be the lake's."""
        for given, end in resolved.items():
            servers = self._claims.get(end.node, ())
            if len(servers) > 1 and given.system and plain_namespace(given.system) in servers:
                problem = f"{given.table} is named under {' and '.join(sorted(servers))}"
                resolved[given] = End(_as_given(given), given.column, False, problem, (end.node,))
        return resolved

    def _new_end(self, given: Given, node: Node) -> End:
        name = location_key(node.table) if is_location(node.table) else node.table.lower()
        first = self._new_nodes.setdefault((plain_namespace(node.system), name), node)
        keeps_case = given.style == "own" or node.system == "bigquery"
        return End(node if keeps_case else first, given.column, found=False)

    def _new_node(self, given: Given, systems: Sequence[str]) -> Node:
        """A table that the lake has not met joins a system that is sure to hold it."""
        sure = [
            system
            for system in systems
            if not is_url(given.system or "")
            or plain_namespace(given.system or "") in self._named
            or self._known.has_database(system, given.table)
        ]
        if len(sure) != 1:
            return _as_given(given)
        return Node(
            sure[0], given.table if is_location(given.table) else self._known.fold(sure[0], given.table)
        )

    def _typed(self, given: Given) -> End:
        systems = self._systems(given.system)
        if given.system is not None and not systems:
            systems = [given.system]
        readings = [(given.table, given.column)]
        parts = name_parts(given.table)
        if given.column is None and len(parts) > 1 and not is_location(given.table):
            readings.append((join(parts[:-1]), parts[-1]))
        for table, column in readings:
            found = self._find(given, table, systems)
            if len(found) == 1:
                return End(found[0], column)
            if found and not is_location(table):
                return self._ambiguous(given._replace(table=table, column=column), found)
        if kind_of(given.table) == "location":
            return self._new_end(given, _as_given(given))
        table, column = readings[-1] if len(parts) > 3 else readings[0]
        problem = f"{_shown(given)} matches nothing in the lake"
        nearest = tuple(self._known.nearest(given.table))
        return End(_as_given(given._replace(table=table)), column, False, problem, nearest)

    def _ambiguous(self, given: Given, found: Iterable[Node]) -> End:
        return End(_as_given(given), given.column, False, f"{_shown(given)} is ambiguous", tuple(found))

    def _spelt(self, given: Given, end: End, columns: Columns | None) -> End:
        if (column := end.column) is None:
            return end
        # A field of a struct counts as its top-level column.
        if columns and (spelt := columns.spell(column) or columns.spell(column.partition(".")[0])):
            return replace(end, column=spelt)
        if columns and columns.listed and given.style == "typed":
            end = replace(end, problem=f"{end.node.table} has no column {column}")
        folded = self._known.fold(end.node.system, column)
        first = self._new_columns.setdefault((end.node, column.lower()), folded)
        return replace(end, column=column if given.style == "own" else first)


def _as_given(given: Given) -> Node:
    fallback = location_root(given.table) if is_location(given.table) else EXTERNAL
    return Node(given.system or fallback, given.table)


def _shown(given: Given) -> str:
    name = f"{given.table}.{given.column}" if given.column else given.table
    return f"{given.system}:{name}" if given.system else name
