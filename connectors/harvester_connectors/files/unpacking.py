"""A file's bytes, whatever they were compressed with.

The first bytes choose the library, and not the suffix: taken for text, a zip that is stored uncompressed
loses its header in silence, so a packed file with no suffix must be recognised even to be refused.
"""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa

from harvester.errors import HarvesterError

Opener = Callable[[], AbstractContextManager[IO[bytes]]]

_MOST_LAYERS = 3
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
_CODECS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd": partial(pa.input_stream, compression="zstd"),
    rb"\x04\x22\x4d\x18": partial(pa.input_stream, compression="lz4"),
}


class UnknownKindError(HarvesterError):
    """A file of no kind that we read. It is refused when named, and skipped when found in a folder."""

    def __init__(self, name: str, fault: str, remedy: str) -> None:
        super().__init__(f"{name} {fault}", remedy)
        self.name = name


@contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    """Turn a failure to open or unpack into a message."""
    try:
        yield
    except FileNotFoundError as error:
        raise HarvesterError(f"{name} does not exist.", "Check the path.") from error
    except PermissionError as error:
        raise HarvesterError(f"{name} may not be read by this user.", "Grant read access to it.") from error
    except _DAMAGE as error:
        detail = getattr(error, "strerror", None) or "it is damaged or cut short"
        raise HarvesterError(f"{name} cannot be read: {detail}.", "Copy or export it again.") from error


def unpack(path: Path) -> list[tuple[str, Opener]]:
    """The name and contents of the file, or of each file in it if it is an archive."""
    with reporting_damage(str(path)):
        if path.is_file():
            return _unpack(str(path), lambda: path.open("rb"), 0)
        return _unpack(str(path), partial(io.BytesIO, path.read_bytes()), 0)  # a pipe can be read only once


def _unpack(name: str, opener: Opener, depth: int) -> list[tuple[str, Opener]]:
    if depth > _MOST_LAYERS:
        raise HarvesterError(f"{name} is packed more than {_MOST_LAYERS} times over.", "Unpack it first.")
    with opener() as stream:
        start = stream.read(512)
    for magic, codec in _CODECS.items():
        if re.match(magic, start):
            return _unpack(name, partial(_decompressed, opener, codec), depth + 1)
    if start.startswith(b"PK\x03\x04"):
        members = _zip_members(name, opener)
    elif start[257:263] in (b"ustar\0", b"ustar ") and b"\0" in start[:257]:
        members = _tar_members(opener)
    else:
        return [(name, opener)]
    return [
        found
        for member, contents in sorted(members.items())
        if not any(part.startswith((".", "__MACOSX")) for part in PurePosixPath(member).parts)
        for found in _unpack(f"{name}/{member}", contents, depth + 1)
    ]


@contextmanager
def _decompressed(opener: Opener, codec: Callable[[IO[bytes]], Any]) -> Iterator[IO[bytes]]:
    with opener() as packed, codec(packed) as stream:
        yield stream


@contextmanager
def _zip_file(opener: Opener) -> Iterator[zipfile.ZipFile]:
    with opener() as stream:
        # A zip is read from its end, which a member of a tar, or Arrow's stream, cannot come back from.
        can_seek = not isinstance(stream, tarfile.ExFileObject) and stream.seekable()
        with zipfile.ZipFile(stream if can_seek else io.BytesIO(stream.read())) as archive:
            yield archive


def _zip_members(name: str, opener: Opener) -> dict[str, Opener]:
    with _zip_file(opener) as archive:
        entries = [entry for entry in archive.infolist() if not entry.is_dir()]
    if any(entry.filename in ("[Content_Types].xml", "mimetype") for entry in entries):
        raise UnknownKindError(name, "is a spreadsheet or an office document.", "Save the sheet as CSV.")
    if any(entry.flag_bits & 1 for entry in entries):
        raise HarvesterError(f"{name} is protected by a password.", "Unpack it first.")
    return {entry.filename: partial(_zip_member, opener, entry) for entry in entries}


@contextmanager
def _zip_member(opener: Opener, entry: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
    with _zip_file(opener) as archive:
        try:
            member = archive.open(entry)
        except NotImplementedError as error:
            raise OSError(0, "its compression method is not supported") from error
        with member:
            yield member


def _tar_members(opener: Opener) -> dict[str, Opener]:
    with opener() as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        return {
            str(PurePosixPath(entry.name)): partial(_tar_member, opener, entry.name)
            for entry in archive
            if entry.isfile()
        }


@contextmanager
def _tar_member(opener: Opener, name: str) -> Iterator[IO[bytes]]:
    with opener() as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        member = archive.extractfile(next(entry for entry in archive if entry.name == name))
        yield member or io.BytesIO()
