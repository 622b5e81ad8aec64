"""system.query.history."""

from collections.abc import Iterator

from harvester.records import Batch, Statements
from harvester.sql_files import load_sql
from harvester_connectors.files.formats import Reading
from harvester_connectors.files.input_file import InputFile
from harvester_connectors.files.logs import SPELLINGS
from harvester_connectors.files.rows import query

_TIMES = ("start_time", "end_time")
_PLAIN = ("statement_id", "statement_text", "session_id", "executed_by", "error_message", "written_rows")
_COLUMNS = {name: [name] for name in (*_PLAIN, *_TIMES)} | {"execution_status": SPELLINGS["status"]}


def recognises(file: InputFile) -> bool:
    return file.has("statement_id", "statement_text") and (
        file.has("executed_by") or file.has("execution_status")
    )


def read(file: InputFile, reading: Reading) -> Iterator[Batch]:
    sql = load_sql(__file__, "history.sql")
    after_line = reading.place.get("line", 0)
    for rows in file.rows(_COLUMNS, _TIMES, after_line=after_line, statuses=["execution_status"]):
        yield Statements(query(sql, rows), "databricks")
    reading.place["line"] = file.last_line
