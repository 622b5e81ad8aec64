-- The first query that made each of these cached results.
SELECT
    creation_time, start_time, end_time, project_id, job_id, parent_job_id, user_email, principal_subject, job_type,
    statement_type, state, query, query_dialect, destination_table, referenced_tables, referenced_logical_views,
    session_info
FROM {views}.JOBS
WHERE creation_time >= @since AND creation_time < @until AND statement_type = 'SELECT' AND error_result IS NULL
    AND CONCAT(destination_table.dataset_id, '.', destination_table.table_id) IN UNNEST(@results)
QUALIFY ROW_NUMBER() OVER (PARTITION BY destination_table.table_id ORDER BY creation_time, job_id) = 1
