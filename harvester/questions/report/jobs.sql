-- name: any_trouble
SELECT EXISTS (FROM internal.removals) OR EXISTS (FROM store.runs WHERE status = 'failed'),
    EXISTS (FROM store.test_results WHERE status = 'fail');

-- name: jobs
-- A job is what one user runs again and again: a named writer, or else a shape.
-- Makes `jobs`, of those that failed or that read something now gone, in the last 30 days of their log.
CREATE OR REPLACE TEMP VIEW attempts AS
SELECT
    system, user_name, coalesce(run.writer, shape_id) AS job, dbt_target, run.writer, query_id, effective_at, session_id,
    error, targets, least(log_to, as_of()) AS log_end,
    status = 'failed' AND NOT regexp_matches(coalesce(error, ''), '(?i)user request|cancell?ed by|transaction is aborted') AS failed,
    coalesce(status, 'success') = 'success' AND outcome IS DISTINCT FROM 'rolled_back'
        -- A model's run has many statements, and has worked once its table is written.
        AND (run.writer IS NULL OR run.writer LIKE 'test.%' OR len(targets) > 0 AND (
            outcome <> 'none' OR shape_id IN (SELECT shape_id FROM store.shapes WHERE template ILIKE 'refresh%')
        )) AS worked
FROM store.runs AS run
JOIN store.systems USING (system)
LEFT JOIN store.outcomes USING (system, query_id, effective_at)
WHERE origin = 'log' AND effective_at <= as_of() AND effective_at > log_end - INTERVAL 30 DAYS;

CREATE OR REPLACE TEMP TABLE every_job AS
WITH counted AS MATERIALIZED (
    SELECT
        system, user_name, job, dbt_target, any_value(writer) AS writer, any_value(log_end) AS log_end,
        count(*) FILTER (worked) AS runs, coalesce(list(DISTINCT effective_at::DATE) FILTER (worked), []) AS days,
        min(effective_at) AS first_tried, max(effective_at) FILTER (worked) AS last_worked,
        max(effective_at) FILTER (failed) AS last_failed,
        arg_max(query_id, effective_at) FILTER (worked) AS query_id,
        arg_max(session_id, effective_at) FILTER (worked) AS session_id,
        coalesce(list_distinct(flatten(list(DISTINCT targets) FILTER (worked))), []) AS writes
    FROM attempts
    GROUP BY system, user_name, job, dbt_target
), read AS (
    SELECT system, query_id, list(DISTINCT (table_name, column_name)) AS places, list(DISTINCT table_name) AS reads
    FROM internal.run_readings SEMI JOIN counted USING (system, query_id)
    JOIN store.readings USING (reading_id)
    WHERE reason IS NULL AND table_name IS NOT NULL
    GROUP BY ALL
)
SELECT *, row_number() OVER () AS id, coalesce(last_failed > coalesce(last_worked, '-infinity'), false) AS failing
FROM counted LEFT JOIN read USING (system, query_id);

CREATE OR REPLACE TEMP TABLE jobs AS
WITH places AS MATERIALIZED (
    SELECT id, system, user_name, first_tried, last_worked, last_failed, place[1] AS table_name, place[2] AS column_name
    FROM (SELECT *, unnest(places) AS place FROM every_job WHERE len(writes) = 0)
), lost AS MATERIALIZED (
    SELECT id, table_name, p.column_name, r.column_name IS NOT NULL AS only_column, changed_at
    FROM places AS p JOIN internal.removals AS r USING (system, table_name)
    WHERE r.column_name IS NULL OR r.column_name = p.column_name
), troubled AS MATERIALIZED (
    FROM every_job WHERE failing OR id IN (SELECT id FROM lost)
), needs AS (
    -- What an edit of a query would still read: its tables, by their new names, and the columns that are left.
    SELECT
        id, system, p.user_name, coalesce(renamed.after, table_name) AS table_name,
        list(p.column_name) FILTER (p.column_name IS NOT NULL AND only_column IS NOT TRUE) AS columns,
        max(last_worked) AS last_worked, max(last_failed) AS last_failed
    FROM places AS p SEMI JOIN troubled USING (id)
    LEFT JOIN lost USING (id, table_name, column_name)
    LEFT JOIN (FROM store.changes WHERE change = 'table_renamed' AND alive(changed_at, undone_at)) AS renamed
        USING (system, table_name)
    GROUP BY ALL
), edited AS (
    SELECT old.id
    FROM (SELECT *, count(*) OVER (PARTITION BY id) AS tables FROM needs) AS old
    JOIN (
        SELECT id, system, user_name, table_name, first_tried, last_worked, list(column_name) AS columns FROM places GROUP BY ALL
    ) AS new ON (new.system, new.table_name) = (old.system, old.table_name) AND new.user_name IS NOT DISTINCT FROM old.user_name
    WHERE new.first_tried > greatest(old.last_worked, old.last_failed) AND list_has_all(new.columns, coalesce(old.columns, []))
        AND new.id NOT IN (SELECT id FROM troubled)
    GROUP BY old.id, new.id, tables HAVING count(*) = tables
)
FROM troubled ANTI JOIN edited USING (id);

