-- name: rows
SELECT key_id, form, mark, shown FROM {digests} ORDER BY ALL;

-- name: texts
-- Those that may hold a digest, the most recently run first. An expression has no dialect of its own.
WITH holding AS (FROM {shapes} WHERE regexp_matches(template, $digest))
SELECT text, dialect FROM (
    SELECT template AS text, dialect, effective_at, position FROM holding LEFT JOIN {runs} USING (shape_id)
    UNION ALL
    SELECT expression, '', effective_at, line FROM {declarations} WHERE regexp_matches(expression, $digest)
)
GROUP BY ALL ORDER BY max(effective_at) DESC, min(position) % (1::BIGINT << 36), text;

-- name: kept
-- A template for each logic, of those that kept their literals.
SELECT DISTINCT ON (shape_id[:$length]) template, dialect, destination IS NOT NULL
FROM {shapes} WHERE role = 'write' AND len(shape_id) > $length;

-- name: kinship
-- What says that a new template and a stored one, which differ only in their digests, are one statement.
-- The queries of a file have ids that end in its version.
WITH every AS MATERIALIZED (
    SELECT is_new, template, regexp_replace(template, $digest, '', 'g') AS blank,
        regexp_replace(query_id, '#[0-9]+$', '') AS query_id, coalesce(started_at, ended_at) AS started_at,
        effective_at, to_json([database, schema, destination]) AS context, coalesce(writer, user_name) AS author
    FROM (
        SELECT true AS is_new, * FROM (SELECT * EXCLUDE (database, schema, destination) FROM keying_rows)
        JOIN (SELECT shape_id, template, database, schema, destination FROM keying_shapes) USING (shape_id)
        UNION ALL BY NAME
        SELECT false AS is_new, * FROM {runs} JOIN {shapes} USING (shape_id)
    )
    WHERE regexp_matches(template, $digest)
), signs AS MATERIALIZED (
    SELECT is_new, template, blank, weight, sign FROM (
        SELECT *, unnest([8, 4, 2, 1]) AS weight,
            unnest([query_id, started_at::VARCHAR, context::VARCHAR, author]) AS sign
        FROM every
    )
    GROUP BY is_new, template, blank, weight, sign
    QUALIFY is_new OR row_number() OVER (
        PARTITION BY is_new, blank, weight, sign ORDER BY max(effective_at) DESC, template
    ) <= $most
)
SELECT new.template, old.template, sum(DISTINCT weight) AS total
FROM (FROM signs WHERE is_new) AS new JOIN (FROM signs WHERE NOT is_new) AS old USING (blank, weight, sign)
GROUP BY new.template, old.template QUALIFY total = max(total) OVER (PARTITION BY old.template);
