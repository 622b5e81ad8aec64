SELECT
    procedure_catalog AS database_name, procedure_schema AS schema_name, procedure_name AS name, procedure_owner AS owner_name,
    argument_signature, data_type, procedure_language AS language_name, procedure_definition AS definition,
    DATE_PART(epoch_millisecond, created) AS created_at
FROM snowflake.account_usage.procedures
WHERE deleted IS NULL
ORDER BY created
