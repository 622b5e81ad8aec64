"""Queries on a SQL warehouse, by the Statement Execution API: the only place that touches the client."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime
from typing import Any, Self

import pyarrow as pa
from pydantic import model_validator

from harvester.errors import HarvesterError, SourceError
from harvester.records import TIME
from harvester.settings import Name, PositiveNumber, Section
from harvester.sql_files import load_queries
from harvester_connectors.polling.views import OWN_MARK, shown
from harvester_connectors.polling.windows import DeniedError, TooMuchError

Value = datetime | date | str

PAGE_ROWS = 100_000
_PAGE_BYTES = 16 << 20  # an answer of over 25 MiB fails, unless it is fetched from the workspace's storage
_SCHEMAS = {"history": "query", "column_lineage": "access", "table_lineage": "access"}
_MISSING_OR_DENIED = {"42501", "42P01", "42704"}
_REQUEST_SECONDS = 60


class Connection(Section):
    """The first two are as a warehouse's "Connection details" show them."""

    server_hostname: Name
    http_path: Name
    access_token: Name | None = None
    client_id: Name | None = None
    client_secret: Name | None = None
    timeout: PositiveNumber = 900  # seconds for one query

    @model_validator(mode="after")
    def _has_one_login(self) -> Self:
        if bool(self.access_token) == bool(self.client_id and self.client_secret):
            raise ValueError("needs either `access_token`, or `client_id` and `client_secret`")
        return self


def table_of(name: str) -> str:
    """The system table that one of our queries reads."""
    name = name.removesuffix("_times")
    return f"system.{_SCHEMAS.get(name, 'information_schema')}.{name}"


def as_sent(name: str, limit: int = 0) -> str:
    """Each query has a unique `page_key`, after which its next page starts."""
    queries = load_queries(__file__, "sql/pull.sql")
    return f"{OWN_MARK} " + queries["page"].format(query=f"\n{queries[name]}\n", limit=limit or PAGE_ROWS)


class Session:
    def __init__(self, connection: Connection) -> None:
        try:
            from databricks.sdk.core import ApiClient, Config
            from databricks.sdk.service.sql import StatementExecutionAPI
            from requests.adapters import HTTPAdapter
        except ImportError as error:
            raise HarvesterError(
                "Databricks' client is not installed.",
                "Install the extra: in a clone of lineage-harvester, run pip install '.[databricks]'",
            ) from error

        class Quiet(HTTPAdapter):
            def add_headers(self, request: Any, **_: Any) -> None:
                """The client's own User-Agent describes the machine and its CI service."""
                request.headers["User-Agent"] = "lineage-harvester"

        self._connection = connection
        logging.getLogger("databricks.sdk").setLevel(logging.ERROR)
        with self._reaching():
            config = Config(
                host=connection.server_hostname,
                # Left to choose, the client tries other tools' logins and cloud metadata addresses.
                auth_type="pat" if connection.access_token else "oauth-m2m",
                token=connection.access_token,
                client_id=connection.client_id,
                client_secret=connection.client_secret,
                http_adapter=Quiet(),
                http_timeout_seconds=_REQUEST_SECONDS,
                retry_timeout_seconds=max(1, int(min(_REQUEST_SECONDS, connection.timeout))),
            )
        self._api: Any = StatementExecutionAPI(ApiClient(config))

    def pages(self, name: str, limit: int = 0, **values: Value) -> Iterator[pa.Table]:
        """The result as text, and `…_time` as times. An empty one has no page; `limit` asks for one."""
        after: str | None = ""
        while after is not None:
            with self._reaching():
                rows, is_cut = self._page(name, as_sent(name, limit), values | {"after": after})
            if is_cut and not len(rows):
                raise SourceError(f"A row of {table_of(name)} is too large to fetch.", "Pull with --since.")
            has_more = not limit and (is_cut or len(rows) >= PAGE_ROWS)
            after = rows["page_key"][-1].as_py() if has_more else None
            if len(rows):
                yield rows

    def rows(self, name: str, **values: Value) -> list[dict[str, Any]]:
        return [row for page in self.pages(name, 0, **values) for row in page.to_pylist()]

    def _page(self, name: str, sql: str, values: Mapping[str, Value]) -> tuple[pa.Table, bool]:
        from databricks.sdk.service.sql import StatementParameterListItem

        parameters = [
            StatementParameterListItem(key, *_typed(value))
            for key, value in {**values, "own_mark": OWN_MARK}.items()
            if f":{key}" in sql
        ]
        warehouse = self._connection.http_path.partition("?")[0].rstrip("/").rpartition("/")[2]
        started = time.monotonic()
        answer = self._api.execute_statement(sql, warehouse, parameters=parameters, byte_limit=_PAGE_BYTES)
        while answer.status.state.value in ("PENDING", "RUNNING"):
            if (waited := time.monotonic() - started) >= self._connection.timeout:
                self._api.cancel_execution(answer.statement_id)
                break
            time.sleep(min(5, 0.1 + waited / 10))
            answer = self._api.get_statement(answer.statement_id)
        if answer.status.state.value != "SUCCEEDED":
            raise self._explained(table_of(name), answer.status)
        chunk, rows = answer.result, list[list[str | None]]()
        while chunk:
            rows += chunk.data_array or []
            following = chunk.next_chunk_index
            chunk = following and self._api.get_statement_result_chunk_n(answer.statement_id, following)
        names = [column.name for column in answer.manifest.schema.columns]
        columns = {name: _column(name, [row[place] for row in rows]) for place, name in enumerate(names)}
        return pa.table(columns), bool(answer.manifest.truncated)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:  # the client's own errors are of these kinds
            cause = error.__cause__ if isinstance(error, TimeoutError) else None
            raise UnreachableError(
                f"Cannot use Databricks' SQL warehouse: {self._shown(cause or error)}",
                "Check the host, path and token in `connection`, and give CAN USE on the warehouse.",
            ) from None

    def _explained(self, table: str, status: Any) -> SourceError:
        message = (status.error and status.error.message) or status.state.value
        if status.sql_state in _MISSING_OR_DENIED or "INSUFFICIENT_PERMISSIONS" in message:
            principal, schema = self._connection.client_id or "<principal>", table.rpartition(".")[0]
            return DeniedError(
                f"Databricks' {table} is missing or not granted.",
                f"Run: GRANT USE CATALOG ON CATALOG system TO `{principal}`; "
                f"GRANT USE SCHEMA ON SCHEMA {schema} TO `{principal}`; "
                f"GRANT SELECT ON TABLE {table} TO `{principal}`;",
            )
        if status.state.value != "FAILED" or "timed out" in message.lower():
            return TooMuchError(
                f"Reading Databricks' {table} timed out or was cancelled.",
                "Use a larger warehouse, or raise `timeout` in `connection`.",
            )
        return SourceError(
            f"Reading Databricks' {table} failed: {self._shown(message)}",
            "Run `harvester doctor`. The next harvest goes on from the last commit.",
        )

    def _shown(self, message: object) -> str:
        return shown(message, [self._connection.access_token, self._connection.client_secret])


class UnreachableError(SourceError):
    """The workspace did not take the query, and so will take no other."""


def _typed(value: Value) -> tuple[str, str]:
    if isinstance(value, str):
        return "STRING", value
    return "TIMESTAMP" if isinstance(value, datetime) else "DATE", value.isoformat()


def _column(name: str, values: list[str | None]) -> pa.Array:
    """A time comes as microseconds, so that the warehouse's zone cannot matter."""
    texts = pa.array(values, pa.string())
    return texts.cast(pa.int64()).cast(TIME) if name.endswith("_time") else texts
