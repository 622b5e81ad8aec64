-- Where the log goes on after a silence.
SELECT end_time
FROM snowflake.account_usage.query_history
WHERE end_time >= %(since)s::timestamp_ltz AND end_time < %(until)s::timestamp_ltz
ORDER BY end_time
LIMIT 1
