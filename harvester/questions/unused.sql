-- name: logs
-- Retention may have removed the reads of a log's start.
SELECT system, greatest(log_from, reads_before), since, until, (
    SELECT list(DISTINCT date_trunc('day', effective_at) ORDER BY date_trunc('day', effective_at)) FROM store.runs AS r
    WHERE r.system = period.system AND origin = 'log' AND effective_at > since AND effective_at <= until
)
FROM internal.periods($days) AS period JOIN store.systems USING (system) LEFT JOIN store.expiries USING (system)
ORDER BY system;

-- name: prepare
CREATE OR REPLACE TEMP TABLE periods AS FROM internal.periods({days});
CREATE OR REPLACE TEMP TABLE work AS FROM internal.work({days});

-- The tables that exist. A partition or a synonym is only another name for one.
CREATE OR REPLACE TEMP TABLE existing AS
SELECT system, table_name, NULL::VARCHAR AS column_name, coalesce(arg_min(kind, standing), 'table') AS kind,
    internal.dotted(table_name) AS spelt
FROM (
    SELECT system, table_name, kind, 1 AS standing FROM store.lives WHERE alive(valid_from, valid_to) AND scratch IS NOT TRUE
    UNION ALL
    SELECT system, table_name, kind, if(kind = 'table', 2, 0) FROM internal.catalog_tables
    UNION ALL
    SELECT DISTINCT system, target_table, NULL, 3 FROM store.edges WHERE alive(valid_from, valid_to) AND system = target_system
)
SEMI JOIN periods USING (system)
WHERE NOT internal.is_location(table_name)
GROUP BY system, table_name
HAVING NOT bool_or(kind IN ('pipe', 'partition', 'synonym')) IS TRUE;

-- What ran, but for dbt's tests. `serves` is empty where the rows went to whoever asked.
CREATE OR REPLACE TEMP TABLE statements AS
WITH judged AS (
    -- A scratch table that its session goes on to query may be there for that.
    SELECT system, query_id, targets, if(targets = [] AND writer IS NULL AND bool_or(outcome = 'read') OVER (
        PARTITION BY system, job ORDER BY effective_at RANGE BETWEEN CURRENT ROW AND INTERVAL 12 HOURS FOLLOWING
    ), [], serves) AS serves
    FROM work
), ran AS (
    SELECT r.system, r.shape_id, read.reading_id, coalesce(serves, []) AS serves,
        coalesce(targets, []) = [] AND r.writer IS NULL AS is_loose, max(r.query_id) AS query_id
    FROM internal.runs AS r
    JOIN periods USING (system)
    LEFT JOIN internal.run_readings AS read USING (system, query_id)
    LEFT JOIN judged USING (system, query_id)
    ANTI JOIN (SELECT system, parent_id AS query_id FROM store.runs WHERE parent_id <> query_id) USING (system, query_id)
    WHERE if(origin = 'log', r.effective_at > since, (r.system, r.query_id) NOT IN (
            SELECT (system, query_id) FROM store.outcomes WHERE outcome <> 'read' AND (origin = 'declared' OR len(targets) > 0)
        ))
        AND NOT regexp_matches(concat(r.writer), '^(unit_)?test\.')
        AND NOT (status = 'failed' AND regexp_matches(concat(r.writer), '^(model|snapshot)\.') AND coalesce(serves, []) = [])
    GROUP BY ALL
    UNION ALL
    -- A definition needs all that it names, whenever it was made.
    SELECT system, shape_id, NULL, [target_table], false, query_id
    FROM (SELECT DISTINCT system, target_table, query_id FROM internal.current_edges WHERE lasting)
    JOIN store.runs USING (system, query_id)
    WHERE origin IN ('log', 'catalog')
)
SELECT
    row_number() OVER () AS number, system, query_id, reading_id, is_loose,
    if(role IN ('read', 'write'), lower(regexp_replace(template, '["`\[\]]', '', 'g')), '') AS text,
    if(regexp_matches(text, ';[\s(]*(select|with)\b|\breturning\b'), [], serves) AS serves
FROM ran JOIN store.shapes USING (shape_id);

