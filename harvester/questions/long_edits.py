"""Edits to an expression that lie past the part of it which the lake keeps. The two statements show them."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, TypeVar

from msgspec.structs import replace

from harvester.lake.reader import Reader
from harvester.lineage.wording import LONGEST, without_digests
from harvester.questions.records import TableKey, query_rows

_CONTEXT = 80  # characters on each side

Edit = TypeVar("Edit", bound=Any)  # a record with `at`, `before` and `after`


def told_apart(reader: Reader, edits: Sequence[Edit], table_of: Callable[[Edit], TableKey]) -> list[Edit]:
    """Where before and after read the same, they become the parts of the statements that differ."""

    def key(edit: Edit) -> tuple[str, str, datetime] | None:
        is_hidden = edit.before != edit.after and without_digests(edit.before) == without_digests(edit.after)
        return (*table_of(edit), edit.at) if is_hidden else None

    keys = list(map(key, edits))
    if not any(keys):
        return list(edits)
    tables = sorted({found[1] for found in keys if found})
    rows = query_rows(__file__, "long_edits.sql", reader, "statements", tables=tables)
    wanted = set(keys)
    texts = {row[:3]: _differing(*row[3:]) for row in rows if row[:3] in wanted}
    return [replace(edit, **texts[at]) if at in texts else edit for edit, at in zip(edits, keys, strict=True)]


def _differing(before: str, after: str) -> dict[str, str]:
    start = shared_start(before, after)
    end = shared_start(before[start:][::-1], after[start:][::-1])

    def part(text: str) -> str:
        first, last = max(start - _CONTEXT, 0), min(len(text) - end, start + 4 * LONGEST) + _CONTEXT
        return "… " * (first > 0) + text[first:last] + " …" * (last < len(text))

    return {"before": part(before), "after": part(after)}


def shared_start(old: Sequence[str], new: Sequence[str]) -> int:
    """How many items both begin with."""
    pairs = enumerate(zip(old, new, strict=False))
    return next((place for place, (was, now) in pairs if was != now), min(len(old), len(new)))
