"""MySQL runs what is in `/*!50001 … */`, and mysqldump defines every view so."""

import re

from harvester.dialects.lexicon import Lexicon
from harvester.scripts.lexer import opaque_tokens
from harvester.scripts.verbs import COMMON_VERBS

_VERSIONED = re.compile(r"/\*!([0-9]*+)(\s*+(\w*+).*)\*/", re.S)


def uncommented(text: str, lexicon: Lexicon) -> str:
    """The text as the server reads it."""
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
