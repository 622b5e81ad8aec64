"""Tokens with their places in the text, and the keywords that are not verbs.

Any text has tokens, and finding them takes linear time.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from harvester.dialects.base import words
from harvester.dialects.lexicon import LOCATION_REST, NUMBER, Lexicon, quoted_rest
from harvester.scripts.verbs import COMMON_VERBS

_COMMENT_EDGE = re.compile(r"/\*|\*/")
_LINE = re.compile(r"[^\r\n]+")
_ESCAPE = re.compile(r"\\(.)|''|\"\"", re.S)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_STRING_START = re.compile(r"([A-Za-z]*)('''|\"\"\"|'|\"|\$[^$]*\$)")
_LETTER = r"[^\x00-\x40\[-^`{-\x7f]"  # also `_` and all that is not ASCII
_TAG = rf"\$(?:{_LETTER}(?:{_LETTER}|[0-9])*)?\$"

_VERSIONED = re.compile(r"/\*!([0-9]*+)(\s*+(\w*+).*)\*/", re.S)

_NO_COMMENT = re.compile(r"""\#(?:>>?|-)\ ?(?:'|\$|array\b) | \#\ "\?" """, re.I | re.X)
_BEFORE_TABLE = words("FROM JOIN INTO TABLE VIEW UPDATE INSERT DELETE MERGE USING EXISTS TRUNCATE .")
_CONDITIONS = words("WHERE ON HAVING QUALIFY BY")
_CLAUSES = _CONDITIONS | words("SELECT SET FROM TABLE INTO VALUES LIMIT ;")
# After the sign, one operand and perhaps an alias, where a comment would go on with more words.
_MAY_BE_OPERAND = re.compile(
    r"""(?:\#|//)>{0,2}\s*+(?:[-(,"] | [\w.]++\s*+(?:[-+*/%(),;<>=|#] | $
    | (?:as|from|and|or|when|then|else|end|is|in|between|where|group|order)\b
    | \w++\s*+(?:, | $ | from\b)))""",
    re.I | re.X,
)
_COLUMN_NUMBER = re.compile(r"#[0-9]+\s*(?:[-+*/,)]|$|as\b|from\b)", re.I)  # DuckDB's

# Objects whose definition is code that runs later.
ROUTINES = words("PROCEDURE PROC FUNCTION TASK TRIGGER EVENT ALERT MACRO PACKAGE")
# What may stand between CREATE and the kind of object.
MODIFIERS = words(
    """OR REPLACE ALTER REFRESH TEMP TEMPORARY TRANSIENT VOLATILE GLOBAL LOCAL PRIVATE UNLOGGED SECURE
    RECURSIVE EXTERNAL FOREIGN MATERIALIZED DYNAMIC ICEBERG HYBRID SNAPSHOT STREAMING LIVE MANAGED MULTISET
    SET FORCE AGGREGATE CONSTRAINT EDITIONABLE NONEDITIONABLE UNIQUE VIRTUAL INTERACTIVE"""
)

# Words that are not columns when they stand in an expression, nor tables or aliases after FROM.
KEYWORDS = words(
    """ALL AND ANY ARRAY AS ASC AT BETWEEN BOTH BY CASE CAST COLLATE CROSS CURRENT CURRENT_DATE CURRENT_TIME
    CURRENT_TIMESTAMP CURRENT_USER DEFAULT DESC DISTINCT DIV ELSE END ESCAPE EXCEPT EXISTS FALSE FETCH
    FILTER FOLLOWING FOR FROM FULL GROUP HAVING IF IGNORE ILIKE IN INNER INTERSECT INTERVAL INTO IS JOIN
    LATERAL LEADING LEFT LIKE LIMIT LOCALTIME LOCALTIMESTAMP MINUS NATURAL NOT NULL NULLS OFFSET ON ONLY OR
    ORDER OUTER OVER PARTITION PRECEDING QUALIFY REGEXP RESPECT RETURNING RIGHT RLIKE SELECT SESSION_USER
    SET SIMILAR SOME SYSDATE SYSTIMESTAMP THEN TO TOP TRAILING TRUE UNBOUNDED UNION USING VALUES WHEN WHERE
    WINDOW WITH WITHIN"""
)

TYPES = words(
    """BIGINT BIGNUMERIC BINARY BIT BOOL BOOLEAN BYTES CHAR CHARACTER DATE DATETIME DATETIME2 DATETIMEOFFSET
    DEC DECIMAL DOUBLE FLOAT INT INTEGER JSON JSONB NCHAR NUMBER NUMERIC NVARCHAR PRECISION REAL SMALLINT
    STRING TEXT TIME TIMESTAMP TIMESTAMP_LTZ TIMESTAMP_NTZ TIMESTAMP_TZ TIMESTAMPTZ TINYINT UUID VARBINARY
    VARCHAR VARCHAR2 VARYING VECTOR WITHOUT ZONE"""
)

