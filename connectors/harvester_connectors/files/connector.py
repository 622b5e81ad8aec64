"""The source of `type: files`, which also reads the files named on the command line."""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import pyarrow.compute as pc
from pydantic import AfterValidator

from harvester.errors import HarvesterError
from harvester.names import stable_name
from harvester.phrases import counted
from harvester.records import Batch, Catalog, Cursor, Finding, Notice, Pull, Script, Scripts, Statements
from harvester.settings import Texts, read_settings
from harvester.times import AMBIGUOUS_ZONES, DateOrder, find_zone
from harvester_connectors.dashboards.source import ProjectSettings, read_projects
from harvester_connectors.files import decoding, scripts, workbooks
from harvester_connectors.files.decoding import check_encoding
from harvester_connectors.files.finding import Progress
from harvester_connectors.files.formats import Reading
from harvester_connectors.files.input_file import STATUS_REMEDY, InputFile, NoRowError, ReadOptions
from harvester_connectors.files.survey import Input, Survey, some_names

_GROWING_SECONDS = 60


def _no_urls(paths: tuple[str, ...]) -> tuple[str, ...]:
    if any("://" in path for path in paths):
        raise ValueError("files cannot be read from a URL; copy them to a folder, and name that")
    return paths


def _check_zone(name: str) -> str:
    if name and not find_zone(name):
        raise ValueError("names no time zone; use a name such as Europe/Paris")
    return name


class FilesSettings(ProjectSettings):
    paths: Annotated[Texts, AfterValidator(_no_urls)] = ()
    catalog: Annotated[Texts, AfterValidator(_no_urls)] = ()
    encoding: Annotated[str, AfterValidator(check_encoding)] | None = None
    date_order: DateOrder | None = None
    timezone: Annotated[str, AfterValidator(_check_zone)] | None = None
    log_line_prefix: str | None = None
    search_path: Texts = ()

    @property
    def options(self) -> ReadOptions:
        return ReadOptions(
            self.encoding, self.date_order, find_zone(self.timezone) if self.timezone else None
        )


