"""`harvester explore` and `harvester export`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from harvester.cli.inputs import SystemOption
from harvester.cli.options import AsOfOption, ConfigOption, LakeOption, SnapshotOption, read_lake
from harvester.cli.questions import open_lake
from harvester.config import load_config
from harvester.outputs.terminal import say


class ExportFormat(StrEnum):
    openlineage = "openlineage"
    dot = "dot"
    mermaid = "mermaid"
    json = "json"


def explore(
    name: Annotated[str | None, typer.Argument(help="The table or column to open on.")] = None,
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="The page to write.")] = Path(
        "lineage.html"
    ),
    system: SystemOption = None,
    lake: LakeOption = None,
    config: ConfigOption = None,
    as_of: AsOfOption = None,
    snapshot: SnapshotOption = None,
) -> None:
    """Write the graph as one HTML file that works offline.

    Search it, and click a column to light its paths, with their expressions, owners, gaps and changes.

    \b
      harvester explore orders.amount --out lineage.html
    """
    open_lake(lake, config, as_of, snapshot).explore(name, out=out, system=system)
    say(f"Wrote {out}. Open it in a browser.")


def export(
    form: Annotated[ExportFormat, typer.Argument(metavar="FORMAT", case_sensitive=False, help="See above.")],
    name: Annotated[
        str | None, typer.Argument(help="Only the tables upstream and downstream of this table or column.")
    ] = None,
    tables: Annotated[bool, typer.Option("--tables", help="Leave out the columns.")] = False,
    system: SystemOption = None,
    lake: LakeOption = None,
    config: ConfigOption = None,
    as_of: AsOfOption = None,
    snapshot: SnapshotOption = None,
) -> None:
    """Write the lineage to standard output, for another tool.

    \b
      openlineage   an event a line, with the schema and column lineage facets
      dot           for Graphviz
      mermaid       for documents
      json          node-link, for networkx

    \b
      harvester export openlineage > events.jsonl
      harvester export mermaid orders --tables
    """
    from harvester.outputs.graph.exports import write_export
    from harvester.questions.names import find

    with read_lake(lake, config, snapshot, as_of) as reader:
        focus = None if name is None else find(reader, name, system)
        write_export(reader, load_config(config, needs=()), form.value, focus, tables, sys.stdout)
