"""The fields that a Tableau formula names, and what each does there."""

import re
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

Transform = Literal[
    "identity", "transformation", "aggregation", "filter", "join", "group_by", "sort", "conditional"
]

_PART = r"\[[^\[\]]*+(?:(?:\]\]|\[)[^\[\]]*+)*+\]"
NAME = re.compile(rf"{_PART}(?:\.{_PART})*+")
_PARTS = re.compile(_PART)
_TOKEN = re.compile(
    rf"""//[^\n]*|/\*.*?(?:\*/|\Z)|(?P<name>{NAME.pattern})|(?P<string>(?:"[^"]*+")++|(?:'[^']*+')++)"""
    r"""|\#[^#]*+\#|(?P<call>\w++)\s*+\(|(?P<word>\w++)|["'\[].*|(?P<mark>\S)""",
    re.DOTALL,
)
_AGGREGATE = re.compile(
    r"SUM|AVG|COUNTD?|MEDIAN|ATTR|STDEVP?|VARP?|PERCENTILE|CORR|COVARP?|COLLECT|TOTAL"
    r"|(?:WINDOW|RUNNING|RAWSQLAGG)_\w+"
)
# What the names after each of these words do: None is to give the value.
_TURNS: dict[str, Transform | None] = {
    **dict.fromkeys(("ELSEIF", "WHEN"), "conditional"),
    **dict.fromkeys(("FIXED", "INCLUDE", "EXCLUDE", "PARTITION"), "group_by"),
    **dict.fromkeys(("THEN", "ELSE", ":", ",")),
}
_KEYWORDS = {*_TURNS, "IF", "CASE", "END", "AND", "OR", "NOT", "IN", "NULL", "TRUE", "FALSE"}


class Mention(NamedTuple):
    parts: tuple[str, ...]
    transform: Transform
    sql: str | None = None  # in place of a name: what RAWSQL passes to the warehouse


@dataclass(slots=True)
class _Open:
    """A bracket, an IF or a CASE that has not yet ended."""

    word: str
    outer: "_Open | None" = None
    deciding: Transform | None = None
    commas: int = 0
    is_aggregated: bool = False

    def aggregates(self) -> bool:
        """MIN of two values does not."""
        return bool(_AGGREGATE.fullmatch(self.word)) or (self.word in ("MIN", "MAX") and not self.commas)


def parts_of(name: str) -> tuple[str, ...]:
    """`[a].[b]]c]` is `a` and `b]c`."""
    if not NAME.fullmatch(name):
        return (name,)
    return tuple(part[1:-1].replace("]]", "]") for part in _PARTS.findall(name))


def renamed(formula: str, rename: Callable[[tuple[str, ...]], tuple[str, ...]]) -> str:
    def written(token: re.Match[str]) -> str:
        if token.lastgroup != "name":
            return token[0]
        # A bracket inside a name would hide its end from masking.
        return ".".join(
            f"[{part.replace('[', '(').replace(']', ')')}]" for part in rename(parts_of(token[0]))
        )

    return _TOKEN.sub(written, formula)


def mentions(formula: str, fields: Container[str] = ()) -> Iterator[Mention]:
    """One of `fields` may be named without brackets."""
    if NAME.fullmatch(formula.strip()):
        yield Mention(parts_of(formula.strip()), "identity")
        return
    found: list[tuple[tuple[str, ...], str | None, _Open, Transform | None]] = []
    opened = [at := _Open("")]
    for token in _TOKEN.finditer(formula):
        kind = token.lastgroup
        text = token[kind] if kind else ""
        word = text.upper()
        if kind == "name" or (kind == "word" and word not in _KEYWORDS and text in fields):
            found.append((parts_of(text), None, at, at.deciding))
        elif kind == "string" and at.word.startswith("RAWSQL") and not at.commas:
            found.append(((), text[1:-1].replace(text[0] * 2, text[0]), at, at.deciding))
        elif word in ("IF", "CASE", "{"):
            opened.append(at := _Open(word, at, at.deciding or (None if word == "{" else "conditional")))
        elif at.outer and word in (")", "}", "END"):
            at = at.outer
        elif at.outer and word in _TURNS:
            at.commas += word == ","
            if word != "," or at.word == "IIF":
                at.deciding = at.outer.deciding or _TURNS[word]
        if kind == "call" or word == "(":
            opened.append(at := _Open(word, at, at.deciding or ("conditional" if word == "IIF" else None)))
    for one in opened:
        one.is_aggregated = one.aggregates() or bool(one.outer and one.outer.is_aggregated)
    for parts, sql, where, deciding in found:
        yield Mention(parts, deciding or ("aggregation" if where.is_aggregated else "transformation"), sql)
