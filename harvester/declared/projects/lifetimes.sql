-- name: earlier
CREATE OR REPLACE TEMP TABLE project_{table} AS FROM {scan} SEMI JOIN project_versions USING (writer);

-- name: fold
CREATE OR REPLACE TEMP TABLE project_{table} AS
WITH open AS (
    SELECT *, md5(to_json(row(writer, {key}))) AS key, md5(to_json(row(writer, {place}))) AS place
    FROM project_{table} SEMI JOIN project_turn USING (writer) WHERE valid_to IS NULL
),
given AS (
    SELECT DISTINCT *, md5(to_json(row(writer, {key}))) AS key, md5(to_json(row(writer, {place}))) AS place FROM ({rows})
),
defined AS (SELECT place, max(valid_from) AS since FROM open GROUP BY place)
FROM project_{table} WHERE valid_to IS NOT NULL OR writer NOT IN (SELECT writer FROM project_turn)
UNION ALL BY NAME
SELECT open.* EXCLUDE (key, place) REPLACE (if(key IN (SELECT key FROM given), NULL, effective_at) AS valid_to)
FROM open JOIN project_turn USING (writer)
WHERE {is_new} OR key IN (SELECT key FROM given)
UNION ALL BY NAME
SELECT given.* EXCLUDE (key, place) REPLACE (if({is_new}, effective_at, coalesce(since, effective_at)) AS valid_from)
FROM given JOIN project_turn USING (writer) LEFT JOIN defined USING (place)
WHERE key NOT IN (SELECT key FROM open);

-- name: stamp
UPDATE project_versions AS v SET stamp = t.stamp
FROM project_turn AS t WHERE v.writer = t.writer AND v.effective_at = t.effective_at;

-- name: latest
FROM project_versions QUALIFY row_number() OVER (PARTITION BY writer ORDER BY effective_at DESC) = 1 ORDER BY writer;

-- name: first_seen
CREATE OR REPLACE TEMP TABLE project_edges AS
SELECT * REPLACE (
    min(valid_from) OVER (PARTITION BY {ends}) AS first_seen,
    valid_from AS last_seen, true AS lasting, 'declared' AS evidence
)
FROM project_edges;
UPDATE project_doubts SET last_seen = valid_from, lasting = true;
