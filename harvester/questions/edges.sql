-- `into` and `out_of` choose stored rows, for `keep` or `lifetimes`. $columns holds a table's name and a
-- column's joined by a unit separator; $whole names the tables of which every column is wanted.

-- name: into
FROM {edges}
WHERE kind IN ('direct', 'indirect') AND target_table IN $tables
    AND (
        target_column IS NULL OR target_table IN $whole
        OR target_table || chr(31) || target_column IN (SELECT unnest($columns::VARCHAR[]))
    );

-- name: out_of
FROM {edges}
WHERE kind IN ('direct', 'indirect') AND target_table IN $targets AND source_table IN $tables
    AND (
        source_column IS NULL OR source_table IN $whole
        OR source_table || chr(31) || source_column IN (SELECT unnest($columns::VARCHAR[]))
    );

-- name: targets
SELECT DISTINCT target_table FROM {links} WHERE source_table IN $tables;

-- name: neighbours
SELECT {near}_table, list(DISTINCT {far}_table ORDER BY {far}_table) FROM store.links GROUP BY ALL;

-- name: start
CREATE OR REPLACE TEMP TABLE walked AS WITH chosen AS (FROM {edges}) FROM internal.parts_of('chosen');

-- name: keep
INSERT INTO walked BY NAME
WITH chosen AS (FROM ({rows}) WHERE alive(valid_from, valid_to)) FROM internal.parts_of('chosen')
RETURNING {fields};

-- name: edges
SELECT DISTINCT {fields} FROM internal.edges_of('walked') ORDER BY ALL;

-- name: lifetimes
WITH chosen AS (FROM ({rows}) WHERE coalesce(valid_to > $since, true)), parts AS (FROM internal.parts_of('chosen'))
SELECT {fields}
FROM (SELECT * REPLACE (if(valid_to <= as_of(), valid_to, NULL) AS valid_to) FROM internal.edges_of('parts'))
ORDER BY ALL;
