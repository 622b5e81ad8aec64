"""Snowflake's semantic views: facts, dimensions and metrics over several tables."""

from sqlglot import exp

from harvester.lineage.parsing.tokens import Tokens
from harvester.lineage.query.expressions import evaluate
from harvester.lineage.query.scope import stored
from harvester.lineage.query.values import (
    Columns,
    Relation,
    Source,
    Value,
    concatenate,
    influence,
    sources_of,
)
from harvester.lineage.reasons import Unresolved
from harvester.lineage.statements.effects import EffectBuilder

_AFTER_EXPRESSION = ("WITH", "COMMENT", "SAMPLE_VALUES", "IS_ENUM")


def semantic_view(tokens: Tokens, builder: EffectBuilder) -> Relation:
    model = _Model(builder)
    for item in _items(tokens, "TABLES"):
        model.add_table(item)
    if not model.tables:
        raise Unresolved(detail="its tables were expected")
    for item in _items(tokens, "RELATIONSHIPS"):
        model.add_relationship(item)
    for item in _items(tokens, "FACTS", "DIMENSIONS", "METRICS"):
        model.add_expression(item)
    keys = list(model.formulas)
    columns = Columns([name for _, name in keys], [model.value(key) for key in keys])
    return Relation(columns, frozenset(model.rows))


def _items(tokens: Tokens, *clauses: str) -> list[Tokens]:
    found = (tokens.find(clause, "(") for clause in clauses)
    lists = (Tokens(rest.statement, rest.at - 1, rest.end).group() for rest in found if rest is not None)
    return [item for listed in lists for item in listed.split()]


class _Model:
    def __init__(self, builder: EffectBuilder) -> None:
        self._builder = builder
        self._keys: dict[str, Tokens] = {}
        self._values: dict[tuple[str, str], Value | None] = {}  # None while it is being worked out
        self.tables: dict[str, Relation] = {}
        self.formulas: dict[
            tuple[str, str], exp.Expr
        ] = {}  # by table and name; a derived metric has no table
        self.rows: set[Source] = set()

    def add_table(self, item: Tokens) -> None:
        builder, name = self._builder, item.name()
        alias = builder.names.spell(name)[-1]
        if item.take("AS") and item.sees("("):
            self.tables[alias] = builder.query(item.group())
        else:
            self.tables[alias] = stored(
                builder.names.existing(item.name() if item.word(-1) == "AS" else name)
            )
        self.rows |= self.tables[alias].rows
        if key := item.find("PRIMARY KEY"):
            self._keys[alias] = key.group()

    def add_relationship(self, item: Tokens) -> None:
        item = item.find("AS") or item
        left, own = self._builder.column_name(item), item.group()
        item.expect("REFERENCES")
        right = self._builder.column_name(item)
        other = item.group() if item.sees("(") else self._keys.get(right)
        texts, values = [], []
        for table, names in ((left, own), (right, other)):
            columns = [self._key(table, name) for name in names.copy().split()] if names else []
            texts.append(", ".join(column.text for column in columns))
            values += columns
        self.rows |= influence(Value(" = ".join(texts), sources_of(values)), "join")

    def _key(self, table: str, name: Tokens) -> Value:
        name.take_any("ASOF", "BETWEEN")
        relation, column = self.tables[table], self._builder.column_name(name)
        return (relation.columns.get(column) or self._builder.scope.unknown(column, relation))[1]

    def add_expression(self, item: Tokens) -> None:
        if item.word(1) != ".":
            item.take_any("PUBLIC", "PRIVATE")
        table, name = ("", *self._builder.names.spell(item.name()))[-2:]
        item.until(("AS",))
        item.expect("AS")
        self.formulas[table, name] = self._builder.trees.expression(item.until(_AFTER_EXPRESSION))

    def value(self, key: tuple[str, str]) -> Value:
        """An expression may name others, of any table and in any order. Its own name is the stored column."""
        if known := self._values.get(key):
            return known
        self._values[key] = None
        own, tree, scope = key[0], self.formulas[key], self._builder.scope.inner()
        spell = scope.resolution.spell
        named = {
            (spell(column.args["table"]) if column.table else own, spell(column.this))
            for column in tree.find_all(exp.Column)
        }
        usable = sorted(other for other in named & self.formulas.keys() if self._values.get(other, True))
        for alias in {own, *(table for table, _ in named)} & {"", *self.tables}:
            relation = self.tables.get(alias) or Relation(Columns([], []))
            names = [name for table, name in usable if table == alias]
            if alias == own:  # where a stored column has the name too, the column is meant
                names = [name for name in names if relation.columns.place(name) is None]
            logical = Columns(names, [self.value((alias, name)) for name in names])
            relation = relation.with_columns(concatenate([logical, relation.columns]))
            scope.tables[alias.lower()] = relation
            if alias == own:
                scope.add(relation, [])
        value = self._values[key] = evaluate(tree, scope)
        return value
