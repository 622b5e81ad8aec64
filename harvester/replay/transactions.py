"""Stage 1: split runs into statements, and mark those that were rolled back."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from harvester.dialects import Rules
from harvester.replay.events import DAY, LOOKAHEAD, Checkpoint, LoggedQuery, Marker, Statement
from harvester.replay.saved import Saved, restored
from harvester.scripts.verbs import CONTROL_VERBS, is_chained, is_ddl, savepoint_name, verb_of


@dataclass(slots=True)
class _Transaction:
    last_at: int
    aborted: bool = False
    statements: list[Statement] = field(default_factory=list)
    savepoints: dict[str, int] = field(default_factory=dict)


class Transactions:
    """Where the log may lack the COMMIT, an open transaction counts until a replay sees its ROLLBACK."""

    def __init__(self, rules: Rules, saved: Saved) -> None:
        self._rules = rules
        were_open = restored(saved, "transactions", dict[str, tuple[int, bool]])
        self._open = {session: _Transaction(*values) for session, values in were_open.items()}
        # With autocommit off there is no BEGIN, and only the id ties a statement to its ROLLBACK.
        self._by_id: dict[str, deque[Statement]] = {}

    @property
    def sessions(self) -> list[str]:
        """Those with an open transaction."""
        return list(self._open)

    def statements(self, events: Iterable[LoggedQuery | Marker]) -> Iterator[Statement | Marker]:
        held: deque[Statement | Marker] = deque()
        for event in events:
            while held and held[0].at < event.at - LOOKAHEAD:
                yield self._release(held.popleft())
            if isinstance(event, LoggedQuery):
                for index, part in enumerate(event.shape.parts):
                    statement = Statement(event, index, verb_of(part.sql))
                    self._follow(statement)
                    held.append(statement)
            else:
                if isinstance(event, Checkpoint):
                    self._save(event)
                held.append(event)
        yield from map(self._release, held)

    def _release(self, item: Statement | Marker) -> Statement | Marker:
        if not isinstance(item, Statement):
            return item
        item.undone |= item.awaits_commit
        if key := item.run.transaction_id:
            statements = self._by_id.get(key)
            if statements and statements[0] is item:
                statements.popleft()
                if not statements:
                    del self._by_id[key]
        return item

    def _save(self, checkpoint: Checkpoint) -> None:
        self._open = {key: open_ for key, open_ in self._open.items() if open_.last_at >= checkpoint.at - DAY}
        checkpoint.save(
            "transactions", {session: (open_.last_at, open_.aborted) for session, open_ in self._open.items()}
        )

    def _follow(self, statement: Statement) -> None:
        run = statement.run
        current = self._open.get(run.session)
        if current and current.last_at < run.at - DAY:
            del self._open[run.session]
            current = None
        statement.in_transaction = current is not None
        if statement.verb in CONTROL_VERBS:
            if not run.shape.parts[statement.index].conditional or statement.verb == "commit":
                self._control(statement, current)
        elif run.status == "failed":
            if current and self._rules.error_aborts_transaction:
                current.aborted = True
            elif self._rules.error_aborts_transaction:  # a pipeline is one transaction, with no BEGIN
                _undo(self._by_id.get(run.transaction_id or "", ()), run.at)
        elif is_ddl(statement.verb) and not self._rules.transactional_ddl:
            self._open.pop(run.session, None)
        else:
            if current:
                current.statements.append(statement)
                # A client that hangs up inside a transaction leaves no line in PostgreSQL's log.
                statement.awaits_commit = self._rules.error_aborts_transaction and run.origin == "log"
            if run.transaction_id:
                statement.awaits_commit |= self._rules.logs_every_commit
                self._by_id.setdefault(run.transaction_id, deque()).append(statement)

    def _control(self, statement: Statement, current: _Transaction | None) -> None:
        run = statement.run
        failed = run.status == "failed"
        if statement.verb == "begin":
            if not current and not failed:
                self._open[run.session] = _Transaction(run.at)
        elif statement.verb in ("commit", "rollback"):
            self._end(statement, current)
        elif current and not failed:
            name = savepoint_name(run.shape.parts[statement.index].sql)
            if statement.verb == "savepoint":
                current.savepoints[name] = len(current.statements)
            else:
                # A savepoint that we do not hold was set before the checkpoint, so before all of these.
                _undo(current.statements[current.savepoints.get(name, 0) :], run.at)
                current.aborted = False

    def _end(self, statement: Statement, current: _Transaction | None) -> None:
        run = statement.run
        self._open.pop(run.session, None)
        statements = [
            *(current.statements if current else ()),
            *self._by_id.get(run.transaction_id or "", ()),
        ]
        if statement.verb == "rollback" or run.status == "failed" or (current and current.aborted):
            _undo(statements, run.at)
        for ended in statements:
            ended.awaits_commit = False
        if is_chained(run.shape.parts[statement.index].sql):
            self._open[run.session] = _Transaction(run.at)


def _undo(statements: Iterable[Statement], now: int) -> None:
    for statement in statements:
        if statement.at >= now - LOOKAHEAD:
            statement.undone = True
