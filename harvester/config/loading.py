"""From a file to a `Config`: variables, paths, and errors that give a line but never a value."""

import glob
import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from harvester.config.root import Config
from harvester.errors import HarvesterError
from harvester.settings import load_yaml, read_settings

_VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)\}")
_PATH_KEYS = ("paths", "catalog")


class _UnsetError(Exception):
    pass


def read_config(file: Path, optional: Collection[str]) -> Config:
    document = load_yaml(file)
    if not isinstance(document, dict | None):
        raise HarvesterError(f"{file} should hold `key: value` lines.", "See docs/configuration.md.")
    settings = {}
    for key, section in (document or {}).items():
        try:
            settings[key] = _expand(section)
        except _UnsetError as unset:
            if key not in optional:
                raise HarvesterError(
                    f"{file}: `{key}` names the environment variable {unset}, which is not set.", "Set it."
                ) from None
    config = read_settings(Config, settings, file, document)
    sources = {name: _anchor_source(source, file.parent) for name, source in config.sources.items()}
    lake = _anchor(config.lake, file.parent) if "lake" in config.model_fields_set else config.lake
    config = config.model_copy(update={"lake": lake, "sources": sources})
    config._file = file
    return config


def _expand(value: Any) -> Any:
    if isinstance(value, str):
        return _VARIABLE.sub(_variable, value)
    if isinstance(value, list):
        return [_expand(item) for item in value]
    if isinstance(value, dict):
        return {key: _expand(item) for key, item in value.items()}
    return value


def _variable(match: re.Match[str]) -> str:
    escaped, name = match.groups()
    if escaped:
        return match[0][1:]
    if name not in os.environ:
        raise _UnsetError(name)
    return os.environ[name]


def _anchor_source(source: dict[str, Any], folder: Path) -> dict[str, Any]:
    return source | {key: _anchor(source[key], folder) for key in _PATH_KEYS if key in source}


def _anchor(path: Any, folder: Path) -> Any:
    """A relative path starts from the file's folder, wherever cron happens to run the command."""
    if isinstance(path, list):
        return [_anchor(item, folder) for item in path]
    if isinstance(path, str) and path and "://" not in path:
        start = glob.escape(str(folder)) if "*" in path else folder
        return str(Path(start, os.path.expanduser(path)))
    return path
