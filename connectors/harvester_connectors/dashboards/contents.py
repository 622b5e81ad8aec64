"""The bytes of a project's files, under a cap."""

import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO

from harvester.errors import HarvesterError
from harvester_connectors.files.decoding import MEGABYTE, reporting_damage

LARGEST_FILE = 64 * MEGABYTE


def file_bytes(path: Path) -> bytes:
    with reporting_damage(str(path)), path.open("rb") as stream:
        return _capped(stream, str(path), LARGEST_FILE)


def zipped_bytes(
    path: Path, wanted: Callable[[str], bool], inner: IO[bytes] | None = None
) -> dict[str, bytes]:
    """The wanted members of a zip, by name. No other, such as an extract, is unpacked.

    With `inner`, that is the zip, and it lies within the file.
    """
    members: dict[str, bytes] = {}
    left = LARGEST_FILE
    with reporting_damage(str(path)), zipfile.ZipFile(inner or path) as archive:
        for member in (member for member in archive.infolist() if wanted(member.filename)):
            with opened_member(path, archive, member) as stream:
                members[member.filename] = _capped(stream, f"{path}, once unpacked,", left)
            left -= len(members[member.filename])
    return members


def opened_member(path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    # The other methods unpack a whole block at once, however far it swells.
    if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise HarvesterError(f"{path} has a password or a rare compression.", "Unpack it first.")
    return archive.open(member)


def _capped(stream: IO[bytes], name: str, limit: int) -> bytes:
    content = stream.read(limit + 1)
    if len(content) > limit:
        raise HarvesterError(
            f"{name} is over the limit of {LARGEST_FILE // MEGABYTE} MB for a BI file.", "Split it."
        )
    return content
