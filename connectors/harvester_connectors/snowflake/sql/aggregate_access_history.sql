-- Short writes to hybrid tables are in no other view. If one run of such a statement was logged, its lineage is known.
SELECT DISTINCT
    modified.value:objectName::string AS object_name, DATE_TRUNC('hour', interval_start_time) AS interval_start_time
FROM snowflake.account_usage.aggregate_access_history, LATERAL FLATTEN(input => objects_modified) AS modified
WHERE interval_start_time >= %(since)s::timestamp_ltz AND interval_start_time < %(until)s::timestamp_ltz
    AND query_parameterized_hash NOT IN (
        SELECT query_parameterized_hash
        FROM snowflake.account_usage.query_history
        WHERE end_time >= %(since)s::timestamp_ltz AND query_parameterized_hash IS NOT NULL
    )
