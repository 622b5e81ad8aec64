"""A data source and its fields. Files name a field by an inner name, and people know it by its caption."""

import re
from collections.abc import Iterable, Iterator, Mapping
from xml.etree.ElementTree import Element

from msgspec.structs import replace

from harvester.records import Field, Node, Problem, Use
from harvester_connectors.dashboards.naming import Names
from harvester_connectors.tableau.formulas import Transform, mentions, parts_of, renamed
from harvester_connectors.tableau.relations import Relations, join_formula

PARAMETERS = "Parameters"
PUBLISHED = "published"  # the name by which a workbook asks a data source's own file for its node
_GENERATED = re.compile(r":Measure Names|Multiple Values|(?:Latitude|Longitude|Geometry) \(generated\)")
_INSTANCE = re.compile(r"(\w+:.+):[noq]k(?::\d+)?")  # pcto:sum:Sales:qk
_AGGREGATES = {"sum", "avg", "cnt", "ctd", "min", "max", "med", "attr", "std", "stp", "var", "vrp", "clct"}


def published_project(name: str) -> str:
    """As the server spells a source in URLs. The ending keeps it apart from a workbook of the same name."""
    plain = re.sub(r"[^\w-]", "", name.replace(".", "_"))
    return f"{plain} (published)"


def inner_name(element: Element, attribute: str = "name") -> str:
    return parts_of(element.get(attribute, ""))[-1]


