"""A model's views and explores as nodes, which name each other as the model does."""

import re
from collections.abc import Container, Iterable, Iterator
from functools import cache, partial

from msgspec.structs import replace

from harvester.records import INPUT_WORD, USE_WORD, Connection, Field, Node, Problem, Use
from harvester_connectors.looker.fields import fields_of
from harvester_connectors.looker.model import Model
from harvester_connectors.looker.sql import MADE, Place, Sql, rows_of, string
from harvester_connectors.looker.syntax import FIELDS, Block

ALWAYS = "always_filter"  # an explore's field for what filters each of its queries
_MOST_JOINS = 50
_QUALIFIER = re.compile(r"(?<!\w)(\w++)\.")
_BARE_ARRAY = re.compile(r"(?i)(\bUNNEST\s*+\(\s*+)(`?\w++`?\s*+\))")
_MODEL_HEAD = re.compile(r"(?is)\s*CREATE\s[\w\s]{0,30}?\bMODEL\s.*?\bAS(?=\s*+\(?\s*+(?:SELECT|WITH)\b)")


def explore_node(explore: str) -> str:
    return f"{explore}_explore"


class Shared:
    """What a project's models have in common. Most views are in many of them, and are made once."""

    def __init__(self, words: Container[str], dialect: str | None) -> None:
        self.words, self.dialect = words, dialect
        self.qualifiers: dict[int, list[str]] = {}
        self.fields: dict[object, tuple[Field, ...]] = {}


