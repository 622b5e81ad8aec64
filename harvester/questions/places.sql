-- name: ask
CREATE OR REPLACE TEMP TABLE asked AS
SELECT one[1] AS system, one[2] AS table_name, one[3] AS column_name, one[4] AS field,
    one[5]::TIMESTAMPTZ AS since, one[6]::TIMESTAMPTZ AS until
FROM unnest(from_json($periods::VARCHAR, '[["VARCHAR"]]')) AS periods(one);

-- name: labelled
-- Starts a query with `labelled`: the labels of each place in `asked`, and of all that it is a part of.
WITH enclosing AS MATERIALIZED (
    SELECT
        system, table_name, column_name AS own_column, field, level,
        column_name || coalesce('.' || nullif(array_to_string(keys[:level], '.'), ''), '') AS column_name
    FROM (SELECT *, string_split(field, '.') AS keys, unnest(range(coalesce(len(keys), 0) + 1)) AS level FROM asked)
), given AS MATERIALIZED (
    FROM internal.labels_of('enclosing')
), labelled AS (
    SELECT system, table_name, own_column AS column_name, field, level, kind, value, origin, pattern
    FROM enclosing JOIN given USING (system, table_name, column_name)
    UNION ALL
    SELECT system, table_name, asked.column_name, field, -1, kind, value, origin, pattern
    FROM asked JOIN (FROM given WHERE column_name IS NULL) USING (system, table_name)
)

-- name: owners
-- In the order of `catalog_columns`: by standing, with the warehouse last; then the nearer and the longer pattern.
SELECT system, table_name, column_name, field, arg_max(owner, (standing, level, length, owner))
FROM (
    SELECT
        system, table_name, column_name, field, value AS owner,
        internal.standing(origin) AS standing, level, len(replace(pattern, '*', '')) AS length
    FROM labelled
    WHERE kind = 'owner'
    UNION ALL
    SELECT system, table_name, column_name, field, owner, 0, 0, 0
    FROM internal.catalog_tables JOIN asked USING (system, table_name)
    WHERE owner IS NOT NULL
)
GROUP BY ALL;

-- name: any_label
SELECT 1 FROM store.labels WHERE kind = $kind LIMIT 1;

-- name: any_tag
SELECT EXISTS (FROM store.labels WHERE kind = 'tag') OR EXISTS (FROM internal.field_tags)
    OR EXISTS (FROM internal.listed_columns WHERE len(tags) > 0);

-- name: tags
SELECT system, table_name, column_name, field, list(DISTINCT tag ORDER BY tag)
FROM (
    SELECT system, table_name, column_name, field, value AS tag FROM labelled WHERE kind = 'tag'
    UNION ALL
    SELECT system, table_name, asked.column_name, field, unnest(tags)
    FROM asked JOIN internal.listed_columns AS listed USING (system, table_name)
    WHERE listed.column_name IS NULL OR listed.column_name = asked.column_name
    UNION ALL
    SELECT system, table_name, column_name, asked.field, tag
    FROM asked JOIN internal.field_tags AS own USING (system, table_name, column_name)
    WHERE internal.within(asked.field, own.field)
)
GROUP BY ALL;

-- name: origins
SELECT DISTINCT system, table_name, column_name, field FROM labelled WHERE kind = 'origin';

-- name: readers
-- Reads of the places and periods in `asked`. A read of unknown columns may be a read of any.
WITH wanted AS (
    SELECT DISTINCT reading_id, asked.system, table_name, readings.column_name, since, until,
        -- A path that ends in a star is a read of an array's length.
        nullif(regexp_replace(path, '(^|\.)\*$', ''), '') AS field
    FROM (SELECT *, unnest(coalesce(fields, [NULL])) AS path FROM store.readings) AS readings
    JOIN asked USING (table_name)
    WHERE reason IS NULL AND internal.overlap(asked.field, path) AND (
        asked.column_name IS NULL OR readings.column_name = asked.column_name
        -- With no gap beside it, a null column is a read of none, as by count(*).
        OR (readings.column_name IS NULL AND reading_id IN (SELECT reading_id FROM store.readings WHERE reason IS NOT NULL))
    )
),
writes AS (
    SELECT system, query_id FROM store.outcomes
    WHERE NOT $by_writes AND effective_at >= $since AND outcome <> 'read'
    UNION ALL
    SELECT system, query_id FROM store.runs WHERE writer IN (SELECT unnest($but_for::VARCHAR[])) AND effective_at >= $since
)
SELECT
    system, user_name, table_name, column_name, field, count(DISTINCT query_id) AS queries,
    min(coalesce(started_at, effective_at)), max(coalesce(started_at, effective_at)), arg_max(query_id, effective_at),
    list_sort(coalesce(list(DISTINCT application) FILTER (application IS NOT NULL), [])),
    list_sort(coalesce(list(DISTINCT dashboard) FILTER (dashboard IS NOT NULL), [])),
    list_sort(coalesce(list(DISTINCT person) FILTER (person IS NOT NULL), [])),
    list_sort(coalesce(list(DISTINCT role_name) FILTER (role_name IS NOT NULL), []))
FROM internal.run_readings
JOIN wanted USING (system, reading_id)
ANTI JOIN writes USING (system, query_id)
WHERE effective_at >= $since AND effective_at >= since AND coalesce(started_at, effective_at) < until
GROUP BY system, user_name, table_name, column_name, field
ORDER BY queries DESC, system, user_name, table_name, column_name, field;

-- name: kinds
SELECT system, table_name, arg_max(kind, known_at)
FROM (
    SELECT system, table_name, kind, valid_from AS known_at FROM store.lives WHERE valid_from <= $at
    UNION ALL
    SELECT system, table_name, kind, '-infinity' FROM store.listings WHERE dropped IS NOT TRUE
)
WHERE table_name IN $tables
GROUP BY ALL;
