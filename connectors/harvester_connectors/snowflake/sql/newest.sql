SELECT DATE_PART(epoch_millisecond, MAX({column})) AS newest
FROM snowflake.account_usage.{view}
WHERE {column} >= %(since)s::timestamp_ltz
