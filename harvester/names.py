"""Names as people write them in lineage.yaml and `same_as`."""

import re
from pathlib import Path

from harvester.namespaces import plain_url

_SYSTEM = re.compile(r"([\w-]+):(?!//)\s*(.+)", re.DOTALL)


def split_system(name: str) -> tuple[str | None, str]:
    """`prod:raw.orders` is a name in the system `prod`. A URL's scheme is no system."""
    found = _SYSTEM.fullmatch(name.strip())
    return (found[1], plain_url(found[2])) if found else (None, plain_url(name.strip()))


def stable_name(path: Path) -> str:
    """The same from any working folder and in any checkout: from a repository's name on, else absolute."""
    whole = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    repository = next((folder for folder in (whole, *whole.parents) if (folder / ".git").exists()), None)
    return (whole.relative_to(repository.parent) if repository else whole).as_posix()
