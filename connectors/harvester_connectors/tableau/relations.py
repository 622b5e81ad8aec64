"""The tables, custom SQL, joins and unions of a data source, as steps."""

import re
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element

from msgspec.structs import replace

from harvester.records import Connection, Field, Node, Problem, Use
from harvester_connectors.dashboards.contents import LARGEST_FILE
from harvester_connectors.tableau.formulas import mentions, parts_of

# Any other class is a product's name as it stands: snowflake, postgres, sqlserver…
_DIALECTS = {
    **dict.fromkeys(("azure_sqldb", "azure_sql_dw"), "tsql"),
    **dict.fromkeys(("hadoophive", "hortonworkshadoophive", "awshadoophive", "maprhadoophive"), "hive"),
    **dict.fromkeys(("aurora", "googlecloudsql", "mysql_odbc", "memsql"), "mysql"),
    **dict.fromkeys(("greenplum", "alloydb"), "postgres"),
    "bigquery_jdbc": "bigquery",
}
_ANY_PRODUCT = ("", "federated", "genericodbc", "genericjdbc")
_OUTSIDE = re.compile(
    r"excel|text|csv|cloudfile|webdata|google-|salesforce|msaccess|ogr|pdf|semistruct|stat-|odata|sharepoint"
)
_SOURCE_HIDDEN = {
    **dict.fromkeys(
        ("hyper", "dataengine", "tde"), "the file names only an extract, and not where that came from"
    ),
    "publishedconnection": "the tables of a virtual connection are only known to the server",
}
_PARAMETER = re.compile(r"<\[?Parameters\]?\.[^<>\n]+>")
_GROUPS = ("join", "collection")


class Relations:
    def __init__(self, source: Element, prefix: str) -> None:
        self._prefix, self._setup_size = prefix, 0
        self._own = next(source.iterfind("connection"), Element("connection"))
        self._named = {
            named.get("name"): (inner, named.get("caption"))
            for named in self._own.iterfind("named-connections/named-connection")
            for inner in named.iterfind("connection")
        }
        self.steps: dict[str, Node] = {}
        self.joins: list[Element] = []
        # Those of an extract are left out: its lineage is the original's.
        self.objects = {
            one.get("id", ""): one.findall("properties[@context='']/relation")
            for one in source.iterfind("object-graph/objects/object")
        }
        given = self._own.findall("relation") or [one for some in self.objects.values() for one in some]
        self.tops = tuple(dict.fromkeys(self._read(given)))

    def step(self, alias: str) -> str:
        return f"{self._prefix}/{alias}"

    def of_object(self, name: str) -> list[str]:
        """The steps of a logical table."""
        inner = (
            self.step(r.get("name", "")) for one in self.objects.get(name, ()) for r in one.iter("relation")
        )
        return [step for step in inner if step in self.tops] or list(self.tops)

    def passed_through(self, sql: str) -> Use:
        """SQL in a formula. Among several tables, the files do not say whose a bare column is."""
        name, connection = self.step(f"/{len(self.steps)}"), Connection()
        if self.tops:
            connection = self.steps[self.tops[0]].connection
        value = Field("RAWSQL", sql=(re.sub(r"%\d+", "NULL", sql).replace("%%", "%"),))
        inputs = self.tops if len(self.tops) == 1 else ()
        self.steps[name] = Node(name, "step", fields=(value,), connection=connection, inputs=inputs)
        return Use(name, value.name)

    def _read(self, relations: Iterable[Element]) -> Iterator[str]:
        for relation in relations:
            inputs = tuple(self._read(relation.iterfind("relation")))
            self.joins += relation.iterfind("clause/expression")
            if relation.get("type") in _GROUPS:
                yield from inputs
            else:
                step = self._step(relation, inputs)
                self.steps[step.name] = step
                yield step.name

    def _step(self, relation: Element, inputs: tuple[str, ...]) -> Node:
        kind = relation.get("type") or "table"
        only = next(iter(self._named.values())) if len(self._named) == 1 else (self._own, None)
        given, caption = self._named.get(relation.get("connection"), only)
        product = given.get("class", "").lower()
        step = Node(self.step(relation.get("name") or kind.title()), "step", inputs=inputs)
        if kind == "union":
            return replace(step, fields=(Field("Table Name"),))  # Tableau adds it
        if kind in ("pivot", "project"):
            return replace(step, fields=tuple(self._made(relation)))
        if _OUTSIDE.match(product) and not inputs:
            return step
        if product in _SOURCE_HIDDEN:
            return replace(step, problem=Problem(_SOURCE_HIDDEN[product], "sources_unknown"))
        setup = given.get("one-time-sql", "").strip()
        self._setup_size += len(setup)
        if self._setup_size > LARGEST_FILE:  # each table has a copy
            return replace(step, problem=Problem("the connection's initial SQL is too long", "too_complex"))
        step = replace(step, connection=_connection(given, caption), setup=(setup,) if setup else ())
        if kind == "table" and relation.get("table"):
            return replace(step, table=_table(relation.get("table", ""), step.connection))
        if kind == "text":
            sql = _PARAMETER.sub("'?'", relation.text or "")
            return replace(step, sql=(sql.replace("<<", "<").replace(">>", ">"),))
        if kind == "stored-proc":
            return replace(
                step, problem=Problem(f"{relation.get('name')} is a stored procedure", "procedure_call")
            )
        return replace(step, problem=Problem(f"{relation.get('name')} is a relation of the type {kind}"))

    def _made(self, relation: Element) -> Iterator[Field]:
        """The columns of a pivot, and those that were merged after a union."""
        yield from (Field(tag.get("name", "")) for tag in relation.iterfind("tag"))
        for group in relation.iterfind("groups/group"):
            columns = (parts_of(one.get("name", "")) for one in group.iterfind("field"))
            yield Field(group.get("name", ""), uses=tuple(Use(self.step(c[0]), c[-1]) for c in columns))
        for binding in relation.iterfind("bindings/binding"):
            formula = binding.get("expression", "")
            uses = (
                Use(self.step(m.parts[0]), m.parts[-1], m.transform) for m in mentions(formula) if m.parts
            )
            name = parts_of(binding.get("name", ""))[-1]
            yield Field(name, uses=tuple(uses), formula=formula, language="tableau")


def _connection(given: Element, caption: str | None) -> Connection:
    product, name = given.get("class", "").lower(), caption or given.get("server", "")
    database, schema = given.get("dbname") or None, given.get("schema") or None
    if product in _ANY_PRODUCT:
        return Connection(name, None, database, schema, dialect_is_guess=True)
    dialect = _DIALECTS.get(product, product)
    if dialect == "bigquery":
        database = given.get("CATALOG") or given.get("project") or database
    return Connection(name, dialect, database, schema)


def _table(name: str, connection: Connection) -> tuple[str, ...]:
    parts = parts_of(name)
    if connection.dialect == "bigquery" and len(parts) == 2:  # [project.dataset].[table], or with a colon
        return (*re.split(r"[.:](?=\w+$)", parts[0]), parts[1])
    return parts if name.startswith("[") else tuple(name.split("."))


def join_formula(expression: Element) -> str:
    """An operand is a column or a whole formula."""
    operator, operands = expression.get("op", ""), [join_formula(inner) for inner in expression]
    if len(operands) > 1 and (not operator[:1].isalpha() or operator in ("AND", "OR")):
        return f" {operator} ".join(f"{text}\n" if "//" in text else text for text in operands)
    return f"{operator}({', '.join(operands)})" if operands else operator
