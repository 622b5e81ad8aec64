"""From the paths that a user gave to the files that they stand for."""

import glob
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harvester_connectors.files.formats import claimed_files
from harvester_connectors.files.unpacking import reporting_damage

_TOOL_FOLDERS = {"__pycache__", "__MACOSX", "node_modules"}


@dataclass(frozen=True, slots=True)
class Found:
    path: Path
    group: Path | None = None  # the folder or pattern that was given, unless the file itself was


def find_files(given: str) -> list[Found]:
    """A name that exists is taken as it is, even with `*` or `[` in it. Empty if nothing matches."""
    path = Path(os.path.expanduser(given))
    if os.path.exists(path):
        return list(_expand(path, None))
    if glob.escape(given) == given:
        with reporting_damage(given):
            path.stat()  # raises, with the cause
    fixed = next((folder for folder in path.parents if glob.escape(str(folder)) == str(folder)), path)
    if os.path.isdir(fixed):
        _listing(fixed)  # glob takes a folder that is denied for an empty one
    names = sorted(glob.glob(str(path), recursive=True))
    return [found for name in names for found in _expand(Path(name), path)]


def _expand(path: Path, pattern: Path | None) -> Iterator[Found]:
    if path.is_dir():
        yield from (Found(file, pattern or path) for file in _walk(path, set()))
    else:
        yield Found(path, pattern)


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if folder.resolve() in seen or _is_lake(folder):
        return
    seen.add(folder.resolve())
    if (claimed := claimed_files(folder)) is not None:
        yield from claimed
        return
    for entry in _listing(folder):
        if entry.name.startswith((".", "~$")) or entry.name in _TOOL_FOLDERS:
            continue
        if entry.is_dir():
            yield from _walk(entry, seen)
        elif entry.is_file():
            yield entry


def _listing(folder: Path) -> list[Path]:
    with reporting_damage(str(folder)):
        return sorted(folder.iterdir())


def _is_lake(folder: Path) -> bool:
    """`harvester harvest .` must not read its own output."""
    return os.path.exists(folder / "lake.sql") and os.path.isdir(folder / "snapshots")
