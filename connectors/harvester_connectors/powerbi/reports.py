"""A report's pages and visuals, from PBIR's many files or the older single one."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from copy import copy
from typing import Any

from harvester.errors import HarvesterError
from harvester.records import CHART, Field, Node, Problem, Use
from harvester_connectors.dashboards.naming import Names
from harvester_connectors.powerbi.dax import Catalog, Formula
from harvester_connectors.powerbi.documents import Json, parsed, part, parts, text
from harvester_connectors.powerbi.m_values import as_role

REPORT_FILE = re.compile(
    r"(?:Report/)?(?:Layout|report\.json"
    r"|definition/(?:report|reportExtensions|pages/([^/]+)/(?:page|(visuals)/[^/]+/visual))\.json)"
)
_DAMAGED = Field("", problem=Problem("a part of the report is not Power BI's JSON"))
# What a field is used for, by the key that it is under. Formatting may keep a field that has long gone.
_ROLES = {
    "Aggregation": "aggregation",
    "Arithmetic": "transformation",
    **dict.fromkeys(("OrderBy", "sortDefinition"), "sort"),
    **dict.fromkeys(("Where", "filter"), "filter"),
}
_STALE = ("selector", "expansionStates", "cachedFilterDisplayItems", "columnProperties")
_FORMATTING = ("objects", "vcObjects", "visualContainerObjects")


class Report:
    def __init__(self, files: Mapping[str, bytes], catalog: Catalog, path: tuple[str, ...]) -> None:
        """`path` leads its pages' names."""
        self._files, self._catalog, self._path = files, copy(catalog), path
        self.damaged: list[str] = []
        self._names = Names()

    def nodes(self) -> Iterator[Node]:
        single = next((name for name in ("Layout", "report.json") if name in self._files), None)
        is_single = single is not None and not any(name.startswith("definition/") for name in self._files)
        report = self._file(single if single and is_single else "definition/report.json")
        if is_single:
            extensions = parts(self._inner(report, "config"), "modelExtensions")
            pages = [(page, parts(page, "visualContainers")) for page in parts(report, "sections")]
        else:
            extensions, pages = [self._file("definition/reportExtensions.json") or {}], []
        yield from self._measures([one for extension in extensions for one in parts(extension, "entities")])
        filters = self._filters(report)
        if report is None and is_single:
            yield self._node("Report", "dashboard", [], [_DAMAGED])
        for page, visuals in pages or self._pages():
            titles = Names()
            charts = [chart for visual in visuals if (chart := self._chart(visual, titles))]
            title = text(page, "displayName") or text(page, "name") or "Page"
            yield self._node(title, "dashboard", charts, [filters, self._filters(page)])

    def _node(self, title: str, kind: str, fields: list[Field], conditions: list[Field]) -> Node:
        path = (*self._path, self._names.unique(title))
        deciding = tuple(one for one in conditions if one.uses or one.problem)
        return Node(f" {'/'.join(path)}", kind, title, fields=tuple(fields), conditions=deciding, path=path)

    def _file(self, name: str) -> Json | None:
        """None if it is damaged."""
        try:
            return parsed(self._files.get(name, b"{}"), name)
        except HarvesterError:
            self.damaged.append(name)
            return None

    def _inner(self, holder: Json | None, key: str) -> Any:
        """The older format keeps JSON in strings."""
        value = part(holder, key)
        try:
            return parsed(f'{{"": {value}}}', key)[""] if isinstance(value, str) and value else value or {}
        except HarvesterError:
            self.damaged.append(f"the {key} of a page or a visual")
            return None

    def _pages(self) -> Iterator[tuple[Json | None, Iterator[Json | None]]]:
        visuals: dict[str, list[str]] = defaultdict(list)
        for found in map(REPORT_FILE.fullmatch, sorted(self._files)):
            if found and found[1]:
                visuals[found[1]] += [found[0]] * bool(found[2])
        for page, names in visuals.items():
            yield self._file(f"definition/pages/{page}/page.json"), map(self._file, names)

    def _measures(self, entities: list[Json]) -> Iterator[Node]:
        """Those that the report adds to its model."""
        measures = [(text(entity, "name"), one) for entity in entities for one in parts(entity, "measures")]
        if not measures:
            return
        catalog, home = self._catalog, f" {'/'.join((*self._path, 'Report measures'))}"
        named = (one for _, measure in measures for one in parts(measure, "references", "measures"))
        known = {
            text(one, "name").lower(): catalog.use(text(one, "entity"), text(one, "name")) for one in named
        }
        own = {text(one, "name").lower(): Use(home, text(one, "name")) for _, one in measures}
        catalog.measures = known | catalog.measures | own
        fields = [
            Formula(text(one, "expression"), catalog, table).field(text(one, "name"), "measure")
            for table, one in measures
        ]
        yield self._node("Report measures", "table", fields, [])

    def _filters(self, holder: Json | None, shown: Container[tuple[str, str | None]] = ()) -> Field:
        """The pane has a card for each field that is `shown`, whether it filters or not."""
        cards = (
            None
            if holder is None
            else part(holder, "filterConfig", "filters") or self._inner(holder, "filters")
        )
        if cards is None:
            return _DAMAGED
        uses = [use for use in self._uses(cards, "filter", {}) if (use.node, use.field) not in shown]
        uses += self._uses([card.get("filter") for card in parts(cards)], "filter", {})
        return Field("", uses=tuple(dict.fromkeys(uses)))

    def _chart(self, container: Json | None, titles: Names) -> Field | None:
        config = (
            container if container is None or "config" not in container else self._inner(container, "config")
        )
        if config is None:
            return Field(titles.unique("damaged visual"), CHART, problem=_DAMAGED.problem)
        visual = part(config, "visual") or part(config, "singleVisual")
        if not isinstance(visual, dict):
            return None
        data = {key: value for key, value in visual.items() if key not in _FORMATTING}
        uses = list(self._uses(data, "identity", {}))
        shown = dict.fromkeys(use.field or "" for use in uses)
        uses += self._uses(
            [visual.get(key) for key in _FORMATTING], "conditional" if uses else "identity", {}
        )
        filters = self._filters(container, {(use.node, use.field) for use in uses})
        uses += filters.uses
        if not (uses or filters.problem):
            return None
        formats = visual.get("visualContainerObjects") or visual.get("vcObjects")
        title = text(formats, "title", "properties", "text", "expr", "Literal", "Value")[1:-1].replace(
            "''", "'"
        )
        named = ", ".join(list(shown or dict.fromkeys(use.field or "" for use in uses))[:3])
        title = " ".join(title.split()) or f"{text(visual, 'visualType') or CHART} of {named}"
        return Field(
            titles.unique(title), CHART, title, uses=tuple(dict.fromkeys(uses)), problem=filters.problem
        )

    def _uses(self, value: Any, role: str, aliases: Mapping[str, str]) -> Iterator[Use]:
        """`aliases` are the tables of the queries that it is in."""
        if isinstance(value, list):
            for item in value:
                yield from self._uses(item, role, aliases)
        if not isinstance(value, dict):
            return
        if "From" in value:
            aliases = {**aliases, **{text(one, "Name"): text(one, "Entity") for one in parts(value, "From")}}
        if found := _field(value, aliases):
            yield from as_role([self._catalog.use(*found)], role)
            return
        for key, inner in value.items():
            if key not in _STALE and isinstance(inner, list | dict):
                is_flowing = role in ("identity", "transformation", "aggregation")
                yield from self._uses(inner, _ROLES.get(key, role) if is_flowing else role, aliases)


def _field(value: Json, aliases: Mapping[str, str]) -> tuple[str, str] | None:
    """A column, a measure or a level. A level of a date's own hierarchy is found as that date."""
    name = text(value, "Property")
    if "Level" in value:
        level, value = text(value, "Level"), part(value, "Expression", "Hierarchy")
        name = f"{text(value, 'Hierarchy')}.{level}"
    source = part(value, "Expression", "SourceRef") if name else None
    table = source and (text(source, "Entity") or aliases.get(text(source, "Source")))
    return (table, name) if table else None
