-- name: PG_USER
SELECT usesysid AS user_id, usename AS user_name, usesuper, usename = current_user AS is_own FROM pg_user;

-- name: SYS_QUERY_HISTORY
SELECT MAX(start_time) AS newest, COUNT(*) AS queries, COUNT(NULLIF(user_id, {own_id})) AS of_others
FROM sys_query_history;

-- name: SYS_QUERY_TEXT
SELECT query_id, start_time, sequence FROM sys_query_text LIMIT 1;

-- name: first_row
SELECT MIN(GREATEST(start_time, end_time)) AS first_at
FROM sys_query_history
WHERE GREATEST(start_time, end_time) >= {since} AND GREATEST(start_time, end_time) < {until}
    AND user_id <> 1 AND NOT (user_id = {own_id} AND STRPOS(query_text, {own_mark}) = 1);

-- name: history
SELECT
    h.user_id, h.query_id, h.transaction_id, h.session_id, h.logged_at,
    h.start_time AS started_at, h.end_time AS ended_at, RTRIM(h.database_name) AS "database",
    RTRIM(h.status) AS status, RTRIM(h.error_message) AS error, RTRIM(h.query_label) AS "tag",
    CASE WHEN t.sequence IS NULL THEN RTRIM(h.query_text) END AS query_text, t.sequence, RTRIM(t.text) AS chunk
FROM (
    SELECT
        user_id, query_id, transaction_id, session_id, database_name, status, error_message, query_text,
        query_label, start_time, end_time, GREATEST(start_time, end_time) AS logged_at
    FROM sys_query_history
    WHERE GREATEST(start_time, end_time) >= {since} AND GREATEST(start_time, end_time) < {until}
        AND (GREATEST(start_time, end_time) > {since} OR query_id > {after})
        AND user_id <> 1 AND NOT (user_id = {own_id} AND STRPOS(query_text, {own_mark}) = 1)
    ORDER BY logged_at, query_id
    LIMIT {limit}
) AS h
LEFT JOIN sys_query_text AS t ON t.query_id = h.query_id AND t.start_time >= {earliest} AND t.start_time < {until}
ORDER BY h.logged_at, h.query_id, t.sequence;

-- name: SYS_TRANSACTION_HISTORY
SELECT transaction_id, status AS transaction_status, transaction_start_time AS started_at
FROM sys_transaction_history
WHERE transaction_start_time >= {earliest} AND transaction_start_time < {until} AND transaction_id > {after}
    AND RTRIM(status) = 'rolledback' AND user_id <> 1
ORDER BY transaction_id
LIMIT {limit};

-- name: SVV_REDSHIFT_DATABASES
SELECT RTRIM(database_name) AS name FROM svv_redshift_databases
WHERE RTRIM(database_type) = 'local' AND RTRIM(database_name) NOT IN ('padb_harvest', 'sys:internal', 'template0', 'template1')
ORDER BY 1;

-- name: PG_CLASS
SELECT
    c.oid AS table_id, n.nspname AS schema_name, c.relname AS table_name, pg_get_userbyid(c.relowner) AS table_owner,
    CASE WHEN c.relkind = 'v' THEN pg_get_viewdef(c.oid) END AS view_text, d.description
FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
LEFT JOIN pg_description AS d ON d.objoid = c.oid AND d.objsubid = 0 AND d.classoid = 'pg_class'::regclass
WHERE c.relkind IN ('r', 'v') AND c.relname !~ '^mv_tbl__'
    AND n.nspname !~ '^pg_' AND n.nspname NOT IN ('information_schema', 'catalog_history');

-- name: PG_ATTRIBUTE
SELECT a.attrelid AS table_id, a.attname AS column_name, a.attnum, format_type(a.atttypid, a.atttypmod) AS data_type,
    d.description
FROM pg_attribute AS a JOIN pg_class AS c ON c.oid = a.attrelid JOIN pg_namespace AS n ON n.oid = c.relnamespace
LEFT JOIN pg_description AS d ON d.objoid = c.oid AND d.objsubid = a.attnum AND d.classoid = 'pg_class'::regclass
WHERE a.attnum > 0 AND NOT a.attisdropped AND c.relkind IN ('r', 'v') AND n.nspname !~ '^pg_';

-- name: SVV_TABLE_INFO
SELECT table_id, size AS megabytes FROM svv_table_info;

-- name: SVV_DATASHARE_OBJECTS
SELECT DISTINCT RTRIM(object_name) AS object_name FROM svv_datashare_objects WHERE RTRIM(share_type) = 'OUTBOUND';

-- name: SVV_EXTERNAL_TABLES
SELECT redshift_database_name, schemaname, tablename, location FROM svv_external_tables;

-- name: SVV_EXTERNAL_COLUMNS
SELECT redshift_database_name, schemaname, tablename, columnname, columnnum, external_type FROM svv_external_columns;

-- name: PG_PROC_INFO
SELECT
    p.prooid, n.nspname AS schema_name, p.proname, p.prokind, l.lanname, format_type(p.prorettype, NULL) AS result,
    CASE WHEN p.i = 1 THEN p.prosrc END AS body, p.proargnames[p.i] AS parameter_name, p.proargmodes[p.i] AS parameter_mode,
    format_type(COALESCE(p.proallargtypes[p.i], NULLIF(p.proargtypes[p.i - 1], 0)), NULL) AS data_type
FROM (
    SELECT
        generate_series(1, 64) AS i, prooid, pronamespace, proname, prokind, prolang, prorettype, prosrc,
        proargnames, proargmodes, proallargtypes, proargtypes
    FROM pg_proc_info WHERE proowner <> 1 AND prokind IN ('f', 'p')
) AS p
JOIN pg_namespace AS n ON n.oid = p.pronamespace JOIN pg_language AS l ON l.oid = p.prolang
WHERE (p.i = 1 OR COALESCE(p.proallargtypes[p.i], NULLIF(p.proargtypes[p.i - 1], 0)) IS NOT NULL)
    AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
ORDER BY p.prooid, p.i;
