"""Generated columns, which a table computes from its own other columns."""

from collections.abc import Iterable

from harvester.lineage.model import TableSchema, Write
from harvester.lineage.parsing.tokens import Tokens
from harvester.lineage.query.expressions import evaluate
from harvester.lineage.query.tables import stored
from harvester.lineage.query.values import Value, gap_sources
from harvester.lineage.statements.definitions import formula, is_constraint
from harvester.lineage.statements.effects import EffectBuilder, Target
from harvester.lineage.unresolved import Unresolved


def derive(definitions: Iterable[Tokens], schema: TableSchema, builder: EffectBuilder) -> None:
    """`schema` has the columns that they may read."""
    target, scope = Target(schema), builder.scope.inner()
    scope.add(stored(schema), [])
    for item in definitions:
        if is_constraint(item) or (expression := formula(item)) is None:
            continue
        try:
            value = evaluate(builder.trees.expression(expression), scope)
        except Unresolved as unresolved:  # the table is made all the same
            value = Value("?", gap_sources(unresolved.reason, unresolved.detail, [schema.name]))
        target.set(builder.column_name(item), value)
    if target.values:
        builder.effects.append(Write(schema.name, *target.edges(), derives=True))
