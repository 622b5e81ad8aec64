"""What the page and the Markdown both show, before either decides how it looks."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from harvester.outputs.answers.unused import LEAVES_OUT, saving_text, size, spent
from harvester.outputs.coverage import NO_OWNER, qualified
from harvester.outputs.report import wording
from harvester.outputs.report.wording import some, who_and_when
from harvester.phrases import counted, minute
from harvester.questions.coverage import Remedy
from harvester.questions.records import Place
from harvester.questions.report.answer import Anomaly, Break, Downstream, Drift, Failure, Orphan, Report

MOST_ROWS = 100
_MOST_OWNERS = 25
_NO_CATALOG = "Not measured: the lake has no catalog."

Item = TypeVar("Item")


@dataclass(frozen=True, slots=True)
class Detail:
    """A labelled line of a card."""

    label: str
    text: str = ""
    code: bool = False
    path: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Card:
    name: str
    says: str
    details: list[Detail]
    new: bool = False


@dataclass(frozen=True, slots=True)
class Block:
    """Cards, or a table whose first column is a name."""

    total: int
    title: str = ""
    headings: tuple[str, ...] = ()
    rows: Sequence[tuple[str | int, ...]] = ()
    cards: Sequence[Card] = ()


@dataclass(frozen=True, slots=True)
class Section:
    anchor: str
    title: str
    about: str
    count: int
    tone: str  # of the count, unless it is zero: bad, warn or plain
    if_none: str
    blocks: list[Block]


class Sections:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._new = report.worse.keys if report.worse.since else set()

    def all(self) -> list[Section]:
        return [
            self._breaks(),
            self._failures(),
            self._anomalies(),
            self._drift(),
            self._personal(),
            self._orphans(),
            self._gaps(),
            *([self._accepted()] if self._report.accepted else []),
        ]

    def name(
        self, system: str | None, table_name: str, column_name: str | None = None, field: str | None = None
    ) -> str:
        name = Place(system or "", table_name, column_name, field).name
        return qualified(system, name, len(self._report.systems) > 1)

    def _breaks(self) -> Section:
        found = self._report.breaks
        about = "Dropped, renamed or retyped, while something downstream still depends on it."
        blocks = [_cards(found, self._break_card)]
        none = "Nothing that is in use was dropped, renamed or retyped."
        return Section("breaks", "Breaks", about, len(found), "bad", none, blocks)

    def _break_card(self, cause: Break) -> Card:
        dependants = [self.name(end.system, end.table_name, end.column_name) for end in cause.dependants]
        details = [
            Detail("When", who_and_when(cause.changed_at, cause.user_name, cause.query_id)),
            Detail("Statement", cause.cascade or "", code=True),
            Detail("Still used by", some([*dependants, *cause.routines]), code=True),
            Detail("Read by", wording.who_read(cause)),
            *_downstream_details(cause.downstream),
        ]
        name = self.name(cause.system, cause.table_name, cause.column_name)
        return Card(name, wording.what_broke(cause), details, cause.key in self._new)

    def _failures(self) -> Section:
        found = self._report.failures
        about = "Regular writers, dbt models and regular readers whose last attempt failed."
        blocks = [_cards(found, self._failure_card)]
        return Section("failures", "Failures", about, len(found), "bad", "No regular job is failing.", blocks)

    def _failure_card(self, failure: Failure) -> Card:
        details = [
            Detail("Error", failure.error or "", code=True),
            Detail("When", wording.how_often(failure)),
            Detail("Likely cause", failure.follows or "", code=True),
            *_downstream_details(failure.downstream),
        ]
        name = self.name(failure.system, failure.table_name)
        return Card(name, wording.what_failed(failure), details, failure.key in self._new)

    def _accepted(self) -> Section:
        block = _table(
            "",
            ("Name", "What", "Reason", "Until"),
            self._report.accepted,
            lambda a: (self.name(a.system, a.table_name, a.column_name), a.kind, a.reason, str(a.expires)),
        )
        about = "Known, and left out of the other sections and the alerts until its waiver expires."
        return Section("accepted", "Accepted", about, block.total, "plain", "", [block])

    def _anomalies(self) -> Section:
        found = self._report.anomalies
        about = "Loads far from their table's own 7-day baseline, late tables, and slow runs."
        unmeasured = _table(
            "Not measured: under a week of history, or no recent row counts",
            ("Table", "Rows", "Timing"),
            self._report.not_measured,
            lambda t: (self.name(t.system, t.table_name), _measured(not t.rows), _measured(not t.timing)),
        )
        blocks = [_cards(found, self._anomaly_card), unmeasured]
        none = "Nothing unusual in the tables that could be measured."
        return Section("anomalies", "Anomalies", about, len(found), "warn", none, blocks)

    def _anomaly_card(self, anomaly: Anomaly) -> Card:
        details = [
            Detail(
                "When", who_and_when(anomaly.at, None, anomaly.query_id) if anomaly.kind != "late" else ""
            ),
            Detail("Likely cause", anomaly.follows or "", code=True),
            *_downstream_details(anomaly.downstream),
        ]
        name = self.name(anomaly.system, anomaly.table_name)
        return Card(name, wording.what_is_unusual(anomaly), details, anomaly.key in self._new)

    def _drift(self) -> Section:
        report = self._report
        about = f"Edges, views and routines that changed since {minute(report.period_from)} UTC."
        if report.drift_tables_left_out:
            about += f" The diff command has {counted(report.drift_tables_left_out, 'more table')}."
        blocks = [_cards(report.drift, self._drift_card)]
        return Section("drift", "Drift", about, len(report.drift), "plain", "No lineage changed.", blocks)

    def _drift_card(self, line: Drift) -> Card:
        says = {
            "added": "has new sources",
            "removed": "lost sources",
            "changed": "is computed differently" if line.column_name else "filters or joins differently",
            "view_redefined": "has a new definition",
            "routine_redefined": "has a new body",
            "constant_changed": "has another constant in a filter or join",
        }
        details = [
            Detail("When", who_and_when(line.at, line.user_name, line.query_id)),
            Detail("Before", line.before or "", code=True),
            Detail("After", line.after or "", code=True),
            Detail("Edges added", some(line.added), code=True),
            Detail("Edges removed", some(line.removed), code=True),
            Detail("Edges changed", some(line.changed), code=True),
        ]
        return Card(
            self.name(line.system, line.table_name, line.column_name, line.field), says[line.change], details
        )

    def _personal(self) -> Section:
        report = self._report
        about = "Columns and files that tagged values have reached, and that lack the tag."
        none = f"No untagged copy of {some(report.personal_tags)} data."
        if not report.personal_tags:
            none = "Not measured: no column has a tag such as pii." if report.coverage else _NO_CATALOG
        copies = _table(
            "",
            ("Untagged", "Tag", "Comes from", "Owner"),
            report.personal_data,
            lambda c: (
                self.name(c.system, c.table_name, c.column_name, c.field),
                c.tag,
                c.source,
                c.owner or "",
            ),
        )
        return Section("personal-data", "Personal data", about, copies.total, "bad", none, [copies])

    def _orphans(self) -> Section:
        orphans, saving = self._report.orphans, self._report.saving

        def row(orphan: Orphan) -> tuple[str | int, ...]:
            columns = some(orphan.column_names) if orphan.column_names else orphan.columns
            return self.name(orphan.system, orphan.table_name), orphan.owner or "", columns

        def with_cost(orphan: Orphan) -> tuple[str | int, ...]:
            cost = spent(
                orphan.credits, orphan.bytes_billed, orphan.cost, saving.currency if saving else None
            )
            return *row(orphan), cost, size(orphan.size_bytes)

        headings = ("Table", "Owner", "Columns")
        blocks = [
            _table("Tables that nothing writes", headings, orphans.unwritten_tables, row),
            _table(
                "Tables that nothing needs", (*headings, "Cost", "Size"), orphans.unread_tables, with_cost
            ),
            _table("Columns that nothing reads", headings, orphans.unread_columns, row),
        ]
        about = "Tables with no writer. The log cannot tell what is unused: `harvester unused` says why."
        if saving:
            period = f"the log's last {counted(saving.days, 'day')}"
            about = f"Tables with no writer, and what nothing has used in {period}."
            if saving.days < 30:
                about += " That is the whole log, and too short to delete anything by."
            if saved := saving_text(saving):
                about += f" {saved.replace('them', 'the tables that nothing needs')} {LEAVES_OUT}"
        none = "No orphans." if self._report.coverage else _NO_CATALOG
        return Section("orphans", "Orphans", about, sum(b.total for b in blocks), "plain", none, blocks)

    def _gaps(self) -> Section:
        report = self._report
        remedies = report.coverage.remedies if report.coverage else ()
        headings = ("Table", "Columns", "Reads", "Reason", "Remedy")
        blocks = [
            _table(
                f"{owner}: {counted(sum(r.columns for r in owned), 'column')}",
                headings,
                owned,
                lambda r: (self.name(r.system, r.table_name), r.columns, r.reads, r.reason, _plain(r.remedy)),
                most=MOST_ROWS // 4,
            )
            for owner, owned in _by_owner(remedies)
        ]
        others = _table(
            "Gaps that the score does not show",
            ("Table", "Gaps", "In", "Reason", "Remedy"),
            report.coverage.gaps if report.coverage else (),
            lambda g: (
                self.name(g.system, g.table_name or "(unknown)"),
                g.count,
                g.affects,
                g.reason if g.detail in (None, "", g.table_name) else f"{g.reason}: {g.detail}",
                _plain(g.remedy),
            ),
        )
        about = "What is not known, by owner. Each list starts with what would win back the most."
        count = len(remedies) + others.total
        return Section("gaps", "Gaps", about, count, "warn", "No gaps.", [*blocks, others])


def _by_owner(remedies: Iterable[Remedy]) -> list[tuple[str, list[Remedy]]]:
    groups = defaultdict(list)
    for remedy in remedies:
        groups[remedy.owner or NO_OWNER].append(remedy)
    ranked = [
        (owner, groups[owner])
        for owner in sorted(groups, key=lambda owner: -sum(r.columns for r in groups[owner]))
    ]
    if rest := [remedy for _, owned in ranked[_MOST_OWNERS:] for remedy in owned]:
        return [*ranked[:_MOST_OWNERS], (counted(len(ranked) - _MOST_OWNERS, "other owner"), rest)]
    return ranked


def _downstream_details(downstream: Downstream | None) -> list[Detail]:
    if downstream is None:
        return []
    return [
        *(Detail("Path", path=path) for path in downstream.paths),
        Detail("Downstream", counted(len(downstream.tables), "table") if downstream.tables else "None known"),
        Detail("Dashboards", some(downstream.dashboards)),
        Detail("Gaps may hide", wording.what_may_be_hidden(downstream)),
        Detail("Owners", some(downstream.owners)),
    ]


def _plain(remedy: str | None) -> str:
    """Remedies are written for the terminal, with commands and keys in backticks."""
    return re.sub("`([^`]*)`", r"“\1”", remedy or "")


def _measured(measured: bool) -> str:
    return "measured" if measured else "not measured"


def _cards(items: Sequence[Item], card: Callable[[Item], Card]) -> Block:
    return Block(len(items), cards=[card(item) for item in items[:MOST_ROWS]])


def _table(
    title: str,
    headings: tuple[str, ...],
    items: Sequence[Item],
    row: Callable[[Item], tuple[str | int, ...]],
    most: int = MOST_ROWS,
) -> Block:
    return Block(len(items), title, headings, [row(item) for item in items[:most]])
