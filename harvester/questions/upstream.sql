-- name: ends
-- What is known of the places in `asked`, which no edge leads into.
WITH sourceless AS (
    FROM {edges} WHERE target_table IN $tables AND kind IN ('constant', 'input') AND alive(valid_from, valid_to)
),
parts AS (FROM internal.parts_of('sourceless')),
written AS (
    SELECT
        target_system AS system, target_table AS table_name, target_column AS column_name, target_field,
        query_id, last_seen,
        if(kind = 'input' OR lower(user_name) IN (
            SELECT lower(pattern) FROM store.labels WHERE kind = 'loader'
        ), 'origin', 'constant') AS state
    FROM internal.edges_of('parts')
    UNION ALL
    SELECT system, table_name, column_name, NULL, NULL, NULL, 'dropped' FROM internal.removals
)
SELECT asked.system, asked.table_name, asked.column_name, asked.field, max(state), arg_max(query_id, last_seen)
FROM asked JOIN written USING (system, table_name)
WHERE written.column_name IS NULL OR (written.column_name = asked.column_name AND internal.overlap(field, target_field))
    OR (asked.column_name IS NULL AND state <> 'dropped')
GROUP BY ALL;

-- name: runs
SELECT system, query_id, started_at, ended_at, user_name, rows_written, text, sha256(text)
FROM queries
WHERE query_id IN $ids
ORDER BY started_at, system, query_id;
