"""What a source's cursor remembers of its files."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harvester_connectors.files.unpacking import reporting_damage

_SAMPLE_BYTES = 1 << 16


class Progress:
    """Forgetting is always safe: what is read twice is recognised by its query id."""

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
