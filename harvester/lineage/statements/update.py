"""UPDATE, DELETE and TRUNCATE."""

from harvester.lineage.model import TableSchema, Write
from harvester.lineage.names import qualifiers_of
from harvester.lineage.parsing.tokens import Tokens
from harvester.lineage.query.expressions import condition
from harvester.lineage.query.scope import Scope, stored
from harvester.lineage.query.select import order
from harvester.lineage.query.sources import add_from
from harvester.lineage.query.values import NO_COLUMNS, PRESENT, Relation, tables_of
from harvester.lineage.reasons import Unresolved
from harvester.lineage.statements import changing
from harvester.lineage.statements.effects import EffectBuilder, Target

_TAIL = frozenset({"WHERE", "RETURNING", "ORDER BY", "LIMIT", "OPTION"})
_AFTER_SET = _TAIL | {"FROM"}


def _add_sources(sources: Tokens, scope: Scope) -> None:
    for predicate in add_from(scope.resolution.trees.sources(sources), scope):
        scope.rows |= condition(predicate, scope, "join")


def _enter(
    head: Tokens, sources: Tokens | None, builder: EffectBuilder, column: str = ""
) -> tuple[TableSchema, list[str], Scope]:
    """The target, and a scope with it and the other tables."""
    whole = head.copy()
    schema, qualifiers = changing.target_table(head, builder)
    scope = builder.scope.inner()
    if head:  # UPDATE a JOIN b ON …
        _add_sources(whole, scope)
        return schema, qualifiers, scope
    if sources is not None and builder.rules.update_names_alias:
        _add_sources(sources, scope)
        same = [relation for relation in scope.tables.values() if relation.table == schema.name]
        if listed := scope.tables.get(qualifiers[0].lower()) or (same[0] if same else None):
            return _stored_behind(listed, builder, column), qualifiers, scope
        scope.add(stored(schema), qualifiers)
        return schema, qualifiers, scope
    if builder.rules.update_names_alias and (cte := builder.scope.cte(qualifiers[0])):
        scope.add(cte, qualifiers)
        return _stored_behind(cte, builder, column), qualifiers, scope
    scope.add(stored(schema), qualifiers)
    if sources is not None:
        _add_sources(sources, scope)
    return schema, qualifiers, scope


def _stored_behind(relation: Relation, builder: EffectBuilder, column: str = "") -> TableSchema:
    """Of a query over several tables, the one that holds the column which is set."""
    found = relation.columns.get(column) if column else None
    tables = tables_of(found[1].sources if found else relation.grain)
    if len(tables) != 1:
        raise Unresolved(detail="its target is a query over several tables")
    return builder.names.lookup(tables[0])


def _tail(tokens: Tokens, target: Target, scope: Scope) -> tuple[bool, Tokens]:
    """Apply WHERE and ORDER BY. Gives whether all rows are affected, and what follows RETURNING."""
    every_row = True
    clauses = tokens.until(("RETURNING", "OPTION"))
    if clauses.take("WHERE"):
        predicate = clauses.until(("ORDER BY", "LIMIT"))
        every_row = _is_true(predicate)
        changing.restrict(target, predicate, scope)
    if clauses:
        every_row = False
        order(scope.resolution.trees.clause(clauses), scope.star(), scope)
    target.rows |= scope.rows
    return every_row, tokens if tokens.take("RETURNING") else Tokens(tokens.statement, 0, 0)


def _is_true(predicate: Tokens) -> bool:
    while predicate.is_one_group():
        predicate = predicate.copy().group()
    return "".join(predicate.text().upper().split()) in ("TRUE", "1=1", "0=0")


