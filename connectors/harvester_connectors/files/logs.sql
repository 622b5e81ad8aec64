-- The text stays outside, since it is most of the bytes.
WITH judged AS (
    SELECT *, statement_status(trim(status), error) AS outcome
    FROM batch
)
SELECT
    coalesce(
        identifier(query_id),
        -- A short number may only count the rows of this export, and would collide with the next one's.
        CASE WHEN NOT regexp_full_match(id, '\d{1,9}(\.0)?') THEN identifier(id) END,
        _unreadable
    ) AS query_id,
    started_at,
    ended_at,
    trim(user_name) AS user_name,
    nullif(trim(role_name), '') AS role_name,
    nullif(trim(application), '') AS application,
    tag,
    identifier(session_id) AS session_id,
    nullif(identifier(transaction_id), '0') AS transaction_id,
    identifier(parent_id) AS parent_id,
    trim(database) AS database,
    trim(schema) AS schema,
    CASE WHEN outcome <> 'unknown' THEN outcome END AS status,
    CASE WHEN outcome = 'failed' THEN error END AS error,
    coalesce(
        whole_number(rows_written),
        whole_number(rows_inserted) + coalesce(whole_number(rows_updated), 0) + coalesce(whole_number(rows_deleted), 0)
    ) AS rows_written,
    byte_count(bytes_scanned) AS bytes_scanned,
    byte_count(bytes_billed) AS bytes_billed,
    amount(credits) AS credits,
    CASE WHEN _unreadable IS NOT NULL THEN 'unreadable_row' WHEN NOT has_text THEN 'text_hidden' END AS problem
FROM judged
