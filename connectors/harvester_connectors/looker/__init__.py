"""LookML projects, with their dashboards: see harvester_connectors.dashboards."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from harvester.records import Project
from harvester_connectors.looker.files import ENDINGS, MANIFEST

_DEEPEST = 8  # folders between a file and its project


def project_of(path: Path, given: Path | None) -> Path | None:
    """One file stands for its whole project, since a part would replace the whole."""
    if not path.name.endswith(ENDINGS):
        return None
    folders = []
    for folder in path.resolve().parents[:_DEEPEST]:
        if (folder / MANIFEST).is_file():
            return folder
        folders.append(folder)
        if (folder / ".git").exists():
            break
    for folder in folders:
        if folder.name.lower() not in ("model", "models") and _has_models(folder):
            return folder
    return given if given and given.is_dir() else path.parent


def _has_models(folder: Path) -> bool:
    places = (folder / name for name in ("", "model", "models", "Models"))
    return any(_lists_model(place, place.stat().st_mtime_ns) for place in places if place.is_dir())


@lru_cache(maxsize=64)
def _lists_model(folder: Path, changed_at: int) -> bool:
    """Each of a folder's files asks."""
    return any(folder.glob("*.model.lkml"))


def read(path: Path) -> Iterator[Project]:
    from harvester_connectors.looker.project import read_project

    yield read_project(path)
