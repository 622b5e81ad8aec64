"""CREATE of tables, views, clones, streams and pipes. Other options are skipped unread."""

import re
from dataclasses import dataclass

from msgspec.structs import replace

from harvester.dialects.base import words
from harvester.lineage.model import CloneContainer, Column, Create, CreateContainer, Drop, TableSchema, Use
from harvester.lineage.names import location
from harvester.lineage.parsing.tokens import Tokens
from harvester.lineage.query.compound import define
from harvester.lineage.query.scope import stored
from harvester.lineage.query.values import Columns, Value
from harvester.lineage.reasons import Unresolved
from harvester.lineage.statements.definitions import column_definitions, derive
from harvester.lineage.statements.effects import EffectBuilder, Target
from harvester.lineage.statements.loads import copy, load_into, option_strings, place_at
from harvester.lineage.statements.selects import fill, has_no_rows, shaped
from harvester.lineage.statements.variables import temporary_function
from harvester.names import join, split

_OBJECTS = frozenset({"TABLE", "VIEW", "SCHEMA", "DATABASE", "STREAM", "PIPE", "MODEL"})
_WITHOUT_LINEAGE = words(
    """AGGREGATE ALERT CAST DOMAIN EVENT EXTENSION FUNCTION INDEX MACRO POLICY PROC PROCEDURE
    PUBLICATION ROLE RULE SEMANTIC SEQUENCE SERVER STAGE STATISTICS SUBSCRIPTION SYNONYM TAG
    TASK TRIGGER TYPE USER WAREHOUSE ( ON AS FOR"""
)
_SOURCE_WORDS = ("CLONE", "COPY", "LIKE", "REPLICA")
_VIEW_ENDINGS = (
    ("WITH", "NO", "SCHEMA", "BINDING"),
    ("WITH", "CHECK", "OPTION"),
    ("WITH", "LOCAL", "CHECK", "OPTION"),
    ("WITH", "CASCADED", "CHECK", "OPTION"),
    ("WITH", "READ", "ONLY"),
    ("WITH", "DATA"),
)
_EXPIRY = re.compile(
    r"expiration_timestamp\s*=\s*timestamp_add\s*\(\s*current_timestamp\s*(?:\(\s*\))?\s*,\s*interval\s+([1-9]\d*)\s+(\w+)",
    re.IGNORECASE,
)
_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400}


@dataclass(frozen=True, slots=True)
class Heading:
    """What comes before the name."""

    what: str
    modifiers: frozenset[str]
    if_absent: bool

    @property
    def temporary(self) -> bool:
        shared = {"GLOBAL"} <= self.modifiers and self.what == "VIEW"
        return not shared and not self.modifiers.isdisjoint({"TEMP", "TEMPORARY", "VOLATILE"})

    @property
    def kind(self) -> str:
        if self.what != "TABLE":
            return "materialized_view" if "MATERIALIZED" in self.modifiers else "view"
        if self.modifiers & {"DYNAMIC", "STREAMING", "LIVE"}:
            return "dynamic_table"
        return "external" if self.modifiers & {"EXTERNAL", "FOREIGN"} else "table"


def heading(tokens: Tokens) -> Heading | None:
    """None if what is created has no lineage."""
    modifiers = set()
    while tokens and (word := tokens.word()) not in _OBJECTS:
        if word in _WITHOUT_LINEAGE and not tokens.sees("EVENT", "TABLE"):
            return None
        modifiers.add(word)
        tokens.skip()
    what = tokens.word()
    tokens.skip()
    if not tokens or (tokens.word() in ("FUNCTION", "ROLE") and tokens.word(1) not in ("(", "AS", ".")):
        return None
    return Heading(what, frozenset(modifiers), tokens.take("IF", "NOT", "EXISTS"))


def create(tokens: Tokens, builder: EffectBuilder) -> None:
    start = tokens.copy()
    start.take("OR", "REPLACE")
    if builder.rules.temporary_functions and start.take_any("TEMP", "TEMPORARY") and start.take("FUNCTION"):
        temporary_function(start, builder)
        return
    head = heading(tokens)
    if head is None or head.what == "MODEL":
        if head is not None and (query := _query_after_as(tokens)) is not None:
            builder.read(builder.query(query))
    elif head.what in ("SCHEMA", "DATABASE"):
        _container(tokens, head, builder)
    elif head.what == "PIPE":
        if (body := tokens.find("AS", "COPY")) is not None:
            copy(body, builder, lasting=True)
    else:
        table(tokens, head, builder)


