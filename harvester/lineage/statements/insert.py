"""INSERT: by position, list or name; overwrites; upserts; and into several tables at once."""

from harvester.lineage.names import location
from harvester.lineage.parsing.tokens import Tokens
from harvester.lineage.query.expressions import condition, evaluate
from harvester.lineage.query.nested import either
from harvester.lineage.query.scope import PARAMETER, Scope, opaque
from harvester.lineage.query.sources import add_from
from harvester.lineage.query.values import (
    NO_COLUMNS,
    NULL,
    Columns,
    Relation,
    Source,
    Unnamed,
    Value,
    influence,
)
from harvester.lineage.reasons import Unresolved
from harvester.lineage.statements import changing, routines
from harvester.lineage.statements.effects import (
    EffectBuilder,
    Target,
    is_short,
    place_agreeing,
    place_by_name,
    place_columns,
)
from harvester.lineage.statements.loads import option_strings
from harvester.lineage.statements.selects import unload

_BODY_STARTS = frozenset({"SELECT", "WITH", "VALUES", "VALUE", "FROM", "TABLE", "EXEC", "EXECUTE", "DEFAULT"})
_NO_ALIAS = _BODY_STARTS | {"AS", "OUTPUT", "PARTITION", "REPLACE", "SET", "SETTINGS"}


def insert(tokens: Tokens, builder: EffectBuilder, source: Tokens | None = None) -> Relation:
    """`source` is a FROM clause that came before the INSERT."""
    changing.skip_hints(tokens)
    if tokens.take("OR"):
        tokens.skip()
    replaces = tokens.take("OVERWRITE")
    if tokens.word() in ("ALL", "FIRST") and tokens.word(1) in ("INTO", "WHEN"):
        _several_tables(tokens, replaces, builder)
        return Relation(NO_COLUMNS)
    if tokens.take("DIRECTORY") or tokens.take("LOCAL", "DIRECTORY"):
        path = tokens.string() or option_strings(tokens, "PATH")[0]
        tokens.until(("SELECT", "FROM"))
        unload(builder.query(tokens), location(path), builder)
        return Relation(NO_COLUMNS)
    tokens.take("WITH", "SCHEMA", "EVOLUTION")
    tokens.take("INTO")
    if not tokens.sees("TABLE", "("):
        tokens.take("TABLE")
    name = tokens.name()
    target = Target(builder.names.existing(name))
    qualifiers = [tokens.name()[-1][0] if tokens.take("AS") and not tokens.sees_query() else name[-1][0]]
    if (
        tokens.word(1) in ("(", "SELECT", "VALUES")
        and tokens.word().isidentifier()
        and tokens.word() not in _NO_ALIAS
    ):
        qualifiers = [tokens.name()[-1][0]]  # Oracle needs no AS
    options = _Options(tokens, target, builder)
    returning = tokens.until(_BODY_STARTS) if tokens.take("OUTPUT") else None
    body, upsert, trailing = _split_body(tokens)
    row_alias, row_names = _row_alias(body, builder)
    relation, source_scope = _body(body, source, options, builder)
    if options.by_name:
        place_by_name(target, relation.columns)
    elif (
        builder.rules.skips_generated_columns
        and options.listed is None
        and is_short(target, relation.columns)
    ):
        place_agreeing(target, relation.columns)
    else:
        place_columns(target, options.listed, relation.columns, options.fixed)
    target.rows |= relation.rows
    scope = changing.scope_with(target.schema, qualifiers, builder)
    if upsert is not None:
        scope.outer = source_scope
        if row_names:
            scope.add(Relation(relation.columns.renamed(row_names)), [row_alias])
        _upsert(upsert, target, qualifiers, row_alias, scope)
    builder.write(
        target, replaces=(replaces and not options.partial and not builder.names.is_partition(name))
    )
    return changing.returned(returning or trailing, target, scope, builder)


class _Options:
    """What stands between the table's name and the query."""

    def __init__(self, tokens: Tokens, target: Target, builder: EffectBuilder) -> None:
        self.listed: list[str] | None = None
        self.fixed: set[str] = set()  # partition columns with a constant value
        self.by_name = False
        self.partial = False  # only some partitions or rows are overwritten
        dynamic: list[str] = []
        while True:
            changing.skip_table_hint(tokens)
            if tokens.sees("(") and not tokens.sees_query():
                self.listed = [self._column(item, target, builder) for item in tokens.group().split()] or None
            elif tokens.take("PARTITION"):
                dynamic = self._partition(tokens.group(), target, builder)
            elif tokens.take("BY"):
                self.by_name = tokens.take_any("NAME", "POSITION") == "NAME"
            elif tokens.take("REPLACE"):
                self.partial = True
                tokens.take_any("WHERE", "ON", "USING")
                while tokens and not tokens.sees_query():
                    tokens.skip()
            elif tokens.take("OVERRIDING"):
                tokens.at += 2
            elif not tokens.take("IF", "NOT", "EXISTS"):
                break
        if self.listed:
            self.listed += [name for name in dynamic if name not in self.listed]

    @staticmethod
    def _column(item: Tokens, target: Target, builder: EffectBuilder) -> str:
        path = builder.names.spell(item.name())
        return path[0] if target.has(path[0]) else path[-1]

    def _partition(self, items: Tokens, target: Target, builder: EffectBuilder) -> list[str]:
        self.partial = True
        dynamic = []
        for item in items.split():
            name = builder.column_name(item)
            if item.take("="):
                self.fixed.add(name.lower())
                target.set(name, NULL)
            elif target.has(name) or not target.schema.complete:
                dynamic.append(name)
        return dynamic