-- name: tables
WITH born AS (
    SELECT system, table_name, min(coalesce(valid_from, '-infinity')) AS born FROM store.lives GROUP BY ALL
), tagged AS (
    SELECT system, table_name, min(lower(tag)) AS tag
    FROM (
        SELECT system, table_name, unnest(tags) AS tag FROM internal.catalog_tables
        UNION ALL
        SELECT system, table_name, value FROM internal.labels_of('existing') WHERE kind = 'tag'
    )
    WHERE lower(tag) IN ('shared', 'keep')
    GROUP BY ALL
)
SELECT
    system, table_name, kind, coalesce(writes, 0), last_write, writer, seconds, bytes_scanned, bytes_billed, credits, cost,
    size_bytes, size_bytes * per_byte_stored,
    CASE
        WHEN tag IS NOT NULL THEN tag
        WHEN born > greatest(since + INTERVAL 24 HOURS, until - to_hours(7 * 24)) THEN 'new'
    END
FROM existing
JOIN periods USING (system)
LEFT JOIN internal.writes_of('work') USING (system, table_name)
LEFT JOIN internal.sizes USING (system, table_name)
LEFT JOIN born USING (system, table_name)
LEFT JOIN tagged USING (system, table_name), internal.prices;

-- name: edges
-- The place that needs, and the one that is needed. Only a BI node's places have columns. Old edges count while
-- they last, since a job may run once a year.
WITH lasted AS (
    SELECT DISTINCT e.system, source_system, source_table, source_column, target_system, target_table, target_column,
        source_column IS NULL AND kind = 'direct' AND transform IS DISTINCT FROM 'aggregation' AS is_any_column
    FROM store.edges AS e LEFT JOIN periods ON periods.system = source_system
    WHERE source_table IS NOT NULL AND valid_from <= as_of() AND coalesce(valid_to > coalesce(since, as_of()), true)
), bi AS (
    SELECT DISTINCT system FROM store.nodes
), renamed AS (
    SELECT system, coalesce(before, table_name) AS before, after FROM store.changes JOIN periods USING (system)
    WHERE change = 'table_renamed' AND changed_at > since
), sources AS (
    SELECT source_system AS system, source_table AS name FROM lasted
    UNION SELECT system, table_name FROM periods, (SELECT DISTINCT table_name FROM store.readings)
)
SELECT DISTINCT
    target_system, target_table, if(target_system IN (FROM bi), target_column, NULL),
    source_system, source_table, if(source_system IN (FROM bi), source_column, NULL)
FROM lasted
UNION ALL
SELECT target_system, target_table, if(target_system IN (FROM bi), target_column, NULL), source_system, source_table, column_name
FROM lasted JOIN store.nodes ON nodes.system = source_system AND table_name = source_table WHERE is_any_column
UNION ALL
-- A field has its node's rows.
SELECT system, table_name, column_name, system, table_name, NULL FROM store.nodes WHERE column_name IS NOT NULL
UNION ALL
SELECT system, before, NULL, system, after, NULL FROM renamed
UNION ALL
-- A project that was compiled for development names the copy, and means production's table.
SELECT target_system, target_table, if(target_system IN (FROM bi), target_column, NULL), source_system, copy_of, NULL
FROM lasted JOIN internal.development_copies AS copy ON copy.system = source_system AND table_name = source_table
WHERE lasted.system = '(declared)'
UNION ALL
-- A wildcard stands for the tables that it matches.
SELECT system, name, NULL, system, table_name, NULL
FROM (FROM sources WHERE '*' IN name) JOIN existing USING (system) WHERE spelt GLOB internal.dotted(name)
UNION ALL
-- Whoever reads a table's folder, a part of it, or the one above, uses the table.
SELECT sources.system, name, NULL, kept.system, table_name, NULL
FROM (SELECT *, rtrim(split_part(name, '*', 1), '/') || '/' AS folder FROM sources WHERE internal.is_location(name)) AS sources
JOIN (
    SELECT system, table_name, rtrim(location, '/') || '/' AS home FROM store.lives WHERE alive(valid_from, valid_to)
    UNION SELECT system, table_name, rtrim(location, '/') || '/' FROM store.locations
) AS kept ON starts_with(folder, home) OR (starts_with(home, folder) AND NOT regexp_full_match(folder, '\w+://[^/]*/'));

