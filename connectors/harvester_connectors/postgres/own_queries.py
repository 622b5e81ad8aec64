"""All that we ever send to a server."""

from functools import cache
from pathlib import Path

from harvester.sql_files import load_sql

MARK = "/* lineage-harvester */"


@cache
def queries() -> dict[str, str]:
    """The files in `sql`, by name, as they are sent."""
    found = Path(__file__).parent.glob("sql/*.sql")
    return {file.stem: f"{MARK} {load_sql(__file__, f'sql/{file.name}').strip()}" for file in found}


def own_queries() -> frozenset[str]:
    """Whole texts: were the mark enough, anyone could hide a statement by copying it."""
    return frozenset(queries().values())