def update(tokens: Tokens, builder: EffectBuilder) -> Relation:
    if tokens.sees("STATISTICS") and tokens.find("SET") is None:
        return Relation(NO_COLUMNS)
    limited = tokens.sees("TOP", "(")
    changing.skip_hints(tokens)
    head = tokens.until(("SET", "FROM"))
    early = tokens.until(("SET",)) if tokens.take("FROM") else None  # as Teradata has it
    tokens.expect("SET")
    items = tokens.until(_AFTER_SET | {"OUTPUT"} if builder.rules.output_into_table else _AFTER_SET)
    returning = tokens.until(_TAIL | {"FROM"}) if tokens.take("OUTPUT") else None
    sources = tokens.until(_TAIL) if tokens.take("FROM") else early
    column = builder.column_name(items.copy()) if items and not items.sees("(") else ""
    schema, qualifiers, scope = _enter(head, sources, builder, column)
    first = Target(schema)
    targets = {schema.name: first}
    for path, value in changing.assignments(items, scope):
        path = _stored_column(path, scope.tables.get(qualifiers[0].lower()))
        owner = _owner(path, scope) if head else None
        target = first if owner is None else targets.setdefault(owner, Target(builder.names.lookup(owner)))
        changing.assign_one(target, path[:1] if owner and len(path) > 1 else qualifiers, path, value)
        limited = limited or path[-1] == "[]" or (len(path) > 1 and target.has(path[0]))
    every_row, trailing = _tail(tokens, first, scope)
    for target in targets.values():
        target.rows |= first.rows
        if target.values:
            builder.write(
                target, overwrites=every_row and not (limited or head or sources or scope.cte(qualifiers[0]))
            )
    return changing.returned(returning or trailing, first, scope, builder)


def mutate(tokens: Tokens, schema: TableSchema, builder: EffectBuilder) -> None:
    """ClickHouse's ALTER TABLE t UPDATE a = b WHERE …, and ALTER TABLE t DELETE WHERE …"""
    target, qualifiers = Target(schema), qualifiers_of(schema.name)
    scope = changing.scope_with(schema, qualifiers, builder)
    if tokens.take("UPDATE"):
        changing.assign_all(target, qualifiers, tokens.until(("WHERE",)), scope)
    tokens.until(("WHERE",))
    _tail(tokens, target, scope)
    builder.write(target)


def _stored_column(path: list[str], listed: Relation | None) -> list[str]:
    """An UPDATE of a CTE or derived table sets the column behind it."""
    found = listed.columns.get(path[-1]) if listed and listed.table is None else None
    return (
        [source.column for source in found[1].sources if source.column and source.role == "identity"][:1]
        if found
        else path
    )


def _owner(path: list[str], scope: Scope) -> str | None:
    """Which of several joined tables a SET names."""
    if len(path) > 1:
        relation = scope.tables.get(path[-2].lower())
        return relation.table if relation else None
    return next((r.table for r in scope.tables.values() if r.columns.place(path[0]) is not None), None)


def delete(tokens: Tokens, builder: EffectBuilder) -> Relation:
    limited = tokens.sees("TOP", "(")
    changing.skip_hints(tokens)
    said_from = tokens.take("FROM")
    changing.skip_hints(tokens)
    head = tokens.until(_TAIL | {"FROM", "USING", "OUTPUT"})
    returning = tokens.until(_TAIL | {"FROM"}) if tokens.take("OUTPUT") else None
    word = tokens.take_any("FROM", "USING")
    sources = tokens.until(_TAIL) if word else None
    if sources is not None and (not said_from or word == "FROM" or builder.rules.delete_using_lists_target):
        scope = builder.scope.inner()
        _add_sources(sources, scope)
        schemas = [_listed_again(item, scope, builder) for item in head.split()]
    else:
        schema, _, scope = _enter(head, sources, builder)
        schemas = [schema]
    first = Target(schemas[0])
    every_row, trailing = _tail(tokens, first, scope)
    for schema in schemas:
        target = Target(schema)
        target.rows = first.rows
        if (
            every_row
            and not limited
            and all(source.table == schema.name and source.role == PRESENT for source in first.rows)
        ):
            builder.effects.append(Write(schema.name, replaces=True))
        else:
            builder.write(target)
    return changing.returned(returning or trailing, first, scope, builder)


def _listed_again(item: Tokens, scope: Scope, builder: EffectBuilder) -> TableSchema:
    """DELETE a FROM orders a JOIN …"""
    item.drop_last(".", "*")
    name = item.name()
    if relation := scope.tables.get(name[-1][0].lower()):
        return _stored_behind(relation, builder)
    schema = builder.names.existing(name)
    scope.add(stored(schema), [name[-1][0]])
    return schema


def truncate(tokens: Tokens, builder: EffectBuilder) -> None:
    if tokens.sees("MATERIALIZED", "VIEW"):
        return
    tokens.take("TABLE")
    tokens.take("IF", "EXISTS")
    partial = tokens.find("PARTITION") is not None or tokens.find("WITH") is not None
    for item in tokens.split():
        item.take("ONLY")
        name = item.name()
        whole = not partial and not builder.names.is_partition(name)
        builder.effects.append(Write(builder.names.existing(name).name, replaces=whole))
