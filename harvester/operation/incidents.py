"""What is worth an alert, and what the alert says."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property, partial

from harvester.lake.reader import Reader
from harvester.outputs.coverage import percent
from harvester.outputs.report import wording
from harvester.outputs.report.wording import name_of, some, who_and_when
from harvester.outputs.terminal import safe_line
from harvester.phrases import counted, few, minute
from harvester.questions.coverage import Tally, coverage
from harvester.questions.report.answer import Anomaly, Break, Downstream, SourceStatus
from harvester.questions.report.causes import anomalies, breaks, downstream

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
    reader: Reader, period: timedelta, sources: Sequence[SourceStatus], columns: Tally, target: float
) -> Iterator[Incident]:
    """The gravest first."""
    for source in sources:
        if source.in_trouble:
            title = f"Source {source.name} {wording.what_ails(source)}"
            yield Incident(source.key, title, partial(_of_source, source))
    broken = breaks(reader)
    for cause in broken:
        what = f"{name_of(cause.system, cause.table_name, cause.column_name)} {wording.what_broke(cause)}"
        yield Incident(cause.key, f"Lineage break: {what}", partial(_of_break, reader, cause, what))
    # A drop is one incident, though it also lowers the score until the catalog has caught up.
    completeness, existing = columns.completeness, columns.total - columns.outdated
    if completeness is not None and existing and columns.covered / existing < target:
        title = f"Lineage completeness is {percent(completeness)}, under the target of {percent(target)}"
        yield Incident("completeness", title, partial(_of_completeness, reader, target))
    for anomaly in anomalies(reader, period, broken)[0]:
        if not anomaly.follows:  # its owners hear of the first cause
            what = f"{anomaly.table_name} {wording.what_is_unusual(anomaly)}"
            yield Incident(anomaly.key, f"Anomaly: {what}", partial(_of_anomaly, reader, anomaly, what))


def _of_source(source: SourceStatus) -> _Details:
    lines = [
        source.error or "",
        f"Last success: {minute(source.last_success)} UTC" if source.last_success else "",
        f"Newest statement: {minute(source.newest)} UTC" if source.newest else "",
        "Its lineage stays as it was. `harvester doctor` checks the source.",
    ]
    return lines, ()


def _of_break(reader: Reader, cause: Break, what: str) -> _Details:
    dependants = [name_of(end.system, end.table_name, end.column_name) for end in cause.dependants]
    lines = [
        f"In {cause.system}, {what}. {who_and_when(cause.changed_at, cause.user_name, cause.query_id)}",
        f"Still used by: {some(dependants)}",
    ]
    return _with_downstream(lines, downstream(reader, cause))


def _of_anomaly(reader: Reader, anomaly: Anomaly, what: str) -> _Details:
    load = who_and_when(anomaly.at, None, anomaly.query_id) if anomaly.kind == "rows" else ""
    return _with_downstream([f"In {anomaly.system}, {what}. {load}".strip()], downstream(reader, anomaly))


def _of_completeness(reader: Reader, target: float) -> _Details:
    measured = coverage(reader, columns=False)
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
    hidden = wording.what_may_be_hidden(reach)
    return [*lines, *paths, tables, hidden and f"Gaps may hide: {hidden}"], reach.owners
