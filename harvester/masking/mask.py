"""SQL as it may be stored: a template with no comments, and placeholders for its literals."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal

from harvester.dialects import rules
from harvester.dialects.lexicon import Lexicon
from harvester.masking.credentials import clean_location, holds_credentials
from harvester.masking.holes import as_counted, as_name, is_number, looks_like_a_moment
from harvester.masking.literals import MASKED_BITS, Use
from harvester.masking.messages import mask_message
from harvester.masking.plan import Hole, Plan, plan_of
from harvester.masking.skeleton import reduce
from harvester.scripts.held import is_plain_write
from harvester.scripts.lexer import string_literal, string_value
from harvester.scripts.split import MAX_QUOTING
from harvester.scripts.verbs import COMMON_VERBS

__all__ = ["MAX_TEXT_BYTES", "logic_of", "mask", "mask_message", "render"]

MAX_TEXT_BYTES = 4 << 20  # warehouses allow 1 MB

# Which literals stay as they are: none, those that count, or all.
Keeping = Literal["none", "counted", "all"]

_DIGITS = re.compile(r"[0-9]+")
_FIRST_WORD = re.compile(r"[\s(]*(?:<<\w+>>\s*)?(\w*)")
_URL = re.compile(r"[A-Za-z0-9+.-]{1,20}://\S*")


def mask(sql: str, dialect: str, keep_literals: bool = False, *, written: bool = False) -> str:
    """The template of `sql`. `written` says that the rows of a plain query go to a table."""
    return _mask(sql, rules(dialect).lexicon, "all" if keep_literals else "none", written, 0)


def logic_of(sql: str, dialect: str, *, written: bool = False) -> str:
    """A template that kept its literals, with only those that count. Analysing this shows no false change."""
    return _mask(sql, rules(dialect).lexicon, "counted", written, 0)


def _mask(sql: str, lexicon: Lexicon, keeping: Keeping, written: bool, depth: int) -> str:
    skeleton, values = reduce(sql, lexicon)
    plan = plan_of(skeleton, lexicon, written, keep_literals=keeping == "all")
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
    parts = [plan.pieces[0]]
    for hole, piece in zip(plan.holes, plan.pieces[1:], strict=True):
        if hole.use is Use.GENERATED:
            text = generated[hole.slot]
        elif hole.is_list:
            numbers = _DIGITS.findall(values[hole.slot])
            shown = numbers if hole.use or hole.counts or hole.kept else numbers[:1]
            text = ", ".join(_fill(hole, number, lexicon, keeping, depth) for number in shown)
        elif hole.use is Use.SETTING_VALUE and parts[-2:-1] != ["'search_path'"]:  # any other may be a secret
            text = _fill(hole._replace(use=None), values[hole.slot], lexicon, keeping, depth)
        else:
            text = _fill(hole, values[hole.slot], lexicon, keeping, depth)
        parts += text, piece
    return "".join(parts)


def _fill(hole: Hole, literal: str, lexicon: Lexicon, keeping: Keeping, depth: int) -> str:
    if hole.use is Use.SQL or (hole.use is Use.HELD and is_plain_write(string_value(literal, lexicon))):
        return _quoted_sql(literal, lexicon, keeping, depth) or hole.masked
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


def _quoted_sql(literal: str, lexicon: Lexicon, keeping: Keeping, depth: int) -> str | None:
    if depth >= MAX_QUOTING:
        return None
    sql = _mask(string_value(literal, lexicon), lexicon, keeping, False, depth + 1)
    first = _FIRST_WORD.match(sql)
    if not first or first[1].upper() not in COMMON_VERBS:
        return None
    if literal[0] == "$":
        tag = literal[: literal.index("$", 1) + 1]
        return f"{tag} {sql} {tag}"
    return string_literal(sql, lexicon)
