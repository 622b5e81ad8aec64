"""Formulas of BI tools as they may be stored: with no comments, and constants as in a view's SQL."""

import re
from collections.abc import Callable

from harvester.dialects import rules
from harvester.dialects.lexicon import NUMBER, quoted_rest
from harvester.masking.literals import MASKED_STRING
from harvester.masking.mask import as_counted
from harvester.scripts.lexer import string_literal

_DOUBLE, _SINGLE = '"' + quoted_rest('"'), "'" + quoted_rest("'")
_BRACKETS = r"\[[^\[\]]*+(?:\]\][^\[\]]*+)*+\]"


def _pattern(comment: str, name: str, string: str, value: str) -> re.Pattern[str]:
    """What a quote starts and nothing ends is hidden to the end."""
    return re.compile(
        rf"(?P<blank>(?:\s+|(?:{comment})[^\n]*|/\*.*?(?:\*/|\Z))+)|(?P<name>{name}|[^\W\d]\w*)"
        rf"""|(?P<string>{string})|(?P<value>{value}|["'].*)|(?P<number>{NUMBER})""",
        re.DOTALL,
    )


_LANGUAGES = {
    "tableau": _pattern("//", _BRACKETS, f"{_DOUBLE}|{_SINGLE}", r"\#[^#]*\#?"),
    "dax": _pattern("//|--", f"{_BRACKETS}|{_SINGLE}", _DOUBLE, r"(?!)"),
    "m": _pattern("//", rf"""\#{_DOUBLE}|\[[^\[\]"=/]*\]""", _DOUBLE, r"\#(?:date|time)\w*\([\d\s,.+-]*\)"),
}


def mask_formula(formula: str, language: str, keyed: Callable[[str], str] = str) -> str:
    """`keyed` is given each constant that is left."""
    lexicon = rules("").lexicon

    def masked(found: re.Match[str]) -> str:
        text = found[0]
        if found.lastgroup == "string":
            text = string_literal(text[1:-1].replace(text[0] * 2, text[0]), lexicon)
        elif found.lastgroup != "number":
            return {"blank": " ", "name": text}.get(found.lastgroup or "", MASKED_STRING)
        return keyed(as_counted(text, None, False, lexicon))

    return _LANGUAGES[language].sub(masked, formula).strip()
