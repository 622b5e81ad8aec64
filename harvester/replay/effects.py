"""The effects of a statement as it ran: in its session, and with the warehouse's record of it."""

from harvester.lineage import model
from harvester.lineage.model import Effect, Gap, Schemas, Write
from harvester.lineage.statements.variables import guarded
from harvester.replay.analyses import Analyses, Task, digest
from harvester.replay.events import Statement
from harvester.replay.evidence import Views, recorded_effects
from harvester.replay.sessions import NameResolver
from harvester.replay.stages import with_own_stages

_UNKNOWN_STATEMENT = Write(None, gaps=frozenset({Gap("dynamic_sql", "its PREPARE is not in the log")}))


def effects_of(
    statement: Statement, key: str, names: NameResolver, analyses: Analyses, views: Views | None = None
) -> tuple[Effect, ...]:
    """`key` tells the statement from the others whose analyses are kept under its shape."""
    run, shape, own = statement.run, statement.run.shape, statement.part.sql
    context = names.catalog.settled(names.session.context(shape.context))

    def analyse(sql: str, schemas: Schemas) -> tuple[Effect, ...]:
        effects = analyses.effects(
            shape.shape_id, Task(key if sql == own else digest(sql).hex(), sql, context, schemas)
        )
        if sql == own and effects and isinstance(effects[0], model.Execute):
            prepared = names.session.prepared.get(effects[0].name)
            return (_UNKNOWN_STATEMENT,) if prepared in (None, own) else analyse(prepared or "", schemas)
        return effects

    if run.record and len(shape.parts) == 1:
        effects = recorded_effects(own, run.record, analyse, names, names.stored, views or {})
    else:
        effects = analyse(own, names)
    if statement.part.guard:
        effects = guarded(effects, statement.part.guard)
    return with_own_stages(effects, run.user_name, names) if run.record or "@" in own else effects
