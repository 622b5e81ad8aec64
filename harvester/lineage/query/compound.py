"""Queries that are made of others: UNION, INTERSECT and EXCEPT, and WITH.

Each CTE is resolved once, however often it is read; a recursive one until nothing more is learnt.
"""

from functools import cache

from sqlglot import exp

from harvester.lineage.query.expressions import evaluate
from harvester.lineage.query.nested import either
from harvester.lineage.query.scope import Scope
from harvester.lineage.query.sources import column_aliases
from harvester.lineage.query.values import (
    DIRECT,
    NO_SOURCES,
    NULL,
    Columns,
    Relation,
    Rest,
    Source,
    Value,
    ambiguous,
    concatenate,
    only_gap,
    sources_of,
    tables_of,
    whole_tables,
)
from harvester.lineage.query.windows import keys
from harvester.names import is_variable


def branches(node: exp.Expr) -> tuple[exp.Expr, list[exp.Expr]]:
    """The first query, and the operations after it. A chain is a tree as deep as it is long."""
    steps = [node]
    while isinstance(node := node.args["this"], exp.SetOperation) and not node.args.get("with_"):
        steps.append(node)
    return node, steps[::-1]


def set_operation(node: exp.Expr, scope: Scope) -> Relation:
    query = scope.resolution.query
    first, steps = branches(node)
    return combine(query(first, scope), [(step, query(step.expression, scope)) for step in steps], scope)


def combine(first: Relation, steps: list[tuple[exp.Expr, Relation]], scope: Scope) -> Relation:
    if scope.resolution.rules.intersect_binds_tighter:
        steps = _intersections_first(steps, scope)
    run = [first]
    for place, (step, relation) in enumerate(steps):
        run.append(relation)
        following = steps[place + 1][0] if place + 1 < len(steps) else None
        if following is None or _manner(following) != _manner(step):  # like steps are merged all at once
            run = [_merged(run, step, scope)]
    return run[0]


def _intersections_first(
    steps: list[tuple[exp.Expr, Relation]], scope: Scope
) -> list[tuple[exp.Expr, Relation]]:
    grouped: list[tuple[exp.Expr, Relation]] = []
    for step, relation in steps:
        if type(step) is exp.Intersect and grouped and type(grouped[-1][0]) is not exp.Intersect:
            grouped[-1] = grouped[-1][0], _merged([grouped[-1][1], relation], step, scope)
        else:
            grouped.append((step, relation))
    return grouped


def _manner(step: exp.Expr) -> tuple[object, ...]:
    return type(step), *(step.args.get(key) for key in ("distinct", "by_name", "side", "kind", "on"))


def _merged(relations: list[Relation], step: exp.Expr, scope: Scope) -> Relation:
    scope.resolution.spend(sum(len(relation.columns.names) + len(relation.rows) for relation in relations))
    rows = NO_SOURCES.union(*[relation.rows for relation in relations])
    first = relations[0]
    if type(step) is exp.Except:
        if step.args.get("by_name"):  # CORRESPONDING compares and keeps only the columns that it chooses
            kept = _by_name([relation.columns for relation in relations], step, scope)
            own = [_named_in(first.columns, name, False) for name in kept.names]
            columns = Columns(kept.names, own, first.columns.rests if kept.rests else ())
            return Relation(columns, rows | keys(kept.everything(), "filter"), first.grain)
        compared = [value for relation in relations for value in relation.columns.everything()]
        return Relation(first.columns, rows | keys(compared, "filter"), first.grain, first.value)
    sides = [relation.columns for relation in relations]
    columns = _by_name(sides, step, scope) if step.args.get("by_name") else _by_position(sides)
    if type(step) is exp.Intersect or step.args.get("distinct"):
        rows |= keys(columns.everything(), "filter" if type(step) is exp.Intersect else "group_by")
    values = [relation.value for relation in relations if relation.value is not None]
    grain = NO_SOURCES.union(*[relation.grain for relation in relations])
    return Relation(columns, rows, grain, either(values) if len(values) == len(relations) else None)


