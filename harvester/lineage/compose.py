"""Joins edges end to end, through a table that is not shown, and side by side."""

import re
from collections.abc import Iterable

from harvester.lineage.model import Edge
from harvester.lineage.wording import alternatives, quote, short_name, shorten
from harvester.names import called_function, is_variable

_STRENGTH = {"identity": 0, "transformation": 1, None: 2, "aggregation": 3}
_STRING = r"'(?:[^']|'')*'"
_NAME = r'(?:"(?:[^"]|"")*"|[\w$#]+)'
_TERM = re.compile(rf"{_STRING}|(?<![.:\w])({_NAME})(?:\.({_NAME}))?(?![\w$(])")
_NESTING = re.compile(rf"{_STRING}|[()\[\] ]")


def compose(outer: Edge, inner: Edge) -> Edge | None:
    """The edge that passes through a table which `inner` wrote and `outer` reads."""
    if inner.kind in ("constant", "input"):
        if outer.kind != "direct" or (outer.source_column is None and inner.column is not None):
            return None
        return Edge(None, None, outer.column, inner.kind, evidence=outer.evidence)
    if inner.kind == "indirect" and (inner.column is None or outer.kind == "direct"):
        column = outer.column if inner.column is not None else None
        return inner._replace(column=column, evidence=outer.evidence)
    transform = outer.transform
    if outer.kind == "direct":
        transform = max(transform, inner.transform, key=lambda name: _STRENGTH.get(name, 1))
    if outer.source_column is None:  # count(*) takes no column's value, whatever the table holds
        return outer._replace(source_table=inner.source_table)
    expression = inner.expression if inner.kind == "indirect" else _inline(outer, inner)
    return Edge(
        inner.source_table,
        inner.source_column,
        outer.column,
        outer.kind,
        transform,
        expression,
        outer.evidence,
    )


def _inline(outer: Edge, inner: Edge) -> str | None:
    if outer.expression is None:
        return inner.expression
    replacement = inner.expression or (inner.source_column and quote(inner.source_column))
    if not replacement or not outer.source_column:
        return outer.expression
    name, table = quote(outer.source_column), short_name(outer.source_table or "")
    function = called_function(outer.source_table or "")
    if function and f"{function}(" in outer.expression:  # the call stays, and its logic follows it
        return shorten(f"{outer.expression}; {function} = {replacement}")
    if is_variable(table) and outer.source_column == "value":  # a variable is shown by its own name
        name = table
    if outer.expression == name:
        return replacement
    operand = replacement if _is_atom(replacement) else f"({replacement})"

    def replace(term: re.Match[str]) -> str:
        if term[1] == table and term[2] == name:
            return operand
        if term[1] != name:
            return term[0]
        if term[2]:
            return f"{operand}.{term[2]}"
        before, after = term.string[: term.start()], term.string[term.end() :]
        return replacement if before.endswith(("(", ", ")) and after.startswith((")", ",")) else operand

    return shorten(_TERM.sub(replace, outer.expression))


def requalified(edge: Edge, tables: dict[str, str | None]) -> Edge:
    """Where the expression names one of these tables, it names its stand-in, or none."""
    if not edge.expression or "." not in edge.expression:
        return edge
    prefixes = {short_name(old): f"{short_name(new)}." if new else "" for old, new in tables.items()}

    def replace(term: re.Match[str]) -> str:
        return prefixes[term[1]] + term[2] if term[2] and term[1] in prefixes else term[0]

    return edge._replace(expression=_TERM.sub(replace, edge.expression))


def _is_atom(text: str) -> bool:
    depth = 0
    for mark in _NESTING.findall(text):
        if mark == " " and not depth:
            return False
        depth += (mark in "([") - (mark in ")]")
    return True


def merge_edges(edges: Iterable[Edge]) -> frozenset[Edge]:
    """One edge for each key."""
    groups: dict[tuple[str | None, ...], list[Edge]] = {}
    for edge in edges:
        groups.setdefault(edge.key, []).append(edge)
    return frozenset(group[0] if len(group) == 1 else _merge(group) for group in groups.values())


def _merge(group: list[Edge]) -> Edge:
    texts = {text for edge in group if edge.expression for text in _separate(edge.expression)}
    evidence = {edge.evidence for edge in group}
    return group[0]._replace(
        expression=alternatives(texts),
        evidence="both" if {"parsed", "warehouse"} <= evidence else min(evidence),
    )


def _separate(expression: str) -> list[str]:
    """Undo an earlier merge, so that merging twice changes nothing."""
    texts: list[str] = []
    for piece in expression.split("; "):
        if texts and texts[-1].count("'") % 2:
            texts[-1] += "; " + piece
        else:
            texts.append(piece)
    return texts
