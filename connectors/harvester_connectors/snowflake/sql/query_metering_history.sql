SELECT query_id, query_metering_hour, credits_used_compute
FROM snowflake.account_usage.query_metering_history
WHERE query_metering_hour >= %(since)s::timestamp_ltz AND query_metering_hour < %(until)s::timestamp_ltz
