"""ALTER, RENAME, DROP and UNDROP."""

from msgspec.structs import replace

from harvester.dialects.base import words
from harvester.lineage.data_types import with_field
from harvester.lineage.model import AlterColumn, Column, Create, Drop, Rename, TableSchema, Undrop, Use, Write
from harvester.lineage.names import SEARCH_PATH, is_other_name, qualifiers_of
from harvester.lineage.parsing.tokens import Name, Tokens, parse_name
from harvester.lineage.query.expressions import evaluate
from harvester.lineage.query.nested import at_field
from harvester.lineage.reasons import Unresolved
from harvester.lineage.statements.changing import scope_with
from harvester.lineage.statements.create import container_name, redefine_view
from harvester.lineage.statements.definitions import (
    column_definition,
    data_type,
    derive,
    formula,
    is_constraint,
)
from harvester.lineage.statements.effects import EffectBuilder, Target
from harvester.lineage.statements.harmless import IDLE_ACTIONS, skip_options, take_kind
from harvester.lineage.statements.loads import load_into, place_at
from harvester.lineage.statements.locations import locate, stage
from harvester.lineage.statements.parents import alter_family, copy_rows
from harvester.lineage.statements.selects import fill
from harvester.lineage.statements.update import mutate
from harvester.masking.literals import is_masked
from harvester.names import join, split

_CONTAINERS = ("SCHEMA", "DATABASE", "CATALOG", "NAMESPACE")
# After ADD or DROP, these start something other than a column.
_NOT_COLUMNS = words(
    """AGGREGATION ALL CLUSTERING CONSTRAINT CONTACT DATA DEFAULT FEATURE FILES INDEX JOIN KEY
    PARTITION PERIOD PRIMARY ROW SEARCH STORAGE SYSTEM TAG SUBPARTITION SUPPLEMENTAL PROJECTION BRANCH
    FULLTEXT SPATIAL SCHEDULE TTL DISTSTYLE DISTKEY SORTKEY COMPOUND ENCODE"""
) | {"PRIMARY KEY", "FOREIGN KEY", "CHECK", "UNIQUE"}
_VERBS = ("ADD", "DROP", "RENAME", "ALTER", "MODIFY", "CHANGE", "SET", "UNSET", "OWNER", "ENABLE", "DISABLE")


def _object(tokens: Tokens, builder: EffectBuilder) -> str:
    """What kind of thing is named next, or nothing if it has no lineage."""
    what = take_kind(tokens, builder)[0]
    if what == "SEARCH":
        tokens.expect("SEARCH", "SERVICE")
    tokens.take("IF", "EXISTS")
    tokens.take("ONLY")
    return "" if what in ("MODEL", "PIPE") else what


def drop(tokens: Tokens, builder: EffectBuilder) -> None:
    if tokens.sees("OWNED", "BY"):
        raise Unresolved(detail="which tables it drops is not known")
    if (
        tokens.take("SUBSCRIPTION")
        or stage("DROP", tokens, builder)
        or not (what := _object(tokens, builder))
    ):
        return
    cascade = tokens.drop_last("CASCADE")
    for item in tokens.split():
        if what in _CONTAINERS:
            builder.effects.append(Drop(container_name(what, item, builder), container=True, cascade=cascade))
        elif not builder.names.is_partition(name := item.name()):
            table = builder.names.own(name)
            # A public synonym may have the name of a table.
            if what != "SYNONYM" or is_other_name(table):
                builder.effects.append(
                    Drop(table.name, cascade=cascade and builder.rules.cascade_drops_views)
                )


def undrop(tokens: Tokens, builder: EffectBuilder) -> None:
    if (what := _object(tokens, builder)) in _CONTAINERS:
        builder.effects.append(Undrop(container_name(what, tokens, builder), container=True))
    elif what:
        builder.effects.append(Undrop(builder.names.own(tokens.name()).name))


