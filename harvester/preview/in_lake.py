"""What some SQL would do to the lake's lineage. Nothing is stored."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import count

from harvester.config import Config
from harvester.dialects import canonical_dialect, rules
from harvester.errors import HarvesterError
from harvester.harvest.analysing import guarded
from harvester.harvest.digests import Digests
from harvester.harvest.facts import ALWAYS, NEVER, Facts, microseconds, shape_of
from harvester.harvest.forgotten import Forgotten
from harvester.harvest.listings import schemas_in
from harvester.harvest.scripts import statement_rows
from harvester.harvest.systems import System, Systems
from harvester.harvest.workers import WorkerPool
from harvester.lake.key import Key, find_key
from harvester.lake.reader import Reader
from harvester.lineage.model import TableSchema
from harvester.masking.mask import logic_of, mask
from harvester.masking.outline import outline
from harvester.preview.analyze import FieldEdge, Gap, Lineage, field_edges_of, lineage_of, shown_tables
from harvester.preview.proposal import Proposal
from harvester.replay.analyses import Analyses, digest
from harvester.replay.catalog import FirstCatalog
from harvester.replay.changes import Change
from harvester.replay.events import HOUR, LoggedQuery, ScriptReplaced
from harvester.replay.failures import Failures
from harvester.replay.fold import Outcome
from harvester.replay.pipeline import Replay
from harvester.replay.routines import Routine
from harvester.replay.tables import Table
from harvester.sql_files import literal

RESULT = "query result"  # with a number, the table that a plain query is taken to write
_VERSION = "proposed"
_CALLED = ("procedure", "function", "table_function")


@dataclass(frozen=True, slots=True)
class Preview:
    """What a proposal would change, had it run after all that the lake knows."""

    system: str
    lineage: Lineage  # what the proposal's own statements leave behind
    gap_writers: dict[Gap, list[str]]  # the scripts that each gap comes from
    written: frozenset[str]  # the tables that they write or redefine
    writers: dict[str, set[str]]  # by table: the scripts that fill it
    edges_before: list[FieldEdge]  # into each table whose edges they change
    edges_after: list[FieldEdge]
    schemas: dict[str, tuple[TableSchema | None, TableSchema | None]]  # before and after, where they differ
    fields_before: dict[
        tuple[str, str], set[str | None]
    ]  # those written, by table and column, in the same tables
    fields_after: dict[tuple[str, str], set[str | None]]
    changes: list[Change]  # the drops, renames and new types
    routines: dict[str, Routine | None]  # by name: those that get a new body, or are dropped
    calls: dict[str, list[str]]  # for each that is dropped, the routines and views that still call it
    compares_constants: bool  # False if the lake's digests are of a key that is not at hand


def system_of(reader: Reader | None, proposal: Proposal, config: Config) -> System:
    known = reader.db.execute("SELECT system, dialect FROM store.systems").fetchall() if reader else []
    named = None if proposal.dialect is None else canonical_dialect(proposal.dialect)
    return Systems(dict(known), config).choose(proposal.system, named, proposal.looks_like)


def preview(reader: Reader | None, proposal: Proposal, config: Config, in_full: bool = False) -> Preview:
    """`in_full` keeps the proposal's constants. Its edges then cannot be compared with the lake's."""
    chosen = system_of(reader, proposal, config)
    tables = {
        t.name: t for catalog in proposal.catalogs for t in schemas_in(catalog, chosen, proposal.defaults)
    }
    digests = digests_of(reader) if reader else None
    as_stored = partial(_as_stored, digests, config.keep_literals and reader is not None, chosen.dialect)

    def as_written(text: str, written: bool) -> str:
        return mask(text, chosen.dialect, keep_literals=True, written=written)

    with WorkerPool(1, config.analysis.time_limit, None) as pool:
        analyses = Analyses(guarded(pool))
        replay, now = _replayed(reader, chosen, analyses, tables)
        before = {name: Table(dict(table.contributions)) for name, table in shown_tables(replay).items()}
        at = now + 2 * HOUR  # so that the proposal is no part of the log's last rebuild
        writers = frozenset({*proposal.retired, *(script.writer for script in proposal.scripts)})
        outcomes = list(
            replay.run(
                [
                    *_queries(proposal, chosen, at, as_written if in_full else as_stored),
                    ScriptReplaced(at, writers),
                ]
            )
        )
    after = shown_tables(replay)
    own = {name: part for name, table in after.items() if (part := _written_at(table, at)).contributions}
    touched = [name for name in before | after if _lineages(before.get(name)) != _lineages(after.get(name))]
    return Preview(
        chosen.name,
        lineage_of(own, outcomes),
        _gap_writers(own, outcomes),
        frozenset(target for outcome in outcomes for target in outcome.targets),
        {
            name: {part.last_run.writer or "" for part in table.contributions.values()}
            for name, table in own.items()
        },
        field_edges_of({name: before[name] for name in touched if name in before}),
        field_edges_of({name: after[name] for name in touched if name in after}),
        replay.catalog.changed_at(at),
        _fields_written(before, touched),
        _fields_written(after, touched),
        [c for changes in replay.graph.state.changes.by_table.values() for c in changes if c.moment.at == at],
        *_routines(replay, at),
        not (digests and digests.could_not_compare),
    )


def _routines(replay: Replay, at: int) -> tuple[dict[str, Routine | None], dict[str, list[str]]]:
    routines, current = replay.binder.routines, {routine.name for routine in replay.binder.routines}
    dropped = [old.name for old, ended in routines.ended if ended == at and old.name not in current]
    called = [old.name for old, _ in routines.ended if old.name in dropped and old.signature.kind in _CALLED]
    made = {routine.name: routine for routine in routines if routine.valid_from == at}
    return dict.fromkeys(dropped) | made, {name: replay.binder.declaring.callers(name) for name in called}


def _fields_written(tables: dict[str, Table], names: list[str]) -> dict[tuple[str, str], set[str | None]]:
    written: dict[tuple[str, str], set[str | None]] = defaultdict(set)
    for name in tables.keys() & names:
        for edge in (edge for found in tables[name].contributions.values() for edge in found.lineage.edges):
            if edge.column and edge.kind != "indirect":
                written[name, edge.column].update(part.target_field for part in edge.parts)
    return dict(written)


def digests_of(reader: Reader) -> Digests:
    """With no key, the proposal is read as a harvest would read it after the key was lost."""
    key = None
    with suppress(HarvesterError):  # a reader may not be allowed to see it
        key = find_key(reader.store)
    return Digests(reader.db, lambda table: f"store.{table}", key or Key(), clean=Forgotten(reader).text)


def _as_stored(digests: Digests | None, keep_literals: bool, dialect: str, text: str, written: bool) -> str:
    """Masked as a harvest would, or each constant would look like a change."""
    template = mask(text, dialect, keep_literals, written=written)
    template = logic_of(template, dialect, written=written) if keep_literals else template
    return digests.shown(template, dialect) if digests else template


def _written_at(table: Table, at: int) -> Table:
    return Table({key: found for key, found in table.contributions.items() if found.last_run.at == at})


def _gap_writers(tables: dict[str, Table], outcomes: list[Outcome]) -> dict[Gap, list[str]]:
    """Each script is judged alone, so that one's gap cannot stand for another's of the same kind."""
    contributions: dict[str, dict[str, Table]] = defaultdict(lambda: defaultdict(Table))
    for name, table in tables.items():
        for key, contribution in table.contributions.items():
            if contribution.lineage.gaps:
                contributions[contribution.last_run.writer or ""][name].contributions[key] = contribution
    with_gaps = defaultdict(list)
    for outcome in outcomes:
        if outcome.reading.gaps:
            with_gaps[outcome.run.writer or ""].append(outcome)
    writers = defaultdict(list)
    for writer in sorted(contributions.keys() | with_gaps.keys()):
        for gap in lineage_of(contributions[writer], with_gaps[writer]).gaps:
            writers[gap].append(writer)
    return dict(writers)


def _lineages(table: Table | None) -> set[object]:
    return {contribution.lineage for contribution in table.contributions.values()} if table else set()


def _replayed(
    reader: Reader | None, system: System, analyses: Analyses, tables: dict[str, TableSchema]
) -> tuple[Replay, int]:
    """The replay at the end of what the lake knows, and a time after all of that."""
    dialect, now = rules(system.dialect), microseconds(datetime.now(UTC))
    if reader is None:
        return Replay(dialect, FirstCatalog.of(dialect, tables), analyses, system.shards), now
    until = microseconds(reader.as_of) if reader.as_of else NEVER
    facts = Facts(reader.db, _scan, system, until)
    stored = facts.checkpoints()
    since, start = stored[-1].at if stored else ALWAYS, facts.saved(stored)
    failures = Failures()

    def attempt() -> tuple[Replay, int]:
        replay = Replay(dialect, facts.first_catalog(), analyses, system.shards, start)
        shapes = facts.route(since, replay, analyses)
        outcomes = replay.run(failures.as_gaps(facts.events(shapes)))
        return replay, max(now if until == NEVER else until, since, *(found.run.at for found in outcomes))

    replay, now = failures.retried(attempt)
    for name, table in tables.items():
        replay.catalog.put(name, table, now)
    return replay, now


def _scan(table: str, system: str | None, since: datetime | None, until: datetime | None) -> str:
    bounds = (("system =", system), ("effective_at >=", since), ("effective_at <", until))
    conditions = [f"{test} {literal(value)}" for test, value in bounds if value is not None]
    return f"(SELECT * FROM store.{table} WHERE {' AND '.join(conditions) or 'true'})"


def _queries(
    proposal: Proposal, system: System, at: int, as_stored: Callable[[str, bool], str]
) -> Iterator[LoggedQuery]:
    defaults, results = proposal.defaults, count(1)
    for row in statement_rows(proposal.scripts, system.dialect, _VERSION).to_pylist():
        destination, text = row["destination"], row["text"]
        if proposal.with_results and not destination and _is_query(text, system.dialect):
            destination = f"{RESULT} {next(results)}"
        template = as_stored(text, bool(destination))
        context = (row["database"] or defaults.database, row["schema"] or defaults.schema)
        key = (system.dialect, *context, destination, None, row["hints"], row["problem"], template)
        shape = shape_of((digest(key).hex(), *key))
        yield LoggedQuery(
            at,
            row["query_id"],
            shape,
            origin="script",
            session=row["session_id"],
            writer=row["writer"],
            run_id=_VERSION,
        )


def _is_query(text: str, dialect: str) -> bool:
    found = outline(text, dialect)
    return not found.targets and found.verb.lower() in ("select", "with", "from")
