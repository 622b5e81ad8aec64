"""The lineage of some SQL, on the terminal."""

from collections.abc import Iterator
from dataclasses import astuple, fields
from itertools import groupby

from harvester.lineage.reasons import REASONS
from harvester.outputs.answers.printing import name_of
from harvester.outputs.tables import Format, write_csv, write_json
from harvester.outputs.terminal import note, safe_line, say
from harvester.phrases import counted
from harvester.preview.analyze import Edge, FieldEdge, Gap, Lineage

_WIDEST_PADDING = 60


def print_explanation(lineage: Lineage, result_prefix: str, form: Format) -> None:
    """The columns of plain queries are edges into tables whose names start with `result_prefix`."""
    if form == Format.json:
        results = [edge for edge in lineage.edges if edge.target_table.startswith(result_prefix)]
        edges = [edge for edge in lineage.edges if not edge.target_table.startswith(result_prefix)]
        reads = [{"table_name": table, "column_name": column} for table, column in lineage.reads]
        by_field = [edge for edge in lineage.field_edges if not edge.target_table.startswith(result_prefix)]
        write_json(
            {
                "edges": edges,
                "field_edges": by_field,
                "gaps": lineage.gaps,
                "results": results,
                "reads": reads,
            }
        )
    elif form == Format.csv:
        write_csv([field.name for field in fields(Edge)], map(astuple, lineage.edges))
        for gap in lineage.gaps:
            note(_gap(gap))
    else:
        say("\n".join(_lines(lineage)))


def _lines(lineage: Lineage) -> Iterator[str]:
    for table, group in groupby(lineage.field_edges, key=lambda edge: edge.target_table):
        rows = [_cells(edge) for edge in group]
        widths = [min(max(map(len, cells)), _WIDEST_PADDING) for cells in zip(*rows, strict=True)]
        yield safe_line(table)
        for previous, row in zip([[""], *rows], rows, strict=False):
            cells = ["" if row[0] == previous[0] else row[0], *row[1:]]
            yield "  " + "  ".join(map(str.ljust, cells, widths)).rstrip()
        yield ""
    yield from map(_gap, lineage.gaps)
    yield f"{counted(len(lineage.field_edges), 'edge')}, {counted(len(lineage.gaps), 'gap')}."


def _cells(edge: FieldEdge) -> list[str]:
    is_direct = edge.kind == "direct"
    cells = [
        name_of(None, edge.target_column, edge.target_field)
        or ("(any column)" if is_direct else "(its rows)"),
        f"{'<-' if is_direct else '<~'} {name_of(edge.source_table, edge.source_column, edge.source_field)}",
        edge.transform or edge.kind,
        edge.expression or "",
    ]
    return [safe_line(cell) for cell in cells]


def _gap(gap: Gap) -> str:
    place = ".".join(filter(None, (gap.table_name, gap.column_name)))
    reason = REASONS[gap.reason]
    what = (gap.detail or reason.meaning).removesuffix(".")
    return safe_line(f"Gap{place and ' in '}{place} ({gap.reason}): {what}. {reason.remedy}")
