"""The fold's state as rows of the lake's tables (see lake/tables.sql)."""

from dataclasses import dataclass, field
from typing import Any

from harvester.lineage.model import Edge, Gap
from harvester.replay.analyses import digest
from harvester.replay.changes import Change, TableLife
from harvester.replay.graph import GraphState
from harvester.replay.history import GRACE, Lifetime, edge_holders, gap_holders, latest
from harvester.replay.tables import Contributions, LastRun

Row = tuple[Any, ...]
_LAST_RUN = "last_seen query_id user_name writer"
COLUMNS = {
    table: names.split()
    for table, names in {
        "edges": "target_table source_table source_column target_column kind transform expression evidence "
        f"lasting first_seen valid_from valid_to opened_by closed_by activity_id {_LAST_RUN}",
        "activity": f"activity_id {_LAST_RUN}",
        "doubts": f"table_name reason detail column_name sources lasting valid_from valid_to {_LAST_RUN}",
        "changes": "table_name column_name change before after changed_at query_id user_name undone_at",
        "lives": "table_name kind scratch valid_from valid_to columns",
    }.items()
}
_UNSEEN = (None, None, None, None)


def settled_before(checkpoint: int) -> int:
    """Rows that ended by this time are final, and the checkpoint no longer holds them."""
    return checkpoint - GRACE


@dataclass(slots=True)
class Rows:
    edges: list[Row] = field(default_factory=list)
    activity: list[Row] = field(default_factory=list)
    gaps: list[Row] = field(default_factory=list)
    changes: list[Row] = field(default_factory=list)
    lives: list[Row] = field(default_factory=list)

    def take_settled(self, state: GraphState, now: int) -> None:
        before = settled_before(now)
        for name, history in state.histories.items():
            edges, gaps = history.take_settled(before)
            self.edges += [_edge(name, edge, lifetime, None) for edge, lifetime in edges]
            self.gaps += [_gap(name, gap, lifetime, lifetime.last_run) for gap, lifetime in gaps]
        self._add_changes(*state.changes.take_settled(before))

    def add_rest(self, state: GraphState) -> None:
        for name, history in state.histories.items():
            self.edges += [_edge(name, edge, lifetime, None) for edge, lifetime in history.edges.ended()]
            self.gaps += [
                _gap(name, gap, lifetime, lifetime.last_run) for gap, lifetime in history.gaps.ended()
            ]
            if history.edges.open or history.gaps.open:
                contributions = state.tables[name].contributions
                self._add_current_edges(name, history.edges.open, contributions)
                holders = gap_holders(contributions)
                self.gaps += [
                    _gap(name, d, lifetime, latest(holders[d])) for d, lifetime in history.gaps.open.items()
                ]
        changes = state.changes
        self._add_changes(
            [change for changes in changes.by_table.values() for change in changes],
            [*changes.lived, *changes.living.values()],
        )

    def _add_current_edges(
        self, name: str, lifetimes: dict[Edge, Lifetime], contributions: Contributions
    ) -> None:
        """Edges held by the same contributions have one row of activity, whose id lasts from run to run."""
        if len(contributions) == 1:
            groups = {tuple(contributions): list(lifetimes)}
        else:
            keys = {id(contribution): key for key, contribution in contributions.items()}
            groups = {}
            for edge, holders in edge_holders(contributions).items():
                groups.setdefault(tuple(keys[id(contribution)] for contribution in holders), []).append(edge)
        for holding, edges in groups.items():
            activity_id = digest((name, sorted(holding))).hex()
            self.activity.append((activity_id, *latest([contributions[key] for key in holding])))
            self.edges += [_edge(name, edge, lifetimes[edge], activity_id) for edge in edges]

    def _add_changes(self, changes: list[Change], lives: list[TableLife]) -> None:
        self.changes += [
            (c.table, c.column, c.change, c.before, c.after, *c.moment, c.undone_at) for c in changes
        ]
        self.lives += [
            (
                life.table,
                life.kind,
                life.scratch,
                life.valid_from,
                life.valid_to,
                [c.name for c in life.columns],
            )
            for life in lives
        ]


def _edge(table: str, edge: Edge, lifetime: Lifetime, activity_id: str | None) -> Row:
    return (
        table,
        *edge[:6],
        lifetime.evidence,
        lifetime.lasting,
        lifetime.first_seen,
        lifetime.valid_from,
        lifetime.valid_to,
        lifetime.opened_by,
        lifetime.closed_by,
        activity_id,
        *(lifetime.last_run or _UNSEEN),
    )


def _gap(table: str, gap: Gap, lifetime: Lifetime, last_run: LastRun | None) -> Row:
    return (
        table or None,
        *gap,
        lifetime.lasting,
        lifetime.valid_from,
        lifetime.valid_to,
        *(last_run or _UNSEEN),
    )
