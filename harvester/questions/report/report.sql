-- name: dialects
SELECT system, coalesce(dialect, '') FROM store.systems;

-- name: settled
-- When each system's lineage stopped being discovered: after its first day, or just before a table's edges first changed.
WITH lifetimes AS (
    SELECT system, valid_from, valid_to, min(valid_from) OVER (PARTITION BY target_system, target_table) AS first_built
    FROM store.edges
    WHERE kind IN ('direct', 'indirect')
)
SELECT system, least(
    min(valid_from) + INTERVAL 23 HOURS,
    least(min(valid_to), min(valid_from) FILTER (valid_from > first_built + INTERVAL 1 HOUR)) - INTERVAL 1 MICROSECOND
)
FROM lifetimes GROUP BY system;

-- name: any_edge
SELECT 1 FROM column_edges LIMIT 1;

-- name: gap_counts
SELECT system, table_name, reason, count(*) FROM gaps GROUP BY ALL;

-- name: longest_silence
-- In whole hours, over the last four weeks of a system's log.
SELECT max(date_diff('hour', previous, hour))
FROM (
    SELECT hour, lag(hour) OVER (ORDER BY hour) AS previous
    FROM (
        SELECT DISTINCT date_trunc('hour', effective_at) AS hour
        FROM store.runs
        WHERE system = $system AND origin = 'log' AND effective_at > $newest::TIMESTAMPTZ - to_hours(28 * 24)
    )
);

-- name: written_tables
-- The tables that were written in a period and still exist. A view is always fresh.
SELECT DISTINCT table_name
FROM (
    SELECT system, unnest(targets) AS table_name
    FROM store.outcomes
    WHERE system = $system AND effective_at > $since AND effective_at <= $until AND outcome <> 'failed'
)
ANTI JOIN (FROM internal.removals WHERE column_name IS NULL) USING (system, table_name)
ANTI JOIN (FROM store.lives WHERE kind LIKE '%view' AND alive(valid_from, valid_to)) USING (system, table_name)
WHERE NOT internal.is_location(table_name);

-- name: last_jobs
-- What wrote each table last: dbt as one user and target, or else a connection.
SELECT table_name, arg_max_null(if(dbt_target IS NULL, session_id, concat_ws(' ', user_name, dbt_target)), effective_at)
FROM (
    SELECT system, query_id, effective_at, unnest(targets) AS table_name FROM store.outcomes
    WHERE system = $system AND effective_at > $since AND effective_at <= as_of() AND outcome <> 'failed'
)
JOIN (FROM store.runs WHERE origin = 'log') USING (system, query_id, effective_at)
WHERE table_name IN $tables
GROUP BY table_name;

-- name: parents
-- Through views, which have no runs of their own.
WITH RECURSIVE links AS MATERIALIZED (
    SELECT target_system, target_table, source_system, source_table, bool_or(lasting) AS is_view
    FROM internal.current_edges WHERE source_table <> target_table GROUP BY ALL
), above AS (
    SELECT target_system, target_table, source_system, source_table FROM links WHERE target_table IN $tables
    UNION
    SELECT above.target_system, above.target_table, links.source_system, links.source_table
    FROM above JOIN links ON is_view AND (links.target_system, links.target_table) = (above.source_system, above.source_table)
)
FROM above ORDER BY ALL;

-- name: unwritten
SELECT system, table_name, any_value(owner ORDER BY position), count(*) AS columns
FROM states
GROUP BY system, table_name
HAVING bool_and(reason IS NOT DISTINCT FROM 'no_writer')
ORDER BY columns DESC, system, table_name;

-- name: widths
SELECT system, table_name, count(*) FROM states GROUP BY ALL;

