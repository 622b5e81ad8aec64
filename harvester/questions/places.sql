-- name: ask
CREATE OR REPLACE TEMP TABLE asked AS
SELECT one[1] AS system, one[2] AS table_name, one[3] AS column_name,
    one[4]::TIMESTAMPTZ AS since, one[5]::TIMESTAMPTZ AS until
FROM unnest(from_json($periods::VARCHAR, '[["VARCHAR"]]')) AS periods(one);

-- name: owners
-- In the order of `catalog_columns`: the configuration, a document, the warehouse; then the longer pattern.
SELECT system, table_name, arg_max(owner, (standing, length, owner))
FROM (
    SELECT system, table_name, value AS owner, if(origin = 'config', 2, 1) AS standing, len(replace(pattern, '*', '')) AS length
    FROM internal.labels_of('asked')
    WHERE kind = 'owner'
    UNION ALL
    SELECT system, table_name, owner, 0, 0
    FROM internal.catalog_tables SEMI JOIN asked USING (system, table_name)
    WHERE owner IS NOT NULL
)
GROUP BY system, table_name;

-- name: tags
WITH given AS (
    SELECT system, table_name, column_name, value AS tag FROM internal.labels_of('asked') WHERE kind = 'tag'
    UNION ALL
    SELECT system, table_name, column_name, unnest(tags) FROM internal.listed_columns
)
SELECT asked.system, asked.table_name, asked.column_name, list(DISTINCT tag ORDER BY tag)
FROM asked JOIN given USING (system, table_name)
WHERE given.column_name IS NULL OR given.column_name = asked.column_name
GROUP BY ALL;

-- name: origins
SELECT DISTINCT asked.system, asked.table_name, asked.column_name
FROM asked JOIN internal.labels_of('asked') AS given USING (system, table_name)
WHERE kind = 'origin' AND (given.column_name IS NULL OR given.column_name = asked.column_name);

-- name: readers
-- Reads of the places and periods in `asked`. A read of unknown columns may be a read of any.
WITH wanted AS (
    SELECT DISTINCT reading_id, asked.system, table_name, readings.column_name, since, until
    FROM store.readings JOIN asked USING (table_name)
    WHERE reason IS NULL AND (
        asked.column_name IS NULL OR readings.column_name = asked.column_name
        -- With no gap beside it, a null column is a read of none, as by count(*).
        OR (readings.column_name IS NULL AND reading_id IN (SELECT reading_id FROM store.readings WHERE reason IS NOT NULL))
    )
),
writes AS (
    SELECT system, query_id FROM store.outcomes
    WHERE NOT $by_writes AND effective_at >= $since AND outcome <> 'read'
)
SELECT
    system, user_name, table_name, column_name, count(DISTINCT query_id) AS queries,
    min(coalesce(started_at, effective_at)), max(coalesce(started_at, effective_at)), arg_max(query_id, effective_at)
FROM internal.run_readings
JOIN wanted USING (system, reading_id)
ANTI JOIN writes USING (system, query_id)
WHERE effective_at >= $since AND effective_at >= since AND coalesce(started_at, effective_at) < until
GROUP BY system, user_name, table_name, column_name
ORDER BY queries DESC, system, user_name, table_name, column_name;

-- name: kinds
SELECT system, table_name, arg_max(kind, known_at)
FROM (
    SELECT system, table_name, kind, valid_from AS known_at FROM store.lives WHERE valid_from <= $at
    UNION ALL
    SELECT system, table_name, kind, '-infinity' FROM store.listings WHERE dropped IS NOT TRUE
)
WHERE table_name IN $tables
GROUP BY ALL;