class FilesConnector:
    dialect: str | None = None
    needs_a_file = False

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._settings = checked = read_settings(FilesSettings, settings)
        self._given = [(path, True) for path in checked.catalog] + [(path, False) for path in checked.paths]
        self._configured = True
        if not self._given:
            raise HarvesterError("A source of files has no `paths`.", "List its files, folders or patterns.")

    @classmethod
    def of_arguments(
        cls, paths: Sequence[str | Path], catalogs: Sequence[str | Path] = (), **settings: str | None
    ) -> "FilesConnector":
        """For files named on the command line, where finding nothing to read is a mistake."""
        connector = cls({"paths": list(paths), "catalog": list(catalogs), **settings})
        connector._configured = False
        return connector

    def pull(self, request: Pull) -> Iterator[Batch]:
        cursor = {} if _is_bounded(request) else request.cursor
        progress = Progress(cursor.get("files", {}))
        survey = self._survey(self._given, progress)
        inputs = survey.inputs()
        if self.needs_a_file and survey.found_nothing:
            raise HarvesterError(survey.notices[0].message, survey.notices[0].remedy)
        reading = Reading(
            request,
            self._settings.log_line_prefix,
            self._settings.search_path,
            carried=deepcopy(cursor.get("carried", {})),
        )
        joined: dict[Any, list[Input]] = {}
        for item in inputs:
            if hasattr(item.format, "read_together"):
                joined.setdefault(item.format, []).append(item)
            elif item.format is not scripts:
                try:
                    yield from self._read(item, reading, progress)
                except HarvesterError as error:
                    item.file.skipped.clear()
                    survey.set_aside(item.found, error)
            elif item.as_catalog:
                yield Catalog(ddl=item.file.text())
        for kind, items in joined.items():
            yield from _in_period(_read_together(kind, items, reading, survey), request)
        yield from _scripts(inputs, reading)
        yield from read_projects(survey, self._settings)
        yield from survey.notices
        yield from _assumptions(inputs)
        yield from _omissions([item.file for item in inputs])
        if not _is_bounded(request):
            yield Cursor({"files": progress.marks, "carried": reading.carried})

    def plan(self, request: Pull) -> Iterator[str]:
        survey = self._survey(
            self._given, Progress({} if _is_bounded(request) else request.cursor.get("files", {}))
        )
        yield from (f"-- read {item.file.name} as {item.kind}" for item in survey.inputs())
        yield from (f"-- read {project.path} as {project.tool}" for project in survey.projects)
        yield from (f"-- {notice.message}" for notice in survey.notices)

    def diagnose(self) -> Iterator[Finding]:
        for given in self._given:
            try:
                survey = self._survey([given], Progress({}))
            except HarvesterError as error:
                yield Finding(given[0], False, error.cause, error.remedy)
                continue
            yield from (
                Finding(given[0], False, said.message, said.remedy) for said in survey.notices if said.failed
            )
            yield from (
                Finding(str(found.path), True, f"a {found.tool} project") for found in survey.projects
            )
            if inputs := survey.inputs():
                kinds = ", ".join(sorted({item.kind for item in inputs}))
                changed = datetime.fromtimestamp(max(item.status.st_mtime for item in inputs), UTC)
                count = "1 file" if len(inputs) == 1 else f"{len(inputs)} files"
                yield Finding(given[0], True, f"{count} ({kinds}), last changed {changed:%Y-%m-%d %H:%M} UTC")
            elif not survey.projects and not survey.notices[0].failed:
                yield Finding(given[0], False, survey.notices[0].message, survey.notices[0].remedy)

    def _survey(self, given: Iterable[tuple[str, bool]], progress: Progress) -> Survey:
        survey = Survey(self._settings.options, progress, self._configured)
        for path, as_catalog in given:
            survey.add(path, as_catalog)
        return survey

    def _read(self, item: Input, reading: Reading, progress: Progress) -> Iterator[Batch]:
        path = item.found.path
        is_alone = item.file.name == str(path)  # and not one of an archive's files
        age = reading.request.now.timestamp() - item.status.st_mtime
        reading.place = progress.place_in(path, item.status) if is_alone else {}
        item.file.growing = self._configured and is_alone and abs(age) < _GROWING_SECONDS
        batches = item.format.read(item.file, reading)
        is_large = item.status.st_size > decoding.CHUNK_BYTES
        batches = _examined(_one_ahead(batches) if is_large else batches, [item.file])
        if item.as_catalog:
            batches = _without_statements(batches, item.file)
        only_statements = yield from _in_period(batches, reading.request)
        item.file.release()
        if item.file.held_back:
            message = f"{item.file.name} ends in the middle of a row, and seems to be still being written."
            yield Notice(message, "The next harvest will read that row.", reason="unreadable_row")
        if is_alone:
            # Other inputs replace their last version, and a notice lasts only while it is repeated.
            progress.note(
                path, item.status, reading.place, finished=only_statements and not item.file.held_back
            )


