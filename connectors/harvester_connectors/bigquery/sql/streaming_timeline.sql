SELECT project_id, dataset_id, table_id, MIN(start_timestamp) AS first_minute, MAX(start_timestamp) AS last_minute
FROM {views}.STREAMING_TIMELINE
WHERE start_timestamp >= @since AND start_timestamp < @until AND error_code IS NULL AND total_rows > 0
GROUP BY project_id, dataset_id, table_id, DATE(start_timestamp)
