-- A write whose access row would have come by now.
SELECT query_id
FROM snowflake.account_usage.query_history
WHERE end_time < DATEADD(hour, -3, CURRENT_TIMESTAMP())
    AND UPPER(execution_status) = 'SUCCESS'
    AND query_type IN ('INSERT', 'MERGE', 'UPDATE', 'COPY', 'CREATE_TABLE_AS_SELECT')
LIMIT 1
