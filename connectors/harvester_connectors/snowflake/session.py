"""A session with Snowflake: the only place that touches its client."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from harvester.errors import HarvesterError, SourceError
from harvester.names import quoted
from harvester.records import Notice
from harvester.sql_files import load_sql
from harvester_connectors.polling.rows import as_rows
from harvester_connectors.polling.windows import DeniedError, TooMuchError
from harvester_connectors.snowflake.history import QUERY_TAG

# Left to itself, the client waits for a query, and retries an HTTP 503, without limit.
_DEFAULTS = {
    "login_timeout": 60,
    "query_timeout": 900,
    "retry_max_attempts": 4,
    "enable_server_session_keep_alive_auto_detection": False,
}
_SESSION = {"TIMEZONE": "UTC", "QUERY_TAG": QUERY_TAG, "CLIENT_TELEMETRY_ENABLED": False}
_GOVERNANCE_VIEWS = {"QUERY_HISTORY", "ACCESS_HISTORY", "AGGREGATE_ACCESS_HISTORY", "TAG_REFERENCES"}
_SECRET_KEYS = re.compile(r"pass|pwd|token$|secret|private_key$")

ACCOUNT_USAGE = "snowflake.account_usage"
_VIEW = re.compile(rf"{re.escape(ACCOUNT_USAGE)}\.(\w+)")
_TIME = "timestamp_ltz"
# Snowflake's views change, and a company's copies lag behind. Where a view lacks one of these, it is null.
_OPTIONAL_COLUMNS = {
    "tables": dict.fromkeys(("table_owner", "is_dynamic", "is_hybrid", "comment"), "text")
    | {"row_count": "number", "bytes": "number", "last_altered": _TIME},
    "columns": {"comment": "text"},
    "query_history": {"bytes_scanned": "number"},
    "views": {"last_ddl": _TIME},
    "access_history": dict.fromkeys(("parent_query_id", "event_source", "additional_properties"), "text"),
}

_MISSING_OR_DENIED = {2003, 3001}
_UNKNOWN_NAME = {904, 2043}  # a column; the schema of a SHOW
_NO_WAREHOUSE = 606
_OUT_OF_TIME = {14, 604, 630}


class UnknownNameError(SourceError):
    """A view lacks a column, or a SHOW names a schema that the role cannot see."""


class Session:
    def __init__(self, connection: Any, settings: Mapping[str, Any], schema: str) -> None:
        self._connection = connection
        self._settings = settings
        self._schema = schema
        self._nulls: dict[str, list[str]] = {}  # by view, for the optional columns that it lacks
        self.unread: dict[str, SourceError] = {}  # the optional views that failed

    def pages(self, view: str, sql: str, **times: datetime) -> Iterator[pa.Table]:
        """The result of a query on `view`, as text and times. An empty one has no page."""
        try:
            with self._cursor(view) as cursor:
                cursor.execute(_VIEW.sub(self._relation, sql), _parameters(times) or None)
                yield from map(as_rows, cursor.fetch_arrow_batches(force_microsecond_precision=True))
        except UnknownNameError:
            unseen = (_OPTIONAL_COLUMNS.keys() & _VIEW.findall(sql)) - self._nulls.keys()
            self._nulls |= {name: self._nulls_for(name) for name in sorted(unseen)}
            if not any(self._nulls[name] for name in unseen):
                raise
            yield from self.pages(view, sql, **times)

    def _relation(self, found: re.Match[str]) -> str:
        name, nulls = f"{self._schema}.{found[1]}", self._nulls.get(found[1])
        return f"(SELECT *, {', '.join(nulls)} FROM {name})" if nulls else name

    def _nulls_for(self, view: str) -> list[str]:
        with self._cursor(view.upper()) as cursor:
            cursor.execute(f"SELECT * FROM {self._schema}.{view} LIMIT 0")
            present = {column.name.lower() for column in cursor.description}
        return [
            f"NULL::{kind} AS {name}" for name, kind in _OPTIONAL_COLUMNS[view].items() if name not in present
        ]

    @contextmanager
    def optional(self, view: str) -> Iterator[bool]:
        """A failure within it costs only this view. Gives whether the view has not failed before."""
        try:
            yield view not in self.unread
        except SourceError as error:
            self.unread[view] = error

    def notices(self) -> Iterator[Notice]:
        """To withhold a grant is a choice, of which only `doctor` speaks."""
        for error in self.unread.values():
            if not isinstance(error, DeniedError):
                yield Notice(error.cause, error.remedy)

    def rows(self, view: str, sql: str, **times: datetime) -> list[dict[str, Any]]:
        return [row for page in self.pages(view, sql, **times) for row in page.to_pylist()]

    def show(self, subject: str, command: str) -> list[dict[str, Any]]:
        """The result of a SHOW, which does not come as Arrow."""
        with self._cursor(subject) as cursor:
            cursor.execute(command)
            names = [column.name.lower() for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

    @property
    def role(self) -> str:
        """For the grants that we suggest."""
        role = str(self._connection.role or self._settings.get("role") or "<role>")
        return role if re.fullmatch(r"[\w$]+|<role>|\".*\"", role) else quoted(role)

    def grant(self, view: str) -> str:
        if self._schema.lower() != ACCOUNT_USAGE:
            name = f"{self._schema}.{view}"
            return f"Make {name}, and run: GRANT SELECT ON {name} TO ROLE {self.role};"
        viewer = (
            "GOVERNANCE" if view in _GOVERNANCE_VIEWS else "USAGE" if view.endswith("HISTORY") else "OBJECT"
        )
        viewer = "SECURITY" if view.startswith("GRANTS") else viewer
        return f"Run: GRANT DATABASE ROLE SNOWFLAKE.{viewer}_VIEWER TO ROLE {self.role};"

    @contextmanager
    def _cursor(self, view: str) -> Iterator[Any]:
        from snowflake.connector.errors import Error

        try:
            with self._connection.cursor() as cursor:
                yield cursor
        except (Error, OSError, pa.ArrowException) as error:
            raise self._explained(view, error) from None

    def _explained(self, view: str, error: Exception) -> SourceError:
        number = getattr(error, "errno", None)
        if number in _MISSING_OR_DENIED:
            return DeniedError(
                f"Snowflake's {view} is missing or not granted (error {number}).", self.grant(view)
            )
        if number in _UNKNOWN_NAME:
            return UnknownNameError(
                f"Snowflake's {view} is not as expected: {_message(error, self._settings)}",
                "Compare the view with the SQL that `harvester harvest --dry-run` prints.",
            )
        if number == _NO_WAREHOUSE:
            warehouse = self._settings.get("warehouse", "<warehouse>")
            return SourceError(
                f"Snowflake has no active warehouse to read {view} with.",
                "Set `warehouse` in `connection`, and run: "
                f"GRANT USAGE ON WAREHOUSE {warehouse} TO ROLE {self.role};",
            )
        if number in _OUT_OF_TIME:
            return TooMuchError(
                f"Reading Snowflake's {view} timed out or was cancelled (error {number}).",
                "Use a larger warehouse, or raise `query_timeout` in `connection`.",
            )
        return SourceError(
            f"Reading Snowflake's {view} failed: {_message(error, self._settings)}",
            "Run `harvester doctor`. The next harvest goes on from the last commit.",
        )


@contextmanager
def open_session(settings: Mapping[str, Any], schema: str = ACCOUNT_USAGE) -> Iterator[Session]:
    # Unless this is set before it is imported, the client probes cloud metadata addresses.
    os.environ["SNOWFLAKE_DISABLE_PLATFORM_DETECTION"] = "true"
    try:
        import snowflake.connector
    except ImportError as error:
        raise HarvesterError(
            "Snowflake's client is not installed.",
            "Install the extra: in a clone of lineage-harvester, run pip install '.[snowflake]'",
        ) from error
    try:
        connection = snowflake.connector.connect(**_arguments(settings))
    except (snowflake.connector.Error, OSError, TypeError, ValueError) as error:
        raise SourceError(
            f"Cannot log in to Snowflake: {_message(error, settings)}",
            "Check the account, user and key or token in `connection`, and that Snowflake can be reached.",
        ) from None
    try:
        connection.telemetry_enabled = False
        yield Session(connection, settings, schema)
    finally:
        with suppress(snowflake.connector.Error):
            connection.close()


def statement(name: str) -> str:
    return load_sql(__file__, f"sql/{name}.sql", comments=False)


def as_sent(name: str, schema: str, **times: datetime) -> str:
    """A statement with its times put in, as the client does it."""
    sql = statement(name).replace(ACCOUNT_USAGE, schema)
    return (sql % {key: f"'{time}'" for key, time in _parameters(times).items()}).rstrip() + ";"


def _parameters(times: Mapping[str, datetime]) -> dict[str, str]:
    return {name: time.astimezone(UTC).isoformat() for name, time in times.items()}


def _arguments(settings: Mapping[str, Any]) -> dict[str, Any]:
    given = {key.upper(): value for key, value in (settings.get("session_parameters") or {}).items()}
    # Our statements are known by their tag and written for this style, so these are not the user's to set.
    ours = {"session_parameters": given | _SESSION, "paramstyle": "pyformat"}
    theirs = {key: value for key, value in settings.items() if key not in ("query_tag", "timezone")}
    return _DEFAULTS | theirs | ours


def _message(error: Exception, settings: Mapping[str, Any]) -> str:
    message = " ".join(str(getattr(error, "msg", None) or error).split())
    for key, value in settings.items():
        if value and _SECRET_KEYS.search(key):
            message = re.sub(rf"(?<!\w){re.escape(str(value))}(?!\w)", "***", message)
    return message[:400].rstrip(".") + "."
