"""Exported rows of system.query.history."""

from collections.abc import Iterator

from harvester.records import Batch, Statements
from harvester_connectors.databricks.history import TEXTS, TIMES, read_history
from harvester_connectors.files.formats import Reading
from harvester_connectors.files.input_file import InputFile
from harvester_connectors.files.logs import SPELLINGS

_COLUMNS = {name: [name] for name in (*TEXTS, *TIMES)} | {"execution_status": SPELLINGS["status"]}


def recognises(file: InputFile) -> bool:
    return file.has("statement_id", "statement_text") and (
        file.has("executed_by") or file.has("execution_status")
    )


def read(file: InputFile, reading: Reading) -> Iterator[Batch]:
    after_line = reading.place.get("line", 0)
    for rows in file.rows(_COLUMNS, TIMES, after_line=after_line, statuses=["execution_status"]):
        yield Statements(read_history(rows), "databricks")
    reading.place["line"] = file.last_line
