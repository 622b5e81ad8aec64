"""All that the sources give for one commit, on its way into the lake's facts."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import TypeVar

from harvester import declared
from harvester.config import Config
from harvester.declared.projects.facts import Masking, encoded, stage_projects, writer_of
from harvester.harvest.artifacts import take_test_results, time_of
from harvester.harvest.deleted import drop_deleted
from harvester.harvest.forgotten import Forgotten
from harvester.harvest.listings import take_catalogs
from harvester.harvest.scripts import take_scripts
from harvester.harvest.sources import Source
from harvester.harvest.statements import Defaults, StatementIntake
from harvester.harvest.strays import without_stray_events
from harvester.harvest.systems import System, Systems
from harvester.harvest.tallies import take_counts, take_tallies
from harvester.lake.transaction import Transaction
from harvester.records import (
    BesideLog,
    Catalog,
    Connection,
    Costs,
    Declarations,
    Locations,
    Notice,
    Projects,
    Scripts,
    Statements,
    Tallies,
    TestResults,
)

_Waiting = TypeVar("_Waiting", Catalog, Scripts)


@dataclass(slots=True)
class ChangedSystem:
    """What a system's replay must take in."""

    system: System
    earliest: datetime
    first_listed: list[str] = field(default_factory=list)
    catalog_times: list[datetime] = field(default_factory=list)


