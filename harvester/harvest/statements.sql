-- name: begin
CREATE OR REPLACE TABLE incoming AS SELECT *, true AS has_text, 0::BIGINT AS batch FROM ({runs});
CREATE OR REPLACE TABLE incoming_shapes AS {shapes};
CREATE OR REPLACE TABLE incoming_records (record_id VARCHAR, record VARCHAR);

-- name: prepare
-- Of a text, only 16 keyed bits are kept: enough to tell rows apart, too few to recover a literal.
SELECT
    CASE WHEN query_id IS NULL THEN ($key_id::BIGINT << 16) + ('0x' || md5(concat($key, text))[:4])::INT END AS text_mark,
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
    query_id,
    coalesce(ended_at, started_at, $now) AS effective_at,
    $offset + place AS position,
    coalesce(started_at, ended_at) AS started_at,
    coalesce($origin, CASE WHEN coalesce(ended_at, started_at) IS NULL THEN 'untimed' ELSE 'log' END) AS origin,
    user_name, session_id, transaction_id, parent_id, coalesce(status, 'success') AS status, error,
    bytes_scanned, bytes_billed, credits, role_name, application, workbook, dashboard, chart, person,
    rows_written, writer, run_id, dbt_target, shape_id, record_id, names, text_mark, filter_mark, value_rows, has_text,
    $offset AS batch
FROM shaped;

-- name: extent
SELECT min(effective_at), max(effective_at), bool_or(origin = 'untimed'), bool_or(query_id IS NULL),
    EXISTS (FROM {shapes} WHERE problem IN ('stray_time', 'unreadable_row')),
    count(*) FILTER (origin <> 'catalog')
FROM incoming WHERE system = $system;

-- name: find_repeats
-- Comparing hashes keeps this small; the rows behind an equal hash are then compared by their ids.
CREATE OR REPLACE TABLE repeats AS
WITH new AS NOT MATERIALIZED (SELECT hash(query_id) AS key FROM incoming WHERE system = $system)
SELECT key, min(effective_at) AS first, max(effective_at) AS last FROM (
    SELECT key, NULL AS effective_at FROM new
    UNION ALL
    FROM (
        SELECT hash(query_id) AS key, effective_at FROM {stored}
        UNION ALL
        SELECT hash(regexp_replace(query_id, '@[^@]*$', '')), effective_at FROM {stored} WHERE '@' IN query_id
    ) SEMI JOIN new USING (key)
) GROUP BY key HAVING count(*) > 1;

-- name: plain_runs
SELECT * EXCLUDE (has_text, batch) FROM incoming WHERE system = {system};

-- name: gather_parts
-- Most parts repeat a stored row, and then no stored template need be read.
CREATE OR REPLACE TABLE parts AS
WITH new AS (
    SELECT *, query_id AS given_id FROM incoming
    WHERE system = {system} AND hash(query_id) IN (SELECT key FROM repeats)
)
SELECT *, false AS is_stored, true AS leads FROM new
UNION ALL BY NAME
SELECT *, true AS has_text, true AS is_stored, true AS leads,
    if(query_id IN (SELECT query_id FROM new), query_id, regexp_replace(query_id, '@[^@]*$', '')) AS given_id
FROM {stored}
WHERE effective_at BETWEEN {first} AND {last} AND given_id IN (SELECT query_id FROM new);

CREATE OR REPLACE TABLE part_shapes AS
SELECT DISTINCT ON (shape_id) * FROM incoming_shapes SEMI JOIN parts USING (shape_id)
UNION ALL
FROM {shapes} SEMI JOIN (SELECT shape_id FROM parts EXCEPT SELECT shape_id FROM incoming_shapes) USING (shape_id);

UPDATE parts SET has_text = false
WHERE is_stored AND shape_id IN (SELECT shape_id FROM part_shapes WHERE template = '' AND problem IS NULL);

