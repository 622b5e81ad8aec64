"""Values in ACCESS_HISTORY's JSON, which has two encodings and marks what it had to cut."""

from typing import Any

TRUNCATED = "TRUNCATED"


def text(value: Any) -> str | None:
    """A string, bare or wrapped as `{"value": …}`. None if it is empty or was cut."""
    if isinstance(value, dict):
        value = value.get("value")
    return value if isinstance(value, str) and value and value != TRUNCATED else None


def objects(value: Any) -> list[dict[str, Any]]:
    """The objects of a list, or the one that stands alone. A list that was cut can be a string."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]
