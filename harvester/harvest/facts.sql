-- name: shapes_in_window
CREATE OR REPLACE TABLE window_shapes AS
SELECT shape_id, role,
    -- Whether it may leave something behind in its session. Too many is only slower.
    role = 'session' OR role = 'write' AND regexp_matches(template, $leaves_state) AS is_stateful
FROM {shapes} WHERE shape_id IN (SELECT DISTINCT shape_id FROM {runs});

-- name: window
CREATE OR REPLACE VIEW window_runs AS
SELECT *, coalesce(session_id, 'of ' || user_name, '') AS session,
    role IN ('write', 'session') OR record_id IN (SELECT record_id FROM {records} WHERE '"table"' IN record) AS acts
FROM {runs} JOIN window_shapes USING (shape_id);

-- name: sessions
CREATE OR REPLACE TABLE window_sessions AS
SELECT session, bool_or(is_stateful) AS has_state FROM (
    SELECT session, is_stateful FROM window_runs WHERE acts
    UNION ALL
    SELECT unnest($open::VARCHAR[]), unnest($have_state::BOOLEAN[])
) GROUP BY session;

-- name: parents
-- Several queries may have been given the parent's id. It is the one in whose session and time the child ran.
CREATE OR REPLACE TABLE window_parents AS
WITH given AS (
    SELECT query_id AS id, query_id, shape_id, session_id, started_at, effective_at FROM {runs_and_eve}
    UNION ALL
    SELECT regexp_replace(query_id, '@[^@]*$', ''), query_id, shape_id, session_id, started_at, effective_at
    FROM {runs_and_eve} WHERE '@' IN query_id
)
SELECT child.query_id AS child_id, arg_min((parent.query_id, parent.shape_id), (
    child.session_id IS DISTINCT FROM parent.session_id,
    child.started_at NOT BETWEEN parent.started_at AND parent.effective_at,
    abs(epoch_us(child.started_at) - epoch_us(parent.started_at)),
    parent.query_id
)) AS parent
FROM (SELECT query_id, parent_id, session_id, started_at FROM {runs_and_eve} WHERE parent_id <> query_id) AS child
JOIN given AS parent ON parent.id = child.parent_id AND parent.query_id <> child.query_id
GROUP BY child.query_id;

-- name: definers
SELECT shape_id, dialect, database, schema, destination, disposition, hints, problem, template
FROM {shapes} SEMI JOIN window_shapes USING (shape_id)
WHERE role = 'write' AND regexp_matches(template, $defines);

-- name: callers
-- A query that calls a routine which may write is no plain read.
UPDATE window_shapes SET role = 'write', is_stateful = true WHERE shape_id IN (
    SELECT shape_id FROM {shapes} SEMI JOIN window_shapes USING (shape_id)
    WHERE role = 'read' AND list_has_any(regexp_extract_all(lower(template), $called, 1), $names::VARCHAR[])
);

-- name: routed
-- Most runs are plain reads, and never reach Python one by one.
CREATE OR REPLACE VIEW routed_runs AS
SELECT window_runs.*, parent[2] AS parent_shape_id, query_id IN (SELECT parent[1] FROM window_parents) AS has_children,
    CASE
        WHEN acts OR query_id IN (SELECT parent[1] FROM window_parents) THEN 'alone'
        WHEN role = 'transaction' OR status = 'failed' THEN CASE WHEN has_state IS NOT NULL THEN 'alone' END
        WHEN role = 'read' AND (has_state OR names IS NOT NULL OR parent IS NOT NULL) THEN 'alone'
        WHEN role = 'read' OR record_id <> '' THEN 'by_shape'
    END AS route
FROM window_runs
LEFT JOIN window_sessions USING (session)
LEFT JOIN window_parents ON child_id = query_id;

-- name: sequence
CREATE OR REPLACE TABLE sequence AS
SELECT
    epoch_us(effective_at) AS "at", query_id, shape_id, parent_shape_id, has_children, epoch_us(started_at) AS started_at,
    origin, user_name, session, transaction_id, status, writer, run_id, names, record_id
FROM routed_runs WHERE route = 'alone' ORDER BY effective_at, position;

-- name: sequence_page
SELECT page.* EXCLUDE (place, record_id), record
FROM (SELECT *, rowid AS place FROM sequence WHERE rowid >= $start AND rowid < $stop) AS page
LEFT JOIN {records} USING (record_id) ORDER BY place;

-- name: definitions
-- The sessions in which a catalog or a file defines a routine.
SELECT * EXCLUDE (record_id) FROM sequence
WHERE origin NOT IN ('log', 'untimed')
    AND session IN (SELECT session FROM sequence WHERE shape_id IN (SELECT unnest($shapes::VARCHAR[])))
ORDER BY rowid;

-- name: sequence_shapes
SELECT shape_id, dialect, database, schema, destination, disposition, hints, problem, template
FROM {shapes} WHERE shape_id IN (SELECT shape_id FROM sequence UNION SELECT parent_shape_id FROM sequence);

-- name: read_days
CREATE OR REPLACE TABLE read_days AS
SELECT shape_id, record_id, epoch_us(effective_at) // $day * $day AS day,
    epoch_us(min(effective_at)) AS first, epoch_us(max(effective_at)) AS last
FROM routed_runs WHERE route = 'by_shape' GROUP BY ALL;

-- name: read_shapes
CREATE OR REPLACE TABLE read_shapes AS
SELECT record_id, record, first, last,
    shape_id, dialect, database, schema, destination, disposition, hints, problem, template
