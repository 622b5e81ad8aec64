-- On Standard Edition this gives no row and no error. Without a bound on the time it can take minutes.
SELECT query_start_time
FROM snowflake.account_usage.access_history
WHERE query_start_time >= %(since)s::timestamp_ltz AND query_start_time < %(until)s::timestamp_ltz
LIMIT 1
