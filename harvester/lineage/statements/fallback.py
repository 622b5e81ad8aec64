"""What can still be said of a statement that was not resolved: its targets get the gap."""

import re

from harvester.dialects import Rules
from harvester.lineage.model import Column, Context, Create, Edge, Effect, Gap, Read, Write
from harvester.lineage.names import Names
from harvester.masking.outline import outline
from harvester.names import variable_table
from harvester.scripts.verbs import IDLE_VERBS, QUERY_VERBS, TABLELESS_VERBS

_TEMPORARY = re.compile(r"\s*CREATE\s+(?:\w+\s+){0,3}?(?:TEMP|TEMPORARY|VOLATILE)\s", re.IGNORECASE)
_ASSIGNED = re.compile(r"\s*(?:SET|DECLARE)\s+@?(\w+)\b", re.IGNORECASE)
_HEAD = 2_000_000  # of a longer text we look no further


def _is_written_out(name: tuple[tuple[str, bool], ...]) -> bool:
    """What is left of IDENTIFIER(variable) names no table."""
    return [(part.upper(), quoted) for part, quoted in name] != [("IDENTIFIER", False)]


def fallback(sql: str, gap: Gap, context: Context, rules: Rules, names: Names) -> tuple[Effect, ...]:
    found = outline(sql[:_HEAD], rules.name)
    if found.verb in IDLE_VERBS:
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
    if variable and (mentioned or names.find(variable_table(variable[1]))):  # its old value is gone
        effects.append(Create(variable_table(variable[1]), (Column("value"),), temporary=True))
        targets.append(variable_table(variable[1]))
    if not targets and found.verb not in QUERY_VERBS:
        if found.verb in TABLELESS_VERBS and not mentioned and gap.reason != "dynamic_sql":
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
