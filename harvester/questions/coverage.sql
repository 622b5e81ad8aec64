-- name: any_column
SELECT 1 FROM internal.listed_columns LIMIT 1;

-- name: tally
SELECT count(*) FILTER (state IN ('traced', 'origin')), count(*), count(*) FILTER (reason = 'catalog_outdated')
FROM coverage;

-- name: shares
WITH tables AS (
    SELECT
        system, table_name, owner, count(*) AS total, count(*) FILTER (end_to_end) AS end_to_end,
        count(*) FILTER (state = 'traced') AS traced, count(*) FILTER (state = 'origin') AS origin,
        count(*) FILTER (state = 'partial') AS partial, count(*) FILTER (state = 'missing') AS missing
    FROM states
    GROUP BY ALL
), levels AS (
    SELECT 'all' AS level, NULL AS in_system, NULL AS name, * FROM tables
    UNION ALL SELECT 'system', system, system, * FROM tables
    UNION ALL SELECT 'schema', system, nullif(regexp_replace(table_name, '\.?("[^"]*"|[^.]*)$', ''), ''), * FROM tables
    UNION ALL SELECT 'owner', NULL, owner, * FROM tables
)
SELECT
    level, in_system, name,
    sum(traced + origin) / sum(total) AS completeness, sum(end_to_end) / sum(total),
    sum(total), sum(traced), sum(origin), sum(partial), sum(missing)
FROM levels
GROUP BY level, in_system, name
ORDER BY completeness, in_system, name;

-- name: remedies
SELECT
    system, table_name, owner, reason, remedy, count(*) AS won, coalesce(sum(reads), 0) AS read,
    arg_min(detail, position), arg_min(query_id, position)
FROM states
LEFT JOIN recent_reads USING (system, table_name, column_name)
LEFT JOIN internal.reasons USING (reason)
WHERE reason IS NOT NULL
GROUP BY system, table_name, owner, reason, remedy
ORDER BY won DESC, read DESC, system, table_name, reason, owner;

-- name: other_gaps
-- A write to a listed table is in `remedies`, unless the table is an origin, and then it does not matter.
SELECT system, table_name, affects, reason, remedy, count(*) AS times, min(detail), max(query_id)
FROM gaps
ANTI JOIN internal.development_copies USING (system, table_name)
WHERE NOT stale AND (affects <> 'lineage' OR NOT EXISTS (
    FROM internal.listed_columns AS listed WHERE listed.system = gaps.system AND listed.table_name = gaps.table_name
))
GROUP BY system, table_name, affects, reason, remedy
ORDER BY affects <> 'source', affects, times DESC, system, table_name NULLS FIRST, reason;

-- name: columns
SELECT system, table_name, column_name, state, reason, remedy, end_to_end, owner
FROM states
LEFT JOIN internal.reasons USING (reason)
ORDER BY system, table_name, position;

-- name: states
-- Makes `states`: each catalog column with its state, its owner, and whether it is traced end to end.

CREATE OR REPLACE TEMP TABLE catalog AS
SELECT system, table_name, column_name, owner, tags, position, table_kind FROM catalog_columns WHERE copy_of IS NULL;

-- A path is made of the edges into a column. A filter or a join on the whole table is not part of one.
CREATE OR REPLACE TEMP VIEW path_edges AS
SELECT source_system, source_table, source_column, target_system, target_table, target_column
FROM store.edges
WHERE alive(valid_from, valid_to) AND kind IN ('direct', 'indirect') AND target_column IS NOT NULL
    AND NOT internal.is_location(source_table);

-- Paths also pass through columns that no catalog lists. A null column is a table whose rows are counted.
CREATE OR REPLACE TEMP TABLE path_columns AS
SELECT system, table_name, column_name FROM catalog
UNION
SELECT source_system, source_table, source_column FROM path_edges
UNION
SELECT target_system, target_table, target_column FROM path_edges;

CREATE OR REPLACE TEMP TABLE path_nodes AS
SELECT (row_number() OVER ())::INTEGER AS id, * FROM internal.states_of('path_columns');

-- An origin ends every path that reaches it.
CREATE OR REPLACE TEMP TABLE path_steps AS
SELECT source.id AS source, target.id AS target
FROM path_edges
JOIN path_nodes AS source
    ON source.system = source_system AND source.table_name = source_table
    AND source.column_name IS NOT DISTINCT FROM source_column
JOIN path_nodes AS target
    ON target.system = target_system AND target.table_name = target_table AND target.column_name = target_column
WHERE target.state <> 'origin';

CREATE OR REPLACE TEMP TABLE states AS
WITH RECURSIVE
-- What some path leads to from an origin or a constant. This leaves out cycles that nothing feeds.
feeds AS MATERIALIZED (
    FROM path_steps
    UNION ALL
    SELECT part.id, whole.id
    FROM path_nodes AS part JOIN (FROM path_nodes WHERE column_name IS NULL) AS whole USING (system, table_name)
),
fed AS (
    SELECT id FROM path_nodes
    WHERE state = 'origin' OR (state = 'traced' AND (sourceless OR id NOT IN (SELECT target FROM path_steps)))
    UNION
    SELECT target FROM feeds JOIN fed ON source = id
),
-- What some path leads to from a column that falls short.
unsure AS (
    SELECT id FROM path_nodes
    WHERE (state IN ('partial', 'missing') AND column_name IS NOT NULL) OR id NOT IN (FROM fed)
    UNION
    SELECT target FROM path_steps JOIN unsure ON source = id
)
SELECT n.* EXCLUDE (id, sourceless), owner, position, id NOT IN (FROM unsure) AS end_to_end
FROM catalog
JOIN path_nodes AS n USING (system, table_name, column_name);

DROP TABLE path_steps;
DROP TABLE path_nodes;
DROP TABLE path_columns;

-- How many statements read each column in the log's last 30 days. `unsure` reads have a gap.
CREATE OR REPLACE TEMP TABLE recent_reads AS
WITH times AS (
    SELECT system, reading_id, count(*) AS reads
    FROM internal.run_readings
    LEFT JOIN store.systems USING (system)
    WHERE log_to IS NULL OR effective_at > least(log_to, as_of()) - to_hours(30 * 24)
    GROUP BY ALL
)
SELECT
    system, table_name, column_name,
    coalesce(sum(reads) FILTER (reason IS NULL), 0)::BIGINT AS reads, bool_or(reason IS NOT NULL) AS unsure
FROM times
JOIN store.readings USING (reading_id)
GROUP BY ALL;
