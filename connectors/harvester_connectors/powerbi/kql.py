"""Native queries in KQL, the language of Data Explorer and of Fabric's eventhouses, as steps."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from harvester.records import Field, Problem
from harvester_connectors.powerbi.m_values import HOLE, Computed, Place, Rows
from harvester_connectors.powerbi.steps import Steps

Tokens = list[Any]  # words, and a list for each pair of brackets, which starts with the opening one
_STRING = r"""@"[^"]*+"|@'[^']*+'|"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_TOKEN = re.compile(
    rf"(?:\s+|//[^\n]*)*+(?:(?P<constant>[hH]?(?:{_STRING})|```.*?```|\d[\w.]*+"
    r"|(?:datetime|timespan|time|guid|typeof)\([^()]*+\))"
    r"|(?P<word>(?:project|mv|parse|make|top)-[a-z]+\b|hint\.\w+|\$?\w+|[=!<>]=|[=!]~|\.\.|.)|\Z)",
    re.DOTALL,
)
_WORDS = re.compile(
    r"and|or|in|between|true|false|asc|desc|nulls|with|to|matches|regex|like|\$\w+|\W.*"
    r"|(?:not)?(?:has|contains|startswith|endswith|hasprefix|hassuffix)(?:_cs|_any|_all)?",
    re.DOTALL,
)
_KEEPS_NAME = re.compile(
    r"to(?:string|int|long|real|double|decimal|bool|datetime|timespan|guid|dynamic)|bin|floor"
)
_SAME_COLUMNS = ("take", "limit", "sample", "as", "render", "project-reorder")
_DECIDING = {"where": "filter", "filter": "filter", "sort": "sort", "order": "sort", "top": "sort"}
_OPTIONS = re.compile(r"kind|isfuzzy|bagexpansion|flags|hint\.\w+")
_CONSTANT = '"?"'


@dataclass(frozen=True, slots=True)
class _Name:
    """One that is written in brackets, and so is never a keyword."""

    text: str


@dataclass(frozen=True, slots=True)
class _Table:
    rows: Rows
    listed: tuple[str, ...] = ()
    is_open: bool = True  # it may have more columns than are listed


