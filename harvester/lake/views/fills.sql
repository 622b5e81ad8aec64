-- The gaps of programs that read and then write, in the form of `store.doubts`. Each lasts while its table
-- holds what was put in from values. The remedies are no facts, so they apply here.
SELECT
    system, table_name, NULL::VARCHAR AS column_name, 'read_then_written' AS reason,
    coalesce(user_name, 'A program') || ' filled it from values after reading ' || array_to_string(sources[:10], ', ')
        || if(len(sources) > 10, ' and ' || (len(sources) - 10) || ' more', '') AS detail,
    sources, false AS lasting, valid_from, valid_to, last_seen, query_id, user_name, NULL::VARCHAR AS writer
FROM (
    SELECT
        fill.system, table_name, fill.user_name, held.valid_to, list_sort(list_distinct(flatten(list(sources)))) AS sources,
        min(effective_at) AS valid_from, max(effective_at) AS last_seen, arg_max(fill.query_id, effective_at) AS query_id
    FROM store.fills AS fill
    JOIN (
        SELECT DISTINCT system, target_table, valid_from, valid_to FROM store.edges WHERE kind = 'input'
    ) AS held ON held.system = fill.system AND target_table = table_name AND coalesce(effective_at < held.valid_to, true)
        AND held.valid_from <= effective_at + INTERVAL 12 HOURS
    ANTI JOIN (FROM store.labels WHERE kind = 'loader') AS loader
        ON lower(fill.user_name) GLOB lower(pattern) AND coalesce(lower(loader.system) = lower(fill.system), true)
    ANTI JOIN (FROM store.edges WHERE system = '(declared)' AND valid_to IS NULL AND writer IS DISTINCT FROM 'same_as') AS declared
        ON declared.target_system = fill.system AND declared.target_table = table_name
    WHERE effective_at <= as_of()
    GROUP BY fill.system, table_name, fill.user_name, held.valid_to
)
