"""What a warehouse session remembers, and how one statement in it sees names."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from msgspec import Struct, field

from harvester.lineage.model import Context, TableSchema, Use
from harvester.masking.skeleton import bind_names
from harvester.names import (
    is_temporary,
    is_variable,
    temporary_table,
    without_session,
)
from harvester.replay.catalog import Catalog, short_name
from harvester.replay.routines import Routine, Routines, signatures

_Defaults = tuple[str | None, tuple[str, ...]]


class Session(Struct):
    last_at: int = 0
    temporary: dict[str, TableSchema] = field(default_factory=dict)  # by key
    until_commit: list[str] = field(default_factory=list)  # the stored names of some of those
    prepared: dict[str, str] = field(default_factory=dict)
    routines: dict[str, Routine] = field(default_factory=dict)  # temporary ones, by `routines_named`
    chosen: _Defaults | None = None  # by USE or SET
    logged: _Defaults | None = None  # what the log gave as defaults when they were chosen
    local_path: tuple[str, ...] | None = None  # until its transaction ends

    def is_empty(self) -> bool:
        return not (
            self.temporary or self.prepared or self.routines or self.chosen or self.local_path is not None
        )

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
        database = use.database or (logged if use.database == "" else current).database  # "": not known
        self.chosen, self.local_path = (database, path), None
        self.logged = (logged.database, logged.search_path)


@lru_cache(maxsize=64)
def _bound(name: str, *parts: str) -> str:
    return bind_names(name, parts)


# In a trigger: the stored name and the columns that NEW and its kin stand for, by their lower-case names.
Rows = dict[str, tuple[str, TableSchema]]


@dataclass(slots=True)
class Frame:
    """The variables of one call."""

    key: str  # it stands for the session in their stored names
    variables: dict[str, TableSchema]
    rows: Rows
    outer: "Frame | None" = None  # whose variables it sees too
    of_session: frozenset[str] = frozenset()  # the variables that it sets for its caller too, without a sign

    def levels(self) -> Iterator["Frame"]:
        frame: Frame | None = self
        while frame:
            yield frame
            frame = frame.outer


class NameResolver:
    """Names as one run sees them: generated parts filled in, and its temporary tables first."""

    __slots__ = ("_names", "catalog", "frame", "routines", "session", "session_key")

    def __init__(
        self,
        catalog: Catalog,
        routines: Routines,
        session_key: str,
        session: Session,
        names: list[str] | None = None,
        frame: Frame | None = None,
    ) -> None:
        self.catalog = catalog
        self.routines = routines
        self._names = names
        self.session_key = session_key
        self.session = session
        self.frame = frame

    def within(self, frame: Frame | None, session: Session, names: list[str] | None) -> "NameResolver":
        return NameResolver(self.catalog, self.routines, self.session_key, session, names, frame)

    def bound(self, name: str) -> str:
        return _bound(name, *self._names) if self._names and "__" in name else name

    def named(self, name: str) -> list[Routine]:
        return [own] if (own := self.session.routines.get(name)) else self.routines.named(name)

    def find(self, name: str) -> TableSchema | None:
        if name.endswith("()"):
            return signatures(self.named(name)) if name in self.session.routines else self.routines.find(name)
        if self.frame and (own := self._in_frame(name)):
            return own[1]
        bound = self.bound(name)
        temporary = self.session.temporary
        found = (temporary and temporary.get(self.catalog.first_catalog.key(bound))) or self.catalog.find(
            bound
        )
        if found and bound != name:
            # The analysis serves every run of the shape, so it must not see this run's name.
            return found._replace(name=name)
        return found or None

    def has_variable(self, name: str) -> bool:
        return self.frame is not None and self.catalog.first_catalog.key(name) in self.frame.variables

    def is_row(self, name: str) -> bool:
        return self.frame is not None and name.lower() in self.frame.rows

    def _in_frame(self, name: str) -> tuple[str, TableSchema] | None:
        """The stored name and the schema of a call's variable, or of a trigger's rows."""
        key = self.catalog.first_catalog.key(name)
        for frame in self.frame.levels() if self.frame else ():
            if key in frame.variables:
                return temporary_table(frame.key, key), frame.variables[key]
            if frame.rows and (rows := frame.rows.get(short_name(name))):
                return rows[0], TableSchema(name, rows[1].columns, rows[1].complete)
        return None

    def stored(self, name: str) -> str:
        if self.frame and (own := self._in_frame(name)):
            return own[0]
        bound = self.bound(name)
        key = self.catalog.first_catalog.key(bound)
        if self.session.temporary and key in self.session.temporary:
            return temporary_table(self.session_key, key)
        return self.catalog.name(bound)

    def temporary(self, name: str) -> str:
        key = self.catalog.first_catalog.key(name)
        if not (self.frame and is_variable(name)) or name[1:] in self.frame.of_session:
            return temporary_table(self.session_key, key)
        return temporary_table(
            next((f for f in self.frame.levels() if key in f.variables), self.frame).key, key
        )

    def put(self, stored: str, schema: TableSchema | None, at: int) -> TableSchema | None:
        """Give a table a new schema, or none. Returns the old one."""
        if not is_temporary(stored):
            return self.catalog.put(stored, schema and schema._replace(name=stored), at)
        key, frames = without_session(stored), self.frame.levels() if self.frame else ()
        owners = (frame.variables for frame in frames if stored == temporary_table(frame.key, key))
        tables = next(owners, self.session.temporary)
        old = tables.pop(key, None)
        if schema:
            tables[key] = schema
        return old
