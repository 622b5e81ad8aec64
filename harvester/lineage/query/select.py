"""One SELECT, clause by clause."""

import fnmatch
import re

from sqlglot import exp

from harvester.lineage.parsing.tokens import WRITTEN
from harvester.lineage.query import vocabulary as known
from harvester.lineage.query.expressions import (
    condition,
    evaluate,
    evaluate_all,
    handles,
    type_text,
    unwrapped,
)
from harvester.lineage.query.functions import function_name
from harvester.lineage.query.nested import fields_of, struct
from harvester.lineage.query.references import expand, is_star, like_pattern, matching, named, path_of
from harvester.lineage.query.scope import Scope, opaque
from harvester.lineage.query.sources import add_from
from harvester.lineage.query.table_functions import table_function
from harvester.lineage.query.values import (
    NULL,
    Columns,
    Relation,
    Unnamed,
    Value,
    behind_mask,
    concatenate,
    gap_sources,
    influence,
    name_from,
    sources_of,
    tables_of,
)
from harvester.lineage.query.windows import directed, keys
from harvester.lineage.wording import finish
from harvester.masking.literals import MASKED_NUMBER

_GROUPINGS = (exp.Rollup, exp.Cube, exp.GroupingSets, exp.Tuple)
_NAME_KEEPERS = (exp.Cast, exp.TryCast, exp.Window, exp.Filter, exp.WithinGroup, exp.Bracket, exp.Collate)


# What PostgreSQL calls a column whose expression starts with one of these words, or is cast to such a type.
_CALLED = {
    "TRIM": "BTRIM",
    "TRIMBOTH": "BTRIM",
    "TRIMLEADING": "LTRIM",
    "TRIMTRAILING": "RTRIM",
    "GROUP_CONCAT": "STRING_AGG",
    "EXPLODE": "UNNEST",
    "AT_TIME_ZONE": "TIMEZONE",
    "TUPLE": "ROW",
    "COLLATION": "PG_COLLATION_FOR",
    "INT": "INT4",
    "BIGINT": "INT8",
    "SMALLINT": "INT2",
    "BOOLEAN": "BOOL",
    "DECIMAL": "NUMERIC",
    "DOUBLE": "FLOAT8",
    "FLOAT": "FLOAT4",
    "CHAR": "BPCHAR",
    "VARBINARY": "BYTEA",
}
_NAMED_FORMS = (exp.Func, exp.AtTimeZone, exp.Tuple, exp.Interval, exp.XMLElement, exp.Overlaps)

_CURRENT = "columns()"  # the name that is bound to the column whose turn it is
_MATCHERS = (exp.Like, exp.ILike, exp.Glob, exp.SimilarTo)


def select(node: exp.Expr, scope: Scope) -> Relation:
    args, rules = node.args, scope.resolution.rules
    postponed = add_from(node, scope)
    if match := args.get("match"):
        scope = match_recognize(match, scope)
    if connect := args.get("connect"):
        connect_by(connect, scope)
    if windows := args.get("windows"):
        scope.windows = {window.name.lower(): window for window in windows}
    _bind_time_windows(node, scope)
    if rules.assigns_in_rows:
        _bind_row_variables(node, scope)
    items, excluded = _items_and_exclusions(node, scope)
    columns, aliases = project(items, scope)
    if excluded:
        columns = columns.without({column.name.lower() for column in excluded})
    scope.clause = "where"
    for predicate in postponed:
        scope.rows |= condition(predicate, scope, "join")
    for key in ("prewhere", "where"):
        if where := args.get(key):
            scope.rows |= condition(where.this, scope, "filter")
    scope.aliases = aliases
    if group := args.get("group"):
        scope.aliases_first = "group" in rules.alias_first
        scope.rows |= keys(_group_keys(group, columns, scope), "group_by")
    for key in ("having", "qualify"):
        if clause := args.get(key):
            scope.aliases_first = key in rules.alias_first
            scope.rows |= condition(clause.this, scope, "filter")
    if distinct := args.get("distinct"):
        on = distinct.args.get("on")
        chosen = [_key(key, columns, scope) for key in on.expressions] if on else columns.everything()
        scope.rows |= keys(chosen, "group_by")
    order(node, columns, scope)
    _limit(node, scope)
    scope.resolution.spend(
        len(scope.rows) + len(columns.names) * (columns is not scope.parts[0] if scope.parts else 1)
    )
    return as_relation(columns, args.get("kind"), scope)


def _bind_time_windows(node: exp.Expr, scope: Scope) -> None:
    group = node.args.get("group") if scope.resolution.rules.groups_by_time_window else None
    for key in group.expressions if group else ():
        if type(key) is exp.Anonymous and key.name.lower() in ("window", "session_window"):
            scope.bound[key.name.lower()] = evaluate(key, scope)


