-- The lake's views, for stock DuckDB:  cd lake && duckdb -init lake.sql
-- It reads the newest snapshot. For an earlier one, first:  SET VARIABLE snapshot = 3;
-- For the warehouse as it was, at any point:  SET VARIABLE as_of = '2026-11-25 12:00+00';
-- The schemas `store` and `internal` are private, and change between releases.

SET VARIABLE lake_manifest = (
    SELECT 'snapshots/' || coalesce(
        getvariable('snapshot')::BIGINT,
        max(try_cast(regexp_extract(file, '[/\\](\d+)(\.json)?$', 1) AS BIGINT))
    ) || '.json'
    FROM glob(['snapshots/*.json', 'receipts/*'])
);

SET VARIABLE lake_format = (
    SELECT (content ->> 'format_version')::INTEGER FROM read_text(getvariable('lake_manifest'))
);

SET VARIABLE lake_files = (
    SELECT CASE
        WHEN getvariable('lake_format') > 2 THEN error('This lake has a newer format.')
        ELSE from_json(content -> 'files', '[{"table": "VARCHAR", "path": "VARCHAR"}]')
    END
    FROM read_text(getvariable('lake_manifest'))
);

SET VARIABLE lake_files = CASE
    WHEN getvariable('lake_files') IS NOT NULL THEN getvariable('lake_files')
    ELSE error('Cannot read ' || coalesce(getvariable('lake_manifest'), 'snapshots/') || ' in this folder.')
END;

CREATE SCHEMA IF NOT EXISTS store;

CREATE OR REPLACE MACRO as_of() AS coalesce(getvariable('as_of')::TIMESTAMPTZ, 'infinity');

