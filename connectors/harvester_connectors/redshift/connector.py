"""The source of `type: redshift` with a `connection`: its pull, and what `harvester doctor` says of it."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ConfigDict, Field, field_validator

from harvester.errors import SourceError
from harvester.records import Batch, Finding, Notice, Pull
from harvester.settings import PositiveNumber, read_settings
from harvester_connectors.polling.source_filter import FilterSettings, SourceFilter
from harvester_connectors.polling.views import findings, notice_of
from harvester_connectors.polling.windows import DeniedError, Page, Timing, Window, pull_logs, start_walk
from harvester_connectors.redshift import catalog
from harvester_connectors.redshift.history import history_rows, read_history
from harvester_connectors.redshift.session import Session, as_sent, open_session, preparations

PAGE_ROWS = 10_000
_HISTORY, _TEXT, _TRANSACTIONS = "SYS_QUERY_HISTORY", "SYS_QUERY_TEXT", "SYS_TRANSACTION_HISTORY"
_ADDS = {_TRANSACTIONS: "the rollbacks that no statement shows"} | catalog.ADDS
_LONGEST = timedelta(days=2)  # of a statement or a transaction
_UNFINISHED = pa.array(["planning", "queued", "running", "returning"])
_BEFORE_ALL = -(2**62)  # ids


class _Connection(BaseModel):
    """The arguments of the client's `connect`. These need a type, since a variable gives text."""

    model_config = ConfigDict(extra="allow", hide_input_in_errors=True, coerce_numbers_to_str=True)

    port: int | None = None
    password: str | None = None
    ssl: bool | None = None
    iam: bool | None = None
    credentials_provider: str | None = None
    timeout: PositiveNumber = 900  # seconds for one query

    @field_validator("credentials_provider")
    @classmethod
    def _needs_no_person(cls, name: str | None) -> str | None:
        if "browser" in (name or "").lower():
            raise ValueError("would open a browser; give a password, or `iam: true`")
        return name


class RedshiftSettings(FilterSettings):
    connection: _Connection = Field(repr=False)


class RedshiftPull:
    dialect: str | None = "redshift"

    def __init__(self, settings: Mapping[str, Any]) -> None:
        checked = read_settings(RedshiftSettings, settings)
        self._connection = checked.connection
        self._source_filter = SourceFilter.of(checked)

    def pull(self, request: Pull) -> Iterator[Batch]:
        with self._connect() as session:
            yield from catalog.CatalogReader(self._connect, self._source_filter).read(session, request.now)
            history = HistoryLog(session)
            history.check_access()
            yield from pull_logs([history], request, self._source_filter)

    def plan(self, request: Pull) -> Iterator[str]:
        """Needs no connection."""
        yield from (
            f"{sql};" for sql in [*preparations(self._connection.timeout), as_sent(catalog.DATABASES)]
        )
        yield "-- In each database:"
        yield from (f"{as_sent(view)};" for view in catalog.VIEWS)
        yield "-- Once. <own id> is this user's id in pg_user."
        yield from (f"{as_sent(view, own_id='<own id>')};" for view in ("PG_USER", _HISTORY))
        if rest := start_walk(HistoryLog.name, HistoryLog.timing, request).rest:
            yield "-- The rest is sent for each day of the period that has statements, a page at a time."
            for name in ("first_row", "history", _TRANSACTIONS):
                yield f"{as_sent(name, own_id='<own id>', **_bounds(rest))};"

    def diagnose(self) -> Iterator[Finding]:
        try:
            with self._connect() as session:
                views = (_HISTORY, _TEXT, _TRANSACTIONS, catalog.DATABASES)
                yield from findings(views, partial(_probe, session), _ADDS)
                yield from self._diagnose_catalogs(session)
        except SourceError as error:
            yield Finding("login", False, error.cause, error.remedy)

    def _diagnose_catalogs(self, session: Session) -> Iterator[Finding]:
        try:
            databases = catalog.CatalogReader(self._connect, self._source_filter).databases(session)
        except SourceError:  # it has been reported
            databases = [session.database]
        for database in databases:
            with self._connect(database) as other:
                for found in findings(catalog.VIEWS, partial(_probe, other), _ADDS):
                    yield Finding(f"{found.subject} of {database}", found.ok, found.detail, found.remedy)

    def _connect(self, database: str | None = None) -> AbstractContextManager[Session]:
        return open_session(
            self._connection.model_dump(exclude_none=True), self._connection.timeout, database
        )


