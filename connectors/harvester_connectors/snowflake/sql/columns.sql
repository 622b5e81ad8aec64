SELECT table_id, column_name, ordinal_position, data_type, comment
FROM snowflake.account_usage.columns
WHERE deleted IS NULL
    AND table_id IN (SELECT table_id FROM snowflake.account_usage.tables WHERE deleted IS NULL)
