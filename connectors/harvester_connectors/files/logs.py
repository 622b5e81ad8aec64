"""A query log exported as rows. Only the text is required."""

from collections.abc import Iterator

import pyarrow.compute as pc

from harvester.records import Batch, Statements
from harvester.sql_files import load_sql
from harvester_connectors.files.formats import Reading
from harvester_connectors.files.input_file import InputFile
from harvester_connectors.files.rows import query

# For each column, the names that it goes by, best first.
_NAMES = {
    "text": "query_text sql_text statement_text query sql sql_statement statement query_string sql_query "
    "full_query sql_fulltext querytxt raw_sql query_sql stmt text text_data",
    "query_id": "query_id job_id statement_id query_execution_id",
    "id": "id",
    "started_at": "start_time started_at query_start_time query_start start_timestamp start_ts started start "
    "timestamp event_time event_timestamp query_time executed_at execution_start_time creation_time "
    "created_at create_time created submitted_at submit_time log_time logged_at run_at datetime time ts "
    "date",
    "ended_at": "end_time ended_at query_end_time end_timestamp end_ts finished_at completed_at finish_time "
    "completion_time ended end",
    "user_name": "user_name user user_email usename executed_by db_user login_name login principal "
    "email user_id",
    "role_name": "role_name role",
    "application": "application_name application client_application app_name program_name",
    "tag": "query_tag query_tags query_label query_band labels tags tag",
    "session_id": "session_id session connection_id pid",
    "transaction_id": "transaction_id txid xid",
    "parent_id": "parent_job_id parent_query_id parent_id",
    "database": "database_name database db_name db datname default_database current_database catalog "
    "catalog_name project_id project",
    "schema": "schema_name schema default_schema current_schema search_path dataset_id dataset",
    "status": "execution_status status query_status state query_state outcome",
    "error": "error_message error error_result exception error_msg failure_reason error_code",
    "rows_written": "rows_written written_rows rows_affected affected_rows row_count rows",
    "bytes_scanned": "bytes_scanned scanned_bytes total_bytes_processed bytes_processed read_bytes "
    "bytes_read data_scanned_in_bytes",
    "bytes_billed": "bytes_billed total_bytes_billed",
    "credits": "credits_attributed_compute credits",
    "rows_inserted": "rows_inserted",
    "rows_updated": "rows_updated",
    "rows_deleted": "rows_deleted",
}
SPELLINGS = {column: names.split() for column, names in _NAMES.items()}
_TIMES = ("started_at", "ended_at")


def recognises(file: InputFile) -> bool:
    return any(file.has(name) for name in SPELLINGS["text"])


def read(file: InputFile, reading: Reading) -> Iterator[Batch]:
    sql = load_sql(__file__, "logs.sql")
    dialect = _dialect(file)
    is_timed = False
    for rows in file.rows(SPELLINGS, _TIMES, after_line=reading.place.get("line", 0), statuses=["status"]):
        is_timed = is_timed or any(rows[name].null_count < len(rows) for name in _TIMES)
        facts = rows.drop_columns("text").append_column("has_text", pc.is_valid(rows["text"]))
        statements = query(sql, facts).append_column("text", rows["text"])
        running = pc.equal(statements["status"], "running").fill_null(False)
        yield Statements(
            statements.filter(pc.invert(running)) if pc.any(running).as_py() else statements,
            dialect,
            dialect_is_guess=True,
        )
    if is_timed:  # rows with no times are known by their place among all the rows
        reading.place["line"] = file.last_line


def _dialect(file: InputFile) -> str | None:
    if file.has("query_text", "execution_status") or file.has("query_text", "warehouse_name"):
        return "snowflake"
    return "bigquery" if file.has("job_id", "user_email") or file.has("job_id", "creation_time") else None
