"""BigQuery's API, by project and region: the only module that touches its client."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import TimeoutError as WaitedTooLong
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import pyarrow as pa

from harvester.errors import HarvesterError, SourceError
from harvester.sql_files import load_sql
from harvester_connectors.bigquery.jobs import OWN_LABEL, Configuration
from harvester_connectors.bigquery.tables import quoted
from harvester_connectors.polling.rows import as_rows
from harvester_connectors.polling.windows import DeniedError, TooMuchError

ATTACHED_ACCOUNT = "attached"
# A job that passes its project's time limit is `stopped`.
_TOO_MUCH = ("timeout", "stopped", "responseTooLarge", "resourcesExceeded")
_RETRY_SECONDS = 20
_REQUEST_SECONDS = 120
JOBS_A_PAGE = 1000

Parameter = datetime | Sequence[str]


@dataclass(frozen=True, slots=True)
class Place:
    """A project in a region: each has its own INFORMATION_SCHEMA. So has a dataset."""

    project: str
    region: str
    dataset: str | None = None

    @classmethod
    def checked(cls, project: str, region: str) -> "Place":
        """Both go into the SQL that we send."""
        if not re.fullmatch(r"([a-z0-9.-]+:)?[\w-]+", project, re.ASCII):
            raise HarvesterError("`projects` holds what is not a project id.", "Use ids such as acme-dw.")
        if not re.fullmatch(r"[a-z0-9-]+", region := region.lower().removeprefix("region-")):
            raise HarvesterError(
                "`regions` holds what is not a region.", "Use names such as us or europe-west2."
            )
        return cls(project, region)

    def __str__(self) -> str:
        return f"{self.project}.{self.dataset}" if self.dataset else f"{self.project}/{self.region}"

    @property
    def location(self) -> str:
        return self.region.upper() if self.region in ("us", "eu") else self.region

    @property
    def storage_remedy(self) -> str:
        option = f"`region-{self.region}.enable_info_schema_storage`"
        return (
            f"If the view is turned off, run: ALTER PROJECT `{self.project}` SET OPTIONS ({option} = TRUE);"
        )

    def statement(self, name: str) -> str:
        scope = quoted(self.dataset or f"region-{self.region}", "`")
        views = f"`{self.project}`.{scope}.INFORMATION_SCHEMA"
        return load_sql(__file__, f"sql/{name}.sql", comments=False).replace("{views}", views)

    def grant(self, view: str) -> str:
        return grant(self.project, "resourceViewer" if view == "JOBS" else "metadataViewer")


def grant(project: str, role: str) -> str:
    command = f"gcloud projects add-iam-policy-binding {project} --member=<account>"
    return f"Run: {command} --role=roles/bigquery.{role}"


@dataclass(frozen=True, slots=True)
class Limits:
    maximum_bytes_billed: int
    timeout: float  # in seconds, for one query


class Dataset(NamedTuple):
    name: str
    region: str
    kind: str  # DEFAULT, PUBLIC, LINKED, EXTERNAL and others


class NotFoundError(SourceError):
    pass


class OverCapError(SourceError):
    """BigQuery's estimate is above `maximum_bytes_billed`. Nothing was billed."""


