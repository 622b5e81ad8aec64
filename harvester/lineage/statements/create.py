"""CREATE of tables, views, clones, streams and pipes. Options are skipped, unless they name a source."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from harvester.lineage.model import (
    CloneContainer,
    Column,
    Create,
    CreateContainer,
    Drop,
    Gap,
    TableSchema,
    Use,
    Write,
)
from harvester.lineage.names import location
from harvester.lineage.parsing.tokens import Tokens, tokens_over
from harvester.lineage.query.compound import define
from harvester.lineage.query.scope import stored
from harvester.lineage.query.values import Columns, Relation, Value
from harvester.lineage.reasons import Unresolved
from harvester.lineage.statements.definitions import column_definitions, derive
from harvester.lineage.statements.effects import EffectBuilder, Target, place_by_name
from harvester.lineage.statements.harmless import skip_options, take_kind
from harvester.lineage.statements.insert import insert
from harvester.lineage.statements.loads import copy, load_into, option_strings, place_at
from harvester.lineage.statements.locations import locate, stage
from harvester.lineage.statements.merge import merge
from harvester.lineage.statements.parents import (
    copy_rows,
    create_synonym,
    inherit,
    keep_history,
    make_partition,
)
from harvester.lineage.statements.selects import fill, has_no_rows, shaped
from harvester.lineage.statements.semantic import semantic_view
from harvester.masking.metric_views import metric_view_query
from harvester.names import join, split

_SOURCE_WORDS = ("CLONE", "COPY", "LIKE", "REPLICA")
# Options of a table that may follow its query.
_AFTER_QUERY = (
    *(("DISTRIBUTED", how) for how in ("BY", "RANDOMLY", "REPLICATED")),
    *(("WITH", "DATA"), ("WITH", "NO", "DATA"), ("ON", "COMMIT")),
)
# ClickHouse's engines that hold their own rows. Any other shows those of another table or system.
_STORES_ROWS = re.compile(
    r"\w*MERGETREE|\w*LOG|MEMORY|NULL|SET|JOIN|EMBEDDEDROCKSDB|KEEPERMAP|GENERATERANDOM"
)
_VIEW_ENDINGS = (
    ("WITH", "NO", "SCHEMA", "BINDING"),
    ("WITH", "CHECK", "OPTION"),
    ("WITH", "LOCAL", "CHECK", "OPTION"),
    ("WITH", "CASCADED", "CHECK", "OPTION"),
    ("WITH", "READ", "ONLY"),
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


def heading(tokens: Tokens, builder: EffectBuilder) -> Heading | None:
    """None if what is created has no lineage."""
    what, modifiers = take_kind(tokens, builder)
    if what == "SEARCH":  # a search service keeps the rows of its query fresh
        tokens.expect("SEARCH", "SERVICE")
        what, modifiers = "TABLE", modifiers | {"DYNAMIC"}
    what = "SCHEMA" if what == "NAMESPACE" else what
    return Heading(what, modifiers, tokens.take("IF", "NOT", "EXISTS")) if what else None


def create(tokens: Tokens, builder: EffectBuilder) -> None:
    start = tokens.copy()
    start.take("OR", "REPLACE")
    if builder.rules.lexicon.stages and _temporary_stage(start, builder):
        return
    if stage("CREATE", tokens, builder):
        return
    head = heading(tokens, builder)
    if head is None:
        return
    if head.what == "MODEL":
        if (query := _query_after_as(tokens)) is not None:
            builder.read(builder.query(query))
    elif head.what in ("SCHEMA", "DATABASE", "CATALOG"):
        _container(tokens, head, builder)
    elif head.what == "SYNONYM":
        create_synonym(tokens, "PUBLIC" in head.modifiers, builder)
    elif head.what == "PIPE":
        if (body := tokens.find("AS", "COPY")) is None:
            raise Unresolved(detail="the pipe's COPY was expected")
        copy(body, builder, lasting=True)
    else:
        table(tokens, head, builder)


def _temporary_stage(tokens: Tokens, builder: EffectBuilder) -> bool:
    """An internal one is scratch, like a temporary table. Files enter it by PUT, or by an unload."""
    tokens.take("SCOPED")
    if not (tokens.take_any("TEMP", "TEMPORARY") and tokens.take("STAGE")) or tokens.find("URL"):
        return False
    if_absent = tokens.take("IF", "NOT", "EXISTS")
    with suppress(Unresolved):  # a bound name, which only the record can give
        name = builder.names.stage(tokens.name())
        builder.effects.append(Create(name, (), complete=False, temporary=True, if_absent=if_absent))
        load_into(TableSchema(name, ()), None, [], builder)
    return True


def container_name(what: str, tokens: Tokens, builder: EffectBuilder) -> str:
    name = tokens.name()
    is_database = what == "CATALOG" or (what == "DATABASE" and not builder.rules.database_means_schema)
    return join(builder.names.spell(name)) if is_database else builder.names.schema(name)


def _container(tokens: Tokens, head: Heading, builder: EffectBuilder) -> None:
    if tokens.word(1):
        tokens.take("AUTHORIZATION")  # it is named after its owner
    name = container_name(head.what, tokens, builder)
    source = tokens if tokens.take("CLONE") or tokens.take("AS", "COPY", "OF") else None
    source = source or tokens.find("TEMPLATE", "=") or tokens.find("TEMPLATE")
    if source is not None and source.copy().string() is None:
        builder.effects.append(CloneContainer(name, container_name(head.what, source, builder)))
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
    try:
        name = tokens.name()
    except Unresolved as unresolved:
        # Whichever table a bound name means, this can only make it empty, and only if it is not there.
        is_bare = tokens.sees("(") and not tokens.sees_query() and not _query_after_as(tokens)
        if unresolved.reason == "dynamic_sql" and head.if_absent and head.kind == "table" and is_bare:
            return
        raise
    is_shared_temporary = "GLOBAL" in head.modifiers and head.what == "VIEW"
    if is_shared_temporary:
        name = [("global_temp", False), *name]
    temporary = head.temporary or builder.names.is_temporary(name)
    schema = builder.names.new(name, temporary)
    listed = _column_list(tokens)
    query = _query_after_as(tokens)
    options = Tokens(tokens.statement, tokens.at, query.at if query else tokens.end)
    if listed is None and query is not None and options.sees("COPY", "GRANTS", "("):
        options.at += 2
        listed = options.group()
    columns = tuple(column_definitions(listed.copy(), builder)) if listed else ()
    expires = is_shared_temporary or _expires_soon(options)
    until_commit = temporary and options.find("ON", "COMMIT", "DROP") is not None
    made = Create(schema.name, columns, True, head.kind, temporary, expires, head.if_absent, until_commit)
    if options.take("PARTITION", "OF"):
        make_partition(schema.name, builder.names.own(options.name()), columns, builder)
    elif "SEMANTIC" in head.modifiers and not options.sees("CLONE"):
        builder.names.enter_schema_of(schema.name)
        fill(schema, semantic_view(options, builder), builder, made, lasting=True)
    elif (metrics := _metric_query(tokens, builder)) is not None:
        _from_query(metrics, schema, made, head, "", builder)
    elif query is not None:
        rows = _from_query(query, schema, made, head, name[-1][0], builder)
        _feed(options, rows, made, builder)
    elif head.what == "STREAM":
        _stream(options, schema, made, builder)
    elif (refresh := options.find("REFRESH", "USING")) is not None:
        builder.effects.append(made)
        _refresh_using(refresh.group(), TableSchema(made.table, columns), builder)
    elif not _from_table(options, schema, made, builder):
        _without_rows(options, listed, schema, made, head, builder)
    if head.what == "TABLE" and not temporary:
        locate(schema.name, options, builder)
    if (backfill := options.find("BACKFILL", "FROM")) is not None:
        new = next(effect for effect in builder.effects if isinstance(effect, Create))
        source = builder.names.existing(backfill.name())
        copy_rows(source, TableSchema(new.table, new.columns, new.complete), builder, by_name=True)


def _column_list(tokens: Tokens) -> Tokens | None:
    if tokens.take("ON", "CLUSTER"):
        tokens.skip()
    while tokens.take(","):  # Teradata's options come before the columns
        tokens.until((",", "(", "AS"))
    return tokens.group() if tokens.sees("(") and not tokens.sees_query() else None


def _metric_query(tokens: Tokens, builder: EffectBuilder) -> Tokens | None:
    """The YAML of a metric view, as a query."""
    body = tokens.find("AS")
    if body is None or body.word(-2) == "DEFINED" or (text := body.string()) is None or body:
        return None
    if (query := metric_view_query(text)) is None:
        raise Unresolved(detail="its definition could not be read")
    return tokens_over(query, builder.rules)


def _feed(options: Tokens, rows: Relation, made: Create, builder: EffectBuilder) -> None:
    """ClickHouse's materialized view puts its rows in the table after TO."""
    if made.kind == "materialized_view" and (to := options.find("TO")) is not None:
        target = Target(builder.names.existing(to.name()))
        place_by_name(target, rows.columns, extras=False)
        target.rows |= rows.rows
        builder.write(target, lasting=True)


