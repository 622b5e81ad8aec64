"""Declaring and setting variables. A variable is a temporary table, so a value passes through it."""

import re

from msgspec.structs import replace

from harvester.lineage.data_types import has_parts
from harvester.lineage.model import Column, Create, Edge, Effect, Gap, TableSchema, Write
from harvester.lineage.parsing.tokens import Tokens, parse_name
from harvester.lineage.query.expressions import evaluate
from harvester.lineage.query.nested import as_type, struct
from harvester.lineage.query.scope import OF_ELEMENTS, PARAMETER, opaque, stored
from harvester.lineage.query.stored_parts import is_built
from harvester.lineage.query.values import (
    INPUT,
    NULL,
    PRESENT,
    Columns,
    Relation,
    Source,
    Unnamed,
    Value,
    only_gap,
    tables_of,
)
from harvester.lineage.statements.defaults import set_default
from harvester.lineage.statements.definitions import column_definitions
from harvester.lineage.statements.effects import EffectBuilder, Target
from harvester.names import is_variable, variable_table
from harvester.scripts.clauses import bare
from harvester.scripts.dynamic import head_of, is_plain_write

_QUOTED_NAME = re.compile(r"""'[\w$."]+'""")
_UNSET = Column("value", "NULL")
_COMPOUND = ("+", "-", "*", "/", "%")


def assign(names: list[str], relation: Relation, builder: EffectBuilder) -> None:
    """Set variables to a row. One variable that takes several columns is a record."""
    columns = relation.columns
    if len(names) == 1 and "." not in names[0] and (len(columns.names) > 1 or columns.rests):
        columns = as_type(struct(columns), _declared(names[0], builder)).fields or columns
        _store(names[0], columns, relation, builder)
        return
    for place, name in enumerate(names):
        value = as_type(columns.at(place, len(names)), declared := _declared(name, builder))
        if declared and relation.value and len(names) == 1:  # SELECT AS STRUCT of one field
            value = as_type(relation.value, declared)
        if "." in name:
            _set_field(name, value, relation, builder)
        elif value.computed and value.fields is not None and value.fields.names and _is_record(value):
            _store(name, value.fields, relation, builder)
        elif (parts := _element_fields(name, value, builder)) is not None:
            _store(name, Columns(["value", *parts.names], [value, *parts.values]), relation, builder)
        else:
            # A loop over a query of one column gives a record, whose field is picked by that column's name.
            field = [f".{columns.names[0]}"] if len(names) == 1 and _is_own_name(columns.names[0]) else []
            _store(name, Columns(["value", *field], [value] * (1 + len(field))), relation, builder)


def _is_record(value: Value) -> bool:
    """An object that may have any other key stays one value."""
    return is_built(value) and not (value.fields and value.fields.keyed and value.fields.rests)


def _type_table(variable: str) -> str:
    """A struct's declared type is kept apart from its value, which each assignment makes anew."""
    return variable_table(f"{variable}<>")


def _declared(variable: str, builder: EffectBuilder) -> str | None:
    found = builder.names.find(_type_table(variable)) if builder.rules.bare_variables else None
    return builder.declared.get(variable) or (found.columns[0].data_type if found and found.columns else None)


def _set_field(path: str, value: Value, relation: Relation, builder: EffectBuilder) -> None:
    """The record keeps its other fields."""
    record, field = parse_name(path.lstrip(":"), builder.rules)[:2]
    table, column = variable_table(record[0]), builder.rules.spell(*field)
    old = builder.names.find(table)
    if old and old.columns and old.columns[0].name == "value":  # it has had no field yet, or only one
        kept = Value(table, stored(old).columns.values[0].sources, computed=False)
        fields = [c.name[1:] for c in old.columns[1:] if c.name[1:].lower() != column.lower()]
        columns = Columns([*fields, column], [*[kept] * len(fields), value])
        _store(record[0], columns, relation, builder, complete=False)
        return
    target = Target(old or TableSchema(table, ()))
    target.set(column, value)
    target.rows |= relation.rows
    builder.write(target, overwrites=record[0].upper() != "NEW")


