SELECT table_catalog, table_schema, table_name, option_name, option_value
FROM {views}.TABLE_OPTIONS
WHERE option_name IN ('labels', 'description', 'expiration_timestamp')
