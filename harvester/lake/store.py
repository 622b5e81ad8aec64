"""Where a lake's bytes live: the interface, and a folder. Paths are relative to the lake's root."""

import errno
import fcntl
import hashlib
import json
import os
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from harvester.errors import HarvesterError

DRAFTS = "drafts"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NO_LINKS = (errno.EPERM, errno.ENOTSUP, errno.ENOSYS)


class Store(ABC):
    location: str

    @abstractmethod
    def read(self, path: str) -> bytes | None:
        """None if there is no such file."""

    @abstractmethod
    def write(self, path: str, content: bytes) -> None:
        """Create or replace a file, durably and all at once."""

    @abstractmethod
    def create(self, path: str, content: bytes) -> bool:
        """Like `write`, but only if the file is absent. False only if it was seen to hold something else.

        After an error the file may be there, or may yet come: see `never_got`.
        """

    @abstractmethod
    def upload(self, files: Mapping[str, Path]) -> None:
        """Copy local files in, durably. Nothing names them yet, so they may be seen half written."""

    @abstractmethod
    def lacking(self, sizes: Mapping[str, int]) -> list[str]:
        """Those of some immutable files that are missing, or have another size."""

    @abstractmethod
    def download(self, sizes: Mapping[str, int]) -> dict[str, Path]:
        """Local paths of immutable files, less those that are `lacking`."""

    @abstractmethod
    def digest(self, path: str) -> str | None:
        """That of the stored file, and not of a cached copy. None if there is no such file."""

    @abstractmethod
    def names(self, folder: str) -> list[str]:
        """The names of the files directly in a folder."""

    @abstractmethod
    def delete(self, paths: Iterable[str]) -> None:
        """A file that is already gone is no error."""

    @abstractmethod
    def never_got(self, path: str) -> bool:
        """Whether a `create` that failed is sure not to have made the file, and never to."""

    @abstractmethod
    def abandon(self) -> None:
        """Undo what a first commit that failed has left of the lake."""

    def take_turn(self, held: ExitStack) -> bool:
        """Wait for the other runs that lost a race, and keep them waiting until `held` closes.

        It only saves work: no commit depends on it. False if the store has no locks.
        """
        return False

    def locate(self, path: str) -> str:
        """A file's full name, for messages."""
        return f"{self.location.rstrip('/')}/{path}"

    def read_state(self, name: str) -> Any:
        """Side state that belongs to no snapshot, such as the alerts sent. None if there is none."""
        path = f"state/{name}.json"
        content = self.read(path)
        try:
            return None if content is None else json.loads(content)
        except ValueError as error:
            raise HarvesterError(
                f"{self.locate(path)} is damaged.", "Delete it: it holds no lineage, and is made again."
            ) from error

    def write_state(self, name: str, value: Any) -> None:
        self.write(f"state/{name}.json", json.dumps(value).encode())


