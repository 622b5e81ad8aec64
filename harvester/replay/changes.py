"""The schema changes and lives of tables, as their users see them."""

import re
from collections.abc import Callable
from typing import TypeVar

from msgspec import Struct

from harvester.lineage.model import AlterColumn, Column, Edge, TableSchema
from harvester.names import kind_of
from harvester.replay.columns import altered
from harvester.replay.events import HOUR, Listing
from harvester.replay.expressions import outer_cast
from harvester.replay.history import Moment
from harvester.replay.saved import Differences, Saved, Shelf

REBUILT_WITHIN = HOUR
_T = TypeVar("_T")

# A catalog and a CREATE spell one type differently, so between them only a change of family shows.
_FAMILIES = re.compile(
    r"(?P<nested>array|struct|map|.*\[\])|(?P<interval>interval)"
    r"|(?P<number>.*int|num|bignum|dec|bigdec|.*serial)|(?P<float>float|double|real)"
    r"|(?P<text>.*char|.*text|string)|(?P<time>timestamp|datetime)|(?P<date>date)|(?P<boolean>bool|bit)",
    re.IGNORECASE,
)


class Change(Struct, array_like=True):
    table: str
    column: str | None
    change: str
    before: str | None
    after: str | None
    moment: Moment
    undone_at: int | None = None

    def settled_at(self) -> int | None:
        return self.undone_at if self.change.endswith(("_dropped", "_renamed")) else self.moment.at


class TableLife(Struct, array_like=True):
    table: str
    kind: str
    scratch: bool
    valid_from: int
    valid_to: int | None = None
    columns: tuple[Column, ...] = ()
    location: str | None = None


def _first_settled(changes: list[Change]) -> int | None:
    return min((at for change in changes if (at := change.settled_at()) is not None), default=None)


def _first_end(lives: list[TableLife]) -> int | None:
    return lives[0].valid_to


