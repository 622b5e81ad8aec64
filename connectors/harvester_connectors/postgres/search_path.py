"""The schemas in which a session looks for a bare name: at its start, and as a bind parameter."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_DEFAULT = ("$user", "public")
_BOUND_SETTING = re.compile(
    r"(set_config\s*\(\s*)('search_path'|\$\d+)(?:::\w+)?\s*,\s*('[^']*'|\$\d+)(?:::\w+)?\s*,"
    r"\s*(true|false|\$\d+)(?:::\w+)?",
    re.IGNORECASE,
)
_PARAMETER = re.compile(r"(\$\d+) = ('(?:[^']|'')*+'|NULL)")
_PATH = re.compile(r"""'[\w\s,"$-]*'""")
_TRUTHS = {"'t'": "true", "'true'": "true", "'f'": "false", "'false'": "false"}


@dataclass(frozen=True, slots=True)
class ServerDefaults:
    database: str | None = None  # that of the connection string
    paths: Sequence[Sequence[str]] = ()  # a database, a role (either may be empty, for all) and their setting

    def search_path(self, database: str, role: str) -> Sequence[str]:
        """The most specific setting wins, and a role's is more so than a database's."""
        settings = {(row[0], row[1]): row[2] for row in self.paths}
        keys = ((database, role), ("", role), (database, ""), ("", ""))
        return next(([settings[key]] for key in keys if key in settings), ())


def resolve_search_path(setting: Sequence[str], user: str | None) -> str:
    """`setting` is a list of schemas, or PostgreSQL's own text with commas. The result has commas.

    Few users have a schema of their own, so that one is marked with `?` as one that may not exist.
    """
    names = [_unquoted(name.strip()) for part in setting or _DEFAULT for name in part.split(",")]
    schemas = (user and f"{user}?" if name == "$user" else name for name in names)
    return ",".join(dict.fromkeys(schema for schema in schemas if schema and "," not in schema))


def _unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"') if name.startswith('"') else name.lower()


def binds_a_setting(text: str) -> bool:
    return "$1" in text and _BOUND_SETTING.search(text) is not None


def with_bound_search_path(text: str, detail: str) -> str:
    """`set_config('search_path', $1, false)` with the path that `detail` gives. No other value is taken."""
    values: dict[str, str] = dict(_PARAMETER.findall(detail))

    def filled(call: re.Match[str]) -> str:
        name, path, local = (values.get(argument, argument) for argument in call.groups("")[1:])
        if name.lower() != "'search_path'":
            return call[0]
        path = path if _PATH.fullmatch(path) else call[3]
        return f"{call[1]}'search_path', {path}, {_TRUTHS.get(local, call[4])}"

    return _BOUND_SETTING.sub(filled, text)
