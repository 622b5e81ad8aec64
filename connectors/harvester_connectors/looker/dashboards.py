"""LookML dashboards, which are YAML."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import yaml

from harvester.errors import HarvesterError
from harvester.records import CHART, Field, Node, Problem, Use
from harvester.settings import MAX_BYTES, MAX_DEPTH
from harvester_connectors.dashboards.naming import Names
from harvester_connectors.looker.nodes import Nodes

Map = dict[str, Any]
# For the names of a model and an explore: the model, and what gives a use its name in the project.
Finder = Callable[[str, str], tuple[Nodes, Callable[[Use], Use]] | None]

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # every value is text
_MOST_ALIASES = 200
_LONGEST_CHAIN = 100
_REFERENCE = re.compile(r"\$\{([\w.]+)\}")
_LOOKERS_OWN = ("system__activity", "i__looker")


def dashboards_in(text: str, name: str) -> list[Map]:
    """Not through `settings.parse_yaml`: Looker writes tags, and takes a key that is given twice."""
    try:
        depth = aliases = 0
        for event in yaml.parse(text, _LOADER):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            aliases += isinstance(event, yaml.AliasEvent)
            if depth > MAX_DEPTH or aliases > _MOST_ALIASES or len(text) > MAX_BYTES:
                raise HarvesterError(f"{name} is too large, too deep or has too many aliases.", "Split it.")
        found = [item for document in yaml.load_all(text, _LOADER) for item in _maps(document)]
    except yaml.YAMLError:
        return [
            {"dashboard": name.rpartition("/")[2].partition(".")[0], "fault": f"{name} is not valid YAML"}
        ]
    return [item for item in found if _text(item, "dashboard")]


def _maps(value: Any) -> list[Map]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


def _text(holder: Map, key: str) -> str:
    return value.strip() if isinstance(value := holder.get(key), str) else ""


def _names(holder: Map, *keys: str) -> list[str]:
    """Of a list, of the keys of a mapping, or of one text."""
    values = ([value] if isinstance(value := holder.get(key), str) else value or () for key in keys)
    return [name.split()[0] for value in values for name in value if isinstance(name, str) and name.strip()]


class Dashboards:
    def __init__(self, given: list[Map], find: Finder) -> None:
        self._given, self._find = given, find
        self._by_name = {_text(dashboard, "dashboard"): dashboard for dashboard in given}
        self._elements: dict[int, dict[object, Map] | None] = {}

    def nodes(self) -> Iterator[Node]:
        for dashboard in self._given:
            name, elements = _text(dashboard, "dashboard"), self._elements_of(dashboard, 0).values()
            if _text(dashboard, "extension") == "required":
                continue
            charts, titles = list[Field](), Names()
            for element in elements:
                title = _text(element, "title") or _text(element, "name") or _text(element, "type") or CHART
                if chart := self._chart(element):
                    uses = tuple(dict.fromkeys(chart[0]))
                    charts.append(Field(titles.unique(title), CHART, title, uses=uses, problem=chart[1]))
            bases = [base for base in _names(dashboard, "extends") if base not in self._by_name]
            lacking = (
                Problem(f"the dashboard {bases[0]} is in no file of the project", "unknown_field")
                if bases
                else None
            )
            problem = Problem(fault) if (fault := _text(dashboard, "fault")) else lacking
            model = next(filter(None, (_text(element, "model") for element in elements)), "")
            yield Node(
                name,
                "dashboard",
                _text(dashboard, "title") or None,
                url=f"/dashboards/{_text(dashboard, 'of') or model}::{name}",
                fields=tuple(charts),
                conditions=(Field("", problem=problem),) if problem else (),
            )

    def _elements_of(self, dashboard: Map, depth: int) -> dict[object, Map]:
        if (known := self._elements.get(id(dashboard))) is not None:
            return known
        if id(dashboard) in self._elements or depth > _LONGEST_CHAIN:
            name = _text(dashboard, "dashboard")
            raise HarvesterError(f"The dashboard {name} is in a cycle of `extends`.", "Remove one of them.")
        self._elements[id(dashboard)] = None
        inherited: dict[object, Map] = {}
        for base in filter(None, map(self._by_name.get, _names(dashboard, "extends"))):
            inherited |= self._elements_of(base, depth + 1)
        own: dict[object, Map] = {}
        for element in _maps(dashboard.get("elements")):
            key = name if (name := _text(element, "name")) and name not in own else id(element)
            own[key] = inherited.get(key, {}) | element
        self._elements[id(dashboard)] = found = inherited | own
        return found

    def _chart(self, element: Map) -> tuple[list[Use], Problem | None] | None:
        queries = _maps(element.get("merged_queries")) or [element] * bool(_text(element, "explore"))
        if not queries:
            return None
        uses, problem = list[Use](), None
        listens = _maps(element.get("listen"))
        for query, listen in zip(queries, [*listens, *[{}] * len(queries)], strict=False):
            model, explore = _text(query, "model"), _text(query, "explore")
            if found := self._find(model, explore):
                nodes, linked = found
                named = list(_used(query, listen))
                uses += (linked(nodes.use(explore, name, transform)) for name, transform in named)
                uses += map(linked, nodes.deciding(explore, [name for name, _ in named]))
                problem = problem or nodes.problem(explore)
            elif model not in _LOOKERS_OWN:
                problem = Problem(
                    f"the model {model or explore} is in no file of the project", "unknown_field"
                )
        return uses, problem


def _used(query: Map, listen: Map) -> Iterator[tuple[str, str]]:
    """Each field of the explore that a query names, also within its custom fields, and what for."""
    given = query.get("dynamic_fields")
    with suppress(ValueError):
        given = json.loads(given) if isinstance(given, str) else given
    custom = {
        _text(one, key): one for one in _maps(given) for key in ("dimension", "measure", "table_calculation")
    }
    filters = [*_names(query, "filters"), *(_text(listen, key) for key in listen)]
    filters += _REFERENCE.findall(_text(query, "filter_expression"))
    waiting = [(name, "identity") for name in _names(query, "fields", "dimensions", "measures", "pivots")]
    waiting += [(name, "filter") for name in filters]
    shown = {name for name, _ in waiting}
    waiting += [(name, "sort") for name in _names(query, "sorts") if name not in shown]
    seen = set()
    for name, transform in waiting:
        if (one := custom.get(name)) is None:
            yield from [(name, transform)] * ("." in name)
        elif name and (name, transform) not in seen:
            seen.add((name, transform))
            flowing = "aggregation" if "measure" in one else "transformation"
            inner = (
                _REFERENCE.findall(_text(one, "expression"))
                + _names(one, "based_on")
                + _names(one, "args")[:1]
            )
            waiting += [(field, transform if transform in ("filter", "sort") else flowing) for field in inner]
            deciding = _REFERENCE.findall(_text(one, "filter_expression")) + _names(one, "filters")
            waiting += [(field, "filter") for field in deciding]