class Nodes:
    def __init__(self, model: Model, shared: Shared) -> None:
        self.model, self._shared = model, shared
        self._connection = Connection(model.connection, shared.dialect, dialect_is_guess=True)
        self.fields = cache(self._fields)
        self._by_name = cache(self._fields_by_name)
        self._conditions = cache(self._conditions_of)

    def all(self) -> Iterator[Node]:
        model = self.model
        for name, view in model.views.items():
            has_table = "sql_table_name" in view or "derived_table" in view
            is_base = model.is_template("view", name) or (name in model.extended and not has_table)
            steps = list(self._rows(name, view)) if has_table or not is_base or name in model.joined else []
            yield from steps
            if name in model.joined or not is_base:
                fault = Field("", "condition", problem=Problem(view.fault)) if view.fault else None
                yield Node(
                    name,
                    "view",
                    fields=self.fields(name),
                    connection=self._connection,
                    inputs=tuple(step.name for step in steps[-1:]),
                    conditions=(fault,) if fault else (),
                )
        for name in model.explores:
            if fields := tuple(self._conditions(name).values()):
                yield Node(explore_node(name), "explore", fields=fields, connection=self._connection)

    def _fields(self, name: str) -> tuple[Field, ...]:
        view, shared = self.model.views.get(name), self._shared
        if view is None:
            return ()
        if id(view) not in shared.qualifiers:
            shared.qualifiers[id(view)] = sorted(set(_QUALIFIER.findall(repr(view))))
        meanings = cache(partial(self.model.meanings, name))
        key = (id(view), name, *map(meanings, shared.qualifiers[id(view)]))
        if key not in shared.fields:
            shared.fields[key] = fields_of(view, Place(self.model, name, meanings), shared.words)
        return shared.fields[key]

    def _fields_by_name(self, view: str) -> dict[str, Field]:
        fields = {field.name: field for field in self.fields(view)}
        blocks = (
            block for _, block in self.model.views.get(view, Block()).named(*FIELDS) if block.name in fields
        )
        return {old: fields[block.name] for block in blocks for old in block.names("alias")} | fields

    def _rows(self, name: str, view: Block) -> Iterator[Node]:
        """The steps that give a view's own rows, of which the last has them."""
        step = Node(rows_of(name), "step", connection=self._connection)
        place = Place(self.model, name, partial(self.model.meanings, name), has_rows=False)
        derived = view.block("derived_table")
        made = [derived.text("sql_create"), *derived.block("create_process").names("sql_step")]
        joined = self.model.joined.get(name, ())
        if joined and _BARE_ARRAY.match(text := view.text("sql_table_name")):
            yield from self._unnested(step, [(e, alias, f", {text}\n AS {alias}") for e, alias in joined])
        elif text := view.text("sql_table_name") or derived.text("sql"):
            # Looker puts other derived tables before it, as CTEs.
            sql = place.sql("WITH _ AS (SELECT 1)" * text.startswith(",") + text, is_query=True)
            yield replace(step, sql=sql.forms, uses=sql.uses, problem=sql.problem)
        elif any(made):
            texts = [
                _MODEL_HEAD.sub(f"CREATE TABLE {MADE} AS", t, 1) if _MODEL_HEAD.match(t) else t for t in made
            ]
            sql = place.sql(*texts, is_query=True)
            problem = Problem("it is a trained model") if texts != made else sql.problem
            yield replace(step, setup=sql.forms, sql=(MADE,), uses=sql.uses, problem=problem)
        elif source := derived.block("explore_source"):
            yield from self._explored(step, source)
        elif joins := [(e, alias, raw) for e, alias in joined if (raw := self._raw_join(e, alias))]:
            yield from self._unnested(step, joins)
        elif problem := self.model.problem("view", name) or (Problem(view.fault) if view.fault else None):
            yield replace(step, problem=problem)
        elif any(INPUT_WORD in sql or "*" in sql or not f.uses for f in self.fields(name) for sql in f.sql):
            yield replace(step, sql=(name,))

    def _raw_join(self, explore: str, alias: str) -> str:
        join: Block = self.model.explores[explore].get(("join", alias), Block())
        table = join.text("sql_table_name")
        return join.text("sql") or (table and f", {table}\n AS {alias}")

    def _with_owner(self, explore: str, sql: str) -> str:
        """An array that is named alone is a column of the explore's table, if it has just one."""
        first, *others = self._aliases(explore)
        if not all("UNNEST" in self._table_of(explore, alias).upper() for alias in others):
            return sql
        return _BARE_ARRAY.sub(rf"\1{first}.\2", sql)

    def _table_of(self, explore: str, alias: str) -> str:
        view = self.model.views.get(self._aliases(explore)[alias], Block())
        return self._raw_join(explore, alias) or view.text("sql_table_name")

    def _unnested(self, step: Node, joins: list[tuple[str, str, str]]) -> Iterator[Node]:
        """A view with no table is what the SQL of its join gives that name, such as an array's elements."""
        sides: dict[Sql, None] = {}
        for explore, alias, given in joins:
            owned = self._with_owner(explore, given) if _BARE_ARRAY.search(given) else given
            text, count = re.subn(rf"(?<![\w.{{]){re.escape(alias)}\b(?!\}})", INPUT_WORD, owned)
            if count:
                sides[self._place(explore).sql(f"SELECT * FROM (SELECT 1) AS _ {text}")] = None
        names = tuple(f"{step.name} {number}" for number in range(len(sides)))
        for name, sql in zip(names, sides, strict=True):
            yield replace(step, name=name, sql=sql.forms, uses=sql.uses, problem=sql.problem)
        if names:
            yield replace(step, inputs=names)

    def _explored(self, step: Node, source: Block) -> Iterator[Node]:
        explore = source.name
        columns = {block.name: block.text("field") or block.name for _, block in source.named("column")}
        filters = [
            self.use(explore, name, "filter")
            for name in source.names("filters") + source.names("bind_filters")
        ]
        fields = tuple(Field(name, uses=(self.use(explore, field),)) for name, field in columns.items())
        uses = (*filters, *self.deciding(explore, [*columns.values(), *source.names("filters")]))
        conditions = (Field("", uses=uses, problem=self.problem(explore)),)
        inner = replace(
            step, name=f"{step.name} columns", fields=fields, without=("*",), conditions=conditions
        )
        yield inner
        place = Place(self.model, step.name.partition(".")[0], lambda _: ())
        derived = ((block.name, place.sql(block.text("sql"))) for _, block in source.named("derived_column"))
        fields = tuple(
            Field(name, sql=sql.forms, uses=sql.uses, problem=sql.problem) for name, sql in derived
        )
        yield replace(step, inputs=(inner.name,), fields=fields)

    def _aliases(self, explore: str) -> dict[str, str]:
        return self.model.aliases.get(explore) or {explore: explore}

    def _place(self, explore: str) -> Place:
        aliases = self._aliases(explore)
        first = next(iter(aliases.values()))
        return Place(
            self.model, first, lambda name: [aliases[name]] if name in aliases else [], has_rows=False
        )

    def _conditions_of(self, name: str) -> dict[str, Field]:
        """An explore's joins, each under its name there, and what always filters it."""
        explore, place = self.model.explores.get(name, Block()), self._place(name)
        always = [explore.text("sql_always_where"), explore.text("sql_always_having")]
        for holder in (explore.block("always_filter"), explore.block("conditionally_filter")):
            always += (f"${{{field}}} = {string(value)}" for field, value in holder.pairs("filters"))
        always += (f"${{{field}}} = ''" for field in explore.names("access_filter"))
        texts = {ALWAYS: always}
        for _, join in explore.named("join"):
            texts[join.name] = [join.text("sql_on"), join.text("sql_where")]
            view = self.model.views.get(self._aliases(name)[join.name], Block())
            keys = [key.name for _, key in view.named("dimension") if key.text("primary_key") == "yes"]
            if foreign := join.text("foreign_key"):
                texts[join.name].append(
                    " = ".join([f"${{{foreign}}}", *(f"${{{join.name}.{k}}}" for k in keys[:1])])
                )
            if raw := join.text("sql"):
                texts[join.name] += re.split(r"(?i)\sON\s", raw, maxsplit=1)[1:] or re.findall(
                    r"\$\{\w+\.\w+\}", raw
                )
        fields, views = {}, self._aliases(name).values()
        # A bare column may be of any of them.
        tables = [Use(rows_of(view)) for view in views] if len(views) <= _MOST_JOINS else []
        for alias, parts in texts.items():
            forms, uses, problem = place.sql(*filter(None, parts))
            block = explore.get(("join", alias), explore)
            view = self.model.views.get(self._aliases(name).get(alias, ""), Block())
            if "sql_table_name" in block and ("sql_table_name" in view or "derived_table" in view):
                problem = Problem("it gives its view another table")
            problem = Problem(block.fault) if block.fault else problem
            if forms or problem:
                kind = "condition" if alias == ALWAYS else "join"
                fields[alias] = Field(
                    alias, kind, uses=tuple(dict.fromkeys((*uses, *tables))), sql=forms, problem=problem
                )
        return fields

    def problem(self, explore: str) -> Problem | None:
        if explore in self.model.explores:
            return self.model.problem("explore", explore)
        return Problem(f"the explore {explore} is in no file of the project", "unknown_field")

    def use(self, explore: str, name: str, transform: str = "identity") -> Use:
        """Of `view.field`, as an explore's queries name it."""
        aliases = self._aliases(explore)
        alias, _, field = name.rpartition(".")
        view = aliases.get(alias, alias) if alias else next(iter(aliases.values()))
        known = self._by_name(view).get(field)
        return Use(view, known.name if known else field, transform)  # type: ignore[arg-type]

    def deciding(self, explore: str, names: Iterable[str]) -> list[Use]:
        """The joins that a query of some fields needs, and the filters that it always has."""
        conditions, aliases = self._conditions(explore), self._aliases(explore)
        block = self.model.explores.get(explore, Block())
        waiting = [ALWAYS, *block.names("always_join"), *(name.rpartition(".")[0] for name in names)]
        uses, needed, seen = [self.use(explore, name) for name in names], dict[str, None](), set[Use]()
        while waiting or uses:
            if waiting and (alias := waiting.pop()) not in needed:
                needed[alias] = None
                waiting += block.get(("join", alias), Block()).names("required_joins")
                uses += _named_by(conditions[alias]) if alias in conditions else ()
            elif not waiting and uses and (use := uses.pop()) not in seen:
                seen.add(use)
                view = use.node.partition(".")[0]
                if view not in map(aliases.get, needed):
                    waiting += (
                        [view] if aliases.get(view) == view else [a for a in aliases if aliases[a] == view]
                    )
                uses += field.uses if (field := self._by_name(view).get(use.field or "")) else ()
        node = explore_node(explore)
        return [Use(node, a, "filter" if a == ALWAYS else "join") for a in sorted(needed) if a in conditions]


def _named_by(field: Field) -> list[Use]:
    words = set(re.findall(r"\w+", " ".join(field.sql)))
    return [use for place, use in enumerate(field.uses) if USE_WORD.format(place) in words]