def _add_rows(name: str, relation: Relation, builder: EffectBuilder) -> None:
    """The first rows name the columns, and later ones go by position."""
    old = builder.names.find(variable_table(name))
    builder.read(relation)
    if old is None or not old.columns or old.columns == (_UNSET,):
        _store(name, relation.columns, relation, builder)
        return
    target, row = Target(old), relation.columns
    if old.complete:
        for place, column in enumerate(old.columns if row.rests else old.columns[: len(row.names)]):
            target.set(column.name, row.at(place, len(old.columns)))
    else:
        target.set_by_name(row)
    target.rows |= relation.rows
    builder.write(target)


def guarded(effects: tuple[Effect, ...], guard: str) -> tuple[Effect, ...]:
    """A condition chooses the value that a variable gets, and whether a table gets rows."""

    def chosen(write: Write) -> Write:
        columns = {edge.column for edge in write.edges} if is_variable(write.table or "") else set()
        source = variable_table(guard)
        edges = {
            Edge(source, "value", c, "indirect", "conditional" if c else "filter") for c in columns or [None]
        }
        return replace(write, edges=write.edges | edges)

    return tuple(chosen(e) if isinstance(e, Write) and e.table and not e.lasting else e for e in effects)


def _element_fields(variable: str, array: Value, builder: EffectBuilder) -> Columns | None:
    """The fields of an array of structs are kept apart, unless it may still hold an array of another form."""
    fields = array.item.fields if array.item else None
    if fields is None or fields.rests:
        return None
    names = [f".{OF_ELEMENTS}{name}" for name in fields.names]
    old = builder.names.find(variable_table(variable))
    if old and old.columns != (_UNSET,) and [column.name for column in old.columns[1:]] != names:
        return None
    return Columns(names, fields.values)


def _is_own_name(column: str) -> bool:
    return column != "value" and not isinstance(column, Unnamed)


def _store(
    name: str,
    columns: Columns,
    relation: Relation,
    builder: EffectBuilder,
    sql: str | None = None,
    complete: bool = True,
) -> None:
    table, columns = variable_table(bare(name)), columns.by_name()
    builder.effects.append(
        Create(
            table,
            tuple(
                Column(str(column), f"'{sql}'" if sql else _held_name(value, builder))
                for column, value in columns
            ),
            complete and not columns.rests,
            temporary=True,
        )
    )
    target = Target(TableSchema(table, ()))
    target.set_by_name(columns.map(_without_own_gaps) if columns.rests else columns)
    target.rows |= relation.rows
    builder.write(target)


def _without_own_gaps(value: Value) -> Value:
    """Another variable's columns are no catalog's to list. What is unknown of them came with its own gap."""
    own = {s for s in value.sources if s.reason == "schema_unknown" and is_variable(s.table or "")}
    return Value(value.text, value.sources - own, value.computed) if own else value


def _held_name(value: Value, builder: EffectBuilder) -> str | None:
    """A constant that could name a table stands as the variable's type, where IDENTIFIER($v) finds it."""
    if value is NULL:
        return _UNSET.data_type
    return value.text if builder.rules.names_in_variables and _QUOTED_NAME.fullmatch(value.text) else None


def _row(values: list[Value]) -> Relation:
    return Relation(Columns(["value"] * len(values), values))


def _sql_in(source: Tokens) -> str | None:
    text = source.copy().string() if source.end - source.at == 1 else None
    return text if text and is_plain_write(text) else None


