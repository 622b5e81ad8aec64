-- A nested field's tag counts for its top-level column.
SELECT table_catalog, table_schema, table_name, column_name, policy_tags
FROM {views}.COLUMN_FIELD_PATHS
WHERE ARRAY_LENGTH(policy_tags) > 0
