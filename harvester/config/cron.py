"""Cron expressions, which cronsim reads as crontab(5) does, with an optional first field of seconds."""

import re
from datetime import UTC, datetime

from cronsim import CronSim, CronSimError

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_RANGE_TO_SUNDAY = re.compile(r"\b(?!sun\b|0+\b)(\w+)-(?:sun|0+)\b")  # cronsim takes fri-sun only as fri-7
# By cronsim's message, which says no more than this.
_FIELDS = {
    "Bad second": "second (0 to 59)",
    "Bad minute": "minute (0 to 59)",
    "Bad hour": "hour (0 to 23)",
    "Bad day-of-month": "day of the month (1 to 31, but none that never comes in those months)",
    "Bad month": "month (1 to 12, or jan to dec)",
    "Bad day-of-week": "day of the week (0 to 7, or sun to sat)",
}


def parse_cron(expression: str, after: datetime | None = None) -> CronSim:
    """The times that match, after a given one or from now. Raises ValueError, with words for the user."""
    text = expression.strip().lower()
    fields = _SHORTHANDS.get(text, text).split()
    if len(fields) not in (5, 6):
        raise ValueError("a cron expression has five fields: minute, hour, day, month and weekday")
    # Always six fields: given five, cronsim has a rule for clock changes that can give a time already past.
    *clock, weekdays = ["0", *fields][-6:]
    try:
        return CronSim(
            " ".join([*clock, _RANGE_TO_SUNDAY.sub(r"\1-7", weekdays)]), after or datetime.now(UTC)
        )
    except CronSimError as error:
        field = _FIELDS.get(str(error), "field")
        raise ValueError(f"a field is not a valid {field}, or has a range that runs backwards") from None
