"""The SQL that lives in a connector's `sql` folder."""

from functools import cache
from importlib.resources import files


@cache
def read_sql(package: str | None, name: str) -> str:
    """Without its lines of comment, which are for us and not for the warehouse's log."""
    text = (files(package or "") / "sql" / f"{name}.sql").read_text(encoding="utf-8")
    return "\n".join(line for line in text.splitlines() if not line.lstrip().startswith("--"))
