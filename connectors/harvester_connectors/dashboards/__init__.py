"""BI projects on disk. Each tool's reader fills the one model, `records.Project`.

A reader is a package with
    project_of(path: Path, given: Path | None) -> Path | None
        The file or folder of the project that a file or a folder belongs to, told by names alone, since it is
        asked of every path. A folder that it takes is not searched further. `given` is what the user named.
    read(path: Path) -> Iterator[Project | Notice]
        Raises `HarvesterError` if the whole cannot be read. A bad part is a `Problem`, and the rest is read.
"""

from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

TOOLS = ("looker", "tableau", "powerbi")


class FoundProject(NamedTuple):
    tool: str
    path: Path


def reader_of(tool: str) -> ModuleType:
    return import_module(f"harvester_connectors.{tool}")


def find_project(path: Path, given: Path | None = None) -> FoundProject | None:
    found = ((tool, reader_of(tool).project_of(path, given)) for tool in TOOLS)
    return next((FoundProject(tool, home.resolve()) for tool, home in found if home), None)
