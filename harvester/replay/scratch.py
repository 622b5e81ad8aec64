"""Stage 3: judge each life of a table by what happens to it next."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Literal

from msgspec import Struct

from harvester.names import is_anonymous, is_temporary
from harvester.replay.actions import (
    BoundAlter,
    BoundDrop,
    BoundRename,
    BoundStatement,
    BoundUndrop,
    BoundWrite,
    Life,
)
from harvester.replay.events import HOUR, LOOKAHEAD, MINUTE, SECOND, Checkpoint, ScriptReplaced
from harvester.replay.saved import Saved, restored

SCRATCH_LIFE = HOUR
_AT_ONCE = 10 * SECOND
_SOON = 5 * MINUTE
_LONGEST_CHAIN = 8

_What = Literal["made", "filled", "used", "viewed", "dropped", "restored", "left", "swapped", "took"]
_ENDS = ("made", "dropped", "left", "swapped", "took")
_ORDINARY = ("made", "filled", "used", "viewed")
_Question = Literal["made", "took", "retaken", "column"]
_Answer = tuple[bool, str | None]  # whether it is so, and the name that a table is being built for


class Revised(Exception):
    """New rows change the judgement of a statement before the checkpoint, which so cannot be used."""

    def __init__(self, at: int) -> None:
        self.at = at


class _Run(Struct, array_like=True, gc=False):
    is_logged: bool
    session: str
    started_at: int | None
    writer: str | None


class _Step(Struct, array_like=True, gc=False):
    """What this stage needs of a statement."""

    at: int
    run: _Run | None
    touches: list[tuple[str, _What, str]]
    answers: list[tuple[_Question, str, _Answer]]


class _Touch(Struct, gc=False):
    order: int
    what: _What
    at: int
    run: _Run | None
    other: str = ""  # the reader, or the new name


_Item = BoundStatement | ScriptReplaced | Checkpoint


def _touches(bound: BoundStatement) -> Iterator[tuple[str, _What, str]]:
    for action in bound.actions:
        if isinstance(action, BoundWrite):
            use: _What = "viewed" if action.write and action.write.lasting else "used"
            yield from (
                (source, use, action.table) for source in action.sources.values() if source != action.table
            )
            yield action.table, "made" if action.create and action.replaces else "filled", ""
        elif isinstance(action, BoundDrop):
            yield action.table, "dropped", ""
        elif isinstance(action, BoundUndrop):
            yield action.table, "restored", ""
        elif isinstance(action, BoundRename):
            for move in action.moves:
                yield move.table, "swapped" if len(action.moves) > 1 else "left", move.to
            if len(action.moves) == 1:
                yield action.moves[0].to, "took", ""
        elif isinstance(action, BoundAlter) and action.change.action in ("add", "rename"):
            change = action.change
            column = change.column if change.action == "add" else change.to or ""
            yield _column_key(action.table, column), "took", ""


def _hide_anonymous(bound: BoundStatement) -> None:
    """BigQuery's hidden datasets hold only scratch tables, even if the log does not show what filled them."""
    read = set[str]()
    for action in bound.actions:
        if isinstance(action, BoundWrite):
            action.life.hidden |= is_anonymous(action.table)
            read.update(filter(is_anonymous, action.sources.values()))
    bound.actions[:0] = [BoundWrite(name, life=Life(hidden=True)) for name in sorted(read)]


def _step(bound: BoundStatement) -> _Step:
    _hide_anonymous(bound)
    logged = bound.statement.run if bound.statement else None
    run = _Run(logged.origin == "log", logged.session, logged.started_at, logged.writer) if logged else None
    return _Step(bound.at, run, [touch for touch in _touches(bound) if not is_temporary(touch[0])], [])


def _column_key(table: str, column: str) -> str:
    return f"{table}\n{column.lower()}"  # among the names of tables, and unlike any


