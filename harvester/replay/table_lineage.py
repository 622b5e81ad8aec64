"""Pure operations on sets of flows. A statement runs many times, so the results are remembered."""

import re
from functools import lru_cache
from typing import NamedTuple

from harvester.lineage.compose import compose, merge_flows, requalified
from harvester.lineage.model import Doubt, Evidence, Flow
from harvester.replay.columns import Respelling

_REMEMBERED = 16384
_CONSTANT = re.compile(r"'(?:[^']|'')*'|\b\d[\w.]*")
_NEVER_FILLED = Doubt("no_writer", "it reads a scratch table that nothing in the log fills", sources=())
Columns = frozenset[tuple[str, str | None]]


class Content(NamedTuple):
    """What is known of where a table's values come from."""

    flows: frozenset[Flow] = frozenset()
    doubts: frozenset[Doubt] = frozenset()

    def joined(self, other: "Content") -> "Content":
        return Content(merge_flows(self.flows | other.flows), self.doubts | other.doubts)


# What each source of a statement stands for: a stored name, or the content of a hidden table.
Sources = tuple[tuple[str, str | Content], ...]


@lru_cache(maxsize=_REMEMBERED)
def tables_read(flows: frozenset[Flow], doubts: frozenset[Doubt]) -> tuple[str, ...]:
    names = {flow.source_table for flow in flows if flow.source_table}
    return tuple(sorted(names.union(*(doubt.sources or () for doubt in doubts))))


@lru_cache(maxsize=_REMEMBERED)
def tables_looked_at(columns: Columns) -> tuple[str, ...]:
    return tuple(sorted({table for table, _ in columns}))


@lru_cache(maxsize=_REMEMBERED)
def is_unresolved(content: Content) -> bool:
    """Nothing is known of any column, so the statement must not end what was known."""
    return bool(content.doubts) and not any(flow.column for flow in content.flows)


@lru_cache(maxsize=_REMEMBERED)
def as_declared(flows: frozenset[Flow]) -> frozenset[Flow]:
    return frozenset(flow._replace(evidence="declared") for flow in flows)


@lru_cache(maxsize=_REMEMBERED)
def without_constants(flows: frozenset[Flow]) -> frozenset[Flow]:
    return frozenset(f._replace(expression=f.expression and _CONSTANT.sub("?", f.expression)) for f in flows)


@lru_cache(maxsize=_REMEMBERED)
def through(content: Content, sources: Sources) -> Content:
    """Put stored names in place of the statement's, and pass through hidden tables."""
    stands_for = dict(sources)
    flows = {flow for flow in content.flows if flow.source_table not in stands_for}
    doubts = {_with_sources(doubt, stands_for) for doubt in content.doubts}
    for name, source in sources:
        reading = [flow for flow in content.flows if flow.source_table == name]
        if isinstance(source, str):
            flows.update(flow._replace(source_table=source) for flow in reading)
        elif reading:
            passed = pass_through(reading, source)
            flows |= passed.flows
            doubts |= passed.doubts
    qualifiers = {name: _qualifier(source) for name, source in sources}
    return Content(merge_flows(requalified(flow, qualifiers) for flow in flows), frozenset(doubts))


def _qualifier(source: str | Content) -> str | None:
    names = (source,) if isinstance(source, str) else tables_read(source.flows, frozenset())
    return names[0] if len(names) == 1 else None


@lru_cache(maxsize=_REMEMBERED)
def without_self(content: Content, name: str) -> Content:
    """A dbt model reads itself to find what is new. What it finds there came from its own sources."""
    rest = Content(frozenset(flow for flow in content.flows if flow.source_table != name), content.doubts)
    written = {flow.column for flow in rest.flows if flow.column}
    own = {flow for flow in content.flows - rest.flows if flow.column and not is_copy(flow)}
    traced = [flow for flow in own if flow.source_column in written]
    passed = pass_through(traced, rest).flows if traced else frozenset()
    return Content(merge_flows(rest.flows | passed | own.difference(traced)), content.doubts)


def is_copy(flow: Flow) -> bool:
    """Of a column into the one of the same name."""
    return flow.source_column == flow.column and flow.transform in ("identity", None)


def _with_sources(doubt: Doubt, stands_for: dict[str, str | Content]) -> Doubt:
    if not doubt.sources:
        return doubt
    names: set[str] = set()
    for name in doubt.sources:
        source = stands_for.get(name, name)
        names.update([source] if isinstance(source, str) else tables_read(*source))
    return doubt._replace(sources=tuple(sorted(names)))


