-- name: texts
-- A row for each text that the runs and listings stand for, with its status and error.
CREATE OR REPLACE TABLE stored_texts AS
SELECT row_number() OVER (ORDER BY dialect, shape_id, failed) - 1 AS number, *
FROM (
    SELECT shape_id, names, status IS NOT DISTINCT FROM 'failed' AS failed, error FROM {runs}
    UNION
    SELECT definition_id, NULL, false, NULL FROM {listings} WHERE definition_id NOT IN (SELECT shape_id FROM {runs})
) JOIN {shapes} USING (shape_id);
CREATE OR REPLACE TABLE new_shapes AS FROM {shapes} LIMIT 0;
CREATE OR REPLACE TABLE new_texts (number BIGINT, shape_id VARCHAR, names VARCHAR[], error VARCHAR);

-- name: page
-- As log rows. The shape of a stray time was made from the one that its text had.
SELECT
    number, template, names, dialect, len(shape_id) > $length AS kept_literals, database, schema, destination,
    disposition, hints, nullif(problem, 'stray_time') AS problem, if(failed, 'failed', 'success') AS status, error
FROM stored_texts WHERE number >= $start AND number < $stop;

-- name: strays
-- As in strays.sql.
CREATE OR REPLACE TEMP MACRO stray(id) AS md5('stray' || id[:{length}])[:{length}] || id[{length} + 1:];
CREATE OR REPLACE TABLE stray_texts AS
SELECT new.* FROM new_texts AS new JOIN stored_texts USING (number) WHERE problem = 'stray_time';
INSERT INTO new_shapes BY NAME
SELECT * REPLACE (stray(shape_id) AS shape_id, 'write' AS role, 'stray_time' AS problem)
FROM new_shapes SEMI JOIN stray_texts USING (shape_id);
UPDATE new_texts SET shape_id = stray(shape_id) WHERE number IN (SELECT number FROM stray_texts);

-- name: runs
SELECT run.* REPLACE (
    coalesce(new.shape_id, run.shape_id) AS shape_id, new.names AS names, new.error AS error,
    coalesce(md5(record)[:20], run.record_id) AS record_id
)
FROM {runs} AS run
LEFT JOIN stored_texts AS old
    ON old.shape_id = run.shape_id AND old.names IS NOT DISTINCT FROM run.names
    AND old.failed = (run.status IS NOT DISTINCT FROM 'failed') AND old.error IS NOT DISTINCT FROM run.error
LEFT JOIN new_texts AS new USING (number)
LEFT JOIN cleaned_records USING (record_id);

-- name: shapes
SELECT DISTINCT ON (shape_id) * FROM new_shapes SEMI JOIN new_texts USING (shape_id);

-- name: listings
SELECT listing.* REPLACE (new_id AS definition_id)
FROM {listings} AS listing LEFT JOIN (
    SELECT old.shape_id AS definition_id, arg_min(new.shape_id, number) AS new_id
    FROM stored_texts AS old JOIN new_texts AS new USING (number) GROUP BY ALL
) USING (definition_id);

-- name: versions
-- The statements of a version of a file took effect when it did.
SELECT document.system, name, document.effective_at::TIMESTAMP, writers,
    list((writer, shape_id, names, filter_mark) ORDER BY position) FILTER (writer IS NOT NULL)
FROM {documents} AS document
LEFT JOIN (FROM {runs} WHERE origin IN ('script', 'declared')) AS run
    ON run.system = document.system AND run.effective_at = document.effective_at AND writer IN writers
GROUP BY ALL;

-- name: expressions
SELECT expression, coalesce(max(dialect), '')
FROM {declarations} LEFT JOIN {systems} ON system = home WHERE expression IS NOT NULL GROUP BY ALL ORDER BY ALL;

-- name: names
-- Of the tables, locations and columns that hold a stand-in.
SELECT DISTINCT table_name, column_name FROM (
    SELECT unnest([source_table, target_table]) AS table_name, unnest([source_column, target_column]) AS column_name
    FROM {edges}
    UNION ALL
    SELECT table_name, unnest(list_append([listed.name FOR listed IN columns], NULL)) FROM {listings}
    UNION ALL
    SELECT table_name, unnest(list_append(columns, NULL)) FROM {lives}
    UNION ALL
    SELECT table_name, column_name FROM {readings} WHERE reason IS NULL
) WHERE $stand_in IN lower(concat_ws('.', table_name, column_name)) ORDER BY ALL;

-- name: counts
SELECT
    count(DISTINCT old.shape_id),
    count(DISTINCT old.shape_id) FILTER (old.shape_id <> new.shape_id),
    count(DISTINCT old.error) FILTER (old.error IS DISTINCT FROM new.error)
FROM stored_texts AS old JOIN new_texts AS new USING (number);
