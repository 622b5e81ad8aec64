-- name: shapes
SELECT shape_id, coalesce(template, ''), coalesce(dialect, ''), disposition IS NOT DISTINCT FROM 'replace'
FROM store.shapes
WHERE shape_id IN $shapes;

-- name: analyses
SELECT shape_id, body FROM store.analyses WHERE engine = $engine AND shape_id IN $shapes;

-- name: aggregations
SELECT DISTINCT expression, coalesce(dialect, '')
FROM internal.parts LEFT JOIN store.systems USING (system)
WHERE kind = 'direct' AND transform = 'aggregation' AND expression IS NOT NULL;
