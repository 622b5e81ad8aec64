-- A row for each table and hour. Temporary tables, event tables and what was dropped or replaced since are left out.
SELECT database_name, schema_name, table_name, start_time, rows_added, rows_removed, rows_updated
FROM snowflake.account_usage.table_dml_history
WHERE start_time >= %(since)s::timestamp_ltz AND start_time < %(until)s::timestamp_ltz
    AND table_id IN (SELECT table_id FROM snowflake.account_usage.tables WHERE deleted IS NULL AND table_type = 'BASE TABLE')
