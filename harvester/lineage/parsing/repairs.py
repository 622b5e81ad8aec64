"""Restates valid SQL that sqlglot refuses, in words that it knows and with the same lineage.

The compiled parser cannot be subclassed, so this works on tokens, and only after a parse has failed.
"""

from collections.abc import Callable, Mapping

from sqlglot.tokenizer_core import Token, TokenType
from sqlglot.tokens import Tokenizer

BINDINGS = "WITH_BINDINGS"  # the function that stands for WITH(a AS x, …, result)

# A repair looks at one place, and gives the tokens to put there and the place at which to go on.
Repair = Callable[[list[Token], int], tuple[list[Token], int] | None]


def keyword(text: str) -> Token:
    return Token(Tokenizer.KEYWORDS.get(text) or Tokenizer.SINGLE_TOKENS[text], text)


def words_at(tokens: list[Token], at: int, count: int) -> list[str]:
    quoted = (TokenType.STRING, TokenType.IDENTIFIER)
    return ["" if t.token_type in quoted else t.text.upper() for t in tokens[max(at, 0) : at + count]]


def closer(tokens: list[Token], at: int, stops: tuple[TokenType, ...] = ()) -> int:
    """The place of the bracket that closes the one that we are in, or of an earlier stop."""
    depth = 0
    for place in range(at, len(tokens)):
        kind = tokens[place].token_type
        depth += (kind is TokenType.L_PAREN) - (kind is TokenType.R_PAREN)
        if depth < 0 or (not depth and kind in stops):
            return place
    return len(tokens)


def _table_argument(tokens: list[Token], at: int) -> tuple[list[Token], int] | None:
    """f(TABLE t) is f((SELECT * FROM t))."""
    if words_at(tokens, at - 1, 1) not in (["("], [","], ["=>"]) or words_at(tokens, at + 1, 1) == ["("]:
        return None
    end = closer(tokens, at, (TokenType.COMMA,))
    query = [keyword(text) for text in ("(", "SELECT", "*", "FROM")]
    return [*query, *tokens[at + 1 : end], keyword(")")], end


def _model_argument(tokens: list[Token], at: int) -> tuple[list[Token], int] | None:
    """A MODEL or CONNECTION argument names no table."""
    if words_at(tokens, at - 1, 1) != ["("] or words_at(tokens, at + 1, 1) in ([","], [")"], ["."]):
        return None
    named = tokens[at + 1].token_type is TokenType.IDENTIFIER or words_at(tokens, at + 2, 1) in (["."], ["-"])
    return ([keyword("NULL")], closer(tokens, at, (TokenType.COMMA,))) if named else None


def _with_expression(tokens: list[Token], at: int) -> tuple[list[Token], int] | None:
    """WITH(a AS x, a + 1) is WITH_BINDINGS(a => x, a + 1)."""
    following = words_at(tokens, at + 1, 3)
    if following[:1] == ["("] and following[2:] == ["AS"]:
        end = closer(tokens, at + 2)
        inner = tokens[at + 2 : end]
        place = 0
        while words_at(inner, place + 1, 1) == ["AS"]:
            inner[place + 1] = keyword("=>")
            place = closer(inner, place, (TokenType.COMMA,)) + 1
        return [Token.var(BINDINGS), tokens[at + 1], *repair_all(inner, _REPAIRS)], end
    if following[:1] in (["AGGREGATION_THRESHOLD"], ["DIFFERENTIAL_PRIVACY"], ["ANONYMIZATION"]):
        return [], closer(tokens, at + 4) + 1 if following[1:2] == ["OPTIONS"] else at + 2
    if following[:2] == ["OFFSET", "AS"] and words_at(tokens, at + 4, 1) == ["("]:  # AS u (item, position)
        return [tokens[at], Token(TokenType.ORDINALITY, "ORDINALITY")], at + 2
    return _options(tokens, at)


def _decorator(tokens: list[Token], at: int) -> tuple[list[Token], int] | None:
    """t$20260101 is t."""
    if at and tokens[at - 1].end + 1 == tokens[at].start and at + 1 < len(tokens):
        return [], at + 2
    return None


def _time_travel(tokens: list[Token], at: int) -> tuple[list[Token], int] | None:
    """FOR SYSTEM_TIME AS OF x names the same table, and sqlglot wants it before the alias."""
    end = at + 1
    if words_at(tokens, end, 2) != ["AS", "OF"]:
        return None
    end += 3
    while end < len(tokens):
        word = words_at(tokens, end, 1)[0]
        if word == "(":
            end = closer(tokens, end + 1) + 1
        elif word in (".", "-", "+", "INTERVAL") or tokens[end - 1].token_type is TokenType.PARAMETER:
            end += {"INTERVAL": 3, ".": 2}.get(word, 1)
        elif tokens[end].token_type in (TokenType.STRING, TokenType.NUMBER):
            end += 1
        else:
            break
    return [], end


def _counted_from(tokens: list[Token], at: int) -> tuple[list[Token], int] | None:
    """NTH_VALUE(x, 2) FROM FIRST takes its values from the same column."""
    following = words_at(tokens, at + 1, 2)
    applies = following[:1] in (["FIRST"], ["LAST"]) and following[1:] in (["IGNORE"], ["RESPECT"], ["OVER"])
    return ([], at + 2) if applies else None


