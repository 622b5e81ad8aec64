"""What `log_line_prefix` puts before a message: the time, the process, the user and the database."""

import re
from collections.abc import Callable
from functools import lru_cache

from harvester_connectors.postgres.logs.entries import TIME_PATTERN

Fields = tuple[str, str, str, str, str]  # time, pid, session, user, database; empty where it is not said

_EPOCH = r"\b\d{10}\.\d{3}\b"
_SESSION_ID = r"\b[0-9a-f]{8}\.[0-9a-f]{1,8}\b"
_ESCAPES = {
    "m": ("time", TIME_PATTERN),
    "t": ("time", TIME_PATTERN),
    "n": ("time", _EPOCH),
    "p": ("pid", r"\d+"),
    "c": ("session", _SESSION_ID),
    "u": ("user", ".{0,63}?"),
    "d": ("database", ".{0,63}?"),
    "s": ("", TIME_PATTERN),
    "l": ("", r"\d+"),
    "x": ("", r"\d+"),
    "e": ("", r"\w{5}"),
}
_TIME = re.compile(f"{TIME_PATTERN}|{_EPOCH}")
_LINE_NUMBER = re.compile(r"\[\d+-\d+\]")
_NAME = r"(\[unknown\]|[^\s,;:|\[\]()]*)"
_SESSION = re.compile(_SESSION_ID)
_PID = re.compile(r"\b(?:pid|proc|process)[=:] ?(\d+)|\[(\d+)(?:-\d+)?\]|^[\s:|]*(\d+)[\s:|]")
_USER = re.compile(rf"\b(?:user|usr|username|user_name|u)={_NAME}", re.IGNORECASE)
_DATABASE = re.compile(rf"\b(?:db|database|dbname|datname|d)={_NAME}", re.IGNORECASE)
_USER_AT_DATABASE = re.compile(r"(?<![^\s,;:|\[(])\[?([^\s,;:|\[\]()=]+)\]?@\[?([^\s,;:|\[\]()@]+)")
_PGREPLAY = re.compile(rf"\|([^|]*)\|([^|]*)\|{_SESSION_ID}\|")


def prefix_reader(setting: str | None) -> Callable[[str], Fields]:
    """Lines that the setting does not fit, such as those from before it changed, are read by their look."""
    if not setting:
        return _by_look
    pattern = _compile(setting)

    def by_setting(prefix: str) -> Fields:
        match = pattern.fullmatch(prefix)
        if not match:
            return _by_look(prefix)
        said = match.groupdict("")
        user, database = (_known(said.get(name, "")) for name in ("user", "database"))
        return said.get("time", ""), said.get("pid", ""), said.get("session", ""), user, database

    return by_setting


def _compile(setting: str) -> re.Pattern[str]:
    pattern, closing, named = "", "", set()
    for padding, letter, literal in re.findall(r"%(-?\d*)(.)|([^%]+)", setting.rstrip()):
        if literal or letter == "%":
            pattern += re.escape(literal or "%")
        elif letter == "q":  # processes with no session stop here
            pattern, closing = f"{pattern}(?:", closing + ")?"
        else:
            name, value = _ESCAPES.get(letter, ("", ".{0,100}?"))
            value = f"(?P<{name}>{value})" if name and name not in named else f"(?:{value})"
            named.add(name)
            pattern += f" *{value} *" if padding else value
    return re.compile(f"{pattern}{closing} *")


def _by_look(prefix: str) -> Fields:
    time = _TIME.search(prefix)
    rest = prefix[: time.start()] + prefix[time.end() :] if time else prefix
    if rest.count("[") > 1:
        rest = _LINE_NUMBER.sub("", rest)
    return time[0] if time else "", *_who(rest)


@lru_cache(maxsize=4096)
def _who(rest: str) -> tuple[str, str, str, str]:
    """Bare words are left alone: nothing says which is the user and which the database."""
    session, process = _SESSION.search(rest), _PID.search(rest)
    pid = next(filter(None, process.groups())) if process else ""
    if session:
        pid = str(int(session[0].partition(".")[2], 16))
    user, database = (found[1] if (found := pattern.search(rest)) else "" for pattern in (_USER, _DATABASE))
    if not database and (pair := _USER_AT_DATABASE.search(rest) or _PGREPLAY.search(rest)):
        user, database = ("" if name == "unknown" else name for name in pair.groups())
    return pid, session[0] if session else "", _known(user), _known(database)


def _known(name: str) -> str:
    return "" if name.strip() == "[unknown]" else name.strip()
