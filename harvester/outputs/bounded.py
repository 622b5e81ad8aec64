"""An answer as JSON of a bounded size, which says what was cut."""

from typing import Any

import msgspec

from harvester.errors import HarvesterError

MOST_BYTES = 30_000
# The most items of each list and characters of each text, to be tried in turn.
_STEPS = (
    *((items, 20_000) for items in (1_000, 500, 200)),
    *((items, 4_000) for items in (200, 100, 70, 50, 35, 25, 15, 10)),
    (10, 500),
    (5, 300),
    (2, 200),
    (1, 80),
)


def bounded(answer: dict[str, Any]) -> dict[str, Any]:
    """All lists are cut alike, so a long one cannot crowd out the gaps. `cut` has a sentence for each."""
    for items, characters in _STEPS:
        notes: dict[str, str] = {}
        kept = {key: _cut(value, key, items, characters, notes) for key, value in answer.items()}
        kept["cut"] = [*notes.values(), *answer.get("cut", ())]
        if len(msgspec.json.encode(kept)) <= MOST_BYTES:
            return kept
    raise HarvesterError(f"Not even one row of the answer fits in {MOST_BYTES:,} bytes.", "Ask for less.")


def _cut(value: Any, path: str, items: int, characters: int, notes: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _cut(item, f"{path}.{key}", items, characters, notes) for key, item in value.items()}
    if isinstance(value, list):
        if len(value) > items:
            notes.setdefault(path, f"{path}: only the first {items:,} of {len(value):,} are shown.")
        return [_cut(item, f"{path}[]", items, characters, notes) for item in value[:items]]
    if isinstance(value, str) and len(value) > characters:
        notes.setdefault(path, f"{path}: only the first {characters:,} characters are shown.")
        return f"{value[:characters]}…"
    return value
