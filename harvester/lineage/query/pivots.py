"""PIVOT and UNPIVOT, in the standard form and in DuckDB's short one."""

from itertools import product

from sqlglot import exp

from harvester.lineage.query.expressions import evaluate, evaluate_all, unwrapped
from harvester.lineage.query.nested import either
from harvester.lineage.query.references import expand, is_star, named
from harvester.lineage.query.scope import Scope
from harvester.lineage.query.values import (
    Columns,
    Relation,
    Rest,
    Sources,
    Unnamed,
    Value,
    concatenate,
    influence,
    name_from,
    only_gap,
    tables_of,
)
from harvester.lineage.query.windows import keys
from harvester.lineage.wording import finish
from harvester.masking.literals import is_masked


def pivoted(node: exp.Expr, source: Scope) -> Relation:
    columns, rows = _unpivot(node, source) if node.args.get("unpivot") else _pivot(node, source)
    alias = node.args.get("alias")
    if alias is not None and alias.args.get("columns"):
        columns = columns.renamed([source.resolution.spell(name) for name in alias.args["columns"]])
    return Relation(columns, rows.union(source.rows), source.grain)


def _mentioned(nodes: list[exp.Expr], source: Scope) -> set[str]:
    """The source's columns that some expressions use up."""
    names = set()
    for column in (column for node in nodes for column in node.find_all(exp.Column)):
        parts = [part.name.lower() for part in column.parts]
        names.add(parts[1] if len(parts) > 1 and parts[0] in source.tables else parts[0])
    return names


def _items(node: exp.Expr) -> list[exp.Expr]:
    node = unwrapped(node)
    return list(node.expressions) if type(node) is exp.Tuple else [node]


def _pivot(node: exp.Expr, source: Scope) -> tuple[Columns, Sources]:
    short = node.args.get("this") is not None
    axes = node.expressions if short else node.args.get("fields") or []
    measures = (node.args.get("using") or []) if short else node.expressions
    subjects = [axis.this if type(axis) is exp.In else axis for axis in axes]
    deciding = keys(evaluate_all(subjects, source), "conditional")
    values = evaluate_all(measures or [exp.Anonymous(this="COUNT")], source)
    if default := node.args.get("default_on_null"):
        values = [Value(f"COALESCE({v.text}, {evaluate(default, source).text})", v.sources) for v in values]
    if group := node.args.get("group"):
        pairs = [named(key, source) or (key.alias, evaluate(key, source)) for key in group.expressions]
        kept = Columns([name for name, _ in pairs], [value for _, value in pairs])
    else:
        kept = source.star().without(_mentioned([*subjects, *measures], source))
    headings = [_headings(axis, source) for axis in axes]
    if not all(headings):
        made = _unlisted(values, deciding, axes, source)
    else:
        names, cells = [], []
        for combination in product(*headings):
            source.resolution.spend(10 * len(values))
            heading = "_".join(name for name, _ in combination)
            tests = " AND ".join(test for _, test in combination)
            for measure, value in zip(measures or [node], values, strict=True):
                names.append(_cell_name(heading, measure, value, len(values), source))
                cells.append(Value(f"{value.text} FILTER (WHERE {tests})", value.sources | deciding))
        made = Columns(names, cells)
    if kept.rests:  # a name that the pivot makes is not one of the source's
        kept = kept.without({name.lower() for name in made.names})
    return concatenate([kept, made]), keys(kept.everything(), "group_by")


