"""Checking a source's settings. No message shows a value, since any may be a secret."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from os import PathLike
from typing import Any

from harvester.errors import HarvesterError


class Settings:
    """The settings of one source, or of one section of it, read by type."""

    def __init__(self, values: Mapping[str, Any], keys: Collection[str], where: str) -> None:
        self._values = {key: value for key, value in values.items() if value is not None}
        self._where = where
        for key in values:
            if key not in keys:
                nearest = get_close_matches(str(key).lower(), keys, n=1)
                remedy = f"Did you mean `{nearest[0]}`?" if nearest else f"Use {', '.join(sorted(keys))}."
                raise HarvesterError(f"Unknown key `{key}` in {where}.", remedy)

    def text(self, key: str) -> str | None:
        value = self._values.get(key)
        if value is not None and not isinstance(value, str):
            raise self._wrong(key, "text")
        return value

    def texts(self, key: str) -> tuple[str, ...]:
        """A list, or one value alone."""
        value = self._values.get(key, ())
        values = value if isinstance(value, list | tuple) else [value]
        if not all(isinstance(item, str | PathLike) for item in values):
            raise self._wrong(key, "text, or a list of texts")
        return tuple(map(str, values))

    def number(self, key: str, default: float) -> float:
        """A number above zero. It may be spelt as text, which is how `${NAME}` gives it."""
        value = self._values.get(key, default)
        try:
            number = float(value)
        except (TypeError, ValueError):
            raise self._wrong(key, "a number") from None
        if isinstance(value, bool) or not 0 < number < float("inf"):
            raise self._wrong(key, "a number above zero")
        return number

    def mapping(self, key: str) -> Mapping[str, Any]:
        value = self._values.get(key, {})
        if not isinstance(value, Mapping):
            raise self._wrong(key, "a mapping of keys to values")
        return value

    def section(self, key: str, keys: Collection[str]) -> "Settings":
        return Settings(self.mapping(key), keys, f"`{key}` of {self._where}")

    def _wrong(self, key: str, expected: str) -> HarvesterError:
        return HarvesterError(f"`{key}` in {self._where} must be {expected}.", "Correct the configuration.")
