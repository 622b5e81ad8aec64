"""Restates PostgreSQL's own syntax in words that sqlglot reads rightly, with the same lineage."""

import re
from collections.abc import Iterator

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from harvester.dialects.base import words
from harvester.lineage.parsing.repairs import Repair, closer, keyword, repair_all, words_at
from harvester.lineage.parsing.tokens import CLOSES, OPENS, STRINGS, WRITTEN

_Restated = tuple[list[Token], int] | None

# In a call of SQL/JSON or SQL/XML, these come before a value, and those before words that are none.
_BEFORE_VALUE = words(", : DEFAULT PASSING VALUE")
_AFTER_VALUE = words(
    "ABSENT AS EMPTY ERROR FORMAT KEEP OMIT ON PRESERVE RETURNING STRIP UNKNOWN WITH WITHOUT"
)
_LEADING = words("CONTENT DOCUMENT VERSION")
_PLAIN_NAMES = {
    "JSON_ARRAY": "JSON_BUILD_ARRAY",
    "JSON_OBJECT": "JSON_BUILD_OBJECT",
    "JSON_OBJECTAGG": "JSON_OBJECT_AGG",
    "JSON_ARRAYAGG": "JSONB_AGG",
    "JSON": "JSON_PARSE",
}
_OPERATOR = re.compile(r"[-+*/<>=~!@#%^&|?]+")
_PLAIN_OPERATORS = words("+ - * / % ^ < > = <= >= <> != => || -> ->> #> #>> ?")
_BEFORE_OPERAND = words("( [ , SELECT WHERE AND OR NOT WHEN THEN ELSE BY ON HAVING DISTINCT")


def _split(tokens: list[Token]) -> Iterator[tuple[int, str]]:
    """The place and the word of each token outside brackets. A name after a dot or a cast has no word."""
    depth = 0
    for at, token in enumerate(tokens):
        depth -= token.token_type in CLOSES
        if not depth:
            is_name = at and tokens[at - 1].token_type in (TokenType.DOT, TokenType.DCOLON)
            yield at, "" if is_name else words_at(tokens, at, 1)[0]
        depth += token.token_type in OPENS


def _items(tokens: list[Token]) -> list[list[Token]]:
    commas = [at for at, word in _split(tokens) if word == ","]
    return [tokens[a + 1 : z] for a, z in zip([-1, *commas], [*commas, len(tokens)], strict=True)]


def _awaits_operand(tokens: list[Token], at: int) -> bool:
    before = words_at(tokens, at - 1, 1)[0] if at else "("
    return before in _BEFORE_OPERAND or bool(_OPERATOR.fullmatch(before) and before != "?")


def _values(inside: list[Token]) -> list[list[Token]]:
    """The expressions among a call's arguments, without the clauses around them."""
    values: list[list[Token]] = []
    start: int | None = 0
    for at, word in [*_split(inside), (len(inside), ",")]:
        following = words_at(inside, at + 1, 2)
        if at == start:
            if (
                word == "BY"
                or following[:1] == ["NO"]
                or (word in ("NAME", "STANDALONE") and _is_label(inside, at))
            ):
                start = at + 2 if word == "BY" else None
            elif word in _LEADING and _is_label(inside, at):
                start = at + 1
            elif word == "RETURNING":
                start = None
            continue
        if (start is not None and at < start) or (word != "," and _awaits_operand(inside, at)):
            continue
        ends = (word in _AFTER_VALUE and following[:1] != ["TIME"]) or (
            following[:1] == ["ON"]
            and word in ("NULL", "TRUE", "FALSE")
            and following[1:] != ["ON"]
            and words_at(inside, at - 1, 1) not in (["IS"], ["NOT"])
        )
        ends |= word == "BY" and following[:1] in (["REF"], ["VALUE"])
        if ends or word in _BEFORE_VALUE:
            values += [inside[start:at]] if start is not None else []
            start = None if ends or words_at(inside, at - 1, 2) == ["BY", "VALUE"] else at + 1
    return [value for value in values if value]


def _is_label(tokens: list[Token], at: int) -> bool:
    """Whether a word is a keyword before a value, and no column of that name."""
    after = words_at(tokens, at + 1, 1)
    known = _BEFORE_VALUE | _AFTER_VALUE | words(". :: [ IS NULL COLLATE") | {"ORDER BY"}
    return bool(after) and after[0] not in known and not _OPERATOR.fullmatch(after[0])


