"""Column lineage from query logs. The names in `__all__` are the public Python surface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from harvester.errors import HarvesterError

if TYPE_CHECKING:
    from harvester.api import Lake
    from harvester.preview.analyze import analyze

__all__ = ["HarvesterError", "Lake", "analyze"]

# Loaded on first use, so that `harvester --help` imports no engine.
_HOMES = {"Lake": "harvester.api", "analyze": "harvester.preview.analyze"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'harvester' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