-- name: merge_parts
-- The part with the real text leads, and the stored one where that is a tie. The others fill its nulls.
CREATE OR REPLACE TABLE merged AS
WITH ranked AS (
    SELECT *, ((NOT (has_text AND leads))::BIGINT << 62) + ((session_id IS NULL)::BIGINT << 61) + position AS rank
    FROM parts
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
    max(bytes_scanned) AS bytes_scanned,
    max(bytes_billed) AS bytes_billed,
    max(credits) AS credits,
    arg_min(writer, rank) AS writer,
    arg_min(run_id, rank) AS run_id,
    arg_min(dbt_target, rank) AS dbt_target,
    arg_min(role_name, rank) AS role_name,
    arg_min(application, rank) AS application,
    arg_min(workbook, rank) AS workbook,
    arg_min(dashboard, rank) AS dashboard,
    arg_min(chart, rank) AS chart,
    arg_min(person, rank) AS person,
    arg_min(shape_id, rank) AS shape_id,
    coalesce(arg_min(nullif(record_id, ''), rank), '') AS record_id,
    arg_min_null(names, rank) AS names,
    arg_min_null(text_mark, rank) AS text_mark,
    arg_min_null(filter_mark, rank) AS filter_mark,
    arg_min_null(value_rows, rank) AS value_rows,
    bool_or(is_stored) AS is_stored,
    NOT bool_or(has_text AND NOT is_stored) AS came_without_text
FROM ranked GROUP BY query_id HAVING NOT bool_and(is_stored);

-- name: split_records
SELECT query_id, list(record ORDER BY position)
FROM parts JOIN (FROM incoming_records UNION FROM {records}) USING (record_id)
WHERE query_id IN (SELECT query_id FROM parts WHERE record_id <> '' GROUP BY ALL HAVING count(DISTINCT record_id) > 1)
GROUP BY query_id;

-- name: take_whole_records
INSERT INTO incoming_records SELECT DISTINCT md5(record)[:20], record FROM whole_records
WHERE md5(record)[:20] NOT IN (SELECT record_id FROM incoming_records);
UPDATE merged SET record_id = md5(record)[:20] FROM whole_records WHERE merged.query_id = whole_records.query_id;

-- name: find_updates
-- The merged rows take the order of the parts' columns, since EXCEPT compares by place.
CREATE OR REPLACE TABLE updates AS
SELECT * EXCLUDE (is_stored, has_text, batch, given_id, leads, came_without_text)
FROM ((FROM parts LIMIT 0) UNION ALL BY NAME FROM merged) WHERE is_stored
EXCEPT
SELECT * EXCLUDE (is_stored, has_text, batch, given_id, leads) FROM parts WHERE is_stored;

-- name: new_runs
SELECT * EXCLUDE (has_text, batch) FROM incoming WHERE system = {system} AND hash(query_id) NOT IN (SELECT key FROM repeats)
UNION ALL BY NAME
SELECT * EXCLUDE (is_stored, came_without_text) FROM merged WHERE NOT is_stored;

-- name: tally
SELECT
    (SELECT min(effective_at) FROM ({new_runs})),
    (SELECT min(effective_at) FROM parts WHERE query_id IN (SELECT query_id FROM updates)),
    (SELECT count(*) FROM incoming WHERE system = $system AND origin <> 'catalog'
        AND (has_text OR hash(query_id) NOT IN (SELECT key FROM repeats)))
        + (SELECT count(*) FROM merged WHERE came_without_text);

-- name: new_shapes
-- The inner query keeps the lake's ids out of memory.
SELECT DISTINCT ON (shape_id) * FROM incoming_shapes
ANTI JOIN (SELECT shape_id FROM {shapes} SEMI JOIN incoming_shapes USING (shape_id)) USING (shape_id);

-- name: new_records
FROM incoming_records
ANTI JOIN (SELECT record_id FROM {records} SEMI JOIN incoming_records USING (record_id)) USING (record_id);

-- name: new_costs
SELECT query_id, coalesce(started_at, TIMESTAMPTZ 'epoch') AS effective_at, hour, credits
FROM given_costs WHERE query_id IS NOT NULL AND credits IS NOT NULL
EXCEPT
SELECT query_id, effective_at, hour, credits FROM {costs};

-- name: databases
SELECT DISTINCT database FROM (FROM incoming_shapes UNION ALL BY NAME FROM {shapes})
WHERE role IN ('read', 'write') AND database IS NOT NULL AND shape_id IN (
    SELECT shape_id FROM incoming WHERE system = $system UNION SELECT shape_id FROM {runs}
);
