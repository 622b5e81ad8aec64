"""One file of input, whatever it was saved as."""

import io
import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from harvester.errors import HarvesterError
from harvester.times import DateOrder, TimeReader
from harvester_connectors.files import decoding, json_rows, workbooks
from harvester_connectors.files.decoding import MEGABYTE, Opener
from harvester_connectors.files.delimited import DelimitedReader, Layout, find_layout
from harvester_connectors.files.rows import (
    LINE,
    UNREADABLE,
    RawRows,
    Wanted,
    normalise,
    parquet_header,
    parquet_rows,
    query,
    spelling_key,
    tidy,
    unreadable_id,
)

LARGEST_DOCUMENT = 512 * MEGABYTE
_HEAD_BYTES = MEGABYTE // 4
STATUS_REMEDY = "Export the status as success or failed. A column named `success` may also hold 1 and 0."
_TIME_REMEDY = "Export times as YYYY-MM-DD HH:MM:SS, with a zone unless they are UTC or --timezone gives it."
_FLAG, _FLAG_NAMES = "_succeeded", ("success", "succeeded", "is_success")
_MOST_UNREADABLE = 10_000  # at the top of a file, before it is given up
_NO_TIME = ["NA", "-", "0", "nil", "none"]

# SQL is told from other text first, since a line of a SELECT list can look just like a log's header.
_SQL_NAME = re.compile(r"\.(sql|ddl|psql|pgsql|hql|bqsql)(\.(gz|bz2|xz|zst|zip))?$", re.IGNORECASE)
_NOT_SQL = re.compile(
    r"(\.(md|rst|py|r|sh|js|ts|go|rb|ya?ml|toml|csv|tsv)|(make|docker)file)$", re.IGNORECASE
)
_FIRST_STATEMENT = re.compile(
    r"""(?:[\s;(]|(?:--|\#(?!!)|//|\\)[^\n]*+|/\*.*?\*/)*+(?:
        (?:select|truncate|use|set|declare|call|execute|grant|revoke|refresh|unload|prepare|analyze)[\s*(]
      | (?:create|alter|drop)\s+(?:\w+\s+){0,5}?(?:table|view|schema|database|function|procedure|index
            |extension|role|user|type|sequence|stage|pipe|task|stream|session|warehouse|format)\s
      | with\s+(?:recursive\s+)?\S+\s*(?:as|\()
      | (?:insert|merge|replace)\s+(?:into|overwrite|all|first|\S+\s+(?:\(|select|values|(?:\w+\s+)?using))
      | update\s+\S+(?:\s+\S+){0,2}?\s+set\s | delete\s+(?:from|\S+\s+where)\s
      | copy\s+(?:into\s|\(|\S+\s*(?:from|to|\())
      | begin[\s;] | start\s+transaction | comment\s+on\s | do\s+\$ | (?:export|load)\s+data\s
    )""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)


class NoRowError(HarvesterError):
    """A file of a known kind, none of whose rows can be read."""

    def __init__(self, name: str, count: int, fault: str, remedy: str) -> None:
        super().__init__(f"{name} has no row that can be read, of {count:,} tried; {fault}.", remedy)
        self.name = name


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """What the user says of how files were saved, where they cannot show it themselves."""

    encoding: str | None = None
    date_order: DateOrder | None = None
    zone: tzinfo | None = None


def open_files(path: str | Path, options: ReadOptions | None = None) -> list["InputFile"]:
    """The file at `path`, or the files of an archive, or the sheets of a workbook."""
    path, options = Path(path), options or ReadOptions()
    files = (InputFile(path, name, opener, options) for name, opener in decoding.unpack(path).items())
    return [sheet for file in files for sheet in file.sheets() or [file]]


def piped_text(name: str, data: bytes, options: ReadOptions) -> str:
    return InputFile(Path(name), name, lambda: io.BufferedReader(io.BytesIO(data)), options).text()


class InputFile:
    """Holds nothing open. Each way of reading starts from the top, and may raise `HarvesterError`."""

    def __init__(
        self, path: Path, name: str, opener: Opener, options: ReadOptions, is_sheet: bool = False
    ) -> None:
        self.path = path
        self.name = name  # for messages: the path, and the member of an archive
        self.times = TimeReader(name, self._all_times, options.date_order, options.zone)
        self.is_sheet = is_sheet
        self.assumed_windows_1252 = False
        self.assumed_year = False
        self.skipped: Counter[str] = Counter()  # entries that its reader left out, by what they are
        self.untimed = 0  # queries that it gave no time for
        self.unknown_statuses: set[str] = set()  # those that are safe to show
        self.growing = False  # set by its reader: it is being written, so a last row that is cut can wait
        self.held_back = False  # such a row was left for the next reading
        self.last_line = 0  # once `rows` is done: the `after_line` that reads on from there
        self._opener = opener
        self._options = options
        self._ends_with_line_end = False
        self._time_columns: Wanted = {}
        self._first_fault: tuple[str, str] | None = None  # of a row's value: the cause, and the remedy

    def sheets(self) -> list["InputFile"]:
        sheets = workbooks.open_sheets(self.name, self._opener) if self._start.startswith(b"PK\3\4") else {}
        return [InputFile(self.path, *sheet, self._options, is_sheet=True) for sheet in sheets.items()]

    @cached_property
    def container(self) -> Literal["parquet", "json", "text", "binary"]:
        if re.match(rb"PAR1[\x00-\x1f]", self._start):
            return "parquet"
        if decoding.is_packed(self._start):
            raise decoding.UnknownKindError(
                self.name,
                "is packed more than once, or is an office document other than .xlsx.",
                "Unpack it, or save it as .xlsx or CSV.",
            )
        if len(re.findall(r"[\x00-\x08\x0e-\x19]", self.head[:1000])) * 50 > max(100, len(self.head[:1000])):
            return "binary"
        return "json" if json_rows.START.match(self.head) else "text"

    @cached_property
    def head(self) -> str:
        """The first 256 KB as text, to tell its kind by. A character that cannot be decoded is replaced."""
        with self._opener() as stream:
            encoding = decoding.stated_encoding(self._start, self._options.encoding) or "utf-8"
            return next(decoding.decoded(self.name, stream, encoding, _HEAD_BYTES, errors="replace"), "")

    @cached_property
    def is_sql(self) -> bool:
        """By its first statement, or by its name unless its first line is plainly a header."""
        if self.container != "text":
            return False
        # Prose and other languages share first words with SQL, so a name that says so is believed.
        if not _NOT_SQL.search(self.name) and _FIRST_STATEMENT.match(self.head):
            return True
        return named_as_sql(self.name) and not re.match(r"\w+([,;\t|]\w+)+\n", self.head)

    @cached_property
    def layout(self) -> Layout | None:
        """The delimiter and the header, if it is text with a row that could be one."""
        return find_layout(self.head) if self.container == "text" and not self.is_sql else None

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """Normalised names: a header's, or the keys of the first objects of JSON."""
        header: Sequence[str] = self.layout.header if self.layout else ()
        if self.container == "parquet":
            header = parquet_header(self._opener)
        elif self.container == "json":
            header = self._first_keys()
        return tuple(dict.fromkeys(filter(None, map(normalise, header))))

    def has(self, *names: str) -> bool:
        """Whether it has all these columns."""
        return set(map(spelling_key, names)) <= set(map(spelling_key, self.columns))

    def rows(
        self,
        columns: Sequence[str] | Wanted,
        times: Collection[str] = (),
        verbatim: Collection[str] = (),
        after_line: int = 0,
        untrimmed: Collection[str] = (),
        statuses: Sequence[str] = (),
    ) -> Iterator[pa.Table]:
        """Batches of `columns`, with `LINE` and `UNREADABLE`. Name first the column that a row must have.

        A mapping gives each column the names that it may go by, best first. A column that the file lacks
        is null. Values are text, and nested ones JSON; those in `times` are timestamps. Empty cells and
        spellings of NULL are null, but `verbatim` columns keep the latter. CSV cells lose their padding
        unless `untrimmed`. The first of `statuses` also says what a column such as `success` does.

        A row that is broken, or has a time or a status that cannot be read, has an id in `UNREADABLE`.
        """
        wanted = columns if isinstance(columns, Mapping) else {name: (name,) for name in columns}
        self._time_columns = {name: wanted[name] for name in times}
        wanted = {**wanted, _FLAG: _FLAG_NAMES} if statuses else wanted
        self.last_line = after_line
        is_settled, any_readable, waiting = True, after_line > 0, []
        for raw in self._raw_rows(wanted, after_line, untrimmed):
            if raw.cut and self.growing:
                self.held_back = True
                raw = replace(raw, broken=dict(list(raw.broken.items())[:-1]))
            rows = tidy(raw, wanted, verbatim, Path(self.name).name)
            if len(rows) and rows[LINE][0].as_py() <= after_line:
                rows = rows.filter(pc.greater(rows[LINE], after_line))
            if not len(rows):
                continue
            for name in times:
                rows = self._with_time(rows, name)
            for name in statuses:
                rows = self._with_status(rows, name)
            self.last_line = rows[LINE][-1].as_py()
            is_settled = not rows[UNREADABLE][-1].is_valid
            waiting.append(rows)
            if any_readable := any_readable or rows[UNREADABLE].null_count > 0:
                yield from waiting
                waiting = []
            elif sum(map(len, waiting)) > _MOST_UNREADABLE:
                break
        if waiting:
            broken = f"row {waiting[0][LINE][0]} is broken or cut short", "Export it again."
            raise NoRowError(self.name, sum(map(len, waiting)), *self._first_fault or broken)
        if not (is_settled and self._ends_with_line_end):
            self.last_line = max(0, self.last_line - 1)  # the row may yet grow

    def blocks(self, size: int = 0, whole_lines: bool = True, mixed: bool = False) -> Iterator[str]:
        """All of it as text, in pieces. A line's end is always `\\n`.

        With `mixed`, it is UTF-8 unless it states otherwise, and other bytes come as surrogates.
        """
        stated = decoding.stated_encoding(self._start, self._options.encoding)
        encoding = stated or ("utf-8" if mixed or self._is_utf8 else "cp1252")
        errors = "surrogateescape" if mixed and not stated else decoding.STRICT
        self.assumed_windows_1252 |= (is_assumed := encoding == "cp1252" and not stated)
        with self._opener() as stream:
            size = size or decoding.CHUNK_BYTES
            for block in decoding.decoded(self.name, stream, encoding, size, whole_lines, errors):
                if is_assumed and re.search("Ã[\xa0-\xbf]|â€", block):  # what it makes of UTF-8
                    raise decoding.wrong_encoding(self.name, encoding)
                self._ends_with_line_end = block.endswith("\n")
                yield block

    def text(self) -> str:
        pieces, size = [], 0
        for piece in self.blocks(whole_lines=False):
            pieces.append(piece)
            if (size := size + len(piece)) > LARGEST_DOCUMENT:
                raise HarvesterError(
                    f"{self.name} is one document of more than {LARGEST_DOCUMENT // MEGABYTE} MB.",
                    "Split it, or export rows as JSON Lines, which may be of any size.",
                )
        return "".join(pieces)

    @cached_property
    def document(self) -> Any:
        """All of it as one JSON value."""
        try:
            return json.loads(self.text(), strict=False)
        except (RecursionError, ValueError) as error:
            raise json_rows.invalid(self.name, error) from None

    def release(self) -> None:
        """Give up what was kept to tell its kind: a folder may hold thousands of files."""
        vars(self).pop("head", None)

    @cached_property
    def _start(self) -> bytes:
        with self._opener() as stream:
            return stream.read(512)

    @cached_property
    def _is_utf8(self) -> bool:
        with self._opener() as stream:
            return decoding.is_utf8(stream)

    @cached_property
    def _json_form(self) -> Literal["lines", "stream", "document"]:
        if self.head.lstrip().startswith("["):
            return "stream"
        if not any(map(json_rows.SECOND_VALUE.search, self.blocks(_HEAD_BYTES, whole_lines=False))):
            return "document"
        return "lines" if "\n" not in self.head or re.search(r"(?m)^ ?\{.*\} *$", self.head) else "stream"

    def _raw_rows(
        self, wanted: Wanted, after_line: int = 0, untrimmed: Collection[str] = ()
    ) -> Iterator[RawRows]:
        if self.container == "parquet":
            yield from parquet_rows(self._opener, wanted)
        elif self.container == "json":
            yield from (json_rows.extract(objects, wanted) for objects in self._objects(after_line))
        elif self.layout:
            yield from DelimitedReader(self.layout, wanted, self.name, untrimmed).read(self.blocks())

    def _objects(self, after_line: int = 0, size: int = 0) -> Iterator[json_rows.Objects]:
        if self._json_form == "lines":
            return json_rows.in_lines(self.blocks(size), after_line)
        if self._json_form == "stream":
            return json_rows.in_stream(self.blocks(size, whole_lines=False), self.name)
        return json_rows.in_document(self.document)

    def _first_keys(self) -> list[str]:
        if self._json_form == "document" and not json_rows.wrapped_rows(self.document):
            return list(self.document)
        found = (json_rows.keys_of(texts)[0] for texts, _ in islice(self._objects(size=_HEAD_BYTES), 8))
        return next(filter(None, found), [])

    def _all_times(self) -> Iterator[pa.Array]:
        for raw in self._raw_rows(self._time_columns) if self._time_columns else ():
            yield from raw.columns.values()

    def _with_time(self, rows: pa.Table, name: str) -> pa.Table:
        texts, parsed = rows[name], self.times.parse(rows[name])
        if parsed.null_count > texts.null_count:
            stated = pc.and_(pc.is_valid(texts), pc.invert(pc.is_in(texts, value_set=pa.array(_NO_TIME))))
            rows = self._marked(rows, texts, pc.and_(stated, pc.is_null(parsed)), "time", _TIME_REMEDY)
        return _with_column(rows, name, parsed)

    def _with_status(self, rows: pa.Table, name: str) -> pa.Table:
        """A `success` column is folded into the first status, and then dropped."""
        if _FLAG in rows.column_names:
            if rows[_FLAG].null_count < len(rows):
                folded = query(
                    f"SELECT flagged_status({_FLAG}, {name}) FROM batch", rows.select([_FLAG, name])
                )
                rows = _with_column(rows, name, folded[0])
            rows = rows.drop_columns(_FLAG)
        sql = "SELECT word, statement_status(trim(word), NULL) AS meaning FROM batch"
        words = query(sql, pa.table({"word": pc.unique(rows[name])}))
        running, unknown = (
            words["word"].filter(pc.equal(words["meaning"], meaning)).combine_chunks()
            for meaning in ("running", "unknown")
        )
        if len(running):
            self.skipped["still running"] += pc.sum(pc.is_in(rows[name], running)).as_py()
        if not len(unknown):
            return rows
        self.unknown_statuses.update(map(_shown, unknown[:10].to_pylist()))
        return self._marked(rows, rows[name], pc.is_in(rows[name], unknown), "status", STATUS_REMEDY)

    def _marked(self, rows: pa.Table, texts: pa.Array, failed: pa.Array, what: str, remedy: str) -> pa.Table:
        """With an id in `UNREADABLE` where `failed`."""
        values, lines = texts.filter(failed).to_pylist(), rows[LINE].filter(failed).to_pylist()
        if values and not self._first_fault:
            self._first_fault = f"row {lines[0]}: the {what} {_shown(values[0])} cannot be read", remedy
        ids = [unreadable_id(Path(self.name).name, *row) for row in zip(lines, values, strict=True)]
        marks = rows[UNREADABLE].combine_chunks()
        marks = pc.replace_with_mask(marks, failed.combine_chunks(), pa.array(ids, pa.string()))
        return _with_column(rows, UNREADABLE, marks)


def _with_column(rows: pa.Table, name: str, values: pa.Array) -> pa.Table:
    return rows.set_column(rows.column_names.index(name), name, values)


def _shown(value: str) -> str:
    """It may be SQL from a shifted column, whose literals a message must not show."""
    return f"`{value}`" if re.fullmatch(r"[\w :./,+-]{1,40}", value) else "(not shown)"


def named_as_sql(name: str) -> bool:
    return _SQL_NAME.search(name) is not None
