"""Text in double quotes, where it may be a value: in a statement that failed, or with no dialect."""

from collections.abc import Iterator

from harvester.dialects.base import words
from harvester.masking.naming import follows_top
from harvester.masking.prose import SQL_WORDS
from harvester.masking.scan import Quoted, Scan
from harvester.masking.stream import QUOTE_CLOSE, QUOTE_OPEN, is_literal, is_name

_COMPARES = words("= < > LIKE ILIKE RLIKE REGEXP GLOB BETWEEN")
_OPERATORS = _COMPARES | words("+ - * / % || & | ^ ~ [ { := => -> ->> #> #>>")
_BEFORE_OPERAND = words(
    """SELECT DISTINCT ALL RETURNING CASE WHEN THEN ELSE AND OR NOT IN IS FROM FOR TO ESCAPE INTERVAL ZONE
    DATE TIME TIMESTAMP LIMIT OFFSET VALUES BOTH LEADING TRAILING SEPARATOR :"""
)
_BEFORE_TEXT = words("IMMEDIATE OUTFILE DUMPFILE INFILE INPATH")
_LISTS_COLUMNS = words(
    "USING EXCEPT EXCLUDE RENAME KEY UNIQUE CONFLICT INSERT SET INCLUDE BY OVER SORTKEY DISTKEY COLUMNS ADD"
)
_BEFORE_LISTED = words("AS ) WITH RECURSIVE REFERENCES USING")  # what has a list of columns after its name


def quoted_values(scan: Scan, failed: bool) -> Iterator[int]:
    keys = scan.stream.keys
    tables = {at: table.written for s in scan.statements for table in s.tables for at in range(*table[:2])}
    # A server that took `FROM "t"`, `t."a"` or `INTO t ("a")` reads double quotes as names.
    # Some fall back to a string, so the likeliest places of a value are still in doubt.
    names_are_quoted = not failed and any(
        QUOTE_OPEN + '"' in key and (at in tables or not _is_one_part(key)) for at, key in enumerate(keys)
    )
    alone = {
        at: place
        for at, place in scan.quoted.items()
        if (failed or keys[at][1] == '"') and _is_one_part(keys[at])
    }
    names_are_quoted |= not failed and any(
        place.start - 1 in tables and keys[at - 1] in "(," for at, place in alone.items()
    )
    for at, place in alone.items():
        if keys[at - 1] in _BEFORE_TEXT or (keys[at - 3], keys[at - 1]) == ("PREPARE", "FROM"):
            yield at
        if at in tables:
            continue
        is_likely = (
            keys[at - 1] in _COMPARES
            or keys[at - 1] == "DEFAULT"
            or place.opener in ("IN", "VALUE")
            or place.in_values
        )
        if names_are_quoted or keys[at][1] != '"':  # as `a` and [a] are, but for a slip
            if not is_likely or (names_are_quoted and _compares_columns(keys, at)):
                continue
        elif _is_column_if_valid(keys, at, place):
            yield from [at] * failed
            continue
        if _value_can_stand(scan, at, place, tables) and not _is_tested(keys, at):
            yield at


def strings_in_double_quotes(scan: Scan) -> Iterator[int]:
    """Those after T-SQL's `SET QUOTED_IDENTIFIER OFF`."""
    keys, is_off, is_named = scan.stream.keys, False, False
    values = set(quoted_values(scan, failed=True))
    for at, key in enumerate(keys):
        if is_named and key in ("ON", "OFF"):
            is_off, is_named = key == "OFF", False
        is_named |= key == "QUOTED_IDENTIFIER"
        if is_off and at in values and key[1] == '"':
            yield at


def in_foreign_quotes(keys: list[str]) -> Iterator[range]:
    """What stands between backticks, in a dialect that has no such quotes."""
    ticks = [at for at, key in enumerate(keys) if key == "`"]
    return (range(start, end + 1) for start, end in zip(ticks[::2], ticks[1::2], strict=False))