def _by_position(sides: list[Columns]) -> Columns:
    first = sides[0]
    if not first.rests:
        width = len(first.names)
        return Columns(first.names, [either([side.at(p, width) for side in sides]) for p in range(width)])
    # Sides that are the same star line up. Of any other we know only the table.
    alike = [side for side in sides if _same_star(side, first)]
    others = [side for side in sides if not _same_star(side, first)]
    tables = tables_of(sources_of([value for side in others for value in side.everything()]))
    unplaced = [_unplaced(others, tables)] if tables else []
    values = []
    for place in range(len(first.names)):
        from_end = len(first.names) - place
        aligned = [side.values[place] for side in alike]
        if place < first.head:
            aligned += [side.at(place) for side in others]
        elif from_end <= min(side.tail for side in sides):
            aligned += [side.values[-from_end] for side in others]
        else:
            aligned += unplaced
        values.append(either(aligned))
    rests = [_aligned([side.rests[place] for side in alike], unplaced) for place in range(len(first.rests))]
    return Columns(first.names, values, rests, first.head, first.tail)


def _unplaced(sides: list[Columns], tables: list[str]) -> Value:
    """Any of their columns. Where all are parts of one stored column or one variable, that flows."""
    sources = only_gap("schema_unknown", ", ".join(tables), tables)
    for side in sides:
        direct = {s for s in sources_of(side.everything()) if s.role in DIRECT and s.table}
        holders = {_holder(source, side) for source in direct}
        if len(holders) == 1 and None not in holders:
            sources |= {source.as_role("transformation", "*") for source in direct}
        else:
            sources |= whole_tables(tables_of(direct))
    return Value("*", sources, computed=False)


def _holder(source: Source, side: Columns) -> object:
    if source.column and is_variable(source.table or ""):
        return source.table
    return (source.table, source.column) if source.column and (source.field or side.rests) else None


def _same_star(side: Columns, other: Columns) -> bool:
    def outline(columns: Columns) -> object:
        rests = [(tables_of(rest.whole.sources), rest.excluded) for rest in columns.rests]
        return rests, len(columns.names), columns.head, columns.tail

    return side is other or outline(side) == outline(other)


def _aligned(rests: list[Rest], unplaced: list[Value]) -> Rest:
    rests = list({id(rest): rest for rest in rests}.values())
    if len(rests) == 1 and not unplaced:
        return rests[0]

    @cache  # CTEs that each read the one before twice would otherwise take exponential time
    def pick(name: str) -> Value:
        return either([*(rest.pick(name) for rest in rests), *unplaced])

    return Rest(pick, either([*(rest.whole for rest in rests), *unplaced]), rests[0].excluded)


def _by_name(sides: list[Columns], step: exp.Expr, scope: Scope) -> Columns:
    side, kind = step.text("side").upper(), step.text("kind").upper()
    fills = bool(side) or kind == "OUTER" or (not kind and scope.resolution.rules.by_name_fills_nulls)
    spelled = {name.lower(): name for columns in reversed(sides) for name in columns.names}
    if listed := step.args.get("on"):
        names = [column.name for column in listed]
    elif side == "LEFT":
        names = sides[0].names
    else:
        names = [
            spelled[name] for name in dict.fromkeys(n.lower() for columns in sides for n in columns.names)
        ]
        if kind == "INNER":
            names = [n for n in names if all(c.rests or c.place(n) is not None for c in sides)]

    @cache
    def pick(name: str) -> Value:
        return either([_named_in(columns, name, fills) for columns in sides])

    wholes = [rest.whole for columns in (sides[:1] if side == "LEFT" else sides) for rest in columns.rests]
    return Columns(
        names, [pick(name) for name in names], [Rest(pick, either(wholes))] if wholes and not listed else []
    )


