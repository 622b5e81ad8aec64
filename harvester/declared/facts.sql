-- name: incoming
-- It takes the stored table's columns, in their order, since EXCEPT compares by place.
CREATE OR REPLACE TEMP TABLE declared_incoming AS
(FROM declared_stored LIMIT 0)
UNION ALL BY NAME
SELECT DISTINCT
    $document::VARCHAR AS document,
    $home::VARCHAR AS home,
    coalesce(writer, $document, 'declared') AS writer,
    run_id,
    "at" AS effective_at,
    coalesce(status, 'success') AS status,
    coalesce(replaces, false) AS replaces,
    source_system, source_table, source_column, target_system, target_table, target_column,
    coalesce(kind, 'direct') AS kind,
    transform,
    nullif(masked, '') AS expression,
    line,
    target_line
FROM declared_given;

-- name: new_events
-- A row with no time takes effect when it is first harvested.
CREATE OR REPLACE TEMP TABLE declared_new AS
WITH stored AS (
    FROM declared_stored
    WHERE document IS NULL AND coalesce(run_id, writer) IN (SELECT coalesce(run_id, writer) FROM declared_incoming)
),
fresh AS (
    FROM declared_incoming
    EXCEPT FROM stored
    EXCEPT SELECT * REPLACE (NULL AS effective_at) FROM stored
)
SELECT * REPLACE (coalesce(effective_at, $now) AS effective_at) FROM fresh
ORDER BY writer, target_table, effective_at;

-- name: new_version
-- A row with no ends stands for the version itself, so that an emptied document ends its edges.
CREATE OR REPLACE TEMP TABLE declared_new AS
WITH versions AS (FROM declared_stored WHERE document = $document),
latest AS (
    SELECT * EXCLUDE (effective_at) FROM versions
    WHERE effective_at = (SELECT max(effective_at) FROM versions) AND writer IS NOT NULL
),
proposed AS (SELECT * EXCLUDE (effective_at) FROM declared_incoming)
SELECT *, greatest($now, (SELECT max(effective_at) + INTERVAL 1 MICROSECOND FROM versions)) AS effective_at
FROM (FROM proposed UNION ALL BY NAME SELECT $document AS document, 'success' AS status)
WHERE EXISTS ((FROM latest EXCEPT FROM proposed) UNION ALL (FROM proposed EXCEPT FROM latest));

-- name: new_locations
-- A table that has not moved needs no new row, however often it is seen.
CREATE OR REPLACE TEMP TABLE declared_new AS
WITH stored AS (SELECT table_name, location, first_seen, last_seen FROM {stored}),
given AS (
    SELECT "table" AS table_name, location, coalesce(min("at"), $now) AS first_seen, coalesce(max("at"), $now) AS last_seen
    FROM declared_given WHERE "table" IS NOT NULL AND location IS NOT NULL
    GROUP BY ALL
),
latest AS (SELECT table_name, arg_max(location, last_seen) AS location FROM (FROM stored UNION ALL FROM given) GROUP BY ALL),
unmoved AS (
    SELECT table_name, arg_max(location, last_seen) AS location FROM stored GROUP BY ALL INTERSECT FROM latest
)
SELECT table_name, location, min(first_seen) AS first_seen, max(last_seen) AS last_seen
FROM (
    FROM stored UNION ALL
    SELECT * REPLACE (if((table_name, location) IN (FROM unmoved), NULL, last_seen) AS last_seen) FROM given
)
GROUP BY ALL
EXCEPT FROM stored;
