-- name: digests
-- A number for each table that changes when its edges do. A system's time is its own in $times, or else $at.
WITH timed AS (
    SELECT *, coalesce(list_extract($times::TIMESTAMPTZ[], list_position($systems::VARCHAR[], system)), $at) AS moment
    FROM store.edges
    WHERE kind IN ('direct', 'indirect')
)
SELECT
    target_system, target_table,
    sum(hash(concat_ws(
        chr(31), source_system, source_table, coalesce(source_column, ''), coalesce(target_column, ''),
        kind, coalesce(transform, ''), expression,
        [(part.source_field, part.target_field, part.expression, part.except_fields) FOR part IN fields]::VARCHAR
    )))
FROM timed
WHERE valid_from <= moment AND coalesce(valid_to > moment, true)
GROUP BY ALL;

-- name: reach
-- The time up to which a snapshot knows each system.
SELECT system, least(max(moment), as_of())
FROM (
    SELECT system, log_to AS moment FROM store.systems
    UNION ALL
    SELECT system, greatest(valid_from, valid_to) FROM store.edges
)
WHERE moment IS NOT NULL
GROUP BY system;

-- name: engines
SELECT system, engine FROM store.systems;

-- name: users
SELECT query_id, user_name FROM store.runs WHERE query_id IN $ids;
