"""What a template shows of a literal whose value matters."""

import re
from hashlib import blake2b

from harvester.dialects.lexicon import Lexicon
from harvester.masking.credentials import clean_location, holds_credentials
from harvester.masking.literals import MASKED_NUMBER, MASKED_STEP, MASKED_STRING, Use, is_masked
from harvester.scripts.lexer import string_literal, string_value
from harvester.scripts.words import DATE_PARTS

_INTERVAL = re.compile(r"-?[0-9]{1,4} ?([A-Za-z]*)")
_NAME_PART = r'(?:[\w$#-]+|"[^"]+"|`[^`]+`|\[[^\]]+\])'
_NAME = re.compile(rf"@?{_NAME_PART}?(?:[.,] ?{_NAME_PART}?)*")
_FITS = {
    Use.NAME: _NAME,
    Use.SETTING: re.compile("search_path"),
    Use.SETTING_VALUE: _NAME,
    Use.TYPE: re.compile(r"(?=.*[\s<])[\w\s,:<>()`]+", re.S),
    Use.ALIAS: re.compile(r".{1,255}"),
    Use.PATTERN: re.compile(r".{1,255}"),
    # A path with a filter holds a value.
    Use.PATH: re.compile(r"(?!.*(?:\?|==|://))[^=<>]{1,255}"),
    Use.ORDINAL: re.compile(r"\.?[0-9]{1,4}"),
    Use.SIZE: re.compile(r"[0-9]{1,9}"),
    Use.ZERO: re.compile(r"0"),
    Use.TRUTH: re.compile(r"[012]"),
    Use.EXPIRY: re.compile(r"[0-9]{1,9}(?: [A-Za-z]+)?"),
}
_PLACE = re.compile(r"[/\\]|^@|\.[A-Za-z]\w*$|^[\w*-]+$")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_COMPACT_DATE = r"(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])(?:0[1-9]|[12][0-9]|3[01])"
_EPOCH = r"(?:1[4-9]|2[01])(?!0{6})[0-9]{8}(?:[0-9]{3}){0,3}(?:\.[0-9]+)?"
_MOMENT = re.compile(
    rf"""^(?: {_COMPACT_DATE}(?:[T_ ]?[0-9]{{2,9}}Z?)? | {_EPOCH} | 20[0-9]{{2}}[-/]?(?:0[1-9]|1[0-2])
            | [0-9]{{1,2}}:[0-9]{{2}}(?::[0-9.]+)?\ ?(?:[ap]m|z|[-+][0-9:]+)? | [0-9a-f]{{32}} )$
        | [0-9]{{4}}([-/.])[01]?[0-9]\1[0-3]?[0-9]
        | ^[0-3]?[0-9]([-/.])[0-3]?[0-9]\2[0-9]{{2}}(?:[0-9]{{2}})?\b
        | ^[0-3]?[0-9][-\ ]?{_MONTH}[-\ ,]*[0-9]{{2,4}}\b | ^{_MONTH}\ [0-3]?[0-9],?\ [0-9]{{4}}
        | [0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}""",
    re.I | re.X,
)
_SHOWN_NUMBER = re.compile(r"0e[0-9]{5}|[.e+-]*(?:[0-9][.e+-]*){1,4}", re.I)
_MASKED_BITS_ALREADY = re.compile(r"00|[01]{16}")


def is_number(literal: str) -> bool:
    return literal[0] in "0123456789."


def as_name(literal: str, use: Use, lexicon: Lexicon) -> str | None:
    """What stays of a literal that should name something. None if it does not."""
    if use is Use.BARE_LOCATION:
        return clean_location(literal).replace("'", "_")
    value = literal if is_number(literal) else string_value(literal, lexicon)
    if use is Use.LOCATION:
        cleaned = clean_location(value)
        if holds_credentials(cleaned) or not _PLACE.search(cleaned):
            return None
        return literal if cleaned == value else string_literal(cleaned, lexicon)
    if use is Use.VERBATIM:
        fits = not holds_credentials(value)
    elif use is Use.DATE_PART:
        fits = value.upper() in DATE_PARTS
    else:
        fits = use in _FITS and len(value) < 1000 and bool(_FITS[use].fullmatch(value))
    return literal if fits else None


def as_counted(literal: str, use: Use | None, bits: bool, lexicon: Lexicon) -> str:
    """Enough of a constant to see that it changed, and too little to tell what it was."""
    if is_number(literal):
        if _SHOWN_NUMBER.fullmatch(literal):
            return literal
        return MASKED_NUMBER if _MOMENT.search(literal) else f"0e{_digest(literal):05}"
    value = string_value(literal, lexicon)
    if bits:
        return literal if _MASKED_BITS_ALREADY.fullmatch(value) else f"'{_digest(value):016b}'"
    if looks_like_a_moment(value):
        return MASKED_STRING
    interval = _INTERVAL.fullmatch(value) if use in (Use.INTERVAL, Use.STEP) else None
    if is_masked(value) or (interval and interval[1].upper() in DATE_PARTS | {""}):
        return f"'{value}'"
    return MASKED_STEP if use is Use.STEP else f"'#{_digest(value):04x}'"


def looks_like_a_moment(value: str) -> bool:
    """A date, a time or a UUID, which differs from run to run while the logic stays."""
    return len(value) < 200 and _MOMENT.search(value) is not None


def _digest(value: str) -> int:
    return int.from_bytes(blake2b(value.encode(errors="replace"), digest_size=2).digest())
