"""Statements that the log shows as children of a script or a call. They know their parent's variables."""

import re
from functools import lru_cache

from harvester.dialects import rules
from harvester.lineage import model
from harvester.lineage.model import Create, Effect, Write
from harvester.names import is_variable
from harvester.replay.actions import BoundStatement
from harvester.replay.analyses import Analyses
from harvester.replay.calls import Calls
from harvester.replay.effects import effects_of
from harvester.replay.events import Caller, Shape, Statement
from harvester.replay.routines import Routine
from harvester.replay.sessions import NameResolver
from harvester.scripts.verbs import CONTROL_VERBS, verb_of, verbs_that

_SETS_NO_VARIABLE = {verb.lower() for verb in verbs_that("changes", "transfers")}
_NOISE = re.compile(r"^\s*select\b|'[^']*'|__gen\d+__|\b\d[\w.]*|[^\w]", re.IGNORECASE)


@lru_cache(maxsize=16384)
def _gist(sql: str) -> str:
    """What a child's text shares with its place in the parent, where it may be inside an assignment."""
    return _NOISE.sub("", sql).lower()


class _Found(Exception):
    def __init__(self, names: NameResolver) -> None:
        self.names = names


class Parent(Calls):
    """Goes through a parent as far as one of its children, and only sets its variables."""

    def __init__(self, analyses: Analyses, child: str = "") -> None:
        super().__init__(analyses)
        self._child = _gist(child)
        self.has_children = True

    def keeps(self, effect: Effect, names: NameResolver) -> bool:
        if isinstance(effect, Create | Write):
            return bool(effect.table and is_variable(effect.table) and not names.is_row(effect.table))
        return isinstance(effect, model.Call | model.Use | model.Define)

    def step(self, statement: Statement, key: str, names: NameResolver) -> None:
        if self._child and self._child in _gist(statement.part.sql):
            raise _Found(names)
        if (
            statement.verb not in _SETS_NO_VARIABLE
            or rules(statement.run.shape.context.dialect).logs_part_of_calls
        ):
            effects = effects_of(statement, key, names, self._analyses)
            self.run(effects, statement, names)
            for effect in effects if names.routines.triggers else ():
                if isinstance(effect, Write) and effect.table and not is_variable(effect.table):
                    for trigger, callee in self.triggers_of(names.stored(effect.table), statement, names):
                        self.enter(trigger, callee, statement, trigger.key, names)

    def walk(self, shape: Shape, statement: Statement, names: NameResolver) -> NameResolver | None:
        """Gives the names at the child's place, if it has one."""
        run = statement.run._replace(shape=shape, record=None)
        script = self.frame(names)
        script.session.routines = dict(names.session.routines)
        try:
            for index, part in enumerate(shape.parts):
                if (verb := verb_of(part.sql)) not in CONTROL_VERBS:
                    self.step(
                        Statement(run, index, verb, caller=Caller(statement.run, "")), str(index), script
                    )
        except _Found as found:
            return found.names
        return None

    def everywhere(self) -> NameResolver:
        """The variables of the script and of all its calls, for a child whose text was built at run time."""
        for outer, inner in zip(self.frames, self.frames[1:], strict=False):
            assert inner.frame
            inner.frame.outer = outer.frame
        return self.frames[-1].within(self.frames[-1].frame, self.frames[0].session, None)

    @property
    def running(self) -> Routine | None:
        """The routine that the child is in, or else the one that the parent called."""
        return (
            self._stack[-1]
            if self._stack
            else next(iter(self.entered), None)
            if len(self.entered) == 1
            else None
        )

    def variables(self, statement: Statement) -> tuple[list[BoundStatement], list[BoundStatement]]:
        """What sets them, and what ends them."""
        count = len(self.bound)
        return self.bound[:count], self.finish(statement)[count:]
