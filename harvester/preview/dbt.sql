-- name: models
-- The tables that may be production's for each node of $packages, the likeliest first.
WITH latest_manifest AS (
    SELECT system, arg_max(writers, effective_at) AS writers, max(effective_at) AS harvested_at
    FROM store.documents WHERE name = $project AND effective_at <= as_of()
    GROUP BY system
), made AS (
    SELECT system, table_name, arg_max(kind, valid_from) AS kind, bool_or(alive(valid_from, valid_to)) AS exists
    FROM store.lives WHERE scratch IS NOT TRUE
    GROUP BY ALL
), builds AS MATERIALIZED (
    SELECT *, internal.last_part(internal.dotted(table_name)) AS name,
        in_manifest OR says_production OR builder_days >= 3 AS is_established
    FROM internal.dbt_builds
    ANTI JOIN internal.development_tables USING (system, table_name)
    LEFT JOIN made USING (system, table_name)
    LEFT JOIN latest_manifest USING (system)
    WHERE list_contains($packages, split_part(writer, '.', 2)) AND lower(system) = lower(coalesce($system, system))
        AND made.exists IS NOT FALSE
        AND (in_manifest OR builder IS NOT NULL AND (
            writers IS NULL OR list_contains(writers, writer) OR last_at > harvested_at
        ))
), ranked AS (
    SELECT *, first(name) OVER likeliest AS own_name, row_number() OVER likeliest AS rank
    FROM (
        SELECT *, count(*) OVER (PARTITION BY system, builder) AS builder_tables,
            bool_or(is_established) OVER (PARTITION BY system, builder) AS by_established,
            bool_or(is_established) OVER (PARTITION BY system) AS any_established
        FROM builds
    ) AS build
    -- A model that moved leaves its old table behind.
    WHERE in_manifest OR NOT EXISTS (
        FROM builds AS new
        WHERE (new.system, new.writer, new.builder) = (build.system, build.writer, build.builder)
            AND new.first_at > build.last_at AND new.days >= 3
    )
    -- A hook may write other tables, so the model's own name goes first.
    WINDOW likeliest AS (
        PARTITION BY system, writer
        ORDER BY in_manifest DESC, by_established DESC, builder_tables DESC, date_trunc('day', last_at) DESC,
            name = lower(split_part(writer, '.', 3)) DESC, kind IS NULL, last_at DESC, table_name
    )
)
SELECT system, writer, table_name, coalesce(kind, 'table'), builder, by_established OR NOT any_established
FROM ranked
WHERE rank = 1 OR name IN (own_name, lower(split_part(writer, '.', 3)))
ORDER BY system, writer, rank;

-- name: origins
SELECT value, pattern FROM store.labels WHERE origin = $project AND kind = 'origin' AND value IS NOT NULL;

-- name: exposures
SELECT DISTINCT writer FROM store.declarations WHERE document = $project AND writer IS NOT NULL;

-- name: tests
SELECT DISTINCT writer FROM store.runs
WHERE starts_with(writer, 'test.') AND list_contains($packages, split_part(writer, '.', 2));

-- name: harvested
-- The statements of the last manifest's models, but not of those that have since run with other SQL.
WITH manifest AS (
    SELECT max(effective_at) AS written_at FROM store.documents
    WHERE name = $project AND system = $system AND effective_at <= as_of()
), runs AS (
    FROM store.runs, manifest WHERE system = $system AND writer IS NOT NULL AND effective_at <= as_of()
), overtaken AS (
    SELECT writer FROM runs
    WHERE origin = 'log' AND effective_at > written_at - INTERVAL 1 DAY
    GROUP BY writer, shape_id, filter_mark, written_at
    HAVING min(effective_at) > written_at
)
SELECT writer, list({'shape_id': shape_id, 'names': names, 'filter_mark': filter_mark} ORDER BY position)
FROM runs ANTI JOIN overtaken USING (writer)
WHERE origin = 'declared' AND effective_at = written_at
GROUP BY writer;

-- name: added_to
-- Whether $writers last added to each of their tables. If not, who says that they built it whole.
WITH builds AS (
    SELECT unnest(targets) AS table_name, effective_at, origin,
        regexp_matches(template, '(?i)\binsert\s*(into|overwrite|\()') AS adds
    FROM (FROM store.runs WHERE system = $system AND writer IN $writers AND effective_at <= as_of())
    JOIN store.outcomes USING (system, query_id, effective_at)
    JOIN store.shapes USING (shape_id)
    WHERE outcome = 'lineage' AND (adds OR regexp_matches(template, '(?is)\bcreate\b.*\bselect\b'))
)
SELECT table_name, arg_max(if(adds, 'added', origin), (effective_at, adds)) FROM builds GROUP BY table_name;

-- name: columns
-- Of $tables, all in lower case.
WITH known AS (
    SELECT table_name, column_name FROM internal.listed_columns WHERE system = $system
    UNION
    SELECT table_name, unnest(columns) FROM store.lives
    WHERE system = $system AND scratch IS NOT TRUE AND alive(valid_from, valid_to)
)
SELECT lower(table_name), list(lower(column_name)) FROM known WHERE list_contains($tables, lower(table_name)) GROUP BY ALL;
