SELECT granted_on, object_database, object_schema, object_name
FROM snowflake.account_usage.grants_to_shares
WHERE deleted_on IS NULL AND granted_on IS NOT NULL
