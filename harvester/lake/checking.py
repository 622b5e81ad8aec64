"""Checking data files against their digests before they are read: only those, and each once in a command."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import duckdb

from harvester.lake.manifest import DataFile, damaged_file
from harvester.lake.store import Store, digest_of

_whole_in_command: ContextVar[set[Path]] = ContextVar("whole_in_command")
_DEFINITION = re.compile(r"^(CREATE (?:VIEW|MACRO) )([\w.]+)", re.MULTILINE)
# As in column_edges, "store"."edges", or the 3-edges_0f1e of a file's path.
_NAME = re.compile(r'(?:(store|internal)[\s"]*\.[\s"]*)?(\d+-\w+|\w+)')
# Words that name nothing. In any query: a line of comment, and the folders of a file's path.
_ASIDE = re.compile(r"^[ \t]*--.*|'[^']*/(?=\d+-\w+\.parquet')", re.MULTILINE)
# In our own definitions also any comment, and any text but a name or a path, such as a gap's remedy.
_PROSE = re.compile(r"('[\w.]+'|'[^']*\.parquet')|'[^']*'|--.*")


class Checker:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.whole = _whole_in_command.get(set())

    def check(self, file: DataFile, local: Path) -> None:
        if local in self.whole:
            return
        # The second look fetches a bucket's file again, which mends a damaged copy in the cache.
        if not _matches(file, local) and self._store.digest(file.path) != file.digest:
            raise damaged_file(
                self._store, file.path, "is damaged: its bytes are not those that were written"
            )
        self.whole.add(local)


@contextmanager
def one_command(first: Checker | None = None) -> Iterator[None]:
    """The readers and transactions that are opened within it share what they, and `first`, have checked."""
    token = _whole_in_command.set(first.whole if first else _whole_in_command.get(set()))
    try:
        yield
    finally:
        _whole_in_command.reset(token)


class CheckedConnection:
    """A connection that first checks the files which a query names, by itself or through views and macros.

    It goes by the query's words, since DuckDB cannot say which files a query needs without opening them.
    It also defines those views and macros, since all of them would cost a command more than its queries do.
    """

    def __init__(
        self, db: duckdb.DuckDBPyConnection, checker: Checker, files: Mapping[DataFile, Path], script: str
    ) -> None:
        """`script` defines the views and macros, each after those that it uses."""
        self._db, self._checker = db, checker
        self._files = {local.stem.lower(): (file, local) for file, local in files.items()}
        _, *pieces = _DEFINITION.split(script)
        self._unchecked = dict(zip(pieces[1::3], pieces[2::3], strict=True))
        self._undefined = {name: "".join(pieces[3 * n : 3 * n + 3]) for n, name in enumerate(self._unchecked)}

    def execute(self, query: str, parameters: object = None) -> duckdb.DuckDBPyConnection:
        self.check(query)
        return self._db.execute(query, parameters)

    def sql(self, query: str, **options: Any) -> duckdb.DuckDBPyRelation:
        self.check(query)
        return self._db.sql(query, **options)

    def check(self, query: str) -> None:
        self._check(query)
        self._define([name for name in self._undefined if name not in self._unchecked])

    def define_all(self) -> None:
        """For what may list the views, or reach one without naming it here."""
        self._define(list(self._undefined))

    def _define(self, names: list[str]) -> None:
        if names:
            self._db.execute("".join(map(self._undefined.pop, names)))

    def _check(self, query: str) -> None:
        for name in _names(query):
            if name in self._files:
                self._checker.check(*self._files[name])
            elif (definition := self._unchecked.pop(name, None)) is not None:
                try:
                    self._check(_PROSE.sub(r"\1 ", definition))
                except BaseException:
                    self._unchecked[name] = definition
                    raise

    def __getattr__(self, name: str) -> Any:
        if not name.startswith(("fetch", "register", "unregister")):
            self.define_all()
        return getattr(self._db, name)


def _names(query: str) -> Iterator[str]:
    for schema, name in dict.fromkeys(_NAME.findall(_ASIDE.sub(" ", query).lower())):
        yield name
        if schema:
            yield f"{schema}.{name}"


def _matches(file: DataFile, local: Path) -> bool:
    with suppress(OSError):  # the store will say what is wrong
        return digest_of(local) == file.digest
    return False
