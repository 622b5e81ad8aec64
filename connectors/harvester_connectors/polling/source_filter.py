"""Keeping to a source's `include` and `exclude`. A query whose tables cannot be told is kept."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from harvester.names import is_anonymous, is_location, split_typed
from harvester.records import STATEMENTS, table_name, with_all_columns
from harvester.settings import Section, Texts

_NOISE = re.compile(r"""("[^"]*"|`[^`]*`)|'(?:[^'\\]|\\.)*'|--[^\n]*|/\*.*?(?:\*/|\Z)""", re.DOTALL)
_WORD = re.compile(r"\w+")
_PART = r"""(?:"(?:[^"]|"")+"|`[^`]+`|[\w$][\w$-]*)"""
_NAME = rf"\s+(?:if\s+(?:not\s+)?exists\s+)?({_PART}(?:\.\.?{_PART}){{0,2}})"
_TARGET = re.compile(
    r"(?:\binto|\brename\s+to|\bswap\s+with|\b(?:create|alter|drop|undrop)\s+(?:\w+\s+){0,4}?(?:table|view)"
    rf"|\A\s*(?:update|(?:merge|insert)(?!\s+(?:into|overwrite|all|first)\b)|delete(?:\s+from)?"
    rf"|truncate(?:\s+table)?)){_NAME}",
    re.IGNORECASE,
)
_SOURCE = re.compile(rf"\b(?:from|join){_NAME}", re.IGNORECASE)
_TEMPORARY = re.compile(r"\bcreate\s+(?:\w+\s+){0,3}?(?:temp|temporary|volatile)\s", re.IGNORECASE)
_TELLING = ("text", "database", "schema", "destination", "hints", "record", "session_id")
_MAY_WRITE = r"(?i)\b(insert|merge|update|delete|truncate|copy|load|create|alter)\b"
_SESSIONS_KEPT = 2_000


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


