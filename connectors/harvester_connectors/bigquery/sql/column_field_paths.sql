SELECT table_catalog, table_schema, table_name, column_name, field_path, policy_tags
FROM {views}.COLUMN_FIELD_PATHS
WHERE ARRAY_LENGTH(policy_tags) > 0
