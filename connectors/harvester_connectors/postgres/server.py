"""Read-only sessions on a server. libpq's messages can quote the connection string, so none is shown."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harvester.errors import HarvesterError, SourceError
from harvester.sql_files import load_sql

MARK = "/* lineage-harvester */"

if TYPE_CHECKING:
    import psycopg

_CONNECT_SECONDS = 15
_LOCK_SECONDS = 10
_REFUSALS = {
    "password": ("refused the password, or needs one", "Check the user and password in `dsn`."),
    "pg_hba.conf": ("does not admit this user from this host", "Add a line for it to pg_hba.conf."),
    "permission denied": ("does not let this user connect", "GRANT CONNECT on the database to it."),
    "not permitted to log in": ("does not let this role log in", "ALTER ROLE … LOGIN."),
    'role "': ("has no such user", "Check the user in `dsn`."),
    'database "': ("has no such database", "Check the database in `dsn`."),
    "too many": ("has no connection to spare", "Harvest again later."),
    "ssl": ("could not agree on TLS", "Check sslmode and sslrootcert in `dsn`."),
    "timeout": ("did not answer in time", "Check the host, the port and the network between."),
    "": ("cannot be reached", "Check that it is running, and the host and port in `dsn`."),
}
_STATES = {
    "42501": "Grant it to the harvester's role.",
    "55000": "Add pg_stat_statements to shared_preload_libraries, and restart the server.",
    "55P03": "A table was locked; the next harvest will try again.",
    "57014": "Raise `timeout` on the source.",
}


@cache
def queries() -> dict[str, str]:
    """All that we ever send to a server: the files in `sql`, by name."""
    found = Path(__file__).parent.glob("sql/*.sql")
    return {file.stem: f"{MARK} {load_sql(__file__, f'sql/{file.name}').strip()}" for file in found}


def own_queries() -> frozenset[str]:
    """Whole texts: were the mark enough, anyone could hide a statement by copying it."""
    return frozenset(queries().values())


class Session:
    def __init__(self, connection: "psycopg.Connection[dict[str, Any]]", role: str) -> None:
        self._connection = connection
        self.role = role

    def ask(self, name: str, *values: str) -> list[dict[str, Any]]:
        import psycopg

        try:
            return self._connection.execute(queries()[name].encode(), values or None).fetchall()
        except psycopg.Error as error:
            said = error.diag.message_primary or "the connection was lost"
            remedy = _STATES.get(error.sqlstate or "", "Harvest again later.")
            if denied := re.fullmatch(r"permission denied for (\w+) (\S+)", said):
                right = {"function": "EXECUTE ON FUNCTION", "schema": "USAGE ON SCHEMA"}.get(
                    denied[1], "SELECT ON"
                )
                remedy = f"GRANT {right} {denied[2]} TO {self.role};"
            raise SourceError(f"PostgreSQL did not answer: {said}.", remedy) from None


class Server:
    def __init__(self, dsn: str, timeout_seconds: float) -> None:
        self._dsn = dsn
        self._timeout = timeout_seconds

    @contextmanager
    def session(self, database: str | None = None) -> Iterator[Session]:
        """On the database of the connection string, unless another is named."""
        with self._connect(database) as connection:
            from psycopg.sql import Identifier

            role = connection.info.user
            session = Session(
                connection, role if re.fullmatch(r"[a-z_][a-z0-9_]*", role) else Identifier(role).as_string()
            )
            limits = (self._timeout, min(self._timeout, _LOCK_SECONDS))
            session.ask(
                "prepare_session", *(str(min(math.ceil(limit * 1000), 2**31 - 1)) for limit in limits)
            )
            yield session

    def _connect(self, database: str | None) -> "psycopg.Connection[dict[str, Any]]":
        try:
            import psycopg
        except ImportError:
            raise HarvesterError(
                "`dsn` needs psycopg, which is not installed.",
                "Install the extra: in a clone of lineage-harvester, run pip install '.[postgres]'",
            ) from None
        try:
            given = psycopg.conninfo.conninfo_to_dict(self._dsn)
        except psycopg.Error:
            raise HarvesterError(
                "`dsn` is not a PostgreSQL connection string.",
                "Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with odd characters percent-encoded.",
            ) from None
        options: dict[str, Any] = {
            "application_name": "lineage-harvester",
            "connect_timeout": math.ceil(min(self._timeout, _CONNECT_SECONDS)),
            "keepalives_idle": 30,  # these three bound the wait for a server that has vanished
            "keepalives_interval": 10,
            "keepalives_count": 3,
            **given,
            **({"dbname": database} if database else {}),
        }
        try:
            return psycopg.Connection[dict[str, Any]].connect(
                autocommit=True,
                prepare_threshold=None,
                cursor_factory=psycopg.RawCursor,
                row_factory=psycopg.rows.dict_row,
                **options,
            )
        except (psycopg.Error, UnicodeError) as error:
            fault, remedy = next(said for sign, said in _REFUSALS.items() if sign in str(error).lower())
            raise SourceError(f"PostgreSQL {fault}.", remedy) from None
