"""Which routines exist, with which bodies, at the replay's present."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import zip_longest

from msgspec import Struct, field
from msgspec.structs import replace

from harvester.dialects import rules
from harvester.lineage.model import AlterRoutine, Context, Define, Read, Signature, TableSchema
from harvester.lineage.wording import shorten
from harvester.names import other_routine_named, routines_named, split, split_typed
from harvester.replay.actions import BoundRedefined
from harvester.replay.analyses import digest
from harvester.replay.earlier import Earlier
from harvester.replay.events import LOGGED_LATELY, ScriptReplaced, Shape, Statement
from harvester.scripts.routines import Definition, definitions
from harvester.scripts.script import Part
from harvester.scripts.verbs import verb_of, verbs_that

_NAMES_TABLES = re.compile(r"\b(?:from|into|update|call|exec|execute|table)\b", re.IGNORECASE)
# Two patterns for RE2, on templates. They choose what to look at, so too many matches only cost time.
MAY_DEFINE = (
    r"(?is)\b(create|alter)\b.{0,200}"
    r"\b(proc|procedure|function|task|trigger|event|alert|macro|package|rule)\b"
)
CALLED = r'([\w$]+)["`\]]?\s*\('
_WRITING = {verb.lower() for verb in verbs_that("changes", "transfers", "defines", "runs")}


class Routine(Struct):
    """One version of a routine."""

    signature: Signature
    definition: Definition
    version: str
    shape_id: str  # of the query that made it, under which its body's analyses are kept
    context: Context
    names: list[str] | None
    table: str | None
    valid_from: int
    seen_at: int  # later, where a catalog's definition stands for earlier time
    # The latest query that defined it so.
    defined_at: int
    query_id: str
    origin: str
    writer: str | None
    enabled: bool = True
    last_run: int | None = None  # in a log
    serves_trigger: bool = False
    # What a trial of its body showed, and the fingerprints of what that looked up.
    read: Read | None = None
    writes: tuple[str, ...] = ()
    lookups: dict[str, bytes] | None = None

    @property
    def name(self) -> str:
        return self.signature.name

    @property
    def key(self) -> str:
        return self.signature.key

    @property
    def lifetime_id(self) -> str:
        return f"{self.key} from {self.valid_from}"

    @property
    def is_package(self) -> bool:
        return self.signature.kind.startswith("package")

    @property
    def statements(self) -> list[str]:
        return [" ".join(part.sql.split()) for part in self.definition.body or ()]


@lru_cache(maxsize=8192)
def _definitions(sql: str, dialect: str) -> list[Definition]:
    try:
        return definitions(sql, dialect)
    except Exception:  # a fault of ours: the resolver meets it too, and makes it a gap
        return []


def defined_by(part: Part, shape: Shape) -> list[Definition]:
    return _definitions(part.sql, shape.context.dialect)


def writes_itself(definition: Definition) -> bool:
    body = definition.body
    return definition.runs_sql if body is None else any(verb_of(part.sql) in _WRITING for part in body)


def that_may_write(found: list[Definition]) -> set[str]:
    """The last parts of their names, in lower case. They may do it through another function."""
    callers: dict[str, set[str]] = {}
    waiting = []
    for definition in found:
        name, body = split_typed(definition.name)[-1].lower(), definition.body
        if writes_itself(definition):
            waiting.append(name)
        else:
            for called in {called for part in body or () for called in re.findall(CALLED, part.sql.lower())}:
                callers.setdefault(called, set()).add(name)
    for name in waiting:
        waiting += callers.pop(name, ())
    return set(waiting)


def made_by(effect: Define, statement: Statement, context: Context) -> Routine:
    run = statement.run
    definition = defined_by(statement.part, run.shape)[effect.member]
    fold, body = rules(context.dialect).fold, definition.body
    columns = tuple(split_typed(name)[0] if name[0] in '"`[' else fold(name) for name in definition.columns)
    is_plain = not definition.runs_sql if body is None else not any(_NAMES_TABLES.search(p.sql) for p in body)
    key = f"{effect.name}({', '.join(_types(definition))}) {_family(definition)}"
    signature = Signature(
        key, effect.name, definition.kind, definition.parameters, columns, is_plain, body is not None
    )
    texts = body and [(part.sql.split(), part.conditional) for part in body]
    version = digest(
        (texts, [p.name for p in definition.parameters], columns, sorted(definition.events))
    ).hex()
    return Routine(
        *(signature, definition, version, run.shape.shape_id, context, run.names, effect.table),
        *(run.at, max(run.at, run.started_at or 0), run.at, run.query_id, run.origin, run.writer),
    )


def _types(definition: Definition) -> list[str]:
    return [parameter.data_type for parameter in definition.parameters if parameter.mode != "out"]


def _family(definition: Definition) -> str:
    """Routines of two families may share a name, as a task and the procedure that it calls often do."""
    return definition.kind.removeprefix("table_")


def signatures(routines: Iterable[Routine]) -> TableSchema | None:
    found = tuple(routine.signature for routine in routines)
    return TableSchema("", (), routines=found) if found else None


class RoutinesState(Struct):
    by_name: dict[str, list[Routine]] = field(default_factory=dict)  # by `routines_named`
    ever: set[str] = field(default_factory=set)  # in lower case: the names that were defined or dropped
    foreseen: set[str] = field(default_factory=set)  # the same, for those that a catalog or a file defines


class Routines:
    def __init__(self, state: RoutinesState, missed: dict[str, int]) -> None:
        self.state = state
        self.now = 0
        self.ended: list[tuple[Routine, int]] = []  # in this replay, and when
        self.changed: set[str] = set()  # the names whose routines changed, until they are declared
        self._missed = missed
        # A catalog's or a file's first definition stands for all earlier time, where the log gives none.
        self._foreseen: dict[str, list[Routine]] = {}
        self.newly_foreseen: set[str] = set()  # as they are looked up: the checkpoint was made without them
        self._earlier = Earlier[list[Routine]]()
        self._schemas: dict[str, TableSchema | None] = {}
        self.triggers: dict[str, list[Routine]] = {}  # by table, in lower case
        for routine in self:
            self._index(routine)

    def __iter__(self) -> Iterator[Routine]:
        return (routine for routines in self.state.by_name.values() for routine in routines)

    def _index(self, routine: Routine) -> None:
        if routine.table:
            self.triggers.setdefault(routine.table.lower(), []).append(routine)

    def foresee(self, routine: Routine) -> bool:
        """Whether it is the first of its name. A trigger is left out: nothing shows that it fired."""
        known = self._foreseen.setdefault(routines_named(routine.name), [])
        if not routine.table and routine.name.lower() not in self.state.foreseen:
            self.state.foreseen.add(routine.name.lower())
            self.newly_foreseen |= {routines_named(routine.name), other_routine_named(routine.name)}
        if routine.table or routine.name.lower() in self.state.ever:
            return False
        if any(
            o.name == routine.name and (o.key == routine.key or o.defined_at < routine.defined_at)
            for o in known
        ):
            return False
        known.append(routine)
        self._schemas.clear()
        return True

    def names(self) -> set[str]:
        return {name for found in (self.state.by_name, self._foreseen) for name in found if self.named(name)}

    def named(self, name: str) -> list[Routine]:
        foreseen = [r for r in self._foreseen.get(name, ()) if r.name.lower() not in self.state.ever]
        return [*self.state.by_name.get(name, ()), *foreseen]

    def find(self, name: str) -> TableSchema | None:
        if name not in self._schemas:
            self._schemas[name] = signatures(self.named(name))
        if (found := self._schemas[name]) is None:
            self._miss(name)
        return found

    def named_then(self, name: str, at: int) -> tuple[list[Routine], int | None]:
        """At a time within this replay, and when they next changed."""
        self.now = at
        found, until = self._earlier.then(name, at) or (self.named(name), None)
        if not found:
            self._miss(name)
        return found, until

    def remember(self, name: str) -> None:
        """Before the routines of this name change."""
        self._earlier.note(name, self.now, [replace(routine) for routine in self.named(name)])

    def _miss(self, name: str) -> None:
        self._missed[name] = min(self.now, self._missed.get(name, self.now))

    def learn_columns(self, routine: Routine, columns: tuple[str, ...]) -> None:
        if not routine.definition.columns and columns != routine.signature.columns:
            routine.signature = routine.signature._replace(columns=columns)
            self._schemas.pop(routines_named(routine.name), None)
            self.changed.add(routines_named(routine.name))

    def define(self, new: Routine) -> BoundRedefined | None:
        current = self.state.by_name.get(routines_named(new.name), ())
        old = next((old for old in current if _replaces(new, old)), None)
        if old and new.definition.if_absent:
            return None
        if new.signature.kind == "package_body":  # it comes after the members that it still has
            self.drop_all(member for member in self.inside(new.name) if member.defined_at < self.now)
        # A catalog rewrites some of a definition, so a text that the log gave lately is the better one.
        is_echo = old and (old.origin, new.origin) == ("log", "catalog")
        if old and (old.version == new.version or (is_echo and self.now - old.defined_at < LOGGED_LATELY)):
            old.defined_at, old.origin, old.writer = new.defined_at, new.origin, new.writer
            return None
        self._exchange(old, new)
        if not old or old.valid_from == self.now:
            return None
        pairs = zip_longest(old.statements, new.statements)
        before, after = next((pair for pair in pairs if pair[0] != pair[1]), (None, None))
        return BoundRedefined(new.name, before and shorten(before), after and shorten(after))

    def _exchange(self, old: Routine | None, new: Routine | None) -> None:
        for routine in filter(None, (old, new)):
            name = routines_named(routine.name)
            self.remember(name)
            current = self.state.by_name.setdefault(name, [])
            if routine is new:
                current.append(routine)
                self._index(routine)
            else:
                self.ended.append((routine, self.now))
                for listed in (current, self.triggers.get((routine.table or "").lower(), [])):
                    listed[:] = [other for other in listed if other is not routine]
            self.state.ever.add(routine.name.lower())
            self._schemas.pop(name, None)
            self.changed.add(name)

    def alter(self, effect: AlterRoutine) -> None:
        for routine in self._meant_by(effect):
            if effect.action in ("enable", "disable"):
                routine.enabled = effect.action == "enable"
            elif effect.action == "drop" or not effect.to:
                self._exchange(routine, None)
            else:
                self._moved(routine, effect.to + routine.name[len(effect.name or "") :], routine.table)

    def _meant_by(self, effect: AlterRoutine) -> list[Routine]:
        if effect.name is None:
            return list(self.triggers.get((effect.table or "").lower(), ()))
        name = effect.name.lower()
        named = self.state.by_name.get(routines_named(name), ())
        found = [r for r in named if r.name.lower() == name and r.signature.kind in effect.kinds]
        if "package" in effect.kinds:
            return found + self.inside(name)
        if effect.types is None or len(found) < 2:
            return found
        alike = [r for r in found if len(_types(r.definition)) == len(effect.types)]
        return [r for r in alike if all(map(str.endswith, effect.types, _types(r.definition)))] or alike[:1]

    def inside(self, container: str) -> list[Routine]:
        """Those of a package, a schema or a database."""
        return [routine for routine in self if routine.name.lower().startswith(container.lower() + ".")]

    def _moved(self, routine: Routine, name: str, table: str | None) -> None:
        signature = routine.signature._replace(name=name, key=name + routine.key[len(routine.name) :])
        self._exchange(
            routine, replace(routine, signature=signature, table=table, valid_from=self.now, lookups=None)
        )

    def drop_all(self, routines: Iterable[Routine]) -> None:
        for routine in list(routines):
            self._exchange(routine, None)

    def move_triggers(self, moves: list[tuple[str, str]]) -> None:
        moving = [(trigger, to) for table, to in moves for trigger in self.triggers.get(table.lower(), ())]
        for trigger, to in moving:
            is_own = split(trigger.name)[:-1] == split(trigger.table or "")
            self._moved(
                trigger, to + trigger.name[len(trigger.table or "") :] if is_own else trigger.name, to
            )

    def replace_script(self, replaced: ScriptReplaced) -> None:
        """What a file or a catalog no longer defines is gone."""
        self.drop_all(
            routine
            for routine in self
            if routine.origin != "log"
            and routine.writer in replaced.writers
            and routine.defined_at < replaced.at
        )


def _replaces(new: Routine, old: Routine) -> bool:
    if (new.name.lower(), _family(new.definition)) != (old.name.lower(), _family(old.definition)):
        return False
    if not (rules(new.context.dialect).overloads or new.definition.package):
        return True
    # A catalog spells types in its own way, so between two kinds of input the parameters' names decide.
    names = [
        [parameter.name.lower() for parameter in routine.definition.parameters] for routine in (new, old)
    ]
    is_respelled = new.origin != old.origin and names[0] == names[1]
    return is_respelled or _types(new.definition) == _types(old.definition)