def container_name(what: str, tokens: Tokens, builder: EffectBuilder) -> str:
    name = tokens.name()
    is_database = what == "CATALOG" or (what == "DATABASE" and not builder.rules.database_means_schema)
    return join(builder.names.spell(name)) if is_database else builder.names.schema(name)


def _container(tokens: Tokens, head: Heading, builder: EffectBuilder) -> None:
    if tokens.word(1):
        tokens.take("AUTHORIZATION")  # it is named after its owner
    name = container_name(head.what, tokens, builder)
    if tokens.take("CLONE"):
        builder.effects.append(CloneContainer(name, container_name(head.what, tokens, builder)))
    elif "REPLACE" in head.modifiers:
        builder.effects.append(Drop(name, container=True))
    if head.what == "SCHEMA":
        builder.effects.append(CreateContainer(name))
    if builder.rules.enters_new_schema and not head.if_absent:
        *database, schema = (
            split(name) if head.what == "SCHEMA" else (*split(name), builder.rules.entry_schema or "")
        )
        builder.effects.append(Use(database[0] if database else None, (schema,)))


def table(tokens: Tokens, head: Heading, builder: EffectBuilder) -> None:
    name = tokens.name()
    is_shared_temporary = "GLOBAL" in head.modifiers and head.what == "VIEW"
    if is_shared_temporary:
        name = [("global_temp", False), *name]
    temporary = head.temporary or builder.names.is_temporary(name)
    schema = builder.names.new(name, temporary)
    listed = tokens.group() if tokens.sees("(") and not tokens.sees_query() else None
    query = _query_after_as(tokens)
    options = Tokens(tokens.statement, tokens.at, query.at if query else tokens.end)
    if listed is None and query is not None and options.sees("COPY", "GRANTS", "("):
        options.at += 2
        listed = options.group()
    columns = tuple(column_definitions(listed.copy(), builder)) if listed else ()
    expires = is_shared_temporary or _expires_soon(options)
    until_commit = temporary and options.find("ON", "COMMIT", "DROP") is not None
    made = Create(schema.name, columns, True, head.kind, temporary, expires, head.if_absent, until_commit)
    if query is not None:
        _from_query(query, schema, made, head, name[-1][0], builder)
    elif head.what == "STREAM":
        _stream(options, schema, made, builder)
    elif not _from_table(options, schema, made, builder):
        _without_rows(options, listed, schema, made, head, builder)


def _query_after_as(tokens: Tokens) -> Tokens | None:
    rest = tokens.copy()
    if rest.sees("(") and rest.sees_query():
        return rest
    while rest:
        rest.until(("AS", "SELECT"))
        if rest.sees("SELECT") or (rest.take("AS") and (rest.sees_query() or rest.sees("EXECUTE"))):
            return rest
    return None


def _expires_soon(options: Tokens) -> bool:
    found = _EXPIRY.search(options.text())
    return bool(found and int(found[1]) * _SECONDS.get(found[2].lower(), 86401) <= 86400)


def _from_query(
    query: Tokens, schema: TableSchema, made: Create, head: Heading, own_name: str, builder: EffectBuilder
) -> None:
    if query.sees("EXECUTE"):
        raise Unresolved("dynamic_sql", "it is filled by a prepared statement")
    lasting = made.kind in ("view", "materialized_view", "dynamic_table")
    if lasting and builder.rules.views_use_own_schema:
        builder.names.enter_schema_of(schema.name)
    query.drop_last("ON", "COMMIT", "PRESERVE", "ROWS")
    empty = query.drop_last("WITH", "NO", "DATA")
    for ending in _VIEW_ENDINGS:
        query.drop_last(*ending)
    names = [column.name for column in made.columns]
    if "RECURSIVE" in head.modifiers:
        define(own_name, names, builder.trees.query(query), True, builder.scope)
        relation = builder.scope.ctes[own_name.lower()]
    else:
        tree = builder.trees.query(query)
        relation, empty = builder.resolution.query(tree, builder.scope), empty or has_no_rows(tree)
    if names and builder.rules.declared_columns_by_name and not lasting:
        relation = relation.with_columns(_declared_first(names, relation.columns))
    elif names:
        relation = relation.with_columns(_renamed(names, relation.columns))
    if empty and not lasting:
        builder.effects.append(shaped(made, relation.columns, Target(schema)))
    else:
        fill(schema, relation, builder, made, lasting)


