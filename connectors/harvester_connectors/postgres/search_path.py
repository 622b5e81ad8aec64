"""The schemas in which a session looks for a bare name, before any SET."""

from collections.abc import Sequence
from dataclasses import dataclass

_DEFAULT = ("$user", "public")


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