class Source:
    def __init__(
        self, element: Element, name: str, others: Mapping[str, "Source"], used: Iterable[Element] = ()
    ) -> None:
        """`used` are the worksheets' lists of its fields, where a formula typed on a shelf is defined."""
        self.name, self._element, self._others = name, element, others
        proxy = element.find("connection[@class='sqlproxy']")
        self.published = None if proxy is None else published_project(proxy.get("dbname", ""))
        self._relations = Relations(Element("") if self.published else element, name)
        self._stored = self._stored_columns()
        self._defined = {
            inner_name(one): one for one in (*element.iterfind("column"), *element.iterfind("group"))
        }
        self._instances: dict[str, str] = {}
        for holder in (element, *used):
            self._instances |= {
                inner_name(i): inner_name(i, "column") for i in holder.iterfind("column-instance")
            }
            for column in holder.iterfind("column"):
                self._defined.setdefault(inner_name(column), column)
        self._has_records = bool(self._stored)
        self._names = self._captions()
        self._fields: dict[str, Field] = {}

    def _stored_columns(self) -> dict[str, Use]:
        element, step = self._element, self._relations.step
        found = {
            parts_of(local)[-1]: (
                parts_of(one.findtext("parent-name", ""))[-1],
                one.findtext("remote-name", ""),
            )
            for one in element.iterfind("connection/metadata-records/metadata-record")
            if (local := one.findtext("local-name")) and one.get("class") != "capability"
        }
        for one in element.iterfind("connection/cols/map"):
            parts = parts_of(one.get("value", ""))
            found[inner_name(one, "key")] = parts[0], parts[-1]
        if self.published:
            names = (
                *found,
                *(inner_name(c, "column") for c in element.iterfind("connection/calculations/*")),
            )
            return {name: Use(PUBLISHED, name, project=self.published) for name in names}
        steps, tops = self._relations.steps, self._relations.tops
        only = tops[0] if len(tops) == 1 else ""
        return {
            name: Use(step(alias) if step(alias) in steps else only, column)
            for name, (alias, column) in found.items()
        }

    def _captions(self) -> dict[str, str]:
        """By inner name, of each field that exists."""
        names, taken = {}, Names(key=str)  # ID and id are two fields
        for name in {**self._defined, **self._stored}:
            one = self._defined.get(name, Element("column"))
            is_made = (
                one.tag == "group" or one.find("calculation") is not None or one.get("datatype") == "table"
            )
            # Tableau keeps the settings of a column that is long gone.
            is_gone = self._has_records and not (is_made or self.published or name in self._stored)
            if (
                is_gone
                or _GENERATED.fullmatch(name)
                or (one.tag == "group" and "user:auto-column" in one.attrib)
            ):
                continue
            # The caption of a formula typed on a shelf is that formula, with its values.
            caption = ("user:unnamed" not in one.attrib and one.get("caption")) or name
            names[name] = taken.unique(caption + " (Count)" * (one.get("datatype") == "table"), name)
        return names

    def uses(self, parts: tuple[str, ...], transform: Transform, depth: int = 0) -> Iterator[Use]:
        """The fields behind a name in a formula, a filter or a shelf."""
        source = self._others.get(parts[0], self) if len(parts) > 1 else self
        name = parts[-1]
        if name not in source._defined and name not in source._stored:
            name, steps = source._column_of(name)
            transform = "aggregation" if transform == "identity" and steps & _AGGREGATES else transform
        parameters = self._others.get(PARAMETERS)
        if parameters and name not in source._names and name in parameters._defined:
            source = parameters
        one = source._defined.get(name)
        if source is parameters or parts[:-1] == (PARAMETERS,):
            lists = (
                (one.get(key) for key in ("source-field", "default-value-field")) if one is not None else ()
            )
            for listed in filter(None, lists if not depth else ()):
                yield from self.uses(parts_of(listed), transform, depth + 1)
        elif name in source._names:
            yield Use(source.name, source._names[name], transform)
        elif one is not None and one.tag == "group" and not depth:  # made for an action or a selection
            yield from source.filter_uses(one, transform, depth + 1)
        elif not _GENERATED.fullmatch(name):
            is_elsewhere = source is self and len(parts) == 2 and parts[0] not in self._others
            yield Use(parts[0] if is_elsewhere else source.name, name, transform)

    def _column_of(self, instance: str) -> tuple[str, set[str]]:
        """The field of `sum:Sales:qk`, and what is done to it."""
        found = _INSTANCE.fullmatch(instance := instance.replace("\\%", "%"))  # as it is among values
        words = found[1].split(":", 8) if found else [instance]
        endings = (":".join(words[place:]) for place in range(1, len(words)))
        name = self._instances.get(instance) or next((e for e in endings if e in self._names), words[-1])
        return name, set(words[: -1 - name.count(":")])

    def filter_uses(self, element: Element, transform: Transform, depth: int = 0) -> Iterator[Use]:
        """Of a set or a filter. Its members are values, and are not read."""
        for one in element.iter():
            for key in ("column", "level", "field", "expression"):
                for found in mentions(one.get(key, "")):
                    yield from self.uses(found.parts, transform, depth) if found.parts else ()

    def formula_uses(self, formula: str, in_join: bool = False) -> tuple[Use, ...]:
        uses: list[Use] = []
        for parts, transform, sql in dict.fromkeys(mentions(formula, self._names)):
            if sql is not None:
                uses.append(replace(self._relations.passed_through(sql), transform=transform))
            elif in_join and len(parts) == 2 and parts[0] != PARAMETERS:
                uses.append(Use(self._relations.step(parts[0]), parts[1], transform))
            elif in_join and parts[-1] in self._stored:
                uses.append(replace(self._stored[parts[-1]], transform=transform))
            else:
                uses += self.uses(parts, transform)
        return tuple(dict.fromkeys(uses))

    def nodes(self) -> list[Node]:
        """Itself, and then its steps."""
        self._fields = {name: replace(self._field(name), key=name) for name in self._names}
        fields = tuple(self._fields.values())
        conditions = tuple(self._conditions())
        own = Node(
            self.name, "data_source", fields=fields, inputs=self._relations.tops, conditions=conditions
        )
        return [own, *self._relations.steps.values()]

    def made_of(self, name: str) -> tuple[Use, ...]:
        """Known once `nodes` has run."""
        return self._fields[name].uses if name in self._fields else ()

    def _field(self, name: str) -> Field:
        caption, one = self._names[name], self._defined.get(name, Element("column"))
        calculation, tops = one.find("calculation"), self._relations.tops
        stored = self._stored.get(name)
        if stored and stored.node and (self.published or calculation is None):
            return Field(caption, uses=(stored,))
        if one.tag == "group":
            return Field(caption, "set", uses=tuple(dict.fromkeys(self.filter_uses(one, "transformation"))))
        if one.get("datatype") == "table" or one.get("user:auto-column") == "numrec":
            rows = [Use(step, None, "aggregation") for step in self._relations.of_object(name)]
            rows += [Use(PUBLISHED, None, "aggregation", self.published)] if self.published else []
            return Field(caption, "measure", uses=tuple(rows))
        if calculation is not None:
            formula = calculation.get("formula") or calculation.get("column", "")
            uses, formula = self.formula_uses(formula), renamed(formula, self._shown)
            if calculation.get("class", "tableau") == "tableau":
                return Field(caption, "calculated_field", uses=uses, formula=formula, language="tableau")
            kind = "bin" if calculation.get("class") == "bin" else "group"
            return Field(caption, kind, uses=tuple(replace(use, transform="transformation") for use in uses))
        if self.published:
            return Field(caption, uses=(Use(PUBLISHED, name, project=self.published),))
        if len(tops) == 1:
            return Field(caption, uses=(Use(tops[0], name),))
        problem = Problem("the file does not say which table has it", "ambiguous_column")
        return Field(caption, uses=tuple(Use(step) for step in tops), problem=problem)

    def _shown(self, parts: tuple[str, ...]) -> tuple[str, ...]:
        """A name in a formula, as Tableau's editor shows it."""
        source = self._others.get(parts[0], self) if len(parts) > 1 else self
        caption = source._names.get(parts[-1], parts[-1])
        return (caption,) if source is self else (source.name, caption)

    def _conditions(self) -> Iterator[Field]:
        related = self._element.iterfind("object-graph/relationships/relationship/expression")
        for formula in map(join_formula, (*self._relations.joins, *related)):
            uses = tuple(replace(use, transform="join") for use in self.formula_uses(formula, in_join=True))
            yield Field("", "join", uses=uses, formula=formula, language="tableau")
        for path in ("filter", "extract[@enabled='true']/filter"):
            for one in self._element.iterfind(path):
                yield Field("", uses=tuple(dict.fromkeys(self.filter_uses(one, "filter"))))
