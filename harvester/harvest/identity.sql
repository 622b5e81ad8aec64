-- name: likeness
-- What the lake can see of a row with no id. Rows that differ only in their literals share it,
-- also where those were kept, which makes a shape's id longer.
md5(concat_ws('|', epoch_us(started_at), epoch_us(if(origin = 'log', effective_at, NULL)), user_name, session_id, shape_id[:20], names));

-- name: moment
md5(concat_ws('|', epoch_us(started_at), epoch_us(if(origin = 'log', effective_at, NULL)), user_name, session_id));

-- name: gather_unnamed
CREATE OR REPLACE TABLE unnamed AS
SELECT position, batch, origin, status, text_mark, shape_id, {likeness} AS likeness, {moment} AS moment
FROM incoming WHERE system = $system AND query_id IS NULL;

-- name: unmatched
-- Stored and new rows that have one time, user and session, and no like on the other side. The stored are first.
WITH old AS MATERIALIZED (
    SELECT {moment} AS moment, {likeness} AS likeness, shape_id FROM {stored}
    WHERE origin IN ('log', 'untimed') AND regexp_full_match(query_id, '[0-9a-f]{{20}}') AND text_mark IS NULL
), new AS (
    SELECT moment, likeness, shape_id FROM unnamed SEMI JOIN old USING (moment) ANTI JOIN old USING (likeness)
), both_sides AS (
    SELECT false AS is_new, old.* FROM old SEMI JOIN new USING (moment) ANTI JOIN unnamed USING (likeness)
    UNION
    SELECT true, * FROM new
)
SELECT DISTINCT is_new, moment, likeness, template
FROM both_sides JOIN (FROM incoming_shapes UNION ALL BY NAME FROM {shapes}) USING (shape_id) ORDER BY ALL;

-- name: take_likenesses
UPDATE unnamed SET likeness = old FROM remasked WHERE likeness = new;

-- name: gather_alike
CREATE OR REPLACE TABLE alike AS
SELECT query_id, position, effective_at, origin, status, text_mark, {likeness} AS likeness,
    (text_mark >> 16 = $key_id) IS NOT TRUE AS has_other_key
FROM {stored} WHERE origin = 'untimed' OR likeness IN (SELECT likeness FROM unnamed);

-- name: name_timed
-- The third row of a text at one instant is the third such row that is stored, or else a new one.
CREATE OR REPLACE TABLE named AS
WITH known AS (
    SELECT likeness, count(*) AS stored, bool_or(has_other_key) AS has_other_key FROM alike GROUP BY likeness
), old AS (
    SELECT query_id, likeness, if(known.has_other_key, 0, text_mark) AS mark,
        row_number() OVER (PARTITION BY likeness, mark ORDER BY position) AS nth
    FROM alike JOIN known USING (likeness)
), new AS (
    SELECT position, likeness, stored, if(has_other_key, 0, text_mark) AS mark,
        row_number() OVER (PARTITION BY batch, likeness, mark ORDER BY position) AS nth
    FROM unnamed LEFT JOIN known USING (likeness) WHERE origin = 'log'
)
SELECT position, coalesce(old.query_id, md5(likeness || (
    coalesce(stored, 0) + dense_rank() OVER (PARTITION BY likeness, old.query_id IS NULL ORDER BY mark, nth)
))[:20]) AS query_id
FROM new LEFT JOIN old USING (likeness, mark, nth);

-- name: untimed
-- Each earlier harvest is a piece, and so is each new batch.
WITH earlier AS (FROM alike WHERE origin = 'untimed'), pieces AS (
    SELECT epoch_us(effective_at) AS piece, * FROM earlier
    UNION ALL BY NAME
    SELECT batch AS piece, * FROM unnamed WHERE origin <> 'log'
)
SELECT piece, position, query_id, likeness,
    concat(likeness, status, if(EXISTS (FROM earlier WHERE has_other_key), 0, text_mark)) AS token
FROM pieces ORDER BY query_id IS NULL, piece, position;

-- name: give_ids
UPDATE incoming SET query_id = named.query_id
FROM (FROM named UNION ALL BY NAME FROM named_untimed) AS named WHERE incoming.position = named.position;

-- name: reused_ids
-- The parts of each id that may stand for several queries, as identity._Row. A job's session is `project:job`.
WITH reused AS (
    FROM parts WHERE origin IN ('log', 'untimed') AND given_id IN (
        SELECT given_id FROM parts WHERE has_text
        GROUP BY given_id HAVING count(DISTINCT (shape_id, started_at, names)) > 1
    )
), texts AS (
    SELECT DISTINCT ON (shape_id) shape_id, problem, template FROM (FROM incoming_shapes UNION ALL BY NAME FROM {shapes})
    WHERE shape_id IN (SELECT shape_id FROM reused)
)
SELECT
    given_id, if(is_stored, query_id, NULL), position,
    CASE WHEN NOT has_text THEN 'absent' WHEN problem = 'text_hidden' OR template = '' THEN 'hidden'
        WHEN problem IN ('text_cut_off', 'stray_time', 'unreadable_row') THEN 'cut' ELSE 'whole' END,
    shape_id, template, concat(names), epoch_us(started_at), epoch_us(if(origin = 'log', effective_at, NULL)),
    CASE WHEN ends_with(session_id, ':' || coalesce(parent_id, given_id)) THEN session_id END,
    session_id IS NOT NULL, status, batch
FROM reused JOIN texts USING (shape_id) ORDER BY given_id;

-- name: tell_apart
UPDATE parts SET query_id = told.query_id, leads = told.leads FROM told WHERE parts.position = told.position;
