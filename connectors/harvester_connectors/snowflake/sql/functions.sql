SELECT
    function_catalog AS database_name, function_schema AS schema_name, function_name AS name, function_owner AS owner_name,
    argument_signature, data_type, function_language AS language_name, function_definition AS definition,
    DATE_PART(epoch_millisecond, created) AS created_at
FROM snowflake.account_usage.functions
WHERE deleted IS NULL
ORDER BY created
