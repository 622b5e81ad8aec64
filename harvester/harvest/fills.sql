-- name: loads
-- What each connection put in a table from values in an hour, where that may have been in bulk.
CREATE OR REPLACE TEMP TABLE bulk_loads AS
WITH given AS (
    SELECT shape_id, regexp_matches(template, '(?i)^copy\b') AS is_copy FROM {shapes}
    WHERE role = 'write' AND regexp_matches(template, '(?is)^(copy\b.*\bfrom stdin\b|insert\b.*\bvalues\b)')
), loads AS (
    SELECT
        user_name, session_id, targets[1] AS table_name, date_trunc('hour', effective_at) AS hour,
        min(started_at) AS started_at, max(effective_at) AS ended_at, arg_max(query_id, (effective_at, position)) AS query_id,
        count(*) AS statements, bool_or(is_copy) AS is_copy, max(greatest(value_rows, rows_written, 1)) AS most_rows,
        count(transaction_id) = statements AND min(transaction_id) = max(transaction_id) AS is_one_transaction,
        bool_or(dbt_target IS NOT NULL) AS by_dbt
    FROM (FROM {runs} WHERE origin = 'log' AND writer IS NULL AND coalesce(effective_at >= {since}, true))
    JOIN given USING (shape_id)
    JOIN (FROM {outcomes} WHERE outcome = 'lineage' AND reading_id IS NULL) USING (query_id, effective_at)
    GROUP BY ALL
)
SELECT *, is_copy OR most_rows >= 20
    -- An application adds a few rows at once too, but then it also adds single ones.
    OR most_rows > 1 AND NOT bool_or(most_rows = 1 AND NOT is_copy) OVER (PARTITION BY user_name, hour::DATE) AS is_bulk
FROM loads
QUALIFY is_bulk OR statements >= 20 AND (is_one_transaction OR epoch(ended_at - started_at) < statements / 5);

-- name: fills
WITH logged AS (
    FROM {runs} WHERE origin = 'log' AND status = 'success' AND writer IS NULL AND (
        user_name IN (SELECT user_name FROM bulk_loads) OR session_id IN (SELECT session_id FROM bulk_loads)
    )
), reads AS MATERIALIZED (
    SELECT user_name, session_id, run.effective_at, coalesce(own.reading_id, span.reading_id) AS reading_id
    FROM logged AS run
    LEFT JOIN {outcomes} AS own USING (query_id, effective_at)
    LEFT JOIN {read_spans} AS span
        ON (span.shape_id, span.record_id, span.effective_at::DATE) = (run.shape_id, run.record_id, run.effective_at::DATE)
        AND run.effective_at >= span.effective_at AND run.effective_at < span.valid_to
    WHERE coalesce(own.outcome, span.outcome) = 'read'
), taken AS (
    -- A count takes no values, and a catalog holds none.
    SELECT DISTINCT reading_id, table_name AS source FROM {readings}
    WHERE (column_name IS NOT NULL OR reason IS NOT NULL)
        AND NOT regexp_matches(table_name, '(?i)(^|\.)(information_schema|pg_catalog|account_usage|sys|system)\.')
), before AS (
    SELECT load.*, reading_id, effective_at FROM bulk_loads AS load JOIN reads USING (session_id)
    WHERE effective_at BETWEEN started_at - INTERVAL 12 HOURS AND ended_at
    UNION ALL
    SELECT load.*, reading_id, effective_at
    FROM (SELECT *, unnest([hour - INTERVAL 1 HOUR, hour]) AS near FROM bulk_loads) AS around
    JOIN bulk_loads AS load USING (query_id)
    JOIN reads ON reads.user_name = load.user_name AND date_trunc('hour', effective_at) = near
    WHERE effective_at BETWEEN load.started_at - INTERVAL 10 MINUTES AND load.started_at
), placed AS (
    -- What fills a scratch table goes on to the next table that its connection writes.
    SELECT before.*, coalesce(table_name, later.target) AS target
    FROM before ASOF LEFT JOIN (
        SELECT session_id, effective_at, targets[1] AS target
        FROM logged JOIN {outcomes} USING (query_id, effective_at)
        WHERE outcome = 'lineage' AND len(targets) > 0
    ) AS later ON later.session_id = before.session_id AND later.effective_at >= ended_at
    WHERE table_name IS NOT NULL OR later.effective_at::DATE = ended_at::DATE
), found AS (
    SELECT ended_at AS effective_at, query_id, user_name, target AS table_name,
        list(DISTINCT source ORDER BY source) AS sources
    FROM placed JOIN taken USING (reading_id)
    -- A dbt package such as Elementary keeps its own books, in a schema of its own.
    WHERE source <> target AND NOT (by_dbt AND regexp_replace(source, '[^.]*$', '') = regexp_replace(target, '[^.]*$', ''))
    GROUP BY ended_at, query_id, user_name, target, is_bulk
    -- Single rows with reads among them are an application's work.
    HAVING is_bulk OR bool_and(placed.effective_at <= started_at)
)
FROM found
UNION ALL BY NAME
-- Retention has removed the reads that showed these.
SELECT * EXCLUDE (system) FROM {stored} ANTI JOIN found USING (query_id)
WHERE effective_at < (SELECT max(reads_before) FROM {expiries});
