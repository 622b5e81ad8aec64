SELECT
    creation_time, start_time, end_time, project_id, job_id, parent_job_id, user_email, principal_subject, job_type,
    statement_type, state, continuous, error_result, query, query_dialect, destination_table, referenced_tables,
    referenced_logical_views, dml_statistics, labels, session_info, transaction_id,
    total_bytes_processed, total_bytes_billed, reservation_id
FROM {views}.JOBS
WHERE creation_time >= @since AND creation_time < @until
ORDER BY creation_time, job_id
