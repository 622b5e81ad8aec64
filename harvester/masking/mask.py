"""SQL as it may be stored: a template with no comments, and placeholders for its literals."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from hashlib import blake2b
from itertools import takewhile
from typing import Literal

from harvester.dialects import rules
from harvester.dialects.lexicon import Lexicon
from harvester.masking.literals import MASKED_BITS, MASKED_NUMBER, MASKED_STEP, MASKED_STRING, Use, is_masked
from harvester.masking.metric_views import metric_view_query
from harvester.masking.plan import PATH_MARK, Hole, Plan, plan_of
from harvester.masking.secrets import clean_location, holds_credentials
from harvester.masking.skeleton import reduce
from harvester.names import starred, starred_location
from harvester.scripts.clauses import first_keys
from harvester.scripts.dynamic import head_of, is_plain_write
from harvester.scripts.lexer import DATE_PARTS, string_literal, string_value
from harvester.scripts.script import without_options
from harvester.scripts.split import MAX_QUOTING
from harvester.scripts.verbs import COMMON_VERBS

__all__ = ["MAX_TEXT_BYTES", "logic_of", "mask", "render"]

MAX_TEXT_BYTES = 4 << 20  # warehouses allow 1 MB

# Which literals stay as they are: none, those that count, or all.
Keeping = Literal["none", "counted", "all"]

_DIGITS = re.compile(r"[0-9]+")
_FIRST_WORD = re.compile(r"[\s(]*(?:<< ?\w+ ?>>\s*)?(\w*)")
_STARTS_BODY = COMMON_VERBS - {"CASE", "IF", "REPLACE", "TRUNCATE", "REPEAT", "GET"} | {""}
_VIEW = "CREATE VIEW v AS "  # in which every constant counts
_URL = re.compile(r"[A-Za-z0-9+.-]{1,20}://\S*")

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


def mask(
    sql: str, dialect: str, keep_literals: bool = False, *, written: bool = False, failed: bool = False
) -> str:
    """The template of `sql`.

    `written` says that the rows of a plain query go to a table, and `failed` that the warehouse refused it.
    """
    return _mask(sql, rules(dialect).lexicon, "all" if keep_literals else "none", written, failed, 0)


def logic_of(sql: str, dialect: str, *, written: bool = False) -> str:
    """A template that kept its literals, with only those that count. Analysing this shows no false change."""
    return _mask(sql, rules(dialect).lexicon, "counted", written, False, 0)


def _mask(
    sql: str,
    lexicon: Lexicon,
    keeping: Keeping,
    written: bool,
    failed: bool,
    depth: int,
    is_body: bool = False,
) -> str:
    skeleton, values = reduce(sql, lexicon)
    plan = plan_of(skeleton, lexicon, written, keeping == "all", failed, is_body)
    return render(plan, values, (), lexicon, keeping, depth)


def render(
    plan: Plan,
    values: Sequence[str] | Mapping[int, str],
    generated: Sequence[str],
    lexicon: Lexicon,
    keeping: Keeping,
    depth: int = 0,
) -> str:
    """Fill a plan's holes. `values` are by slot, and `generated` is what to write for each generated part."""
    if not plan.holes and PATH_MARK not in plan.pieces[0]:
        return plan.pieces[0]
    parts = [plan.pieces[0]]
    fill = partial(_fill, lexicon=lexicon, keeping=keeping, failed=plan.failed, depth=depth)
    for place, (hole, piece) in enumerate(zip(plan.holes, plan.pieces[1:], strict=True)):
        if hole.use is Use.CONTINUED:
            parts[-1] = piece
            continue
        if hole.use is Use.SQL:
            added = takewhile(
                lambda other: other.use is Use.CONTINUED,
                map(plan.holes.__getitem__, range(place + 1, len(plan.holes))),
            )
            text = fill(hole, _joined([values[other.slot] for other in (hole, *added)], lexicon))
        elif hole.use is Use.GENERATED:
            text = generated[hole.slot]
        elif hole.is_list:
            numbers = _DIGITS.findall(values[hole.slot])
            shown = numbers if hole.use or hole.counts or hole.kept else numbers[:1]
            text = ", ".join(fill(hole, number) for number in shown)
        elif hole.use is Use.SETTING_VALUE and parts[-2:-1] != ["'search_path'"]:  # any other may be a secret
            text = fill(hole._replace(use=None), values[hole.slot])
        elif hole.use is Use.CODE:
            names = (values[other.slot] for other in plan.holes if other.use is Use.NAME)
            is_sql = any(name.lower() in ("'sql'", "'plpgsql'") for name in names)
            text = fill(hole._replace(use=Use.BODY if is_sql else None), values[hole.slot])
        else:
            text = fill(hole, values[hole.slot])
        # A parser takes the sign after a digest for a part of its exponent.
        parts += text, " " * (piece.startswith(("+", "-")) and text.startswith("0e")) + piece
    template = "".join(parts)
    if PATH_MARK not in template:
        return template
    parts = template.split(PATH_MARK)
    parts[1::2] = map(starred_location, parts[1::2])
    return "".join(parts)