def pass_through(reading: list[Flow], source: Content) -> Content:
    """What the flows that read a table come to, in terms of that table's own sources."""
    if not source.flows and not source.doubts:
        columns = {outer.column for outer in reading if outer.kind == "direct"}
        return Content(doubts=frozenset(_NEVER_FILLED._replace(column=column) for column in columns))
    by_column: dict[str | None, list[Flow]] = {}
    for inner in source.flows:
        by_column.setdefault(inner.column and inner.column.lower(), []).append(inner)
    whole = by_column.get(None, [])
    flows = {inner for inner in whole if inner.kind == "indirect"}
    doubts = {doubt for doubt in source.doubts if doubt.column is None}
    for outer in reading:
        column = outer.source_column and outer.source_column.lower()
        if column and column in by_column:
            composed = ((compose(outer, inner), inner) for inner in by_column[column])
            flows.update(flow._replace(evidence=_weaker(outer, inner)) for flow, inner in composed if flow)
        else:
            flows.update(
                _from_whole_table(outer, whole if column else list(source.flows), bool(source.doubts))
            )
        for doubt in source.doubts:
            if doubt.column and column in (None, doubt.column.lower()):
                doubts.add(doubt._replace(column=outer.column))
    return Content(frozenset(flows), frozenset(doubts))


def _from_whole_table(outer: Flow, inners: list[Flow], in_doubt: bool) -> set[Flow]:
    """Where one of the two sides names no column, only the source table is known."""
    flows = set()
    for inner in inners:
        if inner.kind == "direct":
            flows.add(outer._replace(source_table=inner.source_table, source_column=None))
        elif inner.kind == "input" and outer.kind == "direct":
            flows.add(inner._replace(column=outer.column))
    if not flows and not in_doubt and outer.kind == "direct" and outer.column:
        flows.add(Flow(None, None, outer.column, "constant"))  # never written, so null
    return flows


def _weaker(outer: Flow, inner: Flow) -> Evidence:
    if outer.evidence == inner.evidence or inner.evidence == "both":
        return outer.evidence
    return inner.evidence if outer.evidence in ("both", "parsed") else outer.evidence


@lru_cache(maxsize=_REMEMBERED)
def columns_through(columns: Columns, sources: Sources) -> Columns:
    """The stored columns that a read comes to."""
    stands_for = dict(sources)
    found: set[tuple[str, str | None]] = set()
    for table, column in columns:
        source = stands_for.get(table, table)
        if isinstance(source, str):
            found.add((source, column))
            continue
        for flow in source.flows:
            if flow.source_table and flow.kind == "direct":
                if column is None or flow.column is None:
                    found.add((flow.source_table, None))
                elif flow.column.lower() == column.lower():
                    found.add((flow.source_table, flow.source_column))
    return frozenset(found)


@lru_cache(maxsize=_REMEMBERED)
def with_spellings(content: Content, respelling: Respelling) -> Content:
    names: dict[str | None, str] = dict(respelling)
    return Content(
        frozenset(flow._replace(column=names.get(flow.column, flow.column)) for flow in content.flows),
        frozenset(doubt._replace(column=names.get(doubt.column, doubt.column)) for doubt in content.doubts),
    )


def renamed_column(content: Content, old: str, new: str | None) -> Content:
    """The table's own column gets a new name, or is dropped."""

    def is_it(column: str | None) -> bool:
        return column is not None and column.lower() == old.lower()

    flows = (
        f._replace(column=new) if is_it(f.column) else f for f in content.flows if new or not is_it(f.column)
    )
    doubts = (
        d._replace(column=new) if is_it(d.column) else d for d in content.doubts if new or not is_it(d.column)
    )
    return Content(frozenset(flows), frozenset(doubts))


def without_column(content: Content, table: str, column: str, old: Content) -> Content:
    """The columns that were filled from a dropped one of their own table inherit its sources."""
    rest, key = renamed_column(content, column, None), column.lower()
    reading = [
        flow
        for flow in rest.flows
        if flow.source_table == table and flow.kind == "direct" and (flow.source_column or "").lower() == key
    ]
    if not reading:
        return rest
    source = Content(
        frozenset(f for f in old.flows if (f.column.lower() == key if f.column else f.kind != "indirect")),
        frozenset(doubt for doubt in old.doubts if (doubt.column or "").lower() == key),
    )
    if not source.flows and not source.doubts:
        return rest
    return Content(rest.flows.difference(reading), rest.doubts).joined(pass_through(reading, source))


def renamed_source_column(content: Content, table: str, old: str, new: str) -> Content:
    as_renamed = Flow(table, new, old, "direct", "identity")
    renamed = {
        flow: compose(flow, as_renamed) or flow
        for flow in content.flows
        if flow.source_table == table and (flow.source_column or "").lower() == old.lower()
    }
    # The other sources of an expression have it too.
    expressions = {flow.expression: now.expression for flow, now in renamed.items()}
    flows = (
        renamed.get(flow) or flow._replace(expression=expressions.get(flow.expression, flow.expression))
        for flow in content.flows
    )
    return content._replace(flows=frozenset(flows))