def _call(name: str, written: Token, values: list[list[Token]]) -> list[Token]:
    listed = [token for value in values for token in (keyword(","), *value)][1:]
    end = Token(TokenType.R_PAREN, ")", comments=[exp.SQLGLOT_ANONYMOUS])
    return [Token(TokenType.VAR, name, comments=[WRITTEN + written.text]), keyword("("), *listed, end]


def _with_clauses(tokens: list[Token], at: int) -> _Restated:
    """JSON_QUERY(doc, path PASSING n AS n RETURNING int ERROR ON ERROR) is JSON_QUERY(doc, path, n)."""
    if words_at(tokens, at + 1, 1) != ["("] or (at and tokens[at - 1].token_type is TokenType.DCOLON):
        return None
    name, end = tokens[at].text.upper(), closer(tokens, at + 2)
    inside = restated(tokens[at + 2 : end])
    own = dict(_split(inside))
    if own.get(0) in ("SELECT", "WITH"):
        last = next(
            (
                p
                for p, word in own.items()
                if word == "RETURNING" or (word, own.get(p + 1)) == ("FORMAT", "JSON")
            ),
            len(inside),
        )
        return _call("JSON_BUILD_ARRAY", tokens[at], [[keyword("("), *inside[:last], keyword(")")]]), end + 1
    if name == "JSON_OBJECT" and {":", "VALUE", "RETURNING"}.isdisjoint(own.values()):
        name = "JSON_OBJECT_OF"  # the older function, which takes arrays
    values = _values(inside)
    if name == "JSON_VALUE" and len(values) > 2:  # more than sqlglot allows it
        name = "JSON_VALUE_OF"
    return _call(_PLAIN_NAMES.get(name, name), tokens[at], values), end + 1


def _operand_end(tokens: list[Token], at: int) -> int:
    """Past one name, constant, call or bracket, with its casts."""
    end = at
    while end < len(tokens):
        kind = tokens[end].token_type
        if kind is TokenType.L_PAREN:
            end = closer(tokens, end + 1)
        elif (
            end > at
            and {kind, tokens[end - 1].token_type}.isdisjoint((TokenType.DOT, TokenType.DCOLON))
            and tokens[end - 1].token_type is not TokenType.DASH
        ):
            break
        end += 1
    return end


def _absolute(tokens: list[Token], at: int) -> _Restated:
    """`@ x` is ABS(x)."""
    if (
        not _awaits_operand(tokens, at)
        or _operator_end(tokens, at) > at + 1
        or (at and _operator_end(tokens, at - 1) > at and words_at(tokens, at - 1, 1) != ["="])
    ):
        return None
    end = _operand_end(tokens, at + 1)
    return _call("ABS", tokens[at], [restated(tokens[at + 1 : end])]), end


def _operator_end(tokens: list[Token], at: int) -> int:
    end = at
    while end < len(tokens) and _OPERATOR.fullmatch(words_at(tokens, end, 1)[0]):
        if end > at and tokens[end].start != tokens[end - 1].end + 1:
            break
        end += 1
    return end


def _operator(tokens: list[Token], at: int) -> _Restated:
    """Any run of signs is an operator, as extensions define them: `a <<= b` is `a OPERATOR(<<=) b`."""
    end = _operator_end(tokens, at)
    sign = "".join(token.text for token in tokens[at:end])
    if not sign or sign in _PLAIN_OPERATORS or sign.rstrip("+-?") in _PLAIN_OPERATORS - {"?"}:
        return (tokens[at:end], end) if sign else None
    if _awaits_operand(tokens, at):
        last = _operand_end(tokens, end)
        return _call("OPERATOR_OF", tokens[at], [tokens[end:last]]), last
    return [Token(TokenType.OPERATOR, "OPERATOR"), keyword("("), Token.var(sign), keyword(")")], end


def _using(tokens: list[Token], at: int) -> _Restated:
    """ORDER BY a USING < sorts by a. In JOIN … USING (a) AS j, the alias names nothing new."""
    if (end := _operator_end(tokens, at + 1)) > at + 1:
        return [], end
    end = closer(tokens, at + 2) + 1
    return (tokens[at:end], end + 2) if words_at(tokens, end, 1) == ["AS"] else None


def _at_local(tokens: list[Token], at: int) -> _Restated:
    zone = [tokens[at], Token.var("TIME"), Token.var("ZONE"), Token.string("local")]
    return (zone, at + 2) if words_at(tokens, at + 1, 1) == ["LOCAL"] else None


