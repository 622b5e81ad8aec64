"""Keeps the parser's time linear over joins that have no condition.

After such a JOIN it reads all further ones, in case a later ON is meant for this one, and then starts again.
"""

from sqlglot.tokenizer_core import Token, TokenType

from harvester.dialects.base import words
from harvester.lineage.parsing.repairs import keyword, words_at

FEW = 6  # so many cost nothing worth mending

_NEEDS_NONE = words("CROSS NATURAL POSITIONAL ARRAY")
_BEFORE_JOIN = _NEEDS_NONE | words("INNER LEFT RIGHT FULL OUTER SEMI ANTI ASOF ANY GLOBAL")
_STARTS_CLAUSE = words("SELECT FROM WHERE HAVING QUALIFY UNION EXCEPT INTERSECT LIMIT VIEW") | {
    "GROUP BY",
    "ORDER BY",
}


def with_conditions(tokens: list[Token]) -> list[Token]:
    """Gives ON TRUE to each join that no ON or USING is meant for, if another join follows it."""
    texts = words_at(tokens, 0, len(tokens))
    ends: set[int] = set()
    # For each open bracket, the joins that wait for a condition: where the table of each ends, once known.
    levels: list[list[int | None]] = [[]]
    for at, word in enumerate(texts):
        waiting = levels[-1]
        if tokens[at - 1].token_type is TokenType.DOT:
            continue
        if word in ("(", "["):
            levels.append([])
        elif word in (")", "]") and len(levels) > 1:
            ends.update(filter(None, levels.pop()))
        elif word in _STARTS_CLAUSE:
            ends.update(filter(None, waiting))
            waiting.clear()
        elif word in ("ON", "USING"):
            del waiting[-1:]
        elif word in ("JOIN", ","):
            start = at
            while word == "JOIN" and texts[start - 1] in _BEFORE_JOIN and texts[start - 2] != ".":
                start -= 1
            if waiting and waiting[-1] is None:
                waiting[-1] = start
            if word == "JOIN" and _NEEDS_NONE.isdisjoint(texts[start:at]):
                waiting.append(None)
    ends.update(filter(None, levels[0]))
    always = keyword("ON"), keyword("TRUE")
    return [new for at, token in enumerate(tokens) for new in (*always * (at in ends), token)]
