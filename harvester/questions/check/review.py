"""The logic that a proposal changes, and whom each change reaches. It fails nothing."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from harvester.config import Config
from harvester.harvest.digests import DIGEST
from harvester.lake.reader import Reader
from harvester.names import is_dbt_model
from harvester.preview.in_lake import preview
from harvester.preview.proposal import Proposal, words_of
from harvester.questions.check.proposed import ProposedEdges, ProposedLake
from harvester.questions.dashboards import bi_systems
from harvester.questions.diff import compare
from harvester.questions.edges import Edge, EdgeKey
from harvester.questions.places import owners_of, reads_of, recent_periods
from harvester.questions.records import Place, Record, TableKey
from harvester.questions.walk import steps_among, walk_downstream

Changes = tuple[list[Edge], list[Edge], list[tuple[Edge, Edge]]]  # added, removed and changed

_COMPARISONS = frozenset({"<", "<=", ">", ">="})
_MASKED = re.compile(rf"\?|\b0\b|{DIGEST.pattern}")
_KEY = re.compile(r"(?<![\w.])(?:\w+\.)?(\w+) = (?:\w+\.)?\1(?![\w.])")
_WITH_CONSTANTS = ("filter", "join")


class Review(Record, frozen=True):
    system: str
    table_name: str
    column_name: str | None  # None for what chooses the table's rows: filters, joins and grouping
    field: str | None
    before: tuple[str, ...]  # as the lake has it, masked
    after: tuple[str, ...]  # with its constants
    columns: tuple[str, ...]  # downstream, nearest first
    tables: tuple[str, ...]
    exposures: tuple[str, ...]  # and dashboards
    owners: tuple[str, ...]  # of it and of all those
    readers: tuple[str, ...]  # in the log's last 30 days
    links: tuple[tuple[str, str], ...]  # the pairs of tables by which it first reaches each


def changed_edges(proposal: Proposal, proposed: ProposedLake) -> Changes:
    """Without the filters that an incremental model still has, though CI did not compile them."""
    added, removed, changed = compare(proposed.edges_before, proposed.edges_after)
    changed = [(old, new) for old, new in changed if _but_for_keys(old) != _but_for_keys(new)]
    names: dict[tuple[str, Place], set[str]] = defaultdict(set)
    for edge in proposed.edges_before:
        if edge.target_table in proposal.left_out:
            known = filter(None, (edge.source_column, edge.target_column))
            names[edge.target_table, edge.source].update(map(str.lower, known))

    def is_kept(edge: Edge, expression: str) -> bool:
        words = words_of(proposal.left_out[edge.target_table])
        compares = words_of(expression) & _COMPARISONS
        # A macro may hold the comparison.
        return bool(names[edge.target_table, edge.source] & words) and (
            compares <= words or words.isdisjoint(_COMPARISONS)
        )

    def lost(old: Edge, new: Edge | None = None) -> set[tuple[str, str]]:
        return {(old.target_table, text) for text in _texts([old]).keys() - _texts([new] if new else [])}

    kept = {
        part
        for edge in (*removed, *(old for old, _ in changed))
        if edge.target_table in proposal.left_out and edge.target_column is None
        for part in lost(edge)
        if is_kept(edge, part[1])
    }
    return (
        added,
        [edge for edge in removed if not lost(edge) <= kept],
        [(old, new) for old, new in changed if lost(new, old) or not (kept and lost(old, new) <= kept)],
    )


def _but_for_keys(edge: Edge) -> object:
    """dbt merges from a subquery or from a temporary table, and the two name a key's sides differently."""
    return edge.transform, edge.kind, _KEY.sub(r"\1", edge.expression or "")


def _texts(edges: Iterable[Edge]) -> dict[str, None]:
    """An edge that arises in several ways has all their texts in one."""
    spelled = ((edge.expression or edge.source.name).split("; ") for edge in edges)
    return dict.fromkeys(text for texts in spelled for text in texts)


def review(
    reader: Reader,
    proposal: Proposal,
    config: Config,
    proposed: ProposedLake,
    changes: Changes,
    retuned: set[str],
) -> tuple[Changes, tuple[Review, ...]]:
    """Also gives the changes again, with their constants in full. `retuned` writers filter by other ones."""
    added, removed, changed = changes
    logic = _logic(proposal, proposed, changes, retuned)
    new = [*added, *(edge for _, edge in changed), *(edge for _, now in logic.values() for edge in now)]
    spelled = _in_full(reader, proposal, config, proposed, [edge for edge in new if _is_masked(edge)])

    def shown(edge: Edge) -> Edge:
        return spelled.get(edge.key, edge) if _is_masked(edge) else edge

    texts = {}
    for place, (was, now) in logic.items():
        # One column may be in several filters, of which one changed.
        before, after = _texts(was), _texts(map(shown, now))
        if before == after:  # the same words, of another table
            before, after = (dict.fromkeys(edge.source.name for edge in side) for side in (was, now))
        same = () if place.column_name else before.keys() & after.keys()
        texts[place] = tuple(tuple(text for text in side if text not in same) for side in (before, after))
    in_full = [*map(shown, added)], removed, [(old, shown(edge)) for old, edge in changed]
    return in_full, _reviews(reader, proposal, proposed, texts)


