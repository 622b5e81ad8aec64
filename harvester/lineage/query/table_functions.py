"""Functions in FROM: UNNEST, FLATTEN and their kin, file readers, and the user's own."""

import re

from sqlglot import exp

from harvester.lineage.data_types import is_keyed
from harvester.lineage.names import location
from harvester.lineage.parsing.tokens import Name, parse_name
from harvester.lineage.query import vocabulary as known
from harvester.lineage.query.calls import function_rows
from harvester.lineage.query.expressions import (
    call,
    condition,
    evaluate,
    evaluate_all,
    naming_argument,
    naming_string,
    unwrapped,
)
from harvester.lineage.query.functions import function_name
from harvester.lineage.query.json_paths import Step, steps_in
from harvester.lineage.query.nested import along, either, element, fields_of, is_array, length, struct
from harvester.lineage.query.packing import json_steps
from harvester.lineage.query.references import is_star
from harvester.lineage.query.scope import Scope, files, opaque, stored
from harvester.lineage.query.values import (
    NO_COLUMNS,
    NO_SOURCES,
    Columns,
    Relation,
    Value,
    concatenate,
    gap_sources,
    influence,
    sources_of,
    tables_of,
    whole_tables,
)
from harvester.lineage.reasons import Unresolved
from harvester.masking.literals import FILE_READERS, TABLE_READERS, is_masked

_ELEMENT_COLUMNS = frozenset({"value", "col", ""})
_POSITIONS = frozenset({"index", "pos", "seq"})
_OF_ARRAYS = re.compile("EXPLODE|INLINE|UNNEST|_ARRAY_ELEMENTS|_RECORDSET|_PATH_QUERY")
_DECLARED_COLUMNS = (exp.JSONColumnDef, exp.OpenJSONColumnDef, exp.ColumnDef)


def function_label(node: exp.Expr) -> str:
    name = function_name(node.expression if type(node) is exp.Dot else node)
    return {
        "EXPLODING_GENERATE_SERIES": "GENERATE_SERIES",
        "OPEN_JSON": "OPENJSON",
        "XML_TABLE": "XMLTABLE",
    }.get(name, name)


def _from_arrays(columns: Columns, arrays: list[Value], value: Value | None = None) -> Relation:
    lengths = [length(a) for a in arrays if a.item is None]
    rows = NO_SOURCES.union(*[influence(a, "join", f"UNNEST({a.text})") for a in lengths])
    # A packed array is as long as its makers decided, whatever its elements hold.
    rows = rows.union(
        source for a in arrays if a.item for source in a.sources if source.role in ("filter", "join")
    )
    return Relation(columns, rows, sources_of([*lengths, *(a for a in arrays if a.item)]), value)


def _position(array: Value) -> Value:
    return length(array, f"POSITION_IN({array.text})")


def unnested(array: Value, alias: str, scope: Scope, offset: str | None = None) -> Relation:
    """A table whose rows are an array's elements. The alias names the element."""
    item = element(array)
    listed = fields_of(item) if item.fields is not None or item.data_type or not alias else NO_COLUMNS
    if not listed.names and not listed.rests:
        listed = Columns([alias or "f0_"], [item])
    if offset:
        listed = concatenate([listed, Columns([offset], [_position(array)])])
    return _from_arrays(listed, [array], item)


def unnest(node: exp.Expr, aliased: exp.Expr, names: list[str], scope: Scope) -> tuple[Relation, list[str]]:
    rules, arrays = scope.resolution.rules, evaluate_all(node.expressions, scope)
    offset = node.args.get("offset") or aliased.args.get("ordinality")
    position = (
        scope.resolution.spell(offset) if isinstance(offset, exp.Expr) else "ordinality" if offset else None
    )
    alias = aliased.alias
    if rules.unnest_gives_values:
        alias = alias or (names[0] if names else "")
        return unnested(arrays[0], alias, scope, position), [alias] if alias else []
    items = [element(array) for array in arrays]
    if len(items) == 1 and items[0].fields is not None and (len(names) > 1 or rules.unnest_spreads_rows):
        columns = items[0].fields
    elif len(names) > len(items) + (position == "ordinality"):  # a map's keys and values, or a row's fields
        columns = fields_of(items[0])
        if len(items) > 1 or columns.rests or len(columns.names) + bool(position) != len(names):
            columns = Columns(names, [items[min(p, len(items) - 1)].whole() for p in range(len(names))])
    elif rules.unnest_spreads_rows and not names:
        columns = concatenate([fields_of(item) for item in items])
    else:
        own = alias if alias and len(items) == 1 and rules.unnest_alias_names_column else "unnest"
        columns = Columns([rules.fold(own)] * len(items), items)
    if position:
        columns = concatenate([columns, Columns([position], [_position(arrays[0])])])
    return _from_arrays(columns.renamed(names), arrays), [alias or "unnest"]


