"""The source of `type: bigquery`."""

from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from pydantic import Field

from harvester.errors import HarvesterError, SourceError
from harvester.records import Batch, Finding, Pull
from harvester.settings import PositiveNumber, Texts, read_settings
from harvester_connectors.bigquery import catalog, log
from harvester_connectors.bigquery.client import Client, Limits, NotFoundError
from harvester_connectors.bigquery.places import Place
from harvester_connectors.polling.logs import DeniedError, pull_logs, start_walk
from harvester_connectors.polling.source_filter import FilterSettings, SourceFilter
from harvester_connectors.polling.windows import BEGINNING


class BigQuerySettings(FilterSettings):
    projects: Texts = ()
    regions: Texts = ()
    connection: dict[str, Any] = Field(default={}, repr=False)  # the arguments of `bigquery.Client`
    # Estimates for JOBS ignore its clustering and can be far too high, so the cap is generous.
    maximum_bytes_billed: PositiveNumber = 200 * 10**9
    timeout: PositiveNumber = 600  # seconds for one query


class BigQueryConnector:
    dialect: str | None = "bigquery"

    def __init__(self, settings: Mapping[str, Any]) -> None:
        checked = read_settings(BigQuerySettings, settings)
        projects, regions = checked.projects, checked.regions or ("us",)
        if not projects:
            raise HarvesterError(
                "A BigQuery source has no `projects`.", "List those that run jobs or hold tables."
            )
        self._places = list(
            dict.fromkeys(Place.checked(project, region) for project in projects for region in regions)
        )
        self._connection = {"project": projects[0], **checked.connection}
        self._source_filter = SourceFilter.of(checked)
        self._limits = Limits(int(checked.maximum_bytes_billed), checked.timeout)

    def pull(self, request: Pull) -> Iterator[Batch]:
        with self._connect() as client:
            yield from catalog.CatalogReader(client, self._source_filter).read(self._places, request.now)
            yield from catalog.other_regions(client, self._places, self._source_filter)
            yield from pull_logs(
                [log.Jobs(client, place) for place in self._places], request, self._source_filter
            )

    def plan(self, request: Pull) -> Iterator[str]:
        with self._connect() as client:
            for place in self._places:
                yield from (_estimated(client, place, view) for view in catalog.VIEWS)
                if rest := start_walk(log.log_name(place), log.TIMING, request).rest:
                    yield "-- The next is sent a day at a time. The estimate is for all the days."
                    yield _estimated(client, place, "JOBS", since=rest.since, until=rest.until)

    def diagnose(self) -> Iterator[Finding]:
        try:
            with self._connect() as client:
                for place in self._places:
                    yield from (_finding(client, place, view) for view in ("JOBS", *catalog.VIEWS))
                for notice in catalog.other_regions(client, self._places, self._source_filter):
                    yield Finding("regions", True, notice.message, notice.remedy)
        except SourceError as error:
            yield Finding("login", False, error.cause, error.remedy)

    def _connect(self) -> closing[Client]:
        return closing(Client(self._connection, self._limits))


def _estimated(client: Client, place: Place, view: str, **times: datetime) -> str:
    notes = [f"@{name} = {time.isoformat()}" for name, time in times.items()]
    try:
        notes.append(f"BigQuery estimates {client.estimate(place, view, view.lower(), **times):,} bytes.")
    except SourceError as error:
        notes.append(f"No estimate of bytes. {error}")
    return "".join(f"-- {note}\n" for note in notes) + place.statement(view.lower()).rstrip() + ";"


def _finding(client: Client, place: Place, view: str) -> Finding:
    subject = f"{view} of {place}"
    try:
        if view == "JOBS":
            rows = client.rows(place, view, "newest_job", since=BEGINNING, until=datetime.now(UTC))
            with suppress(NotFoundError):
                for row in rows:
                    client.configuration(place, row["job_id"])
        elif view == "TABLES":
            rows = client.rows(place, view, "tables")
        else:
            rows = [
                row for page in islice(client.pages(place, view, view.lower()), 1) for row in page.to_pylist()
            ]
    except SourceError as error:
        if view == "TABLE_STORAGE" and not isinstance(error, DeniedError):
            return Finding(subject, True, error.cause, place.storage_remedy)
        return Finding(subject, False, error.cause, error.remedy)
    newest = max(filter(None, (row.get("creation_time") for row in rows)), default=None)
    if newest:
        return Finding(subject, True, f"readable, newest row {newest:%Y-%m-%d %H:%M:%S} UTC")
    return Finding(subject, True, "readable" if rows else "readable, no rows")
