-- A routine is idle where a log would show its calls, and shows none of any version.
CREATE VIEW internal.idle_routines AS
SELECT system, routine_name
FROM store.routines
SEMI JOIN (FROM store.systems WHERE log_to IS NOT NULL) USING (system)
ANTI JOIN (FROM store.tallies WHERE kind = 'excused' AND table_name IS NULL AND ended_at IS NULL) USING (system)
GROUP BY system, routine_name
HAVING max(last_run) IS NULL;

CREATE VIEW routines AS
WITH reads AS (
    SELECT
        reading_id,
        list(DISTINCT table_name ORDER BY table_name) AS reads,
        list(table_name || '.' || column_name ORDER BY table_name, column_name) FILTER (column_name IS NOT NULL) AS columns
    FROM store.readings
    WHERE reading_id IN (SELECT reading_id FROM store.routines) AND reason IS NULL
    GROUP BY reading_id
)
SELECT
    system, routine_name, signature, kind, table_name,
    coalesce(reads, []) AS reads, coalesce(columns, []) AS columns_read, writes, is_readable,
    if(year(valid_from) > 1970, valid_from, NULL) AS defined_at, query_id,
    if(last_run <= as_of(), last_run, NULL) AS last_run
FROM store.routines
LEFT JOIN reads USING (reading_id)
WHERE alive(valid_from, valid_to);
