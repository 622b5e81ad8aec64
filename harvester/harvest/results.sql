-- name: read_spans
-- A span lasts until its shape reads something else, so a day that many harvests fill has no more of them.
WITH starts AS (
    SELECT shape_id, record_id, outcome, reading_id, greatest(span.valid_from, day, {since}) AS "at"
    FROM new_spans AS span JOIN read_days USING (shape_id, record_id)
    WHERE span.valid_from <= last AND span.valid_to > first
    UNION ALL
    SELECT shape_id, record_id, outcome, reading_id, epoch_us(effective_at) FROM {earlier}
), changes AS (
    SELECT *, "at" // {day} AS day FROM starts
    QUALIFY (outcome, reading_id) IS DISTINCT FROM lag((outcome, reading_id)) OVER (
        PARTITION BY shape_id, record_id, day ORDER BY "at"
    )
)
SELECT shape_id, record_id, outcome, reading_id, make_timestamptz("at") AS effective_at,
    make_timestamptz(lead("at", 1, (day + 1) * {day}) OVER (PARTITION BY shape_id, record_id, day ORDER BY "at")) AS valid_to
FROM changes;

-- name: readings
SELECT DISTINCT * FROM new_readings WHERE reading_id NOT IN (SELECT DISTINCT reading_id FROM {stored});

-- name: edges
SELECT *, CASE WHEN source_table IS NOT NULL THEN {system} END AS source_system, {system} AS target_system FROM new_edges;

-- name: routines
-- A plain read of an earlier replay may have been the last to call it.
SELECT new.* REPLACE (greatest(new.last_run, old.last_run) AS last_run)
FROM new_routines AS new
LEFT JOIN (SELECT routine_name, signature, valid_from, max(last_run) AS last_run FROM {stored} GROUP BY ALL) AS old
    USING (routine_name, signature, valid_from)
UNION ALL BY NAME
FROM {stored} WHERE valid_to < {since};

-- name: links
SELECT DISTINCT source_system, source_table, target_system, target_table FROM {edges} WHERE source_table IS NOT NULL;

-- name: period
-- Retention may have removed the first runs. An end that a stray time gave is not kept.
SELECT least(min(effective_at), (SELECT min(log_from) FROM {systems} WHERE year(log_from) > 1970)),
    (SELECT max(log_to) FROM {systems}),
    greatest(max(effective_at), (SELECT max(log_to) FROM {systems} WHERE $changed_at > 0))
FROM {runs} WHERE origin = 'log';

-- name: count
WITH new AS (FROM {runs} WHERE position >= $first AND origin <> 'catalog')
SELECT CASE WHEN status <> 'success' THEN 'failed' ELSE coalesce(own.outcome, span.outcome, 'none') END, count(*)
FROM new
LEFT JOIN {outcomes} AS own USING (query_id, effective_at)
LEFT JOIN {read_spans} AS span
    ON (span.shape_id, span.record_id, epoch_us(span.effective_at) // $day)
        = (new.shape_id, new.record_id, epoch_us(new.effective_at) // $day)
    AND new.effective_at >= span.effective_at AND new.effective_at < span.valid_to
GROUP BY ALL;

-- name: totals
SELECT
    (SELECT count(*) FROM {edges} WHERE valid_to IS NULL AND source_table IS NOT NULL),
    (SELECT count(*) FROM {doubts} WHERE valid_to IS NULL) + (SELECT count(*) FROM {source_gaps})
        + (SELECT count(DISTINCT (system, shape_id, table_name, reason)) FROM (
            SELECT system, shape_id, reading_id FROM {read_spans}
            UNION ALL
            SELECT system, shape_id, reading_id FROM {outcomes} JOIN {runs} USING (system, query_id, effective_at)
            WHERE reading_id IN (SELECT reading_id FROM {readings} WHERE reason IS NOT NULL)
        ) JOIN {readings} USING (reading_id) WHERE reason IS NOT NULL);

-- name: ended_by_catalogs
SELECT
    count(*) FILTER (change = 'table_dropped'), count(*) FILTER (change = 'column_dropped'),
    (SELECT count(*) FROM {edges} WHERE valid_to IN $times AND closed_by IS NULL AND source_table IS NOT NULL)
FROM {changes} WHERE changed_at IN $times AND query_id IS NULL;
