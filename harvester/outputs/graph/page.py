"""The graph as one HTML file."""

from collections import defaultdict
from itertools import starmap
from pathlib import Path
from typing import Any

import msgspec
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from harvester.lake.reader import Reader
from harvester.names import join, split
from harvester.outputs.graph.address import address
from harvester.questions.explore import Exploration, explore
from harvester.questions.records import Place, TableKey
from harvester.questions.walk import choosers_among

_WHOLE_TABLE = -1


def explorer(reader: Reader, focus: Place | None) -> str:
    as_of = f", as of {reader.as_of:%Y-%m-%d %H:%M}" if reader.as_of else ""
    return page(explore(reader, focus), focus, f"snapshot {reader.manifest.snapshot_id}{as_of}")


def page(found: Exploration, focus: Place | None, subtitle: str) -> str:
    # No `<` may stand in a script element, or a name could end it.
    data = msgspec.json.Encoder().encode_lines(_packed(found, focus)).decode().replace("<", "\\u003c")
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent), undefined=StrictUndefined, autoescape=True
    )
    return environment.get_template("page.html.j2").render(data=Markup(data), subtitle=subtitle)


def _packed(found: Exploration, focus: Place | None) -> list[Any]:
    """A line for the whole, one for the changes and one for each table. model.js parses each when needed."""
    tables = {place.table: about for place, about in found.places.items() if place.column_name is None}
    ids = {table: number for number, table in enumerate(tables)}
    columns: dict[TableKey, dict[str | None, int]] = {table: {None: _WHOLE_TABLE} for table in tables}
    parts = defaultdict(list)
    for place, about in found.places.items():
        if place.column_name is not None:
            own, part = columns[table := place.table], (place.column_name, about, place.field)
            own.setdefault(place.column_name, len(own) - 1)
            parts[table].append(part if place.field else part[:2])

    choosers = choosers_among(found.edges)
    edges: dict[TableKey, list[int]] = defaultdict(list)
    logics: dict[TableKey, dict[tuple[Any, ...], int]] = defaultdict(dict)
    for edge in found.edges:
        source, target = (edge.source_system, edge.source_table), (edge.target_system, edge.target_table)
        indirect = edge.kind == "indirect"
        flags = (indirect, edge.counts_rows, indirect and edge in choosers, edge.stale, edge.keeps_fields)
        fields = (edge.source_field, edge.target_field, edge.except_fields)
        logic = ((edge.transform, edge.expression, edge.evidence), flags, fields)
        number = logics[target].setdefault(logic, len(logics[target]))
        ends = (ids[source], columns[source][edge.source_column], columns[target][edge.target_column])
        edges[target] += (*ends, number)

    whole = {
        "tables": [
            # The dots of a path or a URL part nothing.
            [*table, "" if about.kind == "location" else join(split(table[1])[:-1]), about]
            for table, about in tables.items()
        ],
        "sources": [sorted(set(edges[table][::4])) for table in tables],
        "personal": [place for place, about in found.places.items() if about.personal],
        "gaps": found.gaps,
        "routines": found.routines,
        "changesFrom": found.changes_from,
        "logEnd": found.log_end,
        "readsFrom": found.reads_from,
        "currency": found.currency,
        "onlyAround": found.only_around and found.only_around.name,
        "focus": focus and address(*focus),
    }
    lines = ([parts[table], edges[table], list(starmap(_flat, logics[table]))] for table in tables)
    return [whole, found.changes, *lines]


def _flat(texts: tuple[object, ...], flags: tuple[bool, ...], fields: tuple[object, ...]) -> list[object]:
    return [*texts, *map(int, flags), *fields * any(fields)]
