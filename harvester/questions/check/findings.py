"""Breaks and warnings, and the waivers by which someone accepts a break until a day."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatchcase
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

from harvester.config import Config
from harvester.errors import HarvesterError
from harvester.names import plain, split
from harvester.questions.records import Place, Record
from harvester.settings import load_yaml
from harvester.times import parse_time

RULES = ("still_used", "still_read", "forbidden_tag", "contract", "not_understood", "broken_chart")
_REPORT_RULES = ("break", "failure", "gap", "orphan")
_REQUIRED = ("name", "reason", "expires")
_FORM = "A waiver is `- {name: TABLE.COLUMN, reason: WHY, expires: 2027-01-31}`, and may name one `rule`."


class Finding(Record, frozen=True):
    system: str
    table_name: str | None  # None for SQL whose target is not known
    column_name: str | None
    field: str | None
    reason: str
    detail: str  # a sentence
    related: tuple[str, ...] = ()  # the users of what would vanish, a tag's path, or a file
    waiver: str | None = None  # the reason that was given for letting it pass
    dashboards: tuple[str, ...] = ()  # the titles of those that it reaches


def matches(pattern: str, table: str | None, column: str | None = None, field: str | None = None) -> bool:
    """As for owners and tags: any letter case, `*` is a wildcard, and a suffix from a dot on will do."""
    parts = [table, *([column] if column else [])]
    if field and not pattern.endswith(".*"):  # `raw.*` means a schema, and no column of that name
        parts += split(field)
    names = accumulate(f".{plain(part or '')}" for part in parts)
    return table is not None and any(map(_compiled(pattern).fullmatch, names))


def may_hold_match(pattern: str, place: Place) -> bool:
    """Whether a pattern names a field within a place, for which what is in the place may end up there."""
    keys = split(pattern)
    starts = (".".join(keys[:cut]) for cut in range(2, len(keys)) if "*" not in keys[cut - 1])
    return bool(place.column_name) and any(
        _compiled(start).fullmatch(f".{plain(place.name)}") for start in starts
    )


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    # Each piece but the last takes its first match and keeps it, so that many stars cannot backtrack.
    *pieces, last = map(re.escape, f".{plain(pattern)}".split("*"))
    return re.compile("".join(f"(?>.*?{piece})" for piece in pieces) + f".*{last}", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Waiver:
    name: str  # a pattern of tables or columns, or for SQL that is not understood also its file
    reason: str
    expires: date  # the last day on which it holds
    rule: str | None = None

    def covers(self, finding: Finding) -> bool:
        names_file = finding.reason == "not_understood" and any(map(self._names_file, finding.related))
        named = names_file or matches(self.name, finding.table_name, finding.column_name, finding.field)
        return named and self.rule in (None, finding.reason)

    def _names_file(self, file: str) -> bool:
        """By any end of its path, so that a waiver holds from any working folder."""
        pattern = f"*/{self.name.removeprefix('./').lstrip('/')}"
        return any(fnmatchcase(path, pattern) for path in (f"/{file}", Path(file).absolute().as_posix()))


def configured_waivers(config: Config | None) -> list[Waiver]:
    return read_waivers(config.path(config.waivers)) if config and config.waivers else []


def read_waivers(path: Path) -> list[Waiver]:
    entries = load_yaml(path)
    if entries is None:
        return []
    if not isinstance(entries, list):
        raise HarvesterError(f"{path} is not a list of waivers.", _FORM)
    lines: Iterable[int] = entries.lines  # type: ignore[attr-defined]
    return [_waiver(entry, f"{path}, line {line}") for entry, line in zip(entries, lines, strict=True)]


def _waiver(entry: Any, where: str) -> Waiver:
    if not isinstance(entry, dict):
        raise HarvesterError(f"{where}: this is not a waiver.", _FORM)
    for key in entry.keys() - {*_REQUIRED, "rule"}:
        raise HarvesterError(f"{where}: a waiver has no key `{key}`.", _FORM)
    for key in _REQUIRED:
        if not isinstance(entry.get(key), str | int) or not str(entry[key]).strip():
            raise HarvesterError(f"{where}: the waiver has no `{key}`.", _FORM)
    if entry.get("rule") not in (None, *RULES, *_REPORT_RULES):
        raise HarvesterError(
            f"{where}: there is no such rule.", f"The rules are {', '.join(RULES + _REPORT_RULES)}."
        )
    try:
        expires = parse_time(str(entry["expires"])).date()
    except HarvesterError as error:
        raise HarvesterError(f"{where}: `expires` is not a date.", "Write it as 2027-01-31.") from error
    return Waiver(str(entry["name"]), str(entry["reason"]), expires, entry.get("rule"))
