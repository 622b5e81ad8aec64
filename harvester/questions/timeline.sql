-- name: schemas
SELECT system, table_name, column_name, change, changed_at, query_id, user_name, before, after
FROM store.changes WHERE changed_at > $since AND changed_at <= as_of();

-- name: tables
-- On a system's first day every table is new, which is no change.
WITH written AS (
    SELECT
        target_system AS system, target_table AS table_name, min(valid_from) AS first,
        arg_min(opened_by, valid_from) AS query_id,
        max(if(valid_to <= as_of(), valid_to, valid_from)) AS last
    FROM store.edges WHERE kind IN ('direct', 'indirect') AND valid_from <= as_of()
    GROUP BY ALL
)
SELECT
    system, table_name, first, query_id,
    first > greatest($since, coalesce(log_from, min(first) OVER (PARTITION BY system)) + INTERVAL 24 HOURS),
    last > greatest($since, first)
FROM written LEFT JOIN store.systems USING (system);

-- name: users
SELECT query_id, user_name FROM store.runs WHERE query_id IN (SELECT unnest($ids::VARCHAR[]));