_UNITS = "YEAR QUARTER MONTH WEEK DAY HOUR MINUTE SECOND MILLISECOND MICROSECOND NANOSECOND"
DATE_PARTS = words(
    f"""{_UNITS} {_UNITS.replace(" ", "S ")}S CENTURY DECADE MILLENNIUM EPOCH EPOCH_SECOND EPOCH_MILLISECOND
    DOW DOY ISODOW ISOWEEK ISOYEAR DAYOFWEEK DAYOFWEEKISO DAYOFMONTH DAYOFYEAR WEEKDAY WEEKOFYEAR WEEKISO
    YEAROFWEEK Y YY YYYY YR YRS Q QTR MM MON MONS W WK D DD H HH HR HRS M MI MIN MINS S SEC SECS MS US NS"""
)


class Token(NamedTuple):
    # word, name (quoted), string, number, location, mark, comment, command (psql's), or cut (unclosed)
    kind: str
    text: str
    start: int
    end: int
    key: str = ""  # what to compare with a keyword or a mark


def _strings(lexicon: Lexicon) -> Iterator[str]:
    if lexicon.escape_strings:
        yield r"\b[eE]'" + quoted_rest("'", backslash=True)
    if lexicon.raw_strings:
        yield r"\b[rR](?:'[^']*'|\"[^\"]*\")"
    if lexicon.q_strings:
        yield r"\b[nN]?[qQ]'(?:\[.*?\]|\(.*?\)|\{.*?\}|<.*?>|(?P<q>[^\[({<]).*?(?P=q))'"
    if lexicon.dollar_quotes != "none":
        yield rf"\B(?P<tag>{_dollar_start(lexicon)}).*?(?P=tag)"
    for quote in lexicon.string_quotes:
        if lexicon.triple_quotes:
            yield rf"{quote * 3}(?:[^{quote}\\]++|\\.|{quote}(?!{quote * 2}))*+{quote * 3}"
        yield (f"(?!{quote * 3})" if lexicon.triple_quotes else "") + quote + lexicon.string_rest(quote)


def _dollar_start(lexicon: Lexicon) -> str:
    return _TAG if lexicon.dollar_quotes == "tagged" else r"\$\$"


def opening_quote(lexicon: Lexicon) -> str:
    """The pattern for the start of any string or quoted name."""
    starts = [re.escape(quote) for quote in lexicon.string_quotes + lexicon.name_quotes]
    starts += [r"\b[eE]'"] * lexicon.escape_strings
    starts += [r"\b[rR]['\"]"] * lexicon.raw_strings
    starts += [r"\b[nN]?[qQ]'"] * lexicon.q_strings
    starts += [r"\B" + _dollar_start(lexicon)] * (lexicon.dollar_quotes != "none")
    return "|".join(starts)


@cache
def _opaque(lexicon: Lexicon) -> str:
    """The tokens inside which a semicolon or a keyword means nothing."""
    comments = "|".join(lexicon.line_comments)
    return (
        rf"(?P<comment>(?:{comments})[^\r\n]*|/\*)"
        + r"|(?P<command>\\)"
        + f"|(?P<string>{'|'.join(_strings(lexicon))})"
        + f"|(?P<name>{lexicon.quoted_name})"
        + f"|(?P<cut>(?:{opening_quote(lexicon)}).*)"
        + f"|(?P<location>(?:{lexicon.location_start}){LOCATION_REST})"
    )


@cache
def _any_token(lexicon: Lexicon) -> re.Pattern[str]:
    word = rf"[@#]{{0,2}}{_LETTER}(?:{_LETTER}|[0-9$])*"
    return re.compile(
        rf"{_opaque(lexicon)}|(?P<word>{word})|(?P<number>{NUMBER})|(?P<mark>:=|::|=>|<<|>>|\|\||\S)",
        re.S | re.A,
    )


@cache
def _opaque_or_semicolon(lexicon: Lexicon) -> re.Pattern[str]:
    # The look-ahead turns most characters away in one step.
    first = r"(?=[-;'\"`\[/#$\\:@]|[eErRqQnN][qQ]?['\"])"
    return re.compile(f"{first}(?:{_opaque(lexicon)}|(?P<mark>;))", re.S | re.A)


def _token(match: re.Match[str], lexicon: Lexicon) -> Token:
    text, kind, (start, end) = match.string, match.lastgroup or "", match.span()
    if match[0] == "/*":
        end = _comment_end(text, end, lexicon.nested_comments)
    elif kind == "command":
        starts_line = not text[max(0, start - 80) : start].rpartition("\n")[2].strip()
        line = _LINE.match(text, start) if lexicon.psql or starts_line else None
        kind, end = (kind, line.end()) if line else ("word", end)
    own = text[start:end]
    return Token(kind, own, start, end, own.upper() if kind == "word" else own if kind == "mark" else "")


