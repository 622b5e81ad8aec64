"""UPDATE, DELETE and TRUNCATE."""

from harvester.lineage.model import TableSchema, Write
from harvester.lineage.parsing.tokens import Cursor
from harvester.lineage.query.columns import NO_COLUMNS, Relation
from harvester.lineage.query.expressions import condition
from harvester.lineage.query.scope import Scope
from harvester.lineage.query.select import order
from harvester.lineage.query.sources import add_from
from harvester.lineage.query.tables import stored
from harvester.lineage.query.values import PRESENT, tables_of
from harvester.lineage.statements import changing
from harvester.lineage.statements.effects import Output, Target
from harvester.lineage.unresolved import Unresolved

_TAIL = frozenset({"WHERE", "RETURNING", "ORDER BY", "LIMIT", "OPTION"})
_AFTER_SET = _TAIL | {"FROM", "OUTPUT"}


def _add_sources(sources: Cursor, scope: Scope) -> None:
    for predicate in add_from(scope.analysis.trees.sources(sources), scope):
        scope.rows |= condition(predicate, scope, "join")


def _enter(
    head: Cursor, sources: Cursor | None, output: Output, column: str = ""
) -> tuple[TableSchema, list[str], Scope]:
    """The target, and a scope with it and the other tables."""
    whole = head.copy()
    schema, qualifiers = changing.target_table(head, output)
    scope = output.scope.inner()
    if head:  # UPDATE a JOIN b ON …
        _add_sources(whole, scope)
        return schema, qualifiers, scope
    if sources is not None and output.rules.update_names_alias:
        _add_sources(sources, scope)
        same = [relation for relation in scope.tables.values() if relation.table == schema.name]
        if listed := scope.tables.get(qualifiers[0].lower()) or (same[0] if same else None):
            return _stored_behind(listed, output, column), qualifiers, scope
        scope.add(stored(schema), qualifiers)
        return schema, qualifiers, scope
    if output.rules.update_names_alias and (cte := output.scope.cte(qualifiers[0])):
        scope.add(cte, qualifiers)
        return _stored_behind(cte, output, column), qualifiers, scope
    scope.add(stored(schema), qualifiers)
    if sources is not None:
        _add_sources(sources, scope)
    return schema, qualifiers, scope


def _stored_behind(relation: Relation, output: Output, column: str = "") -> TableSchema:
    """Of a query over several tables, the one that holds the column which is set."""
    found = relation.columns.get(column) if column else None
    tables = tables_of(found[1].links if found else relation.grain)
    if len(tables) != 1:
        raise Unresolved(detail="its target is a query over several tables")
    return output.names.lookup(tables[0])


def _tail(cursor: Cursor, target: Target, scope: Scope) -> tuple[bool, Cursor]:
    """Apply WHERE and ORDER BY. Gives whether all rows are affected, and what follows RETURNING."""
    every_row = True
    clauses = cursor.until(("RETURNING", "OPTION"))
    if clauses.take("WHERE"):
        predicate = clauses.until(("ORDER BY", "LIMIT"))
        every_row = _is_true(predicate)
        changing.restrict(target, predicate, scope)
    if clauses:
        every_row = False
        order(scope.analysis.trees.clause(clauses), scope.star(), scope)
    target.rows |= scope.rows
    return every_row, cursor if cursor.take("RETURNING") else Cursor(cursor.statement, 0, 0)


def _is_true(predicate: Cursor) -> bool:
    while predicate.is_one_group():
        predicate = predicate.copy().group()
    return "".join(predicate.text().upper().split()) in ("TRUE", "1=1", "0=0")


