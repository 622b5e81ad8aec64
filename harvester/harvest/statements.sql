-- name: begin
CREATE OR REPLACE TABLE incoming AS SELECT *, true AS has_text FROM {runs} LIMIT 0;
CREATE OR REPLACE TABLE incoming_records (record_id VARCHAR, record VARCHAR);

-- name: prepare
-- Of the text, only 16 bits go into a made-up id: enough to tell rows apart, too few to recover a literal.
SELECT
    * EXCLUDE (record),
    CASE WHEN query_id IS NULL THEN md5(coalesce(text, ''))[:4] END AS text_mark,
    coalesce(text <> '', false) OR problem IS NOT NULL OR record IS NULL AS has_text,
    coalesce(md5(record)[:20], '') AS record_id
FROM batch;

-- name: add_records
INSERT INTO incoming_records
SELECT md5(record)[:20] AS record_id, record
FROM (SELECT DISTINCT record FROM batch WHERE record IS NOT NULL)
WHERE record_id NOT IN (SELECT record_id FROM incoming_records);

-- name: add
INSERT INTO incoming BY NAME
SELECT
    $system AS system,
    {query_id} AS query_id,
    coalesce(ended_at, started_at, $now) AS effective_at,
    $offset + place AS position,
    coalesce(started_at, ended_at) AS started_at,
    coalesce($origin, CASE WHEN coalesce(ended_at, started_at) IS NULL THEN 'untimed' ELSE 'log' END) AS origin,
    user_name, session_id, transaction_id, parent_id, coalesce(status, 'success') AS status, error,
    rows_written, writer, run_id, shape_id, record_id, names, has_text
FROM shaped;

-- name: made_up_id
coalesce(query_id, md5(concat_ws(
    '|', epoch_us(started_at), epoch_us(ended_at), user_name, session_id, shape_id, names, text_mark,
    row_number() OVER (
        PARTITION BY started_at, ended_at, user_name, session_id, shape_id, names, text_mark ORDER BY place
    )
))[:20]);

-- name: extent
SELECT min(effective_at), max(effective_at), bool_or(origin = 'untimed')
FROM incoming WHERE system = $system;

-- name: find_repeats
-- Comparing hashes keeps this small; the rows behind an equal hash are then compared by their ids.
CREATE OR REPLACE TABLE repeats AS
SELECT key FROM (
    SELECT hash(query_id) AS key FROM incoming WHERE system = $system
    UNION ALL
    SELECT hash(query_id) FROM {stored}
) GROUP BY key HAVING count(*) > 1;

-- name: gather_parts
CREATE OR REPLACE TABLE parts AS
SELECT *, false AS is_stored FROM incoming WHERE system = $system AND hash(query_id) IN (FROM repeats)
UNION ALL BY NAME
SELECT *, shape_id NOT IN (SELECT shape_id FROM {shapes} WHERE template = '' AND problem IS NULL) AS has_text,
    true AS is_stored
FROM {stored}
WHERE hash(query_id) IN (FROM repeats) OR '@' IN query_id;

-- name: part_reused_ids
-- Some exports number their rows afresh. Another statement at another time is not the same query.
-- A job's id is unique only in its project and region. Its session is `project:job`, and its time is exact.
UPDATE parts SET query_id = parts.query_id || '@' || CASE
    WHEN is_job AND parts.session_id <> earliest.session THEN split_part(parts.session_id, ':', 1)
    ELSE strftime(parts.effective_at, '%Y%m%dT%H%M%S')
END
FROM (
    SELECT
        query_id,
        first({{'at': effective_at, 'shape': shape_id, 'session': session_id}} ORDER BY is_stored DESC, position)
            AS earliest,
        bool_and(ends_with(concat(session_id), ':' || coalesce(parent_id, query_id))) AS is_job
    FROM parts WHERE has_text AND origin = 'log' GROUP BY query_id HAVING min(shape_id) <> max(shape_id)
) AS reused
WHERE parts.query_id = reused.query_id AND parts.has_text AND NOT parts.is_stored AND parts.origin = 'log'
    AND parts.shape_id <> reused.earliest.shape
    AND (
        is_job AND parts.session_id <> earliest.session
        OR abs(epoch(parts.effective_at) - epoch(earliest.at)) > if(is_job, 1, 6 * 3600)
    );

-- name: merge_parts
-- The part with the real text leads, and the stored one where that is a tie. The others fill its nulls.
CREATE OR REPLACE TABLE merged AS
WITH ranked AS (
    SELECT *, ((NOT has_text)::BIGINT << 62) + ((session_id IS NULL)::BIGINT << 61) + position AS rank FROM parts
)
SELECT
    $system AS system,
    query_id,
    coalesce(max(effective_at) FILTER (origin <> 'untimed'), min(effective_at)) AS effective_at,
    min(position) AS position,
    arg_min(started_at, rank) AS started_at,
    min(origin) AS origin,
    arg_min(user_name, rank) AS user_name,
    arg_min(session_id, rank) AS session_id,
    arg_min(transaction_id, rank) AS transaction_id,
    arg_min(parent_id, rank) AS parent_id,
    min(status) AS status,  -- failed, rolled_back, success: the alphabet has them in the right order
    arg_min(error, rank) AS error,
    arg_min(rows_written, rank) AS rows_written,
    arg_min(writer, rank) AS writer,
    arg_min(run_id, rank) AS run_id,
    arg_min(shape_id, rank) AS shape_id,
    coalesce(arg_min(nullif(record_id, ''), rank), '') AS record_id,
    arg_min_null(names, rank) AS names,
    bool_or(is_stored) AS is_stored,
    NOT bool_or(has_text AND NOT is_stored) AS came_without_text
FROM ranked GROUP BY query_id HAVING NOT bool_and(is_stored);

-- name: find_updates
-- The merged rows take the order of the parts' columns, since EXCEPT compares by place.
CREATE OR REPLACE TABLE updates AS
SELECT * EXCLUDE (is_stored, has_text, came_without_text)
FROM ((FROM parts LIMIT 0) UNION ALL BY NAME FROM merged) WHERE is_stored
EXCEPT
SELECT * EXCLUDE (is_stored, has_text) FROM parts WHERE is_stored;

-- name: new_runs
SELECT * EXCLUDE (has_text) FROM incoming WHERE system = {system} AND hash(query_id) NOT IN (FROM repeats)
UNION ALL BY NAME
SELECT * EXCLUDE (is_stored, came_without_text) FROM merged WHERE NOT is_stored;

-- name: tally
SELECT
    (SELECT min(effective_at) FROM ({new_runs})),
    (SELECT min(effective_at) FROM parts WHERE query_id IN (SELECT query_id FROM updates)),
    (SELECT count(*) FROM incoming WHERE system = $system AND origin <> 'catalog'
        AND (has_text OR hash(query_id) NOT IN (FROM repeats)))
        + (SELECT count(*) FROM merged WHERE came_without_text);

-- name: new_shapes
SELECT DISTINCT ON (shape_id) * FROM incoming_shapes WHERE shape_id NOT IN (SELECT shape_id FROM {shapes});

-- name: new_records
FROM incoming_records WHERE record_id NOT IN (SELECT record_id FROM {records});

-- name: databases
SELECT DISTINCT database FROM (FROM incoming_shapes UNION ALL BY NAME FROM {shapes})
WHERE role IN ('read', 'write') AND database IS NOT NULL AND shape_id IN (
    SELECT shape_id FROM incoming WHERE system = $system UNION SELECT shape_id FROM {runs}
);
