"""The canonical text of an expression: how columns appear in it, and how it is kept short."""

import re
from hashlib import blake2b

from harvester.names import join, last_part, quoted

LONGEST = 500
_DIGEST_BYTES = 6

# Until an expression is finished, each column in it carries its table: \x01table\x02column.
_TABLE = re.compile("\x01[^\x02]*\x02")
_COLUMN = re.compile('\x01([^\x02]*)\x02("(?:[^"]|"")*"|[\\w$]*)')
_PLAIN = re.compile(r"[^\W\d][\w$]*")


def quote(name: str) -> str:
    if name.isidentifier() or _PLAIN.fullmatch(name):
        return name
    return quoted(name)


def short_name(table: str) -> str:
    """How an expression names a table."""
    return join([last_part(table)])


def table_tag(table: str) -> str:
    """What goes before a column's name in unfinished text."""
    return f"\x01{short_name(table)}\x02"


def finish(text: str) -> str:
    """Drop the tables from the columns, except where two tables have a column of the same name."""
    if not (first := _TABLE.search(text)):
        return text
    if "\x01" not in (bare := text.replace(first[0], "")):
        return bare
    columns = set(_COLUMN.findall(text))
    names = {name for _, name in columns}
    if len(names) == len(columns):
        return _TABLE.sub("", text)
    tables: dict[str, str] = {}
    shared = {name for table, name in columns if tables.setdefault(name, table) != table}
    return _COLUMN.sub(lambda found: f"{found[1]}.{found[2]}" if found[2] in shared else found[2], text)


def shorten(text: str) -> str:
    """Cut long text. The digest of the whole stays, so that any change to it still shows."""
    if len(text) <= LONGEST:
        return text
    finished = finish(text)
    if len(finished) <= LONGEST:
        return text
    digest = blake2b(finished.encode(errors="replace"), digest_size=_DIGEST_BYTES).hexdigest()
    return f"{finished[: LONGEST - len(digest) - 2]}…#{digest}"


def without_digests(text: str | None) -> str | None:
    return text and re.sub("…#[0-9a-f]+", "…", text)


def alternatives(texts: set[str]) -> str | None:
    """One text for an edge that arises in several ways."""
    return shorten("; ".join(sorted(texts))) or None
