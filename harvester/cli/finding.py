"""`harvester search`, `describe` and `mcp`."""

from importlib.util import find_spec
from typing import Annotated

import typer

from harvester.cli.options import (
    AsOfOption,
    ConfigOption,
    Format,
    FormatOption,
    LakeOption,
    PageFormat,
    SnapshotOption,
)
from harvester.cli.questions import SystemOption, open_lake
from harvester.config import find_config
from harvester.errors import HarvesterError


def search(
    words: Annotated[list[str], typer.Argument(help="Each must be found, in any letter case.")],
    limit: Annotated[int, typer.Option("--limit", min=1, metavar="N", help="How many to show.")] = 50,
    system: SystemOption = None,
    lake: LakeOption = None,
    config: ConfigOption = None,
    as_of: AsOfOption = None,
    snapshot: SnapshotOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Find tables, columns, routines and dashboards, the most used first.

    It looks in names, descriptions, tags and owners.
    """
    from harvester.outputs.answers.dictionary import show_search

    opened = open_lake(lake, config, as_of, snapshot)
    show_search(opened.search(" ".join(words), system=system, limit=limit), form)


def describe(
    name: Annotated[str, typer.Argument(help="A table, a column, a dashboard, a routine or a query's id.")],
    system: SystemOption = None,
    lake: LakeOption = None,
    config: ConfigOption = None,
    as_of: AsOfOption = None,
    snapshot: SnapshotOption = None,
    form: Annotated[
        PageFormat, typer.Option("--format", case_sensitive=False, help="markdown is for a wiki.")
    ] = PageFormat.table,
) -> None:
    """Show a page of the data dictionary, or one query.

    A table's has its description, owner, columns, writers, top readers, usual joins, neighbours and gaps.
    """
    from harvester.outputs.answers.dictionary import show_description, show_description_markdown

    answer = open_lake(lake, config, as_of, snapshot).describe(name, system=system)
    if form == PageFormat.markdown:
        show_description_markdown(answer)
    else:
        show_description(answer, Format(form.value))


def mcp(
    lake: LakeOption = None,
    config: ConfigOption = None,
    as_of: AsOfOption = None,
    snapshot: SnapshotOption = None,
) -> None:
    """Serve the lake to a coding assistant, on standard input and output.

    It speaks the Model Context Protocol. It is read-only, and opens no port.
    """
    if find_spec("mcp") is None:
        raise HarvesterError("The MCP server needs an extra.", "Run: pip install 'lineage-harvester[mcp]'")
    from harvester.mcp_server import ServedLake, build_server

    build_server(ServedLake(lake, config=find_config(config), as_of=as_of, snapshot=snapshot)).run("stdio")
