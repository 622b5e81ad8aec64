"""Select items that stand for several columns: COLUMNS(…), `* LIKE …` and unnest(struct)."""

import fnmatch
import re

from sqlglot import exp

from harvester.lineage.query.columns import Columns, name_from
from harvester.lineage.query.expressions import evaluate, handles
from harvester.lineage.query.nested import fields_of
from harvester.lineage.query.references import expand, is_star, like_pattern, matching
from harvester.lineage.query.scope import Scope
from harvester.lineage.query.tables import opaque
from harvester.lineage.query.values import NULL, Value, gap_sources, sources_of, tables_of

_CURRENT = "columns()"  # the name that is bound to the column whose turn it is
_MATCHERS = (exp.Like, exp.ILike, exp.Glob, exp.SimilarTo)


def for_each_column(item: exp.Expr, scope: Scope) -> Columns | None:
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