-- The query for a table's files, or `no_rows` if it has none. It is null if the manifest was not read.
CREATE OR REPLACE MACRO store.files_of(name, options, no_rows) AS CASE WHEN getvariable('lake_files') IS NOT NULL THEN coalesce(
    'FROM read_parquet([''' || nullif(array_to_string(
        [file['path'] FOR file IN getvariable('lake_files') IF file['table'] = name], ''', '''
    ), '') || '''], ' || options || ')',
    no_rows
) END;

SET VARIABLE lake_runs = store.files_of('runs', 'hive_partitioning = false, schema = ''{system={name: system, type: "VARCHAR", default_value: NULL}, query_id={name: query_id, type: "VARCHAR", default_value: NULL}, effective_at={name: effective_at, type: "TIMESTAMPTZ", default_value: NULL}, position={name: position, type: "BIGINT", default_value: NULL}, started_at={name: started_at, type: "TIMESTAMPTZ", default_value: NULL}, origin={name: origin, type: "VARCHAR", default_value: NULL}, user_name={name: user_name, type: "VARCHAR", default_value: NULL}, session_id={name: session_id, type: "VARCHAR", default_value: NULL}, transaction_id={name: transaction_id, type: "VARCHAR", default_value: NULL}, parent_id={name: parent_id, type: "VARCHAR", default_value: NULL}, status={name: status, type: "VARCHAR", default_value: NULL}, error={name: error, type: "VARCHAR", default_value: NULL}, rows_written={name: rows_written, type: "BIGINT", default_value: NULL}, writer={name: writer, type: "VARCHAR", default_value: NULL}, run_id={name: run_id, type: "VARCHAR", default_value: NULL}, dbt_target={name: dbt_target, type: "VARCHAR", default_value: NULL}, role_name={name: role_name, type: "VARCHAR", default_value: NULL}, application={name: application, type: "VARCHAR", default_value: NULL}, workbook={name: workbook, type: "VARCHAR", default_value: NULL}, dashboard={name: dashboard, type: "VARCHAR", default_value: NULL}, chart={name: chart, type: "VARCHAR", default_value: NULL}, person={name: person, type: "VARCHAR", default_value: NULL}, shape_id={name: shape_id, type: "VARCHAR", default_value: NULL}, record_id={name: record_id, type: "VARCHAR", default_value: NULL}, names={name: names, type: "VARCHAR[]", default_value: NULL}, bytes_scanned={name: bytes_scanned, type: "BIGINT", default_value: NULL}, bytes_billed={name: bytes_billed, type: "BIGINT", default_value: NULL}, credits={name: credits, type: "DOUBLE", default_value: NULL}, text_mark={name: text_mark, type: "BIGINT", default_value: NULL}, filter_mark={name: filter_mark, type: "BIGINT", default_value: NULL}, value_rows={name: value_rows, type: "BIGINT", default_value: NULL}}''::MAP(VARCHAR, STRUCT(name VARCHAR, type VARCHAR, default_value VARCHAR))', 'SELECT NULL::VARCHAR AS "system", NULL::VARCHAR AS "query_id", NULL::TIMESTAMPTZ AS "effective_at", NULL::BIGINT AS "position", NULL::TIMESTAMPTZ AS "started_at", NULL::VARCHAR AS "origin", NULL::VARCHAR AS "user_name", NULL::VARCHAR AS "session_id", NULL::VARCHAR AS "transaction_id", NULL::VARCHAR AS "parent_id", NULL::VARCHAR AS "status", NULL::VARCHAR AS "error", NULL::BIGINT AS "rows_written", NULL::VARCHAR AS "writer", NULL::VARCHAR AS "run_id", NULL::VARCHAR AS "dbt_target", NULL::VARCHAR AS "role_name", NULL::VARCHAR AS "application", NULL::VARCHAR AS "workbook", NULL::VARCHAR AS "dashboard", NULL::VARCHAR AS "chart", NULL::VARCHAR AS "person", NULL::VARCHAR AS "shape_id", NULL::VARCHAR AS "record_id", NULL::VARCHAR[] AS "names", NULL::BIGINT AS "bytes_scanned", NULL::BIGINT AS "bytes_billed", NULL::DOUBLE AS "credits", NULL::BIGINT AS "text_mark", NULL::BIGINT AS "filter_mark", NULL::BIGINT AS "value_rows" WHERE false');
CREATE OR REPLACE VIEW store.runs AS FROM query(getvariable('lake_runs'));

SET VARIABLE lake_costs = store.files_of('costs', 'hive_partitioning = false, schema = ''{system={name: system, type: "VARCHAR", default_value: NULL}, query_id={name: query_id, type: "VARCHAR", default_value: NULL}, effective_at={name: effective_at, type: "TIMESTAMPTZ", default_value: NULL}, hour={name: hour, type: "TIMESTAMPTZ", default_value: NULL}, credits={name: credits, type: "DOUBLE", default_value: NULL}}''::MAP(VARCHAR, STRUCT(name VARCHAR, type VARCHAR, default_value VARCHAR))', 'SELECT NULL::VARCHAR AS "system", NULL::VARCHAR AS "query_id", NULL::TIMESTAMPTZ AS "effective_at", NULL::TIMESTAMPTZ AS "hour", NULL::DOUBLE AS "credits" WHERE false');
CREATE OR REPLACE VIEW store.costs AS FROM query(getvariable('lake_costs'));

SET VARIABLE lake_shapes = store.files_of('shapes', 'hive_partitioning = false, schema = ''{shape_id={name: shape_id, type: "VARCHAR", default_value: NULL}, role={name: role, type: "VARCHAR", default_value: NULL}, dialect={name: dialect, type: "VARCHAR", default_value: NULL}, database={name: database, type: "VARCHAR", default_value: NULL}, schema={name: schema, type: "VARCHAR", default_value: NULL}, destination={name: destination, type: "VARCHAR", default_value: NULL}, disposition={name: disposition, type: "VARCHAR", default_value: NULL}, hints={name: hints, type: "VARCHAR[]", default_value: NULL}, problem={name: problem, type: "VARCHAR", default_value: NULL}, template={name: template, type: "VARCHAR", default_value: NULL}}''::MAP(VARCHAR, STRUCT(name VARCHAR, type VARCHAR, default_value VARCHAR))', 'SELECT NULL::VARCHAR AS "shape_id", NULL::VARCHAR AS "role", NULL::VARCHAR AS "dialect", NULL::VARCHAR AS "database", NULL::VARCHAR AS "schema", NULL::VARCHAR AS "destination", NULL::VARCHAR AS "disposition", NULL::VARCHAR[] AS "hints", NULL::VARCHAR AS "problem", NULL::VARCHAR AS "template" WHERE false');
CREATE OR REPLACE VIEW store.shapes AS FROM query(getvariable('lake_shapes'));

SET VARIABLE lake_listings = store.files_of('listings', 'hive_partitioning = false, schema = ''{system={name: system, type: "VARCHAR", default_value: NULL}, table_name={name: table_name, type: "VARCHAR", default_value: NULL}, observed_at={name: observed_at, type: "TIMESTAMPTZ", default_value: NULL}, read_at={name: read_at, type: "TIMESTAMPTZ", default_value: NULL}, dated={name: dated, type: "BOOLEAN", default_value: NULL}, described={name: described, type: "BOOLEAN", default_value: NULL}, appeared={name: appeared, type: "BOOLEAN", default_value: NULL}, dropped={name: dropped, type: "BOOLEAN", default_value: NULL}, kind={name: kind, type: "VARCHAR", default_value: NULL}, owner={name: owner, type: "VARCHAR", default_value: NULL}, tags={name: tags, type: "VARCHAR[]", default_value: NULL}, columns={name: columns, type: "STRUCT(name VARCHAR, data_type VARCHAR, tags VARCHAR[])[]", default_value: NULL}, definition_id={name: definition_id, type: "VARCHAR", default_value: NULL}, descriptions={name: descriptions, type: "STRUCT(column_name VARCHAR, description VARCHAR)[]", default_value: NULL}, field_tags={name: field_tags, type: "STRUCT(column_name VARCHAR, field VARCHAR, tag VARCHAR)[]", default_value: NULL}}''::MAP(VARCHAR, STRUCT(name VARCHAR, type VARCHAR, default_value VARCHAR))', 'SELECT NULL::VARCHAR AS "system", NULL::VARCHAR AS "table_name", NULL::TIMESTAMPTZ AS "observed_at", NULL::TIMESTAMPTZ AS "read_at", NULL::BOOLEAN AS "dated", NULL::BOOLEAN AS "described", NULL::BOOLEAN AS "appeared", NULL::BOOLEAN AS "dropped", NULL::VARCHAR AS "kind", NULL::VARCHAR AS "owner", NULL::VARCHAR[] AS "tags", NULL::STRUCT(name VARCHAR, data_type VARCHAR, tags VARCHAR[])[] AS "columns", NULL::VARCHAR AS "definition_id", NULL::STRUCT(column_name VARCHAR, description VARCHAR)[] AS "descriptions", NULL::STRUCT(column_name VARCHAR, field VARCHAR, tag VARCHAR)[] AS "field_tags" WHERE false');
CREATE OR REPLACE VIEW store.listings AS FROM query(getvariable('lake_listings'));

SET VARIABLE lake_table_stats = store.files_of('table_stats', 'hive_partitioning = false, schema = ''{system={name: system, type: "VARCHAR", default_value: NULL}, table_name={name: table_name, type: "VARCHAR", default_value: NULL}, observed_at={name: observed_at, type: "TIMESTAMPTZ", default_value: NULL}, row_count={name: row_count, type: "BIGINT", default_value: NULL}, last_altered={name: last_altered, type: "TIMESTAMPTZ", default_value: NULL}, size_bytes={name: size_bytes, type: "BIGINT", default_value: NULL}}''::MAP(VARCHAR, STRUCT(name VARCHAR, type VARCHAR, default_value VARCHAR))', 'SELECT NULL::VARCHAR AS "system", NULL::VARCHAR AS "table_name", NULL::TIMESTAMPTZ AS "observed_at", NULL::BIGINT AS "row_count", NULL::TIMESTAMPTZ AS "last_altered", NULL::BIGINT AS "size_bytes" WHERE false');
CREATE OR REPLACE VIEW store.table_stats AS FROM query(getvariable('lake_table_stats'));

SET VARIABLE lake_tallies = store.files_of('tallies', 'hive_partitioning = false, schema = ''{system={name: system, type: "VARCHAR", default_value: NULL}, table_name={name: table_name, type: "VARCHAR", default_value: NULL}, started_at={name: started_at, type: "TIMESTAMPTZ", default_value: NULL}, ended_at={name: ended_at, type: "TIMESTAMPTZ", default_value: NULL}, kind={name: kind, type: "VARCHAR", default_value: NULL}, writer={name: writer, type: "VARCHAR", default_value: NULL}, source={name: source, type: "VARCHAR", default_value: NULL}, waits={name: waits, type: "BOOLEAN", default_value: NULL}}''::MAP(VARCHAR, STRUCT(name VARCHAR, type VARCHAR, default_value VARCHAR))', 'SELECT NULL::VARCHAR AS "system", NULL::VARCHAR AS "table_name", NULL::TIMESTAMPTZ AS "started_at", NULL::TIMESTAMPTZ AS "ended_at", NULL::VARCHAR AS "kind", NULL::VARCHAR AS "writer", NULL::VARCHAR AS "source", NULL::BOOLEAN AS "waits" WHERE false');
CREATE OR REPLACE VIEW store.tallies AS FROM query(getvariable('lake_tallies'));

SET VARIABLE lake_test_results = store.files_of('test_results', 'hive_partitioning = false, schema = ''{system={name: system, type: "VARCHAR", default_value: NULL}, test={name: test, type: "VARCHAR", default_value: NULL}, table_name={name: table_name, type: "VARCHAR", default_value: NULL}, column_name={name: column_name, type: "VARCHAR", default_value: NULL}, status={name: status, type: "VARCHAR", default_value: NULL}, failures={name: failures, type: "BIGINT", default_value: NULL}, ran_at={name: ran_at, type: "TIMESTAMPTZ", default_value: NULL}}''::MAP(VARCHAR, STRUCT(name VARCHAR, type VARCHAR, default_value VARCHAR))', 'SELECT NULL::VARCHAR AS "system", NULL::VARCHAR AS "test", NULL::VARCHAR AS "table_name", NULL::VARCHAR AS "column_name", NULL::VARCHAR AS "status", NULL::BIGINT AS "failures", NULL::TIMESTAMPTZ AS "ran_at" WHERE false');
CREATE OR REPLACE VIEW store.test_results AS FROM query(getvariable('lake_test_results'));

SET VARIABLE lake_labels = store.files_of('labels', 'hive_partitioning = false, schema = ''{origin={name: origin, type: "VARCHAR", default_value: NULL}, kind={name: kind, type: "VARCHAR", default_value: NULL}, system={name: system, type: "VARCHAR", default_value: NULL}, pattern={name: pattern, type: "VARCHAR", default_value: NULL}, value={name: value, type: "VARCHAR", default_value: NULL}}''::MAP(VARCHAR, STRUCT(name VARCHAR, type VARCHAR, default_value VARCHAR))', 'SELECT NULL::VARCHAR AS "origin", NULL::VARCHAR AS "kind", NULL::VARCHAR AS "system", NULL::VARCHAR AS "pattern", NULL::VARCHAR AS "value" WHERE false');
CREATE OR REPLACE VIEW store.labels AS FROM query(getvariable('lake_labels'));

SET VARIABLE lake_source_gaps = store.files_of('source_gaps', 'hive_partitioning = false, schema = ''{source={name: source, type: "VARCHAR", default_value: NULL}, system={name: system, type: "VARCHAR", default_value: NULL}, table_name={name: table_name, type: "VARCHAR", default_value: NULL}, reason={name: reason, type: "VARCHAR", default_value: NULL}, detail={name: detail, type: "VARCHAR", default_value: NULL}, valid_from={name: valid_from, type: "TIMESTAMPTZ", default_value: NULL}}''::MAP(VARCHAR, STRUCT(name VARCHAR, type VARCHAR, default_value VARCHAR))', 'SELECT NULL::VARCHAR AS "source", NULL::VARCHAR AS "system", NULL::VARCHAR AS "table_name", NULL::VARCHAR AS "reason", NULL::VARCHAR AS "detail", NULL::TIMESTAMPTZ AS "valid_from" WHERE false');
CREATE OR REPLACE VIEW store.source_gaps AS FROM query(getvariable('lake_source_gaps'));

SET VARIABLE lake_systems = store.files_of('systems', 'hive_partitioning = false, schema = ''{system={name: system, type: "VARCHAR", default_value: NULL}, dialect={name: dialect, type: "VARCHAR", default_value: NULL}, log_from={name: log_from, type: "TIMESTAMPTZ", default_value: NULL}, log_to={name: log_to, type: "TIMESTAMPTZ", default_value: NULL}, engine={name: engine, type: "VARCHAR", default_value: NULL}}''::MAP(VARCHAR, STRUCT(name VARCHAR, type VARCHAR, default_value VARCHAR))', 'SELECT NULL::VARCHAR AS "system", NULL::VARCHAR AS "dialect", NULL::TIMESTAMPTZ AS "log_from", NULL::TIMESTAMPTZ AS "log_to", NULL::VARCHAR AS "engine" WHERE false');
CREATE OR REPLACE VIEW store.systems AS FROM query(getvariable('lake_systems'));

SET VARIABLE lake_edges = store.files_of('edges', 'hive_partitioning = false, schema = ''{system={name: system, type: "VARCHAR", default_value: NULL}, source_system={name: source_system, type: "VARCHAR", default_value: NULL}, source_table={name: source_table, type: "VARCHAR", default_value: NULL}, source_column={name: source_column, type: "VARCHAR", default_value: NULL}, target_system={name: target_system, type: "VARCHAR", default_value: NULL}, target_table={name: target_table, type: "VARCHAR", default_value: NULL}, target_column={name: target_column, type: "VARCHAR", default_value: NULL}, kind={name: kind, type: "VARCHAR", default_value: NULL}, transform={name: transform, type: "VARCHAR", default_value: NULL}, expression={name: expression, type: "VARCHAR", default_value: NULL}, evidence={name: evidence, type: "VARCHAR", default_value: NULL}, keeps_fields={name: keeps_fields, type: "BOOLEAN", default_value: NULL}, fields={name: fields, type: "STRUCT(
        source_field VARCHAR, target_field VARCHAR, transform VARCHAR, expression VARCHAR,
        keeps_fields BOOLEAN, except_fields VARCHAR[], activity_id VARCHAR, first_seen TIMESTAMPTZ
    )[]", default_value: NULL}, lasting={name: lasting, type: "BOOLEAN", default_value: NULL}, first_seen={name: first_seen, type: "TIMESTAMPTZ", default_value: NULL}, valid_from={name: valid_from, type: "TIMESTAMPTZ", default_value: NULL}, valid_to={name: valid_to, type: "TIMESTAMPTZ", default_value: NULL}, opened_by={name: opened_by, type: "VARCHAR", default_value: NULL}, closed_by={name: closed_by, type: "VARCHAR", default_value: NULL}, activity_id={name: activity_id, type: "VARCHAR", default_value: NULL}, last_seen={name: last_seen, type: "TIMESTAMPTZ", default_value: NULL}, query_id={name: query_id, type: "VARCHAR", default_value: NULL}, user_name={name: user_name, type: "VARCHAR", default_value: NULL}, writer={name: writer, type: "VARCHAR", default_value: NULL}}''::MAP(VARCHAR, STRUCT(name VARCHAR, type VARCHAR, default_value VARCHAR))', 'SELECT NULL::VARCHAR AS "system", NULL::VARCHAR AS "source_system", NULL::VARCHAR AS "source_table", NULL::VARCHAR AS "source_column", NULL::VARCHAR AS "target_system", NULL::VARCHAR AS "target_table", NULL::VARCHAR AS "target_column", NULL::VARCHAR AS "kind", NULL::VARCHAR AS "transform", NULL::VARCHAR AS "expression", NULL::VARCHAR AS "evidence", NULL::BOOLEAN AS "keeps_fields", NULL::STRUCT(
        source_field VARCHAR, target_field VARCHAR, transform VARCHAR, expression VARCHAR,
        keeps_fields BOOLEAN, except_fields VARCHAR[], activity_id VARCHAR, first_seen TIMESTAMPTZ
    )[] AS "fields", NULL::BOOLEAN AS "lasting", NULL::TIMESTAMPTZ AS "first_seen", NULL::TIMESTAMPTZ AS "valid_from", NULL::TIMESTAMPTZ AS "valid_to", NULL::VARCHAR AS "opened_by", NULL::VARCHAR AS "closed_by", NULL::VARCHAR AS "activity_id", NULL::TIMESTAMPTZ AS "last_seen", NULL::VARCHAR AS "query_id", NULL::VARCHAR AS "user_name", NULL::VARCHAR AS "writer" WHERE false');
CREATE OR REPLACE VIEW store.edges AS FROM query(getvariable('lake_edges'));

SET VARIABLE lake_activity = store.files_of('activity', 'hive_partitioning = false, schema = ''{system={name: system, type: "VARCHAR", default_value: NULL}, activity_id={name: activity_id, type: "VARCHAR", default_value: NULL}, last_seen={name: last_seen, type: "TIMESTAMPTZ", default_value: NULL}, query_id={name: query_id, type: "VARCHAR", default_value: NULL}, user_name={name: user_name, type: "VARCHAR", default_value: NULL}, writer={name: writer, type: "VARCHAR", default_value: NULL}, table_name={name: table_name, type: "VARCHAR", default_value: NULL}}''::MAP(VARCHAR, STRUCT(name VARCHAR, type VARCHAR, default_value VARCHAR))', 'SELECT NULL::VARCHAR AS "system", NULL::VARCHAR AS "activity_id", NULL::TIMESTAMPTZ AS "last_seen", NULL::VARCHAR AS "query_id", NULL::VARCHAR AS "user_name", NULL::VARCHAR AS "writer", NULL::VARCHAR AS "table_name" WHERE false');
CREATE OR REPLACE VIEW store.activity AS FROM query(getvariable('lake_activity'));

SET VARIABLE lake_doubts = store.files_of('doubts', 'hive_partitioning = false, schema = ''{system={name: system, type: "VARCHAR", default_value: NULL}, table_name={name: table_name, type: "VARCHAR", default_value: NULL}, column_name={name: column_name, type: "VARCHAR", default_value: NULL}, reason={name: reason, type: "VARCHAR", default_value: NULL}, detail={name: detail, type: "VARCHAR", default_value: NULL}, sources={name: sources, type: "VARCHAR[]", default_value: NULL}, lasting={name: lasting, type: "BOOLEAN", default_value: NULL}, valid_from={name: valid_from, type: "TIMESTAMPTZ", default_value: NULL}, valid_to={name: valid_to, type: "TIMESTAMPTZ", default_value: NULL}, last_seen={name: last_seen, type: "TIMESTAMPTZ", default_value: NULL}, query_id={name: query_id, type: "VARCHAR", default_value: NULL}, user_name={name: user_name, type: "VARCHAR", default_value: NULL}, writer={name: writer, type: "VARCHAR", default_value: NULL}}''::MAP(VARCHAR, STRUCT(name VARCHAR, type VARCHAR, default_value VARCHAR))', 'SELECT NULL::VARCHAR AS "system", NULL::VARCHAR AS "table_name", NULL::VARCHAR AS "column_name", NULL::VARCHAR AS "reason", NULL::VARCHAR AS "detail", NULL::VARCHAR[] AS "sources", NULL::BOOLEAN AS "lasting", NULL::TIMESTAMPTZ AS "valid_from", NULL::TIMESTAMPTZ AS "valid_to", NULL::TIMESTAMPTZ AS "last_seen", NULL::VARCHAR AS "query_id", NULL::VARCHAR AS "user_name", NULL::VARCHAR AS "writer" WHERE false');
CREATE OR REPLACE VIEW store.doubts AS FROM query(getvariable('lake_doubts'));

SET VARIABLE lake_nodes = store.files_of('nodes', 'hive_partitioning = false, schema = ''{system={name: system, type: "VARCHAR", default_value: NULL}, table_name={name: table_name, type: "VARCHAR", default_value: NULL}, column_name={name: column_name, type: "VARCHAR", default_value: NULL}, kind={name: kind, type: "VARCHAR", default_value: NULL}, title={name: title, type: "VARCHAR", default_value: NULL}, owner={name: owner, type: "VARCHAR", default_value: NULL}, url={name: url, type: "VARCHAR", default_value: NULL}, state={name: state, type: "VARCHAR", default_value: NULL}, writer={name: writer, type: "VARCHAR", default_value: NULL}, valid_from={name: valid_from, type: "TIMESTAMPTZ", default_value: NULL}, valid_to={name: valid_to, type: "TIMESTAMPTZ", default_value: NULL}}''::MAP(VARCHAR, STRUCT(name VARCHAR, type VARCHAR, default_value VARCHAR))', 'SELECT NULL::VARCHAR AS "system", NULL::VARCHAR AS "table_name", NULL::VARCHAR AS "column_name", NULL::VARCHAR AS "kind", NULL::VARCHAR AS "title", NULL::VARCHAR AS "owner", NULL::VARCHAR AS "url", NULL::VARCHAR AS "state", NULL::VARCHAR AS "writer", NULL::TIMESTAMPTZ AS "valid_from", NULL::TIMESTAMPTZ AS "valid_to" WHERE false');
CREATE OR REPLACE VIEW store.nodes AS FROM query(getvariable('lake_nodes'));

SET VARIABLE lake_changes = store.files_of('changes', 'hive_partitioning = false, schema = ''{system={name: system, type: "VARCHAR", default_value: NULL}, table_name={name: table_name, type: "VARCHAR", default_value: NULL}, column_name={name: column_name, type: "VARCHAR", default_value: NULL}, change={name: change, type: "VARCHAR", default_value: NULL}, before={name: before, type: "VARCHAR", default_value: NULL}, after={name: after, type: "VARCHAR", default_value: NULL}, changed_at={name: changed_at, type: "TIMESTAMPTZ", default_value: NULL}, undone_at={name: undone_at, type: "TIMESTAMPTZ", default_value: NULL}, query_id={name: query_id, type: "VARCHAR", default_value: NULL}, user_name={name: user_name, type: "VARCHAR", default_value: NULL}}''::MAP(VARCHAR, STRUCT(name VARCHAR, type VARCHAR, default_value VARCHAR))', 'SELECT NULL::VARCHAR AS "system", NULL::VARCHAR AS "table_name", NULL::VARCHAR AS "column_name", NULL::VARCHAR AS "change", NULL::VARCHAR AS "before", NULL::VARCHAR AS "after", NULL::TIMESTAMPTZ AS "changed_at", NULL::TIMESTAMPTZ AS "undone_at", NULL::VARCHAR AS "query_id", NULL::VARCHAR AS "user_name" WHERE false');
CREATE OR REPLACE VIEW store.changes AS FROM query(getvariable('lake_changes'));

SET VARIABLE lake_lives = store.files_of('lives', 'hive_partitioning = false, schema = ''{system={name: system, type: "VARCHAR", default_value: NULL}, table_name={name: table_name, type: "VARCHAR", default_value: NULL}, kind={name: kind, type: "VARCHAR", default_value: NULL}, scratch={name: scratch, type: "BOOLEAN", default_value: NULL}, valid_from={name: valid_from, type: "TIMESTAMPTZ", default_value: NULL}, valid_to={name: valid_to, type: "TIMESTAMPTZ", default_value: NULL}, columns={name: columns, type: "VARCHAR[]", default_value: NULL}, location={name: location, type: "VARCHAR", default_value: NULL}}''::MAP(VARCHAR, STRUCT(name VARCHAR, type VARCHAR, default_value VARCHAR))', 'SELECT NULL::VARCHAR AS "system", NULL::VARCHAR AS "table_name", NULL::VARCHAR AS "kind", NULL::BOOLEAN AS "scratch", NULL::TIMESTAMPTZ AS "valid_from", NULL::TIMESTAMPTZ AS "valid_to", NULL::VARCHAR[] AS "columns", NULL::VARCHAR AS "location" WHERE false');
CREATE OR REPLACE VIEW store.lives AS FROM query(getvariable('lake_lives'));

SET VARIABLE lake_routines = store.files_of('routines', 'hive_partitioning = false, schema = ''{system={name: system, type: "VARCHAR", default_value: NULL}, routine_name={name: routine_name, type: "VARCHAR", default_value: NULL}, signature={name: signature, type: "VARCHAR", default_value: NULL}, kind={name: kind, type: "VARCHAR", default_value: NULL}, table_name={name: table_name, type: "VARCHAR", default_value: NULL}, is_readable={name: is_readable, type: "BOOLEAN", default_value: NULL}, reading_id={name: reading_id, type: "VARCHAR", default_value: NULL}, writes={name: writes, type: "VARCHAR[]", default_value: NULL}, query_id={name: query_id, type: "VARCHAR", default_value: NULL}, valid_from={name: valid_from, type: "TIMESTAMPTZ", default_value: NULL}, valid_to={name: valid_to, type: "TIMESTAMPTZ", default_value: NULL}, last_run={name: last_run, type: "TIMESTAMPTZ", default_value: NULL}}''::MAP(VARCHAR, STRUCT(name VARCHAR, type VARCHAR, default_value VARCHAR))', 'SELECT NULL::VARCHAR AS "system", NULL::VARCHAR AS "routine_name", NULL::VARCHAR AS "signature", NULL::VARCHAR AS "kind", NULL::VARCHAR AS "table_name", NULL::BOOLEAN AS "is_readable", NULL::VARCHAR AS "reading_id", NULL::VARCHAR[] AS "writes", NULL::VARCHAR AS "query_id", NULL::TIMESTAMPTZ AS "valid_from", NULL::TIMESTAMPTZ AS "valid_to", NULL::TIMESTAMPTZ AS "last_run" WHERE false');
CREATE OR REPLACE VIEW store.routines AS FROM query(getvariable('lake_routines'));

SET VARIABLE lake_outcomes = store.files_of('outcomes', 'hive_partitioning = false, schema = ''{system={name: system, type: "VARCHAR", default_value: NULL}, query_id={name: query_id, type: "VARCHAR", default_value: NULL}, effective_at={name: effective_at, type: "TIMESTAMPTZ", default_value: NULL}, outcome={name: outcome, type: "VARCHAR", default_value: NULL}, targets={name: targets, type: "VARCHAR[]", default_value: NULL}, writer={name: writer, type: "VARCHAR", default_value: NULL}, reading_id={name: reading_id, type: "VARCHAR", default_value: NULL}}''::MAP(VARCHAR, STRUCT(name VARCHAR, type VARCHAR, default_value VARCHAR))', 'SELECT NULL::VARCHAR AS "system", NULL::VARCHAR AS "query_id", NULL::TIMESTAMPTZ AS "effective_at", NULL::VARCHAR AS "outcome", NULL::VARCHAR[] AS "targets", NULL::VARCHAR AS "writer", NULL::VARCHAR AS "reading_id" WHERE false');
CREATE OR REPLACE VIEW store.outcomes AS FROM query(getvariable('lake_outcomes'));

SET VARIABLE lake_read_spans = store.files_of('read_spans', 'hive_partitioning = false, schema = ''{system={name: system, type: "VARCHAR", default_value: NULL}, shape_id={name: shape_id, type: "VARCHAR", default_value: NULL}, record_id={name: record_id, type: "VARCHAR", default_value: NULL}, effective_at={name: effective_at, type: "TIMESTAMPTZ", default_value: NULL}, valid_to={name: valid_to, type: "TIMESTAMPTZ", default_value: NULL}, outcome={name: outcome, type: "VARCHAR", default_value: NULL}, reading_id={name: reading_id, type: "VARCHAR", default_value: NULL}}''::MAP(VARCHAR, STRUCT(name VARCHAR, type VARCHAR, default_value VARCHAR))', 'SELECT NULL::VARCHAR AS "system", NULL::VARCHAR AS "shape_id", NULL::VARCHAR AS "record_id", NULL::TIMESTAMPTZ AS "effective_at", NULL::TIMESTAMPTZ AS "valid_to", NULL::VARCHAR AS "outcome", NULL::VARCHAR AS "reading_id" WHERE false');
CREATE OR REPLACE VIEW store.read_spans AS FROM query(getvariable('lake_read_spans'));

SET VARIABLE lake_readings = store.files_of('readings', 'hive_partitioning = false, schema = ''{reading_id={name: reading_id, type: "VARCHAR", default_value: NULL}, table_name={name: table_name, type: "VARCHAR", default_value: NULL}, column_name={name: column_name, type: "VARCHAR", default_value: NULL}, reason={name: reason, type: "VARCHAR", default_value: NULL}, detail={name: detail, type: "VARCHAR", default_value: NULL}, fields={name: fields, type: "VARCHAR[]", default_value: NULL}, joined={name: joined, type: "VARCHAR[][]", default_value: NULL}}''::MAP(VARCHAR, STRUCT(name VARCHAR, type VARCHAR, default_value VARCHAR))', 'SELECT NULL::VARCHAR AS "reading_id", NULL::VARCHAR AS "table_name", NULL::VARCHAR AS "column_name", NULL::VARCHAR AS "reason", NULL::VARCHAR AS "detail", NULL::VARCHAR[] AS "fields", NULL::VARCHAR[][] AS "joined" WHERE false');
CREATE OR REPLACE VIEW store.readings AS FROM query(getvariable('lake_readings'));

SET VARIABLE lake_fills = store.files_of('fills', 'hive_partitioning = false, schema = ''{system={name: system, type: "VARCHAR", default_value: NULL}, effective_at={name: effective_at, type: "TIMESTAMPTZ", default_value: NULL}, query_id={name: query_id, type: "VARCHAR", default_value: NULL}, user_name={name: user_name, type: "VARCHAR", default_value: NULL}, table_name={name: table_name, type: "VARCHAR", default_value: NULL}, sources={name: sources, type: "VARCHAR[]", default_value: NULL}}''::MAP(VARCHAR, STRUCT(name VARCHAR, type VARCHAR, default_value VARCHAR))', 'SELECT NULL::VARCHAR AS "system", NULL::TIMESTAMPTZ AS "effective_at", NULL::VARCHAR AS "query_id", NULL::VARCHAR AS "user_name", NULL::VARCHAR AS "table_name", NULL::VARCHAR[] AS "sources" WHERE false');
CREATE OR REPLACE VIEW store.fills AS FROM query(getvariable('lake_fills'));

SET VARIABLE lake_expiries = store.files_of('expiries', 'hive_partitioning = false, schema = ''{system={name: system, type: "VARCHAR", default_value: NULL}, reads_before={name: reads_before, type: "TIMESTAMPTZ", default_value: NULL}}''::MAP(VARCHAR, STRUCT(name VARCHAR, type VARCHAR, default_value VARCHAR))', 'SELECT NULL::VARCHAR AS "system", NULL::TIMESTAMPTZ AS "reads_before" WHERE false');
CREATE OR REPLACE VIEW store.expiries AS FROM query(getvariable('lake_expiries'));

SET VARIABLE lake_commits = store.files_of('commits', 'hive_partitioning = false, schema = ''{snapshot_id={name: snapshot_id, type: "BIGINT", default_value: NULL}, committed_at={name: committed_at, type: "TIMESTAMPTZ", default_value: NULL}, engine_version={name: engine_version, type: "VARCHAR", default_value: NULL}, counts={name: counts, type: "MAP(VARCHAR, BIGINT)", default_value: NULL}}''::MAP(VARCHAR, STRUCT(name VARCHAR, type VARCHAR, default_value VARCHAR))', 'SELECT NULL::BIGINT AS "snapshot_id", NULL::TIMESTAMPTZ AS "committed_at", NULL::VARCHAR AS "engine_version", NULL::MAP(VARCHAR, BIGINT) AS "counts" WHERE false');
CREATE OR REPLACE VIEW store.commits AS FROM query(getvariable('lake_commits'));

CREATE SCHEMA IF NOT EXISTS internal;

CREATE OR REPLACE MACRO internal.is_location(name) AS regexp_matches(name, '^(?:@|[^"]*://|(?:\.\.?|~|[A-Za-z]+:)?[/\\]|(?i:[^."]+\.(?:csv|tsv|parquet|jsonl|ndjson|xlsx)(?:\.gz|\.zst)?$))');

CREATE OR REPLACE VIEW internal.reasons AS FROM (VALUES
    ('no_writer', 'No statement in the log writes the column.', 'Harvest the log of the job that writes it, or declare it an origin under `origins`.'),
    ('catalog_outdated', 'The log shows it dropped or renamed, and the catalog still lists it.', 'Harvest a newer catalog.'),
    ('table_only', 'The table''s sources are known, but not which of their columns reach this one.', 'Declare the column''s lineage, or harvest the SQL that writes it.'),
    ('not_understood', 'The statement, or a part of it, could not be parsed or resolved.', 'Check the dialect with `harvester explain`, or declare the table''s lineage.'),
    ('schema_unknown', 'It needs the columns of a table that no catalog or logged DDL describes.', 'Harvest a catalog that lists the table, or let the harvester''s account see it.'),
    ('ambiguous_column', 'A column could come from more than one table.', 'Harvest a catalog that lists those tables, or qualify the column in the SQL.'),
    ('unknown_column', 'It names a column that its tables are not known to have.', 'Harvest a newer catalog, or mend the SQL if the column is gone.'),
    ('dynamic_sql', 'The SQL, or a name in it, is built at run time.', 'Harvest the statements that it ran, or declare the table''s lineage.'),
    ('procedure_call', 'A routine was called whose body is not known or cannot be read, and the log lacks what it ran.', 'Harvest its definition or its child statements, or declare its lineage with its name as the `job`.'),
    ('too_complex', 'The statement is past the limit on size, nesting or analysis time.', 'Split the statement, or declare the table''s lineage.'),
    ('reads_expired', 'Older reads were removed by the configured retention.', 'Raise `retention.reads_days`, and harvest the older log again if you still have it.'),
    ('text_cut_off', 'The log holds only the start of the statement.', 'Raise the log''s limit on text, or declare the table''s lineage.'),
    ('text_hidden', 'The warehouse withheld the statement''s text.', 'Give the harvester''s account the right to see it.'),
    ('legacy_sql', 'The statement is in BigQuery''s legacy SQL, which is not analysed.', 'Move it to GoogleSQL, or declare the table''s lineage.'),
    ('unreadable_row', 'A row of the log could not be read.', 'Export the log again, and harvest the new file.'),
    ('outcome_unknown', 'A query of several statements failed, and the log does not show whether this one had committed.', 'Add %v to log_line_prefix on the server and on the source, or declare the table''s lineage.'),
    ('stray_time', 'The row''s time is impossible, or far ahead of both the clock and the rest of the log.', 'Correct the time, and harvest the row again.'),
    ('sources_unknown', 'The table is written from something whose sources cannot be seen.', 'Declare the table''s lineage, or list it under `origins`.'),
    ('unlogged_write', 'The warehouse says that the table changed, and no harvested statement of that time wrote it.', 'Harvest the log that has the write, declare the table''s lineage, or list it under `origins`.'),
    ('read_then_written', 'A program read other tables and then filled this one from values, which may have come from them.', 'Declare the table''s lineage, or list the account under `loaders` if its values come from outside.'),
    ('unknown_name', 'Declared lineage gives a name that matches nothing in the lake, or more than one thing.', 'Mend or lengthen the name, or list it under `nodes` in the file that declares it.'),
    ('unknown_field', 'A BI project uses a field, a view or a data source that no harvested file defines.', 'Harvest the project that defines it too, or mend the name.'),
    ('ambiguous_table', 'A BI project names a table that could be more than one of the lake''s.', 'Harvest it with --system, --database and --schema, or give them under its source''s `connections`.'),
    ('not_followed', 'A formula, a step or some SQL of a BI project could not be followed.', 'Harvest it with its connection''s --dialect, mend it, or move its logic into a view.'),
    ('history_unreadable', 'A part of the warehouse''s history could not be read.', 'Run `harvester doctor`, and give the grant that it names.'),
    ('history_lost', 'The warehouse forgot some of its history before it was pulled.', 'Harvest an export of those days if there is one, and pull more often.'),
    ('catalog_unreadable', 'A part of the warehouse''s catalog could not be read.', 'Run `harvester doctor`, and give the grant that it names.'),
    ('source_failed', 'The last pull of a source failed, so what ran since is not known.', 'Run `harvester doctor`, mend what it names, and harvest again.'),
    ('schema_vanished', 'A schema left the catalog with no DROP in the log. Its tables are kept as last known.', 'Restore the harvester''s grant on it, or harvest the log that drops it.'),
    ('region_not_harvested', 'A project has datasets in a region whose jobs are not pulled.', 'Add the region to the source''s `regions`, or exclude its datasets.'),
    ('not_compiled', 'The SQL is a template that was not compiled.', 'Run `dbt compile` or render the template, and harvest the result.')
) AS _(reason, meaning, remedy);

CREATE OR REPLACE VIEW internal.doubts AS
-- The gaps in writes, less those of routines whose lineage a file declares. Their details start with the routine.
SELECT gap.*
FROM store.doubts AS gap
ANTI JOIN (
    SELECT DISTINCT '.' || lower(regexp_replace(writer, '["`]|\(.*', '', 'g')) AS job, target_table
    FROM store.edges
    WHERE system = '(declared)' AND valid_to IS NULL AND lasting AND writer <> 'same_as'
) AS declared ON gap.reason IN ('procedure_call', 'dynamic_sql') AND (
    ends_with('.' || lower(replace(split_part(gap.detail, ':', 1), '"', '')), job)
    OR ends_with(job, '.' || lower(gap.detail))
    OR gap.table_name = target_table AND starts_with(gap.detail, gap.writer || ':')
)

UNION ALL BY NAME
-- The gaps of programs that read and then write, in the form of `store.doubts`. Each lasts while its table
-- holds what was put in from values. The remedies are no facts, so they apply here.
SELECT
    system, table_name, NULL::VARCHAR AS column_name, 'read_then_written' AS reason,
    coalesce(user_name, 'A program') || ' filled it from values after reading ' || array_to_string(sources[:10], ', ')
        || if(len(sources) > 10, ' and ' || (len(sources) - 10) || ' more', '') AS detail,
    sources, false AS lasting, valid_from, valid_to, last_seen, query_id, user_name, NULL::VARCHAR AS writer
FROM (
    SELECT
        fill.system, table_name, fill.user_name, held.valid_to, list_sort(list_distinct(flatten(list(sources)))) AS sources,
        min(effective_at) AS valid_from, max(effective_at) AS last_seen, arg_max(fill.query_id, effective_at) AS query_id
    FROM store.fills AS fill
    JOIN (
        SELECT DISTINCT system, target_table, valid_from, valid_to FROM store.edges WHERE kind = 'input'
    ) AS held ON held.system = fill.system AND target_table = table_name AND coalesce(effective_at < held.valid_to, true)
        AND held.valid_from <= effective_at + INTERVAL 12 HOURS
    ANTI JOIN (FROM store.labels WHERE kind = 'loader') AS loader
        ON lower(fill.user_name) GLOB lower(pattern) AND coalesce(lower(loader.system) = lower(fill.system), true)
    ANTI JOIN (FROM store.edges WHERE system = '(declared)' AND valid_to IS NULL AND writer IS DISTINCT FROM 'same_as') AS declared
        ON declared.target_system = fill.system AND declared.target_table = table_name
    WHERE effective_at <= as_of()
    GROUP BY fill.system, table_name, fill.user_name, held.valid_to
)
;

CREATE OR REPLACE MACRO alive(valid_from, valid_to) AS
    coalesce(valid_from <= as_of(), true) AND coalesce(valid_to > as_of(), true);

-- What was last seen before this is stale. It goes by the log, so an outage makes nothing stale.
CREATE OR REPLACE VIEW internal.horizons AS
SELECT system, least(log_to, as_of()) - to_hours(90 * 24) AS stale_before
FROM store.systems
WHERE log_to IS NOT NULL;

CREATE OR REPLACE VIEW snapshots AS
SELECT snapshot_id, committed_at, engine_version, counts FROM store.commits ORDER BY snapshot_id;

-- A routine is idle where a log would show its calls, and shows none of any version.
CREATE OR REPLACE VIEW internal.idle_routines AS
SELECT system, routine_name
FROM store.routines
SEMI JOIN (FROM store.systems WHERE log_to IS NOT NULL) USING (system)
ANTI JOIN (FROM store.tallies WHERE kind = 'excused' AND table_name IS NULL AND ended_at IS NULL) USING (system)
GROUP BY system, routine_name
HAVING max(last_run) IS NULL;

CREATE OR REPLACE VIEW routines AS
WITH reads AS (
    SELECT
        reading_id,
        list(DISTINCT table_name ORDER BY table_name) AS reads,
        list(table_name || '.' || column_name ORDER BY table_name, column_name) FILTER (column_name IS NOT NULL) AS columns
    FROM store.readings
    WHERE reading_id IN (SELECT reading_id FROM store.routines) AND reason IS NULL
    GROUP BY reading_id
)
SELECT
    system, routine_name, signature, kind, table_name,
    coalesce(reads, []) AS reads, coalesce(columns, []) AS columns_read, writes, is_readable,
    if(year(valid_from) > 1970, valid_from, NULL) AS defined_at, query_id,
    if(last_run <= as_of(), last_run, NULL) AS last_run
FROM store.routines
LEFT JOIN reads USING (reading_id)
WHERE alive(valid_from, valid_to);

-- Each writer's last run on each table, up to as_of(). With no such time it is empty, and costs nothing.
CREATE OR REPLACE VIEW internal.last_runs AS
SELECT system, target_table, writer, max(effective_at) AS seen_at, arg_max(query_id, effective_at) AS query_id
FROM (
    SELECT system, unnest(targets) AS target_table, writer, effective_at, query_id
    FROM store.outcomes
    WHERE isfinite(as_of()) AND effective_at <= as_of() AND outcome = 'lineage'
)
GROUP BY ALL;

-- Lifetimes of all kinds, cut at as_of(), for a view or table of rows of store.edges, given by name.
CREATE OR REPLACE MACRO internal.edges_of(relation) AS TABLE
WITH seen AS (
    SELECT e.* REPLACE (
        coalesce(a.last_seen, e.last_seen) AS last_seen,
        coalesce(a.query_id, e.query_id) AS query_id,
        coalesce(a.user_name, e.user_name) AS user_name,
        coalesce(a.writer, e.writer) AS writer
    )
    FROM query_table(relation) AS e
    LEFT JOIN store.activity AS a USING (system, activity_id)
    WHERE e.valid_from <= as_of()
), cut AS (
    SELECT
        e.* REPLACE (
            if(e.last_seen > as_of(), greatest(s.seen_at, e.valid_from), e.last_seen) AS last_seen,
            CASE
                WHEN (e.last_seen > as_of()) IS NOT TRUE THEN e.query_id
                WHEN s.seen_at >= e.valid_from THEN s.query_id
                ELSE e.opened_by
            END AS query_id,
            if(e.last_seen > as_of(), NULL, e.user_name) AS user_name
        ),
        e.last_seen <= as_of() OR s.seen_at IS NOT NULL AS last_seen_known
    FROM seen AS e
    LEFT JOIN internal.last_runs AS s USING (system, target_table, writer)
)
SELECT
    cut.* EXCLUDE (last_seen_known),
    coalesce(lasting IS NOT TRUE AND last_seen_known AND last_seen < stale_before, false) AS stale
FROM cut
LEFT JOIN internal.horizons USING (system);

-- The same rows, but one for each pair of fields. See `Edge.parts` in lineage/model.py.
CREATE OR REPLACE MACRO internal.parts_of(relation) AS TABLE
SELECT
    * EXCLUDE (fields, part) REPLACE (
        if(part IS NULL, transform, part.transform) AS transform,
        if(part IS NULL, expression, part.expression) AS expression,
        coalesce(
            part.keeps_fields,
            (keeps_fields OR transform = 'identity') AND source_column IS NOT NULL AND target_column IS NOT NULL,
            false
        ) AS keeps_fields,
        coalesce(part.activity_id, activity_id) AS activity_id,
        coalesce(part.first_seen, first_seen) AS first_seen
    ),
    part.source_field AS source_field, part.target_field AS target_field,
    if(len(part.except_fields) > 0, part.except_fields, NULL) AS except_fields
FROM (SELECT *, unnest(coalesce(fields, [NULL])) AS part FROM query_table(relation));

-- Whether a field is another or lies within it. Null is the whole column.
CREATE OR REPLACE MACRO internal.within(field, outer_field) AS
    outer_field IS NULL OR coalesce(starts_with(lower(field) || '.', lower(outer_field) || '.'), false);

CREATE OR REPLACE MACRO internal.overlap(field, other) AS internal.within(field, other) OR internal.within(other, field);

CREATE OR REPLACE VIEW internal.parts AS FROM internal.parts_of('store.edges');

CREATE OR REPLACE VIEW internal.edges AS FROM internal.edges_of('store.edges');

CREATE OR REPLACE VIEW internal.current_edges AS
FROM internal.edges WHERE valid_to IS NULL OR valid_to > as_of();

CREATE OR REPLACE VIEW column_edges AS
SELECT
    source_system, source_table, source_column, target_system, target_table, target_column,
    kind, transform, expression, evidence, first_seen, last_seen, query_id, stale, writer
FROM internal.current_edges
WHERE kind IN ('direct', 'indirect');

CREATE OR REPLACE VIEW field_edges AS
SELECT
    source_system, source_table, source_column, target_system, target_table, target_column,
    kind, transform, expression, evidence, first_seen, last_seen, query_id, stale, writer, source_field, target_field
FROM internal.edges_of('internal.parts')
WHERE kind IN ('direct', 'indirect') AND (valid_to IS NULL OR valid_to > as_of());

CREATE OR REPLACE VIEW edge_history AS
SELECT
    source_system, source_table, source_column, target_system, target_table, target_column,
    kind, transform, expression, evidence, first_seen, last_seen, query_id, stale, writer,
    valid_from, if(valid_to <= as_of(), valid_to, NULL) AS valid_to
FROM internal.edges
WHERE kind IN ('direct', 'indirect');

CREATE OR REPLACE VIEW table_edges AS
SELECT DISTINCT source_system, source_table, target_system, target_table
FROM store.edges
WHERE kind IN ('direct', 'indirect') AND alive(valid_from, valid_to);

-- A statement with no time of its own has only the time of its harvest, which is not shown as its own.
-- A definition in a catalog or in dbt's manifest describes a table, and is no run.
CREATE OR REPLACE VIEW internal.runs AS
SELECT
    * REPLACE (
        coalesce(started_at, if(origin = 'log', effective_at, NULL)) AS started_at,
        coalesce(dashboard, 'workbook ' || workbook, 'chart ' || chart) AS dashboard
    ),
    if(origin = 'log', effective_at, NULL) AS ended_at
FROM store.runs
WHERE origin NOT IN ('catalog', 'declared') AND effective_at <= as_of();

-- Each run with what it cost. BigQuery gives a script the sums of its children, so there only they count.
CREATE OR REPLACE VIEW internal.costed_runs AS
WITH late AS (
    SELECT system, query_id, sum(credits) AS credits
    FROM (SELECT system, query_id, max(credits) AS credits FROM store.costs GROUP BY system, query_id, hour)
    GROUP BY ALL
), scripts AS (
    SELECT DISTINCT system, parent_id AS query_id, true AS repeats
    FROM store.runs SEMI JOIN (FROM store.systems WHERE dialect = 'bigquery') USING (system)
    WHERE parent_id <> query_id AND coalesce(bytes_scanned, bytes_billed) IS NOT NULL
)
SELECT r.* REPLACE (
    if(repeats, NULL, bytes_scanned) AS bytes_scanned,
    if(repeats, NULL, bytes_billed) AS bytes_billed,
    greatest(r.credits, late.credits) AS credits
)
FROM internal.runs AS r LEFT JOIN late USING (system, query_id) LEFT JOIN scripts USING (system, query_id);

CREATE OR REPLACE VIEW queries AS
SELECT
    r.system,
    r.query_id,
    r.started_at,
    r.ended_at,
    r.user_name,
    if(o.outcome = 'rolled_back', o.outcome, coalesce(r.status, 'success')) AS status,
    r.error,
    o.targets[1] AS target_table,
    r.rows_written,
    coalesce(o.writer, r.writer) AS writer,
    r.shape_id,
    CASE WHEN r.names IS NULL THEN s.template ELSE list_reduce(
        r.names, lambda done, name, place: replace(done, '__Gen' || place || '__', name), s.template
    ) END AS text,
    r.bytes_scanned,
    r.bytes_billed,
    r.credits,
    r.application,
    r.workbook,
    r.dashboard,
    r.chart,
    r.person,
    r.role_name AS role
FROM internal.costed_runs AS r
LEFT JOIN store.shapes AS s USING (shape_id)
LEFT JOIN store.outcomes AS o USING (system, query_id, effective_at);

-- The set of columns that each run read. Its own outcome says, if it has one, and else its shape's span.
CREATE OR REPLACE VIEW internal.run_readings AS
SELECT r.system, r.query_id, r.effective_at, r.started_at, r.user_name, r.shape_id, o.reading_id,
    r.application, r.dashboard, r.person, r.role_name
FROM internal.runs AS r
JOIN store.outcomes AS o USING (system, query_id, effective_at)
WHERE o.reading_id IS NOT NULL
UNION ALL
SELECT r.system, r.query_id, r.effective_at, r.started_at, r.user_name, r.shape_id, s.reading_id,
    r.application, r.dashboard, r.person, r.role_name
FROM internal.runs AS r
JOIN store.read_spans AS s
    ON (s.system = r.system AND s.shape_id = r.shape_id AND s.record_id = r.record_id)
    AND epoch_us(s.effective_at) // 86400000000 = epoch_us(r.effective_at) // 86400000000
    AND r.effective_at >= s.effective_at AND r.effective_at < coalesce(s.valid_to, 'infinity')
ANTI JOIN store.outcomes AS o ON o.system = r.system AND o.query_id = r.query_id AND o.effective_at = r.effective_at
WHERE coalesce(r.status, 'success') = 'success';

CREATE OR REPLACE VIEW column_reads AS
SELECT system, query_id, started_at, user_name, table_name, column_name
FROM internal.run_readings
JOIN store.readings USING (reading_id)
WHERE reason IS NULL;

-- A name or pattern as it is matched. The leading dot lets one LIKE find a whole name or a suffix.
CREATE OR REPLACE MACRO internal.dotted(name) AS '.' || lower(replace(replace(name, '"', ''), '`', ''));

CREATE OR REPLACE MACRO internal.last_part(dotted) AS string_split(dotted, '.')[-1];

-- Whose word on an owner counts most: the configuration's, a document's such as dbt's, then a CODEOWNERS file's,
-- where one that is configured wins over one that was found.
CREATE OR REPLACE MACRO internal.standing(origin) AS
    CASE WHEN origin = 'config' THEN 4 WHEN origin = 'codeowners' THEN 2 WHEN starts_with(origin, 'codeowners:') THEN 1 ELSE 3 END;

-- Each pattern has a key that all of its matches share, so that most are found by a hash join.
CREATE OR REPLACE VIEW internal.patterns AS
WITH split AS (
    SELECT *, internal.dotted(pattern) AS dotted, string_split(dotted, '.') AS parts
    FROM store.labels
    WHERE kind NOT IN ('loader', 'description', 'path', 'price')
)
SELECT
    origin, kind, system, pattern, value,
    '%' || replace(regexp_replace(dotted, '([%_\\])', '\\\1', 'g'), '*', '%') AS wildcards,
    if(contains(parts[-1], '*'), '*', parts[-1]) AS table_key,
    CASE
        -- It matches a table's columns only by matching the table, and they inherit that.
        WHEN parts[-1] = '*' THEN NULL
        -- As an owner or an origin, `stg_*` means tables, not the columns that start so.
        WHEN contains(parts[-1], '*') THEN if(kind = 'tag', '*', NULL)
        WHEN len(parts) = 2 OR contains(parts[-2], '*') THEN parts[-1]
        ELSE parts[-2] || '.' || parts[-1]
    END AS column_key
FROM split;

-- The labels that match the (system, table_name, column_name) rows of a view or table, given by name.
-- A label of a whole table comes once, with no column_name. A field is matched as `column.path`.
CREATE OR REPLACE MACRO internal.labels_of(relation) AS TABLE
WITH table_names AS (
    SELECT *, internal.dotted(table_name) AS dotted
    FROM (SELECT DISTINCT system, table_name FROM query_table(relation))
), table_keys AS (
    SELECT *, unnest(list_distinct(['*', internal.last_part(dotted)])) AS key FROM table_names
), column_keys AS (
    SELECT
        system, table_name, column_name, dotted,
        unnest([
            '*',
            internal.last_part(internal.dotted(column_name)),
            array_to_string(string_split(dotted || internal.dotted(column_name), '.')[-2:], '.')
        ]) AS key
    FROM query_table(relation) JOIN table_names USING (system, table_name)
    WHERE column_name IS NOT NULL
)
SELECT p.kind, n.system, n.table_name, NULL::VARCHAR AS column_name, p.value, p.origin, p.pattern
FROM table_keys AS n
JOIN internal.patterns AS p ON p.table_key = n.key
WHERE coalesce(lower(p.system) = lower(n.system), true)
    AND (n.dotted || if(ends_with(p.pattern, '.*'), '.', '')) LIKE p.wildcards ESCAPE '\'
UNION ALL
SELECT p.kind, n.system, n.table_name, n.column_name, p.value, p.origin, p.pattern
FROM column_keys AS n
JOIN internal.patterns AS p ON p.column_key = n.key
WHERE coalesce(lower(p.system) = lower(n.system), true)
    AND (n.dotted || internal.dotted(n.column_name)) LIKE p.wildcards ESCAPE '\';

-- Each table that a dbt node builds, by the log or by a manifest, with the signs that it is production's.
CREATE OR REPLACE VIEW internal.dbt_builds AS
WITH writes AS (
    SELECT system, o.writer, unnest(targets) AS table_name, effective_at, origin, user_name, lower(dbt_target) AS target
    FROM store.outcomes AS o
    JOIN (FROM store.runs WHERE writer IS NOT NULL) USING (system, query_id, effective_at)
    WHERE regexp_matches(o.writer, '^(model|snapshot|seed|test)\.') AND outcome NOT IN ('failed', 'rolled_back')
        AND effective_at <= as_of()
), hours AS (
    -- A schedule builds a table at the same hour on many days.
    SELECT
        system, writer, table_name, origin = 'declared' AS declared, [user_name, target] AS builder,
        epoch_us(effective_at) // 3600000000 % 24 AS hour,
        count(DISTINCT epoch_us(effective_at) // 86400000000) FILTER (origin = 'log') AS days,
        min(effective_at) AS first_at, max(effective_at) AS last_at
    FROM writes
    GROUP BY ALL
), builders AS (
    SELECT *, max(days) OVER (PARTITION BY system, builder) AS builder_days,
        max(last_at) FILTER (NOT declared) OVER (PARTITION BY system, builder) AS builder_last_at,
        declared AND last_at = max(last_at) OVER (PARTITION BY system, writer, declared) AS in_manifest
    FROM hours
)
SELECT
    system, writer, table_name,
    arg_max(builder, (days, last_at)) FILTER (NOT declared) AS builder,  -- its usual user and target
    max(days) AS days, max(builder_days) AS builder_days, bool_or(in_manifest) AS in_manifest,
    bool_or(regexp_matches(builder[2], '(^|[^a-z])(prod|production|prd|live)([^a-z]|$)')
        AND NOT regexp_matches(builder[2], '(^|[^a-z])(pre|non|ci|dev)([^a-z]|$)')) IS TRUE AS says_production,
    min(first_at) AS first_at, max(last_at) AS last_at, max(builder_last_at) AS builder_last_at
FROM builders
GROUP BY system, writer, table_name;

-- A table is a copy only beside another of the same node that is production's. Where signs disagree, neither is.
CREATE OR REPLACE VIEW internal.development_copies AS
WITH built AS MATERIALIZED (
    SELECT *, internal.last_part(internal.dotted(table_name)) AS name, NULL::VARCHAR AS column_name
    FROM internal.dbt_builds
    QUALIFY count(*) OVER (PARTITION BY system, writer) > 1
), signs AS MATERIALIZED (
    SELECT *, (system, table_name) IN (
        SELECT (system, table_name) FROM internal.labels_of('built') WHERE kind = 'production'
    ) AS configured
    FROM built
), pairs AS (
    SELECT
        system, copy.table_name, original.table_name AS copy_of, original.last_at,
        copy.builder IS NOT DISTINCT FROM original.builder AS same_builder,
        if(same_builder, original.days, original.builder_days) AS its_days,
        if(same_builder, copy.days, copy.builder_days) AS own_days,
        coalesce(regexp_matches(
            copy.builder[2], '(^|[^a-z])(dev[a-z]*|default|local|sandbox|ci|pr|test|qa|uat|staging)([^a-z]|$)'
        ), false) AS may_be_development,
        its_days >= 3 AND its_days >= 2 * own_days AS is_outdone,
        own_days >= 3 AND own_days >= 2 * its_days AS outdoes,
        -- Nearly every day since it began. A person may keep that up for a working week.
        copy.days >= if(may_be_development, 6, 3)
            AND copy.days > 0.8 * (date_diff('day', copy.first_at, copy.last_at) + 1) AS is_scheduled,
        -- dbt Cloud calls every target `default`. Another such name beside `prod` means what it says.
        original.says_production AND may_be_development AND copy.builder[2] <> 'default' AS is_named_copy,
        CASE
            WHEN original.configured THEN true
            WHEN copy.says_production THEN false
            -- A model that moved leaves its old table behind.
            WHEN same_builder AND copy.last_at < original.first_at AND (copy.days >= 3 OR copy.builder IS NULL) THEN false
            -- Production itself may have moved, to another runner.
            WHEN own_days >= 3 AND copy.last_at > original.builder_last_at + INTERVAL 2 DAYS
                AND (is_scheduled OR copy.in_manifest) AND NOT is_named_copy THEN false
            WHEN is_outdone AND NOT (copy.in_manifest OR is_scheduled) THEN true
            -- One project may run for several regions or customers.
            WHEN copy.days >= 3 AND NOT may_be_development THEN false
            WHEN original.says_production THEN NOT (outdoes AND (copy.in_manifest OR is_scheduled AND NOT is_named_copy))
            ELSE original.in_manifest AND copy.builder IS NOT NULL AND NOT outdoes
        END AS is_copy
    FROM signs AS copy JOIN signs AS original USING (system, writer)
    -- A hook's table has another name. CI may add to a model's.
    WHERE copy.table_name <> original.table_name AND NOT copy.configured AND (copy.name = original.name
        OR NOT same_builder AND contains(copy.name, original.name))
), copies AS MATERIALIZED (
    FROM pairs WHERE is_copy
)
SELECT system, table_name, arg_max(copy_of, (last_at, copy_of)) AS copy_of
FROM copies
WHERE (system, copy_of) NOT IN (SELECT (system, table_name) FROM copies)
GROUP BY system, table_name;

-- Those, and the models that are not merged yet: they have no original, but lie among one builder's copies.
CREATE OR REPLACE VIEW internal.development_tables AS
WITH built AS MATERIALIZED (
    FROM internal.dbt_builds LEFT JOIN internal.development_copies USING (system, table_name)
), developers AS (
    SELECT system, builder FROM built WHERE copy_of IS NOT NULL AND builder IS NOT NULL
    EXCEPT
    SELECT system, builder FROM built WHERE says_production OR in_manifest
        OR (system, table_name) IN (SELECT (system, copy_of) FROM built WHERE copy_of IS NOT NULL)
), homes AS (
    SELECT system, builder, regexp_replace(table_name, '\.[^.]*$', '') AS home
    FROM built SEMI JOIN developers USING (system, builder)
    GROUP BY ALL
    HAVING count(copy_of) > 0
)
SELECT DISTINCT system, table_name FROM built
WHERE copy_of IS NOT NULL
    OR (system, builder, regexp_replace(table_name, '\.[^.]*$', '')) IN (SELECT (system, builder, home) FROM homes);

-- With names as the lake spells them, where it knows them.
CREATE OR REPLACE VIEW internal.test_results AS
WITH spellings AS (
    SELECT system, table_name, unnest(list_append(columns, NULL)) AS column_name FROM store.lives WHERE scratch IS NOT TRUE
    UNION
    SELECT system, table_name, unnest(columns).name FROM store.listings
)
SELECT
    r.system, test, coalesce(t.name, r.table_name) AS table_name, coalesce(c.name, r.column_name) AS column_name,
    status, failures, ran_at
FROM store.test_results AS r
LEFT JOIN (SELECT system, lower(table_name) AS key, max(table_name) AS name FROM spellings GROUP BY ALL) AS t
    ON t.system = r.system AND t.key = lower(r.table_name)
LEFT JOIN (SELECT system, table_name, lower(column_name) AS key, max(column_name) AS name FROM spellings GROUP BY ALL) AS c
    ON c.system = r.system AND c.table_name = t.name AND c.key = lower(r.column_name)
WHERE ran_at <= as_of();

-- Names that were dropped or renamed, and had not come back by as_of(). A table's has no column_name.
CREATE OR REPLACE VIEW internal.removals AS
SELECT
    system,
    if(change = 'table_renamed', coalesce(before, table_name), table_name) AS table_name,
    CASE change
        WHEN 'column_renamed' THEN coalesce(before, column_name)
        WHEN 'column_dropped' THEN column_name
    END AS column_name,
    changed_at
FROM store.changes
WHERE change IN ('table_dropped', 'table_renamed', 'column_dropped', 'column_renamed')
    AND alive(changed_at, undone_at);

CREATE OR REPLACE VIEW internal.catalog_tables AS
WITH chosen AS (
    SELECT system, table_name, coalesce(
        max(observed_at) FILTER (observed_at <= as_of()),
        if(arg_min(appeared IS TRUE, observed_at), NULL, min(observed_at))
    ) AS observed_at
    FROM store.listings
    GROUP BY system, table_name
)
SELECT l.*
FROM store.listings AS l
SEMI JOIN chosen USING (system, table_name, observed_at)
ANTI JOIN (FROM store.lives WHERE scratch) AS s
    ON s.system = l.system AND s.table_name = l.table_name
    AND s.valid_from <= l.observed_at AND l.observed_at < coalesce(s.valid_to, 'infinity')
ANTI JOIN (FROM internal.removals WHERE column_name IS NULL) AS r
    ON r.system = l.system AND r.table_name = l.table_name AND r.changed_at > l.observed_at
WHERE l.dropped IS NOT TRUE AND l.kind IS DISTINCT FROM 'routine';

-- The catalog's columns, with the owners and tags that the warehouse itself gives.
CREATE OR REPLACE VIEW internal.listed_columns AS
SELECT
    c.system, c.table_name, c.listed.name AS column_name, c.listed.data_type AS data_type, c.position,
    c.kind AS table_kind, c.owner, list_concat(c.tags, c.listed.tags) AS tags
FROM (
    SELECT
        system, table_name, observed_at, kind, owner, tags,
        unnest("columns") AS listed, generate_subscripts("columns", 1) AS position
    FROM internal.catalog_tables
) AS c
ANTI JOIN internal.removals AS r
    ON r.system = c.system AND r.table_name = c.table_name AND r.column_name = c.listed.name
    AND r.changed_at > c.observed_at;

CREATE OR REPLACE VIEW internal.field_tags AS
SELECT system, table_name, unnest(field_tags, recursive := true) FROM internal.catalog_tables;

-- By dotted name, of a table or a column. A project's wins over the warehouse's, which is often an old copy of it.
CREATE OR REPLACE VIEW internal.descriptions AS
SELECT system, name, arg_max(description, (is_stated, description)) AS description
FROM (
    SELECT
        system, concat(internal.dotted(table_name), internal.dotted(given.column_name)) AS name, given.description,
        false AS is_stated
    FROM (SELECT system, table_name, unnest(descriptions) AS given FROM internal.catalog_tables)
    UNION ALL
    SELECT known.system, internal.dotted(pattern), value, true
    FROM store.labels, store.systems AS known
    WHERE kind = 'description' AND coalesce(labels.system = known.system, true)
)
GROUP BY ALL;

CREATE OR REPLACE VIEW internal.labelled AS FROM internal.labels_of('internal.listed_columns');

-- Any label's owner wins over the warehouse's. Among them it goes by standing, and then the longer pattern.
CREATE OR REPLACE VIEW catalog_columns AS
WITH labels AS MATERIALIZED (
    SELECT
        system, table_name, column_name,
        max({
            'standing': internal.standing(origin),
            'own': column_name IS NOT NULL,
            'length': len(replace(pattern, '*', '')),
            'name': value
        }) FILTER (kind = 'owner') AS owner,
        list(value) FILTER (kind = 'tag') AS tags
    FROM internal.labelled
    WHERE kind <> 'origin'
    GROUP BY system, table_name, column_name
)
SELECT
    c.system, c.table_name, c.column_name, c.data_type,
    coalesce(greatest(own.owner, inherited.owner).name, c.owner) AS owner,
    list_sort(list_distinct(list_concat([]::VARCHAR[], c.tags, own.tags, inherited.tags))) AS tags,
    c.position, c.table_kind, copies.copy_of, of_column.description, of_table.description AS table_description
FROM internal.listed_columns AS c
LEFT JOIN internal.development_copies AS copies USING (system, table_name)
LEFT JOIN labels AS own USING (system, table_name, column_name)
LEFT JOIN (FROM labels WHERE column_name IS NULL) AS inherited USING (system, table_name)
LEFT JOIN internal.descriptions AS of_column
    ON of_column.system = c.system AND of_column.name = internal.dotted(c.table_name) || internal.dotted(c.column_name)
LEFT JOIN internal.descriptions AS of_table ON of_table.system = c.system AND of_table.name = internal.dotted(c.table_name);

-- `sources` are the tables that the missing edges could come from: null for any.
CREATE OR REPLACE VIEW internal.gaps AS
WITH found AS (
    SELECT
        system, table_name, column_name, reason, detail, nullif(query_id, '') AS query_id, 'lineage' AS affects,
        sources, lasting, least(last_seen, as_of()) AS last_seen
    FROM internal.doubts
    WHERE alive(valid_from, valid_to)
    UNION ALL BY NAME
    SELECT system, table_name, reason, detail, 'source' AS affects, true AS lasting
    FROM store.source_gaps
    WHERE alive(valid_from, NULL)
    UNION ALL BY NAME
    SELECT
        system, 'reads_expired' AS reason, 'reads' AS affects, true AS lasting,
        'Reads before ' || strftime(make_timestamp(epoch_us(reads_before)), '%Y-%m-%d %H:%M') || ' UTC' AS detail
    FROM store.expiries
    UNION ALL BY NAME
    SELECT
        system, table_name, reason, min(detail) AS detail, arg_max(query_id, effective_at) AS query_id,
        'reads' AS affects, max(effective_at) AS last_seen
    FROM internal.run_readings
    JOIN store.readings USING (reading_id)
    WHERE reason IS NOT NULL
    GROUP BY system, shape_id, table_name, reason
)
SELECT found.*, coalesce(lasting IS NOT TRUE AND last_seen < stale_before, false) AS stale, remedy
FROM found
LEFT JOIN internal.horizons USING (system)
LEFT JOIN internal.reasons USING (reason);

CREATE OR REPLACE VIEW gaps AS
SELECT system, table_name, column_name, reason, detail, query_id, affects, stale, remedy FROM internal.gaps;

-- What the current writers say of each column. A null column_name stands for all of the table's.
-- A `sign` is input, constant, derived (from another table), resolved (from itself or a file), table_only, gap.
CREATE OR REPLACE VIEW internal.signs AS
WITH loaders AS (
    SELECT system, lower(pattern) AS name, replace(regexp_replace(name, '([%_\\])', '\\\1', 'g'), '*', '%') AS wildcards
    FROM store.labels
    WHERE kind = 'loader'
), found AS (
    SELECT DISTINCT
        e.target_system AS system, e.target_table AS table_name, e.target_column AS column_name,
        CASE
            WHEN e.kind IN ('input', 'constant') THEN e.kind
            WHEN e.target_column IS NULL THEN 'table_only'
            WHEN (e.source_system = e.target_system AND e.source_table = e.target_table)
                OR internal.is_location(e.source_table) THEN 'resolved'
            ELSE 'derived'
        END AS sign,
        coalesce(a.user_name, e.user_name) AS user_name
    FROM store.edges AS e
    LEFT JOIN store.activity AS a USING (system, activity_id)
    WHERE alive(e.valid_from, e.valid_to) AND (e.target_column IS NOT NULL OR e.kind IN ('input', 'direct'))
        AND NOT (e.evidence = 'declared' AND (e.system, coalesce(a.writer, e.writer, '')) IN (FROM internal.idle_routines))
    UNION ALL BY NAME
    SELECT
        system, table_name, column_name, 'gap' AS sign, user_name,
        {'seen': last_seen, 'reason': reason, 'detail': detail, 'query_id': nullif(query_id, '')} AS gap
    FROM internal.doubts
    WHERE alive(valid_from, valid_to) AND table_name IS NOT NULL
), loading AS (
    SELECT DISTINCT accounts.system, user_name, true AS loads
    FROM (SELECT DISTINCT system, user_name FROM found) AS accounts
    JOIN loaders ON lower(user_name) LIKE wildcards ESCAPE '\'
        AND coalesce(lower(loaders.system) = lower(accounts.system), true)
)
SELECT
    system, table_name, column_name,
    bool_or(sign = 'input' OR loads IS TRUE) AS entered,
    bool_or(sign = 'derived' AND loads IS NULL) AS derived,
    bool_or(sign IN ('resolved', 'constant')) AS resolved,
    bool_or(sign = 'constant') AS constant,
    bool_or(sign = 'table_only') AS table_only,
    max(gap) FILTER (loads IS NULL) AS gap
FROM found
LEFT JOIN loading USING (system, user_name)
GROUP BY system, table_name, column_name;

-- The state of each (system, table_name, column_name) row of a view or table, given by name.
CREATE OR REPLACE MACRO internal.states_of(relation) AS TABLE
WITH signs AS MATERIALIZED (
    FROM internal.signs
), origins AS MATERIALIZED (
    SELECT DISTINCT system, table_name, column_name, true AS declared
    FROM internal.labels_of(relation)
    WHERE kind = 'origin'
), removals AS MATERIALIZED (
    SELECT DISTINCT system, table_name, column_name, true AS removed FROM internal.removals
), weighed AS (
    SELECT
        c.system, c.table_name, c.column_name,
        own_origin.declared IS TRUE OR table_origin.declared IS TRUE AS is_declared,
        own.entered IS TRUE OR shared.entered IS TRUE AS is_entered,
        coalesce(own.gap, shared.gap) AS found_gap,
        CASE
            WHEN is_declared THEN 'origin'
            WHEN NOT is_entered AND own.derived IS NOT TRUE AND own.resolved IS NOT TRUE THEN 'missing'
            WHEN found_gap IS NOT NULL THEN 'partial'
            WHEN is_entered AND own.derived IS NOT TRUE THEN 'origin'
            ELSE 'traced'
        END AS state,
        CASE
            WHEN own_removal.removed OR table_removal.removed THEN 'catalog_outdated'
            WHEN shared.table_only THEN 'table_only'
            ELSE 'no_writer'
        END AS why_unwritten,
        is_entered OR own.constant IS TRUE AS sourceless
    FROM query_table(relation) AS c
    LEFT JOIN signs AS own USING (system, table_name, column_name)
    LEFT JOIN (FROM signs WHERE column_name IS NULL) AS shared USING (system, table_name)
    LEFT JOIN origins AS own_origin USING (system, table_name, column_name)
    LEFT JOIN (FROM origins WHERE column_name IS NULL) AS table_origin USING (system, table_name)
    LEFT JOIN removals AS own_removal USING (system, table_name, column_name)
    LEFT JOIN (FROM removals WHERE column_name IS NULL) AS table_removal USING (system, table_name)
)
SELECT
    system, table_name, column_name, state,
    CASE WHEN state IN ('partial', 'missing') THEN coalesce(found_gap.reason, why_unwritten) END AS reason,
    CASE WHEN state IN ('partial', 'missing') THEN found_gap.detail END AS detail,
    CASE WHEN state IN ('partial', 'missing') THEN found_gap.query_id END AS query_id,
    sourceless  -- some writer gives it values that come from no other column
FROM weighed;

CREATE OR REPLACE VIEW coverage AS
SELECT system, table_name, column_name, state, reason, remedy, detail, query_id
FROM internal.states_of('internal.listed_columns')
ANTI JOIN internal.development_copies USING (system, table_name)
LEFT JOIN internal.reasons USING (reason);

-- A field or a chart has the owner and the URL of its node. The configuration's owner wins over the project's.
CREATE OR REPLACE VIEW internal.current_nodes AS FROM store.nodes WHERE alive(valid_from, valid_to);

CREATE OR REPLACE VIEW bi_nodes AS
WITH owners AS (
    SELECT system, table_name, arg_max(value, (origin = 'config', len(replace(pattern, '*', '')), value)) AS owner
    FROM internal.labels_of('internal.current_nodes')
    WHERE kind = 'owner' AND column_name IS NULL
    GROUP BY ALL
)
SELECT
    system, table_name, n.column_name, n.kind, coalesce(n.title, n.column_name, whole.name) AS title,
    coalesce(owners.owner, whole.owner) AS owner, whole.url, n.state, n.writer
FROM internal.current_nodes AS n
JOIN (
    SELECT system, table_name, owner, url,
        replace(trim(regexp_extract(table_name, '("(?:[^"]|"")*"|[^.]*)$', 1), '"'), '""', '"') AS name
    FROM internal.current_nodes WHERE column_name IS NULL
) AS whole USING (system, table_name)
LEFT JOIN owners USING (system, table_name);

-- Of the configuration's `prices`. Each is null where it is not set.
CREATE OR REPLACE VIEW internal.prices AS
SELECT
    max(value) FILTER (pattern = 'currency') AS currency,
    max(try_cast(value AS DOUBLE)) FILTER (pattern = 'credit') AS per_credit,
    max(try_cast(value AS DOUBLE)) FILTER (pattern = 'tib_billed') / 2 ** 40 AS per_byte_billed,
    max(try_cast(value AS DOUBLE)) FILTER (pattern = 'tib_stored') / 2 ** 40 AS per_byte_stored
FROM store.labels WHERE kind = 'price';

-- Each log's last days. Going by the log, an outage makes nothing look unused.
CREATE OR REPLACE MACRO internal.periods(days) AS TABLE
SELECT system, least(log_to, as_of()) AS until, until - to_hours(24 * days::BIGINT) AS since
FROM store.systems WHERE log_to IS NOT NULL;

-- The logged runs that were replayed on their own, each with the tables that it `serves`. One that fills a scratch
-- table has no target, and serves the next write of its session and writer, as dbt's incremental models do.
CREATE OR REPLACE MACRO internal.work(days) AS TABLE
WITH ran AS MATERIALIZED (
    SELECT
        system, query_id, effective_at, position, started_at, user_name, shape_id, bytes_scanned, bytes_billed, credits,
        outcome, reading_id, coalesce(targets, []) AS targets, coalesce(o.writer, r.writer) AS writer,
        concat(coalesce(session_id, user_name), '|', coalesce(o.writer, r.writer)) AS job
    FROM internal.costed_runs AS r
    JOIN store.outcomes AS o USING (system, query_id, effective_at)
    JOIN internal.periods(days) USING (system)
    WHERE origin = 'log' AND effective_at > since
)
SELECT * EXCLUDE (following), CASE
    WHEN targets <> [] THEN targets
    WHEN outcome = 'lineage' AND following.at < effective_at + INTERVAL 12 HOURS THEN following.targets
    ELSE []
END AS serves
FROM (
    SELECT *, lead(if(targets = [], NULL, {'at': effective_at, 'targets': targets}) IGNORE NULLS)
        OVER (PARTITION BY system, job ORDER BY effective_at, position) AS following
    FROM ran
);

-- A whole number in equal parts that add up to it again.
CREATE OR REPLACE MACRO internal.share(total, place, parts) AS total // parts + (place <= total % parts)::INT;

-- What it cost to write each table, failed attempts too. A query with several targets is split between them.
CREATE OR REPLACE MACRO internal.writes_of(relation) AS TABLE
WITH summed AS (
    SELECT
        system, table_name, count(*) FILTER (is_write) AS writes, max(effective_at) FILTER (is_write) AS last_write,
        arg_max(coalesce(writer, user_name), (is_write, effective_at, position)) AS writer,
        sum(epoch(effective_at - started_at) / parts) AS seconds,
        sum(internal.share(bytes_scanned, place, parts))::BIGINT AS bytes_scanned,
        sum(internal.share(bytes_billed, place, parts))::BIGINT AS bytes_billed,
        round(fsum(credits / parts), 9) AS credits
    FROM (
        SELECT
            *, unnest(serves) AS table_name, generate_subscripts(serves, 1) AS place, len(serves) AS parts,
            targets <> [] AND outcome NOT IN ('failed', 'rolled_back') AS is_write
        FROM query_table(relation)
    )
    GROUP BY ALL
)
SELECT summed.*, list_sum([credits * per_credit, bytes_billed * per_byte_billed]) AS cost FROM summed, internal.prices;

CREATE OR REPLACE VIEW internal.sizes AS
SELECT system, table_name, arg_max(size_bytes, nearness) AS size_bytes, arg_max(row_count, nearness) AS row_count
FROM (SELECT *, if(observed_at <= as_of(), 1, -1) * epoch_us(observed_at) AS nearness FROM store.table_stats)
GROUP BY ALL;

CREATE OR REPLACE VIEW internal.recent_work AS FROM internal.work(30);

CREATE OR REPLACE VIEW internal.recent_readings AS
SELECT system, reading_id, user_name, count(*) AS queries, max(started_at) AS last_read
FROM internal.run_readings JOIN internal.periods(30) USING (system)
WHERE effective_at > since AND started_at IS NOT NULL
GROUP BY ALL;

CREATE OR REPLACE VIEW internal.table_reads AS
SELECT system, table_name, sum(queries)::BIGINT AS reads, count(DISTINCT user_name) AS readers, max(last_read) AS last_read
FROM internal.recent_readings
JOIN (SELECT DISTINCT reading_id, table_name FROM store.readings WHERE reason IS NULL) USING (reading_id)
GROUP BY ALL;

CREATE OR REPLACE VIEW table_usage AS
SELECT
    system, table_name, coalesce(reads, 0) AS reads, coalesce(readers, 0) AS readers, last_read,
    coalesce(writes, 0) AS writes, last_write, writer, seconds, bytes_scanned, bytes_billed, credits, cost, size_bytes, row_count
FROM (SELECT system, table_name FROM internal.catalog_tables WHERE kind IS DISTINCT FROM 'pipe')
FULL JOIN internal.table_reads USING (system, table_name)
FULL JOIN internal.writes_of('internal.recent_work') USING (system, table_name)
LEFT JOIN internal.sizes USING (system, table_name);

CREATE OR REPLACE VIEW internal.column_read_counts AS
SELECT
    system, table_name, column_name, sum(queries)::BIGINT AS reads, count(DISTINCT user_name) AS readers,
    max(last_read) AS last_read
FROM internal.recent_readings JOIN store.readings USING (reading_id)
WHERE reason IS NULL AND column_name IS NOT NULL
GROUP BY ALL;

-- No warehouse prices a column, so the writes and their cost are its table's.
CREATE OR REPLACE VIEW column_usage AS
SELECT
    system, table_name, column_name, coalesce(reads, 0) AS reads, coalesce(readers, 0) AS readers, last_read,
    coalesce(writes, 0) AS writes, last_write, bytes_scanned, bytes_billed, credits, cost
FROM (SELECT system, table_name, column_name FROM internal.listed_columns)
FULL JOIN internal.column_read_counts USING (system, table_name, column_name)
LEFT JOIN internal.writes_of('internal.recent_work') USING (system, table_name);

CREATE OR REPLACE VIEW internal.defined_equalities AS
FROM store.edges
WHERE lasting AND transform = 'join' AND system = source_system AND alive(valid_from, valid_to) AND source_column IS NOT NULL
    AND regexp_full_match(expression, '(\w+ JOIN ON )?[^\s(]+ = [^\s(]+');

-- A view's definition reads nothing, so its pairs come from its edges. It counts as one query.
CREATE OR REPLACE VIEW joins AS
WITH defined AS (
    SELECT system, list_sort(list(DISTINCT [source_table, source_column])) AS pair, target_table, query_id,
        any_value(user_name) AS user_name, max(last_seen) AS last_seen
    FROM internal.edges_of('internal.defined_equalities')
    ANTI JOIN internal.run_readings USING (system, query_id)
    GROUP BY system, target_table, query_id, expression
    HAVING len(pair) = 2
)
SELECT
    system, table_name AS left_table, column_name AS left_column, other[1] AS right_table, other[2] AS right_column,
    count(*) AS queries, count(DISTINCT user_name) AS users, max(started_at) AS last_seen
FROM (
    SELECT system, table_name, column_name, other, user_name, started_at
    FROM internal.run_readings
    JOIN (SELECT reading_id, table_name, column_name, unnest(joined) AS other FROM store.readings) USING (reading_id)
    UNION ALL
    SELECT system, pair[1][1], pair[1][2], pair[2], user_name, last_seen
    FROM (SELECT DISTINCT * FROM defined)
)
GROUP BY ALL;
