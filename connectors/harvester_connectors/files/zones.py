"""Time zones as logs name them."""

import re
from datetime import timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

_HOURS = {
    **dict.fromkeys(("Z", "UT", "UTC", "GMT", "UCT", "WET"), 0),
    **dict.fromkeys(("CET", "MET", "MEZ", "WEST", "WAT", "BST"), 1),
    **dict.fromkeys(("CEST", "MEST", "MESZ", "EET", "SAST", "CAT"), 2),
    **dict.fromkeys(("EEST", "MSK", "EAT", "IDT"), 3),
    **dict.fromkeys(("HKT", "SGT", "AWST", "WITA", "PHT"), 8),
    "PKT": 5,
    "IST": 5.5,
    "WIB": 7,
    "ICT": 7,
    "JST": 9,
    "KST": 9,
    "WIT": 9,
    "ACST": 9.5,
    "ACDT": 10.5,
    "AEST": 10,
    "AEDT": 11,
    "NZST": 12,
    "NZDT": 13,
    "NDT": -2.5,
    "NST": -3.5,
    "BRST": -2,
    "BRT": -3,
    "ADT": -3,
    "AST": -4,
    "EDT": -4,
    "EST": -5,
    "CDT": -5,
    "CST": -6,
    "MDT": -6,
    "MST": -7,
    "PDT": -7,
    "PST": -8,
    "AKDT": -8,
    "AKST": -9,
    "HST": -10,
}
# Abbreviations that stand for several zones, and the one that is taken unless a setting says otherwise.
AMBIGUOUS_ZONES = {"CST": "US Central", "IST": "India"}


def find_zone(name: str) -> tzinfo | None:
    """An offset, an abbreviation, or a name such as Europe/Paris."""
    if name.upper() in _HOURS:
        return timezone(timedelta(hours=_HOURS[name.upper()]))
    if offset := re.fullmatch(r"(?:UTC|GMT)? ?([+-])([01]?\d)(?::?([0-5]\d))?", name, re.IGNORECASE):
        distance = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-distance if offset[1] == "-" else distance)
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return None
