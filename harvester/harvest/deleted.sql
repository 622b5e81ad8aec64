-- name: suspects
-- What lineage takes to exist in a schema that was listed whole, and the catalog lacks.
CREATE OR REPLACE TABLE suspects AS
WITH present AS (
    SELECT table_name, max(valid_from) AS made_at FROM (
        SELECT table_name, valid_from FROM {lives} WHERE valid_to IS NULL AND NOT scratch
        UNION ALL
        SELECT DISTINCT target_table, NULL FROM {edges} WHERE valid_to IS NULL
    )
    WHERE regexp_replace(table_name, '\.[^.]*$', '') IN (SELECT unnest($schemas))
    GROUP BY table_name
), last_listed AS (
    SELECT table_name, arg_max(dropped, observed_at) AS dropped, max(observed_at) AS listed_at
    FROM {listings} GROUP BY table_name
), listed AS (
    SELECT lower(table_name) AS name FROM last_listed WHERE NOT dropped
)
SELECT table_name, made_at, listed_at FROM present LEFT JOIN last_listed USING (table_name)
WHERE lower(table_name) NOT IN (FROM listed)
    -- The log and the catalog may differ on whether a dated table is a shard.
    AND lower(regexp_replace(table_name, $shard, '\1*')) NOT IN (SELECT regexp_replace(name, $shard, '\1*') FROM listed);

-- name: deleted
-- A model or a file that has yet to run has made nothing. A drop that is already stored is not stored again.
CREATE OR REPLACE TABLE deleted AS
WITH writes AS (
    FROM (
        SELECT unnest(targets) AS table_name, query_id, effective_at FROM {outcomes}
        WHERE outcome NOT IN ('failed', 'rolled_back')
    ) SEMI JOIN suspects USING (table_name)
    QUALIFY row_number() OVER (PARTITION BY table_name ORDER BY effective_at DESC, query_id) = 1
), uses AS (
    SELECT source_table AS table_name, max(coalesce(edge.last_seen, activity.last_seen)) AS used_at
    FROM {edges} AS edge LEFT JOIN {activity} AS activity USING (activity_id)
    WHERE source_table IN (SELECT table_name FROM suspects) AND source_table <> target_table GROUP BY ALL
), gone AS (
    SELECT DISTINCT table_name, greatest(made_at, effective_at) AS written_at,
        -- A job's working table goes when the job is done with it. Lineage then passes through it.
        CASE WHEN used_at BETWEEN written_at AND written_at + INTERVAL 1 HOUR
            THEN used_at + INTERVAL 1 MICROSECOND END AS done_at
    FROM suspects LEFT JOIN writes USING (table_name) LEFT JOIN uses USING (table_name)
    LEFT JOIN (SELECT query_id, origin FROM {runs}) USING (query_id)
    WHERE coalesce(origin, 'log') = 'log' AND written_at BETWEEN coalesce(listed_at, '-infinity') AND $settled_at
)
SELECT
    table_name, coalesce(done_at, $observed_at) AS observed_at, coalesce(done_at, $read_at) AS read_at,
    true AS dated, false AS appeared, true AS dropped, 'table' AS kind
FROM gone;
