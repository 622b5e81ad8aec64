WITH given AS (
    -- BigQuery's COLUMN_FIELD_PATHS has a row for a column, and one for each of its fields.
    SELECT *, nullif(field_path[length("column") + 2:], '') AS field,
        regexp_extract_all(policy_tags, 'projects/[\w./:-]+') AS tags
    FROM batch
), listed AS (
    SELECT *, whole_number("position") AS ordinal, lower(kind) AS table_type,
        flatten(list(list_transform(tags, lambda tag: {'field': field, 'tag': tag}))
            FILTER (field IS NOT NULL AND tags <> []) OVER (PARTITION BY database, schema, "table", "column")) AS field_tags
    FROM given
    -- Snowflake's ACCOUNT_USAGE keeps dropped columns, and BigQuery lists pseudo-columns that * leaves out.
    WHERE coalesce(lower(deleted) IN ('false', 'f', 'no', 'n', '0', 'na'), true)
      AND NOT is_true(hidden)
      AND NOT is_true(system_defined)
      AND lower(coalesce(schema, '')) NOT IN ('information_schema', 'pg_catalog')
    QUALIFY row_number() OVER (PARTITION BY database, schema, "table", "column" ORDER BY field IS NOT NULL, _line DESC) = 1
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
    if(field IS NULL, data_type, NULL) AS data_type,
    if(field IS NULL, nullif(tags, []), NULL) AS column_tags,
    field_tags,
    CASE
        WHEN table_type LIKE 'materialized%' THEN 'materialized_view'
        WHEN table_type LIKE '%view' THEN 'view'
        WHEN table_type LIKE 'external%' OR table_type LIKE 'foreign%' THEN 'external'
    END AS kind,
    owner,
    if("column" IS NULL OR field IS NOT NULL, NULL, description) AS description,
    coalesce(table_description, if("column" IS NULL, description, NULL)) AS table_description,
    byte_count(size_bytes) AS size_bytes
FROM placed
ORDER BY database, schema, "table", 5
