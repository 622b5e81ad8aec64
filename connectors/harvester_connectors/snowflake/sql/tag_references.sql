SELECT tag_name, tag_value, domain, object_database, object_schema, object_name, column_name
FROM snowflake.account_usage.tag_references
WHERE object_deleted IS NULL
