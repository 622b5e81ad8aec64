"""Load the history, trace the value, find what happened, and rank it.

Recent ranks before old, direct before indirect, and a cause before its effects.
"""

from datetime import datetime, timedelta

from harvester.lake.reader import Reader
from harvester.questions.dashboards import bi_systems, last_edit
from harvester.questions.gaps import Gap, gaps_in_logs, gaps_upstream
from harvester.questions.long_edits import told_apart
from harvester.questions.places import log_end
from harvester.questions.records import BEGINNING, END, Place, Record, TableKey
from harvester.questions.walk import ANY_COLUMN
from harvester.questions.why.history import LOOKBACK, TableHistory, end_abandoned_edges, load_histories
from harvester.questions.why.logic import body_changes, logic_changes, schema_changes
from harvester.questions.why.paths import Candidate, ValuePaths, trace
from harvester.questions.why.runs import absences, new_writers, repeated_loads, unusual_loads
from harvester.questions.why.tested import failed_tests

_MOST = 10
# How often each is the cause, other things being equal. They lie close together on purpose: the path, the
# timing and what explains what should decide.
_WEIGHTS = {
    "expression_changed": 1.0,
    "source_changed": 1.0,
    "new_writer": 1.0,
    "schema_changed": 0.95,
    "filter_changed": 0.9,
    "join_changed": 0.9,
    "run_failed": 0.9,
    "unusual_rows": 0.85,
    "test_failed": 0.7,
    "routine_changed": 0.6,
    "run_missed": 0.85,
    "run_late": 0.85,
}
_ABSENCES = frozenset({"run_failed", "run_missed", "run_late"})
_INDIRECT = 0.7
_UNCERTAIN = 0.85
_INHERITED = 0.35
_CORROBORATED = 1.1
_DAY = timedelta(days=1)


class Suspect(Record, frozen=True):
    system: str
    table_name: str
    column_name: str | None  # None where the whole table is affected
    field: str | None
    reason: str
    query_id: str | None  # None for a run that never happened, or what only a catalog showed
    at: datetime
    user_name: str | None
    evidence: tuple[str, ...]  # short sentences
    before: str | None
    after: str | None
    path: tuple[str, ...]  # from the suspect down to the value
    indirect: bool
    inherited_from: str | None  # the table of an earlier suspect that explains this one
    score: float  # for ordering only


class Why(Record, frozen=True):
    system: str
    table_name: str
    column_name: str | None
    field: str | None
    at: datetime
    tables_examined: int
    suspects: tuple[Suspect, ...]
    gaps: tuple[Gap, ...]


def why(reader: Reader, place: Place, at: datetime | None = None) -> Why:
    """`at` is when the value was seen; by default, the end of the log, or a later edit of a BI project."""
    tested_by = at or END
    at = at or max(log_end(reader), last_edit(reader, place.system) or BEGINNING)
    at = min(at, reader.as_of or at)
    histories = load_histories(reader, place, at)
    for history in histories.values():
        end_abandoned_edges(history)
    paths = trace(histories, place, at)
    candidates = list(failed_tests(reader, paths, at, tested_by))
    for table, reaching in paths.items():
        for find in (
            new_writers,
            logic_changes,
            body_changes,
            schema_changes,
            unusual_loads,
            repeated_loads,
            absences,
        ):
            candidates.extend(find(histories[table], reaching))
    best = [_suspect(candidate) for candidate in rank(candidates, paths, histories[place.table])[:_MOST]]
    suspects = tuple(told_apart(reader, best, lambda suspect: (suspect.system, suspect.table_name)))
    places = [path.place for reaching in paths.values() for path in reaching]
    gaps = (*gaps_upstream(reader, places, at), *gaps_in_logs(reader, places, at))
    if place.system in (tools := bi_systems(reader)):  # a project's gaps were there before it was harvested
        gaps = tuple(dict.fromkeys((*gaps, *gaps_upstream(reader, [p for p in places if p.system in tools]))))
    return Why(*place, at, len(paths), suspects, gaps)


def _suspect(candidate: Candidate) -> Suspect:
    place = candidate.path.place
    first = Place(place.system, place.table_name, candidate.column, candidate.field)
    return Suspect(
        *first,
        reason=candidate.reason,
        query_id=candidate.query_id,
        at=candidate.at,
        user_name=candidate.user_name,
        evidence=tuple(candidate.evidence),
        before=candidate.before,
        after=candidate.after,
        path=tuple(path.place.name for path in candidate.path.downward()),
        indirect=candidate.path.indirect,
        inherited_from=candidate.cause.path.place.table_name if candidate.cause else None,
        score=round(candidate.score, 3),
    )