class Folder(Store):
    def __init__(self, location: str) -> None:
        if not location:
            raise HarvesterError("The lake's location is empty.", "Give a folder, as in --lake ./lake.")
        self.location = location
        self._root = Path(os.path.expanduser(location)).absolute()
        self._made: list[Path] = []

    def read(self, path: str) -> bytes | None:
        with self._failing_to("read"), suppress(FileNotFoundError):
            return (self._root / path).read_bytes()
        return None

    def write(self, path: str, content: bytes) -> None:
        with self._draft(path, content) as (draft, target):
            draft.replace(target)

    def create(self, path: str, content: bytes) -> bool:
        with self._draft(path, content) as (draft, target):
            # Over NFS, a link that was sent again can lose to its own first copy.
            return _link_if_absent(draft, target) or target.read_bytes() == content

    def upload(self, files: Mapping[str, Path]) -> None:
        with self._failing_to("write"):
            folders = {(self._root / path).parent for path in files}
            for folder in folders:
                self._make(folder)
            for path, source in files.items():
                shutil.copyfile(source, self._root / path)
                _sync(self._root / path)
            for folder in folders:
                _sync(folder)

    def lacking(self, sizes: Mapping[str, int]) -> list[str]:
        return sorted(sizes.keys() - self.download(sizes))

    def download(self, sizes: Mapping[str, int]) -> dict[str, Path]:
        found = {}
        with self._failing_to("read"):
            for path, size in sizes.items():
                with suppress(FileNotFoundError):
                    if (local := self._root / path).stat().st_size == size:
                        found[path] = local
        return found

    def digest(self, path: str) -> str | None:
        with self._failing_to("read"), suppress(FileNotFoundError):
            return digest_of(self._root / path)
        return None

    def names(self, folder: str) -> list[str]:
        with self._failing_to("read"), suppress(FileNotFoundError):
            return os.listdir(self._root / folder)
        return []

    def delete(self, paths: Iterable[str]) -> None:
        with self._failing_to("write"):
            for path in paths:
                (self._root / path).unlink(missing_ok=True)

    def never_got(self, path: str) -> bool:
        return self.read(path) is None

    def abandon(self) -> None:
        # A folder that another harvest has begun to fill is not empty, and so stays.
        while self._made:
            with suppress(OSError):
                self._made.pop().rmdir()

    def take_turn(self, held: ExitStack) -> bool:
        with suppress(OSError):  # NFS locks no folders
            fcntl.flock(held.enter_context(_opened(self._root / "data")), fcntl.LOCK_EX)
            return True
        return False

    @contextmanager
    def _draft(self, path: str, content: bytes) -> Iterator[tuple[Path, Path]]:
        """A whole, synced copy under a name that no reader looks for, and the name that it is to take."""
        draft = self._root / DRAFTS / f"{int(time.time())}-{os.urandom(8).hex()}"
        target = self._root / path
        with self._failing_to("write"):
            self._make(draft.parent)
            self._make(target.parent)
            try:
                draft.write_bytes(content)
                _sync(draft)
                yield draft, target
                _sync(target.parent)
            finally:
                draft.unlink(missing_ok=True)

    def _make(self, folder: Path) -> None:
        if folder.is_dir():
            return
        self._make(folder.parent)
        with suppress(FileExistsError):
            folder.mkdir()
            self._made.append(folder)
        _sync(folder.parent)

    @contextmanager
    def _failing_to(self, verb: str) -> Iterator[None]:
        try:
            yield
        except NotADirectoryError as error:
            raise HarvesterError(f"{self.location} is not a folder.", "Give --lake a folder.") from error
        except OSError as error:
            remedy = "Free some disk space" if error.errno in _NO_ROOM else "Check the folder's permissions"
            raise HarvesterError(
                f"Cannot {verb} the lake at {self.location}: {error.strerror}.",
                f"{remedy} and run again. The last snapshot is whole.",
            ) from error


def digest_of(path: Path) -> str:
    """SHA-256, cut to 128 bits."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def open_store(location: str | os.PathLike[str]) -> Store:
    """The store at a folder, or an s3:// or gs:// address. Nothing is read or made yet."""
    location = os.fspath(location)
    if "://" in location:
        from harvester.lake.bucket import Bucket

        return Bucket(location)
    return Folder(location)


def _link_if_absent(draft: Path, target: Path) -> bool:
    try:
        os.link(draft, target)
    except FileExistsError:
        return False
    except OSError as error:
        if error.errno not in _NO_LINKS:
            raise
        return _rename_if_absent(draft, target)
    return True


def _rename_if_absent(draft: Path, target: Path) -> bool:
    """For file systems with no hard links, such as some container mounts."""
    with _opened(target.parent) as folder:
        fcntl.flock(folder, fcntl.LOCK_EX)
        if target.exists():
            return False
        draft.rename(target)
        return True


def _sync(path: Path) -> None:
    with _opened(path) as descriptor:
        os.fsync(descriptor)


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
