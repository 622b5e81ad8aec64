"""`harvester harvest`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from harvester.cli.inputs import (
    CatalogOption,
    DatabaseOption,
    DialectOption,
    EncodingOption,
    SchemaOption,
    SystemOption,
)
from harvester.cli.options import SOURCE_FAILED, ConfigOption, Format, FormatOption, LakeOption, time_option
from harvester.config import CONNECTING, load_config
from harvester.outputs.terminal import say
from harvester.times import DateOrder


def harvest(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE", help="Files or folders. By default the configured sources."),
    ] = None,
    dialect: DialectOption = None,
    catalog: CatalogOption = None,
    system: SystemOption = None,
    database: DatabaseOption = None,
    schema: SchemaOption = None,
    encoding: EncodingOption = None,
    date_order: Annotated[
        DateOrder | None,
        typer.Option(
            "--date-order",
            case_sensitive=False,
            help="Whether 01/02/2026 in a file has its day or its month first.",
        ),
    ] = None,
    timezone: Annotated[
        str | None,
        typer.Option(
            "--timezone", metavar="ZONE", help="Of a file's times that have none, such as Europe/Paris."
        ),
    ] = None,
    since: Annotated[datetime | None, time_option("--since", "Leave out earlier statements.")] = None,
    until: Annotated[
        datetime | None, time_option("--until", "Leave out statements from this time on.")
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option("--workers", metavar="N", min=1, help="Processes that parse. By default all cores."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print what would be sent or read.")] = False,
    lake: LakeOption = None,
    config: ConfigOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Read query logs or SQL files, and commit a snapshot of their lineage.

    A file's kind is told from its contents: a log export (CSV, JSON, Parquet), a PostgreSQL log, SQL, a \
catalog, dbt's target folder, a Looker, Tableau or Power BI project, OpenLineage events or lineage.yaml. \
Harvesting anything twice is harmless.

    \b
      harvester harvest query_history.csv --catalog columns.csv
      harvester harvest models/ --dialect postgres --schema public
      harvester harvest --since 2026-01-01
    """
    from harvester.harvest.run import HarvestRequest, plan
    from harvester.operation.jobs import harvest_job
    from harvester.outputs.summary import print_summary, progress_on_terminal

    settings = load_config(config, needs=CONNECTING - {"sources"} if paths else CONNECTING)
    location = settings.lake if lake is None else lake
    request = HarvestRequest(
        location,
        paths or (),
        catalog or (),
        dialect,
        system,
        database,
        schema,
        since,
        until,
        workers,
        encoding,
        date_order,
        timezone,
    )
    if dry_run:
        for source, texts in plan(settings, request):
            say("\n".join([f"-- source {source}", *texts] if source else texts))
        return
    with progress_on_terminal() as progress:
        summary = harvest_job(settings, request, progress)
    print_summary(summary, location, form)
    if summary.failed_sources:
        raise typer.Exit(SOURCE_FAILED)
