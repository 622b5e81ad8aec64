"""The FROM clause: what each item is, and how the items are joined."""

from sqlglot import exp

from harvester.lineage.names import location, qualifiers_of
from harvester.lineage.parsing.tokens import Name, parse_name
from harvester.lineage.query.expressions import condition, evaluate
from harvester.lineage.query.functions import is_method
from harvester.lineage.query.nested import either, fields_of
from harvester.lineage.query.pivots import pivoted
from harvester.lineage.query.references import replaced
from harvester.lineage.query.scope import Scope, files, opaque, stage_or_location, stored
from harvester.lineage.query.table_functions import function_label, table_function, unnest, unnested
from harvester.lineage.query.values import (
    Columns,
    Relation,
    Sources,
    Value,
    concatenate,
    gap_sources,
    influence,
    sources_of,
    tables_of,
)
from harvester.masking.literals import is_masked

_FILE_ENDINGS = (".csv", ".tsv", ".parquet", ".json", ".jsonl", ".ndjson", ".gz", ".zst", ".xlsx")
_QUERIES = (exp.Query, exp.Values)
_MARKS_OF_JOIN = ("on", "using", "kind", "side", "method")


def add_from(node: exp.Expr, scope: Scope) -> list[exp.Expr]:
    """Put a SELECT's tables in scope. Gives the join conditions that may need the select list's aliases."""
    postponed: list[exp.Expr] = []
    start = len(scope.parts)
    if clause := node.args.get("from_"):
        add_item(clause.this, scope, postponed)
    _add_followers(node, scope, postponed, start)
    return postponed


def _add_followers(node: exp.Expr, scope: Scope, postponed: list[exp.Expr], start: int) -> None:
    """Joins and lateral views, in the order in which they were written. They begin at `start`."""
    args = node.args
    for key in args if args.get("laterals") else ("joins",):
        for follower in (args.get(key) or ()) if key in ("joins", "laterals") else ():
            if key == "joins":
                if not any(map(follower.args.get, _MARKS_OF_JOIN)):  # a comma, which binds less tightly
                    start = len(scope.parts)
                join(follower, scope, postponed, start)
            else:
                add_item(follower, scope, postponed)
    if type(node) is exp.Select and (pivots := args.get("pivots")):
        pivot_all(pivots, scope)


def pivot_all(pivots: list[exp.Expr], scope: Scope) -> None:
    """Pivot all that is in scope, and put the result in its place."""
    for pivot in pivots:
        relation = pivoted(pivot, scope)
        scope.tables, scope.parts, scope.elements = {}, [], []
        scope.add(relation, [pivot.alias] if pivot.alias else [])


def add_item(node: exp.Expr, scope: Scope, postponed: list[exp.Expr]) -> None:
    inner, start = node.args.get("this"), len(scope.parts)
    if type(node) is exp.Subquery and not node.alias and _is_join_tree(inner):
        add_item(node.this, scope, postponed)
    else:
        relation, qualifiers = _item(node, scope)
        for pivot in node.args.get("pivots") or ():
            source = scope.inner()
            source.add(relation, qualifiers)
            relation, qualifiers = pivoted(pivot, source), [pivot.alias] if pivot.alias else qualifiers
        add_relation(relation, qualifiers, scope)
    _add_followers(node, scope, postponed, start)


def _is_join_tree(node: exp.Expr | None) -> bool:
    """Whether brackets hold tables rather than a query."""
    if type(node) is exp.Subquery:
        return bool(node.alias or node.args.get("joins")) or _is_join_tree(node.this)
    return type(node) in (exp.Table, exp.Unnest, exp.Lateral, exp.TableFromRows)


def add_relation(relation: Relation, qualifiers: list[str], scope: Scope) -> None:
    scope.add(relation, qualifiers)
    value = relation.value
    if value is not None and qualifiers and value.fields is None and not value.data_type:
        scope.elements.append(fields_of(value))


def column_aliases(node: exp.Expr, scope: Scope) -> list[str]:
    alias = node.args.get("alias")
    names = alias.args.get("columns") if type(alias) is exp.TableAlias else None
    return [scope.resolution.spell(n.this if type(n) is exp.ColumnDef else n) for n in names or ()]


