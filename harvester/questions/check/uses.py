"""Tables and columns that would vanish while something still uses them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from harvester.dialects import rules
from harvester.lake.reader import Reader
from harvester.names import last_part
from harvester.phrases import few
from harvester.preview.proposal import Proposal, words_of
from harvester.questions.check.findings import Finding
from harvester.questions.check.naming import WrittenNames
from harvester.questions.check.proposed import ProposedEdges, ProposedLake
from harvester.questions.dashboards import bi_systems
from harvester.questions.edges import Edge, edges_out_of
from harvester.questions.environments import built_by_dbt
from harvester.questions.places import reads_of, recent_periods, views_among
from harvester.questions.records import Place
from harvester.questions.routines import IdleRoutines
from harvester.questions.walk import FieldLimit, Frontier, step_down


def broken_uses(
    reader: Reader, proposal: Proposal, written: WrittenNames, proposed: ProposedLake
) -> Iterator[Finding]:
    built, read = _by_edges(reader, proposal, written, proposed), _by_queries(reader, proposal, proposed)
    _add_behind_copies(reader, proposed, built, read)
    for lost, users in built.items():
        verb = "is" if len(users) == 1 else "are"
        detail = f"{fate(proposed, lost)}, and {few(users, 3)} {verb} built from it."
        yield Finding(*lost, "still_used", detail, tuple(users))
    for lost, users in read.items():
        detail = f"{fate(proposed, lost)}, and {few(users, 3)} read it in the log's last 30 days."
        yield Finding(*lost, "still_read", detail, tuple(users))
    for lost, users in _by_tests(proposal, proposed).items():
        if lost not in read:
            detail = f"{fate(proposed, lost)}, and is still tested by {few(users, 3)}."
            yield Finding(*lost, "still_used", detail, tuple(users))


def fate(proposed: ProposedLake, lost: Place) -> str:
    name = proposed.new_name(lost)
    return f"It would be renamed to {name}" if name else "It would vanish"


def _by_edges(
    reader: Reader, proposal: Proposal, written: WrittenNames, proposed: ProposedLake
) -> dict[Place, list[str]]:
    idle, mended = IdleRoutines(reader), _mended_tests(proposal, proposed)
    tools = bi_systems(reader)  # see dashboards.py
    current = [
        edge
        for edge in edges_out_of(reader, proposed.reshaped)
        if edge.source_system == proposed.system
        and edge.target_system not in tools
        and not (edge.stale or edge.target.table in proposed.copies or edge.writer in mended)
        and _lost_source(proposed, edge)
        and not (idle.declared(edge) or edge.writer in proposed.preview.routines)  # see routines.py
    ]
    mending = _Mending(reader, proposal, written, proposed, current)
    # A statement of the change may read a column before a later one drops it: that is a migration.
    users = defaultdict(set)
    for edge in (*(edge for edge in current if not mending.mends(edge)), *mending.new_uses()):
        if (lost := _lost_source(proposed, edge)) and edge.source.table != edge.target.table:
            users[lost].add(edge.target.name)
    for table, words in proposal.needs.items():
        for lost in _lost_among(proposed, words):
            users[lost].add(table)
    return {lost: sorted(names) for lost, names in users.items()}


def _lost_among(proposed: ProposedLake, words: Iterable[tuple[str, str]]) -> Iterator[Place]:
    """Each word has a table, of which it need not be a column."""
    for table, word in words:
        before, _ = proposed.preview.schemas.get(table, (None, None))
        for column in before.columns if before else ():
            if column.name.lower() == word.lower() and (lost := proposed.lost(table, column.name)):
                yield lost


def _lost_source(proposed: ProposedLake, edge: Edge) -> Place | None:
    return proposed.lost(edge.source_table, edge.source_column, edge.source_field)


class _Mending:
    """Whether a change takes care of a consumer too."""

    def __init__(
        self,
        reader: Reader,
        proposal: Proposal,
        written: WrittenNames,
        proposed: ProposedLake,
        edges: list[Edge],
    ) -> None:
        self._proposed = proposed
        self._retired = set(proposal.retired)
        self._written = written
        self._own = defaultdict(list)
        for edge in proposed.own_edges:
            self._own[edge.target_table].append(edge)
        self._after = {(edge.source, edge.target) for edge in proposed.edges_after}
        self._views = views_among(reader, {edge.target_table for edge in (*edges, *proposed.own_edges)})
        self._known = {(edge.source, edge.target) for edge in edges}
        # dbt builds a view anew from its own text, which has the old name.
        follow = rules(proposed.dialect).views_follow_renames and self._views
        self._following = self._views - built_by_dbt(reader) if follow else set()

    def mends(self, edge: Edge) -> bool:
        proposed = self._proposed
        if edge.target_system != proposed.system:
            return edge.writer in self._retired
        lost = _lost_source(proposed, edge)
        if lost and proposed.new_name(lost) and edge.target.table in self._following:
            return True
        if gone := proposed.lost(edge.target_table, edge.target_column, edge.target_field):
            # Being swept away by CASCADE is not being mended.
            swept = gone.column_name is None and self._written.only_cascade_drops(gone.table_name)
            return not proposed.new_name(gone) and not swept
        if edge.target_table not in proposed.preview.written or self._has_gap(edge):
            return False
        # A file that adds to the table is taken for the new text of the logged statement that it resembles.
        return (edge.source, edge.target) not in self._after or any(
            own.kind == "direct" and (own.source_table == edge.source_table or own.target == edge.target)
            for own in self._own[edge.target_table]
        )

    def _has_gap(self, edge: Edge) -> bool:
        """Whether the consumer's new SQL leaves a gap there, as it does if it still names the column."""
        return any(
            gap.table_name == edge.target_table and gap.column_name in (None, edge.target_column)
            for gap in self._proposed.preview.lineage.gaps
        )

    def new_uses(self) -> Iterator[Edge]:
        """The change's own edges that would go on needing their source: a view's, or a known consumer's."""
        for edge in self._proposed.own_edges:
            if edge.target.table in self._views or (edge.source, edge.target) in self._known:
                yield edge


