"""INFORMATION_SCHEMA.JOBS of one project and region, as a log to pull."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from harvester.records import Notice
from harvester_connectors.bigquery.client import Client, NotFoundError
from harvester_connectors.bigquery.configuration import Configuration
from harvester_connectors.bigquery.jobs import JobReader
from harvester_connectors.bigquery.places import Place
from harvester_connectors.polling.logs import DeniedError, Page
from harvester_connectors.polling.pages import gathered
from harvester_connectors.polling.windows import Timing, Window

# JOBS is "near real time", with no promise. It is billed by the day's partition, so a wide overlap is cheap.
TIMING = Timing(retention=timedelta(days=180), overlap=timedelta(hours=3), daily_overlap=timedelta(hours=12))
_CALLS_AT_ONCE = 8


def log_name(place: Place) -> str:
    return f"JOBS of {place}"


class Jobs:
    timing = TIMING

    def __init__(self, client: Client, place: Place) -> None:
        self.name = log_name(place)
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
