-- name: models
-- The table of each node of $packages, if it still exists. A hook may write others, so the model's own name goes first.
WITH writes AS (
    SELECT system, writer, unnest(targets) AS table_name, effective_at
    FROM store.outcomes
    WHERE list_contains($packages, split_part(writer, '.', 2))
        AND outcome IN ('lineage', 'not_understood') AND effective_at <= as_of()
        AND lower(system) = lower(coalesce($system, system))
),
latest_manifest AS (
    SELECT system, arg_max(writers, effective_at) AS writers, max(effective_at) AS harvested_at
    FROM store.documents WHERE name = $project AND effective_at <= as_of()
    GROUP BY system
),
made AS (
    SELECT system, table_name, arg_max(kind, valid_from) AS kind, bool_or(alive(valid_from, valid_to)) AS exists
    FROM store.lives WHERE scratch IS NOT TRUE
    GROUP BY ALL
)
SELECT DISTINCT ON (system, writer) system, writer, table_name, coalesce(kind, 'table')
FROM writes LEFT JOIN made USING (system, table_name) LEFT JOIN latest_manifest USING (system)
WHERE made.exists IS NOT FALSE
    AND (writers IS NULL OR list_contains(writers, writer) OR effective_at > harvested_at)
ORDER BY system, writer,
    date_trunc('day', effective_at) DESC,
    lower(string_split(table_name, '.')[-1]) = lower(split_part(writer, '.', 3)) DESC,
    kind IS NULL,
    effective_at DESC;

-- name: origins
SELECT value, pattern FROM store.labels WHERE origin = $project AND kind = 'origin' AND value IS NOT NULL;

-- name: exposures
SELECT DISTINCT writer FROM store.declarations WHERE document = $project AND writer IS NOT NULL;