class Changes:
    PARTS = ("changes", "living", "lived")  # those that the lake's rows are made from

    def __init__(self, saved: Saved) -> None:
        self.by_table: Shelf[list[Change]] = Shelf(saved, "changes", list[Change], _first_settled)
        # The last columns of a name that is free.
        self.gone: Shelf[TableSchema] = Shelf(saved, "gone", TableSchema)
        self.definitions: Shelf[bytes] = Shelf(saved, "definitions", bytes)
        self.living: Shelf[TableLife] = Shelf(saved, "living", TableLife)
        self.lived: Shelf[list[TableLife]] = Shelf(saved, "lived", list[TableLife], _first_end)

    def save(self, differences: Differences) -> None:
        for shelf in (self.by_table, self.gone, self.definitions, self.living, self.lived):
            shelf.save(differences)

    def _add(self, change: Change) -> None:
        self.by_table.setdefault(change.table, []).append(change)

    def _pending(self, table: str) -> list[Change]:
        return [change for change in self.by_table.get(table, ()) if change.settled_at() is None]

    def begin_life(self, table: str, kind: str, scratch: bool, at: int) -> None:
        life = self.living.get(table)
        if not life or (life.kind, life.scratch) != (kind, scratch):
            self.end_life(table, at)
            self.living[table] = TableLife(table, kind, scratch, at)

    def locate(self, table: str, kind: str, location: str | None, at: int) -> None:
        """A life has one location, so a move starts another. A stage has a life only while it has one."""
        life, is_stage = self.living.get(table), kind_of(table) == "stage"
        if life and life.valid_from == at:
            life.location = location
        elif location != (life and life.location):
            self.end_life(table, at)
            if location or not is_stage:
                columns = life.columns if life else ()
                self.living[table] = TableLife(
                    table, "stage" if is_stage else kind, False, at, None, columns, location
                )

    def note_columns(self, table: str, schema: TableSchema | None) -> None:
        if schema and (life := self.living.get(table)) and not life.scratch:
            life.columns = schema.columns

    def end_life(self, table: str, at: int) -> None:
        if life := self.living.pop(table, None):
            life.valid_to = at
            self.lived.setdefault(table, []).append(life)

    def vanish(self, table: str, old: TableSchema | None, moment: Moment, to: str | None = None) -> None:
        if any(change.column is None for change in self._pending(table)):
            return
        self._add(
            Change(table, None, "table_renamed" if to else "table_dropped", table if to else None, to, moment)
        )
        if old:
            self.gone[table] = old

    def appear(self, table: str, old: TableSchema | None, new: TableSchema | None, moment: Moment) -> None:
        """The name is held again, or still, by a table with these columns."""
        old = self.gone.pop(table, old)
        self.note_columns(table, new)
        names = {column.name.lower() for column in new.columns} if new and table in self.by_table else set()
        for change in self._pending(table):
            if change.column is None and moment.at - change.moment.at <= REBUILT_WITHIN:
                self.by_table[table].remove(change)
                if not self.by_table[table]:
                    del self.by_table[table]
            elif change.column is None or change.column.lower() in names:
                change.undone_at = moment.at
        if old and new and old.columns != new.columns:
            self._compare(table, old, new, moment)

    def _compare(self, table: str, old: TableSchema, new: TableSchema, moment: Moment) -> None:
        before = {column.name.lower(): column for column in old.columns}
        after = {column.name.lower(): column for column in new.columns}
        for key, (name, data_type) in before.items():
            if key not in after:
                if new.complete:
                    self._add(Change(table, name, "column_dropped", data_type, None, moment))
            elif _is_other_family(data_type, after[key].data_type):
                self._add(Change(table, name, "type_changed", data_type, after[key].data_type, moment))
        for key, (name, data_type) in after.items():
            if key not in before and old.complete:
                self._add(Change(table, name, "column_added", None, data_type, moment))

    def alter(self, table: str, alter: AlterColumn, old: TableSchema | None, moment: Moment) -> None:
        was = dict(old.columns).get(alter.column) if old else None
        self.note_columns(table, old and altered(old, alter))
        change, before, after = {
            "add": ("column_added", None, alter.to),
            "drop": ("column_dropped", was, None),
            "rename": ("column_renamed", alter.column, alter.to),
            "retype": ("type_changed", was, alter.to),
        }[alter.action]
        returning = {"add": alter.column, "rename": alter.to}.get(alter.action) or ""
        for pending in self._pending(table):
            if pending.column and pending.column.lower() == returning.lower():
                pending.undone_at = moment.at
        self._add(Change(table, alter.column, change, before, after, moment))

    def recast(self, table: str, old: Edge, new: Edge, moment: Moment) -> None:
        """CREATE … AS declares no types, and there a cast is the only sign."""
        before, after = outer_cast(old.expression), outer_cast(new.expression)
        if before and after and before != after and new.column and new.kind == "direct":
            known = ((c.column, c.change, c.moment) for c in self.by_table.get(table, ()))
            if (new.column, "type_changed", moment) not in known:
                self._add(Change(table, new.column, "type_changed", before, after, moment))

    def relist(self, listing: Listing, old: TableSchema | None, moment: Moment) -> None:
        """What one catalog shows against the last, less what the log has shown already."""
        previous, new = listing.previous, listing.schema
        if not new or (not previous and not listing.dated):
            return  # a file of unknown age says nothing about what happened
        logged = dict(old.columns) if old else {}
        self.appear(listing.table, old if previous else None, new, moment)
        for name, was in previous.columns if previous else ():
            now = dict(new.columns).get(name)
            if was and now and was != now and logged.get(name) == was and not _is_other_family(was, now):
                self._add(Change(listing.table, name, "type_changed", was, now, moment))

    def define(self, view: str, fingerprint: bytes, moment: Moment) -> None:
        if self.definitions.setdefault(view, fingerprint) != fingerprint:
            self.definitions[view] = fingerprint
            self._add(Change(view, None, "view_redefined", None, None, moment))

    def redefine(self, routine: str, before: str | None, after: str | None, moment: Moment) -> None:
        self._add(Change(routine, None, "routine_redefined", before, after, moment))

    def take_settled(self, before: int) -> tuple[list[Change], list[TableLife]]:
        return _take(self.by_table, Change.settled_at, before), _take(self.lived, _end, before)


def _end(life: TableLife) -> int | None:
    return life.valid_to


def _take(shelf: Shelf[list[_T]], settled_at: Callable[[_T], int | None], before: int) -> list[_T]:
    taken: list[_T] = []
    for name in (name for name, first in shelf.notes() if first <= before):
        for item in shelf.pop(name):
            at = settled_at(item)
            (taken if at is not None and at <= before else shelf.setdefault(name, [])).append(item)
    return taken


def _is_other_family(old: str | None, new: str | None) -> bool:
    families = [match and match.lastgroup for match in (_FAMILIES.match(name or "") for name in (old, new))]
    return all(families) and families[0] != families[1]
