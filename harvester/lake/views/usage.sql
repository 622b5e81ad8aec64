-- Of the configuration's `prices`. Each is null where it is not set.
CREATE VIEW internal.prices AS
SELECT
    max(value) FILTER (pattern = 'currency') AS currency,
    max(try_cast(value AS DOUBLE)) FILTER (pattern = 'credit') AS per_credit,
    max(try_cast(value AS DOUBLE)) FILTER (pattern = 'tib_billed') / 2 ** 40 AS per_byte_billed,
    max(try_cast(value AS DOUBLE)) FILTER (pattern = 'tib_stored') / 2 ** 40 AS per_byte_stored
FROM store.labels WHERE kind = 'price';

-- Each log's last days. Going by the log, an outage makes nothing look unused.
CREATE MACRO internal.periods(days) AS TABLE
SELECT system, least(log_to, as_of()) AS until, until - to_hours(24 * days::BIGINT) AS since
FROM store.systems WHERE log_to IS NOT NULL;

-- The logged runs that were replayed on their own, each with the tables that it `serves`. One that fills a scratch
-- table has no target, and serves the next write of its session and writer, as dbt's incremental models do.
CREATE MACRO internal.work(days) AS TABLE
WITH ran AS MATERIALIZED (
    SELECT
        system, query_id, effective_at, position, started_at, user_name, shape_id, bytes_scanned, bytes_billed, credits,
        outcome, reading_id, coalesce(targets, []) AS targets, coalesce(o.writer, r.writer) AS writer,
        concat(coalesce(session_id, user_name), '|', coalesce(o.writer, r.writer)) AS job
    FROM internal.costed_runs AS r
    JOIN store.outcomes AS o USING (system, query_id, effective_at)
    JOIN internal.periods(days) USING (system)
    WHERE origin = 'log' AND effective_at > since
)
SELECT * EXCLUDE (following), CASE
    WHEN targets <> [] THEN targets
    WHEN outcome = 'lineage' AND following.at < effective_at + INTERVAL 12 HOURS THEN following.targets
    ELSE []
END AS serves
FROM (
    SELECT *, lead(if(targets = [], NULL, {'at': effective_at, 'targets': targets}) IGNORE NULLS)
        OVER (PARTITION BY system, job ORDER BY effective_at, position) AS following
    FROM ran
);

-- A whole number in equal parts that add up to it again.
CREATE MACRO internal.share(total, place, parts) AS total // parts + (place <= total % parts)::INT;

-- What it cost to write each table, failed attempts too. A query with several targets is split between them.
CREATE MACRO internal.writes_of(relation) AS TABLE
WITH summed AS (
    SELECT
        system, table_name, count(*) FILTER (is_write) AS writes, max(effective_at) FILTER (is_write) AS last_write,
        arg_max(coalesce(writer, user_name), (is_write, effective_at, position)) AS writer,
        sum(epoch(effective_at - started_at) / parts) AS seconds,
        sum(internal.share(bytes_scanned, place, parts))::BIGINT AS bytes_scanned,
        sum(internal.share(bytes_billed, place, parts))::BIGINT AS bytes_billed,
        round(fsum(credits / parts), 9) AS credits
    FROM (
        SELECT
            *, unnest(serves) AS table_name, generate_subscripts(serves, 1) AS place, len(serves) AS parts,
            targets <> [] AND outcome NOT IN ('failed', 'rolled_back') AS is_write
        FROM query_table(relation)
    )
    GROUP BY ALL
)
SELECT summed.*, list_sum([credits * per_credit, bytes_billed * per_byte_billed]) AS cost FROM summed, internal.prices;

CREATE VIEW internal.sizes AS
SELECT system, table_name, arg_max(size_bytes, nearness) AS size_bytes, arg_max(row_count, nearness) AS row_count
FROM (SELECT *, if(observed_at <= as_of(), 1, -1) * epoch_us(observed_at) AS nearness FROM store.table_stats)
GROUP BY ALL;

