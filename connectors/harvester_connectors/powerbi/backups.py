"""Prints the SQLite file that lies among the data of a `.pbix`, in a stream that XPress9 compresses.

It is a program of its own, since on a damaged block the decoder may never return.
"""

import faulthandler
import struct
import sys
import zipfile
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import IO

MEMBER = "DataModel"
_SQLITE = b"SQLite format 3\x00"
_HEAD = 102  # bytes that say how the stream is compressed
_MEGABYTE = 1 << 20
_LARGEST_BLOCK = 16 * _MEGABYTE  # Power BI writes 2 MB
_LARGEST_MODEL = 256 * _MEGABYTE
_MOST_SWELLING = 200
_PATIENCE = 10  # seconds for a block, which takes a hundredth of one


def _blocks(stream: IO[bytes]) -> Iterator[bytes]:
    head = stream.read(_HEAD).decode("utf-16-le", "replace")
    if "STREAM_STORAGE_SIGNATURE" in head:
        yield from iter(lambda: stream.read(_MEGABYTE), b"")
        return
    from xpress9 import Xpress9

    # With threads it is in two parts. Each thread wrote a run of blocks that is compressed apart.
    each = first_each = first_threads = 0
    if "multithreaded" in head:
        each, first_each, first_threads, _, _ = struct.unpack("<5Q", stream.read(40))
    for thread in count(0 if first_each else first_threads):
        decoder, blocks = Xpress9(), first_each if thread < first_threads else each
        for _ in range(blocks) if blocks else count():
            size, packed = struct.unpack("<2I", stream.read(8))
            if not 0 < min(size, packed) <= max(size, packed) <= _LARGEST_BLOCK:
                raise ValueError
            yield decoder.decompress(stream.read(packed), size)


def _database(blocks: Iterator[bytes], most: int) -> bytes:
    held = bytearray()
    for block in blocks:
        faulthandler.dump_traceback_later(_PATIENCE, exit=True)
        held += block
        start = held.find(_SQLITE)
        del held[: start if start >= 0 else -len(_SQLITE)]
        if start >= 0 and len(held) >= 32:
            page, pages = struct.unpack_from(">16xH10xI", held)
            size = (65536 if page == 1 else page) * pages
            if not 0 < size <= _LARGEST_MODEL:
                break
            if len(held) >= size:
                held[18:20] = (
                    b"\x01\x01"  # a file that was written with a log ahead cannot be opened in memory
                )
                return bytes(held[:size])
        if (most := most - len(block)) < 0:
            break
    raise ValueError


def _main(path: Path) -> None:
    faulthandler.dump_traceback_later(_PATIENCE, exit=True)
    with zipfile.ZipFile(path) as archive, archive.open(MEMBER) as stream:
        content = _database(_blocks(stream), _LARGEST_MODEL + _MOST_SWELLING * path.stat().st_size)
    faulthandler.cancel_dump_traceback_later()
    sys.stdout.buffer.write(content)


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
