-- name: accepted
-- A run's events add up. It counts from its first success, unless it also failed.
CREATE OR REPLACE TEMP TABLE declared_accepted AS
WITH keyed AS NOT MATERIALIZED (
    SELECT *,
        CASE
            WHEN document IS NOT NULL THEN document || ' ' || effective_at
            ELSE coalesce(run_id, writer || ' ' || effective_at)
        END AS run,
        CASE
            WHEN document IS NULL THEN if(starts_with(writer, $own), 'own', 'event')
            WHEN source_table IS NULL THEN 'node'
            WHEN line IS NULL THEN 'exact'
            ELSE 'typed'
        END AS style
    FROM declared_stored
),
runs AS (
    SELECT run, min(document) AS document, min(writer) AS job,
        min(effective_at) AS started,
        min(effective_at) FILTER (status = 'success') AS began,
        max(effective_at) FILTER (status = 'success') AS seen,
        sum(hash(
            home, replaces, source_system, source_table, source_column, target_system, target_table,
            target_column, kind, transform, expression
        )) AS content
    FROM keyed
    GROUP BY run
    HAVING began IS NOT NULL AND NOT bool_or(status = 'failed')
),
-- Each run matters where one job replaces a table that another writes. Names are not resolved yet.
rivals AS (
    SELECT unnest(list(writer)) AS job
    FROM (
        SELECT writer, target_table, bool_or(replaces) AS replaces
        FROM declared_stored WHERE document IS NULL AND target_table IS NOT NULL
        GROUP BY ALL
    )
    GROUP BY regexp_extract(lower(target_table), '([^./"`]*?)[\d./"`*]*$', 1)
    HAVING count(DISTINCT writer) > 1 AND bool_or(replaces)
),
-- Otherwise, of a job's equal runs in a row, the first and the last say all. That spares most of the work.
versions AS (
    SELECT *, if(document IS NULL, NULL, lead(began) OVER (PARTITION BY document ORDER BY began)) AS superseded
    FROM runs
    WINDOW in_turn AS (PARTITION BY document, job ORDER BY began, run)
    QUALIFY document IS NOT NULL OR job IN (FROM rivals)
        OR (lag(content) OVER in_turn = content AND lead(content) OVER in_turn = content) IS NOT TRUE
)
SELECT DISTINCT
    keyed.* EXCLUDE (effective_at, status) REPLACE (if(keyed.document IS NULL, job, writer) AS writer),
    started, began, seen, superseded
FROM keyed JOIN versions USING (run);

-- name: one_namespace
-- Spark puts one table under its metastore in some events, and under its warehouse's folder in others.
CREATE OR REPLACE TEMP TABLE declared_accepted AS
WITH homes AS (
    SELECT DISTINCT target_system AS system, target_table AS name, source_table AS location,
        regexp_matches(system, '^(file|dbfs|[^/]*://[^/]*/.)') AS is_folder
    FROM declared_accepted WHERE kind = 'location'
),
others AS (
    SELECT name, folder.system, min(store.system) AS metastore
    FROM homes AS folder JOIN homes AS store USING (name, location)
    WHERE folder.is_folder AND NOT store.is_folder
    GROUP BY ALL
)
SELECT d.* REPLACE (
    coalesce(s.metastore, source_system) AS source_system, coalesce(t.metastore, target_system) AS target_system
)
FROM declared_accepted AS d
LEFT JOIN others AS s ON s.name = source_table AND s.system = source_system
LEFT JOIN others AS t ON t.name = target_table AND t.system = target_system;

-- name: given_ends
SELECT style, home, source_system, source_table, source_column FROM declared_accepted WHERE source_table IS NOT NULL
UNION
SELECT style, home, target_system, target_table, target_column FROM declared_accepted WHERE target_table IS NOT NULL
ORDER BY ALL;

-- name: resolved
CREATE OR REPLACE TEMP TABLE declared_resolved AS
SELECT
    d.document, d.writer, d.run, d.run_id, d.started, d.began, d.seen, d.superseded, d.replaces,
    s.system AS source_system,
    if(s.stem IS NOT NULL AND t.column_name IS NOT NULL, s.stem, s.table_name) AS source_table,
    if(s.stem IS NOT NULL AND t.column_name IS NOT NULL, s.last_part, s.column_name) AS source_column,
    t.system AS target_system,
    if(t.stem IS NOT NULL AND s.column_name IS NOT NULL, t.stem, t.table_name) AS target_table,
    if(t.stem IS NOT NULL AND s.column_name IS NOT NULL, t.last_part, t.column_name) AS target_column,
    d.kind, d.transform, d.expression,
    list_filter([
        coalesce(d.document || coalesce(', line ' || d.line, ''), d.writer) || ': ' || s.problem,
        coalesce(d.document || coalesce(', line ' || coalesce(d.target_line, d.line), ''), d.writer) || ': ' || t.problem
    ], lambda problem: problem IS NOT NULL) AS problems,
    s.candidates
