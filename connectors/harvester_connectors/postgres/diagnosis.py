"""Whether the server's settings give a log that lineage can be read from."""

import re
from collections.abc import Iterator, Mapping

from harvester.records import Finding

_QUIETER_THAN_ERROR = ("log", "fatal", "panic")


def logging_findings(settings: Mapping[str, str]) -> Iterator[Finding]:
    def finding(name: str, ok: bool, harm: str, value: str) -> Finding:
        if ok:
            return Finding(name, True, f"is '{settings[name]}'")
        remedy = f"ALTER SYSTEM SET {name} = '{value}'; SELECT pg_reload_conf();"
        return Finding(name, False, f"is '{settings[name]}': {harm}", remedy)

    every_duration = settings["log_min_duration_statement"] == "0"
    if every_duration:
        yield finding("log_min_duration_statement", True, "", "")
    else:
        harm = "statements are missed, and a rolled-back write looks committed"
        yield finding("log_statement", settings["log_statement"] == "all", harm, "all")
    quiet = settings["log_min_error_statement"] in _QUIETER_THAN_ERROR
    yield finding("log_min_error_statement", not quiet, "errors do not name their statement", "error")
    english = re.match(r"(c|posix|en|english)?($|[._])", settings["lc_messages"].lower()) is not None
    yield finding("lc_messages", english, "only messages in English are read", "C")
    if not any(layout in settings["log_destination"] for layout in ("csvlog", "jsonlog")):
        prefix = settings["log_line_prefix"]
        telling = all(
            any(f"%{letter}" in prefix for letter in letters) for letters in ("mtn", "pc", "u", "d")
        )
        harm = "it lacks the time, the process, the user or the database"
        yield finding("log_line_prefix", telling, harm, "%m [%p] %c %q%u@%d ")
