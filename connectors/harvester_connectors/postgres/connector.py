"""The source of `type: postgres`: queries from the log or pg_stat_statements, and the catalog."""

import re
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from harvester.errors import HarvesterError, SourceError
from harvester.records import CATALOG, Batch, Catalog, Cursor, Finding, Notice, Pull, Statements
from harvester.settings import PositiveNumber, Section, Texts, read_settings
from harvester_connectors.files.connector import FilesConnector
from harvester_connectors.polling.source_filter import FilterSettings, SourceFilter
from harvester_connectors.postgres import statistics
from harvester_connectors.postgres.counters import Counters
from harvester_connectors.postgres.logs import log_ends
from harvester_connectors.postgres.search_path import ServerDefaults, resolve_search_path
from harvester_connectors.postgres.server import Server, queries

_AUDITED = frozenset({"read", "write", "function", "ddl", "misc"})  # the classes that lineage needs
_QUIETER_THAN_ERROR = ("log", "fatal", "panic")


class _LogSettings(Section):
    """The keys that are passed on to the reader of files."""

    paths: Texts = ()
    log_line_prefix: str | None = None
    search_path: Texts = ()
    timezone: str | None = None
    encoding: str | None = None


class PostgresSettings(_LogSettings, FilterSettings):
    dsn: str | None = Field(default=None, repr=False)
    timeout: PositiveNumber = 120  # seconds for one query


class _Logs(FilesConnector):
    needs_a_file = True  # a running server always has a log, so finding none is not an empty success


@dataclass(slots=True)
class _Answers:
    """One database's, by the name of the query."""

    catalog: list[dict[str, Any]] = field(default_factory=list)
    routines: list[dict[str, Any]] = field(default_factory=list)
    counters: list[dict[str, Any]] = field(default_factory=list)
    refused: dict[str, SourceError] = field(default_factory=dict)


