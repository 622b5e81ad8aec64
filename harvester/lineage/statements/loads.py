"""Loads and unloads: COPY in its several forms, LOAD DATA, BULK INSERT, UNLOAD and EXPORT DATA."""

from harvester.lineage.model import Column, Create, TableSchema
from harvester.lineage.names import location
from harvester.lineage.parsing.tokens import Tokens, tokens_over
from harvester.lineage.query.scope import files, loaded, stage_or_location, stored
from harvester.lineage.query.select import project
from harvester.lineage.query.values import Columns, Relation, Value
from harvester.lineage.reasons import Unresolved
from harvester.lineage.statements.definitions import column_definitions
from harvester.lineage.statements.effects import EffectBuilder, Target, place_columns
from harvester.lineage.statements.harmless import skip_options
from harvester.lineage.statements.selects import unload
from harvester.names import join, split


def place_at(tokens: Tokens, builder: EffectBuilder) -> str:
    """Consume a stage or a quoted location."""
    if (text := tokens.string()) is None:
        text = tokens.touching()
    if not text:
        raise Unresolved(detail="a location was expected")
    return stage_or_location(text, builder.names)


def option_strings(options: Tokens, key: str) -> list[str]:
    """The string, or the list of them, that an option is set to."""
    rest = options.copy()
    while rest:
        word = rest.word()
        rest.at += 1  # into brackets too
        if word == key and (rest.take("=") or not rest.word()):
            items = rest.group().split() if rest.sees("[") else [rest]
            return [text for item in items if (text := item.string())]
    return []


def load_into(
    schema: TableSchema,
    columns: list[str] | None,
    places: list[str],
    builder: EffectBuilder,
    replaces: bool = False,
    lasting: bool = False,
) -> None:
    target, value = Target(schema), Value("*", loaded(places), computed=False)
    for column in columns or [column.name for column in schema.columns]:
        target.set(column, value)
    if not columns and not (schema.columns and schema.complete):
        target.set(None, value)
    builder.write(target, replaces, lasting)


def _column_list(tokens: Tokens, builder: EffectBuilder) -> list[str] | None:
    if not tokens.sees("(") or tokens.sees_query():
        return None
    return [builder.column_name(item) for item in tokens.group().split()]


def copy(tokens: Tokens, builder: EffectBuilder, lasting: bool = False) -> None:
    if tokens.sees("FROM", "DATABASE"):
        raise Unresolved(detail="a copy of a whole database is not followed")
    if tokens.take("FILES", "INTO"):
        place = place_at(tokens, builder)
        tokens.expect("FROM")
        unload(
            builder.query(tokens) if tokens.sees("(") else files([place_at(tokens, builder)]), place, builder
        )
        return
    into = tokens.take("INTO")
    if into and (tokens.sees("@") or tokens.copy().string() is not None):
        place = place_at(tokens, builder)
        tokens.until(("FROM",))
        tokens.expect("FROM")
        unload(_unloaded(tokens, builder), place, builder)
    elif not into and (direction := tokens.copy()).until(("FROM", "TO")) and direction.take("TO"):
        relation = _unloaded(tokens, builder)
        if (path := direction.string()) is None:  # to the client, or to a program
            builder.read(relation)
        else:
            unload(relation, location(path), builder)
    else:
        _copy_in(tokens, builder, lasting)


def _unloaded(tokens: Tokens, builder: EffectBuilder) -> Relation:
    if tokens.sees("("):
        return builder.query(tokens.group())
    relation = stored(builder.names.existing(tokens.name()))
    if (names := _column_list(tokens, builder)) is None:
        return relation
    found = [relation.columns.get(name) or builder.scope.unknown(name, relation) for name in names]
    return relation.with_columns(Columns([name for name, _ in found], [value for _, value in found]))


def _copy_in(tokens: Tokens, builder: EffectBuilder, lasting: bool) -> None:
    schema = builder.names.existing(tokens.name())
    columns = _column_list(tokens, builder)
    tokens.until(("FROM",))
    if not tokens.take("FROM"):  # the table's own stage
        *qualifiers, table = split(schema.name)
        load_into(schema, columns, ["@" + join([*qualifiers, "%" + table])], builder, lasting=lasting)
    elif tokens.sees("(") and tokens.sees_query():
        target, relation = Target(schema), _staged_query(tokens.group(), builder)
        if builder.rules.copy_by_name and not columns:
            target.set_by_name(relation.columns)
        else:
            place_columns(target, columns, relation.columns)
        target.rows |= relation.rows
        builder.write(target, lasting=lasting)
    else:
        source = tokens.group() if tokens.sees("(") else tokens
        named = source.sees("@") or source.copy().string() is not None  # and not STDIN or a program
        load_into(schema, columns, [place_at(source, builder)] if named else [], builder, lasting=lasting)