class ScratchTables:
    """Holds statements back until their future is known.

    A checkpoint keeps the judgements that later rows might change, and a replay from it makes them again.
    """

    def __init__(self, saved: Saved) -> None:
        self._future: dict[str, deque[_Touch]] = {}
        self._past = deque(restored(saved, "scratch", list[_Step]))

    def judged(self, items: Iterable[_Item]) -> Iterator[_Item]:
        earlier = list(self._past)
        held: deque[tuple[int, _Item | None, _Step | None, int]] = deque()
        for order, before in enumerate(earlier, -len(earlier)):
            held.append((before.at, None, self._expect(before, order), order))
        for order, item in enumerate(items):
            while held and held[0][0] < item.at - LOOKAHEAD:
                if released := self._release(*held.popleft()):
                    yield released
            step = _step(item) if isinstance(item, BoundStatement) and item.took_effect else None
            held.append((item.at, item, step and self._expect(step, order), order))
        yield from filter(None, (self._release(*entry) for entry in held))

    def _expect(self, step: _Step, order: int) -> _Step:
        for name, what, other in step.touches:
            self._future.setdefault(name, deque()).append(_Touch(order, what, step.at, step.run, other))
        return step

    def _release(self, at: int, item: _Item | None, step: _Step | None, order: int) -> _Item | None:
        if isinstance(item, Checkpoint):
            item.save("scratch", self._unsettled(at))
        if step is None:
            return item
        for name, _, _ in step.touches:
            future = self._future[name]
            future.popleft()
            if not future:
                del self._future[name]
        if not isinstance(item, BoundStatement):
            if any(self._answer(what, name, step, order) != answer for what, name, answer in step.answers):
                raise Revised(at)
            return None
        if item.statement:
            self._judge(item, step, order)
        self._past.append(step)
        while self._past[0].at < at - LOOKAHEAD:
            self._past.popleft()
        return item

    def _judge(self, bound: BoundStatement, step: _Step, order: int) -> None:
        def ask(question: _Question, name: str) -> _Answer:
            step.answers.append((question, name, self._answer(question, name, step, order)))
            return step.answers[-1][2]

        for action in bound.actions:
            if isinstance(action, BoundWrite):
                if action.create and not action.life.hidden and not is_temporary(action.table):
                    action.life.hidden, action.life.becomes = ask("made", action.table)
            elif isinstance(action, BoundRename):
                for move in action.moves:
                    move.name_is_retaken |= ask("retaken", move.table)[0]
                    if not move.life.hidden:
                        move.life.hidden, move.life.becomes = ask("took", move.to)
            elif isinstance(action, BoundAlter):
                action.name_is_retaken = ask("column", _column_key(action.table, action.change.column))[0]

    def _answer(self, question: _Question, name: str, step: _Step, order: int) -> _Answer:
        if question == "column":  # the same ALTER may pass the name on, so its own touches count too
            return name in self._future or any(name == own for own, _, _ in step.touches), None
        if question == "retaken":
            return any(touch.what in ("made", "took") for touch in self._after(name, order)), None
        birth = _Touch(order, question, step.at, step.run)
        touches = self._short_life(name, birth)
        end = touches[-1].what if touches else None
        if end == "dropped":
            return self._is_scratch(name, birth, touches, _LONGEST_CHAIN), None
        if end in ("left", "swapped") and self._is_working_name(name, birth, touches):
            return True, touches[-1].other
        return False, None

    def _unsettled(self, now: int) -> list[_Step]:
        """A table that is over an hour old, and was never dropped or renamed, is no scratch table."""
        steps = [step for step in self._past if step.at >= now - LOOKAHEAD]
        moving = {name for step in steps for name, what, _ in step.touches if what not in _ORDINARY}
        for place, step in enumerate(steps):
            if step.at < now - SCRATCH_LIFE:
                touches = [touch for touch in step.touches if touch[0] in moving]
                answers = [asked for asked in step.answers if asked[0] != "made" or asked[1] in moving]
                steps[place] = _Step(step.at, step.run, touches, answers)
        return [step for step in steps if step.touches or step.answers]

    def _after(self, name: str, order: int) -> Iterator[_Touch]:
        return (touch for touch in self._future.get(name, ()) if touch.order > order)

    def _short_life(self, name: str, birth: _Touch) -> list[_Touch]:
        """The touches of a life that ends within the hour, its end last. Empty for a longer one."""
        # An input with no times happens in one instant, and its next version is another story.
        deadline = birth.at + (SCRATCH_LIFE if birth.run and birth.run.is_logged else 0)
        touches = []
        for touch in self._after(name, birth.order):
            if touch.at > deadline:
                break
            touches.append(touch)
            if touch.what in _ENDS:
                return touches
        return []

    def _is_dropped_soon(self, name: str, birth: _Touch) -> bool:
        life = self._short_life(name, birth)
        return bool(life) and life[-1].what == "dropped"

    def _is_scratch(self, name: str, birth: _Touch, life: list[_Touch], chain: int) -> bool:
        drop = life[-1]
        uses = [
            t for t in life if t.what == "used" or (t.what == "viewed" and self._is_dropped_soon(t.other, t))
        ]
        # A table renamed aside and dropped is scratch although nothing reads it: that is dbt's backup.
        if drop.what != "dropped" or (birth.what == "made" and not uses):
            return False
        following = next(self._after(name, drop.order), None)
        if not following or following.what == "dropped":
            return True
        if following.what == "restored":
            return False
        if following.what not in ("made", "took") or not following.run or not drop.run:
            return True
        wait = max(0, (following.run.started_at or following.at) - drop.at)
        if wait > SCRATCH_LIFE:
            return True
        # Is the DROP the end of this job, or the start of the next? It belongs with whichever is nearer.
        idle = drop.at - (uses[-1] if uses else birth).at
        if 2 * wait < idle:
            return False
        is_other_job = birth.run and birth.run.session == drop.run.session != following.run.session
        if wait > max(_SOON, idle) or is_other_job:
            return True
        next_life = self._short_life(name, following)
        return bool(next_life) and (chain == 0 or self._is_scratch(name, following, next_life, chain - 1))

    def _is_working_name(self, name: str, birth: _Touch, life: list[_Touch]) -> bool:
        """Whether the table is only being built under this name, to take another."""
        end = life[-1]
        if end.what == "swapped":
            return self._is_dropped_soon(name, end)
        is_succeeded = any(touch.what == "took" for touch in islice(self._after(name, end.order), 1))
        if (
            is_succeeded
            or self._is_dropped_soon(end.other, end)
            or any(t.what in ("used", "viewed") for t in life)
        ):
            return False
        earlier = (t for t in self._after(end.other, birth.order) if t.order < end.order)
        if any(touch.what in ("left", "dropped") for touch in earlier):
            return True
        last = life[-2] if len(life) > 1 else birth
        same_writer = bool(last.run and end.run and last.run.writer and last.run.writer == end.run.writer)
        return same_writer or end.at - last.at <= _AT_ONCE
