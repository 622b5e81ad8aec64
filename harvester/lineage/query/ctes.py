"""WITH. Each CTE is resolved once, however often it is read; a recursive one until nothing more is learnt."""

from sqlglot import exp

from harvester.lineage.query.columns import Columns, Relation, concatenate
from harvester.lineage.query.expressions import evaluate
from harvester.lineage.query.scope import Scope
from harvester.lineage.query.set_operations import branches
from harvester.lineage.query.sources import column_aliases
from harvester.lineage.query.values import Source, Value, sources_of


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
            scope.ctes[f'"{scope.analysis.spell(cte.args["alias"].this)}"'] = scope.ctes[cte.alias.lower()]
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
    def bind(query: exp.Expr) -> Relation:
        relation = scope.analysis.query(query, scope)
        named = relation.columns.renamed(columns) if columns else relation.columns
        scope.ctes[name.lower()] = Relation(named, relation.rows, relation.grain, relation.value)
        return scope.ctes[name.lower()]

    anchor = _anchor(name.lower(), body, recursive, scope)
    if anchor is None:
        bind(body)
        return
    known = _knowledge(bind(anchor))
    # A value moves at least one column further in each round.
    for _ in range(len(scope.ctes[name.lower()].columns.names) + 2):
        before, known = known, _knowledge(bind(body))
        if before == known:
            break


def _anchor(name: str, body: exp.Expr, declared: bool, scope: Scope) -> exp.Expr | None:
    """The first branch of a CTE that reads itself."""
    if not (declared or scope.analysis.rules.implicit_recursion):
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
    added = [scope.analysis.spell(word) for word, column in zip(words, found, strict=True) if not column]
    scope.ctes[name] = relation.with_columns(
        concatenate([relation.columns, Columns(added, [value] * len(added))])
    )
