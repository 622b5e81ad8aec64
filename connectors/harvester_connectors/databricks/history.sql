WITH judged AS (
    SELECT *,
        statement_status(execution_status, error_message) AS outcome,
        coalesce(upper(trim(statement_text)) IN ('', '<REDACTED>'), true) AS hidden
    FROM batch
)
SELECT
    coalesce(statement_id, _unreadable) AS query_id,
    CASE WHEN NOT hidden THEN statement_text END AS text,
    start_time AS started_at,
    end_time AS ended_at,
    executed_by AS user_name,
    session_id,
    nullif(outcome, 'unknown') AS status,
    CASE WHEN outcome = 'failed' THEN error_message END AS error,
    whole_number(written_rows) AS rows_written,
    CASE
        WHEN _unreadable IS NOT NULL THEN 'unreadable_row'
        WHEN hidden THEN 'text_hidden'
        WHEN regexp_matches(right(statement_text, 40), '(?i)(\.\.\.|…|[(\[<]truncated[^)\]>]*[)\]>])\s*$') THEN 'text_cut_off'
    END AS problem
FROM judged
WHERE outcome <> 'running'