def _refresh_using(statement: Tokens, schema: TableSchema, builder: EffectBuilder) -> None:
    """A dynamic table that is filled by an INSERT or a MERGE, which calls it SELF."""
    builder.names.enter_schema_of(schema.name)
    builder.names.call_self(schema)
    first = len(builder.effects)
    if statement.take("INSERT"):
        insert(statement, builder)
    else:
        statement.expect("MERGE")
        merge(statement, builder)
    builder.effects[first:] = [
        replace(w, lasting=True) for w in builder.effects[first:] if isinstance(w, Write)
    ]


def _query_after_as(tokens: Tokens) -> Tokens | None:
    rest = tokens.copy()
    if rest.sees("(") and rest.sees_query():
        return rest
    while rest:
        rest.until(("AS", "SELECT", "WITH"))
        if rest.sees("WITH"):
            # Spark needs no AS before its CTEs. `WITH SCHEMABINDING AS (…)` has nothing after the bracket.
            body = Tokens(rest.statement, rest.at + 3, rest.end)
            if rest.word(2) == "AS" and body.sees("(") and body.group() and body.word() in ("SELECT", ","):
                return rest
            rest.skip()
        elif rest.sees("SELECT") or (rest.take("AS") and (rest.sees_query() or rest.sees("EXECUTE"))):
            return rest
    return None