def _bind_row_variables(node: exp.Expr, scope: Scope) -> None:
    """After `@last := amount`, the next row reads that value, also further left."""
    found = (a for item in node.expressions for a in item.walk(prune=lambda n: type(n) is exp.Select))
    assignments = [a for a in found if type(a) is exp.PropertyEQ and type(a.this) is exp.Parameter]
    for assignment in assignments * min(len(assignments), 4):  # each round follows a chain one step on
        name, sources = assignment.this.name, evaluate(assignment.expression, scope).sources
        old = evaluate(assignment.this, scope).sources
        scope.bound[f"@{name.lower()}"] = Value(f"@{name.upper()}", old | sources)


def _items_and_exclusions(node: exp.Expr, scope: Scope) -> tuple[list[exp.Expr], list[exp.Expr]]:
    items = node.args.get("expressions") or []
    if scope.resolution.rules.exclude_ends_list:  # sqlglot gives the star only the first of a bare list
        for place, item in enumerate(items):
            star = item.this if type(item) is exp.Column else item
            if type(star) is exp.Star and star.args.get("except_"):
                return items[: place + 1], [*star.args["except_"], *items[place + 1 :]]
    return items, node.args.get("exclude") or []


def as_relation(columns: Columns, kind: str | None, scope: Scope) -> Relation:
    value = None
    if kind == "STRUCT":
        value = struct(columns)
    elif kind == "VALUE":
        value = columns.at(0)
        columns = fields_of(value) if value.fields is not None or value.data_type else columns
    return Relation(columns, frozenset(scope.rows), scope.grain, value)


def project(items: list[exp.Expr], scope: Scope) -> tuple[Columns, dict[str, tuple[str, Value]]]:
    """The columns of a select list, and its aliases."""
    scope.clause = "select"
    aliases: dict[str, tuple[str, Value]] = {}
    if scope.resolution.rules.lateral_aliases:
        scope.aliases = aliases
    parts: list[Columns] = []
    names: list[str] = []
    values: list[Value] = []
    unnamed = 0
    for position, item in enumerate(items):
        if (several := _several(item, scope)) is not None:
            parts += [Columns(names, values), several] if names else [several]
            names, values = [], []
            continue
        aggregates = scope.aggregates
        if type(item) is exp.Alias:
            found = name_from(scope.resolution.spell(item.args["alias"])), evaluate(item.args["this"], scope)
            aliases[found[0].lower()] = found
        elif (
            type(item) is exp.EQ
            and (item.this.is_string or type(item.this) is exp.National)
            and scope.resolution.rules.lexicon.assigned_aliases
        ):
            found = name_from(item.this.name), evaluate(item.expression, scope)  # 'name' = x
        elif reference := named(unwrapped(item), scope):
            found = reference
            aliases.setdefault(found[0].lower(), found)
        else:
            value = evaluate(item, scope)
            found = _implied_name(item, value, position, unnamed, scope), value
            unnamed += type(found[0]) is Unnamed
        if scope.aggregates != aggregates:
            scope.aggregated.add(found[1])
        names.append(found[0])
        values.append(found[1])
    if names or not parts:
        parts.append(Columns(names, values))
    return concatenate(parts), aliases


def _several(item: exp.Expr, scope: Scope) -> Columns | None:
    """The columns of an item that gives more than one."""
    kind = type(item)
    if kind is exp.Column or kind is exp.Star or kind is exp.Dot:
        return expand(item, scope) if is_star(item) else None
    if kind is exp.Aliases:
        names = [scope.resolution.spell(name) for name in item.expressions]
        return (
            expand(item.this, scope).renamed(names)
            if is_star(item.this)
            else _generated(item.this, names, scope)
        )
    if kind is exp.QueryTransform:  # a script of the user's, which may do anything with its inputs
        sources = sources_of(evaluate_all(item.expressions, scope))
        value = Value(
            "TRANSFORM(…)", gap_sources("sources_unknown", "a TRANSFORM script", tables_of(sources))
        )
        schema = item.args.get("schema")
        names = (
            [scope.resolution.spell(column) for column in schema.expressions] if schema else ["key", "value"]
        )
        return Columns(names, [value] * len(names))
    if kind is exp.Anonymous and scope.resolution.rules.generators_name_columns:
        name = function_name(item)
        if name in known.SPREADERS or "EXPLODE" in name:
            return _generated(item, [], scope)
    return for_each_column(item, scope) if scope.resolution.rules.columns_expressions else None


def _generated(function: exp.Expr, names: list[str], scope: Scope) -> Columns:
    relation = table_function(function, names, scope)
    scope.rows |= relation.rows
    return relation.columns


