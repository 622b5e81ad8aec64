-- name: choose
-- Each logged attempt to write a shown table in ($since, $until]. $tables is null for all of them.
CREATE OR REPLACE TEMP TABLE chosen_writes AS
WITH period AS NOT MATERIALIZED (
    SELECT * FROM store.outcomes WHERE effective_at > $since AND effective_at <= $until
),
writers AS (
    SELECT system, writer, list(DISTINCT table_name) AS usual_targets
    FROM (SELECT system, writer, unnest(targets) AS table_name FROM period WHERE outcome = 'lineage')
    WHERE writer IS NOT NULL
    GROUP BY system, writer
),
-- An incremental model fails while it builds its temporary table, before it names its own.
targeted AS (
    SELECT
        system, query_id, effective_at, outcome, reading_id,
        unnest(if(
            outcome = 'failed' AND NOT list_has_any(coalesce(targets, []), usual_targets), usual_targets, targets
        )) AS table_name
    FROM period LEFT JOIN writers USING (system, writer)
),
wanted AS (
    FROM targeted WHERE $tables::VARCHAR[] IS NULL OR table_name IN (SELECT unnest($tables::VARCHAR[]))
),
logged AS (
    SELECT system, query_id, started_at, user_name, rows_written, error, shape_id, writer
    FROM store.runs
    WHERE origin = 'log' AND effective_at > $since AND effective_at <= $until
)
SELECT
    wanted.system, table_name, query_id, effective_at, coalesce(started_at, effective_at) AS started_at,
    outcome, user_name, writer, rows_written, error, shape_id, reading_id
FROM wanted
JOIN logged USING (system, query_id);

-- name: shapes
SELECT shape_id, coalesce(template, ''), coalesce(dialect, '')
FROM store.shapes SEMI JOIN chosen_writes USING (shape_id)
WHERE role <> 'read';

-- name: add_verbs
-- $verbs is a JSON list of pairs: a shape's id and its verb.
CREATE OR REPLACE TEMP TABLE writes AS
WITH verbs AS (
    SELECT DISTINCT pair[1] AS shape_id, pair[2] AS verb
    FROM unnest(from_json($verbs::VARCHAR, '[["VARCHAR"]]')) AS pairs(pair)
)
SELECT
    system, table_name, query_id, effective_at, started_at, outcome NOT IN ('failed', 'rolled_back') AS succeeded,
    user_name, writer, coalesce(verb, '') AS verb, rows_written, error, shape_id, reading_id,
    outcome = 'none' AND coalesce(verb, '') IN ('create', 'alter') AS only_defines
FROM chosen_writes LEFT JOIN verbs USING (shape_id);

-- name: mark_partitions
-- A partition goes by its parent's name, but to make, attach or empty one replaces only a part of the table.
CREATE OR REPLACE TEMP VIEW of_partitions AS
SELECT DISTINCT table_name, shape_id
FROM (SELECT DISTINCT table_name, shape_id FROM writes WHERE verb IN ('create', 'alter', 'truncate'))
JOIN store.shapes USING (shape_id)
WHERE regexp_matches(template, '(?i)\bpartition\s*(\(|of\b)|\b(attach|detach|add|drop)\s+partition\b')
    OR NOT regexp_matches(lower(template), '(^|\W)' || regexp_escape(internal.last_part(internal.dotted(table_name))) || '(\W|$)');

-- name: attempts
FROM writes ORDER BY effective_at, started_at, query_id;

