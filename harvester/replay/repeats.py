"""Tells when a call would only do again what an earlier one did, as those that write to a job's log do."""

from collections.abc import Hashable, Iterable

from harvester.names import is_temporary, is_variable, without_session
from harvester.replay.actions import Action, BoundRead, BoundWrite

_NOTHING: frozenset[int] = frozenset()
_INPUT = 0


class Repeats:
    """It notes the actions of one logged statement, with all its calls."""

    def __init__(self) -> None:
        self.shared: set[str] = set()  # how the names start of variables that outlive a call
        self._origins: dict[str, frozenset[int]] = {}  # of each variable: a hash for each source
        self._written: set[str] = set()
        self._era = 0  # it ends when a body might find something changed

    def note(self, actions: Iterable[Action]) -> None:
        for action in actions:
            table = getattr(action, "table", "")
            if isinstance(action, BoundWrite) and is_variable(without_session(table)):
                old = self._origins.get(table, _NOTHING)
                new = self._origins[table] = self.origins(action, table) | (
                    _NOTHING if action.replaces else old
                )
                self._era += new != old and table.startswith(tuple(self.shared))
            elif isinstance(action, BoundWrite):
                ends = action.replaces or action.create or (action.write and action.write.overwrites)
                self._era += is_temporary(table) or bool(ends and table in self._written)
                self._written.add(table)
            elif not isinstance(action, BoundRead):
                self._era += not is_variable(without_session(table))

    def origins(self, bound: BoundWrite, variable: str) -> frozenset[int]:
        """Empty for constants, however they are computed."""
        found = set(map(hash, bound.write.gaps)) if bound.write else set()
        for edge in bound.write.edges if bound.write else ():
            source = bound.sources.get(edge.source_table or "")
            if source is None:
                found.update([_INPUT] * (edge.kind == "input"))
            elif not is_variable(without_session(source)):
                found.add(hash((edge, source)))
            elif earlier := self._origins.get(source):
                step = edge._replace(source_table=None)
                if earlier == {_INPUT}:
                    found.add(_INPUT)
                elif source == variable and edge.source_column == edge.column:
                    found |= {*earlier, hash(step)}  # so `n := n + 1` brings nothing new the second time
                else:
                    found.add(hash((step, earlier)))
        return frozenset(found)

    def key(self, inputs: Iterable[tuple[str, BoundWrite]], *rest: Hashable) -> Hashable:
        """Two calls with one key give the same lineage."""
        return (self._era, *rest, *((parameter, self.origins(bound, "")) for parameter, bound in inputs))