-- name: ends
-- What is needed by something that no statement shows: charts, files, other systems and routines.
SELECT DISTINCT system, table_name, column_name FROM store.nodes
WHERE alive(valid_from, valid_to) AND (system, table_name) IN (SELECT (system, table_name) FROM store.nodes WHERE kind IN ('dashboard', 'chart'))
UNION
SELECT target_system, target_table, NULL FROM internal.edges LEFT JOIN periods USING (system)
WHERE internal.is_location(target_table) AND coalesce(lasting OR last_seen > since, true)
UNION
SELECT system, table_name, NULL FROM internal.doubts LEFT JOIN periods USING (system)
WHERE internal.is_location(table_name) AND coalesce(lasting OR last_seen > since, true)
UNION
SELECT target_system, target_table, NULL FROM store.links
WHERE target_system NOT IN (SELECT system FROM periods)
    AND (target_system, target_table) NOT IN (SELECT (system, table_name) FROM store.nodes)
UNION
SELECT system, readings.table_name, NULL
FROM store.routines JOIN store.readings USING (reading_id) LEFT JOIN periods USING (system)
WHERE valid_from <= as_of() AND coalesce(valid_to > since, true) AND readings.table_name IS NOT NULL;

-- name: reads
-- A table, the one that it was read for or null for a use, and whether it is only named in a way that may mean it.
-- A name that no query resolved may stand in an unused CTE, a failed query, or lack its schema.
WITH resolved AS MATERIALIZED (
    SELECT DISTINCT number, system, table_name, serves, is_loose
    FROM statements JOIN store.readings USING (reading_id) WHERE table_name IS NOT NULL
), served AS (
    SELECT number, system, unnest(serves) AS table_name FROM statements
), settled AS (
    SELECT number, spelt, internal.last_part(spelt) AS last
    FROM (
        SELECT number, system, table_name FROM resolved
        UNION FROM served
        -- A view's definition has no reading.
        UNION SELECT number, source_system, source_table
        FROM served JOIN store.links ON target_system = served.system AND target_table = table_name
    )
    JOIN existing USING (system, table_name)
), named AS (
    SELECT number, system, serves, '.' || name AS name
    FROM (
        SELECT *, regexp_extract_all(text, '([\w$]+)\s+as\s*\(', 1) AS ctes,
            unnest(list_distinct(regexp_extract_all(text, '\b(?:from|join|using)\s+([\pL\d_$][\pL\d_$.*-]*)', 1))) AS name
        FROM statements
    )
    WHERE NOT list_contains(ctes, name)
    UNION ALL
    SELECT number, system, serves, internal.dotted(table_name) FROM resolved ANTI JOIN existing USING (system, table_name)
    UNION ALL
    SELECT NULL, system, [], internal.dotted(table_name) FROM store.tallies JOIN periods USING (system)
    WHERE kind = 'read' AND ended_at > since AND started_at <= as_of()
    UNION ALL
    SELECT NULL, system, [], internal.dotted(source_table) FROM store.declarations AS event, periods
    WHERE document IS NULL AND effective_at > since AND effective_at <= as_of() AND source_table IS NOT NULL
        AND NOT EXISTS (
            FROM store.declarations AS output
            WHERE output.target_table IS NOT NULL AND output.writer = event.writer AND output.run_id = event.run_id
        )
), open AS MATERIALIZED (
    SELECT DISTINCT system, serves, name, internal.last_part(name) AS last
    FROM named ANTI JOIN settled
        ON settled.number = named.number AND settled.last = internal.last_part(name) AND ends_with(spelt, name)
), found AS (
    -- A scratch table's sources are for the next write only if they reach it, or a view.
    SELECT system, table_name, false AS is_guess, if(is_loose AND serves <> [] AND NOT EXISTS (
        FROM store.links WHERE source_table = table_name
            AND (list_contains(serves, target_table) OR target_table IN (SELECT table_name FROM existing WHERE kind = 'view'))
    ), [], serves) AS serves
    FROM resolved
    UNION ALL
    SELECT open.system, table_name, true, serves
    FROM open JOIN existing ON existing.system = open.system AND internal.last_part(spelt) = last
        AND (ends_with(spelt, name) OR ends_with(name, spelt))
    UNION ALL
    SELECT system, table_name, true, serves
    FROM (FROM open WHERE '*' IN name) JOIN existing USING (system) WHERE spelt GLOB '*' || name
)
SELECT DISTINCT system, table_name, unnest(if(serves = [], [NULL], serves)), is_guess FROM found ORDER BY ALL;