def table_function(
    node: exp.Expr, names: list[str], scope: Scope, holder: exp.Expr | None = None
) -> Relation:
    """`names` are those of its alias list, and `holder` is the FROM item, if it is one."""
    if type(node) is exp.Window:  # TABLE(f(x) OVER (PARTITION BY y))
        node = node.this
    elif type(node) is exp.Anonymous and node.name.upper() == "TABLE" and len(node.expressions) == 1:
        inner = node.expressions[0]  # Oracle's TABLE(package.f(x))
        node = inner if type(inner.expression if type(inner) is exp.Dot else inner) is exp.Anonymous else node
    name, written = function_label(node), _written_name(node, holder)
    node = node.expression if type(node) is exp.Dot else node
    arguments = node.expressions if type(node) is exp.Anonymous else list(node.iter_expressions())
    if type(node) is exp.SemanticView:
        relation = _semantic_view(node, scope)
    elif name in FILE_READERS and arguments:
        relation = files(_locations(naming_argument(name, arguments, 0) or arguments[0]))
    elif name in known.GENERATORS or name in known.SPREADERS:
        relation = _built_in(name, node, arguments, names, scope, holder)
    else:
        own = function_rows(written, holder.alias if holder else "", arguments, scope)
        relation = own or _other(name, arguments, scope)
    return relation.with_columns(relation.columns.renamed(names)) if names else relation


def _written_name(node: exp.Expr, holder: exp.Expr | None) -> Name:
    qualifiers = [holder.args.get(key) for key in ("catalog", "db")] if holder else []
    qualifiers += node.this.find_all(exp.Identifier, bfs=False) if type(node) is exp.Dot else ()
    if type(node) is exp.Dot and type(node.this) is exp.Column:
        qualifiers = list(node.this.parts)
    written = ".".join([*(part.name for part in qualifiers if part), function_label(node)])
    return [(part, False) for part in written.split(".")]


def _locations(argument: exp.Expr) -> list[str]:
    """Of a string or a list of them. A parameter names none."""
    paths = argument.expressions if type(argument) is exp.Array else [argument]
    if all(path.is_string for path in paths):
        return [location(path.name) for path in paths]
    if any(literal.is_string for literal in argument.find_all(exp.Literal)):
        raise Unresolved("dynamic_sql", "a location is computed")
    return []


class _Input:
    """What a built-in table function is given, and the values that it makes of that."""

    def __init__(
        self,
        name: str,
        node: exp.Expr,
        arguments: list[exp.Expr],
        names: list[str],
        scope: Scope,
        holder: exp.Expr | None,
    ) -> None:
        inputs = [a for a in arguments if not isinstance(a, (*_DECLARED_COLUMNS, exp.JSONSchema))]
        inputs.sort(key=lambda a: not (type(a) is exp.Kwarg and a.this.name.upper() == "INPUT"))
        self._name, self._inputs = name, inputs
        values = self.values = [evaluate(a.expression if type(a) is exp.Kwarg else a, scope) for a in inputs]
        text = call(name, values).text
        options = {a.this.name.upper(): a.expression for a in inputs[1:] if type(a) is exp.Kwarg}
        steps: list[Step] = json_steps(name, inputs, scope) if name == "JSONB_PATH_QUERY" else [None]
        if (path := options.get("PATH")) is not None and path.is_string:
            steps = steps_in(path.name, dotted=True)
        if has_path := None not in steps:
            values[0] = along(values[0], steps)
        self.is_single = len(inputs) == 1 + has_path + ("OUTER" in options)
        of_array = self.is_single and _gives_elements(name, node, values[0], names, holder)
        of_array |= name.endswith(("JSON_TUPLE", "_TO_RECORD"))  # one row, whatever the keys hold
        # What is no array is opened in ways that a path does not follow.
        self.opened = [value if of_array or value.item else value.whole() for value in values]
        self.whole = Value(text, sources_of(values))

    def part(self, label: str) -> Value:
        text = f"{self.whole.text}.{label}" if label else self.whole.text
        if self.is_single and label in _ELEMENT_COLUMNS:
            return element(self.opened[0], self.whole.text)
        if self.is_single and label in _POSITIONS:
            return length(self.opened[0], text)
        return Value(text, self.whole.sources)

    def member(self, label: str, place: int) -> Value:
        """A column that the query names, which some functions fill from a key."""
        key = label if self._name.endswith(("_TO_RECORD", "_TO_RECORDSET")) else None
        if self._name == "JSON_TUPLE":
            key = naming_string(self._name, self._inputs, place + 1)
        if key is None:
            return self.part(label.upper())
        document = element(self.values[0]) if self._name.endswith("SET") else self.values[0]
        return along(document, [key]).retold(f"{self.whole.text}.{label.upper()}")


