"""Joins edges end to end, through a table that is not shown, and side by side."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from harvester.lineage.fields import EVERY, ByField, below, carried, meets
from harvester.lineage.model import Edge, FieldEdge
from harvester.lineage.wording import alternatives, quote, short_name, shorten
from harvester.names import called_function, is_variable

_STRENGTH = {"identity": 0, "transformation": 1, None: 2, "aggregation": 3}
_MOST_PARTS = 20_000  # of one edge. Beyond them the whole column flows.
_STRING = r"'(?:[^']|'')*'"
_NAME = r'(?:"(?:[^"]|"")*"|[\w$#]+)'
_TERM = re.compile(rf"{_STRING}|(?<![.:\w])({_NAME})(?:\.({_NAME}))?(?![\w$(])")
_NESTING = re.compile(rf"{_STRING}|[()\[\] ]")


def compose(outer: Edge, inner: Edge) -> Edge | None:
    """The edge that passes through a table which `inner` wrote and `outer` reads, if their fields meet."""
    if not (outer.fields or inner.fields):
        edge = _by_column(outer, inner)
        if (
            edge
            and edge.transform != "identity"
            and outer.parts[0].keeps_fields
            and inner.parts[0].keeps_fields
        ):
            return edge._replace(keeps_fields=True)
        return edge
    if outer.source_column is None:
        return _by_column(outer, inner)
    parts = list(_parts_through(outer, inner))
    return with_parts(edge, parts) if parts and (edge := _by_column(outer, inner)) else None


def _parts_through(outer: Edge, inner: Edge) -> Iterator[FieldEdge]:
    written = ByField((part.target_field, part) for part in inner.parts)
    for out in outer.parts:
        for into in written.near(out.source_field):
            read, wrote = out.source_field, into.target_field
            unwritten = into.except_fields if into.keeps_fields else ()
            if not (meets(wrote, read, out.except_fields) and meets(read, wrote, unwritten)):
                continue
            left_out = set(_within(into.except_fields, below(wrote, read) if into.keeps_fields else ""))
            if into.keeps_fields:
                left_out.update(_within(out.except_fields, below(read, wrote)))
            stands_in = inner._replace(transform=into.transform, expression=into.expression)
            if edge := _by_column(
                outer._replace(transform=out.transform, expression=out.expression), stands_in
            ):
                yield FieldEdge(
                    carried(read, wrote, into.source_field, into.keeps_fields),
                    carried(wrote, read, out.target_field, out.keeps_fields),
                    edge.transform,
                    _inline_field(outer, out, inner, into) if inner.kind == "direct" else edge.expression,
                    out.keeps_fields and into.keeps_fields,
                    tuple(sorted(left_out)),
                )


def _within(fields: tuple[str, ...], field: str | None) -> Iterator[str]:
    return filter(None, (other if other == EVERY else below(field, other) for other in fields))


def _inline_field(outer: Edge, out: FieldEdge, inner: Edge, into: FieldEdge) -> str | None:
    if out.expression is None:
        rest = below(into.target_field, out.source_field)
        return shorten(f"{_operand(into.expression)}.{rest}") if rest and into.expression else into.expression
    text = into.expression or ".".join(filter(None, (quote(inner.source_column or "*"), into.source_field)))
    if into.target_field:
        path = re.escape(f"{quote(outer.source_column or '')}.{into.target_field}").replace(r"\.", "[.:]")
        inlined, found = re.subn(rf"(?i)(?<![.:\w]){path}\b", lambda _: _operand(text), out.expression)
        if found:
            return shorten(inlined)
        text = f"STRUCT({text} AS {into.target_field})"
    return _inline(outer._replace(expression=out.expression), inner._replace(expression=text))


def _by_column(outer: Edge, inner: Edge) -> Edge | None:
    if inner.kind in ("constant", "input"):
        if outer.kind != "direct" or (outer.source_column is None and inner.column is not None):
            return None
        return Edge(None, None, outer.column, inner.kind, evidence=outer.evidence)
    if inner.kind == "indirect" and (inner.column is None or outer.kind == "direct"):
        column = outer.column if inner.column is not None else None
        return inner._replace(column=column, evidence=outer.evidence)
    transform = outer.transform
    if outer.kind == "direct":
        transform = max(transform, inner.transform, key=_strength)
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
    operand = _operand(replacement)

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
    if not edge.fields and "." not in (edge.expression or ""):
        return edge
    prefixes = {short_name(old): f"{short_name(new)}." if new else "" for old, new in tables.items()}

    def replace(term: re.Match[str]) -> str:
        return prefixes[term[1]] + term[2] if term[2] and term[1] in prefixes else term[0]

    return reworded(edge, lambda text: _TERM.sub(replace, text))


def reworded(edge: Edge, change: Callable[[str], str]) -> Edge:
    fields = tuple(
        part._replace(expression=part.expression and change(part.expression)) for part in edge.fields
    )
    return edge._replace(expression=edge.expression and change(edge.expression), fields=fields)


def _operand(text: str) -> str:
    depth = 0
    for mark in _NESTING.findall(text):
        if mark == " " and not depth:
            return f"({text})"
        depth += (mark in "([") - (mark in ")]")
    return text


def with_parts(edge: Edge, parts: Iterable[FieldEdge]) -> Edge:
    """One for each pair of fields. An edge that concerns no field stays plain."""
    pairs: dict[tuple[str, str], list[FieldEdge]] = {}
    for part in parts:
        pairs.setdefault((part.source_field or "", part.target_field or ""), []).append(part)
    if not pairs:
        return edge
    fields = tuple(_merge_parts(pairs[pair]) for pair in sorted(pairs))
    if len(fields) > _MOST_PARTS:
        fields = (FieldEdge(None, None, edge.transform, edge.expression),)
    plain = edge._replace(keeps_fields=fields[0].keeps_fields and edge.transform != "identity", fields=())
    return plain if plain.parts == fields else edge._replace(keeps_fields=False, fields=fields)


def _merge_parts(group: list[FieldEdge]) -> FieldEdge:
    if len(group) == 1:
        return group[0]
    return group[0]._replace(
        transform=max((part.transform for part in group), key=_strength),
        expression=_any_of(part.expression for part in group),
        keeps_fields=all(part.keeps_fields for part in group),
        except_fields=tuple(sorted(set.intersection(*(set(part.except_fields) for part in group)))),
    )


def _strength(transform: str | None) -> int:
    return _STRENGTH.get(transform, 1)


def merge_edges(edges: Iterable[Edge]) -> frozenset[Edge]:
    """One edge for each key."""
    groups: dict[tuple[str | None, ...], list[Edge]] = {}
    for edge in edges:
        groups.setdefault(edge.key, []).append(edge)
    return frozenset(group[0] if len(group) == 1 else _merge(group) for group in groups.values())


def _merge(group: list[Edge]) -> Edge:
    evidence = {edge.evidence for edge in group}
    merged = group[0]._replace(
        expression=_any_of(edge.expression for edge in group),
        evidence="both" if {"parsed", "warehouse"} <= evidence else min(evidence),
    )
    if any(edge.fields or edge.keeps_fields for edge in group):
        return with_parts(merged, (part for edge in group for part in edge.parts))
    return merged


def _any_of(expressions: Iterable[str | None]) -> str | None:
    return alternatives({text for expression in expressions if expression for text in _separate(expression)})


@lru_cache(maxsize=16384)
def _separate(expression: str) -> list[str]:
    """Undo an earlier merge, so that merging twice changes nothing."""
    texts: list[str] = []
    for piece in expression.split("; "):
        if texts and texts[-1].count("'") % 2:
            texts[-1] += "; " + piece
        else:
            texts.append(piece)
    return texts
