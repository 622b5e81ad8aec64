"""DAX, parsed as far as lineage needs: calls, variables and references. Operators are not ranked."""

import re
from dataclasses import dataclass, replace
from itertools import islice

from harvester_connectors.powerbi.m_syntax import MOST_TOKENS, Unreadable

_TOKEN = re.compile(
    r"""(?:\s+|(?://|--)[^\n]*|/\*.*?(?:\*/|\Z))*+((?:dt)?"(?:[^"]+|"")*+"?|'(?:[^']+|'')*+'?"""
    r"|\[(?:[^\]]+|\]\])*+\]?|\w+(?:\.\w+)*+|.|\Z)",
    re.DOTALL,
)
_ENDS = {"(": ")", "{": "}"}
_DEEPEST = 100


@dataclass(frozen=True, slots=True)
class Reference:
    """`'Sales'[Net]`, `[Net]`, or with no field a table or a variable."""

    table: str
    field: str | None = None
    is_quoted: bool = False
    level: str = ""  # `Year` in `Sales[Date].[Year]`


@dataclass(frozen=True, slots=True)
class Call:
    function: str  # in capitals; or `(`, `{` or `VAR`, whose arguments are names and values, then the result
    arguments: list["Expression"]


Expression = list[Reference | Call | str]  # text is a constant or an operator


def parse(text: str) -> Expression:
    tokens = [found[1] for found in islice(_TOKEN.finditer(text), MOST_TOKENS)]
    if tokens[-1]:
        raise Unreadable
    tokens.reverse()
    found = _expression(tokens, 0)
    if tokens[-1]:
        raise Unreadable
    return found


def references(text: str) -> Expression:
    """What can still be told of a formula that does not parse."""
    tokens = [found[1] for found in islice(_TOKEN.finditer(text), MOST_TOKENS)]
    pairs = zip(["", *tokens], tokens, strict=False)
    return [
        Reference(_name(a) if _is_name(a) else "", _name(b))
        for a, b in pairs
        if b[:1] == "[" and b[-1] == "]"
    ]


def _is_name(token: str) -> bool:
    return token[:1] == "'" or (
        token[:1].isidentifier() and token.upper() not in ("RETURN", "IN", "NOT") and '"' not in token
    )


def _name(token: str) -> str:
    end = {"[": "]", "'": "'", '"': '"'}.get(token[0])
    if end and (len(token) < 2 or token[-1] != end):
        raise Unreadable
    return token[1:-1].replace(end * 2, end) if end else token


def string_of(expression: Expression) -> str | None:
    first = expression[0] if len(expression) == 1 else None
    return _name(first) if isinstance(first, str) and first[0] == '"' else None


def _expression(tokens: list[str], depth: int) -> Expression:
    """`tokens` are in reverse, and their end is an empty one."""
    if depth > _DEEPEST:
        raise Unreadable
    found: Expression = []
    while (word := tokens[-1].upper()) not in ("", ",", ")", "}", "RETURN") and not (
        word == "VAR" and found[-1:] not in ([], [">"])
    ):
        if word == "VAR":
            found.append(_variables(tokens, depth + 1))
            continue
        token = tokens.pop()
        if token in _ENDS or (_is_name(token) and tokens[-1] == "("):
            end = _ENDS[token if token in _ENDS else tokens.pop()]
            arguments = [_expression(tokens, depth + 1)]
            while (separator := tokens.pop()) == ",":
                arguments.append(_expression(tokens, depth + 1))
            if separator != end:
                raise Unreadable
            found.append(Call(word, arguments))
        elif token == "." and tokens[-1][:1] == "[" and found and isinstance(found[-1], Reference):
            found[-1] = replace(found[-1], level=_name(tokens.pop()))
        elif token[0] == "[":
            found.append(Reference("", _name(token)))
        elif _is_name(token):
            field = _name(tokens.pop()) if tokens[-1][:1] == "[" else None
            found.append(Reference(_name(token), field, token[0] == "'"))
        else:
            _name(token)  # a string must end
            found.append(token)
    return found


def _variables(tokens: list[str], depth: int) -> Call:
    arguments: list[Expression] = []
    while (word := tokens.pop().upper()) == "VAR" and tokens[-2:-1] == ["="]:
        name, _ = tokens.pop(), tokens.pop()
        arguments += [[name], _expression(tokens, depth)]
    if word != "RETURN":
        raise Unreadable
    return Call("VAR", [*arguments, _expression(tokens, depth)])
