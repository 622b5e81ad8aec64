"""`harvester schedule`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from harvester.cli.options import ConfigOption, LakeOption
from harvester.config import load_config
from harvester.errors import HarvesterError

if TYPE_CHECKING:
    from harvester.config import Config


def schedule(lake: LakeOption = None, config: ConfigOption = None) -> None:
    """Run the configured `schedule` until SIGTERM or Ctrl-C.

    \b
      schedule: {harvest: "0 * * * *", report: "0 6 * * *", timezone: Europe/Berlin}

    Runs never overlap, missed ones are merged into one, and a failed one does not stop the next. It logs a \
JSON object a line to standard error, and writes a metrics file for Prometheus.
    """
    from harvester.operation.scheduler import Scheduler

    load = partial(_load, config, lake)
    _check(load())
    Scheduler(load).run_until_stopped()


def _load(path: Path | None, lake: str | None) -> "Config":
    settings = load_config(path)
    return settings if lake is None else settings.model_copy(update={"lake": lake})


def _check(settings: "Config") -> None:
    """A mistake should show now, and not at six tomorrow."""
    if not settings.schedule.jobs:
        raise HarvesterError(
            "The configuration has no `schedule`.",
            'Add one to harvester.yaml, such as: schedule: {harvest: "0 * * * *", report: "0 6 * * *"}',
        )
    if settings.schedule.harvest:
        from harvester.harvest.sources import open_sources

        if not open_sources(settings):
            raise HarvesterError("A harvest is scheduled, but there are no `sources`.", "List them.")
