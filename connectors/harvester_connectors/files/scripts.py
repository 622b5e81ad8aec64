"""Files of SQL statements."""

from collections.abc import Iterator
from pathlib import Path

from harvester.records import Script, Scripts
from harvester_connectors.files.formats import Reading
from harvester_connectors.files.input_file import InputFile


def recognises(file: InputFile) -> bool:
    return file.is_sql


def read(file: InputFile, reading: Reading) -> Iterator[Scripts]:
    writer = stable_name(Path(file.name))
    yield Scripts(writer, [Script(writer, file.text())])


def stable_name(path: Path) -> str:
    """The same from any working folder and in any checkout: from a repository's name on, else absolute."""
    whole = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    repository = next((folder for folder in (whole, *whole.parents) if (folder / ".git").exists()), None)
    return (whole.relative_to(repository.parent) if repository else whole).as_posix()
