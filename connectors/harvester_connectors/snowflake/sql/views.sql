SELECT table_id, view_definition, DATE_PART(epoch_millisecond, last_ddl) AS last_ddl
FROM snowflake.account_usage.views
WHERE deleted IS NULL AND table_schema <> 'INFORMATION_SCHEMA'
