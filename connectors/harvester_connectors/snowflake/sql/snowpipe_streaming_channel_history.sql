SELECT DISTINCT table_database_name, table_schema_name, table_name, DATE_TRUNC('hour', created_on) AS created_on
FROM snowflake.account_usage.snowpipe_streaming_channel_history
WHERE created_on >= %(since)s::timestamp_ltz AND created_on < %(until)s::timestamp_ltz
    AND table_id IN (SELECT table_id FROM snowflake.account_usage.tables WHERE deleted IS NULL AND table_type = 'BASE TABLE')
