-- Where the log goes on after a silence.
SELECT creation_time
FROM {views}.JOBS
WHERE creation_time >= @since AND creation_time < @until
ORDER BY creation_time
LIMIT 1