def _headings(axis: exp.Expr, source: Scope) -> list[tuple[str, str]]:
    """The name and the test of each value. Empty if the data decide them, or if one was masked."""
    choices = axis.expressions if type(axis) is exp.In else []
    if any(isinstance(choice, (exp.PivotAny, exp.Query)) for choice in choices):
        return []
    subject, rules = evaluate(axis.this if type(axis) is exp.In else axis, source), source.resolution.rules
    headings = []
    for choice in choices:
        aliased = type(choice) in (exp.PivotAlias, exp.Alias)
        constant = choice.this if aliased else choice
        text = constant.name if type(constant) is exp.Column else evaluate(constant, source).text
        if aliased:
            name = source.resolution.spell(choice.args["alias"])
        elif any(is_masked(literal.name) for literal in constant.find_all(exp.Literal)):
            return []
        elif rules.pivot_names == "quoted_value":
            name = text
        else:
            name = "_".join(
                evaluate(part, source).text
                if type(part) is exp.Neg
                else part.name or evaluate(part, source).text
                for part in _items(constant)
            )
            if rules.pivot_names == "aggregate_first" and not constant.is_string:
                name = _spelled_constant(constant.name if type(constant) is exp.Literal else name)
        headings.append((name, f"{subject.text} = {text}"))
    return headings


def _spelled_constant(text: str) -> str:
    text = text.replace("-", "minus_", 1) if text.startswith("-") else text
    text = text.replace(".", "_point_").replace("-", "_")
    return f"_{text}" if text[:1].isdigit() else text


def _cell_name(heading: str, measure: exp.Expr, value: Value, measures: int, source: Scope) -> str:
    rules = source.resolution.rules
    label = source.resolution.spell(measure.args["alias"]) if type(measure) is exp.Alias else ""
    if rules.pivot_names == "aggregate_first":
        return f"{label}_{heading.removeprefix('_')}" if label else heading
    if measures == 1 and (not label or rules.pivot_drops_lone_label):
        return heading
    return f"{heading}_{label}" if label else Unnamed(f"{heading}_{finish(value.text).lower()}")


def _unlisted(values: list[Value], deciding: Sources, axes: list[exp.Expr], scope: Scope) -> Columns:
    queries = [c for a in axes for c in [*a.expressions, a.args.get("query")] if isinstance(c, exp.Query)]
    deciding |= keys(evaluate_all(queries, scope), "conditional")
    cell = either(values)
    cell = Value(cell.text, cell.sources | deciding)
    gap = only_gap("dynamic_sql", "the data name a PIVOT's columns", tables_of(cell.sources))
    return Columns([], [], [Rest(lambda name: cell, Value(cell.text, cell.sources.union(gap)))])


def _unpivot(node: exp.Expr, scope: Scope) -> tuple[Columns, Sources]:
    spell = scope.resolution.spell
    if node.args.get("this") is not None:
        into, choices = node.args.get("into"), node.expressions
        label = name_from(into.this.name) if into else "name"
        targets = [name_from(target.name) for target in into.expressions] if into else ["value"]
    else:
        axis = node.args["fields"][0]
        label, choices = spell(_identifier(axis.this)), axis.expressions
        targets = [spell(_identifier(item)) for target in node.expressions for item in _items(target)]
    groups, used = [], set()
    for choice in choices:
        choice = choice.this if type(choice) in (exp.PivotAlias, exp.Alias) else choice
        if (star := choice if is_star(choice) else choice.find(exp.Star)) is not None:
            chosen = expand(star, scope)
            groups += [[value] for value in chosen.everything()]
            used |= {name.lower() for name in chosen.names}
        else:
            groups.append(evaluate_all(_items(choice), scope))
            used |= _mentioned([choice], scope)
    cells = [either([group[place] for group in groups]) for place in range(len(targets))]
    made = [Columns([label], [Value("UNPIVOT_NAME()")]), Columns(targets, cells)]
    if scope.resolution.rules.unpivot_values_first:
        made.reverse()
    kept = scope.star().without(used | {label.lower(), *(target.lower() for target in targets)})
    present = [] if node.args.get("include_nulls") else [value for group in groups for value in group]
    rows = frozenset(
        source for v in present for source in influence(v, "filter", f"NOT {v.operand()} IS NULL")
    )
    return concatenate([kept, *made]), rows


def _identifier(node: exp.Expr) -> exp.Expr:
    return node.this if type(node) is exp.Column else node
