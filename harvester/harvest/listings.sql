-- name: listed
CREATE OR REPLACE TABLE listed AS
WITH named AS (
    -- As `names.join` does it.
    SELECT *, concat_ws('.', {parts}) AS joined,
        if(regexp_matches(joined, $location) AND joined[1] NOT IN ('@', '"'), regexp_replace(joined, '^[^.]*', '"\0"'), joined)
            AS table_name
    FROM (SELECT * REPLACE (coalesce(database, $database) AS database, coalesce(schema, $schema) AS schema) FROM catalog)
    WHERE "table" IS NOT NULL
), columns AS (
    SELECT table_name, list(
        {{'name': "column", 'data_type': data_type, 'tags': nullif(list_sort(column_tags), [])}}
        ORDER BY position, place
    ) AS columns, nullif(list_sort(flatten(list(list_transform(
        field_tags, lambda t: {{'column_name': "column", 'field': t.field, 'tag': t.tag}}
    )))), []) AS field_tags
    FROM (FROM named WHERE "column" IS NOT NULL QUALIFY place = max(place) OVER (PARTITION BY table_name, "column"))
    GROUP BY table_name
), tables AS (
    SELECT
        table_name, max(database) AS database, max(schema) AS schema, coalesce(max(kind), 'table') AS kind,
        max(owner) AS owner, nullif(list_sort(max(table_tags)), []) AS tags, max(place) FILTER (is_defined) AS defined_in,
        max(problem) AS problem, max(hints) AS hints,
        max(defined_at) AS defined_at, max(row_count) AS row_count, max(last_altered) AS last_altered,
        max(size_bytes) AS size_bytes,
        nullif(list_sort(list_filter(
            list_append(
                list(DISTINCT {{'column_name': "column", 'description': description}}) FILTER (description <> ''),
                {{'column_name': NULL::VARCHAR, 'description': max(table_description)}}
            ),
            lambda given: given.description <> ''
        )), []) AS descriptions
    FROM named GROUP BY table_name
)
FROM tables LEFT JOIN columns USING (table_name);

-- name: fold_shards
-- The newest shard stands for the family. A dated backup beside its undated table is no shard.
CREATE OR REPLACE TABLE listed AS
WITH stems AS (
    SELECT *, nullif(regexp_extract(table_name, $shard, 1), '') AS stem FROM listed
), families AS (
    SELECT *, if(
        kind <> 'clone' AND regexp_replace(stem, $backup, '') NOT IN (SELECT table_name FROM listed),
        stem || '*', table_name
    ) AS family
    FROM stems
)
SELECT * EXCLUDE (stem, family) REPLACE (family AS table_name, (sum(size_bytes) OVER (PARTITION BY family))::BIGINT AS size_bytes)
FROM families
QUALIFY row_number() OVER (PARTITION BY family ORDER BY families.table_name DESC) = 1;

-- name: definitions
SELECT table_name AS query_id, defined_in, database, schema, problem, hints
FROM listed WHERE defined_in IS NOT NULL;

-- name: last_listed
CREATE OR REPLACE TABLE last_listed AS
FROM {listings} QUALIFY row_number() OVER (PARTITION BY table_name ORDER BY observed_at DESC) = 1;

-- name: outranked
-- A description of the time $at says nothing where a live catalog lists the table, or a later catalog does.
-- It spells types in its own way, so only other columns are news against an export.
DELETE FROM listed WHERE table_name IN (
    SELECT table_name FROM listed AS new JOIN last_listed AS old USING (table_name)
    WHERE old.observed_at >= $at OR old.dated OR old.described IS NOT TRUE
        AND list_transform(old.columns, lambda c: lower(c.name)) = list_transform(new.columns, lambda c: lower(c.name))
) OR table_name NOT IN (SELECT table_name FROM last_listed) AND concat_ws('.', database, schema) IN (
    SELECT regexp_replace(table_name, '\.[^.]*$', '') FROM last_listed WHERE dated AND observed_at >= $at
);

-- name: relisted
-- What a catalog could not show (columns, a definition) stays as it was last known.
CREATE OR REPLACE TABLE relisted AS
WITH compared AS (
    SELECT
        new.table_name, new.kind, new.owner, new.tags, new.defined_at, old,
        coalesce(new.columns, CASE WHEN NOT old.dropped THEN old.columns END) AS columns,
        CASE WHEN new.columns IS NOT NULL THEN new.field_tags WHEN NOT old.dropped THEN old.field_tags END AS field_tags,
        coalesce(defined.shape_id, CASE WHEN NOT old.dropped AND old.kind = new.kind THEN old.definition_id END)
            AS definition_id,
        -- A file may simply lack the comments.
        if($complete, new.descriptions, coalesce(new.descriptions, old.descriptions)) AS descriptions,
        defined.names
    FROM listed AS new
    LEFT JOIN last_listed AS old USING (table_name)
    LEFT JOIN defined ON defined.query_id = new.table_name
)
SELECT
    * EXCLUDE (old),
    old.table_name IS NULL AS is_first,
    is_first AND $complete AND EXISTS (FROM last_listed WHERE dated) AS appeared,
    definition_id IS NOT NULL AND (old.dropped OR definition_id IS DISTINCT FROM old.definition_id) AS is_redefined,
    false AS dropped