def _built_in(
    name: str,
    node: exp.Expr,
    arguments: list[exp.Expr],
    names: list[str],
    scope: Scope,
    holder: exp.Expr | None,
) -> Relation:
    spell, fold = scope.resolution.spell, scope.resolution.rules.fold
    declared = [spell(c.this) for c in node.find_all(*_DECLARED_COLUMNS, bfs=False) if c.args.get("this")]
    given = _Input(name, node, arguments, names, scope, holder)
    values, whole = given.values, given.whole
    own = known.GENERATORS.get(name)
    ordinality = holder is not None and holder.args.get("ordinality")
    if name == "STACK" and arguments[0].is_int:
        columns = _stacked(values[1:], len(names) or -(-len(values[1:]) // max(arguments[0].to_py(), 1)))
    elif name.startswith("INLINE") and (fields := fields_of(element(values[0]))).head >= len(names):
        columns = fields
    elif (
        own == ("col",)
        and len(names) != 1
        and whole.text.partition("(")[2].startswith("MAP(")
        and values[0].item
    ):
        columns = fields_of(values[0].item)
    elif declared or own is None or len(names) > len(own) + bool(ordinality):
        labels = (
            declared or names or [f"c{place}" for place in range(len(values) - 1) if name == "JSON_TUPLE"]
        )
        members = [given.member(label, place) for place, label in enumerate(labels)]
        columns = Columns(labels, members) if labels else fields_of(whole)
    else:
        if own == ("col",) and (values[0].data_type or "").upper().startswith("MAP"):
            own = ("key", "value")
        alias = holder.alias if holder is not None else ""
        columns = Columns(
            [fold(label or alias or name.lower()) for label in own], [given.part(label) for label in own]
        )
        if own == ("col",) and not names and not values[0].data_type and values[0].item is None:
            return _with_map_columns(_from_arrays(columns, given.opened), scope)
    if ordinality:
        columns = concatenate(
            [columns, Columns(["ordinality"], [_position(given.opened[0] if given.is_single else whole)])]
        )
    if len(columns.names) == 1 and own == ("value",) and holder is not None and holder.alias:
        scope.bound[holder.alias.lower()] = columns.values[
            0
        ]  # the alias of a one-column function is its value
    return _from_arrays(columns, given.opened)


def _gives_elements(
    name: str, node: exp.Expr, given: Value, names: list[str], holder: exp.Expr | None
) -> bool:
    """FLATTEN also opens an object, whose keys would be missing from a path. The sign is a use of KEY."""
    if name not in ("FLATTEN", "VARIANT_EXPLODE", "VARIANT_EXPLODE_OUTER"):
        opens_map = is_keyed(given.data_type) or len(names) > len(known.GENERATORS.get(name, names))
        return bool(_OF_ARRAYS.search(name)) and not opens_map
    if is_array(given) or is_keyed(given.data_type) or given.fields is not None:
        return is_array(given)
    select = node.parent_select
    qualifiers, key = ("", holder.alias.lower() if holder else ""), names[1].lower() if names[1:] else "key"
    passes_key = select and any(is_star(e) and e.text("table").lower() in qualifiers for e in select.selects)
    if select and passes_key and select.parent_select is None:  # any later statement may use it
        return False
    query = select.root() if select and select.is_star else select
    return not any(
        column.name.lower() == key and (column.table.lower() in qualifiers or query is not select)
        for column in (query.find_all(exp.Column) if query else ())
    )


def _with_map_columns(relation: Relation, scope: Scope) -> Relation:
    """With no type we cannot tell an array, which gives `col`, from a map, which gives `key` and `value`."""
    scope.elements.append(Columns(["key", "value"], [relation.columns.values[0].whole()] * 2))
    return relation


def _stacked(cells: list[Value], width: int) -> Columns:
    return Columns(
        [f"col{place}" for place in range(width)], [either(cells[place::width]) for place in range(width)]
    )


def _table_argument(node: exp.Expr, scope: Scope) -> Relation | None:
    node = unwrapped(node.expression if type(node) is exp.Kwarg else node)
    if type(node) is exp.Anonymous and node.name.upper() == "TABLE" and node.expressions:
        inner = node.expressions[0]
        if type(inner) is exp.Column:
            return stored(
                scope.resolution.names.existing([(p.name, bool(p.args.get("quoted"))) for p in inner.parts])
            )
        node = inner
    if type(node) is exp.Table or (isinstance(node, exp.Query) and node.find(exp.From)):
        return scope.resolution.query(node, scope)
    return None


def _other(name: str, arguments: list[exp.Expr], scope: Scope) -> Relation:
    if name in TABLE_READERS and (text := naming_string(name, arguments, 0)) is not None:
        return stored(scope.resolution.names.existing(parse_name(text, scope.resolution.rules)))
    if name in known.PREDICTORS or name in known.MODEL_READERS:
        arguments = arguments[1:]
    tables, scalars = [], []
    for argument in arguments:
        if (table := _table_argument(argument, scope)) is not None:
            tables.append(table)
        else:
            scalars.append(argument)
    if tables and name in known.PASSERS:
        return tables[0]
    rows = NO_SOURCES.union(*[table.rows for table in tables])
    given = sources_of([value for table in tables for value in table.columns.everything()])
    if len(tables) == 2 and name == "VECTOR_SEARCH":
        searched = naming_string(name, arguments, 1) or ""
        return _nearest(tables[0], tables[1], searched, naming_string(name, arguments, 3) or searched)
    if tables and name in known.PREDICTORS:
        added = opaque(
            given | gap_sources("schema_unknown", "the model's outputs"), f"{name}(…)"
        ).columns.rests[0]
        rest = type(added)(lambda column: Value(f"{name}(…).{column}", given), added.whole)
        return Relation(concatenate([Columns([], [], [rest]), tables[0].columns]), rows, tables[0].grain)
    # Its body is not in the statement, and may read any table.
    whole = call(name, evaluate_all(scalars, scope))
    gap = gap_sources("sources_unknown", f"the table function {name.lower()}")
    passed = whole_tables(tables_of(given))
    return opaque(whole.sources | passed | gap, whole.text, rows | influence(whole, "join"))


def _nearest(base: Relation, query: Relation, searched: str, sought: str) -> Relation:
    """VECTOR_SEARCH names the compared columns in strings. If they are masked, the distance is a gap."""
    compared = [
        None if not name or is_masked(name) else side.columns.get(name)
        for side, name in ((base, searched), (query, sought))
    ]
    sources = sources_of([column[1] for column in compared if column])
    if not all(compared):
        sources = gap_sources(
            "dynamic_sql", "the columns of VECTOR_SEARCH", tables_of(base.grain | query.grain)
        )
    distance = Value("VECTOR_SEARCH(…).distance", sources)
    columns = Columns(["query", "base", "distance"], [struct(query.columns), struct(base.columns), distance])
    return Relation(columns, base.rows | query.rows | influence(distance, "join"), base.grain | query.grain)


def _semantic_view(node: exp.Expr, scope: Scope) -> Relation:
    view = scope.resolution.query(node.this, scope)
    names, values = [], []
    for key in ("metrics", "dimensions", "facts"):
        for item in node.args.get(key) or ():
            name = scope.resolution.spell((item.this if type(item) is exp.Alias else item).this)
            found = view.columns.get(name) or scope.unknown(name, view)
            names.append(scope.resolution.spell(item.args["alias"]) if type(item) is exp.Alias else found[0])
            values.append(found[1])
    rows = view.rows
    if where := node.args.get("where"):
        inner = scope.inner()
        inner.add(view, [column.table for column in where.find_all(exp.Column)])
        rows |= condition(where, inner, "filter")
    return Relation(Columns(names, values), rows, view.grain)
