"""`harvester forget`."""

import sys
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from harvester.cli.options import ConfigOption, Format, FormatOption, LakeOption
from harvester.config import load_config
from harvester.errors import HarvesterError
from harvester.outputs.tables import write_csv, write_json
from harvester.outputs.terminal import note, say
from harvester.phrases import counted

if TYPE_CHECKING:
    from harvester.operation.forgetting import Forgetting


def forget(
    users: Annotated[
        list[str] | None,
        typer.Option("--user", metavar="NAME", help="A user, who becomes a pseudonym. It may be repeated."),
    ] = None,
    texts: Annotated[
        list[str] | None, typer.Option("--text", metavar="WORD", help="A text to remove. It may be repeated.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    lake: LakeOption = None,
    config: ConfigOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Remove a user or a text from every file of the lake, and mask its statements again by today's rules.

    With neither option it only masks again. Lineage and --as-of stay, and all older snapshots go. Later \
harvests do not bring the words back. If it is interrupted, run it again.

    \b
      harvester forget --user ada --text ada@example.com
      harvester forget --yes
    """
    from harvester.lake.store import open_store
    from harvester.operation import forgetting

    settings = load_config(config, needs=())
    store = open_store(settings.lake if lake is None else lake)

    def approve(plan: "Forgetting") -> None:
        note(
            "\n".join([f"In the lake at {store.location}, this will:", *_steps(plan, settings.keep_literals)])
        )
        if yes:
            return
        if not (sys.stdin and sys.stdin.isatty()):
            raise HarvesterError(
                "There is no terminal to ask at, so nothing was changed.", "Add --yes to go on."
            )
        print("This cannot be undone. Go on? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise HarvesterError("You did not agree, so nothing was changed.", "")

    done = forgetting.forget(store, settings, users or (), texts or (), approve)
    if form == Format.json:
        write_json(done)
    elif form == Format.csv:
        fields = asdict(done)
        write_csv(list(fields), [[" ".join(v) if isinstance(v, tuple) else v for v in fields.values()]])
    else:
        say(f"Done. The lake goes on from snapshot {done.snapshot_id}, and the older ones are gone.")


def _steps(plan: "Forgetting", is_keeping: bool) -> Iterator[str]:
    for what, stand_ins in (("user", plan.pseudonyms), ("text", plan.stand_ins)):
        if stand_ins:
            yield f"- replace {counted(len(stand_ins), what)} with {', '.join(stand_ins)}, now and later"
    yield (
        f"- mask {counted(plan.statements, 'distinct statement')} again, which changes "
        f"{plan.statements_changed:,} of them and {counted(plan.errors_changed, 'error message')}"
    )
    if plan.pseudonyms or plan.stand_ins:
        found = f"change {counted(plan.values_changed, 'other value')}"
        yield f"- {found}" if plan.values_changed else f"- {found}: check the spelling, if you expected some"
    if is_keeping and not plan.keeps_literals:
        yield "- remove the kept literals, though later harvests keep new ones while `keep_literals` is on"
    yield f"- delete {counted(plan.snapshots_removed, 'older snapshot')}; lineage and --as-of stay"
