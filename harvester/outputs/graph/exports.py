"""The graph in other tools' formats. Names are only ever labels, never identifiers."""

import html
import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from harvester.config import Config
from harvester.errors import HarvesterError
from harvester.lake.reader import Reader
from harvester.outputs.terminal import safe_line
from harvester.questions.graph import NO_FIELDS, Graph, GraphEdge, GraphTable, graph_of
from harvester.questions.records import Place

_MERMAID_ACTIVE = re.compile(r"[^\w .\-/]")


def write_export(
    reader: Reader, config: Config, form: str, focus: Place | None, tables: bool, out: TextIO
) -> None:
    if form == "openlineage":
        from harvester.outputs.openlineage.events import write_events

        if focus or tables:
            raise HarvesterError("An OpenLineage export is always whole.", "Leave out the name and --tables.")
        write_events(reader, config, out)
    elif lines := _GRAPH_FORMATS.get(form):
        found = graph_of(reader, focus)
        out.writelines(f"{line}\n" for line in lines(tables_only(found) if tables else found))
    else:
        known = ", ".join(["openlineage", *_GRAPH_FORMATS])
        raise HarvesterError(f"There is no export format {form}.", f"The formats are {known}.")


def tables_only(graph: Graph) -> Graph:
    """One edge for each pair of tables: direct if any between them is."""
    kinds: dict[tuple[str, str, str, str], str] = {}
    for edge in graph.edges:
        pair = (*edge.source.table, *edge.target.table)
        kinds[pair] = min(edge.kind, kinds.get(pair, edge.kind))
    edges = [
        GraphEdge(a, b, None, c, d, None, kind, None, *NO_FIELDS, None, "", False)
        for (a, b, c, d), kind in kinds.items()
    ]
    tables = [GraphTable(t.system, t.name, t.kind, t.owner, [], t.gaps) for t in graph.tables]
    return Graph(tables, edges, graph.other_gaps)


def _numbered(graph: Graph) -> dict[Place, tuple[int, int | None]]:
    numbers: dict[Place, tuple[int, int | None]] = {}
    for index, table in enumerate(graph.tables):
        numbers[Place(table.system, table.name)] = index, None
        numbers |= {Place(table.system, table.name, c.name): (index, n) for n, c in enumerate(table.columns)}
    return numbers


def _titles(graph: Graph) -> dict[tuple[str, str], str]:
    several = len({table.system for table in graph.tables}) > 1
    return {(t.system, t.name): f"{t.system}:{t.name}" if several else t.name for t in graph.tables}


def _lines_between(graph: Graph) -> Iterator[tuple[Place, Place, bool]]:
    yield from dict.fromkeys((edge.source, edge.target, edge.kind == "direct") for edge in graph.edges)


def dot(graph: Graph) -> Iterator[str]:
    def text(name: str) -> str:
        # Graphviz expands \N and the like even in an HTML label.
        return html.escape(safe_line(name)).replace("\\", "&#92;&#92;")

    numbers, titles = _numbered(graph), _titles(graph)
    yield "digraph lineage {"
    yield '  rankdir=LR; node [shape=plain, fontname="Helvetica"]; edge [color="#5d6878"];'
    for index, table in enumerate(graph.tables):
        rows = [
            f'<tr><td port="head" bgcolor="#e2e6ed"><b>{text(titles[table.system, table.name])}</b></td></tr>'
        ]
        rows += [
            f'<tr><td port="c{n}" align="left">{text(c.name)}</td></tr>' for n, c in enumerate(table.columns)
        ]
        label = f'<table border="0" cellborder="1" cellspacing="0">{"".join(rows)}</table>'
        yield f"  t{index} [label=<{label}>];"
    for source, target, is_direct in _lines_between(graph):
        ends = [f"t{t}:{'head' if c is None else f'c{c}'}" for t, c in (numbers[source], numbers[target])]
        yield f"  {ends[0]} -> {ends[1]}{'' if is_direct else ' [style=dashed]'};"
    yield "}"


def mermaid_text(name: str) -> str:
    return _MERMAID_ACTIVE.sub(lambda found: f"#{ord(found[0])};", safe_line(name))


def mermaid(graph: Graph) -> Iterator[str]:
    numbers, titles = _numbered(graph), _titles(graph)
    yield "flowchart LR"
    for index, table in enumerate(graph.tables):
        node = f't{index}["{mermaid_text(titles[table.system, table.name])}"]'
        yield f"  subgraph {node}" if table.columns else f"  {node}"
        yield from (
            f'    t{index}c{n}["{mermaid_text(column.name)}"]' for n, column in enumerate(table.columns)
        )
        if table.columns:
            yield "  end"
    for source, target, is_direct in _lines_between(graph):
        ends = [f"t{t}" if c is None else f"t{t}c{c}" for t, c in (numbers[source], numbers[target])]
        yield f"  {ends[0]} {'-->' if is_direct else '-.->'} {ends[1]}"


def node_link(graph: Graph) -> Iterator[str]:
    """As `networkx.node_link_graph` reads it. A table is a node too, for edges that name no column."""
    titles = _titles(graph)

    def node_id(place: Place) -> str:
        return place._replace(table_name=titles[place.table]).name

    def named(place: Place) -> dict[str, str | None]:
        return {"system": place.system, "table_name": place.table_name, "column_name": place.column_name}

    nodes: list[dict[str, Any]] = []
    for table in graph.tables:
        place = Place(table.system, table.name)
        gaps = [gap.to_dict() for gap in table.gaps]
        nodes.append(
            {"id": node_id(place), **named(place), "kind": table.kind, "owner": table.owner, "gaps": gaps}
        )
        for column in table.columns:
            place = place._replace(column_name=column.name)
            nodes.append(
                {"id": node_id(place), **named(place), "data_type": column.data_type, "tags": column.tags}
            )
    edges = [
        {"source": node_id(edge.source), "target": node_id(edge.target), **edge.to_dict()}
        for edge in graph.edges
    ]
    about = {"gaps": [gap.to_dict() for gap in graph.other_gaps]}
    yield json.dumps({"directed": True, "multigraph": True, "graph": about, "nodes": nodes, "edges": edges})


_GRAPH_FORMATS = {"dot": dot, "mermaid": mermaid, "json": node_link}
