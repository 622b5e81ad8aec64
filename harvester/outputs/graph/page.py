"""The graph as one HTML file."""

import json
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from msgspec.structs import astuple

from harvester.lake.reader import Reader
from harvester.names import join, split
from harvester.questions.graph import Graph, GraphTable, TooLargeError, as_column, graph_of
from harvester.questions.places import is_personal
from harvester.questions.records import Place

_WHOLE_TABLE = -1


def explorer(reader: Reader, focus: Place | None) -> str:
    try:
        found = graph_of(reader, focus if focus and focus.field else None)
    except TooLargeError:
        if focus is None:
            raise
        found = graph_of(reader, focus)
    as_of = f", as of {reader.as_of:%Y-%m-%d %H:%M}" if reader.as_of else ""
    return page(found, focus and as_column(focus), f"snapshot {reader.manifest.snapshot_id}{as_of}")


def page(graph: Graph, focus: Place | None, subtitle: str) -> str:
    # No `<` may stand in a script element, or a name could end it.
    data = json.dumps(_packed(graph, focus), separators=(",", ":")).replace("<", "\\u003c")
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent), undefined=StrictUndefined, autoescape=True
    )
    return environment.get_template("page.html.j2").render(data=Markup(data), subtitle=subtitle)


def _packed(graph: Graph, focus: Place | None) -> dict[str, Any]:
    """Edges are numbers in one flat list, which keeps a large page small. model.js unpacks them."""
    tables = {(table.system, table.name): index for index, table in enumerate(graph.tables)}
    columns = [{column.name: index for index, column in enumerate(table.columns)} for table in graph.tables]

    def numbers(place: Place) -> tuple[int, int]:
        table = tables[place.table]
        return table, columns[table].get(place.column_name or "", _WHOLE_TABLE)

    tags = {tag for table in graph.tables for column in table.columns for tag in column.tags}
    logics: dict[tuple[object, ...], int] = {}
    edges: list[int] = []
    for edge in graph.edges:
        logic = (edge.kind == "indirect", edge.transform, edge.expression, edge.evidence, edge.stale)
        edges += (*numbers(edge.source), *numbers(edge.target), logics.setdefault(logic, len(logics)))
    return {
        "tables": [_packed_table(table) for table in graph.tables],
        "logics": list(logics),
        "edges": edges,
        "otherGaps": list(map(astuple, graph.other_gaps)),
        "personalTags": sorted(filter(is_personal, tags)),
        "focus": numbers(focus) if focus and focus.table in tables else None,
    }


def _packed_table(table: GraphTable) -> list[Any]:
    # The dots of a path or a URL part nothing.
    schema = "" if table.kind == "location" else join(split(table.name)[:-1])
    columns, gaps = list(map(astuple, table.columns)), list(map(astuple, table.gaps))
    return [table.system, table.name, schema, table.kind, table.owner, columns, gaps]
