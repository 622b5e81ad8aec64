"""Generated parts of table names, which are parameters of a shape: `orders_stage___Gen1__`."""

import re
from collections.abc import Sequence

_HEX = "[0-9a-fA-F]"
# For RE2, on a skeleton, where the only digits left are those in names. The first group is what stays.
GENERATED_PART = (
    rf"(_|[\"`\[.])(?:{_HEX}{{8}}(?:[-_]{_HEX}{{4}}){{3}}[-_]{_HEX}{{12}}|[0-9]{{4}}_[0-9]{{2}}_[0-9]{{2}}"
    rf"|{_HEX}{{8,}}\b|[0-9]{{6,}})|([A-Za-z])[0-9]{{6,}}"
)
_MARKER = re.compile(r"__(Gen|GEN|gen)([1-9][0-9]{0,3})__")


def bind_names(text: str, names: Sequence[str] | None) -> str:
    """Put the values back. A marker whose case was folded gives its value folded likewise."""
    if not names:
        return text

    def value(marker: re.Match[str]) -> str:
        if int(marker[2]) > len(names):
            return marker[0]
        name = names[int(marker[2]) - 1]
        return name if marker[1] == "Gen" else name.upper() if marker[1] == "GEN" else name.lower()

    return _MARKER.sub(value, text)
