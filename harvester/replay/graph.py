"""The tables and what feeds them. Every change to what is shown goes through here into the history."""

from operator import itemgetter

from harvester.dialects import Rules
from harvester.names import (
    is_temporary,
)
from harvester.replay.actions import NOWHERE, Life
from harvester.replay.analyses import digest
from harvester.replay.changes import Changes
from harvester.replay.earlier import Earlier
from harvester.replay.events import UNDROP_WITHIN, Checkpoint
from harvester.replay.expressions import normal_form
from harvester.replay.history import GRACE, Moment, TableHistory, are_alike, identity
from harvester.replay.loaders import MANY, Loaders
from harvester.replay.saved import Saved, Shelf
from harvester.replay.table_lineage import Sources, TableLineage, tables_read
from harvester.replay.tables import Contributions, Table

_Emptied = tuple[int, Contributions]
_Dropped = tuple[int, Table]
_Declared = dict[str, Contributions]


def _reads_and_scripts(table: Table) -> tuple[list[str], list[str]]:
    """The tables that it reads, and its writers that are not from a log."""
    contributions = table.contributions.values()
    return (
        sorted({name for found in contributions for name in tables_read(*found.lineage)}),
        sorted({c.caller or c.last_run.writer or "" for c in contributions if c.origin != "log"}),
    )


class GraphState:
    # The parts whose entries the lake's rows are made from: the edges and changes, and the last runs.
    EDGE_PARTS, RUN_PARTS = ("histories", *Changes.PARTS), ("tables", "declared")

    def __init__(self, saved: Saved) -> None:
        self.tables: Shelf[Table] = Shelf(saved, "tables", Table, _reads_and_scripts)
        self.histories: Shelf[TableHistory] = Shelf(saved, "histories", TableHistory, TableHistory.note)
        self.changes = Changes(saved)
        # What a name last held, and when: for a rebuild from a copy of itself, and for UNDROP.
        self.emptied: Shelf[_Emptied] = Shelf(saved, "emptied", _Emptied, itemgetter(0))
        self.dropped: Shelf[_Dropped] = Shelf(saved, "dropped", _Dropped, itemgetter(0))
        # What routines that never ran would write, by table and then routine. It is kept apart, so that it
        # ends nothing and nothing ends it.
        self.declared: Shelf[_Declared] = Shelf(saved, "declared", _Declared)
        self.declared_by: Shelf[list[str]] = Shelf(saved, "declared by", list[str])  # each routine's tables

    def save(self, checkpoint: Checkpoint) -> None:
        for shelf, kept in ((self.emptied, GRACE), (self.dropped, UNDROP_WITHIN)):
            for name in (name for name, at in shelf.notes() if checkpoint.at - at > kept):
                del shelf[name]
        shelves = (self.tables, self.histories, self.emptied, self.dropped, self.declared, self.declared_by)
        for part in (*shelves, self.changes):
            part.save(checkpoint.differences)

    def names(self) -> set[str]:
        """Of all the tables that it has rows for."""
        return {*self.histories, *self.changes.by_table, *self.changes.living, *self.changes.lived}

    def with_holes(self) -> set[str]:
        return {name for name, (_, has_hole) in self.histories.notes() if has_hole}

    def shown(self, name: str) -> Contributions:
        table = self.tables.get(name)
        return self.with_declared(name, table.contributions if table and not table.hidden else {})

    def with_declared(self, name: str, written: Contributions) -> Contributions:
        """An edge that a statement has made needs no declaring."""
        if name not in self.declared:
            return written
        made = {edge.key for contribution in written.values() for edge in contribution.lineage.edges}
        shown: Contributions = {}
        for routine, contributions in self.declared[name].items():
            for key, declared in contributions.items():
                edges = frozenset(edge for edge in declared.lineage.edges if edge.key not in made)
                shown[f"{routine}|{key}"] = declared._replace(lineage=declared.lineage._replace(edges=edges))
        return shown | written


