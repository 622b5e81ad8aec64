"""INSERT: by position, list or name; overwrites; upserts; and into several tables at once."""

from harvester.lineage.locations import location
from harvester.lineage.parsing.tokens import Cursor
from harvester.lineage.query.columns import NO_COLUMNS, Columns, Relation
from harvester.lineage.query.expressions import condition, evaluate
from harvester.lineage.query.nested import either
from harvester.lineage.query.scope import PARAMETER, Scope
from harvester.lineage.query.select import Unnamed
from harvester.lineage.query.sources import add_from
from harvester.lineage.query.tables import opaque
from harvester.lineage.query.values import NULL, Link, Value, influence
from harvester.lineage.statements import changing
from harvester.lineage.statements.effects import Output, Target
from harvester.lineage.statements.loads import option_strings
from harvester.lineage.statements.placing import is_short, place_agreeing, place_by_name, place_columns
from harvester.lineage.statements.selects import unload
from harvester.lineage.unresolved import Unresolved

_BODY_STARTS = frozenset({"SELECT", "WITH", "VALUES", "VALUE", "FROM", "TABLE", "EXEC", "EXECUTE", "DEFAULT"})


def insert(cursor: Cursor, output: Output, source: Cursor | None = None) -> Relation:
    """`source` is a FROM clause that came before the INSERT."""
    changing.skip_hints(cursor)
    if cursor.take("OR"):
        cursor.skip()
    replaces = cursor.take("OVERWRITE")
    if cursor.word() in ("ALL", "FIRST") and cursor.word(1) in ("INTO", "WHEN"):
        _several_tables(cursor, replaces, output)
        return Relation(NO_COLUMNS)
    if cursor.take("DIRECTORY") or cursor.take("LOCAL", "DIRECTORY"):
        path = cursor.string() or option_strings(cursor, "PATH")[0]
        cursor.until(("SELECT", "FROM"))
        unload(output.query(cursor), location(path), output)
        return Relation(NO_COLUMNS)
    cursor.take("WITH", "SCHEMA", "EVOLUTION")
    cursor.take("INTO")
    if not cursor.sees("TABLE", "("):
        cursor.take("TABLE")
    name = cursor.name()
    target = Target(output.names.existing(name))
    qualifiers = [cursor.name()[-1][0] if cursor.take("AS") and not cursor.sees_query() else name[-1][0]]
    options = _Options(cursor, target, output)
    returning = cursor.until(_BODY_STARTS) if cursor.take("OUTPUT") else None
    body, upsert, trailing = _split_body(cursor)
    row_alias, row_names = _row_alias(body, output)
    relation, source_scope = _body(body, source, options, output)
    if options.by_name:
        place_by_name(target, relation.columns)
    elif (
        output.rules.skips_generated_columns and options.listed is None and is_short(target, relation.columns)
    ):
        place_agreeing(target, relation.columns)
    else:
        place_columns(target, options.listed, relation.columns, options.fixed)
    target.rows |= relation.rows
    scope = changing.scope_with(target.schema, qualifiers, output)
    if upsert is not None:
        scope.outer = source_scope
        if row_names:
            scope.add(Relation(relation.columns.renamed(row_names)), [row_alias])
        _upsert(upsert, target, qualifiers, row_alias, scope)
    output.write(target, replaces=(replaces and not options.partial and not output.names.is_partition(name)))
    return changing.returned(returning or trailing, target, scope, output)


class _Options:
    """What stands between the table's name and the query."""

    def __init__(self, cursor: Cursor, target: Target, output: Output) -> None:
        self.listed: list[str] | None = None
        self.fixed: set[str] = set()  # partition columns with a constant value
        self.by_name = False
        self.partial = False  # only some partitions or rows are overwritten
        dynamic: list[str] = []
        while True:
            changing.skip_table_hint(cursor)
            if cursor.sees("(") and not cursor.sees_query():
                self.listed = [self._column(item, target, output) for item in cursor.group().split()] or None
            elif cursor.take("PARTITION"):
                dynamic = self._partition(cursor.group(), target, output)
            elif cursor.take("BY"):
                self.by_name = cursor.take_any("NAME", "POSITION") == "NAME"
            elif cursor.take("REPLACE"):
                self.partial = True
                cursor.take_any("WHERE", "ON", "USING")
                while cursor and not cursor.sees_query():
                    cursor.skip()
            elif cursor.take("OVERRIDING"):
                cursor.at += 2
            elif not cursor.take("IF", "NOT", "EXISTS"):
                break
        if self.listed:
            self.listed += [name for name in dynamic if name not in self.listed]

    @staticmethod
    def _column(item: Cursor, target: Target, output: Output) -> str:
        path = output.names.spell(item.name())
        return path[0] if target.has(path[0]) else path[-1]

    def _partition(self, items: Cursor, target: Target, output: Output) -> list[str]:
        self.partial = True
        dynamic = []
        for item in items.split():
            name = output.column_name(item)
            if item.take("="):
                self.fixed.add(name.lower())
                target.set(name, NULL)
            elif target.has(name) or not target.schema.complete:
                dynamic.append(name)
        return dynamic


