-- name: listing
CREATE TEMP TABLE own_listing AS FROM internal.catalog_tables WHERE system = $system AND table_name = $table_name;

-- name: narrow
-- Or five of a page's queries would each go through the whole catalog.
CREATE OR REPLACE VIEW internal.catalog_tables AS FROM own_listing;

-- name: table
WITH known AS (
    SELECT kind, title, url, owner, 0 AS rank FROM bi_nodes
    WHERE system = $system AND table_name = $table_name AND column_name IS NULL
    UNION ALL BY NAME
    SELECT kind, 1 AS rank FROM store.lives
    WHERE system = $system AND table_name = $table_name AND alive(valid_from, valid_to)
    UNION ALL BY NAME
    SELECT kind, 2 AS rank FROM internal.catalog_tables WHERE system = $system AND table_name = $table_name
)
SELECT
    coalesce(arg_min(kind, rank), if(internal.is_location($table_name), 'location', 'table')),
    max(title), max(url), max(owner),
    (SELECT row_count FROM internal.sizes WHERE system = $system AND table_name = $table_name),
    (SELECT size_bytes FROM internal.sizes WHERE system = $system AND table_name = $table_name),
    (
        SELECT min(changed_at) FROM internal.removals
        WHERE system = $system AND table_name = $table_name AND (column_name IS NULL OR column_name = $column)
    ),
    EXISTS (
        FROM store.outcomes WHERE targets NOT IN ([], [$table_name])
            AND writer IN (SELECT writer FROM store.outcomes WHERE list_contains(targets, $table_name))
    )
FROM known;

-- name: columns
-- Those in `asked`, in the table's own order.
WITH made AS (
    SELECT arg_max("columns", valid_from) AS names FROM store.lives
    WHERE system = $system AND table_name = $table_name AND valid_from <= as_of()
)
SELECT
    column_name, data_type, coalesce(node.state, traced.state), if(node.state IS NULL, reason, NULL),
    nullif(node.title, column_name)
FROM internal.states_of('asked') AS traced
LEFT JOIN (FROM internal.listed_columns WHERE table_name = $table_name) USING (system, table_name, column_name)
LEFT JOIN (FROM bi_nodes WHERE table_name = $table_name) AS node USING (system, table_name, column_name)
CROSS JOIN made
ORDER BY position, list_position(names, column_name), column_name;

-- name: by_writer
-- Each writer stands in for a table, so that the rule for a table's rhythm gives its own.
UPDATE writes SET table_name = concat(writer, '|', user_name);

-- name: with_id
SELECT DISTINCT system FROM store.runs
WHERE query_id = $id AND coalesce(system = $system, true) AND effective_at <= as_of()
ORDER BY ALL;

-- name: query
-- A definition in a catalog or in dbt's manifest has an id too, though it is not among `queries`.
WITH run AS (
    FROM store.runs WHERE system = $system AND query_id = $id AND effective_at <= as_of() ORDER BY effective_at DESC LIMIT 1
)
SELECT
    system, query_id, q.started_at, q.ended_at, q.user_name, q.status, q.error, coalesce(q.writer, run.writer),
    q.application, q.dashboard, q.rows_written, q.bytes_scanned, q.bytes_billed, q.credits, coalesce(q.text, template), targets
FROM run
LEFT JOIN store.shapes USING (shape_id)
LEFT JOIN (FROM store.outcomes WHERE query_id = $id) USING (system, query_id, effective_at)
LEFT JOIN (FROM queries WHERE query_id = $id) AS q USING (system, query_id)
ORDER BY q.ended_at DESC;

-- name: readings
SELECT DISTINCT table_name, column_name, reason, detail FROM store.readings
WHERE reading_id IN (
    SELECT reading_id FROM internal.run_readings WHERE system = $system AND query_id = $id
    UNION ALL
    SELECT reading_id FROM store.outcomes WHERE system = $system AND query_id = $id
)
ORDER BY ALL;

-- name: query_gaps
-- A gap names only its last run, so it is found by the shape.
WITH run AS (FROM store.runs WHERE system = $system AND query_id = $id)
SELECT DISTINCT system, table_name, column_name, reason, detail, $id, 'lineage'
FROM internal.doubts AS gap
WHERE system = $system AND (query_id = $id OR EXISTS (
    FROM run JOIN store.runs AS other USING (system, shape_id)
    WHERE other.query_id = gap.query_id AND gap.valid_from <= run.effective_at AND run.status IS DISTINCT FROM 'failed'
))
ORDER BY ALL;

-- name: routine_names
SELECT DISTINCT system, routine_name FROM routines WHERE coalesce(system = $system, true) ORDER BY ALL;

-- name: routine
SELECT kind, signature, table_name, reads, writes, is_readable, defined_at, last_run, query_id, any_value(template)
FROM routines
LEFT JOIN (SELECT system, query_id, shape_id FROM store.runs) USING (system, query_id)
LEFT JOIN store.shapes USING (shape_id)
WHERE system = $system AND routine_name = $name
GROUP BY ALL
ORDER BY signature;

-- name: routine_gaps
SELECT system, readings.table_name, column_name, reason, detail, query_id, 'reads'
FROM store.routines JOIN store.readings USING (reading_id)
WHERE system = $system AND routine_name = $name AND alive(valid_from, valid_to) AND reason IS NOT NULL
UNION
SELECT system, table_name, column_name, reason, detail, query_id, 'lineage'
FROM internal.doubts
WHERE system = $system AND writer = $name AND alive(valid_from, valid_to)
ORDER BY ALL;