FROM declared_accepted AS d
LEFT JOIN declared_ends AS s
    ON s.given_style = d.style AND s.given_table = d.source_table
    AND s.given_home IS NOT DISTINCT FROM d.home
    AND s.given_system IS NOT DISTINCT FROM d.source_system
    AND s.given_column IS NOT DISTINCT FROM d.source_column
LEFT JOIN declared_ends AS t
    ON t.given_style = d.style AND t.given_table = d.target_table
    AND t.given_home IS NOT DISTINCT FROM d.home
    AND t.given_system IS NOT DISTINCT FROM d.target_system
    AND t.given_column IS NOT DISTINCT FROM d.target_column;

-- name: edges_of_runs
-- A row with one end is a run's input or output. An input feeds each output for which the run states no
-- lineage, and all outputs if no stated edge comes from it.
CREATE OR REPLACE TEMP TABLE declared_run_edges AS
WITH stated AS (
    FROM declared_resolved WHERE source_table IS NOT NULL AND target_table IS NOT NULL AND kind <> 'location'
),
inputs AS (
    SELECT DISTINCT run, source_system, source_table
    FROM declared_resolved WHERE document IS NULL AND target_table IS NULL AND source_table IS NOT NULL
),
outputs AS (FROM declared_resolved WHERE document IS NULL AND source_table IS NULL AND target_table IS NOT NULL),
implied AS (
    SELECT o.* REPLACE (i.source_system AS source_system, i.source_table AS source_table)
    FROM outputs AS o JOIN inputs AS i USING (run)
    WHERE (i.source_system, i.source_table) <> (o.target_system, o.target_table) AND (
        NOT EXISTS (
            FROM stated AS s
            WHERE s.run = o.run AND s.target_system = o.target_system AND s.target_table = o.target_table
        )
        OR NOT EXISTS (
            FROM stated AS s
            WHERE s.run = o.run AND s.source_system = i.source_system AND s.source_table = i.source_table
        )
    )
)
SELECT DISTINCT * EXCLUDE (replaces, problems, candidates)
FROM (FROM stated UNION ALL FROM implied)
-- One event of a run may give an edge bare, and another with its transformation.
QUALIFY document IS NOT NULL OR transform IS NOT NULL OR kind <> 'direct' OR count(transform) OVER (
    PARTITION BY run, source_system, source_table, source_column, target_system, target_table, target_column
) = 0;

-- name: spans
-- An event's edge lasts until its job next writes the table, or any job replaces it. Where the table
-- is only emptied, the same edge within an hour carries on. Spark reports one statement as a run around
-- another, so a run spares what ended while it ran, unless it fills the table from other sources.
CREATE OR REPLACE TEMP TABLE declared_spans AS
WITH writes AS (
    SELECT DISTINCT writer, target_system, target_table, began FROM declared_run_edges WHERE document IS NULL
),
replacements AS (
    SELECT target_system, target_table, began, min(started) AS started,
        list(DISTINCT e.source_table) FILTER (e.source_table IS NOT NULL) AS sources
    FROM (SELECT DISTINCT run, target_system, target_table, started, began FROM declared_resolved WHERE document IS NULL AND replaces)
    LEFT JOIN (SELECT DISTINCT run, target_system, target_table, source_table FROM declared_run_edges) AS e
        USING (run, target_system, target_table)
    GROUP BY ALL
),
ended AS (
    SELECT s.*,
        if(r.started <= s.began AND coalesce(s.source_table IN r.sources, true), later.began, r.began) AS replaced,
        if(s.document IS NULL, least(w.began, replaced), s.superseded) AS ended,
        if(s.document IS NULL, least(w.began, replaced + INTERVAL 1 HOUR), s.superseded) AS reach
    FROM declared_run_edges AS s
    ASOF LEFT JOIN writes AS w
        ON s.writer = w.writer AND s.target_system = w.target_system AND s.target_table = w.target_table
        AND s.began < w.began
    ASOF LEFT JOIN replacements AS r
        ON s.target_system = r.target_system AND s.target_table = r.target_table AND s.began < r.began
    ASOF LEFT JOIN replacements AS later
        ON s.target_system = later.target_system AND s.target_table = later.target_table AND s.began < later.started
),
marked AS (
    SELECT *, coalesce(began > max(coalesce(reach, 'infinity')) OVER earlier, true) AS opens
    FROM ended
    WINDOW earlier AS (
        PARTITION BY document, writer, source_system, source_table, source_column,
            target_system, target_table, target_column, kind, transform, expression
        ORDER BY began, run ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )
),
numbered AS (
    SELECT *, sum(opens::INT) OVER (
        PARTITION BY document, writer, source_system, source_table, source_column,
            target_system, target_table, target_column, kind, transform, expression
        ORDER BY began, run
    ) AS span
    FROM marked
)
SELECT source_system, source_table, source_column, target_system, target_table, target_column,
    kind, transform, expression, writer,
    document IS NOT NULL AS lasting,
    min(began) AS valid_from,
    max(coalesce(ended, 'infinity')) AS valid_to,
    max(seen) AS last_seen,
    first(run_id ORDER BY began, run) AS opened_by,
    last(run_id ORDER BY began, run) AS query_id
