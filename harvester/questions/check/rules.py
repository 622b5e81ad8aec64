"""The configuration's rules, and the warnings: what a reviewer should see, though it may break nothing."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from harvester.lake.reader import Reader
from harvester.lineage import fields
from harvester.names import split
from harvester.phrases import few
from harvester.preview.proposal import Proposal
from harvester.questions.check.findings import Finding, matches, may_hold_match
from harvester.questions.check.proposed import ProposedEdges, ProposedLake
from harvester.questions.edges import Edge, edges_out_of
from harvester.questions.names import known_columns, tagged_places
from harvester.questions.records import Place
from harvester.questions.walk import Frontier, Walk, walk_downstream
from harvester.replay.expressions import outer_cast


def forbidden_tags(
    reader: Reader, proposed: ProposedLake, forbidden: Mapping[str, Sequence[str]]
) -> Iterator[Finding]:
    """Only paths that the change opens count: one that is already there is not its fault."""
    if not forbidden or not proposed.edges_after:
        return
    ends = {end for edge in proposed.edges_after for end in (edge.source, edge.target)}
    tagged = tagged_places(reader, {*known_columns(reader), *(end.column for end in ends)}, ends)
    for tag, patterns in forbidden.items():
        starts = sorted(
            (place for place, names in tagged.items() if tag.lower() in map(str.lower, names)), key=str
        )
        if not starts:
            yield Finding(proposed.system, None, None, None, "idle_rule", f"No column has the tag {tag}.")
        before = walk_downstream(reader, starts, indirect=False)
        after = walk_downstream(reader, starts, indirect=False, edges=ProposedEdges(reader, proposed))
        # A new way into a place that had the data already gives it nothing new.
        held = Frontier(far for _, _, far in before.steps(downstream=True))
        opened = {
            far: near for near, _, far in after.steps(downstream=True) if not held.holds(far, by_table=False)
        }
        for place, near in opened.items():
            if any(matches(pattern, *place[1:]) or may_hold_match(pattern, place) for pattern in patterns):
                path = _path(after, near, place)
                detail = f"Data tagged {tag} would reach it from {path[0]}, which is forbidden."
                yield Finding(*place, "forbidden_tag", detail, path)


def _path(walk: Walk, near: Place, far: Place) -> tuple[str, ...]:
    hop = next((hop for hop in walk.hops if hop.place == near), None)
    names = [far.name, near.name]
    while hop and hop.via is not None:
        hop = walk.hops[hop.via]
        names.append(hop.place.name)
    if hop:
        source = walk.edges[hop.edge].source
        names.append(
            next((start for start in walk.starts if source.column_name and source.holds(start)), source).name
        )
    return tuple(reversed(names))


def broken_contracts(
    proposed: ProposedLake, contracts: Mapping[str, Sequence[str]], tables: Sequence[Place]
) -> Iterator[Finding]:
    for pattern, columns in contracts.items():
        bound = [place for place in proposed.reshaped if matches(pattern, place.table_name)]
        if not bound and not any(matches(pattern, table.table_name) for table in tables):
            yield Finding(
                proposed.system, None, None, None, "idle_rule", f"No table matches the contract {pattern}."
            )
        for table in bound:
            promised = [(split(column)[0], fields.path(split(column)[1:])) for column in columns]
            promised += [
                (column, None) for column in columns if "." in column and proposed.had(table, column)
            ]
            for lost in dict.fromkeys(proposed.lost(table.table_name, *name) for name in promised):
                if lost:
                    yield Finding(
                        *_as_spelled(proposed, lost), "contract", "A contract says that it must stay."
                    )


def _as_spelled(proposed: ProposedLake, place: Place) -> Place:
    before, _ = proposed.preview.schemas.get(place.table_name, (None, None))
    spellings = {column.name.lower(): column.name for column in before.columns} if before else {}
    name = place.column_name
    return place._replace(column_name=name and spellings.get(name.lower(), name))


def new_types(proposed: ProposedLake) -> Iterator[Finding]:
    declared = set()
    for change in proposed.preview.changes:
        if change.change == "type_changed":
            place = Place(proposed.system, change.table, change.column)
            declared.add(place)
            was = f" from {change.before}" if change.before else ""
            yield Finding(*place, "type_changed", f"Its type would change{was} to {change.after}.")
    # CREATE TABLE AS declares no types, and there a cast is the only sign.
    before, after = (_casts(edges) for edges in (proposed.edges_before, proposed.edges_after))
    for place, data_type in after.items():
        if data_type and before.get(place, data_type) != data_type and place not in declared:
            yield Finding(*place, "type_changed", f"It would now be cast to {data_type}.")


def _casts(edges: Iterable[Edge]) -> dict[Place, str | None]:
    direct = (edge for edge in edges if edge.kind == "direct" and edge.target_column)
    return {edge.target: outer_cast(edge.expression) for edge in direct}


def not_refreshed(proposal: Proposal, proposed: ProposedLake) -> Iterator[Finding]:
    """dbt leaves a new column out of an incremental table that is there, and fails at one that is gone."""
    for table in sorted(proposal.keeping_columns):
        before, after = proposed.preview.schemas.get(table, (None, None))
        if before and after and before.complete and after.complete:
            old, new = ({column.name.lower() for column in side.columns} for side in (before, after))
            if names := sorted(old ^ new):
                detail = (
                    f"It would gain or lose {few(names, 3)}, and an incremental run does not alter it. "
                    "Deploy it with --full-refresh, or set on_schema_change."
                )
                yield Finding(*Place(proposed.system, table), "needs_full_refresh", detail, tuple(names))


def left_unwritten(reader: Reader, proposed: ProposedLake) -> Iterator[Finding]:
    """A file that now builds another table leaves the old one standing, and its consumers on frozen rows."""
    before, after = (
        {edge.target_table for edge in edges} for edges in (proposed.edges_before, proposed.edges_after)
    )
    names = sorted(before - after - proposed.preview.written)
    tables = [Place(proposed.system, name) for name in names if not proposed.lost(name, None)]
    edges = ProposedEdges(reader, proposed).out_of(tables) if tables else []
    for table in tables:
        if users := sorted({edge.target_table for edge in edges if edge.source.table == table.table}):
            detail = f"Nothing would write it any more, and {users[0]} is still built from it."
            yield Finding(*table, "no_longer_written", detail, tuple(users))


def maybe_used(reader: Reader, proposed: ProposedLake) -> Iterator[Finding]:
    """An exposure, or a job declared table by table, does not say which columns it takes."""
    users: dict[str, set[str]] = {}
    for edge in edges_out_of(reader, proposed.reshaped):
        is_whole = edge.evidence == "declared" and edge.source_column is None and edge.transform is None
        if is_whole and not proposed.lost(edge.source_table, None):
            users.setdefault(edge.source_table, set()).add(edge.target_table)
    for table, names in sorted(users.items()):
        before, _ = proposed.preview.schemas.get(table, (None, None))
        for column in before.columns if before else ():
            if lost := proposed.lost(table, column.name):
                detail = f"It would vanish, and {min(names)} may use any column of its table."
                yield Finding(*lost, "may_be_used", detail, tuple(sorted(names)))
