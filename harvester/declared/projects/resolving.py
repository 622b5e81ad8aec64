"""What each node and field of a project comes from, in the values of the SQL resolver."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import TypeVar

from sqlglot import exp

from harvester.declared.known import Node as Table
from harvester.declared.projects.facts import readable
from harvester.declared.projects.tables import ConnectionSchemas, Met, Warehouses
from harvester.dialects import rules
from harvester.lineage.model import Column, TableSchema
from harvester.lineage.names import Names, qualifiers_of
from harvester.lineage.parsing.tokens import Tokens, tokens_over
from harvester.lineage.query.expressions import condition, evaluate
from harvester.lineage.query.nested import either
from harvester.lineage.query.queries import resolve_query
from harvester.lineage.query.scope import PARAMETER, Named, Resolution, Scope, stored
from harvester.lineage.query.sources import add_from
from harvester.lineage.query.values import (
    DIRECT,
    NO_COLUMNS,
    NO_SOURCES,
    NULL,
    Columns,
    Relation,
    Rest,
    Source,
    Sources,
    Value,
    aggregated,
    concatenate,
    gap_sources,
    influence,
    only_gap,
    sources_of,
    tables_of,
    unlisted,
)
from harvester.lineage.reasons import Unresolved
from harvester.masking.outline import outline
from harvester.names import join
from harvester.records import INPUT_WORD, OTHERS, USE_WORD, Connection, Field, Node, Problem, Project, Use
from harvester.replay.standalone import context_of
from harvester.scripts.split import split_statements

STEP = "step"
_OWN_COLUMN = re.compile(rf'{INPUT_WORD}\.(?:"([^"?]+)"|`([^`]+)`|([^\W\d]\w*))')
_USE = re.compile(USE_WORD.format(r"(\d+)"))
_QUALIFIER = re.compile(r"\b(\w++)\.")
_PLAIN = {"expressions", "from_", "joins", "laterals"}
_ROLES = {"join": "join", "condition": "filter"}  # the kinds of field that give no value
_Found = TypeVar("_Found")


def by_name(named: Iterable[tuple[str, _Found]]) -> Callable[[str], _Found | None]:
    """Spelt exactly, or else in another letter case."""
    exact = dict(named)
    loose = {name.lower(): found for name, found in reversed(exact.items())}
    return lambda name: exact[name] if name in exact else loose.get(name.lower())


class _NotingScope(Scope):
    """Notes each column that a query names, at any depth, though its value may go nowhere."""

    __slots__ = ("named",)

    def __init__(self, resolution: Resolution, outer: "_NotingScope | None" = None) -> None:
        super().__init__(resolution, outer)
        self.named: set[Source] = outer.named if outer else set()

    def inner(self) -> Scope:
        return _NotingScope(self.resolution, self)

    def own_column(self, path: list[str]) -> None:
        """This short cut would pass `resolve` by."""

    def resolve(self, path: list[str]) -> Named:
        found = super().resolve(path)
        self.named |= found[1].sources
        return found


class Resolver:
    def __init__(self, project: Project, others: Mapping[str, Project], warehouses: Warehouses) -> None:
        """`others` are the tool's projects, by name in lower case."""
        self._project, self._others, self._warehouses = project, others, warehouses
        self.met = Met()
        self._nodes = cache(lambda name: by_name((n.name, n) for n in self._of(name).nodes))
        self._names, self._keys = cache(self._names_of), cache(self._keys_of)
        self._own: dict[int, Relation | None] = {}  # None while it is being worked out
        self._given: dict[int, Relation] = {}
        self._named: dict[int, set[Source]] = defaultdict(set)  # by each node's queries

    def _of(self, name: str) -> Project:
        return self._others[name] if name else self._project

    def table(self, node: Node, project: Project | None = None) -> str:
        project = project or self._project
        return self.met.apart(Table(project.tool, join([project.name, *(node.path or [node.name])])))

    def rows(self, node: Node) -> Sources:
        """What decides which rows it has."""
        deciding = (self.value(node, one, _ROLES.get(one.kind, "filter")) for one in node.conditions)
        return self._own_rows(node).rows.union(*(value.sources for value in deciding))

    def needs(self, node: Node) -> Iterator[tuple[Source, bool]]:
        """What the queries and steps behind its rows name, whether or not a field takes it.

        Each is given with whether it is surely a column: Power Query also has one for each related table.
        """
        seen, waiting = set[int](), [node]
        while waiting:
            if id(step := waiting.pop()) in seen:
                continue
            seen.add(id(step))
            own, parts = self._own_rows(step), step.fields + step.conditions if step.kind == STEP else ()
            yield from ((source, True) for source in self._named[id(step)])
            for value in (self._column(own, name) for name in step.needs):
                # An added column is worked out only if it is used, and of appended tables one will do.
                if not value.computed and sum(source.role in DIRECT for source in value.sources) == 1:
                    yield from ((source, False) for source in value.sources)
            for use in (*map(Use, step.inputs), *step.uses, *(use for one in parts for use in one.uses)):
                if (other := self._find(use)) and other.kind == STEP and not use.project:
                    waiting.append(other)
                elif use.field:
                    yield from ((source, True) for source in self._used(use).sources)

    def value(self, node: Node, field: Field, role: str | None = None) -> Value:
        """With a `role` the field is a condition, and gives no value."""
        role = role or _ROLES.get(field.kind)
        values = [self._expression(node, field, sql, role) for sql in field.sql]
        if field.column is not None:
            values.append(self._column(self._own_rows(node), field.column))
        if field.uses and not field.sql:
            values.append(self._formula(field))
        if field.problem:
            values.append(_unknown(field.problem, [], sources_of(values)))
        value = either(values) if values else NULL
        if role and not field.sql:
            direct = frozenset(source for source in value.sources if source.role in DIRECT)
            return Value("", value.sources - direct | influence(Value(value.text, direct), role))
        return value

    def _column(self, rows: Relation, name: str) -> Value:
        is_listed = rows.columns.place(name) is not None  # `by_name` goes through them all
        if found := (rows.columns if is_listed else rows.columns.by_name()).get(name):
            return found[1]
        return Value(name, gap_sources("unknown_column", name, tables_of(rows.grain)), computed=False)

    def _formula(self, field: Field) -> Value:
        used = [(use, self._used(use)) for use in dict.fromkeys(field.uses)]
        # A step is seen through, so its formula is a part of this one.
        inner = (f"; {u.field} = {v.text}" for u, v in used if u.field and v.computed and field.formula)
        text = (field.formula or "") + "".join(dict.fromkeys(inner))
        values = []
        for use, value in used:
            if use.transform not in DIRECT:
                value = Value("", influence(value, use.transform, text), computed=False)
            elif use.transform != "identity" or (text and len(used) > 1):
                flowing = aggregated(value.sources) if use.transform == "aggregation" else value.sources
                value = Value(text or value.text, flowing)
            values.append(value)
        if len(values) == 1:
            return values[0]
        sources = NO_SOURCES.union(*(value.settled() for value in values))
        return Value(text, sources, computed=bool(text))

    def _used(self, use: Use) -> Value:
        rows = self._relation(use)
        if use.field is None:
            return Value("COUNT(*)" if use.transform == "aggregation" else "*", rows.grain, computed=False)
        node = self._find(use)
        if node and use.project and (name := self._keys(use.project, use.node).get(use.field)):
            return self._column(rows, name)
        if node and node.kind != STEP and rows.columns.place(use.field) is None:
            detail = f"{join(node.path) or node.name} has no field {use.field}"
            return Value(use.field, only_gap("unknown_field", detail, [rows.table or ""]), computed=False)
        return self._column(rows, use.field)

    def _find(self, use: Use) -> Node | None:
        project = (use.project or "").lower()
        return self._nodes(project)(use.node) if not project or project in self._others else None

    def _keys_of(self, project: str, name: str) -> dict[str | None, str]:
        node = self._find(Use(name, project=project))
        return {field.key: field.name for field in node.fields} if node else {}

    def _relation(self, use: Use) -> Relation:
        """What a node gives to those that use it."""
        node = self._find(use)
        if node is None or (use.project and node.kind == STEP):
            name = join(filter(None, (use.project, use.node)))
            is_known = not use.project or use.project.lower() in self._others
            home = use.project or self._project.name
            detail = f"{home} has no {use.node}" if is_known else f"{name} is in no harvested project"
            return _opaque(Problem(detail, "unknown_field"), [])
        if id(node) not in self._given:
            if node.kind == STEP:
                given = self._step(node)
            else:
                name = self.table(node, self._of((use.project or "").lower()))
                given = stored(TableSchema(name, tuple(Column(field.name) for field in node.fields)))
            self._given[id(node)] = given
        return self._given[id(node)]

    def _step(self, node: Node) -> Relation:
        own = self._own_rows(node)
        # Its fields may use each other, or itself by mistake. Until they are known, it is its own rows.
        self._given[id(node)] = own
        if not (node.fields or node.without or node.conditions):
            return own
        made = Columns([f.name for f in node.fields], [self.value(node, f) for f in node.fields])
        hidden = {name.lower() for name in (*node.without, *made.names)}
        kept = NO_COLUMNS if "*" in node.without else own.columns.without(hidden)
        if OTHERS in made.names:
            value, made = made.values[made.names.index(OTHERS)], made.without([OTHERS])
            if kept.rests:
                detail = "a pivot's columns cannot be told from those of a table that is not listed"
                value = _unknown(Problem(detail, "schema_unknown"), [own])
            kept = concatenate([Columns(kept.names, kept.values), unlisted(value)])
        return Relation(concatenate([kept, made]), self.rows(node), own.grain)

    def _own_rows(self, node: Node) -> Relation:
        if id(node) in self._own:
            return self._own[id(node)] or _opaque(Problem(f"{node.name} is made from itself"), [])
        self._own[id(node)] = None
        try:
            sides = [self._relation(Use(name)) for name in node.inputs]
            sides += [self._query(node, sql) for sql in node.sql]
            if node.table:
                sides.append(self._stored(node))
        except RecursionError:
            sides = [_opaque(Problem(f"{node.name} is nested too deep", "too_complex"), [])]
        if node.problem:
            rows = _opaque(node.problem, sides)
        else:
            rows = _union(sides) if sides else Relation(unlisted(PARAMETER))
        self._own[id(node)] = rows
        return rows

    def _stored(self, node: Node) -> Relation:
        names = self._names(node.connection)
        made = self._scope(node, tokens_over("", names.rules), ()).cte(node.table[-1]) if node.setup else None
        return made or stored(names.queried([(part, True) for part in node.table]))

    def _names_of(self, given: Connection) -> Names:
        own, systems = self._warehouses.connect(self._project, given)
        dialect = readable(own.dialect)
        context = context_of(dialect, own.database, own.schema)
        schemas = ConnectionSchemas(self._warehouses, own.system or "", systems, self.met, context.database)
        return Names(rules(dialect), context, schemas)

    def _scope(self, node: Node, tokens: Tokens, uses: Sequence[Use]) -> _NotingScope:
        names = self._names(node.connection)
        scope = _NotingScope(Resolution(names.rules, names, tokens.statement.grammar, resolve_query))
        for place, use in enumerate(uses):
            word = USE_WORD.format(place)
            if use.field is None:
                scope.ctes[word] = scope.tables[word] = self._relation(use)
            else:
                scope.bound[word] = self._used(use)
        for statement in (s for sql in node.setup for s in split_statements(sql, names.rules.name)):
            self._set_up(statement, scope)
        return scope

    def _set_up(self, statement: str, scope: Scope) -> None:
        """Only CREATE … AS is followed. A table that is filled otherwise is known by its sources' names."""
        names = scope.resolution.names
        found = outline(statement, names.rules.name)
        for target in found.targets if found.verb != "DROP" else ():
            try:
                query = tokens_over(statement, names.rules).find("AS") if found.verb == "CREATE" else None
                if query is None:
                    raise Unresolved(detail="a table that is filled beforehand")
                made = resolve_query(scope.resolution.trees.query(query), scope)
            except Exception as error:
                made = _opaque(_problem(error), self._mentioned(statement, names, ()))
            scope.ctes[target[-1][0].lower()] = made

    def _query(self, node: Node, sql: str) -> Relation:
        names = self._names(node.connection)
        try:
            tokens = tokens_over(sql, names.rules)
            scope = self._scope(node, tokens, node.uses)
            rows = _rows_of(scope.resolution.trees.query(tokens), sql, scope)
            # What stands before a dot is tried as a column, though it may be a function's schema.
            qualifiers = set(_QUALIFIER.findall(sql.lower()))
            self._named[id(node)] |= {s for s in scope.named if s.detail.lower() not in qualifiers}
            return rows
        except Exception as error:  # as in lineage/resolve.py, whatever goes wrong becomes a gap
            return _opaque(_problem(error), self._mentioned(sql, names, node.uses))

    def _mentioned(self, sql: str, names: Names, uses: Sequence[Use]) -> list[Relation]:
        mentions = outline(sql, names.rules.name).mentions
        tables = [stored(names.existing(list(name))) for name in mentions if not _USE.fullmatch(name[0][0])]
        return tables + [self._relation(use) for use in uses]

    def _expression(self, node: Node, field: Field, sql: str, role: str | None) -> Value:
        names, own = self._names(node.connection), self._own_rows(node)
        try:
            tokens = tokens_over(sql, names.rules)
            scope = self._scope(node, tokens, field.uses)
            if node.inputs or node.sql or node.table or node.problem:
                scope.add(own, [INPUT_WORD, *(qualifiers_of(own.table) if own.table else ())])
            elif role:  # a condition between tables, of any of which a bare column may be
                scope.parts += (self._relation(use).columns for use in field.uses if use.field is None)
            scope.clause = "select"
            tree = scope.resolution.trees.expression(tokens)
            return Value("", condition(tree, scope, role), computed=False) if role else evaluate(tree, scope)
        except Exception as error:
            # What it names outright is still known.
            named = [self._column(own, found[found.lastindex or 0]) for found in _OWN_COLUMN.finditer(sql)]
            sources = sources_of([*named, *map(self._used, field.uses)])
            value = _unknown(_problem(error), [own, *self._mentioned(sql, names, ())], sources)
            return Value("", influence(value, role), computed=False) if role else value


