"""The reader of looker projects: see harvester_connectors.dashboards."""

from pathlib import Path


def project_of(path: Path, given: Path | None) -> Path | None:
    return None