@dataclass(slots=True)
class _HeldBack:
    """A session's temporary tables that are left out, until a query that is kept names one."""

    names: set[str] = field(default_factory=set)
    writes: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class SourceFilter:
    """The part of a source that is harvested."""

    databases: Patterns = Patterns()
    schemas: Patterns = Patterns()
    users: Patterns = Patterns()
    _held: dict[str, _HeldBack] = field(default_factory=dict, compare=False)  # by session, the latest last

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
            rows = rows.filter(pc.invert(self._is_left_out(rows["user_name"])))
        if self.databases or self.schemas:
            telling = rows.select([name for name in _TELLING if name in rows.column_names]).to_pylist()
            kept, needed = [], []
            for index, row in enumerate(telling):
                written, read = _subjects(row)
                places = [_place(name, row) for name in written or read]
                kept.append(not places or any(self.allows(*place) for place in places))
                if kept[-1]:
                    needed += self._release(row)
                elif written and (held := self._hold(row, written)):
                    held.writes += rows.slice(index, 1).to_pylist()
            rows = rows.filter(pa.array(kept, pa.bool_()))
            return pa.concat_tables([pa.Table.from_pylist(needed, rows.schema), rows])
        return rows

    def _is_left_out(self, users: pa.ChunkedArray) -> pa.ChunkedArray:
        left_out = [user for user in pc.unique(users).to_pylist() if not self.users.allows(user)]
        return pc.is_in(users, pa.array(left_out, pa.string()))

    def excused(self, rows: pa.Table) -> list[dict[str, Any]]:
        """Tallies for the hours in which users who are left out wrote, so that their changes are no gaps."""
        if not self.users or "user_name" not in rows.column_names:
            return []
        rows = with_all_columns(rows.filter(self._is_left_out(rows["user_name"])), STATEMENTS)
        may_write = (
            pc.match_substring_regex(pc.field("text"), _MAY_WRITE)
            | pc.match_substring(pc.field("record"), '"table"')
            | pc.field("destination").is_valid()
            | (pc.field("rows_written") > 0)
        )
        found: set[tuple[str, datetime, datetime]] = set()
        for row in rows.filter(may_write).to_pylist():
            times = list(filter(None, (row["started_at"], row["ended_at"])))
            names = [name for name in _subjects(row)[0] if name.lower() != "identifier"]
            tables = [
                table_name(*_place(name, row), *split_typed(name.replace("`", ""))[-1:]) for name in names
            ]
            if times and row["status"] != "failed":
                start, end = (at.replace(minute=0, second=0, microsecond=0) for at in (times[0], times[-1]))
                # A write whose target cannot be told may explain a change to any table.
                found.update((table, start, end) for table in tables or [""] * bool(row["rows_written"]))
        return [
            {
                "table": table or None,
                "started_at": start,
                "ended_at": end + timedelta(hours=1),
                "kind": "excused",
            }
            for table, start, end in sorted(found)
        ]

    def unseen_reads(self, rows: pa.Table, kept: pa.Table) -> list[dict[str, Any]]:
        """Tallies for the harvested tables that left-out queries read, lest they pass for unused."""
        if not (self.users or self.databases or self.schemas):
            return []
        rows, kept = with_all_columns(rows, STATEMENTS), with_all_columns(kept, STATEMENTS)
        rows = rows.filter(pc.invert(pc.is_in(rows["query_id"], kept["query_id"], skip_nulls=True)))
        hours = pc.floor_temporal(pc.coalesce(rows["ended_at"], rows["started_at"]), unit="hour")
        keys = ["text", "database", "schema", "record", "hour"]
        found = set()
        for row in rows.append_column("hour", hours).group_by(keys).aggregate([]).to_pylist():
            # In some dialects a double-quoted text is a string.
            text = _NOISE.sub(lambda kept: " " if " " in (kept[1] or " ") else kept[1], row["text"] or "")
            recorded = (table for table, _ in json.loads(row["record"] or "{}").get("reads", ()))
            for name in (*_tables(recorded), *_SOURCE.findall(text)):
                place, last = _place(name, row), split_typed(name.replace("`", ""))[-1:]
                if row["hour"] and self.allows(*place):
                    found.add((table_name(*(place if place[1] else ()), *last), row["hour"]))
        return [
            {"table": table, "started_at": hour, "ended_at": hour + timedelta(hours=1), "kind": "read"}
            for table, hour in sorted(found)
        ]

    def _hold(self, row: Mapping[str, Any], written: list[str]) -> _HeldBack | None:
        """Where to put a write that is left out, if it is to a temporary table."""
        session, names = row.get("session_id") or "", {_last_word(name) for name in written}
        held = self._held.get(session) or _HeldBack()
        if held.names.isdisjoint(names) and not _TEMPORARY.search(row.get("text") or ""):
            return None
        held.names |= names
        self._held.pop(session, None)
        self._held[session] = held
        if len(self._held) > _SESSIONS_KEPT:
            del self._held[next(iter(self._held))]
        return held

    def _release(self, row: Mapping[str, Any]) -> list[dict[str, Any]]:
        held = self._held.get(row.get("session_id") or "")
        if not held or held.names.isdisjoint(_WORD.findall(f"{row.get('text')} {row.get('record')}".lower())):
            return []
        writes, held.writes = held.writes, []
        return writes


@cache
def _matcher(pattern: str) -> re.Pattern[str]:
    return re.compile(".*".join(map(re.escape, pattern.split("*"))), re.IGNORECASE | re.DOTALL)


def _last_word(name: str) -> str:
    return str(["", *_WORD.findall(name.lower())][-1])


def _subjects(row: Mapping[str, Any]) -> tuple[list[str], list[str]]:
    """The tables that a query writes, and if there are none, those that it reads."""
    record = json.loads(row.get("record") or "{}")
    text = _NOISE.sub(lambda found: found[1] or " ", row.get("text") or "")
    recorded = (write["table"] for write in record.get("writes", ()))
    written = [*_tables([row.get("destination"), *recorded]), *_TARGET.findall(text)]
    read = [*(table for table, _ in record.get("reads", ())), *(row.get("hints") or ())]
    return written, [] if written else [*_tables(read), *_SOURCE.findall(text)]


def _tables(names: Iterable[str | None]) -> Iterator[str]:
    return (name for name in names if name and not (is_location(name) or is_anonymous(name)))


def _place(name: str, row: Mapping[str, Any]) -> tuple[str | None, str | None]:
    *_, database, schema, _ = None, None, *split_typed(name.replace("`", "").replace("..", ".PUBLIC."))
    default = row.get("schema") or ""  # a search path names no one schema
    if not schema and "," not in default:
        *_, database, schema = None, None, *split_typed(default)  # BigQuery's may have a project of its own
    return database or row.get("database"), schema