class HistoryLog:
    """SYS_QUERY_HISTORY with its text and its rollbacks, as a log to pull."""

    name = _HISTORY
    timing = Timing(
        retention=timedelta(days=7), overlap=timedelta(hours=1), daily_overlap=timedelta(hours=12)
    )

    def __init__(self, session: Session) -> None:
        self._session = session
        self._users = session.read("PG_USER")
        [self._own] = self._users.filter(pc.equal(self._users["is_own"], "True")).to_pylist()
        self._read = partial(session.read, view=_HISTORY, own_id=int(self._own["user_id"]))
        self._without_rollbacks: Notice | None = None

    def check_access(self) -> datetime | bool:
        """Without the grant the view hides other users' rows, and gives no error. Gives its newest time."""
        [seen] = self._read(_HISTORY).to_pylist()
        if seen["newest"] and seen["of_others"] == "0" and self._own["usesuper"] != "True":
            raise DeniedError(
                f"Redshift's {_HISTORY} shows no other user's queries.",
                f"Run: ALTER USER {self._session.user} SYSLOG ACCESS UNRESTRICTED;",
            )
        return seen["newest"] or False

    def first_row(self, window: Window) -> datetime | None:
        first: datetime | None = self._read("first_row", **_bounds(window))["first_at"][0].as_py()
        return first

    def read(self, window: Window) -> Iterator[Page]:
        bounds = _bounds(window)
        while len(rows := self._read("history", view=_TEXT, **bounds)):  # the other view has been read
            names = self._users["user_name"].take(pc.index_in(rows["user_id"], self._users["user_id"]))
            statements = read_history(history_rows(rows.append_column("user_name", names), in_history=True))
            unfinished = rows["logged_at"].filter(pc.is_in(rows["status"], _UNFINISHED))
            newest = rows["logged_at"][-1].as_py()
            yield Page(statements.drop_columns("stray"), newest, pc.min(unfinished).as_py())
            if len(rows) < PAGE_ROWS:
                break
            bounds |= {"since": newest, "after": int(rows["query_id"][-1].as_py())}
        yield from self._rollbacks(_bounds(window))

    def _rollbacks(self, bounds: dict[str, Any]) -> Iterator[Page]:
        """Also of the transactions that were still open when an earlier pull read their statements."""
        try:
            while not self._without_rollbacks and len(rows := self._session.read(_TRANSACTIONS, **bounds)):
                yield Page(read_history(history_rows(rows, in_history=False)).drop_columns("stray"), None)
                if len(rows) < PAGE_ROWS:
                    break
                bounds["after"] = int(rows["transaction_id"][-1].as_py())
        except DeniedError as error:
            self._without_rollbacks = notice_of(error, _ADDS[_TRANSACTIONS], "history_unreadable")

    def notices(self) -> Iterator[Notice]:
        if self._without_rollbacks:
            yield self._without_rollbacks


def _bounds(window: Window) -> dict[str, Any]:
    times = {"since": window.since, "until": window.until, "earliest": window.since - _LONGEST}
    return times | {"after": _BEFORE_ALL, "limit": PAGE_ROWS}


def _probe(session: Session, view: str) -> datetime | bool:
    if view == _HISTORY:
        return HistoryLog(session).check_access()
    always = Window(datetime.fromisoformat("2010-01-01T00:00Z"), datetime.fromisoformat("9999-01-01T00:00Z"))
    return len(session.read(view, view, **_bounds(always) | {"limit": 1})) > 0
