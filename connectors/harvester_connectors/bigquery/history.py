"""INFORMATION_SCHEMA.JOBS of one project and region, as a log to pull."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from harvester.records import Notice
from harvester_connectors.bigquery.client import JOBS_A_PAGE, Client, NotFoundError, OverCapError, Place
from harvester_connectors.bigquery.jobs import Configuration, Job, JobReader
from harvester_connectors.polling.rows import gathered, with_columns
from harvester_connectors.polling.windows import DeniedError, Page, Timing, TooMuchError, Window

# JOBS is "near real time", with no promise. It is billed by the day's partition, so a wide overlap is cheap.
TIMING = Timing(retention=timedelta(days=180), overlap=timedelta(hours=3), daily_overlap=timedelta(hours=12))
_CALLS_AT_ONCE = 8
_CALLS_A_PAGE = 50  # about how many calls of jobs.get take as long as a page of jobs.list
_RESULT_LIFE = timedelta(hours=30)  # a cached result lasts a day, and its query may have run six hours


def log_name(place: Place) -> str:
    return f"JOBS of {place}"


class JobsLog:
    timing = TIMING

    def __init__(self, client: Client, place: Place) -> None:
        self.name = log_name(place)
        self._client = client
        self._place = place
        self._reader = JobReader(self)
        self._denied: DeniedError | None = None

    def first_row(self, window: Window) -> datetime | None:
        try:
            rows = self._client.rows(self._place, "JOBS", "first_job", since=window.since, until=window.until)
        except (OverCapError, TooMuchError):  # it only saves reading empty days, and each day alone may pass
            return max(window.since, window.until - TIMING.retention - timedelta(days=1))
        return next((row["creation_time"] for row in rows), None)

    def read(self, window: Window) -> Iterator[Page]:
        pages = self._client.pages(self._place, "JOBS", "jobs", since=window.since, until=window.until)
        for rows in gathered(pages):
            created, states = rows["creation_time"], with_columns(rows, ["state", "continuous"])
            ends = pc.not_equal(states["continuous"].fill_null("false"), "true")
            unfinished = created.filter(pc.and_(pc.not_equal(states["state"], "DONE"), ends))
            yield Page(self._reader.statements(rows), pc.max(created).as_py(), pc.min(unfinished).as_py())

    def notices(self) -> Iterator[Notice]:
        if self._denied:
            effect = (
                "Without it, copies have no sources, and a query that replaces a table seems to add to it."
            )
            yield Notice(
                f"{self._denied.cause} {effect}", self._denied.remedy, "history_unreadable", failed=True
            )

    def makers(self, results: Sequence[str], since: datetime, until: datetime) -> Iterator[pa.Table]:
        period = {"since": since - _RESULT_LIFE, "until": until}
        return gathered(self._client.pages(self._place, "JOBS", "makers", results=results, **period))

    def configurations(self, jobs: Sequence[Job], among: int) -> Mapping[str, Configuration]:
        found: dict[str, Configuration] = {}
        created = {job["job_id"]: job["creation_time"] for job in jobs if not job["parent_id"]}
        if len(created) > _CALLS_A_PAGE * (1 + among // JOBS_A_PAGE) and not self._denied:
            with suppress(DeniedError, TooMuchError):  # jobs.get gives the same, slowly
                listed = self._client.configurations(
                    self._place, min(created.values()), max(created.values())
                )
                found.update(pair for pair in listed if pair[0] in created and pair[1])
        rest = [job["job_id"] for job in jobs if job["job_id"] not in found]
        with ThreadPoolExecutor(_CALLS_AT_ONCE) as calls:
            return found | dict(zip(rest, calls.map(self._configuration, rest), strict=True))

    def _configuration(self, job_id: str) -> Configuration:
        """Any other failure fails the window, so that it is read again rather than stored with less."""
        try:
            return {} if self._denied else self._client.configuration(self._place, job_id)
        except DeniedError as error:
            self._denied = error
        except NotFoundError:
            pass
        return {}
