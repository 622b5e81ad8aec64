"""ALTER, RENAME, DROP and UNDROP."""

from msgspec.structs import replace

from harvester.dialects.base import words
from harvester.lineage.locations import MASKED
from harvester.lineage.model import AlterColumn, Column, Drop, Rename, TableSchema, Undrop, Write
from harvester.lineage.names import join, split
from harvester.lineage.parsing.tokens import Cursor, Name, parse_name
from harvester.lineage.query.tables import stored
from harvester.lineage.statements.create import container_name, redefine_view
from harvester.lineage.statements.definitions import column_definition, data_type, formula, is_constraint
from harvester.lineage.statements.effects import Output, Target
from harvester.lineage.statements.generated import derive
from harvester.lineage.statements.placing import place_by_name

_MODIFIERS = (
    *("MATERIALIZED", "DYNAMIC", "EXTERNAL", "FOREIGN", "ICEBERG", "HYBRID", "EVENT", "SNAPSHOT"),
    *("TEMP", "TEMPORARY", "SECURE", "STREAMING"),
)
_CONTAINERS = ("SCHEMA", "DATABASE", "CATALOG")
# After ADD or DROP, these start something other than a column.
_NOT_COLUMNS = words(
    """AGGREGATION ALL CLUSTERING CONSTRAINT CONTACT DATA DEFAULT FEATURE FILES INDEX JOIN KEY
    PARTITION PERIOD PRIMARY ROW SEARCH STORAGE SYSTEM TAG"""
) | {"PRIMARY KEY", "FOREIGN KEY", "CHECK", "UNIQUE"}
_VERBS = ("ADD", "DROP", "RENAME", "ALTER", "MODIFY", "CHANGE", "SET", "UNSET", "OWNER", "ENABLE", "DISABLE")


def _object(cursor: Cursor) -> str:
    """What kind of thing is named next, or nothing if it has no lineage."""
    while cursor.take_any(*_MODIFIERS):
        pass
    what = cursor.take_any("TABLE", "VIEW", "STREAM", *_CONTAINERS)
    if cursor.word() in ("FUNCTION", "ROLE") and cursor.word(1) not in ("", ".", "RENAME", "ADD", "DROP"):
        return ""
    cursor.take("IF", "EXISTS")
    cursor.take("ONLY")
    return what


def drop(cursor: Cursor, output: Output) -> None:
    if not (what := _object(cursor)):
        return
    cascade = cursor.drop_last("CASCADE")
    for item in cursor.split():
        if what in _CONTAINERS:
            output.effects.append(Drop(container_name(what, item, output), container=True, cascade=cascade))
        elif not output.names.is_partition(name := item.name()):
            follows = cascade and output.rules.views_follow_renames
            output.effects.append(Drop(output.names.existing(name).name, cascade=follows))


def undrop(cursor: Cursor, output: Output) -> None:
    if (what := _object(cursor)) in _CONTAINERS:
        output.effects.append(Undrop(container_name(what, cursor, output), container=True))
    elif what:
        output.effects.append(Undrop(output.names.existing(cursor.name()).name))


def rename(cursor: Cursor, output: Output) -> None:
    if cursor.take_any("TABLE", "TABLES", "OBJECT"):
        for item in cursor.split():
            table = output.names.existing(item.name()).name
            item.expect("TO")
            output.effects.append(Rename(table, _new_name(table, item.name(), output)))


def rename_by_procedure(arguments: Cursor, output: Output) -> bool:
    """sp_rename 'old', 'new', 'kind'. False if the names cannot be read."""
    texts = [(item.find("=") or item).string() for item in arguments.split()]
    old, new, kind, *_ = (*(text or "" for text in texts), "", "", "")
    if MASKED.fullmatch(old) or MASKED.fullmatch(new) or (len(texts) > 2 and MASKED.fullmatch(kind)):
        return False
    name = parse_name(old, output.rules)
    if kind.upper() == "COLUMN":
        table = Target(output.names.existing(name[:-1]))
        output.effects.append(AlterColumn(table.schema.name, "rename", table.spell(name[-1][0]), new))
    elif kind.upper() in ("", "OBJECT"):
        source = output.names.existing(name).name
        output.effects.append(Rename(source, output.names.beside(source, [(new, True)])))
    return True


def _new_name(table: str, name: Name, output: Output) -> str:
    return (
        output.names.beside(table, name)
        if output.rules.rename_stays_in_schema
        else output.names.new(name).name
    )


def alter(cursor: Cursor, output: Output) -> None:
    if (what := _object(cursor)) in _CONTAINERS:
        _alter_container(what, cursor, output)
    elif what:
        schema = output.names.existing(cursor.name())
        if not (what == "VIEW" and redefine_view(cursor, schema, output)):
            _alter_table(cursor, schema, output)


