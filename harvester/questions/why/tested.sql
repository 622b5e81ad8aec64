-- name: failing
-- The tests whose last result is bad, each with the start of that streak.
WITH results AS (
    SELECT *, max(ran_at) FILTER (status = 'pass') OVER (PARTITION BY system, test, table_name) AS passed_at
    FROM internal.test_results
    WHERE table_name IN $tables AND ran_at <= $until AND status <> 'error'
)
SELECT
    system, table_name, column_name, test, min(ran_at), arg_max(status, ran_at), arg_max_null(failures, ran_at)
FROM results
WHERE passed_at IS NULL OR ran_at > passed_at
GROUP BY ALL
HAVING max(ran_at) >= $since
ORDER BY ALL;
