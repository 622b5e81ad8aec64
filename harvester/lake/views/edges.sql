-- Each writer's last run on each table, up to as_of(). With no such time it is empty, and costs nothing.
CREATE VIEW internal.last_runs AS
SELECT system, target_table, writer, max(effective_at) AS seen_at, arg_max(query_id, effective_at) AS query_id
FROM (
    SELECT system, unnest(targets) AS target_table, writer, effective_at, query_id
    FROM store.outcomes
    WHERE isfinite(as_of()) AND effective_at <= as_of() AND outcome = 'lineage'
)
GROUP BY ALL;

-- Lifetimes of all kinds, cut at as_of(), for a view or table of rows of store.edges, given by name.
CREATE MACRO internal.edges_of(relation) AS TABLE
WITH seen AS (
    SELECT e.* REPLACE (
        coalesce(a.last_seen, e.last_seen) AS last_seen,
        coalesce(a.query_id, e.query_id) AS query_id,
        coalesce(a.user_name, e.user_name) AS user_name,
        coalesce(a.writer, e.writer) AS writer
    )
    FROM query_table(relation) AS e
    LEFT JOIN store.activity AS a USING (system, activity_id)
    WHERE e.valid_from <= as_of()
), cut AS (
    SELECT
        e.* REPLACE (
            if(e.last_seen > as_of(), greatest(s.seen_at, e.valid_from), e.last_seen) AS last_seen,
            CASE
                WHEN (e.last_seen > as_of()) IS NOT TRUE THEN e.query_id
                WHEN s.seen_at >= e.valid_from THEN s.query_id
                ELSE e.opened_by
            END AS query_id,
            if(e.last_seen > as_of(), NULL, e.user_name) AS user_name
        ),
        e.last_seen <= as_of() OR s.seen_at IS NOT NULL AS last_seen_known
    FROM seen AS e
    LEFT JOIN internal.last_runs AS s USING (system, target_table, writer)
)
SELECT
    cut.* EXCLUDE (last_seen_known),
    coalesce(lasting IS NOT TRUE AND last_seen_known AND last_seen < stale_before, false) AS stale
FROM cut
LEFT JOIN internal.horizons USING (system);

-- The same rows, but one for each pair of fields. See `Edge.parts` in lineage/model.py.
CREATE MACRO internal.parts_of(relation) AS TABLE
SELECT
    * EXCLUDE (fields, part) REPLACE (
        if(part IS NULL, transform, part.transform) AS transform,
        if(part IS NULL, expression, part.expression) AS expression,
        coalesce(
            part.keeps_fields,
            (keeps_fields OR transform = 'identity') AND source_column IS NOT NULL AND target_column IS NOT NULL,
            false
        ) AS keeps_fields,
        coalesce(part.activity_id, activity_id) AS activity_id,
        coalesce(part.first_seen, first_seen) AS first_seen
    ),
    part.source_field AS source_field, part.target_field AS target_field,
    if(len(part.except_fields) > 0, part.except_fields, NULL) AS except_fields
FROM (SELECT *, unnest(coalesce(fields, [NULL])) AS part FROM query_table(relation));

-- Whether a field is another or lies within it. Null is the whole column.
CREATE MACRO internal.within(field, outer_field) AS
    outer_field IS NULL OR coalesce(starts_with(lower(field) || '.', lower(outer_field) || '.'), false);

CREATE MACRO internal.overlap(field, other) AS internal.within(field, other) OR internal.within(other, field);

CREATE VIEW internal.parts AS FROM internal.parts_of('store.edges');

CREATE VIEW internal.edges AS FROM internal.edges_of('store.edges');

CREATE VIEW internal.current_edges AS
FROM internal.edges WHERE valid_to IS NULL OR valid_to > as_of();

CREATE VIEW column_edges AS
SELECT
    source_system, source_table, source_column, target_system, target_table, target_column,
    kind, transform, expression, evidence, first_seen, last_seen, query_id, stale, writer
FROM internal.current_edges
WHERE kind IN ('direct', 'indirect');

CREATE VIEW field_edges AS
SELECT
    source_system, source_table, source_column, target_system, target_table, target_column,
    kind, transform, expression, evidence, first_seen, last_seen, query_id, stale, writer, source_field, target_field
FROM internal.edges_of('internal.parts')
WHERE kind IN ('direct', 'indirect') AND (valid_to IS NULL OR valid_to > as_of());

CREATE VIEW edge_history AS
SELECT
    source_system, source_table, source_column, target_system, target_table, target_column,
    kind, transform, expression, evidence, first_seen, last_seen, query_id, stale, writer,
    valid_from, if(valid_to <= as_of(), valid_to, NULL) AS valid_to
FROM internal.edges
WHERE kind IN ('direct', 'indirect');

CREATE VIEW table_edges AS
SELECT DISTINCT source_system, source_table, target_system, target_table
FROM store.edges
WHERE kind IN ('direct', 'indirect') AND alive(valid_from, valid_to);
