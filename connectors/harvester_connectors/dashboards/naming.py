"""Names for the fields, charts and pages of a project, whose titles may be equal."""

from collections.abc import Callable, Iterable


class Names:
    """Gives out names that differ by more than their letter case, unless the tool has another `key`."""

    def __init__(self, taken: Iterable[str] = (), key: Callable[[str], str] = str.lower) -> None:
        self._key, self._taken = key, dict.fromkeys(map(key, taken), 1)

    def unique(self, wanted: str, ending: str = "") -> str:
        """One that is taken gets the ending, or else a number, in brackets."""
        key = self._key(wanted)
        name = f"{wanted} ({ending})" if ending and key in self._taken else wanted
        while self._key(name) in self._taken:
            self._taken[key] += 1
            name = f"{wanted} ({self._taken[key]})"
        self._taken[self._key(name)] = 1
        return name
