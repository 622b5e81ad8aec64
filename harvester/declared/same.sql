-- name: shares_locations
SELECT coalesce(bool_or(contains(source_table, $url)) AND bool_or(contains(target_table, $url)), false)
    OR EXISTS (FROM {lives} WHERE location IS NOT NULL)
FROM {links};

-- name: homes
-- Where each table and stage keeps its files, and when. A path that is no URL holds only in `place_system`.
CREATE OR REPLACE TEMP TABLE declared_homes AS
WITH seen AS (
    SELECT system, table_name, system AS place_system, location, first_seen, last_seen FROM lake_locations
    UNION ALL
    SELECT target_system, target_table, source_system, source_table, min(began), max(seen)
    FROM declared_resolved WHERE kind = 'location' GROUP BY ALL
),
gone AS (
    SELECT system, table_name, max(changed_at) AS gone_at FROM lake_changes
    WHERE change IN ('table_dropped', 'table_renamed') AND undone_at IS NULL GROUP BY ALL
),
stated AS (
    -- As with a catalog, the first that is seen stands for all earlier time.
    SELECT system, table_name, place_system, location, first_seen, last_seen,
        if(first_seen = min(first_seen) OVER (PARTITION BY system, table_name), '-infinity', first_seen) AS since,
        coalesce(gone_at, 'infinity') AS till
    FROM seen LEFT JOIN gone USING (system, table_name)
    UNION ALL
    SELECT system, table_name, system, location, valid_from, valid_from, valid_from, coalesce(valid_to, 'infinity')
    FROM lake_lives WHERE location IS NOT NULL AND scratch IS NOT TRUE
),
moves AS (
    SELECT system, table_name, rtrim(location, '/') AS folder, unnest([min(first_seen), max(last_seen)]) AS seen_at
    FROM stated GROUP BY system, table_name, folder
),
periods AS (
    SELECT s.system, s.table_name, place_system, location, since, least(till, min(seen_at)) AS till
    FROM stated AS s
    LEFT JOIN moves AS m ON (m.system, m.table_name) = (s.system, s.table_name)
        AND folder <> rtrim(location, '/') AND seen_at > last_seen
    GROUP BY s.system, s.table_name, place_system, location, since, s.till
)
SELECT *, row_number() OVER (ORDER BY system, table_name, place_system, location, since, till) AS home
FROM (
    FROM periods WHERE since < till
    -- A star stands for many folders. They are one table's only if a name follows it that no other table has.
    QUALIFY '*' NOT IN location OR table_name[1] = '@' OR NOT regexp_matches(location, '\*[^/]*/*$')
        AND count(DISTINCT (system, table_name)) OVER (PARTITION BY location) = 1
);

-- name: through_stages
-- A stage is one node whatever path follows it. So each edge at a stage is repeated at the folder that its
-- statements name: joining the stage itself would join all of its folders.
INSERT INTO declared_spans BY NAME
WITH staged AS (
    SELECT e.* REPLACE (coalesce(e.last_seen, a.last_seen) AS last_seen), h.location, h.since, h.till, ends.*
    FROM lake_edges AS e
    LEFT JOIN {activity} AS a ON a.system = e.system AND a.activity_id = e.activity_id,
    (VALUES (true, e.source_table, e.target_table), (false, e.target_table, e.source_table)) AS ends(loads, stage, other)
    JOIN declared_homes AS h ON h.table_name = stage AND stage[1] = '@'
    WHERE h.system = e.system AND other IS NOT NULL
),
paths AS (
    SELECT shape_id, unnest(regexp_extract(template, '@(?:[^\s/]*\.)?"?([^\s/.",;)'']+)"?(/[^\s,;)'']*)?', ['name', 'path']))
    FROM {shapes} WHERE role = 'write' AND '@' IN template
),
ran AS (SELECT system, query_id, effective_at, name, path FROM {runs} JOIN paths USING (shape_id)),
uses AS (SELECT DISTINCT system, name, path, targets, reading_id FROM ran JOIN {outcomes} USING (system, query_id, effective_at)),
touched AS (
    SELECT system, name, path, true AS loads, unnest(targets) AS other FROM uses
    UNION SELECT system, name, path, false, table_name FROM uses JOIN {readings} USING (reading_id)
    UNION SELECT system, name, path, loads, other FROM ran JOIN (SELECT system, opened_by AS query_id, loads, other FROM staged) USING (system, query_id)
),
placed AS (
    SELECT s.*, if(coalesce(path, '/') IN ('', '/'), location, rtrim(location, '/') || path) AS folder
    FROM staged AS s LEFT JOIN touched AS t
        ON (t.system, t.loads, t.other) = (s.system, s.loads, s.other)
        AND ends_with(lower(replace(stage[2:], '"', '')), lower(name))
    WHERE valid_from < till AND (lasting OR last_seen >= since)
)
SELECT DISTINCT
    source_system, if(loads, folder, source_table) AS source_table, source_column,
    target_system, if(loads, target_table, folder) AS target_table, target_column,
    kind, transform, expression, 'same_as' AS writer, lasting, last_seen, opened_by, opened_by AS query_id,
    greatest(valid_from, since) AS valid_from,
    -- What was loaded stays, though the stage is dropped or moved.
    least(coalesce(valid_to, 'infinity'), if(lasting OR last_seen >= till, till, NULL)) AS valid_to