-- name: due_times
-- For each table's last write, and each one after $judge_from: when the next was due.
-- Times are in seconds.
WITH times AS (
    SELECT DISTINCT system, table_name, epoch(effective_at) AS moment
    FROM writes
    WHERE succeeded AND verb <> 'drop' AND NOT only_defines
    -- A manual edit is no refresh, and must not hide a run that is missing.
    QUALIFY verb NOT IN ('update', 'delete', 'truncate')
        OR count(DISTINCT date_trunc('hour', effective_at)) OVER (PARTITION BY system, table_name, user_name, verb) >= 3
),
pauses AS (
    SELECT *, lead(moment) OVER (PARTITION BY system, table_name ORDER BY moment) - moment AS pause FROM times
),
-- The statements of one run lie close together. Weighing each pause by its length finds the scale of those
-- between runs, however many statements a run has.
scales AS (
    SELECT system, table_name, min(pause) FILTER (2 * shorter >= total) AS scale
    FROM (
        SELECT
            system, table_name, pause,
            sum(pause) OVER (PARTITION BY system, table_name ORDER BY pause) AS shorter,
            sum(pause) OVER (PARTITION BY system, table_name) AS total
        FROM pauses
    )
    GROUP BY ALL
),
cadences AS (
    SELECT
        system, table_name, quantile_disc(pause, 0.5) AS cadence, max(pause) AS longest,
        list(pause) AS seen, min(moment) AS first_moment
    FROM pauses JOIN scales USING (system, table_name)
    WHERE pause >= scale / 30
    GROUP BY ALL
    -- One burst of statements is no rhythm, and two runs are one only if they are a day apart.
    HAVING count(*) >= 2 AND sum(pause) >= 2 * 3600 OR abs(sum(pause) - 86400) < 1800
),
rhythms AS (
    SELECT
        * EXCLUDE (seen),
        [abs(pause - cadence) FOR pause IN seen IF abs(pause - cadence) <= cadence / 5] AS wobbles,
        -- A few pauses can be alike by chance, so the fewer there are, the more of them must be.
        len(wobbles) >= if(len(wobbles) < 6, 0.65, 0.45) * len(seen) AS regular,
        greatest(cadence / 50, 4 * list_median(wobbles)) AS grace
    FROM cadences
),
judged AS (
    SELECT * EXCLUDE (wobbles)
    FROM pauses JOIN rhythms USING (system, table_name)
    WHERE pause IS NULL OR moment + pause > epoch($judge_from)
),
-- What followed the same point of earlier days and weeks: this is how nights and weekends are learned.
echoes AS (
    SELECT asked.system, asked.table_name, asked.moment, days, times.moment + days * 86400 AS due
    FROM (
        SELECT *, moment + cadence / 2 - days * 86400 AS echo
        FROM judged, unnest([1, 2, 3, 7, 14, 21, 28]) AS back(days)
        WHERE echo >= first_moment AND days * 86400 > cadence * 0.8
    ) AS asked
    ASOF JOIN times ON asked.system = times.system AND asked.table_name = times.table_name AND echo < times.moment
    WHERE times.moment <= asked.moment + cadence / 2
),
expected AS (
    SELECT
        system, table_name, moment,
        quantile_disc(due, 0.5) FILTER (days >= 7) AS by_weeks,
        quantile_disc(due, 0.5) FILTER (days < 7) AS by_days,
        min(due) FILTER (days < 7) AS soonest
    FROM echoes
    GROUP BY ALL
)
SELECT
    system, table_name, to_timestamp(moment), to_timestamp(moment + pause),
    to_timestamp(CASE
        WHEN NOT regular THEN moment + 3 * longest
        -- One manual run a week ago must not make a run due today.
        WHEN by_weeks IS NOT NULL THEN greatest(by_weeks, least(soonest, moment + cadence))
        ELSE coalesce(by_days, moment + cadence)
    END),
    to_seconds(round(cadence)), to_seconds(round(grace)), regular,
    moment + cadence / 2 - first_moment >= 7 * 86400
FROM judged LEFT JOIN expected USING (system, table_name, moment)
ORDER BY ALL;

-- name: slow_runs
WITH timed AS (
    SELECT
        system, table_name, query_id, effective_at, epoch(effective_at - started_at) AS seconds,
        median(seconds) OVER earlier AS usual, quantile_disc(seconds, 0.9) OVER earlier AS long,
        count(*) OVER earlier AS runs, min(effective_at) OVER earlier AS first_at
    FROM writes
    WHERE succeeded AND effective_at > started_at
    WINDOW earlier AS (PARTITION BY system, table_name, shape_id ORDER BY effective_at ROWS BETWEEN 30 PRECEDING AND 1 PRECEDING)
)
SELECT system, table_name, query_id, effective_at, seconds, usual
FROM timed
WHERE effective_at > $judge_from AND runs >= 5 AND first_at < effective_at - INTERVAL 1 DAY
    AND seconds >= greatest(3 * usual, 1.5 * long, usual + 2)
QUALIFY row_number() OVER (PARTITION BY system, table_name ORDER BY effective_at DESC, query_id) = 1;

