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


def zipped_bytes(path: Path, wanted: Callable[[str], bool]) -> dict[str, bytes]:
    """The wanted members of a zip, by name. No other, such as an extract, is unpacked."""
    members: dict[str, bytes] = {}
    left = LARGEST_FILE
    with reporting_damage(str(path)), zipfile.ZipFile(path) as archive:
        for member in (member for member in archive.infolist() if wanted(member.filename)):
            # The other methods unpack a whole block at once, however far it swells.
            if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise HarvesterError(f"{path} has a password or a rare compression.", "Unpack it first.")
            with archive.open(member) as stream:
                members[member.filename] = _capped(stream, f"{path}, once unpacked,", left)
            left -= len(members[member.filename])
    return members


def _capped(stream: IO[bytes], name: str, limit: int) -> bytes:
    content = stream.read(limit + 1)
    if len(content) > limit:
        raise HarvesterError(
            f"{name} is over the limit of {LARGEST_FILE // MEGABYTE} MB for a BI file.", "Split it."
        )
    return content
