"""`harvester explain`."""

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
from harvester.cli.options import AsOfOption, ConfigOption, Format, FormatOption, LakeOption, SnapshotOption
from harvester.config import load_config


def explain(
    paths: Annotated[
        list[Path], typer.Argument(metavar="FILE", help="SQL files or folders, or - for a pipe.")
    ],
    dialect: DialectOption = None,
    catalog: CatalogOption = None,
    system: SystemOption = None,
    database: DatabaseOption = None,
    schema: SchemaOption = None,
    encoding: EncodingOption = None,
    lake: LakeOption = None,
    config: ConfigOption = None,
    as_of: AsOfOption = None,
    snapshot: SnapshotOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Show the edges and gaps of some SQL, and store nothing.

    Schemas come from --catalog, from the SQL's own DDL, and from the lake if there is one.

    \b
      harvester explain ugly.sql --dialect snowflake
    """
    from contextlib import ExitStack

    from harvester.harvest.statements import Defaults
    from harvester.lake.manifest import newest_manifest
    from harvester.lake.reader import open_reader
    from harvester.lake.store import open_store
    from harvester.outputs.explanation import print_explanation
    from harvester.preview.in_lake import RESULT, preview
    from harvester.preview.proposal import read_proposal

    settings = load_config(config, needs=())
    proposal = read_proposal(paths, catalog or (), encoding)
    proposal.system, proposal.dialect, proposal.defaults = system, dialect, Defaults(database, schema)
    proposal.with_results = True
    location = settings.lake if lake is None else lake
    with ExitStack() as stack:
        has_lake = snapshot is not None or newest_manifest(open_store(location)) is not None
        reader = stack.enter_context(open_reader(location, snapshot, as_of)) if has_lake else None
        print_explanation(preview(reader, proposal, settings).lineage, RESULT, form)
