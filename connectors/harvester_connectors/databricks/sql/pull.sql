-- name: page
SELECT * FROM ({query}) AS listed WHERE page_key > :after ORDER BY page_key LIMIT {limit};

-- name: login
SELECT current_user() AS page_key;

-- name: history
SELECT
    concat_ws(' ', unix_micros(update_time), statement_id) AS page_key, unix_micros(update_time) AS logged_time,
    statement_id, statement_type, session_id, executed_by, execution_status, error_message, written_rows, read_bytes,
    client_application, to_json(query_source) AS query_source,
    unix_micros(start_time) AS start_time, unix_micros(end_time) AS end_time,
    IF(length(statement_text) > 2000000, concat(left(statement_text, 2000000), '...'), statement_text) AS statement_text,
    IF(statement_text ILIKE '%identifier%', left(to_json(query_parameters), 1000000), NULL) AS query_parameters
FROM system.query.history
WHERE update_time >= :since AND update_time < :until
    AND NOT coalesce(executed_by = current_user() AND startswith(statement_text, :own_mark), false);

-- name: history_times
SELECT '1' AS page_key, unix_micros(min(update_time)) AS first_time, unix_micros(max(update_time)) AS newest_time
FROM system.query.history
WHERE update_time >= :since AND update_time < :until;

-- name: column_lineage
SELECT
    concat_ws(' ', unix_micros(event_time), statement_id, record_id, source_column_name, target_column_name) AS page_key,
    unix_micros(event_time) AS logged_time, unix_micros(event_time) AS event_time,
    statement_id, created_by, entity_type, entity_id, entity_run_id, direct_access,
    source_table_full_name, source_path, source_column_name, target_table_full_name, target_path, target_column_name
FROM system.access.column_lineage
WHERE event_date BETWEEN :first_day AND :last_day AND event_time >= :since AND event_time < :until
    AND NOT coalesce(created_by = current_user() AND target_type IS NULL AND source_table_catalog = 'system', false);

-- name: column_lineage_times
SELECT '1' AS page_key, unix_micros(min(event_time)) AS first_time, unix_micros(max(event_time)) AS newest_time
FROM system.access.column_lineage
WHERE event_date BETWEEN :first_day AND :last_day AND event_time >= :since AND event_time < :until;

-- name: table_lineage
SELECT
    concat_ws(' ', unix_micros(event_time), statement_id, record_id) AS page_key,
    unix_micros(event_time) AS logged_time, unix_micros(event_time) AS event_time,
    statement_id, created_by, entity_type, entity_id, entity_run_id, direct_access,
    source_table_full_name, source_path, target_table_full_name, target_path
FROM system.access.table_lineage AS t
WHERE event_date BETWEEN :first_day AND :last_day AND event_time >= :since AND event_time < :until
    AND source_type IS NOT NULL AND target_type IS NOT NULL
    AND NOT EXISTS (
        SELECT 1 FROM system.access.column_lineage AS c
        WHERE c.event_date BETWEEN :first_day AND :last_day
            AND coalesce(c.source_table_full_name, c.source_path) = coalesce(t.source_table_full_name, t.source_path)
            AND coalesce(c.target_table_full_name, c.target_path) = coalesce(t.target_table_full_name, t.target_path)
    );

-- name: table_lineage_times
SELECT '1' AS page_key, unix_micros(min(event_time)) AS first_time, unix_micros(max(event_time)) AS newest_time
FROM system.access.table_lineage
WHERE event_date BETWEEN :first_day AND :last_day AND event_time >= :since AND event_time < :until;

-- name: tables
SELECT
    concat_ws('.', table_catalog, table_schema, table_name) AS page_key, table_catalog, table_schema, table_name,
    table_type, table_owner, comment, storage_path,
    unix_micros(created) AS created_time, unix_micros(last_altered) AS altered_time
FROM system.information_schema.tables
WHERE table_catalog NOT IN ('system', '__databricks_internal') AND table_schema <> 'information_schema';

-- name: columns
SELECT
    concat_ws('.', table_schema, table_name, ordinal_position) AS page_key,
    concat_ws('.', table_catalog, table_schema, table_name) AS table_key, column_name, ordinal_position, full_data_type,
    comment
FROM system.information_schema.columns
WHERE table_catalog = :catalog AND table_schema <> 'information_schema';

-- name: views
SELECT concat_ws('.', table_catalog, table_schema, table_name) AS page_key, view_definition
FROM system.information_schema.views
WHERE table_catalog <> 'system' AND table_schema <> 'information_schema';

-- name: table_tags
SELECT
    concat_ws('.', catalog_name, schema_name, table_name, tag_name) AS page_key,
    concat_ws('.', catalog_name, schema_name, table_name) AS table_key, tag_name, tag_value
FROM system.information_schema.table_tags;

-- name: column_tags
SELECT
    concat_ws('.', catalog_name, schema_name, table_name, md5(column_name), tag_name) AS page_key,
    concat_ws('.', catalog_name, schema_name, table_name) AS table_key, column_name, tag_name, tag_value
FROM system.information_schema.column_tags;

-- name: table_share_usage
SELECT DISTINCT concat_ws('.', catalog_name, schema_name, table_name) AS page_key FROM system.information_schema.table_share_usage;

-- name: schema_share_usage
SELECT DISTINCT concat_ws('.', catalog_name, schema_name) AS page_key FROM system.information_schema.schema_share_usage;

-- name: routines
SELECT
    concat_ws('.', specific_catalog, specific_schema, specific_name) AS page_key, routine_catalog, routine_schema,
    routine_name, routine_type, data_type, full_data_type, routine_body, routine_definition, external_language
FROM system.information_schema.routines
WHERE specific_catalog <> 'system';

-- name: parameters
SELECT
    concat_ws('.', specific_catalog, specific_schema, specific_name, 1000 + ordinal_position) AS page_key,
    concat_ws('.', specific_catalog, specific_schema, specific_name) AS routine_key,
    parameter_mode, parameter_name, full_data_type, parameter_default
FROM system.information_schema.parameters
WHERE specific_catalog <> 'system';

-- name: routine_columns
SELECT
    concat_ws('.', specific_catalog, specific_schema, specific_name, 1000 + ordinal_position) AS page_key,
    concat_ws('.', specific_catalog, specific_schema, specific_name) AS routine_key, column_name, full_data_type
FROM system.information_schema.routine_columns
WHERE specific_catalog <> 'system';
