"""`analyze`: the lineage of some SQL on its own, by the same replay as a harvest."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from harvester.dialects import Rules, canonical_dialect, rules
from harvester.lineage import model
from harvester.lineage.compose import merge_edges
from harvester.lineage.fields import fields_read
from harvester.lineage.model import Column, TableSchema
from harvester.replay.catalog import Catalog, FirstCatalog
from harvester.replay.fold import Outcome
from harvester.replay.pipeline import Replay
from harvester.replay.standalone import context_of, replay_alone
from harvester.replay.tables import Table


@dataclass(frozen=True, slots=True)
class Edge:
    source_table: str
    source_column: str | None
    target_table: str
    target_column: str | None
    kind: str
    transform: str | None
    expression: str | None
    evidence: str


@dataclass(frozen=True, slots=True)
class FieldEdge(Edge):
    source_field: str | None
    target_field: str | None
    keeps_fields: bool  # the fields within the source arrive under their names, each apart
    except_fields: tuple[str, ...]  # those that do not arrive


@dataclass(frozen=True, slots=True)
class Gap:
    table_name: str | None
    column_name: str | None
    reason: str
    detail: str


@dataclass(frozen=True, slots=True)
class Lineage:
    edges: list[Edge]
    gaps: list[Gap]
    reads: list[tuple[str, str | None]]  # each table and column that was read
    field_edges: list[FieldEdge]  # the same edges, one for each pair of fields


def analyze(
    sql: str,
    dialect: str | None = None,
    database: str | None = None,
    schema: str | None = None,
    tables: Mapping[str, Iterable[str]] | None = None,
) -> Lineage:
    """The edges and gaps that one statement or a script leaves behind.

    `tables` maps each table's name to its column names in order, or to a mapping of names to types.
    """
    schemas = {table: _schema(table, columns) for table, columns in (tables or {}).items()}
    context = context_of(canonical_dialect(dialect or ""), database, schema)
    replay, outcomes = replay_alone(sql, context, _shards_folded(schemas, rules(context.dialect)))
    return lineage_of(shown_tables(replay), outcomes)


def shown_tables(replay: Replay) -> dict[str, Table]:
    """All but the scratch tables, which lineage passes through."""
    state = replay.graph.state
    shown = {name: table for name, table in state.tables.items() if not table.hidden}
    return shown | {name: Table(state.shown(name)) for name in state.declared}


def _shards_folded(schemas: dict[str, TableSchema], dialect: Rules) -> dict[str, TableSchema]:
    """As in a harvested catalog, the newest shard describes its family."""
    if not dialect.shards_by_date:
        return schemas
    catalog = Catalog(FirstCatalog.of(dialect, schemas), {}, shards=True)
    families = {name: catalog.family(name) or name for name in sorted(schemas)}
    return {
        family: schemas.get(family, schemas[name])._replace(name=family) for name, family in families.items()
    }


def _schema(table: str, columns: Iterable[str]) -> TableSchema:
    types = columns if isinstance(columns, Mapping) else {}
    return TableSchema(table, tuple(Column(name, types.get(name)) for name in columns))


def lineage_of(tables: Mapping[str, Table], outcomes: Sequence[Outcome]) -> Lineage:
    gaps = {
        Gap(name or None, gap.column, gap.reason, gap.detail)
        for name, table in tables.items()
        for contribution in table.contributions.values()
        for gap in contribution.lineage.gaps
    }
    gaps |= {
        Gap(gap.sources[0] if gap.sources else None, None, gap.reason, gap.detail)
        for outcome in outcomes
        for gap in outcome.reading.gaps
        if not any((known.reason, known.detail) == (gap.reason, gap.detail) for known in gaps)
    }
    reads = fields_read(read for outcome in outcomes for read in outcome.reading.columns)
    return Lineage(
        sorted({_edge(name, edge) for name, edge in _edges(tables)}, key=_edge_order),
        sorted(gaps, key=lambda gap: (gap.table_name or "", gap.column_name or "", gap.reason, gap.detail)),
        sorted(reads, key=lambda read: (read[0], read[1] or "")),
        field_edges_of(tables),
    )


def field_edges_of(tables: Mapping[str, Table]) -> list[FieldEdge]:
    found = (
        FieldEdge(
            *(edge.source_table or "", edge.source_column, name, edge.column, edge.kind),
            *(part.transform, part.expression, edge.evidence, part.source_field, part.target_field),
            *(part.keeps_fields, part.except_fields),
        )
        for name, edge in _edges(tables)
        for part in edge.parts
    )
    return sorted(found, key=lambda edge: _edge_order(edge, edge.target_field, edge.source_field))


def _edges(tables: Mapping[str, Table]) -> Iterator[tuple[str, model.Edge]]:
    for name, table in tables.items():
        written = (edge for found in table.contributions.values() for edge in found.lineage.edges)
        yield from ((name, edge) for edge in merge_edges(written) if edge.source_table)


def _edge(table: str, edge: model.Edge) -> Edge:
    return Edge(
        *(edge.source_table or "", edge.source_column, table, edge.column, edge.kind),
        *(edge.transform, edge.expression, edge.evidence),
    )


def _edge_order(
    edge: Edge, field: str | None = None, source_field: str | None = None
) -> tuple[str | bool, ...]:
    rest = (
        edge.target_column,
        field,
        edge.kind,
        edge.source_table,
        edge.source_column,
        source_field,
        edge.transform,
        edge.expression,
    )
    return edge.target_table, edge.target_column is None, *(value or "" for value in rest)
