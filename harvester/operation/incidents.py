"""What is worth an alert, and what the alert says."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property, partial

from msgspec.structs import replace

from harvester.lake.reader import Reader
from harvester.outputs.coverage import percent
from harvester.outputs.report import wording
from harvester.outputs.report.wording import name_of, some, who_and_when
from harvester.outputs.terminal import safe_line
from harvester.phrases import counted, few, minute
from harvester.questions.coverage import Tally, coverage
from harvester.questions.report.accepting import Acceptance
from harvester.questions.report.answer import Anomaly, Break, Downstream, Failure, SourceStatus
from harvester.questions.report.causes import causes, downstream

_MOST_REMEDIES = 3
_MOST_NAMES = 10


_Details = tuple[list[str], Sequence[str]]  # lines and owners


@dataclass(frozen=True, slots=True)
class Message:
    title: str
    body: str
    owners: tuple[str, ...] = ()


@dataclass(frozen=True)
class Incident:
    key: str  # the same for as long as it lasts
    title: str
    details: Callable[[], _Details]  # walks the lineage, so it is called only for an alert that is due
    parts: frozenset[str] = frozenset()  # the keys of what it tells of too, which need no alert later
    attempt: str = ""  # names a failure's latest attempt

    @cached_property
    def message(self) -> Message:
        lines, owners = self.details()
        # The owners come early, since some services cut a long message short.
        first, *rest = filter(None, lines)
        named = [f"Owners: {few(owners, _MOST_NAMES)}"] if owners else []
        return Message(
            safe_line(self.title), "\n".join(map(safe_line, [first, *named, *rest])), tuple(owners)
        )

    @property
    def headline(self) -> Message:
        return Message(safe_line(self.title), safe_line(self.title))


def incidents(
    reader: Reader,
    period: timedelta,
    sources: Sequence[SourceStatus],
    columns: Tally,
    target: float,
    accept: Acceptance,
) -> Iterator[Incident]:
    """The gravest first. What follows from another gets none: its owners hear of the first cause."""
    for source in sources:
        if source.in_trouble:
            title = f"Source {source.name} {wording.what_ails(source)}"
            yield Incident(source.key, title, partial(_of_source, source))
    broken, failed, unusual, _ = causes(reader, period)
    for together in _by_statement(accept.left("break", broken)):
        effects = [one for one in failed if one.follows in {cause.table_name for cause in together}]
        parts = frozenset([*(cause.key for cause in together), *map(_attempt, effects)])
        details = partial(_of_break, reader, together, effects)
        yield Incident(together[0].key, f"Lineage break: {_what_broke(together[0])}", details, parts)
    for failure in accept.left("failure", failed):
        if not failure.follows:
            effects = [one for one in failed if one.follows == failure.table_name]
            what = f"{failure.table_name} {wording.what_failed(failure)}"
            details = partial(_of_failure, reader, failure, what, effects)
            yield Incident(
                failure.key, f"Failure: {what}", details, frozenset(map(_attempt, effects)), _attempt(failure)
            )
    if _falls_short(reader, columns, target, accept):
        score = percent(columns.completeness or 0)
        title = f"Lineage completeness is {score}, under the target of {percent(target)}"
        yield Incident("completeness", title, partial(_of_completeness, reader, target, accept))
    for anomaly in unusual:
        if not anomaly.follows and anomaly.kind != "slow":
            what = f"{anomaly.table_name} {wording.what_is_unusual(anomaly)}"
            parts = frozenset(one.incident for one in unusual if one.follows == anomaly.table_name)
            details = partial(_of_anomaly, reader, anomaly, what)
            yield Incident(anomaly.incident, f"Anomaly: {what}", details, parts)


def _attempt(failure: Failure) -> str:
    return f"{failure.key} {failure.query_id}"


def _by_statement(broken: Sequence[Break]) -> list[list[Break]]:
    """What one statement did, or one catalog showed of a table, is one incident. What it named leads."""
    groups = defaultdict(list)
    for cause in broken:
        groups[cause.system, cause.query_id or (cause.table_name, cause.changed_at)].append(cause)
    return [sorted(group, key=lambda cause: bool(cause.cascade)) for group in groups.values()]


def _falls_short(reader: Reader, columns: Tally, target: float, accept: Acceptance) -> bool:
    # A drop is one incident, though it also lowers the score until the catalog has caught up.
    existing = columns.total - columns.outdated
    if not existing or columns.covered / existing >= target:
        return False
    if not accept:
        return True
    remedies = [r for r in coverage(reader, columns=False).remedies if r.reason != "catalog_outdated"]
    return 1 - sum(remedy.columns for remedy in accept.left("gap", remedies)) / existing < target


def _of_source(source: SourceStatus) -> _Details:
    lines = [
        source.error or "",
        f"Last success: {minute(source.last_success)} UTC" if source.last_success else "",
        f"Newest statement: {minute(source.newest)} UTC" if source.newest else "",
        "Its lineage stays as it was. `harvester doctor` checks the source.",
    ]
    return lines, ()


def _what_broke(cause: Break) -> str:
    return f"{name_of(cause.system, cause.table_name, cause.column_name)} {wording.what_broke(cause)}"


def _of_break(reader: Reader, together: list[Break], effects: list[Failure]) -> _Details:
    cause, *others = together
    ends = (
        name_of(end.system, end.table_name, end.column_name) for one in together for end in one.dependants
    )
    users = some(dict.fromkeys([*ends, *(name for one in together for name in one.routines)]))
    readers = wording.who_read(
        replace(cause, readers=tuple({r.user_name: r for one in together for r in one.readers}.values()))
    )
    when = who_and_when(cause.changed_at, cause.user_name, cause.query_id)
    lines = [
        f"In {cause.system}, {_what_broke(cause)}. {when}",
        f"Statement: {cause.cascade}" if cause.cascade else "",
        f"Also: {some(map(_what_broke, others))}" if others else "",
        users and f"Still used by: {users}",
        readers and f"Read by: {readers}",
        *_failing(effects),
    ]
    reach, *more = (downstream(reader, one) for one in together)
    owners = sorted({owner for one in (reach, *more) for owner in one.owners})
    tables = dict.fromkeys(table for one in (reach, *more) for table in one.tables)
    return _with_downstream(lines, replace(reach, owners=tuple(owners), tables=tuple(tables)))


def _of_failure(reader: Reader, failure: Failure, what: str, effects: list[Failure]) -> _Details:
    lines = [
        f"In {failure.system}, {what}: {failure.error or 'the log gives no error'}",
        wording.how_often(failure),
        _also_stopped(failure),
        *_failing(effects),
    ]
    reach = downstream(reader, failure)
    return _with_downstream(lines, reach) if failure.kind != "read" else (lines, reach.owners)


def _also_stopped(cause: Failure | Anomaly) -> str:
    return f"Also stopped: {few(cause.also_stopped, _MOST_NAMES)}" * bool(cause.also_stopped)


def _failing(effects: list[Failure]) -> list[str]:
    told = (
        f"Failing: {one.table_name} {wording.what_failed(one)}: {one.error or 'no error given'}"
        for one in effects
    )
    return list(told)[:_MOST_REMEDIES]


def _of_anomaly(reader: Reader, anomaly: Anomaly, what: str) -> _Details:
    load = who_and_when(anomaly.at, None, anomaly.query_id) if anomaly.kind != "late" else ""
    lines = [f"In {anomaly.system}, {what}. {load}".strip(), _also_stopped(anomaly)]
    return _with_downstream(lines, downstream(reader, anomaly))


def _of_completeness(reader: Reader, target: float, accept: Acceptance) -> _Details:
    measured = accept.gaps(coverage(reader, columns=False))
    lines = [
        f"{measured.partial + measured.missing:,} of {measured.total:,} columns are partial or missing.",
        "These would raise completeness the most:",
        *(
            f"{remedy.table_name}, {counted(remedy.columns, 'column')}: {remedy.remedy or remedy.reason}"
            for remedy in measured.remedies[:_MOST_REMEDIES]
        ),
    ]
    return lines, [share.name for share in measured.by_owner if share.name and share.completeness < target]


def _with_downstream(lines: list[str], reach: Downstream) -> _Details:
    paths = [f"Path: {wording.ARROW.join(path)}" for path in reach.paths]
    tables = f"Downstream: {few(reach.tables, _MOST_NAMES) or 'none known'}"
    hidden = wording.what_may_be_hidden(reach.gaps)
    dashboards = [f"Dashboards: {few(reach.dashboards, _MOST_NAMES)}"] * bool(reach.dashboards)
    return [*lines, *dashboards, *paths, tables, hidden and f"Gaps may hide: {hidden}"], reach.owners
