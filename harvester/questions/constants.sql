-- name: changes
-- A mark's strings and numbers are judged apart, and only under one key. See masking/shaping.sql.
WITH marked AS (
    SELECT
        system, query_id, effective_at, position, session_id, user_name, half, (filter_mark >> half) & 65535 AS mark,
        hash(system, shape_id, user_name, writer, filter_mark >> 32, half) AS job
    FROM store.runs, unnest([0, 16]) AS halves(half)
    WHERE filter_mark IS NOT NULL AND origin = 'log' AND coalesce(status, 'success') = 'success'
        AND effective_at <= least($until, as_of()) AND effective_at > greatest($since, to_timestamp(0)) - INTERVAL 200 DAYS
), turns AS (
    SELECT *, row_number() OVER in_turn AS run
    FROM marked
    WINDOW in_turn AS (PARTITION BY job ORDER BY effective_at, position)
    QUALIFY mark IS DISTINCT FROM lag(mark) OVER in_turn
), changed AS MATERIALIZED (
    SELECT
        *, effective_at - lag(effective_at) OVER in_turn AS held,
        held >= if(lag(run) OVER in_turn = 1, $first_settled, $settled) AS was_settled
    FROM turns
    WINDOW in_turn AS (PARTITION BY job ORDER BY run)
    QUALIFY effective_at > $since AND run - lag(run) OVER in_turn >= 5 AND (
        -- A batch's number holds for all the statements of one night, and then moves on.
        held >= INTERVAL 4 DAYS OR count(*) OVER (PARTITION BY job) = 2
    )
), writes AS MATERIALIZED (
    SELECT system, query_id, effective_at, session_id, targets
    FROM store.outcomes JOIN store.runs USING (system, query_id, effective_at)
    WHERE outcome = 'lineage' AND effective_at > $since
        AND (query_id IN (SELECT query_id FROM changed) OR session_id IN (SELECT session_id FROM changed))
)
-- What fills a scratch table goes on to the next table that its connection writes.
SELECT DISTINCT
    changed.system, unnest(if(len(own.targets) > 0, own.targets, later.targets)) AS table_name,
    if(len(own.targets) > 0, own.effective_at, later.effective_at) AS changed_at, changed.query_id, user_name,
    bool_or(was_settled) OVER (PARTITION BY changed.system, changed.query_id)
FROM changed
JOIN writes AS own USING (system, query_id)
ASOF LEFT JOIN (FROM writes WHERE len(targets) > 0) AS later
    ON later.system = changed.system AND later.session_id = changed.session_id AND later.effective_at >= changed.effective_at
ORDER BY changed_at, table_name, changed.query_id;

-- name: views
WITH forms AS (
    SELECT
        system, target_table, valid_from, opened_by, user_name, expression, min(valid_from) OVER in_turn AS first_from,
        lag(expression) OVER in_turn AS was, lag(valid_from) OVER in_turn AS was_from, lag(valid_to) OVER in_turn AS was_to
    FROM store.edges
    WHERE lasting AND transform IN ('filter', 'join') AND regexp_matches(expression, $digest)
    WINDOW in_turn AS (
        PARTITION BY system, source_table, source_column, target_table, transform, regexp_replace(expression, $digest, '', 'g')
        ORDER BY valid_from
    )
)
SELECT DISTINCT
    system, target_table, valid_from, nullif(opened_by, ''), user_name,
    valid_from - was_from >= if(was_from = first_from, $first_settled, $settled)
FROM forms
WHERE valid_from > $since AND valid_from <= least($until, as_of()) AND expression <> was AND valid_from - was_to < INTERVAL 1 HOUR
ORDER BY 3, 2;
