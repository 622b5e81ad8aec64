"""Loads and unloads: COPY in its several forms, LOAD DATA, BULK INSERT, UNLOAD and EXPORT DATA."""

from harvester.lineage.locations import location
from harvester.lineage.model import Create, Doubt, TableSchema, Write
from harvester.lineage.names import join, split
from harvester.lineage.parsing.tokens import Cursor, cursor_over
from harvester.lineage.query.columns import Columns, Relation
from harvester.lineage.query.select import project
from harvester.lineage.query.tables import files, loaded, stage_or_location, stored
from harvester.lineage.query.values import Value
from harvester.lineage.statements.definitions import column_definitions
from harvester.lineage.statements.effects import Output, Target
from harvester.lineage.statements.placing import place_columns
from harvester.lineage.statements.selects import unload
from harvester.lineage.unresolved import Unresolved


def place_at(cursor: Cursor, output: Output) -> str:
    """Consume a stage or a quoted location."""
    if (text := cursor.string()) is None:
        text = cursor.touching()
    if not text:
        raise Unresolved(detail="a location was expected")
    return stage_or_location(text, output.names)


def option_strings(options: Cursor, key: str) -> list[str]:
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
    output: Output,
    replaces: bool = False,
    lasting: bool = False,
) -> None:
    target, value = Target(schema), Value("*", loaded(places), computed=False)
    for column in columns or [column.name for column in schema.columns]:
        target.set(column, value)
    if not columns and not (schema.columns and schema.complete):
        target.set(None, value)
    output.write(target, replaces, lasting)


def _column_list(cursor: Cursor, output: Output) -> list[str] | None:
    if not cursor.sees("(") or cursor.sees_query():
        return None
    return [output.column_name(item) for item in cursor.group().split()]


def copy(cursor: Cursor, output: Output, lasting: bool = False) -> None:
    if cursor.sees("FILES", "INTO") or cursor.sees("FROM", "DATABASE"):
        return
    into = cursor.take("INTO")
    if into and (cursor.sees("@") or cursor.copy().string() is not None):
        place = place_at(cursor, output)
        cursor.until(("FROM",))
        cursor.expect("FROM")
        unload(_unloaded(cursor, output), place, output)
    elif not into and (direction := cursor.copy()).until(("FROM", "TO")) and direction.take("TO"):
        relation = _unloaded(cursor, output)
        if (path := direction.string()) is None:  # to the client, or to a program
            output.read(relation)
        else:
            unload(relation, location(path), output)
    else:
        _copy_in(cursor, output, lasting)


def _unloaded(cursor: Cursor, output: Output) -> Relation:
    if cursor.sees("("):
        return output.query(cursor.group())
    relation = stored(output.names.existing(cursor.name()))
    if (names := _column_list(cursor, output)) is None:
        return relation
    found = [relation.columns.get(name) or output.scope.unknown(name, relation) for name in names]
    return relation.with_columns(Columns([name for name, _ in found], [value for _, value in found]))


def _copy_in(cursor: Cursor, output: Output, lasting: bool) -> None:
    schema = output.names.existing(cursor.name())
    columns = _column_list(cursor, output)
    cursor.until(("FROM",))
    if not cursor.take("FROM"):  # the table's own stage
        *qualifiers, table = split(schema.name)
        load_into(schema, columns, ["@" + join([*qualifiers, "%" + table])], output, lasting=lasting)
    elif cursor.sees("(") and cursor.sees_query():
        target, relation = Target(schema), _staged_query(cursor.group(), output)
        if output.rules.copy_by_name and not columns:
            target.set_by_name(relation.columns)
        else:
            place_columns(target, columns, relation.columns)
        target.rows |= relation.rows
        output.write(target, lasting=lasting)
    else:
        source = cursor.group() if cursor.sees("(") else cursor
        named = source.sees("@") or source.copy().string() is not None  # and not STDIN or a program
        load_into(schema, columns, [place_at(source, output)] if named else [], output, lasting=lasting)


def _staged_query(query: Cursor, output: Output) -> Relation:
    """The query of a load reads one place, whose path and options sqlglot does not always accept."""
    items = query.until(("FROM",))
    if not query.take("FROM") or not (query.sees("@") or query.copy().string() is not None):
        return output.query(Cursor(query.statement, items.at, query.end))
    source = files([place_at(query, output)])
    if query.sees("("):
        query.skip()
    query.take("AS")
    scope = output.scope.inner()
    scope.add(source, [query.name()[-1][0]] if query else [])
    return Relation(project(output.trees.query(items).expressions, scope)[0])


def load(cursor: Cursor, output: Output) -> None:
    """LOAD DATA names its files first in Hive and MySQL, and last in BigQuery."""
    if not cursor.take_any("DATA", "XML"):
        return
    before = cursor.until(("INTO", "OVERWRITE"))
    paths = (
        option_strings(before, "INPATH") + option_strings(before, "INFILE") + option_strings(cursor, "URIS")
    )
    replaces = cursor.take("OVERWRITE")
    cursor.take("INTO")
    temporary = bool(cursor.take_any("TEMP", "TEMPORARY"))
    cursor.take("TABLE")
    name = cursor.name()
    schema = output.names.new(name, temporary) if temporary else output.names.existing(name)
    columns = tuple(column_definitions(cursor.group(), output)) if cursor.sees("(") else ()
    partial = output.names.is_partition(name) or cursor.find("PARTITIONS") or cursor.find("PARTITION", "(")
    replaces = replaces and not partial
    if temporary or (any(column.data_type for column in columns) and (replaces or not schema.columns)):
        output.effects.append(
            Create(schema.name, columns, bool(columns), temporary=temporary, if_absent=not replaces)
        )
        replaces = False
    load_into(
        schema, [column.name for column in columns], [location(path) for path in paths], output, replaces
    )


def bulk_insert(cursor: Cursor, output: Output) -> None:
    cursor.expect("INSERT")
    _copy_in(cursor, output, lasting=False)


def unload_text(cursor: Cursor, output: Output) -> None:
    """UNLOAD ('query') TO 'place'. Athena leaves the query unquoted."""
    query = cursor.group()
    if (text := query.string()) is not None:
        query = cursor_over(text, output.rules)
    cursor.expect("TO")
    unload(output.query(query), place_at(cursor, output), output)


def export(cursor: Cursor, output: Output) -> None:
    if not cursor.take("DATA"):
        return
    uris = option_strings(cursor.until(("AS",)), "URI")
    cursor.expect("AS")
    relation = output.query(cursor)
    if uris:
        unload(relation, location(uris[0]), output)
    else:
        output.read(relation)
        output.effects.append(
            Write(None, doubts=frozenset({Doubt("dynamic_sql", "an export's location is computed")}))
        )
