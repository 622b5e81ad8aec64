"""One thing under two names: partitions, inherited tables and synonyms. And rows that move by partition."""

from harvester.lineage.model import Column, Parent, SetParents, TableSchema
from harvester.lineage.parsing.tokens import Tokens
from harvester.lineage.query.scope import stored
from harvester.lineage.statements.effects import EffectBuilder, Target, place_by_name, place_columns
from harvester.names import join, quoted, split


def copy_rows(source: TableSchema, to: TableSchema, builder: EffectBuilder, by_name: bool = False) -> None:
    """Between two tables of one form."""
    target, rows = Target(to), stored(source)
    if source.complete and not by_name:
        place_columns(target, None, rows.columns)
    else:
        place_by_name(target, rows.columns, extras=False)
    builder.write(target)


def make_partition(
    table: str, parent: TableSchema, columns: tuple[Column, ...], builder: EffectBuilder
) -> None:
    builder.effects.append(SetParents(table, (Parent(parent.name, "partition"),), columns))


def inherit(child: TableSchema, parents: list[TableSchema], builder: EffectBuilder) -> None:
    """A query of a parent gives the child's rows too."""
    new = [Parent(parent.name, "child") for parent in parents]
    builder.effects.append(SetParents(child.name, tuple(dict.fromkeys((*child.parents, *new)))))
    for parent in parents:
        target, columns = Target(parent), stored(child).columns
        if parent.complete:
            place_by_name(target, columns, extras=False)
        else:  # which of the child's columns it has is not known
            target.set(None, stored(child._replace(complete=False)).columns.rests[0].whole)
        builder.write(target, lasting=True)


def keep_history(options: Tokens, table: TableSchema, builder: EffectBuilder) -> None:
    """SYSTEM_VERSIONING = ON (HISTORY_TABLE = h) copies each row that changes to that table."""
    own = options.statement.words
    if "HISTORY_TABLE" in own[options.at : options.end]:
        name = Tokens(options.statement, own.index("HISTORY_TABLE", options.at) + 2, options.end).name()
        target = Target(builder.names.existing(name))
        place_by_name(target, stored(table).columns, extras=False)
        builder.write(target, lasting=True)


def create_synonym(tokens: Tokens, is_public: bool, builder: EffectBuilder) -> None:
    name = tokens.name()
    tokens.until(("FOR",))
    tokens.expect("FOR")
    synonym = builder.names.new(name).name
    written = tokens.name()
    if is_public and len(written) > 1 and builder.names.own(written).name == synonym:
        return  # in the table's own schema, the table comes first
    if len(written) == 1 and len(name) > 1 and not builder.rules.default_schema:
        table = join([*split(synonym)[:-1], *builder.names.spell(written)])
    else:
        table = builder.names.own(written).name
    if table != synonym:
        builder.effects.append(SetParents(synonym, (Parent(table, "synonym"),), ()))


def alter_family(action: Tokens, table: TableSchema, builder: EffectBuilder) -> bool:
    """An action of ALTER TABLE that names another table. False for any other."""
    names, verb = builder.names, action.word()
    whole = names.behind(table)
    if action.take("SWITCH") and (to := action.find("TO")):
        copy_rows(whole, names.existing(to.name()), builder)
    elif verb == "EXCHANGE" and (found := action.find("WITH", "TABLE") or action.find("BETWEEN", "TABLE")):
        other = names.existing(found.name())
        copy_rows(other, whole, builder)
        if builder.rules.exchange_swaps:
            copy_rows(whole, other, builder)
    elif verb == "MOVE" and (to := action.find("TO", "TABLE")):
        copy_rows(whole, names.existing(to.name()), builder)
    elif action.sees("SET", "(", "SYSTEM_VERSIONING"):
        keep_history(action, table, builder)
    elif action.take("INHERIT"):
        inherit(table, [names.own(action.name())], builder)
    elif action.take("NO", "INHERIT"):
        former = names.own(action.name()).name
        builder.effects.append(SetParents(table.name, tuple(p for p in table.parents if p.name != former)))
    elif verb not in ("ATTACH", "DETACH", "REPLACE") or action.word(1) not in ("PARTITION", "PART"):
        return False
    elif builder.rules.partitions_are_tables:
        action.at += 2
        partition = names.own(action.name())
        parents = (Parent(table.name, "partition"),) if verb == "ATTACH" else ()
        builder.effects.append(SetParents(partition.name, parents))
    elif source := action.find("FROM"):
        source.take("TABLE")
        copy_rows(names.existing(source.name()), whole, builder)
    return True


def parents_in_sql(table: TableSchema) -> str | None:
    """The statement by which a catalog tells of a table's parents."""
    if not table.parents:
        return None
    name, parents = quoted(*split(table.name)), [quoted(*split(parent.name)) for parent in table.parents]
    if table.parents[0].role == "child":
        return f"ALTER TABLE {name} " + ", ".join(f"INHERIT {parent}" for parent in parents)
    if table.parents[0].role == "synonym":
        return f"CREATE SYNONYM {name} FOR {parents[0]}"
    columns = ", ".join(quoted(column.name) for column in table.columns)
    return f"CREATE TABLE {name} ({columns}) PARTITION OF {parents[0]}"
