"""What a name is: how it splits and joins, and what kind of thing its spelling says that it names.

The patterns mean the same to Python and to DuckDB, so that SQL can be given them too.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

Kind = Literal[
    "table",  # DW.RAW.ORDERS
    "shard_family",  # app.logs.events_*, which stands for events_20261101 and its siblings
    "stage",  # @DW.RAW.LANDING
    "location",  # s3://drop/orders/, /srv/orders.csv, trips.parquet
    "variable",  # $TOTAL, a script's variable, which is followed like a table
    "temporary",  # a table that one session alone sees, as `temporary_table` names it
]

EXTERNAL = "external"  # the system of a declared node that is in no warehouse, such as a spreadsheet
DBT_PROJECT = "dbt:"  # what the name of a harvested manifest starts with

URL = "://"  # what every URL holds
_DATA_FILE = r'(?i:[^."]+\.(?:csv|tsv|parquet|jsonl|ndjson|xlsx)(?:\.gz|\.zst)?$)'
# A stage, a URL, a path that shows where it starts, or a data file's name. No table is named so: see `join`.
LOCATION = rf'^(?:@|[^"]*{URL}|(?:\.\.?|~|[A-Za-z]+:)?[/\\]|{_DATA_FILE})'
# A date shard. Its group is the family's name, but for the star.
SHARD = r"^(.*[^0-9.])(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])$"
# What stands between a table's name and the date of its backup.
BACKUP = r"(?i)(?:_+(?:backup|bak|bkp|bk|copy|old))?_*$"
# `dataset.table`, where BigQuery keeps cached results and temporary tables. Users can make `_name` too.
ANONYMOUS = r"(?:__?script[0-9a-f]+|_[0-9a-f]{40})\..*|_[0-9a-f]+\.anon.*"

_ANONYMOUS = re.compile(rf"(?:^|\.)(?:{ANONYMOUS})")
_LOCATION = re.compile(LOCATION)
_SHARD = re.compile(SHARD)
_SOME_SHARDS = re.compile(r"^(.*_)(?:19|20)\d{0,6}\*$")
_BACKUP = re.compile(BACKUP)
_STORED_PART = re.compile(r'"((?:[^"]|"")*)"(?=\.|$)|([^.]+)')
_TYPED_PART = re.compile(r'"((?:[^"]|"")*)"|`([^`.]*)`|\[([^\]]*)\]|([^."`]+)')
_ROOT = re.compile(r"(?:[\w+.:-]*://|@)[^/]*")
_UUID = r"[0-9a-f]{8}(?:[-_]?[0-9a-f]{4}){3}[-_]?[0-9a-f]{12}"
_CLOCK = r"(?:[T_\ -]?[012]\d(?:[:_-]?[0-5]\d){0,2}(?:\.\d+)?Z?)?"
_DATE = rf"(?:19|20)\d\d[-_/.]?(?:0[1-9]|1[0-2])(?:[-_/.]?[0-3]\d{_CLOCK}(?:/[012]\d(?=/))?)?"
_ENDING = r"(?:csv|tsv|txt|parquet|jsonl?|ndjson|avro|orc|xlsx?|xml|pdf|gz|zst|zip)\b"
_VARYING = re.compile(
    rf"""\w[\w.+'-]{{0,63}}+(?:@|%40)(?!v?\d+(?:\.\d+){{1,2}}(?![\w.-]))     # not model@1.2
        [\w-]++(?:\.(?!{_ENDING})[\w-]++)++                                       # e-mail
    | (?<![0-9a-z])(?P<version>v(?!(?:19|20)\d\d[-_.]\d\d[-_.]\d\d)               # v2026.01, but not a day
        \d{{1,4}}(?P<dot>[-_.])\d{{1,3}}(?:(?P=dot)\d{{1,3}}){{0,2}})(?![-_./:]?\d)
    | (?<![0-9a-z]){_UUID}(?![0-9a-z])
    | (?<![0-9a-z:])(?:(?:[0-9a-f]{{1,4}}:){{7}}[0-9a-f]{{1,4}}                   # IPv6
        | (?:[0-9a-f]{{1,4}}:){{1,6}}(?::[0-9a-f]{{1,4}}){{1,6}})(?![0-9a-z])
    | (?<!\d)(?: \d{{1,3}}(?:\.\d{{1,3}}){{3}}                                    # IPv4
        | {_DATE} | (?:19|20)\d\d[-/]\d\d?[-/]\d\d? | [0-3]?\d[-_./][0-3]?\d[-_./](?:19|20)\d\d
        | [012]\d:[0-5]\d(?::[0-5]\d)?
        | \d{{3,4}}(?:[-\ ]\d{{2,4}}){{1,3}}[-\ ]\d{{4}} | \d{{6,}}                 # as a card's or a phone's
    )(?!\d)
    | (?:(?<=year=)|(?<=month=)|(?<=day=)(?<!holiday=)|(?<=hour=)|(?<=minute=))\d+
    | __Gen\d+__""",
    re.IGNORECASE | re.VERBOSE,
)
_SESSION = "\x00"  # no warehouse allows it in a name


def kind_of(name: str) -> Kind:
    if is_temporary(name):
        return "temporary"
    if is_location(name):
        return "stage" if name.startswith("@") else "location"
    if is_variable(name):
        return "variable"
    return "shard_family" if is_shard_family(name) else "table"


def is_location(name: str) -> bool:
    """Whether it is a place where files lie, and so no table. A stage is one."""
    return _LOCATION.match(name) is not None


def is_url(name: str) -> bool:
    """Unlike a path, a stage or a system's name, a URL means the same from everywhere."""
    return URL in name


def as_location(path: str) -> str:
    """A path under a name that no table can be taken for: `dump` is `./dump`."""
    return path if is_location(path) else f"./{path}"


def starred(path: str) -> str:
    """A path or a key with `*` for each address, date, UUID and long number: `users/*/orders`."""
    return _VARYING.sub(lambda found: found["version"] or "*", path)


def starred_location(location: str) -> str:
    """The same, but a URL's host and a stage's name stay, since they tell one place from another."""
    root = _ROOT.match(location)
    return location[: root.end()] + starred(location[root.end() :]) if root else starred(location)


def is_variable(name: str) -> bool:
    return name.startswith("$")


def variable_table(variable: str) -> str:
    """`@total`, `:total` and `$total` are all kept as the table `$TOTAL`."""
    return "$" + variable.lstrip("@:$").upper()


def routines_named(name: str) -> str:
    """What to look up for all the routines that share the last part of a name: `fx()` for `DW.RAW.FX`."""
    return last_part(name).lower() + "()"


def other_routine_named(name: str) -> str:
    """What to look up, in vain, where none of those is the one meant. A replay notes it as missed."""
    return "?" + routines_named(name)


def result_table(function: str, number: int) -> str:
    """The variable that holds what a statement's nth call returned."""
    return variable_table(f"{function}({number})")


def called_function(variable: str) -> str | None:
    """The reverse of `result_table`."""
    return variable[1:].rpartition("(")[0] if is_variable(variable) and variable.endswith(")") else None


def is_temporary(name: str) -> bool:
    return name.startswith(_SESSION)


def is_anonymous(name: str) -> bool:
    """Whether it is in one of BigQuery's hidden datasets, where any session can read it by its full name."""
    return ("._" in name or name.startswith("_")) and _ANONYMOUS.search(name) is not None


def temporary_table(session: str, name: str) -> str:
    """A name that is the session's own."""
    return f"{_SESSION}{session}{_SESSION}{name}"


def without_session(name: str) -> str:
    return name.rpartition(_SESSION)[2]


def is_shard_family(name: str) -> bool:
    return name.endswith("*")


def shard_family(name: str) -> str | None:
    """`events_*` for `events_20261101` and for `events_2026*`."""
    found = _SOME_SHARDS.match(name) or _SHARD.match(name)
    return found[1] + "*" if found else None


def backed_up_table(name: str) -> str | None:
    """`t` for `t_backup_20261101` and for `t_20261101`. If it exists, the dated table is no shard."""
    found = _SHARD.match(name)
    return _BACKUP.sub("", found[1], count=1) if found else None


def join(parts: Iterable[str]) -> str:
    """The name as the lake stores it. A part is quoted if it holds a dot, or to tell a table from a file.

    The table `csv` of the schema `raw` is `"raw".csv`, since `raw.csv` is a file.
    """
    first, *rest = [quoted(part) if "." in part else part for part in parts] or [""]
    name = ".".join([first, *rest])
    is_misleading = is_location(name) and not name.startswith(("@", '"'))
    return ".".join([quoted(first), *rest]) if is_misleading else name


def quoted(*parts: str) -> str:
    """The name as SQL writes it, with each part in double quotes."""
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def ends_alike(one: Sequence[str], other: Sequence[str]) -> bool:
    """Whether the parts of the shorter name are the last parts of the longer."""
    return all(a == b for a, b in zip(reversed(one), reversed(other), strict=False))


def split(name: str) -> list[str]:
    """The parts of a stored name: the reverse of `join`."""
    if '"' not in name:
        return name.split(".")
    return [bare or inside.replace('""', '"') for inside, bare in _STORED_PART.findall(name)]


def split_typed(name: str) -> list[str]:
    """The parts of a name as a person or a tool wrote it, where any may be in quotes or brackets."""
    return [found[found.lastindex or 0].replace('""', '"') for found in _TYPED_PART.finditer(name)]


def last_part(name: str) -> str:
    return split(name)[-1] if name.endswith('"') else name.rpartition(".")[2]


def plain(name: str) -> str:
    """A form in which two spellings of a name are equal, whatever their quotes and letter case."""
    return name.replace('"', "").replace("`", "").lower()


def is_dbt_model(writer: str | None) -> bool:
    """Whether a writer is a dbt node that builds a table from SQL."""
    return (writer or "").startswith(("model.", "snapshot."))


def stable_name(path: Path) -> str:
    """The same from any working folder and in any checkout: from a repository's name on, else absolute."""
    whole = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    repository = next((folder for folder in (whole, *whole.parents) if (folder / ".git").exists()), None)
    return (whole.relative_to(repository.parent) if repository else whole).as_posix()
