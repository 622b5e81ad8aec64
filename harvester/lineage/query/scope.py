"""What a name can mean at a point in a query, and the relations that a query starts from."""

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

from sqlglot import exp

from harvester.dialects import Rules
from harvester.lineage.data_types import UNKNOWN
from harvester.lineage.model import Signature, TableSchema
from harvester.lineage.names import Names, location
from harvester.lineage.parsing.tokens import Grammar
from harvester.lineage.parsing.trees import Trees
from harvester.lineage.query.nested import field, struct
from harvester.lineage.query.values import (
    DIRECT,
    GAP,
    INPUT,
    NO_SOURCES,
    PRESENT,
    Columns,
    Masked,
    Relation,
    Rest,
    Source,
    Sources,
    Value,
    ambiguous,
    concatenate,
    from_rests,
    gap_sources,
    tables_of,
    whole_tables,
)
from harvester.lineage.reasons import Unresolved
from harvester.lineage.wording import quote, table_tag
from harvester.masking.literals import is_masked
from harvester.names import is_variable, variable_table
from harvester.scripts.routines import Parameter

_STAGE = re.compile(r'(?:"[^"]*"|[^/"])*')
_STAGE_PART = re.compile(r'"([^"]*)"|([^."]+)')

MOST_CELLS = 20_000_000  # columns and sources, summed over a statement's queries

OF_ELEMENTS = "*"  # a variable's column `.*f` is the field f of its elements

Named = tuple[str, Value]
PARAMETER = Value("?", frozenset({INPUT}))


def _column(table: str, tag: str, name: str, data_type: str | None = None) -> Value:
    value = Value(tag + quote(name), frozenset({Source(table, name)}), computed=False)
    value.data_type, value.kept = data_type or None, value.sources
    return value


def _relation(table: str, columns: Columns) -> Relation:
    rows = frozenset({Source(table, role=PRESENT)})
    return Relation(columns, rows, whole_tables([table]), table=table)


@lru_cache(maxsize=4096)
def _listed(schema: TableSchema) -> Relation:
    tag = table_tag(schema.name)
    values = [_column(schema.name, tag, *column) for column in schema.columns]
    return _relation(schema.name, Columns([column.name for column in schema.columns], values))


def stored(schema: TableSchema) -> Relation:
    listed = _listed(schema)
    if schema.complete:
        return listed
    table, tag = schema.name, table_tag(schema.name)
    whole = Value("*", gap_sources("schema_unknown", table, [table]), computed=False)
    rest = Rest(lambda name: _column(table, tag, name), whole)
    return listed.with_columns(Columns(listed.columns.names, listed.columns.values, [rest]))


def loaded(locations: list[str]) -> Sources:
    """The sources of a value that is read from files."""
    return whole_tables(locations) | {INPUT}


def files(locations: list[str]) -> Relation:
    sources = loaded(locations)
    rest = Rest(lambda name: Value(quote(name), sources, computed=False), Value("*", sources, computed=False))
    return Relation(Columns([], [], [rest]), grain=sources)


def opaque(sources: Sources, text: str, rows: Sources = frozenset()) -> Relation:
    """Any column of it has these sources."""
    rest = Rest(lambda name: Value(f"{text}.{quote(name)}", sources), Value(text, sources))
    return Relation(Columns([], [], [rest]), rows, sources)


def stage_or_location(text: str, names: Names) -> str:
    """`@stage/path` is its stage, whatever the path."""
    if not text.startswith("@"):
        return location(text)
    name = _STAGE.match(text, 1)
    assert name is not None
    if name[0] in ("~", ""):
        return "@~"
    parts = [(bare or quoted, not bare) for quoted, bare in _STAGE_PART.findall(name[0])]
    return names.stage(parts)


