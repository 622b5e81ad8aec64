"""`harvester upstream`, `impact`, `diff`, `why`, `audit` and `unused`."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harvester.cli.options import (
    AsOfOption,
    ConfigOption,
    Format,
    FormatOption,
    LakeOption,
    SnapshotOption,
    time_option,
)
from harvester.config import find_config
from harvester.outputs.terminal import note
from harvester.phrases import minute

if TYPE_CHECKING:
    from harvester.api import Lake

_NAME = "A table, a column or a field of one, in any letter case. Any unambiguous end of its name will do."
NameArgument = Annotated[str, typer.Argument(help=_NAME, show_default=False)]
SystemOption = Annotated[
    str | None,
    typer.Option("--system", metavar="NAME", help="Where to look, if several systems have the name."),
]
DepthOption = Annotated[
    int | None,
    typer.Option("--depth", min=1, metavar="N", help="Stop after so many hops. By default, never."),
]
IndirectOption = Annotated[
    bool,
    typer.Option("--indirect/--no-indirect", help="Whether to follow filters, joins and conditions too."),
]


def open_lake(lake: str | None, config: Path | None, as_of: datetime | None, snapshot: int | None) -> "Lake":
    from harvester.api import Lake

    opened = Lake(lake, config=find_config(config), as_of=as_of, snapshot=snapshot)
    if as_of and not opened.sql("SELECT 1 FROM column_edges LIMIT 1").fetchall():
        # Or an empty answer would pass for "nothing depends on it".
        note(f"Note: The lake has no lineage at all as of {minute(as_of)} UTC. Did its log start later?")
    return opened


def upstream(
    name: NameArgument,
    indirect: IndirectOption = False,
    depth: DepthOption = None,
    system: SystemOption = None,
    lake: LakeOption = None,
    config: ConfigOption = None,
    as_of: AsOfOption = None,
    snapshot: SnapshotOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Show where a column or table comes from.

    With --format csv it is a provenance record: each hop's last run, with its user, time, SQL and row count.
    """
    from harvester.outputs.answers.walks import show_upstream

    opened = open_lake(lake, config, as_of, snapshot)
    show_upstream(opened.upstream(name, system=system, indirect=indirect, depth=depth), form)


def impact(
    name: NameArgument,
    indirect: IndirectOption = True,
    depth: DepthOption = None,
    system: SystemOption = None,
    lake: LakeOption = None,
    config: ConfigOption = None,
    as_of: AsOfOption = None,
    snapshot: SnapshotOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Show what depends on a column or table, who owns it, and who has read it lately."""
    from harvester.outputs.answers.walks import show_impact

    opened = open_lake(lake, config, as_of, snapshot)
    show_impact(opened.impact(name, system=system, indirect=indirect, depth=depth), form)


def diff(
    start: Annotated[str, typer.Argument(metavar="FROM", help="A time, or a snapshot's number.")],
    end: Annotated[str | None, typer.Argument(metavar="TO", help="The same. By default, the newest.")] = None,
    lake: LakeOption = None,
    config: ConfigOption = None,
    as_of: AsOfOption = None,
    snapshot: SnapshotOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Show the edges that were added, removed and changed, and who changed them when.

    \b
      harvester diff 2026-11-24 2026-11-26
      harvester diff "7 days ago"
      harvester diff 3 4
    """
    from harvester.outputs.answers.changes import show_diff

    show_diff(open_lake(lake, config, as_of, snapshot).diff(start, end), form)


def why(
    name: NameArgument,
    at: Annotated[
        datetime | None, time_option("--at", "When the value was seen. By default, the end of the log.")
    ] = None,
    system: SystemOption = None,
    lake: LakeOption = None,
    config: ConfigOption = None,
    as_of: AsOfOption = None,
    snapshot: SnapshotOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Rank the suspects for a value that looks wrong.

    It weighs changed SQL, schema changes, unusual row counts, failed, missed and late runs, and \
new writers, upstream of the column and early enough to have flowed down.
    """
    from harvester.outputs.answers.changes import show_why

    show_why(open_lake(lake, config, as_of, snapshot).why(name, at, system=system), form)


def audit(
    name: Annotated[str | None, typer.Argument(help=_NAME, show_default=False)] = None,
    tag: Annotated[
        str | None,
        typer.Option("--tag", metavar="TAG", help="In place of a name: every column with this tag."),
    ] = None,
    since: Annotated[datetime | None, time_option("--since", "The start of the period.")] = None,
    until: Annotated[datetime | None, time_option("--until", "Its end, which is not part of it.")] = None,
    system: SystemOption = None,
    lake: LakeOption = None,
    config: ConfigOption = None,
    as_of: AsOfOption = None,
    snapshot: SnapshotOption = None,
    form: FormatOption = Format.table,
) -> None:
    """List every copy of a column, and who read any of them.

    Copies that existed in the period count, even if they have been dropped since.
    """
    from harvester.outputs.answers.copies import show_audit

    opened = open_lake(lake, config, as_of, snapshot)
    show_audit(opened.audit(name, since, until, tag=tag, system=system), form)


def unused(
    days: Annotated[int, typer.Option("--days", metavar="N", help="The period: the log's last days.")] = 30,
    lake: LakeOption = None,
    config: ConfigOption = None,
    as_of: AsOfOption = None,
    snapshot: SnapshotOption = None,
    form: FormatOption = Format.table,
) -> None:
    """List the tables that nobody needs, and what they cost.

    A table is unused if no person, dashboard, export or routine uses it or anything downstream of it. \
Whatever a gap or a share could hide is left out.
    """
    from harvester.outputs.answers.unused import show_unused

    show_unused(open_lake(lake, config, as_of, snapshot).unused(days), form)