def _sample(tokens: list[Token], at: int) -> _Restated:
    """Which rows a sample takes is a matter of chance."""
    end = closer(tokens, at + 3) + 1
    return [], closer(tokens, end + 2) + 1 if words_at(tokens, end, 1) == ["REPEATABLE"] else end


def _predicate(tokens: list[Token], at: int) -> _Restated:
    """IS DOCUMENT and IS NFC NORMALIZED are tests of one value."""
    after = words_at(tokens, at + 1, 3)
    for word in ("DOCUMENT", "NORMALIZED"):
        if word in after and set(after[: after.index(word)]) <= words("NOT NFC NFD NFKC NFKD"):
            return [keyword("IS"), Token.string(word)], at + 2 + after.index(word)
    return None


def _table_function(tokens: list[Token], at: int) -> _Restated:
    """JSON_TABLE and XMLTABLE, with only what they read, and the names and paths of their columns."""
    end = closer(tokens, at + 2)
    inside = tokens[at + 2 : end]
    columns = next((place for place, word in _split(inside) if word == "COLUMNS"), None)
    if words_at(tokens, at + 1, 1) != ["("] or columns is None:
        return None
    values = [value for value in _values(inside[:columns]) if value[0].text.upper() != "XMLNAMESPACES"]
    if tokens[at].text.upper() == "XMLTABLE":
        items = _items(inside[columns + 1 :])
        for item in items:
            starts = [place for place, word in _split(item) if place and word in ("PATH", "DEFAULT", "NOT")]
            pieces = (item[a:z] for a, z in zip(starts, [*starts[1:], len(item)], strict=False))
            values += [piece[1:] for piece in pieces if piece[0].text.upper() != "NOT"]
        listed = [token for item in items for token in (keyword(","), item[0], keyword("TEXT"))][1:]
        body = [
            Token.string("?"),
            Token.var("PASSING"),
            *_call("CONCAT", tokens[at], values),
            Token.var("COLUMNS"),
            *listed,
        ]
    else:
        document = values[0] if len(values) < 3 else _call("CONCAT", tokens[at], [values[0], *values[2:]])
        body = [*document, keyword(","), _path(values[1]), *_json_columns(inside, columns)]
    return [*tokens[at : at + 2], *body, keyword(")")], end + 1


def _path(tokens: list[Token]) -> Token:
    return next((token for token in tokens if token.token_type in STRINGS), Token.string("?"))


def _json_columns(tokens: list[Token], at: int) -> list[Token]:
    listed: list[Token] = []
    for item in _items(tokens[at + 2 : closer(tokens, at + 2)]):
        places = {word: place for place, word in _split(item) if place}
        if item[0].text.upper() == "NESTED" and "COLUMNS" in places:
            item = [item[0], Token.var("PATH"), _path(item), *_json_columns(item, places["COLUMNS"])]
        elif "ORDINALITY" not in places:
            path = [Token.var("PATH"), _path(item[places["PATH"] :])] if "PATH" in places else []
            item = [item[0], keyword("TEXT"), *path]
        listed += [keyword(","), *item]
    return [tokens[at], keyword("("), *listed[1:], keyword(")")]


# sqlglot misreads these without failing.
_ALWAYS: dict[str, Repair] = {
    "@": _absolute,
    "IS": _predicate,
    **dict.fromkeys(
        words(
            """JSON JSON_ARRAY JSON_ARRAYAGG JSON_EXISTS JSON_OBJECT JSON_OBJECTAGG JSON_QUERY JSON_SERIALIZE
            JSON_VALUE XMLEXISTS XMLPARSE XMLPI XMLROOT XMLSERIALIZE"""
        ),
        _with_clauses,
    ),
}
MISREAD = frozenset(_ALWAYS) - {"IS"} | {"DOCUMENT", "NORMALIZED"}
AFTER_FAILURE: dict[str, Repair] = {
    "": _operator,  # at any token that has no repair of its own
    "COLLATION": lambda tokens, at: (
        ([tokens[at]], at + 2) if words_at(tokens, at + 1, 1) == ["FOR"] else None
    ),
    "AT": _at_local,
    "LATERAL": lambda tokens, at: ([], at + 1) if words_at(tokens, at + 1, 2) == ["ROWS", "FROM"] else None,
    "JSON_TABLE": _table_function,
    "OID": lambda tokens, at: ([keyword("INT")], at + 1) if words_at(tokens, at + 1, 1) == ["["] else None,
    "TABLESAMPLE": _sample,
    "USING": _using,
    "XMLTABLE": _table_function,
}


def restated(tokens: list[Token]) -> list[Token]:
    return repair_all(tokens, _ALWAYS)
