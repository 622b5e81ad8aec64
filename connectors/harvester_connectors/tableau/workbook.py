"""A workbook's worksheets and dashboards, or a data source's own file, as a project."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from xml.etree.ElementTree import Element

from msgspec.structs import replace

from harvester.errors import HarvesterError
from harvester.records import CHART, Field, Node, Project, Use
from harvester_connectors.dashboards.naming import Names
from harvester_connectors.tableau.document import read_document
from harvester_connectors.tableau.formulas import NAME, Transform, parts_of
from harvester_connectors.tableau.sources import (
    PARAMETERS,
    PUBLISHED,
    Source,
    inner_name,
    published_project,
)

_TOOL = "tableau"
# Formats and the order of members outlive the fields that they were set for.
_UNUSED = ("datasource-dependencies", "style", "dictionary", "tooltip-style", "repository-location")
_DECIDING: dict[str, Transform] = {
    **dict.fromkeys(("filter", "slices"), "filter"),
    **dict.fromkeys(("sort", "computed-sort", "manual-sort", "alphabetic-sort", "natural-sort"), "sort"),
    "shelf-sorts": "sort",
}
_NAMES = re.compile(rf"({NAME.pattern})|\[.*", re.DOTALL)  # a bracket that never ends is searched only once
_MOST_COPIED = 1_000_000  # a sheet is given again for each view that shows it
_TOOLTIP_SHEET = re.compile(r'<Sheet name="([^"]*)"')


def read_project(path: Path) -> Project:
    root = read_document(path)
    return _workbook(root, path.stem) if root.tag == "workbook" else _data_source(root, path.stem)


def _data_source(root: Element, stem: str) -> Project:
    sources: dict[str, Source] = {}
    for parameters in root.iterfind(f"datasource-dependencies[@datasource='{PARAMETERS}']"):
        sources[PARAMETERS] = Source(parameters, PARAMETERS, sources)
    source = sources[root.get("formatted-name") or root.get("name", "")] = Source(root, PUBLISHED, sources)
    own, *steps = source.nodes()
    known_as = next((place.get("id") for place in root.iterfind("repository-location")), None) or stem
    # One that only points to a published source must not take the place of that.
    name = f"{stem} (connection)" if source.published else published_project(known_as)
    return Project(_TOOL, name, (replace(own, path=(stem,)), *steps))


def _workbook(root: Element, name: str) -> Project:
    sheets = {one.get("name", ""): one for one in root.iterfind("worksheets/worksheet")}
    boards = {one.get("name", ""): one for one in root.iterfind("dashboards/dashboard")}
    used = defaultdict(list)
    for listed in root.iterfind("worksheets/worksheet/table/view/datasource-dependencies"):
        used[listed.get("datasource")].append(listed)
    sources: dict[str, Source] = {}
    taken = Names([*sheets, *boards])
    for one in root.iterfind("datasources/datasource"):
        key = one.get("name", "")
        sources[key] = Source(one, taken.unique(_title(one), "data source"), sources, used[key])
    nodes = [node for key, source in sources.items() if key != PARAMETERS for node in source.nodes()]
    mappings = root.iterfind("datasource-relationships/datasource-relationship/column-mapping/map")
    links = {parts_of(name) for one in mappings for name in one.attrib.values()}
    charts = {
        title: Field(title, CHART, uses=_chart_uses(one, sources, links)) for title, one in sheets.items()
    }
    return Project(_TOOL, name, (*nodes, *_views(name, sheets | boards, charts)))


def _views(workbook: str, views: Mapping[str, Element], charts: Mapping[str, Field]) -> Iterator[Node]:
    """Dashboards and stories, and then the sheets that are on none."""
    parts = {title: [part for part in _parts(one) if part in views] for title, one in views.items()}
    placed, copied = set[str](), 0
    for title, view in sorted(views.items(), key=lambda pair: pair[1].tag):
        if view.tag == "dashboard" or title not in placed:
            reached = _reached(title, parts)
            shown = tuple(charts[one] for one in reached if one in charts)
            placed.update(reached if view.tag == "dashboard" else ())
            copied += sum(len(parts[one]) for one in reached) + sum(len(chart.uses) for chart in shown)
            if copied > _MOST_COPIED:
                raise HarvesterError(
                    f"The views of {workbook} show over {_MOST_COPIED:,} fields.", "Split it."
                )
            yield Node(title, view.tag, url=_url(view), fields=shown)


def _title(source: Element) -> str:
    """Tableau may have made it from the server's name."""
    title = source.get("caption") or source.get("name") or "Data source"
    for connection in source.iter("connection"):
        if "." in (server := connection.get("server", "")):
            title = title.replace(server, "server")
    return title


