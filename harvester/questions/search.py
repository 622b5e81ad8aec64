"""Tables, columns, routines and dashboards, by a few words."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec.structs import replace

from harvester.errors import HarvesterError
from harvester.lake.reader import Reader
from harvester.names import is_location, last_part, plain
from harvester.questions.gaps import Gap
from harvester.questions.names import closest, current_columns, current_tables, taggable_fields
from harvester.questions.places import Descriptions, owners_of, tags
from harvester.questions.records import Place, Record, query_rows
from harvester.questions.usage import ReadCount, Usage

_LONGEST = 500
_MOST_ALTERNATIVES = 1_000
_Nodes = dict[Place, tuple[Any, ...]]  # the kind, title and owner of each in a BI tool

_rows = partial(query_rows, __file__, "search.sql")


class SearchResult(Record, frozen=True, gc=False):
    kind: str  # table, location, column, field, a routine's kind, or a BI node's
    name: str  # as the other commands take it
    system: str
    table_name: str | None = None  # None for a routine
    column_name: str | None = None
    field: str | None = None
    title: str | None = None  # in a BI tool
    description: str | None = None
    owner: str | None = None
    tags: tuple[str, ...] = ()
    reads: int | None = None  # in the log's last 30 days. None for a routine, and in a BI tool.
    readers: int | None = None
    matched: tuple[str, ...] = ()  # name, description, tag, owner

    @property
    def place(self) -> Place:
        return Place(self.system, self.table_name or self.name, self.column_name, self.field)


class Search(Record, frozen=True):
    results: tuple[SearchResult, ...]  # the most used first
    total: int  # also those past the limit
    nearest: tuple[str, ...]  # where nothing matches
    gaps: tuple[Gap, ...]


def search(reader: Reader, text: str, system: str | None, limit: int) -> Search:
    words = plain(text).split()
    if not words or len(text) > _LONGEST:
        raise HarvesterError(f"Give some words to search for, in up to {_LONGEST} characters.", "Try: email")
    if limit < 1:
        raise HarvesterError(f"A limit of {limit} would show nothing.", "Give 1 or more.")
    tables = current_tables(reader, system)
    routines = [SearchResult(*row) for row in _rows(reader, "routines", system=system)]
    # Working out every column's labels costs more than all the rest, and most words are in none.
    by_label = _rows(reader, "in_labels", words=words) == [(True,)]
    nodes, descriptions = {Place(*row[:3]): row[3:] for row in _rows(reader, "nodes")}, Descriptions(reader)
    pattern = "" if by_label else _possible_columns(words, nodes, descriptions)
    places = [*tables, *current_columns(reader, tables, pattern)]
    fields = taggable_fields(reader, places[len(tables) :]) if by_label else []
    fields = [one for one in fields if system in (None, one.system)]
    entries = list(_entries([*places, *fields], nodes, descriptions))
    found = list(_matching([*(_labelled(reader, entries) if by_label else entries), *routines], words))
    counts = Usage(reader, [entry.place for entry in found]).counts() if found else {}
    found = [_counted(entry, counts.get(entry.place.column, ReadCount())) for entry in found]
    found.sort(key=partial(_rank, words))
    shown = found[:limit] if by_label else _labelled(reader, found[:limit])
    others = [] if found else [*tables, *current_columns(reader, tables), *(one.place for one in routines)]
    nearest = closest("_".join(words), others)
    gaps = (Gap(*row).with_remedy() for row in _rows(reader, "gaps", system=system))
    return Search(tuple(shown), len(found), tuple(place.name for place in nearest), tuple(gaps))


def _possible_columns(words: list[str], nodes: _Nodes, descriptions: Descriptions) -> str:
    """A pattern for the names of the columns that may have a word in their name, title or description."""
    titled = (
        place.name
        for place, node in nodes.items()
        if any(w in plain(" ".join(filter(None, node[1:]))) for w in words)
    )
    ends = {plain(name).rpartition(".")[2] for name in (*words, *titled, *descriptions.holding(words))}
    return "|".join(map(re.escape, sorted(ends))) if len(ends) <= _MOST_ALTERNATIVES else ""


def _entries(places: list[Place], nodes: _Nodes, descriptions: Descriptions) -> Iterator[SearchResult]:
    tools = {place.system for place in nodes}
    for place, (kind, title, owner) in ((place, nodes[place]) for place in places if place in nodes):
        yield SearchResult(kind, place.name, *place, title, descriptions.of(place), owner)
    for place in (place for place in places if place.system not in tools):
        yield SearchResult(_kind(place), place.name, *place, None, descriptions.of(place), reads=0)


def _kind(place: Place) -> str:
    if place.column_name is None:
        return "location" if is_location(place.table_name) else "table"
    return "field" if place.field else "column"


def _labelled(reader: Reader, entries: list[SearchResult]) -> list[SearchResult]:
    places = [entry.place for entry in entries if entry.table_name]
    owners, tagged = owners_of(reader, places), tags(reader, places)
    return [
        replace(entry, owner=owners.get(place, entry.owner), tags=tuple(tagged.get(place, ())))
        for entry in entries
        for place in [entry.place]
    ]


def _matching(entries: list[SearchResult], words: list[str]) -> Iterator[SearchResult]:
    """Every word is somewhere. Of a column one word must be its own, or a table would bring them all."""
    tables = {entry.place.table: entry for entry in entries if entry.table_name and not entry.column_name}
    for entry in entries:
        texts = {
            "name": f"{entry.name} {entry.title or ''}",
            "description": entry.description or "",
            "tag": " ".join(entry.tags),
            "owner": entry.owner or "",
        }
        table = tables.get((entry.system, entry.table_name or "")) if entry.column_name else None
        everything = plain(" ".join([*texts.values(), (table and table.title) or ""]))
        if all(word in everything for word in words) and (not table or _has_own(entry, table, words)):
            matched = (key for key, text in texts.items() if any(word in plain(text) for word in words))
            yield replace(entry, matched=tuple(matched))


def _has_own(column: SearchResult, table: SearchResult, words: list[str]) -> bool:
    owner = None if column.owner == table.owner else column.owner
    texts = (
        column.field or column.column_name,
        column.title,
        column.description,
        owner,
        *{*column.tags} - {*table.tags},
    )
    own = plain(" ".join(filter(None, texts)))
    spans = (word for word in words if word in plain(column.name) and word not in plain(table.name))
    return any(word in own for word in words) or any(spans)


def _counted(entry: SearchResult, count: ReadCount) -> SearchResult:
    return entry if entry.reads is None else replace(entry, reads=count.reads, readers=count.readers)


def _rank(words: list[str], entry: SearchResult) -> tuple[object, ...]:
    is_exact = plain(entry.title or last_part(entry.name)).replace(" ", "_") == "_".join(words)
    return -(entry.reads or 0), not is_exact, entry.column_name is not None, entry.name, entry.system
