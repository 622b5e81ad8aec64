"""Two versions of an expression, cut down to where they differ."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from harvester.questions.long_edits import shared_start

_TOKEN = re.compile(r"\w+|\s+|.")
_CONTEXT = 60  # characters on each side of a change
_MOST_COMPARED = 1_000  # tokens; matching takes their square
_MOST_PIECES = 21


class Piece(NamedTuple):
    text: str
    changed: bool = False


def difference(before: str, after: str) -> tuple[list[Piece], list[Piece]]:
    runs = [run for run in _runs(_TOKEN.findall(before), _TOKEN.findall(after)) if any(run)]
    old, new = [], []
    for place, (was, now) in enumerate(runs[:_MOST_PIECES]):
        if was == now:
            was = now = _elided(was, _CONTEXT * (place > 0), _CONTEXT * (place < len(runs) - 1))
            changed = False
        else:
            was, now, changed = _elided(was, 200, 100), _elided(now, 200, 100), True
        old += [Piece(was, changed)] * bool(was)
        new += [Piece(now, changed)] * bool(now)
    rest = [Piece(" …")] * (len(runs) > _MOST_PIECES)
    return old + rest, new + rest


def _runs(old: list[str], new: list[str]) -> Iterator[tuple[str, str]]:
    """Stretches that are the same in both, and stretches that are not, in turn."""
    start = shared_start(old, new)
    end = shared_start(old[start:][::-1], new[start:][::-1])
    was, now = old[start : len(old) - end], new[start : len(new) - end]
    yield ("".join(old[:start]),) * 2
    if max(len(was), len(now)) > _MOST_COMPARED:
        yield "".join(was), "".join(now)
    else:
        for _, a, b, c, d in SequenceMatcher(None, was, now, autojunk=False).get_opcodes():
            yield "".join(was[a:b]), "".join(now[c:d])
    yield ("".join(old[len(old) - end :]),) * 2


def _elided(text: str, head: int, tail: int) -> str:
    return text if len(text) <= head + tail + _CONTEXT else f"{text[:head]} … {text[len(text) - tail :]}"
