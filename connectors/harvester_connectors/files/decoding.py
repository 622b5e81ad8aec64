"""Bytes in any common encoding, as UTF-8 with `\\n` for line ends."""

import codecs
import json
import re
from array import array
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import IO

import pyarrow as pa

from harvester.errors import HarvesterError

MEGABYTE = 1 << 20
CHUNK_BYTES = 8 * MEGABYTE
LONGEST_ROW = 64 * MEGABYTE

_MARKED = ("utf-8-sig", "utf-16", "utf-32")  # as json.detect_encoding names those with a byte-order mark


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# Byte by byte, since a log may be ASCII for gigabytes, and a server's can mix its clients' encodings.
codecs.register_error("harvester_cp1252", _as_windows_1252)


def check_encoding(name: str) -> str:
    try:
        b"a".decode(name, "ignore")
    except (LookupError, ValueError):
        raise ValueError("names no encoding; use a name such as cp1251 or shift_jis") from None
    return name


class Decoder:
    """Decodes one file: by its byte-order mark, else as `encoding`, else as Unicode or Windows-1252."""

    def __init__(self, name: str, encoding: str | None) -> None:
        self._name = name
        self._encoding = encoding
        self.assumed_windows_1252 = False

    def chunks(self, stream: IO[bytes], size: int) -> Iterator[bytes]:
        """The stream in pieces of about `size` bytes, each ending between two characters."""
        first = stream.read(size)
        chunks: Iterable[bytes] = chain([first], iter(partial(stream.read, size), b""))
        shown = json.detect_encoding(first)  # it looks only for a mark, and for the zeros of wide text
        if self._encoding and shown not in _MARKED:
            chunks = self._recoded(chunks, self._encoding, "strict")
        elif not shown.startswith("utf-8"):
            chunks = self._recoded(chunks, shown, "replace")
        return _with_plain_lines(self._valid(chunks))

    def _recoded(self, chunks: Iterable[bytes], encoding: str, errors: str) -> Iterator[bytes]:
        try:
            decoder = codecs.getincrementaldecoder(check_encoding(encoding))(errors)
            yield from (decoder.decode(chunk).encode() for chunk in chunks)
        except ValueError:
            raise HarvesterError(
                f"{self._name} is not in the encoding {encoding}.",
                "Correct --encoding, or `encoding` on the source.",
            ) from None
        if decoder.getstate()[0]:  # the file is cut inside a character
            yield "\ufffd".encode()

    def _valid(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        decoder = codecs.getincrementaldecoder("utf-8")()
        for chunk in chunks:
            if chunk.isascii() and not decoder.getstate()[0]:
                yield chunk
                continue
            try:
                text = decoder.decode(chunk)
            except UnicodeDecodeError:
                self.assumed_windows_1252, decoder.errors = True, "harvester_cp1252"
                text = decoder.decode(chunk)
            # A mark can also stand inside a file that was joined from several.
            yield text.replace("\n\ufeff", "\n").removeprefix("\ufeff").encode()
        yield decoder.getstate()[0].decode("cp1252", "replace").encode()


def decoded(name: str, stream: IO[bytes], encoding: str | None) -> str:
    return b"".join(Decoder(name, encoding).chunks(stream, CHUNK_BYTES)).decode()


def whole_lines(chunks: Iterable[bytes], name: str) -> Iterator[bytes]:
    """The chunks, cut again at line ends. Only the last can lack one."""
    rest = b""
    for chunk in chunks:
        end = chunk.rfind(b"\n") + 1
        if end:
            yield b"".join([rest, memoryview(chunk)[:end]])
            rest = b""
        rest += chunk[end:]
        check_row_size(len(rest), name)
    if rest:
        yield rest


def check_row_size(size: int, name: str) -> None:
    if size > LONGEST_ROW:
        raise HarvesterError(
            f"{name} has a row of more than {LONGEST_ROW // MEGABYTE} MB.",
            "Look for a quote or bracket that is never closed.",
        )


def slices(data: bytes, offsets: Iterable[int]) -> pa.Array:
    """The strings between neighbouring offsets, without copying them."""
    bounds = array("i", offsets)
    return pa.Array.from_buffers(
        pa.string(), len(bounds) - 1, [None, pa.py_buffer(bounds), pa.py_buffer(data)]
    )


def _with_plain_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Python's universal newlines would also change a lone CR inside a statement, and so its made-up id."""
    after_return = False
    returns_end_lines = None
    for chunk in filter(None, chunks):
        if after_return:
            chunk = b"\r" + chunk
        if returns_end_lines is None and (first_end := re.search(rb"\n|\r++.", chunk, re.DOTALL)):
            returns_end_lines = not first_end[0].endswith(b"\n")
        after_return = chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = chunk.removesuffix(b"\r").replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n")
            if returns_end_lines:
                chunk = chunk.replace(b"\r", b"\n")
        yield chunk
    if after_return:
        yield b"\n"
