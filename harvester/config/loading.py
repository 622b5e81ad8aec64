"""From a file to a `Config`: variables, paths, and errors that give a line but never a value."""

import glob
import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from harvester.config.root import Config
from harvester.errors import HarvesterError
from harvester.settings import UNKNOWN_KEY, load_yaml

_VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)\}")
_PATH_KEYS = ("paths", "catalog")
_SEE_DOCS = "See docs/configuration.md."
_MAPPING = "should hold `key: value` lines"
_PLAINER = {"model_type": _MAPPING, "dict_type": _MAPPING, "missing": "is missing"}


class _UnsetError(Exception):
    pass


def read_config(file: Path, optional: Collection[str]) -> Config:
    document = load_yaml(file)
    if not isinstance(document, dict | None):
        raise HarvesterError(f"{file} {_MAPPING}.", _SEE_DOCS)
    settings = {}
    for key, section in (document or {}).items():
        try:
            settings[key] = _expand(section)
        except _UnsetError as unset:
            if key not in optional:
                raise HarvesterError(
                    f"{file}: `{key}` names the environment variable {unset}, which is not set.", "Set it."
                ) from None
    try:
        config = Config.model_validate(settings)
    except ValidationError as error:
        raise _explain(file, document, error.errors(include_input=False)[0]) from None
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


def _explain(file: Path, document: Any, error: ErrorDetails) -> HarvesterError:
    unknown = error["type"] == UNKNOWN_KEY
    place = [*error["loc"], error["ctx"]["key"]] if unknown else error["loc"]
    line = _line_of(document, place)
    where = f"{file}, line {line}" if line else str(file)
    key = ".".join(str(part) for part in place if isinstance(part, str))
    if unknown:
        return HarvesterError(f"{where}: unknown key `{key}`.", error["msg"])
    problem = _PLAINER.get(error["type"]) or re.sub(r"^(Value error,|Input|String) ", "", error["msg"])
    subject = f"`{key}`: " if key else ""
    return HarvesterError(f"{where}: {subject}{problem.rstrip('.')}.", _SEE_DOCS)


def _line_of(node: Any, place: Sequence[str | int]) -> int | None:
    line = None
    with suppress(AttributeError, LookupError, TypeError):  # the rest of `place` is not in the file
        for part in place:
            line, node = node.lines[part], node[part]
    return line
