WITH judged AS (
    SELECT *, statement_status(status, error) AS outcome FROM batch
)
SELECT
    * EXCLUDE (_unreadable, preview, outcome) REPLACE (
        coalesce(text, preview) AS text,
        lower(coalesce(database, $catalog::VARCHAR)) AS database,
        byte_count(bytes_scanned) AS bytes_scanned,
        nullif(outcome, 'unknown') AS status,
        if(outcome = 'failed', error, NULL) AS error
    ),
    CASE
        WHEN _unreadable IS NOT NULL OR outcome = 'unknown' THEN 'unreadable_row'
        WHEN coalesce(judged.text, preview) IS NULL THEN 'text_hidden'
        WHEN judged.text IS NULL AND preview LIKE '%...' THEN 'text_cut_off'
    END AS problem
FROM judged
WHERE outcome <> 'running'
