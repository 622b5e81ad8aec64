"""One plain statement in, its effects out."""

import re
import sys

from harvester.dialects import Rules, rules
from harvester.lineage.model import Context, Effect, Gap, Schemas
from harvester.lineage.names import Names
from harvester.lineage.parsing.tokens import tokens_over
from harvester.lineage.query.queries import resolve_query
from harvester.lineage.query.scope import Analysis, Scope
from harvester.lineage.statements.dispatch import dispatch
from harvester.lineage.statements.effects import EffectBuilder
from harvester.lineage.statements.fallback import fallback
from harvester.lineage.unresolved import Unresolved
from harvester.scripts.verbs import IDLE_VERBS

LONGEST_TEXT = 4 * 1024 * 1024  # characters
_FRAMES = 6000  # enough for the deepest nesting that we accept
_FIRST_WORD = re.compile(r"\s*(\w*)")
_TEMPLATE = re.compile(r"\{\{|\{%|\$\{\w")


def resolve(sql: str, context: Context, schemas: Schemas) -> tuple[Effect, ...]:
    """Whatever goes wrong becomes a gap on the statement's target."""
    dialect = rules(context.dialect)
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
    return fallback(sql, gap, context, dialect, names)


def _effects(sql: str, context: Context, dialect: Rules, names: Names) -> tuple[Effect, ...]:
    if context.problem:
        raise Unresolved(context.problem)
    if len(sql) > LONGEST_TEXT:
        raise Unresolved("too_complex", "its text is too long")
    first = _FIRST_WORD.match(sql)
    if first and (verb := first[1].upper()) in IDLE_VERBS and verb != "EXPLAIN":
        return ()
    if sys.getrecursionlimit() < _FRAMES:
        sys.setrecursionlimit(_FRAMES)
    tokens = tokens_over(sql, dialect)
    if not tokens and context.destination:
        raise Unresolved("text_hidden")
    builder = EffectBuilder(Scope(Analysis(dialect, names, tokens.statement.grammar, resolve_query)))
    tokens.statement.held = builder.analysis.held
    dispatch(tokens, builder, context)
    return builder.finish()
