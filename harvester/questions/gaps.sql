-- Declared lineage belongs to no one system, and is matched by table alone.

-- name: into
SELECT system, table_name, column_name, reason, detail, query_id, 'lineage'
FROM internal.doubts
WHERE valid_from <= $until AND coalesce(valid_to > $since, true)
    AND if(table_name IS NULL, system IN $systems, table_name IN $tables AND (system IN $systems OR system = '(declared)'))
UNION
SELECT system, table_name, NULL, reason, detail, NULL, 'source'
FROM store.source_gaps AS gap
WHERE coalesce(valid_from <= $until, true) AND coalesce(system IN $systems, true)
    -- It may name a whole schema.
    AND (table_name IS NULL OR EXISTS (
        FROM unnest($tables) AS asked(name) WHERE starts_with(name || '.', gap.table_name || '.')
    ))
ORDER BY ALL;

-- name: out_of
SELECT system, table_name, column_name, reason, detail, query_id, 'lineage'
FROM internal.doubts
WHERE valid_from <= $until AND coalesce(valid_to > $since, true)
    AND (system IN $systems OR system = '(declared)')
    AND (sources IS NULL OR list_has_any(sources, $tables))
UNION
SELECT system, table_name, NULL, reason, detail, NULL, 'source'
FROM store.source_gaps
WHERE coalesce(valid_from <= as_of(), true) AND coalesce(system IN $systems, true)
ORDER BY ALL;

-- name: reads
-- A gap with no table may lie in a query that names one of $tables, or in one that names none.
WITH with_gaps AS (
    SELECT reading_id, table_name, reason, detail
    FROM store.readings AS gap
    WHERE reason IS NOT NULL AND (
        table_name IN $tables
        OR reading_id IN (SELECT reading_id FROM store.readings WHERE table_name IN $tables)
        OR reading_id NOT IN (SELECT reading_id FROM store.readings WHERE table_name IS NOT NULL)
    )
)
SELECT system, table_name, NULL, reason, min(detail), arg_max(query_id, effective_at), 'reads'
FROM internal.run_readings JOIN with_gaps USING (reading_id)
WHERE system IN $systems AND effective_at >= $since AND effective_at < $until
GROUP BY system, table_name, reason
UNION ALL
SELECT system, NULL, NULL, reason, detail, NULL, affects
FROM internal.gaps JOIN store.expiries USING (system)
WHERE reason = 'reads_expired' AND lasting AND system IN $systems AND reads_before > $since
ORDER BY ALL;

-- name: between
SELECT DISTINCT system, table_name, column_name, reason, detail, query_id, 'lineage'
FROM internal.doubts
WHERE valid_from <= $until AND greatest(valid_from, last_seen) > $since
ORDER BY ALL;
