"""What writing, emptying and dropping a table do to its edges. docs/time.md has the rules."""

from harvester.names import is_dbt_model, is_shard_family, is_temporary
from harvester.replay.actions import NOWHERE, BoundCovered, BoundDrop, BoundUndrop, BoundWrite, Life
from harvester.replay.events import HOUR, UNDROP_WITHIN, ScriptReplaced
from harvester.replay.graph import Graph
from harvester.replay.history import Moment
from harvester.replay.table_lineage import is_unresolved, renamed_column, tables_read
from harvester.replay.tables import (
    GENERATED,
    PIPE,
    Contribution,
    Contributions,
    Table,
    earlier_runs,
    inherit,
    with_past,
)

# Ends the key of an unresolved contribution, so that it stands beside the statement's last good run.
_UNRESOLVED = "?"


def write(
    graph: Graph, action: BoundWrite, key: str, contribution: Contribution | None, moment: Moment
) -> None:
    name, create = action.table, action.create
    table = graph.tables.get(name)
    if create and create.if_absent and table and table.contributions and not is_shard_family(name):
        return
    if table is None or (create and action.replaces and (table.hidden or action.life.hidden)):
        hidden = action.life.hidden or is_temporary(name) or _awaits_its_job(graph, name, moment)
        if table:
            graph.vacate(name, moment)
        table = Table(hidden=hidden, becomes=action.life.becomes)
        graph.place(name, table, moment)
    if create:
        table.kind = create.kind
        if not is_temporary(name):
            graph.changes.begin_life(name, table.kind, table.hidden, moment.at)
    if not table.hidden and (create or name in graph.changes.by_table):
        graph.changes.appear(name, action.old, action.new, moment)
    if contribution and not (contribution.lineage.edges or contribution.lineage.gaps):
        if _only_declares(contribution, name, table):
            return
        contribution = None
    if action.replaces:
        _replace(graph, name, key, contribution, moment, {} if create else table.with_verb(GENERATED))
    elif contribution and contribution.verb == GENERATED:
        graph.set_contributions(
            name, _without_formulas(table, contribution.overwrites) | {key: contribution}, moment
        )
    elif contribution:
        _add(graph, name, key, contribution, moment)
    if create and action.write and action.write.lasting:
        graph.note_definition(name, moment)


def _only_declares(empty: Contribution, name: str, table: Table) -> bool:
    """Hooks fill a dbt model that has no rows, as only the log shows. One that had sources is emptied."""
    model = empty.last_run.writer
    if empty.origin == "log" or table.hidden or not is_dbt_model(model):
        return False
    own = (old for old in table.contributions.values() if old.last_run.writer == model)
    return all(set(tables_read(*old.lineage)) <= {name} for old in own)


def _awaits_its_job(graph: Graph, name: str, moment: Moment) -> bool:
    """A table that was just made empty and set to expire stays scratch when its job replaces its rows."""
    table, life = graph.tables.get(name), graph.changes.living.get(name)
    return bool(
        table and table.hidden and not table.contributions and life and moment.at - life.valid_from <= HOUR
    )


def _without_formulas(table: Table, columns: tuple[str, ...]) -> Contributions:
    kept = dict(table.contributions)
    for key in table.with_verb(GENERATED):
        for column in columns:
            kept[key] = kept[key]._replace(lineage=renamed_column(kept[key].lineage, column, None))
    return {key: old for key, old in kept.items() if old.lineage.edges or old.lineage.gaps}


def _replace(
    graph: Graph,
    name: str,
    key: str,
    contribution: Contribution | None,
    moment: Moment,
    generated: Contributions,
) -> None:
    table = graph.tables[name]
    pipes = table.with_verb(PIPE)
    had_lineage = len(table.contributions) > len(pipes) + len(generated)
    new = (
        inherit(name, graph.earlier_contributions(name, moment.at) | table.contributions, {key: contribution})
        if contribution
        else {}
    )
    if had_lineage and not new and not table.hidden:
        graph.state.emptied[name] = (moment.at, table.contributions)
    graph.set_contributions(name, pipes | new | generated, moment, rebuilt=had_lineage)