def rename(tokens: Tokens, builder: EffectBuilder) -> None:
    if tokens.word() in ("USER", "INDEX") and tokens.word(1) != "TO":
        return
    if tokens.take_any("DATABASE", "SCHEMA"):
        name = container_name("DATABASE", tokens, builder)
        tokens.expect("TO")
        builder.effects.append(Rename(name, container_name("DATABASE", tokens, builder), container=True))
        return
    tokens.take_any("TABLE", "TABLES", "OBJECT", "VIEW")
    for item in tokens.split():
        table = builder.names.own(item.name()).name
        if not item.take("AS"):
            item.expect("TO")
        builder.effects.append(Rename(table, _new_name(table, item.name(), builder)))


def exchange(tokens: Tokens, builder: EffectBuilder) -> None:
    """EXCHANGE TABLES a AND b"""
    tokens.expect("TABLES")
    one = builder.names.own(tokens.name()).name
    tokens.expect("AND")
    builder.effects.append(Rename(one, builder.names.own(tokens.name()).name, swap=True))


def _new_name(table: str, name: Name, builder: EffectBuilder) -> str:
    return (
        builder.names.beside(table, name)
        if builder.rules.rename_stays_in_schema
        else builder.names.new(name).name
    )


def alter(tokens: Tokens, builder: EffectBuilder) -> None:
    if tokens.take("SESSION"):
        _alter_session(tokens, builder)
    elif tokens.take("SUBSCRIPTION") or stage(
        "ALTER", tokens, builder
    ):  # a subscription's CREATE has the gap
        return
    elif (what := _object(tokens, builder)) in _CONTAINERS:
        _alter_container(what, tokens, builder)
    elif what and not tokens.sees("ALL", "IN", "TABLESPACE"):
        schema = builder.names.own(tokens.name())
        if not (what == "VIEW" and redefine_view(tokens, schema, builder)):
            _alter_table(tokens, schema, builder)


def _alter_session(tokens: Tokens, builder: EffectBuilder) -> None:
    if schema := tokens.find("CURRENT_SCHEMA", "="):
        builder.effects.append(Use(search_path=(builder.column_name(schema),)))
    elif (path := tokens.find("SEARCH_PATH")) is not None:
        text = path.string() if path.take("=") else "$current, $public"
        if text is None or is_masked(text):
            raise Unresolved("dynamic_sql", "a search path is not in the stored text")
        entries = (parse_name(entry, builder.rules) for entry in text.split(",") if entry.strip())
        columns = tuple(Column(join(builder.names.spell(entry))) for entry in entries)
        builder.effects.append(Create(SEARCH_PATH, columns, temporary=True))


def _alter_container(what: str, tokens: Tokens, builder: EffectBuilder) -> None:
    name = container_name(what, tokens, builder)
    swap = tokens.take("SWAP", "WITH")
    if swap or tokens.take("RENAME", "TO") or tokens.take("MODIFY", "NAME", "="):
        builder.effects.append(Rename(name, container_name(what, tokens, builder), container=True, swap=swap))
    elif tokens.take("TRANSFER") and (tokens.take("OBJECT", "::") or tokens.find("::") is None):
        table = builder.names.own(tokens.name()).name
        builder.effects.append(Rename(table, join([*split(name), split(table)[-1]])))