def rank(candidates: list[Candidate], paths: ValuePaths, target: TableHistory) -> list[Candidate]:
    """`target` is the history of the table that holds the value."""
    cycle = _cycle(target, paths)
    recent = [
        candidate
        for candidate in candidates
        if _age(candidate, target) <= max(LOOKBACK, cycle) or not candidate.arrived_at
    ]
    for candidate in recent:
        candidate.score = _score(candidate, _age(candidate, target) / cycle)
    suspects = _one_for_each_statement(recent)
    _trace_causes(suspects, paths)
    # A change that has not flowed down is a suspect only if it stopped a run.
    causes = {candidate.cause for candidate in suspects}
    kept = [
        candidate
        for candidate in suspects
        if candidate.arrived_at or candidate.reason in _ABSENCES or candidate in causes
    ]
    return sorted(kept, key=lambda candidate: (-candidate.score, candidate.at, candidate.path.place.name))


def _cycle(target: TableHistory, paths: ValuePaths) -> timedelta:
    """The time in which a suspect's weight halves. A wrong value is noticed in a refresh, or some hours."""
    cadences = [path.history.cadence for path, *_ in paths.values() if not path.history.is_view]
    cadence = (None if target.is_view else target.cadence) or min(filter(None, cadences), default=_DAY)
    return max(cadence, _DAY / 4)


def _age(candidate: Candidate, target: TableHistory) -> timedelta:
    return max(target.until - (candidate.arrived_at or candidate.at), timedelta(0))


def _score(candidate: Candidate, cycles: float) -> float:
    path = candidate.path
    directness = (_INDIRECT if path.indirect else 1) * (_UNCERTAIN if path.marks & ANY_COLUMN else 1)
    # An absence goes on, so it fades more slowly than what happened once.
    fading = 1 + (cycles if candidate.arrived_at else min(cycles, cycles**0.5))
    return _WEIGHTS[candidate.reason] * candidate.strength * directness / fading


def _one_for_each_statement(candidates: list[Candidate]) -> list[Candidate]:
    """What one statement did to a table is one suspect, named for its likeliest cause."""
    merged: dict[object, Candidate] = {}
    for candidate in sorted(candidates, key=_precedence):
        lead = merged.setdefault((candidate.path.place.table, candidate.query_id or candidate.at), candidate)
        if lead is not candidate:
            lead.evidence += [line for line in candidate.evidence if line not in lead.evidence]
            lead.moves_rows |= candidate.moves_rows
            shows = _CORROBORATED if candidate.reason == "unusual_rows" else 1
            lead.score = max(lead.score, candidate.score) * shows
    return list(merged.values())


def _precedence(candidate: Candidate) -> tuple[int, float]:
    return {"new_writer": 0, "schema_changed": 1, "unusual_rows": 3}.get(
        candidate.reason, 2
    ), -candidate.score


def _trace_causes(candidates: list[Candidate], paths: ValuePaths) -> None:
    """Let each first cause stand above the suspects that it explains."""
    feeds = _feeders(paths)
    ordered = sorted(candidates, key=lambda candidate: candidate.at)
    for effect in ordered:
        upstream = _ancestors(effect.path.place.table, feeds)
        causes = [
            cause
            for cause in ordered
            if cause is not effect and cause.path.place.table in upstream and _explains(cause, effect)
        ]
        if causes and (root := _root(max(causes, key=lambda cause: cause.score))) is not effect:
            effect.cause = root
            root.score = max(root.score, effect.score * _CORROBORATED)
    for effect in ordered:
        effect.score *= _INHERITED if effect.cause else 1


def _root(candidate: Candidate) -> Candidate:
    while candidate.cause:
        candidate = candidate.cause
    return candidate


def _feeders(paths: ValuePaths) -> dict[TableKey, set[TableKey]]:
    return {
        table: {edge.source.table for edge in reaching[0].history.lifetimes} & paths.keys()
        for table, reaching in paths.items()
    }


def _ancestors(table: TableKey, feeds: dict[TableKey, set[TableKey]]) -> set[TableKey]:
    found, level = {table}, {table}
    while level := {source for target in level for source in feeds[target]} - found:
        found |= level
    return found


def _explains(cause: Candidate, effect: Candidate) -> bool:
    if cause.at > effect.at:
        return False
    same_table = cause.path.place.table == effect.path.place.table
    if effect.reason in _ABSENCES:
        if cause.reason in (*_ABSENCES, "test_failed"):  # dbt skips what follows a failed test
            return not same_table
        return (
            cause.reason == "schema_changed" and effect.reason == "run_failed" and _just_before(cause, effect)
        )
    if not _just_before(cause, effect):
        return False
    if effect.reason == "unusual_rows":
        if cause.direction not in (0, effect.direction) or (same_table and cause.direction):
            return False
        return cause.moves_rows or (cause.path.indirect and not same_table)
    # Renames, drops and new types pass down through stars and rebuilds.
    return cause.reason == "schema_changed" and effect.reason != "new_writer" and not same_table


def _just_before(cause: Candidate, effect: Candidate) -> bool:
    """Whether the effect came with the first run that could have shown the cause."""
    if cause.arrived_at is not None and cause.arrived_at == effect.arrived_at:
        return True
    history = effect.path.history
    previous = history.last_run(effect.at - (history.cadence or _DAY) / 4)
    return previous is None or cause.at > previous.started_at
