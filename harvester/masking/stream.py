"""A skeleton as a list of tokens, in which a dotted name is one token, and what a scan notes about them."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from harvester.masking.literals import Use
from harvester.masking.skeleton import CLOSE, CUT, OPEN
from harvester.scripts.lexer import KEYWORDS

# A literal's token is its kind, its slot's number and CLOSE. These sort before every other token.
NUMBER, STRING, LOCATION, LAST_LITERAL = "\x03", "\x04", "\x05", "\x06"
QUOTE_OPEN, QUOTE_CLOSE = "\x07", "\x08"  # around a quoted name
PADDING = 4  # empty keys at the end, so that looking a little past either end is safe

_SLOT = re.compile(f"{OPEN}([^{CLOSE}]*){CLOSE}")
_PART = r"(?:[^\x00-\x05\x07-\x23%-/:-@\[-^`{-\x7f]+|\x07[^\x08]*\x08)"
_TOKEN = re.compile(
    rf"(?=\S)([@#]{{0,2}}+{_PART}(?:\.++{_PART})*+|[\x03-\x05][0-9]+\x02|::|:=|=>|[-#]>>?|\|[|>]|\S)", re.A
)
_NAME_START = re.compile(r"[@#]{0,2}[^\x00-\x05\x08-\x23%-@\[-^`{-\x7f]")
NAME_PART = re.compile(r"\x07([^\x08]*)\x08|([^.\x07]+)|(?<=\.)(?=\.)")
_SKIPPED = "+"  # a slot that stands for as many as its number says
_ROW = rf"\((?:[-,\s]|{OPEN}'?{CLOSE}|null|true|false|default)*+\)"
_FURTHER_ROWS = re.compile(
    rf"\s*insert into \S++ ?(?:\([^();]*+\))?\s*+values\s*+{_ROW}((?:,\s*+{_ROW})++)", re.I | re.A
)
_KINDS = {
    **dict.fromkeys(("--", "#", "//", "\\", "/*", CUT), " "),
    **dict.fromkeys(("'", '"', "$$", "e'", "E'"), STRING),
    **dict.fromkeys(("://", "@"), LOCATION),
    "": NUMBER,
}


class Stream:
    __slots__ = ("cut", "cut_touches", "is_ascii", "is_templated", "keys", "lists", "spaces", "texts")

    def __init__(self, skeleton: str) -> None:
        self.lists: set[int] = set()  # slots that hold a whole list of numbers
        self.cut = skeleton.endswith(f"{OPEN}{CUT}{CLOSE}")
        self.cut_touches = self.cut and skeleton[-6:-5].isalpha()  # as the quote in Ada's does
        self.is_ascii = skeleton.isascii()
        self.is_templated = "{%" in skeleton or "{#" in skeleton  # by Jinja, whose tags hold any words
        pieces = _SLOT.split(skeleton.removeprefix("\ufeff"))
        slot = -1
        for index in range(1, len(pieces), 2):
            slot, start = slot + 1, pieces[index]
            kind = _KINDS.get(start)
            if kind:
                token = kind if kind == " " else f"{kind}{slot}{CLOSE}"
            elif start[0] in '"`[':
                token = f"{QUOTE_OPEN}{start}{QUOTE_CLOSE}"
            elif start[0] == _SKIPPED:
                slot, token = slot + int(start[1:]) - 1, ""
            elif start[-1] == "(":
                token = f"{start}{NUMBER}{slot}{CLOSE})"
                self.lists.add(slot)
            else:
                token = start
            pieces[index] = token
        parts = _TOKEN.split("".join(pieces))
        self.texts = parts[1::2]
        self.spaces = parts[::2] + [""] * PADDING  # the white space before each token
        self.keys = [*map(str.upper, self.texts), *[""] * PADDING]


def without_further_rows(skeleton: str) -> str:
    """A short cut for a loader's INSERT, whose thousands of rows would all be scanned only to be dropped."""
    rows = _FURTHER_ROWS.match(skeleton)
    if not rows:
        return skeleton
    skipped = f"{OPEN}{_SKIPPED}{rows[1].count(OPEN)}{CLOSE}"
    return skeleton[: rows.start(1)] + skipped + skeleton[rows.end() :]


def slot_of(literal: str) -> int:
    return int(literal[1:-1])


def is_literal(key: str) -> bool:
    return "" < key < LAST_LITERAL


def is_name(key: str) -> bool:
    return key not in KEYWORDS and _NAME_START.match(key) is not None


@dataclass(slots=True)
class Frame:
    """The inside of a pair of brackets, or a statement's top level."""

    start: int
    opener: str = ""  # the word before the parenthesis, or the bracket
    is_query: bool = False  # clauses start here, as they do not in `extract(day from x)`
    clause: str = ""  # select, set, from, filter, by, values, drop, or empty
    argument: int = 0
    querying: bool = False  # within a query or a change of rows, as against DDL and options
    filtering: bool = False  # within a filter, at any depth
    in_values: bool = False
    subscript: bool = False
    pivoting: bool = False
    use: Use | None = None  # of every literal here
    # The frame whose current select item or assignment this is part of, and the one that it falls back to.
    owner: "Frame | None" = None
    outer_owner: "Frame | None" = None
    item_start: int = 0
    constants: list[int] | None = None  # of the current item


class TableName(NamedTuple):
    start: int
    end: int
    written: bool


class Item(NamedTuple):
    """A select item or an assignment that holds constants."""

    start: int
    end: int
    assigns: bool
    constants: list[int]


@dataclass(slots=True)
class Statement:
    start: int
    verb: str
    end: int = 0
    kind: str = ""  # of the object that it creates, alters or drops
    writes: bool = False
    merges: bool = False  # or inserts into several tables: its VALUES may read columns
    defines_view: bool = False
    expires: bool = False
    language: str = "SQL"
    top: int | None = None  # the place of the number after TOP, which matters once INTO has come
    object_end: int | None = None  # the last token of the latest `to_jsonb(t)` or `to_jsonb(t) - 'key'`
    tables: list[TableName] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)
    lists: list[tuple[int, int]] = field(default_factory=list)  # the brackets of each IN list and array
    rows: list[tuple[int, int]] = field(default_factory=list)  # and of each row of VALUES
