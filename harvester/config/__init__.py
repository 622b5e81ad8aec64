"""harvester.yaml. `root.Config` is its shape, and is imported only once a command needs it."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harvester.config.root import Config

__all__ = ["CONNECTING", "DEFAULT_LAKE", "Config", "find_config", "load_config"]

DEFAULT_LAKE = "lake"
# The sections that hold logins.
CONNECTING = frozenset({"sources", "alerts", "openlineage"})


def find_config(path: str | os.PathLike[str] | None) -> Path | None:
    """The file that was named, or else ./harvester.yaml if there is one."""
    if path is not None:
        return Path(path)
    return next((file for file in map(Path, ("harvester.yaml", "harvester.yml")) if file.exists()), None)


def load_config(path: str | os.PathLike[str] | None = None, needs: Collection[str] = CONNECTING) -> "Config":
    """The configuration that `find_config` finds, or the defaults.

    A section of `CONNECTING` that is not in `needs` is left out if it names a variable that is not set,
    so that whoever only reads the lake needs no secrets.
    """
    from harvester.config.root import Config, read_config

    file = find_config(path)
    return Config() if file is None else read_config(file, optional=CONNECTING.difference(needs))


def __getattr__(name: str) -> Any:
    if name != "Config":
        raise AttributeError(f"module 'harvester.config' has no attribute {name!r}")
    from harvester.config.root import Config

    return Config
