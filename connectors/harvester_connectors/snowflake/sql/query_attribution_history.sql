SELECT query_id, start_time, credits_attributed_compute, credits_used_query_acceleration
FROM snowflake.account_usage.query_attribution_history
WHERE end_time >= %(since)s::timestamp_ltz AND end_time < %(until)s::timestamp_ltz
