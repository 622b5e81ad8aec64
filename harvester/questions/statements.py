"""What SQL does that its edges do not say. It is read from the statement's effects, or else its tokens."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import msgspec

from harvester.dialects import rules
from harvester.harvest.engine_key import engine_key
from harvester.lake.reader import Reader
from harvester.lineage.model import Analysis, Context, Create, Drop, Effect, Write
from harvester.masking.outline import outline
from harvester.names import last_part, plain
from harvester.scripts.lexer import tokens
from harvester.scripts.script import Part
from harvester.scripts.split import split_script
from harvester.sql_files import load_queries

# A verb follows one of these. Anywhere else the word is a name or a function, as in `SET a = insert(a, …)`.
_BEFORE_A_VERB = frozenset({"", "(", ")", "THEN"})
_ADD_OR_REMOVE_ROWS = frozenset({"INSERT", "DELETE", "CREATE", "TRUNCATE", "COPY"})
_JOINS = frozenset({"LEFT", "RIGHT", "FULL", "CROSS"})
_SET_OPERATORS = frozenset({"EXCEPT", "INTERSECT", "MINUS"})
# The starts of functions' names.
_STATISTICS = ("COUNT", "APPROX_COUNT", "SUM", "AVG", "STDDEV", "VAR_", "VARIANCE")
_PICK_A_VALUE = ("MIN", "MAX", "ANY_VALUE", "FIRST", "LAST", "MODE", "ARG", "COLLECT")


def verb_of(template: str, dialect: str) -> str:
    """Its first word in lower case. That of `WITH old AS (…) DELETE …` is `delete`."""
    first = next(
        (token.key for token in tokens(template, rules(dialect).lexicon) if token.kind == "word"), ""
    )
    return (outline(template, dialect).verb if first == "WITH" else first).lower()


def keys_of(sql: str, dialect: str) -> list[str]:
    """Its keywords, bare names and marks. A literal, a quoted name and a name after a dot are each `?`."""
    keys = [token.key or "?" for token in tokens(sql, rules(dialect).lexicon)]
    return ["?" if before == "." else key for before, key in pairwise(["", *keys])]


def is_statistic(expression: str, dialect: str) -> bool:
    """Whether an aggregate holds no row's value, as a count or a total. MAX and ARRAY_AGG do hold some."""
    functions = [key for key, following in pairwise(keys_of(expression, dialect)) if following == "("]
    keeps_values = any(
        name.startswith(_PICK_A_VALUE) or name.endswith(("AGG", "CONCAT")) for name in functions
    )
    return not keeps_values and any(name.startswith(_STATISTICS) for name in functions)


def statistics(reader: Reader) -> set[str]:
    """The lake's expressions that are statistics, which carry no personal data on."""
    found = reader.db.execute(load_queries(__file__, "statements.sql")["aggregations"]).fetchall()
    return {expression for expression, dialect in found if is_statistic(expression, dialect)}


class NoSchemas:
    def find(self, name: str) -> None:
        return None


