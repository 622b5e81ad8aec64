-- Rows of the history, of its text and of the transactions, as rows of STATEMENTS.
WITH given AS MATERIALIZED (
    SELECT * REPLACE (
        trim(query_id) AS query_id,
        trim(session_id) AS session_id,
        trim(transaction_id) AS transaction_id,
        trim(database) AS database,
        whole_number(trim(sequence)) AS sequence,
        if(is_true(trim(aborted)), 'failed', lower(trim(status))) AS status
    ), row_number() OVER () AS place,
    -- The STL views give DDL and utility statements no id.
    concat_ws('-', trim(session_id), trim(transaction_id), epoch_us(started_at)) AS moment,
    coalesce(trim(user_id) = '1' OR trim(user_name) = 'rdsdb', false) AS is_own
    FROM batch
),
ids AS (
    SELECT moment, min(query_id) AS known_id FROM given WHERE is_stl AND started_at IS NOT NULL GROUP BY ALL
),
rows AS MATERIALIZED (
    SELECT * REPLACE (coalesce(_unreadable, query_id, if(is_stl AND in_history, coalesce(
        known_id, if(started_at IS NULL, concat_ws('-', moment, if(sequence IS NULL, place, NULL)), moment)
    ), NULL)) AS query_id)
    FROM given LEFT JOIN ids USING (moment)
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
        if(max(length(chunk)) OVER (PARTITION BY query_id) <= 200, 200, 4000) AS width,
        if(strlen(chunk) + strlen(following[1]) <= width AND chunk NOT LIKE '%\', ' ', '') AS seam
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
    SELECT transaction_id, min(started_at) AS started_at FROM rows
    WHERE statement_status(trim(transaction_status), NULL) IN ('rolled_back', 'failed') AND transaction_id IS NOT NULL
        AND NOT is_own
    GROUP BY ALL
),
statements AS MATERIALIZED (
    -- An export taken while a statement ran may lie beside one taken after.
    SELECT DISTINCT ON (query_id) *, statement_status(status, nullif(trim(error), '')) AS outcome
    FROM rows WHERE query_id IS NOT NULL
    ORDER BY query_id, in_history DESC, outcome = 'running', outcome <> 'failed', database IS NULL, place
),
databases AS (
    -- Of the STL views only STL_QUERY names the database, which a session never leaves.
    SELECT session_id, min(database) AS session_database FROM statements WHERE is_stl
    GROUP BY ALL HAVING count(DISTINCT database) = 1
),
joined AS MATERIALIZED (
    SELECT statements.*, has_holes, whole, session_database,
        nullif(rtrim(coalesce(whole, query_text)), '') AS logged,
        -- Line breaks and tabs arrive as two characters each, and a backslash as two.
        replace(replace(replace(replace(logged, '\\', chr(1)), '\r', chr(13)), '\n', chr(10)), '\t', chr(9)) AS restored,
        CASE
            WHEN contains(logged, chr(10)) THEN logged
            WHEN NOT contains(logged, '\\') THEN restored
            -- A lone backslash, or a string that halving would leave open, shows that an export has halved them.
            WHEN contains(restored, '\')
                OR NOT regexp_full_match(replace(restored, chr(1), '\'), $closed)
                AND regexp_full_match(replace(restored, chr(1), '\\'), $closed)
                THEN replace(restored, chr(1), '\\')
            ELSE replace(restored, chr(1), '\')
        END AS text
    FROM statements LEFT JOIN texts USING (query_id) LEFT JOIN databases USING (session_id)
),
calls AS (
    SELECT query_id AS parent_id, session_id, started_at AS called_at, ended_at AS returned_at
    FROM joined WHERE regexp_matches(text, '(?i)^(\s|/\*[^*]*\*/|--.*\n)*call\s')
)
SELECT
    query_id,
    text,
    started_at,
    ended_at,
    trim(coalesce(user_name, user_id)) AS user_name,
    tag,
    joined.session_id,
    transaction_id,
    -- A session runs one statement at a time, so what ran during a CALL is the procedure's.
    if(ended_at <= returned_at, parent_id, NULL) AS parent_id,
    coalesce(database, if(is_stl, coalesce(session_database, (
        SELECT min(database) FROM statements WHERE NOT is_own HAVING count(DISTINCT database) = 1
    )), NULL)) AS database,
    CASE
        WHEN outcome = 'failed' THEN 'failed'
        WHEN transaction_id IN (SELECT transaction_id FROM rolled_back) THEN 'rolled_back'
        ELSE 'success'
    END AS status,
    CASE WHEN outcome = 'failed' THEN trim(error) END AS error,
    byte_count(trim(bytes_scanned)) AS bytes_scanned,
    CASE
        WHEN _unreadable IS NOT NULL THEN 'unreadable_row'
        WHEN logged IS NULL THEN 'text_hidden'
        WHEN has_holes THEN 'text_cut_off'
        WHEN whole IS NOT NULL THEN NULL
        -- The history's own text stops at a limit, and an export may trim spaces from there.
        WHEN strlen(logged) >= longest - 20 AND length(logged) <= longest AND logged NOT LIKE '%;' THEN 'text_cut_off'
        -- Where the line breaks have become spaces, nothing tells where a comment ends.
        WHEN is_stl AND chr(10) NOT IN text AND '--' IN regexp_replace(text, '''[^'']*''', '', 'g') THEN 'text_cut_off'
    END AS problem,
    NOT in_history AND _unreadable IS NULL AS stray,
    if(is_own OR is_stl AND regexp_matches(text, $own_steps), $own_work, NULL) AS skipped,
    place
FROM joined ASOF LEFT JOIN calls ON joined.session_id = calls.session_id AND started_at > called_at
WHERE outcome <> 'running'
UNION ALL BY NAME
-- Some of a transaction's statements may be in the lake already.
SELECT *, 'rolled_back' AS status, false AS stray FROM rolled_back
ORDER BY place, started_at, transaction_id
