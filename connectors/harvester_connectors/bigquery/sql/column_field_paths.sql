SELECT table_catalog, table_schema, table_name, column_name, field_path, policy_tags, description
FROM {views}.COLUMN_FIELD_PATHS
WHERE ARRAY_LENGTH(policy_tags) > 0 OR (field_path = column_name AND description <> '')
