-- name: edges
SELECT source_system, source_table, source_column, target_system, target_table, target_column,
    kind, transform, NULL, NULL, false, NULL, expression, evidence, stale
FROM column_edges
WHERE $systems::VARCHAR[] IS NULL OR (
    (source_system, source_table) IN (SELECT (unnest($systems::VARCHAR[]), unnest($tables::VARCHAR[])))
    AND (target_system, target_table) IN (SELECT (unnest($systems::VARCHAR[]), unnest($tables::VARCHAR[])))
)
ORDER BY ALL LIMIT $most;

-- name: field_edges
SELECT DISTINCT source_system, source_table, source_column, target_system, target_table, target_column,
    kind, transform, source_field, target_field, keeps_fields, except_fields, expression, evidence, stale
FROM internal.edges_of('internal.parts')
WHERE kind IN ('direct', 'indirect') AND alive(valid_from, valid_to) AND ($systems::VARCHAR[] IS NULL OR (
    (source_system, source_table) IN (SELECT (unnest($systems::VARCHAR[]), unnest($tables::VARCHAR[])))
    AND (target_system, target_table) IN (SELECT (unnest($systems::VARCHAR[]), unnest($tables::VARCHAR[])))
))
ORDER BY ALL LIMIT $most;

-- name: columns
SELECT system, table_name, column_name, data_type, table_kind FROM internal.listed_columns ORDER BY position;

-- name: kinds
SELECT system, table_name, kind, columns FROM store.lives WHERE alive(valid_from, valid_to) AND NOT scratch;

-- name: gaps
SELECT DISTINCT system, table_name, column_name, reason, detail, remedy FROM gaps WHERE affects <> 'reads' ORDER BY ALL;
