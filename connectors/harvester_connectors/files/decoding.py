"""Bytes in any common encoding, as UTF-8 with `\\n` for line ends."""

import codecs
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

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# Byte by byte rather than for the whole file, since one server's log can mix its clients' encodings.
codecs.register_error("harvester_cp1252", _as_windows_1252)


def utf8_chunks(stream: IO[bytes], size: int) -> Iterator[bytes]:
    """The stream in pieces of about `size` bytes, each ending between two characters."""
    first = stream.read(size)
    chunks: Iterable[bytes] = chain([first], iter(partial(stream.read, size), b""))
    if encoding := _wide_encoding(first):
        chunks = (text.encode() for text in codecs.iterdecode(chunks, encoding, "replace"))
    return _with_plain_lines(_valid(chunks))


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


def _wide_encoding(start: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    even, odd = start[0:200:2], start[1:200:2]
    for zeros, letters, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros.count(0) > len(zeros) * 0.7 and letters.count(0) < len(letters) * 0.1:
            return encoding
    return None


def _valid(chunks: Iterable[bytes]) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder("utf-8")("harvester_cp1252")
    for chunk in chunks:
        if chunk.isascii() and not decoder.getstate()[0]:
            yield chunk
        else:
            # A mark can also stand inside a file that was joined from several.
            yield decoder.decode(chunk).replace("\n\ufeff", "\n").removeprefix("\ufeff").encode()
    yield decoder.decode(b"", final=True).encode()


def _with_plain_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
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