def _mended_tests(proposal: Proposal, proposed: ProposedLake) -> set[str]:
    """The dbt tests that the change removes, or whose SQL names nothing that would vanish."""
    lost = {(place.column_name or last_part(place.table_name)).lower() for place in proposed.lost_places}
    names = [words_of(name) for name in lost]
    return {
        key
        for key, test in proposal.tests.items()
        if test.words is not None and not any(name <= test.words for name in names)
    }


def _by_tests(proposal: Proposal, proposed: ProposedLake) -> dict[Place, list[str]]:
    users = defaultdict(list)
    for key, test in proposal.tests.items():
        tested = filter(None, (proposed.lost(*column) for column in test.columns))
        for lost in dict.fromkeys([*tested, *_lost_among(proposed, test.may_name)]):
            users[lost].append(key)
    return users


def _by_queries(reader: Reader, proposal: Proposal, proposed: ProposedLake) -> dict[Place, list[str]]:
    # The reads of statements that write are left to their edges, which know whether they were mended.
    users: dict[Place, dict[str, None]] = defaultdict(dict)
    periods, mended = recent_periods(reader, proposed.reshaped), _mended_tests(proposal, proposed)
    for reads in reads_of(reader, periods, by_writes=False, but_for=mended):
        if lost := proposed.lost(reads.table_name, reads.column_name, reads.field):
            users[lost][reads.user_name or "an unnamed user"] = None
    return {lost: list(names) for lost, names in users.items()}


def _add_behind_copies(
    reader: Reader, proposed: ProposedLake, built: dict[Place, list[str]], read: dict[Place, list[str]]
) -> None:
    """A copy of a whole struct does not mind losing a field, but whoever names the field in the copy does."""
    origins = {lost: lost for lost in proposed.lost_fields}
    if not origins:
        return
    level, edges, limited = list(origins), ProposedEdges(reader, proposed), FieldLimit()
    while level:
        frontier = Frontier(level)
        steps, level = [(near, edge) for edge in edges.out_of(level) for near in frontier.sources(edge)], []
        for near, edge in steps:
            lost, far = origins[near], limited(step_down(near, edge, 0, False)[0])
            if near.holds(edge.source) and near != lost:
                built[lost] = list(dict.fromkeys([*built.get(lost, ()), edge.target.name]))
            elif far.field and far != edge.target and far not in origins:
                origins[far] = lost
                level.append(far)
    copies = [place for place, lost in origins.items() if place != lost]
    for reads in reads_of(reader, recent_periods(reader, copies), by_writes=False):
        user = reads.user_name or "an unnamed user"
        for lost in (origins[copy] for copy in copies if copy.holds(reads.place)):
            read[lost] = list(dict.fromkeys([*read.get(lost, ()), user]))
