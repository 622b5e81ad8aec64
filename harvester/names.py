"""Names as people write them in lineage.yaml and `same_as`."""

import re

from harvester.namespaces import plain_url

_SYSTEM = re.compile(r"([\w-]+):(?!//)\s*(.+)", re.DOTALL)


def split_system(name: str) -> tuple[str | None, str]:
    """`prod:raw.orders` is a name in the system `prod`. A URL's scheme is no system."""
    found = _SYSTEM.fullmatch(name.strip())
    return (found[1], plain_url(found[2])) if found else (None, plain_url(name.strip()))
