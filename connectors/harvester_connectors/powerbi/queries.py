"""Running a model's queries with no data, to learn their steps."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from harvester.records import Field, Problem
from harvester_connectors.powerbi.kql import kql_rows
from harvester_connectors.powerbi.m_syntax import Tree, Unreadable, parse
from harvester_connectors.powerbi.m_values import HOLE, Computed, Function, Place, Row, Rows, as_role, written
from harvester_connectors.powerbi.sources import connect, navigate, query_step
from harvester_connectors.powerbi.steps import Steps

# Libraries that reach no warehouse: they work on their arguments, or read files and pages.
_LIBRARY = re.compile(
    r"#[a-z]+$|(?:Text|Number|Logical|Date|DateTime|DateTimeZone|Time|Duration|List|Record|Value|Type|Binary"
    r"|BinaryFormat|Byte|Int\d+|Single|Double|Decimal|Currency|Percentage|Character|Guid|Uri|Lines|Splitter"
    r"|Combiner|Comparer|Replacer|Function|Error|Diagnostics|Json|Csv|Xml|Excel|Parquet|Pdf|Html|File|Folder|Web"
    r"|SharePoint|GoogleSheets|AzureStorage|Hdfs)\."
)
_QUALIFIED = re.compile(r"[A-Z]\w*\.[A-Z]\w*|#[a-z]+")
_TOTALS = re.compile(
    r"List\.(?:Sum|Average|Min|Max|Median|Mode|Count|NonNullCount|Product|StandardDeviation)"
)
_UNCHANGED = ("Value.ReplaceType", "Value.ReplaceMetadata", "List.Buffer")
_ON_TEXT: dict[str, Any] = {
    "Text.From": lambda value, *_: str(value) if type(value) is int else value + "",
    "Number.ToText": lambda value: str(value + 0),
    "Text.Upper": str.upper,
    "Text.Lower": str.lower,
    "Text.Proper": str.title,
    "Text.Trim": str.strip,
}
_WORKING = object()


class _Scope:
    """Names are worked out when first asked for, since one may refer to a later one."""

    def __init__(self, trees: Mapping[str, Tree], outer: "_Scope | None", **values: Any) -> None:
        self.trees, self.outer, self.values = trees, outer, values


class Queries:
    def __init__(self, texts: Mapping[str, str], connections: Mapping[str, Place]) -> None:
        self.steps = Steps()
        self._top = _Scope({name: ("text", text) for name, text in texts.items()}, None)
        self._top.values.update(connections)
        self._running: set[int] = set()

    def named(self, name: str) -> Any:
        return self._guarded(("name", name))

    def step(self, query: Tree) -> str:
        """The step that a query ends with. It is given by `name` or as `text`."""
        return self.steps.rows(self._guarded(("call", ("name", "Table.Buffer"), [query]))).step

    def _guarded(self, tree: Tree) -> Any:
        try:
            return self._value(tree, self._top)
        except (Unreadable, RecursionError):
            return Computed(problem=Problem("its query takes too much work", "too_complex"))
        finally:
            self.steps.fuel = max(self.steps.fuel, 0) + 1000

    def _text(self, text: str) -> Any:
        self.steps.fuel += 10 * len(text)
        try:
            tree = parse(text)
        except Unreadable:
            return Computed(problem=Problem("a query cannot be read as M"))
        found = self._value(tree, self._top)
        return Computed() if found is None else found  # a template's parameter, which is asked for later

    def _name(self, name: str, scope: _Scope | None) -> Any:
        is_circular = False
        while scope:
            if name in scope.trees and name not in scope.values:
                scope.values[name] = _WORKING
                try:
                    found = self._value(scope.trees[name], scope)
                finally:
                    del scope.values[name]
                scope.values[name] = found
            if name in scope.values:
                if scope.values[name] is not _WORKING:
                    return scope.values[name]
                is_circular = True  # in `Orders = Orders`, the second is one from further out
            scope = scope.outer
        if _QUALIFIED.fullmatch(name):
            return Function(
                lambda *given: self._library(name, list(given)) if given else Computed(), f"{name}(_)"
            )
        # It goes unnamed, since a data source is often named after its host.
        return Computed(
            problem=Problem("a query refers to " + ("itself" if is_circular else "one that is missing"))
        )

    def _value(self, tree: Tree, scope: _Scope) -> Any:
        self.steps.spend()
        match tree:
            case ("constant", value):
                return value
            case ("name", name):
                return self._name(name, scope)
            case ("text", text):
                return self._text(text)
            case ("list", items):
                return [self._value(item, scope) for item in items]
            case ("let" | "record", trees, *body):
                inner = _Scope(trees, scope)
                values = {name: self._name(name, inner) for name in trees}  # in order, so none nests deep
                return self._value(body[0], inner) if body else values
            case ("function", _, _, formula):
                return Function(partial(self._run, tree, scope), formula)
            case ("call", ("name", name), arguments) if _QUALIFIED.fullmatch(name) and not arguments:
                return self._library(name, [])
            case ("call", function, arguments):
                return self._call(
                    self._value(function, scope), [self._value(one, scope) for one in arguments]
                )
            case ("field", of, name):
                return self._field(self._value(of, scope), name)
            case ("item", of, key):
                return self._item(self._value(of, scope), self._value(key, scope))
            case ("if", test, first, second):
                return self._either(self._value(test, scope), first, second, scope)
            case ("operators", first, chain):
                value = self._value(first, scope)
                for operator, operand in chain:
                    value = self._operate(operator, value, self._value(operand, scope))
                return value
        return Computed()

    def _run(self, function: Tree, scope: _Scope, *arguments: Any) -> Any:
        _, names, body, _ = function
        if id(function) in self._running:
            found = self.steps.computed(list(arguments))
            return Computed(found.uses, Problem("a function calls itself") if found.uses else None)
        inner = _Scope({}, scope)
        inner.values = dict.fromkeys(names, None if arguments else Computed()) | dict(
            zip(names, arguments, strict=False)
        )
        self._running.add(id(function))
        try:
            return self._value(body, inner)
        finally:
            self._running.remove(id(function))

    def _mixed(self, *values: Any, role: str = "transformation") -> Computed:
        found = self.steps.computed(list(values))
        return Computed(as_role(found.uses, role), found.problem)

    def _call(self, function: Any, arguments: list[Any]) -> Any:
        if isinstance(function, Function):
            return function.call(*arguments)
        if isinstance(function, Place) and function.function.endswith(".Query") and arguments:
            return self._native(function, arguments[0])
        if isinstance(function, Place):
            # It is a view with parameters: its columns are known, and what lies behind them is not.
            unseen = Field("", problem=Problem("it calls a function of the database", "sources_unknown"))
            return self.steps.after(self.steps.rows(function), conditions=[unseen])
        return self._mixed(function, arguments)

    def _library(self, name: str, arguments: list[Any]) -> Any:
        first, second = (*arguments, None, None)[:2]
        if name.startswith("Table."):
            return self.steps.apply(name, arguments)
        if name == "Value.NativeQuery" and isinstance(first, Place):
            return self._native(first, second)
        if name in _UNCHANGED:
            return first
        if name in ("Record.Field", "Record.FieldOrDefault") and isinstance(second, str):
            return self._field(first, second)
        if name == "Expression.Evaluate":
            return Computed(problem=Problem("a query is built at each refresh", "dynamic_sql"))
        if _LIBRARY.match(name):
            known = self._text_function(name, arguments)
            role = "aggregation" if _TOTALS.fullmatch(name) else "transformation"
            return self._mixed(arguments, role=role) if known is None else known
        found = self.steps.computed(arguments)
        if any(use.field is None for use in found.uses):
            return self.steps.unknown(f"a step uses {name}", found)
        place, query = connect(name, arguments)
        return place if query is None else self._native(place, query)

    def _native(self, place: Place, query: Any) -> Rows:
        if place.connection.dialect == "kusto":
            return kql_rows(written(query), place, self.steps)
        return Rows(self.steps.add(query_step(place, query)))

    def _text_function(self, name: str, arguments: list[Any]) -> Any:
        """Names and SQL are often put together from parameters and lists."""
        match name, arguments:
            case "List.Transform", [list(items), Function() as function] if items:
                return [function.call(item) for item in items]
            case "List.Zip", [list(lists)] if lists and all(isinstance(one, list) for one in lists):
                self.steps.spend(sum(map(len, lists)))
                is_even = len(set(map(len, lists))) == 1
                return [list(row) for row in zip(*lists, strict=True)] if is_even else None
            case "Text.Combine", [list(items), *rest] if items:
                pieces = [piece for item in items if item is not None for piece in (*rest[:1], item)]
                return self._joined(pieces[len(rest[:1]) :])
            case "Text.Replace", [str(whole) | Computed(text=whole), str(old), new] if old and whole != HOLE:
                self.steps.spend(whole.count(old))
                found = self._joined([piece for part in whole.split(old) for piece in (new, part)][1:])
                return (
                    found
                    if isinstance(arguments[0], str)
                    else replace(self._mixed(arguments), text=written(found))
                )
        try:
            return _ON_TEXT[name](*arguments)
        except (KeyError, TypeError):
            return None

    def _joined(self, pieces: list[Any]) -> Any:
        self.steps.spend(sum(len(written(piece)) for piece in pieces) // 200)
        text = "".join(map(written, pieces))
        return (
            text if all(isinstance(one, str) for one in pieces) else replace(self._mixed(pieces), text=text)
        )

    def _field(self, of: Any, name: str) -> Any:
        if isinstance(of, dict):
            return of.get(name)
        if isinstance(of, Place) and name == "Data":
            return of
        if isinstance(of, Place | Rows | Row):
            return self.steps.column(of.of if isinstance(of, Row) else self.steps.rows(of), name)
        return self._mixed(of)

    def _item(self, of: Any, key: Any) -> Any:
        if isinstance(of, list) and isinstance(key, int) and key < len(of):
            return of[key]
        if isinstance(of, Place) and isinstance(key, dict) and not of.is_table:
            return navigate(of, key)
        if isinstance(of, Place | Rows):
            rows = self.steps.rows(of)
            keys = [self.steps.column(rows, name) for name in key] if isinstance(key, dict) else []
            return Row(self.steps.after(rows, conditions=[self.steps.field("", [key, keys], role="filter")]))
        return self._mixed(of, self._mixed(key, role="conditional"))

    def _either(self, test: Any, first: Tree, second: Tree, scope: _Scope) -> Any:
        if isinstance(test, bool):
            return self._value(first if test else second, scope)
        values = [value for tree in (first, second) if (value := self._value(tree, scope)) is not None]
        decides = self._mixed(test, role="conditional")
        if len(values) == 1 and not (decides.uses and isinstance(values[0], Computed | str | int)):
            return values[0] if not isinstance(values[0], int) else Computed()
        if any(isinstance(value, Rows | Place) for value in values):
            return self.steps.combine(values)
        return self._mixed(decides, values)

    def _operate(self, operator: str, left: Any, right: Any) -> Any:
        if operator in ("meta", "as"):
            return left
        if operator == "&" and isinstance(left, Rows | Place):
            return self.steps.combine([left, right])
        if operator == "&" and type(left) is type(right) and isinstance(left, list | dict):
            self.steps.spend(len(left) + len(right))
            return left + right if isinstance(left, list) else left | right
        if operator == "&":
            return self._joined([left, right])
        if all(isinstance(value, str | int | None) for value in (left, right)):
            known = {"=": left == right, "<>": left != right, "??": right if left is None else left}
            known |= {"and": left and right, "or": left or right, "unary not": not right}
            return known.get(operator, Computed())
        if operator in ("=", "<>", "is"):  # whether a table is null says nothing of its columns
            left, right = (None if isinstance(value, Rows | Place) else value for value in (left, right))
        return self._mixed(left, right)
