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
SELECT DISTINCT * FROM new_readings
ANTI JOIN (SELECT reading_id FROM {stored} SEMI JOIN new_readings USING (reading_id)) USING (reading_id);

-- name: edges
SELECT *, CASE WHEN source_table IS NOT NULL THEN {system} END AS source_system, {system} AS target_system FROM new_edges;

-- name: last_reads
-- When a plain read last called each routine.
SELECT routine, max("at")
FROM (SELECT *, unnest(routines) AS routine FROM new_spans) AS span
ASOF JOIN (
    SELECT shape_id, record_id, epoch_us(effective_at) AS "at" FROM routed_runs
    WHERE route = 'by_shape' AND shape_id IN (SELECT shape_id FROM new_spans WHERE len(routines) > 0)
) AS run ON (span.shape_id = run.shape_id AND span.record_id = run.record_id) AND span.valid_to > run."at"
WHERE run."at" >= span.valid_from GROUP BY routine;

-- name: routines
-- A plain read of an earlier replay may have been the last to call it, or one that retention has removed.
SELECT new.* REPLACE (greatest(new.last_run, CASE
    WHEN old.last_run < greatest({since}, (SELECT max(reads_before) FROM {expiries})) THEN old.last_run
END) AS last_run)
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
