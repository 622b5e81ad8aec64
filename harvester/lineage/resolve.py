"""One plain statement in, its effects out."""

import re
import sys

from harvester.dialects import Rules, rules
from harvester.lineage.model import Column, Context, Create, Edge, Effect, Gap, Read, Schemas, Write
from harvester.lineage.names import Names
from harvester.lineage.parsing.tokens import grammar, tokens_over
from harvester.lineage.query.queries import resolve_query
from harvester.lineage.query.scope import Resolution, Scope
from harvester.lineage.reasons import Unresolved
from harvester.lineage.statements import routines
from harvester.lineage.statements.dispatch import dispatch
from harvester.lineage.statements.effects import EffectBuilder
from harvester.lineage.statements.flat_reads import flat_read
from harvester.lineage.statements.harmless import MAY_HOLD_STATEMENT, cut_joined, object_kind
from harvester.masking.literals import MASKED_PROSE
from harvester.masking.mask import MAX_TEXT_BYTES
from harvester.masking.outline import outline
from harvester.names import variable_table
from harvester.scripts.clauses import replaced
from harvester.scripts.lexer import opaque_tokens
from harvester.scripts.verbs import DDL_VERBS, IDLE_VERBS, QUERY_VERBS, TABLELESS_VERBS

_FRAMES = 6000  # enough for the deepest nesting that we accept
_FIRST_WORD = re.compile(r"\s*(\w*)")
_VARIABLE_IN_NAME = re.compile(r"(?i)(?:[\w.]|\b(?:from|join|using)\s+)\$\{|\$\{[\w.:]*\}[\w.]")
_TEMPLATE = re.compile(r"\{\{|\{%|\$\{\w")

_TEMPORARY = re.compile(r"\s*CREATE\s+(?:\w+\s+){0,3}?(?:TEMP|TEMPORARY|VOLATILE)\s", re.IGNORECASE)
_ASSIGNED = re.compile(r"\s*(?:SET|DECLARE)\s+(?:ROWS\s*)?\(?[@:]?(\w+)\b(?!\.)", re.IGNORECASE)
_CUT_PROSE = f" {MASKED_PROSE} {MASKED_PROSE}"  # what is left before it may parse, and yet be only a part
_ALWAYS_IDLE = IDLE_VERBS - {"ATTACH", "EXPLAIN", "REFRESH"}  # of those, a reader tells
_JOINED = Gap("not_understood", "no separator parts it from the statement before it")
_WORD = re.compile(r"\w+|\(")
_HEAD = 2_000_000  # of a longer text we look no further


def resolve(sql: str, context: Context, schemas: Schemas) -> tuple[Effect, ...]:
    """Whatever goes wrong becomes a gap on the statement's target."""
    dialect = rules(context.dialect)
    if dialect.quoted_tables_differ and (context.destination or context.hints):
        context = _as_stored(context, dialect, schemas)
    names = Names(dialect, context, schemas)
    try:
        return _effects(sql, context, dialect, names)
    except Unresolved as unresolved:
        gap = Gap(unresolved.reason, unresolved.detail)
        if gap.reason == "not_understood" and _TEMPLATE.search(sql):
            gap = Gap("not_compiled")
    except (RecursionError, MemoryError):
        gap = Gap("too_complex", "it is nested too deep")
    except Exception as error:  # a tree of a form that no rule foresaw
        gap = Gap("not_understood", f"it could not be resolved ({type(error).__name__})")
    return _fallback(sql, gap, context, dialect, names)


def _as_stored(context: Context, dialect: Rules, schemas: Schemas) -> Context:
    """A tool may give a table's name as it was typed, with nothing to say whether that was in quotes."""

    def stored(name: str) -> str:
        found = schemas.find(name) or schemas.find(dialect.fold(name))
        return found.name if found else name

    destination = context.destination and stored(context.destination)
    return context._replace(destination=destination, hints=tuple(map(stored, context.hints)))


