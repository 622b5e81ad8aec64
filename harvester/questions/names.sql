-- name: systems
SELECT system FROM store.systems
UNION SELECT source_system FROM store.links
UNION SELECT target_system FROM store.links
EXCEPT SELECT '(declared)'
ORDER BY ALL;

-- name: tables
-- Those whose name ends in $name, which is in lower case; all of them if it is empty.
WITH known AS (
    SELECT source_system AS system, source_table AS table_name FROM store.links
    UNION SELECT target_system, target_table FROM store.links
    UNION SELECT system, table_name FROM store.listings
    UNION SELECT system, table_name FROM store.lives WHERE scratch IS NOT TRUE
    UNION SELECT system, table_name FROM store.doubts WHERE system <> '(declared)'
    UNION SELECT target_system, target_table FROM store.edges WHERE source_table IS NULL
),
matching AS (
    FROM known WHERE $name = '' OR ends_with(internal.dotted(table_name), '.' || $name)
),
-- Tables that queries read and nothing else names.
read AS (
    SELECT DISTINCT reading_id, table_name
    FROM store.readings
    WHERE ($name = '' OR ends_with(internal.dotted(table_name), '.' || $name))
        AND table_name NOT IN (SELECT table_name FROM matching WHERE table_name IS NOT NULL)
        AND table_name NOT IN (SELECT table_name FROM store.lives)
),
found AS (
    FROM matching
    UNION SELECT system, table_name FROM read JOIN store.read_spans USING (reading_id)
    UNION SELECT system, table_name FROM read JOIN store.outcomes USING (reading_id)
)
SELECT system, table_name, (system, table_name) NOT IN (
    SELECT (system, table_name) FROM internal.removals WHERE column_name IS NULL
)
FROM found
WHERE table_name IS NOT NULL AND coalesce(system = $system, true)
ORDER BY ALL;

-- name: columns
-- Those of $tables whose names, in lower case, hold the regular expression $pattern.
WITH asked_tables AS (SELECT unnest($tables)), known AS (
    SELECT target_system AS system, target_table AS table_name, target_column AS column_name
    FROM {into} WHERE target_table IN (FROM asked_tables)
    UNION ALL
    SELECT source_system, source_table, source_column
    FROM {out_of} WHERE target_table IN (SELECT unnest($targets)) AND source_table IN (FROM asked_tables)
    UNION ALL
    SELECT system, table_name, unnest("columns").name FROM store.listings WHERE table_name IN (FROM asked_tables)
    UNION ALL
    SELECT system, table_name, unnest("columns") FROM store.lives WHERE table_name IN (FROM asked_tables)
    UNION ALL
    SELECT system, table_name, column_name FROM store.doubts WHERE table_name IN (FROM asked_tables)
    UNION ALL
    SELECT system, table_name, column_name FROM store.changes WHERE table_name IN (FROM asked_tables)
    UNION ALL
    SELECT system, table_name, column_name FROM store.readings, store.systems WHERE table_name IN (FROM asked_tables)
)
SELECT system, table_name, column_name, (system, table_name, column_name) NOT IN (
    SELECT (system, table_name, column_name) FROM internal.removals WHERE column_name IS NOT NULL
)
FROM (SELECT DISTINCT * FROM known WHERE regexp_matches(lower(column_name), $pattern))
ORDER BY ALL;

-- name: made_later
-- The tables and columns that first came after as_of().
SELECT system, table_name, NULL FROM store.lives ANTI JOIN internal.catalog_tables USING (system, table_name)
GROUP BY system, table_name HAVING min(valid_from) > as_of()
UNION ALL
SELECT system, table_name, if(change = 'column_renamed', after, column_name) AS name FROM store.changes
WHERE change IN ('column_added', 'column_renamed', 'column_dropped')
GROUP BY system, table_name, name
HAVING min(changed_at) > as_of() AND arg_min(change, changed_at) <> 'column_dropped';

-- name: fields
-- What is known of the fields in $tables: a column's type, or a field that is written or used.
WITH chosen AS (
    FROM store.edges WHERE target_table IN $tables OR (target_table IN $targets AND fields IS NOT NULL)
), parts AS MATERIALIZED (
    FROM internal.parts_of('chosen')
)
SELECT target_system, target_table, target_column, 'written', target_field FROM parts WHERE kind <> 'indirect'
UNION SELECT source_system, source_table, source_column, 'used', source_field FROM parts WHERE source_field IS NOT NULL
UNION SELECT system, table_name, column_name, 'used', unnest(fields) FROM store.readings, store.systems WHERE table_name IN $tables
UNION SELECT system, table_name, column_name, 'used', field FROM internal.field_tags WHERE table_name IN $tables
UNION SELECT system, table_name, column_name, 'type', data_type FROM internal.listed_columns WHERE table_name IN $tables;

-- name: tag_patterns
SELECT DISTINCT pattern FROM store.labels WHERE kind = 'tag' ORDER BY ALL;

-- name: tagged_fields
SELECT DISTINCT system, table_name, column_name, field FROM internal.field_tags ORDER BY ALL;