def _assign_expression(names: list[str], source: Tokens, builder: EffectBuilder) -> None:
    if sql := _sql_in(source):
        row = _row([Value("?")])
        _store(names[0], row.columns, row, builder, sql)
        return
    if _is_query(source):
        relation = builder.query(source)
        fields = relation.value.fields if relation.value and len(names) > 1 else None
        assign(names, relation.with_columns(fields) if fields else relation, builder)
        return
    value = evaluate(builder.trees.expression(source), builder.scope)
    if value.fields is not None and (len(names) > 1 or (value.text.startswith("$") and not value.computed)):
        assign(names, Relation(value.fields), builder)
    else:
        assign(names, _row([value] * len(names)), builder)


def _restated(tokens: Tokens, builder: EffectBuilder) -> None:
    """The forms of `scripts/procedural.py`."""
    adds = tokens.take("ROWS")
    names = [name.text() for name in tokens.group().split()]
    shape = _shape(tokens, builder) if tokens.take("LIKE") else []
    tokens.expect("=")
    if tokens.take("ROWS", "OF"):
        found = builder.resolution.variable(tokens.text()) or NULL
        rows = frozenset(Source(table, role=PRESENT) for table in tables_of(found.sources))
        assign(names, Relation(Columns(["value"], [Value("_")]), rows), builder)
        return
    if tokens.sees("DEFAULT") and not adds:
        builder.effects += [Write(variable_table(name)) for name in names if name.upper() == "NEW"]
        return
    if tokens.sees("DEFAULT"):  # a table that the caller may have given
        old = builder.names.find(variable_table(bare(names[0])))
        if old is None or [column.name for column in old.columns] == ["value"]:
            _store(names[0], opaque(frozenset({INPUT}), "?").columns, _row([]), builder)
        return
    if not (adds or shape):
        _assign_expression(names, tokens, builder)
        return
    if _is_query(tokens):
        relation = builder.query(tokens)
        row = relation.columns
    else:
        value = evaluate(builder.trees.expression(tokens), builder.scope)
        relation = _row([value])
        if value.fields is None and value is not NULL and len(shape) > 1:  # a row that we cannot see into
            shape = []
        row = value.fields or _row([value] * max(len(shape), 1)).columns
    if len(row.names) == 1 < len(shape) and row.values[0].fields:
        row = row.values[0].fields
    if shape and (row.rests or len(row.names) <= len(shape)):
        count = len(shape) if row.rests else len(row.names)
        values = [row.at(place, len(shape)) for place in range(count)]
        row = Columns(shape[:count], values)
    if adds:
        _add_rows(names[0], relation.with_columns(row), builder)
    else:
        assign(names, relation.with_columns(row), builder)


def joined_sql(tokens: Tokens, builder: EffectBuilder) -> None:
    """EXECUTE of SQL that is joined from strings. Its constant start may name the table that it writes."""
    tokens.take("IMMEDIATE")
    head = head_of(tokens.copy().string() or "")
    into = tokens.find("INTO")
    if into is not None:
        names = [
            name.text().removeprefix("STRICT ").removeprefix("strict ")
            for name in into.until(("USING",)).split()
        ]
        assign(names, _row([Value("?", only_gap("dynamic_sql", "", ()))] * len(names)), builder)
    if head.table:
        name = parse_name(head.table, builder.rules)
        temporary = bool(head.creates) and (
            "TEMP" in head.creates.upper() or builder.names.is_temporary(name)
        )
        table = (builder.names.new(name, temporary) if head.creates else builder.names.existing(name)).name
        builder.effects += [Create(table, (), complete=False, temporary=True)] * temporary
        builder.effects.append(Write(table, gaps=frozenset({Gap("dynamic_sql")})))
    elif not head.only_reads or builder.rules.select_assigns:  # in T-SQL, any statement may follow
        builder.unseen("dynamic_sql", "")
    elif head.is_query:
        builder.read(_row([Value("?", only_gap("dynamic_sql", "", ()))]))


def _shape(tokens: Tokens, builder: EffectBuilder) -> list[str]:
    if tokens.sees("("):
        return [builder.column_name(name) for name in tokens.group().split()]
    table = builder.names.existing(tokens.name())
    return [column.name for column in table.columns] if table.complete else []


