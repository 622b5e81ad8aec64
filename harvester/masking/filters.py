"""Which constants of a write's filters and joins go into its run's digest."""

import re

from harvester.masking.scan import Scan
from harvester.masking.stream import slot_of

# For RE2, on a literal as it was written. It errs towards a date, which can only hide a change.
MOMENT = (
    r"(?i)[0-9]{4}[-/.][01]?[0-9][-/.][0-3]?[0-9]|[0-3]?[0-9][-/.][0-3]?[0-9][-/.][0-9]{2}|[0-9]:[0-9]{2}"
    r"|'20[0-9]{2}[-/ ]?[QW]?[0-9]{1,2}'|\b(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])(?:[0-3][0-9]|\b)"
    r"|\b(?:1[4-9]|2[01])[0-9]{8}(?:[0-9]{3})*\b"
    r"|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-, ]+[0-9]{2}"
    r"|[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"
)
_CALENDAR = re.compile(
    r"(?:\b|_)(?:YEAR|QUARTER|MONTH|WEEK|DAY|HOUR|PERIOD|DATE|DT|DS)(?:_ID|_KEY|_NUM)?\W*$"
)
_DATE_FIELDS = ("EXTRACT", "DATE_PART", "DATEPART", "YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "TO_CHAR")
_COMPARES = ("=", "<", ">", "IN", "(", "BETWEEN")


def filter_slots(scan: Scan, counted: set[int]) -> tuple[int, ...]:
    """Those that count are in the template already."""
    keys = scan.stream.keys
    wanted = (index for index in scan.in_filters if index not in counted)
    return tuple(slot_of(keys[index]) for index in wanted if not _is_part_of_date(keys, index))


def _is_part_of_date(keys: list[str], index: int) -> bool:
    """As in `month = 11`, which holds for thirty runs and then moves on."""
    at = index - 3 if keys[index - 3 : index : 2] == ["BETWEEN", "AND"] else index - 1
    if keys[at] not in _COMPARES:
        return False
    while at > max(index - 6, 0) and keys[at] in _COMPARES:
        at -= 1
    if keys[at] != ")":
        return _CALENDAR.search(keys[at]) is not None
    opened = next((place for place in range(at, max(at - 12, 0), -1) if keys[place] == "("), 0)
    return keys[opened - 1] in _DATE_FIELDS
