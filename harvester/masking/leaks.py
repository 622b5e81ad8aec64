"""Secrets outside any literal: unquoted passwords, data after COPY, and text with a quote astray."""

import re
from collections.abc import Iterator

from harvester.dialects.base import words
from harvester.masking.credentials import SECRET_NAME
from harvester.masking.frames import Statement
from harvester.masking.naming import STRING_PREFIXES
from harvester.masking.stream import QUOTE_OPEN, STRING, Stream, is_name
from harvester.scripts.verbs import COMMON_VERBS, DML_VERBS
from harvester.scripts.words import DATE_PARTS, TYPES

_ACCOUNTS = words("USER ROLE LOGIN GROUP")
_HANDLES_ROWS = DML_VERBS | words("SELECT WITH (")
_DATA_FORMAT = re.compile("CSV|TSV|TABSEPARATED|JSON")
_CURLY_QUOTE = re.compile("[\u2018\u2019\u201c\u201d]")  # pasted from a document or a chat


def unquoted_secrets(stream: Stream, statement: Statement) -> Iterator[range]:
    """The tokens of `PASSWORD = hunter2` or `IDENTIFIED BY "hunter2"` that are the password."""
    if statement.verb in _HANDLES_ROWS:
        return
    keys, end = stream.keys, 0
    for index in range(statement.start, statement.end - 1):
        if index < end:
            continue
        key, after = keys[index], keys[index + 1]
        if key in ("SELECT", "WHERE", "CHECK", "JOIN", "UPDATE", "MERGE"):
            return
        if after in ("=", "=>", "BY") or (after == "TO" and statement.verb == "SET"):
            start = index + 2 if SECRET_NAME.search(key) else 0
        else:
            start = index + 1 if key == "PASSWORD" and statement.kind in _ACCOUNTS else 0
        if start and keys[start] not in ("(", "NULL", "PASSWORD", ";", "") and keys[start][0] != STRING:
            end = start + 1
            while not stream.spaces[end] and keys[end] not in (")", ",", ";", ""):
                end += 1
            yield range(start, end)


def copied_data(stream: Stream, statement: Statement) -> range:
    """The rows that follow `COPY … FROM stdin;`, or ClickHouse's `INSERT … FORMAT CSV`."""
    keys, end = stream.keys, statement.end
    for index in range(statement.start, end) if statement.verb == "INSERT" else ():
        if keys[index] in ("SELECT", "VALUES", "ROW"):
            break
        if keys[index] == "FORMAT" and _DATA_FORMAT.match(keys[index + 1]):
            return range(index + 2, len(stream.texts))
    is_followed = keys[end + 1] and (keys[end + 1] not in COMMON_VERBS or "\t" in stream.spaces[end + 2])
    has_data = statement.verb == "COPY" and is_followed and "STDIN" in keys[statement.start : end]
    return range(end, len(stream.texts) if has_data else end)


def astray_from(stream: Stream, literals: list[int]) -> int | None:
    """From where on a word may be the inside of a string, as in `'it's a secret'`."""
    places = (_first_astray(stream, literals), _first_curly(stream))
    return min((place for place in places if place is not None), default=None)


def _first_curly(stream: Stream) -> int | None:
    if stream.is_ascii:
        return None
    curly = (i for i, key in enumerate(stream.keys) if QUOTE_OPEN not in key and _CURLY_QUOTE.search(key))
    return next(curly, None)


def _first_astray(stream: Stream, literals: list[int]) -> int | None:
    keys, spaces = stream.keys, stream.spaces
    if stream.cut:
        quotes = (i for i, key in enumerate(keys) if key[:1] == STRING or (QUOTE_OPEN in key and "'" in key))
        return next(quotes, None)
    first = None
    for index in literals:
        if keys[index][0] != STRING:
            continue
        if first is not None and not spaces[index] and _is_stray(keys[index - 1]):
            return first
        if first is None and not spaces[index + 1] and _is_stray(keys[index + 1]):
            first = index
    return None


def _is_stray(key: str) -> bool:
    is_unit = key in DATE_PARTS and len(key) > 2
    return is_name(key) and not (key in STRING_PREFIXES or key in TYPES or is_unit)


def suspect_words(stream: Stream, start: int, statements: list[Statement]) -> Iterator[int]:
    """All but keywords, marks and the names of tables, which are what a gap needs."""
    keys = stream.keys
    tables = {index for s in statements for table in s.tables for index in range(table.start, table.end)}
    for index in range(start, len(stream.texts)):
        key = keys[index]
        names_table = (index in tables or keys[index + 1 : index + 3] == ["AS", "("]) and "'" not in key
        if is_name(key) and not (names_table or key in COMMON_VERBS):
            yield index
