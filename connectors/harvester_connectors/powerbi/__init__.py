"""Power BI's semantic models and reports: see harvester_connectors.dashboards."""

from collections.abc import Iterator
from pathlib import Path

from harvester.records import Notice, Project

MODELS, REPORT = (".semanticmodel", ".dataset"), ".report"
_FILES = (".bim", ".pbit", ".pbix")
_DEEPEST = 6  # folders between a visual's file and its report


def project_of(path: Path, given: Path | None) -> Path | None:
    """A model and the reports beside it that use it are one project, and any file of them stands for it."""
    suffix = path.suffix.lower()
    if suffix not in ("", ".json", ".tmdl", ".pbip", ".pbir", ".pbism", REPORT, *MODELS, *_FILES):
        return None
    folders = (path, *path.absolute().parents[:_DEEPEST])
    item = next((folder for folder in folders if _is_item(folder)), None)
    if item or suffix == ".pbip":
        from harvester_connectors.powerbi.files import home_of

        return home_of(item or path)
    if suffix == ".tmdl":  # a model with no project around it, as Tabular Editor saves one
        return next((folder for folder in folders[1:3] if (folder / "model.tmdl").is_file()), path)
    return path if suffix in _FILES and not path.is_dir() else None


def _is_item(folder: Path) -> bool:
    marks = ("definition", "definition.pbir", "report.json", "model.bim")
    return folder.suffix.lower() in (REPORT, *MODELS) and any((folder / mark).exists() for mark in marks)


def read(path: Path) -> Iterator[Project | Notice]:
    from harvester_connectors.powerbi.files import read_project

    return read_project(path)
