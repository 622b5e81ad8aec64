"""A session with Redshift: the only place that touches its client."""

import re
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from harvester.errors import HarvesterError, SourceError
from harvester.records import TIME
from harvester.sql_files import identifier, literal, load_queries
from harvester_connectors.polling.views import OWN_MARK, shown
from harvester_connectors.polling.windows import DeniedError, TooMuchError

# Unless `sslmode` is given, the client only warns of a certificate for another host.
_DEFAULTS = {"database": "dev", "sslmode": "verify-full", "application_name": "lineage-harvester"}
_SECRET_KEYS = re.compile(r"pass|token$|secret")
_GRACE = 30  # seconds for the server to report its own time-out, before the socket's
_TIMESTAMP, _TEXTS = 1114, (19, 25, 1042, 1043)  # the ids of types
_MISSING_OR_DENIED = {"42501", "42P01"}
_CANCELLED = "57014"


class Session:
    def __init__(self, connection: Any, settings: Mapping[str, Any]) -> None:
        self._connection = connection
        self._settings = settings
        self.database: str = settings["database"]
        self.user = identifier(str(settings.get("db_user") or settings.get("user") or "<user>"))

    def read(self, name: str, view: str | None = None, **values: datetime | int) -> pa.Table:
        """The result of one of our queries, as text and times. The client holds all of it at once."""
        return self.run(as_sent(name, **values), view or name)

    def run(self, sql: str, view: str) -> pa.Table:
        from redshift_connector import Error

        try:
            with self._connection.cursor() as cursor:
                cursor.execute(sql)
                fields = cursor.description or []
                columns = list(zip(*cursor.fetchall(), strict=True)) if fields else []
        except (Error, OSError, struct.error) as error:
            raise self._explained(view, error) from None
        pairs = zip(fields, columns or [()] * len(fields), strict=True)
        return pa.table({field[0]: _column(values, field[1]) for field, values in pairs})

    def _explained(self, view: str, error: Exception) -> SourceError:
        code = _fields(error).get("C")
        if code in _MISSING_OR_DENIED:
            return DeniedError(
                f"Redshift's {view} is missing or not granted (error {code}).",
                f"Run in the database {self.database}: GRANT SELECT ON {view.lower()} TO {self.user};",
            )
        if code == _CANCELLED:
            return TooMuchError(
                f"Reading Redshift's {view} timed out or was cancelled (error {code}).",
                "Raise `timeout` in `connection`, or the time limit of the user's queue.",
            )
        return SourceError(
            f"Reading Redshift's {view} failed: {_message(error, self._settings)}",
            "Run `harvester doctor`. The next harvest goes on from the last commit.",
        )


@contextmanager
def open_session(given: Mapping[str, Any], timeout: float, database: str | None = None) -> Iterator[Session]:
    try:
        import redshift_connector
    except ImportError as error:
        raise HarvesterError(
            "Redshift's client is not installed.",
            "Install the extra: in a clone of lineage-harvester, run pip install '.[redshift]'",
        ) from error
    settings = {**_DEFAULTS, **given, "timeout": timeout + _GRACE} | (
        {"database": database} if database else {}
    )
    try:
        connection = redshift_connector.connect(**settings)
    except Exception as error:  # with `iam`, any of boto3's errors too
        raise SourceError(
            f"Cannot log in to Redshift's database {settings['database']}: {_message(error, settings)}",
            "Check the host, user and password in `connection`, and that Redshift can be reached.",
        ) from None
    try:
        connection.autocommit = True
        for kind in _TEXTS:  # or one query with a broken character would stop every pull
            connection.redshift_types[kind] = (connection.redshift_types[kind][0], _text)
        session = Session(connection, settings)
        for sql in preparations(timeout):
            session.run(sql, "settings")
        yield session
    finally:
        with suppress(redshift_connector.Error, OSError):
            connection.close()


def preparations(timeout: float) -> list[str]:
    """With no other schema on the path, a view's definition names each table in full."""
    settings = (f"statement_timeout TO {max(1, int(timeout * 1000))}", "search_path TO pg_catalog")
    return [f"{OWN_MARK} SET {setting}" for setting in settings]


def as_sent(name: str, **values: datetime | int | str) -> str:
    """Redshift's own times are in UTC, and have no zone."""
    spelt = {
        key: f"TIMESTAMP '{value.astimezone(UTC):%Y-%m-%d %H:%M:%S.%f}'"
        if isinstance(value, datetime)
        else value
        for key, value in values.items()
    }
    sql = load_queries(__file__, "sql/pull.sql")[name].format(own_mark=literal(OWN_MARK), **spelt)
    return f"{OWN_MARK} {sql}"


def _text(data: bytes, offset: int, length: int) -> str:
    return data[offset : offset + length].decode(errors="replace")


def _column(values: Any, kind: int) -> pa.Array:
    if kind == _TIMESTAMP:
        return pa.array(values, pa.timestamp("us")).cast(TIME)
    return pa.array([None if value is None else str(value) for value in values], pa.string())


def _fields(error: Exception) -> dict[str, str]:
    return error.args[0] if error.args and isinstance(error.args[0], dict) else {}


def _message(error: Exception, settings: Mapping[str, Any]) -> str:
    secrets = [value for key, value in settings.items() if _SECRET_KEYS.search(key)]
    return shown(_fields(error).get("M") or ": ".join(map(str, error.args)) or type(error).__name__, secrets)