def _split_body(cursor: Cursor) -> tuple[Cursor, Cursor | None, Cursor]:
    """The query, what follows ON CONFLICT or ON DUPLICATE, and what follows RETURNING."""
    upper = cursor.statement.upper
    body = cursor.until(("RETURNING",)) if "RETURNING" in upper else cursor.rest()
    cursor.take("RETURNING")
    for word in ("CONFLICT", "DUPLICATE"):
        if word in upper and (upsert := body.find("ON", word)) is not None:
            body.end = upsert.at - 2
            return body, upsert, cursor
    return body, None, cursor


def _row_alias(body: Cursor, output: Output) -> tuple[str, list[str]]:
    """VALUES (…) AS new (a, b)"""
    alias = body.find("AS") if body.word() in ("VALUES", "VALUE") else None
    if alias is None:
        return "excluded", []
    body.end = alias.at - 1
    name = alias.name()[-1][0]
    return name, [output.column_name(item) for item in alias.group().split()] if alias.sees("(") else []


def _body(body: Cursor, source: Cursor | None, options: _Options, output: Output) -> tuple[Relation, Scope]:
    scope = output.scope
    if body.take("DEFAULT", "VALUES"):
        return Relation(NO_COLUMNS), scope
    if body.take("SET"):
        assigned = changing.assignments(body, scope.inner())
        options.listed = [path[-1] for path, _ in assigned]
        return Relation(Columns(options.listed, [v if v.links else PARAMETER for _, v in assigned])), scope
    if body.word() in ("EXEC", "EXECUTE"):
        raise Unresolved("procedure_call", "it takes the rows that a procedure returns")
    if body.word() in ("VALUES", "VALUE") and (row := _rows(body.copy(), scope)) is not None:
        return Relation(row), scope
    tree = output.trees.query(body) if source is None else output.trees.query_from(body, source)
    relation = output.analysis.query(tree, scope)
    if "DUPLICATE" in body.statement.upper:  # ON DUPLICATE KEY UPDATE can read the query's tables
        scope = scope.inner()
        add_from(tree, scope)
    return relation, scope


def _rows(body: Cursor, scope: Scope) -> Columns | None:
    """The cells of VALUES, unless it is part of a larger query. Rows of constants need no parser."""
    body.skip()
    rows = [body.group().rest()] if body.is_constant() and body.sees("(") else []
    for row in body.split() if not rows else ():
        row.take("ROW")
        if not row.is_one_group():
            return None
        rows.append(row.group())
    found = [changing.values_row(row, scope) for row in rows]
    if found[0].rests:
        return found[0]
    cells = [row.values for row in found]
    return Columns([Unnamed()] * len(cells[0]), [either(column) for column in zip(*cells, strict=True)])


def _upsert(clause: Cursor, target: Target, qualifiers: list[str], row_alias: str, scope: Scope) -> None:
    names = [name for name in target.values if name]
    proposed = Columns(names, [target.values[name][0] for name in names])
    if None in target.values:
        proposed = Columns(
            proposed.names, proposed.values, opaque(target.values[None][0].links, "*").columns.rests
        )
    scope.tables["values"] = Relation(proposed)
    scope.tables.setdefault(row_alias.lower(), scope.tables["values"])
    if clause.sees("("):
        for key in clause.group().split():
            tree = scope.analysis.trees.select(key).expressions[0]
            old = evaluate(tree, scope)
            found = proposed.get(tree.name)
            new = found[1] if found else old
            target.rows |= influence(Value(f"{old.text} = {new.text}", old.links | new.links), "join")
    clause.until(("UPDATE",))
    if clause.take("UPDATE"):
        clause.take("SET")
        changing.assign_all(target, qualifiers, clause.until(("WHERE",)), scope)
        if clause.take("WHERE"):
            changing.restrict(target, clause, scope)


def _several_tables(cursor: Cursor, replaces: bool, output: Output) -> None:
    first_only = cursor.take_any("ALL", "FIRST") == "FIRST"
    clauses = cursor.copy()
    while cursor and not (cursor.sees_query() and not cursor.sees("VALUES")):
        cursor.skip()
    clauses.end = cursor.at
    relation, scope = output.query(cursor), output.scope.inner()
    scope.add(relation, [])
    targets: dict[str, Target] = {}
    earlier: set[Link] = set()
    deciding: set[Link] = set()
    while clauses:
        if clauses.take("WHEN"):
            own = condition(output.trees.expression(clauses.until(("THEN",))), scope, "filter")
            clauses.expect("THEN")
            earlier |= own
            deciding = set(earlier if first_only else own)
        elif clauses.take("ELSE"):
            deciding = earlier
        clauses.expect("INTO")
        schema = output.names.existing(clauses.name())
        target = targets.setdefault(schema.name, Target(schema))
        listed = [output.column_name(item) for item in clauses.group().split()] if clauses.sees("(") else None
        row = changing.values_row(clauses.group(), scope) if clauses.take("VALUES") else relation.columns
        place_columns(target, listed, row)
        target.rows |= relation.rows | deciding
    for target in targets.values():
        output.write(target, replaces)


def from_first(cursor: Cursor, output: Output) -> None:
    """FROM t INSERT INTO a SELECT … INSERT INTO b SELECT …"""
    source = cursor.until(("INSERT",))
    for piece in cursor.split("INSERT"):
        insert(piece, output, source)
