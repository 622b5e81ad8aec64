-- name: using
-- The current routines whose bodies read a place in `asked`.
SELECT DISTINCT
    system, routine_name, kind, readings.table_name, readings.column_name,
    if(last_run <= as_of(), last_run, NULL), (system, routine_name) IN (FROM internal.idle_routines)
FROM (SELECT * EXCLUDE (table_name) FROM store.routines WHERE alive(valid_from, valid_to)) AS routine
JOIN (SELECT *, unnest(coalesce(fields, [NULL])) AS path FROM store.readings) AS readings USING (reading_id)
SEMI JOIN asked
    ON asked.system = routine.system AND asked.table_name = readings.table_name AND internal.overlap(asked.field, path)
    AND (asked.column_name IS NULL OR asked.column_name = readings.column_name)
ORDER BY ALL;

-- name: idle
FROM internal.idle_routines;

-- name: changes
SELECT system, table_name, before, after, changed_at, user_name, query_id
FROM store.changes
WHERE change = 'routine_redefined' AND changed_at > $since AND changed_at <= least($until, as_of())
ORDER BY changed_at, system, table_name;

-- name: naming
-- A routine is read again when its table changes, so a column that is gone is left only in its text.
WITH reading AS MATERIALIZED (
    SELECT system, routine_name, query_id, list(readings.table_name) AS tables, list(lower(column_name)) AS columns
    FROM store.routines JOIN store.readings USING (reading_id)
    ANTI JOIN internal.idle_routines USING (system, routine_name)
    WHERE alive(valid_from, valid_to)
    GROUP BY ALL
)
SELECT DISTINCT system, asked.table_name, asked.column_name, routine_name
FROM asked JOIN reading USING (system)
JOIN store.runs USING (system, query_id) JOIN store.shapes USING (shape_id)
WHERE list_contains(tables, asked.table_name) AND NOT list_contains(columns, lower(asked.column_name))
    AND regexp_matches(template, '(?i)\b' || regexp_escape(asked.column_name) || '\b');
