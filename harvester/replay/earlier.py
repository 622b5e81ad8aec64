"""Plain reads are resolved after the replay, so what they look at must remember what it was."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import Generic, TypeVar

_V = TypeVar("_V")


class Earlier(Generic[_V]):
    """The value that each name had before each of its changes in this replay."""

    def __init__(self) -> None:
        self._changes: dict[str, tuple[list[int], list[_V]]] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._changes)

    def __contains__(self, name: str) -> bool:
        return name in self._changes

    def note(self, name: str, at: int, old: _V) -> None:
        times, values = self._changes.setdefault(name, ([], []))
        times.append(at)
        values.append(old)

    def then(self, name: str, at: int) -> tuple[_V, int] | None:
        """Its value at a time, and when that changed. None if it has not changed since."""
        times, values = self._changes.get(name, ((), ()))
        index = bisect_right(times, at)
        return (values[index], times[index]) if index < len(times) else None