-- name: emptied
-- The tables that a TRUNCATE has left without a load for over an hour, and for twice as long as one usually does.
WITH loads AS MATERIALIZED (
    SELECT system, table_name, effective_at AS loaded_at FROM writes
    WHERE succeeded AND NOT only_defines AND verb NOT IN ('truncate', 'delete', 'update', 'drop')
), truncates AS (
    SELECT t.*, epoch(loaded_at - effective_at) AS pause
    FROM (FROM writes ANTI JOIN of_partitions USING (table_name, shape_id) WHERE succeeded AND verb = 'truncate') AS t
    ASOF LEFT JOIN loads ON loads.system = t.system AND loads.table_name = t.table_name AND loaded_at >= effective_at
), standing AS (
    SELECT
        system, table_name, min(effective_at) FILTER (pause IS NULL) AS since,
        arg_min(query_id, effective_at) FILTER (pause IS NULL) AS query_id, coalesce(median(pause), 0) AS usual
    FROM truncates
    SEMI JOIN (SELECT system, table_name FROM loads GROUP BY ALL HAVING count(DISTINCT loaded_at::DATE) >= 3)
        USING (system, table_name)
    GROUP BY ALL
)
SELECT system, table_name, query_id, since
FROM standing
-- A staging table is emptied after use, and waits so for hours.
WHERE usual < 3 * 3600 AND epoch($until - since) > 3600 + 2 * usual
    AND NOT EXISTS (
        FROM store.table_stats AS s
        WHERE (s.system, s.table_name) = (standing.system, standing.table_name) AND observed_at > since
            AND observed_at <= as_of() AND row_count > 0
    )
ORDER BY ALL;

