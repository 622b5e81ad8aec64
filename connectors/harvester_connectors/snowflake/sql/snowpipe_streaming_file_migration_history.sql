-- Of classic Snowpipe Streaming's views, this one names the table.
SELECT DISTINCT database_name, schema_name, table_name, DATE_TRUNC('hour', start_time) AS start_time
FROM snowflake.account_usage.snowpipe_streaming_file_migration_history
WHERE start_time >= %(since)s::timestamp_ltz AND start_time < %(until)s::timestamp_ltz
    AND table_id IN (SELECT table_id FROM snowflake.account_usage.tables WHERE deleted IS NULL AND table_type = 'BASE TABLE')