FROM placed;

-- name: locations
-- A row for each location that is read, and another if it is written. The same for each table that has one.
WITH pairs AS (
    SELECT source_system, source_table, target_system, target_table FROM lake_links
    UNION ALL
    SELECT source_system, source_table, target_system, target_table FROM declared_spans
),
ends AS (
    SELECT source_system AS system, source_table AS name, false AS written FROM pairs
    UNION
    SELECT target_system, target_table, true FROM pairs
),
fed AS (
    SELECT system, table_name, bool_or(NOT is_own) AS is_filled
    FROM (
        SELECT system, table_name, source_table, bool_or(starts_with(source_table || '/', rtrim(location, '/') || '/')) AS is_own
        FROM pairs JOIN declared_homes ON system = target_system AND table_name = target_table
        GROUP BY ALL
    )
    GROUP BY ALL
),
external AS (
    SELECT system, table_name FROM lake_lives WHERE kind = 'external'
    UNION SELECT system, table_name FROM lake_listings WHERE kind = 'external'
)
SELECT system, name, system, name, written, NULL, true FROM ends WHERE regexp_matches(name, $location)
UNION ALL
SELECT system, table_name, place_system, location, written, home, is_filled
FROM declared_homes LEFT JOIN fed USING (system, table_name), (VALUES (true), (false)) AS _(written)
-- An external table only shows its files, until something fills it.
WHERE table_name[1] <> '@' AND if(
    (system, table_name) IN (FROM external), if(written, is_filled, is_filled IS NULL), true
);

-- name: add
-- Two things have been the same for as long as either is known, but a table only while it is at its location.
INSERT INTO declared_spans BY NAME
WITH dated AS (
    SELECT source_system, source_table, target_system, target_table, valid_from FROM lake_edges
    UNION ALL
    SELECT source_system, source_table, target_system, target_table, valid_from FROM declared_spans
),
known_since AS (
    SELECT system, table_name, min(since) AS since
    FROM (
        SELECT source_system AS system, source_table AS table_name, valid_from AS since FROM dated
        UNION ALL SELECT target_system, target_table, valid_from FROM dated
        UNION ALL SELECT system, table_name, observed_at FROM lake_listings
        UNION ALL SELECT system, table_name, valid_from FROM lake_lives
    )
    WHERE isfinite(since)
    GROUP BY ALL
),
joins AS (
    SELECT p.* EXCLUDE (source_home, target_home),
        source_home IS NOT NULL AND target_home IS NULL AS shows_files,
        'direct' AS kind,
        'identity' AS transform,
        'same_as' AS writer,
        true AS lasting,
        greatest(coalesce(least(s.since, t.since), 'epoch'), one.since, other.since) AS valid_from,
        least('infinity', one.till, other.till) AS valid_to,
        greatest(s.since, t.since) AS last_seen
    FROM declared_pairs AS p
    LEFT JOIN known_since AS s ON s.system = p.source_system AND s.table_name = p.source_table
    LEFT JOIN known_since AS t ON t.system = p.target_system AND t.table_name = p.target_table
    LEFT JOIN declared_homes AS one ON one.home = source_home
    LEFT JOIN declared_homes AS other ON other.home = target_home
    -- Events that we exported bring their joins along, which makes both sides look written.
    ANTI JOIN declared_spans AS back
        ON (back.source_system, back.source_table, back.target_system, back.target_table)
        = (p.target_system, p.target_table, p.source_system, p.source_table)
        AND source_home IS NULL AND target_home IS NULL
    WHERE valid_from < valid_to
),
-- Where a folder also feeds its table, an edge back would make each column a source of all the others.
-- So the table goes straight to the folder's other readers.
circling AS (
    FROM joins WHERE shows_files AND (target_system, target_table, source_system, source_table) IN (
        SELECT (source_system, source_table, target_system, target_table) FROM (FROM dated UNION ALL BY NAME FROM joins)
    )
)
SELECT * EXCLUDE (shows_files) FROM (FROM joins EXCEPT FROM circling)
UNION ALL BY NAME
SELECT c.source_system, c.source_table, e.target_system, e.target_table, e.target_column, e.kind, e.transform,
    e.expression, c.writer, c.lasting, c.last_seen,
    greatest(c.valid_from, e.valid_from) AS valid_from, least(c.valid_to, e.valid_to) AS valid_to
FROM circling AS c JOIN (FROM lake_edges UNION ALL BY NAME FROM declared_spans) AS e
    ON (e.source_system, e.source_table) = (c.target_system, c.target_table)
WHERE (e.target_system, e.target_table) <> (c.source_system, c.source_table)
    AND greatest(c.valid_from, e.valid_from) < least(c.valid_to, e.valid_to);
