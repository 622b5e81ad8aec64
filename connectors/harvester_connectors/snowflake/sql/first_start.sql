-- ACCESS_HISTORY has only start times, so it is read from the start of the window's longest statement.
SELECT start_time
FROM snowflake.account_usage.query_history
WHERE end_time >= %(since)s::timestamp_ltz AND end_time < %(until)s::timestamp_ltz
ORDER BY start_time
LIMIT 1
