"""The JSON of a model or a report. A part of the wrong type counts as missing, and costs only itself."""

import json
from typing import Any

from harvester.errors import HarvesterError

Json = dict[str, Any]
MOST_PARTS = 2_000_000  # values or lines of one file, each of which takes up to 200 bytes once read


def decoded(content: bytes) -> str:
    return content.decode(json.detect_encoding(content), "replace")


def parsed(content: bytes | str, name: object) -> Json:
    written = content if isinstance(content, str) else decoded(content)
    if sum(map(written.count, "{[,")) > MOST_PARTS:
        raise HarvesterError(f"{name} is over the limit of {MOST_PARTS:,} values.", "Split it.")
    try:
        found = json.loads(written, strict=False)
    except (ValueError, RecursionError):
        found = None
    if not isinstance(found, dict):
        raise HarvesterError(f"{name} is not Power BI's JSON, or is cut short.", "Save it again in Power BI.")
    return found


def part(found: Any, *path: str) -> Any:
    """A list on the way stands for its first item."""
    for key in path:
        found = found[0] if isinstance(found, list) and found else found
        found = found.get(key) if isinstance(found, dict) else None
    return found


def parts(found: Any, *path: str) -> list[Json]:
    found = part(found, *path)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def text(found: Any, *path: str) -> str:
    """An expression is a string, a list of lines, or an object that holds one."""
    found = part(found, *path)
    found = found.get("expression") if isinstance(found, dict) else found
    lines = found if isinstance(found, list) else [found]
    return "\n".join(line for line in lines if isinstance(line, str)).encode(errors="replace").decode()
