"""Which files to read: those that the given paths stand for, less what the last pull already read."""

import glob
import hashlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harvester_connectors.dashboards import find_project
from harvester_connectors.files.decoding import reporting_damage
from harvester_connectors.files.formats import claimed_files

_TOOL_FOLDERS = {"__pycache__", "__MACOSX", "node_modules"}
_SAMPLE_BYTES = 1 << 16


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
    if find_project(folder):
        yield folder
        return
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


class Progress:
    """What a cursor remembers of files. Forgetting is safe: a row read twice is known by its query id."""

    def __init__(self, earlier: Mapping[str, Any]) -> None:
        self._earlier = earlier
        self._by_inode = {mark["inode"]: mark for mark in earlier.values()}  # rotation renames a log
        self.marks: dict[str, Any] = {}

    def keep_if_unchanged(self, path: Path, status: os.stat_result) -> bool:
        mark = self._earlier.get(_key(path), {})
        if mark.get("stamp") != _stamp(status):
            return False
        self.marks[_key(path)] = mark
        return True

    def place_in(self, path: Path, status: os.stat_result) -> dict[str, Any]:
        """Where its format stopped, if the file is the same with more at its end."""
        mark = self._by_inode.get(status.st_ino) or self._earlier.get(_key(path))
        if not mark or not path.is_file() or mark["size"] > status.st_size:
            return {}
        return dict(mark["place"]) if _sample(path, mark["size"]) == mark["sample"] else {}

    def note(self, path: Path, status: os.stat_result, place: Mapping[str, Any], finished: bool) -> None:
        """`status` is from before the file was read, so that what was added meanwhile shows as a change."""
        if path.is_file():
            self.marks[_key(path)] = {
                "stamp": _stamp(status) if finished else None,
                "inode": status.st_ino,
                "size": status.st_size,
                "sample": _sample(path, status.st_size),
                "place": dict(place),
            }


def _key(path: Path) -> str:
    return os.path.abspath(path)


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def _sample(path: Path, size: int) -> str:
    """A digest of both ends of the file's first `size` bytes."""
    digest = hashlib.blake2b(digest_size=8)
    with reporting_damage(str(path)), path.open("rb") as stream:
        for start in (0, max(0, size - _SAMPLE_BYTES)):
            stream.seek(start)
            digest.update(stream.read(min(size, _SAMPLE_BYTES)))
    return digest.hexdigest()