-- name: unread
-- A table is left out if a gap could hide its reader, or if its system has no log.
WITH uses AS MATERIALIZED (
    SELECT system, table_name, column_name, unsure FROM recent_reads
    UNION
    SELECT source_system, source_table, source_column, source_column IS NULL AND transform IS DISTINCT FROM 'aggregation'
    FROM column_edges
    WHERE NOT stale AND source_table <> target_table
    UNION
    SELECT system, unnest(sources), NULL, true FROM internal.gaps WHERE NOT stale
    UNION
    SELECT system, readings.table_name, column_name, column_name IS NULL
    FROM store.routines JOIN store.readings USING (reading_id)
    WHERE alive(valid_from, valid_to)
), used_tables AS (
    SELECT system, table_name, bool_or(unsure) AS unsure FROM uses GROUP BY ALL
)
SELECT
    system, table_name, any_value(owner ORDER BY position), count(*) AS columns,
    bool_and(used_tables.unsure IS NULL) AS whole, list(column_name ORDER BY position)
FROM states
ANTI JOIN uses USING (system, table_name, column_name)
LEFT JOIN used_tables USING (system, table_name)
SEMI JOIN (FROM store.systems WHERE log_to IS NOT NULL) USING (system)
WHERE used_tables.unsure IS NOT TRUE
GROUP BY system, table_name
ORDER BY columns DESC, system, table_name;

-- name: views_redefined
SELECT system, table_name, changed_at, query_id, user_name
FROM store.changes
WHERE change = 'view_redefined' AND changed_at > $since AND changed_at <= as_of()
ORDER BY changed_at DESC, system, table_name;

-- name: snapshots
SELECT snapshot_id FROM snapshots ORDER BY ALL;

-- name: changes
-- The schema changes that still stand, newest first, each with its statement. The log may end in mid-run:
-- between a DROP and its CREATE, or before a rebuilt table's readers have been rebuilt too.
CREATE OR REPLACE TEMP TABLE standing_changes AS
FROM store.changes
WHERE alive(changed_at, undone_at) AND change NOT IN ('column_added', 'view_redefined', 'routine_redefined')
QUALIFY changed_at = max(changed_at) OVER (PARTITION BY system, table_name, column_name, change);

SELECT
    system, table_name, column_name, change, before, after, changed_at, query_id, c.user_name,
    query_id IS NOT NULL AND changed_at <= log_to AND changed_at + INTERVAL 1 HOUR > least(log_to, as_of()) AS is_fresh,
    if(is_fresh OR template ILIKE '%cascade%', template, ''), coalesce(systems.dialect, '')
FROM standing_changes AS c
LEFT JOIN store.systems USING (system)
LEFT JOIN (SELECT system, query_id, shape_id FROM store.runs) USING (system, query_id)
LEFT JOIN store.shapes USING (shape_id)
ORDER BY changed_at DESC, system, table_name, column_name;

