"""What a warehouse session remembers, and how one statement in it sees names."""

from functools import lru_cache

from msgspec import Struct, field

from harvester.lineage.model import Context, TableSchema, Use
from harvester.masking.skeleton import bind_names
from harvester.names import (
    is_temporary,
    temporary_table,
    without_session,
)
from harvester.replay.catalog import Catalog

_Defaults = tuple[str | None, tuple[str, ...]]


class Session(Struct):
    last_at: int = 0
    temporary: dict[str, TableSchema] = field(default_factory=dict)  # by key
    until_commit: list[str] = field(default_factory=list)  # the stored names of some of those
    prepared: dict[str, str] = field(default_factory=dict)
    chosen: _Defaults | None = None  # by USE or SET
    logged: _Defaults | None = None  # what the log gave as defaults when they were chosen
    local_path: tuple[str, ...] | None = None  # until its transaction ends

    def is_empty(self) -> bool:
        return not (self.temporary or self.prepared or self.chosen or self.local_path is not None)

    def context(self, logged: Context) -> Context:
        # Where the log's own defaults move, it follows the session better than we can.
        if self.chosen and self.logged != (logged.database, logged.search_path):
            self.chosen = None
        if self.chosen:
            logged = logged._replace(database=self.chosen[0], search_path=self.chosen[1])
        return logged if self.local_path is None else logged._replace(search_path=self.local_path)

    def use(self, use: Use, logged: Context, user: str | None) -> None:
        current = self.context(logged)
        path = (logged if use.resets else current).search_path if use.search_path is None else use.search_path
        path = tuple(f"{user}?" if entry == "$user" else entry for entry in path)
        if use.local:
            self.local_path = path
            return
        self.chosen, self.local_path = (use.database or current.database, path), None
        self.logged = (logged.database, logged.search_path)


@lru_cache(maxsize=64)
def _bound(name: str, *parts: str) -> str:
    return bind_names(name, parts)


class NameResolver:
    """Names as one run sees them: generated parts filled in, and its temporary tables first."""

    __slots__ = ("_names", "catalog", "session", "session_key")

    def __init__(self, catalog: Catalog, session_key: str, session: Session, names: list[str] | None) -> None:
        self.catalog = catalog
        self._names = names
        self.session_key = session_key
        self.session = session

    def bound(self, name: str) -> str:
        return _bound(name, *self._names) if self._names and "__" in name else name

    def find(self, name: str) -> TableSchema | None:
        bound = self.bound(name)
        temporary = self.session.temporary
        found = (temporary and temporary.get(self.catalog.first_catalog.key(bound))) or self.catalog.find(
            bound
        )
        if found and bound != name:
            # The analysis serves every run of the shape, so it must not see this run's name.
            return TableSchema(name, found.columns, found.complete)
        return found or None

    def stored(self, name: str) -> str:
        bound = self.bound(name)
        if self.session.temporary and self.catalog.first_catalog.key(bound) in self.session.temporary:
            return self.temporary(bound)
        return self.catalog.name(bound)

    def temporary(self, name: str) -> str:
        return temporary_table(self.session_key, self.catalog.first_catalog.key(name))

    def put(self, stored: str, schema: TableSchema | None, at: int) -> TableSchema | None:
        """Give a table a new schema, or none. Returns the old one."""
        if not is_temporary(stored):
            return self.catalog.put(stored, schema and schema._replace(name=stored), at)
        key = without_session(stored)
        old = self.session.temporary.pop(key, None)
        if schema:
            self.session.temporary[key] = schema
        return old