def update(cursor: Cursor, output: Output) -> Relation:
    if cursor.sees("STATISTICS") and cursor.find("SET") is None:
        return Relation(NO_COLUMNS)
    limited = cursor.sees("TOP", "(")
    changing.skip_hints(cursor)
    head = cursor.until(("SET",))
    cursor.expect("SET")
    items = cursor.until(_AFTER_SET)
    returning = cursor.until(_TAIL | {"FROM"}) if cursor.take("OUTPUT") else None
    sources = cursor.until(_TAIL) if cursor.take("FROM") else None
    column = output.column_name(items.copy()) if items and not items.sees("(") else ""
    schema, qualifiers, scope = _enter(head, sources, output, column)
    first = Target(schema)
    targets = {schema.name: first}
    for path, value in changing.assignments(items, scope):
        path = _stored_column(path, scope.tables.get(qualifiers[0].lower()))
        owner = _owner(path, scope) if head else None
        target = first if owner is None else targets.setdefault(owner, Target(output.names.lookup(owner)))
        changing.assign_one(target, path[:1] if owner and len(path) > 1 else qualifiers, path, value)
        limited = limited or path[-1] == "[]" or (len(path) > 1 and target.has(path[0]))
    every_row, trailing = _tail(cursor, first, scope)
    for target in targets.values():
        target.rows |= first.rows
        if target.values:
            output.write(
                target, overwrites=every_row and not (limited or head or sources or scope.cte(qualifiers[0]))
            )
    return changing.returned(returning or trailing, first, scope, output)


def _stored_column(path: list[str], listed: Relation | None) -> list[str]:
    """An UPDATE of a CTE or derived table sets the column behind it."""
    found = listed.columns.get(path[-1]) if listed and listed.table is None else None
    return (
        [column for _, column, role, _ in found[1].links if column and role == "identity"][:1]
        if found
        else path
    )


def _owner(path: list[str], scope: Scope) -> str | None:
    """Which of several joined tables a SET names."""
    if len(path) > 1:
        relation = scope.tables.get(path[-2].lower())
        return relation.table if relation else None
    return next((r.table for r in scope.tables.values() if r.columns.place(path[0]) is not None), None)


def delete(cursor: Cursor, output: Output) -> Relation:
    limited = cursor.sees("TOP", "(")
    changing.skip_hints(cursor)
    said_from = cursor.take("FROM")
    changing.skip_hints(cursor)
    head = cursor.until(_TAIL | {"FROM", "USING", "OUTPUT"})
    returning = cursor.until(_TAIL | {"FROM"}) if cursor.take("OUTPUT") else None
    word = cursor.take_any("FROM", "USING")
    sources = cursor.until(_TAIL) if word else None
    if sources is not None and (not said_from or word == "FROM" or not output.rules.has_schemas):
        scope = output.scope.inner()
        _add_sources(sources, scope)
        schemas = [_listed_again(item, scope, output) for item in head.split()]
    else:
        schema, _, scope = _enter(head, sources, output)
        schemas = [schema]
    first = Target(schemas[0])
    every_row, trailing = _tail(cursor, first, scope)
    for schema in schemas:
        target = Target(schema)
        target.rows = first.rows
        if (
            every_row
            and not limited
            and all(link[0] == schema.name and link[2] == PRESENT for link in first.rows)
        ):
            output.effects.append(Write(schema.name, replaces=True))
        else:
            output.write(target)
    return changing.returned(returning or trailing, first, scope, output)


def _listed_again(item: Cursor, scope: Scope, output: Output) -> TableSchema:
    """DELETE a FROM orders a JOIN …"""
    item.drop_last(".", "*")
    name = item.name()
    if relation := scope.tables.get(name[-1][0].lower()):
        return _stored_behind(relation, output)
    schema = output.names.existing(name)
    scope.add(stored(schema), [name[-1][0]])
    return schema


def truncate(cursor: Cursor, output: Output) -> None:
    if cursor.sees("MATERIALIZED", "VIEW"):
        return
    cursor.take("TABLE")
    cursor.take("IF", "EXISTS")
    partial = cursor.find("PARTITION") is not None or cursor.find("WITH") is not None
    for item in cursor.split():
        item.take("ONLY")
        name = item.name()
        whole = not partial and not output.names.is_partition(name)
        output.effects.append(Write(output.names.existing(name).name, replaces=whole))
