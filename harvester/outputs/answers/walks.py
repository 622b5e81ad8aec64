"""`upstream` and `impact`, as a tree: of columns while it is small, and else of tables."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from harvester.lineage.fields import below
from harvester.outputs.answers.printing import (
    MOST_ROWS,
    Piece,
    heading,
    line,
    more,
    name_of,
    shorten,
    show_csv,
    show_gaps,
    show_json,
    some_rows,
    words,
)
from harvester.outputs.tables import Format
from harvester.phrases import counted, few, minute
from harvester.questions.dashboards import Chart, Dashboard
from harvester.questions.edges import Edge
from harvester.questions.impact import Impact
from harvester.questions.places import Reads
from harvester.questions.records import Place, TableKey
from harvester.questions.routines import RoutineUse
from harvester.questions.upstream import Upstream
from harvester.questions.walk import Hop, steps_among

_EDGE = [
    "source_system",
    "source_table",
    "source_column",
    "target_system",
    "target_table",
    "target_column",
    "kind",
    "transform",
    "expression",
    "evidence",
    "last_seen",
    "query_id",
]
_FIELDS = ["source_field", "target_field"]
_RUN = ["started_at", "ended_at", "user_name", "rows_written", "sql_hash", "text"]
_HOP = ["system", "table_name", "column_name", "depth", "indirect", "any_column"]
_REACHED_BY = [
    "source_table",
    "source_column",
    "transform",
    "expression",
    "evidence",
    "last_seen",
    "query_id",
]
_STATES = {
    "origin": "enters from outside",
    "constant": "a constant",
    "dropped": "since dropped; --as-of shows where it came from",
    "unknown": "no writer is known",
}
_MOST_NODES = 40


def show_upstream(answer: Upstream, form: Format) -> None:
    if form == Format.json:
        return show_json(answer)
    if form == Format.csv:
        return show_csv([*_EDGE, *_RUN, *_FIELDS], _provenance(answer), answer.gaps)
    show_tree(_start(answer), answer.columns, answer.edges, upward=True)
    if answer.origins:
        heading("Origins")
        grouped = defaultdict(list)
        for origin in answer.origins:
            grouped[origin.table_name, origin.state].append(
                name_of(None, origin.column_name, origin.field) or None
            )
        for (table, state), columns in list(grouped.items())[:MOST_ROWS]:
            name = (
                name_of(table, columns[0]) if len(columns) == 1 else f"{table} ({few(filter(None, columns))})"
            )
            line(f"  {name}", (f"  {_STATES[state]}", "dim"))
        more(len(grouped) - MOST_ROWS, "  ")
    _show_limits(answer, "--indirect follows them")
    return show_gaps(answer.gaps)


def _provenance(answer: Upstream) -> Iterator[list[Any]]:
    """A row for each edge, and one for each origin that a statement wrote with no source."""
    runs = {run.query_id: [getattr(run, key) for key in _RUN] for run in answer.runs}
    unknown = [None] * len(_RUN)
    for edge in answer.edges:
        yield [
            *(getattr(edge, key) for key in _EDGE),
            *runs.get(edge.query_id or "", unknown),
            edge.source_field,
            edge.target_field,
        ]
    for origin in answer.origins:
        if origin.query_id:
            target = [origin.system, origin.table_name, origin.column_name]
            row = [None, None, None, *target, origin.state, None, None, None, None, origin.query_id]
            yield [*row, *runs.get(origin.query_id, unknown), None, origin.field]


def show_impact(answer: Impact, form: Format) -> None:
    if form == Format.json:
        return show_json(answer)
    if form == Format.csv:
        return show_csv(
            [*_HOP, "owner", *_REACHED_BY, "field", "source_field"], _affected(answer), answer.gaps
        )
    show_tree(_start(answer), answer.columns, answer.edges, upward=False)
    if answer.columns:
        _show_affected(answer)
    elif any(gap.affects != "reads" for gap in answer.gaps):
        line(("Nothing is known to be built from it, but the gaps below may hide something.", "yellow"))
    else:
        line("No value flows from it." if answer.left_out else "Nothing is built from it.")
    show_dashboards(answer.dashboards, "It reaches")
    if answer.readers:
        heading("Read in the last 30 days of the log")
        show_readers(answer.readers)
    show_routines(answer.routines)
    _show_limits(answer, "leave out --no-indirect to follow them")
    return show_gaps(answer.gaps)


def _affected(answer: Impact) -> Iterator[list[Any]]:
    owners = {(table.system, table.table_name): table.owner for table in answer.tables}
    for hop in answer.columns:
        edge = answer.edges[hop.edge]
        reached_by = (getattr(edge, key) for key in _REACHED_BY)
        yield [
            *(getattr(hop, key) for key in _HOP),
            owners[hop.place.table],
            *reached_by,
            hop.field,
            edge.source_field,
        ]


def _show_affected(answer: Impact) -> None:
    dashboards = {(one.system, one.table_name) for one in answer.dashboards}
    affected = [table for table in answer.tables if (table.system, table.table_name) not in dashboards]
    if not affected:
        return
    others = sum(table.indirect for table in affected)
    apart = f", {others:,} of them only through filters, joins or conditions" if others else ""
    heading(f"It affects {counted(len(affected), 'table')}{apart}")
    by_owner = defaultdict(list)
    for table in affected:
        by_owner[table.owner or "no owner"].append(table.table_name)
        for owner in table.other_owners:
            by_owner[owner].append(f"part of {table.table_name}")
    for owner, tables in list(by_owner.items())[:MOST_ROWS]:
        line(f"  {owner}: {few(tables, 3)}")
    more(len(by_owner) - MOST_ROWS, "  ")


def show_dashboards(dashboards: Sequence[Dashboard], lead: str, most: int = MOST_ROWS) -> None:
    if dashboards:
        heading(f"{lead} {counted(len(dashboards), 'dashboard')}")
    for one in dashboards[:most]:
        line(f"  {one.title}", (f"  {' · '.join(filter(None, (one.owner or 'no owner', one.url)))}", "dim"))
        charts = sorted(one.charts, key=lambda chart: (chart.any_column, chart.indirect))
        line(f"    {few(map(_chart_label, charts), 4)}")
    more(len(dashboards) - most, "  ")


def _chart_label(chart: Chart) -> str:
    marks = ["indirect"] * chart.indirect + ["possibly"] * chart.any_column
    return chart.title + f" [{', '.join(marks)}]" * bool(marks)


def show_routines(uses: Sequence[RoutineUse]) -> None:
    grouped = defaultdict(list)
    for use in uses:
        ran = minute(use.last_run) or ("no call is logged" if use.idle else "")
        grouped[use.routine_name, words(use.kind), ran].append(name_of(use.table_name, use.column_name, None))
    if grouped:
        heading(f"Used by {counted(len(grouped), 'routine')}")
        rows = [(name, kind, few(names, 2), ran) for (name, kind, ran), names in grouped.items()]
        some_rows(("Routine", "Kind", "Reads", "Last run"), rows)


def show_readers(readers: Sequence[Reads], most: int = MOST_ROWS) -> None:
    """A row for each user and table. Its count is that of the column that was read most."""
    grouped = defaultdict(list)
    for reads in readers:
        grouped[reads.user_name or "(unknown)", reads.table_name].append(reads)
    rows = [
        (
            user,
            table,
            few((name_of(None, reads.column_name, reads.field) or "*" for reads in columns), 2),
            max(reads.queries for reads in columns),
            minute(min(reads.first_read for reads in columns)),
            minute(max(reads.last_read for reads in columns)),
        )
        for (user, table), columns in grouped.items()
    ]
    some_rows(("User", "Table", "Columns", "Queries", "First", "Last"), rows, most)
    for user in dict.fromkeys(user for user, _ in list(grouped)[:most]):
        own = [reads for reads in readers if (reads.user_name or "(unknown)") == user]
        said = {
            "as": {name for reads in own for name in reads.roles},
            "through": {name for reads in own for name in reads.applications},
            "for": {name for reads in own for name in reads.people},
            "on": {name for reads in own for name in reads.dashboards},
        }
        if parts := [f"{word} {few(sorted(names), 4)}" for word, names in said.items() if names]:
            line(f"  {user} read {'; '.join(parts)}")


def _start(answer: Upstream | Impact) -> Place:
    return Place(answer.system, answer.table_name, answer.column_name, answer.field)


def _show_limits(answer: Upstream | Impact, hint: str) -> None:
    if answer.left_out or answer.cut_short:
        line()
    if answer.left_out:
        line(
            (
                f"Not shown: {counted(answer.left_out, 'edge')} of filters, joins and conditions; {hint}.",
                "dim",
            )
        )
    if answer.cut_short:
        line(("There is more beyond this --depth.", "yellow"))


@dataclass(slots=True)
class _Node:
    label: list[Piece]
    notes: list[str]
    children: list["_Node"] = dataclasses.field(default_factory=list)
    field: str | None = None


def show_tree(start: Place, hops: Sequence[Hop], edges: Sequence[Edge], upward: bool) -> None:
    systems = {start.system, *(hop.system for hop in hops)}
    tools = {edge.target_system for edge in edges if _is_of_project(edge)}
    prefixed = systems if len(systems - tools) > 1 else tools
    root = _Node([(_label(start, prefixed), "bold")], [], field=start.field)
    hidden = 0
    if start.column_name is not None and len(hops) <= _MOST_NODES:
        _grow_columns(root, start, hops, edges, upward, prefixed)
    else:
        hidden = _grow_tables(root, hops, edges, prefixed)
    _draw(root, "", "")
    if hidden > 0:
        line((f"… and {counted(hidden, 'more table')}, in --format json", "dim"))
    if start.column_name is not None and len(hops) > _MOST_NODES:
        line((f"{len(hops):,} columns, by table. For their expressions, add --depth or --format csv.", "dim"))


def _grow_columns(
    root: _Node, start: Place, hops: Sequence[Hop], edges: Sequence[Edge], upward: bool, prefixed: set[str]
) -> None:
    """How a column is made stands under its own name, whichever way the tree grows."""
    nodes = {start: root}

    def attach(parent: _Node, child: _Node, edge: Edge) -> None:
        parent.children.append(child)
        made = parent if upward else child
        field = below(made.field, edge.target_field) if upward else None
        made.notes += [note for note in _notes(edge, field) if note not in made.notes]

    for hop in hops:
        node = nodes[hop.place] = _Node(_column_label(hop, edges[hop.edge], prefixed), [], field=hop.field)
        attach(root if hop.via is None else nodes[hops[hop.via].place], node, edges[hop.edge])
    # Where paths meet, a column is named again but not unfolded again.
    drawn = {(start if hop.via is None else hops[hop.via].place, hop.place) for hop in hops}
    repeats = []
    for near, edge, far in steps_among(nodes, edges, downstream=not upward):
        is_exact = near.column == (edge.target if upward else edge.source).column
        if edge.kind == "direct" and is_exact and far in nodes and (near, far) not in drawn:
            drawn.add((near, far))
            repeats.append((nodes[far], _Node([_label(far, prefixed)], [])))
            attach(nodes[near], repeats[-1][1], edge)
    for unfolded, repeat in repeats:
        if unfolded.children:
            repeat.label.append(("  (continued elsewhere)", "dim"))


def _grow_tables(root: _Node, hops: Sequence[Hop], edges: Sequence[Edge], prefixed: set[str]) -> int:
    """Gives the number of tables for which there was no room."""
    members: dict[TableKey, list[Hop]] = defaultdict(list)
    for hop in hops:
        members[hop.place.table].append(hop)
    nodes: dict[TableKey, _Node] = {}
    for table, reached in list(members.items())[:_MOST_NODES]:
        first = reached[0]
        parent = root if first.via is None else nodes.get(hops[first.via].place.table, root)
        nodes[table] = _table_node(reached, edges[first.edge], prefixed)
        parent.children.append(nodes[table])
    return len(members) - len(nodes)


def _label(place: Place, prefixed: set[str]) -> str:
    is_own_system = place.name.startswith(f"{place.system}/")  # a bucket, or a broker's topic
    return f"{place.system}:{place.name}" if place.system in prefixed and not is_own_system else place.name


def _column_label(hop: Hop, edge: Edge, prefixed: set[str]) -> list[Piece]:
    marks = []
    if hop.indirect:
        marks.append(
            f"indirect: {words(edge.transform)}" if edge.kind == "indirect" and edge.transform else "indirect"
        )
    if hop.any_column:
        marks.append("possibly")
    if edge.stale:
        marks.append("stale")
    return [_label(hop.place, prefixed), (f"  [{', '.join(marks)}]" if marks else "", "yellow")]


def _notes(edge: Edge, field: str | None) -> list[str]:
    """`field` is the part of the place that the edge makes, if not all."""
    lead = f".{field} " if field else ""
    if edge.expression is not None:
        role = "=" if edge.kind == "direct" else f"{words(edge.transform or 'indirect')}:"
        return [f"{lead}{role} {shorten(edge.expression)}", _last_run(edge)]
    how = "copied" if edge.transform == "identity" else words(edge.transform or "flows")
    return [f"{lead}{how} · {_last_run(edge)}"]


def _is_of_project(edge: Edge) -> bool:
    return edge.evidence == "declared" and (edge.writer or "").startswith(f"{edge.target_system}:")


def _last_run(edge: Edge) -> str:
    if _is_of_project(edge):
        return f"declared in {edge.writer}"
    parts = (
        edge.evidence,
        f"last run {minute(edge.last_seen)}" if edge.last_seen else None,
        edge.query_id and f"query {edge.query_id}",
    )
    return " · ".join(filter(None, parts))


def _table_node(hops: list[Hop], edge: Edge, prefixed: set[str]) -> _Node:
    flowing = [hop for hop in hops if not hop.indirect]
    columns = few(name_of(None, hop.column_name, hop.field) for hop in flowing or hops if hop.column_name)
    table = Place(*hops[0].place.table)
    label: list[Piece] = [_label(table, prefixed), f"  ({columns})" if columns else ""]
    return _Node([*label, ("" if flowing else "  [indirect]", "yellow")], [_last_run(edge)])


def _draw(node: _Node, branch: str, indent: str) -> None:
    line((branch, "dim"), *node.label)
    for text in node.notes:
        line((f"{indent}{'│ ' if node.children else '  '}{text}", "dim"))
    for child in node.children:
        last = child is node.children[-1]
        _draw(child, indent + ("└── " if last else "├── "), indent + ("    " if last else "│   "))
