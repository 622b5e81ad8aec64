-- Each table's file: a dbt node's within its package, or a SQL file's from the top of the repository.
WITH statements AS (
    SELECT system, targets, writer, outcome, effective_at FROM {outcomes}
    WHERE starts_with(writer, $top)
    -- A statement's id ends in the version of its file.
    QUALIFY rank() OVER (PARTITION BY system, writer ORDER BY try_cast(string_split(query_id, '#')[-1] AS BIGINT) DESC) = 1
)
SELECT system, pattern, split_part(value, ':', 1), value[strpos(value, ':') + 1:] FROM {labels} WHERE kind = 'path'
UNION ALL
-- Of several files, the one that fills it.
SELECT system, table_name, NULL, arg_max(writer, (outcome = 'lineage', effective_at, writer))[len($top) + 1:]
FROM (SELECT *, unnest(targets) AS table_name FROM statements)
GROUP BY system, table_name
