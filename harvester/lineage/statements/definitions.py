"""The column list of CREATE TABLE and ALTER TABLE, and the columns that a table generates from its others."""

from collections.abc import Iterable, Iterator

from harvester.dialects.base import words
from harvester.lineage.model import Column, TableSchema, Write
from harvester.lineage.parsing.tokens import Tokens
from harvester.lineage.query.expressions import evaluate
from harvester.lineage.query.scope import stored
from harvester.lineage.query.values import Value, gap_sources
from harvester.lineage.reasons import Unresolved
from harvester.lineage.statements.effects import GENERATED, EffectBuilder, Target

_AFTER_TYPE = words(
    """AFTER ALIAS AS AUTOINCREMENT AUTO_INCREMENT CHECK COLLATE COMMENT CONSTRAINT DEFAULT DISTKEY
    ENCODE FIRST GENERATED IDENTITY MASK MASKING NOT NULL OPTIONS REFERENCES SORTKEY TAG UNIQUE
    MATERIALIZED USING"""
) | {"PRIMARY KEY", "CHARACTER SET"}
_AFTER_FORMULA = words(
    "CODEC COMMENT CONSTRAINT INVISIBLE MATERIALIZED NOT PERSISTED STORED TTL UNIQUE VIRTUAL"
) | {"PRIMARY KEY"}
_TYPES_WITH_SIZE = words("BINARY CHAR CHARACTER DECIMAL NCHAR NUMBER NUMERIC NVARCHAR STRING VARCHAR")


def is_constraint(item: Tokens) -> bool:
    word = item.word()
    if word in ("CONSTRAINT", "PRIMARY KEY", "FOREIGN KEY", "UNIQUE", "CHECK", "FULLTEXT", "SPATIAL"):
        return True
    if word in ("INDEX", "KEY"):  # or a column of that name, as in `key varchar(10)`
        bracket = 1 if item.word(1) == "(" else 2
        return (
            item.word(bracket) == "("
            and item.word(1) not in _TYPES_WITH_SIZE
            and not item.word(bracket + 1).isdigit()
        )
    return (word, item.word(1)) in (("EXCLUDE", "USING"), ("EXCLUDE", "("), ("PERIOD", "FOR"))


def column_definition(item: Tokens, builder: EffectBuilder) -> Column:
    name = builder.column_name(item)
    item.take(":")
    written, rules = data_type(item), builder.rules
    if (rules.skips_computed_columns and formula(item) is not None) or (
        rules.skips_generated_columns and item.find("IDENTITY") is not None
    ):
        written = f"{written or ''}{GENERATED}"
    return Column(name, written)


def formula(item: Tokens) -> Tokens | None:
    """The expression in the definition of a generated column."""
    after_name = Tokens(item.statement, item.at + 1, item.end)
    rest = item.find("AS") or after_name.find("MATERIALIZED") or after_name.find("ALIAS")
    if not rest or rest.sees("IDENTITY") or (rest.sees("ROW") and rest.word(1) in ("START", "END")):
        return None
    return rest.until(_AFTER_FORMULA)


def data_type(item: Tokens) -> str | None:
    written = item.until(_AFTER_TYPE)
    written.drop_last("WITH")
    return " ".join(written.text().split()) or None


def column_definitions(items: Tokens, builder: EffectBuilder) -> Iterator[Column]:
    for item in items.split():
        if item.take("LIKE"):
            yield from builder.names.existing(item.name()).columns
        elif not is_constraint(item):
            yield column_definition(item, builder)


def derive(
    definitions: Iterable[Tokens], schema: TableSchema, builder: EffectBuilder, anew: bool = False
) -> None:
    """`schema` has the columns that they may read. With `anew`, they lose the sources that they had."""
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
        overwrites = tuple(filter(None, target.values)) if anew else ()
        builder.effects.append(Write(schema.name, *target.edges(), overwrites=overwrites, derives=True))
