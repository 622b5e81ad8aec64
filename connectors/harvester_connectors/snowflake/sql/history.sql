-- Statements that ended in the window, each with its access rows, and the access rows of outside engines,
-- which have no statement. One that outlasts the window is joined too, so that its rows do not pass for such.
WITH queries AS (
    SELECT
        query_id, query_text, query_type, query_tag, database_name, schema_name, session_id, transaction_id,
        user_name, role_name, execution_status, error_message, start_time, end_time,
        rows_inserted, rows_updated, rows_deleted, rows_unloaded, bytes_scanned
    FROM snowflake.account_usage.query_history
    WHERE end_time >= %(since)s::timestamp_ltz AND start_time < %(until)s::timestamp_ltz
),
accesses AS (
    SELECT
        query_id, query_start_time, user_name, parent_query_id, event_source, additional_properties,
        direct_objects_accessed, base_objects_accessed, objects_modified, object_modified_by_ddl
    FROM snowflake.account_usage.access_history
    WHERE query_start_time >= %(earliest)s::timestamp_ltz AND query_start_time < %(until)s::timestamp_ltz
)
SELECT
    COALESCE(q.query_id, a.query_id) AS query_id,
    COALESCE(q.user_name, a.user_name) AS user_name,
    COALESCE(q.start_time, a.query_start_time) AS start_time,
    COALESCE(q.end_time, a.query_start_time) AS end_time,
    q.query_text, q.query_type, q.query_tag, q.database_name, q.schema_name, q.session_id, q.transaction_id,
    q.execution_status, q.error_message, q.rows_inserted, q.rows_updated, q.rows_deleted, q.rows_unloaded,
    q.role_name, q.bytes_scanned, a.parent_query_id, a.direct_objects_accessed, a.base_objects_accessed, a.objects_modified,
    a.object_modified_by_ddl, a.event_source, a.additional_properties
FROM queries AS q
FULL JOIN accesses AS a ON a.query_id = q.query_id
WHERE COALESCE(q.end_time, a.query_start_time) >= %(since)s::timestamp_ltz
    AND COALESCE(q.end_time, a.query_start_time) < %(until)s::timestamp_ltz
ORDER BY 4, 3, 1
