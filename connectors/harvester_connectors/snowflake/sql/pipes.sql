SELECT pipe_catalog, pipe_schema, pipe_name, definition
FROM snowflake.account_usage.pipes
WHERE deleted IS NULL
