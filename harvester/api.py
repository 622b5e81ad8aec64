"""The lake in Python: SQL over its views, and a method for each question."""

import io
import os
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harvester.config import CONNECTING, DEFAULT_LAKE, Config, load_config
from harvester.errors import HarvesterError
from harvester.lake.reader import Reader, open_reader
from harvester.lake.select import relation
from harvester.questions.names import find, find_system
from harvester.times import parse_time

if TYPE_CHECKING:
    import duckdb

    from harvester.harvest.request import Summary
    from harvester.questions.audit import Audit
    from harvester.questions.check import Check
    from harvester.questions.coverage import Coverage
    from harvester.questions.describe import Description
    from harvester.questions.diff import Diff
    from harvester.questions.impact import Impact
    from harvester.questions.report.answer import Report
    from harvester.questions.search import Search
    from harvester.questions.unused import Unused
    from harvester.questions.upstream import Upstream
    from harvester.questions.why import Why

Time = str | date


class Rows:
    """A DuckDB relation (`fetchall`, `columns`, `arrow`, `df`…) that iterates, and keeps its lake open."""

    def __init__(self, reader: Reader, rows: "duckdb.DuckDBPyRelation") -> None:
        self._reader = reader
        self._relation = rows

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._relation, name)
        if not callable(found):
            return found

        def call(*arguments: Any, **options: Any) -> Any:
            for given in (*arguments, *options.values()):
                if isinstance(given, str):  # SQL, perhaps, which may read more of the lake's views
                    self._reader.checked.check(given)
            result = found(*arguments, **options)
            return Rows(self._reader, result) if isinstance(result, type(self._relation)) else result

        return call

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        # `list()` asks for the length in mid-stream, which would end a result that is being streamed.
        return iter(self._relation.fetchall())

    def __len__(self) -> int:
        return len(self._relation)

    def __repr__(self) -> str:
        return repr(self._relation)