-- name: failures
-- The jobs whose last attempt failed, where that is news. Oldest first.
WITH streaks AS MATERIALIZED (
    SELECT
        id, min(effective_at) AS first_failed, count(*) AS times, arg_max(error, effective_at) AS error,
        arg_max(tried.query_id, effective_at) AS failed_query, arg_max(targets, effective_at) AS aimed_at
    FROM (FROM jobs WHERE failing) AS jobs
    JOIN attempts AS tried ON (tried.system, tried.job) = (jobs.system, jobs.job)
        AND tried.user_name IS NOT DISTINCT FROM jobs.user_name AND tried.dbt_target IS NOT DISTINCT FROM jobs.dbt_target
    WHERE failed AND effective_at > coalesce(last_worked, '-infinity')
    GROUP BY id
), failing AS MATERIALIZED (
    SELECT *, CASE
        WHEN len(writes) > 0 THEN writes
        ELSE [regexp_replace(name, '(?i)__dbt_tmp\w*', '') FOR name IN coalesce(aimed_at, [])]
    END AS tables
    FROM jobs JOIN streaks USING (id)
), writers AS MATERIALIZED (
    SELECT *, unnest(writes) AS table_name FROM every_job
), beside AS (
    SELECT
        f.id,
        -- By an edit of its SQL, or by a rebuild.
        bool_or(w.last_worked > f.last_failed AND (w.writer = f.writer
            OR w.user_name IS NOT DISTINCT FROM f.user_name AND (f.runs = 0 OR w.first_tried > f.first_failed))) AS made_good,
        -- New SQL that came at the time of day of a regular job, which has not run since.
        bool_or(len(w.days) >= 3 AND w.user_name IS NOT DISTINCT FROM f.user_name AND w.last_worked < f.first_tried - INTERVAL 2 HOURS
            AND (epoch(f.first_tried - w.last_worked) + 3600) % 86400 < 7200) AS stands_in
    FROM (SELECT *, unnest(tables) AS table_name FROM failing) AS f JOIN writers AS w USING (system, table_name)
    GROUP BY f.id
), stopped AS (
    -- A script ends at its error, and its transaction is undone.
    SELECT f.id, list(DISTINCT table_name ORDER BY table_name) AS stopped
    FROM failing AS f JOIN writers AS w USING (system, session_id)
    WHERE abs(epoch(w.last_worked - f.last_worked)) < 6 * 3600 AND w.last_worked < f.first_failed AND NOT w.failing
        AND len(w.days) >= 3 AND f.runs <= 24 * len(f.days)
    GROUP BY f.id
), builders AS (
    -- Production's: those that build regularly, or as often as anyone does.
    SELECT system, user_name, dbt_target, max(len(days)) AS most
    FROM writers ANTI JOIN internal.development_tables USING (system, table_name)
    WHERE writer IS NOT NULL
    GROUP BY system, user_name, dbt_target
    QUALIFY most >= least(3, max(most) OVER (PARTITION BY system))
)
SELECT
    system, user_name, writer, list_sort(tables), list_sort(coalesce(reads, [])), coalesce(places, []), coalesce(stopped, []),
    first_failed, last_failed, times, failed_query, error, last_worked
FROM failing AS f LEFT JOIN beside USING (id) LEFT JOIN stopped USING (id)
WHERE NOT coalesce(made_good, false)
    AND (len(days) >= 3 OR stands_in OR regexp_matches(writer, '^(model|snapshot|seed)\.') AND EXISTS (
        FROM builders AS b WHERE b.system = f.system
            AND b.user_name IS NOT DISTINCT FROM f.user_name AND b.dbt_target IS NOT DISTINCT FROM f.dbt_target
    ))
    -- An application's statements fail now and then.
    AND (times >= 3 OR runs <= 50 * len(days))
    -- A query that is no longer tried has been given up. A table still lacks its rows.
    AND (len(tables) > 0 OR epoch(log_end - last_failed) < 86400 * greatest(4, 2 * (list_max(days) - list_min(days)) / (len(days) - 1)))
ORDER BY first_failed, failed_query;

-- name: failed_tests
-- dbt's tests that passed once and fail now. `dbt build` skips all that follows them.
SELECT
    system, table_name, test, min(ran_at), max(ran_at), count(*), arg_max_null(failures, ran_at), any_value(passed_at)
FROM (
    SELECT *, max(ran_at) FILTER (status IN ('pass', 'warn')) OVER (PARTITION BY system, test, table_name) AS passed_at
    FROM internal.test_results
)
JOIN store.systems USING (system)
WHERE status = 'fail' AND ran_at > passed_at
GROUP BY system, table_name, test, log_to
HAVING max(ran_at) > least(log_to, as_of()) - INTERVAL 4 DAYS;

-- name: readers
-- Who read each thing that is gone, and has not caught up. Whoever removed it knew of their own queries.
SELECT
    c.system, c.table_name, c.column_name, c.change, job.user_name, max(last_worked), bool_or(failing)
FROM (SELECT *, unnest(places) AS place FROM jobs WHERE len(writes) = 0) AS job
JOIN store.changes AS c ON c.system = job.system AND c.table_name = place[1]
WHERE alive(changed_at, undone_at) AND last_worked <= changed_at
    AND (change LIKE '%dropped' OR change LIKE '%renamed' OR change = 'type_changed' AND failing)
    AND (c.column_name IS NULL OR c.column_name = place[2])
    AND (failing OR job.writer IS NULL AND job.user_name IS DISTINCT FROM c.user_name)
GROUP BY ALL
ORDER BY ALL;
