-- The newest write whose access row would have come by now.
SELECT start_time
FROM snowflake.account_usage.query_history
WHERE end_time >= %(since)s::timestamp_ltz AND end_time < %(until)s::timestamp_ltz
    AND UPPER(execution_status) = 'SUCCESS'
    AND query_type IN ('INSERT', 'MERGE', 'UPDATE', 'COPY', 'CREATE_TABLE_AS_SELECT')
ORDER BY end_time DESC
LIMIT 1