def _alter_table(tokens: Tokens, schema: TableSchema, builder: EffectBuilder) -> None:
    table, names = schema.name, builder.names
    tokens.take("*")
    if tokens.take("ON", "CLUSTER"):
        tokens.skip()
    _ = tokens.take("WITH", "CHECK") or tokens.take("WITH", "NOCHECK")
    if tokens.take("SWAP", "WITH"):
        builder.effects.append(Rename(table, names.own(tokens.name()).name, swap=True))
    elif tokens.take("SET", "SCHEMA"):
        old, schema_parts = split(table), names.spell(tokens.name())
        builder.effects.append(Rename(table, join([*old[: -1 - len(schema_parts)], *schema_parts, old[-1]])))
    elif tokens.take("APPEND", "FROM"):  # moves the other table's rows
        source = names.existing(tokens.name())
        copy_rows(source, schema, builder, by_name=True)
        builder.effects.append(Write(source.name, replaces=True))
    elif tokens.take("MODIFY", "QUERY"):
        fill(
            schema, builder.query(tokens), builder, Create(table, (), kind="materialized_view"), lasting=True
        )
    elif tokens.word() in ("UPDATE", "DELETE") and tokens.find("WHERE") is not None:
        mutate(tokens, schema, builder)
    else:
        verb = None
        for action in tokens.split():
            if alter_family(action.copy(), schema, builder):
                continue
            if (own := action.take_any(*_VERBS)) or verb is None:
                _check_known(own, action)
            verb = own or verb or ""  # ADD a int, b int
            verb = verb if _act(verb, action, Target(schema), builder) else ""
            _note_location(own, action, schema, builder)


def _check_known(verb: str, action: Tokens) -> None:
    is_idle = action.word() in IDLE_ACTIONS and action.word(1) not in ("ADD_FILES", "ADD_FILES_FROM_TABLE")
    if action and not (verb or is_idle):
        raise Unresolved(detail="this action of ALTER is not known")
    skip_options(action)


def _note_location(verb: str, action: Tokens, table: TableSchema, builder: EffectBuilder) -> None:
    """SET LOCATION and ADD PARTITION … LOCATION give the table the files that lie there."""
    place = action.find("LOCATION") if verb != "DROP" else None
    if place is not None and place.copy().string() is not None:
        load_into(table, None, [place_at(place, builder)], builder)
        if verb == "SET" and action.sees("LOCATION"):  # and not a partition's
            locate(table.name, action, builder)


def _act(verb: str, action: Tokens, table: Target, builder: EffectBuilder) -> bool:
    """Whether it concerned a column."""
    name = table.schema.name
    if verb == "RENAME" and (action.take_any("TO", "AS") or action.find("TO") is None):
        builder.effects.append(Rename(name, _new_name(name, action.name(), builder)))
        return False
    if verb not in ("ADD", "DROP", "RENAME", "ALTER", "MODIFY", "CHANGE"):
        return False
    said_column = action.take_any("COLUMN", "COLUMNS")
    _ = action.take("IF", "NOT", "EXISTS") or action.take("IF", "EXISTS")
    if not said_column and _is_not_column(verb, action, table):
        return False
    for item in action.group().split() if action.sees("(") else [action]:
        item.take("COLUMN")
        if len(item.copy().name()) > 1:
            _alter_field(verb, item, table, builder)
        else:
            after = _new_place(item, table, builder)
            changes = _column_changes(verb, item.copy(), table, builder)
            if after is not None and not changes:  # it only moves
                moved = table.spell(builder.column_name(item))
                changes = [AlterColumn(name, "retype", moved, dict(table.schema.columns).get(moved))]
            builder.effects += [replace(change, after=after) for change in changes]
            if verb == "ALTER" and changes and (using := item.find("USING")):
                _convert(changes[0].column, using, table.schema, builder)
            elif verb == "ADD" and formula(item):
                derive([item], _with_added(table.schema, builder), builder)
            elif verb in ("ALTER", "MODIFY", "CHANGE") and _sets_formula(item):
                if verb == "CHANGE":
                    item.skip()  # the old name
                derive([item], table.schema, builder, anew=True)
    return True


