"""The keys that join the lake to the rest of the stack: `same_as` and `openlineage`."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from harvester.settings import Name, Names, Section


def _is_http(url: str) -> str:
    try:
        parts = urlsplit(url)
        fits = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        fits = False
    if not fits:
        raise ValueError("should be an address that starts with http:// or https://")
    return url


def _wildcards_pair_up(same_as: dict[str, str]) -> dict[str, str]:
    if any(copy.endswith(".*") != original.endswith(".*") for copy, original in same_as.items()):
        raise ValueError("should end in `.*` on both sides of a line, or on neither")
    return same_as


SameAs = Annotated[dict[Name, Name], AfterValidator(_wildcards_pair_up)]  # a copy, and its original


class OpenLineage(Section):
    url: Annotated[str, AfterValidator(_is_http)] | None = Field(default=None, repr=False)
    endpoint: Name = "api/v1/lineage"
    api_key: Name | None = Field(default=None, repr=False)
    timeout: float = Field(default=10, gt=0, le=600)  # seconds for one event
    namespaces: dict[Name, Names] = {}  # by system; events are written under the first
