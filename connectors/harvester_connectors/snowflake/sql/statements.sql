-- A row of STATEMENTS for each row of history, in the same order, without its text.
WITH judged AS (
    SELECT
        *,
        -- A refresh names its table by number, and adds nothing to the table's definition.
        concat(query_type) NOT LIKE 'REFRESH_DYNAMIC_TABLE%' AND coalesce(
            short_text = '' AND characters > 0
            OR NOT regexp_full_match(short_text, '(?i)\s*(<(redacted|hidden)>)?\s*'),
            false
        ) AS has_text,
        CASE
            WHEN execution_status = 'SUCCESS' AND error_message IS NULL THEN 'success'
            -- A cancelled query is known by its message, whatever its status.
            WHEN error_message ILIKE '%execution cancel%' THEN 'failed'
            ELSE statement_status(execution_status, coalesce(error_message, error_code))
        END AS outcome,
        list_sum([
            whole_number(rows_inserted), whole_number(rows_updated),
            whole_number(rows_deleted), whole_number(rows_unloaded)
        ])::BIGINT AS changed
    FROM batch
)
SELECT
    coalesce(_unreadable, query_id) AS query_id,
    start_time AS started_at,
    coalesce(end_time, try(start_time + to_milliseconds(whole_number(total_elapsed_time)))) AS ended_at,
    user_name,
    nullif(role_name, '') AS role_name,
    application,  -- only in an export that joins it in
    query_tag AS tag,
    identifier(session_id) AS session_id,
    nullif(identifier(transaction_id), '0') AS transaction_id,
    parent_query_id AS parent_id,
    database_name AS "database",
    schema_name AS "schema",
    if(outcome IN ('failed', 'rolled_back'), outcome, 'success') AS status,
    if(outcome = 'failed', error_message, NULL) AS error,
    changed AS rows_written,
    byte_count(bytes_scanned) AS bytes_scanned,
    amount(credits_attributed_compute) + coalesce(amount(credits_used_query_acceleration), 0) AS credits,
    CASE
        WHEN _unreadable IS NOT NULL THEN 'unreadable_row'
        WHEN access_problem IS NOT NULL THEN access_problem
        -- Snowflake cuts a text at 100K characters, and what is left may still parse.
        WHEN characters BETWEEN 99990 AND 100003 OR characters = 102400 THEN 'text_cut_off'
        -- An access row alone hides nothing: its text may yet come.
        WHEN has_access AND coalesce(short_text, execution_status, session_id) IS NULL THEN NULL
        WHEN has_text OR ddl IS NOT NULL THEN NULL
        -- With its type, a hidden text need not put a gap on every table.
        WHEN query_type = 'SELECT' AND record IS NOT NULL OR query_type SIMILAR TO $harmless THEN NULL
        ELSE 'text_hidden'
    END AS problem,
    record,
    has_text,
    coalesce(ddl, CASE query_type
        WHEN 'SELECT' THEN if(record IS NULL, 'SELECT', NULL)
        WHEN 'BEGIN_TRANSACTION' THEN 'BEGIN'
        WHEN 'COMMIT' THEN 'COMMIT'
        WHEN 'ROLLBACK' THEN 'ROLLBACK'
    END) AS stand_in,
    query_type = 'MULTI_STATEMENT' AS is_script,
    outcome <> 'running' AND query_tag IS DISTINCT FROM $own_tag AS kept
FROM judged