def _approximate(tokens: list[Token], at: int) -> tuple[list[Token], int] | None:
    return ([], at + 1) if words_at(tokens, at + 2, 1) == ["("] else None


def _options(tokens: list[Token], at: int) -> tuple[list[Token], int] | None:
    """OPTIONS (a = b) of MATCH_RECOGNIZE, and WITH (a = b) after a table."""
    following = words_at(tokens, at + 1, 3)
    return ([], closer(tokens, at + 2) + 1) if following[:1] + following[2:] == ["(", "="] else None


def _window_column(tokens: list[Token], at: int) -> tuple[list[Token], int] | None:
    """WINDOW is a name, unless a definition follows."""
    return (
        ([Token.var(tokens[at].text)], at + 1)
        if words_at(tokens, at + 2, 1) != ["AS"] or words_at(tokens, at + 1, 1) == ["."]
        else None
    )


def _resample(tokens: list[Token], at: int) -> tuple[list[Token], int] | None:
    """RESAMPLE (USING …) adds rows between those of its table."""
    return ([], closer(tokens, at + 2) + 1) if words_at(tokens, at + 1, 2) == ["(", "USING"] else None


def _watermark(tokens: list[Token], at: int) -> tuple[list[Token], int] | None:
    """WATERMARK ts DELAY OF INTERVAL 1 MINUTE only bounds a stream's state."""
    words = words_at(tokens, at, closer(tokens, at) - at)
    if "DELAY" not in words or words[(delay := words.index("DELAY")) + 1 : delay + 3] != ["OF", "INTERVAL"]:
        return None
    unit = "".join(words[delay + 4 : delay + 5]).removesuffix("S")
    return [], at + delay + 4 + (unit in ("SECOND", "MINUTE", "HOUR", "DAY", "WEEK"))


def _subset(tokens: list[Token], at: int) -> tuple[list[Token], int] | None:
    """SUBSET u = (a, b) of MATCH_RECOGNIZE names more rows of the same table."""
    end = at
    while words_at(tokens, end + 2, 2) == ["=", "("] and (end == at or words_at(tokens, end, 1) == [","]):
        end = closer(tokens, end + 4) + 1
    return ([], end) if end > at else None


def _prior(tokens: list[Token], at: int) -> tuple[list[Token], int] | None:
    """PRIOR x in a select list is the same column of another row."""
    is_item = words_at(tokens, at - 1, 1) in (["SELECT"], [","])
    return ([], at + 1) if is_item and words_at(tokens, at + 1, 1) not in ([","], ["AS"], ["FROM"]) else None


def _only(tokens: list[Token], at: int) -> tuple[list[Token], int] | None:
    """ONLY (t) is t."""
    if words_at(tokens, at - 1, 1) not in (["FROM"], ["JOIN"], [","]) or words_at(tokens, at + 1, 1) != ["("]:
        return None
    end = closer(tokens, at + 2)
    return tokens[at + 2 : end], end + 1


def _assignment(tokens: list[Token], at: int) -> tuple[list[Token], int] | None:
    """THEN @a := b is THEN (@a := b)."""
    if words_at(tokens, at + 1, 3)[::2] != ["@", ":="]:
        return None
    end = closer(tokens, at + 1, (TokenType.WHEN, TokenType.ELSE, TokenType.END))
    return [tokens[at], keyword("("), *tokens[at + 1 : end], keyword(")")], end


def _of_match(tokens: list[Token], at: int) -> tuple[list[Token], int] | None:
    """FINAL LAST(x) and RUNNING SUM(x), inside a measure, read the same column."""
    is_call = words_at(tokens, at + 2, 1) == ["("] and words_at(tokens, at - 1, 1) in (
        ["("],
        [","],
        ["+"],
        ["-"],
    )
    return ([], at + 1) if is_call else None


_REPAIRS: dict[str, Repair] = {
    "TABLE": _table_argument,
    "MODEL": _model_argument,
    "WITH": _with_expression,
    "$": _decorator,
    "FOR SYSTEM_TIME": _time_travel,
    "FOR SYSTEM TIME": _time_travel,
    "FROM": _counted_from,
    "APPROXIMATE": _approximate,
    "OPTIONS": _options,
    "WINDOW": _window_column,
    "RESAMPLE": _resample,
    "WATERMARK": _watermark,
    "SUBSET": _subset,
    "FINAL": _of_match,
    "RUNNING": _of_match,
    "PRIOR": _prior,
    "ONLY": _only,
    "THEN": _assignment,
    "ELSE": _assignment,
}


def repair_all(tokens: list[Token], repairs: Mapping[str, Repair]) -> list[Token]:
    mended: list[Token] = []
    at = 0
    while at < len(tokens):
        repair = repairs.get(words_at(tokens, at, 1)[0]) or repairs.get("")
        replacement, at = (repair and repair(tokens, at)) or ([tokens[at]], at + 1)
        mended += replacement
    return mended


def repaired(tokens: list[Token], dialects_own: Mapping[str, Repair]) -> list[Token] | None:
    """None if there is nothing to restate."""
    mended = repair_all(tokens, {**_REPAIRS, **dialects_own})
    same = len(mended) == len(tokens) and all(a is b for a, b in zip(mended, tokens, strict=True))
    return None if same else mended