-- name: gaps
-- As `Gap`; then the tables that it could hide; its statement's text, and whether that is whole; the only database
-- that it can read; and whether it is excused from sparing every table. A write may be a monthly or a quarterly job,
-- so its gap counts until it is stale. Before the period, one with no table spares only what its statement names.
WITH found AS (
    SELECT system, table_name, column_name, reason, detail, query_id, 'lineage' AS affects,
        -- Of a BI project's gaps that could come from anywhere, only one of a kind says so.
        if(sources = [] AND system = '(declared)' AND bool_or(sources IS NULL) OVER (PARTITION BY system, writer, reason),
            NULL, sources) AS sources,
        NOT coalesce(lasting OR last_seen > if(table_name IS NULL, since, least(since, stale_before)), true) AS is_old
    FROM internal.doubts AS gap LEFT JOIN periods USING (system) LEFT JOIN internal.horizons USING (system)
    WHERE valid_from <= as_of() AND coalesce(valid_to > coalesce(since, as_of()), true)
        AND (table_name IS NOT NULL OR NOT is_old OR last_seen > stale_before)
        AND (gap.system, concat(query_id)) NOT IN (SELECT (system, query_id) FROM work WHERE regexp_matches(writer, '^(unit_)?test\.'))
        AND NOT (reason IN ('sources_unknown', 'unlogged_write') AND (gap.system, concat(table_name)) IN (
            SELECT (system, table_name) FROM internal.labels_of('existing') WHERE kind = 'origin'
        ))
    UNION
    -- What a write reads unseen is needed only by its targets.
    SELECT system, unnest(if(is_use, [NULL], serves)), NULL, reason, detail, query_id, if(is_use, 'reads', 'lineage'), NULL, false
    FROM (SELECT *, is_loose OR serves = [] AS is_use FROM statements) JOIN store.readings USING (reading_id)
    WHERE reason IS NOT NULL AND table_name IS NULL
), untargeted AS (
    -- Not a single statement whose gap is in its reading, and so is found above.
    SELECT DISTINCT system, shape_id FROM work JOIN store.shapes USING (shape_id)
    WHERE outcome = 'not_understood' AND targets = [] AND (regexp_matches(template, ';\s*\S')
        OR concat(reading_id) NOT IN (SELECT reading_id FROM store.readings WHERE reason IS NOT NULL AND table_name IS NULL))
), behind AS (
    SELECT found.*, shape_id, origin = 'log' AS is_logged FROM found LEFT JOIN store.runs USING (system, query_id)
    UNION
    -- Alike gaps with no table are stored as one, with the last query. Any of these may be another.
    SELECT found.*, shape_id, true FROM found JOIN untargeted USING (system) JOIN store.shapes USING (shape_id)
    WHERE table_name IS NULL AND affects = 'lineage' AND sources IS NULL AND CASE
        WHEN problem IS NOT NULL OR reason IN ('text_cut_off', 'text_hidden') THEN problem = reason
        WHEN reason = 'dynamic_sql' THEN regexp_matches(template, '(?i)\b(identifier|table)\s*\(|\bexec|\b(call|do)\b')
        ELSE true
    END
    UNION
    -- So are those of one table.
    SELECT found.*, shape_id, origin = 'log'
    FROM found
    JOIN (SELECT system, query_id, unnest(targets) AS table_name FROM store.outcomes WHERE outcome = 'not_understood') AS other
        USING (system, table_name)
    JOIN store.runs ON (runs.system, runs.query_id) = (found.system, other.query_id)
    WHERE reason = 'not_understood' AND sources IS NULL AND effective_at <= as_of()
        AND shape_id IN (SELECT shape_id FROM store.shapes WHERE problem IS NULL AND template <> '')
)
SELECT DISTINCT
    behind.* EXCLUDE (is_old, shape_id, is_logged),
    CASE reason WHEN 'unknown_name' THEN detail WHEN 'procedure_call' THEN NULL ELSE nullif(template, '') END, problem IS NULL,
    if(dialect = 'postgres' AND is_logged, "database", NULL),
    is_old OR (behind.system, concat(table_name)) IN (
        SELECT (target_system, target_table) FROM store.edges
        WHERE system = '(declared)' AND alive(valid_from, valid_to) AND lasting AND writer <> 'same_as'
    )
