"""Statements that define, change or call a routine. The replay runs its body."""

import re

from harvester.lineage.data_types import has_parts
from harvester.lineage.model import AlterColumn, AlterRoutine, Call, Create, Define, Effect, Rename, Write
from harvester.lineage.names import Names
from harvester.lineage.parsing.tokens import Name, Tokens, parse_name
from harvester.lineage.query.calls import FUNCTIONS, Argument, fitting, invoke, overloaded
from harvester.lineage.query.expressions import evaluate
from harvester.lineage.query.scope import PARAMETER, Invocation
from harvester.lineage.query.values import Columns, Relation, Value, sources_of
from harvester.lineage.reasons import Unresolved
from harvester.lineage.statements.effects import EffectBuilder, Target
from harvester.lineage.statements.variables import assign
from harvester.masking.literals import is_masked
from harvester.names import join, split, variable_table
from harvester.scripts.routines import Definition, definitions

# The word in a statement, and the kinds of routine that it may mean.
_KINDS = {
    **dict.fromkeys(("FUNCTION", "MACRO"), FUNCTIONS),
    **dict.fromkeys(("PROC", "PROCEDURE"), ("procedure",)),
    **dict.fromkeys(("TASK", "EVENT", "ALERT"), ("task",)),
    "ROUTINE": ("procedure", *FUNCTIONS),
    "PACKAGE": ("package", "package_body"),
    "TRIGGER": ("trigger",),
    "RULE": ("rule",),
}
_MODIFIERS = ("TEMP", "TEMPORARY", "TABLE", "AGGREGATE", "EXTERNAL")
# The warehouses' own procedures that move no data between tables.
_IDLE = re.compile(
    r"""system\$ | bq\. | (?:\w*\.){0,2}(?:
        sp_(?:(?:add|drop|update)(?:extendedproperty|role\w*|message|srvrole\w*) | help\w* | who2? | recompile
            | (?:get|release)applock | updatestats | refresh(?:view|sqlmodule) | set_?session_context
            | configure | spaceused | reset_connection | unprepare | tableoption | (?:un)?bind\w+
            | columns\w* | tables
            | describe_\w+ | datatype_info\w* | sequence_get_range | xml_removedocument | fulltext_\w+)$
        | xp_logevent$ | raise_application_error$
        | dbms_(?:output|stats|lock|session|application_info|random|utility\.(?:analyze|compile)\w*|mview)\b
    )""",
    re.IGNORECASE | re.VERBOSE,
)


def defined(sql: str, names: Names) -> list[Effect]:
    """A `Define` for each routine that the statement makes. The body is not parsed here."""
    found = enumerate(definitions(sql, names.rules.name))
    return [_define(member, definition, names) for member, definition in found]


def _define(member: int, definition: Definition, names: Names) -> Define:
    name = parse_name(definition.name, names.rules)
    if definition.table:
        table = names.existing(parse_name(definition.table, names.rules)).name
        return Define(_trigger(name, table, names), member, table)
    if definition.package:
        package = names.routine(parse_name(definition.package, names.rules))
        return Define(join([*split(package), *names.spell(name[-1:])]), member)
    return Define(join(names.spell(name)) if definition.temporary else names.routine(name), member)


def _trigger(name: Name, table: str, names: Names) -> str:
    """It lives with its table, whatever the session's defaults."""
    home = split(table) if names.rules.triggers_belong_to_tables else split(table)[:-1]
    return join([*home, *names.spell(name[-1:])])


