SELECT stage_catalog, stage_schema, stage_name, stage_url, DATE_PART(epoch_millisecond, created) AS created_at
FROM snowflake.account_usage.stages
WHERE deleted IS NULL AND stage_url IS NOT NULL
