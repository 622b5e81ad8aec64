"""Column names, however an export spells them."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

Wanted = Mapping[str, Sequence[str]]


@lru_cache(maxsize=4096)
def normalise(header: str) -> str:
    """`Query Text`, `QUERY_TEXT`, `queryText` and `query.text` are all `query_text`."""
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", header)
    return "_".join(re.findall(r"[^\W_]+", words)).lower()


def spelling_key(header: str) -> str:
    """Equal for names that differ only in where their words break."""
    return normalise(header).replace("_", "")


def match_headers(headers: Sequence[str], wanted: Wanted) -> dict[str, list[int]]:
    """For each wanted column, the places of the headers that spell the first of its names to occur."""
    places: dict[str, list[int]] = {}
    for place, header in enumerate(headers):
        places.setdefault(spelling_key(header), []).append(place)
    return {
        column: next((places[key] for key in map(spelling_key, names) if key in places), [])
        for column, names in wanted.items()
    }