def altered(tokens: Tokens, builder: EffectBuilder) -> bool:
    """Reads DROP, ALTER, ENABLE or DISABLE of a routine. False for any other statement."""
    rest, names = tokens.copy(), builder.names
    if not (verb := rest.take_any("DROP", "ALTER", "ENABLE", "DISABLE")):
        return False
    if verb == "ALTER" and rest.sees("TABLE"):
        return _switched_on_table(rest, builder)
    while rest.take_any(*_MODIFIERS):
        pass
    kind = rest.word()
    if kind not in _KINDS or not (rest.end - rest.at > 1) or rest.word(1) in ("TABLE", "TRIGGER", "."):
        return False
    if tokens.word(1) == "TABLE" and kind not in ("FUNCTION", "MACRO"):
        return False
    kinds = _KINDS[kind]
    rest.skip()
    rest.take("BODY")
    rest.take("IF", "EXISTS")
    on = rest.find("ON") if kind in ("TRIGGER", "RULE") else None
    table = names.existing(on.name()).name if on else None
    for item in rest.split() if verb != "ALTER" else [rest]:
        name = item.name()
        full = _trigger(name, table, names) if table else _meant(name, kinds, names)
        types = tuple(piece.text().lower() for piece in item.group().split()) if item.sees("(") else None
        switch = verb if verb in ("ENABLE", "DISABLE") else item.take_any("ENABLE", "DISABLE")
        if verb == "DROP":
            builder.effects.append(AlterRoutine("drop", full, kinds, table, types))
        elif switch:
            builder.effects.append(_switch(switch, None if name[-1][0].upper() == "ALL" else full, table))
        elif to := item.find("RENAME", "TO"):
            builder.effects.append(
                AlterRoutine("rename", full, kinds, table, types, names.beside(full, to.name()))
            )
        elif to := item.find("SET", "SCHEMA"):
            moved = names.beside(full, [*to.name(), *name[-1:]])
            builder.effects.append(AlterRoutine("rename", full, kinds, table, types, moved))
    return True


def _meant(name: Name, kinds: tuple[str, ...], names: Names) -> str:
    return next((signature.name for signature in names.routines(name, kinds)), None) or names.routine(name)


def _switch(word: str, name: str | None, table: str | None) -> AlterRoutine:
    return AlterRoutine("enable" if word == "ENABLE" else "disable", name, ("trigger", "rule"), table)


def _switched_on_table(tokens: Tokens, builder: EffectBuilder) -> bool:
    """ALTER TABLE t DISABLE TRIGGER name"""
    tokens.skip()
    tokens.take("IF", "EXISTS")
    tokens.take("ONLY")
    name = tokens.name()
    switch = tokens.take_any("ENABLE", "DISABLE")
    switch = "DISABLE" if switch and tokens.take("REPLICA") else switch  # it fires only on a replica
    tokens.take("ALWAYS")
    if not switch or not (tokens.take_any("TRIGGER", "RULE") or tokens.sees("ALL", "TRIGGERS")):
        return False
    table = builder.names.existing(name).name
    is_all = tokens.word() in ("ALL", "USER")
    builder.effects.append(
        _switch(switch, None if is_all else _trigger(tokens.name(), table, builder.names), table)
    )
    return True


def _rename_by_procedure(arguments: Tokens, builder: EffectBuilder) -> bool:
    """sp_rename 'old', 'new', 'kind'. False if the names cannot be read."""
    texts = [(item.find("=") or item).string() for item in arguments.split()]
    old, new, kind, *_ = (*(text or "" for text in texts), "", "", "")
    if len(texts) < 2 or any(not text or is_masked(text) for text in texts[:3]):
        return False
    name = parse_name(old, builder.rules)
    if kind.upper() == "COLUMN":
        table = Target(builder.names.existing(name[:-1]))
        builder.effects.append(AlterColumn(table.schema.name, "rename", table.spell(name[-1][0]), new))
    elif kind.upper() in ("", "OBJECT"):
        source = builder.names.own(name).name
        builder.effects.append(Rename(source, builder.names.beside(source, [(new, True)])))
    return True


