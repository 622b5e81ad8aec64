"""A file's contents: out of its archive, decompressed, and decoded.

The first bytes choose the library, since a file's name need not say what it is.
"""

import bz2
import codecs
import gzip
import io
import json
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa

from harvester.errors import HarvesterError

Opener = Callable[[], AbstractContextManager[io.BufferedReader]]

MEGABYTE = 1 << 20
CHUNK_BYTES = 8 * MEGABYTE
LONGEST_ROW = 64 * MEGABYTE

_ARCHIVE = rb"(?s)PK\x03\x04|.{256}\0ustar[\0 ]"
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
_CODECS: dict[bytes, Callable[[Any], Any]] = {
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
    except (*_DAMAGE, pa.ArrowInvalid) as error:
        detail = getattr(error, "strerror", None) or "it is damaged or cut short"
        raise HarvesterError(f"{name} cannot be read: {detail}.", "Copy or export it again.") from error


def unpack(path: Path) -> dict[str, Opener]:
    """The file, or each file in it if it is an archive, by its name in messages."""
    with reporting_damage(str(path)):
        source = path if path.is_file() else path.read_bytes()  # a pipe can be read only once
    with _opened(str(path), source) as stream:
        is_archive = re.match(_ARCHIVE, stream.peek())
        members = sorted(member for member, _ in _members(stream)) if is_archive else []
    if not is_archive or {"[Content_Types].xml", "mimetype"} & set(members):  # an office document is one file
        return {str(path): partial(_opened, str(path), source)}
    return {
        (name := f"{path}/{PurePosixPath(member)}"): partial(_opened, name, source, member)
        for member in members
        if not any(part.startswith((".", "__MACOSX")) for part in PurePosixPath(member).parts)
    }


@contextmanager
def _opened(name: str, source: Path | bytes, member: str | None = None) -> Iterator[io.BufferedReader]:
    with (
        reporting_damage(name),
        io.BytesIO(source) if isinstance(source, bytes) else io.FileIO(source) as raw,
    ):
        stream = _decompressed(raw)
        if member is None:
            yield stream
            return
        try:
            contents = next(opener() for found, opener in _members(stream) if found == member)
        except RuntimeError as error:  # zipfile's, for both
            raise HarvesterError(
                f"{name} has a password or a rare compression.", "Unpack it first."
            ) from error
        yield _decompressed(pa.PythonFile(contents, "r"))  # a tar's member lacks some methods of a file


def _decompressed(raw: Any) -> io.BufferedReader:
    stream = io.BufferedReader(raw)
    codec = next((codec for magic, codec in _CODECS.items() if re.match(magic, stream.peek())), None)
    return io.BufferedReader(codec(stream)) if codec else stream


def _members(stream: io.BufferedReader) -> Iterator[tuple[str, Callable[[], Any]]]:
    if stream.peek().startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(rewindable(stream))
        return ((name, partial(archive.open, name)) for name in archive.namelist() if not name.endswith("/"))
    tar = tarfile.open(fileobj=stream, mode="r|")  # noqa: SIM115  (the caller closes the file under it)
    return ((entry.name, partial(tar.extractfile, entry)) for entry in tar if entry.isfile())


def is_packed(start: bytes) -> bool:
    return any(re.match(magic, start) for magic in (_ARCHIVE, *_CODECS))


def rewindable(stream: io.BufferedReader) -> IO[bytes]:
    """Zip and Parquet are read from their ends, which only a plain file can come back from."""
    pieces = iter(partial(stream.read, CHUNK_BYTES), b"")
    return stream if isinstance(stream.raw, io.FileIO) else io.BytesIO(b"".join(pieces))


def check_encoding(name: str) -> str:
    try:
        b"a".decode(name, "ignore")
    except (LookupError, ValueError):
        raise ValueError("names no encoding; use a name such as cp1251 or shift_jis") from None
    return name


def stated_encoding(start: bytes, given: str | None) -> str | None:
    """That of a byte-order mark, else the one given, else that which the zeros of wide text show."""
    shown = json.detect_encoding(start)
    if shown in ("utf-8-sig", "utf-16", "utf-32"):
        return shown
    return given or (None if shown == "utf-8" else shown)


def is_utf8(stream: IO[bytes]) -> bool:
    """Judged where it stops being ASCII, which may be far down."""
    sample = next((part for part in iter(partial(stream.read, MEGABYTE), b"") if not part.isascii()), b"")
    with suppress(UnicodeDecodeError):
        return not sample or not codecs.utf_8_decode(sample + stream.read(3))[0].isascii()
    return False


def _cut_short(error: UnicodeError) -> tuple[str, int]:
    """Strict, but a log that is being written may end inside a character."""
    if isinstance(error, UnicodeDecodeError) and re.match(
        "unexpected end|truncated|incomplete", error.reason
    ):
        return "\ufffd", error.end
    raise error


codecs.register_error(STRICT := "harvester_strict", _cut_short)


def decoded(
    name: str, stream: IO[bytes], encoding: str, size: int, whole_lines: bool = False, errors: str = STRICT
) -> Generator[str, None, None]:
    """Pieces of about `size` characters, with `\\n` for line ends."""
    # Universal newlines would double the CR CR LF that Python's csv module writes on Windows.
    text = io.TextIOWrapper(stream, encoding, errors, newline="")
    newlines = io.IncrementalNewlineDecoder(None, translate=True)

    def rest_of_line() -> str:
        check_row_size(len(rest := text.readline(LONGEST_ROW + 1)), name)
        return rest

    try:
        while piece := text.read(size):
            piece += rest_of_line() if whole_lines else ""
            piece += rest_of_line() if piece.endswith("\r") else ""
            if "\r" in piece:
                piece = newlines.decode(piece.replace("\r\r\n", "\n"), final=True)
            yield piece.replace("\n\ufeff", "\n").removeprefix("\ufeff")  # files that were joined keep theirs
    except UnicodeError:
        raise wrong_encoding(name, encoding) from None


def wrong_encoding(name: str, encoding: str) -> HarvesterError:
    return HarvesterError(
        f"{name} is not in the encoding {encoding}, or not all of it is.",
        "Name its one encoding with --encoding, or with `encoding` on the source.",
    )


def check_row_size(size: int, name: str) -> None:
    if size > LONGEST_ROW:
        raise HarvesterError(
            f"{name} has a row of more than {LONGEST_ROW // MEGABYTE} MB.",
            "Look for a quote or bracket that is never closed.",
        )
