"""A statement's skeleton: its text with a slot in place of each literal and comment.

One regular expression makes it, so DuckDB can do so for a whole log. All masking decisions are made from the
skeleton alone, which is why statements may be grouped by it without changing any answer.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from harvester.dialects.lexicon import LOCATION_REST, NUMBER, Lexicon, quoted_rest
from harvester.scripts.lexer import opening_quote, token_at, uncommented

# A slot is OPEN, the start of what stood there, and CLOSE. A number's start is left out.
OPEN, CLOSE = "\x01", "\x02"
GENERATED = "\x06"  # in place of the generated part of a name
CUT = "cut"  # the slot of a quote or comment that never ends
REWRITE = OPEN + r"\1\2\3\4\5\6\7\8" + CLOSE + r"\9"

_RESERVED = r"\x00-\x08"
_RESERVED_CHARACTER = re.compile(f"[{_RESERVED}]")
_NEVER = r"[^\x00-\x{10ffff}]"
_SPACE = r"[ \t\r\n]*"
_HARD_ENDS = (*"'\"`[$*", *map(chr, (0, 1, *range(3, 9))), CLOSE * 2)
_TRIPLE_QUOTES = tuple(f"{OPEN}{quote}{CLOSE}{OPEN}" for quote in "'\"")


_HEX = "[0-9a-fA-F]"
# For RE2, on a skeleton, where the only digits left are those in names. The first group is what stays.
GENERATED_PART = (
    rf"(_|[\"`\[.])(?:{_HEX}{{8}}(?:[-_]{_HEX}{{4}}){{3}}[-_]{_HEX}{{12}}|[0-9]{{4}}_[0-9]{{2}}_[0-9]{{2}}"
    rf"|{_HEX}{{8,}}\b|[0-9]{{6,}})|([A-Za-z])[0-9]{{6,}}"
)
_MARKER = re.compile(r"__(Gen|GEN|gen)([1-9][0-9]{0,3})__")


def bind_names(text: str, names: Sequence[str] | None) -> str:
    """Put the values back. A marker whose case was folded gives its value folded likewise."""
    if not names:
        return text

    def value(marker: re.Match[str]) -> str:
        if int(marker[2]) > len(names):
            return marker[0]
        name = names[int(marker[2]) - 1]
        return name if marker[1] == "Gen" else name.upper() if marker[1] == "GEN" else name.lower()

    return _MARKER.sub(value, text)


@cache
def skeleton_pattern(lexicon: Lexicon) -> str:
    """For RE2, with `REWRITE`. It gives up on what it cannot read safely: see `needs_lexer`."""
    # Ordinals and parameters stay, so that most queries have no slot whose value matters.
    kept = [
        lexicon.quoted_name.replace("[^", f"[^{_RESERVED}"),
        r"\b(?:group by|order by|GROUP BY|ORDER BY) [0-9]{1,2}(?:, ?[0-9]{1,2})*\b",
        *[r"\$[0-9]{1,4}\b"] * (not lexicon.money_literals),
    ]
    # A list is one slot, so that its length makes no new skeleton.
    numbers = rf"[0-9]+(?:,{_SPACE}[0-9]+)*"
    comments = "|".join(lexicon.line_comments + (r"\\",) * lexicon.psql)
    comment_rest = r"(?:[^*/]|\*+[^*/]|/+[^*/])*(?:\*+/)" if lexicon.nested_comments else r".*?\*/"
    if lexicon.versioned_comments:  # those are left to `reduce`
        comment_rest = r"(?:[^!].*?)??\*/"
    if '"' in lexicon.string_quotes:
        other_string = '(")' + lexicon.string_rest('"')
    else:
        other_string = rf"({_NEVER})" if lexicon.dollar_quotes == "none" else r"\B(\$\$).*?\$\$"
    escape_string = r"\b([eE]')" + quoted_rest("'", backslash=True)
    return "(?s)" + "|".join(
        [
            f"({'|'.join(kept)})",
            rf"\b((?:in|IN) ?\(){numbers}\)",
            rf"({comments})[^\r\n]*",
            rf"(/\*){comment_rest}",
            "(')" + lexicon.string_rest("'"),
            other_string,
            escape_string if lexicon.escape_strings else f"({_NEVER})",
            f"({lexicon.location_start})" + LOCATION_REST.replace("[^", f"[^{_RESERVED}"),
            NUMBER,
            rf"(/\*|[{_RESERVED}]|{opening_quote(lexicon)}{'|#|//' * lexicon.is_guess}).*",
        ]
    )


def needs_lexer(skeleton: str, lexicon: Lexicon) -> bool:
    """Whether RE2 met a nested comment, a rare kind of string or comment, or text that is cut off."""
    return skeleton.endswith(_HARD_ENDS + ("#", "//") * lexicon.is_guess) or (
        lexicon.triple_quotes and any(quotes in skeleton for quotes in _TRIPLE_QUOTES)
    )


@cache
def _python_pattern(lexicon: Lexicon) -> re.Pattern[str]:
    pattern = skeleton_pattern(replace(lexicon, is_guess=False))  # `uncommented` has dealt with that
    pattern = pattern.removeprefix("(?s)").replace(_NEVER, "(?!)")
    pattern = pattern.removesuffix(".*")  # the lexer takes over from there
    # The look-ahead turns most characters away in one step.
    first = r"(?=[-0-9'\"`\[/#$\\:@.]|\b(?:[eErRqQnN][qQ]?['\"]|in|IN|gr|or|GR|OR))"
    return re.compile(f"{first}(?:{pattern})", re.S | re.A)


def printable(text: str) -> str:
    """Without the control characters that skeletons use."""
    return _RESERVED_CHARACTER.sub(" ", text)


def reduce(text: str, lexicon: Lexicon) -> tuple[str, list[str]]:
    """The skeleton of any text, and what stood in each slot."""
    text = uncommented(printable(text), lexicon)
    search, position = _python_pattern(lexicon).search, 0
    pieces, values = [], []
    while match := search(text, position):
        start, end = match.span()
        kind = match[match.lastindex] if match.lastindex else ""
        if match.lastindex == 9 or (lexicon.triple_quotes and text.startswith(("'''", '"""'), start)):
            token = token_at(text, start, lexicon)
            closed = token.kind == "string" or (token.kind == "comment" and token.text[2:].endswith("*/"))
            kind, end = ("'" if token.kind == "string" else "/*") if closed else CUT, token.end
        pieces.append(f"{text[position:start]}{OPEN}{kind}{CLOSE}")
        values.append(text[start:end])
        position = end
    return "".join(pieces) + text[position:], values
