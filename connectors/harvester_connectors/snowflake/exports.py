"""Exported rows of QUERY_HISTORY, of ACCESS_HISTORY or of the two joined, of STAGES, tallies and costs."""

from collections.abc import Iterator

import pyarrow as pa

from harvester.records import Batch, Notice, Statements
from harvester_connectors.files.formats import Reading
from harvester_connectors.files.input_file import InputFile
from harvester_connectors.files.logs import SPELLINGS
from harvester_connectors.files.rows import UNREADABLE
from harvester_connectors.polling.rows import gathered
from harvester_connectors.polling.source_filter import SourceFilter
from harvester_connectors.snowflake.history import ACCESS, CREDITS, TEXTS, TIMES, read_history
from harvester_connectors.snowflake.tallies import (
    COST_TIMES,
    COST_VIEWS,
    COUNTS,
    PIPE,
    STAGE,
    TALLY_VIEWS,
    TallyView,
    costs,
    stage_locations,
    tallies,
)

_OWN_COLUMNS = ("execution_status", "warehouse_name", "role_name", "query_tag", "rows_unloaded")
# A hand-made export may mix Snowflake's column names with those of any query log.
_NAMES = {name: tuple(SPELLINGS.get(name, [name])) for name in (*TEXTS, *TIMES)} | {
    "start_time": tuple(SPELLINGS["started_at"]),
    "end_time": tuple(SPELLINGS["ended_at"]),
    "database_name": tuple(SPELLINGS["database"]),
    "schema_name": tuple(SPELLINGS["schema"]),
    "execution_status": tuple(SPELLINGS["status"]),
    "query_tag": tuple(SPELLINGS["tag"]),
    "error_message": ("error_message", "error"),
    "rows_inserted": ("rows_inserted", *SPELLINGS["rows_written"]),
}


def recognises(file: InputFile) -> bool:
    if any(map(file.has, ACCESS)) or _tally_view(file) or file.has(*STAGE, "stage_url"):
        return True
    if _has_costs(file) and not any(map(file.has, SPELLINGS["text"][1:])):
        return True
    timed = any(map(file.has, (*TIMES, "query_start_time")))
    return timed and file.has("query_text") and any(map(file.has, _OWN_COLUMNS))


def _has_costs(file: InputFile) -> bool:
    return any(file.has("query_id", view.mark) for view in COST_VIEWS)


def _tally_view(file: InputFile) -> TallyView | None:
    return next((view for view in TALLY_VIEWS if file.has(*view.table, view.time, view.mark)), None)


def read(file: InputFile, reading: Reading) -> Iterator[Batch]:
    if any(map(file.has, ("query_text", *ACCESS))):
        yield from _read_history(file, reading)
    elif _has_costs(file):
        for rows in gathered(file.rows(["query_id", *CREDITS, COST_VIEWS[1].mark, *COST_TIMES], COST_TIMES)):
            yield costs(rows)
            yield from _unreadable(file, rows)
    elif view := _tally_view(file):
        more = [
            *filter(file.has, COUNTS),
            *(() if view.writer or view.kind != "loaded" else (*PIPE, "stage_location")),
        ]
        for rows in gathered(file.rows([*view.table, view.time, *more], [view.time], verbatim=view.table)):
            yield tallies(view, rows, SourceFilter())
            yield from _unreadable(file, rows)
    else:
        for rows in gathered(file.rows([*STAGE, "stage_url", "created", "deleted"], ["created"])):
            yield stage_locations(rows.filter(rows["deleted"].is_null()), SourceFilter())
            yield from _unreadable(file, rows)


def _unreadable(file: InputFile, rows: pa.Table) -> Iterator[Notice]:
    if count := len(rows) - rows[UNREADABLE].null_count:
        yield Notice(
            f"{file.name}: {count} of its rows cannot be read.", "Export it again.", "unreadable_row"
        )


def _read_history(file: InputFile, reading: Reading) -> Iterator[Batch]:
    essential = next(filter(file.has, ("query_text", *ACCESS)))
    names = {essential: _NAMES[essential]} | _NAMES
    rows = file.rows(names, TIMES, after_line=reading.place.get("line", 0), statuses=["execution_status"])
    is_guess = not any(map(file.has, (*ACCESS, "warehouse_name", "role_name", "query_tag")))
    for statements in read_history(gathered(rows)):
        yield Statements(statements, "snowflake", is_guess)
    reading.place["line"] = file.last_line