def call(tokens: Tokens, builder: EffectBuilder) -> Relation | None:
    """What follows CALL or EXEC. Gives the rows that the procedure returns, if it is known."""
    takers = []
    if tokens.sees("@") and tokens.word(2) == "=":  # EXEC @status = name
        takers = [tokens.until(("=",)).text()]
        tokens.skip()
    name = tokens.name()
    written = join(builder.names.spell(name))
    if written.lower().endswith("sp_rename") and _rename_by_procedure(tokens.copy(), builder):
        return None
    candidates = builder.names.routines(name, ["procedure"]) or builder.names.routines(name, FUNCTIONS)
    if not candidates:
        if written.startswith("@"):
            builder.unseen("dynamic_sql", "a procedure's name is computed")
        elif not _IDLE.match(written):
            builder.unseen("procedure_call", written)
        return None
    listed = tokens.group() if tokens.sees("(") else tokens.until(("WITH", "INTO"))
    arguments = [_argument(item, builder) for item in listed.split()]
    if len(found := fitting(candidates, arguments)) != 1:
        detail = overloaded(found) if found else f"{candidates[0].name}: the call does not fit its definition"
        builder.unseen("procedure_call", detail)
        return None
    result = invoke(found[0], arguments, builder.scope, is_scalar=False)
    if takers := takers or ([name.text() for name in tokens.split()] if tokens.take("INTO") else []):
        value = result.columns.get("value")
        assign(takers, Relation(Columns(["value"], [value[1]])) if value else result, builder)
    return result


def _argument(item: Tokens, builder: EffectBuilder) -> Argument:
    name = None
    item.take("VARIADIC")
    head = item.copy().until(("=>", ":=", "="))
    is_one_word = head.end < item.end and head.end - head.at == 1 + head.sees("@")
    if is_one_word and (head.sees("@") or item.word(1) != "="):
        name, item.at = head.text().lstrip("@").strip('"`'), head.end + 1
    if item.end - item.at > 1:
        _ = item.drop_last("OUTPUT") or item.drop_last("OUT")
    text = item.text()
    try:
        value = PARAMETER if item.sees("DEFAULT") else evaluate(builder.trees.expression(item), builder.scope)
    except Unresolved:
        if item.end - item.at > 1:
            raise
        value = PARAMETER  # a keyword, or a bare word that T-SQL takes for a string
    if item.is_name() and value.has_reason("unknown_column") and not builder.rules.bare_variables:
        value = PARAMETER
    return Argument(value, name, text if text.lstrip("@:$").isidentifier() else None)


def calls(builder: EffectBuilder) -> list[Effect]:
    """The calls that the statement made, as the effects that go before its own."""
    is_lasting = any(isinstance(effect, Write) and effect.lasting for effect in builder.effects)
    for invocation in () if is_lasting else builder.resolution.calls.values():
        values = [value for parameter, value, _ in invocation.arguments if parameter.mode != "out"]
        builder.read(Relation(Columns([""] * len(values), values)))
    writes = [effect for effect in builder.effects if isinstance(effect, Write) and effect.table]
    return [
        _call_effect(invocation, bool(writes), builder) for invocation in builder.resolution.calls.values()
    ]


def _call_effect(invocation: Invocation, is_stored: bool, builder: EffectBuilder) -> Call:
    signature, arguments, result, is_scalar = invocation
    setter = EffectBuilder(builder.scope)
    for parameter in signature.parameters:
        values = [value for taker, value, _ in arguments if taker is parameter and parameter.mode != "out"]
        value = values[0] if len(values) == 1 else Value("?", sources_of(values))
        if not value.sources and signature.kind == "procedure" and parameter.mode != "out":
            value = PARAMETER  # it enters from outside, as a bound value does
        if has_parts(parameter.data_type):
            setter.declared[parameter.name] = parameter.data_type
        assign([parameter.name], Relation(Columns(["value"], [value])), setter)
    return Call(
        signature.name,
        signature.key,
        tuple(effect for effect in setter.effects if isinstance(effect, Create | Write)),
        tuple(
            (variable_table(parameter.name), variable_table(variable))
            for parameter, _, variable in arguments
            if variable and parameter.mode != "in"
        ),
        Create(result.name, result.columns, result.complete, temporary=True)
        if is_stored or signature.kind != "procedure"
        else None,
        is_scalar,
    )
