"""What a flat SELECT reads, found without a syntax tree: `SELECT a.x, sum(b.y) FROM a JOIN b ON … WHERE …`.

Most one-off queries are so, and a read needs only its columns and join pairs. This knows a small part of SQL
that means the same in every dialect. At anything else it gives up, and the statement is parsed as usual.
"""

import re
from collections.abc import Callable
from functools import lru_cache

from harvester.dialects import Rules
from harvester.dialects.base import words
from harvester.lineage.parsing.tokens import Name, grammar
from harvester.lineage.query.scope import Scope
from harvester.lineage.query.sources import named_table
from harvester.lineage.query.values import Columns, Relation, Value
from harvester.masking.literals import MASKED_NUMBER
from harvester.masking.prose import SQL_WORDS

_PART = r'\w+|"[^"`.\\]+"(?!")|`[^"`.\\]+`(?!`)'
_TOKEN = re.compile(rf"(?:{_PART})(?:\.(?:{_PART}|\*))*|'[^'\\]*'|<>|<=|>=|!=|--|/\*|\S", re.ASCII)
_CONSTANT = re.compile(r"[0-9]+(?:\.[0-9]+)?|'.*'|NULL|TRUE|FALSE", re.S | re.I)
_AGGREGATES = words("AVG COUNT MAX MIN SUM")
_ARITHMETIC = words("+ - * /")
_COMPARISONS = words("= <> != < <= > >= LIKE")
_AFTER_KEY = words(", ASC DESC HAVING ORDER LIMIT") | {""}
_AFTER_NAME = words(", FROM JOIN INNER LEFT RIGHT FULL CROSS ON WHERE GROUP HAVING ORDER LIMIT") | {""}
_MOST_BRACKETS = 50
_KEPT_NAMES = 16_384

_Pairs = list[tuple[Value, Value]]  # columns that a condition holds equal


class _NotFlat(Exception):
    pass


def flat_read(sql: str, outer: Scope) -> Relation | None:
    """The columns that it touches, and its tables as the rows. Its join pairs are noted."""
    upper = sql.upper()
    if not (upper.startswith("SELECT") and sql.isascii() and upper.count("SELECT") == 1):
        return None
    try:
        return _Reader(sql, outer.inner()).select() if sql.count("(") <= _MOST_BRACKETS else None
    except _NotFlat:
        outer.resolution.joins.clear()
        return None


