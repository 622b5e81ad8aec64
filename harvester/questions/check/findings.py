"""A break or a warning, and the patterns that rules and waivers name places by."""

import re
from functools import cache

from harvester.names import plain
from harvester.questions.record import Record


class Finding(Record, frozen=True):
    system: str
    table_name: str | None  # None for SQL whose target is not known
    column_name: str | None
    reason: str
    detail: str  # a sentence
    related: tuple[str, ...] = ()  # the users of what would vanish, a tag's path, or a file
    waiver: str | None = None  # the reason that was given for letting it pass


def matches(pattern: str, table: str | None, column: str | None = None) -> bool:
    """As for owners and tags: any letter case, `*` is a wildcard, and a suffix from a dot on will do."""
    names = (table, f"{table}.{column}") if column else (table,)
    return table is not None and any(_compiled(pattern).fullmatch(f".{plain(name or '')}") for name in names)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    # Each piece but the last takes its first match and keeps it, so that many stars cannot backtrack.
    *pieces, last = map(re.escape, f".{plain(pattern)}".split("*"))
    return re.compile("".join(f"(?>.*?{piece})" for piece in pieces) + f".*{last}", re.DOTALL)