def _rows_of(tree: exp.Expr, sql: str, scope: Scope) -> Relation:
    """A FROM item is taken as it is, and not as the star of it: an array's element may be no struct."""
    if not (sql.startswith("SELECT * FROM") and {k for k, v in tree.args.items() if v} <= _PLAIN):
        return resolve_query(tree, scope)
    inner = scope.inner()
    add_from(tree, inner)
    if own := inner.tables.get(INPUT_WORD):
        return Relation(own.columns, frozenset(inner.rows), own.grain, own.value, own.table)
    tables = {relation.table for relation in inner.tables.values()}
    return Relation(
        inner.star(), frozenset(inner.rows), inner.grain, table=tables.pop() if len(tables) == 1 else None
    )


def _problem(error: Exception) -> Problem:
    if isinstance(error, Unresolved):
        return Problem(f"its SQL: {error.detail}" if error.detail else "its SQL", error.reason)
    return Problem(f"its SQL could not be resolved ({type(error).__name__})")


def _unknown(problem: Problem, sides: Sequence[Relation], known: Sources = NO_SOURCES) -> Value:
    """A gap. Where none of a table's columns is known to flow, the table is a source all the same."""
    behind = sources_of([value for side in sides for value in side.columns.everything()])
    tables = tables_of(behind.union(*(side.grain for side in sides)))
    named = sorted({source.table for source in known if source.table})
    others = sorted(set(tables).difference(named))
    gaps = only_gap(problem.reason, problem.detail, sorted({*tables, *named}))
    wholes = gap_sources(problem.reason, problem.detail, others) if others else ()
    return Value("?", known.union(gaps, wholes), computed=bool(known))


def _opaque(problem: Problem, sides: Sequence[Relation]) -> Relation:
    value = _unknown(problem, sides)
    return Relation(unlisted(value), NO_SOURCES.union(*(side.rows for side in sides)), value.sources)


def _union(sides: Sequence[Relation]) -> Relation:
    if len(sides) == 1:
        return sides[0]

    @cache
    def pick(name: str) -> Value:
        return either([found[1] for side in sides if (found := side.columns.get(name))] or [NULL])

    names = list({name.lower(): name for side in sides for name in side.columns.names}.values())
    wholes = [rest.whole for side in sides for rest in side.columns.rests]
    columns = Columns(names, [pick(name) for name in names], [Rest(pick, either(wholes))] if wholes else [])
    values = [side.value for side in sides if side.value]
    rows, grain = (NO_SOURCES.union(*part) for part in zip(*((s.rows, s.grain) for s in sides), strict=True))
    return Relation(columns, rows, grain, either(values) if len(values) == len(sides) else None)
