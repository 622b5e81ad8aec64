-- Rows of COSTS. Cloud services are left out: most of their credits are never billed.
SELECT
    query_id,
    coalesce(query_metering_hour, start_time) AS started_at,
    query_metering_hour AS hour,
    amount(coalesce(credits_attributed_compute, credits_used_compute))
        + coalesce(amount(credits_used_query_acceleration), 0) AS credits
FROM batch
