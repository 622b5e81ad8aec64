"""The source of `type: snowflake`."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import Field

from harvester.errors import HarvesterError, SourceError
from harvester.records import Batch, Finding, Pull
from harvester.settings import read_settings
from harvester_connectors.polling.logs import pull_logs, start_walk
from harvester_connectors.polling.source_filter import FilterSettings, SourceFilter
from harvester_connectors.snowflake import catalog, doctor, log
from harvester_connectors.snowflake.session import as_sent, open_session


class SnowflakeSettings(FilterSettings):
    connection: dict[str, Any] = Field(default={}, repr=False)  # the arguments of the client's `connect`


class SnowflakeConnector:
    dialect: str | None = "snowflake"

    def __init__(self, settings: Mapping[str, Any]) -> None:
        checked = read_settings(SnowflakeSettings, settings)
        self._connection = checked.connection
        self._source_filter = SourceFilter.of(checked)
        if not self._connection:
            raise HarvesterError(
                "A Snowflake source has no `connection`.",
                "Give its account, user and key or token, or a `connection_name` from connections.toml.",
            )

    def pull(self, request: Pull) -> Iterator[Batch]:
        with open_session(self._connection) as session:
            history = log.History(session)
            yield from catalog.CatalogReader(session, self._source_filter).read(request.now)
            yield from pull_logs([history], request, self._source_filter)

    def plan(self, request: Pull) -> Iterator[str]:
        """Needs no connection."""
        yield as_sent("any_access")
        yield from (as_sent(view.lower()) for view in catalog.VIEWS)
        yield "-- For each schema that has dynamic tables:"
        yield f"-- SHOW DYNAMIC TABLES IN SCHEMA <schema> LIMIT {catalog.SHOW_LIMIT};"
        rest = start_walk(log.NAME, log.TIMING, request).rest
        if rest:
            yield "-- The rest is sent for each day of the period that has statements."
            for name in ("first_end", "first_start", "history"):
                yield as_sent(name, since=rest.since, until=rest.until, earliest=rest.since)

    def diagnose(self) -> Iterator[Finding]:
        try:
            with open_session(self._connection) as session:
                yield from doctor.diagnose(session)
        except SourceError as error:
            yield Finding("login", False, error.cause, error.remedy)