def _named_in(columns: Columns, name: str, may_lack: bool) -> Value:
    if may_lack and columns.place(name) is None and columns.rests:
        return ambiguous(name, [rest.whole for rest in columns.rests])
    found = columns.get(name)
    return found[1] if found else NULL


def add_ctes(node: exp.Expr, scope: Scope) -> None:
    recursive = bool(node.args.get("recursive"))
    ctes = node.expressions
    if recursive:
        by_name = {cte.alias.lower(): cte for cte in ctes}
        ctes = [by_name[name] for name in reading_order({name: cte.this for name, cte in by_name.items()})]
    for cte in ctes:
        if cte.args.get("scalar"):
            scope.bound[cte.alias.lower()] = evaluate(cte.this, scope)
        else:
            define(cte.alias, column_aliases(cte, scope), cte.this, recursive, scope)
            scope.ctes[f'"{scope.resolution.spell(cte.args["alias"].this)}"'] = scope.ctes[cte.alias.lower()]
    for key in ("search", "cycle"):
        if (clause := node.args.get(key)) is not None:
            _add_bookkeeping(clause, node.expressions[-1].alias.lower(), scope)


def _reads(body: exp.Expr) -> set[str]:
    return {table.name.lower() for table in body.find_all(exp.Table) if not table.args.get("db")}


def reading_order(bodies: dict[str, exp.Expr]) -> list[str]:
    """Under RECURSIVE a CTE may read a later one."""
    waiting = bodies.copy()
    ordered: list[str] = []

    def visit(name: str) -> None:
        if (body := waiting.pop(name, None)) is not None:
            for read in sorted(_reads(body)):
                visit(read)
            ordered.append(name)

    for name in list(waiting):
        visit(name)
    return ordered


def define(name: str, columns: list[str], body: exp.Expr, recursive: bool, scope: Scope) -> None:
    def bind(query: exp.Expr, by_field: bool = True) -> Relation:
        relation = scope.resolution.query(query, scope)
        named = relation.columns.renamed(columns) if columns else relation.columns
        named = named if by_field else named.map(Value.whole)
        scope.ctes[name.lower()] = Relation(named, relation.rows, relation.grain, relation.value)
        return scope.ctes[name.lower()]

    anchor = _anchor(name.lower(), body, recursive, scope)
    if anchor is None:
        bind(body)
        return
    for by_field in (True, False):  # a query that descends a tree finds longer paths for ever
        known = _knowledge(bind(anchor, by_field))
        # A value moves at least one column further in each round.
        for _ in range(len(scope.ctes[name.lower()].columns.names) + 2):
            before, known = known, _knowledge(bind(body, by_field))
            if before == known:
                return


def _anchor(name: str, body: exp.Expr, declared: bool, scope: Scope) -> exp.Expr | None:
    """The first branch of a CTE that reads itself."""
    if not (declared or scope.resolution.rules.implicit_recursion):
        return None
    while type(body) is exp.Subquery:
        body = body.this
    if type(body) is not exp.Union:
        return None
    first, steps = branches(body)
    if not any(name in _reads(step.expression) for step in steps) or name in _reads(first):
        return None
    if inner := body.args.get("with_"):
        add_ctes(inner, scope)
    return first


def _knowledge(relation: Relation) -> list[set[Source]]:
    groups = [relation.rows, *(value.settled() for value in relation.columns.everything())]
    return [{source._replace(expression=None) for source in sources} for sources in groups]


def _add_bookkeeping(clause: exp.Expr, name: str, scope: Scope) -> None:
    """SEARCH and CYCLE add columns that are computed from the listed ones."""
    relation = scope.ctes[name]
    words = list(clause.find_all(exp.Identifier))
    found = [relation.columns.get(word.name) for word in words]
    value = Value(f"{clause.key.upper()}(…)", sources_of([column[1] for column in found if column]))
    added = [scope.resolution.spell(word) for word, column in zip(words, found, strict=True) if not column]
    scope.ctes[name] = relation.with_columns(
        concatenate([relation.columns, Columns(added, [value] * len(added))])
    )
