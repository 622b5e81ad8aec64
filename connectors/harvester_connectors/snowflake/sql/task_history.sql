SELECT query_id, database_name, schema_name, name
FROM snowflake.account_usage.task_history
WHERE query_start_time >= %(since)s::timestamp_ltz AND query_start_time < %(until)s::timestamp_ltz
    AND query_id IS NOT NULL
