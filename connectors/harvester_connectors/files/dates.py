"""The date in a time's text."""

import re
from datetime import date

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_IGNORED = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\bof\b")
_YEAR_LAST = re.compile(r"(\d\d?)[/.-] ?(\d\d?)[/.-] ?(\d{4}|\d\d)\.?,?")


def possible_orders(text: str) -> set[str]:
    """Which of dmy and mdy make a date of the text. Empty where the order does not matter."""
    match = _YEAR_LAST.fullmatch(_plain(text))
    if not match or int(match[1]) == int(match[2]):
        return set()
    return {order for order in ("dmy", "mdy") if parse_date(text, order)}


def parse_date(text: str, order: str) -> date | None:
    """`order` is used only where numbers for day and month come before the year."""
    text = _plain(text)
    if match := _YEAR_LAST.fullmatch(text):
        first, second, year = match.groups()
        return _date(year, second, first) if order == "dmy" else _date(year, first, second)
    if match := re.fullmatch(r"(\d{4})[/.-] ?(\d\d?)[/.-] ?(\d\d?)\.?,?", text) or re.fullmatch(
        r"(\d{4})(\d\d)(\d\d)", text
    ):
        return _date(*match.groups())
    words, numbers = re.findall(r"[a-z]+", text), re.findall(r"\d{1,5}", text)
    if len(words) != 1 or words[0][:3] not in _MONTHS or len(numbers) != 2:
        return None
    day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
    return _date(year, str(_MONTHS.index(words[0][:3]) + 1), day)


def _plain(text: str) -> str:
    return _IGNORED.sub("", text.lower()).strip(" ,")


def _date(year: str, month: str, day: str) -> date | None:
    try:
        found = date(int(year) + (2000 if len(year) == 2 else 0), int(month), int(day))
    except ValueError:
        return None
    return found if 1900 < found.year <= 9999 else None
