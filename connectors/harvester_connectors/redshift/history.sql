WITH rows AS MATERIALIZED (
    SELECT * REPLACE (
        coalesce(_unreadable, trim(query_id)) AS query_id,
        whole_number(trim(sequence)) AS sequence,
        lower(trim(status)) AS status
    ), row_number() OVER () AS place
    FROM batch
    WHERE trim(user_id) IS DISTINCT FROM '1' AND trim(user_name) IS DISTINCT FROM 'rdsdb'
),
chunks AS (
    SELECT query_id, sequence, coalesce(arg_max(chunk, length(chunk)), '') AS chunk
    FROM rows WHERE sequence IS NOT NULL
    GROUP BY ALL
),
seams AS (
    -- A chunk that comes back short had spaces trimmed from its end, unless the next character did not fit.
    SELECT *,
        lead(chunk) OVER (PARTITION BY query_id ORDER BY sequence) AS following,
        if(strlen(chunk) + strlen(following[1]) <= 4000 AND chunk NOT LIKE '%\', ' ', '') AS seam
    FROM chunks
),
texts AS (
    SELECT query_id,
        string_agg(chunk || seam, '' ORDER BY sequence) AS whole,
        count(*) <> max(sequence) + 1 AS has_holes
    FROM seams
    GROUP BY query_id
),
rolled_back AS (
    SELECT DISTINCT trim(transaction_id) AS transaction_id FROM rows
    WHERE statement_status(trim(transaction_status), NULL) IN ('rolled_back', 'failed')
),
statements AS (
    -- An export taken while a statement ran may lie beside one taken after.
    SELECT DISTINCT ON (query_id) *, statement_status(status, nullif(trim(error), '')) AS outcome
    FROM rows WHERE query_id IS NOT NULL
    ORDER BY query_id, in_history DESC, outcome = 'running', place
),
joined AS (
    SELECT statements.*, has_holes, whole, nullif(rtrim(coalesce(whole, query_text)), '') AS logged,
        trim(transaction_id) IN (FROM rolled_back) AS undone
    FROM statements LEFT JOIN texts USING (query_id)
)
SELECT
    query_id,
    -- Line breaks and tabs arrive as two characters each.
    CASE WHEN contains(logged, chr(10)) THEN logged
         ELSE replace(replace(replace(logged, '\r', chr(13)), '\n', chr(10)), '\t', chr(9))
    END AS text,
    started_at,
    ended_at,
    trim(coalesce(user_name, user_id)) AS user_name,
    trim(session_id) AS session_id,
    trim(transaction_id) AS transaction_id,
    trim(database) AS database,
    CASE WHEN outcome = 'failed' THEN 'failed' WHEN undone THEN 'rolled_back' ELSE 'success' END AS status,
    CASE WHEN outcome = 'failed' THEN trim(error) END AS error,
    CASE
        WHEN _unreadable IS NOT NULL THEN 'unreadable_row'
        WHEN logged IS NULL THEN 'text_hidden'
        WHEN has_holes THEN 'text_cut_off'
        -- The history's own text stops at 4,000 characters, and an export may trim spaces from there.
        WHEN whole IS NULL AND strlen(logged) >= 3980 AND length(logged) <= 4000 AND logged NOT LIKE '%;'
            THEN 'text_cut_off'
    END AS problem,
    NOT in_history AND _unreadable IS NULL AS stray
FROM joined
WHERE outcome <> 'running'
ORDER BY place
