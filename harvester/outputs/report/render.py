"""The report's three texts, with the sources' freshness, and completeness with its chart."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from harvester.outputs.coverage import NO_OWNER, percent
from harvester.outputs.report import wording
from harvester.outputs.report.headlines import MOST_HEADLINES, anchor, has_log, name_in
from harvester.outputs.report.sections import Sections
from harvester.outputs.report.steps import GRAPH, Steps
from harvester.outputs.terminal import safe_line, safe_markdown
from harvester.phrases import counted, minute
from harvester.questions.coverage import GroupCoverage
from harvester.questions.report.answer import Report, SourceStatus, TrendPoint

_LONGEST_TEXT = 600
_STEPS = (1, 2, 5, 10, 25)  # between gridlines, in percentage points
_MOST_GRIDLINES = 5


def render(steps: Steps) -> dict[str, str]:
    """By file name."""
    report, sections = steps.report, Sections(steps)
    values = {
        "report": report,
        "coverage": report.coverage,
        "has_log": has_log(report),
        "steps": steps,
        "graph": GRAPH if steps.has_graph else None,
        "worse": sections.headlines,
        "most_headlines": MOST_HEADLINES,
        "breakdowns": breakdowns(report),
        "sections": sections.all(),
        "chart": chart(report.trend, report.target) if report.trend else None,
    }
    page = _environment(autoescape=True, finalize=_for_page)
    markdown = _environment(finalize=_for_markdown)
    return {
        "report.json": json.dumps(report.to_dict(), indent=1) + "\n",
        "report.md": markdown.get_template("report.md.j2").render(values),
        "report.html": page.get_template("report.html.j2").render(values),
    }


def _environment(**options: Any) -> Environment:
    loader = FileSystemLoader(Path(__file__).parent)
    environment = Environment(
        loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, **options
    )
    environment.filters.update(
        percent=percent,
        minute=minute,
        counted=counted,
        freshness=freshness,
        name=_foldable,
        anchor=anchor,
    )
    return environment


def _for_page(value: object) -> object:
    if isinstance(value, Markup | float):
        return value
    return f"{value:,}" if isinstance(value, int) else _shortened(str(value))


def _for_markdown(value: object) -> str:
    return value if isinstance(value, Markup) else safe_markdown(str(_for_page(value)))


def _shortened(text: str) -> str:
    return safe_line(text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…")


def _foldable(name: str) -> Markup:
    """On a narrow screen a name breaks after its dots."""
    return Markup(".<wbr>").join(map(escape, _shortened(name).split(".")))


def freshness(source: SourceStatus) -> str:
    parts = []
    if source.newest:
        old = wording.age(source.lag_seconds or 0)
        parts.append(f"Newest statement {minute(source.newest)} UTC, {old} ago.")
    if source.last_success:
        parts.append(f"Last harvested {minute(source.last_success)} UTC.")
    elif source.status != "manual":
        parts.append("Never harvested.")
    return " ".join([*parts, source.error or ""]).strip()


def breakdowns(report: Report) -> dict[str, list[tuple[str, GroupCoverage]]]:
    if report.coverage is None:
        return {}
    name, coverage = partial(name_in, report), report.coverage
    parts = {}
    if len(coverage.by_system) > 1:
        parts["System"] = [(share.name or "", share) for share in coverage.by_system]
    parts["Schema"] = [
        (name(share.system, share.name or "(no schema)"), share) for share in coverage.by_schema
    ]
    if any(share.name for share in coverage.by_owner):
        parts["Owner"] = [(share.name or NO_OWNER, share) for share in coverage.by_owner]
    return parts


class Mark(NamedTuple):
    x: float
    y: float
    label: str


@dataclass(frozen=True, slots=True)
class Chart:
    points: list[Mark]
    gridlines: list[Mark]
    target: Mark
    first_day: str
    last_day: str


def chart(trend: Sequence[TrendPoint], target: float) -> Chart:
    """Where the marks go, in percent of the chart, so that its text keeps its size on a phone."""
    values = [100 * share for share in (target, *(point.completeness for point in trend))]
    low, high = max(min(values) - 0.5, 0), min(max(values) + 0.5, 100)
    grids = (range(math.floor(low / s) * s, math.ceil(high / s) * s + 1, s) for s in _STEPS)
    lines = next(grid for grid in grids if len(grid) <= _MOST_GRIDLINES)

    def height(value: float) -> float:
        return round(100 * (lines[-1] - value) / (lines[-1] - lines[0]), 2)

    start, span = trend[0].at, trend[-1].at - trend[0].at
    points = [
        Mark(
            round(100 * ((point.at - start) / span if span else (place + 1) / len(trend)), 2),
            height(100 * point.completeness),
            f"{point.at:%Y-%m-%d}: {percent(point.completeness)}",
        )
        for place, point in enumerate(trend)
    ]
    return Chart(
        points,
        [Mark(0, height(line), f"{line}%") for line in lines],
        Mark(0, height(100 * target), f"target {target * 100:g}%"),
        f"{start.day} {start:%b}" if span else "",
        f"{trend[-1].at.day} {trend[-1].at:%b}",
    )