class Client:
    """Every call is bounded in time. Left to itself, the client retries for 40 minutes and waits for ever."""

    def __init__(self, connection: Mapping[str, Any], limits: Limits) -> None:
        self._bigquery, self._client = _connect(connection)
        from google.cloud.bigquery.retry import DEFAULT_JOB_RETRY, DEFAULT_RETRY

        self._limits = limits
        patience = min(_RETRY_SECONDS, limits.timeout)
        self._retry = DEFAULT_RETRY.with_timeout(patience)
        self._job_retry = DEFAULT_JOB_RETRY.with_timeout(patience)
        self._timeout = min(_REQUEST_SECONDS, limits.timeout)
        self._unreachable: SourceError | None = None

    def close(self) -> None:
        self._client.close()

    def pages(self, place: Place, view: str, name: str, **values: Parameter) -> Iterator[pa.Table]:
        """The result of the statement called `name`, as text and times."""
        with self._calling(f"{view} of {place}", place.grant(view)):
            result = self._client.query_and_wait(
                place.statement(name),
                job_config=self._job_config(values),
                location=place.location,
                api_timeout=self._timeout,
                wait_timeout=self._limits.timeout,
                retry=self._retry,
                job_retry=self._job_retry,
            )
            # With no Storage client given, pages come from the same host and need no other permission.
            # Each page's request is bounded. A `timeout` here would be for all of them, and for our own work.
            for page in result.to_arrow_iterable():
                yield as_rows(pa.Table.from_batches([page]))

    def rows(self, place: Place, view: str, name: str, **times: datetime) -> list[dict[str, Any]]:
        return [row for page in self.pages(place, view, name, **times) for row in page.to_pylist()]

    def estimate(self, place: Place, view: str, name: str, **times: datetime) -> int:
        """The bytes that a statement would process. It is not run."""
        configuration = self._job_config(times)
        configuration.dry_run = True
        with self._calling(f"{view} of {place}", place.grant(view)):
            job = self._client.query(
                place.statement(name),
                job_config=configuration,
                location=place.location,
                retry=self._retry,
                job_retry=self._job_retry,
                timeout=self._timeout,
            )
        return int(job.total_bytes_processed or 0)

    def configuration(self, place: Place, job_id: str) -> Configuration:
        with self._calling(f"jobs.get of {place}", place.grant("JOBS")):
            job = self._client.get_job(
                job_id,
                project=place.project,
                location=place.location,
                retry=self._retry,
                timeout=self._timeout,
            )
        return job.configuration.to_api_repr() if job.configuration else {}

    def configurations(
        self, place: Place, since: datetime, until: datetime
    ) -> Iterator[tuple[str, Configuration]]:
        """Of the jobs created in a period, both ends included. A script's children are not listed."""
        with self._calling(f"jobs.list of {place}", place.grant("JOBS")):
            for job in self._client.list_jobs(
                place.project,
                all_users=True,
                min_creation_time=since,
                max_creation_time=until,
                page_size=JOBS_A_PAGE,
                retry=self._retry,
                timeout=self._timeout,
            ):
                if (job.location or place.region).lower() == place.region and job.configuration:
                    yield job.job_id, job.configuration.to_api_repr()

    def datasets(self, project: str) -> list[Dataset]:
        with self._calling(f"list of datasets of {project}", grant(project, "metadataViewer")):
            datasets = list(self._client.list_datasets(project, retry=self._retry, timeout=self._timeout))
        # datasets.list gives the location and the type, but the client has no property for them.
        found = ((item.dataset_id, item._properties) for item in datasets)
        return [
            Dataset(name, of.get("location", "").lower(), of.get("type", "DEFAULT")) for name, of in found
        ]

    def _job_config(self, values: Mapping[str, Parameter]) -> Any:
        return self._bigquery.QueryJobConfig(
            query_parameters=[
                self._bigquery.ScalarQueryParameter(name, "TIMESTAMP", value)
                if isinstance(value, datetime)
                else self._bigquery.ArrayQueryParameter(name, "STRING", value)
                for name, value in values.items()
            ],
            maximum_bytes_billed=self._limits.maximum_bytes_billed,
            labels={OWN_LABEL: "pull"},
        )

    @contextmanager
    def _calling(self, subject: str, remedy: str) -> Iterator[None]:
        from google.api_core.exceptions import GoogleAPIError
        from google.auth.exceptions import GoogleAuthError

        if self._unreachable:  # rather than wait again for each view of each project
            raise self._unreachable
        try:
            yield
        except (GoogleAPIError, GoogleAuthError, OSError, WaitedTooLong, ValueError) as error:
            raise self._explained(error, subject, remedy) from None

    def _explained(self, error: BaseException, subject: str, remedy: str) -> SourceError:
        from google.api_core.exceptions import RetryError
        from google.auth.exceptions import GoogleAuthError
        from requests.exceptions import ConnectionError, ReadTimeout

        while isinstance(error, RetryError) and error.cause:
            error = error.cause
        details = next(iter(getattr(error, "errors", None) or [{}]))
        reason, code = details.get("reason"), getattr(error, "code", None)
        message = " ".join(str(details.get("message") or getattr(error, "message", error)).split())[:400]
        cause = f"Reading BigQuery's {subject} failed: {message.rstrip('.') or 'it timed out'}."
        if isinstance(error, ConnectionError | GoogleAuthError) or code == 401:
            self._unreachable = SourceError(
                f"Cannot reach or log in to BigQuery ({type(error).__name__}).",
                "Check the network, the credentials and `connection`.",
            )
            return self._unreachable
        if reason == "bytesBilledLimitExceeded":
            return OverCapError(cause, "Raise `maximum_bytes_billed` on the source.")
        if isinstance(error, WaitedTooLong | ReadTimeout) or reason in _TOO_MUCH:
            return TooMuchError(cause, "Raise `timeout` on the source.")
        if reason == "accessDenied" or (code == 403 and not reason):
            is_ours = "bigquery.jobs.create" in message
            return DeniedError(cause, grant(self._client.project, "jobUser") if is_ours else remedy)
        if code == 404:
            return NotFoundError(cause, "Check `projects` and `regions`.")
        return SourceError(cause, "Run `harvester doctor`. The next harvest goes on from the last commit.")