FROM (SELECT shape_id, record_id, min(first) AS first, max(last) AS last FROM read_days GROUP BY ALL)
JOIN {shapes} USING (shape_id) LEFT JOIN {records} USING (record_id)
ORDER BY shape_id, record_id;

-- name: analyses
SELECT shape_id, body FROM {analyses} WHERE engine = $engine AND shape_id IN (SELECT unnest(string_split($shapes, ',')));

-- name: first_catalog
SELECT table_name, arg_min(to_json(columns), observed_at)::VARCHAR, epoch_us(min(observed_at) FILTER (appeared))
FROM {listings} WHERE len(columns) > 0 GROUP BY table_name;

-- name: column_alters
SELECT shape_id, dialect, database, schema, destination, disposition, hints, problem, template
FROM {shapes}
WHERE role <> 'read' AND regexp_matches(template, $alters_columns)
ORDER BY shape_id;

-- name: listed_at
-- A table that appeared between two catalogs has no past to speak of.
SELECT table_name, epoch_us(min(observed_at)) FROM {listings} WHERE len(columns) > 0
GROUP BY table_name HAVING NOT bool_or(appeared IS TRUE);

-- name: times_of
SELECT shape_id, list(epoch_us(effective_at)) FROM {runs}
WHERE shape_id IN (SELECT unnest(string_split($shapes, ','))) AND status = 'success' AND origin = 'log'
GROUP BY shape_id;

-- name: relisted
-- All listings of the tables that have one in the replay's period.
FROM {listings} WHERE table_name IN (SELECT table_name FROM {listings} WHERE epoch_us(read_at) >= {since});

-- name: listings
SELECT epoch_us(read_at), table_name, dropped, kind, dated, epoch_us(read_at) - epoch_us(observed_at),
    to_json(columns)::VARCHAR, previous, missed
FROM (
    SELECT *, lag(to_json(columns)::VARCHAR) OVER (PARTITION BY table_name ORDER BY observed_at) AS previous
    FROM {relisted}
)
LEFT JOIN (
    SELECT table_name, observed_at, list(name) AS missed FROM ({missed})
    WHERE epoch_us(listed_again_at) <= $until GROUP BY ALL
) USING (table_name, observed_at)
WHERE epoch_us(read_at) >= $since AND epoch_us(observed_at) <= $until AND (dropped OR len(columns) > 0)
ORDER BY read_at, table_name;

-- name: replaced_scripts
-- A dbt model that a manifest lists with no statement was skipped, and stays as it was.
SELECT epoch_us(effective_at) AS "at", if(
    starts_with(name, 'dbt:'),
    list_concat(list_intersect(writers, stated), list_filter(previous, lambda old: NOT list_contains(writers, old))),
    list_concat(writers, previous)
) FROM (
    SELECT *, lag(writers) OVER (PARTITION BY name ORDER BY effective_at) AS previous FROM {documents}
) LEFT JOIN (
    SELECT effective_at, list(DISTINCT writer) AS stated FROM {runs} WHERE origin = 'declared' GROUP BY ALL
) USING (effective_at)
WHERE "at" BETWEEN $since AND $until ORDER BY "at";

-- name: checkpoints
SELECT epoch_us(effective_at) AS "at", is_whole, size FROM {checkpoints}
WHERE engine = $engine AND part IS NULL AND "at" <= $until ORDER BY "at";

-- name: saved
SELECT part, name, body, note FROM {rows}
SEMI JOIN (SELECT part, name, max(effective_at) AS effective_at FROM {rows} GROUP BY ALL) USING (part, name, effective_at)
WHERE body IS NOT NULL;

-- name: reach
-- A run reaches back to the start of its transaction, to its parent and to its children.
WITH acting AS MATERIALIZED (
    SELECT shape_id, role = 'transaction' OR regexp_matches(template, $controls) AS controls,
        regexp_matches(template, $ends) AS ends
    FROM {shapes} WHERE role IN ('write', 'session', 'transaction')
),
near AS NOT MATERIALIZED (
    SELECT *, epoch_us(effective_at) AS "at", coalesce(session_id, 'of ' || user_name, '') AS session,
        if('@' IN query_id, regexp_replace(query_id, '@[^@]*$', ''), query_id) AS given_id
    FROM {runs_and_eve}
),
new AS MATERIALIZED (
    SELECT query_id, given_id, parent_id, session, transaction_id,
        status <> 'success' OR record_id <> '' OR shape_id IN (SELECT shape_id FROM acting) AS acts
    FROM near WHERE "at" >= $at
),
old AS NOT MATERIALIZED (FROM near WHERE "at" < $at),
controls AS (
    SELECT "at", max("at") FILTER (ends AND status = 'success') OVER (PARTITION BY session) AS last_end, ends
    FROM old JOIN (FROM acting WHERE controls) USING (shape_id)
    WHERE session IN (SELECT session FROM new WHERE acts)
)
SELECT min("at") FROM (
    SELECT "at" FROM controls WHERE NOT ends AND coalesce("at" >= last_end, true)
    UNION ALL SELECT "at" FROM old WHERE transaction_id IN (SELECT transaction_id FROM new)
    UNION ALL SELECT "at" FROM old WHERE parent_id IN (SELECT query_id FROM new UNION SELECT given_id FROM new)
    UNION ALL SELECT "at" FROM old WHERE given_id IN (SELECT parent_id FROM new)
    UNION ALL SELECT "at" FROM old WHERE '@' IN query_id AND query_id IN (SELECT parent_id FROM new)
);