CREATE VIEW internal.recent_work AS FROM internal.work(30);

CREATE VIEW internal.recent_readings AS
SELECT system, reading_id, user_name, count(*) AS queries, max(started_at) AS last_read
FROM internal.run_readings JOIN internal.periods(30) USING (system)
WHERE effective_at > since AND started_at IS NOT NULL
GROUP BY ALL;

CREATE VIEW internal.table_reads AS
SELECT system, table_name, sum(queries)::BIGINT AS reads, count(DISTINCT user_name) AS readers, max(last_read) AS last_read
FROM internal.recent_readings
JOIN (SELECT DISTINCT reading_id, table_name FROM store.readings WHERE reason IS NULL) USING (reading_id)
GROUP BY ALL;

CREATE VIEW table_usage AS
SELECT
    system, table_name, coalesce(reads, 0) AS reads, coalesce(readers, 0) AS readers, last_read,
    coalesce(writes, 0) AS writes, last_write, writer, seconds, bytes_scanned, bytes_billed, credits, cost, size_bytes, row_count
FROM (SELECT system, table_name FROM internal.catalog_tables WHERE kind IS DISTINCT FROM 'pipe')
FULL JOIN internal.table_reads USING (system, table_name)
FULL JOIN internal.writes_of('internal.recent_work') USING (system, table_name)
LEFT JOIN internal.sizes USING (system, table_name);

CREATE VIEW internal.column_read_counts AS
SELECT
    system, table_name, column_name, sum(queries)::BIGINT AS reads, count(DISTINCT user_name) AS readers,
    max(last_read) AS last_read
FROM internal.recent_readings JOIN store.readings USING (reading_id)
WHERE reason IS NULL AND column_name IS NOT NULL
GROUP BY ALL;

-- No warehouse prices a column, so the writes and their cost are its table's.
CREATE VIEW column_usage AS
SELECT
    system, table_name, column_name, coalesce(reads, 0) AS reads, coalesce(readers, 0) AS readers, last_read,
    coalesce(writes, 0) AS writes, last_write, bytes_scanned, bytes_billed, credits, cost
FROM (SELECT system, table_name, column_name FROM internal.listed_columns)
FULL JOIN internal.column_read_counts USING (system, table_name, column_name)
LEFT JOIN internal.writes_of('internal.recent_work') USING (system, table_name);

CREATE VIEW internal.defined_equalities AS
FROM store.edges
WHERE lasting AND transform = 'join' AND system = source_system AND alive(valid_from, valid_to) AND source_column IS NOT NULL
    AND regexp_full_match(expression, '(\w+ JOIN ON )?[^\s(]+ = [^\s(]+');

-- A view's definition reads nothing, so its pairs come from its edges. It counts as one query.
CREATE VIEW joins AS
WITH defined AS (
    SELECT system, list_sort(list(DISTINCT [source_table, source_column])) AS pair, target_table, query_id,
        any_value(user_name) AS user_name, max(last_seen) AS last_seen
    FROM internal.edges_of('internal.defined_equalities')
    ANTI JOIN internal.run_readings USING (system, query_id)
    GROUP BY system, target_table, query_id, expression
    HAVING len(pair) = 2
)
SELECT
    system, table_name AS left_table, column_name AS left_column, other[1] AS right_table, other[2] AS right_column,
    count(*) AS queries, count(DISTINCT user_name) AS users, max(started_at) AS last_seen
FROM (
    SELECT system, table_name, column_name, other, user_name, started_at
    FROM internal.run_readings
    JOIN (SELECT reading_id, table_name, column_name, unnest(joined) AS other FROM store.readings) USING (reading_id)
    UNION ALL
    SELECT system, pair[1][1], pair[1][2], pair[2], user_name, last_seen
    FROM (SELECT DISTINCT * FROM defined)
)
GROUP BY ALL;
