-- name: renames
SELECT system, table_name, column_name, before, after, changed_at
FROM store.changes
WHERE change IN ('table_renamed', 'column_renamed') AND changed_at <= as_of()
ORDER BY changed_at, table_name, column_name;

-- name: first_written
SELECT target_system, target_table, min(valid_from) FROM store.edges WHERE target_table IN $tables GROUP BY ALL;

-- name: logged
SELECT query_id FROM store.runs WHERE origin = 'log' AND query_id IN $ids;

-- name: refreshes
-- The writes of each place in `asked`, within its period.
WITH written AS (
    SELECT system, query_id, effective_at, unnest(targets) AS table_name
    FROM store.outcomes
    ANTI JOIN (FROM store.runs WHERE origin IN ('catalog', 'declared')) USING (system, query_id)
    WHERE outcome IN ('lineage', 'not_understood') AND effective_at >= $since AND effective_at <= as_of()
),
counted AS (
    SELECT
        asked.system, table_name, column_name, field, count(DISTINCT query_id) AS refreshes,
        max(effective_at) AS refreshed_at, arg_max(query_id, effective_at) AS query_id
    FROM asked JOIN written USING (table_name)
    -- A file may belong to another system than the query that wrote it.
    WHERE effective_at >= since AND effective_at < until
        AND (asked.system = written.system OR asked.system NOT IN (SELECT system FROM store.systems))
    GROUP BY ALL
)
SELECT counted.*, any_value(user_name)
FROM counted LEFT JOIN (SELECT query_id, user_name FROM store.runs WHERE effective_at >= $since) USING (query_id)
GROUP BY ALL;

-- name: removed
SELECT system, table_name, max(changed_at) FROM internal.removals WHERE column_name IS NULL GROUP BY ALL;

-- name: expiries
SELECT system, max(reads_before) FROM store.expiries GROUP BY system;