FROM numbered
GROUP BY source_system, source_table, source_column, target_system, target_table, target_column,
    kind, transform, expression, writer, document, span;

-- name: problems
SELECT DISTINCT problem, document IS NULL
FROM declared_resolved, unnest(problems) AS found(problem)
WHERE superseded IS NULL
ORDER BY ALL;

-- name: lifetimes
-- Time is cut wherever a declaration or a logged twin of an edge starts or ends. A piece that the log
-- covers is left out, and pieces that follow each other are joined again.
CREATE OR REPLACE TEMP TABLE declared_lifetimes AS
WITH spans AS (
    SELECT *, dense_rank() OVER (
        ORDER BY source_system, source_table, source_column, target_system, target_table, target_column,
            kind, transform, expression
    ) AS edge
    FROM declared_spans
),
identities AS (
    SELECT edge, source_system, source_table, source_column, target_system, target_table, target_column,
        kind, transform, expression, bool_or(lasting) AS by_person, min(since) AS first_seen
    FROM (
        SELECT *, min(valid_from) OVER (
            PARTITION BY source_system, source_table, source_column, target_system, target_table, target_column,
                kind, transform
        ) AS since
        FROM spans
    )
    GROUP BY ALL
),
-- An event that names tables alone says less than any logged edge between them.
twins AS (
    SELECT DISTINCT d.edge, e.valid_from, coalesce(e.valid_to, 'infinity') AS valid_to
    FROM identities AS d JOIN lake_edges AS e USING (source_system, source_table, target_system, target_table)
    WHERE d.source_column IS NULL AND d.target_column IS NULL AND NOT d.by_person
        OR d.source_column IS NOT DISTINCT FROM e.source_column
        AND d.target_column IS NOT DISTINCT FROM e.target_column
        AND d.kind = e.kind AND (d.kind = 'direct' OR coalesce(d.transform = e.transform, true))
),
cuts AS (
    SELECT edge, unnest([valid_from, valid_to]) AS cut FROM spans
    UNION
    SELECT edge, unnest([valid_from, valid_to]) FROM twins
),
pieces AS (SELECT edge, cut AS since, lead(cut) OVER (PARTITION BY edge ORDER BY cut) AS till FROM cuts),
shown AS (
    SELECT p.edge, since, till,
        bool_or(lasting) AS lasting,
        max(least(last_seen, till)) AS last_seen,
        first(opened_by ORDER BY valid_from DESC, writer) AS opened_by,
        first(query_id ORDER BY last_seen DESC, writer) AS query_id,
        first(writer ORDER BY last_seen DESC, writer) AS writer
    FROM pieces AS p JOIN spans AS s ON s.edge = p.edge AND s.valid_from <= since AND since < s.valid_to
    WHERE NOT EXISTS (FROM twins AS t WHERE t.edge = p.edge AND t.valid_from <= since AND since < t.valid_to)
    GROUP BY p.edge, since, till
),
marked AS (
    SELECT *, lag(till) OVER (PARTITION BY edge ORDER BY since) IS DISTINCT FROM since AS opens
    FROM shown
),
numbered AS (SELECT *, sum(opens::INT) OVER (PARTITION BY edge ORDER BY since) AS life FROM marked),
lives AS (
    SELECT edge,
        min(since) AS valid_from,
        nullif(max(till), 'infinity') AS valid_to,
        max(last_seen) AS last_seen,
        first(opened_by ORDER BY since) AS opened_by,
        last(lasting ORDER BY since) AS lasting,
        last(query_id ORDER BY since) AS query_id,
        last(writer ORDER BY since) AS writer
    FROM numbered
    GROUP BY edge, life
)
SELECT * EXCLUDE (edge, by_person) FROM identities JOIN lives USING (edge);

-- name: edges
SELECT *, 'declared' AS evidence FROM declared_lifetimes
UNION ALL BY NAME SELECT * EXCLUDE (system) FROM project_edges
ORDER BY ALL;

-- name: links
SELECT DISTINCT source_system, source_table, target_system, target_table FROM declared_lifetimes
UNION SELECT source_system, source_table, target_system, target_table FROM project_edges WHERE source_table IS NOT NULL
ORDER BY ALL;

-- name: doubts
-- The gaps: names that match nothing in the lake, or too much.
SELECT
    target_table AS table_name,
    target_column AS column_name,
    'unknown_name' AS reason,
    problem AS detail,
    list_sort(list_distinct(flatten(list(list_prepend(source_table, candidates))))) AS sources,
    bool_or(document IS NOT NULL) AS lasting,
    min(began) AS valid_from,
    max(seen) AS last_seen,
    max(writer) AS writer
FROM declared_resolved, unnest(problems) AS found(problem)
WHERE superseded IS NULL
GROUP BY ALL
UNION ALL BY NAME SELECT * EXCLUDE (system) FROM project_doubts
ORDER BY ALL;