def _effects(sql: str, context: Context, dialect: Rules, names: Names) -> tuple[Effect, ...]:
    if context.problem:
        raise Unresolved(context.problem)
    if len(sql) > MAX_TEXT_BYTES:
        raise Unresolved("too_complex", "its text is too long")
    if "${" in sql and _names_by_variable(sql, dialect):
        raise Unresolved("not_compiled")
    if sql.endswith(_CUT_PROSE):
        raise Unresolved("not_understood", "its end did not read as SQL, and was masked")
    first = _FIRST_WORD.match(sql)
    if first and first[1].upper() in _ALWAYS_IDLE and not MAY_HOLD_STATEMENT.search(sql):
        return ()
    if sys.getrecursionlimit() < _FRAMES:
        sys.setrecursionlimit(_FRAMES)
    if made := routines.defined(sql, names):
        return tuple(made)
    builder = EffectBuilder(Scope(Resolution(dialect, names, grammar(dialect), resolve_query)))
    if not context.destination and (read := flat_read(sql, builder.scope)):
        builder.read(read)
        return tuple(map(names.with_parents, builder.finish()))
    tokens = tokens_over(sql, dialect)
    if not tokens and context.destination:
        raise Unresolved("text_hidden")
    tokens.statement.held = builder.resolution.held
    joined = cut_joined(tokens)
    dispatch(tokens, builder, context)
    effects = (*routines.calls(builder), *map(names.with_parents, builder.finish()))
    return effects + _fallback(joined.text(), _JOINED, context, dialect, names) if joined else effects


def _names_by_variable(sql: str, dialect: Rules) -> bool:
    """An unfilled ${variable} may be a value, but the parser takes it for a name too."""
    quoted = ((token.start, token.end, "") for token in opaque_tokens(sql, dialect.lexicon))
    return _VARIABLE_IN_NAME.search(replaced(sql, quoted)) is not None


def _is_written_out(name: tuple[tuple[str, bool], ...]) -> bool:
    """What is left of IDENTIFIER(variable) or of ${variable} names no table."""
    last, quoted = name[-1]
    return quoted or not (last.endswith("$") or (len(name) == 1 and last.upper() == "IDENTIFIER"))


def _may_write(verb: str, sql: str) -> bool:
    """Of an idle verb whose text names a target: EXPLAIN and SHOW run nothing, and GRANT names privileges."""
    if verb == "EXPLAIN":
        return bool(re.search(r"(?i)\banaly[sz]e\b", sql[:200]))
    return verb not in ("DENY", "GRANT", "REVOKE", "SHOW", "REFRESH")


def _fallback(sql: str, gap: Gap, context: Context, rules: Rules, names: Names) -> tuple[Effect, ...]:
    """What can still be said of a statement that was not resolved: its targets get the gap."""
    found = outline(sql[:_HEAD], rules.name)
    is_whole = not sql.endswith(_CUT_PROSE)
    if found.verb in IDLE_VERBS and is_whole and not (found.targets and _may_write(found.verb, sql)):
        return ()
    hinted = [names.lookup(hint).name for hint in context.hints]
    mentioned = [names.existing(list(name)).name for name in found.mentions if _is_written_out(name)]
    effects: list[Effect] = []
    targets: list[str | None] = [names.lookup(context.destination).name] if context.destination else []
    for name in map(list, filter(_is_written_out, found.targets) if not targets else ()):
        temporary = found.verb == "CREATE" and (bool(_TEMPORARY.match(sql)) or names.is_temporary(name))
        table = (names.new(name, temporary) if found.verb == "CREATE" else names.existing(name)).name
        effects += [Create(table, (), complete=False, temporary=True)] * temporary
        targets.append(table)
    variable = None if targets else _ASSIGNED.match(sql)
    # Its old value is gone. A routine's result and a branch's test, as in `return__`, always matter.
    if variable and (mentioned or "__" in variable[1] or names.find(variable_table(variable[1]))):
        effects.append(Create(variable_table(variable[1]), (Column("value"),), temporary=True))
        targets.append(variable_table(variable[1]))
    if not targets and found.verb not in QUERY_VERBS:
        is_idle = found.verb in TABLELESS_VERBS or (
            found.verb in DDL_VERBS and not object_kind(_WORD.findall(sql[:200].upper())[1:])[0]
        )
        if is_idle and is_whole and not mentioned and gap.reason != "dynamic_sql":
            return ()
        targets.append(None)
    gap = gap._replace(sources=tuple(sorted({*hinted, *mentioned})) if hinted else None)
    for target in targets:
        edges = frozenset(
            Edge(source, None, None, "direct") for source in hinted if target not in (source, None)
        )
        effects.append(Write(target, edges, frozenset({gap})))
    if hinted or mentioned or not targets:
        effects.append(Read(frozenset((table, None) for table in hinted + mentioned), frozenset({gap})))
    return tuple(effects)
