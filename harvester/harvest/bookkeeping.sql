-- name: outcomes
WITH new AS (FROM {runs} WHERE position >= $first AND origin <> 'catalog')
SELECT CASE WHEN status <> 'success' THEN 'failed' ELSE coalesce(own.outcome, span.outcome, 'none') END, count(*)
FROM new
LEFT JOIN {outcomes} AS own USING (query_id, effective_at)
LEFT JOIN {read_spans} AS span
    ON (span.shape_id, span.record_id, epoch_us(span.effective_at) // $day)
        = (new.shape_id, new.record_id, epoch_us(new.effective_at) // $day)
    AND new.effective_at >= span.effective_at AND new.effective_at < span.valid_to
GROUP BY ALL;

-- name: ended_by_catalogs
SELECT
    count(*) FILTER (change = 'table_dropped'), count(*) FILTER (change = 'column_dropped'),
    (SELECT count(*) FROM {edges} WHERE valid_to IN $times AND closed_by IS NULL AND source_table IS NOT NULL)
FROM {changes} WHERE changed_at IN $times AND query_id IS NULL;

-- name: edges
SELECT count(*) FROM {edges} WHERE valid_to IS NULL AND source_table IS NOT NULL;

-- name: doubts
SELECT count(*) FROM {doubts} WHERE valid_to IS NULL;

-- name: unread
CREATE OR REPLACE TEMP TABLE unread AS SELECT reading_id, table_name, reason FROM {readings} WHERE reason IS NOT NULL;

-- name: unread_alone
CREATE OR REPLACE TEMP TABLE unread_alone AS
SELECT system, query_id, effective_at, reading_id FROM {outcomes} SEMI JOIN unread USING (reading_id);
SELECT min(effective_at), max(effective_at) FROM unread_alone;

-- name: gaps_in_reads
SELECT count(DISTINCT (system, shape_id, table_name, reason)) FROM (
    SELECT system, shape_id, reading_id FROM {read_spans} SEMI JOIN unread USING (reading_id)
    UNION
    SELECT system, shape_id, reading_id FROM {runs} JOIN unread_alone USING (system, query_id, effective_at)
) JOIN unread USING (reading_id);
