"""An APScheduler trigger that means what cron means."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from apscheduler.triggers.base import BaseTrigger

from harvester.config.cron import parse_cron

_HOURS_IN_A_DAY = 24


class CrontabTrigger(BaseTrigger):  # type: ignore[misc]
    """APScheduler's own reading differs: its 0 is Monday, both day fields must match, and a daily job
    runs twice on the night that the clocks go back."""

    def __init__(self, expression: str, timezone: str) -> None:
        self._expression = expression
        self._zone = ZoneInfo(timezone)
        self._every_hour = len(parse_cron(expression).hours) == _HOURS_IN_A_DAY

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return self.next_after(previous_fire_time or now)

    def next_after(self, moment: datetime) -> datetime:
        """In UTC."""
        local = moment.astimezone(self._zone)
        if self._every_hour:
            return next(parse_cron(self._expression, local)).astimezone(UTC)
        # A fixed time of day is found on the wall clock, where no hour repeats or is left out.
        on_the_wall = parse_cron(self._expression, local.replace(tzinfo=None))
        times = (time.replace(tzinfo=self._zone).astimezone(UTC) for time in on_the_wall)
        return next(time for time in times if time > moment)