def _joined(literals: list[str], lexicon: Lexicon) -> str:
    if len(literals) == 1:
        return literals[0]
    return string_literal("".join(string_value(literal, lexicon) for literal in literals), lexicon)


def _fill(hole: Hole, literal: str, lexicon: Lexicon, keeping: Keeping, failed: bool, depth: int) -> str:
    if hole.use in (Use.SQL, Use.BODY) or (
        hole.use is Use.HELD and is_plain_write(string_value(literal, lexicon))
    ):
        return _quoted_sql(literal, lexicon, keeping, failed, depth, hole.use is Use.BODY) or hole.masked
    if hole.use is Use.YAML:
        query = metric_view_query(string_value(literal, lexicon))
        view = query and _mask(f"{_VIEW}{query}", lexicon, keeping, False, failed, depth + 1)
        return f"$$ {view.removeprefix(_VIEW)} $$" if view else hole.masked
    if hole.use and (name := as_name(literal, hole.use, lexicon)) is not None:
        return name
    if hole.kept:
        return _without_credentials(literal, lexicon) or hole.masked
    if not hole.counts:
        return hole.masked
    if keeping == "counted":
        value = literal if is_number(literal) else string_value(literal, lexicon)
        return hole.masked if looks_like_a_moment(value) else literal
    return as_counted(literal, hole.use, hole.masked == MASKED_BITS, lexicon)


def _without_credentials(literal: str, lexicon: Lexicon) -> str | None:
    if is_number(literal):
        return literal
    value = string_value(literal, lexicon)
    cleaned = _URL.sub(lambda url: clean_location(url[0]), value) if "://" in value else value
    if holds_credentials(cleaned):
        return None
    return literal if cleaned == value else string_literal(cleaned, lexicon)


def _quoted_sql(
    literal: str, lexicon: Lexicon, keeping: Keeping, failed: bool, depth: int, is_body: bool
) -> str | None:
    if depth >= MAX_QUOTING:
        return None
    text = without_options(string_value(literal, lexicon))
    # Snowflake's function may be a bare expression, which is masked as what a RETURN gives.
    is_expression = is_body and lexicon.colon_variables and not failed
    lead = "RETURN " * (is_expression and first_keys(text, lexicon, 1)[0] not in _STARTS_BODY)
    sql = _mask(lead + text, lexicon, keeping, False, failed, depth + 1, is_body)
    first = _FIRST_WORD.match(sql)
    if not first or first[1].upper() not in COMMON_VERBS:
        return None
    sql = sql.removeprefix(lead)
    if literal[0] == "$":
        tag = literal[: literal.index("$", 1) + 1]
        return f"{tag} {sql} {tag}"
    is_open = text[-1:].isspace() and not is_body and head_of(sql + " ").table != head_of(sql).table
    return string_literal(sql + " " * is_open, lexicon)  # the space shows that a table's name is whole


def is_number(literal: str) -> bool:
    return literal[0] in "0123456789."


def as_name(literal: str, use: Use, lexicon: Lexicon) -> str | None:
    """What stays of a literal that should name something. None if it does not."""
    if use is Use.BARE_LOCATION:
        return starred_location(clean_location(literal)).replace("'", "_")
    value = literal if is_number(literal) else string_value(literal, lexicon)
    if use is Use.LOCATION:
        cleaned = clean_location(value)
        if holds_credentials(cleaned) or not _PLACE.search(cleaned):
            return None
        cleaned = starred_location(cleaned)
        return literal if cleaned == value else string_literal(cleaned, lexicon)
    if use is Use.VERBATIM:
        fits = not holds_credentials(value)
    elif use is Use.DATE_PART:
        fits = value.upper() in DATE_PARTS
    else:
        fits = use in _FITS and len(value) < 1000 and bool(_FITS[use].fullmatch(value))
    if fits and use is Use.PATH and (key := starred(value)) != value:
        return string_literal(key, lexicon)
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
