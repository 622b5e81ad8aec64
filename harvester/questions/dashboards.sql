-- name: systems
SELECT DISTINCT system FROM store.nodes;

-- name: dashboards
WITH last AS (
    FROM store.nodes WHERE table_name IN $tables AND valid_from <= as_of()
    QUALIFY row_number() OVER (PARTITION BY system, table_name, column_name ORDER BY valid_from DESC, valid_to DESC NULLS FIRST) = 1
),
charts AS (
    SELECT system, table_name, list((column_name, coalesce(title, column_name), alive(valid_from, valid_to)) ORDER BY column_name) AS every
    FROM last WHERE column_name IS NOT NULL AND kind = 'chart' GROUP BY ALL
)
SELECT system, table_name, coalesce(now.title, last.title, table_name) AS shown, coalesce(now.owner, last.owner), last.url, every
FROM last
LEFT JOIN (FROM bi_nodes WHERE column_name IS NULL) AS now USING (system, table_name)
LEFT JOIN charts USING (system, table_name)
WHERE last.column_name IS NULL AND (last.kind = 'dashboard' OR every IS NOT NULL)
ORDER BY shown, system, table_name;

-- name: titled
WITH nodes AS MATERIALIZED (FROM bi_nodes)
SELECT system, table_name, part.column_name
FROM nodes AS part JOIN (FROM nodes WHERE column_name IS NULL) AS whole USING (system, table_name)
WHERE lower(part.title) = $title
    OR part.column_name IS NOT NULL AND (
        lower(whole.title || '.' || part.title) = $title
        OR ends_with(internal.dotted(table_name) || '.' || lower(part.title), '.' || $title)
            AND ends_with($title, '.' || lower(part.title))
    )
ORDER BY ALL;

-- name: coverage
SELECT
    system, writer[len(system) + 2:] AS project, count(*) FILTER (state = 'traced') / count(*) AS completeness, count(*),
    count(*) FILTER (state = 'traced'), count(*) FILTER (state = 'partial'), count(*) FILTER (state = 'missing')
FROM internal.current_nodes WHERE column_name IS NOT NULL
GROUP BY system, writer
ORDER BY completeness, system, project;

-- name: last_edit
-- When a project that was already known last changed.
SELECT max(moment)
FROM (
    SELECT unnest([valid_to, nullif(valid_from, min(valid_from) OVER (PARTITION BY writer))]) AS moment
    FROM store.edges WHERE target_system = $system
)
WHERE moment <= as_of();
