-- A load with no pipe is a COPY, which the log has.
SELECT DISTINCT
    table_catalog_name, table_schema_name, table_name, pipe_catalog_name, pipe_schema_name, pipe_name, stage_location,
    DATE_TRUNC('hour', last_load_time) AS last_load_time
FROM snowflake.account_usage.copy_history
WHERE last_load_time >= %(since)s::timestamp_ltz AND last_load_time < %(until)s::timestamp_ltz
    AND pipe_name IS NOT NULL AND row_count > 0
    AND table_id IN (SELECT table_id FROM snowflake.account_usage.tables WHERE deleted IS NULL AND table_type = 'BASE TABLE')
