"""Tries a routine's body apart from the replay, to learn what it reads and would write."""

from typing import NamedTuple

from harvester.dialects import rules
from harvester.lineage.model import Column, Create, Edge, Gap, Read, Write
from harvester.names import is_temporary, is_variable, variable_table
from harvester.replay.actions import NOWHERE, BoundDrop, BoundStatement, BoundWrite
from harvester.replay.analyses import Analyses, fingerprint
from harvester.replay.calls import Calls, rows_of
from harvester.replay.catalog import Catalog
from harvester.replay.events import LoggedQuery, Shape, Statement
from harvester.replay.fold import AT_SITE, Fold
from harvester.replay.routines import Routine, Routines
from harvester.replay.scratch import ScratchTables
from harvester.replay.sessions import NameResolver, Session
from harvester.replay.table_lineage import TableLineage, as_declared, tables_read, through
from harvester.replay.tables import Contribution, Contributions, LastRun
from harvester.scripts.routines import RESULT
from harvester.scripts.script import Part

DECLARED = "declared"  # the verb of what a routine would write
_NO_TRIGGER = "no trigger that runs it is known"


class Trial(NamedTuple):
    writes: dict[str, Contributions]
    read: Read
    columns: tuple[str, ...] = ()  # of its result, unless that is one value
    lookups: tuple[tuple[str, bytes], ...] = ()
    called: tuple[Routine, ...] = ()


def state_of(name: str, catalog: Catalog, routines: Routines) -> bytes:
    """What a trial's lookup found. A routine counts with its body."""
    if name.endswith("()"):
        return "".join(f"{r.version}{r.signature.columns}" for r in routines.named(name)).encode()
    return fingerprint(catalog.find(name))


def tried(routine: Routine, catalog: Catalog, routines: Routines, analyses: Analyses) -> Trial:
    try:
        return _tried(routine, catalog, routines, analyses)
    except Exception as error:  # a fault of ours, which must cost this routine alone
        gaps = frozenset(
            {Gap("not_understood", f"{routine.name}: it could not be run ({type(error).__name__})")}
        )
        last_run = LastRun(routine.seen_at, routine.query_id, None, routine.name)
        lost = Contribution(TableLineage(gaps=gaps), last_run, DECLARED, "", None, True, DECLARED)
        return Trial({NOWHERE: {"": lost}}, Read(frozenset(), gaps))


def _tried(routine: Routine, catalog: Catalog, routines: Routines, analyses: Analyses) -> Trial:
    calls, names = Calls(analyses), NameResolver(catalog.overlay(), routines, "trial", Session())
    # A catalog does not say with which search path it is called.
    context = routine.context._replace(search_path=()) if routine.origin == "catalog" else routine.context
    run = LoggedQuery(routine.seen_at, routine.query_id, Shape("", context, (Part(""),)), origin="script")
    statement = Statement(run, 0, "call")
    callee = calls.frame(names, rows_of(routine, names) if routine.table else None)
    for create, write in _arguments(routine):
        calls.fill(create, write, statement, names, callee)
    with analyses.noting_lookups() as asked:
        calls.enter(routine, callee, statement, routine.key, names)
    asked.update(filter(None, [routine.table]))
    _spare_tables(calls.bound)
    fold = Fold(rules(routine.context.dialect), {})
    fold.graph.keeps_history = False
    outcomes = list(fold.outcomes(ScratchTables({}).judged(calls.bound)))
    tables, result = fold.graph.tables, callee.find(variable_table(RESULT))
    writes = {
        name: kept
        for name, table in tables.items()
        if not table.hidden and not _is_callers(name) and (kept := _declared(routine, table.contributions))
    }
    for target in (target for outcome in outcomes for target in outcome.targets if not _is_callers(target)):
        writes.setdefault(target, {})
    returned = tables.get(stored := callee.stored(variable_table(RESULT)))
    gaps = frozenset().union(
        *(o.reading.gaps for o in outcomes), returned.lineage(stored).gaps if returned else ()
    )
    read = Read(frozenset(c for o in outcomes for c in o.reading.columns if not _is_callers(c[0])), gaps)
    columns = tuple(name for name, _ in result.columns) if result and result.complete else ()
    return Trial(
        writes,
        read,
        () if columns[:1] == ("value",) else columns,
        tuple((name, state_of(name, catalog, routines)) for name in sorted(asked) if not is_variable(name)),
        tuple(calls.entered[1:]),
    )


def _arguments(routine: Routine) -> list[tuple[Create, Write]]:
    """Its parameters enter from outside. A trigger's function, tried alone, has rows of no known table."""
    arguments = []
    for parameter in routine.definition.parameters:
        name = variable_table(parameter.name)
        edge = Edge(None, None, "value", "constant" if parameter.mode == "out" else "input")
        arguments.append((Create(name, (Column("value"),), temporary=True), Write(name, frozenset({edge}))))
    if routine.definition.kind == "function" and not arguments:
        gaps = frozenset({Gap("sources_unknown", f"{routine.name}: {_NO_TRIGGER}")})
        for name in map(variable_table, ("new", "old")):
            arguments.append((Create(name, (), complete=False, temporary=True), Write(name, gaps=gaps)))
    return arguments


def _spare_tables(statements: list[BoundStatement]) -> None:
    """All that a body writes counts, though it may then empty the table, or drop one that it did not make."""
    made = set()
    for bound in statements:
        for action in list(bound.actions):
            if isinstance(action, BoundWrite) and action.create:
                made.add(action.table)
            elif isinstance(action, BoundWrite) and not is_temporary(action.table):
                action.replaces = False
            elif isinstance(action, BoundDrop) and action.table not in made:
                bound.actions.remove(action)


def _is_callers(table: str) -> bool:
    """T-SQL lets a body use a temporary table that its caller made."""
    return table.startswith("#") and not table.startswith("##")


def _declared(routine: Routine, contributions: Contributions) -> Contributions:
    """A routine that it calls declares its own writes, unless they depend on this call."""
    kept = {}
    for key, found in contributions.items():
        if routine.origin == "catalog" and any(
            gap.detail.endswith(_NO_TRIGGER) for gap in found.lineage.gaps
        ):
            continue  # a catalog lists all the triggers, so none runs it
        if found.last_run.writer == routine.name or AT_SITE in key or routine.table:
            unknown = tuple(
                (name, TableLineage()) for name in tables_read(*found.lineage) if _is_callers(name)
            )
            lineage = through(found.lineage, unknown) if unknown else found.lineage
            lineage = lineage._replace(edges=as_declared(lineage.edges))
            kept[key] = found._replace(lineage=lineage, verb=DECLARED, lasting=True)
    return kept