class _Reader:
    def __init__(self, sql: str, scope: Scope) -> None:
        self._texts = [*_TOKEN.findall(sql), "", ""]
        self._keys = list(map(str.upper, self._texts))
        self._at = 0
        self._scope, self._rules = scope, scope.resolution.rules
        self._read: list[Value] = []
        # By name in lower case. None where it is computed, or two have the name.
        self._outputs: dict[str, Value | None] = dict.fromkeys(map(str.lower, _AGGREGATES))

    def select(self) -> Relation:
        if "FROM" not in self._keys or self._keys[0] != "SELECT":
            raise _NotFlat
        self._at = self._keys.index("FROM") + 1
        self._tables()
        rest, self._at = self._at, 1 + (self._keys[1] == "DISTINCT")
        self._each(self._item)
        self._expect("FROM")
        self._at = rest
        if self._take("WHERE"):
            self._note(self._condition(), within_table=False)
        if self._take("GROUP"):
            self._expect("BY")
            self._each(self._key)
        if self._take("HAVING"):
            self._note(self._condition(), within_table=False)
        if self._take("ORDER"):
            self._expect("BY")
            self._each(self._sort_key)
        if self._take("LIMIT") and (not self._next().isdigit() or self._keys[self._at - 1] == "0"):
            raise _NotFlat
        self._expect("")
        return Relation(Columns([], self._read), frozenset(self._scope.rows))

    def _next(self) -> str:
        if not (text := self._texts[self._at]):
            raise _NotFlat
        self._at += 1
        return text

    def _take(self, key: str) -> bool:
        found = self._keys[self._at] == key
        self._at += found
        return found

    def _expect(self, key: str) -> None:
        if not self._take(key):
            raise _NotFlat

    def _each(self, read: Callable[[], object]) -> None:
        read()
        while self._take(","):
            read()

    def _alias(self) -> str | None:
        if not self._take("AS"):
            if self._keys[self._at] in _AFTER_NAME:
                return None
            if self._keys[self._at] in SQL_WORDS:
                raise _NotFlat
        (alias, _), *more = _name(self._next(), self._rules)
        if more:
            raise _NotFlat
        return alias

    def _tables(self) -> None:
        self._table()
        while (key := self._keys[self._at]) in (",", "CROSS", "JOIN", "INNER", "LEFT", "RIGHT", "FULL"):
            self._at += 1
            if key in ("LEFT", "RIGHT", "FULL"):
                self._take("OUTER")
            if key not in (",", "JOIN"):
                self._expect("JOIN")
            self._table()
            if key not in (",", "CROSS"):
                self._expect("ON")
                self._note(self._condition(), within_table=True)

    def _table(self) -> None:
        name, alias = _name(self._next(), self._rules), self._alias()
        if len(name) > 3:
            raise _NotFlat
        relation, qualifiers = named_table(name, alias or "", self._scope)
        if not relation.table or relation.columns.rests:
            raise _NotFlat
        self._scope.add(relation, [alias] if alias else qualifiers)

    def _item(self) -> None:
        text = self._texts[self._at]
        if text.endswith("*") and text != "/*":
            self._at += 1
            columns = (
                self._scope.star() if text == "*" else self._owner(_qualifier(_name(text[:-2], self._rules)))
            )
            self._read += columns.values
            outputs: list[tuple[str, Value | None]] = list(columns)
        else:
            column = self._value()
            own = next(iter(column.sources)).column if column else None
            outputs = [(self._alias() or own or "", column)]
        for name, value in outputs:
            if self._outputs.setdefault(name.lower(), value) is not value:
                self._outputs[name.lower()] = None

    def _key(self) -> None:
        text = self._texts[self._at]
        if text.isdigit() and text != MASKED_NUMBER:  # a position, whose output is read already
            self._at += 1
        else:
            self._some_columns(self._value)

    def _sort_key(self) -> None:
        name = self._texts[self._at].strip('"`').lower()
        if (
            name in self._outputs
            and name.upper() not in _AGGREGATES
            and self._keys[self._at + 1] in _AFTER_KEY
        ):
            _name(self._next(), self._rules)
        else:
            self._key()
        self._at += self._keys[self._at] in ("ASC", "DESC")

    def _some_columns(self, read: Callable[[], object]) -> None:
        """Constants alone may mean more: `1 = 0` asks for no rows, and `(1)` is a position."""
        before = len(self._read)
        read()
        if len(self._read) == before:
            raise _NotFlat

    def _note(self, pairs: _Pairs, within_table: bool) -> None:
        for left, right in pairs:
            self._scope.resolution.join(left, right, within_table)

    def _condition(self) -> _Pairs:
        pairs: _Pairs = []
        has_choice = False
        while True:
            self._some_columns(lambda: pairs.extend(self._test()))
            if self._take("OR"):
                has_choice = True
            elif not self._take("AND"):
                return [] if has_choice else pairs

    def _test(self) -> _Pairs:
        negated = self._take("NOT")
        if self._take("("):
            pairs = self._condition()
            self._expect(")")
            return [] if negated else pairs
        left, sign = self._value(), self._next().upper()
        if sign == "NOT" and self._keys[self._at] in ("IN", "BETWEEN", "LIKE"):
            sign = self._next().upper()
        if sign in _COMPARISONS:
            right = self._value()
            return [(left, right)] if left and right and sign == "=" and not negated else []
        if sign == "IN":
            self._expect("(")
            self._each(self._value)
            self._expect(")")
        elif sign == "BETWEEN":
            self._value()
            self._expect("AND")
            self._value()
        elif sign == "IS":
            self._take("NOT")
            self._expect("NULL")
        else:
            raise _NotFlat
        return []

    def _value(self) -> Value | None:
        """Gives the column, if it is nothing more."""
        column = self._operand()
        while self._keys[self._at] in _ARITHMETIC:
            self._at += 1
            column = None
            self._operand()
        return column

    def _operand(self) -> Value | None:
        key, text = self._keys[self._at], self._texts[self._at]
        self._at += 1
        if key == "(":
            column = self._value()
            self._expect(")")
            return column
        if key in _AGGREGATES and self._take("("):
            if key == "COUNT" and self._take("*"):
                self._read.append(Value("COUNT(*)"))
            else:
                self._take("DISTINCT")
                self._value()
            self._expect(")")
            return None
        if not (path := _path(text, self._rules)):
            return None
        self._read.append(column := self._column(*path))
        return column

    def _column(self, qualifier: str, name: str) -> Value:
        scope = self._scope
        if qualifier:
            found = self._owner(qualifier).get(name)
        else:  # a table or an output of the same name would leave it to the dialect
            found, lowered = scope.listed(name), name.lower()
            if lowered in scope.tables or (found and self._outputs.get(lowered, found[1]) is not found[1]):
                raise _NotFlat
        if found is None or name == "?":
            raise _NotFlat
        return found[1]

    def _owner(self, qualifier: str) -> Columns:
        if (relation := self._scope.tables.get(qualifier)) is None:
            raise _NotFlat
        return relation.columns


@lru_cache(maxsize=_KEPT_NAMES)
def _name(text: str, rules: Rules) -> Name:
    name, known = [], grammar(rules)
    for part in text.split("."):
        if part.isidentifier() and part.upper() not in known.reserved:
            name.append((part, False))
        elif len(part) > 2 and part[0] in known.name_quotes:
            name.append((part[1:-1], True))
        else:
            raise _NotFlat
    return name


@lru_cache(maxsize=_KEPT_NAMES)
def _path(text: str, rules: Rules) -> tuple[str, str] | None:
    """A column's qualifier and name. None for a constant."""
    if _CONSTANT.fullmatch(text):
        return None
    *qualifiers, last = _name(text, rules)
    return _qualifier(qualifiers), rules.spell(*last)


def _qualifier(name: Name) -> str:
    return ".".join(part for part, _ in name).lower()
