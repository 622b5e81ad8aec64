"""What the lake's caches are good for."""

from functools import cache
from hashlib import blake2b
from importlib.metadata import version
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
_MAKERS = ("names.py", "dialects", "scripts", "masking", "lineage", "replay", "declared/projects")


@cache
def engine_key() -> str:
    """A digest of the code that fills them, so that no change to it can meet an outdated entry."""
    digest = blake2b(version("sqlglot").encode(), digest_size=8)
    for maker in (_PACKAGE / name for name in _MAKERS):
        # A folder that has moved is read as a file, and so is an error.
        paths = [path for path in maker.rglob("*") if path.suffix in (".py", ".sql", ".txt")] or [maker]
        for path in sorted(paths):
            digest.update(path.read_bytes())
    return digest.hexdigest()
