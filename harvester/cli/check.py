"""`harvester check`."""

from pathlib import Path
from typing import Annotated

import typer

from harvester.cli.inputs import DatabaseOption, DialectOption, EncodingOption, SchemaOption, SystemOption
from harvester.cli.options import (
    CHECK_FAILED,
    AsOfOption,
    ConfigOption,
    Format,
    LakeOption,
    PageFormat,
    SnapshotOption,
)
from harvester.cli.questions import open_lake


def check(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE", help="SQL files or folders in any order, dbt's target/, or a BI project."
        ),
    ],
    waivers: Annotated[
        Path | None,
        typer.Option(
            "--waivers", metavar="FILE", help="Breaks to let pass. By default the configured `waivers`."
        ),
    ] = None,
    dialect: DialectOption = None,
    system: SystemOption = None,
    database: DatabaseOption = None,
    schema: SchemaOption = None,
    encoding: EncodingOption = None,
    lake: LakeOption = None,
    config: ConfigOption = None,
    as_of: AsOfOption = None,
    snapshot: SnapshotOption = None,
    form: Annotated[
        PageFormat, typer.Option("--format", case_sensitive=False, help="markdown is for a pull request.")
    ] = PageFormat.table,
) -> None:
    """Show what proposed SQL would change, and exit 1 if it would break something.

    It fails if something in use would vanish, if tagged data would reach a forbidden place, if a contract \
would break, or if the SQL is not understood. It needs no warehouse login, and stores nothing.
    """
    from harvester.outputs.answers.verdict import show_check, show_check_markdown

    answer = open_lake(lake, config, as_of, snapshot).check(
        *paths,
        waivers=waivers,
        dialect=dialect,
        system=system,
        database=database,
        schema=schema,
        encoding=encoding,
    )
    if form == PageFormat.markdown:
        show_check_markdown(answer)
    else:
        show_check(answer, Format(form.value))
    if not answer.passed:
        raise typer.Exit(CHECK_FAILED)
