-- name: given
SELECT
    "table" AS table_name, started_at, ended_at, coalesce(kind, 'changed') AS kind, writer, source,
    coalesce(kind, 'changed') = 'changed' AND ended_at > $settled AS waits
FROM given_rows
WHERE "rows" IS DISTINCT FROM 0 AND (
    kind = 'excused' OR "table" IS NOT NULL AND started_at <= ended_at
    AND coalesce(kind, 'changed') IN ('changed', 'loaded', 'unseen', 'read')
);

-- name: counted
-- Only growth is a sign of a write, since the warehouse itself removes rows that expire.
WITH counts AS (
    -- A file has no time, but is no older than the last change that it shows.
    SELECT *, max(last_altered) OVER (PARTITION BY observed_at) AS newest FROM {table_stats}
),
steps AS (
    SELECT table_name, observed_at, row_count > lag(row_count) OVER in_turn AS grew,
        coalesce(last_altered, if($dated, observed_at + $lag, NULL)) AS ended_at,
        lag(if($dated, observed_at, newest)) OVER in_turn AS known_at,
        lag(last_altered) OVER in_turn AS altered_at
    FROM counts
    WINDOW in_turn AS (PARTITION BY table_name ORDER BY observed_at)
)
SELECT table_name, if(known_at < ended_at, known_at, altered_at) AS started_at, ended_at, 'changed' AS kind,
    NULL::VARCHAR AS writer, NULL::VARCHAR AS source, NOT $dated OR coalesce(ended_at > $settled::TIMESTAMPTZ, true) AS waits
FROM steps
WHERE grew AND started_at < ended_at AND observed_at = (SELECT max(observed_at) FROM counts);

-- name: new
CREATE OR REPLACE TEMP TABLE new_tallies AS
FROM incoming_tallies EXCEPT SELECT table_name, started_at, ended_at, kind, writer, source, waits FROM {tallies}
EXCEPT SELECT table_name, started_at, ended_at, kind, writer, source, true FROM {tallies};

-- name: earliest
SELECT min(coalesce(epoch(if(kind = 'changed', ended_at, started_at)), 0)) FROM new_tallies;

-- name: events
WITH marked AS (
    SELECT *, lower(coalesce(table_name, '')) AS name,
        coalesce(epoch_us(started_at), $always) AS since, coalesce(epoch_us(ended_at), $never) AS till,
        till + if(kind = 'changed', $slack, 0) AS "at"
    FROM {tallies} WHERE kind <> 'read'
),
others AS (
    SELECT name, since - $slack AS since, max(till) OVER (PARTITION BY name ORDER BY marked.since) + $slack AS till
    FROM marked WHERE kind <> 'changed'
),
refreshing AS (
    SELECT lower(table_name) FROM {listings}
    GROUP BY table_name HAVING arg_max(kind, observed_at) NOT IN ('table', 'clone')
)
SELECT DISTINCT t."at", t.table_name, t.kind, t.since,
    strftime(make_timestamp(t.since), '%Y-%m-%d %H:%M and ') || strftime(make_timestamp(t.till), '%Y-%m-%d %H:%M'),
    t.writer, t.source
FROM (FROM marked WHERE kind <> 'excused' AND "at" BETWEEN $since AND $until) AS t
ASOF LEFT JOIN others AS own ON own.name = t.name AND own.since <= t.till
ASOF LEFT JOIN (FROM others WHERE name = '') AS shared ON shared.since <= t.till
LEFT JOIN {systems} AS log ON true
WHERE t.kind <> 'changed' OR (
    t.since >= epoch_us(log_from) AND (NOT waits OR t."at" <= epoch_us(log_to))
    AND coalesce(greatest(own.till, shared.till) < t.since, true) AND t.name NOT IN (FROM refreshing)
)
ORDER BY ALL;

-- name: holes
CREATE OR REPLACE TEMP TABLE holes AS
SELECT system, table_name, NULL::VARCHAR AS column_name, min(valid_from) AS valid_from, max(last_seen) AS last_seen
FROM {doubts} WHERE reason = $reason GROUP BY ALL;

-- name: spared
CREATE OR REPLACE TEMP TABLE spared AS
WITH into_holes AS (
    SELECT holes.system, holes.table_name, e.system = $declared AS is_declared, e.lasting,
        -- An event has no period to compare, so its job must have kept up with the changes.
        coalesce(e.last_seen, a.last_seen) >= holes.last_seen - INTERVAL 1 DAY AND e.writer <> 'same_as' AS kept_up,
        coalesce(e.user_name, a.user_name) AS user_name
    FROM holes
    JOIN {edges} AS e ON e.target_system = holes.system AND e.target_table = holes.table_name
    LEFT JOIN {activity} AS a ON a.system = e.system AND a.activity_id = e.activity_id
    WHERE e.valid_to IS NULL
)
SELECT system, table_name FROM internal.labels_of('holes') WHERE kind = 'origin'
UNION
SELECT system, table_name FROM into_holes WHERE is_declared AND (lasting OR kept_up)
UNION
SELECT e.system, table_name FROM into_holes AS e JOIN store.labels AS loader
    ON loader.kind = 'loader' AND lower(user_name) GLOB lower(pattern)
    AND coalesce(lower(loader.system) = lower(e.system), true);
