"""The replay alone, on log rows as `lakes.Warehouse` makes them."""

import re
from dataclasses import replace
from datetime import datetime

from harvester.dialects import rules
from harvester.harvest.facts import in_order, microseconds, shape_of
from harvester.lineage.model import Column, TableSchema
from harvester.masking.mask import mask
from harvester.replay.analyses import Analyses
from harvester.replay.catalog import FirstCatalog
from harvester.replay.events import LoggedQuery
from harvester.replay.pipeline import Replay
from harvester.replay.rows import COLUMNS, Rows

_ANALYSES = Analyses()


def logged(row, dialect):
    template, node = mask(row["query"], dialect), re.search(r'"node_id": "(.*?)"', row["query"])
    shape = shape_of(("", dialect, row.get("database", "db"), "public", None, None, None, None, template))
    start, end = (row["timestamp"], row.get("end_time", row["timestamp"]))
    return LoggedQuery(
        at=microseconds(datetime.fromisoformat(end)),
        query_id=row["query_id"],
        shape=replace(shape, shape_id=template),
        started_at=microseconds(datetime.fromisoformat(start)),
        session=row["session_id"],
        status=row.get("status", "success"),
        writer=node and node[1],
    )


def replayed(dialect, tables, events, start=None, checkpoints=()):
    """The outcome of each query by its id, and the rows of each of the lake's tables."""
    schemas = {name: TableSchema(name, tuple(map(Column, columns))) for name, columns in tables.items()}
    replay = Replay(rules(dialect), FirstCatalog.of(rules(dialect), schemas), _ANALYSES, False, start)
    outcomes = replay.run(in_order(events, checkpoints), are_new=True)
    by_id = {found.run.query_id: (found.outcome, found.targets, found.reading) for found in outcomes}
    return by_id, rows_of(replay)


def rows_of(replay):
    state = replay.graph.state
    parts = [replay.settled, *(Rows.of(state, name) for name in sorted(state.names()))]
    return {
        table: [dict(zip(columns, row, strict=True)) for part in parts for row in part.by_table[table]]
        for table, columns in COLUMNS.items()
    }
