"""What the page and the Markdown both show, before either decides how it looks."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from harvester.outputs.answers.unused import LEAVES_OUT, saving_text, size, spent
from harvester.outputs.report import wording
from harvester.outputs.report.difference import Piece, difference
from harvester.outputs.report.headlines import MOST_HEADLINES, anchor, has_log, headlines, name_in, remedy_key
from harvester.outputs.report.steps import Step, Steps
from harvester.outputs.report.wording import some, who_and_when
from harvester.phrases import counted, few, minute
from harvester.questions.coverage import OtherGap, Remedy
from harvester.questions.records import Place
from harvester.questions.report.answer import (
    Accepted,
    Anomaly,
    Break,
    Downstream,
    Drift,
    Failure,
    NotMeasured,
    Orphan,
    UntaggedCopy,
    gap_key,
)

_MOST_FINDINGS = 100
_MOST_TABLES = 8
_NO_CATALOG = "Not measured: the lake has no catalog."
_NO_LOG = "Not measured: the lake has no dated log."
_DRIFTS = {
    "added": "has new sources",
    "removed": "lost sources",
    "changed": "is computed differently",
    "view_redefined": "has a new definition",
    "routine_redefined": "has a new body",
    "constant_changed": "has another constant in a filter or join",
}

Item = TypeVar("Item")


@dataclass(frozen=True, slots=True)
class Detail:
    """A labelled line of a card."""

    label: str
    text: str = ""
    code: bool = False
    path: tuple[str, ...] = ()
    pieces: Sequence[Piece] = ()


@dataclass(frozen=True, slots=True)
class Entry:
    """A finding: a card with details, or a row with cells."""

    name: str
    step: Step | None
    says: str = ""
    details: Sequence[Detail] = ()
    cells: tuple[str | int, ...] = ()
    anchor: str = ""
    new: bool = False


@dataclass(frozen=True, slots=True)
class Block:
    """Cards, or with headings a table."""

    total: int
    entries: Sequence[Entry]
    title: str
    headings: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Section:
    anchor: str
    title: str
    about: str
    count: int
    tone: str  # of the count, unless it is zero: bad, warn or plain
    if_none: str
    blocks: list[Block]
    note: str = ""  # what the lists leave out


class Sections:
    def __init__(self, steps: Steps) -> None:
        self._steps, self._report = steps, steps.report
        self._name = partial(name_in, steps.report)
        self._new = steps.report.worse.keys if steps.report.worse.since else set()
        self.headlines = list(headlines(steps.report))
        self._linked = {headline.anchor for headline in self.headlines[:MOST_HEADLINES]}

    def all(self) -> list[Section]:
        return [
            self._breaks(),
            self._failures(),
            self._personal(),
            self._anomalies(),
            self._drift(),
            self._gaps(),
            self._orphans(),
            *([self._accepted()] if self._report.accepted else []),
        ]

    def _block(
        self,
        items: Sequence[Item],
        entry: Callable[[Item], Entry],
        key: Callable[[Item], str] | None = None,
        title: str = "",
        headings: tuple[str, ...] = (),
    ) -> Block:
        """A long list is cut, but keeps what a headline links to."""
        entries, taken = [], set()
        for place, item in enumerate(items):
            own = key(item) if key else ""
            name = anchor(own) if own and own not in taken else ""
            taken.add(own)
            if place < _MOST_FINDINGS or name in self._linked:
                entries.append(replace(entry(item), anchor=name, new=own in self._new))
        return Block(len(items), entries, title, headings)

    def _breaks(self) -> Section:
        block = self._block(self._report.breaks, self._break, lambda cause: cause.key)
        about = "Dropped, renamed or retyped, while something still depends on it."
        none = "Nothing that is known to be in use was dropped, renamed or retyped."
        return Section("breaks", "Breaks", about, block.total, "bad", none, [block])

    def _break(self, cause: Break) -> Entry:
        dependants = [self._name(end.system, end.table_name, end.column_name) for end in cause.dependants]
        details = [
            Detail("When", who_and_when(cause.changed_at, cause.user_name, cause.query_id)),
            Detail("Statement", cause.cascade or "", code=True),
            Detail("Still used by", some([*dependants, *cause.routines]), code=True),
            Detail("Read by", wording.who_read(cause)),
            *_downstream_details(cause.downstream),
        ]
        name = self._name(cause.system, cause.table_name, cause.column_name)
        return Entry(name, self._steps.of_break(cause), wording.what_broke(cause), details)

    def _failures(self) -> Section:
        block = self._block(self._report.failures, self._failure, lambda failure: failure.key)
        about = "Regular writers, dbt's models and tests, and regular readers whose last attempt failed."
        none = "The log shows no regular job failing." if has_log(self._report) else _NO_LOG
        return Section("failures", "Failures", about, block.total, "bad", none, [block])

    def _failure(self, failure: Failure) -> Entry:
        reach = _downstream_details(failure.downstream)
        details = [
            Detail("Error", failure.error or "", code=True),
            _follows(failure),
            Detail("Last failed", who_and_when(failure.last_failed, failure.user_name, failure.query_id)),
            Detail(
                "Failing since", f"{minute(failure.at)} UTC, {failure.times:,} times" * (failure.times > 1)
            ),
            Detail("Last worked", f"{minute(failure.last_worked)} UTC" if failure.last_worked else ""),
            Detail("Also stopped", some(failure.also_stopped), code=True),
            *(detail for detail in reach if failure.kind != "read" or detail.label == "Owners"),
        ]
        place = Place(failure.system, failure.table_name)
        return Entry(self._name(*place), self._steps.why(place), wording.what_failed(failure), details)

    def _personal(self) -> Section:
        report = self._report
        about = "The copies that “harvester audit --tag pii” finds still there, and that have no such tag."
        none = f"No untagged copy of {some(report.personal_tags)} data is known."
        if not report.personal_tags:
            none = "Not measured: no column has a tag such as pii."

        def row(copy: UntaggedCopy) -> Entry:
            name = self._name(copy.system, copy.table_name, copy.column_name, copy.field)
            cells = wording.what_form(copy), copy.tag, copy.source, copy.owner or ""
            return Entry(name, self._steps.of_copy(copy), cells=cells)

        blocks = [
            self._block(
                [copy for copy in report.personal_data if copy.unload == unload],
                row,
                lambda copy: copy.key,
                title,
                (heading, "Form", "Tag", "Comes from", "Owner"),
            )
            for unload, title, heading in (
                (True, "Unloads to files, whose readers no log shows", "Location"),
                (False, "Copies", "Copy"),
            )
        ]
        hidden = wording.what_may_be_hidden(report.personal_gaps)
        note = hidden and f"Gaps may hide more copies: {hidden}."
        return Section(
            "personal-data", "Personal data", about, len(report.personal_data), "bad", none, blocks, note
        )

    def _anomalies(self) -> Section:
        def row(table: NotMeasured) -> Entry:
            cells = tuple("not measured" if lacks else "measured" for lacks in (table.rows, table.timing))
            return Entry(self._name(table.system, table.table_name), None, cells=cells)

        found = self._block(self._report.anomalies, self._anomaly, lambda anomaly: anomaly.key)
        title = "Not measured: under a week of history, or no recent row counts"
        unmeasured = self._block(self._report.not_measured, row, None, title, ("Table", "Rows", "Timing"))
        about = "Loads of an unusual size, tables that are late or left empty, changed constants, slow runs."
        none = "Nothing unusual in the tables that could be measured." if has_log(self._report) else _NO_LOG
        return Section("anomalies", "Anomalies", about, found.total, "warn", none, [found, unmeasured])

    def _anomaly(self, anomaly: Anomaly) -> Entry:
        details = [
            Detail("When", who_and_when(anomaly.at, None, anomaly.query_id) * (anomaly.kind != "late")),
            _follows(anomaly),
            Detail("Also stopped", some(anomaly.also_stopped), code=True),
            *_downstream_details(anomaly.downstream),
        ]
        name = self._name(anomaly.system, anomaly.table_name)
        return Entry(name, self._steps.of_anomaly(anomaly), wording.what_is_unusual(anomaly), details)

    def _drift(self) -> Section:
        report = self._report
        about = f"Edges, views and routines that changed since {minute(report.period_from)} UTC."
        left_out = report.drift_tables_left_out
        note = f"The diff command has {counted(left_out, 'more table')}." * bool(left_out)
        block = self._block(report.drift, self._drifted)
        return Section(
            "drift", "Drift", about, block.total, "plain", "No known lineage changed.", [block], note
        )

    def _drifted(self, line: Drift) -> Entry:
        logic = [Detail("Before", line.before or "", code=True), Detail("After", line.after or "", code=True)]
        if line.change == "constant_changed":
            logic = [Detail("In one of", line.after or "", code=True)]
        elif line.before and line.before == line.after:
            logic = [Detail("Still", line.before, code=True)]
        elif line.before and line.after:
            before, after = difference(line.before, line.after)
            logic = [Detail("Before", pieces=before), Detail("After", pieces=after)]
        details = [
            Detail("When", who_and_when(line.at, line.user_name, line.query_id)),
            *logic,
            Detail("Edges added", some(line.added), code=True),
            Detail("Edges removed", some(line.removed), code=True),
            Detail("Edges changed", some(line.changed), code=True),
        ]
        is_filter = line.change == "changed" and not line.column_name
        says = "filters or joins differently" if is_filter else _DRIFTS[line.change]
        name = self._name(line.system, line.table_name, line.column_name, line.field)
        return Entry(name, self._steps.of_drift(line), says, details)

    def _gaps(self) -> Section:
        report = self._report

        def remedy(one: Remedy) -> Entry:
            place = Place(one.system, one.table_name)
            cells = one.columns, one.reads, one.owner or "", _reason(one), _plain(one.remedy)
            return Entry(self._name(*place), self._steps.upstream(place), cells=cells)

        def gap(one: OtherGap) -> Entry:
            cells = one.count, one.affects, _reason(one), _plain(one.remedy)
            return Entry(
                self._name(one.system, one.table_name or "(unknown)"), self._steps.of_gap(one), cells=cells
            )

        remedies = report.coverage.remedies if report.coverage else ()
        headings = ("Table", "Columns", "Reads", "Owner", "Reason", "Remedy")
        title = "Gaps that the score does not show" if report.coverage else ""
        blocks = [
            self._block(remedies, remedy, remedy_key, "What would win back the most", headings),
            self._block(report.gaps, gap, gap_key, title, ("Table", "Gaps", "In", "Reason", "Remedy")),
        ]
        note = (
            f"The view “gaps” has {report.gaps_not_listed:,} besides: stale, in a development copy, "
            "or in a table whose score they do not decide."
        ) * bool(report.gaps_not_listed)
        none = "None to act on." if note or any(one.kind == "gap" for one in report.accepted) else "No gaps."
        about = "What is not known, and how to mend it."
        return Section("gaps", "Gaps", about, len(remedies) + len(report.gaps), "warn", none, blocks, note)

    def _orphans(self) -> Section:
        orphans, saving = self._report.orphans, self._report.saving

        def row(orphan: Orphan) -> Entry:
            table, names = Place(orphan.system, orphan.table_name), orphan.column_names
            step = self._steps.impact(table._replace(column_name=names[0]) if names else table)
            return Entry(self._name(*table), step, cells=(orphan.owner or "", some(names) or orphan.columns))

        def with_cost(one: Orphan) -> Entry:
            cost = spent(one.credits, one.bytes_billed, one.cost, saving.currency if saving else None)
            return replace(row(one), cells=(one.owner or "", cost, size(one.size_bytes)))

        headings, costs = ("Table", "Owner", "Columns"), ("Table", "Owner", "Cost", "Size")
        blocks = [
            self._block(orphans.unread_tables, with_cost, None, "Tables that nothing needs", costs),
            self._block(orphans.unwritten_tables, row, None, "Tables that nothing writes", headings),
            self._block(orphans.unread_columns, row, None, "Columns that nothing reads", headings),
        ]
        about, note = (
            "Tables with no writer. The log cannot tell what is unused: “harvester unused” says why.",
            "",
        )
        if saving:
            period = f"the log's last {counted(saving.days, 'day')}"
            about = f"Tables with no writer, and what nothing has used in {period}."
            if saving.days < 30:
                about += " That is the whole log, and too short to delete anything by."
            if saved := saving_text(saving):
                about, note = (
                    f"{about} {saved.replace('them off', 'off the tables that nothing needs')}",
                    LEAVES_OUT,
                )
        none = "No orphan is known."
        if not self._report.coverage:
            about, none = "Tables with no writer, and what nothing uses.", _NO_CATALOG
        return Section("orphans", "Orphans", about, sum(b.total for b in blocks), "plain", none, blocks, note)

    def _accepted(self) -> Section:
        def row(one: Accepted) -> Entry:
            name = self._name(one.system, one.table_name, one.column_name)
            return Entry(name, None, cells=(one.kind, one.reason, str(one.expires)))

        soonest = sorted(self._report.accepted, key=lambda one: one.expires)
        block = self._block(soonest, row, None, "", ("Name", "What", "Why", "Until"))
        about = "Known, and left out of the other sections and the alerts until its waiver expires."
        return Section("accepted", "Accepted", about, block.total, "plain", "", [block])


def _follows(effect: Failure | Anomaly) -> Detail:
    if effect.follows == effect.table_name:
        return Detail("Follows from", "This table's finding above")
    return Detail("Follows from", effect.follows or "", code=True)


def _downstream_details(reach: Downstream | None) -> list[Detail]:
    if reach is None:
        return [Detail("Downstream", "Followed for the gravest findings only. “harvester impact” lists it.")]
    return [
        *(Detail("Path", path=path) for path in reach.paths),
        Detail("Downstream", few(reach.tables, _MOST_TABLES) or "None known", code=bool(reach.tables)),
        Detail("Dashboards", some(reach.dashboards)),
        Detail("Gaps may hide", wording.what_may_be_hidden(reach.gaps)),
        Detail("Owners", some(reach.owners)),
    ]


def _reason(gap: Remedy | OtherGap) -> str:
    return gap.reason if gap.detail in (None, "", gap.table_name) else f"{gap.reason}: {gap.detail}"


def _plain(remedy: str | None) -> str:
    """Remedies are written for the terminal, with commands and keys in backticks."""
    return re.sub("`([^`]*)`", r"“\1”", remedy or "")