def _add(graph: Graph, name: str, key: str, contribution: Contribution, moment: Moment) -> None:
    table, loaders = graph.tables[name], graph.loaders(name)
    # No write supersedes them, and their place means nothing.
    if generated := {} if loaders else table.with_verb(GENERATED):
        written = {key: old for key, old in table.contributions.items() if key not in generated}
        table = Table(written, hidden=table.hidden)
    unresolved_key = key + _UNRESOLVED
    key = unresolved_key if is_unresolved(contribution.lineage) else key
    contribution = with_past(contribution, table.contributions.get(key))
    new = {key: contribution}
    if (
        not table.contributions
        and not table.hidden
        and (earlier := graph.earlier_contributions(name, moment.at))
    ):
        new = inherit(name, earlier, new)  # it may be reloading from a copy of itself
    old = table.contributions
    rivals = loaders.rivals(contribution) if loaders else old
    superseded = {unresolved_key, *new, *(() if table.hidden else earlier_runs(rivals, contribution))}
    gone = {key: old[key] for key in superseded if key in old}
    rebuilt = bool(old) and len(gone) == len(old)
    # A dump repeats one INSERT thousands of times. Order matters only to a table that reads itself.
    repeated = {key: rival for key, rival in rivals.items() if rival == contribution and key not in gone}
    if repeated and not table.reads(name):
        gone |= repeated
    if loaders and not rebuilt:
        graph.exchange(name, gone, new, moment)
    else:
        kept = {key: own for key, own in old.items() if key not in gone}
        graph.set_contributions(name, generated | kept | new, moment, rebuilt=rebuilt)


def writer_resolved(graph: Graph, contribution: Contribution, moment: Moment) -> None:
    """Its earlier runs whose very target was unknown are no longer a gap."""
    nowhere = graph.tables.get(NOWHERE)
    if nowhere and (superseded := earlier_runs(nowhere.contributions, contribution)):
        kept = {key: old for key, old in nowhere.contributions.items() if key not in superseded}
        graph.set_contributions(NOWHERE, kept, moment)


def covered(graph: Graph, action: BoundCovered, moment: Moment) -> None:
    if nowhere := graph.tables.get(NOWHERE):
        kept = {
            key: old
            for key, old in nowhere.contributions.items()
            if not (old.last_run.writer in action.routines or old.lineage.gaps <= action.gaps)
        }
        graph.set_contributions(NOWHERE, kept, moment)


def drop(graph: Graph, action: BoundDrop, moment: Moment) -> None:
    name = action.table
    table = graph.vacate(name, moment)
    if is_temporary(name):
        return
    if table and table.hidden:
        views = [reader for reader in table.followers if graph.tables.get(reader, Table()).is_view]
    else:
        views = graph.bound_views(name) if action.cascade else []
        if table or action.old or action.is_mentioned:
            graph.changes.vanish(name, action.old, moment)
        if table:
            graph.state.dropped[name] = (moment.at, table)
    for view in views if action.cascade else ():
        drop(graph, BoundDrop(view, None, cascade=True), moment)


def undrop(graph: Graph, action: BoundUndrop, moment: Moment) -> None:
    dropped_at, table = graph.state.dropped.pop(action.table, (moment.at, Table()))
    graph.vacate(action.table, moment)
    graph.arrive(action.table, table if moment.at - dropped_at <= UNDROP_WITHIN else Table(), Life(), moment)
    graph.changes.appear(action.table, None, action.new, moment)


def replace_script(graph: Graph, replaced: ScriptReplaced) -> None:
    """A writer whose new version could not be understood keeps its edges."""

    def is_outdated(contribution: Contribution) -> bool:
        is_older = contribution.origin != "log" and contribution.last_run.at < replaced.at
        return is_older and (contribution.caller or contribution.last_run.writer) in replaced.writers

    def unresolved_writers(table: Table) -> set[str | None]:
        latest = (
            contribution
            for contribution in table.contributions.values()
            if contribution.last_run.at == replaced.at
        )
        return {
            contribution.last_run.writer for contribution in latest if is_unresolved(contribution.lineage)
        }

    lost = unresolved_writers(graph.tables.get(NOWHERE, Table()))
    for name in graph.written_by_scripts(replaced.writers):
        table = graph.tables[name]
        if any(map(is_outdated, table.contributions.values())):
            spared = lost | unresolved_writers(table)
            kept = {
                key: contribution
                for key, contribution in table.contributions.items()
                if not is_outdated(contribution)
                or (contribution.last_run.writer in spared and not is_unresolved(contribution.lineage))
            }
            graph.set_contributions(name, kept, Moment(replaced.at, None, None))
            if history := graph.state.histories.get(name):
                history.begin_rebuild()
