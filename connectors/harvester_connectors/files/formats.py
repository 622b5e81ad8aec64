"""The kinds of file that can be harvested. The first that recognises a file reads it.

A format is a module with
    recognises(file: InputFile) -> bool
    read(file: InputFile, reading: Reading) -> Iterator[Batch]
and, where they apply,
    files_in(folder: Path) -> list[Path] | None   # if the folder is of its kind, the only files to read there
    read_together(files, reading)                 # in place of `read`, if its files must be joined
    starts_at(file: InputFile) -> str             # if its files must be read oldest first, a key to sort by
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast

from harvester.records import Batch, Pull
from harvester_connectors.files.input_file import InputFile

FORMATS = (
    "harvester_connectors.postgres.logs",
    "harvester_connectors.dbt.artifacts",
    "harvester_connectors.openlineage.events",
    "harvester_connectors.lineage_file",
    "harvester_connectors.query_apis",
    "harvester_connectors.databricks.exports",
    "harvester_connectors.databricks.lineage",
    "harvester_connectors.redshift.activity_log",
    "harvester_connectors.redshift.exports",
    "harvester_connectors.snowflake.exports",
    "harvester_connectors.bigquery.audit_logs",
    "harvester_connectors.bigquery.api_jobs",
    "harvester_connectors.bigquery.exports",
    "harvester_connectors.files.catalogs",
    "harvester_connectors.files.scripts",
    "harvester_connectors.files.logs",
)


@dataclass(slots=True)
class Reading:
    """What a format may want to know besides the file. The connector applies `since` and `until`."""

    request: Pull
    log_line_prefix: str | None = None
    search_path: tuple[str, ...] = ()
    # A format that can go on from the middle of a file leaves its place here, as JSON. It finds it here on
    # the next pull if the file has only grown since; otherwise this is empty.
    place: dict[str, Any] = field(default_factory=dict)
    # Kept, as JSON, from one file to the next and from one pull to the next: a log's open sessions.
    carried: dict[str, Any] = field(default_factory=dict)


class Format(Protocol):
    def recognises(self, file: InputFile) -> bool: ...

    def read(self, file: InputFile, reading: Reading) -> Iterator[Batch]: ...


def find_format(file: InputFile) -> Format | None:
    if file.container == "binary":
        return None
    return next((found for found in _formats() if found.recognises(file)), None)


def claimed_files(folder: Path) -> list[Path] | None:
    for found in _formats():
        if hasattr(found, "files_in") and (files := found.files_in(folder)) is not None:
            return list(files)
    return None


def _formats() -> Iterator[Format]:
    return (cast(Format, import_module(name)) for name in FORMATS)
