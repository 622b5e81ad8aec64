"""Merge the warehouse's own record of a statement with what was parsed."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from harvester.lineage.model import Column, Create, Edge, Effect, Gap, Read, Write
from harvester.names import is_location

# A record has no filters or joins, so it settles only the gaps about where a value comes from.
_SETTLED_BY_A_RECORD = frozenset({"schema_unknown", "ambiguous_column", "unknown_column"})

_Reads = set[tuple[str, str | None]]


class _Pair(NamedTuple):
    """An edge as a record has it."""

    source_table: str | None
    source_column: str | None
    column: str | None


class _RecordedWrite(Struct):
    table: str = ""
    replaces: bool | None = None
    partial: bool | None = None
    edges: list[_Pair] | None = None


class _Record(Struct):
    writes: list[_RecordedWrite] | None = None
    reads: list[tuple[str | None, str | None]] | None = None


@lru_cache(maxsize=4096)
def _parse(record: str) -> _Record:
    try:
        return msgspec.json.decode(record, type=_Record)
    except msgspec.DecodeError:
        return _Record()


def with_record(effects: tuple[Effect, ...], record: str, stored: Callable[[str], str]) -> tuple[Effect, ...]:
    """`stored` gives the name under which a table is stored, for the parsed names and the record's alike."""
    parsed, merged = _parse(record), list(effects)
    reads = {(table, column) for table, column in parsed.reads or () if table}
    for recorded in parsed.writes or ():
        if not recorded.table:
            if recorded.partial and not effects:
                sources = tuple(sorted({table for table, _ in reads})) or None
                merged.append(Write(None, gaps=frozenset({Gap("text_hidden", sources=sources)})))
        elif (index := _write_for(merged, recorded, stored)) is not None:
            merged[index : index + 1] = _joined(merged, index, recorded, reads, stored)
    if reads:
        _add_reads(merged, reads, stored)
    return tuple(merged)


def _write_for(effects: list[Effect], recorded: _RecordedWrite, stored: Callable[[str], str]) -> int | None:
    """The place of the parsed write that the record is about. One is added if the text showed none."""
    targets = {
        effect.table and stored(effect.table): index
        for index, effect in enumerate(effects)
        if isinstance(effect, Write)
    }
    index = targets.get(stored(recorded.table), targets.get(None))
    is_unseen = recorded.partial and not effects
    if index is not None or not (recorded.edges or is_unseen) or (targets and is_location(recorded.table)):
        return index
    effects.append(Write(recorded.table, gaps=frozenset({Gap("text_hidden")} if is_unseen else ())))
    return len(effects) - 1


def _joined(
    effects: list[Effect], index: int, recorded: _RecordedWrite, reads: _Reads, stored: Callable[[str], str]
) -> list[Effect]:
    write = effects[index]
    assert isinstance(write, Write)
    table, pairs = write.table or recorded.table, [pair for pair in recorded.edges or () if pair.source_table]
    covered = [column for _, source_column, column in pairs if source_column and column]
    settled = set() if recorded.partial or not covered else set(_SETTLED_BY_A_RECORD)
    if settled and reads <= {(pair.source_table, pair.source_column) for pair in pairs}:
        settled |= {"text_hidden", "dynamic_sql"}  # it read nothing that could have been a filter or join key
    names = {None, *map(str.lower, covered)}
    answered = {g for g in write.gaps if g.reason in settled and (g.column and g.column.lower()) in names}
    edges = _merge(_without_candidates(write.edges, answered), pairs, stored)
    joined = replace(write, table=table, edges=edges, gaps=write.gaps - answered)
    if (
        recorded.replaces
        and covered
        and not write.replaces
        and not any(isinstance(e, Create) for e in effects)
    ):
        return [Create(table, tuple(map(Column, dict.fromkeys(covered))), complete=False), joined]
    return [joined]


def _without_candidates(edges: frozenset[Edge], answered: set[Gap]) -> frozenset[Edge]:
    """A gap comes with an edge from each table that the value may be in. The record has said which."""
    candidates = {(table, gap.column) for gap in answered for table in gap.sources or ()}
    return frozenset(
        edge
        for edge in edges
        if edge.kind != "direct" or edge.source_column or (edge.source_table, edge.column) not in candidates
    )


def _merge(edges: frozenset[Edge], pairs: list[_Pair], stored: Callable[[str], str]) -> frozenset[Edge]:
    def key(table: str | None, source_column: str | None, column: str | None) -> tuple[str, str, str]:
        # The two spell a location differently, and a statement has only one.
        name = "@" if is_location(table or "") else stored(table or "")
        return name, (source_column or "").lower(), (column or "").lower()

    recorded = {key(*pair): pair for pair in pairs}
    whole_tables = {name for name, source_column, _ in recorded if not source_column}
    by_column = {name for name, source_column, _ in recorded if source_column}
    merged, parsed = set(), set()
    for edge in edges:
        found = key(edge.source_table, edge.source_column, edge.column)
        parsed.add(found)
        is_direct = edge.kind == "direct"
        if edge.source_table and (found in recorded or (is_direct and found[0] in whole_tables)):
            merged.add(edge._replace(evidence="both"))
        elif not is_direct or found[1:] != ("", "") or found[0] not in by_column:
            merged.add(edge)
    parsed_tables = {name for name, _, _ in parsed}
    for found, (table, source_column, column) in recorded.items():
        if found not in parsed and (source_column or found[0] not in parsed_tables):
            merged.add(Edge(table, source_column, column, "direct", evidence="warehouse"))
            if found[0] == "@":
                merged.add(Edge(None, None, column, "input", evidence="warehouse"))
    return frozenset(merged)


def _add_reads(effects: list[Effect], reads: _Reads, stored: Callable[[str], str]) -> None:
    parsed = [effect for effect in effects if isinstance(effect, Read)]
    columns = {(stored(table), (column or "").lower()): (table, column) for table, column in reads}
    for read in parsed:
        effects.remove(read)
        columns.update(
            {(stored(table), (column or "").lower()): (table, column) for table, column in read.columns}
        )
    named = {table for table, column in columns if column}
    effects.append(
        Read(frozenset(read for (table, column), read in columns.items() if column or table not in named))
    )
