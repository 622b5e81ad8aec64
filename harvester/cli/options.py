"""The options that commands share, and opening the lake that they name."""

from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from harvester.config import DEFAULT_LAKE, find_config, load_config
from harvester.outputs.tables import Format
from harvester.times import parse_time

if TYPE_CHECKING:
    from harvester.lake.reader import Reader

__all__ = ["AsOfOption", "ConfigOption", "Format", "FormatOption", "LakeOption", "SnapshotOption"]

CHECK_FAILED, WRONG_INPUT, SOURCE_FAILED = 1, 2, 3


class PageFormat(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    markdown = "markdown"


def time_option(name: str, description: str) -> Any:
    """For `Annotated[datetime | None, time_option("--since", "…")]`."""
    return typer.Option(name, parser=parse_time, metavar="TIME", help=description)


LakeOption = Annotated[
    str | None,
    typer.Option(
        "--lake",
        metavar="DIR|URL",
        help="A folder, s3://… or gs://…. By default the configured lake, or ./lake.",
    ),
]
ConfigOption = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="By default ./harvester.yaml, if there is one."),
]
AsOfOption = Annotated[
    datetime | None,
    time_option("--as-of", "How the warehouse was at this time (UTC by default), by all that is now known."),
]
SnapshotOption = Annotated[
    int | None, typer.Option("--snapshot", metavar="N", help="What was known at this snapshot.")
]
FormatOption = Annotated[Format, typer.Option("--format", case_sensitive=False, help="How to print it.")]


def read_lake(
    lake: str | None, config: Path | None, snapshot: int | None, as_of: datetime | None
) -> "Reader":
    from harvester.lake.reader import open_reader

    if find_config(config) is None:
        return open_reader(DEFAULT_LAKE if lake is None else lake, snapshot, as_of)
    settings = load_config(config, needs=())
    location = settings.lake if lake is None else lake
    return open_reader(location, snapshot, as_of, settings.labels(), settings.memory_limit)
