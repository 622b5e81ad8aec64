"""MERGE. Each branch sees only the tables that have a row in it."""

from harvester.lineage.parsing.tokens import Tokens
from harvester.lineage.query.expressions import condition
from harvester.lineage.query.references import expand
from harvester.lineage.query.scope import Scope
from harvester.lineage.query.select import project
from harvester.lineage.query.sources import add_from
from harvester.lineage.query.values import Columns, Relation, Value, influence
from harvester.lineage.reasons import Unresolved
from harvester.lineage.statements import changing
from harvester.lineage.statements.effects import EffectBuilder, Target, place_by_name, place_columns

_CHANGE_CLAUSES = ("KEYS", "WHERE", "IGNORE", "APPLY", "SEQUENCE", "COLUMNS", "STORED", "TRACK")
_AFTER_BRANCHES = frozenset({"RETURNING", "OPTION"})


def merge(tokens: Tokens, builder: EffectBuilder) -> Relation:
    changing.skip_hints(tokens)
    evolves = tokens.take("WITH", "SCHEMA", "EVOLUTION")
    tokens.take("INTO")
    changing.skip_hints(tokens)
    schema, qualifiers = changing.target_table(tokens, builder)
    tokens.until(("USING",))
    tokens.expect("USING")
    target, source = Target(schema), builder.scope.inner()
    joining = tokens.until(("WHEN", "REMOVE"))
    sources, predicate = _source_and_condition(joining)
    add_from(builder.trees.sources(sources), source)
    both = changing.scope_with(schema, qualifiers, builder)
    both.tables = source.tables | both.tables
    both.parts += source.parts
    both.grain |= source.grain
    _join(predicate, target, source, both)
    target.rows |= source.rows
    if tokens.take("REMOVE", "DUPLICATES"):
        place_columns(target, None, source.star())
    # Where a row has no match, a bare name is the other table's; a qualified one still resolves.
    only_source, only_target = builder.scope.inner(), changing.scope_with(schema, [], builder)
    only_source.parts, only_source.grain = source.parts, source.grain
    only_source.tables = only_target.tables = both.tables
    ends = _AFTER_BRANCHES | {"OUTPUT"} if builder.rules.output_into_table else _AFTER_BRANCHES
    for branch in tokens.until(ends).split("WHEN"):
        unmatched = branch.take("NOT")
        branch.expect("MATCHED")
        by_source = branch.take("BY", "SOURCE")
        branch.take("BY", "TARGET")
        scope = only_target if by_source else only_source if unmatched else both
        _branch(branch, target, qualifiers, source, scope, evolves)
    builder.write(target)
    returning = tokens if tokens.take_any("RETURNING", "OUTPUT") else Tokens(tokens.statement, 0, 0)
    return changing.returned(returning, target, both, builder)


def _source_and_condition(joining: Tokens) -> tuple[Tokens, Tokens]:
    """The source may hold joins of its own, so the MERGE's condition is the last."""
    start, last = joining.at, None
    while joining.until(("ON", "USING")) is not None and joining:
        last = joining.at
        joining.skip()
    if last is None:
        raise Unresolved(detail="ON was expected")
    return Tokens(joining.statement, start, last), Tokens(joining.statement, last, joining.end)


def _join(predicate: Tokens, target: Target, source: Scope, both: Scope) -> None:
    if predicate.take("ON"):
        target.rows |= condition(both.resolution.trees.expression(predicate), both, "join")
        return
    predicate.skip()
    for key in predicate.group().split():
        name = both.resolution.rules.spell(*key.name()[-1])
        old, new = both.parts[0].get(name) or both.unknown(name), source.resolve([name])
        both.resolution.join(old[1], new[1])
        target.rows |= influence(
            Value(f"{old[1].text} = {new[1].text}", old[1].sources | new[1].sources), "join"
        )


def _branch(
    branch: Tokens, target: Target, qualifiers: list[str], source: Scope, scope: Scope, evolves: bool
) -> None:
    guard = branch.until(("THEN",))
    branch.expect("THEN")
    if guard.take("AND"):
        changing.restrict(target, guard, scope)
    verb = branch.take_any("UPDATE", "INSERT")
    if not verb:  # DELETE, DO NOTHING or ERROR
        return
    action = branch.until(("WHERE", "DELETE"))
    branch.take("DELETE")
    if branch.take("WHERE"):
        changing.restrict(target, branch.until(("DELETE",)), scope)
    action.take("SET")
    scope.clause = "select"
    if action.sees("*"):
        star = expand(source.resolution.trees.select(action).expressions[0], source)
        place_by_name(target, star, extras=evolves)
    elif action.sees("ALL", "BY", "NAME") or action.sees("BY", "NAME"):
        place_by_name(target, source.star(), extras=False)
    elif not action or action.sees("BY", "POSITION"):
        place_columns(target, None, source.star())
    elif verb == "UPDATE":
        changing.assign_all(target, qualifiers, action, scope)
    else:
        _insert(action, target, source.star(), scope)


def _insert(action: Tokens, target: Target, source: Columns, scope: Scope) -> None:
    spell = scope.resolution.rules.spell
    listed = [spell(*item.name()[-1]) for item in action.group().split()] if action.sees("(") else None
    action.until(("VALUES", "ROW", "DEFAULT"))
    if action.take("ROW"):
        place_columns(target, listed, source)
    elif action.take("VALUES"):
        place_columns(target, listed, changing.values_row(action.group(), scope))


def apply_changes(tokens: Tokens, builder: EffectBuilder) -> None:
    """APPLY CHANGES INTO t FROM s KEYS (…), also called AUTO CDC, is a MERGE by name."""
    tokens.take_any("CHANGES", "CDC")
    tokens.take("ONCE")
    tokens.expect("INTO")
    target, scope = Target(builder.names.existing(tokens.name())), builder.scope.inner()
    tokens.expect("FROM")
    add_from(builder.trees.sources(tokens.until(_CHANGE_CLAUSES)), scope)
    columns = scope.star()
    while tokens:
        word = tokens.word()
        tokens.skip()
        clause = tokens.until(_CHANGE_CLAUSES)
        if word == "KEYS":
            for key in clause.group().split():
                changing.restrict(target, key, scope, "join")
        elif word == "SEQUENCE" and clause.take("BY"):
            changing.restrict(target, clause, scope, "sort")
        elif word == "WHERE" or (
            word == "APPLY" and clause.take("AS") and clause.take_any("DELETE", "TRUNCATE")
        ):
            clause.take("WHEN")
            changing.restrict(target, clause, scope)
        elif word == "COLUMNS":
            listed = clause.group() if clause.is_one_group() else clause
            columns = project(builder.trees.select(listed).expressions, scope)[0]
    place_by_name(target, columns)
    target.rows |= scope.rows
    builder.write(target, lasting=True)