def _key_columns(key: Value) -> list[tuple[str, str]]:
    """The one column that it is made from, or those of a union that it is unchanged."""
    direct = [source for source in key.sources if source.role in DIRECT]
    roles = {source.role for source in direct}
    if "aggregation" in roles or (len(direct) > 1 and (key.computed or roles != {"identity"})):
        return []
    return [(s.table, s.column) for s in direct if s.table and s.column and not is_variable(s.table)]


@cache
def _speller(rules: Rules) -> Callable[[str, Any], str]:
    return lru_cache(maxsize=16_384)(rules.spell)


class Invocation(NamedTuple):
    """A call of a known routine. Each argument has its parameter, and the variable that it is, if any."""

    signature: Signature
    arguments: list[tuple[Parameter, Value, str | None]]
    result: TableSchema
    is_scalar: bool


class Resolution:
    """What all the scopes of a statement share."""

    def __init__(
        self, rules: Rules, names: Names, grammar: Grammar, query: Callable[[Any, "Scope"], Relation]
    ) -> None:
        self.rules = rules
        self.names = names
        self.grammar = grammar
        self.query = query  # handed in, since queries hold expressions and expressions hold queries
        self.trees = Trees()
        self.calls: dict[tuple[object, ...], Invocation] = {}  # inner ones first, and equal ones once
        self.joins: set[tuple[tuple[str, str], tuple[str, str]]] = set()
        self._cells = 0
        self._spell = _speller(rules)

    def join(self, one: Value, other: Value, within_table: bool = True) -> None:
        """Note that rows are matched on two values."""
        for left in _key_columns(one):
            for right in _key_columns(other):
                if within_table or left[0] != right[0]:
                    self.joins.add((min(left, right), max(left, right)))

    def spend(self, cells: int) -> None:
        """Stars over self-joins can double a query's width at every step."""
        self._cells += cells
        if self._cells > MOST_CELLS:
            raise Unresolved("too_complex", "it has too many columns in all")

    def spell(self, identifier: exp.Expr) -> str:
        args = identifier.args
        text = args.get("this")
        if type(text) is not str:
            text = identifier.name
        return self._spell(text, args.get("quoted"))

    def constant(self, node: exp.Expr) -> str | None:
        """A string, or the name that a variable was set to."""
        if type(node) is exp.DPipe:
            left, right = self.constant(node.this), self.constant(node.expression)
            return (
                None if left is None or right is None or is_masked(left) or is_masked(right) else left + right
            )
        if type(node) not in (exp.Parameter, exp.Placeholder):
            return node.name if node.is_string or type(node) is exp.RawString else None
        return self.held(node.name)

    def held(self, variable: str) -> str | None:
        """The name or the SQL that a variable is known to hold."""
        found = self.names.find(variable_table(variable))
        held = found.columns[0].data_type if found and found.columns else None
        return held[1:-1] if held and held.startswith("'") else None

    def variable(self, name: str) -> Value | None:
        found = self.names.find(variable_table(name))
        if found is None:
            return None
        columns = stored(found).columns
        if not columns.names or not all(name == "value" or name[0] == "." for name in columns.names):
            return struct(columns)
        value = Value(found.name, columns.values[0].sources, computed=False)
        value.kept = value.sources
        fields = [name[1:] for name in columns.names[1:]]
        if fields and fields[0].startswith(OF_ELEMENTS):
            value.item = struct(Columns([name[1:] for name in fields], columns.values[1:]))
        elif fields:
            value.fields = Columns(fields, [value.whole().shaped_like(value)])
            value.data_type = UNKNOWN  # it may be that one field as well as hold it
        return value