class Graph:
    keeps_history = True  # a trial wants only what is left at its end

    def __init__(self, rules: Rules, state: GraphState) -> None:
        self._rules = rules
        self.state = state
        self.tables = state.tables
        self.changes = state.changes
        self._scratch = Earlier[Contributions | None]()  # None while a name held no scratch table
        self._loaders: dict[str, Loaders] = {}
        self._ever_read_by: dict[str, set[str]] | None = None  # built at the first rename

    def sources(self, names: dict[str, str], own: str | None = None) -> Sources:
        """What the names of a statement stand for, where that is not just themselves."""
        sources: list[tuple[str, str | TableLineage]] = []
        for name, stored in names.items():
            table = self.tables.get(stored)
            if table and table.hidden and stored != own:
                sources.append((name, table.lineage(stored)))
            elif table is None and is_temporary(stored) and stored != own:  # it fell with another table
                sources.append((name, TableLineage()))
            elif stored != name:
                sources.append((name, stored))
        return tuple(sources)

    def scratch_then(self, name: str, at: int) -> tuple[TableLineage | None, int | None]:
        """What it held at a time within this replay, if it was a scratch table, and when that changed."""
        if not (earlier := self._scratch.then(name, at)):
            table = self.tables.get(name)
            return table.lineage(name) if table and table.hidden else None, None
        held, until = earlier
        return None if held is None else Table(held).lineage(name), until

    def _remember(self, name: str, held: Contributions | None, moment: Moment) -> None:
        if not is_temporary(name):  # only its own session reads that, and those reads are replayed
            self._scratch.note(name, moment.at, held)

    def place(self, name: str, table: Table, moment: Moment) -> None:
        """An empty table takes a free name."""
        self.tables[name] = table
        if table.hidden:
            self._remember(name, None, moment)

    def shown_name(self, name: str) -> str | None:
        table = self.tables.get(name)
        if table and table.hidden:
            return table.becomes
        return None if name == NOWHERE or is_temporary(name) else name

    def readers(self, name: str) -> list[str]:
        if self._ever_read_by is None:
            self._ever_read_by = {}
            for reader, (sources, _) in self.tables.notes():
                for source in sources:
                    self._ever_read_by.setdefault(source, set()).add(reader)
        readers = self._ever_read_by.get(name, set())
        readers -= {reader for reader in readers if not self.tables.get(reader, Table()).reads(name)}
        return sorted(readers)

    def written_by_scripts(self, writers: frozenset[str]) -> list[str]:
        return [name for name, (_, scripts) in self.tables.notes() if not writers.isdisjoint(scripts)]

    def bound_views(self, name: str) -> list[str]:
        """Those that hold on to the table itself, and not to its name."""
        readers = self.readers(name) if self._rules.views_follow_renames else ()
        return [reader for reader in readers if self.tables[reader].is_view]

    def _index(self, reader: str, contributions: Contributions) -> None:
        if self._ever_read_by is not None:
            for contribution in contributions.values():
                for name in tables_read(*contribution.lineage):
                    self._ever_read_by.setdefault(name, set()).add(reader)

    def set_contributions(
        self, name: str, contributions: Contributions, moment: Moment, rebuilt: bool = False
    ) -> None:
        table = self.tables[name]
        if table.hidden:
            self._remember(name, table.contributions, moment)
        else:
            self._show(name, table.contributions, contributions, moment, rebuilt)
        table.contributions = contributions
        self._index(name, contributions)

    def loaders(self, name: str) -> Loaders | None:
        """For a table that has many, and nothing else."""
        table = self.tables[name]
        if len(table.contributions) < MANY or table.hidden or name in self.state.declared:
            return None
        found = self._loaders.get(name)
        if not found or found.contributions is not table.contributions:
            found = self._loaders[name] = Loaders(table.contributions)
        return None if found.has_generated else found

    def exchange(self, name: str, gone: Contributions, new: Contributions, moment: Moment) -> None:
        """As `set_contributions`, for a table that has `loaders` and keeps some of them."""
        was, now = self._loaders[name].change(gone, new)
        if self.keeps_history and not are_alike(gone, new):
            self._update(name, was, now, moment)
        self._index(name, new)

    def declare(self, writes: dict[str, dict[str, Contributions]], moment: Moment) -> None:
        state = self.state
        names = {name for key, new in writes.items() for name in (*state.declared_by.get(key, ()), *new)}
        before = {name: state.shown(name) for name in sorted(names)}
        for routine, tables in writes.items():
            for name in state.declared_by.pop(routine, ()):
                del state.declared[name][routine]
            for name, contributions in tables.items():
                state.declared.setdefault(name, {})[routine] = contributions
                state.declared_by.setdefault(routine, []).append(name)
        for name, was in before.items():
            if not state.declared[name]:
                del state.declared[name]
            self._update(name, was, state.shown(name), moment)

    def _show(self, name: str, was: Contributions, now: Contributions, moment: Moment, rebuilt: bool) -> None:
        if rebuilt and (history := self.state.histories.get(name)):
            history.begin_rebuild()
        if self.keeps_history and not are_alike(was, now):
            self._update(
                name, self.state.with_declared(name, was), self.state.with_declared(name, now), moment
            )

    def _update(self, name: str, was: Contributions, now: Contributions, moment: Moment) -> None:
        if now or name in self.state.histories:
            changed = self.state.histories.setdefault(name, TableHistory()).update(was, now, moment)
            if changed and all(contribution.verb in ("create", "select") for contribution in now.values()):
                for old, new in sorted(changed, key=str):
                    self.changes.recast(name, old, new, moment)

    def earlier_contributions(self, name: str, at: int) -> Contributions:
        """What the name held before it was lately emptied, dropped or renamed away."""
        emptied_at, contributions = self.state.emptied.pop(name, (at, {}))
        return contributions if at - emptied_at <= GRACE else {}

    def vacate(self, name: str, moment: Moment) -> Table | None:
        table = self.tables.pop(name, None)
        if is_temporary(name):
            return table
        self.changes.end_life(name, moment.at)
        if table and table.hidden:
            self._remember(name, table.contributions, moment)
        elif table and table.contributions:
            self.state.emptied[name] = (moment.at, table.contributions)
            self._show(name, table.contributions, {}, moment, rebuilt=True)
        return table

    def arrive(self, name: str, table: Table, life: Life, moment: Moment) -> None:
        """A table takes a free name, with all that it holds."""
        contributions, table.contributions = table.contributions, {}
        table.hidden, table.becomes = life.hidden or is_temporary(name), life.becomes
        self.place(name, table, moment)
        self.set_contributions(name, contributions, moment)
        if not is_temporary(name):
            self.changes.begin_life(name, table.kind, table.hidden, moment.at)
            self.locate(name, table.location, moment.at)
        if not table.hidden:
            self.state.emptied.pop(name, None)
            if table.is_view:
                self.note_definition(name, moment)

    def locate(self, name: str, location: str | None, at: int) -> None:
        if location or name in self.tables:
            table = self.tables.setdefault(name, Table())
            table.location = location
            if not table.hidden:
                self.changes.locate(name, table.kind, location, at)

    def note_definition(self, name: str, moment: Moment) -> None:
        table = self.tables[name]
        edges = {
            identity(edge)._replace(expression=normal_form(edge.expression))
            for contribution in table.contributions.values()
            for edge in contribution.lineage.edges
        }
        if not table.hidden and edges:
            self.changes.define(name, digest(sorted(map(str, edges))), moment)
