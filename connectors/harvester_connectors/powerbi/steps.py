"""What Power Query's table functions do to columns. Each becomes a step of the project."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from msgspec.structs import replace as changed

from harvester.records import OTHERS, USE_WORD, Field, Node, Problem, Use
from harvester_connectors.powerbi.m_syntax import Unreadable
from harvester_connectors.powerbi.m_values import Computed, Function, Place, Row, Rows, as_role
from harvester_connectors.powerbi.sources import table_step

_SAME_COLUMNS = """Buffer StopFolding ReverseRows Repeat Range RemoveRows AlternateRows InsertRows AddKey
    ReplaceKeys RemoveRowsWithErrors SelectRowsWithErrors ReplaceErrorValues ExpandListColumn"""
# These give a table a column for each foreign key, named after the table at its other end.
_WITH_RELATIONS = ("tsql", "postgres", "mysql", "oracle")
_CASE_ONLY = re.compile(r"Text\.(?:Upper|Lower|Proper)\s*\(\s*\w+\s*\)")
_RELATION = re.compile(r"(?:([^.()]+)\.)?([^.()]+)(?:\(.*\))?")


class Steps:
    def __init__(self) -> None:
        self.nodes: dict[Node, str] = {}
        self.fuel = 500_000  # how much more may be worked out, so that no query swells

    def spend(self, amount: int = 1) -> None:
        self.fuel -= amount
        if self.fuel < 0:
            raise Unreadable

    def add(self, node: Node) -> str:
        self.spend(len(node.fields) + len(node.without) + len(node.needs))
        return self.nodes.setdefault(node, f" step {len(self.nodes)}")  # no table's name starts with a space

    def reached(self, users: Iterable[Node]) -> Iterator[Node]:
        waiting, left = list(users), {name: node for node, name in self.nodes.items()}
        while waiting:
            node = waiting.pop()
            uses = (*node.uses, *(use for one in node.fields + node.conditions for use in one.uses))
            for name in (*node.inputs, *(use.node for use in uses)):
                if name in left:
                    waiting.append(left.pop(name))
                    yield changed(waiting[-1], name=name)

    def computed(self, value: Any) -> Computed:
        """All that a value comes from. A function is run for the columns that it names."""
        self.spend()
        if isinstance(value, Function):
            return self.computed(value.call())
        if isinstance(value, Place | Rows | Row):
            step = (value.of if isinstance(value, Row) else self.rows(value)).step
            return Computed((Use(step),)) if step else Computed()
        if isinstance(value, list | dict):
            found = [self.computed(one) for one in (value.values() if isinstance(value, dict) else value)]
            uses = [use for one in found for use in one.uses]
            self.spend(len(uses) // 10)
            return Computed(tuple(dict.fromkeys(uses)), next((o.problem for o in found if o.problem), None))
        return value if isinstance(value, Computed) else Computed()

    def rows(self, value: Any) -> Rows:
        if isinstance(value, Place):
            return Rows(self.add(table_step(value)), origin=value)
        return value if isinstance(value, Rows) else self.unknown("a table is built from values", value)

    def unknown(self, detail: str, *values: Any) -> Rows:
        """Only the tables behind it are known. What is made of outside data alone hides nothing."""
        found = self.computed(list(values))
        inputs = tuple(dict.fromkeys(use.node for use in found.uses))
        if not (inputs or found.problem):
            return Rows()
        return Rows(self.add(Node("", "step", inputs=inputs, problem=found.problem or Problem(detail))))

    def column(self, rows: Rows, name: str) -> Any:
        return rows.made.get(name) or Computed((Use(rows.step, name),) if rows.step else ())

    def field(self, name: str, value: Any, formula: str | None = None, role: str = "") -> Field:
        found = self.computed(value)
        uses = as_role(found.uses, role) if role else found.uses
        is_whole = any(use.field is None and use.transform in ("identity", "transformation") for use in uses)
        problem = found.problem or (Problem(f"{name} is made from whole rows") if is_whole else None)
        return Field(name, uses=uses, formula=formula if uses else None, language="m", problem=problem)

    def after(
        self,
        rows: Rows,
        fields: Iterable[Field] = (),
        without: Iterable[str] = (),
        conditions: Iterable[Field] = (),
        tables: Mapping[str, Any] | None = None,
        needs: Iterable[str] = (),
    ) -> Rows:
        """`tables` are the values of new columns, some of which may hold a table in each row."""
        fields, conditions = tuple(fields), tuple(one for one in conditions if one.uses or one.problem)
        self.spend(len(rows.made) // 50)
        new = dict.fromkeys(one.name for one in fields if one.column != one.name)
        made = {**rows.made, **new}
        made |= {name: self.rows(v) for name, v in (tables or {}).items() if isinstance(v, Rows | Place)}
        if not (rows.step or conditions or any(one.uses or one.problem for one in fields)):
            return Rows("", made)
        inputs = (rows.step,) if rows.step else ()
        node = Node("", "step", inputs=inputs, fields=fields, without=tuple(without), conditions=conditions)
        node = changed(node, needs=tuple(needs))
        moved = {name: old for name, old in rows.moved.items() if name not in new}
        moved |= {f.name: (rows, f.column) for f in fields if f.column and f.name in new}
        return Rows(self.add(node), made, rows.origin, moved)

    def combine(self, tables: Any, *_: Any) -> Rows:
        sides = [self.rows(one) for one in _list(tables)]
        steps = tuple(dict.fromkeys(side.step for side in sides if side.step))
        if steps and not all(side.step for side in sides):
            steps += (self.add(Node("", "step")),)
        made: dict[str, Rows | None] = {}
        for name, inner in (pair for side in sides for pair in side.made.items()):
            other = made.get(name)
            made[name] = (
                self.combine([other, inner]) if other and inner and other is not inner else inner or other
            )
        self.spend(len(made) // 10)
        return Rows(self.add(Node("", "step", inputs=steps)) if steps else "", made)

    def apply(self, function: str, arguments: list[Any]) -> Any:
        name = function.removeprefix("Table.")
        try:
            if name == "Combine":
                return self.combine(*arguments)
            if name == "FromList":
                return _from_list(self, *arguments)
            if name in _SAME_COLUMNS.split():
                return self.rows(arguments[0])
            if name in _STEPS:
                return _STEPS[name](self, self.rows(arguments[0]), *arguments[1:])
        except (TypeError, ValueError, IndexError):
            return self.unknown(f"the columns that {function} is given are not written out", *arguments)
        return self.unknown(f"a step uses {function}", *arguments)


def _list(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise TypeError
    return value


def _names(value: Any) -> list[str]:
    names = value if isinstance(value, list) else [value]
    if not all(isinstance(name, str) for name in names):
        raise TypeError
    return names


def _entries(value: Any) -> list[list[Any]]:
    """A list of lists that each start with a name. One such list may stand alone."""
    entries = [value] if _list(value) and isinstance(value[0], str) else value
    _names([_list(entry)[0] for entry in entries])
    return entries


def _run(function: Any, *arguments: Any) -> tuple[Any, str | None]:
    if isinstance(function, Function):
        return function.call(*arguments), function.formula
    return [function, *arguments], None


def _keys(steps: Steps, rows: Rows, names: Any, role: str) -> Field:
    return steps.field("", [steps.column(rows, name) for name in _names(names)], role=role)


def _select_rows(steps: Steps, rows: Rows, test: Any) -> Rows:
    return steps.after(rows, conditions=[steps.field("", *_run(test, Row(rows)), "filter")])


def _some_rows(steps: Steps, rows: Rows, count: Any = None) -> Rows:
    """So many, or as long as a test holds."""
    return _select_rows(steps, rows, count) if isinstance(count, Function) else rows


def _distinct(steps: Steps, rows: Rows, keys: Any = None) -> Rows:
    names = [key for key in (keys if isinstance(keys, list) else [keys]) if isinstance(key, str)]
    return steps.after(rows, conditions=[_keys(steps, rows, names, "group_by")])


def _sort(steps: Steps, rows: Rows, by: Any) -> Rows:
    """The order counts if only the first rows are then kept."""
    keys = [one[0] if isinstance(one, list) else one for one in (by if isinstance(by, list) else [by])]
    return steps.after(
        rows, conditions=[_keys(steps, rows, [key for key in keys if isinstance(key, str)], "sort")]
    )


def _needs(names: Iterable[str], missing: Any) -> Iterable[str]:
    """A step fails if a column that it names is missing, unless it is told what to do then."""
    missing = missing.get("MissingField") if isinstance(missing, dict) else missing
    is_spared = isinstance(missing, Function) and missing.formula != "MissingField.Error(_)"
    return () if is_spared or missing in (1, 2) else names


def _select(steps: Steps, rows: Rows, names: Any, missing: Any = None) -> Rows:
    if isinstance(names, Computed):  # whichever they are, those that stay are unchanged
        return rows
    fields = (Field(name, column=name) for name in _names(names))
    return steps.after(rows, fields, "*", needs=_needs(_names(names), missing))


def _remove(steps: Steps, rows: Rows, names: Any, missing: Any = None) -> Rows:
    if isinstance(names, Computed):
        return rows
    return steps.after(rows, without=_names(names), needs=_needs(_names(names), missing))


def _only_names(steps: Steps, rows: Rows, given: Any, missing: Any = None) -> Rows:
    """It orders columns, changes their types, or fills their blanks."""
    entries = [given] if not isinstance(given, list) else given
    names = (one[0] if isinstance(one, list) and one else one for one in entries)
    return steps.after(rows, needs=_needs([name for name in names if isinstance(name, str)], missing))


def _rename(steps: Steps, rows: Rows, pairs: Any, missing: Any = None) -> Rows:
    olds = {new: old for old, new in map(_names, _entries(pairs))}
    fields = (Field(new, column=old) for new, old in olds.items())
    tables = {new: rows.made.get(old) for new, old in olds.items()}
    return steps.after(rows, fields, olds.values(), tables=tables, needs=_needs(olds.values(), missing))


def _respell(steps: Steps, rows: Rows, function: Any, *_: Any) -> Rows:
    """Columns are found in any letter case. Another change cannot be undone without their list."""
    if _CASE_ONLY.fullmatch(getattr(function, "formula", None) or "") and not any(rows.made.values()):
        return rows
    return steps.unknown("Table.TransformColumnNames changes more than letter case", rows)


def _add(steps: Steps, rows: Rows, name: Any, function: Any, *_: Any) -> Rows:
    value, formula = _run(function, Row(rows))
    return steps.after(rows, [steps.field(_names([name])[0], value, formula)], tables={name: value})


def _add_index(steps: Steps, rows: Rows, name: Any, *_: Any) -> Rows:
    return steps.after(rows, map(Field, _names(name)))


def _duplicate(steps: Steps, rows: Rows, old: Any, new: Any, *_: Any) -> Rows:
    _names([old, new])
    return steps.after(rows, [Field(new, column=old)], tables={new: rows.made.get(old)})


def _transform(steps: Steps, rows: Rows, changes: Any, default: Any = None, missing: Any = None) -> Rows:
    if default is not None and steps.computed(default).uses:
        raise ValueError
    made = {name: _run(function, steps.column(rows, name)) for name, function, *_ in _entries(changes)}
    fields = (steps.field(name, value, formula) for name, (value, formula) in made.items())
    tables = {name: value for name, (value, _) in made.items()}
    return steps.after(rows, fields, tables=tables, needs=_needs(made, missing))


def _replace(steps: Steps, rows: Rows, old: Any, new: Any, _: Any, names: Any) -> Rows:
    old, new = (one.call(Row(rows)) if isinstance(one, Function) else one for one in (old, new))
    others = [Computed(as_role(steps.computed(old).uses, "conditional")), new]
    fields = (
        steps.field(
            name, [steps.column(rows, name), others], f"Table.ReplaceValue([{name}])", "transformation"
        )
        for name in _names(names)
    )
    return steps.after(rows, fields)


def _split(steps: Steps, rows: Rows, name: Any, _: Any, names: Any, *__: Any) -> Rows:
    value, formula = steps.column(rows, name), f"Table.SplitColumn([{name}])"
    return steps.after(
        rows, (steps.field(new, value, formula, "transformation") for new in _names(names)), _names(name)
    )


def _merge(steps: Steps, rows: Rows, names: Any, _: Any, new: Any) -> Rows:
    values = [steps.column(rows, name) for name in _names(names)]
    formula = f"Table.CombineColumns([{'], ['.join(_names(names))}])"
    return steps.after(
        rows, [steps.field(_names([new])[0], values, formula, "transformation")], _names(names)
    )


def _nested_join(
    steps: Steps, rows: Rows, keys: Any, other: Any, other_keys: Any, name: Any, *_: Any
) -> Rows:
    other = steps.rows(other)
    on = [_keys(steps, rows, keys, "join"), _keys(steps, other, other_keys, "join")]
    return steps.after(rows, [steps.field(_names([name])[0], other)], conditions=on, tables={name: other})


def _join(steps: Steps, rows: Rows, keys: Any, other: Any, other_keys: Any, *_: Any) -> Rows:
    """Which side has a column is for the SQL resolver to say."""
    other = steps.rows(other)
    if not (rows.step and other.step):
        return steps.unknown("Table.Join mixes in columns from outside", rows, other)
    sql = f"{USE_WORD.format(0)} CROSS JOIN {USE_WORD.format(1)}"
    both = Rows(steps.add(Node("", "step", sql=(sql,), uses=(Use(rows.step), Use(other.step)))))
    return steps.after(
        both, conditions=[_keys(steps, rows, keys, "join"), _keys(steps, other, other_keys, "join")]
    )


def _inner(steps: Steps, rows: Rows, name: str) -> Rows | None:
    """The table that a column holds."""
    while name in rows.moved:
        rows, name = rows.moved[name]
    origin, found = rows.origin, _RELATION.fullmatch(name)
    if name in rows.made or not (origin and found and origin.connection.dialect in _WITH_RELATIONS):
        return rows.made.get(name)
    schema = (found[1],) if found[1] else origin.path[-2:-1]
    return steps.rows(replace(origin, path=(*origin.path[:-2], *schema, found[2])))


def _expand(steps: Steps, rows: Rows, name: Any, olds: Any, news: Any = None) -> Rows:
    inner, pairs = (
        _inner(steps, rows, _names([name])[0]),
        list(zip(_names(olds), _names(news or olds), strict=True)),
    )
    if inner is None:  # parts of a value, such as JSON
        whole = steps.column(rows, name)
        return steps.after(
            rows, (steps.field(n, whole, f"[{name}][{o}]", "transformation") for o, n in pairs), [name]
        )
    tables = {new: inner.made.get(old) for old, new in pairs}
    fields = (steps.field(new, steps.column(inner, old)) for old, new in pairs)
    result = steps.after(rows, fields, [name], tables=tables)
    return replace(result, moved={**result.moved, **{new: (inner, old) for old, new in pairs}})


def _aggregate(steps: Steps, rows: Rows, name: Any, totals: Any) -> Rows:
    inner = _inner(steps, rows, _names([name])[0]) or steps.unknown(f"{name} is aggregated", rows)
    made = ((new, _run(function, steps.column(inner, old))) for old, function, new, *_ in _entries(totals))
    return steps.after(
        rows, (steps.field(_names([new])[0], *run, "aggregation") for new, run in made), [name]
    )


def _group(steps: Steps, rows: Rows, keys: Any, totals: Any, *_: Any) -> Rows:
    made = {name: _run(function, rows) for name, function, *_ in _entries(totals)}
    fields = [Field(key, column=key) for key in _names(keys)]
    fields += [
        steps.field(name, *run, "" if isinstance(run[0], Rows) else "aggregation")
        for name, run in made.items()
    ]
    tables = {name: value for name, (value, _) in made.items()}
    return steps.after(rows, fields, "*", [_keys(steps, rows, keys, "group_by")], tables)


def _pivot(steps: Steps, rows: Rows, names: Any, label: Any, value: Any, total: Any = None) -> Rows:
    """The new columns are most often named by the data, so they are all that the table did not have."""
    role = "transformation" if total is None else "aggregation"
    cell = steps.field("", steps.column(rows, _names([value])[0]), role=role)
    uses = (*cell.uses, *_keys(steps, rows, [label], "conditional").uses)
    is_listed = isinstance(names, list) and all(isinstance(name, str) for name in names)
    formula = f"Table.Pivot([{label}], [{value}])"
    fields = (steps.field(name, Computed(uses), formula) for name in (names if is_listed else [OTHERS]))
    return steps.after(rows, fields, [label, value])


def _unpivot(steps: Steps, rows: Rows, names: Any, label: Any, value: Any) -> Rows:
    values = [steps.column(rows, name) for name in _names(names)]
    _names([label, value])
    return steps.after(
        rows, [Field(label), steps.field(value, values, "Table.Unpivot", "transformation")], _names(names)
    )


def _unpivot_others(steps: Steps, rows: Rows, kept: Any, label: Any, value: Any) -> Rows:
    others = steps.unknown("Table.UnpivotOtherColumns does not name its columns", rows)
    _names([label, value])
    fields = [Field(name, column=name) for name in _names(kept)]
    return steps.after(rows, [*fields, Field(label), steps.field(value, steps.column(others, value))], "*")


def _from_list(steps: Steps, values: Any, _: Any = None, names: Any = None, *__: Any) -> Rows:
    fields = (
        steps.field(name, values, "Table.FromList", "transformation") for name in _names(names or "Column1")
    )
    return steps.after(Rows(), fields)


_STEPS: dict[str, Callable[..., Any]] = {
    "SelectRows": _select_rows,
    "Distinct": _distinct,
    "Sort": _sort,
    "SelectColumns": _select,
    "RemoveColumns": _remove,
    "RenameColumns": _rename,
    "TransformColumnNames": _respell,
    "AddColumn": _add,
    "AddIndexColumn": _add_index,
    "DuplicateColumn": _duplicate,
    "TransformColumns": _transform,
    "ReplaceValue": _replace,
    "SplitColumn": _split,
    "CombineColumns": _merge,
    "Join": _join,
    "AggregateTableColumn": _aggregate,
    "Group": _group,
    "Pivot": _pivot,
    "Unpivot": _unpivot,
    "UnpivotOtherColumns": _unpivot_others,
    "Column": lambda steps, rows, name: steps.column(rows, _names([name])[0]),
    **dict.fromkeys(("ReorderColumns", "TransformColumnTypes", "FillDown", "FillUp"), _only_names),
    **dict.fromkeys(("FirstN", "LastN", "Skip", "RemoveFirstN", "RemoveLastN"), _some_rows),
    **dict.fromkeys(("NestedJoin", "FuzzyNestedJoin", "AddJoinColumn"), _nested_join),
    **dict.fromkeys(("ExpandTableColumn", "ExpandRecordColumn"), _expand),
    **dict.fromkeys(("First", "Last", "Min", "Max", "SingleRow"), lambda _, rows, *__: Row(rows)),
    **dict.fromkeys(("HasColumns", "ColumnNames", "ColumnsOfType", "ColumnCount"), lambda *_: Computed()),
    **dict.fromkeys(
        ("RowCount", "IsEmpty"),
        lambda steps, rows: Computed(as_role(steps.computed(rows).uses, "aggregation")),
    ),
}
