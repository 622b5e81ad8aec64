"""What a proposal does to routines: to the columns that they read, and to those that still call them."""

from collections import defaultdict
from collections.abc import Iterator

from harvester.lake.reader import Reader
from harvester.phrases import few
from harvester.questions.check.findings import Finding
from harvester.questions.check.proposed import ProposedLake
from harvester.questions.places import RECENT, log_end
from harvester.questions.records import Place
from harvester.questions.routines import routines_using


def broken_routines(reader: Reader, proposed: ProposedLake) -> Iterator[Finding]:
    """One that is idle gives a warning, with the reason `may_be_used`."""
    own = proposed.preview.routines
    reads = [
        (use.routine_name, use.idle, use.table_name, use.column_name)
        for use in routines_using(reader, proposed.reshaped)
        if use.routine_name not in own
    ]
    for name, read in ((name, routine.read) for name, routine in own.items() if routine and routine.read):
        reads += [(name, False, table, column) for table, column, *_ in read.columns]
        unknown = (gap for gap in read.gaps if gap.reason == "unknown_column")
        reads += [(name, False, table, gap.detail) for gap in unknown for table in gap.sources or ()]
    users: dict[tuple[Place, bool], set[str]] = defaultdict(set)
    for name, is_idle, table, column in reads:
        if lost := proposed.lost(table, column):
            users[lost, is_idle].add(name)
    for (lost, is_idle), names in users.items():
        verb = "reads" if len(names) == 1 else "read"
        detail = f"It would be gone, and {few(sorted(names), 3)} {verb} it."
        detail += " The log shows no call of that." * is_idle
        yield Finding(*lost, "may_be_used" if is_idle else "still_used", detail, tuple(sorted(names)))
    yield from _dropped(reader, proposed)


def _dropped(reader: Reader, proposed: ProposedLake) -> Iterator[Finding]:
    calls = proposed.preview.calls
    query = "SELECT routine_name FROM routines WHERE system = ? AND last_run > ?"
    rows = reader.db.execute(query, [proposed.system, log_end(reader) - RECENT]).fetchall() if calls else ()
    for name, callers in calls.items():
        place = Place(proposed.system, name)
        if callers:
            detail = f"The routine would vanish, and is called by {few(callers, 3)}."
            yield Finding(*place, "still_used", detail, tuple(callers))
        elif (name,) in rows:
            yield Finding(
                *place, "still_read", "The routine would vanish, and ran in the log's last 30 days."
            )