def kql_rows(query: str, place: Place, steps: Steps) -> Rows:
    steps.spend(len(query) // 10)
    try:
        return _Query(place, steps).statements(_tokens(query)).rows
    except (IndexError, ValueError):
        problem = Problem("its KQL cannot be read", "dynamic_sql" if HOLE in query else "not_understood")
        first = re.match(r"(?:\s|//[^\n]*)*+(\w++)\s*+\|", query)
        return steps.unknown(
            "", Computed(problem=problem), first and replace(place, path=(first[1],), is_table=True)
        )


def _tokens(query: str) -> Tokens:
    stack: list[Tokens] = [[]]
    for found in (found for found in _TOKEN.finditer(query) if found.lastgroup):
        word = found["word"]
        if word in ("(", "[", "{"):
            stack.append([word])
        elif word in (")", "]", "}"):
            group, before = stack.pop(), stack[-1][-1:]
            is_quoted = group[0] == "[" and len(group) == 2 and isinstance(group[1], tuple)
            is_key = before and (
                isinstance(before[0], list | _Name)
                or (_is_name(before[0]) and len(stack[-1]) > 1 and stack[-1][-2] != "|" and before[0] != "by")
            )
            stack[-1].append(_Name(group[1][0][1:-1]) if is_quoted and not is_key else group)
        else:
            stack[-1].append(word or (found["constant"],))
    (tokens,) = stack
    return tokens


def _is_name(token: Any) -> bool:
    return isinstance(token, _Name) or (isinstance(token, str) and not _WORDS.fullmatch(token))


def _name(token: Any) -> str:
    if not _is_name(token):
        raise ValueError
    return token.text if isinstance(token, _Name) else str(token)


def _split(tokens: Tokens, separator: str) -> list[Tokens]:
    pieces: list[Tokens] = [[]]
    for token in tokens:
        pieces.append([]) if token == separator else pieces[-1].append(token)
    return pieces


def _written(tokens: Tokens) -> str:
    """With no constant in it."""
    ends = {"(": ")", "[": "]", "{": "}"}
    words = (
        f"{t[0]}{_written(t[1:])}{ends[t[0]]}"
        if isinstance(t, list)
        else t
        if isinstance(t, str)
        else _CONSTANT
        if isinstance(t, tuple)
        else f"[{t.text}]"
        for t in tokens
    )
    return re.sub(r" (?=[(\[,.])|(?<=\.) ", "", " ".join(words)).replace(HOLE, _CONSTANT)


def _default_name(tokens: Tokens) -> str | None:
    match tokens:
        case [str(function), ["(", *inner]] if _KEEPS_NAME.fullmatch(function):
            return _default_name(_split(inner, ",")[0])
        case [name] if _is_name(name):
            return _name(name)
        case [*whole, ".", str(key) | _Name(key)]:
            return (name := _default_name(whole)) and f"{name}_{key}"
        case [*whole, ["[", (str(key),)]]:
            return (name := _default_name(whole)) and f"{name}_{key[1:-1]}"
    return None


class _Query:
    def __init__(self, place: Place, steps: Steps) -> None:
        self._place, self._steps = place, steps
        self._lets: dict[str, Tokens] = {}
        self._tables: dict[str, _Table] = {}

    def statements(self, tokens: Tokens) -> _Table:
        for statement in filter(None, _split(tokens, ";")):
            match statement:
                case ["let", name, "=", *value]:
                    self._lets[_name(name)] = value
                case ["declare", _, ["(", *parameters]]:
                    self._lets |= {_name(one[0]): [] for one in _split(parameters, ",")}
                case [first, *_] if first != "set":
                    return self._pipeline(statement)
        raise ValueError

    def _pipeline(self, tokens: Tokens, table: _Table | None = None) -> _Table:
        stages = _split(tokens, "|")
        table = table or self._source(stages.pop(0))
        for operator, *rest in stages:
            self._steps.spend(len(table.listed) // 10 + 1)
            try:
                table = self._apply(table, operator, rest)
            except (IndexError, ValueError):
                shown = operator if isinstance(operator, str) and operator[0].isalpha() else "an operator"
                table = _Table(
                    self._steps.unknown(f"its KQL uses {shown} in a way that is not followed", table.rows)
                )
            if operator == "as":
                self._tables[_name(rest[-1])] = table
        return table

    def _source(self, tokens: Tokens) -> _Table:
        self._steps.spend()
        match tokens:
            case [["(", *inner]] | ["materialize", ["(", *inner]]:
                return self._pipeline(inner)
            case ["union", *rest]:
                return self._union([], rest)
            case ["range" | "print" | "datatable", _, *_]:
                return _Table(Rows())
            case [name] if _name(name) in self._lets or _name(name) in self._tables:
                if (name := _name(name)) in self._lets:  # inside it, its name is that of a stored table
                    self._tables[name] = self._pipeline(self._lets.pop(name))
                return self._tables[name]
            case [name]:
                return _Table(self._steps.rows(replace(self._place, path=(_name(name),), is_table=True)))
        return _Table(
            self._steps.rows(Computed(problem=Problem("its KQL reads a function", "sources_unknown")))
        )

    def _values(self, table: _Table, tokens: Tokens) -> Iterator[Any]:
        self._steps.spend(len(tokens) // 10 + 1)
        for before, token, after in zip([None, *tokens], tokens, [*tokens[1:], None], strict=False):
            if token == HOLE:
                yield Computed(problem=Problem("a part of its KQL is built at each refresh", "dynamic_sql"))
            elif isinstance(token, list) and ("|" in token or before == "toscalar"):
                yield self._whole(self._pipeline(token[1:]))
            elif isinstance(token, list):
                yield from self._values(table, token[1:]) if before != "dynamic" else ()
            elif _is_name(token) and before != "." and not (isinstance(after, list) and after[0] == "("):
                name = _name(token)
                if name in table.listed or not (name in self._lets or name in self._tables):
                    yield self._steps.column(table.rows, name)
                elif name in self._tables or "|" in self._lets[name]:
                    yield self._whole(self._source([token]))
                else:
                    yield from self._values(_Table(Rows()), self._lets[name])

    def _whole(self, table: _Table) -> Any:
        return (
            table.rows if table.is_open else [self._steps.column(table.rows, name) for name in table.listed]
        )

    def _field(self, table: _Table, name: str, tokens: Tokens, role: str) -> Field:
        is_plain = len(tokens) == 1 and role == "transformation"
        values = list(self._values(table, tokens))
        return self._steps.field(
            name, values, None if is_plain else _written(tokens), "" if is_plain else role
        )

    def _fields(self, table: _Table, tokens: Tokens, role: str = "transformation") -> Iterator[Field]:
        numbers = count(1)
        for item in filter(None, _split(tokens, ",")):
            names = []
            if item[1:2] == ["="]:
                given, item = item[0], item[2:]
                names = [_name(one) for one in (given[1::2] if isinstance(given, list) else [given])]
            match item:
                case ["arg_max" | "arg_min", ["(", first, *_] as inner] if role == "aggregation":
                    own = self._fields(table, [token for token in inner[1:] if token != "*"])
                    for at, one in enumerate(own):
                        yield Field(
                            names[at] if names[at:] else one.name,
                            uses=one.uses,
                            formula=one.formula,
                            language="m",
                        )
                    continue
                case [str(function), ["(", *inner]] if role == "aggregation" and not names:
                    ranks = [
                        f"_{one[0]}" for one in inner if isinstance(one, tuple) and "percentile" in function
                    ]
                    function = "percentile" if ranks else function.removeprefix("make_")
                    first = "" if function == "countif" else _default_name(_split(inner, ",")[0])
                    names = [f"{function}_{first or ''}{rank}" for rank in ranks or [""]]
            for name in names or [_default_name(item) or f"Column{next(numbers)}"]:
                made = self._field(table, name, item, role)
                yield (
                    made
                    if made.uses or role != "aggregation"
                    else self._steps.field(name, table.rows, "count()", role)
                )

    def _with(
        self, table: _Table, fields: list[Field], without: tuple[str, ...] = (), *conditions: Field
    ) -> _Table:
        kept = () if "*" in without else (name for name in table.listed if name not in without)
        listed = tuple(dict.fromkeys((*kept, *(one.name for one in fields))))
        rows = self._steps.after(table.rows, fields, without, conditions)
        return _Table(rows, listed, table.is_open and "*" not in without)

    def _apply(self, table: _Table, operator: Any, rest: Tokens) -> _Table:
        options = {}
        while rest[1:2] == ["="] and isinstance(rest[0], str) and _OPTIONS.fullmatch(rest[0]):
            options[rest[0]], rest = rest[2], rest[3:]
        if operator in _SAME_COLUMNS or (operator == "distinct" and rest == ["*"]):
            return table
        if not isinstance(operator, str) or HOLE in rest[:1]:
            raise ValueError
        if role := _DECIDING.get(operator):
            keys = [token for token in _split(rest, "by")[-1] if token not in ("first", "last")]
            return self._with(table, [], (), self._field(table, "", keys, role))
        match operator:
            case "extend" | "serialize" | "mv-expand":
                for item in _split(rest, ","):  # each may use those before it
                    table = self._with(table, list(self._fields(table, _split(item, "limit")[0])))
                return table
            case "project" | "distinct" | "project-keep" if operator == "project" or "*" not in rest:
                return self._with(table, list(self._fields(table, rest)), ("*",))
            case "project-away":  # what a wildcard takes away is merely left
                return self._with(
                    table, [], tuple(_name(one[0]) for one in _split(rest, ",") if len(one) == 1)
                )
            case "project-rename":
                olds = tuple(_name(one[2]) for one in _split(rest, ","))
                return self._with(table, list(self._fields(table, rest)), olds)
            case "summarize":
                return self._summarize(table, rest)
            case "parse" | "parse-where":
                source, pattern = _split(rest, "with")
                names = (
                    now
                    for before, now in zip([None, *pattern], pattern, strict=False)
                    if before != ":" and _is_name(now)
                )
                return self._with(
                    table,
                    [
                        self._field(table, _name(name), ["parse", ["(", *source]], "transformation")
                        for name in names
                    ],
                )
        return self._with_others(table, operator, rest, str(options.get("kind")))

    def _with_others(self, table: _Table, operator: str, rest: Tokens, kind: str) -> _Table:
        match operator:
            case "partition" if rest[-1][0] == "(":
                return self._pipeline(rest[-1][1:], table)
            case "union":
                return self._union([table], rest)
            case "join" | "lookup":
                other, keys = _split(rest, "on")
                return self._join(table, self._source(other), keys, kind)
        raise ValueError

    def _summarize(self, table: _Table, rest: Tokens) -> _Table:
        totals, keys, *_ = *_split(rest, "by"), []
        fields = [*self._fields(table, keys), *self._fields(table, totals, "aggregation")]
        keeps_all = any(isinstance(token, list) and ["*"] in _split(token[1:], ",") for token in totals)
        grouping = self._steps.field(
            "",
            list(self._values(table, [t for item in _split(keys, ",") for t in _split(item, "=")[-1]])),
            role="group_by",
        )
        return self._with(table, fields, () if keeps_all else ("*",), grouping)

    def _union(self, sides: list[_Table], rest: Tokens) -> _Table:
        while rest[1:2] == ["="] and rest[0] != "withsource":
            rest = rest[3:]
        sides += map(self._source, _split(rest, ","))
        listed = tuple(dict.fromkeys(name for side in sides for name in side.listed))
        return _Table(
            self._steps.combine([side.rows for side in sides]), listed, any(side.is_open for side in sides)
        )

    def _join(self, left: _Table, right: _Table, keys: Tokens, kind: str) -> _Table:
        """Of a name that both have, the right one's gains a 1."""
        steps, shared, on = self._steps, set(), []
        for key in (key for piece in _split(keys, ",") for key in _split(piece, "and")):
            named = (
                {str(key[0]): key[2], str(key[4]): key[6]} if key[1:] else {"$left": key[0], "$right": key[0]}
            )
            on += [
                steps.column(side.rows, _name(named.get(word)))
                for side, word in ((left, "$left"), (right, "$right"))
            ]
            shared.add(_name(named.get("$left")))
        joined = steps.field("", on, role="join")
        if "semi" in kind or "anti" in kind:
            return self._with(right if kind.startswith("right") else left, [], (), joined)
        if left.is_open and right.is_open:
            return _Table(
                steps.unknown("its KQL joins two tables whose columns are not listed", left.rows, right.rows)
            )
        shared |= set(left.listed)
        unsure = steps.unknown("its KQL joins a table whose columns are not listed", left.rows, right.rows)
        fields = [steps.field(name, steps.column(left.rows, name)) for name in left.listed]
        for name in right.listed:
            own = unsure if left.is_open and name not in shared else right.rows
            fields.append(steps.field(name + "1" * (name in shared), steps.column(own, name)))
        return self._with(right if right.is_open else left, fields, (), joined)
