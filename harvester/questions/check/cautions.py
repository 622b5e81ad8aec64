"""What a reviewer should see, though it breaks nothing for certain."""

from collections.abc import Iterable, Iterator

from harvester.lake.reader import Reader
from harvester.questions.check.findings import Finding
from harvester.questions.check.outcome import Outcome, ProposedEdges
from harvester.questions.edges import Edge, Place, edges_out_of
from harvester.questions.statements import outer_cast


def new_types(outcome: Outcome) -> Iterator[Finding]:
    declared = set()
    for change in outcome.preview.changes:
        if change.change == "type_changed":
            place = Place(outcome.system, change.table, change.column)
            declared.add(place)
            was = f" from {change.before}" if change.before else ""
            yield Finding(*place, "type_changed", f"Its type would change{was} to {change.after}.")
    # CREATE TABLE AS declares no types, and there a cast is the only sign.
    before, after = (_casts(edges, outcome.dialect) for edges in (outcome.edges_before, outcome.edges_after))
    for place, data_type in after.items():
        if data_type and before.get(place, data_type) != data_type and place not in declared:
            yield Finding(*place, "type_changed", f"It would now be cast to {data_type}.")


def _casts(edges: Iterable[Edge], dialect: str) -> dict[Place, str | None]:
    direct = (edge for edge in edges if edge.kind == "direct" and edge.target_column)
    return {edge.target: outer_cast(edge.expression or "", dialect) for edge in direct}


def left_unwritten(reader: Reader, outcome: Outcome) -> Iterator[Finding]:
    """A file that now builds another table leaves the old one standing, and its consumers on frozen rows."""
    before, after = (
        {edge.target_table for edge in edges} for edges in (outcome.edges_before, outcome.edges_after)
    )
    names = sorted(before - after - outcome.preview.written)
    tables = [Place(outcome.system, name) for name in names if not outcome.lost(name, None)]
    edges = ProposedEdges(reader, outcome).out_of(tables) if tables else []
    for table in tables:
        if users := sorted({edge.target_table for edge in edges if edge.source.table == table.table}):
            detail = f"Nothing would write it any more, and {users[0]} is still built from it."
            yield Finding(*table, "no_longer_written", detail, tuple(users))


def maybe_used(reader: Reader, outcome: Outcome) -> Iterator[Finding]:
    """An exposure, or a job declared table by table, does not say which columns it takes."""
    users: dict[str, set[str]] = {}
    for edge in edges_out_of(reader, outcome.reshaped):
        is_whole = edge.evidence == "declared" and edge.source_column is None and edge.transform is None
        if is_whole and not outcome.lost(edge.source_table, None):
            users.setdefault(edge.source_table, set()).add(edge.target_table)
    for table, names in sorted(users.items()):
        before, _ = outcome.preview.schemas.get(table, (None, None))
        for column in before.columns if before else ():
            if lost := outcome.lost(table, column.name):
                detail = f"It would vanish, and {min(names)} may use any column of its table."
                yield Finding(*lost, "may_be_used", detail, tuple(sorted(names)))