def _item(node: exp.Expr, scope: Scope) -> tuple[Relation, list[str]]:
    """A FROM item, and the qualifiers by which it goes."""
    kind, inner, alias = type(node), node.args.get("this"), node.alias
    names, qualifiers = column_aliases(node, scope), [alias] if alias else []
    if kind is exp.Unnest:
        return unnest(node, node, names, scope)
    if type(inner) is exp.Unnest:
        return unnest(inner, node if alias else inner, names or column_aliases(inner, scope), scope)
    if kind in (exp.AtIndex, exp.Alias) or (kind is exp.Pivot and type(inner) in (exp.AtIndex, exp.Alias)):
        return _navigated(node, scope)
    if kind is exp.Table and (name := table_name(node, scope)):
        relation, own = named_table(name, alias, scope)
        qualifiers = qualifiers or own
    elif kind in (exp.Table, exp.Lateral, exp.TableFromRows) and not isinstance(inner, _QUERIES):
        return _function(node, names, scope), qualifiers or [function_label(inner or node)]
    elif kind is exp.Subquery and _is_join_tree(inner):
        joined = scope.inner()
        add_item(node.this, joined, [])
        relation = Relation(joined.star(), frozenset(joined.rows), joined.grain)
    elif kind is exp.Lateral and not alias:
        relation, names = scope.resolution.query(node.this, scope), column_aliases(node.this, scope)
        qualifiers = [node.this.alias] if node.this.alias else []
    elif kind is exp.Stream:
        return _item(
            node.this.this if _is_join_tree(node.this.this) and not node.this.alias else node.this, scope
        )
    else:
        relation = scope.resolution.query(
            inner if kind in (exp.Subquery, exp.Lateral) or type(inner) is exp.Values else node,
            _sight(node, scope),
        )
    return relation.with_columns(relation.columns.renamed(names)) if names else relation, qualifiers


def _sight(node: exp.Expr, scope: Scope) -> Scope:
    """A derived table sees its neighbours only if it is lateral."""
    if type(node) is exp.Lateral or scope.resolution.rules.implicit_lateral or not scope.parts:
        return scope
    blind = type(scope)(scope.resolution, scope.outer)
    blind.ctes = scope.ctes
    return blind


def table_name(node: exp.Expr, scope: Scope) -> Name | None:
    """None if it is a function, or is computed."""
    this, rules = node.args.get("this"), scope.resolution.rules
    if type(this) is exp.Parameter and not rules.lexicon.stages:
        return [("@" + this.name, False)]
    if type(this) is exp.Parameter and scope.cte(f"${this.name}"):  # an earlier result in a chain
        return [(f"${this.name}", False)]
    if not isinstance(this, (exp.Identifier, exp.Dot)):
        return None
    parts = [
        node.args.get("catalog"),
        node.args.get("db"),
        *(this.flatten() if type(this) is exp.Dot else [this]),
    ]
    while parts and not parts[0]:
        del parts[0]
    if any(part and type(part) is not exp.Identifier for part in parts):
        return None
    name = [(part.name, bool(part.args.get("quoted"))) if part else ("", False) for part in parts]
    if marks := "##" if this.args.get("global_") else "#" if this.args.get("temporary") else "":
        name[-1] = (marks + name[-1][0], name[-1][1])
    if rules.quotes_span_dots:
        name = [(piece, quoted) for text, quoted in name for piece in text.split(".")]
    return name


def _may_be_a_file(name: str) -> bool:
    return name.lower().endswith(_FILE_ENDINGS) or "://" in name or is_masked(name)


def named_table(name: Name, alias: str, scope: Scope) -> tuple[Relation, list[str]]:
    """What a name in FROM means, and the qualifiers by which it goes if it has no alias."""
    resolution, last = scope.resolution, name[-1][0]
    rules = resolution.rules
    if len(name) == 1:
        if (cte := scope.cte(rules.spell(*name[0]))) is not None:
            return cte, [last]
        if (pipeline := resolution.trees.pipelines.get(last)) is not None:
            return resolution.query(pipeline, scope), []
        if last.lower() == "dual" and not resolution.names.existing(name).columns:
            return Relation(Columns([], [])), [last]
        if rules.quoted_files and name[0][1] and _may_be_a_file(last):
            return files([location(last)]), [last.rpartition("/")[2].partition(".")[0]]
    elif path := resolution.names.path(name):
        return files([path]), []
    elif rules.paths_in_from and _starts_in_scope(name, scope):
        array = scope.resolve([rules.spell(*part) for part in name])[1]
        return unnested(array, alias or last, scope), [last]
    schema = resolution.names.queried(name)
    written = ".".join(text for text, _ in name)
    return stored(schema), [last, written, *qualifiers_of(schema.name)]


def _starts_in_scope(name: Name, scope: Scope) -> bool:
    """Whether `a.b` in FROM is an array of the table or struct `a`, rather than a table in the schema `a`."""
    first = name[0][0]
    relation = scope.table(first)
    if relation is None:
        struct = any(level.listed(first) for level in scope.levels())
        return struct and not scope.resolution.names.existing(name).columns
    if relation.value is not None or relation.columns.place(name[1][0]) is not None:
        return True
    return bool(relation.columns.rests) and not scope.resolution.names.existing(name).columns


def _navigated(node: exp.Expr, scope: Scope) -> tuple[Relation, list[str]]:
    """`t.items AS item AT position` and `UNPIVOT t.object AS value AT name`."""
    if of_object := type(node) is exp.Pivot:
        node = node.this
    position = node.expression if type(node) is exp.AtIndex else None
    aliased = node.this if position else node
    value = evaluate(aliased.this if aliased.alias else aliased, scope)
    if of_object:  # the paths of its values would lack their keys
        value = value.whole()
    relation = unnested(value, aliased.alias_or_name, scope, position.name if position else None)
    return relation, [aliased.alias_or_name]


