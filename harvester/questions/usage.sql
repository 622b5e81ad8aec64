-- name: wanted
CREATE TEMP TABLE wanted_readings AS
SELECT DISTINCT reading_id FROM store.readings WHERE table_name IN (SELECT unnest($tables)) OR reason IS NOT NULL;

-- name: runs
CREATE TEMP TABLE chosen_runs AS
FROM store.runs
WHERE shape_id IN (SELECT shape_id FROM store.read_spans SEMI JOIN wanted_readings USING (reading_id)) OR effective_at IN (
    SELECT effective_at FROM store.outcomes
    WHERE reading_id IN (FROM wanted_readings) OR outcome = 'failed' OR list_has_any(targets, $tables)
);

-- name: narrow
CREATE OR REPLACE VIEW store.runs AS FROM chosen_runs;
CREATE TEMP TABLE chosen_readings AS FROM internal.run_readings SEMI JOIN wanted_readings USING (reading_id);
CREATE OR REPLACE VIEW internal.run_readings AS FROM chosen_readings;

-- name: recent
CREATE TEMP TABLE chosen_recent AS FROM internal.recent_readings;
CREATE OR REPLACE VIEW internal.recent_readings AS FROM chosen_recent;

-- name: counts
SELECT system, table_name, NULL, reads, readers, last_read FROM internal.table_reads WHERE table_name IN (SELECT unnest($tables))
UNION ALL
SELECT system, table_name, column_name, reads, readers, last_read
FROM internal.column_read_counts WHERE column_name IN (SELECT unnest($columns::VARCHAR[])) AND table_name IN (SELECT unnest($tables));

-- name: readers
SELECT user_name, sum(queries)::BIGINT AS total, max(last_read)
FROM internal.recent_readings
WHERE system = $system AND reading_id IN (
    SELECT reading_id FROM (SELECT *, unnest(coalesce(fields, [NULL])) AS path FROM store.readings)
    WHERE reason IS NULL AND table_name = $table_name AND ($column_name::VARCHAR IS NULL OR column_name = $column_name)
        AND internal.overlap($field::VARCHAR, path)
)
GROUP BY user_name
ORDER BY total DESC, user_name;

-- name: joins
WITH pairs AS MATERIALIZED (FROM joins WHERE system = $system AND $table_name IN (left_table, right_table))
SELECT left_column, right_table, right_column, queries, users FROM pairs WHERE left_table = $table_name
UNION
SELECT right_column, left_table, left_column, queries, users FROM pairs WHERE right_table = $table_name
ORDER BY 4 DESC, 1, 2, 3;
