"""Which fields a DAX formula uses, and what for."""

from collections import ChainMap
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import NamedTuple

from harvester.records import Field, Problem, Use
from harvester_connectors.powerbi.dax_syntax import Call, Expression, Reference, parse, references, string_of
from harvester_connectors.powerbi.documents import Json, parts, text
from harvester_connectors.powerbi.m_syntax import Unreadable
from harvester_connectors.powerbi.m_values import as_role

Uses = tuple[Use, ...]
_MOST_WORK = 500_000
_ITERATORS = """SUMX AVERAGEX MINX MAXX COUNTX COUNTAX PRODUCTX MEDIANX GEOMEANX CONCATENATEX RANKX STDEVX.P
    STDEVX.S VARX.P VARX.S PERCENTILEX.INC PERCENTILEX.EXC"""
_TOTALS = """SUM AVERAGE AVERAGEA MIN MINA MAX MAXA COUNT COUNTA COUNTBLANK COUNTROWS DISTINCTCOUNT PRODUCT
    MEDIAN DISTINCTCOUNTNOBLANK APPROXIMATEDISTINCTCOUNT GEOMEAN STDEV.P STDEV.S VAR.P VAR.S PERCENTILE.INC
    PERCENTILE.EXC"""
_FILTERS = """CALCULATE CALCULATETABLE FILTER KEEPFILTERS EXCEPT INTERSECT TOTALYTD TOTALQTD TOTALMTD DATESYTD
    DATESQTD DATESMTD DATESBETWEEN DATESINPERIOD DATEADD PARALLELPERIOD SAMEPERIODLASTYEAR FIRSTNONBLANK
    LASTNONBLANK OPENINGBALANCEMONTH OPENINGBALANCEQUARTER OPENINGBALANCEYEAR CLOSINGBALANCEMONTH
    CLOSINGBALANCEQUARTER CLOSINGBALANCEYEAR ALLEXCEPT"""
# These give one of their arguments, at this place. The others only decide, in this way.
_GIVES = {
    **dict.fromkeys(_FILTERS.split(), (0, "filter")),
    **dict.fromkeys(("TOPN", "SAMPLE", "INDEX", "OFFSET"), (1, "sort")),
    **dict.fromkeys(("FIRSTNONBLANKVALUE", "LASTNONBLANKVALUE"), (1, "sort")),
    **dict.fromkeys(("RELATED", "RELATEDTABLE", "EARLIER", "EARLIEST", "NAMEOF", "IGNORE"), (0, "filter")),
    "LOOKUPVALUE": (0, "join"),
}
_DECIDES = {"USERELATIONSHIP": "join", "CROSSFILTER": "join", "ORDERBY": "sort", "PARTITIONBY": "window"}
_SIDE_BY_SIDE = """VALUES DISTINCT ALL ALLSELECTED ALLNOBLANKROW FILTERS CROSSJOIN GENERATE GENERATEALL ROLLUP
    ROLLUPGROUP NATURALINNERJOIN NATURALLEFTOUTERJOIN"""
_NAMING = ("ADDCOLUMNS", "SELECTCOLUMNS", "SUMMARIZE", "SUMMARIZECOLUMNS", "GROUPBY", "ROW")
_SERIES = {"CALENDAR": "date", "CALENDARAUTO": "date", "GENERATESERIES": "value"}


class Catalog:
    """A model's names. A report whose model is published has only the name of that `project`."""

    def __init__(self, model: Json, project: str | None = None) -> None:
        self.project = project
        self.columns: dict[str, dict[str, str]] = {}
        self.measures: dict[str, Use] = {}
        self.functions = {
            text(one, "name").upper(): text(one, "expression") for one in parts(model, "functions")
        }
        for table in parts(model, "tables"):
            name = text(table, "name")
            own = (text(one, "name") for one in parts(table, "columns") if one.get("type") != "rowNumber")
            self.columns[name.lower()] = {column.lower(): column for column in own}
            self.measures |= {
                text(one, "name").lower(): Use(name, text(one, "name")) for one in parts(table, "measures")
            }

    def use(self, table: str, name: str | None) -> Use:
        """A measure's name is unique in its model, so it is found though it has moved to another table."""
        if name is not None and name.lower() not in self.columns.get(table.lower(), ()):
            return self.measures.get(name.lower()) or Use(table, name, project=self.project)
        return Use(table, name, project=self.project)