class PostgresConnector:
    dialect: str | None = "postgres"

    def __init__(self, settings: Mapping[str, Any]) -> None:
        checked = read_settings(PostgresSettings, settings)
        self._server = None if checked.dsn is None else Server(checked.dsn, checked.timeout)
        self._source_filter = SourceFilter.of(checked)
        self._search_path = checked.search_path
        self._logs = None
        if checked.paths:
            self._logs = _Logs(checked.model_dump(include=set(_LogSettings.model_fields)))
        self._checks_log = bool(self._logs) and not self._source_filter.users
        if not self._server and not self._logs:
            raise HarvesterError(
                "A PostgreSQL source has neither `paths` nor `dsn`.",
                "Give `paths` for the server's log, `dsn` for its catalog, or both.",
            )

    def pull(self, request: Pull) -> Iterator[Batch]:
        # Kept in the cursor, so that names resolve the same on a night when the server is down.
        defaults = ServerDefaults(**request.cursor.get("defaults", {}))
        counters = Counters(request.cursor.get("counters", {}))
        if self._server:
            try:
                defaults = yield from self._catalog(self._server, counters)
            except SourceError as error:
                if not self._logs:
                    raise
                yield Notice(error.cause, error.remedy, reason="catalog_unreadable", failed=True)
        is_whole = True
        for batch in self._history(request):
            if isinstance(batch, Statements):
                yield replace(batch, rows=self._filtered(self._with_defaults(batch.rows, defaults)))
            elif isinstance(batch, Cursor):
                yield from counters.tallies(log_ends(batch.value.get("carried", {}))) if is_whole else ()
                kept = {"database": defaults.database, "paths": defaults.paths}
                yield Cursor({**batch.value, "defaults": kept, "counters": counters.state})
            else:
                is_whole &= not (isinstance(batch, Notice) and batch.failed)
                yield batch

    def plan(self, request: Pull) -> Iterator[str]:
        if self._server:
            sql = queries()
            yield from (sql[name] for name in ("prepare_session", "databases", "search_paths"))
            yield from (f"-- in each database\n{sql[name]}" for name in ("catalog", "routines"))
            if self._checks_log:
                yield f"-- in each database\n{sql['counters']}"
            if not self._logs:
                yield from (sql[name] for name in ("statistics_schema", "statistics"))
        if self._logs:
            yield from self._logs.plan(request)

    def diagnose(self) -> Iterator[Finding]:
        if self._logs:
            yield from self._logs.diagnose()
        if not self._server:
            return
        try:
            with self._server.session() as session:
                databases = self._chosen(session.ask("databases"))
                settings = session.ask("logging")[0]
        except HarvesterError as error:
            yield Finding("connection", False, error.cause, error.remedy)
            return
        yield Finding("connection", True, "made")
        for database in databases:
            yield from self._catalog_findings(self._server, database)
        yield from _logging_findings(settings) if self._logs else [statistics.diagnose(self._server)]

    def _catalog_findings(self, server: Server, database: Mapping[str, Any]) -> Iterator[Finding]:
        subject = f"catalog of {database['name']}"
        try:
            answers = self._ask(server, database)
        except SourceError as error:
            yield Finding(subject, False, error.cause, error.remedy)
            return
        tables = len({(row["schema"], row["table"]) for row in answers.catalog})
        yield Finding(subject, True, f"readable, {tables} tables and views, {len(answers.routines)} routines")
        for name, fault in answers.refused.items():
            harm = "Writes that the log lacks are not found. " * (name == "counters")
            yield Finding(f"{name} of {database['name']}", bool(harm), harm + fault.cause, fault.remedy)

    def _catalog(self, server: Server, counters: Counters) -> Generator[Batch, None, ServerDefaults]:
        with server.session() as session:
            databases = session.ask("databases")
            paths = [[row["database"], row["role"], row["path"]] for row in session.ask("search_paths")]
        chosen = self._chosen(databases)
        listed, lacks_routines = [], False
        for database in chosen:
            try:
                answers = self._ask(server, database)
                listed.append(pa.Table.from_pylist(answers.catalog + answers.routines, CATALOG))
                counters.compare(database["name"], answers.counters)
                what, fault = "routines of the database {} were", answers.refused.get("routines")
            except SourceError as error:
                what, fault = "catalog of the database {} was", error
            if fault:
                lacks_routines = True
                message = f"The {what.format(database['name'])} not read. {fault.cause}"
                yield Notice(message, fault.remedy, reason="catalog_unreadable", failed=True)
        if listed:
            rows, now, complete = pa.concat_tables(listed), databases[0]["now"], len(listed) == len(chosen)
            yield Catalog(rows, None, now, complete, dialect=self.dialect, lacks_routines=lacks_routines)
        elif not chosen:
            yield Notice("No database of the server is within `include` and `exclude`.", "Check their names.")
        return ServerDefaults(databases[0]["current"] if databases else None, paths)

    def _chosen(self, databases: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return [database for database in databases if self._source_filter.allows(database["name"])]

    def _ask(self, server: Server, database: Mapping[str, Any]) -> _Answers:
        if not database["may_connect"]:
            raise SourceError(
                "The harvester's role may not connect to it.",
                f"GRANT CONNECT ON DATABASE {database['quoted']} TO {database['role']}; or `exclude` it.",
            )
        answers = _Answers()
        allows = cache(lambda schema: self._source_filter.allows(database["name"], schema))
        with server.session(database["name"]) as session:
            for name in ("catalog", "routines", *["counters"] * self._checks_log):
                try:
                    getattr(answers, name).extend(row for row in session.ask(name) if allows(row["schema"]))
                except SourceError as error:
                    if name == "catalog":
                        raise
                    answers.refused[name] = error
        return answers

    def _history(self, request: Pull) -> Iterator[Batch]:
        """A log that cannot be read is a failure of this source, and must not stop the others."""
        try:
            if self._logs:
                yield from self._logs.pull(request)
            elif self._server:
                yield from statistics.pull(self._server, request)
        except HarvesterError as error:
            if not self._server:
                raise SourceError(error.cause, error.remedy) from error
            yield Notice(error.cause, error.remedy, reason="history_unreadable", failed=True)
            yield Cursor(request.cursor)

    def _with_defaults(self, rows: pa.Table, defaults: ServerDefaults) -> pa.Table:
        """What the log does not say: the default prefix has no database, and no log has the search path."""
        if not {"database", "user_name", "schema"} <= set(rows.column_names):
            return rows
        databases = rows["database"].fill_null(defaults.database) if defaults.database else rows["database"]
        pairs = pc.binary_join_element_wise(databases.fill_null(""), rows["user_name"].fill_null(""), "\0")
        distinct = pc.unique(pairs)
        paths = [
            resolve_search_path(self._search_path or defaults.search_path(database, user), user)
            for database, _, user in (pair.partition("\0") for pair in distinct.to_pylist())
        ]
        schemas = pa.array(paths, pa.string()).take(pc.index_in(pairs, distinct))
        rest = rows.drop_columns(["database", "schema"])
        return rest.append_column("database", databases).append_column("schema", schemas)

    def _filtered(self, rows: pa.Table) -> pa.Table:
        # No statement reaches another database than its session's.
        if self._source_filter.databases and "database" in rows.column_names:
            names = [
                name for name in pc.unique(rows["database"]).to_pylist() if self._source_filter.allows(name)
            ]
            rows = rows.filter(pc.is_in(rows["database"], pa.array(names, pa.string())))
        return self._source_filter.statements(rows)


def _audited(setting: str) -> frozenset[str]:
    classes: frozenset[str] = frozenset()
    for minus, name in re.findall(r"(-?)(\w+)", setting.lower()):
        named = _AUDITED if name == "all" else _AUDITED & {name}
        classes = classes - named if minus else classes | named
    return classes


def _logging_findings(settings: Mapping[str, str]) -> Iterator[Finding]:
    """Whether the server's settings give a log that lineage can be read from."""

    def finding(name: str, ok: bool, harm: str, value: str) -> Finding:
        if ok:
            return Finding(name, True, f"is '{settings[name]}'")
        remedy = f"ALTER SYSTEM SET {name} = '{value}'; SELECT pg_reload_conf();"
        return Finding(name, False, f"is '{settings[name]}': {harm}", remedy)

    every_duration = settings["log_min_duration_statement"] == "0"
    if every_duration:
        yield finding("log_min_duration_statement", True, "", "")
    elif settings["log_statement"] != "all" and (settings["pgaudit.log"] or "none") != "none":
        audited = _audited(settings["pgaudit.log"]) == _AUDITED
        harm = "statements are missed, and a rolled-back write may look committed"
        yield finding("pgaudit.log", audited, harm, ", ".join(sorted(_AUDITED)))
    else:
        harm = "statements are missed, and a rolled-back write looks committed"
        yield finding("log_statement", settings["log_statement"] == "all", harm, "all")
    quiet = settings["log_min_error_statement"] in _QUIETER_THAN_ERROR
    yield finding("log_min_error_statement", not quiet, "errors do not name their statement", "error")
    english = re.match(r"(c|posix|en|english)?($|[._])", settings["lc_messages"].lower()) is not None
    yield finding("lc_messages", english, "only messages in English are read", "C")
    if not any(layout in settings["log_destination"] for layout in ("csvlog", "jsonlog")):
        prefix = settings["log_line_prefix"]
        telling = all(
            any(f"%{letter}" in prefix for letter in letters) for letters in ("mtn", "pc", "u", "d")
        )
        harm = "it lacks the time, the process, the user or the database"
        yield finding("log_line_prefix", telling, harm, "%m [%p] %c %q%u@%d ")
