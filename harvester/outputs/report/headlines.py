"""The top of the report: what got worse, each with the anchor of its finding."""

import hashlib
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from harvester.outputs.coverage import percent, qualified
from harvester.outputs.report import wording
from harvester.phrases import counted
from harvester.questions.coverage import OtherGap, Remedy
from harvester.questions.records import Place
from harvester.questions.report.answer import Anomaly, Failure, Report, Shortfall, UntaggedCopy, gap_key

MOST_HEADLINES = 50


class Headline(NamedTuple):
    tone: str
    anchor: str
    name: str
    says: str


def anchor(key: str) -> str:
    """The same from one report to the next, so that a link to a finding can be sent."""
    return "f-" + hashlib.sha256(key.encode(errors="replace")).hexdigest()[:12]


def remedy_key(remedy: Remedy | Shortfall) -> str:
    return repr(("remedy", remedy.system, remedy.table_name, remedy.reason))


def name_in(report: Report, system: str | None, table: str, *within: str | None) -> str:
    return qualified(system, Place(system or "", table, *within).name, len(report.systems) > 1)


def has_log(report: Report) -> bool:
    return any(source.newest for source in report.sources)


def headlines(report: Report) -> Iterator[Headline]:
    """The gravest first."""
    name, worse = partial(name_in, report), report.worse
    for source in worse.sources:
        yield Headline("bad", anchor(source.key), source.name, wording.what_ails(source))
    for cause in worse.breaks:
        place = name(cause.system, cause.table_name, cause.column_name)
        yield Headline("bad", anchor(cause.key), place, wording.what_broke(cause))

    def of_job(one: Failure | Anomaly) -> Headline:
        is_grave = isinstance(one, Failure) or (one.is_empty and not one.follows)
        says = wording.what_failed(one) if isinstance(one, Failure) else wording.what_is_unusual(one)
        says = "is late" if one.kind == "late" else says
        return Headline(
            "bad" if is_grave else "warn", anchor(one.key), name(one.system, one.table_name), says
        )

    def of_copy(copy: UntaggedCopy) -> Headline:
        place = name(copy.system, copy.table_name, copy.column_name, copy.field)
        return Headline(
            "warn" if copy.any_column else "bad", anchor(copy.key), place, wording.what_it_holds(copy)
        )

    def of_gap(gap: OtherGap) -> Headline:
        place = name(gap.system, gap.table_name) if gap.table_name else gap.system or "The lake"
        return Headline(
            "warn", anchor(gap_key(gap)), place, f"has {counted(gap.count, 'gap')} ({gap.reason})"
        )

    yield from map(of_job, worse.failures)
    yield from (of_copy(copy) for copy in worse.personal_data if copy.unload)
    yield from (of_job(one) for one in worse.anomalies if not one.follows and one.kind != "slow")
    yield from (of_copy(copy) for copy in worse.personal_data if not copy.unload)
    yield from (of_job(one) for one in worse.anomalies if one.follows or one.kind == "slow")
    yield from _of_measures(report)
    for table in worse.tables:
        says = f"lacks lineage for {counted(table.columns, 'more column')} ({table.reason})"
        yield Headline("warn", anchor(remedy_key(table)), name(table.system, table.table_name), says)
    # Beside a score, one query's unknown name is no news.
    yield from (of_gap(gap) for gap in worse.gaps if gap.affects != "reads" or not report.coverage)


def _of_measures(report: Report) -> Iterator[Headline]:
    before = report.worse.completeness_before
    score = report.coverage.completeness if report.coverage else None
    if not report.has_lineage:
        yield Headline(
            "warn", "sources", "", "The lake has no lineage: no harvested write has a known source"
        )
    if not (report.worse.since or has_log(report)):
        yield Headline("warn", "sources", "", "The lake has no dated log, so no run can be judged")
    if score is None:
        if not report.worse.since or before is not None:
            yield Headline(
                "warn", "completeness", "", "The lake has no catalog, so completeness is not measured"
            )
    elif before is not None and score < before:
        yield Headline("warn", "gaps", "", f"Completeness {wording.fall(before, score)}")
    elif before is None and score < report.target:
        yield Headline("warn", "gaps", "", f"Completeness is under the target of {percent(report.target)}")
