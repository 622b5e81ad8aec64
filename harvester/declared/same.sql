-- name: shares_locations
SELECT coalesce(bool_or(contains(source_table, $url)) AND bool_or(contains(target_table, $url)), false) FROM lake_links;

-- name: locations
-- A row for each location that is read, and another if it is written.
WITH pairs AS (
    SELECT source_system, source_table, target_system, target_table FROM lake_links
    UNION ALL
    SELECT source_system, source_table, target_system, target_table FROM declared_spans
)
SELECT DISTINCT *
FROM (
    SELECT source_system, source_table AS location, false FROM pairs
    UNION ALL
    SELECT target_system, target_table, true FROM pairs
)
WHERE regexp_matches(location, $location);

-- name: add
-- Two things have been the same for as long as either is known.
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
)
SELECT p.*,
    'direct' AS kind,
    'identity' AS transform,
    'same_as' AS writer,
    true AS lasting,
    coalesce(least(s.since, t.since), 'epoch') AS valid_from,
    'infinity'::TIMESTAMPTZ AS valid_to,
    greatest(s.since, t.since) AS last_seen
FROM declared_pairs AS p
LEFT JOIN known_since AS s ON s.system = p.source_system AND s.table_name = p.source_table
LEFT JOIN known_since AS t ON t.system = p.target_system AND t.table_name = p.target_table
-- Events that we exported bring their joins along, which makes both sides look written.
ANTI JOIN declared_spans AS back
    ON (back.source_system, back.source_table, back.target_system, back.target_table)
    = (p.target_system, p.target_table, p.source_system, p.source_table);