def _parts(view: Element) -> Iterator[str]:
    """The sheets of a dashboard, of a story, and in a tooltip."""
    yield from (zone.get("name", "") for zone in view.iter("zone"))
    yield from (point.get("captured-sheet", "") for point in view.iter("story-point"))
    for tooltip in view.iter("customized-tooltip"):
        yield from _TOOLTIP_SHEET.findall("".join(tooltip.itertext()))


def _reached(title: str, parts: Mapping[str, list[str]]) -> list[str]:
    reached, seen = [title], {title}
    for view in reached:
        reached += [part for part in dict.fromkeys(parts[view]) if part not in seen]
        seen.update(parts[view])
    return reached


def _url(view: Element) -> str | None:
    """Only a view that was published has a place: /t/site/workbooks/Sales and Overview."""
    for place in view.iterfind("repository-location"):
        site, found, workbook = place.get("path", "").partition("/workbooks/")
        if found and not place.get("id", "0").isdigit():
            return f"{site}/views/{workbook}/{place.get('id')}"
    return None


def _chart_uses(
    sheet: Element, sources: Mapping[str, Source], links: set[tuple[str, ...]]
) -> tuple[Use, ...]:
    """What is on its shelves, and what else it lists that no formula accounts for."""
    uses = dict.fromkeys(_shelved(sheet, sources, "identity"))
    lists = [(one, one.get("datasource", "")) for one in sheet.iterfind("table/view/datasource-dependencies")]
    lists = [(one, key) for one, key in lists if key in sources and key != PARAMETERS]
    inner = [
        use
        for listed, key in lists
        for column in listed.iterfind("column")
        for use in sources[key].made_of(inner_name(column))
    ]
    on_shelves = {(use.node, use.field) for use in uses}
    in_formulas = {(use.node, use.field) for use in inner}
    for listed, key in lists:
        for tag, known in (("column-instance", on_shelves), ("column", in_formulas)):
            for one in listed.iterfind(tag):
                name = (key, inner_name(one))
                for use in sources[key].uses(name, "join" if name in links else "identity"):
                    if (use.node, use.field) not in known and (use.node, use.field) not in on_shelves:
                        uses[use] = None
                        on_shelves.add((use.node, use.field))
    return tuple(uses)


def _shelved(element: Element, sources: Mapping[str, Source], transform: Transform) -> Iterator[Use]:
    if element.tag in _UNUSED:
        return
    # A filter on the measures' names is the list of those that are shown.
    if not element.get("column", "").endswith("[:Measure Names]"):
        transform = _DECIDING.get(element.tag, transform)
        if element.tag == "filter" and (source := sources.get(parts_of(element.get("column", ""))[0])):
            yield from source.filter_uses(element, transform)
            return
    for text in (element.text or "", *element.attrib.values()):
        for parts in map(parts_of, _NAMES.findall(text) if "].[" in text else ()):
            if len(parts) > 1 and parts[0] in sources:
                yield from sources[parts[0]].uses(parts, transform)
    for inner in element:
        yield from _shelved(inner, sources, transform)
