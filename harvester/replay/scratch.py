"""Stage 3: judge each life of a table by what happens to it next."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Literal, NamedTuple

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
from harvester.replay.events import HOUR, LOOKAHEAD, MINUTE, SECOND, Checkpoint, LoggedQuery, ScriptReplaced

SCRATCH_LIFE = HOUR
_AT_ONCE = 10 * SECOND
_SOON = 5 * MINUTE
_LONGEST_CHAIN = 8

_What = Literal["made", "filled", "used", "viewed", "dropped", "restored", "left", "swapped", "took"]
_ENDS = ("made", "dropped", "left", "swapped", "took")


class _Touch(NamedTuple):
    order: int
    what: _What
    at: int
    run: LoggedQuery | None
    other: str = ""  # the reader, or the new name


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


def _column_key(table: str, column: str) -> str:
    return f"{table}\n{column.lower()}"  # among the names of tables, and unlike any


class ScratchTables:
    """Holds statements back until their future is known. It has no state to save: it only looks ahead."""

    def __init__(self) -> None:
        self._future: dict[str, deque[_Touch]] = {}

    def judged(
        self, items: Iterable[BoundStatement | ScriptReplaced | Checkpoint]
    ) -> Iterator[BoundStatement | ScriptReplaced | Checkpoint]:
        held: deque[tuple[BoundStatement | ScriptReplaced | Checkpoint, int, list[str]]] = deque()
        for order, item in enumerate(items):
            while held and held[0][0].at < item.at - LOOKAHEAD:
                yield self._release(*held.popleft())
            names = []
            if isinstance(item, BoundStatement) and item.took_effect:
                _hide_anonymous(item)
                run = item.statement.run if item.statement else None
                for name, what, other in _touches(item):
                    if not is_temporary(name):
                        self._future.setdefault(name, deque()).append(
                            _Touch(order, what, item.at, run, other)
                        )
                        names.append(name)
            held.append((item, order, names))
        for entry in held:
            yield self._release(*entry)

    def _release(
        self, item: BoundStatement | ScriptReplaced | Checkpoint, order: int, names: list[str]
    ) -> BoundStatement | ScriptReplaced | Checkpoint:
        for name in names:
            future = self._future[name]
            future.popleft()
            if not future:
                del self._future[name]
        if isinstance(item, BoundStatement) and item.statement and item.took_effect:
            for action in item.actions:
                if isinstance(action, BoundWrite) and action.create and action.table in self._future:
                    self._judge(action.life, action.table, _Touch(order, "made", item.at, item.statement.run))
                elif isinstance(action, BoundRename):
                    for move in action.moves:
                        move.name_is_retaken |= any(
                            t.what in ("made", "took") for t in self._after(move.table, order)
                        )
                        self._judge(move.life, move.to, _Touch(order, "took", item.at, item.statement.run))
                elif isinstance(action, BoundAlter):
                    # The same ALTER may pass the name on, so its own touches count too.
                    key = _column_key(action.table, action.change.column)
                    action.name_is_retaken = key in self._future or key in names
        return item

    def _after(self, name: str, order: int) -> Iterator[_Touch]:
        return (touch for touch in self._future.get(name, ()) if touch.order > order)

    def _short_life(self, name: str, birth: _Touch) -> list[_Touch]:
        """The touches of a life that ends within the hour, its end last. Empty for a longer one."""
        # An input with no times happens in one instant, and its next version is another story.
        deadline = birth.at + (SCRATCH_LIFE if birth.run and birth.run.origin == "log" else 0)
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

    def _judge(self, life: Life, name: str, birth: _Touch) -> None:
        touches = self._short_life(name, birth)
        if not touches or life.hidden:
            return
        end = touches[-1]
        if end.what == "dropped":
            life.hidden = self._is_scratch(name, birth, touches, _LONGEST_CHAIN)
        elif end.what in ("left", "swapped") and self._is_working_name(name, birth, touches):
            life.hidden, life.becomes = True, end.other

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