def _split_body(tokens: Tokens) -> tuple[Tokens, Tokens | None, Tokens]:
    """The query, what follows ON CONFLICT or ON DUPLICATE, and what follows RETURNING."""
    upper = tokens.statement.upper
    body = tokens.until(("RETURNING",)) if "RETURNING" in upper else tokens.rest()
    tokens.take("RETURNING")
    for word in ("CONFLICT", "DUPLICATE"):
        if word in upper and (upsert := body.find("ON", word)) is not None:
            body.end = upsert.at - 2
            return body, upsert, tokens
    return body, None, tokens


def _row_alias(body: Tokens, builder: EffectBuilder) -> tuple[str, list[str]]:
    """VALUES (…) AS new (a, b)"""
    alias = body.find("AS") if body.word() in ("VALUES", "VALUE") else None
    if alias is None:
        return "excluded", []
    body.end = alias.at - 1
    name = alias.name()[-1][0]
    return name, [builder.column_name(item) for item in alias.group().split()] if alias.sees("(") else []


def _body(
    body: Tokens, source: Tokens | None, options: _Options, builder: EffectBuilder
) -> tuple[Relation, Scope]:
    scope = builder.scope
    if body.take("DEFAULT", "VALUES"):
        return Relation(NO_COLUMNS), scope
    if body.take("SET"):
        assigned = changing.assignments(body, scope.inner())
        options.listed = [path[-1] for path, _ in assigned]
        return Relation(Columns(options.listed, [v if v.sources else PARAMETER for _, v in assigned])), scope
    if body.take_any("EXEC", "EXECUTE"):
        rows = None if body.sees("(") else routines.call(body, EffectBuilder(builder.scope))
        if rows is None or rows.columns.rests:
            raise Unresolved("procedure_call", "it takes the rows that a procedure returns")
        return rows, scope
    if body.word() in ("VALUES", "VALUE") and (row := _rows(body.copy(), scope)) is not None:
        return Relation(row), scope
    tree = builder.trees.query(body) if source is None else builder.trees.query_from(body, source)
    relation = builder.resolution.query(tree, scope)
    if "DUPLICATE" in body.statement.upper:  # ON DUPLICATE KEY UPDATE can read the query's tables
        scope = scope.inner()
        add_from(tree, scope)
    return relation, scope


def _rows(body: Tokens, scope: Scope) -> Columns | None:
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


def _upsert(clause: Tokens, target: Target, qualifiers: list[str], row_alias: str, scope: Scope) -> None:
    names = [name for name in target.values if name]
    proposed = Columns(names, [target.values[name][0] for name in names])
    if None in target.values:
        proposed = Columns(
            proposed.names, proposed.values, opaque(target.values[None][0].sources, "*").columns.rests
        )
    scope.tables["values"] = Relation(proposed)
    scope.tables.setdefault(row_alias.lower(), scope.tables["values"])
    if clause.sees("("):
        for key in clause.group().split():
            tree = scope.resolution.trees.select(key).expressions[0]
            old = evaluate(tree, scope)
            found = proposed.get(tree.name)
            new = found[1] if found else old
            target.rows |= influence(Value(f"{old.text} = {new.text}", old.sources | new.sources), "join")
    clause.until(("UPDATE",))
    if clause.take("UPDATE"):
        clause.take("SET")
        changing.assign_all(target, qualifiers, clause.until(("WHERE",)), scope)
        if clause.take("WHERE"):
            changing.restrict(target, clause, scope)


def _several_tables(tokens: Tokens, replaces: bool, builder: EffectBuilder) -> None:
    first_only = tokens.take_any("ALL", "FIRST") == "FIRST"
    clauses = tokens.copy()
    while tokens and not (tokens.sees_query() and not tokens.sees("VALUES")):
        tokens.skip()
    clauses.end = tokens.at
    relation, scope = builder.query(tokens), builder.scope.inner()
    scope.add(relation, [])
    targets: dict[str, Target] = {}
    earlier: set[Source] = set()
    deciding: set[Source] = set()
    while clauses:
        if clauses.take("WHEN"):
            own = condition(builder.trees.expression(clauses.until(("THEN",))), scope, "filter")
            clauses.expect("THEN")
            earlier |= own
            deciding = set(earlier if first_only else own)
        elif clauses.take("ELSE"):
            deciding = earlier
        clauses.expect("INTO")
        schema = builder.names.existing(clauses.name())
        target = targets.setdefault(schema.name, Target(schema))
        listed = (
            [builder.column_name(item) for item in clauses.group().split()] if clauses.sees("(") else None
        )
        row = changing.values_row(clauses.group(), scope) if clauses.take("VALUES") else relation.columns
        place_columns(target, listed, row)
        target.rows |= relation.rows | deciding
    for target in targets.values():
        builder.write(target, replaces)


def from_first(tokens: Tokens, builder: EffectBuilder) -> None:
    """FROM t INSERT INTO a SELECT … INSERT INTO b SELECT …"""
    source = tokens.until(("INSERT",))
    for piece in tokens.split("INSERT"):
        insert(piece, builder, source)
