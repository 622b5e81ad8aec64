-- name: gaps
-- The view `gaps`, with what gaps.sql asks of each. A gap in reads has a row for each set of tables read.
WITH named AS (
    SELECT reading_id, list(DISTINCT table_name ORDER BY table_name) FILTER (table_name IS NOT NULL) AS sources
    FROM store.readings
    WHERE reading_id IN (SELECT reading_id FROM store.readings WHERE reason IS NOT NULL)
    GROUP BY reading_id
)
SELECT system, table_name, column_name, reason, detail, affects, remedy, sources, reads_before
FROM internal.gaps LEFT JOIN (SELECT system, reads_before, 'reads_expired' AS reason FROM store.expiries) USING (system, reason)
WHERE affects <> 'reads' OR lasting
UNION
SELECT system, table_name, NULL, reason, detail, 'reads', remedy, sources, max(effective_at)
FROM internal.run_readings JOIN named USING (reading_id) JOIN store.readings USING (reading_id)
LEFT JOIN internal.reasons USING (reason)
WHERE reason IS NOT NULL
GROUP BY ALL
ORDER BY ALL;

-- name: named
-- Places that may have no edge and no listing, such as a table that is only read.
SELECT system, table_name, column_name FROM internal.doubts
WHERE alive(valid_from, valid_to) AND table_name IS NOT NULL AND system <> '(declared)'
UNION SELECT system, table_name, column_name FROM internal.current_nodes
UNION SELECT system, table_name, NULL
FROM (SELECT DISTINCT system, reading_id FROM internal.run_readings) JOIN store.readings USING (reading_id)
WHERE table_name IS NOT NULL AND table_name NOT IN (SELECT table_name FROM store.lives)
UNION SELECT target_system, target_table, target_column FROM store.edges
WHERE kind IN ('constant', 'input') AND alive(valid_from, valid_to)
ORDER BY ALL;

-- name: nodes
SELECT system, table_name, column_name, kind, title, owner, url FROM bi_nodes;

-- name: table_usage
SELECT system, table_name, NULL, reads, readers, writes, cost, credits, row_count FROM table_usage;

-- name: column_usage
SELECT system, table_name, column_name, reads, readers FROM internal.column_read_counts;

-- name: currency
SELECT currency FROM internal.prices;

-- name: last_runs
WITH last AS (
    SELECT system, table_name, max(effective_at) AS effective_at,
        arg_max(query_id, (effective_at, query_id)) AS query_id,
        arg_max(outcome IN ('failed', 'rolled_back'), (effective_at, query_id)) AS has_failed
    FROM (SELECT *, unnest(targets) AS table_name FROM store.outcomes WHERE outcome <> 'none' AND effective_at <= as_of())
    SEMI JOIN (FROM store.runs WHERE origin = 'log') USING (system, query_id, effective_at)
    GROUP BY ALL
)
SELECT system, table_name, effective_at, has_failed, error
FROM last LEFT JOIN (FROM store.runs WHERE status = 'failed') USING (system, query_id, effective_at);

-- name: routines
-- Overloads are one.
SELECT
    system, routine_name, min(kind), bool_and(is_readable), max(last_run),
    list_distinct(flatten(list(reads))), list_sort(list_distinct(flatten(list(coalesce(writes, [])))))
FROM routines GROUP BY ALL ORDER BY ALL;