def _connect(connection: Mapping[str, Any]) -> tuple[Any, Any]:
    # Otherwise the search for default credentials probes the cloud's metadata address.
    os.environ["NO_GCE_CHECK"] = "true"
    try:
        from google.auth.exceptions import GoogleAuthError
        from google.cloud import bigquery
    except ImportError as error:
        raise HarvesterError(
            "BigQuery's client is not installed.",
            "Install the extra: in a clone of lineage-harvester, run pip install '.[bigquery]'",
        ) from error
    arguments = dict(connection)
    options = dict(arguments.pop("client_options", None) or {})
    if endpoint := arguments.pop("api_endpoint", None) or options.get("api_endpoint"):
        options["api_endpoint"] = endpoint
    elif endpoint := os.environ.get("BIGQUERY_EMULATOR_HOST"):
        options["api_endpoint"] = endpoint = endpoint if "://" in endpoint else f"http://{endpoint}"
    try:
        credentials = _credentials(arguments.pop("credentials", None), endpoint)
        return bigquery, bigquery.Client(**arguments, client_options=options, credentials=credentials)
    except (GoogleAuthError, OSError, TypeError, ValueError) as error:
        raise SourceError(
            f"Cannot log in to BigQuery ({type(error).__name__}).",
            "Check `connection`. Set its `credentials` to a key file, or on Google Cloud to "
            f"`{ATTACHED_ACCOUNT}`; or set GOOGLE_APPLICATION_CREDENTIALS.",
        ) from None


def _credentials(setting: str | None, endpoint: str | None) -> Any:
    """None leaves it to the client: GOOGLE_APPLICATION_CREDENTIALS, then gcloud's login."""
    from google.auth import compute_engine, credentials
    from google.oauth2 import service_account

    url = urlsplit(endpoint or "")
    make: Callable[[], Any]
    if url.scheme == "http" and url.hostname in ("127.0.0.1", "localhost", "::1"):
        make = credentials.AnonymousCredentials
    elif setting == ATTACHED_ACCOUNT:
        make = compute_engine.Credentials
    elif setting:
        make = partial(service_account.Credentials.from_service_account_file, setting)
    else:
        return None
    return make()