-- name: dependants
-- What is built from each of `standing_changes`, and has not caught up with it.
-- $following are the systems whose views follow a rename.
WITH changes AS (
    SELECT
        c.*,
        -- A renamed table or column takes its outgoing edges with it.
        if(change = 'table_renamed', after, table_name) AS edge_table,
        if(change = 'column_renamed', after, column_name) AS edge_column,
        change LIKE '%dropped' AS dropped
    FROM standing_changes AS c
), waiting AS MATERIALIZED (
    SELECT c.*, e.target_system, e.target_table, e.target_column, e.lasting, e.user_name AS runner, e.writer
    FROM changes AS c
    JOIN internal.current_edges AS e ON e.source_system = c.system AND e.source_table = c.edge_table
    -- A stored view may follow a rename, but dbt will build it anew from its old text.
    LEFT JOIN (SELECT system, table_name, max(last_at) AS built_at FROM internal.dbt_builds GROUP BY ALL) AS model
        ON (model.system, model.table_name) = (e.target_system, e.target_table) AND built_at <= c.changed_at
    WHERE (c.edge_column IS NULL OR e.source_column = c.edge_column)
        AND NOT (e.target_system = c.system AND e.target_table = c.edge_table)
        AND NOT e.stale
        -- A definition that is listed again after a drop still names what is gone.
        AND (e.last_seen <= changed_at OR e.lasting AND (dropped OR change LIKE '%renamed' AND built_at IS NOT NULL))
        -- An edge that left the new name already, as in a blue/green switch, is of a reader that still works.
        AND NOT (change LIKE '%renamed' AND e.valid_from < changed_at)
        AND NOT (change LIKE '%renamed' AND e.lasting AND built_at IS NULL AND list_contains($following::VARCHAR[], c.system))
        AND e.target_system NOT IN (SELECT system FROM store.nodes)
    UNION ALL
    -- A BI project keeps the old name until it is mended. No log shows whether it copes with a new type.
    SELECT c.*, e.target_system, e.target_table, e.target_column, e.lasting, e.user_name, e.writer
    FROM changes AS c
    JOIN internal.current_edges AS e
        ON e.source_system = c.system AND e.source_table = if(change = 'table_renamed', coalesce(before, table_name), table_name)
    WHERE (dropped OR change LIKE '%renamed') AND e.target_system IN (SELECT system FROM store.nodes)
        AND (c.column_name IS NULL OR e.source_column = if(dropped, c.column_name, coalesce(before, c.column_name)))
    UNION ALL
    -- A later manifest that still names the column has put a gap in the edge's place.
    SELECT c.*, e.target_system, e.target_table, e.target_column, true, NULL, d.writer
    FROM changes AS c
    JOIN store.edges AS e ON (e.source_system, e.source_table, e.source_column) = (c.system, c.edge_table, c.edge_column)
    JOIN store.doubts AS d ON (d.system, d.table_name) = (e.target_system, e.target_table)
    WHERE (dropped OR change = 'column_renamed') AND e.valid_to > c.changed_at AND alive(d.valid_from, d.valid_to)
        AND d.reason = 'unknown_column' AND lower(d.detail) = lower(c.column_name) AND starts_with(d.writer, 'model.')
), writers AS MATERIALIZED (
    SELECT DISTINCT system, target_system, target_table, target_column, user_name AS runner, query_id
    FROM internal.current_edges
    SEMI JOIN waiting USING (target_system, target_table)
    WHERE kind IN ('direct', 'indirect') AND source_table <> target_table
), last_runs AS MATERIALIZED (
    SELECT writers.*, shape_id FROM writers JOIN store.runs USING (system, query_id)
), successors AS (
    -- An edited INSERT is a new writer, and ends no edge.
    -- Its user's new statement into the same column is taken for its successor.
    SELECT target_system, target_table, target_column, runner, min(effective_at) AS first_run
    FROM last_runs
    JOIN store.runs USING (system, shape_id)
    GROUP BY target_system, target_table, target_column, runner, shape_id
), view_reads AS (
    -- A view has no runs. It has coped with a new type once it has been read.
    SELECT system AS target_system, table_name AS target_table, max(effective_at) AS last_read
    FROM internal.run_readings
    JOIN store.readings USING (reading_id)
    WHERE table_name IN (SELECT target_table FROM waiting WHERE change = 'type_changed' AND lasting)
    GROUP BY ALL
)
SELECT
    system, table_name, column_name, change,
    list_sort(list(DISTINCT (target_system, target_table, target_column)))
FROM waiting AS w
LEFT JOIN view_reads USING (target_system, target_table)
ANTI JOIN successors AS s
    ON s.target_system = w.target_system AND s.target_table = w.target_table
    AND (w.target_column IS NULL OR s.target_column = w.target_column)
    AND s.runner IS NOT DISTINCT FROM w.runner AND s.first_run > w.changed_at
    AND w.writer IS NULL AND NOT w.lasting
WHERE NOT coalesce(change = 'type_changed' AND lasting AND last_read > changed_at, false)
GROUP BY ALL;
