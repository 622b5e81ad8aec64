WITH judged AS (
    SELECT *,
        statement_status(execution_status, error_message) AS outcome,
        -- On serverless compute the text may be the notebook's Python or Scala.
        coalesce(upper(trim(statement_text)) IN ('', '<REDACTED>') OR regexp_matches(statement_text, $code), true) AS hidden,
        coalesce(upper(statement_type) SIMILAR TO $harmless, false) AS is_harmless
    FROM batch
)
SELECT
    coalesce(statement_id, _unreadable) AS query_id,
    -- With its type, a hidden text need not put a gap on every table.
    CASE WHEN NOT hidden THEN statement_text WHEN upper(statement_type) = 'SELECT' THEN 'SELECT' END AS text,
    start_time AS started_at,
    end_time AS ended_at,
    executed_by AS user_name,
    nullif(client_application, '') AS application,
    nullif(regexp_extract(query_source, 'dashboard_id"\s*:\s*"([\w-]+)"', 1), '') AS dashboard,
    query_tags AS tag,
    session_id,
    nullif(outcome, 'unknown') AS status,
    CASE WHEN outcome = 'failed' THEN error_message END AS error,
    whole_number(written_rows) AS rows_written,
    byte_count(read_bytes) AS bytes_scanned,
    CASE
        WHEN _unreadable IS NOT NULL THEN 'unreadable_row'
        WHEN hidden THEN if(is_harmless, NULL, 'text_hidden')
        WHEN regexp_matches(right(statement_text, 40), '(?i)(\.\.\.|…|[(\[<]truncated[^)\]>]*[)\]>])\s*$') THEN 'text_cut_off'
    END AS problem
FROM judged
WHERE outcome <> 'running'
