"""A semantic model's tables, as nodes."""

import re
from collections import defaultdict
from collections.abc import Iterator

from harvester.records import Connection, Field, Node, Problem, Use
from harvester_connectors.powerbi.dax import Catalog, Formula
from harvester_connectors.powerbi.documents import Json, part, parts, text
from harvester_connectors.powerbi.m_values import Place
from harvester_connectors.powerbi.queries import Queries
from harvester_connectors.powerbi.sources import data_source, query_step

_CALENDARS = ("LocalDateTable_", "DateTableTemplate_")  # Power BI hides one behind each date
_EXTERNAL = re.compile(r'\s*EXTERNALMEASURE\s*\(\s*"((?:[^"]|"")*+)"[^"]*+"((?:[^"]|"")*+)"', re.IGNORECASE)


class Model:
    def __init__(self, model: Json) -> None:
        self._model, self.catalog = model, Catalog(model)
        self._tables = {text(table, "name"): table for table in parts(model, "tables") if text(table, "name")}
        self._sources = {text(source, "name"): source for source in parts(model, "dataSources")}
        self._shared = {text(one, "name"): text(one, "expression") for one in parts(model, "shared")}
        texts = {name: query for name, table in self._tables.items() if (query := _query(table))}
        texts |= {
            text(one, "name"): text(one, "expression") for one in parts(model, "expressions")
        } | self._shared
        self._queries = Queries(texts, {name: data_source(one) for name, one in self._sources.items()})

    def nodes(self) -> list[Node]:
        conditions: dict[str, list[Field]] = defaultdict(list)
        for table, condition in self._conditions():
            conditions[table.lower()].append(condition)
        tables = [self._table(name, table, conditions[name.lower()]) for name, table in self._tables.items()]
        return [*self._queries.steps.reached(tables), *tables]

    def _conditions(self) -> Iterator[tuple[str, Field]]:
        """A relationship decides the rows of the table that it filters. So does a role."""
        for one in parts(self._model, "relationships"):
            ends = [(text(one, f"{end}Table"), text(one, f"{end}Column")) for end in ("from", "to")]
            if all(table and column and not table.startswith(_CALENDARS) for table, column in ends):
                formula = " = ".join(f"""'{t.replace("'", "''")}'[{c.replace("]", "]]")}]""" for t, c in ends)
                uses = tuple(Use(table, column, "join") for table, column in ends)
                for table, _ in ends[: 1 + (text(one, "crossFilteringBehavior") == "bothDirections")]:
                    yield table, Field("", "join", uses=uses, formula=formula, language="dax")
        for one in (one for role in parts(self._model, "roles") for one in parts(role, "tablePermissions")):
            table, formula = text(one, "name"), text(one, "filterExpression") or text(one, "expression")
            yield table, Formula(formula, self.catalog, table, has_row=True).field("", "condition", "filter")

    def _table(self, name: str, table: Json, conditions: list[Field]) -> Node:
        sources = [_source(partition) for partition in parts(table, "partitions")]
        kind, first = sources[0] if sources else ("", {})
        whole = Formula(text(first, "expression"), self.catalog, name) if kind == "calculated" else None
        remote = self._published(text(first, "expressionSource")) if kind == "entity" else None
        items = [text(one, "expression") for one in parts(table, "calculationGroup", "calculationItems")]
        changes = Formula(f"({chr(10).join(f'{item}{chr(10)},' for item in items)})", self.catalog, name)
        fields = []
        for column in (one for one in parts(table, "columns") if one.get("type") != "rowNumber"):
            own = text(column, "name")
            source = text(column, "sourceColumn") or own
            if formula := text(column, "expression"):
                field = Formula(formula, self.catalog, name, has_row=True).field(own, "calculated_column")
            elif whole:
                field = whole.column(own, source)
            elif items:
                field = changes.field(own, "column", "conditional")
            elif remote:
                field = Field(own, "column", uses=(Use(text(first, "entityName"), source, project=remote),))
            else:
                field = Field(own, "column", column=source)
            fields.append(field)
        fields += (
            self._measure(measure, name, text(first, "entityName")) for measure in parts(table, "measures")
        )
        for hierarchy in parts(table, "hierarchies"):
            for level in parts(hierarchy, "levels"):
                own = f"{text(hierarchy, 'name')}.{text(level, 'name')}"
                fields.append(
                    Field(own, "level", text(level, "name"), uses=(Use(name, text(level, "column")),))
                )
        if policy := text(table, "refreshPolicy", "sourceExpression"):
            sources = [("m", {"expression": policy})]
        steps = dict.fromkeys(self._step(*source) for source in sources if not (whole or remote or items))
        is_unfilled = not sources and not items and any(field.column for field in fields)
        return Node(
            name,
            "table",
            fields=tuple(fields),
            inputs=tuple(filter(None, steps)),
            conditions=(*conditions, *([whole.condition()] if whole else ())),
            problem=Problem("it has no partition", "sources_unknown") if is_unfilled else None,
        )

    def _measure(self, measure: Json, table: str, entity: str) -> Field:
        name, formula = text(measure, "name"), text(measure, "expression")
        if found := _EXTERNAL.match(formula):
            remote = self._published(found[2].replace('""', '"')) or "a model that is not named"
            return Field(
                name, "measure", uses=(Use(entity or table, found[1].replace('""', '"'), project=remote),)
            )
        return Formula(formula, self.catalog, table).field(name, "measure")

    def _published(self, expression: str) -> str | None:
        """The name of the model that a composite one builds on."""
        place = self._queries.named(expression)
        is_model = isinstance(place, Place) and place.connection.dialect == "analysisservices"
        return place.connection.database or "a model that is not named" if is_model else None

    def _step(self, kind: str, source: Json) -> str:
        if kind == "m":
            return self._queries.step(("text", text(source, "expression")))
        if kind == "entity":  # Direct Lake
            place = self._queries.named(text(source, "expressionSource"))
            connection = place.connection if isinstance(place, Place) else Connection("OneLake", "tsql")
            table = (text(source, "schemaName") or "dbo", text(source, "entityName"))
            node = Node("", "step", connection=connection, table=table)
        elif kind == "query":
            query = text(source, "query")
            if (
                name := query.removeprefix("SELECT * FROM [")[:-1]
            ) in self._shared:  # as older files name one
                return self._queries.step(("name", name))
            node = query_step(data_source(self._sources.get(text(source, "dataSource"), {})), query)
        else:
            node = Node(
                "", "step", problem=Problem("its partition is of a kind that is not read", "sources_unknown")
            )
        return self._queries.steps.add(node)


def _source(partition: Json) -> tuple[str, Json]:
    """TMDL gives the kind after the partition's name."""
    source = found if isinstance(found := part(partition, "source"), dict) else {}
    kind = text(source, "type") or text(partition, "expression") or "query" * ("query" in source)
    return kind, source


def _query(table: Json) -> str:
    """The query that others know by the table's name."""
    kind, source = next(map(_source, parts(table, "partitions")), ("", {}))
    return text(table, "refreshPolicy", "sourceExpression") or text(source, "expression") * (kind == "m")


def without_unused_calendars(nodes: list[Node]) -> tuple[Node, ...]:
    own = [node for node in nodes if not node.name.startswith(_CALENDARS)]
    used = {use.node for node in own for field in node.fields + node.conditions for use in field.uses}
    return (*own, *(node for node in nodes if node.name.startswith(_CALENDARS) and node.name in used))
