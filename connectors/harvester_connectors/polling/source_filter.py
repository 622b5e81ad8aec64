"""Keeping to a source's `include` and `exclude`. A query whose tables cannot be told is kept."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from harvester.names import is_location, split_typed
from harvester.settings import Section, Texts

_NOISE = re.compile(r"""("[^"]*"|`[^`]*`)|'(?:[^'\\]|\\.)*'|--[^\n]*|/\*.*?(?:\*/|\Z)""", re.DOTALL)
_PART = r"""(?:"(?:[^"]|"")+"|`[^`]+`|[\w$][\w$-]*)"""
_NAME = rf"\s+(?:if\s+(?:not\s+)?exists\s+)?({_PART}(?:\.\.?{_PART}){{0,2}})"
_TARGET = re.compile(
    r"(?:\binto|\brename\s+to|\bswap\s+with|\b(?:create|alter|drop|undrop)\s+(?:\w+\s+){0,4}?(?:table|view)"
    rf"|\A\s*(?:update|(?:merge|insert)(?!\s+(?:into|overwrite|all|first)\b)|delete(?:\s+from)?"
    rf"|truncate(?:\s+table)?)){_NAME}",
    re.IGNORECASE,
)
_SOURCE = re.compile(rf"\b(?:from|join){_NAME}", re.IGNORECASE)
_TELLING = ("text", "database", "schema", "destination", "hints", "record")


class _Names(Section):
    databases: Texts = ()
    schemas: Texts = ()
    users: Texts = ()


class FilterSettings(Section):
    """The keys that every source with a connection takes."""

    include: _Names = _Names()
    exclude: _Names = _Names()


@dataclass(frozen=True, slots=True)
class Patterns:
    """Names to keep and to leave out, in any letter case. `*` is the only wildcard."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.include or self.exclude)

    def allows(self, name: str | None, parent: str | None = None) -> bool:
        """A name that is not known is kept. A pattern with a dot is for `parent.name`."""

        def listed(patterns: tuple[str, ...]) -> bool:
            return any(
                _matcher(p).fullmatch(f"{parent}.{name}" if parent and "." in p else name or "")
                for p in patterns
            )

        return not name or ((not self.include or listed(self.include)) and not listed(self.exclude))


@dataclass(frozen=True, slots=True)
class SourceFilter:
    """The part of a source that is harvested."""

    databases: Patterns = Patterns()
    schemas: Patterns = Patterns()
    users: Patterns = Patterns()

    @classmethod
    def of(cls, settings: FilterSettings) -> "SourceFilter":
        include, exclude = settings.include, settings.exclude
        return cls(
            Patterns(include.databases, exclude.databases),
            Patterns(include.schemas, exclude.schemas),
            Patterns(include.users, exclude.users),
        )

    def allows(self, database: str | None, schema: str | None = None) -> bool:
        return self.databases.allows(database) and self.schemas.allows(schema, database)

    def statements(self, rows: pa.Table) -> pa.Table:
        """A write goes by what it writes, and a read by what it reads: the session's defaults say little."""
        if self.users and "user_name" in rows.column_names:
            left_out = [
                user for user in pc.unique(rows["user_name"]).to_pylist() if not self.users.allows(user)
            ]
            rows = rows.filter(pc.invert(pc.is_in(rows["user_name"], pa.array(left_out, pa.string()))))
        if self.databases or self.schemas:
            telling = rows.select([name for name in _TELLING if name in rows.column_names]).to_pylist()
            rows = rows.filter(pa.array([self._concerns(row) for row in telling], pa.bool_()))
        return rows

    def _concerns(self, row: Mapping[str, Any]) -> bool:
        places = [_place(name, row) for name in _subjects(row)]
        return not places or any(self.allows(*place) for place in places)


@cache
def _matcher(pattern: str) -> re.Pattern[str]:
    return re.compile(".*".join(map(re.escape, pattern.split("*"))), re.IGNORECASE | re.DOTALL)


def _subjects(row: Mapping[str, Any]) -> list[str]:
    """The tables that a query writes, or else those that it reads."""
    record = json.loads(row.get("record") or "{}")
    text = _NOISE.sub(lambda found: found[1] or " ", row.get("text") or "")
    recorded = (write["table"] for write in record.get("writes", ()))
    written = [*_tables([row.get("destination"), *recorded]), *_TARGET.findall(text)]
    read = [*(table for table, _ in record.get("reads", ())), *(row.get("hints") or ())]
    return written or [*_tables(read), *_SOURCE.findall(text)]


def _tables(names: Iterable[str | None]) -> Iterator[str]:
    return (name for name in names if name and not is_location(name))


def _place(name: str, row: Mapping[str, Any]) -> tuple[str | None, str | None]:
    *_, database, schema, _ = None, None, *split_typed(name.replace("`", "").replace("..", ".PUBLIC."))
    default = row.get("schema") or ""  # a search path names no one schema
    return database or row.get("database"), schema or (None if "," in default else default)