class Scope:
    __slots__ = (
        *(
            "aggregated",
            "aggregates",
            "aliases",
            "aliases_first",
            "resolution",
            "bound",
            "clause",
            "ctes",
            "elements",
            "grain",
        ),
        *("outer", "parts", "rows", "tables", "windows"),
    )

    def __init__(self, resolution: Resolution, outer: "Scope | None" = None) -> None:
        self.resolution = resolution
        self.outer = outer
        self.ctes: dict[str, Relation] = {}
        self.tables: dict[str, Relation] = {}  # by each qualifier that reaches them, in lower case
        self.parts: list[Columns] = []  # what a star gives, and what a bare name can be
        self.elements: list[Columns] = []  # fields of named array elements, if nothing else has the name
        self.rows: set[Source] = set()
        self.grain: Sources = NO_SOURCES
        self.aliases: dict[str, Named] = {}  # of the select list, while they can be seen
        self.aliases_first = False
        self.bound: dict[str, Value] = {}  # the parameters of enclosing lambdas
        self.windows: dict[str, exp.Expr] = {}
        self.clause = "from"
        self.aggregates = 0  # how many have been met, which tells GROUP BY ALL the keys
        self.aggregated: set[Value] = set()  # the outputs that hold one

    def inner(self) -> "Scope":
        return Scope(self.resolution, self)

    def levels(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.outer

    def cte(self, name: str) -> Relation | None:
        """Spelled exactly, or else in another letter case."""
        exact, lowered = f'"{name}"', name.lower()
        for scope in self.levels():
            if scope.ctes and (found := scope.ctes.get(exact) or scope.ctes.get(lowered)):
                return found
        return None

    def add(self, relation: Relation, qualifiers: list[str]) -> None:
        for qualifier in qualifiers:
            self.tables.setdefault(qualifier.lower(), relation)
        self.parts.append(relation.columns)
        self.rows |= relation.rows
        self.grain |= relation.grain

    def star(self) -> Columns:
        return concatenate(self.parts)

    def table(self, qualifier: str) -> Relation | None:
        lowered = qualifier.lower()
        return next((scope.tables[lowered] for scope in self.levels() if lowered in scope.tables), None)

    def own_column(self, path: list[str]) -> Named | None:
        """A short cut for most names: `a` or `t.a`, where a table of this level is known to have it."""
        first = path[0].lower()
        relation = self.tables.get(first)
        if self.bound or len(path) > 2:
            return None
        if len(path) == 1:
            return None if relation or self.aliases_first or first == "?" else self.listed(path[0])
        if relation is None or relation.value is not None:
            return None
        columns = relation.columns
        places = columns.places(path[1].lower())
        return (columns.names[places[0]], columns.values[places[0]]) if len(places) == 1 else None

    def resolve(self, path: list[str]) -> Named:
        """A column, perhaps with its table before it and fields after it."""
        if path == ["?"]:
            tables = tables_of(next((scope.grain for scope in self.levels() if scope.grain), NO_SOURCES))
            detail = "with no dialect, a word that may be a value was masked"
            return Masked("?"), Value("?", gap_sources("not_understood", detail, tables))
        if len(path) == 1:
            return self._bare(path[0]) or self.unknown(path[0])
        found, used = self._qualified(path)
        for name in path[used:]:
            found = name, field(found[1], name)
        return found

    def listed(self, name: str) -> Named | None:
        """A column that the tables of this level are known to have."""
        lowered = name.lower()
        found = None
        for part in self.parts:
            for place in part.places(lowered):
                if part.names[place] == name:
                    return name, part.values[place]
                found = found or (part.names[place], part.values[place])
        return found

    def unknown(self, name: str, relation: Relation | None = None) -> Named:
        rules, lowered = self.resolution.rules, name.lower()
        grain = relation.grain if relation else next((s.grain for s in self.levels() if s.grain), NO_SOURCES)
        tables = tables_of(grain)
        if lowered in rules.pseudo_columns:
            return name, Value(name.upper(), whole_tables(tables))
        if lowered in ("nextval", "currval") or (lowered in rules.niladic and not relation):
            return name, Value(name.upper())
        if name[:1] == "$" and name[1:2].isdigit() and not rules.positional_columns and not relation:
            return name, Value("?")  # an amount of money
        return name, Value(quote(name), gap_sources("unknown_column", name, tables), computed=False)

    def _qualified(self, path: list[str]) -> tuple[Named, int]:
        first = path[0].lower()
        for scope in self.levels():
            if first in scope.bound:
                return (path[0], scope.bound[first]), 1
            for used in range(min(len(path) - 1, 3), 0, -1):
                relation = scope.tables.get(first if used == 1 else ".".join(path[:used]).lower())
                if relation is not None and (found := scope._member(relation, path[used], path[0])):
                    return found, used + 1
            if found := scope.listed(path[0]):
                return found, 1
        if path[-1].lower() in ("nextval", "currval"):
            return (path[-1], Value(".".join(path))), len(path)
        for used in range(min(len(path) - 1, 3), 1, -1):  # qualified more fully than in FROM
            if (relation := self.table(path[used - 1])) and relation.table:
                return self._member(relation, path[used], "") or self.unknown(path[used]), used + 1
        return self._bare(path[0]) or self.unknown(path[0]), 1

    def _member(self, relation: Relation, name: str, qualifier: str) -> Named | None:
        if relation.value is not None:
            return name, field(relation.value, name)
        place = relation.columns.place(name)
        if place is not None:
            return relation.columns.names[place], relation.columns.values[place]
        if name.lower() not in self.resolution.rules.pseudo_columns:
            if found := relation.columns.get(name):
                return found
            if self.listed(qualifier):  # a struct with the name of its table
                return None
        return self.unknown(name, relation)

    def _bare(self, name: str) -> Named | None:
        lowered, rules = name.lower(), self.resolution.rules
        if found := self._known(name, lowered):
            return found
        unlisted: list[Rest] = []  # of the innermost level that has any
        for scope in self.levels():
            if scope is not self and (found := scope._known(name, lowered)):
                # An inner table whose columns are unknown would hide this one, if it had the name.
                if not unlisted or any(lowered in rest.seen for rest in unlisted):
                    return (name, from_rests(unlisted, name) or found[1]) if unlisted else found
                if lowered in scope.tables or lowered in scope.bound:
                    return found
                if self.clause == "select":
                    break
                return name, ambiguous(name, [found[1], *(rest.pick(name) for rest in unlisted)])
            if not unlisted:
                unlisted = [r for part in scope.parts for r in part.rests if lowered not in r.excluded]
        if lowered in rules.pseudo_columns or lowered in rules.niladic:
            return None
        value = self.resolution.variable(name) if rules.bare_variables or not self._has_tables() else None
        value = value or from_rests(unlisted, name) or self._element_field(name)
        return None if value is None else (name, value)

    def _has_tables(self) -> bool:
        return any(scope.parts for scope in self.levels())

    def _known(self, name: str, lowered: str) -> Named | None:
        if lowered in self.bound:
            return name, self.bound[lowered]
        if self.aliases_first and lowered in self.aliases:
            return self.aliases[lowered]
        relation = self.tables.get(lowered)
        precedence = self.resolution.rules.row_references
        if relation is not None and relation.value is not None:
            return name, relation.value
        if relation is not None and precedence == "before_columns":
            return name, struct(relation.columns)
        if found := self.listed(name):
            return found
        if any(lowered in rest.seen for part in self.parts for rest in part.rests):
            return None
        if lowered in self.aliases:
            self.aggregates += self.aliases[lowered][1] in self.aggregated
            return self.aliases[lowered]
        if relation is not None and precedence != "none":
            return name, struct(relation.columns)
        for fields in self.elements:
            if (place := fields.place(name)) is not None:
                return fields.names[place], fields.values[place]
        return None

    def _element_field(self, name: str) -> Value | None:
        for scope in self.levels():
            if value := from_rests((rest for fields in scope.elements for rest in fields.rests), name):
                return value
        return None

    def counted(self) -> Sources:
        """What count(*) counts: the tables, or else the arrays that were unnested."""
        tables = frozenset(source for source in self.grain if source.column is None and source.role != GAP)
        return tables or self.grain
