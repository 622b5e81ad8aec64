"""The relations that a query starts from: stored tables, files, and what cannot be seen into."""

import re
from functools import lru_cache

from harvester.lineage.locations import location
from harvester.lineage.model import TableSchema
from harvester.lineage.names import Names
from harvester.lineage.query.columns import Columns, Relation, Rest
from harvester.lineage.query.values import INPUT, PRESENT, Source, Sources, Value, gap_sources, whole_tables
from harvester.lineage.wording import quote, table_tag

_STAGE = re.compile(r'(?:"[^"]*"|[^/"])*')
_STAGE_PART = re.compile(r'"([^"]*)"|([^."]+)')


def _column(table: str, tag: str, name: str, data_type: str | None = None) -> Value:
    value = Value(tag + quote(name), frozenset({Source(table, name)}), computed=False)
    value.data_type = data_type or None
    return value


def _relation(table: str, columns: Columns) -> Relation:
    rows = frozenset({Source(table, role=PRESENT)})
    return Relation(columns, rows, whole_tables([table]), table=table)


@lru_cache(maxsize=4096)
def _listed(schema: TableSchema) -> Relation:
    tag = table_tag(schema.name)
    values = [_column(schema.name, tag, *column) for column in schema.columns]
    return _relation(schema.name, Columns([column.name for column in schema.columns], values))


def stored(schema: TableSchema) -> Relation:
    listed = _listed(schema)
    if schema.complete:
        return listed
    table, tag = schema.name, table_tag(schema.name)
    whole = Value("*", gap_sources("schema_unknown", table, [table]), computed=False)
    rest = Rest(lambda name: _column(table, tag, name), whole)
    return listed.with_columns(Columns(listed.columns.names, listed.columns.values, [rest]))


def loaded(locations: list[str]) -> Sources:
    """The sources of a value that is read from files."""
    return whole_tables(locations) | {INPUT}


def files(locations: list[str]) -> Relation:
    sources = loaded(locations)
    rest = Rest(lambda name: Value(quote(name), sources, computed=False), Value("*", sources, computed=False))
    return Relation(Columns([], [], [rest]), grain=sources)


def opaque(sources: Sources, text: str, rows: Sources = frozenset()) -> Relation:
    """Any column of it has these sources."""
    rest = Rest(lambda name: Value(f"{text}.{quote(name)}", sources), Value(text, sources))
    return Relation(Columns([], [], [rest]), rows, sources)


def stage_or_location(text: str, names: Names) -> str:
    """`@stage/path` is its stage, whatever the path."""
    if not text.startswith("@"):
        return location(text)
    name = _STAGE.match(text, 1)
    assert name is not None
    if name[0] in ("~", ""):
        return "@~"
    parts = [(bare or quoted, not bare) for quoted, bare in _STAGE_PART.findall(name[0])]
    return names.stage(parts)
