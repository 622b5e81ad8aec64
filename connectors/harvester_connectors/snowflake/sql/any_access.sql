-- On Standard Edition this gives no row and no error.
SELECT query_id FROM snowflake.account_usage.access_history LIMIT 1
