"""`harvester demo`."""

import shlex
from typing import Annotated

import typer

from harvester.cli.options import ConfigOption
from harvester.config import DEFAULT_LAKE, find_config, load_config
from harvester.outputs.terminal import note, say

_TO_TRY = (
    ("Where does revenue come from?", "upstream daily_revenue.revenue"),
    ("It looked too high on 26 November. Why?", "why daily_revenue.revenue --at 2026-11-26"),
    ("What could be switched off?", "unused"),
    ("What else needs attention? Open report/report.html after:", "report --out report"),
)


def demo(
    lake: Annotated[str, typer.Option("--lake", metavar="DIR|URL", help="Where to put it.")] = DEFAULT_LAKE,
    config: ConfigOption = None,
) -> None:
    """Harvest a month of a sample shop's Snowflake log, and show what can be asked of it.

    It needs no warehouse and no configuration, and refuses a lake that holds other data.
    """
    from harvester.demo.sample import harvest_demo
    from harvester.outputs.coverage import percent

    # The sample has its own settings. The user's only decide whether later commands find it unaided.
    found_unaided = (
        lake == load_config(config, needs=()).lake if find_config(config) else lake == DEFAULT_LAKE
    )
    held = harvest_demo(lake, note)
    say(
        f"\nAn online shop's November is in {lake}: {held.statements:,} statements over {held.tables} tables,"
    )
    say(
        f"giving {held.edges:,} column edges. {percent(held.completeness)} of its columns have known lineage."
    )
    say("Keep your own logs apart from it: harvest them with another --lake, or delete this one first.")
    for question, command in _TO_TRY:
        say(f"\n{question}\n  harvester {command}{'' if found_unaided else f' --lake {shlex.quote(lake)}'}")
