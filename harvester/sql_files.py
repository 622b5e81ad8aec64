"""Loading the SQL that lives beside a module, and quoting for the places where DuckDB cannot bind."""

import re
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

_NAME_LINE = re.compile(r"^-- name: (\w+)[ \t]*\n", re.MULTILINE)


@cache
def load_sql(beside: str, name: str, *, comments: bool = True) -> str:
    """The text of a file in a module's folder: `load_sql(__file__, "walk.sql")`.

    What goes to a warehouse leaves its lines of comment out: they are for us, and not for its log.
    """
    text = (Path(beside).parent / name).read_text(encoding="utf-8")
    if comments:
        return text
    return "\n".join(line for line in text.splitlines() if not line.lstrip().startswith("--"))


@cache
def load_queries(beside: str, name: str) -> dict[str, str]:
    """The queries of a file that heads each with `-- name: x`, without their last semicolons."""
    _, *pieces = _NAME_LINE.split(load_sql(beside, name))
    return {key: sql.strip().rstrip(";") for key, sql in zip(pieces[::2], pieces[1::2], strict=True)}


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(value: str | int | datetime | None) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, datetime):
        return f"TIMESTAMPTZ '{in_utc(value).isoformat()}'"
    if isinstance(value, int):
        return str(value)
    return "'" + value.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def in_utc(time: datetime) -> datetime:
    """A time without a zone is UTC."""
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
