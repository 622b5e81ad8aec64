"""Merge the warehouse's own record of a statement with what was parsed."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, lru_cache
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from harvester.lineage.fields import column_and_field
from harvester.lineage.model import Column, Create, Edge, Effect, Gap, Read, Schemas, Write
from harvester.names import is_location, is_shard_family
from harvester.replay.actions import Action, BoundDrop, BoundRename, BoundWrite
from harvester.replay.recorded_names import (
    Overruled,
    has_bound_names,
    is_open_to_doubt,
    meant,
    tables_in,
    with_name,
)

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
    beneath: list[_Pair] | None = None  # under the views and inside the functions that it names


class _Record(Struct, dict=True):
    writes: list[_RecordedWrite] | None = None
    reads: list[tuple[str | None, str | None]] | None = None
    object: str | None = None  # what DDL made or altered
    sql: str | None = None  # a DROP, RENAME or SWAP, with its names written out

    @cached_property
    def targets(self) -> set[str]:
        return {write.table for write in self.writes or () if write.table}

    @cached_property
    def sources(self) -> set[str]:
        return _tables(pair for write in self.writes or () for pair in write.edges or ())

    @cached_property
    def beneath(self) -> set[str]:
        return _tables(pair for write in self.writes or () for pair in write.beneath or ()) - self.sources

    @cached_property
    def read(self) -> set[str]:
        return self.sources | self.beneath | {table for table, _ in self.reads or () if table}


def _tables(pairs: Iterable[_Pair]) -> set[str]:
    return {pair.source_table for pair in pairs if pair.source_table}


class View(NamedTuple):
    """What the definition of a view, a stream or a dynamic table reads."""

    sources: tuple[str, ...]
    has_gap: bool


Views = Mapping[str, View]


def changed_views(views: Views, action: Action) -> dict[str, View | None]:
    if isinstance(action, BoundWrite) and action.create and action.write and action.write.lasting:
        return {action.table: View(tuple(action.sources.values()), bool(action.write.gaps))}
    if isinstance(action, BoundDrop) or (isinstance(action, BoundWrite) and action.create):
        return {action.table: None} if action.table in views else {}
    moves = [move for move in action.moves if move.table in views] if isinstance(action, BoundRename) else []
    return {move.table: None for move in moves} | {move.to: views[move.table] for move in moves}


@lru_cache(maxsize=4096)
def _parse(record: str) -> _Record:
    try:
        return msgspec.json.decode(record, type=_Record)
    except msgspec.DecodeError:
        return _Record()


def recorded_effects(
    sql: str,
    record: str,
    analyse: Callable[[str, Schemas], tuple[Effect, ...]],
    schemas: Schemas,
    stored: Callable[[str], str],
    views: Views,
) -> tuple[Effect, ...]:
    """`stored` gives the name under which a table is stored, for the parsed names and the record's alike."""
    parsed = _parse(record)
    if has_bound_names(sql):
        targets = [parsed.object] if parsed.object else parsed.targets
        sql = parsed.sql or with_name(sql, targets, is_target=True)
        named = set(map(stored, tables_in(analyse(sql, schemas))[1]))
        unnamed = [name for name in parsed.sources if stored(name) not in named and not is_location(name)]
        sql = with_name(sql, unnamed, is_target=False)
    effects = analyse(sql, schemas)
    if names := _overruled(sql, effects, parsed, stored, views):
        effects = analyse(sql, Overruled(schemas, names))
    return _with_record(effects, parsed, stored, views)


def _overruled(
    sql: str, effects: tuple[Effect, ...], record: _Record, stored: Callable[[str], str], views: Views
) -> dict[str, str]:
    """For each table of the text that the record lacks, the recorded one that it must have meant."""
    written, read = tables_in(effects)
    names = {}
    for parsed, recorded in ((read - written, record.read), (written, record.targets - (read - written))):
        if parsed <= recorded:
            continue
        agreed = set(map(stored, parsed)) & set(map(stored, recorded))
        spare = [name for name in recorded if stored(name) not in agreed and not is_location(name)]
        for name in parsed if spare else ():
            is_open = stored(name) not in agreed and is_open_to_doubt(name, stored, views)
            if is_open and (other := meant(name, sql, spare, record.beneath)):
                names[name] = other
    return names


