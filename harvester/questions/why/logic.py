"""Suspects in how a table is defined: its expressions, filters, joins and sources, and its schema."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime

from harvester.phrases import minute
from harvester.questions.edges import EdgeLifetime
from harvester.questions.rhythm import LoggedWrite
from harvester.questions.why.history import SchemaChange, TableHistory
from harvester.questions.why.paths import Candidate, ValuePath, first_arrival
from harvester.questions.why.runs import is_routine, newcomers
from harvester.replay.expressions import normal_form

_Logic = frozenset[tuple[object, ...]]


def logic_changes(history: TableHistory, paths: list[ValuePath]) -> Iterator[Candidate]:
    by_place = defaultdict(list)
    for path in paths:
        by_place[path.place, path.rows_only].append(path)
    strangers = {run.query_id for runs in newcomers(history) for run in runs}
    for same_place in by_place.values():
        yield from _edge_changes(history, same_place, strangers)
    yield from _keyword_changes(history, paths)
    yield from _constant_changes(history, paths)


def _edge_changes(history: TableHistory, paths: list[ValuePath], strangers: set[str]) -> Iterator[Candidate]:
    edges = history.edges_of(paths[0].place)
    if paths[0].rows_only:
        edges = [edge for edge in edges if edge.target_column is None]
    times = sorted({time for edge in edges for time in (edge.valid_from, edge.valid_to) if time})
    times = [time for time in times if time <= history.until]
    logics = [_logic_at(edges, time) for time in times]
    for position, time in enumerate(times):
        opened = [edge for edge in edges if edge.valid_from == time]
        closed = [edge for edge in edges if edge.valid_to == time]
        before = logics[position - 1] if position else frozenset()
        query_id = opened[0].opened_by if opened else closed[0].closed_by
        run = history.by_query.get(query_id)
        if before == logics[position] or (not closed and _is_first_build(history, time, run)):
            continue
        # A change to one field starts a new lifetime for the others from the same column, too.
        if (kept := {*map(_logic, opened)} & {*map(_logic, closed)}) != {*map(_logic, opened + closed)}:
            opened, closed = (
                [edge for edge in some if _logic(edge) not in kept] for some in (opened, closed)
            )
        restores = position > 1 and logics[position] == logics[position - 2]
        if restores and any(edge.opened_by in strangers for edge in closed):
            continue  # the routine run wiped a manual edit out
        undone = next((times[i] for i in range(position + 1, len(times)) if logics[i] == before), None)
        # Rows written by the wrong logic stay until the table is rebuilt.
        rebuilt = history.is_view or history.replaced_after(time) is not None
        if reached := first_arrival(paths, time, undone if rebuilt else None):
            candidate = _describe(*reached, time, opened, closed)
            candidate.query_id, candidate.user_name = query_id, run.user_name if run else None
            candidate.strength *= 0.4 if restores else 1
            yield candidate


def _logic_at(edges: list[EdgeLifetime], time: datetime) -> _Logic:
    return frozenset(_logic(edge) for edge in edges if edge.alive_at(time))


def _logic(edge: EdgeLifetime) -> tuple[object, ...]:
    return edge.source, edge.target, edge.transform, normal_form(edge.expression), edge.except_fields


def _is_first_build(history: TableHistory, time: datetime, run: LoggedWrite | None) -> bool:
    """Edges that open when the log first shows their writer are news to us, not to the table."""
    if run is None:
        return time == min(edge.valid_from for edge in history.lifetimes)
    same = [other for other in history.runs if other.shape_id == run.shape_id]
    if not same or same[0] is not run:
        return False
    if len(same) == 1 or run.verb == history.runs[0].verb == "create":
        return is_routine(history, [run])
    return is_routine(history, same) and not _takes_over(history, run)


def _takes_over(history: TableHistory, run: LoggedWrite) -> bool:
    """Whether a statement is an edit of one that ran before it and never again."""
    like = [other for other in history.runs if other.verb == run.verb and other.shape_id != run.shape_id]
    return bool(like) and all(other.ended_at < run.ended_at for other in like)


def _describe(
    path: ValuePath,
    arrived_at: datetime,
    time: datetime,
    opened: list[EdgeLifetime],
    closed: list[EdgeLifetime],
) -> Candidate:
    named = next((edge.target_column for edge in opened + closed if edge.target_column), None)
    if named:
        new, old = ([edge for edge in edges if edge.target_column == named] for edges in (opened, closed))
        swapped = bool(_sources(new) - _sources(old) and _sources(old) - _sources(new))
        reason, what = ("source_changed", "source") if swapped else ("expression_changed", "expression")
    else:
        transforms = {edge.transform for edge in opened + closed}
        reason, what = next(
            (pair for transform, pair in _ROW_CHANGES.items() if transform in transforms),
            ("source_changed", "source"),
        )
        new, old = opened, closed
    fields = {edge.target_field for edge in new + old}
    rows = any(edge.target_column is None for edge in opened + closed)
    return Candidate(
        path,
        reason,
        time,
        arrived_at,
        [f"Its {what} {'changed' if old and new else 'was removed' if old else 'is new'}."],
        column=named,
        field=fields.pop() if len(fields) == 1 else None,
        before=_wording(old),
        after=_wording(new),
        strength=0.3 if what == "order" else 1.0,
        moves_rows=rows or reason == "source_changed",
    )


_ROW_CHANGES = {
    "join": ("join_changed", "join"),
    "filter": ("filter_changed", "filter"),
    "group_by": ("filter_changed", "grouping"),
    "sort": ("filter_changed", "order"),
}


def _sources(edges: Iterable[EdgeLifetime]) -> set[str]:
    return {edge.source.name for edge in edges if edge.kind == "direct"}


def _wording(edges: list[EdgeLifetime]) -> str | None:
    return "; ".join(sorted({edge.expression or edge.source.name for edge in edges})) or None


def _keyword_changes(history: TableHistory, paths: list[ValuePath]) -> Iterator[Candidate]:
    """A join that became inner, or a DISTINCT that went: edits that leave every edge as it was."""
    last_of: dict[object, LoggedWrite] = {}
    seen = set()
    for run in history.runs:
        writer = (run.writer or run.user_name, run.verb)
        last, last_of[writer] = last_of.get(writer), run
        fresh = run.shape_id not in seen
        seen.add(run.shape_id)
        if last is None or not fresh or not _takes_over_from(history, last, run):
            continue
        old, new = history.statement(last).row_words, history.statement(run).row_words
        if old != new and (reached := first_arrival(paths, run.ended_at)):
            before, after = (", ".join(sorted(words)) or None for words in (old - new, new - old))
            yield Candidate(
                reached.path,
                "join_changed" if "JOIN" in f"{before}{after}" else "filter_changed",
                run.ended_at,
                reached.at,
                ["Its SQL now keeps other rows."],
                query_id=run.query_id,
                user_name=run.user_name,
                before=before,
                after=after,
                strength=0.85,
            )


def _constant_changes(history: TableHistory, paths: list[ValuePath]) -> Iterator[Candidate]:
    for change in history.constants:
        if reached := first_arrival(paths, change.at):
            edges = list(filter(change.may_be_in, history.edges_at(reached.path.place, change.at)))
            yield Candidate(
                reached.path,
                "join_changed" if {edge.transform for edge in edges} == {"join"} else "filter_changed",
                change.at,
                reached.at,
                ["A constant in its filters or joins changed. The lake does not keep the value."],
                query_id=change.query_id,
                user_name=change.user_name,
                after=_wording(edges),
            )


def _takes_over_from(history: TableHistory, old: LoggedWrite, new: LoggedWrite) -> bool:
    return all(run.shape_id != old.shape_id for run in history.runs_between(new.ended_at, history.until))


def body_changes(history: TableHistory, paths: list[ValuePath]) -> Iterator[Candidate]:
    """A new body may change no edge, and yet which rows are written. It shows with the next run."""
    for change in history.routines:
        run = next(iter(history.runs_between(change.changed_at, history.until)), None)
        if run and (reached := first_arrival(paths, run.ended_at)):
            who = f" by {change.changed_by}" if change.changed_by else ""
            yield Candidate(
                reached.path,
                "routine_changed",
                run.ended_at,
                reached.at,
                [f"{change.routine_name} was given a new body on {minute(change.changed_at)}{who}."],
                query_id=run.query_id,
                user_name=run.user_name,
                before=change.before,
                after=change.after,
            )


def schema_changes(history: TableHistory, paths: list[ValuePath]) -> Iterator[Candidate]:
    for change in history.changes:
        touched = [path for path in paths if _concerns(change, path)]
        undone_at = _undone_at(history, change)
        if reached := first_arrival(touched, change.at, undone_at):
            yield _schema_candidate(change, *reached)
        elif touched and undone_at is None:
            # It has not flowed down, but it may be what keeps the readers from running. And a catalog
            # shows a change only some time after it was made.
            if change.query_id is None:
                candidate = _schema_candidate(change, touched[0], change.at)
                candidate.strength = 0.6
                yield candidate
            elif blocking := [path for path in touched if change.at <= path.horizon]:
                yield _schema_candidate(change, blocking[0], None)


def _undone_at(history: TableHistory, change: SchemaChange) -> datetime | None:
    if change.undone_at is None or change.undone_at > history.until:
        return None
    # A column that is dropped and added again comes back empty, until the table is rebuilt.
    if change.change == "column_dropped" and change.query_id and not history.is_view:
        rebuilt_at = history.replaced_after(change.at)
        return rebuilt_at and max(rebuilt_at, change.undone_at)
    return change.undone_at


def _concerns(change: SchemaChange, path: ValuePath) -> bool:
    if change.column_name is None:
        return True
    names = {change.column_name, *([change.before, change.after] if "renamed" in change.change else [])}
    return not path.rows_only and (path.place.column_name is None or path.place.column_name in names)


def _schema_candidate(change: SchemaChange, path: ValuePath, arrived_at: datetime | None) -> Candidate:
    subject, _, happened = change.change.partition("_")
    seen = "" if change.query_id else " A catalog showed it then; it may have happened earlier."
    return Candidate(
        path,
        "schema_changed",
        change.at,
        arrived_at,
        [("Its type changed." if subject == "type" else f"The {subject} was {happened}.") + seen],
        column=change.column_name,
        query_id=change.query_id,
        user_name=change.user_name,
        before=change.before,
        after=change.after,
        moves_rows=change.column_name is None,
    )