def _expires_soon(options: Tokens) -> bool:
    found = _EXPIRY.search(options.text())
    return bool(found and int(found[1]) * _SECONDS.get(found[2].lower(), 86401) <= 86400)


def _from_query(
    query: Tokens, schema: TableSchema, made: Create, head: Heading, own_name: str, builder: EffectBuilder
) -> Relation:
    if query.sees("EXECUTE"):
        raise Unresolved("dynamic_sql", "it is filled by a prepared statement")
    lasting = made.kind in ("view", "materialized_view", "dynamic_table")
    if lasting and builder.rules.views_use_own_schema:
        builder.names.enter_schema_of(schema.name)
    empty = "DATA" in query.statement.upper and query.find("WITH", "NO", "DATA") is not None
    for option in _AFTER_QUERY:
        if option[-1] in query.statement.upper and (rest := query.find(*option)) is not None:
            query.end = rest.at - len(option)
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
    return relation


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
    """CLONE and COPY take another table's rows; LIKE takes only its columns. So does AS, unless WITH DATA."""
    rest = options.copy()
    rest.until(_SOURCE_WORDS)
    while rest.take("COPY", "GRANTS") or rest.take("COPY", "TAGS"):
        rest.until(_SOURCE_WORDS)
    word = rest.take_any("CLONE", "COPY", "LIKE") or ("COPY" if rest.take("REPLICA", "OF") else "")
    if (
        not word
        and (other := options.find("AS"))
        and other.word(-2) not in ("STORED", "DEFINED")
        and _names_table(other, made)
    ):
        word, rest = "LIKE" if other.find("WITH", "DATA") is None else "COPY", other
    if not word:
        return False
    if rest.word(-2) == "AS":
        rest.take("OF")
    name = rest.name()
    source = builder.names.existing(name)
    if word == "LIKE":
        builder.effects.append(replace(made, columns=source.columns, complete=source.complete))
        _note_hidden_source(options, TableSchema(made.table, source.columns, source.complete), builder)
    else:
        fill(
            schema,
            stored(source),
            builder,
            replace(made, kind="clone" if made.kind == "table" else made.kind),
        )
    return True