class Intake:
    def __init__(self, txn: Transaction, config: Config, systems: Systems, now: datetime) -> None:
        self._txn, self._config, self._systems, self._now = txn, config, systems, now
        self.forgotten = Forgotten(txn)
        self.statements = StatementIntake(txn, now, config, self.forgotten)
        self.counts: Counter[str] = Counter()
        self.changed: dict[str, ChangedSystem] = {}
        # By system. They last until its next catalog file, whichever source gives that.
        self.catalog_file_gaps: dict[str, list[Notice]] = {}
        self.live_catalogs: list[tuple[System, Catalog]] = []
        # These wait for the end of their source: a file that shows no dialect goes where the others went.
        self._waiting: list[BesideLog] = []
        self._kept_up_to = self.statements.next_position
        self.last_system: System | None = None

    def add(self, batch: Statements | BesideLog, source: Source) -> None:
        batch = batch if isinstance(batch, Catalog | Projects) else self.forgotten.unmasked(batch)
        if not isinstance(batch, Statements):
            self._waiting.append(batch)
        elif len(batch.rows):
            yields_to_lake = batch.dialect_is_guess and source.system is None and self._systems.has_just_one
            looks_like = None if yields_to_lake else batch.dialect or self._first_dialect()
            system = self._system_for(source, looks_like)
            self.statements.add(self.statements.shape(batch.rows, system, self._defaults(source)), system)

    def _first_dialect(self) -> str | None:
        """In a new lake, a plain log starts the system of the dbt project that came with it."""
        shown = (b.dialect for b in self._waiting if not isinstance(b, Projects) and b.dialect)
        return None if self._systems.any_known else next(shown, None)

    def _system_for(self, source: Source, looks_like: str | None) -> System:
        if looks_like or not self.last_system:
            self.last_system = self._systems.choose(source.system, source.dialect, looks_like)
        return self.last_system

    def _note(self, system: System, at: datetime, first_listed: Sequence[str] = ()) -> None:
        changed = self.changed.setdefault(system.name, ChangedSystem(system, at))
        changed.earliest = min(changed.earliest, at)
        changed.first_listed += first_listed

    def judge_anew(self) -> None:
        """The gaps that a label spared come back from the replay, if the label is gone."""
        tallied = {file.system for file in self._txn.files if file.table == "tallies"}
        for system in (system for system in self._systems.in_lake() if system.name in tallied):
            self._note(system, self._now)

    def keep(self, source: Source, failed: bool = False) -> list[Notice]:
        """What the source has given so far is whole."""
        waiting, self._waiting = sorted(self._waiting, key=_shows_no_dialect), []
        txn, defaults, notices = self._txn, self._defaults(source), list[Notice]()
        catalogs = self._grouped(
            [b for b in waiting if isinstance(b, Catalog)], source, lambda b: (b.observed_at, b.written_at)
        )
        for system, given in catalogs:
            notices += self._take_catalogs(given, system, defaults, failed)
        for given_rows in (b for b in waiting if isinstance(b, Tallies | Costs | Locations) and len(b.rows)):
            system = self._system_for(source, given_rows.dialect)
            if isinstance(given_rows, Locations):
                declared.store_locations(txn, given_rows, system.name, self._now)
            elif isinstance(given_rows, Costs):
                self.statements.add_costs(given_rows.rows, system)
            elif first := take_tallies(txn, given_rows.rows, system.name, self._now):
                self._note(system, first)
        for system, inputs in self._grouped(
            [b for b in waiting if isinstance(b, Scripts)], source, lambda _: None
        ):
            at = time_of(txn, inputs, [given[0] for _, given in catalogs], system, self._now)
            seen_before, is_new = take_scripts(txn, self.statements, inputs, system, defaults, at)
            self.counts["statements_read"] += seen_before
            if is_new:
                self._note(system, at)
        for results in (b for b in waiting if isinstance(b, TestResults)):
            take_test_results(txn, results.rows, self._system_for(source, results.dialect).name)
        for batch in (batch for batch in waiting if isinstance(batch, Declarations)):
            batch, strays = without_stray_events(txn, batch, self._now)
            notices += strays
            home = self._system_for(source, batch.dialect).name if batch.dialect else source.system
            self.counts["declarations"] += declared.stage(
                txn, batch, home, self._now, partial(self._expression, batch.dialect or "")
            )
        for held in (batch for batch in waiting if isinstance(batch, Projects)):
            notices += self._take_projects(held, source)
        self._kept_up_to = self.statements.next_position
        return notices

    def _take_catalogs(
        self, given: list[Catalog], system: System, defaults: Defaults, failed: bool
    ) -> list[Notice]:
        listed = take_catalogs(self._txn, self.statements, given, system, defaults, self._now)
        self.counts["catalog_tables"] += listed.tables
        if given[0].whole_schemas:
            self.live_catalogs.append((system, replace(given[0], rows=None)))
        if not (given[0].complete or given[0].written_at):
            self.catalog_file_gaps[system.name] = listed.notices
        if listed.earliest_change:
            self._note(system, listed.earliest_change, listed.first_listed)
            self.changed[system.name].catalog_times += filter(None, [listed.read_at])
        exact = all(catalog.exact_counts for catalog in given)
        if exact and (first := take_counts(self._txn, given[0], system.name, None if failed else self._now)):
            self._note(system, first)
        return listed.notices if given[0].complete else []

    def _take_projects(self, held: Projects, source: Source) -> list[Notice]:
        given = Connection("", source.dialect, source.database, source.schema, source.system)
        masking, clean = (
            Masking(given, self._systems.dialects, self.statements.digests.shown),
            self.forgotten.text,
        )
        bodies = {clean(writer_of(one)): clean(encoded(masking.project(one))) for one in held.projects}
        count, notices = stage_projects(self._txn, clean(held.name), bodies, held.complete, self._now)
        self.counts["projects"] += count
        return notices

    def _defaults(self, source: Source) -> Defaults:
        return self.forgotten.unmasked(Defaults(source.database, source.schema))

    def _expression(self, dialect: str, text: str, is_masked: bool) -> str:
        if is_masked:
            return self.forgotten.text(text)
        keeps = self._config.keep_literals
        return self.statements.digests.shown(declared.mask_expression(text, dialect, keeps), dialect)

    def _grouped(
        self, batches: list[_Waiting], source: Source, by: Callable[[_Waiting], object]
    ) -> list[tuple[System, list[_Waiting]]]:
        groups: dict[tuple[System, object], list[_Waiting]] = {}
        for batch in batches:
            groups.setdefault((self._system_for(source, batch.dialect), by(batch)), []).append(batch)
        return [(system, group) for (system, _), group in groups.items()]

    def discard(self) -> None:
        """The source failed. Part of a window could show a table emptied and not its reload."""
        self._waiting = [batch for batch in self._waiting if isinstance(batch, Catalog)]
        self.statements.discard_from(self._kept_up_to)

    def drop_deleted(self) -> Iterator[tuple[System, datetime]]:
        """Call once all is replayed. Gives what must be replayed again, and from when."""
        for system, catalog in self.live_catalogs:
            if catalog.observed_at and (since := drop_deleted(self._txn, system, catalog)):
                self._note(system, since)
                self.changed[system.name].catalog_times.append(catalog.observed_at + catalog.lag)
                yield system, since

    def store(self) -> None:
        for name, stored in self.statements.store(self._systems.in_lake()).items():
            self.counts["statements_read"] += stored.read
            if stored.earliest_change:
                self._note(self.statements.systems[name], stored.earliest_change)


def _shows_no_dialect(batch: object) -> bool:
    return not getattr(batch, "dialect", None)
