"""The source of `type: bigquery`: its settings, its pull, and what `harvester doctor` says of it."""

from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

from pydantic import Field

from harvester.errors import HarvesterError, SourceError
from harvester.records import Batch, Cursor, Finding, Pull
from harvester.settings import PositiveNumber, Texts, read_settings
from harvester_connectors.bigquery import catalog, timelines
from harvester_connectors.bigquery.client import Client, Limits, NotFoundError, OverCapError, Place
from harvester_connectors.bigquery.history import TIMING, JobsLog, log_name
from harvester_connectors.polling.source_filter import FilterSettings, SourceFilter
from harvester_connectors.polling.windows import BEGINNING, pull_logs, start_walk


class BigQuerySettings(FilterSettings):
    projects: Texts = ()
    regions: Texts = ()
    connection: dict[str, Any] = Field(default={}, repr=False)  # the arguments of `bigquery.Client`
    # The cap is compared with an estimate, which for JOBS ignores its filter on the project.
    maximum_bytes_billed: PositiveNumber = 10 * 10**12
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
            tables = catalog.CatalogReader(client, self._source_filter)
            yield from tables.read(self._places, request.now)
            logs = [JobsLog(client, place) for place in self._places]
            for batch in pull_logs(logs, request, self._source_filter):
                if isinstance(batch, Cursor) and not batch.more:
                    yield from tables.expiries(request.until or request.now)
                    yield from timelines.pull(client, self._places, self._source_filter, request, batch)
                else:
                    yield batch

    def plan(self, request: Pull) -> Iterator[str]:
        with self._connect() as client:
            for place in self._places:
                yield from (_estimated(client, place, view) for view in catalog.VIEWS)
                if rest := start_walk(log_name(place), TIMING, request).rest:
                    yield "-- The next is sent a day at a time. The estimate is for all the days."
                    yield _estimated(client, place, "JOBS", since=rest.since, until=rest.until)
                    for view in timelines.WRITERS:
                        yield _estimated(client, place, view, since=rest.since, until=rest.until)

    def diagnose(self) -> Iterator[Finding]:
        try:
            with self._connect() as client:
                for place in self._places:
                    for view in ("JOBS", *catalog.VIEWS, *timelines.WRITERS):
                        yield _finding(client, place, view)
                datasets, warnings = catalog.datasets_of(client, self._places, self._source_filter)
                for place in self._places:
                    for name in (found.name for found in datasets.get(place, ()) if found.kind == "LINKED"):
                        yield _finding(client, Place(place.project, place.region, name), "TABLES")
                for notice in warnings:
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
    now = datetime.now(UTC)
    today = {"since": now - timedelta(days=1), "until": now}
    try:
        if view == "JOBS":
            try:
                rows = client.rows(place, view, "newest_job", since=BEGINNING, until=now)
            except OverCapError:
                rows = client.rows(place, view, "newest_job", **today)
            with suppress(NotFoundError):
                for row in rows:
                    client.configuration(place, row["job_id"])
        elif view == "TABLES":
            rows = client.rows(place, view, "tables")
        else:
            pages = client.pages(place, view, view.lower(), **(today if view in timelines.WRITERS else {}))
            rows = [row for page in islice(pages, 1) for row in page.to_pylist()]
    except SourceError as error:
        if view in catalog.OPTIONAL:
            notice = catalog.doing_without(place, view, error)
            return Finding(subject, True, notice.message, notice.remedy)
        return Finding(subject, False, error.cause, error.remedy)
    newest = max(filter(None, (row.get("creation_time") for row in rows)), default=None)
    if newest:
        return Finding(subject, True, f"readable, newest row {newest:%Y-%m-%d %H:%M:%S} UTC")
    return Finding(subject, True, "readable" if rows else "readable, no rows")