def _names_table(after_as: Tokens, made: Create) -> bool:
    """T-SQL has kinds of table there too, and ClickHouse functions."""
    rest = after_as.copy()
    if made.kind == "table" and rest.word() in ("NODE", "EDGE", "FILETABLE"):
        return False
    if made.kind == "table" and rest.name() and rest.word() in ("", "WITH", "ENGINE", "("):
        return not rest.sees("(")
    raise Unresolved(detail="a query was expected")


def _note_hidden_source(options: Tokens, table: TableSchema, builder: EffectBuilder) -> None:
    """An option may say that the table has rows which no statement will be seen to write."""
    engine = options.find("ENGINE", "=") or options.find("ENGINE")
    after_as = options.find("AS")
    if engine and engine.word(1) == "(" and not _STORES_ROWS.fullmatch(engine.word()):
        detail = f"the engine {engine.word().lower()}"
    elif after_as and after_as.word(1) == "(":
        detail = f"the table function {after_as.word().lower()}"
    elif options.find("FROM") is not None and options.find("VALUES", "FROM") is None:
        detail = "it is made from a backup, a snapshot or another place"
    elif options.find("USING", "JDBC") is not None:
        detail = "its rows are kept by another system"
    else:
        return
    builder.effects.append(Write(table.name, gaps=frozenset({Gap("sources_unknown", detail)}), lasting=True))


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
    if not options.sees("USING", "TEMPLATE"):  # its query gives only the columns
        skip_options(options)
    parents = options.find("INHERITS")
    inherited = [builder.names.own(parent.name()) for parent in parents.group().split()] if parents else []
    if (
        len(inherited) == 1 and not columns and not made.temporary
    ):  # as partitions were made before there were any
        make_partition(made.table, inherited[0], (), builder)
        return
    inherited = [builder.names.behind(parent) for parent in inherited]
    columns = (*(column for parent in inherited for column in parent.columns), *columns)
    complete = complete and all(parent.complete for parent in inherited)
    for phrase in (("PARTITIONED BY",), ("PARTITIONED", "BY"), ("WITH", "PARTITION", "COLUMNS")):
        if (partitions := options.find(*phrase)) is not None and partitions.sees("("):
            columns += tuple(
                c for c in column_definitions(partitions.group(), builder) if (c.data_type or "(")[0] != "("
            )
    target, names = Target(schema), [column.name.lower() for column in columns]
    # "Id" beside id keeps its own spelling, whatever the table that it replaces had.
    twins = {
        name for name, times in Counter(names).items() if times > 1 and builder.rules.quoted_tables_differ
    }
    spelled = {
        column.name if name in twins else name: column
        if name in twins
        else Column(target.spell(column.name), column.data_type)
        for name, column in zip(names, columns, strict=True)
    }
    keeps_rows = made.if_absent or "ALTER" in head.modifiers
    made = replace(made, columns=tuple(spelled.values()), complete=complete, if_absent=keeps_rows)
    places = _external_places(options, builder) if made.kind == "external" or not columns else []
    builder.effects.append(replace(made, kind="external") if places else made)
    if places or made.kind == "external":
        load_into(TableSchema(made.table, made.columns), None, places, builder, lasting=True)
        return
    new = TableSchema(made.table, made.columns, complete)
    _note_hidden_source(options, new, builder)
    keep_history(options, new, builder)
    if inherited and not made.temporary:
        inherit(new, inherited, builder)
    if listed:
        derive(listed.split(), new, builder)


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
    query = _metric_query(tokens, builder) or _query_after_as(tokens)
    if query is None:
        return False
    made = Create(
        schema.name,
        tuple(column_definitions(tokens.group(), builder)) if tokens.sees("(") else (),
        kind="view",
    )
    _from_query(query, schema, made, Heading("VIEW", frozenset(), False), "", builder)
    return True
