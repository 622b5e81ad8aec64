"""The source of `type: bigquery`: its settings, its pull, and what `harvester doctor` says of it."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from harvester.errors import HarvesterError, SourceError
from harvester.records import Batch, Finding, Notice, Pull
from harvester.settings import PositiveNumber, Texts, read_settings
from harvester_connectors.bigquery import catalog
from harvester_connectors.bigquery.client import Client, Limits, NotFoundError, Place
from harvester_connectors.bigquery.jobs import Configuration, JobReader
from harvester_connectors.polling.rows import gathered
from harvester_connectors.polling.source_filter import FilterSettings, SourceFilter
from harvester_connectors.polling.windows import (
    BEGINNING,
    DeniedError,
    Page,
    Timing,
    Window,
    pull_logs,
    start_walk,
)

# JOBS is "near real time", with no promise. It is billed by the day's partition, so a wide overlap is cheap.
_TIMING = Timing(retention=timedelta(days=180), overlap=timedelta(hours=3), daily_overlap=timedelta(hours=12))
_CALLS_AT_ONCE = 8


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
                [JobsLog(client, place) for place in self._places], request, self._source_filter
            )

    def plan(self, request: Pull) -> Iterator[str]:
        with self._connect() as client:
            for place in self._places:
                yield from (_estimated(client, place, view) for view in catalog.VIEWS)
                if rest := start_walk(_log_name(place), _TIMING, request).rest:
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


def _log_name(place: Place) -> str:
    return f"JOBS of {place}"


class JobsLog:
    """INFORMATION_SCHEMA.JOBS of one project and region, as a log to pull."""

    timing = _TIMING

    def __init__(self, client: Client, place: Place) -> None:
        self.name = _log_name(place)
        self._client = client
        self._place = place
        self._reader = JobReader(self._configurations)
        self._denied: DeniedError | None = None

    def first_row(self, window: Window) -> datetime | None:
        rows = self._client.rows(self._place, "JOBS", "first_job", since=window.since, until=window.until)
        return next((row["creation_time"] for row in rows), None)

    def read(self, window: Window) -> Iterator[Page]:
        pages = self._client.pages(self._place, "JOBS", "jobs", since=window.since, until=window.until)
        for rows in map(self._with_continuous_jobs, gathered(pages)):
            created = rows["creation_time"]
            unfinished = created.filter(pc.not_equal(rows["state"], "DONE"))
            yield Page(self._reader.statements(rows), pc.max(created).as_py(), pc.min(unfinished).as_py())

    def notices(self) -> Iterator[Notice]:
        if self._denied:
            effect = (
                "Without it, copies have no sources, and a query that replaces a table seems to add to it."
            )
            yield Notice(
                f"{self._denied.cause} {effect}", self._denied.remedy, "history_unreadable", failed=True
            )

    def _with_continuous_jobs(self, rows: pa.Table) -> pa.Table:
        """A continuous query writes for as long as it runs, so it counts at once and holds no cursor."""
        running = rows["job_id"].filter(pc.equal(rows["state"], "RUNNING")).to_pylist()
        continuous = [
            job_id
            for job_id, configuration in zip(running, self._configurations(running), strict=True)
            if configuration.get("query", {}).get("continuous")
        ]
        state = pc.if_else(pc.is_in(rows["job_id"], pa.array(continuous, pa.string())), "DONE", rows["state"])
        return rows.set_column(rows.column_names.index("state"), "state", state)

    def _configurations(self, job_ids: Sequence[str]) -> list[Configuration]:
        with ThreadPoolExecutor(_CALLS_AT_ONCE) as calls:
            return list(calls.map(self._configuration, job_ids))

    def _configuration(self, job_id: str) -> Configuration:
        """Any other failure fails the window, so that it is read again rather than stored with less."""
        try:
            return {} if self._denied else self._client.configuration(self._place, job_id)
        except DeniedError as error:
            self._denied = error
        except NotFoundError:
            pass
        return {}
