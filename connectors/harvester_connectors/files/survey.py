"""Telling what each file is before any is read, so that a mistake costs no time."""

import os
from dataclasses import dataclass

from harvester.errors import HarvesterError
from harvester.records import Notice
from harvester_connectors.dashboards import FoundProject, find_project
from harvester_connectors.files import catalogs, logs, scripts
from harvester_connectors.files.decoding import UnknownKindError, reporting_damage
from harvester_connectors.files.finding import Found, Progress, find_files
from harvester_connectors.files.formats import Format, find_format
from harvester_connectors.files.input_file import InputFile, NoRowError, ReadOptions, named_as_sql, open_files

_COLUMNS_SHOWN = 12
_NAMES_SHOWN = 5


class _EmptyFileError(UnknownKindError):
    pass


@dataclass(frozen=True, slots=True)
class Input:
    file: InputFile
    format: Format
    found: Found
    status: os.stat_result
    as_catalog: bool
    starts_at: str

    @property
    def kind(self) -> str:
        if self.format is scripts:
            return "CREATE statements" if self.as_catalog else "SQL"
        _, package, *module = vars(self.format)["__name__"].split(".")
        if package == "files":
            return {"catalogs": "a catalog", "logs": "a query log"}[module[0]]
        return "declared" if package == "lineage_file" else str(package)


class Survey:
    """A file that was named must be of a known kind. Those in a folder or an archive may be anything."""

    def __init__(self, options: ReadOptions, progress: Progress, configured: bool) -> None:
        self._options = options
        self._progress = progress
        self._configured = configured  # then a folder or a pattern may be waiting for its first file
        self._inputs: dict[tuple[str, bool], Input] = {}
        self._empty: list[_EmptyFileError] = []
        self.projects: dict[FoundProject, Found] = {}
        self.notices: list[Notice] = []

    def add(self, given: str, as_catalog: bool) -> None:
        skipped: list[UnknownKindError] = []
        usable = []
        for found in find_files(given):
            try:
                usable.append(self._add_file(found, as_catalog, skipped))
            except HarvesterError as error:
                self.set_aside(found, error)
                usable.append(True)
        if any(usable):
            self._note_skipped(given, skipped)
        elif len(skipped) == 1 and isinstance(skipped[0], _EmptyFileError) and not as_catalog:
            self._empty.append(skipped[0])  # a log that was just rotated, unless it is all that there is
            self.notices.append(Notice(skipped[0].cause))
        elif len(skipped) == 1 and (not self._configured or os.path.isfile(given)):
            raise skipped[0]
        else:
            nothing = Notice(f"{given} holds nothing to harvest.", "Give logs, catalogs or .sql files.")
            if not skipped and not os.path.exists(given):
                nothing = Notice(f"No file matches {given}.", "Check the pattern.")
            if not self._configured:
                raise HarvesterError(nothing.message, nothing.remedy)
            self.notices.append(nothing)
            self._note_skipped(given, skipped)

    def set_aside(self, found: Found, error: HarvesterError) -> None:
        """One bad export must not stop a nightly source. Leaving out a SQL file would end its edges."""
        is_an_export = found.group is not None and not named_as_sql(found.path.name)
        if not (self._configured and (is_an_export or isinstance(error, NoRowError))):
            raise error
        self.notices.append(Notice(error.cause, error.remedy, reason="history_unreadable", failed=True))

    @property
    def found_nothing(self) -> bool:
        return not (self._inputs or self.projects or self._empty or self._progress.marks)

    def inputs(self) -> list[Input]:
        """Catalogs first, rotated logs oldest first, and last the plain logs, which show no dialect."""
        inputs = self._inputs.values()
        if self._empty and not self._configured and all(item.as_catalog for item in inputs):
            raise self._empty[0]
        return sorted(
            inputs,
            key=lambda item: (
                not (item.as_catalog or item.format is catalogs),
                item.format is logs,
                item.starts_at,
            ),
        )

    def _add_file(self, found: Found, as_catalog: bool, skipped: list[UnknownKindError]) -> bool:
        with reporting_damage(str(found.path)):
            status = found.path.stat()
        if not as_catalog and (project := find_project(found.path, found.group)):
            self.projects.setdefault(project, found)
            return True
        if self._progress.keep_if_unchanged(found.path, status):
            return True
        try:
            files = open_files(found.path, self._options)
        except UnknownKindError as error:
            skipped.append(error)
            return False
        usable = False
        for file in files:
            try:
                kind = _format_of(file, as_catalog)
            except UnknownKindError as error:
                skipped.append(error)
                continue
            starts_at = kind.starts_at(file) if hasattr(kind, "starts_at") else ""
            item = Input(file, kind, found, status, as_catalog, starts_at)
            self._inputs.setdefault((os.path.abspath(file.name), as_catalog), item)
            file.release()
            usable = True
        return usable

    def _note_skipped(self, given: str, skipped: list[UnknownKindError]) -> None:
        names = [os.path.basename(error.name) for error in skipped if not isinstance(error, _EmptyFileError)]
        if names:
            message = f"Skipped in {given}, as neither SQL, a log nor a catalog: {some_names(names)}."
            self.notices.append(Notice(message, "Harvest one of them alone to see why."))


def some_names(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more


def _format_of(file: InputFile, as_catalog: bool) -> Format:
    found = find_format(file)
    if found and not (as_catalog and found is logs):
        return found
    if file.container != "parquet" and not file.head.strip("[] \t\n"):
        raise _EmptyFileError(file.name, "is empty.", "Export it again.")
    if file.container == "json" and not file.columns:
        _ = file.document  # raises with the place of the fault, if there is one
    if as_catalog:
        raise UnknownKindError(
            file.name,
            f"is not a catalog: it has no `table_name` and `column_name` columns. {_columns_seen(file)}",
            "Give an export of INFORMATION_SCHEMA.COLUMNS, or a file of CREATE TABLE statements.",
        )
    raise UnknownKindError(
        file.name,
        f"has no SQL column, and is not SQL or a server's log. {_columns_seen(file)}",
        "Give it a header in which the statements' column is named query_text, query, sql or statement.",
    )


def _columns_seen(file: InputFile) -> str:
    if file.container == "binary":
        return "It is neither text nor Parquet, nor an .xlsx workbook."
    # With no header, the best row is data, and a long cell may hold what must not be shown.
    names = [name for name in file.columns if len(name) <= 40 and name.count("_") < 4]
    if not names:
        return "No header was found."
    more = ", …" if len(names) > _COLUMNS_SHOWN else ""
    return f"Its columns are: {', '.join(names[:_COLUMNS_SHOWN])}{more}."
