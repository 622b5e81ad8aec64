"""Files of SQL statements."""

from collections.abc import Iterator
from pathlib import Path

from harvester.names import stable_name
from harvester.records import Script, Scripts
from harvester_connectors.files.formats import Reading
from harvester_connectors.files.input_file import InputFile


def recognises(file: InputFile) -> bool:
    return file.is_sql


def read(file: InputFile, reading: Reading) -> Iterator[Scripts]:
    writer = stable_name(Path(file.name))
    yield Scripts(writer, [Script(writer, file.text())])
