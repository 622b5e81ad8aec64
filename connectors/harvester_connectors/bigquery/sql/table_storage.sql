SELECT table_catalog, table_schema, table_name, total_rows, total_logical_bytes, storage_last_modified_time
FROM {views}.TABLE_STORAGE
WHERE NOT deleted