def _with_record(
    effects: tuple[Effect, ...], parsed: _Record, stored: Callable[[str], str], views: Views
) -> tuple[Effect, ...]:
    merged = list(effects)
    reads = {(table, column) for table, column in parsed.reads or () if table}
    writes = [effect for effect in effects if isinstance(effect, Write) and not effect.derives]
    for recorded in parsed.writes or ():
        if not recorded.table and recorded.beneath and len(writes) == 1:
            recorded = replace(recorded, table=writes[0].table or "")
        if not recorded.table:
            if recorded.partial and not effects:
                sources = tuple(sorted({table for table, _ in reads})) or None
                merged.append(Write(None, gaps=frozenset({Gap("text_hidden", sources=sources)})))
        elif (index := _write_for(merged, recorded, stored)) is not None:
            if recorded.beneath:
                unreached = _unreached(recorded, effects, stored, views)
                recorded = replace(recorded, edges=[*(recorded.edges or ()), *unreached])
            merged[index : index + 1] = _joined(merged, index, recorded, reads, stored)
    if any(column is None for _, column in reads):
        is_reached = _reached(tables_in(effects)[1], stored, views)
        # To define a view, or to copy a table's columns, shows nobody its rows.
        only_defines = _makes_table(effects) and not any(isinstance(effect, Read) for effect in effects)
        reads = {
            (table, column) for table, column in reads if column or not (only_defines or is_reached(table))
        }
    if reads:
        _add_reads(merged, reads, stored)
    return tuple(merged)


def _unreached(
    recorded: _RecordedWrite, effects: tuple[Effect, ...], stored: Callable[[str], str], views: Views
) -> list[_Pair]:
    """What lies beneath, but for that to which the statement's own sources lead."""
    is_reached = _reached(
        {*_tables(recorded.edges or ()), *tables_in(effects)[1], recorded.table}, stored, views
    )
    parsed = (edge[:3] for effect in effects if isinstance(effect, Write) for edge in effect.edges)
    direct: dict[str | None, set[str]] = {}
    for table, _, column in (*(recorded.edges or ()), *parsed):
        direct.setdefault(column, set()).add(stored(table or ""))
    by_column = {column: _under(sources, views, with_gaps=False) for column, sources in direct.items()}

    def is_known(table: str, source_column: str | None, column: str | None) -> bool:
        return stored(table) in by_column.get(column, ()) if source_column else is_reached(table)

    return [pair for pair in recorded.beneath or () if pair[0] and not is_known(pair[0], *pair[1:])]


def _reached(names: Iterable[str], stored: Callable[[str], str], views: Views) -> Callable[[str], bool]:
    """Whether a table is one of these, under one of these views, or covered by one of these wildcards."""
    tables = set(map(stored, names))
    tables |= _under(tables, views, with_gaps=True)
    prefixes = tuple(table[:-1] for table in tables if is_shard_family(table))
    return lambda table: stored(table) in tables or table.startswith(prefixes)


def _makes_table(effects: Iterable[Effect]) -> bool:
    return any(isinstance(effect, Create) for effect in effects)


def _under(names: set[str], views: Views, with_gaps: bool) -> set[str]:
    found, waiting = set[str](), list(names)
    while waiting:
        view = views.get(waiting.pop())
        if view and (with_gaps or not view.has_gap):
            waiting += set(view.sources) - found
            found.update(view.sources)
    return found


def _write_for(effects: list[Effect], recorded: _RecordedWrite, stored: Callable[[str], str]) -> int | None:
    """The place of the parsed write that the record is about. One is added if the text showed none."""
    targets = {
        effect.table and stored(effect.table): index
        for index, effect in enumerate(effects)
        if isinstance(effect, Write)
    }
    index = targets.get(stored(recorded.table), targets.get(None))
    is_unseen = recorded.partial and not effects
    has_news = recorded.edges or is_unseen or (recorded.beneath and not _makes_table(effects))
    if index is not None or not has_news or (targets and is_location(recorded.table)):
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
    if settled and write.borrows_names:
        edges = _without_borrowed(edges, pairs, stored)
    joined = replace(write, table=table, edges=edges, gaps=write.gaps - answered)
    if recorded.replaces and covered and not write.replaces and not _makes_table(effects):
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


def _without_borrowed(
    edges: frozenset[Edge], pairs: list[_Pair], stored: Callable[[str], str]
) -> frozenset[Edge]:
    """The query's names stood for the target's unknown columns. The record has said where each value went."""
    placed = {(stored(table or ""), (column or "").lower()) for table, column, _ in pairs}
    return frozenset(
        edge
        for edge in edges
        if (edge.kind, edge.evidence) != ("direct", "parsed")
        or (stored(edge.source_table or ""), (edge.source_column or "").lower()) not in placed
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
    # A record names only the column, of which the text may show that just some fields were read.
    by_field = {
        (table, column) for table, read in columns for column, field in [column_and_field(read)] if field
    }
    for table, column in by_field - {
        (stored(t), (c or "").lower()) for read in parsed for t, c in read.columns
    }:
        if not any(read.gaps for read in parsed):
            columns.pop((table, column or ""), None)
    named = {table for table, column in columns if column}
    kept = frozenset(read for (table, column), read in columns.items() if column or table not in named)
    effects.append(Read(kept, joins=frozenset(pair for read in parsed for pair in read.joins)))
