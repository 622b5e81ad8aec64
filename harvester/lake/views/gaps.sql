-- `sources` are the tables that the missing edges could come from: null for any.
CREATE VIEW internal.gaps AS
WITH found AS (
    SELECT
        system, table_name, column_name, reason, detail, nullif(query_id, '') AS query_id, 'lineage' AS affects,
        sources, lasting, least(last_seen, as_of()) AS last_seen
    FROM internal.doubts
    WHERE alive(valid_from, valid_to)
    UNION ALL BY NAME
    SELECT system, table_name, reason, detail, 'source' AS affects, true AS lasting
    FROM store.source_gaps
    WHERE alive(valid_from, NULL)
    UNION ALL BY NAME
    SELECT
        system, 'reads_expired' AS reason, 'reads' AS affects, true AS lasting,
        'Reads before ' || strftime(make_timestamp(epoch_us(reads_before)), '%Y-%m-%d %H:%M') || ' UTC' AS detail
    FROM store.expiries
    UNION ALL BY NAME
    SELECT
        system, table_name, reason, min(detail) AS detail, arg_max(query_id, effective_at) AS query_id,
        'reads' AS affects, max(effective_at) AS last_seen
    FROM internal.run_readings
    JOIN store.readings USING (reading_id)
    WHERE reason IS NOT NULL
    GROUP BY system, shape_id, table_name, reason
)
SELECT found.*, coalesce(lasting IS NOT TRUE AND last_seen < stale_before, false) AS stale, remedy
FROM found
LEFT JOIN internal.horizons USING (system)
LEFT JOIN internal.reasons USING (reason);

CREATE VIEW gaps AS
SELECT system, table_name, column_name, reason, detail, query_id, affects, stale, remedy FROM internal.gaps;