class Lake:
    """A lake at a folder, s3://… or gs://…. Each call reads the snapshot that is newest then.

    `config` is the path of a harvester.yaml, whose origins, owners, tags and `check` rules then apply.
    `as_of` and `snapshot` are the defaults of every method. A time is a datetime, a date or text such as
    "2026-11-25 14:30", in UTC unless it has a zone. A name is any unambiguous suffix of a table's, a
    column's or a field's, in any letter case. Wrong input raises `HarvesterError`.
    """

    def __init__(
        self,
        location: str | os.PathLike[str] | None = None,
        *,
        config: str | os.PathLike[str] | None = None,
        as_of: Time | None = None,
        snapshot: int | None = None,
    ) -> None:
        self._config = None if config is None else load_config(Path(config), needs=())
        default = self._config.lake if self._config else DEFAULT_LAKE
        self._location = default if location is None else location
        self._as_of = _time(as_of)
        self._snapshot = snapshot

    def harvest(
        self,
        *paths: str | os.PathLike[str],
        catalog: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
        dialect: str | None = None,
        system: str | None = None,
        database: str | None = None,
        schema: str | None = None,
        since: Time | None = None,
        until: Time | None = None,
        workers: int | None = None,
        encoding: str | None = None,
        date_order: str | None = None,
        timezone: str | None = None,
    ) -> "Summary":
        """Read some files, or else the configured sources, and commit a snapshot. It makes a new lake too.

        A source that fails raises nothing: the rest is committed, and `failed_sources` names it.
        """
        from harvester.harvest.request import HarvestRequest
        from harvester.operation.jobs import harvest_job

        catalogs = [catalog] if isinstance(catalog, str | os.PathLike) else catalog
        request = HarvestRequest(
            os.fspath(self._location),
            [Path(path) for path in paths],
            [Path(path) for path in catalogs],
            *(dialect, system, database, schema),
            *(_time(since), _time(until), workers),
            *(encoding, date_order, timezone),
        )
        # Unlike a question it needs the logins, so a variable that is not set is an error now.
        needs = CONNECTING - {"sources"} if paths else CONNECTING
        return harvest_job(load_config(self._config.file, needs) if self._config else Config(), request)

    def report(
        self,
        out: str | os.PathLike[str] | None = None,
        *,
        waivers: str | os.PathLike[str] | None = None,
        as_of: Time | None = None,
        snapshot: int | None = None,
    ) -> "Report":
        """The morning report. With `out` it is also written to that folder, as the command does it.

        Only then is it the baseline of the next report, and are the alerts that are due sent.
        """
        from harvester.operation.jobs import report_job

        config = self._config or Config()
        if waivers is not None:
            config = config.model_copy(update={"waivers": str(Path(waivers).absolute())})
        when = self._snapshot if snapshot is None else snapshot, _time(as_of) or self._as_of
        return report_job(config, os.fspath(self._location), None if out is None else Path(out), *when).report

    def sql(self, query: str, *, as_of: Time | None = None, snapshot: int | None = None) -> Rows:
        """Read-only SQL over the views."""
        reader = self._open(as_of, snapshot)
        return Rows(reader, relation(reader, query))

    def coverage(self, *, as_of: Time | None = None, snapshot: int | None = None) -> "Coverage":
        """Completeness against the catalog, with each column's state and the best remedies."""
        from harvester.questions.coverage import coverage

        with self._open(as_of, snapshot) as reader:
            return coverage(reader)

    def search(
        self,
        words: str,
        *,
        system: str | None = None,
        limit: int = 50,
        as_of: Time | None = None,
        snapshot: int | None = None,
    ) -> "Search":
        """Tables, columns, routines and dashboards by name, description, tag and owner, most used first."""
        from harvester.questions.search import search

        with self._open(as_of, snapshot) as reader:
            return search(reader, words, system and find_system(reader, system), limit)

    def describe(
        self, name: str, *, system: str | None = None, as_of: Time | None = None, snapshot: int | None = None
    ) -> "Description":
        """The data dictionary's page of a table, a column or a routine, or the query with an id."""
        from harvester.questions.describe import describe

        with self._open(as_of, snapshot) as reader:
            return describe(reader, name, system)

    def upstream(
        self,
        name: str,
        *,
        system: str | None = None,
        indirect: bool = False,
        depth: int | None = None,
        as_of: Time | None = None,
        snapshot: int | None = None,
    ) -> "Upstream":
        """Where a column or table comes from. `indirect` also follows filters, joins and conditions."""
        from harvester.questions.upstream import upstream

        with self._open(as_of, snapshot) as reader:
            return upstream(reader, find(reader, name, system), indirect=indirect, depth=depth)

    def impact(
        self,
        name: str,
        *,
        system: str | None = None,
        indirect: bool = True,
        depth: int | None = None,
        as_of: Time | None = None,
        snapshot: int | None = None,
    ) -> "Impact":
        """What depends on a column or table, with owners and recent readers."""
        from harvester.questions.impact import impact

        with self._open(as_of, snapshot) as reader:
            return impact(reader, find(reader, name, system), indirect=indirect, depth=depth)

    def diff(
        self,
        start: Time | int,
        end: Time | int | None = None,
        *,
        as_of: Time | None = None,
        snapshot: int | None = None,
    ) -> "Diff":
        """The edges added, removed and changed. Each end is a time or a snapshot's number."""
        from harvester.questions.diff import diff_snapshots, diff_times

        first, last = _point(start), None if end is None else _point(end)
        if last is not None and type(first) is type(last) and first > last:  # type: ignore[operator]
            raise HarvesterError(f"{start} comes after {end}.", "Give the earlier one first.")
        ending = (as_of, last) if isinstance(last, int) else (last or as_of, snapshot)
        with self._open(*ending) as newer:
            if isinstance(first, datetime):
                return diff_times(newer, first)
            with self._open(None, first) as older:
                return diff_snapshots(older, newer)

    def why(
        self,
        name: str,
        at: Time | None = None,
        *,
        system: str | None = None,
        as_of: Time | None = None,
        snapshot: int | None = None,
    ) -> "Why":
        """Ranked suspects for a value that looked wrong at a time, by default the end of the log."""
        from harvester.questions.why import why

        with self._open(as_of, snapshot) as reader:
            return why(reader, find(reader, name, system), _time(at))

    def unused(self, days: int = 30, *, as_of: Time | None = None, snapshot: int | None = None) -> "Unused":
        """The tables that nothing needed in the log's last days, costliest first."""
        from harvester.questions.unused import unused

        with self._open(as_of, snapshot) as reader:
            return unused(reader, days)

    def audit(
        self,
        name: str | None = None,
        since: Time | None = None,
        until: Time | None = None,
        *,
        tag: str | None = None,
        system: str | None = None,
        as_of: Time | None = None,
        snapshot: int | None = None,
    ) -> "Audit":
        """The copies of a column, a table or all columns with a tag, and who read any of them."""
        from harvester.questions.audit import audit, tagged
        from harvester.questions.places import is_personal

        with self._open(as_of, snapshot) as reader:
            if name is not None and tag is None:
                places = [find(reader, name, system)]
            elif tag is not None and name is None:
                places = tagged(reader, tag, system and find_system(reader, system))
            else:
                raise HarvesterError("Give a name or a tag to audit, and not both.", "For example: --tag pii")
            return audit(reader, places, _time(since), _time(until), personal=is_personal(tag or ""))

    def check(
        self,
        *paths: str | os.PathLike[str],
        sql: str | None = None,
        waivers: str | os.PathLike[str] | None = None,
        dialect: str | None = None,
        system: str | None = None,
        database: str | None = None,
        schema: str | None = None,
        encoding: str | None = None,
        as_of: Time | None = None,
        snapshot: int | None = None,
    ) -> "Check":
        """What some SQL files or folders, or the text `sql`, would change and break. Nothing is stored."""
        from harvester.harvest.statements import Defaults
        from harvester.preview.proposal import read_proposal
        from harvester.questions.check import check, read_waivers
        from harvester.questions.check.findings import configured_waivers

        waived = configured_waivers(self._config) if waivers is None else read_waivers(Path(waivers))
        proposal = read_proposal(
            [Path(path) for path in paths], encoding=encoding, with_projects=True, sql=sql
        )
        proposal.system, proposal.dialect, proposal.defaults = system, dialect, Defaults(database, schema)
        with self._open(as_of, snapshot) as reader:
            return check(reader, proposal, self._config or Config(), waived)

    def explore(
        self,
        name: str | None = None,
        out: str | os.PathLike[str] | None = None,
        *,
        system: str | None = None,
        as_of: Time | None = None,
        snapshot: int | None = None,
    ) -> str:
        """The graph as one HTML page that opens on a name. It is also written to `out`, if that is given."""
        from harvester.outputs.files import write_file
        from harvester.outputs.graph.page import explorer

        with self._open(as_of, snapshot) as reader:
            page = explorer(reader, None if name is None else find(reader, name, system))
        if out is not None:
            write_file(Path(out), page)
        return page

    def export(
        self,
        format: str,
        name: str | None = None,
        *,
        tables: bool = False,
        system: str | None = None,
        as_of: Time | None = None,
        snapshot: int | None = None,
    ) -> str:
        """The lineage as `openlineage`, `dot`, `mermaid` or `json`. `tables` leaves out the columns."""
        from harvester.outputs.graph.exports import write_export

        text = io.StringIO()
        with self._open(as_of, snapshot) as reader:
            focus = None if name is None else find(reader, name, system)
            write_export(reader, self._config or Config(), format.lower(), focus, tables, text)
        return text.getvalue()

    def _open(self, as_of: Time | None, snapshot: int | None) -> Reader:
        return open_reader(
            self._location,
            self._snapshot if snapshot is None else snapshot,
            _time(as_of) or self._as_of,
            self._config.labels() if self._config else None,
            self._config.memory_limit if self._config else None,
        )


def _time(value: Time | None) -> datetime | None:
    return None if value is None else parse_time(value)


def _point(value: Time | int) -> datetime | int:
    """Digits are a snapshot's number, unless there are enough for a date or an epoch."""
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < len("20261125"):
        return int(value)
    return value if isinstance(value, int) else parse_time(value)
