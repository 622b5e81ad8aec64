-- name: schemas
-- Each wanted table's columns in order, as last listed or made, and those that came and went since.
WITH versions AS (
    SELECT system, table_name, observed_at AS since, [{'name': c.name, 'data_type': c.data_type} FOR c IN columns] AS columns
    FROM lake_listings SEMI JOIN declared_wanted USING (system, table_name) WHERE dropped IS NOT TRUE
    UNION ALL
    SELECT system, table_name, valid_from, [{'name': c, 'data_type': NULL::VARCHAR} FOR c IN columns]
    FROM lake_lives SEMI JOIN declared_wanted USING (system, table_name)
),
latest AS (
    SELECT system, table_name, arg_max(columns, (since, columns)) FILTER (len(columns) > 0) AS columns
    FROM versions GROUP BY ALL
),
moves AS (
    SELECT system, table_name, changed_at, if(change = 'column_renamed', coalesce(after, column_name), column_name) AS name, true AS is_there
    FROM lake_changes WHERE change IN ('column_added', 'column_renamed')
    UNION ALL
    SELECT system, table_name, changed_at, if(change = 'column_renamed', coalesce(before, column_name), column_name), false
    FROM lake_changes WHERE change IN ('column_dropped', 'column_renamed') AND undone_at IS NULL
),
changed AS (
    SELECT system, table_name,
        list(name ORDER BY changed_at, name) FILTER (is_there) AS added, list(name ORDER BY name) FILTER (NOT is_there) AS removed
    FROM (FROM moves QUALIFY row_number() OVER (PARTITION BY system, table_name, name ORDER BY changed_at DESC, is_there DESC) = 1)
    GROUP BY ALL
)
SELECT system, table_name, columns, added, removed
FROM declared_wanted LEFT JOIN latest USING (system, table_name) LEFT JOIN changed USING (system, table_name);
