WITH listed AS (
    SELECT *, whole_number("position") AS ordinal, lower(kind) AS table_type
    FROM batch
    -- Snowflake's ACCOUNT_USAGE keeps dropped columns, and BigQuery lists pseudo-columns that * leaves out.
    WHERE coalesce(lower(deleted) IN ('false', 'f', 'no', 'n', '0', 'na'), true)
      AND NOT is_true(hidden)
      AND NOT is_true(system_defined)
      AND lower(coalesce(schema, '')) NOT IN ('information_schema', 'pg_catalog')
    QUALIFY row_number() OVER (PARTITION BY database, schema, "table", "column" ORDER BY _line DESC) = 1
), placed AS (
    -- Where a position cannot be read, the order of the table's rows is the best that is known.
    SELECT *, CASE WHEN bool_and(ordinal IS NOT NULL) OVER (PARTITION BY database, schema, "table") THEN ordinal END AS place
    FROM listed
)
SELECT
    database,
    schema,
    "table",
    "column",
    (row_number() OVER (PARTITION BY database, schema, "table" ORDER BY place, _line))::INTEGER AS "position",
    data_type,
    CASE
        WHEN table_type LIKE 'materialized%' THEN 'materialized_view'
        WHEN table_type LIKE '%view' THEN 'view'
        WHEN table_type LIKE 'external%' OR table_type LIKE 'foreign%' THEN 'external'
    END AS kind,
    owner,
    if("column" IS NULL, NULL, description) AS description,
    coalesce(table_description, if("column" IS NULL, description, NULL)) AS table_description,
    byte_count(size_bytes) AS size_bytes
FROM placed
ORDER BY database, schema, "table", 5
