"""The sections that matter when nobody is watching: `schedule` and `alerts`."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, SecretStr

from harvester.settings import Name, Names, Section

DEFAULT_TARGET = 0.95


def _is_cron(expression: str) -> str:
    from harvester.config.cron import parse_cron

    if next(parse_cron(expression), None) is None:
        raise ValueError("that day never comes")
    return expression


def _is_zone(name: str) -> str:
    from zoneinfo import ZoneInfo

    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError("should be a time zone's name, such as UTC or Europe/Berlin") from None
    return name


def _is_url(url: SecretStr) -> SecretStr:
    if "://" not in url.get_secret_value():
        raise ValueError("should be an apprise URL, such as slack://…, mailto://… or https://…")
    return url


_Cron = Annotated[str, AfterValidator(_is_cron)]


class Schedule(Section):
    harvest: _Cron | None = None
    report: _Cron | None = None
    compact: _Cron | None = None
    timezone: Annotated[Name, AfterValidator(_is_zone)] = "UTC"

    @property
    def jobs(self) -> dict[str, str]:
        """In the order in which jobs that are due together run."""
        jobs = {"harvest": self.harvest, "report": self.report, "compact": self.compact}
        return {job: expression for job, expression in jobs.items() if expression}


class Destination(Section):
    url: Annotated[SecretStr, AfterValidator(_is_url)]
    owners: Names = []  # if there are none, it gets every alert


def _as_destinations(given: Any) -> Any:
    listed = [given] if isinstance(given, str) else given
    if not isinstance(listed, list):
        return given
    return [{"url": item} if isinstance(item, str) else item for item in listed]


Destinations = Annotated[list[Destination], BeforeValidator(_as_destinations)]