def _alter_container(what: str, cursor: Cursor, output: Output) -> None:
    name = container_name(what, cursor, output)
    swap = cursor.take("SWAP", "WITH")
    if swap or cursor.take("RENAME", "TO"):
        output.effects.append(Rename(name, container_name(what, cursor, output), container=True, swap=swap))


def _alter_table(cursor: Cursor, schema: TableSchema, output: Output) -> None:
    table, names = schema.name, output.names
    if cursor.take("SWAP", "WITH"):
        output.effects.append(Rename(table, names.existing(cursor.name()).name, swap=True))
    elif cursor.take("SET", "SCHEMA"):
        old, schema_parts = split(table), names.spell(cursor.name())
        output.effects.append(Rename(table, join([*old[: -1 - len(schema_parts)], *schema_parts, old[-1]])))
    elif cursor.take("APPEND", "FROM"):  # moves the other table's rows
        target, source = Target(schema), names.existing(cursor.name())
        place_by_name(target, stored(source).columns, extras=False)
        output.write(target)
        output.effects.append(Write(source.name, replaces=True))
    else:
        verb = ""
        for action in cursor.split():
            verb = action.take_any(*_VERBS) or verb  # ADD a int, b int
            verb = verb if _act(verb, action, Target(schema), output) else ""


def _act(verb: str, action: Cursor, table: Target, output: Output) -> bool:
    """Whether it concerned a column."""
    name = table.schema.name
    if verb == "RENAME" and (action.take_any("TO", "AS") or action.find("TO") is None):
        output.effects.append(Rename(name, _new_name(name, action.name(), output)))
        return False
    if verb not in ("ADD", "DROP", "RENAME", "ALTER", "MODIFY", "CHANGE"):
        return False
    said_column = action.take_any("COLUMN", "COLUMNS")
    _ = action.take("IF", "NOT", "EXISTS") or action.take("IF", "EXISTS")
    if not said_column and _is_not_column(verb, action, table):
        return False
    for item in action.group().split() if action.sees("(") else [action]:
        item.take("COLUMN")
        if len(item.copy().name()) == 1:  # else it is a field of a struct
            after = _new_place(item, table, output)
            changes = _column_changes(verb, item.copy(), table, output)
            if after is not None and not changes:  # it only moves
                moved = table.spell(output.column_name(item))
                changes = [AlterColumn(name, "retype", moved, dict(table.schema.columns).get(moved))]
            output.effects += [replace(change, after=after) for change in changes]
            if verb == "ADD" and formula(item):
                derive([item], _with_added(table.schema, output), output)
    return True


def _with_added(schema: TableSchema, output: Output) -> TableSchema:
    """With the columns that the statement has added so far."""
    added = (Column(e.column) for e in output.effects if isinstance(e, AlterColumn) and e.action == "add")
    return schema._replace(columns=(*schema.columns, *added))


def _new_place(item: Cursor, table: Target, output: Output) -> str | None:
    """Take FIRST or AFTER x off the end of a column's definition."""
    length = item.end - item.at
    if length > 2 and item.word(length - 2) == "AFTER":
        item.end -= 2
        return table.spell(output.column_name(Cursor(item.statement, item.end + 1, item.end + 2)))
    return "" if length > 1 and item.drop_last("FIRST") else None


def _is_not_column(verb: str, action: Cursor, table: Target) -> bool:
    word = action.word()
    if verb == "ADD" and word in ("DATA", "KEY", "TAG", "CONTACT", "INDEX", "PERIOD"):
        return is_constraint(action) or action.word(1) == "METRIC"
    return word in _NOT_COLUMNS and not (table.has(word) and action.end - action.at == 1)


def _column_changes(verb: str, item: Cursor, table: Target, output: Output) -> list[AlterColumn]:
    name = table.schema.name
    if verb == "ADD":
        column = column_definition(item, output)
        return [AlterColumn(name, "add", table.spell(column.name), column.data_type)]
    old = table.spell(output.column_name(item))
    if verb == "DROP":
        return [AlterColumn(name, "drop", old)]
    if verb == "RENAME":
        item.expect("TO")
        return [AlterColumn(name, "rename", old, output.column_name(item))]
    retyped = item.take("SET", "DATA", "TYPE") or item.take("TYPE")
    if not retyped and (
        not item
        or item.word() in (*_VERBS, "COMMENT", "NOT", "RESTART", "RESET", "FIRST", "AFTER", "ENCODE", "SYNC")
    ):
        return []
    if verb == "CHANGE" and not retyped and (new := output.column_name(item)).lower() != old.lower():
        return [AlterColumn(name, "rename", old, new)]
    to = data_type(item)
    return [AlterColumn(name, "retype", old, to)] if to else []
