"""Exported rows of QUERY_HISTORY, of ACCESS_HISTORY, or of the two joined."""

from collections.abc import Iterator

from harvester.records import Batch, Statements
from harvester_connectors.files.formats import Reading
from harvester_connectors.files.input_file import InputFile
from harvester_connectors.files.logs import SPELLINGS
from harvester_connectors.polling.rows import gathered
from harvester_connectors.snowflake.history import ACCESS, TEXTS, TIMES, read_history

_OWN_COLUMNS = ("execution_status", "warehouse_name", "role_name", "query_tag", "rows_unloaded")
# A hand-made export may mix Snowflake's column names with those of any query log.
_NAMES = {name: tuple(SPELLINGS.get(name, [name])) for name in (*TEXTS, *TIMES)} | {
    "start_time": tuple(SPELLINGS["started_at"]),
    "end_time": tuple(SPELLINGS["ended_at"]),
    "database_name": tuple(SPELLINGS["database"]),
    "schema_name": tuple(SPELLINGS["schema"]),
    "execution_status": tuple(SPELLINGS["status"]),
    "error_message": ("error_message", "error"),
    "rows_inserted": ("rows_inserted", *SPELLINGS["rows_written"]),
}


def recognises(file: InputFile) -> bool:
    if any(map(file.has, ACCESS)):
        return True
    timed = any(map(file.has, (*TIMES, "query_start_time")))
    return timed and file.has("query_text") and any(map(file.has, _OWN_COLUMNS))


def read(file: InputFile, reading: Reading) -> Iterator[Batch]:
    essential = next(filter(file.has, ("query_text", *ACCESS)))
    names = {essential: _NAMES[essential]} | _NAMES
    rows = file.rows(names, TIMES, after_line=reading.place.get("line", 0), statuses=["execution_status"])
    is_guess = not any(map(file.has, (*ACCESS, "warehouse_name", "role_name", "query_tag")))
    for statements in read_history(gathered(rows)):
        yield Statements(statements, "snowflake", is_guess)
    reading.place["line"] = file.last_line
