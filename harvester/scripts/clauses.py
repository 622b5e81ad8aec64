"""Cuts text at the commas, brackets and keywords of its top level."""

from collections.abc import Container, Iterable, Iterator
from itertools import islice

from harvester.dialects.base import words
from harvester.dialects.lexicon import Lexicon
from harvester.scripts.lexer import Token, tokens

QUERY_STARTS = words("SELECT WITH")
NO_TOKEN = Token("", "", 0, 0)
_NESTED_TYPES = words("STRUCT ARRAY MAP TABLE RANGE")


class Perhaps(str):
    """A statement that may not run, or that sets only a part of a variable. It ends nothing."""

    __slots__ = ()


def top_level(sql: str, lexicon: Lexicon, position: int = 0) -> Iterator[Token]:
    """The tokens that no brackets enclose. The `<` and `>` of a type such as MAP<a, b> are brackets."""
    depth, angles, previous = 0, 0, ""
    for token in tokens(sql, lexicon, position):
        key = token.key
        if angles and key in (">", ">>"):
            angles, depth = max(angles - len(key), 0), depth - min(angles, len(key))
        depth -= key in (")", "]")
        if depth <= 0:
            yield token
        opens_type = key == "<" and previous in _NESTED_TYPES
        angles, depth, previous = angles + opens_type, depth + (opens_type or key in ("(", "[")), key


def closers(found: list[Token]) -> dict[int, int]:
    """For the place of each opening parenthesis, that of the one that closes it."""
    opened, pairs = [], {}
    for at, token in enumerate(found):
        if token.key == "(":
            opened.append(at)
        elif token.key == ")" and opened:
            pairs[opened.pop()] = at
    return pairs


def replaced(sql: str, changes: Iterable[tuple[int, int, str]]) -> str:
    """With new text for some stretches, which are in order. One inside another is passed over."""
    pieces, done = [], 0
    for start, end, text in changes:
        if start >= done:
            pieces += [sql[done:start], text]
            done = end
    return "".join(pieces) + sql[done:]


def first_keys(sql: str, lexicon: Lexicon, count: int) -> list[str]:
    keys = [token.key for token in islice(tokens(sql, lexicon), count)]
    return keys + [""] * (count - len(keys))


def cut(sql: str, lexicon: Lexicon, keys: Container[str]) -> tuple[str, str, str]:
    """As `str.partition`, at the first of some keywords or marks."""
    for token in top_level(sql, lexicon):
        if token.key in keys:
            return sql[: token.start].strip(), token.key, sql[token.end :].strip()
    return sql.strip(), "", ""


def items(listed: str, lexicon: Lexicon, separators: Container[str] = (",",)) -> list[str]:
    marks = [token for token in top_level(listed, lexicon) if token.key in separators]
    starts, ends = [0, *(mark.end for mark in marks)], [*(mark.start for mark in marks), len(listed)]
    return [item for start, end in zip(starts, ends, strict=True) if (item := listed[start:end].strip())]


def enclosed(sql: str, lexicon: Lexicon) -> str | None:
    """What is inside, if it is all one pair of parentheses."""
    outer = list(islice(top_level(sql, lexicon), 3))
    return sql[outer[0].end : outer[1].start].strip() if [t.key for t in outer] == ["(", ")"] else None


def first_names(listed: str, lexicon: Lexicon) -> list[str]:
    """Of each item in a list of columns or parameters."""
    return [token.text for item in items(listed, lexicon) for token in islice(tokens(item, lexicon), 1)]


def is_query(sql: str, lexicon: Lexicon) -> bool:
    return next((token.key for token in tokens(sql, lexicon) if token.key != "("), "") in QUERY_STARTS


def queries_in(expression: str, lexicon: Lexicon) -> list[str]:
    """The outermost subqueries."""
    found, depth, start = [], 0, 0
    previous = ""
    for token in tokens(expression, lexicon):
        if depth:
            depth += (token.key == "(") - (token.key == ")")
            if not depth:
                found.append(expression[start : token.start].strip())
        elif previous == "(" and token.key in QUERY_STARTS:
            depth, start = 1, token.start
        previous = token.key
    return found


def bare(name: str) -> str:
    """A variable's name without its sign or quotes."""
    return name.lstrip("@:").strip('"`[]')