def _staged_query(query: Tokens, builder: EffectBuilder) -> Relation:
    """The query of a load reads one place, whose path and options sqlglot does not always accept."""
    items = query.until(("FROM",))
    query.take("FROM")
    if query.sees("TABLE", "(", "DATA_SOURCE"):  # Snowpipe Streaming: clients send the rows
        query.skip()
        source = files([])
    elif query.sees("@") or query.copy().string() is not None:
        source = files([place_at(query, builder)])
    else:
        return builder.query(Tokens(query.statement, items.at, query.end))
    if query.sees("("):
        query.skip()
    query.take("AS")
    scope = builder.scope.inner()
    scope.add(source, [query.name()[-1][0]] if query else [])
    return Relation(project(builder.trees.query(items).expressions, scope)[0])


def load(tokens: Tokens, builder: EffectBuilder) -> None:
    """LOAD DATA names its files first in Hive and MySQL, and last in BigQuery."""
    if not tokens.take_any("DATA", "XML"):
        if tokens.end - tokens.at > 1 and not tokens.sees(
            "INDEX"
        ):  # else a library, or an index into a cache
            raise Unresolved(detail="this kind of load is not known")
        return
    before = tokens.until(("INTO", "OVERWRITE"))
    paths = (
        option_strings(before, "INPATH") + option_strings(before, "INFILE") + option_strings(tokens, "URIS")
    )
    replaces = tokens.take("OVERWRITE")
    tokens.take("INTO")
    temporary = bool(tokens.take_any("TEMP", "TEMPORARY"))
    tokens.take("TABLE")
    name = tokens.name()
    schema = builder.names.new(name, temporary) if temporary else builder.names.existing(name)
    columns = tuple(column_definitions(tokens.group(), builder)) if tokens.sees("(") else ()
    skip_options(tokens)
    if (computed := tokens.find("SET")) is not None and any(column.name[0] == "@" for column in columns):
        # MySQL reads a field into a variable, and sets a column from that.
        columns += tuple(Column(builder.column_name(item)) for item in computed.split())
    columns = tuple(column for column in columns if column.name[0] != "@")
    partial = builder.names.is_partition(name) or tokens.find("PARTITIONS") or tokens.find("PARTITION", "(")
    replaces = replaces and not partial
    if temporary or (any(column.data_type for column in columns) and (replaces or not schema.columns)):
        builder.effects.append(
            Create(schema.name, columns, bool(columns), temporary=temporary, if_absent=not replaces)
        )
        replaces = False
    load_into(
        schema, [column.name for column in columns], [location(path) for path in paths], builder, replaces
    )


def bulk_insert(tokens: Tokens, builder: EffectBuilder) -> None:
    tokens.expect("INSERT")
    _copy_in(tokens, builder, lasting=False)


def import_table(tokens: Tokens, builder: EffectBuilder) -> None:
    """IMPORT TABLE t FROM 'place'. A whole database or schema has no one table to give a gap."""
    tokens.take("EXTERNAL")
    tokens.expect("TABLE")
    _copy_in(tokens, builder, lasting=False)


def unload_text(tokens: Tokens, builder: EffectBuilder) -> None:
    """UNLOAD ('query') TO 'place'. Athena leaves the query unquoted."""
    query = tokens.group()
    if (text := query.string()) is not None:
        query = tokens_over(text, builder.rules)
    tokens.expect("TO")
    unload(builder.query(query), place_at(tokens, builder), builder)


def export(tokens: Tokens, builder: EffectBuilder) -> None:
    if tokens.take("TABLE") and (to := tokens.find("TO")):
        unload(stored(builder.names.existing(tokens.name())), place_at(to, builder), builder)
        return
    if tokens.sees("MODEL"):
        return
    tokens.expect("DATA")
    uris = option_strings(tokens.until(("AS",)), "URI")
    tokens.expect("AS")
    relation = builder.query(tokens)
    if uris:
        unload(relation, location(uris[0]), builder)
    else:
        builder.read(relation)
        builder.unseen("dynamic_sql", "an export's location is computed")
