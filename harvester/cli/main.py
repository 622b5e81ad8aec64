"""The list of commands, and what becomes of their errors."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from harvester.cli.options import WRONG_INPUT
from harvester.errors import HarvesterError
from harvester.operation.events import describe
from harvester.outputs.terminal import note
from harvester.version import VERSION

HARVEST, ASK, SHARE, OPERATE = "Harvest", "Ask", "Share", "Operate"

# The function of each command's name is in harvester.cli.<module>. Only the one that is run is imported.
COMMANDS = {
    "demo": ("demo", HARVEST),
    "harvest": ("harvest", HARVEST),
    "explain": ("explain", HARVEST),
    "search": ("finding", ASK),
    "describe": ("finding", ASK),
    "upstream": ("questions", ASK),
    "impact": ("questions", ASK),
    "diff": ("questions", ASK),
    "why": ("questions", ASK),
    "audit": ("questions", ASK),
    "unused": ("questions", ASK),
    "check": ("check", ASK),
    "coverage": ("coverage", ASK),
    "sql": ("lake", ASK),
    "report": ("report", SHARE),
    "schedule": ("schedule", OPERATE),
    "snapshots": ("lake", OPERATE),
    "doctor": ("lake", OPERATE),
    "compact": ("lake", OPERATE),
    "forget": ("forget", OPERATE),
    "explore": ("export", SHARE),
    "export": ("export", SHARE),
    "mcp": ("finding", SHARE),
}

_HELP = """Column lineage from your warehouse's query log, kept in a lake that you can query.

\b
  harvester demo                             see it work on a sample shop
  harvester harvest log.csv --dialect NAME   read your own log or SQL files
  harvester upstream orders.amount           where does a column come from?
  harvester impact orders.amount             what depends on it?

Options follow the command, and `harvester COMMAND --help` explains each.

Exit status: 0 done; 1 a check failed; 2 wrong usage or input, with nothing changed; 3 a source failed, \
and the rest was committed.
"""
_INTERRUPTED, _PIPE_CLOSED = 130, 141
_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # imports make several times as many, and no garbage


def main() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS, 100, 1_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except BrokenPipeError:
        _drop_output()
        status = _PIPE_CLOSED
    except Exception as error:
        if os.environ.get("HARVESTER_TRACEBACK"):
            raise
        status = _report_unexpected(error)
    gc.freeze()  # or Python takes every class and module apart before it ends
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run a command line in this process, and give its exit status."""
    try:
        build_app(arguments[0] if arguments else None)(list(arguments), prog_name="harvester")
    except HarvesterError as error:
        note(f"Error: {error.cause}\n{error.remedy}".strip())
        return WRONG_INPUT
    except SystemExit as end:
        # Typer makes a closed pipe status 1, which here means that a check failed.
        if isinstance(end.__context__, BrokenPipeError):
            raise end.__context__ from None
        sys.stdout.flush()
        return int(end.code or 0)
    return 0


def build_app(wanted: str | None = None) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    app.callback(help=_HELP)(_root)
    for name in [wanted] if wanted in COMMANDS else COMMANDS:
        module, panel = COMMANDS[name]
        app.command(name, rich_help_panel=panel)(getattr(import_module(f"harvester.cli.{module}"), name))
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"harvester {VERSION}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def _report_unexpected(error: Exception) -> int:
    if isinstance(error, RuntimeError) and str(error) == "Query interrupted":
        return _INTERRUPTED  # how DuckDB passes on Ctrl-C
    if isinstance(error, OSError) and error.strerror:
        _drop_output()
        note(f"Error: {error.strerror}{f': {error.filename}' if error.filename else ''}.")
        return WRONG_INPUT
    note(
        f"Error: {describe(error)}.\n"
        "This is a bug in harvester; the last snapshot is whole. HARVESTER_TRACEBACK=1 shows the details."
    )
    return WRONG_INPUT


def _drop_output() -> None:
    """Or Python would try to flush it again at exit, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