def _implied_name(item: exp.Expr, value: Value, position: int, count: int, scope: Scope) -> str:
    rules, node = scope.resolution.rules, unwrapped(item)
    if type(node) is exp.Dot and type(node.expression) is exp.Identifier:
        return scope.resolution.spell(node.expression)
    if rules.unnamed_column == "{function}":
        name, is_column = _figured_name(node, scope)
        return name if is_column else Unnamed(rules.fold(name))
    if rules.casts_keep_names:
        while type(node) in _NAME_KEEPERS:
            node = unwrapped(node.this)
        if (path := path_of(node, scope)) and isinstance(item, exp.Cast):  # Spark's is a TryCast
            return path[-1]
        if node.args.get("variant_extract") and type(key := node.expression.expressions[-1].this) is str:
            return name_from(rules.fold(key))
    name = rules.unnamed_column.format(position=position, count=count, text=finish(value.text))
    return Unnamed(rules.fold(name))


def _figured_name(node: exp.Expr, scope: Scope, weak: str = "") -> tuple[str, bool]:
    """PostgreSQL's name, and whether it is a column's. `weak` is that of an enclosing cast or CASE."""
    node, kind = unwrapped(node), type(unwrapped(node))
    if path := path_of(node, scope):
        return path[-1], True
    if kind is exp.Alias or (kind is exp.Dot and type(node.expression) is exp.Identifier):
        return scope.resolution.spell(node.args.get("alias") or node.expression), True
    if kind is exp.Cast:
        to = (
            type_text(node.args["to"]).removeprefix("ARRAY<").partition("(")[0].rstrip(">").rpartition(".")[2]
        )
        return _figured_name(node.this, scope, weak or _CALLED.get(to, to))
    if kind is exp.Case:
        return _figured_name(node.args.get("default") or exp.Null(), scope, weak or "CASE")
    written = next(
        (note.removeprefix(WRITTEN) for note in node.comments or () if note.startswith(WRITTEN)), ""
    )
    if not written and (kind in _NAME_KEEPERS or kind is exp.Dot):
        return _figured_name(node.expression if kind is exp.Dot else node.this, scope, weak)
    if isinstance(node, exp.Subquery) and node.selects:
        return _figured_name(node.selects[0], scope)
    is_operator = isinstance(node, exp.Binary) and kind is not exp.Overlaps
    if not written.isidentifier() and (written or is_operator or not isinstance(node, _NAMED_FORMS)):
        return weak or "?column?", False
    name = (written or function_name(node)).upper() + (node.text("position") if kind is exp.Trim else "")
    return _CALLED.get(name, name), False


def _key(node: exp.Expr, columns: Columns, scope: Scope, outputs_first: bool = True) -> Value:
    """A key of GROUP BY or ORDER BY, which may be an output's position or name."""
    node = unwrapped(node)
    if type(node) is exp.Literal and not node.is_string and node.name.isdigit():
        if node.name == MASKED_NUMBER:
            return behind_mask(columns.everything())
        place = int(node.name) - 1
        return columns.at(place) if 0 <= place < len(columns.names) or columns.rests else Value(node.name)
    if outputs_first and type(node) is exp.Column and not node.args.get("table"):
        found = columns.place(node.name)
        if found is not None:
            return columns.values[found]
    return evaluate(node, scope)


def _group_keys(group: exp.Expr, columns: Columns, scope: Scope) -> list[Value]:
    if group.args.get("all") and not group.expressions:
        return [value for value in columns.everything() if value not in scope.aggregated]
    found = []
    pending = list(group.iter_expressions())
    while pending:
        key = pending.pop()
        if type(key) in _GROUPINGS:
            pending += key.expressions
        else:
            found.append(_key(key, columns, scope, outputs_first=False))
    return found


def order(node: exp.Expr, columns: Columns, scope: Scope) -> None:
    scope.aliases_first = "order" in scope.resolution.rules.alias_first
    for clause in ("order", "sort", "cluster"):
        for key in node.args[clause].expressions if node.args.get(clause) else ():
            inner = key.this if type(key) is exp.Ordered else key
            if type(inner) in (exp.Var, exp.Column) and inner.name.upper() == "ALL":
                scope.rows |= keys(columns.everything(), "sort")
            else:
                scope.rows |= influence(directed(_key(inner, columns, scope), key, scope), "sort")


def _limit(node: exp.Expr, scope: Scope) -> None:
    """A LIMIT or an OFFSET that is read from a table decides the rows."""
    for clause in filter(None, map(node.args.get, ("limit", "offset"))):
        count = clause.args.get("expression") or clause.args.get("count")
        if count is not None and (count.find(exp.Query) or count.args.get("table")):
            scope.rows |= condition(count, scope, "filter", f"{clause.key.upper()} ")