def _in_full(
    reader: Reader, proposal: Proposal, config: Config, proposed: ProposedLake, edges: list[Edge]
) -> dict[EdgeKey, Edge]:
    """Reads the SQL again unmasked. Of dbt's models, only those that write these edges or get new columns."""
    if not edges:
        return {}
    tables = {*(edge.target_table for edge in edges), *proposed.preview.schemas}
    wanted = {writer for table in tables for writer in proposed.preview.writers.get(table, ())}
    scripts = [one for one in proposal.scripts if one.writer in wanted or not is_dbt_model(one.writer)]
    unmasked = preview(reader, replace(proposal, scripts=scripts), config, in_full=True)
    return {edge.key: edge for edge in map(proposed.edge, unmasked.lineage.field_edges)}


def _reviews(
    reader: Reader,
    proposal: Proposal,
    proposed: ProposedLake,
    logic: dict[Place, tuple[tuple[str, ...], ...]],
) -> tuple[Review, ...]:
    if not logic:
        return ()
    walk = walk_downstream(reader, logic, edges=ProposedEdges(reader, proposed))
    steps: dict[Place, dict[Place, None]] = defaultdict(dict)
    places = {*walk.places, *(edge.target for edge in walk.edges)}
    for near, _, far in steps_among(places, walk.edges, downstream=True):
        steps[near][far] = None
    owners = owners_of(reader, places)
    reads = defaultdict(list)
    for read in reads_of(
        reader, recent_periods(reader, walk.places), by_writes=False, but_for=proposal.tests
    ):
        reads[read.place.table].append(read)
    shown_to_people = bi_systems(reader) | {"dbt"}

    def reviewed(start: Place) -> Review:
        came_from = _reached(start, steps)
        every = [start, *came_from]
        tables: dict[TableKey, str] = {}
        for far, near in came_from.items():
            if far.table != start.table:
                tables.setdefault(far.table, near.table_name)
        by_table = defaultdict(list)
        for place in every:
            by_table[place.table].append(place)
        readers = {
            read.user_name or "an unnamed user"
            for table, reached in by_table.items()
            for read in reads.get(table, ())
            if any(place.holds(read.place) or read.place.holds(place) for place in reached)
        }
        return Review(
            *start,
            logic[start][0],
            logic[start][1],
            tuple(place.name for place in came_from if place.column_name),
            tuple(name for system, name in tables if system not in shown_to_people),
            tuple(name for system, name in tables if system in shown_to_people),
            tuple(sorted({owners[place] for place in every if place in owners})),
            tuple(sorted(readers)),
            tuple((source, name) for (_, name), source in tables.items()),
        )

    return tuple(sorted(map(reviewed, logic), key=lambda found: -len(found.links)))


def _reached(start: Place, steps: dict[Place, dict[Place, None]]) -> dict[Place, Place]:
    came_from: dict[Place, Place] = {}
    waiting = [start]
    for near in waiting:
        new = [far for far in steps.get(near, ()) if far not in came_from and far != start]
        came_from |= dict.fromkeys(new, near)
        waiting += new
    return came_from


def _logic(
    proposal: Proposal, proposed: ProposedLake, changes: Changes, retuned: set[str]
) -> dict[Place, tuple[list[Edge], list[Edge]]]:
    """Before and after, for each place that is there on both sides."""
    added, removed, changed = changes
    old, new = (
        _by_target([*some, *(pair[side] for pair in changed)]) for side, some in enumerate((removed, added))
    )
    before, after = _by_target(proposed.edges_before), _by_target(proposed.own_edges)
    existing = {place.table for place in before}
    unknown = {(gap.table_name, gap.column_name) for gap in proposed.preview.lineage.gaps if gap.column_name}
    places = {
        place
        for place in old.keys() | new.keys()
        if place.table in existing
        and place.table_name in proposed.preview.written
        and not (proposed.lost(*place[1:]) or place[1:3] in unknown)
        and (place in before or not place.column_name or proposed.had(place, place.column_name))
    }
    for place in _retuned(proposal, proposed, retuned):
        filters = [edge for edge in after[place] if edge.transform in _WITH_CONSTANTS and _is_masked(edge)]
        # Where a filter with a constant is new or gone, that explains the difference.
        if filters and not any(map(_is_masked, old[place] + new[place])):
            old[place] += filters
            new[place] += filters
            places.add(place)
    # A column that only gains or loses a source is shown whole.
    whole = {place for place in places if place.column_name and not (old[place] and new[place])}
    return {
        place: (before[place], after[place]) if place in whole else (old[place], new[place])
        for place in sorted(places, key=str)
    }


def _retuned(proposal: Proposal, proposed: ProposedLake, writers: set[str]) -> Iterator[Place]:
    """The tables whose filters get other constants, unless some of those were not compiled."""
    for table, own in proposed.preview.writers.items():
        source = proposal.left_out[table] if table in proposal.unseen else ""
        if own & writers and "'" not in source and not any(map(str.isdigit, words_of(source))):
            yield Place(proposed.system, table)


def _is_masked(edge: Edge) -> bool:
    return _MASKED.search(edge.expression or "") is not None


def _by_target(edges: Iterable[Edge]) -> dict[Place, list[Edge]]:
    found = defaultdict(list)
    for edge in edges:
        found[edge.target].append(edge)
    return found
