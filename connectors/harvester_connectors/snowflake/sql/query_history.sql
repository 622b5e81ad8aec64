-- Statements that ended in the window, where ACCESS_HISTORY is empty or denied.
SELECT
    query_id, query_text, query_type, query_tag, database_name, schema_name, session_id, transaction_id,
    user_name, role_name, execution_status, error_message, start_time, end_time,
    rows_inserted, rows_updated, rows_deleted, rows_unloaded, bytes_scanned
FROM snowflake.account_usage.query_history
WHERE end_time >= %(since)s::timestamp_ltz AND end_time < %(until)s::timestamp_ltz
ORDER BY end_time, start_time, query_id