FROM behind LEFT JOIN store.shapes USING (shape_id)
UNION ALL
SELECT system, table_name, NULL, reason, detail, NULL, 'source', NULL, NULL, true, NULL,
    reason = 'history_lost' AND try_cast(regexp_extract(detail, ' to ([\d-]{10})', 1) AS DATE) < since::DATE
FROM store.source_gaps LEFT JOIN periods USING (system) WHERE alive(valid_from, NULL)
ORDER BY ALL;

-- name: unwritten
-- Nothing says where their rows come from.
SELECT system, table_name, kind FROM existing
ANTI JOIN (SELECT target_system AS system, target_table AS table_name FROM store.edges WHERE alive(valid_from, valid_to))
    USING (system, table_name)
ANTI JOIN internal.doubts USING (system, table_name)
ANTI JOIN (FROM internal.labels_of('existing') WHERE kind = 'origin') USING (system, table_name)
ORDER BY ALL;

-- name: shares
SELECT DISTINCT system, lower(regexp_replace(template, '["`]', '', 'g')) AS text
FROM (FROM store.shapes WHERE regexp_matches(template, '(?i)\b(share|datashare|publication|database\s+role)\b'))
JOIN internal.runs USING (shape_id)
WHERE status = 'success' AND regexp_matches(text, '\bto\s+(share|database\s+role)\b|\b(alter|create)\s+(share|datashare|publication)\b');

-- name: policies
-- The warehouse reads what these name on others' behalf, with no query in the log. A policy is ON the table that it guards.
SELECT DISTINCT system, regexp_replace(template, '(?i)(\bpolicy\s+\S+\s+)on\s+\S+', '\1')
FROM (FROM store.shapes WHERE regexp_matches(template, '(?i)^\s*(create|alter)\s+(\w+\s+){0,4}(policy|alert|search\s+service|semantic\s+view)\s'))
JOIN internal.runs USING (shape_id)
WHERE status IS DISTINCT FROM 'failed';

-- name: ties
-- A table that needs another though no rows come from it, each as its statement spells it: by a foreign key, a trigger,
-- or taking the other's place, as in a load that ends with a swap.
WITH ran AS (
    SELECT system, template, bool_or(effective_at > since OR (system, query_id) IN (
        SELECT (system, query_id) FROM store.routines WHERE alive(valid_from, valid_to)
    )) AS is_recent
    FROM (FROM store.shapes WHERE regexp_matches(template, '(?i)\b(swap\s+with|rename\s+to|references)\s'))
    JOIN store.runs USING (shape_id) JOIN periods USING (system)
    WHERE status IS DISTINCT FROM 'failed' AND effective_at <= as_of()
    GROUP BY ALL
), ddl AS (
    SELECT system, regexp_extract(text, '(?i)\btable\s+(?:(?:if|not|exists|only)\s+)*((?:"[^"]*"|[^\s(])+)', 1) AS subject,
        regexp_extract_all(text, '(?i)\b(?:swap\s+with|rename\s+to)\s+((?:"[^"]*"|[^\s,])+)', 1) AS places,
        regexp_extract_all(text, '(?i)\breferences\s+((?:"[^"]*"|[^\s(),])+)', 1) AS keys,
        regexp_matches(text, '(?i)\bswap\s') AS is_swap, is_recent
    FROM (SELECT *, unnest(string_split(template, ';')) AS text FROM ran)
)
SELECT system, subject, unnest(keys || if(is_swap AND is_recent, places, [])) FROM ddl
UNION
SELECT system, unnest(places), subject FROM ddl WHERE is_recent
UNION
-- Without its trigger's target, each write to a table fails.
SELECT system, table_name, unnest(writes) FROM store.routines WHERE table_name IS NOT NULL AND alive(valid_from, valid_to)
ORDER BY ALL;

-- name: currency
SELECT currency FROM internal.prices;
