SELECT table_catalog, table_schema, table_name, column_name, ordinal_position, data_type
FROM {views}.COLUMNS
WHERE is_hidden = 'NO'
