SELECT
    table_id, table_catalog, table_schema, table_name, table_owner, table_type, is_dynamic, is_hybrid, row_count,
    bytes, comment,
    DATE_PART(epoch_millisecond, created) AS created_at, DATE_PART(epoch_millisecond, last_altered) AS last_altered
FROM snowflake.account_usage.tables
WHERE deleted IS NULL AND table_type <> 'TEMPORARY TABLE' AND table_schema <> 'INFORMATION_SCHEMA'
ORDER BY created
