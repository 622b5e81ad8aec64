"""Error messages as they may be stored.

A warehouse puts values in its messages in any form, quoted or not, so only known words stay: those that
messages are made of, and the names in the statement's own template.
"""

import re
from functools import cache
from importlib.resources import files

MAX_MESSAGE = 1000

_PIECE = re.compile(
    r"""(?P<code>\b(?:line|position|character|pos)\ [0-9]{1,6}\b|\bat\ \[[0-9]{1,6}:[0-9]{1,6}\]
        | ^[0-9]{6}\ \([0-9A-Z]{5}\) | ^\[[A-Z]+(?:[_.][A-Z]+)+\] | \bSQLSTATE:?\ [0-9A-Z]{5}\b)
    | (?P<quoted>(?<!\w)'.*(?:'(?!\w)|$) | ".*(?:"|$) | `.*(?:`|$) | (?<==)\(.*)
    | (?P<word>[\w$]+(?:[-./:@?&=+%']+[\w$]+)*)
    | [^\x20-\x7e]""",
    re.X | re.S,
)
_QUOTED_NAME = re.compile(r"""(['"`])([\w$."-]{1,255}?)\1(?![\w.])""")
_NAME_PART = re.compile(r"[^\W\d][\w$]*")
_SEPARATORS = re.compile(r"[-.:\"]+")
_MASKS = re.compile(r"\?(?:[ ,]*\?)+")


@cache
def _vocabulary() -> frozenset[str]:
    return frozenset(files(__package__).joinpath("message_words.txt").read_text(encoding="utf-8").split())


def mask_message(text: str, template: str = "") -> str:
    """`template` is that of the statement that failed, whose names may then stay."""
    text = " ".join(text[:MAX_MESSAGE].split())
    names = set(_NAME_PART.findall(template.lower()))
    parts: list[str] = []
    position = 0
    while piece := _PIECE.search(text, position):
        shown, end = "?", piece.end()
        if piece.lastgroup == "quoted":
            shown, end = _quoted(piece, names)
        elif piece.lastgroup == "code" or piece[0].lower() in _vocabulary() or _is_named(piece[0], names):
            shown = piece[0]
        parts += text[position : piece.start()], shown
        position = end
    return _MASKS.sub("?", "".join(parts) + text[position:])


def _quoted(piece: re.Match[str], names: set[str]) -> tuple[str, int]:
    name = _QUOTED_NAME.match(piece.string, piece.start())
    if name:
        return (name[0] if _is_named(name[2], names) else f"{name[1]}?{name[1]}"), name.end()
    # A value may hold quotes, so all up to the last one goes.
    quote, text = piece[0][0], piece[0]
    if quote == "(":
        return "(?)", piece.end()
    return f"{quote}?{quote}", piece.start() + (
        text.rindex(quote) + 1 if text.count(quote) > 1 else len(text)
    )


def _is_named(name: str, names: set[str]) -> bool:
    return names.issuperset(_SEPARATORS.split(name.strip('"').lower()))