def _comment_end(text: str, position: int, nested: bool) -> int:
    if not nested:
        end = text.find("*/", position)
        return len(text) if end < 0 else end + 2
    depth = 1
    for edge in _COMMENT_EDGE.finditer(text, position):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    return len(text)


def token_at(text: str, position: int, lexicon: Lexicon) -> Token:
    """The first token from `position` on, comments included. At the end of the text its kind is empty."""
    match = _any_token(lexicon).search(text, position)
    return _token(match, lexicon) if match else Token("", "", len(text), len(text))


def tokens(text: str, lexicon: Lexicon, position: int = 0) -> Iterator[Token]:
    """The tokens that mean something to the server."""
    search = _any_token(lexicon).search
    while match := search(text, position):
        token = _token(match, lexicon)
        position = token.end
        if token.kind not in ("comment", "command"):
            yield token


def opaque_tokens(text: str, lexicon: Lexicon, position: int = 0) -> Iterator[Token]:
    """Only semicolons, and what could hide one. This is several times quicker than `tokens`."""
    search = _opaque_or_semicolon(lexicon).search
    while match := search(text, position):
        token = _token(match, lexicon)
        position = token.end
        yield token


def string_value(literal: str, lexicon: Lexicon) -> str:
    """What a string literal says."""
    start = _STRING_START.match(literal)
    if not start:
        return literal
    prefix, quote = start[1].lower(), start[2]
    if len(quote) == 3 and quote[0] != "$" and not lexicon.triple_quotes:
        quote = quote[0]
    body = literal[len(prefix) + len(quote) : -len(quote)]
    if "q" in prefix:
        return body[1:-1]
    if quote[0] == "$" or "r" in prefix:
        return body
    doubled = "" if lexicon.triple_quotes else quote * 2
    if not (lexicon.backslash or prefix == "e"):
        return body.replace(doubled, quote)
    return _ESCAPE.sub(lambda m: _ESCAPED.get(m[1], m[1]) or (quote if m[0] == doubled else m[0]), body)


def string_literal(value: str, lexicon: Lexicon) -> str:
    if lexicon.backslash:
        return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
    return "'" + value.replace("'", "''") + "'"


def uncommented(text: str, lexicon: Lexicon) -> str:
    """The text as the server reads it: MySQL runs `/*!50001 … */`, and mysqldump defines every view so."""
    if lexicon.is_guess and ("#" in text or "//" in text):
        return _without_likely_comments(text, lexicon)
    if not lexicon.versioned_comments or "/*!" not in text:
        return text
    pieces: list[str] = []
    done = 0
    for token in opaque_tokens(text, lexicon):
        code = _VERSIONED.fullmatch(token.text) if token.kind == "comment" else None
        if code and (
            code[1] or code[3].upper() in COMMON_VERBS
        ):  # any other is a hint, or a note that must go
            pieces += text[done : token.start], code[2]
            done = token.end
    return " ".join([*pieces, text[done:]])


def _without_likely_comments(text: str, lexicon: Lexicon) -> str:
    """With no dialect, `#` and `//` start a comment, except in `FROM #t`, `#t.a` and `j #> '{a}'`."""
    pieces: list[str] = []
    done = position = 0
    clause, earlier, last = "", "", Token("", "", 0, 0)
    while (token := token_at(text, position, lexicon)).kind:
        position = token.end
        if text.startswith(("#", "//"), token.start) and not _NO_COMMENT.match(text, token.start):
            names_table = last.key in _BEFORE_TABLE or (last.key == "," and clause in ("FROM", "TABLE"))
            names_table |= last.key == "ON" and "index" in text[max(last.start - 200, 0) : last.start].lower()
            if text.startswith(".", token.end):  # #t.a
                names_table |= last.kind == "mark" or last.key in KEYWORDS
            if not (names_table and token.kind == "word"):
                line = _LINE.match(text, token.start) or [""]
                follows = last.kind in ("word", "name", "number") or last.key in (")", "]")
                follows &= (
                    last.key not in KEYWORDS
                    and earlier != "AS"
                    and text.find("\n", last.end, token.start) < 0
                )
                pieces += text[done : token.start], _in_place_of(line[0], clause, follows)
                done = position = token.start + len(line[0])
                continue
        if token.kind not in ("comment", "command"):
            clause, earlier, last = token.key if token.key in _CLAUSES else clause, last.key, token
    return "".join(pieces) + text[done:]


def _in_place_of(comment: str, clause: str, follows_operand: bool) -> str:
    """`a // b` may be a division. What stands for it then makes a gap of the filter, or of the statement."""
    if not (follows_operand and _MAY_BE_OPERAND.match(comment)) and not _COLUMN_NUMBER.match(comment):
        return ""
    return ' # "?" ' if clause in ("SELECT", "SET") else ' ^ "?" ' if clause in _CONDITIONS else ""