def _function(node: exp.Expr, names: list[str], scope: Scope) -> Relation:
    inner, resolution = node.args.get("this"), scope.resolution
    if functions := node.args.get("rows_from"):
        relations = [_item(function, scope)[0] for function in functions]
        rows = frozenset(source for relation in relations for source in relation.rows)
        return Relation(concatenate([r.columns for r in relations]).renamed(names), rows, relations[0].grain)
    assert inner is not None
    if type(inner) is exp.Var or (inner.is_string and type(node) is exp.Table):
        relation = files([stage_or_location(inner.name, resolution.names)])
        return relation.with_columns(relation.columns.renamed(names)) if names else relation
    if is_method(inner, scope):
        relation = unnested(evaluate(inner, scope), node.alias, scope)
        return relation.with_columns(relation.columns.renamed(names))
    argument = inner
    if type(inner) is exp.DynamicIdentifier:
        argument = inner.this
    elif type(inner) is exp.Anonymous and inner.name.upper() == "IDENTIFIER":
        argument = inner.expressions[0]
    elif isinstance(inner, (exp.Func, exp.Dot, exp.Window, exp.SemanticView)):
        return table_function(inner, names, scope, node)
    elif type(inner) in (exp.Column, exp.Table):
        return (
            _item(inner, scope)[0]
            if type(inner) is exp.Table
            else unnested(evaluate(inner, scope), node.alias, scope)
        )
    if (text := resolution.constant(argument)) is None:
        gap = gap_sources("dynamic_sql", "a table's name is computed")
        return opaque(gap, "?", gap)
    return named_table(parse_name(text, resolution.rules), node.alias, scope)[0]


def join(node: exp.Expr, scope: Scope, postponed: list[exp.Expr], start: int = 0) -> None:
    """Its left side is the tables in scope from `start` on."""
    args, first, grain = node.args, len(scope.parts), scope.grain
    add_item(args["this"], scope, postponed)
    kind = (args.get("kind") or "").upper()
    filters_only = kind in ("SEMI", "ANTI")
    for predicate in (args.get("on"), args.get("match_condition")):
        if predicate is not None:
            sources = condition(predicate, scope, "join", _outer(node))
            if scope.resolution.rules.lateral_aliases and not filters_only and _names_unknown_column(sources):
                postponed.append(predicate)
            else:
                scope.rows |= sources
    if using := args.get("using"):
        spell = scope.resolution.spell
        keys = [spell(key.this if type(key) is exp.Column else key) for key in using]
        left = concatenate(scope.parts[start:first])
        # sqlglot gives a JOIN with no condition just as a comma.
        is_whole = left.rests or all(left.place(key) is not None for key in keys)
        _merge_keys(keys, node, slice(start if is_whole else 0, first), scope)
    elif (args.get("method") or "").upper() == "NATURAL":
        _natural(node, slice(start, first), scope)
    if filters_only:
        dropped = scope.parts[first:]
        scope.tables = {
            q: r for q, r in scope.tables.items() if not any(r.columns is part for part in dropped)
        }
        del scope.parts[first:]
        scope.grain = grain
    if pivots := args.get("pivots"):
        pivot_all(pivots, scope)


def _outer(join: exp.Expr) -> str:
    """An outer join says so in its expression, since making it an inner one loses rows."""
    return f"{side.upper()} JOIN ON " if (side := join.args.get("side")) else ""


def _names_unknown_column(sources: Sources) -> bool:
    return any(source.reason == "unknown_column" for source in sources)


def _natural(node: exp.Expr, before: slice, scope: Scope) -> None:
    left, right = concatenate(scope.parts[before]), concatenate(scope.parts[before.stop :])
    if rests := [*left.rests, *right.rests]:
        tables = tables_of(sources_of([rest.whole for rest in rests]))
        scope.rows |= influence(Value("*", gap_sources("schema_unknown", ", ".join(tables), tables)), "join")
    _merge_keys([name for name in left.names if right.place(name) is not None], node, before, scope)


def _merge_keys(names: list[str], node: exp.Expr, before: slice, scope: Scope) -> None:
    """USING makes one column of two: from the side that an outer join keeps, or else from both."""
    side = (node.args.get("side") or "").upper()
    filters_only = (node.args.get("kind") or "").upper() in ("SEMI", "ANTI")
    left, right = concatenate(scope.parts[before]), concatenate(scope.parts[before.stop :])
    merged = Columns([], [])
    for name in names:
        spelled, kept = left.get(name) or scope.unknown(name)
        other = (right.get(name) or scope.unknown(name))[1]
        scope.resolution.join(kept, other)
        scope.rows |= influence(
            Value(f"{_outer(node)}{kept.text} = {other.text}", kept.sources | other.sources), "join"
        )
        merged.names.append(spelled)
        merged.values.append(kept if side == "LEFT" else other if side == "RIGHT" else either([kept, other]))
    if filters_only:
        return
    lowered = {name.lower() for name in names}
    if scope.resolution.rules.using_keys_first:
        left = concatenate([Columns(merged.names, merged.values), left.without(lowered)])
    else:
        for name, value in merged:
            left = replaced(left, name, None, value)
    scope.parts = [*scope.parts[: before.start], left, right.without(lowered)]
