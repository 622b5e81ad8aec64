SELECT creation_time, job_id
FROM {views}.JOBS
WHERE creation_time >= @since AND creation_time < @until
ORDER BY creation_time DESC
LIMIT 1
