"""All that we ever send to a server."""

from functools import cache
from importlib.resources import files

MARK = "/* lineage-harvester */"


@cache
def queries() -> dict[str, str]:
    """The files in `sql`, by name, as they are sent."""
    found = (files("harvester_connectors.postgres") / "sql").iterdir()
    return {
        file.name.removesuffix(".sql"): f"{MARK} {file.read_text(encoding='utf-8').strip()}"
        for file in found
        if file.name.endswith(".sql")
    }


def own_queries() -> frozenset[str]:
    """Whole texts: were the mark enough, anyone could hide a statement by copying it."""
    return frozenset(queries().values())
