SELECT
    task_database AS database_name, task_schema AS schema_name, task_name AS name, task_owner AS owner_name, definition,
    DATE_PART(epoch_millisecond, created) AS created_at
FROM snowflake.account_usage.tasks
WHERE deleted IS NULL
ORDER BY created