-- name: volumes
-- Each load after $judge_from beside its table's earlier loads.
-- Sizes are compared as logarithms, so that a half is as far from usual as a double.
WITH logged AS (
    SELECT
        system, table_name, query_id, effective_at, verb, coalesce(writer, shape_id) AS writer,
        rows_written AS row_count
    FROM writes
    WHERE succeeded AND rows_written IS NOT NULL AND verb NOT IN ('truncate', 'drop', 'alter', 'delete')
    -- Some logs say 0 for every statement of a kind.
    QUALIFY max(rows_written) OVER (PARTITION BY system, table_name, verb) > 0
),
stats AS MATERIALIZED (
    FROM store.table_stats ANTI JOIN logged USING (system, table_name)
    WHERE row_count IS NOT NULL AND observed_at <= as_of()
        AND ($tables::VARCHAR[] IS NULL OR table_name IN (SELECT unnest($tables::VARCHAR[])))
),
-- Where neither the log nor the catalog says what a load wrote, the counts before and after it do.
-- A count is stored only when it changes, so any table's count shows that the catalog was read.
uncounted AS MATERIALIZED (
    SELECT
        w.*, before.row_count AS had, after.row_count AS has, count(*) OVER between_looks AS loads,
        w.effective_at = max(w.effective_at) OVER between_looks AS is_last,
        -- A table that only gets more rows is judged by its growth, and any other by its size.
        sum(w.rebuilds) OVER of_table < count(*) OVER of_table / 2 AND (
            sum(w.edits) OVER of_table < count(*) OVER of_table / 2 OR avg((has > had)::INT) OVER of_table >= 0.8
        ) AS appends,
        bool_or(3 * has < had) OVER of_table AS collapsed
    FROM (
        SELECT
            system, table_name, max(effective_at) AS effective_at,
            max((whole IN ('create', 'alter', 'refresh') OR whole_before IS NOT DISTINCT FROM 'truncate')::INT) AS rebuilds,
            max((verb IN ('delete', 'merge', 'update'))::INT) AS edits
        FROM (
            SELECT
                *, if(part.shape_id IS NULL, verb, '') AS whole,
                lag(whole) OVER (PARTITION BY system, table_name ORDER BY effective_at) AS whole_before
            FROM writes SEMI JOIN (FROM stats WHERE last_altered IS NULL) USING (system, table_name)
            LEFT JOIN of_partitions AS part USING (table_name, shape_id)
            WHERE succeeded AND NOT only_defines
        )
        WHERE verb NOT IN ('drop', 'truncate')
        GROUP BY system, table_name, date_trunc('hour', effective_at)
    ) AS w
    ASOF JOIN (SELECT DISTINCT system, observed_at FROM store.table_stats WHERE observed_at <= as_of()) AS look
        ON look.system = w.system AND look.observed_at >= w.effective_at
    ASOF JOIN stats AS after ON after.system = w.system AND after.table_name = w.table_name AND after.observed_at <= look.observed_at
    ASOF LEFT JOIN stats AS before ON before.system = w.system AND before.table_name = w.table_name AND before.observed_at < w.effective_at
    WINDOW between_looks AS (PARTITION BY w.system, w.table_name, look.observed_at),
        of_table AS (PARTITION BY w.system, w.table_name)
),
counted AS (
    SELECT
        system, table_name, NULL AS query_id, coalesce(last_altered, observed_at) AS altered_at,
        'catalog' AS verb, NULL AS writer, row_count
    FROM stats ANTI JOIN uncounted USING (system, table_name)
    WHERE altered_at > $since AND altered_at <= $until
    UNION ALL
    SELECT system, table_name, NULL, effective_at, 'catalog', NULL, if(is_last, has, had)
    FROM uncounted WHERE (appends IS NOT TRUE OR collapsed) AND (is_last OR had IS NOT NULL)
    UNION ALL
    SELECT system, table_name, NULL, effective_at, 'growth', NULL, (has - had) // loads
    FROM uncounted WHERE appends AND has >= had
),
loads AS (
    SELECT *, date_trunc('hour', effective_at) AS hour FROM (FROM logged UNION ALL FROM counted)
),
hours AS (
    SELECT
        system, table_name, verb, writer, hour, median(ln(row_count + 1)) AS size,
        min(hour) OVER (PARTITION BY system, table_name, verb, writer) AS writer_from
    FROM loads
    GROUP BY system, table_name, verb, writer, hour
),
peers AS (
    SELECT
        this.system, this.table_name, this.verb, this.writer, this.hour, earlier.size,
        date_diff('hour', earlier.hour, this.hour) AS hours_ago,
        hours_ago <= 7 * 24 + 1 AS this_week,
        hours_ago % 24 IN (23, 0, 1) AND hours_ago > 1 AS near_hour,
        hours_ago % 24 = 0 AS same_hour,
        (isodow(this.hour) > 5) = (isodow(earlier.hour) > 5) AS same_days,
        hours_ago > 24 AND isodow(this.hour) = isodow(earlier.hour) AS same_weekday
    FROM hours AS this
    JOIN hours AS earlier USING (system, table_name, verb)
    WHERE this.hour >= date_trunc('hour', $judge_from) AND earlier.hour < this.hour
        -- A writer is held to its own past. One that is new, as edited SQL is, is held to the table's.
        AND (earlier.writer IS NOT DISTINCT FROM this.writer OR this.writer_from = this.hour)
),
baselines AS (
    SELECT
        system, table_name, verb, writer, hour,
        coalesce(
            median(size) FILTER (this_week AND same_days AND same_hour),
            median(size) FILTER (this_week AND same_days AND near_hour),
            median(size) FILTER (this_week AND same_days),
            median(size)
        ) AS usual,
        coalesce(
            median(size) FILTER (same_weekday AND same_hour),
            median(size) FILTER (same_weekday AND near_hour),
            median(size) FILTER (same_weekday)
        ) AS weekly,
        CASE
            WHEN count(*) FILTER (same_days AND same_hour) >= 3 THEN mad(size) FILTER (same_days AND same_hour)
            ELSE coalesce(mad(size) FILTER (same_days), mad(size))
        END AS spread,
        count(*) AS earlier_loads,
        bool_or(same_days) AS days_seen
    FROM peers
    GROUP BY ALL
)
SELECT
    loads.system, loads.table_name, query_id, effective_at, row_count,
    round(exp(usual) - 1)::BIGINT, round(exp(weekly) - 1)::BIGINT, spread, earlier_loads, days_seen
FROM loads
JOIN baselines
    ON (loads.system, loads.table_name, loads.verb, loads.hour)
        = (baselines.system, baselines.table_name, baselines.verb, baselines.hour)
    AND loads.writer IS NOT DISTINCT FROM baselines.writer
WHERE effective_at > $judge_from AND earlier_loads >= 2
ORDER BY ALL;