class _Column(NamedTuple):
    table: str  # both in lower case. One that a formula adds has no table.
    name: str
    uses: Uses


@dataclass(frozen=True, slots=True)
class _Value:
    """A table, or a value. A column is a table of one."""

    uses: Uses = ()  # of a value, or what decides a table's rows
    columns: tuple[_Column, ...] = ()
    whole: tuple[str, ...] = ()  # tables of the model, all of whose columns it has too


@dataclass(frozen=True, slots=True)
class _Scope:
    variables: ChainMap[str, _Value] = field(default_factory=ChainMap)
    rows: tuple[_Value, ...] = ()  # the tables that are being gone through, innermost first

    def within(self, table: _Value) -> "_Scope":
        return _Scope(self.variables, (table, *self.rows)) if table.columns or table.whole else self


class Formula:
    def __init__(self, formula: str, catalog: Catalog, home: str, has_row: bool = False) -> None:
        """`home` is its table, of which a calculated column `has_row`."""
        self._formula, self._catalog, self._home = formula, catalog, home
        self._named: dict[Use, None] = {}
        self._problem: Problem | None = None
        self._work, self._called = 0, set[str]()
        scope = _Scope(rows=(_Value(whole=(home,)),) * has_row)
        try:
            self._result = self._value(parse(formula), scope)
        except (Unreadable, RecursionError):
            self._work = -_MOST_WORK
            found = [self._reference(one, scope) for one in references(formula) if isinstance(one, Reference)]
            self._result = _Value(self._flat(found, "transformation"))
            self._problem = Problem("its DAX cannot be read, or is too large")

    def field(self, name: str, kind: str, role: str = "") -> Field:
        uses = self._flat([self._result], role)
        return self._field(name, kind, uses + self._unused(uses), self._problem)

    def column(self, name: str, source: str) -> Field:
        """Of a calculated table. `source` is `Table[Column]` or `[Column]`."""
        wanted = next(iter(references(source)), None)
        table, own = (wanted.table, wanted.field or "") if isinstance(wanted, Reference) else ("", source)
        found = self._column_of(self._result, table, own)
        if found is None and (found := self._column_of(self._result, "", own)) is None:
            tables = tuple(dict.fromkeys(Use(use.node, project=use.project) for use in self._named))
            problem = Problem("its table's DAX is not followed to each column") if tables else self._problem
            return self._field(name, "column", tables, problem)
        return self._field(name, "column", found, self._problem)

    def condition(self) -> Field:
        """What decides a calculated table's rows."""
        uses = as_role(self._result.uses, "filter")
        given = (*uses, *(use for column in self._result.columns for use in column.uses))
        return self._field("", "condition", uses + self._unused(given), None)

    def _field(self, name: str, kind: str, uses: Uses, problem: Problem | None) -> Field:
        return Field(
            name, kind, uses=uses, formula=self._formula if uses else None, language="dax", problem=problem
        )

    def _unused(self, uses: Uses) -> Uses:
        """A field that gives nothing, as in a variable that is never read, still has to exist."""
        given = {(use.node, use.field) for use in uses}
        return as_role((u for u in self._named if u.field and (u.node, u.field) not in given), "conditional")

    def _use(self, use: Use) -> Uses:
        self._named[use] = None
        return (use,)

    def _spend(self, amount: int) -> None:
        self._work += amount
        if self._work > _MOST_WORK:
            raise Unreadable

    def _flat(self, values: Iterable[_Value], role: str = "") -> Uses:
        uses: list[Use] = []
        for value in values:
            uses += (*(use for column in value.columns for use in column.uses), *value.uses)
            uses += (self._catalog.use(table, None) for table in value.whole)
            self._spend(len(value.uses) + sum(len(column.uses) + 1 for column in value.columns))
        return as_role(uses, role) if role else tuple(dict.fromkeys(uses))

    def _value(self, expression: Expression, scope: _Scope) -> _Value:
        values = [
            self._call(one, scope) if isinstance(one, Call) else self._reference(one, scope)
            for one in expression
            if not isinstance(one, str)
        ]
        return (
            values[0] if len(expression) == len(values) == 1 else _Value(self._flat(values, "transformation"))
        )

    def _column_of(self, rows: _Value, table: str, name: str) -> Uses | None:
        table, key = table.lower(), name.lower()
        for column in rows.columns:
            if column.name == key and table in ("", column.table):
                return column.uses
        having = (
            t
            for t in rows.whole
            if table in ("", t.lower()) and key in self._catalog.columns.get(t.lower(), ())
        )
        return next((self._use(self._catalog.use(one, name)) for one in having), None)

    def _reference(self, reference: Reference, scope: _Scope) -> _Value:
        table, name, catalog = reference.table, reference.field, self._catalog
        if name is None:
            if not reference.is_quoted and table.lower() in scope.variables:
                return scope.variables[table.lower()]
            if not (reference.is_quoted or table.lower() in catalog.columns):
                return _Value()  # a word such as DESC
            self._use(catalog.use(table, None))
            return _Value(whole=(table,))
        if self._work >= 0:
            self._spend(sum(len(rows.columns) for rows in scope.rows) // 20)
        uses = next((u for rows in scope.rows if (u := self._column_of(rows, table, name)) is not None), None)
        if uses is None:
            use = catalog.use(table, name) if table else catalog.measures.get(name.lower())
            uses = self._use(use or self._bare(name))
        uses = as_role(uses, "transformation") if reference.level else uses
        return _Value(columns=(_Column(table.lower(), (reference.level or name).lower(), uses),))

    def _bare(self, name: str) -> Use:
        """A column of its own table, or else of the one table that it has named and that has one."""
        columns = self._catalog.columns
        having = {
            use.node.lower(): use.node
            for use in self._named
            if name.lower() in columns.get(use.node.lower(), ())
        }
        is_elsewhere = len(having) == 1 and name.lower() not in columns.get(self._home.lower(), ())
        return self._catalog.use(having.popitem()[1] if is_elsewhere else self._home, name)

    def _call(self, call: Call, scope: _Scope) -> _Value:
        function, arguments = call.function, call.arguments
        if function == "VAR":
            scope = _Scope(scope.variables.new_child(), scope.rows)
            for (name,), expression in zip(arguments[:-1:2], arguments[1::2], strict=True):
                scope.variables[str(name).lower()] = self._value(expression, scope)
            return self._value(arguments[-1], scope)
        if function in _NAMING:
            return self._naming(function, arguments, scope)
        if function == "{":
            return self._constructor(arguments, scope)
        place, role = _GIVES.get(function, (0, ""))
        iterates = function in _ITERATORS.split()
        values = []
        for at, argument in enumerate(arguments):
            values.append(
                self._table(argument, scope)
                if at == 0 and (iterates or function in ("COUNTROWS", "FILTER"))
                else self._value(argument, scope)
            )
            if at == place and (
                iterates or function in ("FILTER", "GENERATE", "GENERATEALL") or role == "sort"
            ):
                scope = scope.within(values[-1])
        if role and place < len(values):
            given = values.pop(place)
            flowing = self._flat([values.pop()]) if function == "LOOKUPVALUE" and len(values) % 2 else ()
            return replace(given, uses=given.uses + flowing + self._flat(values, role))
        return self._total(function, *values) if iterates else self._function(function, values, scope)

    def _total(self, function: str, rows: _Value, *formulas: _Value) -> _Value:
        """Of a formula over a table's rows. If that uses no field, it counts them."""
        others = "sort" if function == "CONCATENATEX" else "aggregation"
        uses = self._flat(formulas[:1], "aggregation") + self._flat(formulas[1:], others)
        if not any(use.transform == "aggregation" for use in uses):
            return _Value(uses + self._flat([rows], "aggregation"))
        keys = tuple(column for column in rows.columns if column.table)
        return _Value(uses + self._flat([_Value(rows.uses, keys)], "group_by"))

    def _table(self, expression: Expression, scope: _Scope) -> _Value:
        """Where only a table may stand, an unknown word is one."""
        match expression:
            case [Reference(table, None)] if table.lower() not in scope.variables:
                expression = [Reference(table, None, True)]
        return self._value(expression, scope)

    def _function(self, function: str, values: list[_Value], scope: _Scope) -> _Value:
        if function == "(" and len(values) == 1:
            return values[0]
        if function in _SIDE_BY_SIDE.split():
            return self._beside(values)
        if function == "UNION":
            stacks = zip_longest(*map(self._listed, values), fillvalue=_Column("", "", ()))
            columns = (stack[0]._replace(uses=self._flat([_Value(columns=stack)])) for stack in stacks)
            return _Value(self._flat(_Value(value.uses) for value in values), tuple(columns))
        if function in _SERIES:
            return _Value(columns=(_Column("", _SERIES[function], self._flat(values, "transformation")),))
        if function in ("IF", "IF.EAGER", "SWITCH"):
            tests = {0, *range(1, len(values) - 1, 2)} if function == "SWITCH" else {0}
            roles = ("conditional" if at in tests else "transformation" for at in range(len(values)))
            return _Value(
                tuple(u for v, role in zip(values, roles, strict=True) for u in self._flat([v], role))
            )
        if function in self._catalog.functions and function not in self._called:
            self._called.add(function)
            values.append(self._value(parse(self._catalog.functions[function]), _Scope(rows=scope.rows)))
            self._called.remove(function)
            self._spend(len(self._catalog.functions[function]))
        is_total = function in _TOTALS.split() and not (function in ("MIN", "MAX") and len(values) > 1)
        return _Value(
            self._flat(values, _DECIDES.get(function, "aggregation" if is_total else "transformation"))
        )

    def _beside(self, values: list[_Value]) -> _Value:
        self._spend(sum(len(value.columns) + len(value.whole) for value in values))
        columns = tuple(column for value in values for column in value.columns)
        whole = tuple(dict.fromkeys(table for value in values for table in value.whole))
        return _Value(self._flat(_Value(value.uses) for value in values), columns, whole)

    def _listed(self, rows: _Value) -> list[_Column]:
        catalog = self._catalog
        own = (
            (table, name) for table in rows.whole for name in catalog.columns.get(table.lower(), {}).values()
        )
        return [
            *(_Column(t.lower(), name.lower(), (catalog.use(t, name),)) for t, name in own),
            *rows.columns,
        ]

    def _naming(self, function: str, arguments: list[Expression], scope: _Scope) -> _Value:
        """A table, columns to group by or keep, and pairs of a name and a formula."""
        has_table = function not in ("ROW", "SUMMARIZECOLUMNS")
        source = self._table(arguments[0], scope) if has_table else _Value()
        scope, waiting = scope.within(source), iter(arguments[has_table:])
        made = [source if function == "ADDCOLUMNS" else _Value(source.uses)]
        for argument in waiting:
            if (name := string_of(argument)) is not None:
                uses = self._flat([self._value(next(waiting, []), scope)])
                made.append(_Value(columns=(_Column("", name.lower(), uses),)))
                continue
            value = self._value(argument, scope)
            if (
                function == "SUMMARIZECOLUMNS"
                and argument
                and not (
                    (isinstance(argument[0], Reference) and argument[0].field)
                    or "ROLLUP" in getattr(argument[0], "function", "")
                )
            ):
                made.append(_Value(self._flat([value], "filter")))
            else:
                made += [value, _Value(self._flat([value], "group_by") * (function != "SELECTCOLUMNS"))]
        return self._beside(made)

    def _constructor(self, rows: list[Expression], scope: _Scope) -> _Value:
        cells = (
            row[0].arguments
            if len(row) == 1 and isinstance(row[0], Call) and row[0].function == "("
            else [row]
            for row in rows
        )
        stacks = [
            self._flat(self._value(cell, scope) for cell in stack)
            for stack in zip_longest(*cells, fillvalue=[])
        ]
        if (
            stacks[1:] and "NAMEOF" in self._formula.upper()
        ):  # a field parameter: its label stands for the field
            stacks[0] += as_role(stacks[1], "transformation")
        names = [f"value{at + 1}" for at in range(len(stacks))] if stacks[1:] else ["value"]
        return _Value(
            columns=tuple(_Column("", name, uses) for name, uses in zip(names, stacks, strict=False))
        )