def _renamed(names: list[str], columns: Columns) -> Columns:
    if columns.rests and len(names) > columns.head:
        return Columns(names, [columns.at(place, len(names)) for place in range(len(names))])
    return columns.renamed(names)


def _declared_first(names: list[str], columns: Columns) -> Columns:
    only_declared = [name for name in names if columns.place(name) is None]
    values = [Value("NULL")] * len(only_declared) + columns.values
    return Columns(only_declared + columns.names, values, columns.rests)


def _stream(options: Tokens, schema: TableSchema, made: Create, builder: EffectBuilder) -> None:
    source = options.find("ON") or options.find("CLONE")
    if source is None:
        raise Unresolved(detail="the stream's table was expected")
    source.take_any("DYNAMIC", "EXTERNAL", "EVENT", "ICEBERG")
    if source.take_any("TABLE", "VIEW", "STAGE") != "STAGE":
        fill(schema, stored(builder.names.existing(source.name())), builder, made, lasting=True)


def _from_table(options: Tokens, schema: TableSchema, made: Create, builder: EffectBuilder) -> bool:
    """CLONE and COPY take another table's rows; LIKE and PARTITION OF take only its columns."""
    rest = options.copy()
    rest.until(_SOURCE_WORDS)
    while rest.take("COPY", "GRANTS") or rest.take("COPY", "TAGS"):
        rest.until(_SOURCE_WORDS)
    word = rest.take_any("CLONE", "COPY", "LIKE") or ("COPY" if rest.take("REPLICA", "OF") else "")
    if not word and options.sees("PARTITION", "OF"):
        word, rest = "LIKE", Tokens(options.statement, options.at + 2, options.end)
    if not word:
        return False
    name = rest.name()
    source = builder.names.existing(name)
    if word == "LIKE":
        builder.effects.append(replace(made, columns=source.columns, complete=source.complete))
    else:
        fill(
            schema,
            stored(source),
            builder,
            replace(made, kind="clone" if made.kind == "table" else made.kind),
        )
    return True


def _without_rows(
    options: Tokens,
    listed: Tokens | None,
    schema: TableSchema,
    made: Create,
    head: Heading,
    builder: EffectBuilder,
) -> None:
    if head.what == "VIEW" and not options.sees("USING"):
        raise Unresolved(detail="the view's query was expected")
    columns, complete = made.columns, listed is not None
    for item in listed.copy().split() if listed else ():
        complete = complete and not (item.take("LIKE") and not builder.names.existing(item.name()).complete)
    if (parents := options.find("INHERITS")) is not None:
        inherited = [builder.names.existing(parent.name()) for parent in parents.group().split()]
        columns = (*(column for parent in inherited for column in parent.columns), *columns)
        complete = complete and all(parent.complete for parent in inherited)
    for phrase in (("PARTITIONED BY",), ("PARTITIONED", "BY"), ("WITH", "PARTITION", "COLUMNS")):
        if (partitions := options.find(*phrase)) is not None and partitions.sees("("):
            columns += tuple(
                c for c in column_definitions(partitions.group(), builder) if (c.data_type or "(")[0] != "("
            )
    target = Target(schema)
    spelled = {column.name.lower(): Column(target.spell(column.name), column.data_type) for column in columns}
    keeps_rows = made.if_absent or "ALTER" in head.modifiers
    made = replace(made, columns=tuple(spelled.values()), complete=complete, if_absent=keeps_rows)
    places = _external_places(options, builder) if made.kind == "external" or not columns else []
    builder.effects.append(replace(made, kind="external") if places else made)
    if places or made.kind == "external":
        load_into(TableSchema(made.table, made.columns), None, places, builder, lasting=True)
    elif listed:
        derive(listed.split(), TableSchema(made.table, made.columns, complete), builder)


def _external_places(options: Tokens, builder: EffectBuilder) -> list[str]:
    if (place := options.find("LOCATION")) is not None:
        place.take("=")
        return [place_at(place, builder)]
    return [
        location(text)
        for key in ("URIS", "PATH", "EXTERNAL_LOCATION")
        for text in option_strings(options, key)
    ]


def redefine_view(tokens: Tokens, schema: TableSchema, builder: EffectBuilder) -> bool:
    """ALTER VIEW v AS …"""
    if (query := _query_after_as(tokens)) is None:
        return False
    made = Create(
        schema.name,
        tuple(column_definitions(tokens.group(), builder)) if tokens.sees("(") else (),
        kind="view",
    )
    _from_query(query, schema, made, Heading("VIEW", frozenset(), False), "", builder)
    return True