FROM compared
WHERE is_first OR old.dropped
    OR to_json([kind, owner, definition_id]) <> to_json([old.kind, old.owner, old.definition_id])
    OR to_json([tags]) <> to_json([old.tags]) OR to_json([columns]) <> to_json([old.columns])
    OR to_json([descriptions]) <> to_json([old.descriptions])
    OR to_json([field_tags]) <> to_json([old.field_tags]);

-- name: unlisted
-- The tables that are listed no more, by schema, with how many of that schema still are.
CREATE OR REPLACE TABLE unlisted AS
WITH known AS (
    SELECT table_name, kind, dated, regexp_replace(table_name, '\.?("[^"]*"|[^.]*)$', '') AS schema,
        table_name IN (SELECT table_name FROM listed) AS stays
    FROM last_listed WHERE NOT dropped AND NOT (kind = 'routine' AND $lacks_routines)
), schemas AS (
    SELECT schema, avg(stays::INT) AS share_staying,
        schema IN (SELECT regexp_replace(table_name, '\.?("[^"]*"|[^.]*)$', '') FROM listed)
            OR schema IN (SELECT unnest($whole_schemas::VARCHAR[])) AS schema_stays
    FROM known GROUP BY schema
)
SELECT
    table_name, kind, schema, schema_stays,
    -- A file that still has most of a schema is a new export of it, and not one of other tables.
    if($complete, schema_stays, share_staying >= 0.5) OR table_name IN (
        SELECT table_name FROM {changes}
        WHERE change IN ('table_dropped', 'table_renamed') AND undone_at IS NULL AND query_id IS NOT NULL
    ) AS is_dropped
FROM known JOIN schemas USING (schema)
WHERE (kind <> 'routine' OR $complete OR 'routine' IN (SELECT kind FROM listed))  -- a file may have tables alone
    AND NOT stays AND ($complete AND dated OR NOT $dated AND NOT dated);

-- name: new_listings
SELECT table_name, appeared, dropped, kind, owner, tags, columns, definition_id, descriptions, field_tags FROM relisted;

-- name: dropped
SELECT table_name, kind, false AS appeared, true AS dropped FROM unlisted WHERE is_dropped;

-- name: vanished_schemas
-- A file may be an export of other schemas. It misses only what once came together with a table that it has.
WITH companions AS (
    SELECT table_name FROM {listings}
    WHERE observed_at IN (SELECT observed_at FROM {listings} SEMI JOIN listed USING (table_name))
)
SELECT schema, count(*) FROM unlisted
WHERE NOT is_dropped AND NOT schema_stays
GROUP BY schema
HAVING $complete OR bool_or(table_name IN (FROM companions))
ORDER BY schema;

-- name: definition_runs
-- What the first catalog defines was there before the log began.
SELECT
    'definition of ' || table_name || ' at ' || strftime($at::TIMESTAMPTZ, '%Y-%m-%dT%H:%M:%S.%f') AS query_id,
    $at::TIMESTAMPTZ AS started_at,
    CASE WHEN is_first AND NOT appeared THEN coalesce(defined_at, TIMESTAMPTZ 'epoch')
         WHEN defined_at > $at - INTERVAL 1 DAY THEN defined_at ELSE $at END AS ended_at,
    CASE WHEN kind IN ('pipe', 'routine') THEN table_name END AS writer,
    query_id AS session_id, definition_id AS shape_id, names,
    row_number() OVER (ORDER BY table_name) - 1 AS place, true AS has_text, '' AS record_id, NULL::BIGINT AS text_mark,
    NULL::BIGINT AS filter_mark, NULL::BIGINT AS value_rows,
    NULL::VARCHAR AS user_name, NULL::VARCHAR AS transaction_id, NULL::VARCHAR AS parent_id,
    NULL::BIGINT AS bytes_scanned, NULL::BIGINT AS bytes_billed, NULL::DOUBLE AS credits,
    NULL::VARCHAR AS status, NULL::VARCHAR AS error, NULL::BIGINT AS rows_written, query_id AS run_id,
    NULL::VARCHAR AS dbt_target, NULL::VARCHAR AS role_name, NULL::VARCHAR AS application, NULL::VARCHAR AS workbook,
    NULL::VARCHAR AS dashboard, NULL::VARCHAR AS chart, NULL::VARCHAR AS person
FROM relisted WHERE is_redefined;

-- name: new_stats
SELECT table_name, row_count, last_altered, size_bytes FROM listed
WHERE coalesce(row_count, size_bytes) IS NOT NULL OR last_altered IS NOT NULL
EXCEPT
SELECT table_name, row_count, last_altered, size_bytes FROM {table_stats}
QUALIFY row_number() OVER (PARTITION BY table_name ORDER BY observed_at DESC) = 1;

-- name: first_listed
-- The replay goes by a table's first listing with columns.
SELECT table_name FROM relisted ANTI JOIN (FROM {listings} WHERE len(columns) > 0) USING (table_name)
WHERE len(columns) > 0;

-- name: reaches_back
-- To a listing that missed a column, or to the tallies of a table whose kind decides whether they count.
SELECT least(
    (SELECT min(observed_at) FROM ({missed}) WHERE listed_again_at = $at),
    (SELECT min(ended_at) FROM {tallies} WHERE kind = 'changed' AND lower(table_name) IN (
        SELECT lower(table_name) FROM relisted AS new JOIN last_listed AS old USING (table_name) WHERE new.kind <> old.kind
    ))
);