def _alter_field(verb: str, item: Tokens, table: Target, builder: EffectBuilder) -> None:
    """It changes the column's type. A field that is renamed takes its values from the old name."""
    first, *keys = (builder.rules.spell(*part) for part in item.name())
    name, column = table.schema.name, table.spell(first)
    to: tuple[str, str | None] | None = None
    if verb == "ADD":
        to = keys[-1], data_type(item)
    elif verb == "RENAME" and item.take("TO"):
        to = builder.column_name(item), None
        target, old = Target(table.schema._replace(columns=())), scope_with(table.schema, [], builder)
        value = old.resolve([column, *keys])[1]
        target.set(column, at_field([*keys[:-1], to[0]], value, f"{value.text} AS {to[0]}"))
        builder.effects.append(Write(name, *target.edges()))
    elif verb != "DROP":
        return
    if new := with_field(table.types.get(column), keys, to):
        table.types[column] = new
        builder.effects.append(AlterColumn(name, "retype", column, new))


def _convert(column: str, using: Tokens, schema: TableSchema, builder: EffectBuilder) -> None:
    """TYPE … USING sets the column anew. Its own values as another type are no new lineage."""
    value = evaluate(builder.trees.expression(using), scope_with(schema, qualifiers_of(schema.name), builder))
    if {source.column for source in value.sources} != {column}:
        target = Target(schema)
        target.set(column, value)
        builder.write(target, overwrites=True)


def _sets_formula(item: Tokens) -> bool:
    """SET EXPRESSION AS (…), or a whole new definition. A USING clause has no AS outside brackets."""
    return (expression := formula(item)) is not None and expression.sees("(")


def _with_added(schema: TableSchema, builder: EffectBuilder) -> TableSchema:
    """With the columns that the statement has added so far."""
    added = (Column(e.column) for e in builder.effects if isinstance(e, AlterColumn) and e.action == "add")
    return schema._replace(columns=(*schema.columns, *added))


def _new_place(item: Tokens, table: Target, builder: EffectBuilder) -> str | None:
    """Take FIRST or AFTER x off the end of a column's definition."""
    length = item.end - item.at
    if length > 2 and item.word(length - 2) == "AFTER":
        item.end -= 2
        return table.spell(builder.column_name(Tokens(item.statement, item.end + 1, item.end + 2)))
    return "" if length > 1 and item.drop_last("FIRST") else None


def _is_not_column(verb: str, action: Tokens, table: Target) -> bool:
    word = action.word()
    if verb == "ADD" and word in ("DATA", "KEY", "TAG", "CONTACT", "INDEX", "PERIOD"):
        return is_constraint(action) or action.word(1) == "METRIC"
    if verb == "ADD" and word in ("BRANCH", "PROJECTION", "SCHEDULE", "TTL"):
        return (
            action.word(1) in ("CRON", "EVERY", "REFRESH")
            or action.word(2) in ("AS", "RETAIN")
            or action.word(3) == "SELECT"
        )
    return word in _NOT_COLUMNS and not (table.has(word) and action.end - action.at == 1)


def _column_changes(verb: str, item: Tokens, table: Target, builder: EffectBuilder) -> list[AlterColumn]:
    name = table.schema.name
    if verb == "ADD":
        column = column_definition(item, builder)
        return [AlterColumn(name, "add", table.spell(column.name), column.data_type)]
    old = table.spell(builder.column_name(item))
    if verb == "DROP":
        return [
            AlterColumn(name, "drop", old, cascade=item.sees("CASCADE") and builder.rules.cascade_drops_views)
        ]
    if verb == "RENAME":
        item.expect("TO")
        return [AlterColumn(name, "rename", old, builder.column_name(item))]
    retyped = item.take("SET", "DATA", "TYPE") or item.take("TYPE")
    if not retyped and (
        not item
        or item.word() in (*_VERBS, "COMMENT", "NOT", "RESTART", "RESET", "FIRST", "AFTER", "ENCODE", "SYNC")
    ):
        return []
    if verb == "CHANGE" and not retyped and (new := builder.column_name(item)).lower() != old.lower():
        return [AlterColumn(name, "rename", old, new)]
    to = data_type(item)
    return [AlterColumn(name, "retype", old, to)] if to else []
