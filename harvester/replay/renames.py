"""What renaming tables and changing columns do to edges. docs/time.md has the rules."""

from collections.abc import Callable
from functools import partial

from harvester.names import (
    is_temporary,
)
from harvester.replay.actions import BoundAlter, BoundDrop, BoundListing, Move
from harvester.replay.graph import Graph
from harvester.replay.history import Moment
from harvester.replay.table_lineage import (
    TableLineage,
    renamed_column,
    renamed_source_column,
    tables_read,
    through,
    with_spellings,
    without_column,
)
from harvester.replay.tables import Contributions, Table, inherit
from harvester.replay.writes import drop


def move(graph: Graph, moves: tuple[Move, ...], moment: Moment) -> None:
    """Each step is done for all tables before the next, since a swap moves two at once."""
    moving = [(move, _depart(graph, move, moment)) for move in moves]
    for move, table in moving:
        graph.vacate(move.to, moment)
        if table.reads(move.to):
            table.contributions = inherit(
                move.to, graph.earlier_contributions(move.to, moment.at), table.contributions
            )
        table.contributions = _rewritten(table.contributions, partial(_renamed, names={move.table: move.to}))
        if move.respelling:
            table.contributions = _rewritten(
                table.contributions, partial(with_spellings, respelling=move.respelling)
            )
    followed: dict[str, dict[str, str]] = {}
    for move, table in moving:
        graph.arrive(move.to, table, move.life, moment)
        if not table.hidden:
            graph.changes.appear(move.to, None, move.schema, moment)
            for reader in table.followers:
                followed.setdefault(reader, {})[table.shown_as or move.table] = move.to
            _keep_first_seen(graph, table.shown_as, move.to)
            table.shown_as, table.followers = None, []
    for reader, names in followed.items():
        _rewrite(graph, reader, partial(_renamed, names=names), moment)


def _depart(graph: Graph, move: Move, moment: Moment) -> Table:
    name = move.table
    table = graph.vacate(name, moment) or Table()
    if not table.hidden and not is_temporary(name):
        table.shown_as = name
        table.followers = graph.bound_views(name) if move.name_is_retaken else graph.readers(name)
        graph.changes.vanish(name, move.schema, moment, move.life.becomes if move.life.hidden else move.to)
    return table


def _keep_first_seen(graph: Graph, old_name: str | None, name: str) -> None:
    histories = graph.state.histories
    if old_name is not None and old_name in histories and name in histories:
        for edge, lifetime in histories[name].edges.open.items():
            if earlier := histories[old_name].edges.resting.get(edge):
                lifetime.first_seen = min(lifetime.first_seen, earlier.first_seen)


def alter(graph: Graph, action: BoundAlter, moment: Moment) -> None:
    name, change = action.table, action.change
    to = change.to if change.action == "rename" else None
    if change.action == "drop":
        for view in graph.bound_views(name) if change.cascade else ():
            edges = graph.tables[view].lineage(view).edges if view in graph.tables else ()
            if any((edge.source_table, edge.source_column) == (name, change.column) for edge in edges):
                drop(graph, BoundDrop(view, None, cascade=True), moment)
        _drop_column(graph, name, change.column, moment)
    if to:
        _rewrite(graph, name, partial(renamed_column, old=change.column, new=to), moment)
        for reader in [name, *graph.bound_views(name)] if action.name_is_retaken else graph.readers(name):
            _rewrite(
                graph, reader, partial(renamed_source_column, table=name, old=change.column, new=to), moment
            )
    if graph.shown_name(name) == name:
        graph.changes.alter(name, change, action.old, moment)


def relist(graph: Graph, action: BoundListing, moment: Moment) -> None:
    listing = action.listing
    if graph.shown_name(listing.table) != listing.table:
        return
    graph.changes.relist(listing, action.old, moment)
    if listing.previous and listing.schema:
        for column in dict(listing.previous.columns).keys() - dict(listing.schema.columns).keys():
            _drop_column(graph, listing.table, column, moment)


def _drop_column(graph: Graph, name: str, column: str, moment: Moment) -> None:
    if table := graph.tables.get(name):
        _rewrite(
            graph, name, partial(without_column, table=name, column=column, old=table.lineage(name)), moment
        )


def _rewrite(graph: Graph, name: str, change: Callable[[TableLineage], TableLineage], moment: Moment) -> None:
    """Rename something in a table's edges. They are the same edges, first seen when they were."""
    if name not in graph.tables:
        return
    history = graph.state.histories.get(name)
    lifetimes = history.edges.open if history else {}
    earlier = list(lifetimes.items())
    graph.set_contributions(name, _rewritten(graph.tables[name].contributions, change), moment)
    successors = {edge.key: lifetime for edge, lifetime in lifetimes.items()}
    for edge, lifetime in earlier:
        for renamed in change(TableLineage(frozenset({edge}))).edges if edge not in lifetimes else ():
            if successor := successors.get(renamed.key):
                successor.first_seen = min(successor.first_seen, lifetime.first_seen)


def _renamed(lineage: TableLineage, names: dict[str, str]) -> TableLineage:
    return through(lineage, tuple(names.items())) if names.keys() & tables_read(*lineage) else lineage


def _rewritten(contributions: Contributions, change: Callable[[TableLineage], TableLineage]) -> Contributions:
    return {
        key: contribution._replace(lineage=change(contribution.lineage))
        for key, contribution in contributions.items()
    }