def _one_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Read the next batch while the harvest masks this one. Most of both is done outside Python."""
    with ThreadPoolExecutor(1, thread_name_prefix="harvester-reader") as reader:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch


def _is_bounded(request: Pull) -> bool:
    """A pull of a period reads whole files and leaves rows out, so it has no use for the cursor."""
    return request.since is not None or request.until is not None


def _in_period(batches: Iterable[Batch], request: Pull) -> Generator[Batch, None, bool]:
    """Statements go by their start, and stay if they have none. Returns whether all were statements."""
    only_statements = True
    for batch in batches:
        if not isinstance(batch, Statements):
            only_statements = False
            yield batch
            continue
        rows = batch.rows
        names = [name for name in ("started_at", "ended_at") if name in rows.column_names]
        for bound, within in ((request.since, pc.greater_equal), (request.until, pc.less)):
            if bound and names:
                rows = rows.filter(
                    within(pc.coalesce(*(rows[name] for name in names)), bound).fill_null(True)
                )
        if len(rows):
            yield replace(batch, rows=rows)
    return only_statements


def _read_together(kind: Any, items: list[Input], reading: Reading, survey: Survey) -> Iterator[Batch]:
    """If one file has no readable row, the others are read again without it."""
    while files := [item.file for item in items]:
        try:
            yield from _examined(kind.read_together(files, reading), files)
            return
        except NoRowError as error:
            survey.set_aside(items.pop([file.name for file in files].index(error.name)).found, error)


def _examined(batches: Iterable[Batch], files: list[InputFile]) -> Iterator[Batch]:
    """Mark the texts that a workbook cut, and count the queries with no time."""
    for batch in batches:
        if isinstance(batch, Statements):
            if any(file.is_sheet for file in files):
                batch = replace(batch, rows=workbooks.with_cut_texts(batch.rows))
            rows = batch.rows
            if "text" in rows.column_names:
                untimed = pc.is_valid(rows["text"])
                for name in {"started_at", "ended_at"}.intersection(rows.column_names):
                    untimed = pc.and_(untimed, pc.is_null(rows[name]))
                files[0].untimed += pc.sum(untimed).as_py() or 0
        yield batch


def _without_statements(batches: Iterable[Batch], file: InputFile) -> Iterator[Batch]:
    for batch in batches:
        if isinstance(batch, Statements):
            raise HarvesterError(f"{file.name} is a log, not a catalog.", "Give it as a file to harvest.")
        yield batch


def _scripts(inputs: list[Input], reading: Reading) -> Iterator[Scripts]:
    """A folder's SQL is one input, so that a file which is deleted from it stops counting."""
    groups: dict[str, list[Script]] = {}
    for item in inputs:
        if item.format is scripts and not item.as_catalog:
            group = groups.setdefault(stable_name(item.found.group or item.found.path), [])
            group += [script for batch in scripts.read(item.file, reading) for script in batch.scripts]
    return (Scripts(name, group) for name, group in groups.items())


def _omissions(files: list[InputFile]) -> Iterator[Notice]:
    if untimed := [file for file in files if file.untimed]:
        count = counted(sum(file.untimed for file in untimed), "query", "queries")
        yield Notice(
            f"No time was recognised for {count} in {some_names([file.name for file in untimed])}. "
            "What has none takes effect now, in the order of its file.",
            "If the log has times, name their column start_time, or put %m in PostgreSQL's log_line_prefix.",
        )
    for kind in sorted({kind for file in files for kind in +file.skipped}):
        count = counted(sum(file.skipped[kind] for file in files), "entry", "entries")
        names = some_names([file.name for file in files if file.skipped[kind]])
        yield Notice(f"Skipped {count} in {names}: {kind}.")


def _assumptions(inputs: list[Input]) -> Iterator[Notice]:
    if names := [item.file.name for item in inputs if item.file.assumed_windows_1252]:
        yield Notice(
            f"Read as Windows-1252 where it is not UTF-8: {some_names(names)}.",
            "If that is wrong, give --encoding, or set `encoding` on the source, such as cp1251.",
        )
    if names := [item.file.name for item in inputs if item.file.assumed_year]:
        yield Notice(
            f"Times with no year were dated by when their file was last changed: {some_names(names)}.",
            "Add %m to log_line_prefix on the server, or let syslog write whole dates.",
        )
    for file in (item.file for item in inputs if item.file.unknown_statuses):
        words = some_names(sorted(file.unknown_statuses))
        yield Notice(f"{file.name}: rows with an unknown status are gaps: {words}.", STATUS_REMEDY)
    for zone in sorted({zone for item in inputs for zone in item.file.times.assumed_zones}):
        yield Notice(
            f"Times in {zone} were read as {AMBIGUOUS_ZONES[zone]} time; other zones have the same letters.",
            "If that is wrong, give --timezone, or set `timezone` on the source, such as Asia/Shanghai.",
        )
