-- name: systems
SELECT system, coalesce(dialect, '') FROM lake_systems;

-- name: tables
-- The flag says whether the table still exists, as far as is known.
SELECT system, table_name, coalesce(bool_or(present), true)
FROM (
    SELECT system, table_name, NOT arg_max(dropped, observed_at) AS present FROM lake_listings GROUP BY ALL
    UNION ALL
    SELECT system, table_name, valid_to IS NULL FROM lake_lives WHERE scratch IS NOT TRUE
    UNION ALL
    SELECT source_system, source_table, NULL FROM lake_links
    UNION ALL
    SELECT target_system, target_table, NULL FROM lake_links
    UNION ALL
    SELECT DISTINCT target_system, target_table, NULL FROM lake_edges WHERE source_table IS NULL
)
WHERE table_name IS NOT NULL
GROUP BY ALL
ORDER BY ALL;

-- name: columns
WITH listed AS (
    SELECT system, table_name, unnest(arg_max(columns, observed_at)).name AS name
    FROM lake_listings SEMI JOIN declared_wanted USING (system, table_name)
    WHERE dropped IS NOT TRUE
    GROUP BY system, table_name
),
made AS (
    SELECT system, table_name, unnest(arg_max(columns, valid_from)) AS name
    FROM lake_lives SEMI JOIN declared_wanted USING (system, table_name)
    GROUP BY system, table_name
),
used AS (
    SELECT source_system AS system, source_table AS table_name, source_column AS name
    FROM lake_edges WHERE valid_to IS NULL
    UNION ALL
    SELECT target_system, target_table, target_column FROM lake_edges WHERE valid_to IS NULL
)
SELECT system, table_name, list_sort(list(DISTINCT name)), bool_or(defined)
FROM (
    SELECT *, true AS defined FROM listed
    UNION ALL
    -- A star over unknown columns gives a table more than are known.
    SELECT *, (system, table_name) NOT IN (
        SELECT (system, table_name) FROM lake_doubts WHERE valid_to IS NULL AND table_name IS NOT NULL
    ) FROM made
    UNION ALL
    SELECT *, false FROM used SEMI JOIN declared_wanted USING (system, table_name)
)
WHERE name IS NOT NULL
GROUP BY system, table_name;
