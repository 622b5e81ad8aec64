"""What the canonical text of an edge's expression says."""

import re
from functools import lru_cache

_TOKEN = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|[(),;]|[^\s(),;'"]+""")
_BETWEEN_TERMS = frozenset({"AND", "OR", "NOT", ",", "CASE", "WHEN", "THEN", "ELSE", "END"})
_MIRRORED = {"=": "=", "<>": "<>", "<": ">", ">": "<", "<=": ">=", ">=": "<="}


@lru_cache(maxsize=4096)
def normal_form(expression: str | None) -> str | None:
    """For comparing only: `a = b` and `b = a` have the same."""
    if expression is None:
        return None
    ways: set[str] = set()
    levels: list[list[str]] = [[]]
    for token in [*_TOKEN.findall(expression), ";"]:
        if token == "(":
            levels.append([])
        elif token == ")" and len(levels) > 1:
            inner = _ordered(levels.pop())
            levels[-1].append(f"({inner})")
        elif token == ";":
            ways.add("(".join(map(_ordered, levels)))
            levels = [[]]
        else:
            levels[-1].append(token)
    return "; ".join(sorted(ways))


def _ordered(tokens: list[str]) -> str:
    done: list[str] = []
    term: list[str] = []
    for token in [*tokens, ","]:
        if token not in _BETWEEN_TERMS:
            term.append(token)
            continue
        signs = [place for place, word in enumerate(term) if word in _MIRRORED]
        if len(signs) == 1:
            term = min(term, [*term[signs[0] + 1 :], _MIRRORED[term[signs[0]]], *term[: signs[0]]])
        done += [*term, token]
        term = []
    return " ".join(done)


def outer_cast(expression: str | None) -> str | None:
    """The type, if the whole expression is one cast: `CAST(a AS INT) + CAST(b AS INT)` is not."""
    if not expression or not expression.startswith(("CAST(", "TRY_CAST(", "SAFE_CAST(")):
        return None
    depth, type_from = 0, None
    for token in list(_TOKEN.finditer(expression))[1:]:
        depth += (token[0] == "(") - (token[0] == ")")
        if depth == 0:
            is_whole = type_from and token.end() == len(expression)
            return expression[type_from : token.start()].strip() if is_whole else None
        if depth == 1 and token[0] == "AS":
            type_from = token.end()
    return None