def _is_column_if_valid(keys: list[str], at: int, place: Quoted) -> bool:
    """A string is no use in `SUM("a")` or `ORDER BY "a"`."""
    is_listed = keys[at - 1] in ("(", ",")
    is_sorted_by = keys[at - 1] == "BY" or (is_listed and place.clause == "by")
    is_summed = is_listed and place.opener in ("SUM", "AVG") and not place.clause
    return place.querying and (is_sorted_by or is_summed) and keys[at + 1] not in ("(", ".")


def _compares_columns(keys: list[str], at: int) -> bool:
    """`JOIN "r" ON "a" = "b"` and `"a" > "b"`, as against `WHERE "email" = "ada"` and `"a" > "2026"`."""
    left = at - 2 - (keys[at - 2] in ("<", ">"))
    joins = keys[left - 1] == "ON" or keys[left - 2 : left] == ["ON", "("]
    orders = "".join(keys[left + 1 : at]) in ("<", ">", "<=", ">=")
    is_word = keys[at][2:-2].replace(" ", "_").isidentifier()
    return is_word and QUOTE_OPEN in keys[left] and (orders or (joins and keys[at - 1] == "="))


def _is_one_part(key: str) -> bool:
    return key[0] == QUOTE_OPEN and key.find(QUOTE_CLOSE) == len(key) - 1


def _value_can_stand(scan: Scan, at: int, place: Quoted, tables: dict[int, bool]) -> bool:
    keys = scan.stream.keys
    before, after = keys[at - 1], keys[at + 1]
    if (
        after in ("(", ".", "=>")
        or before in (".", "::", "AS", "COLLATE", "OVER", "BY")
        or keys[at + 1 : at + 3] == ["AS", "("]
    ):
        return False
    if before in ("(", ","):
        if place.clause in ("by", "from", "drop") or (place.clause == "set" and after == "="):
            return False
        return bool(place.clause) or (bool(place.opener) and not _lists_columns(keys, at, place, tables))
    if before == ":" and not scan.stream.spaces[at] and place.opener != "{":  # a key, as in v:"Name"
        return False
    if before in _OPERATORS or before in ("DEFAULT", "RETURN"):
        return True
    is_prefixed = not scan.stream.spaces[at] and before.isalpha()  # N"…"
    in_filter = place.clause in ("filter", "values") and before != "INDEX"
    return place.querying and (
        before in _BEFORE_OPERAND or in_filter or is_prefixed or follows_top(keys, at - 1)
    )


def _lists_columns(keys: list[str], at: int, place: Quoted, tables: dict[int, bool]) -> bool:
    earlier = keys[place.start - 2]
    if place.opener in _LISTS_COLUMNS or place.start - 1 in tables:
        return True
    if place.opener in ("ENUM", "VALUE", "AGAINST"):
        return False
    if is_name(place.opener) and earlier == ",":  # WITH a AS (…), b ("c") AS (…)
        closing = next((end for end in range(at, min(at + 400, len(keys))) if keys[end] == ")"), at)
        return keys[closing + 1 : closing + 3] == ["AS", "("] and keys[closing + 4] != ")"
    is_alias = is_name(earlier) and earlier not in SQL_WORDS
    return is_name(place.opener) and (
        earlier in _BEFORE_LISTED or is_alias or (earlier == "ON" and not place.querying)
    )


def _is_tested(keys: list[str], at: int) -> bool:
    """Nobody compares two constants, so in `"a" = 1` and `"a" IS NULL` it is a column."""
    if keys[at - 1] in _OPERATORS:
        return False
    after = [key for key in keys[at + 1 : at + 5] if key not in ("NOT", "!")] or [""]
    operand = next((key for key in after if key not in _COMPARES and key not in ("IN", "(")), "")
    is_constant = is_literal(operand) or operand in ("TRUE", "FALSE", "?")
    return after[0] == "IS" or ((after[0] in _COMPARES or after[0] == "IN") and is_constant)