def for_each_column(item: exp.Expr, scope: Scope) -> Columns | None:
    """A select item that stands for several columns: COLUMNS(…), `* LIKE …` or unnest(struct)."""
    test = item.this if type(item) is exp.Not else item
    if type(test) in _MATCHERS and is_star(test.this):
        return _filtered_star(test, (test is not item) != bool(test.args.get("negate")), scope)
    if type(item) in (exp.Anonymous, exp.Explode) and (item.name.upper() == "UNNEST" or not item.expressions):
        first = item.expressions[0] if item.expressions else item.this
        value = evaluate(first, scope) if isinstance(first, exp.Expr) else NULL
        if len(item.expressions) > 1 and value.item is not None:  # recursive := true
            value = value.item
        if (fields := fields_of(value)).names:
            return fields
    marker = next((node for node in item.find_all(exp.Columns) if not node.args.get("unpack")), None)
    if marker is None or marker.find_ancestor(exp.Select) is not item.parent:
        return None

    def apply(column: Value) -> Value:
        scope.bound[_CURRENT] = column
        return evaluate(item, scope)

    chosen = _chosen(marker.this, scope).map(apply)
    scope.bound.pop(_CURRENT, None)
    if type(item) is not exp.Alias or not chosen.head:
        return chosen
    pattern = re.compile(marker.this.name if marker.this.is_string else ".*")
    template = item.alias.replace("\\0", "\\g<0>")
    return chosen.renamed(
        [
            name_from(m.expand(template)) if (m := pattern.search(n)) else n
            for n in chosen.names[: chosen.head]
        ]
    )


def _chosen(choice: exp.Expr, scope: Scope) -> Columns:
    if is_star(choice):
        return expand(choice, scope)
    if choice.is_string:
        return matching(scope.star(), [choice.name], choice.name)
    if type(choice) is exp.Array:
        names = [name.name for name in choice.expressions]
        return matching(scope.star(), names, f"^({'|'.join(map(re.escape, names))})$", re.IGNORECASE)
    return opaque(gap_sources("not_understood", "COLUMNS", tables_of(scope.grain)), "COLUMNS(…)").columns


def _filtered_star(test: exp.Expr, negated: bool, scope: Scope) -> Columns:
    columns, text = expand(test.this, scope), test.expression.name
    if type(test) is exp.Glob:
        pattern = f"^{fnmatch.translate(text)}"
    else:
        pattern = f"^(?:{text})$" if type(test) is exp.SimilarTo else like_pattern(text)
    return matching(columns, [text], pattern, re.IGNORECASE if type(test) is exp.ILike else 0, negated)


@handles(exp.Columns)
def _columns(node: exp.Expr, scope: Scope) -> Value:
    if _CURRENT in scope.bound and not node.args.get("unpack"):
        return scope.bound[_CURRENT]
    values = _chosen(node.this, scope).everything()
    return Value(", ".join(value.text for value in values), sources_of(values))


def connect_by(node: exp.Expr, scope: Scope) -> None:
    for name in ("level", "connect_by_isleaf", "connect_by_iscycle"):
        if not scope.listed(name):
            scope.bound[name] = Value(name.upper())
    scope.rows |= condition(node.args["connect"], scope, "join")
    if start := node.args.get("start"):
        scope.rows |= condition(start, scope, "filter")


def match_recognize(node: exp.Expr, scope: Scope) -> Scope:
    """The scope that the rest of the SELECT sees."""
    source, spell = scope.star(), scope.resolution.spell
    definitions = node.args.get("define") or []
    variables = "".join(c if c.isalnum() or c == "_" else " " for c in node.text("pattern")).split()
    for variable in variables:
        scope.tables[variable.lower()] = Relation(source, grain=scope.grain)
    partition = [
        named(key, scope) or ("", evaluate(key, scope)) for key in node.args.get("partition_by") or ()
    ]
    scope.rows |= keys([value for _, value in partition], "group_by")
    if order := node.args.get("order"):
        scope.rows |= keys(evaluate_all(order.expressions, scope), "sort")
    for definition in definitions:
        scope.rows |= condition(definition.this, scope, "filter")
    measures = [measure.this for measure in node.args.get("measures") or ()]
    measured = Columns([spell(m.args["alias"]) for m in measures], evaluate_all(measures, scope))
    if not node.text("rows").startswith("ALL"):
        source = Columns([name for name, _ in partition], [value for _, value in partition])
    after = type(scope)(scope.resolution, scope.outer)
    after.ctes = scope.ctes
    matched = Relation(concatenate([source, measured]), frozenset(scope.rows), scope.grain)
    after.add(matched, [node.alias] if node.alias else [])
    return after
