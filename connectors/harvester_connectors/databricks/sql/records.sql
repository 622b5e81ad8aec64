WITH rows AS (
    SELECT *,
        coalesce(source_table_full_name, source_location) AS source,
        coalesce(target_table_full_name, target_location) AS target,
        -- Work on an ordinary cluster is no statement of the history. One write's rows share their time.
        coalesce(
            _unreadable,
            statement_id,
            'lineage:' || left(md5(concat_ws(' ', entity_type, entity_id, entity_run_id, created_by, event_time,
                coalesce(target_table_full_name, target_path))), 20)
        ) AS query_id
    FROM batch
),
by_target AS (
    SELECT query_id, target,
        -- A table behind a view is listed too, though the statement does not name it.
        list_sort(list(DISTINCT [source, source_column_name, target_column_name])
            FILTER (source IS NOT NULL AND is_true(coalesce(direct_access, 'true')))) AS edges,
        list_sort(list(DISTINCT [source, source_column_name, target_column_name])
            FILTER (source IS NOT NULL AND NOT is_true(coalesce(direct_access, 'true')))) AS beneath,
        min(event_time) AS event_time,
        min(created_by) AS created_by,
        min(lower(entity_type) || ':' || entity_id) FILTER (statement_id IS NULL) AS writer,
        min(entity_run_id) FILTER (statement_id IS NULL) AS run_id,
        bool_or(_unreadable IS NOT NULL) AS unreadable
    FROM rows
    GROUP BY ALL
)
SELECT
    query_id,
    min(event_time) AS started_at,
    min(created_by) AS user_name,
    min(writer) AS writer,
    min(run_id) AS run_id,
    CASE WHEN bool_or(unreadable) THEN 'unreadable_row' END AS problem,
    CASE WHEN NOT bool_or(unreadable) THEN json_object(
        'writes', coalesce(list(
            if(beneath IS NULL, json_object('table', target, 'edges', coalesce(edges, [])),
                json_object('table', target, 'edges', coalesce(edges, []), 'beneath', beneath))
            ORDER BY target
        ) FILTER (target IS NOT NULL), []),
        'reads', list_sort(list_distinct(list_transform(flatten(list(coalesce(edges, []))), lambda edge: edge[1:2])))
    )::VARCHAR END AS record
FROM by_target
GROUP BY query_id
ORDER BY started_at, query_id
