"""The address of a view of the graph. address.js reads and writes the same."""

from datetime import UTC, datetime
from urllib.parse import quote, urlencode

ALL_GAPS = "#list=gaps"


def address(
    system: str | None = None,
    table: str | None = None,
    column: str | None = None,
    field: str | None = None,
    *,
    routine: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> str:
    """What follows the file's name in a link, such as `address(*place)`. A dashboard is a table.

    With `since`, the view marks what changed after that time.
    """
    named = {"system": system, "table": table, "column": column, "field": field, "routine": routine}
    for key, time in {"since": since, "until": until}.items():
        named[key] = f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" if time else None
    return "#" + urlencode({key: value for key, value in named.items() if value}, quote_via=quote, safe=":")