@dataclass(frozen=True)
class WriteShape:
    """A shape that writes. It may be a script, so each question names the table that it is about."""

    template: str
    dialect: str
    replaces_destination: bool = False
    analyses: Iterable[bytes] = ()  # as the harvest cached them

    def replaces(self, table: str) -> bool:
        """Whether the rows that were in a table are gone afterwards."""
        certain = [(part, effect) for part, effect in self._effects_on(table) if not part.conditional]
        return self.replaces_destination or any(self._empties(*pair) for pair in certain)

    def columns_set(self, table: str) -> frozenset[str] | None:
        """The columns that an UPDATE sets, in lower case. None for a statement that adds or removes rows."""
        if not self._only_updates:
            return None
        writes = [effect for _, effect in self._effects_on(table) if isinstance(effect, Write)]
        named = [found.column for write in writes for each in (write.edges, write.gaps) for found in each]
        return frozenset(column.lower() for column in named if column) or None

    def touches(self, table: str, column: str | None) -> bool:
        columns = None if column is None else self.columns_set(table)
        return column is None or columns is None or column.lower() in columns

    @cached_property
    def has_query(self) -> bool:
        return any("SELECT" in keys for keys in self._keys.values())

    @cached_property
    def row_words(self) -> Counter[str]:
        """The keywords that decide rows and leave no edge: an outer join has the edges of an inner one."""
        return Counter(words for keys in self._keys.values() for words in _row_words(keys))

    @cached_property
    def _parts(self) -> list[Part]:
        return split_script(self.template, self.dialect)

    @cached_property
    def _keys(self) -> Mapping[Part, list[str]]:
        return {part: keys_of(part.sql, self.dialect) for part in self._parts}

    @cached_property
    def _only_updates(self) -> bool:
        pairs = (pair for keys in self._keys.values() for pair in pairwise(["", *keys]))
        verbs = {key for before, key in pairs if before in _BEFORE_A_VERB}
        return "UPDATE" in verbs and verbs.isdisjoint(_ADD_OR_REMOVE_ROWS)

    @cached_property
    def _effects(self) -> list[tuple[Part, Create | Write | Drop]]:
        decoded = (msgspec.msgpack.decode(body, type=Analysis) for body in self.analyses)
        stored = {analysis.part: analysis.effects for analysis in decoded}
        return [
            (part, effect)
            for index, part in enumerate(self._parts)
            for effect in (stored[str(index)] if str(index) in stored else self._resolve(part))
            if isinstance(effect, Create | Write | Drop)
        ]

    def _resolve(self, part: Part) -> tuple[Effect, ...]:
        from harvester.lineage.resolve import resolve  # the parser is slow to load, and seldom needed

        return resolve(part.sql, Context(self.dialect), NoSchemas())

    def _effects_on(self, table: str) -> list[tuple[Part, Create | Write | Drop]]:
        """If none names the table, it was written under another name, such as dbt's `t__dbt_tmp`."""
        wanted = plain(last_part(table))
        named = [
            (part, effect) for part, effect in self._effects if plain(last_part(_target(effect))) == wanted
        ]
        return named or self._effects

    def _empties(self, part: Part, effect: Create | Write | Drop) -> bool:
        if isinstance(effect, Create):
            return not effect.if_absent
        if isinstance(effect, Drop) or effect.replaces:
            return True
        # A CREATE whose query is not understood has no `Create`, and still made the table anew.
        if not effect.gaps or any(
            isinstance(other, Create) for owner, other in self._effects if owner is part
        ):
            return False
        keys = self._keys[part]
        heading = keys[: keys.index("AS")] if "AS" in keys else keys
        return "CREATE" in heading and "EXISTS" not in heading


def _target(effect: Create | Write | Drop) -> str:
    return effect.name if isinstance(effect, Drop) else effect.table or ""


def _row_words(keys: list[str]) -> Iterator[str]:
    keys = [key for key in keys if key not in ("OUTER", "(")]
    for key, following, third in zip(keys, [*keys[1:], ""], [*keys[2:], "", ""], strict=False):
        if (key in _JOINS and following == "JOIN") or (key, following) == ("SELECT", "DISTINCT"):
            yield f"{key} {following}"
        elif key == "UNION" and following != "ALL":
            yield key
        elif key == "LIMIT" and following.startswith(("?", ":", "$", "@")):
            yield key  # before a number or a parameter, and so no column
        elif key in _SET_OPERATORS and (third if following in ("ALL", "DISTINCT") else following) == "SELECT":
            yield key  # and not BigQuery's `* EXCEPT (a)`


def write_shapes(reader: Reader, shape_ids: Iterable[str]) -> dict[str, WriteShape]:
    queries, shapes = load_queries(__file__, "statements.sql"), {"shapes": sorted(set(shape_ids))}
    analyses = defaultdict(list)
    for shape, body in reader.db.execute(queries["analyses"], shapes | {"engine": engine_key()}).fetchall():
        analyses[shape].append(body)
    return {
        shape: WriteShape(template, dialect, replaces, analyses[shape])
        for shape, template, dialect, replaces in reader.db.execute(queries["shapes"], shapes).fetchall()
    }
