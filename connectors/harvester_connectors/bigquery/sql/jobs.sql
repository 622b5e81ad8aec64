SELECT
    creation_time, start_time, end_time, project_id, job_id, parent_job_id, user_email, job_type, statement_type,
    state, error_result, query, query_dialect, destination_table, referenced_tables, dml_statistics, labels,
    session_info, transaction_id
FROM {views}.JOBS
WHERE creation_time >= @since AND creation_time < @until
ORDER BY creation_time, job_id
