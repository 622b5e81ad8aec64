"""The options of the commands that read SQL, for what a file does not say."""

from pathlib import Path
from typing import Annotated

import typer

DialectOption = Annotated[
    str | None,
    typer.Option(
        "--dialect",
        metavar="NAME",
        help="snowflake, bigquery, postgres, redshift, databricks, trino, duckdb, mysql, tsql… "
        "By default what the file shows, or the lake's.",
    ),
]
SystemOption = Annotated[
    str | None,
    typer.Option("--system", metavar="NAME", help="The account or server, where the lake has several."),
]
DatabaseOption = Annotated[
    str | None, typer.Option("--database", metavar="NAME", help="The database (or project) of short names.")
]
SchemaOption = Annotated[
    str | None, typer.Option("--schema", metavar="NAME", help="The schema (or dataset) of bare names.")
]
EncodingOption = Annotated[
    str | None,
    typer.Option(
        "--encoding",
        metavar="NAME",
        help="Of files that are neither Unicode nor Windows-1252, such as cp1251.",
    ),
]
CatalogOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--catalog",
        metavar="FILE",
        help="An export of INFORMATION_SCHEMA.COLUMNS, or CREATE TABLE statements. May be repeated.",
    ),
]
