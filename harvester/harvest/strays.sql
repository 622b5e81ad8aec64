-- name: extent
SELECT epoch_us(min(first)), epoch_us(max(last)) FROM (
    SELECT min(least(started_at, effective_at)) AS first, max(greatest(started_at, effective_at)) AS last
    FROM incoming WHERE system = $system AND origin = 'log'
    UNION ALL
    SELECT log_from, log_to FROM {systems}
);

-- name: times
-- The last time and the number of rows: of 1970 and before, up to the clock, and of each hour after it.
WITH times AS (
    SELECT epoch_us(effective_at) AS "at" FROM incoming WHERE system = $system AND origin = 'log'
    UNION ALL
    SELECT epoch_us(effective_at) FROM {runs} WHERE origin = 'log'
)
SELECT max("at"), count(*) FROM times WHERE "at" BETWEEN $possible_from AND $possible_until
GROUP BY CASE WHEN "at" < $early THEN 0 WHEN "at" <= $ahead THEN 1 ELSE "at" // $hour END ORDER BY 1;

-- name: find
CREATE OR REPLACE TABLE strays AS
SELECT *, md5('stray' || shape_id[:{length}])[:{length}] || shape_id[{length} + 1:] AS stray_shape_id FROM (
    SELECT * EXCLUDE (has_text, batch), false AS is_stored FROM incoming WHERE system = $system
    UNION ALL BY NAME
    SELECT *, true AS is_stored FROM {runs}
)
WHERE origin = 'log' AND (
    epoch_us(least(started_at, effective_at)) < $first OR epoch_us(greatest(started_at, effective_at)) > $last
);

-- name: add_shapes
INSERT INTO incoming_shapes BY NAME
SELECT DISTINCT ON (shape_id) known.* REPLACE (stray_shape_id AS shape_id, 'write' AS role, 'stray_time' AS problem)
FROM (FROM incoming_shapes UNION ALL BY NAME FROM {shapes}) AS known
JOIN (SELECT DISTINCT shape_id, stray_shape_id FROM strays) AS strays ON known.shape_id = strays.shape_id;

-- name: redate
UPDATE strays
SET effective_at = $at, started_at = NULL, origin = 'untimed', shape_id = stray_shape_id, record_id = '';

-- name: redate_incoming
UPDATE incoming
SET effective_at = strays.effective_at, started_at = NULL, origin = 'untimed', shape_id = strays.shape_id,
    record_id = '', has_text = true
FROM strays WHERE incoming.position = strays.position AND NOT is_stored;

-- name: stored
SELECT * EXCLUDE (is_stored, stray_shape_id) FROM strays WHERE is_stored;