def _is_query(source: Tokens) -> bool:
    return source.sees_query() and (not source.sees("(") or source.is_one_group())


def declare(tokens: Tokens, builder: EffectBuilder) -> None:
    tokens.take("OR", "REPLACE")
    tokens.take_any("VARIABLE", "VAR")
    names: list[str] = []
    for item in tokens.split():
        names.append(item.name()[-1][0])
        if not item:
            continue  # DECLARE a, b INT64
        item.take("AS")
        if item.sees("TABLE", "("):
            item.skip()
            columns = tuple(column_definitions(item.group(), builder))
            builder.effects.append(Create(variable_table(names[0]), columns, temporary=True))
        elif (query := item.find("CURSOR")) is not None:
            query.until(("FOR",))
            query.end = tokens.end  # its commas are the query's
            if query.take("FOR"):
                for lock in (query.find("FOR", "UPDATE"), query.find("FOR", "READ")):
                    query.end = query.end if lock is None else lock.at - 2
                assign(names[:1], builder.query(query), builder)
            return
        else:
            data_type = item.until(("DEFAULT", "=", ":="))
            written = data_type.text()
            for name in names if has_parts(written) else ():
                builder.effects.append(Create(_type_table(name), (Column("value", written),), temporary=True))
                builder.declared[name] = written
            if item.take_any("DEFAULT", "=", ":="):
                for name in names:
                    _assign_expression([name], item.copy(), builder)
            elif builder.rules.select_assigns and data_type.find("."):  # perhaps a type of table
                builder.effects.append(Create(variable_table(names[0]), (), complete=False, temporary=True))
            else:
                assign(names, _row([NULL] * len(names)), builder)
        names = []
    assign(names, _row([PARAMETER] * len(names)), builder)


def fetch(tokens: Tokens, builder: EffectBuilder) -> None:
    """FETCH … c INTO a, b"""
    tokens.until(("INTO",))
    if tokens.take("INTO") and (row := builder.resolution.variable(tokens.word(-2))):
        assign(
            [name.text() for name in tokens.split()],
            Relation(row.fields) if row.fields else _row([row]),
            builder,
        )


def set_(tokens: Tokens, builder: EffectBuilder) -> None:
    if tokens.sees("(") or tokens.sees("ROWS", "("):
        _restated(tokens, builder)
        return
    local = tokens.take_any("SESSION", "LOCAL") == "LOCAL"
    if set_default(tokens.copy(), builder, local):
        return
    explicit = tokens.take_any("VAR", "VARIABLE") if tokens.word(1) != "=" else ""
    if tokens.sees("@", "@") or tokens.sees("@@"):
        return
    if tokens.find("=") is None and tokens.find(":=") is None:
        return
    for item in tokens.split() if tokens.sees("@") or explicit else [tokens]:
        left = item.until(("=", ":="))
        item.skip()
        compound = any(left.drop_last(sign) for sign in _COMPOUND)
        names = [name.text() for name in (left.copy().group() if left.sees("(") else left.copy()).split()]
        certain = explicit or builder.rules.set_assigns_variables or left.word() in ("@", "(")
        if not item or not names or not all(map(_is_variable_name, names)):
            continue
        if not (certain or _looks_computed(item) or _sql_in(item) or builder.resolution.variable(names[0])):
            continue
        if compound:
            old = builder.resolution.variable(names[0]) or PARAMETER
            new = evaluate(builder.trees.expression(item), builder.scope)
            assign(names, _row([Value(f"{old.text} + {new.operand()}", old.sources | new.sources)]), builder)
        else:
            _assign_expression(names, item, builder)


def _is_variable_name(name: str) -> bool:
    return name.lstrip("@:$").strip('`"').replace("$", "_").isidentifier()


def _looks_computed(value: Tokens) -> bool:
    """Where SET also changes settings, a setting's value is a list of words or constants."""
    return value.sees("NULL") or any(piece.end - piece.at > 2 for piece in value.copy().split())
