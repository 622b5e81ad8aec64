"""Tableau's workbooks and data sources: see harvester_connectors.dashboards."""

from collections.abc import Iterator
from pathlib import Path

from harvester.records import Project


def project_of(path: Path, given: Path | None) -> Path | None:
    return path if path.suffix.lower() in (".twb", ".twbx", ".tds", ".tdsx") and not path.is_dir() else None


def read(path: Path) -> Iterator[Project]:
    from harvester_connectors.tableau.workbook import read_project

    yield read_project(path)
